"""Each annotator's confusion matrix, and the items behind its cells."""

from bisect import bisect
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import accumulate

from markupsafe import escape

from annotaudit.phrases import count, joined
from annotaudit.report.blocks import BROKEN, RECOVERED, WRONG, Block, Errors, Matrix, WrongItem
from annotaudit.report.task_view import TaskView
from annotaudit.report.templating import prose
from annotaudit.report.text import closed, is_shortened, named, plain, shortened
from annotaudit.schema.measures import Annotator, Example
from annotaudit.schema.result import MOST_ERRORS

_TIE = "a tie"
# In characters: the lengths that texts may be cut to, and the least before others' labels go.
_LENGTHS, _READABLE = range(60, 2020, 20), 400
# About how many bytes of markup an item takes, and each error, raw answer or --by value of it.
_PER_ITEM, _PER_PART = 130, 45
_SHARE_OF_OTHERS = 0.1


def blocks(view: TaskView, room: int) -> list[Block]:
    """The items take about `room` bytes at most."""
    if not view.has_reference or not view.models:
        return []
    places = {label: at for at, label in enumerate(view.task.labels)}
    matrices = [Matrix(view.name(one.name), _counts(one, places)) for one in view.models]
    n_errors = sum(cell.n_missed for one in view.models for cell in one.classes)
    entries = _fitting(view, places, room)
    is_cut = any(is_shortened(one.text) for one in entries)
    labels, judged = [*map(named, places), _TIE], view.who(view.models[0].name)
    return [
        Errors(labels, matrices, entries, judged, _in_the_file(view, n_errors), n_errors, is_cut)
    ]


def _counts(annotator: Annotator, places: dict[str, int]) -> list[list[int]]:
    rows = [[0] * (len(places) + 1) for _ in places]
    for cell in annotator.classes:
        row = rows[places[cell.label]]
        # A result from before `confusion` has the commonest few labels that the misses got.
        given = annotator.confusion.get(cell.label) or {one.label: one.n for one in cell.missed_as}
        for label in given.keys() & places.keys():
            row[places[label]] = given[label]
        row[places[cell.label]] = cell.n_reference - cell.n_missed
        row[-1] = min(max(cell.n_reference - sum(row), 0), annotator.unanswered.get("tie", 0))
    return rows


def _fitting(view: TaskView, places: dict[str, int], room: int) -> list[WrongItem]:
    """The judged candidate's errors, the broken items, and then those of the others.

    Where room is short, the others' errors give way first, then long texts, and last the items.
    """
    every = [(one, _item(view, one, places, view.models)) for one in view.task.examples]
    every = sorted((pair for pair in every if pair[1].errors), key=lambda pair: _turn(pair[1]))
    first = [(example, one) for example, one in every if _turn(one) < 2]
    items, others = [one for _, one in first], [one for _, one in every[len(first) :]]
    if sum(map(_size, items + others)) <= room:
        return items + others
    others = _within([_cut(one, _READABLE) for one in others], int(room * _SHARE_OF_OTHERS))
    room -= sum(map(_size, others))
    if len(view.models) > 1 and sum(_size(_cut(one, _READABLE)) for one in items) > room:
        items = [_item(view, example, places, view.models[:1]) for example, _ in first]
    at = bisect(_LENGTHS, room, key=lambda most: sum(_size(_cut(one, most)) for one in items))
    return _within([_cut(one, _LENGTHS[max(at - 1, 0)]) for one in items], room) + others


def _turn(one: WrongItem) -> int:
    at, _, _, fate = one.errors[0]
    if at == 0 and fate != BROKEN:
        return 0
    return 1 if any(error[3] == BROKEN for error in one.errors) else 2


def _cut(one: WrongItem, most: int) -> WrongItem:
    answers = [(who, shortened(answer, most // 2)) for who, answer in one.answers]
    return replace(one, text=shortened(one.text, most), answers=answers)


def _size(one: WrongItem) -> int:
    parts = [*one.answers, *one.by.items()]
    own = str(escape(plain("".join([one.item, one.text, *map("".join, parts)]))))
    own += str(prose(one.labelled))
    return _PER_ITEM + _PER_PART * len(parts) + len(str(one.errors)) + len(own.encode())


def _within(items: list[WrongItem], room: int) -> list[WrongItem]:
    return items[: bisect([*accumulate(map(_size, items))], room)]


def _item(
    view: TaskView, example: Example, places: dict[str, int], models: Sequence[Annotator]
) -> WrongItem:
    """With the errors of `models`, and every correction that broke it."""
    errors, answers, row = [], [], places.get(example.reference, 0)
    names: dict[str, list[str]] = {}
    for at, model in enumerate(models):
        if not example.is_missed_by(model.name):
            continue
        label, who = example.answers.get(model.name), view.who(model.name)
        corrected = example.corrected.get(model.name, None if at else example.repaired)
        is_recovered = corrected == example.reference
        column = len(places) if label is None else places.get(label, len(places))
        errors.append((at, row, column, RECOVERED if is_recovered else WRONG))
        if model.name in example.raw:
            answers.append((view.name(model.name), example.raw[model.name]))
        names.setdefault(_TIE if label is None else named(label), []).append(
            who + " (recovered)" * is_recovered
        )
    given = "; ".join(f"{label} from {joined(who, len(who))}" for label, who in names.items())
    said = [f"is {named(example.reference)}.", *[f"It got {given}."] * bool(given)]
    if example.repaired == example.reference and view.models[0].name in example.corrected:
        said.append("The repair gets it right.")
    for at, what, label in _breaks(view, example):
        errors.append((at, row, places.get(label, len(places)), BROKEN))
        said.append(closed(f"{what} broke it, giving {named(label)}"))
    return WrongItem(example.item, example.text or "", example.by, errors, " ".join(said), answers)


def _breaks(view: TaskView, example: Example) -> Iterator[tuple[int, str, str]]:
    """Each model that was right, the correction that made it wrong, and the label that it gave."""
    repair = view.task.repair
    repaired = repair.annotator if repair and repair.name == view.task.train_on else None
    for at, model in enumerate(view.models if example.corrected or example.repaired else ()):
        if example.answers.get(model.name) != example.reference:
            continue
        if label := example.corrected.get(model.name):
            what = "the repair" if model.name == repaired else f"offsets for {view.who(model.name)}"
            yield at, what, label
        if example.repaired and at == 0:
            yield at, "the repair", example.repaired


def _in_the_file(view: TaskView, n_errors: int) -> str | None:
    if (n_listed := view.task.n_listed_errors) is None:
        return None
    has_text = view.provenance.study.get("examples", True)
    where = "beside this page" if has_text else "which has no item text"
    if n_listed >= n_errors:
        return f"{where}, holds all {count(n_errors, 'error')}."
    return f"{where}, holds {n_listed:,} of {n_errors:,} errors: it stops at {MOST_ERRORS:,} rows."
