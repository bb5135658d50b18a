"""Files that annotaudit wrote, which a folder or a glob must not take for data."""

import re
from contextlib import suppress
from pathlib import Path

import polars as pl

from annotaudit.files import is_untouched, not_ours
from annotaudit.resources import bundled
from annotaudit.store.layout import RECORD
from annotaudit.tabular import export_layout

_REPORT = (
    "result.json",
    "report.html",
    "card.md",
    "study.toml",
    "croissant.json",
    "errors.csv",
    "history.json",
    "methods.md",
    "tables.tex",
)
_CUT_IN_ITS_HEADER = re.compile(rb"(item.(task.)?label.score_[^\r\n]*)?")
_LARGEST_WORKBOOK = 50_000_000


def is_in_a_report(file: Path) -> bool:
    is_part = file.name in _REPORT or file.suffix == ".png"
    return (is_part and _is_a_report(file.parent)) or file.name.endswith(".design.json")


def is_derived(file: Path) -> bool:
    """Exported labels, a score file, or the demo's data beside its report."""
    for folder in file.parents[:3]:
        if _is_a_report(folder):
            originals = bundled("sample_data").rglob(re.sub(r"[\[\]*?]", "_", file.name))
            if any(own.stat().st_size == file.stat().st_size for own in originals):
                return True
    columns, is_for_label_studio = _columns(file), False
    # A sheet as tasks to import. Their export has annotations.
    with suppress(OSError), file.open("rb") as start:
        is_for_label_studio = (
            "sheet" in columns and start.read(10) == b'[{"data":{' and "annotations" not in columns
        )
    return is_for_label_studio or {RECORD, "item"} <= columns or bool(export_layout(columns))


def unless_scores(file: Path) -> str | None:
    """The guard's objection to putting scores in this file's place."""
    with suppress(OSError), file.open("rb") as start:
        if _CUT_IN_ITS_HEADER.fullmatch(start.read(10_000)):
            return None
    is_ours = {RECORD, "item"} <= _columns(file) or is_untouched(file)
    return None if is_ours else not_ours(file)


def is_only_a_report(folder: Path) -> bool:
    files = (file for file in folder.rglob("*") if file.is_file())
    return _is_a_report(folder) and all(is_in_a_report(own) or is_derived(own) for own in files)


def _is_a_report(folder: Path) -> bool:
    with suppress(OSError, ValueError), (folder / "result.json").open("rb") as result:
        return (folder / "report.html").exists() or b'"verdict"' in result.read(1000)
    return False


def _columns(file: Path) -> set[str]:
    """Without reading the rows. A file that cannot be opened is for its reader to report."""
    with suppress(Exception):
        if file.suffix.lower() == ".parquet":
            with file.open("rb") as source:
                return set(pl.read_parquet_schema(source))
        if file.suffix.lower() == ".xlsx" and file.stat().st_size < _LARGEST_WORKBOOK:
            from annotaudit.reading.formats.workbook import first_row

            return first_row(file, "items")
        with file.open(encoding="utf-8-sig", errors="replace") as text:
            line = text.readline(1 << 18)
        if line[:1] in "[{":
            return set(re.findall(r'"([^"\\]{1,200})": ?', line.partition("},{")[0]))
        return {name.strip('" \n') for name in re.split("[,;\t]", line)}
    return set()
