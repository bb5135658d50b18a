"""The labels that `export` could write, and the one rule that picks among them."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from annotaudit.candidates import NEARLY_ALL_ROWS
from annotaudit.report.task_view import TaskView
from annotaudit.schema.base import Estimate
from annotaudit.schema.measures import Annotator


class Offer(NamedTuple):
    name: str
    """For --train-on."""
    macro_f1: Estimate
    """On held-out items, as the next is."""
    is_usable: bool | None
    """Whether every class's misses are cleared. False: one is surely missed too often."""
    is_proven: bool = False
    """Whether it corrects other labels, and is shown to beat them."""
    how: str = ""


def offers(view: TaskView) -> Iterator[Offer]:
    """The judged candidate's comes first. Labels that cover only some rows are not on offer."""
    task, repair = view.task, view.task.repair
    for one in view.models:
        recovery = next((each for each in task.recoveries if each.annotator == one.name), None)
        if one is not view.subject and is_partial(view, one):
            continue
        if recovery and recovery.is_exported(one.macro_f1.value):
            after = recovery.corrected.macro_f1
            yield Offer(one.name, after, recovery.meets_max_miss, True, ", corrected by offsets")
        else:
            is_proven = bool(repair and repair.name == one.name and repair.is_recommended)
            yield Offer(one.name, one.macro_f1, _is_usable(one), is_proven)
    if repair and repair.is_recommended and repair.name != task.train_on:
        yield Offer(repair.name, repair.macro_f1_after, repair.meets_max_miss, True)


def is_partial(view: TaskView, one: Annotator) -> bool:
    """Whether it lacks rows that others labelled. With --model, `export` scores the rest."""
    given = {each.name: each.n_answered + each.unanswered.get("tie", 0) for each in view.models}
    is_scored = any(each.annotator == one.name for each in view.task.recoveries)
    is_rerun = is_scored and bool(view.provenance.study.get("model"))
    return given[one.name] < NEARLY_ALL_ROWS * max(given.values()) and not is_rerun


def best_offer(view: TaskView) -> Offer | None:
    """Usable labels come first, and then the highest macro-F1. A lead must be more than chance."""
    if view.subject is None:
        return None
    own, *others = offers(view)
    tests = view.task.ranking.tests if view.task.ranking else ()
    differing = [{test.first, test.second} for test in tests if test.differ]
    better = [
        one
        for one in others
        if (one.is_usable and not own.is_usable)
        or (one.is_proven and not one.how)
        or {one.name, own.name} in differing
        or (one.macro_f1.value or 0) > (own.macro_f1.high or 1)
    ]
    if view.task.verdict == "pass":
        return own
    return max([own, *better], key=lambda one: (bool(one.is_usable), one.macro_f1.value or 0))


def train_on_flags(view: TaskView, name: str | None) -> list[str]:
    """`name` for this task, and each other task's best."""
    picks = {one.task.name: offer.name for one in view.every_task if (offer := best_offer(one))}
    picks |= {view.task.name: name} if name else {}
    if all(picks.get(one.task.name) == one.task.train_on for one in view.every_task):
        return []
    (usual, n_usual), *_ = Counter(picks.values()).most_common()
    plain = [usual] if n_usual > 1 or len(picks) == 1 else []
    others = (f"{task}={pick}" for task, pick in picks.items() if pick not in plain)
    return [word for value in (*plain, *others) for word in ("--train-on", value)]


def _is_usable(one: Annotator) -> bool | None:
    if one.verdict == "fail":
        return False
    return one.verdict == "pass" or all(c.miss_verdict == "clear" for c in one.classes) or None
