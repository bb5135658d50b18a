"""Which files are sheets, and whether people have filled them."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from annotaudit.columns import Columns
from annotaudit.errors import AnnotauditError
from annotaudit.files import not_ours
from annotaudit.labelling import sheet_columns as layout
from annotaudit.labelling.filled.cells import SheetReader, is_for_labels
from annotaudit.reading.answers import AnswerParser
from annotaudit.reading.answers.aliases import read_aliases
from annotaudit.reading.formats import read_file
from annotaudit.reading.grid import ANSWER, Grid
from annotaudit.spelling import fold, name_key
from annotaudit.table import Dataset, TaskTable

_LARGEST_READ, _FIRST_BYTES = 20_000_000, 200_000
_CODE = re.compile(layout.CODE_PATTERN.strip("^$").encode())


def unless_blank(path: Path, tasks: Sequence[TaskTable]) -> str | None:
    """The objection to replacing a file, unless it is a sheet of ours that nobody has filled."""
    was_drawn, grids = path.with_suffix(layout.DESIGN_SUFFIX).exists(), []
    if was_drawn or path.stat().st_size <= _LARGEST_READ:
        with suppress(AnnotauditError):
            grids = list(read_file(path))
    if any(_is_filled(grid, tasks) for grid in grids if was_drawn or _is_coded(grid)):
        return (
            f"{path} is a sheet that people have started to fill. Pass it as an input to use "
            "their labels, and choose another name with -o."
        )
    is_blank = len(grids) == 1 and _is_coded(grids[0]) and not grids[0].is_export
    return None if is_blank else not_ours(path)


def _is_coded(grid: Grid) -> bool:
    """Tasks for Label Studio have their columns under `data`."""
    rows = grid.frame.rename({f"data.{layout.CODE}": layout.CODE}, strict=False)
    return layout.is_ours(replace(grid, cells=Columns(rows)))


def _is_filled(sheet: Grid, tasks: Sequence[TaskTable]) -> bool:
    """A blank sheet has the id and the items' own columns, and then only empty ones and ours."""
    if sheet.is_export:
        return bool(sheet.sample(ANSWER))
    if any(map(sheet.sample, filter(is_for_labels, sheet.columns))):
        return True
    keys = [name_key(column).removeprefix("data.") for column in sheet.columns]
    empty = [at for at, key in enumerate(keys) if key.startswith((layout.PEOPLE[0], layout.REVIEW))]
    of_items = {name_key(name) for task in tasks for name in task.items.columns}
    ours = (*layout.OWN_COLUMNS, layout.ROW, "id")
    labels = {fold(label) for task in tasks for label in task.labels}
    for at, (column, key) in enumerate(zip(sheet.columns, keys, strict=True)):
        cells = sheet.sample(column)
        is_known = key in ours or key.removeprefix("item_") in of_items
        # An earlier sheet may show a column that this data lacks, but only ahead of the empty ones.
        is_shown = at < min(empty, default=len(keys) * column.startswith("data."))
        if cells and not is_known and not (is_shown and labels.isdisjoint(map(fold, cells))):
            return True
    return False


def files_beside(sheet: Path) -> list[Path]:
    """Those that may be sheets, which the last screen's commands must name too."""
    others = (path for path in sorted(sheet.parent.glob("[!.~]*")) if path.name != sheet.name)
    return list(filter(_may_be_a_sheet, others))


def _may_be_a_sheet(path: Path) -> bool:
    """Quickly, since the folder may hold many large files, and the last screen keeps asking."""
    suffix = path.suffix.lower()
    with suppress(OSError):
        if suffix in layout.SUFFIXES and path.is_file() and path.stat().st_size < _LARGEST_READ:
            with path.open("rb") as file:
                start = file.read(_FIRST_BYTES).replace(b"\0", b"")  # as in UTF-16
            return suffix == ".xlsx" or (
                layout.CODE.encode() in start.lower() and bool(_CODE.search(start))
            )
    return False


def filled_sheets(paths: Iterable[Path], dataset: Dataset) -> Iterator[Path]:
    for path in filter(_may_be_a_sheet, paths):
        with suppress(AnnotauditError):
            if any(
                layout.is_ours(grid) and _answers_for(grid, dataset) for grid in read_file(path)
            ):
                yield path


def _answers_for(sheet: Grid, dataset: Dataset) -> bool:
    """Two datasets often share ids, so the texts and the labels must be this one's too."""
    reader, aliases = SheetReader(sheet, dataset), read_aliases(dataset.study)
    cells, changed = reader.filled_cells(), reader.changed_lines()
    # A few changed texts are for the command to report, and no reason to leave the sheet out.
    found = [cell for cell in cells if cell.row is not None and cell.line not in changed]
    parsers = {t.name: AnswerParser(layout.answers_to(t.labels), aliases) for t in dataset.tasks}
    is_answered = any(parsers[cell.task].match(cell.raw) is not None for cell in found)
    return is_answered and len(found) > len(cells) / 2
