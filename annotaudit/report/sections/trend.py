"""A label's share over time, corrected and as labelled."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import ClassVar

from annotaudit.report.blocks import Curve, Key, Mark, Table, point
from annotaudit.report.task_view import FEW_ITEMS
from annotaudit.report.text import named
from annotaudit.schema.measures import GroupShare

RAW, CORRECTED = Key("As labelled", "ring", "muted"), Key("Corrected", "dot", "c1")
_MOST_CHARTS = 4
_STEPS = 10_000
# About how many characters of dates fit along the axis on a phone.
_AXIS_ROOM = 26


@dataclass
class Trend(Curve):
    kind: ClassVar = "trend"
    periods: Sequence[tuple[int, str]] = ()
    top: float = 1

    @property
    def ticks(self) -> list[tuple[float, str]]:
        """As many periods as can be named without touching."""
        names = [(at, name.removeprefix("week of ").split(" to ")[0]) for at, name in self.periods]
        gap, kept = self.most * max(len(name) + 1 for _, name in names) / _AXIS_ROOM, names[:1]
        for at, name in names:
            kept += [(at, name)] * (at - kept[-1][0] >= gap)
        return [*kept]

    @property
    def legend(self) -> list[Key]:
        return [*{key.name: key for key, _ in self.lines}.values()]


def axis_end(values: Iterable[float]) -> float:
    reach = max(values, default=1)
    return next(end for end in (0.2, 0.4, 0.6, 1) if reach <= end or end == 1)


def trends(
    shares: Sequence[GroupShare], titles: Mapping[str, str], reading: str, numbers: Table
) -> list[Trend]:
    """A chart for each label, if the groups are three periods or more. The last has the table."""
    # A period of a few items would set the scale with its 0% or 100%.
    dated = [one for one in shares if one.start is not None and (one.n_items or 0) >= FEW_ITEMS]
    if len({one.start for one in dated}) < 3:
        return []
    labels = [*dict.fromkeys([*titles, *(one.label for one in dated)])][:_MOST_CHARTS]
    reading += " The band is the 95% interval."
    if any(one.corrected.value is None for one in dated):
        reading += " A period with too few checked items has no corrected share."
    return [
        _trend(
            [one for one in dated if one.label == label],
            titles.get(label, f"The share of {named(label)} by {named(dated[0].column)}"),
            reading * (label == labels[0]),
            numbers if label == labels[-1] else Table("", (), ()),
        )
        for label in labels
    ]


def _trend(shares: Sequence[GroupShare], title: str, reading: str, numbers: Table) -> Trend:
    starts = [one.start or 0 for one in shares]
    places = [round(_STEPS * (one - starts[0]) / (starts[-1] - starts[0])) for one in starts]
    is_raw = all(one.corrected.value is None for one in shares)
    series = [
        (RAW, [point(RAW, one.raw, interval=is_raw) for one in shares]),
        (CORRECTED, [point(CORRECTED, one.corrected) for one in shares]),
    ]
    lines: list[tuple[Key, Sequence[tuple[int, Mark]]]] = [
        (key, [(at, mark) for at, (mark,) in run])
        for key, marks in series
        for is_known, run in groupby(zip(places, marks, strict=True), lambda pair: bool(pair[1]))
        if is_known
    ]
    top = axis_end(mark.high for _, line in lines for _, mark in line)
    periods = [*zip(places, (one.value for one in shares), strict=True)]
    return Trend(title, reading, _STEPS, lines, numbers, periods, top)
