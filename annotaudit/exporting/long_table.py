"""The label table as it was read, one row per record."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from annotaudit.table import ABSENT, STATUS_NAMES, Answers, Dataset, TaskTable, item_ids
from annotaudit.tabular import LONG_COLUMNS


def long_table(dataset: Dataset) -> Iterator[pl.DataFrame]:
    """`item, task, annotator, role, label, status, raw`. Only `answered` rows have a label."""
    yield pl.DataFrame(schema=dict.fromkeys(LONG_COLUMNS, pl.String))
    for task in (task for task in dataset.tasks if task.annotators):
        ids = item_ids(task)
        for start, block in zip(ids.starts.tolist(), ids.blocks(), strict=False):
            rows = _records(task, start, block)
            # A raw answer may quote its item.
            yield rows if dataset.study.examples else rows.with_columns(raw=pl.lit(None, pl.String))


def _records(task: TaskTable, start: int, ids: pl.Series) -> pl.DataFrame:
    labels, code = dict(enumerate(task.labels)), pl.col("code")
    annotators = filter(None, (*task.annotators, task.settled))
    records = pl.concat(_answers(one, start, start + len(ids)) for one in annotators)
    records = records.filter(code != ABSENT).sort("row", maintain_order=True)
    return records.with_columns(
        item=ids.cast(pl.String).gather(records["row"] - start),
        task=pl.lit(task.name),
        label=code.replace_strict(labels, default=None, return_dtype=pl.String),
        status=code.replace_strict(STATUS_NAMES, default="answered", return_dtype=pl.String),
    ).select(LONG_COLUMNS)


def _answers(answers: Answers, start: int, end: int) -> pl.DataFrame:
    if answers.rows is not None:
        start, end = np.searchsorted(answers.rows, [start, end]).tolist()
    rows = np.arange(start, end) if answers.rows is None else answers.rows[start:end]
    raw = pl.Series([None] * len(rows)) if answers.raw is None else answers.raw[start:end]
    frame = pl.DataFrame({"row": rows, "code": answers.codes[start:end], "raw": raw})
    frame = frame.cast({"row": pl.UInt32, "code": pl.Int32, "raw": pl.String})
    return frame.with_columns(annotator=pl.lit(answers.name), role=pl.lit(answers.role))
