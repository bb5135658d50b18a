"""The label table as it was read, one row per record."""

import numpy as np
import polars as pl

from annotaudit.table import ABSENT, ITEM, STATUS_NAMES, Dataset, TaskTable
from annotaudit.tabular import LONG_COLUMNS


def long_table(dataset: Dataset) -> pl.DataFrame:
    """`item, task, annotator, role, label, status, raw`. Only `answered` rows have a label."""
    empty = pl.DataFrame(schema=dict.fromkeys(LONG_COLUMNS, pl.String))
    return pl.concat([empty, *(_records(task) for task in dataset.tasks if task.annotators)])


def _records(task: TaskTable) -> pl.DataFrame:
    annotators = [*task.annotators, *filter(None, [task.settled])]
    rows = np.concatenate(
        [np.arange(task.n_items) if a.rows is None else a.rows for a in annotators]
    )
    codes = pl.Series(np.concatenate([answers.codes for answers in annotators]))
    who = np.repeat(np.arange(len(annotators)), [len(answers.codes) for answers in annotators])
    raws = [
        pl.repeat(None, len(a.codes), eager=True) if a.raw is None else a.raw for a in annotators
    ]
    records = pl.DataFrame(
        {
            "item": task.items[ITEM].cast(pl.String).gather(rows),
            "task": pl.repeat(task.name, len(rows), eager=True),
            "annotator": pl.Series([answers.name for answers in annotators]).gather(who),
            "role": pl.Series([answers.role for answers in annotators]).gather(who),
            "label": codes.replace_strict(
                dict(enumerate(task.labels)), default=None, return_dtype=pl.String
            ),
            "status": codes.replace_strict(
                STATUS_NAMES, default="answered", return_dtype=pl.String
            ),
            "raw": pl.concat([raw.cast(pl.String) for raw in raws]),
        }
    )
    by_item = np.argsort(rows, kind="stable")
    return records[by_item].filter(codes.gather(by_item) != ABSENT)
