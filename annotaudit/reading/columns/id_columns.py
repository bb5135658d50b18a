"""Choose each grid's id column."""

import polars as pl

from annotaudit.columns.repeats import has_repeats, hashes, n_distinct
from annotaudit.errors import AnnotauditError, listed
from annotaudit.reading import names
from annotaudit.reading.columns.layout import Layout, have_the_same_columns
from annotaudit.reading.columns.named_roles import NamedRoles
from annotaudit.reading.grid import COUNTER
from annotaudit.reading.ids import clean_ids, loose_ids
from annotaudit.spelling import name_key, quoted
from annotaudit.study import Study


def choose_ids(layouts: list[Layout], study: Study) -> None:
    spoken_for = {name_key(name) for name in NamedRoles(study).literal_names}
    open_layouts = [layout for layout in layouts if layout.id is None]
    shared = set.intersection(*({*map(name_key, layout.grid.columns)} for layout in layouts))
    for layout in open_layouts:
        columns = [c for c in layout.free_columns if name_key(c) not in spoken_for]
        columns += [column for column in layout.context if names.is_surely_id(column)]
        layout.id, layout.is_id_guessed = _by_name(layout, columns, shared), True
    for layout in open_layouts:
        others = [o for o in layouts if o.id and set(o.grid.columns) != set(layout.grid.columns)]
        if others:
            layout.id = _by_values(layout, others[:5]) or layout.id
    for layout in open_layouts:
        if layout.id is None and layout.grid.is_export:
            layout.id = COUNTER if COUNTER in layout.grid.cells else layout.text
        if layout.id is None and layout.is_long and len(layouts) == 1:
            layout.id = layout.text
    lacking = [layout for layout in layouts if layout.id is None]
    # Row numbers serve as ids in one wide table, which may come in shards.
    if lacking and (lacking != layouts or lacking[0].is_long or not have_the_same_columns(layouts)):
        raise missing_id(lacking[0])


def _by_name(layout: Layout, columns: list[str], shared: set[str]) -> str | None:
    grid = layout.grid
    if grid.own_id in columns and name_key(grid.own_id or "") != "id":
        return grid.own_id
    ranked = sorted(
        (names.is_row_number(column), name_key(column) not in shared, rank, column)
        for column in columns
        if (rank := names.id_rank(column)) is not None
    )
    candidates = [column for *_, column in ranked]
    sure = [column for column in candidates if names.is_surely_id(column)]
    if len(candidates) == 1 and sure:
        return sure[0]
    if layout.is_long:
        # A long table's row number is no item id: an item has a row per annotator.
        repeating = [c for c in candidates if grid.is_export or has_repeats(grid.cells.column(c))]
        named = [column for column in candidates if not names.is_row_number(column)]
        fitting = [c for c in repeating if c in sure or _identifies(layout, c)]
        if grid.is_export:  # a template's variable may be called item
            fitting.sort(key=lambda c: names.is_row_number(c) or not _identifies(layout, c))
        return next(iter(fitting or sure or named), None)
    fitting = [column for column in candidates if _identifies(layout, column)]
    if sure and (not fitting or names.is_row_number(fitting[0])):
        return sure[0]
    return next(iter(fitting), None)


def _identifies(layout: Layout, column: str) -> bool:
    """Whether each value stands for one item, but for a few repeated rows."""
    grid = layout.grid
    n_blank = sum(grid.cells.column(column).each(pl.Series.null_count))
    keys = map(grid.cells.column, {column, *layout.beside_the_id})
    return n_blank < grid.height / 2 and n_distinct(hashes(keys)) >= 0.9 * grid.height


def _by_values(layout: Layout, others: list[Layout]) -> str | None:
    """Another column that holds the other grids' ids, where the one chosen by name does not."""
    columns = [column for column in layout.free_columns if names.column_role(column) is None]
    if layout.id:  # numbers coincide too easily to overrule a column that is named as the id
        columns = [c for c in columns if names.id_rank(c) is not None]
    if not columns:
        return None
    known = pl.concat(_distinct(other, other.id or "") for other in others).unique()

    def overlap(column: str) -> float:
        own = _distinct(layout, column)
        return int(own.is_in(known.implode()).sum()) / max(1, min(len(own), len(known)))

    if layout.id and overlap(layout.id):
        return None
    candidates = [c for c in columns if not names.is_row_number(c) and _identifies(layout, c)]
    best = max(sorted(candidates), key=overlap, default=None)
    return best if best and overlap(best) >= 0.5 else None


def _distinct(layout: Layout, column: str) -> pl.Series:
    return loose_ids(clean_ids(layout.grid.text(column)).drop_nulls().unique()).alias("id")


def missing_id(layout: Layout) -> AnnotauditError:
    why = "Long layout needs one" if layout.is_long else "Files are joined by id, never by position"
    example = f", as in --id {quoted(layout.text)}" if layout.text else " with --id"
    return AnnotauditError(
        f"Cannot tell which column of {layout.grid.name} is the item id. {why}. "
        f"Name the column{example}. The columns are {listed(layout.grid.columns, 40)}."
    )
