"""The verdict on score offsets: do they get missed items back, on items they were not fitted to?"""

from collections import Counter
from dataclasses import dataclass
from typing import Literal

import numpy as np

from annotaudit.stats import rules
from annotaudit.stats.arrays import Bools, Floats, Ints
from annotaudit.stats.correction import Correction, compare_correction
from annotaudit.stats.crossfit import ScoredItems, cross_fit, draw_folds, fitting_problem
from annotaudit.stats.offsets import apply_offsets, fit_offsets, target_counts
from annotaudit.stats.recovery_verdict import RecoveryVerdict

Shortage = Literal["class-items", "unchecked-strata", "splits-disagree", "wide-interval"]

MANY_LABELS = 6
# Splits that differ only within one of these give the same advice, and count as agreeing.
_SAME_ADVICE: tuple[tuple[RecoveryVerdict, ...], ...] = (
    ("recovered", "improved"),
    ("nothing-to-gain", "no-signal"),
    ("harmful",),
    ("not-enough-data",),
)


@dataclass(frozen=True)
class Assessment:
    verdict: RecoveryVerdict
    offsets: Floats
    """Fitted on everything, to label the items that have no reference."""
    n_off_target: int = 0
    """Items of the fit that tied scores kept from the label that the shares called for."""
    comparison: Correction | None = None
    """Of the median split among those with this verdict. None without a reference."""
    missed: int | None = None
    """The judged label that the native labels miss most."""
    scarce: tuple[int, ...] = ()
    """Labels with too few reference items (or groups) to be judged."""
    split_verdicts: tuple[RecoveryVerdict, ...] = ()
    shortage: Shortage | None = None
    """Why there is not enough data."""


def assess_offsets(
    items: ScoredItems,
    rng: np.random.Generator,
    *,
    prior: Floats | None = None,
    fallback: int | None = None,
) -> Assessment:
    """Fit offsets and judge them: out of fold on five splits, or once if fitted to `prior`."""
    if prior is None and not len(items.checked):
        return Assessment("unverified", np.zeros(items.n_labels))
    scores, shares = (
        fitting_problem(items, items.checked) if prior is None else (items.typical_scores, prior)
    )
    offsets = fit_offsets(scores, shares)
    n_off_target = _n_off_target(scores, shares, offsets)
    if not len(items.checked):
        return Assessment("unverified", offsets, n_off_target)

    sizes = _class_sizes(items)
    judged, is_enough = judged_labels(sizes)
    shortage: Shortage | None = _unchecked_strata(items) if is_enough else "class-items"
    comparisons = []
    for _ in range(rules.N_SPLITS if prior is None and shortage is None else 1):
        if prior is None:
            corrected = cross_fit(items, draw_folds(items, rng), start=offsets)
        else:
            corrected = apply_offsets(items.scores[items.checked], offsets)
        comparisons.append(compare_correction(items, corrected, judged, rng))
    missed = _most_missed(comparisons[0], fallback)

    verdicts = () if shortage else tuple(verdict_of(each, missed) for each in comparisons)
    verdict = _agreed(verdicts)
    if verdict is not None:
        comparisons = [
            each for each, own in zip(comparisons, verdicts, strict=True) if own == verdict
        ]
    if verdict in (None, "not-enough-data"):
        shortage = shortage or ("wide-interval" if verdict else "splits-disagree")
    comparisons.sort(key=lambda each: each.gain.value)
    return Assessment(
        verdict or "not-enough-data",
        offsets,
        n_off_target,
        comparisons[(len(comparisons) - 1) // 2],
        missed,
        tuple(np.flatnonzero(sizes < rules.FEWEST_FITTED_ITEMS).tolist()),
        verdicts,
        shortage,
    )


def verdict_of(comparison: Correction, missed: int) -> RecoveryVerdict:
    """One split's verdict. A gain alone is no proof: noise also gains on a constant answer."""
    gain, is_signal = comparison.gain, comparison.p_value <= rules.ONE_SIDED_LEVEL
    if gain.high < rules.HARM:
        return "harmful"
    if is_signal and gain.low > 0:
        found = comparison.corrected.correct[0, missed] - comparison.native.correct[0, missed]
        return "recovered" if found > 1e-9 else "improved"
    if gain.high < rules.WORTHWHILE_GAIN:
        return "nothing-to-gain"
    if not is_signal and comparison.lift.high < rules.WORTHWHILE_LIFT:
        return "no-signal"
    return "not-enough-data"


def _agreed(verdicts: tuple[RecoveryVerdict, ...]) -> RecoveryVerdict | None:
    if len(verdicts) == 1:
        return verdicts[0]
    votes = Counter(verdicts)
    for alike in _SAME_ADVICE:
        if sum(votes[verdict] for verdict in alike) >= rules.N_AGREEING:
            return max(reversed(alike), key=lambda verdict: votes[verdict])
    return None


def _class_sizes(items: ScoredItems) -> Ints:
    """Independent reference items per label: a group counts once."""
    labels = items.reference[items.checked]
    if items.groups is not None:
        pairs = items.groups[items.checked].astype(np.int64) * items.n_labels + labels
        labels = np.unique(pairs) % items.n_labels
    return np.bincount(labels, minlength=items.n_labels)


def judged_labels(sizes: Ints) -> tuple[Bools, bool]:
    """The labels to average over, and whether these are enough items of each for a verdict."""
    ample = sizes >= rules.FEWEST_FITTED_ITEMS
    can_leave_out = len(sizes) >= MANY_LABELS and 2 * sizes[ample].sum() >= sizes.sum()
    is_enough = bool(ample.sum() >= 2 and (ample.all() or can_leave_out))
    return (ample if is_enough else sizes > 0), is_enough


def _unchecked_strata(items: ScoredItems) -> Shortage | None:
    if items.strata is None:
        return None
    shares = items.stratum_shares
    unchecked = np.bincount(items.strata[items.checked], minlength=len(shares)) == 0
    # A small stratum matters too when it holds most of what the model gave one label.
    weights = items.weights(np.arange(len(items.scores)))
    n_unseen = np.bincount(items.native, weights * unchecked[items.strata])
    hides_label = (2 * n_unseen > np.bincount(items.native, weights)).any()
    is_large = shares[unchecked].sum() > rules.MOST_UNSCORED_SHARE
    return (
        "unchecked-strata" if is_large or (hides_label and items.n_labels < MANY_LABELS) else None
    )


def _most_missed(comparison: Correction, fallback: int | None) -> int:
    true, correct = comparison.native.true[0], comparison.native.correct[0]
    return min(
        np.flatnonzero(comparison.judged).tolist(),
        key=lambda label: (round(correct[label] / true[label], 9), label == fallback, true[label]),
    )


def _n_off_target(scores: Floats, shares: Floats, offsets: Floats) -> int:
    if len(scores) < len(shares):
        return 0
    counts = np.bincount(apply_offsets(scores, offsets), minlength=len(shares))
    return int(np.abs(counts - target_counts(shares, len(scores))).sum()) // 2
