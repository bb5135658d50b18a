"""Learn offsets from reference labels, and predict each item without its own label."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from annotaudit.stats.arrays import Bools, Floats, Ints, generator
from annotaudit.stats.offsets import apply_offsets, fit_offsets
from annotaudit.stats.rates import Units

N_FOLDS = 5
_PSEUDO_COUNT = 0.5
# Beyond these sizes, more items move an offset too little to matter.
_FIT_ITEMS = 20_000
_FIT_SCORES = 400_000
_FEWEST_REWEIGHTED_ITEMS = 4000


@dataclass(frozen=True)
class ScoredItems:
    """Items with a score per label. Folds follow their order, so pass them in a canonical one."""

    scores: Floats
    """Items by labels."""
    reference: Ints
    """A label code per item; negative where there is none."""
    strata: Ints | None = None
    """A code per item, when those with a reference are a random sample only within each code."""
    stratum_sizes: Ints | None = None
    """The dataset's items per code. Default: the scored items are the dataset."""
    groups: Ints | None = None
    """A code per item. Items that share one are not independent."""
    rows: Ints | None = None
    """Where the caller has each item."""

    @property
    def n_labels(self) -> int:
        return self.scores.shape[1]

    @cached_property
    def native(self) -> Ints:
        return self.scores.argmax(axis=1)

    @cached_property
    def checked(self) -> Ints:
        """The positions of the items with a reference."""
        return np.flatnonzero(self.reference >= 0)

    @cached_property
    def stratum_shares(self) -> Floats:
        if self.strata is None:
            return np.ones(1)
        sizes = np.bincount(self.strata) if self.stratum_sizes is None else self.stratum_sizes
        return sizes / sizes.sum()

    def strata_of(self, rows: Ints) -> Ints:
        return np.zeros(len(rows), dtype=np.intp) if self.strata is None else self.strata[rows]

    def weights(self, rows: Ints) -> Floats:
        """Weights, with a mean of 1, that make these items stand for the dataset."""
        strata = self.strata_of(rows)
        weights = self.stratum_shares[strata] / np.bincount(strata)[strata]
        return weights / weights.mean() if weights.any() else np.ones(len(rows))

    def units(self, rows: Ints) -> Units:
        weights = None if self.strata is None else self.weights(rows)
        return Units(
            np.ones(len(rows)), weights, None if self.groups is None else self.groups[rows]
        )

    @cached_property
    def typical_scores(self) -> Floats:
        """Scores as a random sample of the dataset would have them."""
        rows = np.arange(len(self.scores))
        weights = self.weights(rows)
        if np.allclose(weights, 1):
            return self.scores[_thinned(rows, self.n_labels)]
        # A rerun takes the items with a reference first, so the scored ones share their bias.
        size = min(max(len(rows), _FEWEST_REWEIGHTED_ITEMS), _most_items(self.n_labels))
        order = generator(0, "typical scores").permutation(rows)
        ends = np.cumsum(weights[order])
        return self.scores[order[np.searchsorted(ends, (np.arange(size) + 0.5) / size * ends[-1])]]


def scored_rows(
    scores: Floats, rows: Ints, reference: Ints, strata: Ints | None, groups: Ints | None
) -> ScoredItems:
    """The `rows` of a dataset, with their `scores`. The other arrays have a code per item of it."""
    truth, sizes = reference[rows], None
    if strata is not None:
        # Items outside every stratum get one of their own, which has no weight.
        sizes, own = np.append(np.bincount(strata[strata >= 0]), 0), strata[rows].astype(np.intp)
        truth, strata = np.where(own >= 0, truth, -1), np.where(own >= 0, own, len(sizes) - 1)
    return ScoredItems(scores, truth, strata, sizes, None if groups is None else groups[rows], rows)


def fitting_problem(items: ScoredItems, rows: Ints) -> tuple[Floats, Floats]:
    """The scores to fit on and the shares to reach, from the reference labels at `rows`.

    A random sample is fitted to its own counts, plus a half per label. A stratified one gives the
    dataset's prevalence, to which typical scores are fitted.
    """
    n_labels = items.n_labels
    if items.strata is None:
        rows = _thinned(rows, n_labels)
        counts = np.bincount(items.reference[rows], minlength=n_labels) + _PSEUDO_COUNT
        return items.scores[rows], counts / counts.sum()
    shares = items.stratum_shares
    cells = items.strata[rows].astype(np.intp) * n_labels + items.reference[rows]
    table = np.bincount(cells, minlength=len(shares) * n_labels).reshape(-1, n_labels)
    seen = table.any(axis=1) & (shares > 0)
    smoothed = table[seen] + _PSEUDO_COUNT * shares[seen, None]
    prevalence = shares[seen] @ (smoothed / smoothed.sum(axis=1, keepdims=True))
    return items.typical_scores, prevalence / prevalence.sum()


def learn_offsets(
    items: ScoredItems, rows: Ints | None = None, *, start: Floats | None = None
) -> Floats:
    """Offsets that use the reference labels at `rows` (default: all) and no others."""
    rows = items.checked if rows is None else rows[items.reference[rows] >= 0]
    if not len(rows):
        return np.zeros(items.n_labels)
    return fit_offsets(*fitting_problem(items, rows), start=start)


def draw_folds(items: ScoredItems, rng: np.random.Generator) -> Ints:
    """A fold for each of `items.checked`. A group stays whole; otherwise strata spread evenly."""
    if items.groups is not None:
        names, groups = np.unique(items.groups[items.checked], return_inverse=True)
        return (rng.permutation(len(names)) % N_FOLDS)[groups]
    order = rng.permutation(len(items.checked))
    if items.strata is not None:
        order = order[np.argsort(items.strata[items.checked[order]], kind="stable")]
    folds = np.empty(len(order), dtype=np.intp)
    folds[order] = np.arange(len(order)) % N_FOLDS
    return folds


def cross_fit(items: ScoredItems, folds: Ints, *, start: Floats | None = None) -> Ints:
    """A corrected label for each of `items.checked`, by offsets from the other folds alone."""
    corrected = np.empty(len(folds), dtype=np.intp)
    for fold in np.flatnonzero(np.bincount(folds)):
        held_out: Bools = folds == fold
        offsets = learn_offsets(items, items.checked[~held_out], start=start)
        corrected[held_out] = apply_offsets(items.scores[items.checked[held_out]], offsets)
    return corrected


def _most_items(n_labels: int) -> int:
    return max(_FIT_ITEMS, _FIT_SCORES // n_labels)


def _thinned(rows: Ints, n_labels: int) -> Ints:
    size = _most_items(n_labels)
    if len(rows) <= size:
        return rows
    return np.sort(generator(0, "items to fit").choice(rows, size, replace=False))
