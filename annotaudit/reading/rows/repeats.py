"""One item on several rows, or in a file for each model, must not count as several items."""

import polars as pl

from annotaudit.errors import AnnotauditError
from annotaudit.reading import names
from annotaudit.reading.columns.layout import Layout
from annotaudit.reading.grid import file_names
from annotaudit.spelling import quoted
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
    key = pl.struct(pl.selectors.by_name({text, shards[0].task or text}).cast(pl.String)).hash()
    hashes = [own.grid.frame.drop_nulls(text).select(key).to_series().unique() for own in shards]
    every = pl.concat(hashes)
    repeated = every.filter(every.is_duplicated()).implode()
    heights = [own.grid.frame.height for own in shards]
    return any(
        own.is_in(repeated).sum() > max(height, min(2 * _FEWEST_ITEMS, max(heights))) / 2
        for own, height in zip(hashes, heights, strict=True)
    )


def _share_references(shards: list[Layout]) -> bool:
    references = shards[0].references
    first, *others = (own.grid.frame.select(references).cast(pl.String) for own in shards)
    has_texts = all(own.text and own.grid.sample(own.text) for own in shards)
    can_tell = not has_texts and len(first) >= _FEWEST_LABELS_TO_TELL and first.n_unique() > 1
    return can_tell and all(map(first.equals, others))


def _repeated_column(shards: list[Layout]) -> str | None:
    """The sign is a text or an id that comes again and again, always with the same reference."""
    first, references = shards[0], shards[0].references
    ids = [c for c in (*first.key, *first.free_columns) if names.id_rank(c) is not None]
    for column in dict.fromkeys([*ids, *first.key, first.text]) if references else ():
        if not column or column == first.id:
            continue
        is_checked = pl.any_horizontal(pl.col(references).is_not_null())
        frames = [own.grid.frame.lazy().filter(is_checked).drop_nulls(column) for own in shards]
        hashes = pl.concat(own.select(pl.col(column).cast(pl.String).hash()) for own in frames)
        if (found := hashes.collect()).n_unique() > (1 - _REPEATED_SHARE) * len(found):
            continue
        cells = pl.selectors.by_name(first.grid.columns).cast(pl.String)
        parts = (own.select(cells, pl.lit(at).alias(_FILE)) for at, own in enumerate(frames))
        rows = pl.concat(parts).collect()
        rows = rows.with_columns(
            pl.col(column).alias(_ITEM),
            (pl.col(first.task) if first.task else pl.lit("")).alias(_TASK),
            pl.struct(references).hash().alias(_REFERENCE),
        )
        # An id that was rightly taken has its rows merged.
        rows = rows.unique([first.id, _ITEM, _TASK]) if first.id else rows
        same = pl.struct(_REFERENCE, first.text) if first.text else pl.col(_REFERENCE)
        items = rows.group_by(_ITEM, _TASK).agg(pl.len(), is_mixed=same.n_unique() > 1)
        repeated = items.filter(pl.col("len") > 1)
        if len(items) > (1 - _REPEATED_SHARE) * len(rows):
            continue
        # A code for the label would go with the reference too, but has no more values.
        n_labels = rows[_REFERENCE].n_unique()
        if n_labels < 2 or len(repeated) < max(_FEWEST_ITEMS, min(2 * n_labels, 50)):
            continue
        if repeated["is_mixed"].sum() > _MIXED_SHARE * len(repeated):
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
        if is_few and repeated["len"].unique_counts().to_numpy().max() >= _NEARLY_ALL * len(counts):
            return column
    return None


def _names_runs(layout: Layout, rows: pl.DataFrame, most: int) -> bool:
    few = [c for c in (*layout.key, *layout.free_columns, _FILE) if rows[c].n_unique() <= most]
    return not rows.select(_ITEM, _TASK, *few).is_duplicated().any()
