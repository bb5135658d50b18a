"""From each row's chances of each label: what to review first, and what a pass should cost.

Wrong chances cost labels here, and never the promise, which rests on a sample alone.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from annotaudit.stats.arrays import Bools, Floats, Ints
from annotaudit.stats.reviewing.errors_left import ErrorsLeft, Targets, split

_N_STEPS = 100
_MOST_CELLS = 30_000
_N_BALANCINGS = 6
_FEWEST_CHECKS, _N_SIZES = 30, 14
# A check's luck, in standard errors, and about how often it is so.
_LUCK, _HOW_OFTEN = np.array([-1.2, 0.0, 1.2, 2.5]), np.array([0.28, 0.4, 0.26, 0.06])
_LEAST_RATE, _NEAR_THE_CUT = 0.75, 0.4
_CHECKS_PER_BAND, _MOST_BANDS = 30, 8


class Plan(NamedTuple):
    n_reviews: float
    n_checks: float
    rate: float
    """The share of the unreviewed rows to check."""
    hardest: int
    """The condition that is met last."""

    @property
    def cost(self) -> float:
        return self.n_reviews + self.n_checks


@dataclass(frozen=True)
class Risks:
    """The unlabelled rows in steps of the order, riskiest first."""

    sizes: Floats
    errors: Floats
    """Steps by kinds of error."""
    found: Floats
    """By label: the rows that have it rightly, people's included."""
    n_rows: float
    targets: Targets

    def after(self, rate: Floats | float, luck: Floats | float = 0) -> ErrorsLeft:
        """By the steps reviewed, with this share of the other rows checked."""
        shares = self.errors / self.sizes.clip(1)[:, None]
        mean, spread = (_tails(one) for one in (self.errors, self.errors * (1 - shares).clip(0)))
        weight, most = (1 - rate) / rate, _tails(self.sizes[:, None]) * (1 - rate)
        moved = (mean * (1 - rate) + luck * np.sqrt(spread * weight)).clip(0)
        _, missed, false = split(moved)
        in_class = self.found + split(mean[0])[1]
        given = (in_class - missed).clip(0) + false
        variance = (moved + 1) / (mean * (1 - rate) + 1) * spread * weight
        heaviest = np.minimum(weight / _LEAST_RATE, most)
        return ErrorsLeft(moved, variance, heaviest, 0, most, given, self.n_rows)

    def with_check(self, level: float) -> Plan:
        """The check of the size that costs least on average, reviews included."""
        n_open = max(self.sizes.sum(), 1)
        rates = np.geomspace(min(_FEWEST_CHECKS / n_open, 0.5), 0.5, _N_SIZES)
        left = self.after(rates[:, None, None], luck=_LUCK[:, None, None, None])
        is_clear = left.clears(self.targets, level)
        steps = _steps_to_pass(is_clear)
        n_reviews = np.r_[0, self.sizes.cumsum()][steps]
        best = int((_HOW_OFTEN @ (n_reviews + rates * (n_open - n_reviews))).argmin())
        n = float(n_reviews[1, best])
        hardest = int(is_clear[1, best, max(steps[1, best] - 1, 0)].argmin())
        return Plan(n, float(rates[best] * (n_open - n)), float(rates[best]), hardest)

    def cost(self, rate: float, level: float, luck: float) -> float:
        """With a check whose size was chosen already."""
        step = _steps_to_pass(self.after(rate, luck).clears(self.targets, level))
        return float(self.sizes[:step].sum() + rate * self.sizes[step:].sum())


def _tails(values: Floats) -> Floats:
    return np.vstack([values[::-1].cumsum(axis=0)[::-1], np.zeros_like(values[:1])])


def _steps_to_pass(is_clear: Bools) -> Ints:
    """The first step from which on every condition is clear. After the last one, all is."""
    is_open = (~is_clear[..., :-1, :]).any(axis=-1)
    return (is_open * np.arange(1, is_clear.shape[-2])).max(axis=-1, initial=0)


def expected_errors(chances: Floats, labels: Ints) -> Floats:
    """Rows by kinds of error."""
    has = labels[:, None] == np.arange(chances.shape[1])
    wrong = 1 - (chances * has).sum(axis=1, keepdims=True)
    return np.hstack([wrong, chances * ~has, wrong * has])


def priorities(chances: Floats, labels: Ints, weights: Floats) -> Floats:
    """`expected_errors` times the weights, without that matrix."""
    overall, of_misses, of_flags = split(weights)
    own = chances[np.arange(len(labels)), labels.clip(max=len(of_misses) - 1)]
    own = own * (labels < len(of_misses))
    missed = chances @ of_misses - own * np.r_[of_misses, 0][labels]
    return (1 - own) * (overall + np.r_[of_flags, 0][labels]) + missed


def balance(
    chances: Floats, labels: Ints, n_open: int, n_known: Ints, targets: Targets, level: float
) -> tuple[Floats, Risks]:
    """Weights for the kinds of error, such that the conditions are met at about the same step.

    The rows given stand for `n_open`. `n_known` counts people's labels.
    """
    errors, scale = expected_errors(chances, labels), n_open / max(len(labels), 1)
    found = n_known + scale * (chances.sum(axis=0) - split(errors.sum(axis=0))[1])
    # The first steps are the shortest, for a large dataset that needs little review.
    starts = np.unique((np.arange(_N_STEPS) / _N_STEPS) ** 2 * len(labels) // 1).astype(int)
    n_rows, sizes = n_open + n_known.sum(), np.diff(np.r_[starts, len(labels)]) * scale
    in_class = found + scale * split(errors.sum(axis=0))[1]
    # A condition that any labels meet gets no say, but no error is free.
    weights = 1 / (np.r_[n_rows, in_class, in_class] * targets.limits + 1)
    weights, tried = (
        weights * np.where(targets.limits < 1, 1, 0.01),
        list[tuple[float, Floats, Risks]](),
    )
    for _ in range(_N_BALANCINGS):
        order = np.argsort(-(errors @ weights), kind="stable")
        risks = Risks(sizes, scale * np.add.reduceat(errors[order], starts), found, n_rows, targets)
        plan = risks.with_check(level)
        tried.append((plan.cost, weights, risks))
        left = risks.after(plan.rate)
        step = min(int(np.searchsorted(sizes.cumsum(), plan.n_reviews)), len(sizes) - 1)
        loads = np.maximum(left.rates() / targets.limits, left.rates(level, 1) / targets.ceilings)
        weights = weights * (loads[step] / loads[step].max(initial=1e-9)).clip(0.3) ** 2
    return min(tried, key=lambda one: one[0])[1:]


def some_rows(rows: Ints, n_labels: int) -> Ints:
    """Enough of these shuffled rows to plan on."""
    return rows[: _MOST_CELLS // n_labels]


def check_bands(priority: Floats, plan: Plan) -> tuple[Ints, Ints]:
    """For rows in the order: the size of each band, and how many of it to check.

    A riskier row tells more, and one near the cut is nearly free, as it may be reviewed anyway.
    """
    cut = min(int(plan.n_reviews), len(priority) - 1)
    ratio = (priority / max(priority[cut], 1e-300)).clip(1e-6, 1)
    shape = np.sqrt(ratio / (1 - ratio * (cut > 0)).clip(_NEAR_THE_CUT))
    chances = (plan.rate * (shape / shape[cut:].mean()).clip(_LEAST_RATE)).clip(max=1).cumsum()
    n_bands = int(np.clip(chances[-1] // _CHECKS_PER_BAND, 1, _MOST_BANDS))
    ends = np.searchsorted(chances, chances[-1] * np.arange(1, n_bands) / n_bands)
    sizes = np.diff(np.r_[0, ends, len(priority)])
    return sizes, np.minimum(sizes, int(np.ceil(chances[-1] / n_bands)))
