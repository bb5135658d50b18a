"""The test of whether checked rows can be told from the others, and the parts that it finds.

The rows are split by whatever is most surprising, and each side is tested again. A part with
hardly any checked items is uncovered. The others become strata.
"""

from typing import NamedTuple

import numpy as np

from annotaudit.checks.reference.pool import Pool, Rows, pool_of
from annotaudit.checks.reference.splits import Side, Split, splits_of
from annotaudit.phrases import joined
from annotaudit.stats import rules
from annotaudit.stats.arrays import Bools, Ints
from annotaudit.stats.telling_apart import clustering
from annotaudit.table import ITEM, UNCOVERED

_MOST_SPLITS = 24
_MOST_NAMED = 3
_SLIVER = 0.1
_RANGES = ("is over", "is at most", "is between")


class Which(NamedTuple):
    """Some rows in words, as in "those whose 'month' is not 'May'"."""

    words: str
    quotes: tuple[str, ...] = ()


class Regions(NamedTuple):
    codes: Ints
    """Per item: its part, or `UNCOVERED`."""
    uncovered: Which | None
    favoured: Which | None
    """The part that was checked most, where the covered ones were checked unevenly."""


class _Part(NamedTuple):
    among: Bools
    """Its rows that the checked ones were drawn from."""
    every: Bools
    """With those that other models labelled."""
    path: tuple[Side, ...]


def find_regions(
    rows: Rows, among: Bools, level: float, rng: np.random.Generator, groups: Ints | None = None
) -> Regions | None:
    """None when nothing tells them apart. With `groups`, whole ones were checked."""
    open_parts, parts = [_Part(among, np.ones_like(among), ())], list[_Part]()
    while open_parts:
        part = open_parts.pop()
        has_room = len(parts) + len(open_parts) < _MOST_SPLITS
        sides = has_room and _split(rows, part, level, rng, groups)
        open_parts += sides or []
        parts += [] if sides else [part]
    if len(parts) == 1:
        return None

    overall = rows.checked[among].mean()
    codes, uncovered, covered = np.zeros(len(among), dtype=np.int8), [], list[_Part]()
    for part in sorted(parts, key=lambda part: -int(part.among.sum())):
        own = rows.checked[part.among]
        if own.sum() < rules.FEWEST_TO_COVER and own.mean() < rules.NEGLECTED_SHARE * overall:
            codes[part.every] = UNCOVERED
            uncovered.append(part)
        else:
            codes[part.every] = len(covered)
            covered.append(part)
    rates = [rows.checked[part.among].mean() for part in covered]
    is_uneven = max(rates) > rules.UNEVEN_RATES * min(rates)
    favoured = _which([covered[int(np.argmax(rates))]]) if is_uneven else None
    return Regions(codes, _which(uncovered) if uncovered else None, favoured)


def _split(
    rows: Rows, part: _Part, level: float, rng: np.random.Generator, groups: Ints | None
) -> list[_Part] | None:
    among = part.among if groups is None else _one_of_each(groups, rows.checked, part.among, rng)
    pool = pool_of(rows, among, rng)
    if not len(pool.checked):
        return None
    splits: list[Split] = [split for column in pool.columns for split in splits_of(column, pool)]
    best = max(splits, key=lambda split: split.surprise, default=None)
    if best is None or best.surprise < np.log(len(splits) / level):
        return None
    inside, column = part.every.copy(), next(c for c in rows.columns if c.name == best.column)
    inside[part.every] = column.filter(part.every).values(best.holds, bool)
    sides = [
        _Part(part.among & own, own, (*part.path, side))
        for own, side in ((inside, best.inside), (part.every & ~inside, best.outside))
    ]
    if not all(side.among.any() for side in sides):
        return None
    # With very many checked items, a preference that changes nothing is significant too.
    low, high = sorted(rows.checked[side.among].mean() for side in sides)
    return sides if high > rules.UNEVEN_RATES * low else None


def _one_of_each(groups: Ints, checked: Bools, among: Bools, rng: np.random.Generator) -> Bools:
    """A random row of each group, and a checked one where it has any."""
    order = rng.permutation(np.flatnonzero(among))
    row_of = np.full(groups.max() + 1, -1)
    for rows in (order, order[checked[order]]):
        row_of[groups[rows]] = rows
    chosen = np.zeros_like(among)
    chosen[row_of[row_of >= 0]] = True
    return chosen


def _which(parts: list[_Part]) -> Which:
    """The largest come first."""
    least, described = _SLIVER * parts[0].among.sum(), []
    named = [part for part in parts[:_MOST_NAMED] if part.among.sum() >= least]
    for part in named:
        quotes: dict[str, list[str]] = {}
        for side in part.path:
            # A later range lies within an earlier one.
            earlier = [] if side.clause.endswith(_RANGES) else quotes.get(side.clause, [])
            quotes[side.clause] = [*earlier, side.quote]
        clauses = [
            f"{clause} {joined(own, 4, 'or' if ' is not' in clause else 'and')}".strip()
            for clause, own in quotes.items()
        ]
        described.append("those " + " and ".join(clauses[:_MOST_NAMED]))
    every = (side.quote for part in named for side in part.path if side.quote)
    more = ", and some others" * (len(parts) > len(named))
    return Which("; ".join(described) + more, tuple(dict.fromkeys(every)))


def clustered_by(pool: Pool, names: list[str], level: float) -> str | None:
    """The column whose values the checked items share most beyond chance, if any."""
    found = {}
    for column in (one for one in pool.columns if one.name in names and one.name != ITEM):
        own = column.str.strip_chars().replace("", None)
        checked = own.filter(pool.checked).drop_nulls()
        if not rules.FEWEST_CHECKED_GROUPS <= checked.n_unique() < len(checked):
            continue
        if own.n_unique() >= rules.FEWEST_GROUPS:
            # A blank is a group of its own.
            codes = own.rank("dense").fill_null(0).to_numpy().astype(np.intp)
            groups = np.where(codes > 0, codes, len(own) + 1 + np.arange(len(own)))
            found[column.name] = clustering(groups, pool.checked, pool.chances)
    best = max(found, key=found.__getitem__, default=None)
    return best if best and found[best] > np.log(len(found) / level) else None
