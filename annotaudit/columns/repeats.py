"""Find and number repeated keys, with little memory where few repeat."""

from collections.abc import Iterable

import numpy as np
import polars as pl

from annotaudit.columns.column import Column
from annotaudit.stats.arrays import Bools, Ints

_ODD = np.uint64(0x9E3779B97F4A7C15)


def repeated(numbers: Ints) -> Ints:
    """Each further copy of a number. It sorts them in place."""
    numbers.sort()
    return numbers[1:][numbers[1:] == numbers[:-1]]


def numbered(n_rows: int, suspects: Ints, keys: pl.Series) -> tuple[Bools, Ints]:
    """Whether each row is the first with its key, and its number among those first ones.

    Only the rows `suspects`, which are ascending and have these `keys`, can share one.
    """
    indexed = keys.to_frame("key").with_row_index()
    firsts = suspects[indexed.select(pl.col("index").min().over("key")).to_series().to_numpy()]
    is_first = np.ones(n_rows, dtype=bool)
    is_first[suspects] = firsts == suspects
    numbers = np.cumsum(is_first, dtype=np.int32)
    numbers -= 1
    numbers[suspects] = numbers[firsts]
    return is_first, numbers


def hashes(columns: Iterable[Column]) -> Ints:
    """Of each row. Sorting these takes a fraction of the time and memory of a hash table."""
    first, *others = columns
    found = first.values(pl.Series.hash, np.uint64)
    for column in others:
        found *= _ODD
        found += column.values(pl.Series.hash, np.uint64)
    return found


def n_distinct(numbers: Ints) -> int:
    return len(numbers) - len(repeated(numbers))


def has_repeats(ids: Column) -> bool:
    return n_distinct(hashes([ids])) < len(ids)


def rows_that_may_repeat(ids: Column) -> Ints:
    """Those whose hash another row has too."""
    again = repeated(hashes([ids]))
    if len(again) > len(ids) / 4:
        return np.arange(len(ids))
    known = pl.Series(again).implode()
    return (
        ids.where(lambda cells: cells.hash().is_in(known)) if len(again) else np.zeros(0, np.intp)
    )
