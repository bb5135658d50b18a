"""The user's own table, with the labels to train on as further columns."""

import logging
from contextlib import suppress
from pathlib import Path
from typing import Any

import polars as pl

from annotaudit.errors import AnnotauditError, listed
from annotaudit.phrases import count
from annotaudit.reading.columns.hub_splits import SPLIT
from annotaudit.reading.inputs import dataframe_name, list_inputs
from annotaudit.spelling import name_key
from annotaudit.table import Dataset, OwnTable
from annotaudit.tabular import KEPT_COLUMNS


def chosen_tables(dataset: Dataset) -> list[OwnTable]:
    """The first of the tables with the most items, in all its shards."""
    shards: dict[frozenset[str], list[OwnTable]] = {}
    for table in dataset.own_tables:
        shards.setdefault(frozenset(table.cells.columns), []).append(table)
    if not shards:
        raise AnnotauditError(
            "--keep-columns needs a plain table among the inputs, and they are all tools' exports "
            "or batch results. Pass your table of items too, or drop the flag."
        )
    tables = max(shards.values(), key=lambda tables: _ids(tables).n_unique())
    names = [prefix(task.name, dataset) + name for task in dataset.tasks for name in KEPT_COLUMNS]
    if taken := [name for name in names if name in tables[0].cells]:
        raise AnnotauditError(
            f"--keep-columns would replace {listed(taken)} of {tables[0].name}. "
            "Rename that in the table, or drop the flag."
        )
    return tables


def with_own_columns(
    rows: pl.DataFrame, dataset: Dataset, tables: list[OwnTable], data: Any
) -> pl.DataFrame:
    """`rows` are the usual export."""
    own = pl.concat((_with_split(_typed(one, data), one) for one in tables), how="diagonal_relaxed")
    if n_absent := rows.join(_ids(tables).to_frame("item"), on="item", how="anti")[
        "item"
    ].n_unique():
        logging.getLogger("annotaudit").info(
            f"Left out, as {tables[0].name} has no row for them: {count(n_absent, 'item')}."
        )
    own = own.hstack(added_columns(rows, dataset, tables))
    return own.drop(hidden_columns(dataset), strict=False)


def added_columns(rows: pl.DataFrame, dataset: Dataset, tables: list[OwnTable]) -> pl.DataFrame:
    """With a row for each of the tables'."""
    ids, columns = _ids(tables).to_frame("item"), []
    rows = rows.with_columns(changed=pl.col("label").ne_missing(pl.col("original_label")))
    for task in dataset.tasks:
        labels = rows.filter(task=task.name).select("item", *KEPT_COLUMNS)
        found = ids.join(labels, on="item", how="left", maintain_order="left")
        columns += found.select(
            pl.col(KEPT_COLUMNS).name.prefix(prefix(task.name, dataset))
        ).get_columns()
    return pl.DataFrame(columns)


def hidden_columns(dataset: Dataset) -> set[str]:
    texts = [] if dataset.study.examples else [task.text_column for task in dataset.tasks]
    return set(filter(None, texts))


def prefix(task: str, dataset: Dataset) -> str:
    return f"{task if len(dataset.tasks) > 1 else 'final'}_"


def _with_split(frame: pl.DataFrame, table: OwnTable) -> pl.DataFrame:
    """One table cannot keep it in the names of files."""
    is_new = table.split and SPLIT not in map(name_key, frame.columns)
    return frame.with_columns(pl.lit(table.split).alias(SPLIT)) if is_new else frame


def _ids(tables: list[OwnTable]) -> pl.Series:
    ids = (table.ids if table.rows is None else table.ids.gather(table.rows) for table in tables)
    return pl.concat(ids).cast(pl.String)


def _typed(table: OwnTable, data: Any) -> pl.DataFrame:
    """With the types that it came with, where its format has any and no blank row was dropped."""
    text, typed = table.cells.cast(pl.String), None
    with suppress(pl.exceptions.PolarsError, OSError, TypeError):
        if table.format == "DataFrame":
            inputs = list_inputs(data)
            named = {dataframe_name(at, inputs): one for at, one in enumerate(inputs, 1)}
            typed = _polars(named[table.name])
        elif table.format == "Parquet":
            typed = pl.read_parquet(table.name, glob=False)
        elif table.format in ("JSON", "JSON Lines"):
            read = pl.read_json if table.format == "JSON" else pl.read_ndjson
            typed = read(Path(table.name).read_bytes(), infer_schema_length=None)
    return typed if typed is not None and typed.height == text.height else text


def _polars(frame: Any) -> pl.DataFrame:
    if isinstance(frame, pl.DataFrame | pl.LazyFrame):
        return frame.lazy().collect()
    # polars' own conversion needs pyarrow.
    frame = frame.reset_index(drop=not any(frame.index.names))
    cells = frame.astype(object).where(frame.notna(), None)
    return pl.DataFrame({str(name): column.tolist() for name, column in cells.items()})
