"""A task's items: their ids, text and other columns, gathered from all grids."""

import numpy as np
import polars as pl

from annotaudit.errors import AnnotauditError, listed
from annotaudit.reading.columns.layout import Layout
from annotaudit.reading.columns.text_column import surest_text_first
from annotaudit.reading.rows.joining import Join
from annotaudit.spelling import commonest_spellings, fold, name_key
from annotaudit.stats.arrays import Ints
from annotaudit.study import Study
from annotaudit.study.study import variables
from annotaudit.table import ITEM


class ItemColumns:
    def __init__(self, layouts: list[Layout], joined: Join, study: Study) -> None:
        self._layouts, self._joined, self._study = layouts, joined, study
        self._whole_grids: dict[int, tuple[Ints | None, pl.DataFrame]] = {}
        # A column has one name in all grids: the user's spelling, or else the first grid's.
        self._names = {name_key(c): c for t in reversed(layouts) for c in t.item_columns}
        self._names |= {
            name_key(name): name for name in (*variables(study), study.group, study.text) if name
        }
        self._with_text = [own for own in surest_text_first(layouts, study.text) if own.text]
        texts = [layout.text for layout in self._with_text if layout.text]
        self.text = study.text or (self._names[name_key(texts[0])] if texts else None)

    def frame(self, members: Ints | None, rows: dict[int, Ints | None]) -> pl.DataFrame:
        """`members` are the task's items, and `rows` its rows in the grids that name tasks."""
        ids = self._joined.ids
        columns = {ITEM: ids if members is None else ids.gather(members)}
        texts = {}
        for at, layout in enumerate(self._layouts):
            if layout.task and at not in rows:
                continue
            for column in self._aligned(at, members, rows.get(at) if layout.task else None):
                name = self._names[name_key(column.name)]
                if column.name == layout.text:
                    name, texts[layout] = self.text or name, column
                columns[name] = columns[name].fill_null(column) if name in columns else column
        if len(texts) > 1:
            surest = [texts[own] for own in self._with_text if own in texts]
            columns[self.text or ""] = pl.select(pl.coalesce(surest)).to_series()
        for name in {*variables(self._study), self._study.group or ITEM} - {ITEM}:
            blank = pl.repeat(None, len(columns[ITEM]), dtype=pl.String, eager=True)
            column = columns.get(self._names[name_key(name)], blank)
            columns[name] = _one_spelling(column, is_id=name == self._study.group)
        return pl.DataFrame(columns)

    def _aligned(self, at: int, members: Ints | None, rows: Ints | None) -> pl.DataFrame:
        if rows is None and at not in self._whole_grids:
            self._whole_grids[at] = self._by_item(at, None)
        items, frame = self._whole_grids[at] if rows is None else self._by_item(at, rows)
        if items is None or len(items) == len(self._joined.ids) or not frame.width:
            return frame if members is None or not frame.width else frame[members]
        wanted = np.arange(len(self._joined.ids)) if members is None else members
        found = np.searchsorted(items, wanted).clip(max=len(items) - 1)
        rows_or_null = pl.Series(found).scatter(np.flatnonzero(items[found] != wanted), None)
        return frame.select(pl.all().gather(rows_or_null))

    def _by_item(self, at: int, rows: Ints | None) -> tuple[Ints | None, pl.DataFrame]:
        """A grid's items, ascending, and a row of its columns for each."""
        layout, items = self._layouts[at], self._joined.items_of(at, rows)
        frame = layout.grid.frame.select(layout.item_columns)
        if not frame.width:
            return items, frame
        frame = (frame if rows is None else frame[rows]).cast(pl.String)
        if items is None or (items[1:] > items[:-1]).all():
            return items, frame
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


def _one_spelling(column: pl.Series, *, is_id: bool) -> pl.Series:
    """'Forum' and 'forum ' are one slice. Groups are ids, in which case may matter."""
    column = column.str.strip_chars().replace("", None)
    counts = column.drop_nulls().alias("value").value_counts()
    if is_id or counts.height > 10_000:
        return column
    spellings = commonest_spellings(dict(counts.iter_rows()))
    changes = {v: spellings[fold(v)] for v in counts["value"] if spellings[fold(v)] != v}
    return column.replace(changes) if changes else column
