"""Labels learnt from all the evidence, and what reviewing the riskiest rows should achieve."""

from collections.abc import Iterator

from annotaudit import phrases
from annotaudit.phrases import count
from annotaudit.report.blocks import Block, Curve, Key, Paragraph, Table, point
from annotaudit.report.commands import Step, unused
from annotaudit.report.numbers import index, rate, short_index, short_rate
from annotaudit.report.sections.recovery import before_and_after
from annotaudit.report.task_view import TaskView
from annotaudit.report.text import named
from annotaudit.schema.base import Estimate
from annotaudit.schema.repair import Repair, ReviewPoint

_FOUND, _ACCURACY = Key("Errors found", "dot", "c1"), Key("Accuracy afterwards", "square", "c2")
_NO_GAIN = ("info", "No clear gain")
_MOST_LOST = 4
_FIRST_REVIEW = 0.1


def blocks(view: TaskView) -> list[Block]:
    repair, found = view.task.repair, list[Block]()
    if repair:
        rows = [[named(label), *map(_rate, figures)] for label, figures in _figures(repair).items()]
        columns = ["Class", "Weighted miss rate before", "After", "Precision before", "After"]
        title = f"The labels of {view.who(repair.annotator)}, and the repaired ones"
        found += [Paragraph(repair.message), Table(title, columns, rows)]
    if (first := _first_review(view)) and (step := review(view)):
        found += [_curve(view, first), step]
    return found


def change(view: TaskView) -> tuple[Paragraph, Table | None] | None:
    """What repair does, with a table if it helps or is trained on."""
    if not (repair := view.task.repair):
        return None
    lost = [one for one in repair.classes if one.is_lost]
    badge = ("pass", "Repaired" + " in part" * bool(lost)) if repair.is_recommended else _NO_GAIN
    verb = "helps" if repair.is_recommended else "is not shown to help"
    before, after = map(short_index, (repair.macro_f1_before, repair.macro_f1_after))
    if view.task.train_on == repair.name:
        before += f", for {view.who(repair.annotator)},"
    said = (
        f"Repair, learnt from the checked items, {verb}: on held-out items, macro-F1 goes from "
        f"{before} to {after}, by {index(repair.gain, signed=True)}."
    )
    for one in lost[:_MOST_LOST]:
        was_lost = (one.miss_rate_before.value or 0) > view.max_miss
        said += (
            f" {named(one.label)} {'stays' if was_lost else 'is now'} lost, with a weighted miss "
            f"rate of {short_rate(one.miss_rate_after)}."
        )
    said += " It changes no row that nobody checked." * (not repair.n_changed)
    said += f" {phrases.gone_sentence([*map(named, repair.gone)])}" if repair.gone else ""
    is_shown = repair.is_recommended or view.task.train_on == repair.name
    table = before_and_after(view, "repair", _figures(repair), is_weighted=True)
    return Paragraph(said, badge), table if is_shown else None


def _rate(estimate: Estimate) -> str:
    return "none" if estimate.value is None else rate(estimate)


def _figures(repair: Repair) -> dict[str, tuple[Estimate, ...]]:
    return {
        one.label: (
            one.miss_rate_before,
            one.miss_rate_after,
            one.precision_before,
            one.precision_after,
        )
        for one in repair.classes
    }


def expected_accuracy(view: TaskView) -> Iterator[str]:
    """In the words of `export`."""
    task, accuracy = view.task, view.task.exported_accuracy
    if accuracy and accuracy.value is not None:
        unknown = task.reference.n_uncovered, task.reference.n_skipped
        after = " That is after the export's offsets." * task.exports_offsets
        yield phrases.expected_accuracy(accuracy, task.n_unchecked, *unknown) + after


def review(view: TaskView) -> Step | None:
    if not (first := _first_review(view)):
        return None
    sheet = unused(view.place, "to-review")
    return Step(
        f"Have people review the {count(first.n_reviewed, 'riskiest row')}.",
        ("sample", "--likely-errors", "-n", str(first.n_reviewed), "-o", sheet),
        afterwards=f"Then export with {sheet} added.",
    )


def _first_review(view: TaskView) -> ReviewPoint | None:
    """The point at a tenth of the unchecked rows, if the checked ones showed any error."""
    curve = view.task.review_curve
    enough = (one for one in curve if one.n_reviewed >= _FIRST_REVIEW * curve[-1].n_reviewed)
    first = next(enough, None)
    return first if first and first.errors_found.value is not None else None


def _curve(view: TaskView, first: ReviewPoint) -> Curve:
    curve = view.task.review_curve
    lines = [
        (key, [(one.n_reviewed, mark) for one in curve for mark in point(key, getattr(one, field))])
        for key, field in ((_FOUND, "errors_found"), (_ACCURACY, "accuracy"))
    ]
    rows = [[f"{one.n_reviewed:,}", rate(one.errors_found), rate(one.accuracy)] for one in curve]
    return Curve(
        f"Reviewing the {count(first.n_reviewed, 'riskiest row')} should find "
        f"{short_rate(first.errors_found)} of the errors",
        f"The labels of {view.who(view.task.train_on)} on the rows that nobody checked, by the "
        "number reviewed.",
        curve[-1].n_reviewed,
        lines,
        Table("Reviewing", ["Rows reviewed", _FOUND.name, _ACCURACY.name], rows),
    )
