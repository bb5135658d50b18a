"""Number the items of all grids by their ids."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePath

import numpy as np
import polars as pl

from annotaudit.columns import Column, stacked
from annotaudit.columns.repeats import has_repeats, numbered, rows_that_may_repeat
from annotaudit.errors import AnnotauditError, listed
from annotaudit.phrases import count
from annotaudit.reading.columns.id_columns import missing_id
from annotaudit.reading.columns.layout import Layout, by_grid, starts_of
from annotaudit.reading.formats.providers.batch import is_batch
from annotaudit.reading.grid import COUNTER
from annotaudit.reading.ids import are_plain, clean_ids, is_missing, loose_ids
from annotaudit.reading.rows.id_checks import check_ids, check_peoples_texts, check_texts
from annotaudit.spelling import fold
from annotaudit.stats.arrays import Bools, Ints
from annotaudit.table import ITEM

_NO_ID = "(no id: "


@dataclass(frozen=True)
class Join:
    ids: Column
    """Each item's id, in order of first appearance."""
    items: list[Ints | None]
    """Per grid, each row's item. None: a lone grid whose rows are the items."""
    is_shared: Bools | None
    """Per item: whether it is in two or more tables. None when there is one table."""
    notes: list[str]

    def items_of(self, grid: int, rows: Ints | None) -> Ints | None:
        """The items of some rows of a grid. None stands for all rows, and for all items."""
        items = self.items[grid]
        return rows if items is None else items if rows is None else items[rows]


def join(layouts: list[Layout], missing: Sequence[str], *, may_edit: bool) -> Join:
    """`missing` are the values that mean no id. `may_edit` lets one id have several texts."""
    tables = _tables(layouts)
    if layouts[0].id is None:
        if len(set(tables)) > 1:
            raise missing_id(layouts[0])
        rows = pl.int_range(starts_of(layouts)[-1], dtype=pl.UInt32, eager=True).alias(ITEM)
        return Join(
            Column.of(rows), [*_per_grid(layouts, rows.to_numpy().view(np.int32))], None, []
        )
    columns = [checked_ids(layout, missing) for layout in layouts]
    counts = [len(ids.where(_is_no_id)) if missing else 0 for ids in columns]
    notes = [
        f"{layout.grid.name}: {count(n, 'row')} with no id. Each is an item of its own, and joins "
        "nothing."
        for layout, n in zip(layouts, counts, strict=True)
        if n
    ]
    every = stacked(columns)
    suspects = np.arange(len(every)) if layouts[0].is_long else rows_that_may_repeat(every)
    if len(suspects) == len(every):
        columns = [Column.of(one.whole()) for one in columns]
        every = stacked(columns)
    if len(layouts) == 1 and not notes and not len(suspects):
        return Join(every, [None], None, [])
    check_ids(layouts, columns, by_grid(layouts, suspects))
    is_first, items = numbered(len(every), suspects, every.gather(suspects))
    ids = every if is_first.all() else every.filter(is_first)
    if len(set(tables)) == 1:
        has_id = ~ids.values(_is_no_id, bool) if notes else None
        return Join(ids, [*_per_grid(layouts, items)], has_id, notes)
    n_tables, is_in_one = _count_tables(tables, _per_grid(layouts, items), len(ids))
    # Where one table has every item, it would have both spellings.
    if not is_in_one and has_repeats(ids.map(loose_ids)):
        table_of_row = np.repeat(tables, [len(column) for column in columns])
        if merged := _merge_spellings(ids.whole(), items, table_of_row):
            notes.append(
                f"{len(ids) - len(merged[0]):,} ids differ between files only in leading zeros or "
                "letter case, as after saving in a spreadsheet. They were matched."
            )
            ids, items = Column.of(merged[0]), merged[1]
            n_tables = _count_tables(tables, _per_grid(layouts, items), len(ids))[0]
    joined = Join(ids, [*_per_grid(layouts, items)], n_tables > 1, notes)
    notes += _check_overlap(layouts, tables, joined)
    if not may_edit or any(layout.id == COUNTER for layout in layouts):
        notes += check_texts(layouts, _per_grid(layouts, items))
    if not may_edit:
        check_peoples_texts(layouts, _per_grid(layouts, items), ids)
    return joined


def checked_ids(layout: Layout, missing: Sequence[str] = (), n_before: int = 0) -> Column:
    grid = layout.grid
    column = grid.lazy_text(layout.id or "").alias(ITEM)

    def is_sound(ids: pl.Series) -> bool:
        return are_plain(ids) and not (
            ids.has_nulls() or (missing and is_missing(ids, missing).any())
        )

    if all(column.each(is_sound)):
        return column
    ids = clean_ids(column.whole())
    if missing and len(rows := is_missing(ids, missing).arg_true()):
        where = f"{_NO_ID}{PurePath(grid.name).name}, row "
        ids = ids.clone().scatter(rows, where + (rows + n_before + 1).cast(pl.String) + ")")
    if ids.has_nulls():
        raise AnnotauditError(
            f"{grid.name}: column '{layout.id}', the item id, is blank in {ids.null_count():,} of "
            f"{len(ids):,} rows, first in data row {ids.is_null().arg_true()[0] + 1:,}. "
            "Fill in the ids, name another column with --id, or let such rows join nothing with "
            "--missing ''."
        )
    return Column.of(ids)


def _is_no_id(ids: pl.Series) -> pl.Series:
    return ids.str.starts_with(_NO_ID)


def _count_tables(tables: list[int], items: list[Ints], n_items: int) -> tuple[Ints, bool]:
    """How many tables have each item, and whether one has them all."""
    n_tables, is_in_one = np.zeros(n_items, np.uint8), False
    for table in set(tables):
        has = np.zeros(n_items, dtype=bool)
        for own in (own for own, of in zip(items, tables, strict=True) if of == table):
            has[own] = True
        n_tables += has & (n_tables < 2)
        is_in_one |= bool(has.all())
    return n_tables, is_in_one


def _per_grid(layouts: list[Layout], items: Ints) -> list[Ints]:
    return np.split(items.astype(np.int32, copy=False), starts_of(layouts)[1:-1])


def _tables(layouts: list[Layout]) -> list[int]:
    """A number per grid. The shards of one table have the same number."""
    numbers: dict[object, int] = {}
    tables = []
    for layout in layouts:
        grid = layout.grid
        key: object = frozenset((fold(a.annotator), a.task) for a in layout.answers)
        if is_batch(grid) or grid.format == "doccano":
            key = frozenset(layout.roles)
        elif layout.is_long:
            key = (grid.format if grid.is_export else "long", frozenset(layout.roles.values()))
        tables.append(numbers.setdefault(key or frozenset(grid.columns), len(numbers)))
    return tables


def _merge_spellings(ids: pl.Series, items: Ints, tables: Ints) -> tuple[pl.Series, Ints] | None:
    """Match 007 with 7 across tables, unless some table uses both."""
    merged = numbered(len(ids), np.arange(len(ids)), loose_ids(ids))[1]
    rows = pl.DataFrame({"table": tables, "item": items, "merged": merged[items]})
    if rows.select("table", "item").n_unique() != rows.select("table", "merged").n_unique():
        return None
    spellings = pl.DataFrame({"merged": merged, ITEM: ids})
    fullest = spellings.sort(
        "merged", ~pl.col(ITEM).str.starts_with("'"), pl.col(ITEM).str.len_bytes(), ITEM
    ).unique("merged", keep="last", maintain_order=True)
    return fullest[ITEM], merged[items]


def _check_overlap(layouts: list[Layout], tables: list[int], joined: Join) -> list[str]:
    shares = dict.fromkeys(tables, False)
    for table, items in zip(tables, joined.items, strict=True):
        shares[table] |= joined.is_shared is not None and bool(joined.is_shared[items].any())
    roles = ({*layout.annotators.values()} for layout in layouts)
    only_llms = {table for table, own in zip(tables, roles, strict=True) if own == {"llm"}}
    notes = []
    for table in [table for table, is_shared in shares.items() if not is_shared]:
        at = tables.index(table)
        other = next(number for number, own in enumerate(tables) if own != table)
        if table in only_llms and any(shares[partition] for partition in only_llms):
            notes.append(f"{layouts[at].grid.name} has no id in common with the other files.")
            continue
        (own_name, own), (other_name, others) = (_examples(layouts, joined, n) for n in (at, other))
        raise AnnotauditError(
            f"{own_name} and {other_name} have no id in common: the first has {own}; the second "
            f"has {others}. Files are joined by id. Name the right column with --id, or make the "
            "ids alike, leading zeros included."
        )
    return notes


def _examples(layouts: list[Layout], joined: Join, at: int) -> tuple[str, str]:
    layout, items = layouts[at], joined.items[at]
    ids = joined.ids.gather(items[:50] if items is not None else []).unique(maintain_order=True)
    source = "the tool's own numbers" if layout.id == COUNTER else f"column '{layout.id}'"
    return layout.grid.name, f"{listed(ids.head(3))} ({source})"
