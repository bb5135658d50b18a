"""Of a large table, only the columns with few values are held, as codes."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import chain

import numpy as np
import polars as pl

from annotaudit.columns import Column, Columns, stacked
from annotaudit.columns.column import PART_ROWS
from annotaudit.reading.formats.file import File
from annotaudit.reading.grid import FEW, RAW, is_coded

# Below these, reading the texts again would cost more time than their room is worth.
MOST_HELD_ROWS = 1_200_000
MOST_HELD_BYTES = 500_000_000
HEAD_ROWS = 200
_PART_BYTES = 16_000_000
_LONGEST_HELD = 100
_FEW_VALUES = 32
_MOST_UNUSUAL_BYTES = 100_000
_N_SLOTS = 1 << 12


def is_large(file: File, n_rows: float, n_bytes: float) -> bool:
    return n_rows * file.n_alike > MOST_HELD_ROWS or n_bytes * file.n_alike > MOST_HELD_BYTES


def part_rows(n_bytes: float) -> int:
    """For a column whose cells have this size."""
    return int(min(PART_ROWS, _PART_BYTES // n_bytes + 1))


def coders(head: pl.DataFrame, *, is_large: bool) -> dict[str, "Coder"]:
    """For each column to hold as codes."""
    found = {}
    for cells in head.cast(pl.String):
        values = cells.drop_nulls().unique().sort()
        is_long = is_large and (values.str.len_bytes() > _LONGEST_HELD).any()
        if len(values) <= len(cells) / 2 and not is_long:
            found[cells.name] = Coder(
                values, FEW if is_large and len(values) <= _FEW_VALUES else RAW
            )
    return found


class Coder:
    """Looking a column's usual values up by their hashes is three times as fast as a cast."""

    def __init__(self, usual: pl.Series, dtype: pl.DataType) -> None:
        self._usual = _cast(usual, dtype)  # they keep their numbers for as long as they live
        hashes, numbers = usual.hash().to_numpy(), self._usual.to_physical().to_numpy()
        # No hash that falls in an empty slot equals what that holds.
        self._hashes = np.arange(1, _N_SLOTS + 1, dtype=np.uint64)
        self._numbers = np.zeros(_N_SLOTS, numbers.dtype)
        self._hashes[hashes % _N_SLOTS], self._numbers[hashes % _N_SLOTS] = hashes, numbers

    def codes(self, cells: pl.Series) -> pl.Series | None:
        """None where the column turns out to hold texts."""
        hashes, dtype = cells.hash().to_numpy(), self._usual.dtype
        slots = (hashes & _N_SLOTS - 1).view(np.int64)
        is_usual = self._hashes.take(slots) == hashes
        found = pl.Series(cells.name, self._numbers.take(slots))
        n_unusual = np.count_nonzero(~is_usual)
        if n_unusual:
            found = found.zip_with(pl.Series(is_usual), found.clear(len(found)))
        if n_unusual > cells.null_count():
            rows = np.flatnonzero(~is_usual & cells.is_not_null().to_numpy())
            if (others := cells.gather(rows)).unique().str.len_bytes().sum() > _MOST_UNUSUAL_BYTES:
                return None
            if (others := _cast(others, dtype)).dtype != dtype:
                return cells.cast(RAW)
            found = found.scatter(rows, others.to_physical())
        return found.cat.to(dtype)


def _cast(cells: pl.Series, dtype: pl.DataType) -> pl.Series:
    with suppress(pl.exceptions.PolarsError):  # the small dictionary is full
        return cells.cast(dtype)
    return cells.cast(RAW)


def put_together(parts: Sequence[pl.Series]) -> Column:
    is_mixed = any(one.dtype != parts[0].dtype for one in parts)
    return Column.of(pl.concat(one.cast(RAW) if is_mixed else one for one in parts))


def from_blocks(
    file: File, blocks: Iterable[pl.DataFrame], head: pl.DataFrame, *, is_large: bool
) -> Columns:
    """For a file that cannot be read by row. If it is large, its texts go to one that can."""
    usual = coders(head, is_large=is_large)
    parts: dict[str, list[Column]] = {name: [] for name in head.columns}
    for cells in chain.from_iterable(blocks):
        if cells.name in usual and (codes := usual[cells.name].codes(cells)) is not None:
            parts[cells.name].append(Column.of(codes))
        else:
            parts[cells.name].append(
                file.spill.keep(cells, file.name) if is_large else Column.of(cells)
            )
    table = Columns.of(
        put_together([one.whole() for one in own])
        if all(map(is_coded, own))
        else stacked([one.as_text() for one in own])
        for own in parts.values()
    )
    return table if is_large else Columns(table.whole().rechunk())
