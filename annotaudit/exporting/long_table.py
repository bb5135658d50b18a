"""The label table as it was read, one row per record."""

import numpy as np
import polars as pl

from annotaudit.table import ABSENT, ITEM, STATUS_NAMES, Answers, Dataset, TaskTable
from annotaudit.tabular import LONG_COLUMNS


def long_table(dataset: Dataset) -> pl.DataFrame:
    """`item, task, annotator, role, label, status, raw`. Only `answered` rows have a label."""
    empty = pl.DataFrame(schema=dict.fromkeys(LONG_COLUMNS, pl.String))
    rows = pl.concat([empty, *(_records(task) for task in dataset.tasks if task.annotators)])
    # A raw answer may quote its item.
    return rows if dataset.study.examples else rows.with_columns(raw=pl.lit(None, pl.String))


def _records(task: TaskTable) -> pl.DataFrame:
    labels, code = dict(enumerate(task.labels)), pl.col("code")
    records = pl.concat(_answers(one, task) for one in (*task.annotators, task.settled) if one)
    records = records.filter(code != ABSENT).sort("row", maintain_order=True)
    return records.with_columns(
        item=task.items[ITEM].cast(pl.String).gather(records["row"]),
        task=pl.lit(task.name),
        label=code.replace_strict(labels, default=None, return_dtype=pl.String),
        status=code.replace_strict(STATUS_NAMES, default="answered", return_dtype=pl.String),
    ).select(LONG_COLUMNS)


def _answers(answers: Answers, task: TaskTable) -> pl.DataFrame:
    rows = np.arange(task.n_items) if answers.rows is None else answers.rows
    frame = pl.DataFrame({"row": rows, "code": answers.codes, "raw": answers.raw})
    frame = frame.cast({"row": pl.UInt32, "code": pl.Int32, "raw": pl.String})
    return frame.with_columns(annotator=pl.lit(answers.name), role=pl.lit(answers.role))
