"""Make the columns that the options name, where a grid holds them in another shape."""

from dataclasses import replace

import polars as pl

from annotaudit.errors import AnnotauditError, listed
from annotaudit.reading import limits, names
from annotaudit.reading.columns.api_keys import HIDDEN, hide_keys
from annotaudit.reading.columns.named_roles import NamedRoles
from annotaudit.reading.columns.nested import add_nested
from annotaudit.reading.formats.logs import qrels
from annotaudit.reading.grid import ANSWER, Grid, filled_in
from annotaudit.reading.ids import clean_ids, is_missing
from annotaudit.study import Study
from annotaudit.study.study import id_columns, id_name, variables

_ITEM = "item"


def reshaped(grid: Grid, study: Study) -> Grid:
    grid = replace(grid.settle(study), path=grid.path) if grid.settle else grid
    grid, named = replace(grid, notes=list(grid.notes), sparse=dict(grid.sparse)), NamedRoles(study)
    per_row = (study.annotator, study.label, study.task, study.text, study.group)
    row_names = [name for name in (*id_columns(study), *per_row, *variables(study)) if name]
    _add_sparse(grid, named, row_names)
    stated = [source.rpartition("=")[2] for source in study.confidence]
    add_nested(grid, row_names, [*named.literal_names, *stated])
    for name in [*study.llm, study.label] if not grid.is_export else ():
        _pack_fields(grid, name or "", study)
    if study.annotator and not study.label and not grid.is_export and grid.find(study.annotator):
        _unpivot(grid, study)
    add_key(grid, study)
    cells = hide_keys(grid, grid.cells, study)
    if cells is not grid.cells:
        grid.cells, grid.had_keys = cells, True
        grid.notes.append(f"{grid.name} seems to hold API keys. They are shown as {HIDDEN}.")
    return grid


def _add_sparse(grid: Grid, named: NamedRoles, row_names: list[str]) -> None:
    wanted = [key for key in grid.sparse if key in row_names or named.matching(key)]
    limits.check_column_count(grid.name, len(wanted))
    if wanted:
        grid.frame = filled_in(grid.frame, grid.sparse, wanted)
    if grid.sparse:
        grid.notes.append(
            f"{grid.name}: left out {len(grid.sparse):,} keys that few records have, such as "
            f"{listed(list(grid.sparse)[:3])}. If they are annotators, name them; globs work."
        )


def _pack_fields(grid: Grid, name: str, study: Study) -> None:
    """A record's object is a model's JSON answer, though it was read as a column per field."""
    fields = {
        column[len(name) + 1 :]: column
        for column in grid.columns
        if name and column.casefold().startswith(f"{name.casefold()}.")
    }
    is_plain = study.columns or (name != study.label and fields.keys() & {"label", "answer"})
    is_a_column = name in grid.cells and grid.sample(name)
    if not fields or is_a_column or (is_plain and not study.answer_field):
        return
    packed = pl.struct(pl.col(column).cast(pl.String).alias(key) for key, column in fields.items())
    is_filled = pl.any_horizontal(pl.col(*fields.values()).is_not_null())
    reply = pl.when(is_filled).then(packed.struct.json_encode()).alias(name)
    grid.add(*grid.cells.whole(fields.values()).select(reply))


def _unpivot(grid: Grid, study: Study) -> None:
    """A row per annotator and a column per item."""
    annotator = grid.find(study.annotator or "") or ""
    task = grid.find(study.task) if study.task else None
    about_rows = [c for c in grid.columns if c == task or names.role_rank(c) is not None]
    about_rows = list(dict.fromkeys([annotator, *about_rows]))
    others = [c for c in grid.columns if c not in about_rows and not names.is_row_number(c)]
    unused = [c for c in others if names.describes_an_answer(c) and not names.is_surely_id(c)]
    if unused:
        grid.notes.append(f"{grid.name}: left out {listed(unused)}, which are no items.")
    others = [c for c in others if c not in unused and grid.cells[c].is_not_null().any()]
    is_long = grid.frame.select({annotator, task or annotator}).is_duplicated().any()
    if is_long or not others or any(names.is_surely_id(column) for column in others):
        raise AnnotauditError(
            f"--annotator needs --label, the column that holds the answers, unless {grid.name} has "
            f"one row per annotator and a column per item. The columns are {listed(grid.columns)}."
        )
    if repeated := sorted(grid.repeated_columns):
        raise AnnotauditError(
            f"{grid.name} has more than one column for the item {listed(repeated)}. Rename one."
        )
    grid.own_id = id_name(study) or _ITEM
    grid.frame = grid.frame.cast(pl.String).unpivot(
        others, index=about_rows, variable_name=grid.own_id, value_name=ANSWER
    )


def add_key(grid: Grid, study: Study) -> None:
    """A file with none of the key's columns may have the joined id, as a batch file would."""
    name, columns = id_name(study) or "", [grid.find(column) for column in id_columns(study)]
    if len(columns) < 2 or grid.find(name) or not any(columns):
        return
    if grid.format == qrels.FORMAT and not all(columns):  # its own id is such a key
        return
    if not all(columns):
        lacking = [own for own in id_columns(study) if not grid.find(own)]
        raise AnnotauditError(
            f"--id: there is no column {listed(lacking)} in {grid.name}, which has the rest of the "
            f"key. Add it. The columns are {listed(grid.columns, 40)}."
        )
    parts = pl.DataFrame({str(at): clean_ids(grid.text(c or "")) for at, c in enumerate(columns)})
    key = parts.select(pl.concat_str(pl.all(), separator="|").alias(name)).to_series()
    if key.drop_nulls().n_unique() != parts.drop_nulls().n_unique():
        raise AnnotauditError(
            f"{grid.name}: two items have the same id once the columns {listed(columns)} are "
            "joined by |, because a value holds that mark. Replace it in the data."
        )
    for part in parts if study.missing else ():
        # With a part of its key unknown, a row has no id.
        key = part.fill_null("").zip_with(is_missing(part, study.missing), key).alias(name)
    grid.add(key)
