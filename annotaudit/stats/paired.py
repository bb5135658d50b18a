"""The difference in macro-F1 between two annotators of the same items."""

from typing import NamedTuple

import numpy as np

from annotaudit.interval import Interval
from annotaudit.stats.arrays import Floats, Ints
from annotaudit.stats.patterns import totals
from annotaudit.stats.rates import Units


class Difference(NamedTuple):
    interval: Interval
    p_value: float


def macro_f1_difference(
    truth: Ints, first: Ints, second: Ints, units: Units, n_labels: int, heaviest: float = 1.0
) -> Difference:
    """First minus second, with a two-sided t-test on its linearisation (the delta method).

    An answer of `n_labels`, such as a tie, is wrong whatever the truth. `heaviest` is the largest
    weight of an item of the dataset, checked or not, on which the two disagree. A sample drawn
    on one annotator's labels shows its wins as many light items, and the other's as a few heavy
    ones or none. So the variance is that under no difference, where heavy items make up the lead.
    """
    from scipy.special import stdtr, stdtrit

    answers = (first, second)
    true = totals(truth, units.mass, n_labels + 1)
    given = [totals(said, units.mass, n_labels + 1) for said in answers]
    used = (true + given[0] + given[1] > 0) & (np.arange(n_labels + 1) < n_labels)
    (first_f1, first_part), (second_f1, second_part) = (
        _linearised(truth, said, units, true + counts, used / used.sum())
        for said, counts in zip(answers, given, strict=True)
    )
    difference, parts = first_f1 - second_f1, first_part - second_part
    variance = units.variance(parts) if np.abs(parts).max() > 1e-15 else 0.0
    weights = np.ones(len(truth)) if units.weights is None else units.weights
    leads = np.maximum(parts * np.sign(difference), 0) * (first != second)
    if units.total(leads) > 0:
        shortfall = np.maximum(heaviest - weights, 0)
        variance += abs(difference) * units.total(leads**2 * shortfall) / units.total(leads)
    # Half an item of disagreement, so that two equal samples do not prove two annotators equal.
    one_item = 1 / (used.sum() * true[true > 0])
    variance += 0.5 * heaviest**2 * float(np.mean(one_item**2))
    n = units.counts.sum() if units.groups is None else len(np.unique(units.groups))
    freedom, error = max(n - 1, 1), np.sqrt(variance)
    margin = float(stdtrit(freedom, 0.975) * error)
    return Difference(
        Interval(difference, max(difference - margin, -1), min(difference + margin, 1)),
        float(2 * stdtr(freedom, -abs(difference) / error)),
    )


def _linearised(
    truth: Ints, said: Ints, units: Units, sizes: Floats, shares: Floats
) -> tuple[float, Floats]:
    """Macro-F1, and how much one more item like each unit would change it."""
    sizes = np.where(sizes > 0, sizes, 1)
    f1 = 2 * totals(truth, units.mass * (truth == said), len(sizes)) / sizes
    worth = shares / sizes
    parts = worth[truth] * (2.0 * (truth == said) - f1[truth]) - worth[said] * f1[said]
    return float(shares @ f1), parts
