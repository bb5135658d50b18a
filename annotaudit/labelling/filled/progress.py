"""How far people have come on a sample's sheets, which tells skipped items from unreached ones."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import polars as pl

from annotaudit.labelling import sheet_columns as layout
from annotaudit.labelling.filled.cells import Cell, ItemFinder
from annotaudit.labelling.filled.designs import Filled
from annotaudit.reading.grid import Grid
from annotaudit.spelling import name_key
from annotaudit.stats.arrays import Ints
from annotaudit.table import Dataset

MARKED_SKIP = "(skipped)"


def marked_skips(sheet: Grid, dataset: Dataset) -> Iterator[Cell]:
    """A cell for each item that a person skipped on the page, which leaves their column blank."""
    for column in (name for name in sheet.columns if name.endswith(layout.SKIP)):
        person = column.removesuffix(layout.SKIP)
        is_marked = sheet.text(column).str.strip_chars().fill_null("") != ""
        for cell in _blank_cells(sheet, dataset, is_marked) if person != layout.SETTLED else ():
            yield cell._replace(person=person, raw=MARKED_SKIP)


def filled_draws(
    cells: Sequence[Cell], sheets: Sequence[Grid], dataset: Dataset
) -> dict[tuple[str, str], Filled]:
    """By task and design id."""
    by_draw: dict[tuple[str, str], list[Cell]] = {}
    for cell in (cell for cell in cells if cell.purpose == "sample" and cell.design_id):
        by_draw.setdefault((cell.task, cell.design_id), []).append(cell)

    def in_order(first: Cell) -> Ints:
        sheet = next(sheet for sheet in sheets if sheet.name == first.file)
        every = _blank_cells(sheet, dataset, pl.repeat(True, sheet.frame.height, eager=True))
        own = (one for one in every if (one.task, one.design_id) == (first.task, first.design_id))
        return np.array([cell.row for cell in own], dtype=np.intp)

    return {
        key: Filled(own[-1].file, np.array([cell.row for cell in own]), partial(in_order, own[0]))
        for key, own in by_draw.items()
    }


def _blank_cells(sheet: Grid, dataset: Dataset, chosen: pl.Series) -> Iterator[Cell]:
    """One for each chosen line of a sample, and each task that the line asks about."""
    codes = sheet.text(sheet.find(layout.CODE) or "").str.strip_chars()
    parts = codes.str.extract_groups(layout.CODE_PATTERN).struct.unnest().rows()
    column = sheet.find(layout.TASK)
    named = None if column is None else sheet.text(column).fill_null("")
    lines = [line for line in chosen.arg_true() if parts[line][0] == "sample"]
    for task in dataset.tasks if lines else ():
        finder = ItemFinder(task, sheet, dataset.study)
        for line in lines:
            purpose, design_id, fingerprint = parts[line]
            is_asked = named is None or name_key(named[line]) == name_key(task.name)
            if is_asked and (row := finder.row(line, fingerprint)) is not None:
                yield Cell(sheet.name, line, purpose, design_id, task.name, row, "", "")
