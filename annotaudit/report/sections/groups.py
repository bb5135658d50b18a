"""Each label's share in each group, before and after allowing for the annotator's errors."""

from collections.abc import Iterator, Sequence
from statistics import NormalDist
from typing import NamedTuple, TypeVar

from annotaudit.phrases import points
from annotaudit.report.blocks import Block, Chart, Key, Row, Table, point
from annotaudit.report.numbers import difference, rate, short_rate
from annotaudit.report.sections.trend import CORRECTED, RAW, axis_end, trends
from annotaudit.report.task_view import TaskView
from annotaudit.report.text import named
from annotaudit.schema.base import Estimate
from annotaudit.schema.measures import BLANK, OTHERS, GroupContrast, GroupShare, Slice

_Part = TypeVar("_Part", GroupShare, GroupContrast, Slice)
_DIFFERENCE = Key("Difference in corrected share", "dot", "c2")
_LEVEL = 0.05


class _Gap(NamedTuple):
    label: str
    value: str
    other: str | None
    """None: all other items."""
    size: Estimate


def blocks(view: TaskView) -> list[Block]:
    found: list[Block] = []
    for shares in by_column(view.task.group_shares):
        column, charted, numbers = shares[0].column, _telling(view, shares), table(shares)
        curves = trends(charted, _trends(view, column), _reading(view), numbers)
        found += curves or [_shares(view, charted, numbers)]
        if (gaps := _gaps(view, charted)) and (not curves or gaps[0].other or _clear(gaps)):
            found.append(_differences(column, gaps, contrast_table(view, column)))
    return found


def widest_gaps(view: TaskView) -> Iterator[str]:
    """What each --by column shows, if anything is corrected."""
    for shares in by_column(view.task.group_shares):
        column, charted = shares[0].column, _telling(view, shares)
        gaps, trend = _gaps(view, charted), next(iter(_trends(view, column).values()), None)
        if trend:
            yield trend
        # A peak is news only where no trend explains it.
        if gaps and (not trend or (_clear(gaps) and not _clear_trends(view, column))):
            yield _widest(column, gaps)


def _telling(view: TaskView, parts: Sequence[_Part]) -> list[_Part]:
    """Worst class first. Of two labels, the fallback's shares only mirror the other's."""
    labels = view.labels
    if len(labels) == 2:
        labels = [one for one in labels if one != view.task.fallback][:1]
    return [one for label in labels for one in parts if getattr(one, "label", None) == label]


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
            "Items": "" if one.n_items is None else f"{one.n_items:,}",
            "Checked": "" if one.n_checked is None else f"{one.n_checked:,}",
        }
        for one in shares
    ]
    return Table.of(f"Each label's share by {column}", rows).without_empty_columns()


def contrast_table(view: TaskView, column: str) -> Table:
    rows = [
        {
            "Groups": "Trend, " * (one.kind == "trend") + _minus(one.value, one.other),
            "Label": named(one.label),
            "Raw difference": difference(one.raw),
            "Corrected difference": difference(one.corrected),
        }
        for one in _contrasts(view, column)
    ]
    return Table.of(f"Differences in share by {named(column)}", rows)


def _contrasts(view: TaskView, column: str) -> list[GroupContrast]:
    return _telling(view, [one for one in view.task.group_contrasts if one.column == column])


def _minus(value: str, other: str | None) -> str:
    return f"{named(value)} minus {'the rest' if other is None else named(other)}"


def _gaps(view: TaskView, shares: Sequence[GroupShare]) -> list[_Gap]:
    """Between each two of a few groups, and otherwise from the rest."""
    pairs = [one for one in _contrasts(view, shares[0].column) if one.kind == "pair"]
    return [_Gap(one.label, one.value, one.other, one.corrected) for one in pairs] or [
        _Gap(one.label, one.value, None, one.difference)
        for one in shares
        if one.difference.value is not None and one.value not in (BLANK, OTHERS)
    ]


def _is_clear(size: Estimate, n_tests: int) -> bool:
    """Whether its interval would still leave out 0 at Bonferroni's level for this many."""
    value, quantile = size.value or 0, NormalDist().inv_cdf
    margin = abs(value - ((size.low if value > 0 else size.high) or 0))
    return abs(value) > margin * quantile(_LEVEL / 2 / n_tests) / quantile(_LEVEL / 2)


def _clear(gaps: Sequence[_Gap]) -> list[_Gap]:
    return [one for one in gaps if _is_clear(one.size, len(gaps))]


def _widest(column: str, gaps: Sequence[_Gap]) -> str:
    if not (clear := _clear(gaps)):
        is_one = len({one.label for one in gaps}) == 1
        shares = f"share of {named(gaps[0].label)} shows" if is_one else "shares show"
        return f"The corrected {shares} no clear difference by {named(column)}"
    one = max(clear, key=lambda one: abs(one.size.value or 0))
    other = "the rest" if one.other is None else f"where it is {named(one.other)}"
    return (
        f"Where {named(column)} is {named(one.value)}, the corrected share of "
        f"{named(one.label)} differs from {other} by {difference(one.size)}"
    )


def _clear_trends(view: TaskView, column: str) -> list[GroupContrast]:
    found = [one for one in _contrasts(view, column) if one.kind == "trend"]
    return [one for one in found if _is_clear(one.corrected, len(found))]


def _trends(view: TaskView, column: str) -> dict[str, str]:
    """A sentence by label, the clear ones first."""
    clear, titles = _clear_trends(view, column), {}
    for one in (*clear, *(one for one in _contrasts(view, column) if one.kind == "trend")):
        share = f"The corrected share of {named(one.label)}"
        span = f"from {named(one.other)} to {named(one.value)}"
        moves = "rises" if (one.corrected.value or 0) > 0 else "falls"
        titles[one.label] = (
            f"{share} {moves} {span}: a straight line changes by {difference(one.corrected)}"
            if one in clear
            else f"{share} shows no clear trend {span}"
        )
    return titles


def _reading(view: TaskView) -> str:
    return (
        f"The labels of {view.who(view.of_llms.task.train_on)}, and the same corrected by its "
        "errors on "
        "each group's checked items. More misses in one group can invent a difference, or hide one."
    )


def _end(rows: Sequence[Row]) -> float:
    return axis_end(max(-mark.low, mark.high) for row in rows for mark in row.marks)


def _shares(view: TaskView, shares: Sequence[GroupShare], numbers: Table) -> Chart:
    rows = []
    for one in shares:
        corrected = point(CORRECTED, one.corrected)
        text = short_rate(one.raw) + f" → {short_rate(one.corrected)}" * bool(corrected)
        marks = point(RAW, one.raw, interval=not corrected) + corrected
        size = f" ({one.n_checked:,} of {one.n_items:,} checked)" if one.n_items else ""
        heading = f"Share of {named(one.label)}"
        rows.append(Row(named(one.value) + size, marks, text, heading, linked=True))
    return Chart(numbers.title, _reading(view), rows, numbers, end=_end(rows))


def _differences(column: str, gaps: Sequence[_Gap], numbers: Table) -> Chart:
    rows = [
        Row(
            _minus(one.value, one.other),
            point(_DIFFERENCE, one.size),
            points(one.size.value),
            f"Share of {named(one.label)}",
            strong=_is_clear(one.size, len(gaps)),
        )
        for one in gaps
    ]
    reading = (
        "In percentage points. Chance alone keeps one interval in twenty off the line, so a "
        "difference is clear, and in bold, only after allowing for their number."
    )
    title, rule = _widest(column, gaps), ("No difference", 0)
    return Chart(title, reading, rows, numbers, "points", rule, _end(rows))
