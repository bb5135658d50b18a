"""A column's values, as the slices that a report can show."""

from itertools import pairwise

import numpy as np
import polars as pl

from annotaudit.checks.measures.dates import periods
from annotaudit.schema.measures import BLANK, OTHERS
from annotaudit.stats.arrays import Ints

_MOST_SLICES = 50
_MOST_DISTINCT_NUMBERS = 24
_N_RANGES = 5


def slice_values(column: pl.Series) -> tuple[list[str], Ints]:
    """The slices' names, and each item's slice. Many numbers become ranges, and dates periods."""
    text = column.cast(pl.String).str.strip_chars().replace("", None).alias("value")
    counts = text.drop_nulls().value_counts(name="n").sort("n", "value", descending=[True, False])
    numbers = counts["value"].cast(pl.Float64, strict=False)
    is_numeric = len(counts) > 0 and bool(numbers.is_finite().fill_null(False).all())
    if dated := periods(text):
        names = dated.names + [OTHERS] * (dated.of_item.null_count() > text.null_count())
        codes = dated.of_item.fill_null(len(dated.names))
    elif is_numeric and len(counts) > _MOST_DISTINCT_NUMBERS:
        names, codes = _ranges(text.cast(pl.Float64))
    else:
        names = sorted(counts["value"].head(_MOST_SLICES))
        if is_numeric:
            names.sort(key=float)
        positions = list(range(len(names)))
        codes = text.replace_strict(names, positions, default=len(names), return_dtype=pl.Int16)
        names += [OTHERS] * (len(counts) > _MOST_SLICES)
    of_item = np.where(text.is_null().to_numpy(), len(names), codes.fill_null(0).to_numpy())
    return names + [BLANK] * text.has_nulls(), of_item


def _ranges(numbers: pl.Series) -> tuple[list[str], pl.Series]:
    """Ranges with about equally many items, named by their lowest and highest value."""
    ordered = np.sort(numbers.drop_nulls().to_numpy())
    lowest = np.unique(ordered[np.arange(_N_RANGES) * len(ordered) // _N_RANGES])
    starts = [*np.searchsorted(ordered, lowest), len(ordered)]
    names = [
        " to ".join(dict.fromkeys(f"{ordered[at]:.12g}" for at in (start, end - 1)))
        for start, end in pairwise(starts)
    ]
    return names, pl.Series(np.searchsorted(lowest, numbers.to_numpy(), side="right") - 1)
