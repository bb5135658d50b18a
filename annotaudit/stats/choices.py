"""What it costs to pick the best of several annotators on the same items."""

from collections.abc import Sequence
from statistics import NormalDist

import numpy as np

from annotaudit.stats import rules
from annotaudit.stats.arrays import N_DRAWS, Bools, Floats, Ints
from annotaudit.stats.patterns import totals


def effective_number(
    errors: Sequence[Bools], truth: Ints, counts: Floats, rng: np.random.Generator
) -> float:
    """How many independent annotators would be lucky as often as one of these is.

    It is 1 for copies, and their number when their errors within a class are unrelated. Each draw
    makes one annotator lucky, and counts the others that are too (Owen, Maximov and Chertkov 2019).
    """
    sizes = np.maximum(totals(truth, counts, 0), 1e-9)
    centred = [one - (totals(truth, counts * one, 0) / sizes)[truth] for one in errors]
    varying = [one * np.sqrt(counts) for one in centred if np.abs(one).max() > 1e-9]
    if len(varying) < 2:
        return 1.0
    units = np.array(varying) / np.linalg.norm(varying, axis=1, keepdims=True)
    correlations, n = units @ units.T, len(units)
    draws = rng.multivariate_normal(np.zeros(n), correlations, N_DRAWS, "ignore", method="eigh")
    z, lucky = NormalDist().inv_cdf(1 - rules.ONE_SIDED_LEVEL / n), np.arange(N_DRAWS) % n
    lift = z + rng.exponential(1 / (z + 1 / z), N_DRAWS) - draws[np.arange(N_DRAWS), lucky]
    n_lucky = (draws + correlations[lucky] * lift[:, None] >= z - 1e-9).sum(axis=1)
    return max(round(float(n * np.mean(1 / np.maximum(n_lucky, 1))), 1), 1.0)
