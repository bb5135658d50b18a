"""One set of labels against another, on the same items."""

from dataclasses import replace

import numpy as np

from annotaudit.stats.arrays import Bools, Floats, Ints
from annotaudit.stats.correction import Correction, compare_correction
from annotaudit.stats.crossfit import ScoredItems


def contrast(
    items: ScoredItems, before: Ints, after: Ints, judged: Bools, rng: np.random.Generator
) -> Correction:
    """Every item must have a reference. Their scores are not used."""
    as_scores = np.eye(items.n_labels, dtype=np.float32)[before]
    return compare_correction(replace(items, scores=as_scores), after, judged, rng)


def macro_f1(truth: Ints, said: Ints, weights: Floats, judged: Bools) -> float:
    true, given, right = (
        np.bincount(codes, weights * counts, len(judged))[judged]
        for codes, counts in ((truth, 1), (said, 1), (truth, truth == said))
    )
    return float((2 * right / np.maximum(true + given, 1e-12)).mean())


def halves(truth: Ints, related: Ints, rng: np.random.Generator) -> Bools:
    """Which items are in the second half. Related ones stay together; labels are split evenly."""
    return stratified_folds(truth, related, 2, rng) == 1


def stratified_folds(truth: Ints, related: Ints, n_folds: int, rng: np.random.Generator) -> Ints:
    """A fold per item. Related items are dealt out together, by the label of the first."""
    _, first, of_item = np.unique(related, return_index=True, return_inverse=True)
    order = rng.permutation(np.argsort(first))
    order = order[np.argsort(truth[first[order]], kind="stable")]
    folds = np.empty(len(order), dtype=np.intp)
    folds[order] = np.arange(len(order)) % n_folds
    return folds[of_item]
