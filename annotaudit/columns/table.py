"""A table of columns, some of which may be in their files."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise

import polars as pl

from annotaudit.columns.column import Column
from annotaudit.stats.arrays import Ints


class Columns:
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

    def gather(self, rows: Ints, names: Iterable[str] | None = None) -> pl.DataFrame:
        chosen = self.columns if names is None else dict.fromkeys(names)
        return pl.DataFrame([self.column(name).gather(rows) for name in chosen])

    def at(self, rows: Ints) -> "Columns":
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
