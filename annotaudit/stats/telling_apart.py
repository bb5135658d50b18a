"""Whether checked items gather in some part of a pool of rows, or in few of its groups.

Each row has its own chance of being checked, that of its stratum, so a choice that is known
already is no surprise. A surprise is minus the logarithm of a bound on the p-value.
"""

import numpy as np

from annotaudit.stats.arrays import Bools, Floats, Ints
from annotaudit.stats.patterns import totals

_N_CUTS = 32


def surprises(
    sizes: Floats, n_checked: Floats, n_expected: Floats, whole: tuple[int, int]
) -> Floats:
    """Of parts with these counts, by Chernoff's bound inside each and outside it.

    `whole` is the pool's size and its number checked.
    """
    n_rows, n_all = whole
    inside = _divergence(sizes, n_checked, n_expected)
    outside = _divergence(n_rows - sizes, n_all - n_checked, n_all - n_expected)
    return inside + outside - np.log(2)


def oddest_range(values: Floats, checked: Bools, chances: Floats) -> tuple[float, float, float]:
    """The surprise, allowing for all that were tried, and the range: low <= value < high.

    Tried are the ranges between quantiles, the stretches that hold no checked item, and the one
    that holds them all.
    """
    distinct, place = np.unique(values, return_inverse=True)
    sums = [np.append(0, np.bincount(place, one).cumsum()) for one in (None, checked, chances)]
    n, seen = len(distinct), np.unique(place[checked])
    cuts = np.unique(np.searchsorted(sums[0], np.linspace(0, len(values), _N_CUTS + 1)))
    first, last = np.triu_indices(len(cuts), 1)
    starts = np.concatenate([[0, seen[-1] + 1, seen[0]], seen[:-1] + 1, cuts[first]])
    ends = np.concatenate([[seen[0], n, seen[-1] + 1], seen[1:], cuts[last]])
    # The two ends, the other stretches and the quantiles each get a third of the level.
    kinds = np.array([2, len(seen), len(first)])
    sizes, n_checked, n_expected = (one[ends] - one[starts] for one in sums)
    found = surprises(sizes, n_checked, n_expected, (len(values), int(checked.sum())))
    best = int(np.argmax(found := found - np.log(3 * np.repeat(kinds, kinds))))

    def edge(at: int) -> float:
        """Right after a checked item, whatever the pool left out."""
        if at in (0, n):
            return np.inf if at else -np.inf
        return float(np.nextafter(distinct[at - 1], np.inf) if at - 1 in seen else distinct[at])

    return float(found[best]), edge(starts[best]), edge(ends[best])


def clustering(groups: Ints, checked: Bools, chances: Floats) -> float:
    """The surprise of the checked items that repeat another's group, by a Poisson bound."""
    n_repeats = checked.sum() - len(np.unique(groups[checked]))
    unseen = np.exp(totals(groups, np.log1p(-np.minimum(chances, 1 - 1e-12)), 0))
    expected = max(chances.sum() - (1 - unseen).sum(), 1e-9)
    if n_repeats <= expected:
        return 0.0
    return float(n_repeats * np.log(n_repeats / expected) - n_repeats + expected)


def _divergence(sizes: Floats, hits: Floats, expected: Floats) -> Floats:
    def term(found: Floats, due: Floats) -> Floats:
        return found * np.log(np.maximum(found, 1e-12) / np.maximum(due, 1e-12))

    return term(hits, expected) + term(sizes - hits, sizes - expected)
