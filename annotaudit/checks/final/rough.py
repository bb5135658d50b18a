"""Chances of each label from counts alone, for a forecast where a repair would take too long."""

import numpy as np

from annotaudit.checks.context import Context
from annotaudit.stats.arrays import Floats, Ints

# Errors crowd among the least sure rows, so the grades are finer there.
_GRADES = (0.02, 0.05, 0.1, 0.2, 0.4, 0.7)
_SURE_OF_THE_LABEL = 0.8
# What the label alone says counts for this many items of a grade.
_PRIOR_ITEMS = 5.0


def rough_chances(context: Context, checked: Ints, rows: Ints) -> tuple[Floats, Floats]:
    """For `rows`, and for the checked ones without their own answers.

    Rows are alike if they have one label, and the models are about as sure of it.
    """
    patterns, k, both = context.patterns, context.n_labels, np.r_[rows, checked]
    pattern = patterns.of_item[both]
    said = context.judged[context.default or ""][pattern]
    said = np.where(said < 0, k, said).astype(int)
    sureness = patterns.llm_votes[said % k, pattern] / patterns.n_llm_votes[pattern].clip(1)
    for scores in context.task.scores:
        if len(scores.rows) == context.task.n_items:
            values = np.sort(scores.values[both], axis=1)
            sureness = sureness + np.tanh((values[:, -1] - values[:, -2]) / 10) / len(patterns.llm)
    cells = said * (len(_GRADES) + 1)
    for label in np.unique(said):
        own = sureness[said == label]
        cells[said == label] += np.searchsorted(np.quantile(own, _GRADES), own, side="right")

    answers = np.zeros((len(both), k))
    answers[np.arange(len(rows), len(both)), patterns.reference[pattern[len(rows) :]]] = 1
    chances = np.eye(k + 1)[said, :k] * _SURE_OF_THE_LABEL + (1 - _SURE_OF_THE_LABEL) / k
    for codes, n_prior in ((said, 1.0), (cells, _PRIOR_ITEMS)):
        counts = np.array([np.bincount(codes, column) for column in answers.T]).T[codes] - answers
        chances = counts + n_prior * chances / chances.sum(axis=1, keepdims=True)
    chances /= chances.sum(axis=1, keepdims=True)
    return chances[: len(rows)], chances[len(rows) :]
