"""Proportions over items that may be weighted and grouped."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from annotaudit.interval import Interval
from annotaudit.stats.arrays import Bools, Floats, Ints
from annotaudit.stats.intervals import Z, wilson


class Rate(NamedTuple):
    value: float
    n: float
    """The number of independent, unweighted items that would be as informative."""

    @property
    def interval(self) -> Interval | None:
        return wilson(self.value * self.n, self.n)

    def for_rows(self, n_rows: float) -> "Rate":
        """As the rate of this many particular rows, which varies by chance too."""
        return Rate(self.value, 1 / (1 / self.n + 1 / n_rows)) if self.n else self


@dataclass(frozen=True)
class Units:
    """Sets of identical items: how many there are, what each stands for, and their group."""

    counts: Floats
    weights: Floats | None = None
    groups: Ints | None = None

    @property
    def mass(self) -> Floats:
        return self.counts if self.weights is None else self.counts * self.weights

    def at(self, rows: Ints | Bools) -> "Units":
        weights = None if self.weights is None else self.weights[rows]
        return Units(self.counts[rows], weights, None if self.groups is None else self.groups[rows])

    def total(self, values: Floats | Bools) -> float:
        return float((self.mass * values).sum())

    def rate(self, hit: Floats | Bools, among: Floats | Bools | None = None) -> Rate:
        """The mean of `hit`, where each unit counts by `among`.

        The sample size is Kish's for the weights, divided by the groups' design effect
        (Korn and Graubard 1998).
        """
        size = np.ones(len(self.counts)) if among is None else among.astype(float, copy=False)
        total = self.total(size)
        if not total > 0:
            return Rate(0.0, 0.0)
        value = self.total(size * hit) / total
        n = total if self.weights is None else total**2 / self.total(size * self.weights)
        return Rate(value, n / self.design_effect(size * (hit - value), size))

    def variance(self, residuals: Floats) -> float:
        """The variance of the weighted sum of these residuals."""
        return self._independent_variance(residuals) * self.design_effect(residuals)

    def design_effect(self, residuals: Floats, otherwise: Floats | None = None) -> float:
        """How many times the groups inflate the variance of a sum; at least 1.

        Residuals that are all zero say nothing about that, so `otherwise` takes their place.
        """
        if self.groups is None:
            return 1.0
        if np.abs(residuals * (self.mass > 0)).max(initial=0) < 1e-12:
            return 1.0 if otherwise is None else self.design_effect(otherwise)
        n_groups = np.count_nonzero(np.bincount(self.groups, np.abs(residuals)))
        if n_groups < 2 and otherwise is not None:
            residuals = otherwise
        by_group = np.bincount(self.groups, self.mass * residuals)
        grouped = (by_group**2).sum() * n_groups / max(n_groups - 1, 1)
        return max(1.0, float(grouped) / self._independent_variance(residuals))

    def few_groups(self, among: Floats | Bools) -> float:
        """A design effect from few groups is itself unsure: the square of Student's t over z."""
        if self.groups is None or not (sizes := np.bincount(self.groups, self.mass * among)).any():
            return 1.0
        freedom = max(sizes.sum() ** 2 / (sizes**2).sum() - 1, 2)
        return float(1 + (Z**2 + 1) / (4 * freedom)) ** 2

    def _independent_variance(self, residuals: Floats) -> float:
        return self.total(residuals**2 * (1 if self.weights is None else self.weights))
