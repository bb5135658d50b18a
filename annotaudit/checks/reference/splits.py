"""The ways in which a column can tell checked rows from others: a range, a value or a word."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import polars as pl

from annotaudit.checks.reference.pool import Pool
from annotaudit.stats.arrays import Bools, Floats
from annotaudit.stats.telling_apart import oddest_range, surprises
from annotaudit.table import ITEM

POSITION, CONFIDENCE = "__position__", "__confidence__"

_SUBJECTS = {POSITION: "row number", ITEM: "id", CONFIDENCE: "gap between the scores"}
_LONGEST_READ = 5000
_LONGEST_QUOTE = 40
_MOST_CATEGORIES = 100
_FEWEST_ROWS = 3
_NEARLY_ALL = 0.9
_N_BETWEEN = 17
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}"
_WORD = rf"[\p{{L}}\p{{M}}--{_UNSPACED}]+|\d+|\S"
_ORDERS = {
    "number": pl.first().cast(pl.Float64, strict=False).fill_nan(None),
    "date": pl.first().str.head(10).str.to_date("%Y-%m-%d", strict=False).cast(pl.Float64),
    "length": pl.first().str.head(_LONGEST_READ).str.count_matches(" ", literal=True) + 1,
    "serial": pl.first().str.extract(r"(\d+)\D*$").cast(pl.Float64, strict=False),
}


class Side(NamedTuple):
    """Goes after "rows": the clause, and then the data's own value, if it quotes one."""

    clause: str
    quote: str = ""


class Split(NamedTuple):
    surprise: float
    """Allowing for the other splits of its kind in its column."""
    column: str
    holds: Callable[[pl.Series], Bools]
    inside: Side
    outside: Side


def splits_of(column: pl.Series, pool: Pool) -> Iterator[Split]:
    """The most surprising split of each kind. `column` is the pool's."""
    subject = "whose " + _SUBJECTS.get(column.name, f"'{column.name}'")
    n_values, is_text = column.n_unique(), column.dtype == pl.String
    if n_values < 2:
        return
    kinds = ("number", "date", "serial" if column.name == ITEM else "length")
    ordered = (
        k
        for k in kinds[: 3 if is_text else 1]
        if _is_of_kind(column.drop_nulls().gather_every(_N_BETWEEN), k)
    )
    kind = next(ordered, None)
    is_category = is_text and n_values <= _MOST_CATEGORIES
    if kind and not (is_category and kind == "length"):
        yield _range(
            column, kind, subject + " has a length in words that" * (kind == "length"), pool
        )
    if is_text and n_values < _NEARLY_ALL * len(column):
        yield from _token(column, subject, pool, is_whole=True)
    if is_text and not is_category and kind not in ("number", "date"):
        yield from _token(column, subject, pool, is_whole=False)


def _in_order(column: pl.Series, kind: str) -> pl.Series:
    return column.to_frame().select(_ORDERS[kind]).to_series().cast(pl.Float64)


def _is_of_kind(values: pl.Series, kind: str) -> bool:
    return _in_order(values, kind).count() >= _NEARLY_ALL * len(values)


def _range(column: pl.Series, kind: str, subject: str, pool: Pool) -> Split:
    def values(cells: pl.Series) -> Floats:
        return _in_order(cells, kind).fill_null(-np.inf).to_numpy()

    def shown(value: float) -> str:
        if kind == "date":
            return str(np.datetime64(int(value), "D"))
        return f"{value:,.0f}" if column.name == POSITION else f"{value:.10g}"

    own = values(column)
    surprise, low, high = oddest_range(own, pool.checked, pool.chances)
    within = (own >= low) & (own < high)
    first, last = own[within].min(initial=np.inf), own[within].max(initial=-np.inf)
    before = own[own < low].max(initial=-np.inf)
    if not np.isfinite(last):
        inside, outside, edge = "is blank", "is filled", ""
    elif high == np.inf and not np.isfinite(before):
        inside, outside, edge = "is filled", "is blank", ""
    elif high == np.inf:
        inside, outside, edge = "is over", "is at most", shown(before)
    elif not np.isfinite(before):
        inside, outside, edge = "is at most", "is over", shown(last)
    else:
        inside, outside, edge = "is between", "is not between", f"{shown(first)} and {shown(last)}"
    sides = (
        Side(f"{subject} {words} {edge}")
        if column.name == POSITION
        else Side(f"{subject} {words}", edge)
        for words in (inside, outside)
    )
    return Split(
        surprise, column.name, lambda cells: ((v := values(cells)) >= low) & (v < high), *sides
    )


def _tokens(cells: pl.Series, is_whole: bool) -> pl.Series:
    text = cells.str.head(_LONGEST_READ).str.strip_chars().str.to_lowercase().fill_null("")
    return text if is_whole else text.str.extract_all(_WORD)


def _token(column: pl.Series, subject: str, pool: Pool, *, is_whole: bool) -> Iterator[Split]:
    rows = pl.DataFrame(
        {"token": _tokens(column, is_whole), "checked": pool.checked, "chance": pool.chances}
    )
    if not is_whole:
        rows = rows.with_columns(pl.col("token").list.unique()).explode("token").drop_nulls()
    counted = rows.group_by("token").agg(pl.len(), pl.col("checked", "chance").sum())
    counted = counted.filter(pl.col("len") >= _FEWEST_ROWS).sort("token")
    if not counted.height:
        return
    sizes, n_checked, n_expected = counted.drop("token").cast(pl.Float64).to_numpy().T
    found = surprises(sizes, n_checked, n_expected, (len(column), int(pool.checked.sum())))
    token: str = counted["token"][int(found.argmax())]

    def holds(cells: pl.Series) -> Bools:
        if is_whole:
            return (_tokens(cells, True) == token).to_numpy()
        # Splitting into words is slow, so only the rows that may have this one are split.
        may = _tokens(cells, True).str.contains(token, literal=True)
        has = _tokens(cells.filter(may), False).list.contains(token)
        return may.scatter(may.arg_true(), has).to_numpy()

    typed = column.filter(holds(column))[0].strip() if token and is_whole else token
    quote = f"'{typed[:_LONGEST_QUOTE]}'" if token else "blank"
    verbs = ("is", "is not") if is_whole else ("has", "lacks")
    sides = (Side(f"{subject} {verb}", quote) for verb in verbs)
    yield Split(float(found.max() - np.log(len(found))), column.name, holds, *sides)
