"""Stratified samples: how many items to check in each stratum, and the class sizes they imply."""

from typing import NamedTuple

import numpy as np

from annotaudit.stats.arrays import N_DRAWS, Bools, Floats, Ints

FEWEST_IN_A_STRATUM = 15
_MOST_EXACT_STRATA = 12


def class_size_draws(
    sizes: Floats,
    n_checked: Floats,
    n_in_class: Floats,
    rng: np.random.Generator,
    *,
    flagged: bool = False,
) -> Floats:
    """Draws of sum_s size_s * q_s, with q_s ~ Beta(x_s + a_s, n_s - x_s + a_s).

    The strata share one Jeffreys prior in proportion to their size: a_s = 0.5 size_s / total.
    Half an item in each would invent members of a rare class in every stratum. For the same
    reason, unchecked strata are merged and centred on the rate of the others, with the weight
    of one item. Many strata are replaced by the one Beta with their mean and variance.

    Among `flagged` items the class is not rare, and a sliver of a prior would make two checked
    items look certain. There the thinly checked strata share a whole prior of their own.
    """
    total = sizes.sum()
    if not total > 0:
        return np.zeros(N_DRAWS)
    thin = flagged & (n_checked < FEWEST_IN_A_STRATUM) & (sizes > 0)
    checked = (n_checked > 0) | thin
    prior = (0.5 * sizes / np.where(thin, sizes[thin].sum(), total))[checked]
    hits = n_in_class[checked] + prior
    others = np.maximum(n_checked - n_in_class, 0)[checked] + prior
    weights = sizes[checked]
    if not checked.all():
        rate = np.average(hits / (hits + others), weights=weights) if checked.any() else 0.5
        hits, others = np.append(hits, rate), np.append(others, 1 - rate)
        weights = np.append(weights, sizes[~checked].sum())
    if len(weights) <= _MOST_EXACT_STRATA:
        return rng.beta(hits, others, (N_DRAWS, len(weights))) @ weights
    shares, rates = weights / total, hits / (hits + others)
    mean = shares @ rates
    variance = shares**2 @ (rates * (1 - rates) / (hits + others + 1))
    strength = mean * (1 - mean) / variance - 1
    return total * rng.beta(mean * strength, (1 - mean) * strength, N_DRAWS)


def square_root_allocation(sizes: Ints, n_labelled: Ints, n: int, power: float = 0.5) -> Ints:
    """`n` more items, which bring the strata's totals closest to the square roots of their sizes.

    That is a compromise between proportional totals, which suit prevalence, and equal ones, which
    suit precision. No stratum gives back what it has, or gives more than it holds. A `power` of
    1 makes the totals proportional.
    """
    room, roots = sizes - n_labelled, sizes**power
    if n >= room.sum():
        return room
    low, high = 0.0, float(roots.max())
    for _ in range(60):
        middle = (low + high) / 2
        exact = np.clip(middle * roots - n_labelled, 0, room)
        low, high = (middle, high) if exact.sum() < n else (low, middle)
    counts = np.floor(exact).astype(np.intp)
    remainders = np.where(counts < room, exact - counts, -1)
    counts[np.argsort(-remainders, kind="stable")[: n - counts.sum()]] += 1
    return counts


class Widths(NamedTuple):
    miss_rate: float
    prevalence: float


def interval_widths(
    sizes: Floats, flagged: Bools, n_checked: Floats, n_in_class: Floats, rng: np.random.Generator
) -> Widths:
    """The widths of a class's post-stratified intervals. `flagged` strata carry its label."""
    found, missed = (
        class_size_draws(sizes[side], n_checked[side], n_in_class[side], rng)
        for side in (flagged & (sizes > 0), ~flagged & (sizes > 0))
    )
    draws = [missed / np.maximum(found + missed, 1e-300), (found + missed) / sizes.sum()]
    return Widths(*np.diff(np.quantile(draws, [0.025, 0.975], axis=1), axis=0)[0])
