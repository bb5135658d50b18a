"""What a report is made of, before any output format is chosen."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress
from math import ceil, floor, log10
from typing import ClassVar, Literal

from annotaudit.phrases import percent, points
from annotaudit.report.commands import Step
from annotaudit.schema.base import Estimate

Shape = Literal["dot", "ring", "diamond", "square", "tick", "bar", "line"]
_CLASS_COLUMNS = {"Class", "Label", "Worst class", "Reference"}


@dataclass
class Paragraph:
    kind: ClassVar = "paragraph"
    text: str
    badge: tuple[str, str] | None = None
    """A verdict, for its colour, and the words to show if not its own."""
    title: str = ""


@dataclass
class Bullets:
    kind: ClassVar = "bullets"
    title: str
    lines: Sequence[str]


@dataclass
class Verbatim:
    kind: ClassVar = "verbatim"
    title: str
    text: str


@dataclass
class Table:
    kind: ClassVar = "table"
    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[str]]
    folded: bool = False
    footer: Sequence[str] = ()
    """Sentences that belong to the table as a whole."""
    strong: int | None = None
    """The row to stress."""

    @property
    def class_column(self) -> int:
        """Which of the next two columns, counted from 1, names a row's class. 0: neither."""
        return next((at for at in (2, 3) if {*self.columns[at - 1 : at]} & _CLASS_COLUMNS), 0)

    @classmethod
    def of(cls, title: str, rows: Sequence[Mapping[str, str]], *, folded: bool = False) -> "Table":
        """From cells by their column's name. A row may leave some out."""
        columns = [*dict.fromkeys(name for row in rows for name in row)]
        cells = [[row.get(name, "") for name in columns] for row in rows]
        return cls(title, columns, cells, folded)

    def without_empty_columns(self) -> "Table":
        kept = [any(column) for column in zip(*self.rows, strict=True)]
        columns, *rows = ([*compress(row, kept)] for row in (self.columns, *self.rows))
        return replace(self, columns=columns, rows=rows)


@dataclass
class Key:
    """One entry of a chart's legend. `colour` names a CSS variable."""

    name: str
    shape: Shape
    colour: str


@dataclass
class Mark:
    """A point with its interval; or, for a bar, the stretch from `low` to `high`."""

    key: Key
    value: float
    low: float
    high: float


@dataclass
class Row:
    label: str
    marks: Sequence[Mark]
    text: str
    heading: str = ""
    """Consecutive rows with the same heading are drawn as a group."""
    strong: bool = False
    linked: bool = False
    """Whether a line joins the marks, to show the gap between them."""


@dataclass
class Chart:
    """Rows of marks along one axis."""

    kind: ClassVar = "chart"
    title: str
    """The finding, not the subject."""
    reading: str
    """How to read it."""
    rows: Sequence[Row]
    table: Table
    unit: Literal["percent", "points", "index"] = "percent"
    rule: tuple[str, float] | None = None
    """A dashed line across the rows: its name and place."""
    end: float = 1

    def place(self, value: float) -> float:
        """How far along the axis, from 0 to 100."""
        return round(min(max((value - self.start) / (self.end - self.start), 0), 1) * 100, 1)

    @cached_property
    def start(self) -> float:
        lowest = min((mark.low for row in self.rows for mark in row.marks), default=0)
        if self.unit == "points":
            return -self.end
        return 0 if lowest >= 0 else -0.25 if lowest >= -0.25 else -1

    @property
    def ticks(self) -> list[tuple[float, str]]:
        first = 0 if self.start == -0.25 else self.start
        values = (first + (self.end - first) * at / 4 for at in range(5))
        words = {"percent": percent, "points": points, "index": "{:g}".format}[self.unit]
        return [(value, words(value)) for value in values]

    @property
    def legend(self) -> list[Key]:
        marks = sorted(
            (mark for row in self.rows for mark in row.marks),
            key=lambda mark: mark.key.colour,
        )
        keys = {mark.key.name: mark.key for mark in marks if mark.key.name}
        return [*keys.values(), *([Key(self.rule[0], "line", "ink")] if self.rule else [])]


@dataclass
class Histogram:
    """Two distributions over the same bins, each scaled to its own tallest bar."""

    kind: ClassVar = "histogram"
    title: str
    reading: str
    edges: Sequence[float]
    series: Sequence[tuple[Key, Sequence[int]]]
    threshold: float

    def place(self, value: float) -> float:
        low, high = self.span
        return round((value - low) / (high - low) * 100, 1)

    @cached_property
    def span(self) -> tuple[float, float]:
        """Wide enough for the bins and both thresholds."""
        low, high = min(self.edges[0], 0, self.threshold), max(self.edges[-1], 0, self.threshold)
        pad = (high - low) * 0.02 or 1
        return low - pad, high + pad

    @property
    def ticks(self) -> list[tuple[float, str]]:
        low, high = self.span
        unit = 10 ** floor(log10((high - low) / 8))
        step = next(unit * n for n in (1, 2, 5, 10) if unit * n * 8 >= high - low)
        values = (n * step for n in range(ceil(low / step), floor(high / step) + 1))
        return [(value, f"{value:g}") for value in values]

    @property
    def legend(self) -> list[Key]:
        old, new = Key("Old threshold, 0", "line", "ink"), Key("New threshold", "tick", "c2")
        return [*(key for key, _ in self.series), old, new]


@dataclass
class Curve:
    """A rate, with its interval, as more of something is done."""

    kind: ClassVar = "curve"
    title: str
    reading: str
    most: int
    lines: Sequence[tuple[Key, Sequence[tuple[int, Mark]]]]
    table: Table
    floor: float = field(default=0, kw_only=True)
    """The rate at the foot of the chart."""

    def place(self, value: float) -> float:
        return round(value / self.most * 100, 1)

    @property
    def ticks(self) -> list[tuple[float, str]]:
        return [(n, f"{n:,}") for n in sorted({round(self.most * at / 4) for at in range(5)})]

    @property
    def legend(self) -> list[Key]:
        return [key for key, _ in self.lines]


@dataclass
class Matrix:
    """One annotator's checked items: a row per reference label, a column per label and for ties."""

    annotator: str
    counts: Sequence[Sequence[int]]

    @cached_property
    def errors(self) -> list[tuple[int, int, int]]:
        """Row, column and count, the largest first."""
        cells = ((r, c, n) for r, row in enumerate(self.counts) for c, n in enumerate(row) if n)
        return sorted((cell for cell in cells if cell[0] != cell[1]), key=lambda cell: -cell[2])


WRONG, RECOVERED, BROKEN = range(3)


@dataclass
class WrongItem:
    item: str
    text: str
    by: Mapping[str, str]
    errors: list[tuple[int, int, int, int]]
    """The matrix, row, column and fate of each. A broken label is in no cell of its matrix."""
    labelled: str
    """Who gave what, in a sentence."""
    answers: list[tuple[str, str]]
    """Annotators and what they wrote."""


@dataclass
class Errors:
    kind: ClassVar = "errors"
    labels: Sequence[str]
    """The last is for a tied vote."""
    matrices: Sequence[Matrix]
    entries: Sequence[WrongItem]
    judged: str
    """Whose matrix is the first."""
    in_the_file: str | None
    """What errors.csv holds, to follow its name. None: there is no such file."""
    n_errors: int
    is_cut: bool = False
    """Whether a text is shortened."""

    def has(self, fate: int) -> bool:
        return any(error[3] == fate for entry in self.entries for error in entry.errors)

    @property
    def listed(self) -> str:
        """How many of the errors the entries hold, where that is not all."""
        own = [error for one in self.entries for error in one.errors if error[3] != BROKEN]
        if len(own) >= self.n_errors:
            return ""
        n_here = sum(error[0] == 0 for error in own)
        n_all = sum(n for _, _, n in self.matrices[0].errors)
        part = f"all {n_here:,}" if n_here >= n_all else f"a random {n_here:,} of the {n_all:,}"
        others = ", and some of the others'" * any(error[0] for error in own)
        return f"This page lists {part} errors of {self.judged}{others}."

    @property
    def firsts(self) -> dict[tuple[int, ...], int]:
        """Each cell's first entry, which its link leads to without JavaScript."""
        places = reversed(range(len(self.entries)))
        errors = ((at, error) for at in places for error in self.entries[at].errors)
        return {error[:3]: at for at, error in errors if error[3] != BROKEN}


@dataclass
class Fold:
    """Blocks that are shown on request."""

    kind: ClassVar = "fold"
    title: str
    blocks: Sequence["Block"]
    is_open: bool = False


Block = Fold | Paragraph | Bullets | Verbatim | Table | Chart | Histogram | Curve | Errors | Step


def point(key: Key, estimate: Estimate, *, interval: bool = True) -> list[Mark]:
    """The mark of an estimate, or none when it is undefined."""
    value, low, high = estimate.value, estimate.low, estimate.high
    if value is None or low is None or high is None:
        return []
    return [Mark(key, value, low, high) if interval else Mark(key, value, value, value)]


def stack(shares: Sequence[tuple[Key, float]]) -> list[Mark]:
    """Bars laid end to end. Shares that have the same key become one bar."""
    totals: dict[str, tuple[Key, float]] = {}
    for key, share in shares:
        totals[key.colour] = key, share + totals.get(key.colour, (key, 0))[1]
    marks, end = [], 0.0
    for _, (key, share) in sorted(totals.items()):
        if share > 0:
            marks.append(Mark(key, share, end, end := end + share))
    return marks
