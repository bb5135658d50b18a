"""Whether a file that is about to be replaced is a sheet, and whether people have filled it."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal

from annotaudit.errors import AnnotauditError
from annotaudit.labelling.filled.cells import has_labels
from annotaudit.labelling.sheet_columns import (
    CODE,
    DESIGN_SUFFIX,
    PEOPLE,
    REPAIR,
    ROW,
    TASK,
    TIMES,
    is_ours,
)
from annotaudit.reading.formats import read_file
from annotaudit.reading.grid import Grid
from annotaudit.spelling import fold, name_key
from annotaudit.table import TaskTable

_LARGEST_READ = 20_000_000


def sheet_state(path: Path, tasks: Sequence[TaskTable]) -> Literal["blank", "filled"] | None:
    """None for a file that is no sheet of ours."""
    was_drawn = path.with_suffix(DESIGN_SUFFIX).exists()
    if path.stat().st_size > _LARGEST_READ and not was_drawn:
        return None
    try:
        grids = list(read_file(path))
    except AnnotauditError:
        return None
    sheets = [grid for grid in grids if was_drawn or _is_coded(grid)]
    if any(has_labels(sheet) or _has_new_cells(sheet, tasks) for sheet in sheets):
        return "filled"
    return "blank" if len(grids) == 1 and _is_coded(grids[0]) and not grids[0].is_export else None


def _is_coded(grid: Grid) -> bool:
    """Tasks for Label Studio have their columns under `data`."""
    return is_ours(replace(grid, frame=grid.frame.rename({f"data.{CODE}": CODE}, strict=False)))


def _has_new_cells(sheet: Grid, tasks: Sequence[TaskTable]) -> bool:
    """A blank sheet has the id and the items' own columns, and then only empty ones and ours."""
    if sheet.is_export:
        return False
    keys = [name_key(column).removeprefix("data.") for column in sheet.columns]
    empty = [at for at, key in enumerate(keys) if key.startswith((PEOPLE[0], REPAIR))]
    of_items = {name_key(name) for task in tasks for name in task.items.columns}
    labels = {fold(label) for task in tasks for label in task.labels}
    for at, (column, key) in enumerate(zip(sheet.columns, keys, strict=True)):
        cells = sheet.sample(column)
        is_known = key in (CODE, TIMES, TASK, ROW, "id") or key.removeprefix("item_") in of_items
        # An earlier sheet may show a column that this data lacks, but only ahead of the empty ones.
        is_shown = at < min(empty, default=len(keys) * column.startswith("data."))
        if cells and not is_known and not (is_shown and labels.isdisjoint(map(fold, cells))):
            return True
    return False
