"""What the reading tests share."""

import json
from pathlib import Path

import polars as pl
import pytest

from annotaudit.errors import AnnotauditError
from annotaudit.exporting import long_table as exporting
from annotaudit.reading import read_dataset
from annotaudit.study import Study

INPUTS = Path(__file__).parent / "inputs"
FORMATS = INPUTS / "formats"
EDGE_CASES = INPUTS / "edge_cases"


def read(data, **options):
    """Read, and check what must hold for every dataset."""
    dataset = read_dataset(data, Study(**options))
    for entry in dataset.ledger:
        parts = (entry.n_matched, entry.n_unmatched, entry.n_duplicated, entry.n_merged)
        assert min(parts) >= 0 and entry.n_read == sum(parts) + entry.n_empty
    assert long_table(read_dataset(data, dataset.study)).equals(long_table(dataset))
    return dataset


def answers(dataset, task=None):
    """{(item, annotator): the label, or <status>}"""
    return {
        (row["item"], row["annotator"]): row["label"] or f"<{row['status']}>"
        for row in long_table(dataset).iter_rows(named=True)
        if task in (None, row["task"])
    }


def roles(dataset):
    return {own.name: own.role for task in dataset.tasks for own in task.annotators}


def refusal(data, **options):
    with pytest.raises(AnnotauditError) as caught:
        read_dataset(data, Study(**options))
    return str(caught.value)


def lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


def given(dataset, annotator, task=None):
    """One annotator's labels or <status>es, in the order of the items."""
    return [label for (_, who), label in answers(dataset, task).items() if who == annotator]


def long_table(dataset):
    return pl.concat(exporting.long_table(dataset))
