"""A script that catches a failed call often saves a default label, and the error beside it."""

import re

import numpy as np
import polars as pl

from annotaudit.reading.answers.failures import (
    CALL_FAILED,
    OF_A_CALL,
    failure_columns,
    failure_in,
    field_kind,
)
from annotaudit.reading.columns.layout import Layout
from annotaudit.reading.grid import Grid
from annotaudit.reading.limits import MAX_LABELS
from annotaudit.spelling import fold, words
from annotaudit.stats.arrays import Bools, Ints
from annotaudit.table import ERROR

_TRUE, _FALSE = ["true", "1", "yes"], ["false", "0", "no"]
_BAD_STATE = f"{CALL_FAILED}|^error|^failed"


def failed_calls(layout: Layout, column: str, *, is_alone: bool) -> Ints | None:
    """A status or 0 for each row of an LLM's column. `is_alone`: no other LLM has a column."""
    nested, beside = _in_its_record(layout.grid, column), _beside(layout, column, is_alone)
    if beside is None:
        return nested
    return np.where(beside, ERROR, 0 if nested is None else nested).astype(np.int8)


def _in_its_record(grid: Grid, column: str) -> Ints | None:
    """gpt.error beside gpt.label is read as it would be in a JSON answer."""
    parent = column[: column.rfind(".") + 1]
    inside = {c.removeprefix(parent): c for c in grid.columns if parent and c.startswith(parent)}
    fields = {k: grid.text(own) for k, own in inside.items() if own != column and field_kind(k)}
    if not fields:
        return None
    rows = pl.DataFrame(fields | {"label": grid.text(column).str.head(30)})
    distinct = rows.unique()
    statuses = [failure_in(row, row["label"]) for row in distinct.iter_rows(named=True)]
    known = distinct.with_columns(code=pl.Series(statuses, dtype=pl.Int8))
    joined = rows.join(known, on=rows.columns, how="left", nulls_equal=True, maintain_order="left")
    return joined["code"].to_numpy()


def _beside(layout: Layout, column: str, is_alone: bool) -> Bools | None:
    """A column `error` may as well be the item's, or say that the label is wrong.

    So it must name a call's failure or be a flag, and only beside one label, the default.
    """
    grid, failures = layout.grid, []
    for name, kind in _fields_about(layout, column, is_alone).items():
        cells, labels = grid.text(name), _folded(grid.text(column))
        has_failed = cells.str.contains(_BAD_STATE if kind == "state" else CALL_FAILED)
        flags = _folded(cells)
        is_flag = flags.is_in([*_TRUE, *_FALSE, ""]).all()
        if is_flag:
            has_failed = flags.is_in(_FALSE if kind == "state" else _TRUE)
        has_failed = has_failed.fill_null(False)
        is_a_calls = is_flag and any(re.fullmatch(OF_A_CALL, word) for word in words(name))
        is_default = labels.filter(has_failed).drop_nulls().n_unique() <= 1 and not has_failed.all()
        if is_a_calls or (is_default and not (is_flag and _restates(layout, labels, has_failed))):
            failures.append(has_failed.to_numpy())
    return np.any(failures, axis=0) if failures else None


def _folded(cells: pl.Series) -> pl.Series:
    distinct = cells.drop_nulls().unique()
    if len(distinct) > MAX_LABELS:
        return cells
    return cells.replace({cell: fold(cell).rstrip(".") for cell in distinct})


def _fields_about(layout: Layout, column: str, is_alone: bool) -> dict[str, str]:
    """The columns that could tell of this LLM's failed calls, each with its kind."""
    found = failure_columns(column, layout.free_columns)
    for other in layout.free_columns if is_alone else ():
        name = other.partition(".")[0]
        # Alone, `status` and `success` are the item's as often.
        if (kind := field_kind(name)) and (kind != "state" or len(words(name)) > 1):
            found.setdefault(other, kind)
    return found


def _restates(layout: Layout, labels: pl.Series, flags: pl.Series) -> bool:
    """Whether the flags only say which of two labels was given, or that it is wrong."""
    if labels.drop_nulls().n_unique() == 2 == pl.DataFrame({"a": labels, "b": flags}).n_unique():
        return True
    references = map(layout.grid.text, layout.references)
    return any(
        own.is_not_null().any() and ((_folded(own) != labels) == flags).all() for own in references
    )
