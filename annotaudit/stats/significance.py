"""Tail probabilities and Holm's correction.

scipy has these tails, but importing even scipy.special takes a sixth of a million-item audit.
"""

from collections.abc import Sequence
from math import erfc, exp, lgamma, log, sqrt

import numpy as np

from annotaudit.stats.arrays import Bools, Floats, Ints
from annotaudit.stats.patterns import totals


def normal_tail(z: float) -> float:
    return erfc(z / sqrt(2)) / 2


def binomial_tail(hits: float, n: float, rate: float) -> float:
    """P(Binomial(n, rate) >= hits), extended to fractional counts."""
    return _incomplete_beta(hits, max(n - hits, 0) + 1, rate) if hits > 0 else 1.0


def share_at_most(draws: Floats, limit: float) -> float:
    """The share of draws of a rate that are at most `limit`.

    Too few draws fall in a far tail to count them, so there a normal fit to the logits is used.
    """
    n_below = int((draws <= limit).sum())
    if n_below >= 10:
        return n_below / len(draws)
    clipped = np.clip(draws, 1e-9, 1 - 1e-9)
    median, lower = np.quantile(np.log(clipped / (1 - clipped)), [0.5, 0.0228])
    z = (median - np.log(limit / (1 - limit))) / max((median - lower) / 2, 1e-9)
    return max(n_below / len(draws), min(normal_tail(z), (n_below + 1) / len(draws)))


def hypergeometric_p(hits: int, n_drawn: int, n_marked: int, n_total: int) -> float:
    """Twice the smaller tail of the marked items in a draw without replacement."""
    mean = n_drawn * n_marked / n_total
    reach = int(12 * sqrt(mean) + 30)
    first, last = max(0, n_drawn + n_marked - n_total), min(n_drawn, n_marked)
    tail = (
        range(hits, min(hits + reach, last) + 1)
        if hits >= mean
        else range(max(hits - reach, first), hits + 1)
    )
    ways = _log_choose(n_total, n_drawn)
    masses = (
        exp(_log_choose(n_marked, k) + _log_choose(n_total - n_marked, n_drawn - k) - ways)
        for k in tail
    )
    return min(1.0, 2 * sum(masses))


def holm(p_values: Sequence[float]) -> Floats:
    """The p-values after Holm's (1979) step-down correction."""
    values = np.asarray(p_values, dtype=float)
    order = np.argsort(values, kind="stable")
    adjusted = np.empty(len(values))
    adjusted[order] = np.maximum.accumulate(values[order] * np.arange(len(values), 0, -1))
    return np.minimum(adjusted, 1)


def _incomplete_beta(a: float, b: float, x: float) -> float:
    """The regularised incomplete beta function, by its series on the side where terms shrink."""
    if x > (a + 1) / (a + b + 2):
        return 1 - _beta_series(b, a, 1 - x)
    return _beta_series(a, b, x)


def _beta_series(a: float, b: float, x: float) -> float:
    steps = np.arange(int((12 * sqrt(a + b) + 40) / max(1 - x, 0.01)))
    terms = np.cumprod(x * (a + b + steps) / (a + 1 + steps))
    first = a * log(x) + b * log(1 - x) + lgamma(a + b) - lgamma(a + 1) - lgamma(b)
    return min(1.0, exp(first) * (1 + float(terms.sum())))


def _log_choose(n: int, k: int) -> float:
    return lgamma(n + 1) - lgamma(k + 1) - lgamma(n - k + 1)


def homogeneity_p(labels: Ints, strata: Ints, first: Bools) -> float:
    """The Cochran-Mantel-Haenszel test of each label against the rest, with Bonferroni's bound."""
    sizes = totals(strata, None, 1)
    usable = sizes > 1
    n, n_first = sizes[usable], totals(strata, first.astype(float), 1)[usable]
    present, p_values = np.unique(labels), [1.0]
    for label in present:
        in_class = (labels == label).astype(float)
        n_class = totals(strata, in_class, 1)[usable]
        excess = totals(strata, in_class * first, 1)[usable] - n_first * n_class / n
        variance = (n_first * (n - n_first) * n_class * (n - n_class) / (n**2 * (n - 1))).sum()
        if variance > 0:
            p_values.append(2 * normal_tail(abs(excess.sum()) / np.sqrt(variance)))
    return min(1.0, min(p_values) * (len(present) if len(present) > 2 else 1))
