"""The user's own table, with the labels to train on as further columns."""

import logging
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from annotaudit.columns import Columns
from annotaudit.errors import AnnotauditError, listed
from annotaudit.exporting.rows import spelled_out
from annotaudit.phrases import count
from annotaudit.reading.columns.hub_splits import SPLIT
from annotaudit.reading.inputs import dataframe_name, list_inputs
from annotaudit.spelling import name_key
from annotaudit.stats.arrays import Bools
from annotaudit.table import Dataset, OwnTable, item_ids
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
    tables = max(shards.values(), key=lambda tables: _has_item(tables).sum())
    names = [prefix(task.name, dataset) + name for task in dataset.tasks for name in KEPT_COLUMNS]
    if taken := [name for name in names if name in tables[0].cells]:
        raise AnnotauditError(
            f"--keep-columns would replace {listed(taken)} of {tables[0].name}. "
            "Rename that in the table, or drop the flag."
        )
    return tables


def with_own_columns(
    rows: list[Columns], dataset: Dataset, tables: list[OwnTable], data: Any
) -> Iterator[pl.DataFrame]:
    """`rows` are the usual export."""
    refuse_changed(tables)
    sources = [_typed(table, data) for table in tables]
    heads = (_with_split(read(0, 0), table) for read, table in zip(sources, tables, strict=True))
    try:
        empty = pl.concat(heads, how="diagonal_relaxed")
    except pl.exceptions.PolarsError as error:
        raise AnnotauditError(
            f"{listed([table.name for table in tables], 3)} cannot be one table, as a column has "
            f"different types in them ({str(error).splitlines()[0][:80]}). Export to a folder "
            "with -o, which keeps the files apart."
        ) from None
    for table, read, added in zip(
        tables, sources, added_columns(rows, dataset, tables), strict=True
    ):
        for start, end in table.cells.spans():
            own = pl.concat([empty, _with_split(read(start, end), table)], how="diagonal_relaxed")
            own = own.hstack(spelled_out(added[start:end]))
            yield own.drop(hidden_columns(dataset), strict=False)
    refuse_changed(tables)


def refuse_changed(tables: list[OwnTable]) -> None:
    """The rows must be those that were labelled. A column in a changed file refuses to be read."""
    for table in tables:
        for column in islice(table.cells.lazy.values(), 1):
            column.head(1)


def added_columns(
    rows: list[Columns], dataset: Dataset, tables: list[OwnTable]
) -> Iterator[pl.DataFrame]:
    """For each table, with a row for each of its own."""
    changed = pl.col("label").ne_missing(pl.col("original_label"))
    by_item = []
    for task, own in zip(dataset.tasks, rows, strict=True):
        labels = own.held.with_columns(changed=changed).select(KEPT_COLUMNS)
        if not item_ids(task).equals(ids := tables[0].ids):
            places = item_ids(task).whole().to_frame("id").with_row_index()
            found = (
                ids.whole().to_frame("id").join(places, on="id", how="left", maintain_order="left")
            )
            labels = labels.select(pl.all().gather(found["index"]))
        by_item.append(labels.select(pl.all().name.prefix(prefix(task.name, dataset))))
    every = pl.concat(by_item, how="horizontal")
    return (every if table.rows is None else every[table.rows] for table in tables)


def tell_of_absent(dataset: Dataset, tables: list[OwnTable]) -> None:
    absent = tables[0].ids.gather(np.flatnonzero(~_has_item(tables)))
    in_tasks = (item_ids(task).whole() for task in dataset.tasks)
    if len(absent) and (n_absent := absent.is_in(pl.concat(in_tasks).implode()).sum()):
        logging.getLogger("annotaudit").info(
            f"Left out, as {tables[0].name} has no row for them: {count(int(n_absent), 'item')}."
        )


def hidden_columns(dataset: Dataset) -> set[str]:
    texts = [] if dataset.study.examples else [task.text_column for task in dataset.tasks]
    return set(filter(None, texts))


def prefix(task: str, dataset: Dataset) -> str:
    return f"{task if len(dataset.tasks) > 1 else 'final'}_"


def _with_split(frame: pl.DataFrame, table: OwnTable) -> pl.DataFrame:
    """One table cannot keep it in the names of files."""
    is_new = table.split and SPLIT not in map(name_key, frame.columns)
    return frame.with_columns(pl.lit(table.split).alias(SPLIT)) if is_new else frame


def _has_item(tables: list[OwnTable]) -> Bools:
    found = np.zeros(len(tables[0].ids), dtype=bool)
    for table in tables:
        found[slice(None) if table.rows is None else table.rows] = True
    return found


def _typed(table: OwnTable, data: Any) -> Callable[[int, int], pl.DataFrame]:
    """With the types that it came with, where its format has any and no blank row was dropped."""
    typed = None
    with suppress(pl.exceptions.PolarsError, OSError, TypeError):
        if table.format == "DataFrame":
            inputs = list_inputs(data)
            named = {dataframe_name(at, inputs): one for at, one in enumerate(inputs, 1)}
            typed = _polars(named[table.name]).lazy()
        elif table.format == "Parquet":
            typed = pl.scan_parquet(table.name, glob=False, hive_partitioning=False)
        elif table.format in ("JSON", "JSON Lines"):
            read = pl.read_json if table.format == "JSON" else pl.read_ndjson
            typed = read(Path(table.name).read_bytes(), infer_schema_length=None).lazy()
        if typed is not None and typed.select(pl.len()).collect().item() == table.cells.height:
            return lambda start, end: typed.slice(start, end - start).collect()
    return lambda start, end: table.cells.slice(start, end).cast(pl.String)


def _polars(frame: Any) -> pl.DataFrame:
    if isinstance(frame, pl.DataFrame | pl.LazyFrame):
        return frame.lazy().collect()
    # polars' own conversion needs pyarrow.
    frame = frame.reset_index(drop=not any(frame.index.names))
    cells = frame.astype(object).where(frame.notna(), None)
    return pl.DataFrame({str(name): column.tolist() for name, column in cells.items()})
