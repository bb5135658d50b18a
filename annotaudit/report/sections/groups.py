"""Each label's share in each group, before and after allowing for the annotator's errors."""

from collections.abc import Iterator, Sequence
from typing import TypeVar

from annotaudit.phrases import points
from annotaudit.report.blocks import Block, Chart, Key, Row, Table, point
from annotaudit.report.numbers import difference, rate, short_rate
from annotaudit.report.task_view import TaskView
from annotaudit.report.text import named
from annotaudit.schema.measures import GroupShare, Slice

_Part = TypeVar("_Part", GroupShare, Slice)
_RAW, _CORRECTED = Key("As labelled", "ring", "muted"), Key("Corrected", "dot", "c1")
_DIFFERENCE = Key("Corrected share minus that of the rest", "dot", "c2")


def blocks(view: TaskView) -> list[Block]:
    found: list[Block] = []
    for shares in by_column(view.task.group_shares):
        charted = _telling(view, shares)
        found.append(_shares(view, charted, table(shares)))
        if known := [one for one in charted if one.difference.value is not None]:
            found.append(_differences(known))
    return found


def widest_gaps(view: TaskView) -> Iterator[str]:
    for shares in by_column(view.task.group_shares):
        if known := [one for one in _telling(view, shares) if one.difference.value is not None]:
            yield _widest(known)


def _telling(view: TaskView, shares: Sequence[GroupShare]) -> list[GroupShare]:
    """Worst class first. Of two labels, the fallback's shares only mirror the other's."""
    labels = [one for one in view.labels if one != view.task.fallback or len(view.labels) != 2]
    return [one for label in labels for one in shares if one.label == label]


def by_column(parts: Sequence[_Part]) -> list[list[_Part]]:
    """Those of each --by column."""
    columns = dict.fromkeys(one.column for one in parts)
    return [[one for one in parts if one.column == column] for column in columns]


def table(shares: Sequence[GroupShare]) -> Table:
    column = named(shares[0].column)
    rows = [
        {
            column: named(one.value),
            "Label": named(one.label),
            "Raw share": rate(one.raw),
            "Corrected share": rate(one.corrected),
            "Difference from the rest": difference(one.difference),
        }
        for one in shares
    ]
    return Table.of(f"Each label's share by {column}", rows)


def _end(rows: Sequence[Row]) -> float:
    reach = max((max(-mark.low, mark.high) for row in rows for mark in row.marks), default=1)
    return next(end for end in (0.2, 0.4, 0.6, 1) if reach <= end or end == 1)


def _shares(view: TaskView, shares: Sequence[GroupShare], numbers: Table) -> Chart:
    rows = []
    for one in shares:
        corrected = point(_CORRECTED, one.corrected)
        text = short_rate(one.raw) + f" → {short_rate(one.corrected)}" * bool(corrected)
        marks = point(_RAW, one.raw, interval=not corrected) + corrected
        rows.append(Row(named(one.value), marks, text, f"Share of {named(one.label)}", linked=True))
    reading = (
        f"The labels of {view.who(view.task.train_on)}, and the same corrected by its errors on "
        "each group's checked items. More misses in one group can invent a difference, or hide one."
    )
    return Chart(numbers.title, reading, rows, numbers, end=_end(rows))


def _widest(shares: Sequence[GroupShare]) -> str:
    one = max(shares, key=lambda one: abs(one.difference.value or 0))
    return (
        f"Where {named(one.column)} is {named(one.value)}, the corrected share of "
        f"{named(one.label)} differs most from the rest: {difference(one.difference)}"
    )


def _differences(shares: Sequence[GroupShare]) -> Chart:
    rows = [
        Row(
            named(one.value),
            point(_DIFFERENCE, one.difference),
            points(one.difference.value),
            f"Share of {named(one.label)}",
        )
        for one in shares
    ]
    reading = (
        "In percentage points. An interval that crosses the line shows no difference, and chance "
        "alone keeps one in twenty clear of it."
    )
    none = Table("", (), ())
    return Chart(_widest(shares), reading, rows, none, "points", ("No difference", 0), _end(rows))
