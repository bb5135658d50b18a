"""95% intervals for proportions and for resampled statistics."""

import numpy as np

from annotaudit.interval import Interval
from annotaudit.stats.arrays import Floats

Z = 1.959963984540054


def wilson(hits: float, n: float) -> Interval | None:
    """Wilson's (1927) score interval. Counts may be fractional. Undefined when `n` is 0."""
    if not n > 0:
        return None
    hits = min(max(hits, 0.0), n)
    rate, centre = hits / n, hits + Z**2 / 2
    margin = Z * np.sqrt(hits * (n - hits) / n + Z**2 / 4)
    low, high = (centre - margin) / (n + Z**2), (centre + margin) / (n + Z**2)
    return Interval(float(rate), float(np.clip(low, 0, rate)), float(np.clip(high, rate, 1)))


def from_draws(draws: Floats, value: float | None = None) -> Interval | None:
    """The 2.5% and 97.5% points, widened to hold `value` (by default the median).

    Undefined when `value` is not finite, or when no draw is.
    """
    finite = np.sort(draws[np.isfinite(draws)])
    if not finite.size or (value is not None and not np.isfinite(value)):
        return None
    positions = np.array([0.025, 0.5, 0.975]) * (finite.size - 1)
    low, median, high = np.interp(positions, np.arange(finite.size), finite)
    point = float(median if value is None else value)
    return Interval(point, min(float(low), point), max(float(high), point))


def from_resamples(values: Floats, lowest: float = -np.inf) -> Interval | None:
    """Of an index that is at most 1: the sample's value comes first, and its draws follow."""
    return from_draws(np.clip(values[1:], lowest, 1), float(values[0]))
