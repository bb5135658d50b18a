"""Columns that may stay in their files, and are then read a part at a time or by row."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import pairwise, starmap
from threading import Lock
from typing import Any, NamedTuple, TypeVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

Rows = NDArray[np.integer[Any]]
_Found = TypeVar("_Found")

PART_ROWS = 1 << 17
_N_THREADS = min(os.cpu_count() or 1, 4)
_MOST_REMEMBERED = 200_000
_MOST_REMEMBERED_BYTES = 30_000_000
# Rows in no order would have every part read for each new part.
_MOST_READS_A_PART = 4
_MOST_SORTED_RANGES = 8


class Part(NamedTuple):
    n_rows: int
    read: Callable[[], pl.Series]


@dataclass(frozen=True, eq=False)
class Column:
    name: str
    dtype: pl.DataType
    parts: Sequence[Part]
    held: pl.Series | None = None
    _known: dict[str, Any] = field(default_factory=dict)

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
    def starts(self) -> Rows:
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
            vars(self).update(held=cells, parts=Column.of(cells).parts)
            vars(self).pop("starts", None)
        assert self.held is not None
        return self.held

    def blocks(self) -> Iterator[pl.Series]:
        return (part.read().alias(self.name) for part in self.parts)

    def each(self, find: Callable[[pl.Series], _Found]) -> list[_Found]:
        return on_every_core(lambda part: find(part.read().alias(self.name)), self.parts)

    def at_each(
        self, is_kept: NDArray[np.bool_], find: Callable[[pl.Series, Rows], _Found]
    ) -> list[_Found]:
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

    def where(self, holds: Callable[[pl.Series], pl.Series]) -> Rows:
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
        if "spread" not in self._known:
            chosen = sorted({0, len(self.parts) // 2, len(self.parts) - 1})
            some = Column(self.name, self.dtype, [self.parts[at] for at in chosen])
            thinned = some.each(lambda c: copied(c.drop_nulls().gather_every(c.count() // 700 + 1)))
            self._known["spread"] = pl.concat(thinned)
        return self._known["spread"]

    def gather(self, rows: Rows | Sequence[int] | pl.Series) -> pl.Series:
        """A few rows that were fetched once are not fetched again."""
        wanted = np.asarray(rows, dtype=np.int64)
        if self.held is not None:
            return self.held.gather(wanted.astype(np.uint32))
        with self._known.setdefault("lock", Lock()):
            known, cells = self._known.get("rows") or (wanted[:0], self.slice(0, 0))
            if len(new := _distinct(wanted[~np.isin(wanted, known)])):
                known, cells = self.remember(new, self._fetch(new))
        return cells.gather(np.searchsorted(known, wanted)).alias(self.name)

    def remember(self, rows: Rows, cells: pl.Series) -> tuple[Rows, pl.Series]:
        """Returns them in order, with those that were known."""
        if earlier := self._known.get("rows"):
            rows, cells = np.concatenate([earlier[0], rows]), pl.concat([earlier[1], cells])
        rows, cells = rows[order := np.argsort(rows, kind="stable")], cells.gather(order)
        if len(rows) <= _MOST_REMEMBERED and cells.estimated_size() <= _MOST_REMEMBERED_BYTES:
            self._known["rows"] = rows, cells
        return rows, cells

    def _fetch(self, rows: Rows) -> pl.Series:
        """`rows` are ascending."""
        parts, starts = self.parts, self.starts
        ends = np.searchsorted(rows, starts)

        def of_part(at: int) -> pl.Series:
            own, cells = rows[ends[at] : ends[at + 1]] - starts[at], parts[at].read()
            return cells if len(own) == len(cells) else copied(cells.gather(own))

        return pl.concat(on_every_core(of_part, np.flatnonzero(np.diff(ends)).tolist()))

    def filter(self, is_kept: NDArray[np.bool_]) -> "Column":
        if self.held is not None:
            return Column.of(self.held.filter(is_kept))

        def kept(part: Part, own: NDArray[np.bool_]) -> pl.Series:
            return part.read().filter(own)

        pairs = zip(self.parts, np.split(is_kept, self.starts[1:-1]), strict=True)
        parts = [Part(int(own.sum()), partial(kept, part, own)) for part, own in pairs]
        return Column(self.name, self.dtype, [one for one in parts if one.n_rows] or parts[:1])

    def at(self, rows: Rows) -> "Column":
        """These rows, read when they are needed. A negative one is blank."""
        blocks = np.split(rows, range(PART_ROWS, len(rows), PART_ROWS))
        if self.held is None:
            reads = (_distinct(np.searchsorted(self.starts, own, "right")) for own in blocks)
            if sum(map(len, reads)) <= _MOST_READS_A_PART * (len(self.parts) + len(blocks)):
                parts = [Part(len(own), partial(self._block, own)) for own in blocks]
                return Column(self.name, self.dtype, parts)
            self.whole()
        return Column.of(self._or_blank(rows))

    def _block(self, rows: Rows) -> pl.Series:
        return replace(self, _known={})._or_blank(rows)  # these are not worth remembering

    def _or_blank(self, rows: Rows) -> pl.Series:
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
    def order(self) -> Rows:
        return np.concatenate([rows for rows, _ in self.in_order()])

    def in_order(self) -> Iterator[tuple[Rows, pl.Series]]:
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


def repeated(numbers: Rows) -> Rows:
    """Each further copy of a number. It sorts them in place."""
    numbers.sort()
    return numbers[1:][numbers[1:] == numbers[:-1]]


def numbered(n_rows: int, suspects: Rows, keys: pl.Series) -> tuple[NDArray[np.bool_], Rows]:
    """Whether each row is the first with its key, and its number among those first ones.

    Only the rows `suspects`, which are ascending and have these `keys`, can share one.
    """
    indexed = keys.to_frame("key").with_row_index()
    firsts = suspects[indexed.select(pl.col("index").min().over("key")).to_series().to_numpy()]
    is_first = np.ones(n_rows, dtype=bool)
    is_first[suspects] = firsts == suspects
    numbers = np.cumsum(is_first, dtype=np.int32)
    numbers -= 1
    numbers[suspects] = numbers[firsts]
    return is_first, numbers


def possible_texts(coded: pl.Series) -> pl.Series:
    """A column of codes has no others. Its lowest and highest are found faster than them all."""
    numbers = coded.to_physical()
    low, high = (int(one) for one in (numbers.min() or 0, numbers.max() or 0))  # type: ignore[arg-type]
    if not 0 < high - low < 1000:
        return coded.unique().drop_nulls().cast(pl.String)
    between = pl.Series(coded.name, np.arange(low, high + 1), numbers.dtype)
    return between.cat.to(coded.dtype).cast(pl.String)


def copied(cells: pl.Series) -> pl.Series:
    """Rows that are taken from a column would keep all its text alive."""
    return cells + "" if cells.dtype == pl.String else cells


def _as_text(cells: pl.Series) -> pl.Series:
    return cells.cast(pl.String)


def _distinct(rows: Rows) -> Rows:
    ordered = np.sort(rows, kind="stable")
    return ordered[np.diff(ordered, prepend=-1) > 0]


def on_every_core(work: Callable[[Any], _Found], parts: Sequence[Any]) -> list[_Found]:
    if len(parts) < 2:
        return [*map(work, parts)]
    pool = ThreadPoolExecutor(_N_THREADS)
    try:
        # Far apart, so that the threads read different files.
        order = np.argsort(np.arange(len(parts)) % -(-len(parts) // _N_THREADS), kind="stable")
        begun = {at: pool.submit(work, parts[at]) for at in order.tolist()}
        return [begun[at].result() for at in range(len(parts))]
    finally:
        pool.shutdown(cancel_futures=True)


class Columns:
    """A table of them."""

    def __init__(self, held: pl.DataFrame, lazy: Iterable[Column] = (), order: Sequence[str] = ()):
        self.held, self.lazy = held, {one.name: one for one in lazy}
        self._made = dict(self.lazy)
        self.columns: list[str] = [*order] or [*held.columns, *self.lazy]
        self.height = next(map(len, self.lazy.values()), held.height)

    @staticmethod
    def of(columns: Iterable[Column]) -> "Columns":
        every = [*columns]
        held = pl.DataFrame([one.held for one in every if one.held is not None])
        table = Columns(held, (one for one in every if one.held is None), [c.name for c in every])
        table._made = {one.name: one for one in every}
        return table

    def __contains__(self, name: str) -> bool:
        return name in self.lazy or name in self.held

    def __iter__(self) -> Iterator[Column]:
        return map(self.column, self.columns)

    def __getitem__(self, name: str) -> pl.Series:
        return self.lazy[name].whole() if name in self.lazy else self.held[name]

    def column(self, name: str) -> Column:
        if name not in self._made:
            self._made[name] = Column.of(self.held[name])
        return self._made[name]

    def spans(self) -> list[tuple[int, int]]:
        """Of rows to read at a time: the parts of the longest column."""
        finest = max([*self.lazy.values()] or self, key=lambda one: len(one.parts))
        return [*pairwise(finest.starts.tolist())]

    def slice(self, start: int, end: int) -> pl.DataFrame:
        return pl.DataFrame([one.slice(start, end) for one in self])

    def whole(self, names: Iterable[str] | None = None) -> pl.DataFrame:
        if names is None and not self.lazy:
            return self.held
        return pl.DataFrame([self[name] for name in (self.columns if names is None else names)])

    def gather(self, rows: Rows, names: Iterable[str] | None = None) -> pl.DataFrame:
        chosen = self.columns if names is None else dict.fromkeys(names)
        return pl.DataFrame([self.column(name).gather(rows) for name in chosen])

    def at(self, rows: Rows) -> "Columns":
        held = self.held[rows] if self.held.width else self.held
        return Columns(held, (one.at(rows) for one in self.lazy.values()), self.columns)

    def renamed(self, names: Sequence[str]) -> "Columns":
        new = dict(zip(self.columns, names, strict=True))
        held = self.held.clone()
        held.columns = [new[name] for name in held.columns]
        return Columns(held, (one.alias(new[name]) for name, one in self.lazy.items()), names)

    def with_columns(self, columns: Iterable[Column]) -> "Columns":
        new = {one.name: one for one in columns}
        return Columns.of(({one.name: one for one in self} | new).values()) if new else self
