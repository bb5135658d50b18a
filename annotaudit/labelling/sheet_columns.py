"""The columns of a sheet for people, and the code by which each row finds its way back.

The code names the sheet's purpose, its design and the item. So a sheet may be renamed or saved
in another format, a spreadsheet may turn the id 007 into 7, and reviewed labels stay recognisable
with no other file.
"""

from collections.abc import Callable, Iterable
from hashlib import blake2b
from itertools import chain, count
from pathlib import Path
from typing import Final, Literal

import polars as pl

from annotaudit.errors import listed
from annotaudit.reading.grid import Grid
from annotaudit.reading.names import describes_an_answer
from annotaudit.spelling import name_key

Purpose = Literal["sample", "repair", "again"]
"""`repair` is a review. `again` holds a sample's skipped items, or those for a second look."""

CODE = "sheet"
CODE_PATTERN = r"^(sample|repair|again)-([0-9a-f]{8})-([0-9a-f]{10})$"
TASK = "task"
TIMES = "times"
OWN_COLUMNS = (CODE, TASK, TIMES)
ROW = "row"
PEOPLE = ("human_1", "human_2")
# Nothing in this name says "human", so the column cannot become a reference by accident.
REVIEW: Final = "repair"
LABEL_PREFIXES = ("human_", REVIEW)
SETTLED = "human_settled"
UNLABELLABLE = "unlabellable"
# The endings of a person's two columns that hold no labels.
NOTE, SKIP = "_side_note", "_skip_status"
SPREADSHEETS = (".csv", ".tsv", ".xlsx")
SUFFIXES = (*SPREADSHEETS, ".json")
DESIGN_SUFFIX = ".design.json"
SHEETS = {"sample": "to-label.csv", REVIEW: "to-repair.csv", "again": "second-look.csv"}
SKIPPED_SHEET, ROUNDS_SHEET = "skipped.csv", "until-pass.csv"
_CODED_SHARE = 0.9


def answers_to(labels: Iterable[str], purpose: str = "sample") -> tuple[str, ...]:
    """What people are offered. A review corrects labels, and takes no item out of a sample."""
    return tuple(dict.fromkeys([*labels, *[UNLABELLABLE] * (purpose != REVIEW)]))


def fingerprints(keys: Iterable[str]) -> list[str]:
    return [blake2b(key.encode(), digest_size=5).hexdigest() for key in keys]


def code_parts(sheet: Grid) -> pl.DataFrame:
    """Each row's purpose, design id and fingerprint. Null where somebody added the row."""
    codes = sheet.text(sheet.find(CODE) or "").str.strip_chars()
    return codes.str.extract_groups(CODE_PATTERN).struct.unnest()


def is_ours(sheet: Grid) -> bool:
    """Whether `sample` wrote this, as opposed to a dataset that a sheet was merged into."""
    n_coded = code_parts(sheet).to_series().count() if sheet.find(CODE) else 0
    return n_coded >= max(_CODED_SHARE * sheet.height, 1)


def person_and_task(column: str, tasks: Iterable[str]) -> tuple[str, str | None]:
    """Whose labels a column would hold, and for which task if its name ends in one."""
    key = name_key(column)
    for task in sorted(tasks, key=len, reverse=True):
        if key.endswith(f"_{name_key(task)}"):
            return key.removesuffix(f"_{name_key(task)}"), task
    # A sheet for several tasks, read with fewer.
    for person in PEOPLE:
        if key.startswith(f"{person}_") and not describes_an_answer(column):
            return person, key.removeprefix(f"{person}_")
    return column, None


def answer_columns(columns: Iterable[str]) -> list[str]:
    """A note may well be a label's name, and must not be read as one."""
    return [name for name in columns if not name.endswith((NOTE, SKIP))]


def drop_merged_review(sheet: Grid) -> None:
    """A review that was merged into the data must not become a part of the reference there."""
    if not (column := sheet.find(CODE)):
        return
    is_review = sheet.text(column).str.contains("^repair-[0-9a-f]{8}-").fill_null(False)
    merged = [name for name in sheet.columns if name.split("_")[0] == REVIEW]
    # The rounds of --until-pass have their reviews in a person's column.
    mixed = [name for name in sheet.columns if name.startswith("human_") and not merged]
    if is_review.any() and (merged or mixed):
        kept = sheet.frame.drop(merged)
        sheet.frame = kept.with_columns(pl.when(~is_review).then(name) for name in mixed)
        sheet.notes.append(
            f"{sheet.name}: left out {'the reviewed rows of ' * bool(mixed)}"
            f"{listed(merged or mixed)}, since likely misses are no sample. To export those "
            "labels, pass the review sheet as a file of its own."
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
