"""Shortcuts on cells that are in memory."""

import numpy as np
import polars as pl


def possible_texts(coded: pl.Series) -> pl.Series:
    """A column of codes has no others. Its lowest and highest are found faster than them all."""
    numbers = coded.to_physical()
    low, high = (int(one) for one in (numbers.min() or 0, numbers.max() or 0))  # type: ignore[arg-type]
    if not 0 < high - low < 1000:
        return coded.unique().drop_nulls().cast(pl.String)
    between = pl.Series(coded.name, np.arange(low, high + 1), numbers.dtype)
    return between.cat.to(coded.dtype).cast(pl.String)


def copied(cells: pl.Series) -> pl.Series:
    """Rows that are taken from a column would keep all its text alive."""
    return cells + "" if cells.dtype == pl.String else cells
