"""The columns of a sheet for people, and the code by which each row finds its way back.

The code names the sheet's purpose, its design and the item. So a sheet may be renamed or saved
in another format, a spreadsheet may turn the id 007 into 7, and repair labels stay recognisable
with no other file.
"""

from collections.abc import Callable, Iterable
from dataclasses import replace
from hashlib import blake2b
from itertools import chain, count
from pathlib import Path
from typing import Literal

from annotaudit.errors import listed
from annotaudit.reading.grid import Grid

Purpose = Literal["sample", "repair", "again"]
"""`again` holds items of a sample that were skipped, or that get a second look."""

CODE = "sheet"
CODE_PATTERN = r"^(sample|repair|again)-([0-9a-f]{8})-([0-9a-f]{10})$"
TASK = "task"
TIMES = "times"
ROW = "row"
PEOPLE = ("human_1", "human_2")
# Nothing in this name says "human", so the column cannot become a reference by accident.
REPAIR = "repair"
LABEL_PREFIXES = ("human_", REPAIR)
SETTLED = "human_settled"
UNLABELLABLE = "unlabellable"
# The endings of a person's two columns that hold no labels.
NOTE, SKIP = "_side_note", "_skip_status"
DESIGN_SUFFIX = ".design.json"
SAMPLE_SHEET, REPAIR_SHEET = "to-label.csv", "to-repair.csv"
SKIPPED_SHEET, SECOND_LOOK_SHEET = "skipped.csv", "second-look.csv"
_CODED_SHARE = 0.9


def answers_to(labels: Iterable[str], purpose: str = "sample") -> tuple[str, ...]:
    """What people are offered. A review corrects labels, and takes no item out of a sample."""
    return tuple(dict.fromkeys([*labels, *[UNLABELLABLE] * (purpose != "repair")]))


def fingerprints(keys: Iterable[str]) -> list[str]:
    return [blake2b(key.encode(), digest_size=5).hexdigest() for key in keys]


def row_codes(purpose: Purpose, design_id: str, keys: Iterable[str]) -> list[str]:
    return [f"{purpose}-{design_id}-{fingerprint}" for fingerprint in fingerprints(keys)]


def is_ours(sheet: Grid) -> bool:
    """Whether `sample` wrote this, as opposed to a dataset that a sheet was merged into."""
    column = sheet.find(CODE)
    if column is None:
        return False
    is_coded = sheet.text(column).str.strip_chars().str.contains(CODE_PATTERN)
    return is_coded.sum() >= max(_CODED_SHARE * sheet.frame.height, 1)


def without_asides(sheet: Grid) -> Grid:
    """A note may well be a label's name, and must not be read as one."""
    asides = [name for name in sheet.columns if name.endswith((NOTE, SKIP))]
    return replace(sheet, frame=sheet.frame.drop(asides))


def drop_merged_repairs(sheet: Grid) -> None:
    """A repair sheet that was merged into the data must not become an annotator there."""
    column = sheet.find(CODE)
    merged = [name for name in sheet.columns if name.split("_")[0] == REPAIR]
    if column and merged and sheet.text(column).str.contains("^repair-[0-9a-f]{8}-").any():
        sheet.frame = sheet.frame.drop(merged)
        sheet.notes.append(
            f"{sheet.name}: left out {listed(merged)}, since likely misses are no sample. To "
            "export those labels, pass the repair sheet as a file of its own."
        )


def unused(path: Path, is_taken: Callable[[Path], bool]) -> Path:
    numbered = (path.with_stem(f"{path.stem}-{n}") for n in count(2))
    return next(one for one in chain([path], numbered) if not is_taken(one))


def design_files_near(inputs: Iterable[Path]) -> list[Path]:
    """Those in the inputs' folders and in the working folder."""
    folders = {folder.resolve(): folder for folder in (*(path.parent for path in inputs), Path())}
    return [
        path for folder in folders.values() for path in sorted(folder.glob(f"*{DESIGN_SUFFIX}"))
    ]
