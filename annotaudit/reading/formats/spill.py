"""A temporary file for texts whose own file cannot be read by row."""

import os
import weakref
from functools import cached_property, partial
from tempfile import TemporaryFile, gettempdir
from threading import Lock
from typing import IO

import polars as pl

from annotaudit.columns import Column, Part
from annotaudit.errors import AnnotauditError

_COMPACT = pl.CompatLevel.oldest()


class Spill:
    """The file has no name, so it goes with the process, however that ends."""

    def __init__(self) -> None:
        self._lock = Lock()

    @cached_property
    def _file(self) -> IO[bytes]:
        file = TemporaryFile(buffering=0)  # noqa: SIM115
        weakref.finalize(self, file.close)
        return file

    def keep(self, cells: pl.Series, source: str) -> Column:
        try:
            with self._lock:
                start = self._file.seek(0, os.SEEK_END)
                cells.to_frame().write_ipc(
                    self._file, compression="uncompressed", compat_level=_COMPACT
                )
                size = self._file.seek(0, os.SEEK_END) - start
        except (OSError, pl.exceptions.PolarsError):
            raise AnnotauditError(
                f"{gettempdir()} has no room for a copy of the texts of {source}. Free some, "
                "set TMPDIR to another folder, or save the data as Parquet, which needs no copy."
            ) from None
        return Column(cells.name, cells.dtype, [Part(len(cells), partial(self._read, start, size))])

    def _read(self, start: int, size: int) -> pl.Series:
        with self._lock:
            self._file.seek(start)
            content = self._file.read(size)
        return pl.read_ipc(content).to_series()
