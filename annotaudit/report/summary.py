"""The first screen: whether to train on the labels and why, in plain sentences."""

from collections.abc import Sequence

from annotaudit.phrases import as_typed, capital, count, joined
from annotaudit.report import class_lines, numbers
from annotaudit.report.findings import observation
from annotaudit.report.sections import final
from annotaudit.report.task_view import TaskView
from annotaudit.report.text import closed, named
from annotaudit.report.verdict_words import OPENINGS, tally
from annotaudit.schema.base import Verdict
from annotaudit.schema.result import StoredResult

_HEADLINES: dict[Verdict, str] = OPENINGS | {
    "unverified": "There is not enough evidence to trust {}",
    "pass": "{} are usable for training",
}
_ALSO = {"fail": "Also not usable", "warn": "Also to use with care"}
_MOST_NAMED = 100
_SAMPLING = {
    "none": "",
    "all-items": "",
    "random": ", and look like a random sample",
    "non-random": ", and do not look like a random sample",
    "design": ", chosen by a saved design and weighted by it",
}


def headline(verdict: Verdict, views: Sequence[TaskView]) -> str:
    affected = [view.task.name for view in views if view.task.verdict == verdict]
    if len(affected) == len(views):
        judged = {view.who(view.task.train_on) for view in views if view.is_comparison}
        whose = f"the labels of {judged.pop()}" if len(judged) == 1 else "these labels"
        return capital(_HEADLINES[verdict].format(whose))
    which = f"the task {named(affected[0])}" if len(affected) == 1 else ""
    return OPENINGS[verdict].format(which or f"{len(affected)} of {len(views)} tasks")


def reason(view: TaskView) -> str:
    """Why the task has its verdict."""
    subject = view.subject
    if subject and not view.has_reference:
        unchecked = "No item has a reference label, and the LLMs' labels alone prove nothing."
        shifts = (observation(one) for one in view.deciding if one.id == "label-shift")
        return f"{constant(view) or next(shifts, '')} {unchecked}".strip()
    if view.task.final and view.task.verdict == "pass":
        return final.promise(view)
    worst = class_lines.lines(view)[0]
    if subject and worst.verdict == "pass" and (hardest := view.most_missed(subject)):
        missed = class_lines.missed(view, hardest)
        return f"Every class is usable. On the hardest, {named(hardest.label)}, {missed}."
    said = constant(view) or worst.statement
    if others := [name for name in troubled(view) if name not in said]:
        said += f" {_ALSO[view.task.verdict]}: {joined(others, _MOST_NAMED)}."
    # With several tasks, the first screen has no room for it.
    forecast = final.forecast(view) * (view.n_tasks == 1)
    return " ".join(filter(None, [said, illusion(view), forecast]))


def troubled(view: TaskView) -> list[str]:
    """The classes that fail, or in a task that only warns, those that do."""
    verdict = view.task.verdict
    return [named(one.label) for one in view.worst_first if one.verdict == verdict in _ALSO]


def other_tasks(views: Sequence[TaskView], leading: Sequence[TaskView]) -> str:
    """The failing classes of the tasks that have no sentence on the first screen."""
    parts = [
        named(view.task.name) + f" ({joined(troubled(view), _MOST_NAMED)})" * bool(troubled(view))
        for view in views
        if view.task.verdict == "fail" and view not in leading
    ]
    return f"{_ALSO['fail']}: {joined(parts, _MOST_NAMED)}." if parts else ""


def constant(view: TaskView) -> str:
    given = [cell for cell in view.worst_first if cell.n_labelled]
    if len(given) != 1 or given[0].n_labelled < 2:
        return ""
    who, (only,) = view.who(view.task.train_on), given
    items = f"all {only.n_labelled:,} items" + " that it labelled" * (
        only.n_labelled < view.task.n_items
    )
    lost = [named(cell.label) for cell in view.worst_first if cell.n_missed and cell is not only]
    so = f", so it misses all of {joined(lost, 12)}" * bool(lost)
    return closed(f"{who} answered {named(only.label)} to {items}{so}")


def illusion(view: TaskView) -> str:
    for entry in (view.classes[label] for label in view.labels):
        if entry.agreement_verdict == "agreement-illusion":
            raw, label = numbers.short_rate(entry.raw), named(entry.label)
            return f"The LLMs' {raw} agreement on {label} is an illusion: they agree by missing it."
    return ""


def scope(views: Sequence[TaskView]) -> str:
    """What was audited."""
    llms = {one.name for view in views for one in view.models if one.role == "llm"}
    sizes = {view.task.n_items for view in views}
    items = ("up to " if len(sizes) > 1 else "") + count(max(sizes, default=0), "item")
    labelled = f"{items}, labelled by {count(len(llms), 'LLM')}"
    if len(views) == 1:
        return f"{labelled}.{_judged(views)}"
    verdicts = [view.task.verdict for view in views]
    outcome = f": {tally(verdicts)}" if len(set(verdicts)) > 1 else ""
    return f"{len(views)} tasks of {labelled}{outcome}.{_judged(views)}"


def _judged(views: Sequence[TaskView]) -> str:
    """Whose labels the verdict is about, where there is a choice."""
    subjects = {(one.who(one.task.train_on), one.meaning) for one in views if len(one.models) > 1}
    if len(subjects) != 1:
        return ""
    return f" The verdict is about {': '.join(filter(None, subjects.pop()))}."


def basis(view: TaskView, *, note: bool = True) -> str:
    """What the verdict rests on."""
    task, reference = view.task, view.task.reference
    if not view.has_reference:
        return "No reference labels. Without them, nothing can pass."
    if task.final:
        return " ".join(
            [final.basis(view), *[closed(reference.note or "")] * bool(note and reference.note)]
        )
    people = count(reference.n_humans, "person", "people")
    twice = task.agreement.human and task.agreement.human.n_items
    source = {
        "gold": "a reference label, taken as final",
        "several-humans": f"human labels, from {people} in all",
        "one-human": "human labels, mostly one each" if twice else "one human label each",
        "none": "",
    }[reference.kind]
    n_checked = view.n_checked
    items = (
        f"all {n_checked:,}" if n_checked == task.n_items else f"{n_checked:,} of {task.n_items:,}"
    )
    chosen = _SAMPLING[reference.sampling]
    if reference.is_stated:
        but = ", but do not look like one" * (reference.sampling == "non-random")
        chosen = f", and were stated to be a random sample{but}"
    parts = [capital(f"{items} items have {source}{chosen}.")]
    if reference.n_uncovered:
        rows = count(reference.n_uncovered, "row")
        parts.append(f"They cannot stand for {rows}, which the estimates leave out.")
    if reference.n_skipped:
        parts.append(f"People skipped {count(reference.n_skipped, 'item')}.")
    if share := reference.unlabellable_share:
        parts.append(
            f"People called {count(reference.n_unlabellable, 'item')} unlabellable, which makes "
            f"{numbers.rate(share)} of the rows; the verdict is for the others."
        )
    if reference.n_ties:
        parts.append(f"On {count(reference.n_ties, 'item')}, people were tied.")
    if reference.kind == "one-human":
        parts.append("Misses are relative to those labels.")
    if note and reference.note:
        parts.append(closed(reference.note))
    return " ".join(parts)


def limits(result: StoredResult) -> str:
    own = dict.fromkeys(
        f"{as_typed(one.max_miss)} for {named(one.label)}"
        for task in result.tasks
        for one in task.classes
        if one.max_miss and one.max_miss != result.max_miss
    )
    parts = [f"a miss rate of {as_typed(result.max_miss)}" + f" ({joined([*own])})" * bool(own)]
    parts += [f"a precision of {as_typed(least)}" for least in [result.min_precision] if least]
    overall = [f"an overall accuracy of {as_typed(one)}" for one in [result.min_accuracy] if one]
    return joined([*overall, *parts])


def shared_basis(views: Sequence[TaskView]) -> str:
    """What all tasks rest on, so that it is said once; or nothing."""
    bases = {basis(view) for view in views}
    return bases.pop() if len(bases) == 1 else ""
