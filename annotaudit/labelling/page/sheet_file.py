"""The sheet on disk, which other tabs, other people and spreadsheets may change at any time."""

import os
import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from hashlib import blake2b
from pathlib import Path

import polars as pl

from annotaudit.columns import Columns
from annotaudit.errors import AnnotauditError
from annotaudit.files import sole_writer, write_files
from annotaudit.labelling import sheet_columns as layout
from annotaudit.labelling.blank_sheet import BlankSheet, sheet_files, spreadsheet
from annotaudit.reading.formats import read_file
from annotaudit.reading.grid import Grid
from annotaudit.schema.design import Design
from annotaudit.tabular import unguarded


class SheetFile:
    """Each answer rewrites the whole file, so that it is a complete sheet at every moment."""

    def __init__(self, path: Path) -> None:
        self.path, self.version = path, ""
        self.has_rounds = False
        """From --until-pass, whose samples and reviews people must not tell apart."""
        self._content = b""
        self._threads = threading.Lock()
        self.grid = Grid(str(path), path.stem, "CSV", Columns(pl.DataFrame()))

    @contextmanager
    def locked(self) -> Iterator[None]:
        target = self.path.resolve()
        with self._threads, sole_writer(target.parent, [target.name]):
            yield

    def reload(self) -> bool:
        """Whether somebody else has changed the file. One that was deleted is written again."""
        try:
            content = self.path.read_bytes()
        except OSError as error:
            if not (self._content and isinstance(error, FileNotFoundError)):
                raise AnnotauditError(f"Cannot read {self.path}: {error.strerror}.") from None
            self._store(content := self._content)
        if content == self._content and content:
            return False
        self.grid = self._read()
        self._remember(content)
        return True

    def start(self, sheet: BlankSheet, design: Design | None) -> bool:
        """False if somebody else has just done so."""
        with self.locked():
            if is_first := not self.path.exists():
                write_files(sheet_files(sheet, design, self.path))
            self.reload()
        return is_first

    def write(self, rows: pl.DataFrame, choices: Mapping[str, tuple[str, ...]]) -> None:
        self._store(spreadsheet(rows, choices, self.path))
        self.grid = replace(self.grid, cells=Columns(rows))

    def origin(self) -> tuple[str, str]:
        """The sheet's purpose, and the id of its design."""
        purpose, design_id, _ = layout.code_parts(self.grid).drop_nulls().row(0)
        return "sample" if self.has_rounds else purpose, design_id

    def _store(self, content: bytes) -> None:
        target = self.path.resolve()
        write_files({target: content})
        # The new name outlasts a power cut only once its folder is on the disk too.
        with suppress(OSError):
            folder = os.open(target.parent, os.O_RDONLY)
            try:
                os.fsync(folder)
            finally:
                os.close(folder)
        self._remember(content)

    def _remember(self, content: bytes) -> None:
        self._content, self.version = content, blake2b(content, digest_size=8).hexdigest()

    def _read(self) -> Grid:
        grids = list(read_file(self.path))
        if not grids or grids[0].is_export or not layout.is_ours(grids[0]):
            raise AnnotauditError(
                f"{self.path} is no sheet from `label` or `sample`, or has lost its "
                f"'{layout.CODE}' column, so it was left as it is. Restore it, or choose another "
                "name with -o."
            )
        grid, rows = grids[0], grids[0].frame.cast(pl.String)
        if len(grids) > 1 or (grid.format == "Excel" and _has_other_worksheets(self.path)):
            raise AnnotauditError(
                f"{self.path} has other worksheets, which saving an answer would drop. Move them "
                "to a file of their own."
            )
        if grid.format != "Excel":
            names = unguarded(pl.Series(rows.columns))
            rows = pl.DataFrame(dict(zip(names, map(unguarded, rows), strict=True)))
        grid = replace(grid, cells=Columns(rows))
        grid.respell(layout.OWN_COLUMNS)
        return grid


def stamp_of(paths: Iterable[Path]) -> str:
    """Changes when one of the files does, though none is read."""
    stamp = blake2b(digest_size=8)
    for path in paths:
        with suppress(OSError):
            stat = path.stat()
            stamp.update(repr((path, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)).encode())
    return stamp.hexdigest()


def _has_other_worksheets(path: Path) -> bool:
    import fastexcel

    book = fastexcel.read_excel(path.read_bytes())
    tabs = (book.load_sheet(name, header_row=None) for name in book.sheet_names)
    return sum(tab.visible == "visible" and tab.width > 0 for tab in tabs) > 1
