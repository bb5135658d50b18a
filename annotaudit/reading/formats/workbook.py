"""Excel and OpenDocument workbooks."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import IO

import polars as pl

from annotaudit.errors import AnnotauditError, listed
from annotaudit.reading import limits
from annotaudit.reading.formats import archives
from annotaudit.reading.formats.file import File
from annotaudit.reading.grid import Grid, header_position, no_rows, text_grid
from annotaudit.reading.names import column_role, id_rank

_OLD_EXCEL = b"\xd0\xcf\x11\xe0"
_FILLED_CELL = r'<(?:[a-z0-9]+:)?c (?:[^<>]* )?r="[A-Z]{1,3}[0-9]{1,9}"(?:[^<>]*[^<>/])?>'
# Beyond column R or row 1,099,999.
_FAR_CELL = r'r="(?:[S-Z][0-9]|[A-Z]{2}|[A-Z](?:[0-9]{8}|[2-9][0-9]{6}|1[1-9][0-9]{5}))'
_CELLS_IN_THE_BOX = 18 * 1_099_999
_ALWAYS_SCANNED = 100_000_000
_MOST_BYTES_A_CELL = 200


def recognises(file: File) -> bool:
    parts = {"xl/workbook.xml", "xl/workbook.bin", "content.xml"}
    return file.head(4) == _OLD_EXCEL or not parts.isdisjoint(archives.member_names(file))


def read(file: File) -> list[Grid]:
    """The worksheets that hold the data: those with the most item and annotator columns."""
    _check_extent(file)
    tabs = dict(_tables(file))
    if not tabs:
        raise no_rows(file.name)
    joinable = [name for name, grid in tabs.items() if all(_promise(grid))]
    best = max(tabs, key=lambda name: _promise(tabs[name]))
    chosen = [name for name in tabs if name in joinable or tabs[name].columns == tabs[best].columns]
    if len(chosen) > 1:
        for name in chosen:
            tabs[name].name, tabs[name].stem = f"{file.name} [{name}]", name
    if others := [name for name in tabs if name not in chosen]:
        tabs[best].notes.append(
            f"{file.name}: read worksheet {listed(chosen)} and left out {listed(others)}. "
            "To read another, save it as a file of its own."
        )
    return [tabs[name] for name in chosen]


def first_row(path: Path, worksheet: str) -> set[str]:
    """Empty if there is no such worksheet."""
    import fastexcel

    book = fastexcel.read_excel(path.read_bytes())
    if book.sheet_names[:1] != [worksheet]:
        return set()
    _check_extent(File(path, str(path), path.parent / ".unused"))
    return {column.name for column in book.load_sheet(0, n_rows=0).available_columns()}


def _promise(grid: Grid) -> tuple[bool, bool, int]:
    has_id = any(id_rank(column) is not None for column in grid.columns)
    has_roles = any(column_role(column) for column in grid.columns)
    return has_id, has_roles, grid.height * grid.frame.width


def _tables(file: File) -> Iterator[tuple[str, Grid]]:
    import fastexcel

    try:
        book = fastexcel.read_excel(file.path.read_bytes())
        tabs = [
            book.load_sheet(name, header_row=None, dtypes="string") for name in book.sheet_names
        ]
        visible = [tab for tab in tabs if tab.visible == "visible"]
        frames = {tab.name: tab.to_polars() for tab in visible or tabs if tab.width}
    except BaseException as error:
        # A panic in the Rust reader is a BaseException with no class to import.
        is_panic = type(error).__name__ == "PanicException"
        if not is_panic and not isinstance(error, fastexcel.FastExcelError):
            raise
        raise AnnotauditError(
            f"Cannot open the workbook {file.name}: it is damaged or locked with a password. "
            "Save it again as .xlsx or CSV."
        ) from None
    for name, frame in frames.items():
        rows = frame.head(200).rows()
        at = header_position(rows)
        if at is not None:
            grid = text_grid(file.name, file.stem, "Excel", rows[at], frame.slice(at + 1))
            if grid.height:
                yield name, grid


def _check_extent(file: File) -> None:
    """The reader allocates the whole rectangle, so one far-off cell could exhaust the memory."""
    if not archives.is_zip(file):
        return
    with archives.open_zip(file) as archive:
        for member in archive.infolist():
            if "worksheets/" not in member.filename:
                continue
            # To scan a large worksheet costs a third of reading it, and its writer states its size.
            n_stated = _stated_cells(archive.open(member).read(2000))
            is_credible = _ALWAYS_SCANNED < member.file_size < n_stated * _MOST_BYTES_A_CELL
            if is_credible and n_stated <= limits.MAX_WORKBOOK_CELLS:
                continue
            if _n_cells(archive.open(member)) > limits.MAX_WORKBOOK_CELLS:
                raise AnnotauditError(
                    f"{file.name} has a worksheet that spans more than the limit of "
                    f"{limits.MAX_WORKBOOK_CELLS:,} cells. Delete stray cells far from the "
                    "table, or save it as CSV."
                )


def _stated_cells(head: bytes) -> int:
    stated = re.search(rb'dimension ref="\w+:([A-Z]{1,3})([0-9]{1,9})"', head)
    return _column_number(stated[1].decode()) * int(stated[2]) if stated else 0


def _column_number(letters: str) -> int:
    return sum((ord(letter) - 64) * 26**place for place, letter in enumerate(letters[::-1]))


def _n_cells(xml: IO[bytes]) -> int:
    """An upper bound for a worksheet within the usual box, and otherwise its true extent."""
    if not any(block.str.contains(_FAR_CELL).item() for block in _blocks(xml)):
        return _CELLS_IN_THE_BOX
    xml.seek(0)
    n_rows = n_columns = 0
    for block in _blocks(xml):
        cells = block.str.extract_all(_FILLED_CELL).explode()
        parts = cells.str.extract_groups(r'\br="([A-Z]+)([0-9]+)"').struct.unnest().drop_nulls()
        n_columns = max([n_columns, *map(_column_number, parts["1"].unique())])
        n_rows = max([n_rows, *parts["2"].cast(pl.Int64).top_k(1)])
    return n_rows * n_columns


def _blocks(xml: IO[bytes]) -> Iterator[pl.Series]:
    tail = b""
    while block := xml.read(1 << 22):
        yield pl.Series([(tail + block).decode("latin-1")])
        tail = block[-500:]
