"""Each row's chance of a label, from fits that never saw its own."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from annotaudit.stats.arrays import Floats, Ints
from annotaudit.stats.contrast import stratified_folds
from annotaudit.stats.logit import Features, Priors
from annotaudit.stats.regression import Model, logistic

Described = Callable[[Ints], tuple[Features, Priors]]

_N_FOLDS = 10
_MOST_FITTED = 20_000
_MOST_STEPS, _SETTLED = 15, 0.05
_BLOCK_CELLS = 200_000
# The first guess at the spread of a variable's weight, and how many weights that guess is worth.
_SPREAD, _GUESS_WORTH = 0.6, 0.5


class Checked(NamedTuple):
    rows: Ints
    truth: Floats
    """1 with the label, 0 without it, and a share where people tied."""
    weights: Floats
    """One over the chance of being checked."""
    related: Ints
    """Equal where rows must share a fold."""


def forecast(
    model: Model, described: Described, label: int, checked: Checked, rng: np.random.Generator
) -> Floats:
    """A logit on the repair's features and the model's variables, the outcome among them.

    An unchecked row gets the mean of the folds' forecasts.
    """
    folds = stratified_folds((checked.truth > 0.5).astype(int), checked.related, _N_FOLDS, rng)
    fitted = slice(None, None, len(folds) // _MOST_FITTED + 1)
    known = _variables(model.at(checked.rows[fitted]))
    kept = np.flatnonzero(np.ptp(known, axis=0) > 1e-9 * np.abs(known).max(axis=0))
    centre, scale = known[:, kept].mean(axis=0), known[:, kept].std(axis=0)
    example, priors = described(checked.rows[fitted])
    usual = example.shared[:, label, 0].mean()

    def features(rows: Ints) -> Floats:
        shared, own = described(rows)[0]
        n_labels, votes = shared.shape[1], shared[:, label, :1] - usual
        leads = (n_labels * shared[:, label] - shared.sum(axis=1)) / (n_labels - 1)
        variables = (_variables(model.at(rows))[:, kept] - centre) / scale
        return np.hstack([leads, own, variables, variables * votes])

    n_shared, n_own = len(priors.shared_mean), len(priors.own_spread)
    sets = np.repeat(np.arange(4), [n_shared + 1, n_own - 1, len(kept), len(kept)])
    added = np.full(2 * len(kept), _SPREAD)
    spreads = np.concatenate([priors.shared_spread, priors.own_spread * np.sqrt(2), added])
    means = np.pad(priors.shared_mean, (0, len(spreads) - n_shared))
    table, truth, fold = features(checked.rows[fitted]), checked.truth[fitted], folds[fitted]
    trained = (fold != at for at in range(_N_FOLDS))
    fits = np.column_stack([_mode(table[own], truth[own], means, spreads, sets) for own in trained])
    every = np.arange(len(model.outcomes[0]))
    chances, fold_of = np.empty(len(every)), np.full(len(every), -1)
    fold_of[checked.rows] = folds
    for block in np.array_split(every, len(every) * example.shared[0].size // _BLOCK_CELLS + 1):
        by_fold, own = logistic(features(block) @ fits), fold_of[block]
        chances[block] = np.where(own < 0, by_fold.mean(axis=1), by_fold[np.arange(len(own)), own])
    return chances


def _variables(model: Model) -> Floats:
    """All that the label's part in a row's estimating equation depends on."""
    (without, with_it), outcome = model.terms, model.outcomes[0][:, None]
    if without is with_it:
        return without
    return np.hstack([without, with_it - without, outcome, outcome * (with_it - without)])


def _mode(features: Floats, truth: Floats, means: Floats, spreads: Floats, sets: Ints) -> Floats:
    """Newton's method, in units of the priors' spreads.

    Each set of features but the first learns its prior's spread (MacKay, 1992), so that many
    idle variables cost little, and one strong one is not held back.
    """
    scaled, weights, offsets = features * spreads, -means / spreads, features @ means
    precisions = np.ones(len(weights))
    for _ in range(_MOST_STEPS):
        chances = logistic(offsets + scaled @ weights)
        slope = (scaled.T * (chances * (1 - chances))) @ scaled + np.diag(precisions)
        inverse = np.linalg.inv(slope)
        step = inverse @ ((truth - chances) @ scaled - precisions * weights)
        weights += step
        if np.abs(step).max() < _SETTLED:
            break
        n_learnt = np.bincount(sets, 1 - precisions * np.diag(inverse)) + _GUESS_WORTH
        found = n_learnt / (np.bincount(sets, weights**2) + _GUESS_WORTH)
        precisions = np.where(sets > 0, found[sets], 1)
    return means + weights * spreads
