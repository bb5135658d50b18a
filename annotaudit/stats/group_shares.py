"""Each label's true share in each group, from an annotator's labels and a checked sample."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from annotaudit.interval import Interval
from annotaudit.stats.arrays import N_DRAWS, Floats, Ints
from annotaudit.stats.intervals import from_draws
from annotaudit.stats.patterns import totals


class Cells(NamedTuple):
    """Items split by group and by stratum. Strata hold one label of the annotator each."""

    group: Ints
    stratum: Ints
    sizes: Floats
    hits: Floats
    """Labels by cells: the checked items that truly have each."""


class Drawn(NamedTuple):
    shares: Floats
    draws: Floats
    """Draws by groups."""

    def of(self, parts: Floats) -> Interval | None:
        """The sum of the groups' shares times `parts`."""
        return from_draws(self.draws @ parts, float(self.shares @ parts))


def share_draws(
    cells: Cells, label: int, n_groups: int, inflation: float, rng: np.random.Generator
) -> Drawn:
    """The label's share in each group. `inflation` multiplies the variance.

    Each cell has its own rate, since one error rate for all groups would keep the bias. Its Beta
    prior has two parts: a share of the group's Jeffreys prior, and up to one item at the
    stratum's rate, without which a cell with one checked item would look certain.
    """
    group, hits, n_checked = cells.group, cells.hits[label], cells.hits.sum(axis=0)
    n_items = np.maximum(totals(group, cells.sizes, n_groups), 1)
    weights = cells.sizes / n_items[group]
    overall = (hits.sum() + 0.5) / (n_checked.sum() + 1)
    n_hits, n_all = (totals(cells.stratum, one, 0)[cells.stratum] for one in (hits, n_checked))
    pooled, borrowed = (n_hits + overall / 2) / (n_all + 0.5), 1 - n_checked / cells.sizes
    seen = np.where(n_checked > 0, hits / np.maximum(n_checked, 1e-9), pooled)

    strength = n_checked + borrowed + weights
    rates = (hits + borrowed * pooled + weights / 2) / strength
    mean = np.clip(totals(group, weights * rates, n_groups), 1e-9, 1 - 1e-9)
    within = totals(group, weights**2 * rates * (1 - rates) / (strength + 1), n_groups)
    # The cells' sizes vary by chance too.
    between = totals(group, weights * (rates - mean[group]) ** 2, n_groups) / (n_items + 1)
    variance = np.maximum((within + between) * inflation, 1e-18)
    size = np.maximum(mean * (1 - mean) / variance - 1, 0.1)
    draws = rng.beta(mean * size, (1 - mean) * size, (N_DRAWS, n_groups))
    return Drawn(totals(group, weights * seen, n_groups), draws)


def along_a_line(times: Floats, weights: Floats) -> Floats:
    """What to multiply shares by, for the rise of their least-squares line from first to last."""
    centred = times - np.average(times, weights=weights)
    return weights * centred / (weights @ centred**2) * (times[-1] - times[0])


def combined(shares: Sequence[Interval | None], parts: Floats) -> Interval | None:
    """A sum of independent shares times `parts`. For two, this is Newcombe's (1998) interval."""
    used = [shares[at] for at in np.flatnonzero(parts).tolist()]
    if None in used:
        return None
    scaled = np.array(used) * parts[parts != 0, None]
    value, margins = scaled[:, 0].sum(), np.sort(scaled[:, 1:] - scaled[:, :1])
    below, above = np.linalg.norm(margins, axis=0)
    return Interval(value, value - below, value + above)
