"""Whether a file that is about to be replaced is a sheet, and whether people have filled it."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal

from annotaudit.errors import AnnotauditError
from annotaudit.labelling import sheet_columns as layout
from annotaudit.labelling.filled.cells import is_for_labels
from annotaudit.reading.formats import read_file
from annotaudit.reading.grid import ANSWER, Grid
from annotaudit.spelling import fold, name_key
from annotaudit.table import TaskTable

_LARGEST_READ = 20_000_000


def sheet_state(path: Path, tasks: Sequence[TaskTable]) -> Literal["blank", "filled"] | None:
    """None for a file that is no sheet of ours."""
    was_drawn = path.with_suffix(layout.DESIGN_SUFFIX).exists()
    if path.stat().st_size > _LARGEST_READ and not was_drawn:
        return None
    try:
        grids = list(read_file(path))
    except AnnotauditError:
        return None
    sheets = [grid for grid in grids if was_drawn or _is_coded(grid)]
    if any(_is_filled(sheet, tasks) for sheet in sheets):
        return "filled"
    return "blank" if len(grids) == 1 and _is_coded(grids[0]) and not grids[0].is_export else None


def _is_coded(grid: Grid) -> bool:
    """Tasks for Label Studio have their columns under `data`."""
    rows = grid.frame.rename({f"data.{layout.CODE}": layout.CODE}, strict=False)
    return layout.is_ours(replace(grid, frame=rows))


def _is_filled(sheet: Grid, tasks: Sequence[TaskTable]) -> bool:
    """A blank sheet has the id and the items' own columns, and then only empty ones and ours."""
    if sheet.is_export:
        return bool(sheet.sample(ANSWER))
    if any(map(sheet.sample, filter(is_for_labels, sheet.columns))):
        return True
    keys = [name_key(column).removeprefix("data.") for column in sheet.columns]
    empty = [at for at, key in enumerate(keys) if key.startswith((layout.PEOPLE[0], layout.REVIEW))]
    of_items = {name_key(name) for task in tasks for name in task.items.columns}
    ours = (layout.CODE, layout.TIMES, layout.TASK, layout.ROW, "id")
    labels = {fold(label) for task in tasks for label in task.labels}
    for at, (column, key) in enumerate(zip(sheet.columns, keys, strict=True)):
        cells = sheet.sample(column)
        is_known = key in ours or key.removeprefix("item_") in of_items
        # An earlier sheet may show a column that this data lacks, but only ahead of the empty ones.
        is_shown = at < min(empty, default=len(keys) * column.startswith("data."))
        if cells and not is_known and not (is_shown and labels.isdisjoint(map(fold, cells))):
            return True
    return False
