"""A sheet's rows as items of the data, and all that people may see of those."""

from collections.abc import Iterable, Sequence
from hashlib import blake2b
from typing import NamedTuple

import numpy as np
import polars as pl

from annotaudit.errors import AnnotauditError
from annotaudit.labelling import sheet_columns as layout
from annotaudit.labelling.blank_sheet import heading, shown_columns
from annotaudit.labelling.filled.cells import SheetReader
from annotaudit.reading.grid import Grid
from annotaudit.reading.names import column_role
from annotaudit.spelling import name_key, words
from annotaudit.study import Study
from annotaudit.study.study import id_columns
from annotaudit.table import ITEM, Dataset, has_ids, item_keys

_OF_AN_ANSWER = {"confidence", "prob", "probs", "probability", "logprob", "logprobs", "logit"}
_OF_AN_ANSWER |= {"logits", "reasoning", "rationale"}


class Item(NamedTuple):
    key: str
    """Stands for the item in the browser. An id or a row number could hint at a label."""
    lines: list[int]
    """Its rows in the sheet: one, unless somebody copied it."""
    rows: dict[str, int]
    """Its position in each task that is asked about it."""


def blind_columns(dataset: Dataset, show: Sequence[str]) -> list[str]:
    """The columns that a new sheet copies."""
    shown = shown_columns(dataset.tasks, show, dataset.study)
    if hint := next((name for name in show if _hints(name, dataset.study)), None):
        raise AnnotauditError(
            f"--show {hint} looks like a model's score or reasoning, and the page is blind. If it "
            "is part of the item, give the column another name."
        )
    return shown


def _hints(column: str, study: Study) -> bool:
    stated = {name_key(source.rpartition("=")[2]) for source in study.confidence}
    is_named_so = column_role(column) == "llm" or _OF_AN_ANSWER.intersection(words(column))
    return name_key(column) in stated or bool(is_named_so)


class Items:
    """Only rows that were not seen before are looked up, since that reads the whole dataset."""

    def __init__(self, dataset: Dataset, show: Sequence[str]) -> None:
        self.tasks = {task.name: task for task in dataset.tasks}
        self._dataset, self._study, self._show = dataset, dataset.study, show
        self._rows: dict[tuple[str, str | None, str | None], int | None] = {}

    def of(self, sheet: Grid, asked: Sequence[str]) -> dict[str, Item]:
        """`asked` are the tasks that have columns. Rows that the data lacks are left out."""
        reader = SheetReader(sheet, self._dataset)
        asked = [name for name in asked if name] or list(self.tasks)[:1]
        found: dict[str, Item] = {}
        for line, item_id in enumerate(sheet.frame.to_series(0)):
            fingerprint, rows = reader.codes[line][2], {}
            for name in reader.tasks_of(line, asked):
                if (cell := (name, item_id, fingerprint)) not in self._rows or not fingerprint:
                    self._rows[cell] = reader.row(line, name)
                if (row := self._rows[cell]) is not None:
                    rows[name] = row
            if rows:
                # The key must last when the data's rows move.
                task, row = next((self.tasks[name], row) for name, row in rows.items())
                known_by = (fingerprint, item_keys(task)[row] if has_ids(task) else item_id, *rows)
                key = blake2b(repr(known_by).encode(), digest_size=8).hexdigest()
                found.setdefault(key, Item(key, [], rows)).lines.append(line)
        # Two datasets often share ids such as 1, 2 and 3, and a sheet's usual name.
        if not found or len(reader.changed_lines()) > len(found) / 2:
            self._rows.clear()
            raise AnnotauditError(
                f"The rows of {sheet.name} are not items of this data. Pass the files and options "
                "that it was drawn with, or start another sheet with -o. If the texts were only "
                "edited, add --allow-edited-text."
            )
        return found

    def columns(self, sheet: Grid) -> list[str]:
        """The text, even where files must not hold it, and what the sheet's first person saw."""
        task = self._dataset.tasks[0]
        ids = (sheet.columns[0], *id_columns(self._study))
        copied = (
            name
            for name in task.items.columns
            if heading(name) in sheet.cells and name not in ids and not _hints(name, self._study)
        )
        return list(dict.fromkeys(filter(None, [task.text_column, *self._show, *copied])))

    def texts(self, items: Iterable[Item], columns: Sequence[str]) -> list[list[tuple[str, str]]]:
        """With nothing to read, the id, by which people can look the item up."""
        firsts, found = [next(iter(item.rows.items())) for item in items], {}
        for name, task in self.tasks.items():
            rows = [row for own, row in firsts if own == name]
            cells = task.items.gather(
                np.array(rows), [ITEM, *(c for c in columns if c in task.items)]
            )
            for row, own in zip(rows, cells.cast(pl.String).iter_rows(named=True), strict=True):
                read = [
                    (column, own[column]) for column in columns if (own.get(column) or "").strip()
                ]
                found[name, row] = read or [("id" if has_ids(task) else layout.ROW, own[ITEM])]
        return [found[first] for first in firsts]
