"""Scores with a known truth, and tasks made of them."""

import numpy as np
import polars as pl

from annotaudit.checks.recovery.offsets import check_recovery
from annotaudit.columns import Columns
from annotaudit.stats.crossfit import ScoredItems
from annotaudit.study import Study
from annotaudit.table import ITEM, Answers, Scores, TaskTable


def simulate_scores(rng, n, shares, signal, bias):
    """Scores and true labels. The true label's score is `signal` higher; label 0 gets `bias`."""
    truth = rng.choice(len(shares), n, p=shares)
    scores = rng.standard_normal((n, len(shares))) + np.log(shares) / max(signal, 1)
    scores[np.arange(n), truth] += signal
    scores[:, 0] += bias
    return scores, truth


def checked_by_label(rng, scores, truth, n_per_label):
    """Items of which people checked so many per native label, or all that there are."""
    native, reference = scores.argmax(axis=1), np.full(len(truth), -1)
    for label, n in enumerate(n_per_label):
        rows = rng.permutation(np.flatnonzero(native == label))[:n]
        reference[rows] = truth[rows]
    return ScoredItems(scores, reference, strata=native)


def near_copies(rng, n_groups, size, shares, signal, bias):
    """Groups of items with one label and nearly the same scores."""
    scores, truth = simulate_scores(rng, n_groups, shares, signal, bias)
    groups = np.repeat(np.arange(n_groups), size)
    scores = scores[groups] + 0.1 * rng.standard_normal((len(groups), len(shares)))
    return ScoredItems(scores, truth[groups], groups=groups)


def recover(
    scores,
    reference,
    *,
    labels=("No", "Yes"),
    ids=None,
    rows=None,
    stored=None,
    strata=None,
    groups=None,
    censored=None,
    **options,
):
    """Run the check on one model, 'm'. `rows` says which of the items the scores are of."""
    n = len(reference)
    task = TaskTable(
        name="t",
        labels=tuple(labels),
        items=Columns(pl.DataFrame({ITEM: np.arange(n) if ids is None else ids})),
        annotators=() if stored is None else (Answers("m", "llm", stored),),
        groups=groups,
    )
    rows = np.arange(n) if rows is None else rows
    given = Scores("m", rows, scores, censored, has_stored_labels=stored is not None)
    return check_recovery(
        task, given, reference=reference, strata=strata, fallback=0, study=Study(**options)
    )[:2]
