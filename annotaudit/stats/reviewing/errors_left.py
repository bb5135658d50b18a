"""Counts of errors with their uncertainty, as rates with bounds, against the targets.

The last axis of every count is: all errors, each label's misses, and each label's false flags.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from annotaudit.stats import rules
from annotaudit.stats.arrays import Bools, Floats

_TINY = 1e-9
_FEW_ERRORS = 4


class Targets(NamedTuple):
    """For the error rate, the miss rates, and the shares of each label that are false."""

    limits: Floats
    """For the estimate."""
    ceilings: Floats
    """For its bound."""

    @classmethod
    def of(cls, accuracy: float | None, misses: Sequence[float], precision: float) -> "Targets":
        errors, n_labels = 1 - (accuracy or 0), len(misses)
        ceilings = (limit + rules.clearing_margin(limit) for limit in misses)
        return cls(
            np.array([errors, *misses, *[1 - precision] * n_labels]),
            np.array([errors, *ceilings, *[1 - rules.clearing_precision(precision)] * n_labels]),
        )


def split(counts: Floats) -> list[Floats]:
    """All errors, the misses, and the false flags."""
    middle = 1 + counts.shape[-1] // 2
    return [counts[..., :1], counts[..., 1:middle], counts[..., middle:]]


@dataclass(frozen=True)
class ErrorsLeft:
    mean: Floats
    """As a sample estimates them."""
    variance: Floats
    heaviest: Floats
    """The most rows that one checked item stands for, among those that could be such an error."""
    known: Floats | float
    """Added to the estimate: rows that count as errors, less the errors that reviews mended."""
    most: Floats
    given: Floats
    """The rows with each label."""
    n_rows: float

    @property
    def estimate(self) -> Floats:
        return np.clip(self.mean + self.known, 0, self.most)

    def bound(self, level: float, side: int) -> Floats:
        """One-sided. It is the gamma interval for weighted counts (Fay and Feuer 1997).

        The upper bound adds half an error of the greatest weight, as Jeffreys' does. With few
        errors that can be twice too bold, so a level with no room for that adds a whole one.
        """
        few = _FEW_ERRORS * self.heaviest * (level > rules.ONE_SIDED_LEVEL)
        extra = self.heaviest * (side > 0) * (1 + few / (few + self.mean + _TINY)) / 2
        mean, variance = self.mean + extra, self.variance + extra * (self.heaviest + 1)
        # Wilson and Hilferty's quantile, which spares an audit the import of scipy.
        spread = variance / np.maximum(9 * mean**2, _TINY)
        root = 1 - spread + side * NormalDist().inv_cdf(1 - level) * np.sqrt(spread)
        found = np.clip(mean * np.maximum(root, 0) ** 3 + self.known, 0, self.most)
        return (np.maximum if side > 0 else np.minimum)(found, self.estimate)

    def rates(self, level: float = 0.5, side: int = 0) -> Floats:
        """The estimates or, with a `side` of 1 or -1, their bounds."""
        counts = self.bound(level, side) if side else self.estimate
        wrong, missed, false = split(counts)
        _, usual_missed, usual_false = split(self.estimate)
        # A miss rate rests on two counts, which are seldom both at their bound.
        right, usual_right = ((self.given - one).clip(0) + 0.5 for one in (false, usual_false))
        odds = (usual_missed + 0.5) / usual_right
        moves = np.log((missed + 0.5) / (usual_missed + 0.5)), np.log(usual_right / right)
        found = (missed + 0.5) / (odds * np.exp(side * np.hypot(*moves))) - 0.5
        shares = (
            wrong / max(self.n_rows, 1),
            missed / np.maximum(missed + found.clip(0), _TINY),
            false / np.maximum(self.given, _TINY),
        )
        return np.concatenate(shares, axis=-1).clip(0, 1)

    def clears(self, targets: Targets, level: float) -> Bools:
        is_within = self.rates() <= targets.limits + _TINY
        return is_within & (self.rates(level, 1) <= targets.ceilings + _TINY)
