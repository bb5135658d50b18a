"""The filled sheets of the same data that lie beside the page's, and that commands must name."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from annotaudit.errors import AnnotauditError
from annotaudit.labelling import sheet_columns as layout
from annotaudit.labelling.blank_sheet import SHEET_SUFFIXES
from annotaudit.labelling.filled.cells import filled_cells
from annotaudit.labelling.page.items import Items
from annotaudit.reading.answers import AnswerParser
from annotaudit.reading.answers.aliases import read_aliases
from annotaudit.reading.formats import read_file
from annotaudit.reading.grid import Grid
from annotaudit.table import Dataset

_LARGEST_READ = 20_000_000


def files_beside(sheet: Path) -> list[Path]:
    """Those that may be sheets, by their names."""
    return [
        path
        for path in sorted(sheet.parent.iterdir())
        if path.suffix.lower() in SHEET_SUFFIXES
        and not path.name.startswith((".", "~$"))
        and not path.name.endswith(layout.DESIGN_SUFFIX)
        and path.name != sheet.name
    ]


def filled_sheets(paths: Iterable[Path], dataset: Dataset) -> Iterator[Path]:
    for path in paths:
        with suppress(OSError, AnnotauditError):
            if path.is_file() and path.stat().st_size < _LARGEST_READ:
                grids = [grid for grid in read_file(path) if layout.is_ours(grid)]
                if any(_answers_for(grid, dataset) for grid in grids):
                    yield path


def _answers_for(sheet: Grid, dataset: Dataset) -> bool:
    """Two datasets often share ids, so the texts and the labels must be this one's too."""
    aliases = read_aliases(dataset.study)
    if not sheet.is_export:
        Items(dataset, ()).of(sheet, [task.name for task in dataset.tasks])
    # A few changed texts are for the command to report, and no reason to leave the sheet out.
    study = dataset.study.model_copy(update={"allow_edited_text": True})
    cells = filled_cells(layout.without_asides(sheet), dataset.tasks, study, aliases)
    parsers = {t.name: AnswerParser(layout.answers_to(t.labels), aliases) for t in dataset.tasks}
    found = [cell for cell in cells if cell.row is not None]
    is_answered = any(parsers[cell.task].match(cell.raw) is not None for cell in found)
    return is_answered and len(found) > len(cells) / 2
