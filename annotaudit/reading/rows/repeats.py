"""One item on several rows, or in a file for each model, must not count as several items."""

from itertools import chain

import numpy as np
import polars as pl

from annotaudit.columns.repeats import hashes, n_distinct, repeated
from annotaudit.errors import AnnotauditError
from annotaudit.reading import names
from annotaudit.reading.columns.layout import Layout
from annotaudit.reading.grid import file_names
from annotaudit.spelling import quoted
from annotaudit.stats.arrays import Bools, Ints
from annotaudit.study import Study

_FEWEST_ITEMS = 5
_FEWEST_LABELS_TO_TELL = 20
_REPEATED_SHARE = 0.25
_NEARLY_ALL = 0.9
_MIXED_SHARE = 0.02
_FILE, _ITEM, _TASK, _REFERENCE = "__file__", "__value__", "__task__", "__reference__"


def group_for_copies(layouts: list[Layout], study: Study) -> str | None:
    """The column to group plain copies by. Rows of several models or runs are refused."""
    tables: dict[object, list[Layout]] = {}
    for layout in layouts:
        if not layout.is_long:
            tables.setdefault(frozenset([*layout.grid.columns, *layout.answers]), []).append(layout)
    group = None
    for shards in tables.values() if not study.group else ():
        _refuse_stacked_files(shards)
        group = _repeated_column(shards) or group
    return group


def by_file_flags(files: list[Layout]) -> str | None:
    """The options that make each file an annotator, if each has one LLM's column."""
    llms, stems = files[0].llms, [layout.grid.stem for layout in files]
    if len(llms) != 1 or len(set(stems)) < len(stems) or files[0].grid.format == "DataFrame":
        return None
    references = [f"--{a.role} {quoted(a.annotator)}" for a in files[0].answers if a.role != "llm"]
    models = [f"--llm {quoted(stem)}" for stem in stems]
    return " ".join([f"--label {quoted(llms[0].column)}", *models, *references])


def _refuse_stacked_files(shards: list[Layout]) -> None:
    """With no id, files of the same columns are taken for the parts of one table."""
    first = shards[0]
    if len(shards) < 2 or first.id or not (_share_texts(shards) or _share_references(shards)):
        return
    column = first.text or names.likeliest(first.free_columns, names.id_rank)
    flags, fix = by_file_flags(shards) or "", "give them a column of ids, and name it: --id COLUMN"
    if column:
        fix = f"join them, as in: --id {quoted(column)}"
    raise AnnotauditError(
        f"{file_names(own.grid for own in shards)} hold the same items, which would be counted "
        f"once for each file. If each file is a model's or a prompt's, {fix} {flags}".rstrip()
    )


def _share_texts(shards: list[Layout]) -> bool:
    """Whether most of some file's rows are in another too."""
    if not (text := shards[0].text):
        return False
    distinct, heights = [], [own.grid.height for own in shards]
    for grid in (own.grid for own in shards):
        found = hashes([grid.lazy_text(text)])
        is_filled = found != pl.Series([None], dtype=pl.String).hash()[0]
        if task := shards[0].task:
            found ^= hashes([grid.lazy_text(task)])
        distinct.append(pl.Series(found[is_filled]).unique())
    again = pl.Series(repeated(np.concatenate(distinct))).implode()
    return any(
        own.is_in(again).sum() > max(height, min(2 * _FEWEST_ITEMS, max(heights))) / 2
        for own, height in zip(distinct, heights, strict=True)
    )


def _share_references(shards: list[Layout]) -> bool:
    if all(own.text and own.grid.sample(own.text) for own in shards):
        return False
    tables = (own.grid.cells.whole(shards[0].references).cast(pl.String) for own in shards)
    first = next(tables)
    return (
        len(first) >= _FEWEST_LABELS_TO_TELL
        and first.n_unique() > 1
        and all(map(first.equals, tables))
    )


def _repeated_column(shards: list[Layout]) -> str | None:
    """The sign is a text or an id that comes again and again, always with the same reference."""
    first, references = shards[0], shards[0].references
    ids = [c for c in (*first.key, *first.free_columns) if names.id_rank(c) is not None]
    for column in dict.fromkeys([*ids, *first.key, first.text]) if references else ():
        if not column or column == first.id:
            continue
        checked = [_is_checked(own, references) for own in shards]
        pairs = zip(shards, checked, strict=True)
        found = (own.grid.lazy_text(column).at_each(rows, _filled_hashes) for own, rows in pairs)
        numbers = np.concatenate([*chain.from_iterable(found)])
        if not len(numbers) or n_distinct(numbers) > (1 - _REPEATED_SHARE) * len(numbers):
            continue
        rows = pl.concat(
            own.grid.cells.gather(np.flatnonzero(checked[at]), first.grid.columns)
            .cast(pl.String)
            .with_columns(pl.lit(at).alias(_FILE))
            for at, own in enumerate(shards)
        ).drop_nulls(column)
        rows = rows.with_columns(
            pl.col(column).alias(_ITEM),
            (pl.col(first.task) if first.task else pl.lit("")).alias(_TASK),
            pl.struct(references).hash().alias(_REFERENCE),
        )
        # An id that was rightly taken has its rows merged.
        rows = rows.unique([first.id, _ITEM, _TASK]) if first.id else rows
        same = pl.struct(_REFERENCE, first.text) if first.text else pl.col(_REFERENCE)
        items = rows.group_by(_ITEM, _TASK).agg(pl.len(), is_mixed=same.n_unique() > 1)
        copies = items.filter(pl.col("len") > 1)
        if len(items) > (1 - _REPEATED_SHARE) * len(rows):
            continue
        # A code for the label would go with the reference too, but has no more values.
        n_labels = rows[_REFERENCE].n_unique()
        if n_labels < 2 or len(copies) < max(_FEWEST_ITEMS, min(2 * n_labels, 50)):
            continue
        if copies["is_mixed"].sum() > _MIXED_SHARE * len(copies):
            continue
        # Short texts recur by chance. Runs have columns that name them, or come equally often.
        counts = items["len"]
        is_few = max(counts) <= len(counts)
        if column in ids or (is_few and _names_runs(first, rows, max(counts))):
            raise AnnotauditError(
                f"{file_names(own.grid for own in shards)}: {len(rows):,} rows with a reference "
                f"hold only {len(items):,} items, going by column '{column}', and each row would "
                "count as a checked item. To compare models or runs, give each a column or a file. "
                f"To pool the rows, add --group {quoted(column)}"
            )
        if is_few and copies["len"].unique_counts().to_numpy().max() >= _NEARLY_ALL * len(counts):
            return column
    return None


def _is_checked(layout: Layout, references: list[str]) -> Bools:
    filled = pl.any_horizontal(pl.all().is_not_null())
    return layout.grid.cells.whole(references).select(filled).to_series().to_numpy()


def _filled_hashes(cells: pl.Series, _: Ints) -> Ints:
    return cells.drop_nulls().hash().to_numpy()


def _names_runs(layout: Layout, rows: pl.DataFrame, most: int) -> bool:
    few = [c for c in (*layout.key, *layout.free_columns, _FILE) if rows[c].n_unique() <= most]
    return not rows.select(_ITEM, _TASK, *few).is_duplicated().any()
