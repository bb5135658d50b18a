"""Of a large table, only the columns with few values are held, as codes."""

import os
import weakref
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from tempfile import TemporaryFile, gettempdir
from threading import Lock

import numpy as np
import polars as pl

from annotaudit.columns import Column, Columns, Part, stacked
from annotaudit.columns.column import PART_ROWS
from annotaudit.errors import AnnotauditError
from annotaudit.reading.formats.file import File
from annotaudit.reading.grid import FEW, RAW

# Below these, reading the texts again would cost more time than their room is worth.
MOST_HELD_ROWS = 1_200_000
MOST_HELD_BYTES = 500_000_000
HEAD_ROWS = 200
_PART_BYTES = 16_000_000
_LONGEST_HELD = 100
_FEW_VALUES = 32
_COMPACT = pl.CompatLevel.oldest()
_N_SLOTS = 1 << 12


def is_large(file: File, n_rows: float, n_bytes: float) -> bool:
    return n_rows * file.n_alike > MOST_HELD_ROWS or n_bytes * file.n_alike > MOST_HELD_BYTES


def part_rows(n_bytes: float) -> int:
    """For a column whose cells have this size."""
    return int(min(PART_ROWS, _PART_BYTES // n_bytes + 1))


def usual_values(head: pl.DataFrame, *, is_large: bool) -> dict[str, pl.Series]:
    """Of each column to hold as codes. They keep their numbers for as long as they live."""
    found = {}
    for cells in head.cast(pl.String):
        values = cells.drop_nulls().unique().sort()
        is_long = is_large and (values.str.len_bytes() > _LONGEST_HELD).any()
        if len(values) <= len(cells) / 2 and not is_long:
            found[cells.name] = _cast(
                values, FEW if is_large and len(values) <= _FEW_VALUES else RAW
            )
    return found


def coded(block: pl.DataFrame, usual: Mapping[str, pl.Series]) -> list[pl.Series]:
    return [_coded(block[name], values) for name, values in usual.items()]


def _coded(cells: pl.Series, usual: pl.Series) -> pl.Series:
    """Looking the usual values up by their hashes is three times as fast as a cast."""
    known = usual.cast(pl.String).hash().to_numpy()
    hashes, numbers = np.zeros(_N_SLOTS, np.uint64), usual.to_physical().to_numpy()
    in_slots = np.zeros(_N_SLOTS, numbers.dtype)
    hashes[known % _N_SLOTS], in_slots[known % _N_SLOTS] = known, numbers
    own = cells.hash().to_numpy()
    slots = (own & _N_SLOTS - 1).view(np.int64)
    is_usual = pl.Series(hashes.take(slots) == own)
    found = pl.Series(cells.name, in_slots.take(slots))
    if is_usual.all():
        return found.cat.to(usual.dtype)
    rows = (~is_usual & cells.is_not_null()).arg_true()
    if (others := _cast(cells.gather(rows), usual.dtype)).dtype != usual.dtype:
        return cells.cast(RAW)
    found = found.zip_with(is_usual, found.clear(len(found)))
    return found.scatter(rows, others.to_physical()).cat.to(usual.dtype)


def _cast(cells: pl.Series, dtype: pl.DataType) -> pl.Series:
    with suppress(pl.exceptions.PolarsError):  # the small dictionary is full
        return cells.cast(dtype)
    return cells.cast(RAW)


def put_together(blocks: Sequence[Sequence[pl.Series]]) -> pl.DataFrame:
    def column(parts: Sequence[pl.Series]) -> pl.Series:
        is_mixed = any(one.dtype != parts[0].dtype for one in parts)
        return pl.concat(one.cast(RAW) if is_mixed else one for one in parts)

    return pl.DataFrame([column(parts) for parts in zip(*blocks, strict=True)])


def from_blocks(
    file: File, blocks: Iterable[pl.DataFrame], head: pl.DataFrame, *, is_large: bool
) -> Columns:
    """For a file that cannot be read by row. If it is large, its texts go to one that can."""
    usual = usual_values(head, is_large=is_large)
    parts: dict[str, list[Column]] = {name: [] for name in head.columns if name not in usual}
    held, keep = [], _Copy(file).of if is_large else Column.of
    for block in blocks:
        held.append(coded(block, usual))
        for name, own in parts.items():
            own.append(keep(block[name]))
    others = Columns.of(map(stacked, parts.values()))
    frame = pl.DataFrame([*put_together(held), *others.held])
    frame = frame[[name for name in head.columns if name in frame]]
    return Columns(frame if is_large else frame.rechunk(), others.lazy.values(), head.columns)


class _Copy:
    """A temporary file that has no name, and so goes with the process, however that ends."""

    def __init__(self, file: File) -> None:
        self._name, self._lock = file.name, Lock()
        self._file = TemporaryFile(buffering=0)  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def of(self, cells: pl.Series) -> Column:
        start = self._file.seek(0, os.SEEK_END)
        try:
            cells.to_frame().write_ipc(
                self._file, compression="uncompressed", compat_level=_COMPACT
            )
        except (OSError, pl.exceptions.PolarsError):
            raise AnnotauditError(
                f"{gettempdir()} has no room for a copy of the texts of {self._name}. Free some, "
                "set TMPDIR to another folder, or save the data as Parquet, which needs no copy."
            ) from None
        read = partial(self._read, start, self._file.seek(0, os.SEEK_END) - start)
        return Column(cells.name, cells.dtype, [Part(len(cells), read)])

    def _read(self, start: int, size: int) -> pl.Series:
        with self._lock:
            self._file.seek(start)
            content = self._file.read(size)
        return pl.read_ipc(content).to_series()
