"""The filled sheets of the same data that lie beside the page's, and that commands must name."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from annotaudit.errors import AnnotauditError
from annotaudit.labelling import sheet_columns as layout
from annotaudit.labelling.blank_sheet import SHEET_SUFFIXES
from annotaudit.labelling.filled.cells import SheetReader
from annotaudit.reading.answers import AnswerParser
from annotaudit.reading.answers.aliases import read_aliases
from annotaudit.reading.formats import read_file
from annotaudit.reading.grid import Grid
from annotaudit.table import Dataset

_LARGEST_READ, _FIRST_BYTES = 20_000_000, 200_000
_CODE = re.compile(layout.CODE_PATTERN.strip("^$").encode())


def files_beside(sheet: Path) -> list[Path]:
    """Those that may be sheets."""
    others = (path for path in sorted(sheet.parent.glob("[!.~]*")) if path.name != sheet.name)
    return list(filter(_may_be_a_sheet, others))


def _may_be_a_sheet(path: Path) -> bool:
    """Quickly, since the folder may hold many large files, and the last screen keeps asking."""
    suffix = path.suffix.lower()
    with suppress(OSError):
        if suffix in SHEET_SUFFIXES and path.is_file() and path.stat().st_size < _LARGEST_READ:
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
