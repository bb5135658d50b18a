"""What a sample says of the errors among the rows that no person has labelled.

Reviews go down one fixed order. The sample's items from that top part are set aside, and the
others stand for the rest. So a longer review only ever tests a smaller part of the same rows with
the same sample, and stopping at the first pass spends no more than one look.

Any other review counts too, however it was chosen: the errors that it mended are subtracted.
"""

from bisect import bisect_left
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from annotaudit.stats.arrays import Bools, Floats, Ints
from annotaudit.stats.rates import Units
from annotaudit.stats.reviewing.errors_left import ErrorsLeft, Targets, split

# The reviewed part may hold one unreviewed row in this many. Each counts as an error.
_ROWS_PER_GAP = 15


@dataclass(frozen=True)
class Basis:
    """Labels, and a sample that had no part in choosing them. Arrays have an entry per row."""

    n_labels: int
    labels: Ints
    """`n_labels` is none."""
    order: Ints
    """The rows, riskiest first."""
    strata: Ints
    """Within each, the sample is random. Negative: it stands for no such row."""
    sampled: Bools
    level: float
    inflation: float = 1.0
    groups: Ints | None = None


class Answered(NamedTuple):
    truth: Ints
    """People's label. Negative: none. `n_labels`: the row has no right label."""
    passed_over: Bools


class Left(NamedTuple):
    errors: ErrorsLeft
    standing: Ints
    """The answered items of the sample that stand for other rows."""
    n_skipped: int
    n_uncovered: int
    n_unlabellable: float


def n_reviewed(basis: Basis, answered: Answered) -> int:
    """How far down the order the reviews reach."""
    is_met = (answered.truth >= 0) | answered.passed_over
    gains = np.where(is_met, 1, -_ROWS_PER_GAP) * (~basis.sampled & (basis.strata >= 0))
    return int(np.r_[0, gains[basis.order].cumsum()].argmax())


def errors_left(basis: Basis, answered: Answered, n_worst: int = 0) -> Left:
    """`n_worst` is 1 to count each skipped row as any error, and 2 for the uncovered ones too."""
    k, said, truth = basis.n_labels, basis.labels, answered.truth
    strata, n_strata = basis.strata.clip(0), int(basis.strata.max(initial=0)) + 1
    is_open, others = truth < 0, ~basis.sampled & (basis.strata >= 0)

    def sizes(rows: Bools | Ints) -> Floats:
        return np.bincount(strata[rows], minlength=n_strata).astype(float)

    def given(rows: Bools | Ints) -> Floats:
        cells = strata[rows] * (k + 1) + said[rows]
        return np.bincount(cells, minlength=n_strata * (k + 1)).reshape(-1, k + 1).astype(float)

    def at_worst(rows: Bools | Ints) -> Floats:
        counts = given(rows)
        n_rows = counts.sum(axis=1, keepdims=True)
        return np.hstack([n_rows, n_rows - counts[:, :k], counts[:, :k]])

    def errors(rows: Ints) -> Floats:
        rows = rows[(said[rows] != truth[rows]) & (truth[rows] >= 0) & (truth[rows] < k)]
        missed = np.bincount(strata[rows] * k + truth[rows], minlength=n_strata * k)
        return np.hstack([sizes(rows)[:, None], missed.reshape(-1, k), given(rows)[:, :k]])

    rest = others.copy()
    rest[basis.order[: n_reviewed(basis, answered)]] = False
    is_gap = others & ~rest & is_open
    rest &= (sizes(rest & is_open) > 0)[strata]
    sample = _safest(basis, strata, sizes(rest) / sizes(others).clip(1))
    standing = sample[~is_open[sample]]
    rest &= (sizes(standing) > 0)[strata]

    is_unknown = is_open & ~rest & ~(is_gap & ~answered.passed_over)
    is_skipped = is_unknown & (answered.passed_over | basis.sampled)
    is_counted = is_open & ~rest & (~is_unknown | is_skipped & (n_worst > 0) | (n_worst > 1))
    used = sample if n_worst else standing
    events, n = errors(used) + at_worst(used[is_open[used]]), sizes(used).clip(1)[:, None]
    weights = sizes(rest)[:, None] / n
    variance = (weights * (weights + 1) * events * (1 - (events - 1) / n)).sum(axis=0)
    inflation = basis.inflation * _design_effects(basis, truth, standing, weights[:, 0])

    open_rest, mended = at_worst(rest & is_open), np.flatnonzero(rest & ~is_open)
    sure = at_worst(is_counted).sum(axis=0)
    # Rows with no right label are out of every rate.
    without = weights * given(standing[truth[standing] == k]) - given(mended[truth[mended] == k])
    labelled = given(is_counted | rest & is_open).sum(axis=0) - without.sum(axis=0).clip(0)
    labelled[:k] += np.bincount(truth[~is_open], minlength=k + 1)[:k]
    found = ErrorsLeft(
        mean=(weights * events).sum(axis=0),
        variance=variance * inflation,
        heaviest=np.minimum(weights * inflation, open_rest).max(axis=0),
        known=sure - errors(mended).sum(axis=0),
        most=sure + open_rest.sum(axis=0),
        given=labelled[:k].clip(0),
        n_rows=float(labelled.sum()),
    )
    n_skipped, n_unlabellable = int(is_skipped.sum()), float(without.sum(axis=0).clip(0).sum())
    return Left(found, standing, n_skipped, int(is_unknown.sum()) - n_skipped, n_unlabellable)


def _safest(basis: Basis, strata: Ints, shares: Floats) -> Ints:
    """That share of each stratum's sample. By rank, since held-out risks have other scales."""
    rows = basis.order[(basis.sampled & (basis.strata >= 0))[basis.order]][::-1]
    rows = rows[np.argsort(strata[rows], kind="stable")]
    own = strata[rows]
    rank = np.arange(len(rows)) - np.searchsorted(own, own)
    return rows[rank < (shares * np.bincount(own, minlength=len(shares)))[own]]


def _design_effects(basis: Basis, truth: Ints, rows: Ints, weights: Floats) -> Floats | float:
    if basis.groups is None or not len(rows):
        return 1.0
    own, said, truth = basis.strata[rows], basis.labels[rows], truth[rows]
    groups = np.unique(basis.groups[rows], return_inverse=True)[1]
    units, everyone = Units(np.ones(len(rows)), weights[own], groups), np.ones(len(rows))
    is_wrong, labels = (said != truth) & (truth < basis.n_labels), range(basis.n_labels)
    kinds = [is_wrong, *(is_wrong & (codes == k) for codes in (truth, said) for k in labels)]
    residuals = (one - (np.bincount(own, one) / np.bincount(own).clip(1))[own] for one in kinds)
    effects = np.array([units.design_effect(one, everyone) for one in residuals])
    return effects * units.few_groups(everyone)


def passes(basis: Basis, answered: Answered, targets: Targets) -> bool:
    return bool(errors_left(basis, answered, 2).errors.clears(targets, basis.level).all())


def reviews_to_pass(
    basis: Basis, answered: Answered, targets: Targets, caution: float = 0
) -> Ints | None:
    """The fewest further rows of the order. None if not even all of them would do.

    It counts on finding the misses that the sample leads one to expect there, less this share.
    """
    is_next = (answered.truth < 0) & ~answered.passed_over & ~basis.sampled
    queue, before = basis.order[is_next[basis.order]], errors_left(basis, answered).errors.estimate

    def is_enough(n: int) -> bool:
        truth = answered.truth.copy()
        truth[queue[:n]] = basis.labels[queue[:n]] % basis.n_labels
        after = answered._replace(truth=truth)
        _, found, dropped = split((before - errors_left(basis, after).errors.estimate).clip(0))
        left = errors_left(basis, after, 2).errors
        given = left.given + found * max(1 - caution, 0) - dropped
        left = replace(left, given=np.maximum(given, split(left.most)[2]))
        return bool(left.clears(targets, basis.level).all())

    n = bisect_left(range(len(queue) + 1), True, key=is_enough)
    return queue[:n] if n <= len(queue) else None
