"""Number the items of all grids by their ids."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePath

import numpy as np
import polars as pl

from annotaudit.errors import AnnotauditError, listed
from annotaudit.phrases import count
from annotaudit.reading.columns.id_columns import missing_id
from annotaudit.reading.columns.layout import Layout
from annotaudit.reading.formats.providers.batch import is_batch
from annotaudit.reading.grid import COUNTER
from annotaudit.reading.ids import clean_ids, has_repeats, is_missing, loose_ids
from annotaudit.reading.rows.id_checks import check_ids, check_peoples_texts, check_texts
from annotaudit.spelling import fold
from annotaudit.stats.arrays import Bools, Ints
from annotaudit.table import ITEM

_NO_ID = "(no id: "


@dataclass(frozen=True)
class Join:
    ids: pl.Series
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
        n_rows = sum(layout.grid.frame.height for layout in layouts)
        ids = pl.int_range(n_rows, dtype=pl.UInt32, eager=True)
        return Join(ids.alias(ITEM), _per_grid(layouts, ids.to_numpy()), None, [])
    columns = [checked_ids(layout, missing) for layout in layouts]
    counts = [int(ids.str.starts_with(_NO_ID).sum()) if missing else 0 for ids in columns]
    notes = [
        f"{layout.grid.name}: {count(n, 'row')} with no id. Each is an item of its own, and joins "
        "nothing."
        for layout, n in zip(layouts, counts, strict=True)
        if n
    ]
    if len(layouts) == 1 and not notes and not layouts[0].is_long and not has_repeats(columns[0]):
        return Join(columns[0], [None], None, [])
    check_ids(layouts, columns)
    every = pl.concat(columns)
    first_rows, items = _number(every)
    ids = every.gather(first_rows)
    if len(set(tables)) == 1:
        has_id = ~ids.str.starts_with(_NO_ID).to_numpy() if notes else None
        return Join(ids, _per_grid(layouts, items), has_id, notes)
    table_of_row = np.repeat(tables, [len(column) for column in columns])
    if merged := _merge_spellings(ids, items, table_of_row):
        notes.append(
            f"{len(ids) - len(merged[0]):,} ids differ between files only in leading zeros or "
            "letter case, as after saving in a spreadsheet. They were matched."
        )
        ids, items = merged
    n_tables = np.zeros(len(ids), np.int32)
    for table in set(tables):
        n_tables[items[table_of_row == table]] += 1  # once per item, however often it is listed
    joined = Join(ids, _per_grid(layouts, items), n_tables > 1, notes)
    notes += _check_overlap(layouts, tables, joined)
    if not may_edit or any(layout.id == COUNTER for layout in layouts):
        notes += check_texts(layouts, joined.items)
    if not may_edit:
        check_peoples_texts(layouts, joined.items, ids)
    return joined


def checked_ids(layout: Layout, missing: Sequence[str] = (), n_before: int = 0) -> pl.Series:
    grid = layout.grid
    ids = clean_ids(grid.text(layout.id or "")).alias(ITEM)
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
    return ids


def _number(keys: pl.Series) -> tuple[Ints, Ints]:
    """The first row of each distinct key, and each row's number among those."""
    rows = keys.alias("key").to_frame().with_row_index()
    firsts = rows.select(pl.col("index").min().over("key")).to_series().to_numpy()
    is_first = firsts == np.arange(len(firsts))
    return np.flatnonzero(is_first), (np.cumsum(is_first, dtype=np.int32) - 1)[firsts]


def _per_grid(layouts: list[Layout], items: Ints) -> list[Ints | None]:
    ends = np.cumsum([layout.grid.frame.height for layout in layouts])
    return list(np.split(items.astype(np.int32, copy=False), ends[:-1]))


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
    firsts, merged = _number(loose_ids(ids))
    if len(firsts) == len(ids):
        return None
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
