"""The formula's columns, which are read as text, with the types that pandas would give them."""

from collections.abc import Collection

import polars as pl

from annotaudit.checks.measures.dates import as_dates, as_years
from annotaudit.checks.regression.limits import Refusal
from annotaudit.errors import listed
from annotaudit.study.formula import MOST_TERMS

# Among words, these are values like any other: NA may be North America.
_NO_NUMBER = ["na", "n/a", "nan", "null", "none", "#n/a", "<na>", "."]
_FEW_VALUES = 10


def typed(text: pl.Series, missing: Collection[str], notes: list[str]) -> pl.Series:
    """Whole numbers, numbers, true and false, or words. Null where the value is missing."""
    numbers = text.cast(pl.Float64, strict=False)
    words = text.filter(numbers.is_null()).drop_nulls().unique().sort()
    folded = words.str.to_lowercase()
    blanks = words.filter(folded.is_in([one.lower() for one in missing]))
    strays = words.filter(~folded.is_in(_NO_NUMBER) & ~words.is_in(blanks.implode()))
    if strays.is_empty():
        whole = text.cast(pl.Int64, strict=False)
        numbers = numbers.set(~numbers.is_finite().fill_null(True), None)
        return whole if whole.count() == numbers.count() else numbers
    if set(strays.str.to_lowercase()) <= {"true", "false"} and not numbers.count():
        return text.str.to_lowercase().replace_strict({"true": True, "false": False}, default=None)
    text = text.set(text.is_in(blanks.implode()).fill_null(False), None)
    if len(words) > MOST_TERMS / 2 and (dates := as_dates(text)) is not None:
        notes.append(f"The dates in '{text.name}' count in years.")
        return as_years(dates).alias(text.name)
    if numbers.n_unique() > max(len(strays), _FEW_VALUES):
        raise Refusal(
            f"Column '{text.name}' holds both numbers and words. Mend the words, or name those "
            "that mean no value with --missing.",
            f"They are {listed(strays, 5)}.",
        )
    return text
