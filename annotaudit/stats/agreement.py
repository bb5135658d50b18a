"""Raw agreement, Fleiss' kappa, Krippendorff's alpha and Gwet's AC1, with gaps allowed."""

from typing import NamedTuple

import numpy as np

from annotaudit.interval import Interval
from annotaudit.stats.arrays import Floats, Ints
from annotaudit.stats.intervals import from_resamples
from annotaudit.stats.patterns import distinct_rows
from annotaudit.stats.rates import Units
from annotaudit.stats.resampling import Resampler

_MOST_LABELS_FOR_ALL_PAIRS = 12


class Coefficients(NamedTuple):
    n_items: int
    raw: Interval | None = None
    fleiss_kappa: Interval | None = None
    krippendorff_alpha: Interval | None = None
    gwet_ac1: Interval | None = None


def coefficients(
    votes: Ints,
    counts: Floats,
    rng: np.random.Generator,
    groups: Ints | None = None,
    *,
    ordinal: bool = False,
) -> Coefficients:
    """Agreement over the patterns in `votes` (labels by patterns) that have two or more ratings.

    With r_ik votes for label k among r_i on item i, raw = mean_i sum_k r_ik(r_ik-1)/(r_i(r_i-1))
    and pi_k = mean_i r_ik/r_i. Kappa (Fleiss 1971) and AC1 (Gwet 2008) are (raw-pe)/(1-pe), with
    pe = sum pi_k^2 and pe = sum pi_k(1-pi_k)/(K-1). Alpha follows Krippendorff (2011). Kappa and
    alpha are undefined when every rating is one label.

    The draws add about one item's weight of made-up agreement and disagreement. Without it, a
    sample in which no two annotators ever flag the same item gets an interval of almost no width.
    """
    keys = [*votes] if groups is None else [*votes, groups]
    _, example, counts = distinct_rows(keys, len(counts), counts)
    paired = votes[:, example].sum(axis=0) >= 2
    example, counts = example[paired], counts[paired]
    if not len(counts):
        return Coefficients(0)
    votes, groups = votes[:, example], None if groups is None else groups[example]
    n_items, n_labels = round(counts.sum()), len(votes)
    raw = Units(counts, groups=groups).rate(_agreeing_pairs(votes)).interval
    if n_labels < 2:
        return Coefficients(n_items, raw)

    n_raters = max(2, round(float(np.average(votes.sum(axis=0), weights=counts))))
    sums = _sums(votes, Resampler(counts, rng, groups), ordinal)

    def padded(unanimous_weight: float) -> list[Floats]:
        extra_votes, weights = _pseudo_items(n_labels, n_raters, unanimous_weight)
        extra = _sums(extra_votes, Resampler(weights, rng), ordinal)
        return [np.vstack([s[:1], s[1:] + e[1:]]) for s, e in zip(sums, extra, strict=True)]

    with np.errstate(divide="ignore", invalid="ignore"):
        agreeing, shares, _, _ = padded(1 / n_labels)
        ac1 = _corrected(agreeing, shares, gwet=True)
        if np.count_nonzero(votes.any(axis=1)) < 2:
            return Coefficients(n_items, raw, gwet_ac1=from_resamples(ac1))
        agreeing, shares, ratings, disagreeing = padded(2 / (n_raters * n_labels))
        kappa = _corrected(agreeing, shares, gwet=False)
        alpha = _alpha(ratings, disagreeing, ordinal)
    return Coefficients(n_items, raw, *map(from_resamples, (kappa, alpha, ac1)))


def _agreeing_pairs(votes: Ints) -> Floats:
    n_ratings = votes.sum(axis=0, dtype=float)
    return sum(row * (row - 1.0) for row in votes) / (n_ratings * (n_ratings - 1))


def _sums(votes: Ints, resampler: Resampler, ordinal: bool) -> list[Floats]:
    """Draws of: agreeing pairs; shares and ratings per label; coincidences of unlike labels."""
    n_labels, n_ratings = len(votes), votes.sum(axis=0, dtype=float)
    agreeing = _agreeing_pairs(votes)
    labels, units = np.nonzero(votes)
    given = votes[labels, units].astype(float)
    if ordinal:
        disagreeing = np.hstack(
            [
                resampler.sums(given * row[units] / (n_ratings[units] - 1), labels, n_labels, units)
                for row in votes
            ]
        )
    else:
        disagreeing = resampler.sums(n_ratings * (1 - agreeing))
    return [
        resampler.sums(agreeing),
        resampler.sums(given / n_ratings[units], labels, n_labels, units),
        resampler.sums(given, labels, n_labels, units),
        disagreeing,
    ]


def _corrected(agreeing: Floats, shares: Floats, *, gwet: bool) -> Floats:
    n_items = shares.sum(axis=1, keepdims=True)
    chance = ((shares / n_items) ** 2).sum(axis=1)
    if gwet:
        chance = (1 - chance) / (shares.shape[1] - 1)
    return ((agreeing / n_items)[:, 0] - chance) / (1 - chance)


def _alpha(ratings: Floats, disagreeing: Floats, ordinal: bool) -> Floats:
    total = ratings.sum(axis=1)
    if not ordinal:
        return 1 - (total - 1) * disagreeing[:, 0] / (total**2 - (ratings**2).sum(axis=1))
    n_labels = ratings.shape[1]
    ranks = np.cumsum(ratings, axis=1) - ratings / 2
    observed, expected = np.zeros_like(total), np.zeros_like(total)
    for label in range(n_labels):
        distances = (ranks - ranks[:, [label]]) ** 2
        coincidences = disagreeing[:, label * n_labels : (label + 1) * n_labels]
        observed += (coincidences * distances).sum(axis=1)
        expected += ratings[:, label] * (ratings * distances).sum(axis=1)
    return 1 - (total - 1) * observed / expected


def _pseudo_items(n_labels: int, n_raters: int, unanimous_weight: float) -> tuple[Ints, Floats]:
    """A unanimous pattern per label, and patterns with one dissenter that weigh 1 together."""
    one = np.eye(n_labels, dtype=np.uint16)
    steps = range(1, n_labels if n_labels <= _MOST_LABELS_FOR_ALL_PAIRS else 2)
    split = np.hstack([one * (n_raters - 1) + np.roll(one, step, axis=0) for step in steps])
    weights = [np.full(n_labels, unanimous_weight), np.full(split.shape[1], 1 / split.shape[1])]
    return np.hstack([one * n_raters, split]), np.concatenate(weights)
