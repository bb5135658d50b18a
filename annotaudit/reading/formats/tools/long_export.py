"""The table that `annotaudit export --long` writes, read back with its roles and statuses."""

from dataclasses import replace

import polars as pl

from annotaudit.columns import Columns
from annotaudit.reading.grid import ANNOTATOR, ANSWER, QUESTION, ROLE, STATUS, Grid
from annotaudit.table import STATUS_NAMES
from annotaudit.tabular import LONG_COLUMNS, unguarded


def recognises(grid: Grid) -> bool:
    return (
        set(grid.columns) == set(LONG_COLUMNS)
        and set(grid.text("role").unique()) <= {"llm", "human", "gold"}
        and set(grid.text("status").unique()) <= {"answered", *STATUS_NAMES.values()}
    )


def read(grid: Grid) -> Grid:
    codes = {name: code for code, name in STATUS_NAMES.items()}
    frame = grid.frame.cast(pl.String)
    if grid.format in ("CSV", "TSV"):  # undo the mark that keeps a cell from being a formula
        frame = frame.select(map(unguarded, frame))
    frame = frame.select(
        "item",
        pl.col("annotator").alias(ANNOTATOR),
        pl.col("role").alias(ROLE),
        pl.col("task").alias(QUESTION),
        pl.coalesce("label", "raw").alias(ANSWER),
        pl.col("status").replace_strict(codes, default=0, return_dtype=pl.Int8).alias(STATUS),
    )
    return replace(grid, cells=Columns(frame), format="annotaudit long table", own_id="item")
