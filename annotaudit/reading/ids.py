"""Item ids as text."""

from collections.abc import Sequence

import polars as pl

from annotaudit.columns import Column
from annotaudit.spelling import fold
from annotaudit.tabular import unguarded

_PADDING = " \t\r\n\u00a0\u200b\u2060\u3000\ufeff"
GAP_MARKS = {"na", "n/a", "nan", "<na>", "null", "#n/a", "#nv", "\\n", "?", "-", ".", "missing"}
"""What programs and people write for no value, folded."""


def are_plain(ids: pl.Series) -> bool:
    """Whether cleaning leaves them as they are."""
    every, lengths = ids.str.join("").item(), ids.str.len_bytes()
    if every.isascii() and lengths.min() and not any(mark in every for mark in " \t\r\n."):
        return True
    cell = pl.first()
    is_ascii = cell.str.len_bytes() == cell.str.len_chars()
    endings = [cell.str.ends_with(ending) for ending in (" ", "\t", "\r", "\n", ".0", ".00")]
    is_plain = is_ascii & (cell >= "!") & ~pl.any_horizontal(endings)
    return bool(ids.to_frame().select(is_plain.all()).item())


def clean_ids(ids: pl.Series) -> pl.Series:
    """Without stray spaces, in one Unicode form, and 7 where pandas or Excel wrote 7.0."""
    if are_plain(ids):
        return ids
    ids = ids.str.strip_chars(_PADDING).str.normalize("NFC").replace("", None)
    if ids.str.contains(r"^-?[0-9]+(\.0+)?$|^(?:NA|nan|NaN|null|None)$").all():
        return ids.str.replace(r"\.0+$", "")
    return ids


def cleaned(ids: Column) -> Column:
    """They stay in their file unless some need cleaning."""
    return ids if all(ids.each(are_plain)) else Column.of(clean_ids(ids.whole()))


def is_missing(cells: pl.Series, marks: Sequence[str]) -> pl.Series:
    """Which cells hold a value of --missing, in any spelling."""
    folded = set(map(fold, marks))
    distinct = cells.drop_nulls().unique().cast(pl.String)
    short = distinct.filter(distinct.str.len_chars() <= max(map(len, folded), default=0) + 8)
    if len(short) > 10_000:  # ids
        short = short.filter(
            short.str.strip_chars().str.to_lowercase().str.replace(r"\.0+$", "").is_in(folded)
        )
    found = [cell for cell in short if fold(cell) in folded]
    is_found = cells.cast(pl.String).is_in(pl.Series(found, dtype=pl.String).implode())
    return is_found.fill_null("" in folded)


def loose_ids(ids: pl.Series) -> pl.Series:
    """Without what a spreadsheet or a typist changes: leading zeros, case, the ' before =1+1."""
    return unguarded(ids).str.replace(r"^0+([0-9]+)$", "$1").str.to_lowercase()
