"""Macro-F1 and Cohen's kappa of one annotator against the reference."""

from typing import NamedTuple

import numpy as np

from annotaudit.interval import Interval
from annotaudit.stats.arrays import Floats, Ints
from annotaudit.stats.intervals import from_resamples
from annotaudit.stats.rates import Units
from annotaudit.stats.resampling import Resampler


class Overall(NamedTuple):
    macro_f1: Interval | None
    cohen_kappa: Interval | None
    weighted_kappa: Interval | None


def quality(
    truth: Ints,
    said: Ints,
    units: Units,
    n_labels: int,
    rng: np.random.Generator,
    scale: Floats | None = None,
) -> Overall:
    """`said` may also be `n_labels`: an answer that is wrong whatever the truth, such as a tie.

    Macro-F1 is the mean over the labels that either side uses. Kappa (Cohen 1960) is undefined
    when both use one and the same label. With a `scale`, the quadratically weighted kappa
    (Cohen 1968) is computed too, on the items that got a label. The draws add one right and
    one wrong item, so that a flawless sample does not give an interval of no width.
    """
    if not len(truth):
        return Overall(None, None, None)
    weights = np.ones(len(truth)) if units.weights is None else units.weights
    weights = weights * units.counts.sum() / units.mass.sum()
    sums = _sums(truth, said, weights, Resampler(units.counts, rng, units.groups), n_labels, scale)
    used = np.flatnonzero((sums[1][0] + sums[2][0]) > 0)
    extra_truth, extra_said = np.tile(used, 2), np.concatenate([used, np.roll(used, 1)])
    pseudo = Resampler(np.full(len(extra_truth), 1 / len(used)), rng)
    extras = _sums(extra_truth, extra_said, np.ones(len(extra_truth)), pseudo, n_labels, scale)
    for observed, extra in zip(sums, extras, strict=True):
        observed[1:] += extra[1:]
    right, true, given = sums[:3]
    n = true.sum(axis=1)
    with np.errstate(divide="ignore", invalid="ignore"):
        macro_f1 = (2 * right[:, used] / (true + given)[:, used]).mean(axis=1)
        chance = (true * given).sum(axis=1) / n**2
        kappa = (right.sum(axis=1) / n - chance) / (1 - chance)
        weighted = None if scale is None else _weighted_kappa(sums[3], given, sums[4], scale)
    alone = len(used) == 1 and (said < n_labels).all()
    return Overall(
        from_resamples(macro_f1, 0) if not alone else units.rate(truth == said).interval,
        None if alone else from_resamples(kappa, -1),
        None if weighted is None or len(used) == 1 else from_resamples(weighted, -1),
    )


def _sums(
    truth: Ints,
    said: Ints,
    weights: Floats,
    resampler: Resampler,
    n_labels: int,
    scale: Floats | None,
) -> list[Floats]:
    labelled = weights * (said < n_labels)
    label = np.minimum(said, n_labels - 1)
    sums = [
        resampler.sums(weights * (truth == said), truth, n_labels),
        resampler.sums(weights, truth, n_labels),
        resampler.sums(labelled, label, n_labels),
    ]
    if scale is not None:
        sums.append(resampler.sums(labelled, truth, n_labels))
        sums.append(resampler.sums(labelled * (scale[truth] - scale[label]) ** 2))
    return sums


def _weighted_kappa(true: Floats, given: Floats, squared_errors: Floats, scale: Floats) -> Floats:
    expected = ((true @ (scale[:, None] - scale) ** 2) * given).sum(axis=1) / true.sum(axis=1)
    return 1 - squared_errors[:, 0] / expected
