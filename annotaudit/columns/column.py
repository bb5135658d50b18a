"""A column that may stay in its files, and is then read a part at a time or by row."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import pairwise, starmap
from threading import Lock
from typing import Any, NamedTuple, TypeVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

from annotaudit.columns.cells import copied
from annotaudit.columns.threads import on_every_core
from annotaudit.stats.arrays import Bools, Ints

_Found = TypeVar("_Found")

PART_ROWS = 1 << 17
_MOST_REMEMBERED = 200_000
_MOST_REMEMBERED_BYTES = 30_000_000
# Rows in no order would have every part read for each new part.
_MOST_READS_A_PART = 4
_MOST_SORTED_RANGES = 8


class Part(NamedTuple):
    n_rows: int
    read: Callable[[], pl.Series]


@dataclass
class _Fetched:
    """What a column has read from its files, and need not read again."""

    rows: tuple[Ints, pl.Series] | None = None
    spread: pl.Series | None = None
    lock: Lock = field(default_factory=Lock)


@dataclass(frozen=True, eq=False)
class Column:
    name: str
    dtype: pl.DataType
    parts: Sequence[Part]
    held: pl.Series | None = None
    _fetched: _Fetched = field(default_factory=_Fetched)

    @staticmethod
    def of(cells: pl.Series) -> "Column":
        slices = (cells.slice(at, PART_ROWS) for at in range(0, max(len(cells), 1), PART_ROWS))
        return Column(cells.name, cells.dtype, [Part(len(s), s.clone) for s in slices], cells)

    @staticmethod
    def counting(name: str, n_rows: int) -> "Column":
        """From 1."""
        ends = [*range(1, n_rows + 1, PART_ROWS), n_rows + 1]
        parts = [Part(b - a, partial(pl.Series, name, range(a, b))) for a, b in pairwise(ends)]
        return Column(name, pl.Int64(), parts)

    @cached_property
    def starts(self) -> Ints:
        """Of each part, and then the end."""
        return np.cumsum([0, *(part.n_rows for part in self.parts)])

    def __len__(self) -> int:
        return int(self.starts[-1])

    def __getitem__(self, row: int) -> Any:
        return self.gather([row])[0] if self.held is None else self.held[row]

    def equals(self, other: "Column") -> bool:
        if self.parts is other.parts or len(self) != len(other):
            return len(self) == len(other)
        if self.held is not None and other.held is not None:
            return self.held.equals(other.held)
        theirs = starmap(other.slice, pairwise(self.starts))
        return all(map(pl.Series.equals, self.blocks(), theirs))

    def alias(self, name: str) -> "Column":
        held = None if self.held is None else self.held.alias(name)
        return self if name == self.name else replace(self, name=name, held=held)

    def slice(self, start: int, end: int) -> pl.Series:
        if self.held is not None:
            return self.held[start:end]
        parts = [
            self.parts[at].read()[max(start - self.starts[at], 0) : end - self.starts[at]]
            for at in np.flatnonzero((self.starts[1:] > start) & (self.starts[:-1] < end)).tolist()
        ]
        return pl.concat([pl.Series(self.name, dtype=self.dtype), *parts])

    def head(self, n: int) -> pl.Series:
        return copied(self.slice(0, n))

    def whole(self) -> pl.Series:
        """From now on it is held."""
        if self.held is None:
            cells = pl.concat(self.each(lambda cells: cells))
            slices = (cells[start:end] for start, end in pairwise(self.starts.tolist()))
            vars(self).update(parts=[Part(len(own), own.clone) for own in slices], held=cells)
        assert self.held is not None
        return self.held

    def blocks(self) -> Iterator[pl.Series]:
        return (part.read().alias(self.name) for part in self.parts)

    def each(self, find: Callable[[pl.Series], _Found]) -> list[_Found]:
        return on_every_core(lambda part: find(part.read().alias(self.name)), self.parts)

    def at_each(self, is_kept: Bools, find: Callable[[pl.Series, Ints], _Found]) -> list[_Found]:
        """`find` gets some of the kept cells, and their rows."""
        if np.count_nonzero(is_kept) <= _MOST_REMEMBERED:
            return [find(self.gather(rows := np.flatnonzero(is_kept)), rows)]

        def of_part(at: int) -> _Found:
            own = is_kept[self.starts[at] : self.starts[at + 1]]
            return find(self.parts[at].read().filter(own), np.flatnonzero(own) + self.starts[at])

        return on_every_core(of_part, range(len(self.parts)))

    def values(self, find: Callable[[pl.Series], Any], dtype: Any) -> NDArray[Any]:
        """`find` gives a number or a flag for each cell."""
        found, parts, starts = np.empty(len(self), dtype), self.parts, self.starts

        def fill(at: int) -> None:
            found[starts[at] : starts[at + 1]] = np.asarray(find(parts[at].read()))

        on_every_core(fill, range(len(parts)))
        return found

    def where(self, holds: Callable[[pl.Series], pl.Series]) -> Ints:
        starts, found = self.starts, self.each(lambda cells: holds(cells).arg_true().to_numpy())
        return np.concatenate([rows + start for rows, start in zip(found, starts, strict=False)])

    def map(self, change: Callable[[pl.Series], pl.Series]) -> "Column":
        """`change` works cell by cell."""
        if self.held is not None:
            return Column.of(change(self.held).alias(self.name))
        dtype = change(pl.Series(self.name, dtype=self.dtype)).dtype
        return self._through(change, dtype)

    def as_text(self) -> "Column":
        if self.dtype == pl.String or len(self.parts) == 1:
            return self if self.dtype == pl.String else self.map(_as_text)
        return self._through(_as_text, pl.String())  # codes take less room than their texts

    @cached_property
    def filled(self) -> "Column":
        """As text, with "" for a blank."""
        return self.as_text().map(lambda cells: cells.fill_null(""))

    def _through(self, change: Callable[[pl.Series], pl.Series], dtype: pl.DataType) -> "Column":
        parts = [Part(n, partial(lambda read: change(read()), read)) for n, read in self.parts]
        return Column(self.name, dtype, parts)

    def spread(self) -> pl.Series:
        """Filled cells to take a sample from: all, or those of three parts of a file."""
        if self.held is not None:
            return self.held.drop_nulls()
        if self._fetched.spread is None:
            chosen = sorted({0, len(self.parts) // 2, len(self.parts) - 1})
            some = Column(self.name, self.dtype, [self.parts[at] for at in chosen])
            thinned = some.each(lambda c: copied(c.drop_nulls().gather_every(c.count() // 700 + 1)))
            self._fetched.spread = pl.concat(thinned)
        return self._fetched.spread

    def gather(self, rows: Ints | Sequence[int] | pl.Series) -> pl.Series:
        """A few rows that were fetched once are not fetched again."""
        wanted = np.asarray(rows, dtype=np.int64)
        if self.held is not None:
            return self.held.gather(wanted.astype(np.uint32))
        with self._fetched.lock:
            known, cells = self._fetched.rows or (wanted[:0], self.slice(0, 0))
            if len(new := _distinct(wanted[~np.isin(wanted, known)])):
                known, cells = self.remember(new, self._fetch(new))
        return cells.gather(np.searchsorted(known, wanted)).alias(self.name)

    def remember(self, rows: Ints, cells: pl.Series) -> tuple[Ints, pl.Series]:
        """Returns them in order, with those that were known."""
        if earlier := self._fetched.rows:
            rows, cells = np.concatenate([earlier[0], rows]), pl.concat([earlier[1], cells])
        rows, cells = rows[order := np.argsort(rows, kind="stable")], cells.gather(order)
        if len(rows) <= _MOST_REMEMBERED and cells.estimated_size() <= _MOST_REMEMBERED_BYTES:
            self._fetched.rows = rows, cells
        return rows, cells

    def _fetch(self, rows: Ints) -> pl.Series:
        """`rows` are ascending."""
        parts, starts = self.parts, self.starts
        ends = np.searchsorted(rows, starts)

        def of_part(at: int) -> pl.Series:
            own, cells = rows[ends[at] : ends[at + 1]] - starts[at], parts[at].read()
            return cells if len(own) == len(cells) else copied(cells.gather(own))

        return pl.concat(on_every_core(of_part, np.flatnonzero(np.diff(ends)).tolist()))

    def filter(self, is_kept: Bools) -> "Column":
        if self.held is not None:
            return Column.of(self.held.filter(is_kept))

        def kept(part: Part, own: Bools) -> pl.Series:
            return part.read().filter(own)

        pairs = zip(self.parts, np.split(is_kept, self.starts[1:-1]), strict=True)
        parts = [Part(int(own.sum()), partial(kept, part, own)) for part, own in pairs]
        return Column(self.name, self.dtype, [one for one in parts if one.n_rows] or parts[:1])

    def at(self, rows: Ints) -> "Column":
        """These rows, read when they are needed. A negative one is blank."""
        blocks = np.split(rows, range(PART_ROWS, len(rows), PART_ROWS))
        if self.held is None:
            reads = (_distinct(np.searchsorted(self.starts, own, "right")) for own in blocks)
            if sum(map(len, reads)) <= _MOST_READS_A_PART * (len(self.parts) + len(blocks)):
                parts = [Part(len(own), partial(self._block, own)) for own in blocks]
                return Column(self.name, self.dtype, parts)
            self.whole()
        return Column.of(self._or_blank(rows))

    def _block(self, rows: Ints) -> pl.Series:
        return replace(self, _fetched=_Fetched())._or_blank(rows)  # not worth remembering

    def _or_blank(self, rows: Ints) -> pl.Series:
        if (is_there := rows >= 0).all():
            return self.gather(rows)
        places = pl.Series(np.cumsum(is_there) - 1).scatter(np.flatnonzero(~is_there), None)
        return self.gather(rows[is_there]).gather(places)

    def filled_from(self, other: "Column") -> "Column":
        if self.held is not None and other.held is not None:
            return Column.of(self.held.fill_null(other.held))

        def filled(part: Part, start: int) -> pl.Series:
            blank = (cells := part.read()).is_null().arg_true().to_numpy()
            return cells.scatter(blank, other.gather(blank + start)) if len(blank) else cells

        pairs = zip(self.parts, self.starts, strict=False)
        parts = [Part(part.n_rows, partial(filled, part, start)) for part, start in pairs]
        return Column(self.name, self.dtype, parts)

    @cached_property
    def order(self) -> Ints:
        return np.concatenate([rows for rows, _ in self.in_order()])

    def in_order(self) -> Iterator[tuple[Ints, pl.Series]]:
        """The rows and their cells, none blank, sorted by those: a range of values at a time."""
        bounds: list[Any] = []
        if self.held is None:
            sample = pl.concat(self.each(lambda cells: copied(cells.gather_every(1000)))).sort()
            n_ranges = min(_MOST_SORTED_RANGES, len(self.parts) // 4 + 1)
            bounds = sorted({sample[len(sample) * at // n_ranges] for at in range(1, n_ranges)})
        elif "order" in vars(self):
            yield self.order, self.held.gather(self.order)
            return
        for low, high in zip([None, *bounds], [*bounds, None], strict=True):
            found = self._between(low, high).sort("cell", "row")
            yield found["row"].to_numpy(), found["cell"]

    def _between(self, low: Any, high: Any) -> pl.DataFrame:
        if low is None and high is None and self.held is not None:
            return self.held.to_frame("cell").with_row_index("row")
        cell = pl.col("cell")
        within = pl.lit(True) if low is None else cell >= low
        within &= pl.lit(True) if high is None else cell < high

        def kept(cells: pl.Series) -> pl.DataFrame:
            found = cells.to_frame("cell").with_row_index("row").filter(within)
            return found.with_columns(copied(found["cell"]))

        pairs = zip(self.each(kept), self.starts.tolist(), strict=False)
        return pl.concat(found.with_columns(pl.col("row") + start) for found, start in pairs)


def stacked(columns: Sequence[Column]) -> Column:
    if len(columns) == 1:
        return columns[0]
    if len(held := [one.held for one in columns if one.held is not None]) == len(columns):
        return Column.of(pl.concat(held))
    return Column(columns[0].name, columns[0].dtype, [p for one in columns for p in one.parts])


def _as_text(cells: pl.Series) -> pl.Series:
    return cells.cast(pl.String)


def _distinct(rows: Ints) -> Ints:
    ordered = np.sort(rows, kind="stable")
    return ordered[np.diff(ordered, prepend=-1) > 0]
