"""Two versions of the labels on the same items: each figure before and after, drawn together."""

from typing import NamedTuple

import numpy as np

from annotaudit.stats.arrays import N_DRAWS, Floats, Ints
from annotaudit.stats.patterns import distinct_rows, totals

_FEWEST_EXPECTED = 3
_LEAST_UNKNOWN = 0.5
# Equal versions differ a little on any one dataset, and should rarely be told apart for that.
_CAUTION = 1.2
_NUMBERS_AT_ONCE = 4_000_000


class Cells(NamedTuple):
    """Sets of items that are alike. A version's label is `n_labels` where it gave none."""

    stratum: Ints
    old: Ints
    new: Ints
    truth: Ints
    """Negative for unchecked items."""
    counts: Floats


class Figures(NamedTuple):
    """Row 0 is the estimate, and the other rows are draws. NaN where a figure is undefined."""

    macro_f1: Floats
    miss_rates: Floats
    """Rows by labels, as is the next."""
    precisions: Floats


def paired_figures(
    cells: Cells, n_labels: int, inflation: float, rng: np.random.Generator
) -> tuple[Figures, Figures]:
    """The old version's and the new one's. `inflation` is the design effect of any groups.

    How many items went from each label to each other is known, so the checked items need only say
    which was right. Those shares are Dirichlet draws within post-strata, each with a prior of one
    item that is half for either version.
    """
    post = _post_strata(cells)
    sizes, is_checked = totals(post, cells.counts, 0), cells.truth >= 0
    _, first, pair_sizes = distinct_rows([post, cells.old, cells.new], len(post), cells.counts)
    old, new = cells.old[first], cells.new[first]
    one = np.minimum(old, new) % n_labels
    other = np.where((old != new) & (np.maximum(old, new) < n_labels), old + new - one, one + 1)
    units = np.concatenate([np.flatnonzero(is_checked), first, first])
    truth = np.concatenate([cells.truth[is_checked], one, other % n_labels])
    n_checked = totals(post, cells.counts * is_checked, 0)
    # Checked items are known, and need no estimate. With all of them checked, the question is
    # about further items like these.
    unknown = np.maximum(1 - n_checked / sizes, _LEAST_UNKNOWN if not is_checked.all() else 1)
    seen = (cells.counts / (inflation * _CAUTION * unknown[post]))[is_checked]
    seen = np.append(seen, np.zeros(2 * len(first)))
    prior = np.zeros(len(units))
    prior[is_checked.sum() :] = np.tile(0.5 * pair_sizes / sizes[post[first]], 2)

    order = np.argsort(post[units], kind="stable")
    units, truth, seen, prior = units[order], truth[order], seen[order], prior[order]
    starts, outcomes = np.searchsorted(post[units], range(len(sizes))), np.eye(n_labels + 1)[:, :-1]
    true, given = outcomes[truth], [outcomes[said[units]] for said in (cells.old, cells.new)]
    columns = np.hstack([true, *given, *(true * own for own in given)])

    def summed(weights: Floats) -> Floats:
        scale = sizes / np.maximum(np.add.reduceat(weights, starts, axis=1), 1e-300)
        return (weights * scale[:, post[units]]) @ columns

    blocks = np.array_split(np.arange(N_DRAWS), N_DRAWS * len(units) // _NUMBERS_AT_ONCE + 1)
    draws = (summed(rng.gamma(seen + prior, size=(len(one), len(units)))) for one in blocks)
    is_empty = (totals(post[units], seen, len(sizes)) == 0)[post[units]]
    sums = np.hsplit(np.vstack([summed((seen + prior * is_empty)[None]), *draws]), 5)
    used = np.sum([part[0] for part in sums[:3]], axis=0) > 0
    with np.errstate(invalid="ignore", divide="ignore"):
        before, after = (
            Figures(
                (2 * right / np.maximum(sums[0] + said, 1e-300))[:, used].mean(axis=1),
                1 - right / sums[0],
                right / said,
            )
            for said, right in ((sums[1], sums[3]), (sums[2], sums[4]))
        )
    return before, after


def _post_strata(cells: Cells) -> Ints:
    """A stratum's items by their two labels. Rare pairs go together, changed apart from not."""
    n_rows, keys = len(cells.counts), [cells.stratum, cells.old, cells.new]
    pair, _, pair_sizes = distinct_rows(keys, n_rows, cells.counts)
    stratum, _, sizes = distinct_rows(keys[:1], n_rows, cells.counts)
    rates = totals(stratum, cells.counts * (cells.truth >= 0), 0) / sizes
    is_own = pair_sizes[pair] * rates[stratum] >= _FEWEST_EXPECTED
    is_changed = (cells.old != cells.new).astype(np.int8)
    return distinct_rows([stratum, is_changed, np.where(is_own, pair, -1)], n_rows).of_row
