"""What people's review of the riskiest rows should achieve."""

from annotaudit.phrases import count
from annotaudit.report.blocks import Block, Curve, Key, Table, point
from annotaudit.report.commands import Step, unused
from annotaudit.report.numbers import rate, short_rate
from annotaudit.report.task_view import TaskView
from annotaudit.schema.repair import ReviewPoint

_FOUND, _ACCURACY = Key("Errors found", "dot", "c1"), Key("Accuracy afterwards", "square", "c2")
_FIRST_REVIEW = 0.1


def blocks(view: TaskView) -> list[Block]:
    first, step = _first_review(view), review(view)
    return [_curve(view, first), step] if first and step else []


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
