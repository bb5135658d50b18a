"""A sample of the checked and the unchecked rows, which is enough to tell the two apart."""

from copy import deepcopy
from typing import NamedTuple

import numpy as np
import polars as pl

from annotaudit.columns import Column
from annotaudit.stats.arrays import Bools, Floats, Ints

_MOST_CHECKED, _MOST_UNCHECKED = 2000, 4000
_NOTHING = ["", "false", "no", "0", "0.0", "-1", "-", "none", "null", "na", "n/a", "nan", "model"]
_STRAY_SHARE = 0.1


class Rows(NamedTuple):
    """Every array has an entry per item."""

    columns: list[Column]
    checked: Bools
    strata: Ints
    """What the models' labels already explain of the choice."""


class Pool(NamedTuple):
    columns: list[pl.Series]
    checked: Bools
    chances: Floats
    """Of being checked, if that is random within strata."""


def _drawn(rows: Rows, among: Bools, rng: np.random.Generator) -> Ints:
    def some(chosen: Bools, most: int) -> Ints:
        found = pl.Series(chosen).arg_true().to_numpy()
        return found if len(found) <= most else rng.choice(found, most, replace=False)

    checked = some(among & rows.checked, _MOST_CHECKED)
    return np.concatenate([checked, some(among & ~rows.checked, _MOST_UNCHECKED)])


def prefetch(rows: Rows, among: Bools, rng: np.random.Generator, n_pools: int) -> None:
    """One pass over a file gets the rows of the next pools, if they are drawn among these."""
    if unread := [one for one in rows.columns if one.held is None and one.dtype == pl.String]:
        ahead = deepcopy(rng)
        wanted = np.concatenate([_drawn(rows, among, ahead) for _ in range(n_pools)])
        for column in unread:
            column.gather(wanted)


def pool_of(rows: Rows, among: Bools, rng: np.random.Generator) -> Pool:
    """Without the strata that are checked in full or not at all, which tell nothing."""
    kept = _drawn(rows, among, rng)
    strata = rows.strata[kept]
    chances = np.bincount(strata, rows.checked[kept])[strata] / np.bincount(strata)[strata]
    telling = (chances > 0) & (chances < 1)
    kept = kept[telling]
    return Pool([one.gather(kept) for one in rows.columns], rows.checked[kept], chances[telling])


def filled_by_checking(pool: Pool, n_checked: int, n_rows: int, is_stated: bool) -> list[str]:
    """Columns that record the checking itself, such as a rater's note or a 'done' flag.

    In a sample that is stated to be random, so does a column that only marks it, such as a split.
    """
    found = []
    for column in (one for one in pool.columns if one.dtype == pl.String):
        values = column.str.head(20).str.strip_chars().str.to_lowercase().fill_null("")
        own, others = values.filter(pool.checked), values.filter(~pool.checked)
        n_own, n_others = (
            int((~part.is_in(_NOTHING)).sum()) / max(len(part), 1) * n
            for part, n in ((own, n_checked), (others, n_rows - n_checked))
        )
        is_marker = others.n_unique() == 1 or column.name.casefold() == "split"
        if n_others < _STRAY_SHARE * n_own or (
            is_stated and is_marker and not own.is_in(others.implode()).any()
        ):
            found.append(column.name)
    return found
