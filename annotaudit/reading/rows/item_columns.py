"""A task's items: their ids, text and other columns, gathered from all grids."""

from functools import reduce
from typing import NamedTuple

import numpy as np
import polars as pl

from annotaudit.columns import Column, Columns, stacked
from annotaudit.columns.repeats import repeated
from annotaudit.errors import AnnotauditError, listed
from annotaudit.reading.columns.layout import Layout
from annotaudit.reading.columns.text_column import surest_text_first
from annotaudit.reading.rows.joining import Join
from annotaudit.spelling import commonest_spellings, fold, name_key
from annotaudit.stats.arrays import Ints
from annotaudit.study import Study
from annotaudit.study.study import variables
from annotaudit.table import ITEM


class _Source(NamedTuple):
    """The columns of a grid, or of shards that have no item in common."""

    layout: Layout
    items: list[Ints | None]
    columns: list[Columns]
    """By shard, with a row for each of its items."""


class ItemColumns:
    def __init__(self, layouts: list[Layout], joined: Join, study: Study) -> None:
        self._layouts, self._joined, self._study = layouts, joined, study
        self._whole_grids: dict[int, tuple[Ints | None, Columns]] = {}
        # A column has one name in all grids: the user's spelling, or else the first grid's.
        self._names = {name_key(c): c for t in reversed(layouts) for c in t.item_columns}
        self._names |= {
            name_key(name): name for name in (*variables(study), study.group, study.text) if name
        }
        self._with_text = [own for own in surest_text_first(layouts, study.text) if own.text]
        texts = [layout.text for layout in self._with_text if layout.text]
        self.text = study.text or (self._names[name_key(texts[0])] if texts else None)

    def of(self, members: Ints | None, rows: dict[int, Ints | None]) -> Columns:
        """`members` are the task's items, and `rows` its rows in the grids that name tasks."""
        ids = self._joined.ids
        columns = {ITEM: ids if members is None else ids.at(members)}
        texts = {}
        for source in self._sources(rows):
            for column in self._aligned(source, members):
                if column.parts == ids.parts:  # so that its rows are fetched once
                    column = ids.alias(column.name)
                name = self._names[name_key(column.name)]
                if column.name == source.layout.text:
                    name, texts[source.layout] = self.text or name, column
                columns[name] = columns[name].filled_from(column) if name in columns else column
        if len(texts) > 1:
            surest = [texts[own] for own in self._with_text if own in texts]
            columns[self.text or ""] = reduce(Column.filled_from, surest)
        for name in {*variables(self._study), self._study.group or ITEM} - {ITEM}:
            blank = pl.repeat(None, len(columns[ITEM]), dtype=pl.String, eager=True)
            cells = columns.get(self._names[name_key(name)], Column.of(blank)).whole()
            columns[name] = Column.of(_one_spelling(cells, is_id=name == self._study.group))
        return Columns.of(column.alias(name) for name, column in columns.items())

    def _sources(self, rows: dict[int, Ints | None]) -> list[_Source]:
        sources: list[_Source] = []
        is_taken = np.zeros(len(self._joined.ids), dtype=bool)
        for at, layout in enumerate(self._layouts):
            if layout.task and at not in rows:
                continue
            if (own := rows[at] if layout.task else None) is None and at not in self._whole_grids:
                self._whole_grids[at] = self._by_item(at, None)
            items, columns = self._whole_grids[at] if own is None else self._by_item(at, own)
            last = sources[-1].layout if sources else None
            if not (last and _are_alike(last, layout)) or is_taken[items].any():
                sources.append(_Source(layout, [], []))
                is_taken[:] = False
            is_taken[items] = True
            sources[-1].items.append(items)
            sources[-1].columns.append(columns)
        return sources

    def _aligned(self, source: _Source, members: Ints | None) -> list[Column]:
        n_items, names = len(self._joined.ids), source.columns[0].columns
        columns = [stacked([own.column(name) for own in source.columns]) for name in names]
        known = [own for own in source.items if own is not None]
        if not columns or not known or _count_up(known, n_items):
            return columns if members is None else [one.at(members) for one in columns]
        rows, start = np.full(n_items, -1, np.int32), 0
        for items in known:
            rows[items] = np.arange(start, start := start + len(items))
        return [one.at(rows if members is None else rows[members]) for one in columns]

    def _by_item(self, at: int, rows: Ints | None) -> tuple[Ints | None, Columns]:
        """A grid's items, and a row of its columns for each."""
        layout, items = self._layouts[at], self._joined.items_of(at, rows)
        columns = map(layout.grid.cells.column, layout.item_columns)
        cells = Columns.of((one if rows is None else one.at(rows)).as_text() for one in columns)
        if items is None or not cells.columns or (items[1:] > items[:-1]).all():
            return items, cells
        if (
            cells.lazy
            and not layout.is_long
            and len(again := repeated(items.copy())) < len(items) / 4
        ):
            # Only the rows that share an item are read.
            is_shared = np.isin(items, again)
            merged, least = self._least(
                layout, items[is_shared], cells.gather(np.flatnonzero(is_shared))
            )
            others = (
                stacked([one.filter(~is_shared), Column.of(least[one.name])]) for one in cells
            )
            return np.append(items[~is_shared], merged), Columns.of(others)
        merged, least = self._least(layout, items, cells.whole())
        return merged, Columns(least)

    def _least(self, layout: Layout, items: Ints, frame: pl.DataFrame) -> tuple[Ints, pl.DataFrame]:
        grouped = frame.with_columns(pl.Series(ITEM, items)).group_by(ITEM)
        # The least value rather than the first, so that the order of the rows does not matter.
        least = grouped.agg(pl.all().min()).sort(ITEM)
        for column in layout.context:
            most = grouped.agg(pl.col(column).max()).sort(ITEM)[column]
            pairs = pl.DataFrame({ITEM: least[ITEM], "a": least[column], "b": most})
            for item, low, high in pairs.filter(pl.col("a") != pl.col("b")).iter_rows():
                if fold(low) != fold(high):
                    raise AnnotauditError(
                        f"{layout.grid.name}: column '{column}' has the values "
                        f"{listed([low, high])} for the id '{self._joined.ids[item]}'. "
                        "--by, --group and --formula need one value per item."
                    )
        return least[ITEM].to_numpy(), least.drop(ITEM)


def _are_alike(first: Layout, second: Layout) -> bool:
    columns = [(own.item_columns, own.text, own.annotators) for own in (first, second)]
    return columns[0] == columns[1]


def _count_up(parts: list[Ints], n_items: int) -> bool:
    """Whether they are all the items, in order."""
    start = 0
    for items in parts:
        if not np.array_equal(items, np.arange(start, start := start + len(items))):
            return False
    return start == n_items


def _one_spelling(column: pl.Series, *, is_id: bool) -> pl.Series:
    """'Forum' and 'forum ' are one slice. Groups are ids, in which case may matter."""
    column = column.str.strip_chars().replace("", None)
    counts = column.drop_nulls().alias("value").value_counts()
    if is_id or counts.height > 10_000:
        return column
    spellings = commonest_spellings(dict(counts.iter_rows()))
    changes = {v: spellings[fold(v)] for v in counts["value"] if spellings[fold(v)] != v}
    return column.replace(changes) if changes else column
