"""The figures that stand beside a recovery verdict."""

from collections.abc import Mapping, Sequence

import numpy as np

from annotaudit.schema.base import estimate
from annotaudit.schema.recovery import ClassQuality, Margins, Quality
from annotaudit.stats.arrays import Floats, Ints
from annotaudit.stats.correction import Rates, error_rates
from annotaudit.stats.crossfit import ScoredItems
from annotaudit.stats.recovery import MANY_LABELS, Assessment
from annotaudit.stats.rules import all_clear, miss_verdict
from annotaudit.table import Scores

_NO_REFERENCE = "no reference labels"
_N_BINS = 30
_ROWS_AT_ONCE = 8192


def quality(
    labels: Sequence[str],
    items: ScoredItems,
    found: Assessment,
    predictions: Ints,
    rng: np.random.Generator,
    *,
    corrected: bool,
) -> Quality:
    """The native or the corrected labels' errors. `predictions`, of all items, give the shares."""
    truth, tested = items.reference[items.checked], items.native[items.checked]
    rates, macro_f1 = Rates(None, [None] * len(labels), [None] * len(labels)), None
    if comparison := found.comparison:
        tested = comparison.labels if corrected else tested
        tally = comparison.corrected if corrected else comparison.native
        rates = error_rates(items, tested, tally, rng)
        macro_f1 = comparison.after if corrected else comparison.before
    wrong = truth != tested
    n_reference, n_missed, n_false_flags, n_labelled = (
        np.bincount(codes, minlength=len(labels)).tolist()
        for codes in (truth, truth[wrong], tested[wrong], predictions)
    )
    classes = (
        ClassQuality(
            label=label,
            n_reference=n_reference[code],
            n_missed=n_missed[code],
            n_false_flags=n_false_flags[code],
            miss_rate=estimate(rates.miss_rates[code], "no reference items with this label"),
            precision=estimate(
                rates.precisions[code], "never given this label" if comparison else _NO_REFERENCE
            ),
            share=n_labelled[code] / max(len(predictions), 1),
        )
        for code, label in enumerate(labels)
    )
    return Quality(
        accuracy=estimate(rates.accuracy, _NO_REFERENCE),
        macro_f1=estimate(macro_f1, _NO_REFERENCE),
        classes=tuple(classes),
    )


def meets_max_miss(quality: Quality, limits: Mapping[str, float]) -> bool | None:
    return all_clear(
        miss_verdict(one.miss_rate.interval, one.n_reference, limits[one.label])
        for one in quality.classes
    )


def label_mass(scores: Scores) -> float | None:
    """The mean probability on the labels. None when the scores cannot be log-probabilities."""
    if scores.run and scores.run.label_mass is not None:
        return scores.run.label_mass
    if not len(scores.values) or scores.values.max() > 1e-3:
        return None
    total = 0.0
    for first in range(0, len(scores.values), _ROWS_AT_ONCE):
        block = slice(first, first + _ROWS_AT_ONCE)
        known = True if scores.censored is None else ~scores.censored[block]
        total += float(np.exp(scores.values[block]).sum(where=known, dtype=np.float64))
    return min(round(total / len(scores.values), 10), 1.0)


def margin_histograms(
    labels: Sequence[str], items: ScoredItems, found: Assessment
) -> tuple[Margins, ...]:
    """A histogram for the most missed label, then for the rest if there are three to five."""
    if found.missed is None or len(labels) < 2:
        return ()
    others = range(len(labels)) if 2 < len(labels) < MANY_LABELS else ()
    codes = dict.fromkeys([found.missed, *others])
    return tuple(_histogram(labels[code], code, items, found.offsets) for code in codes)


def _histogram(label: str, code: int, items: ScoredItems, offsets: Floats) -> Margins:
    blocks = np.array_split(items.checked, len(items.checked) // _ROWS_AT_ONCE + 1)
    margins, adjusted = (
        np.concatenate([_margins(items.scores[rows] + shift, code) for rows in blocks])
        for shift in (0.0, offsets)
    )
    # With over two labels the move depends on an item's best rival; those near the line decide.
    nearest = np.argsort(np.abs(adjusted), kind="stable")[: len(margins) // 5 + 1]
    threshold = float(np.median((margins - adjusted)[nearest]))
    low, high = np.quantile(margins, [0.005, 0.995])
    low, high = min(low, threshold, 0), max(high, threshold, 0)
    padding = (high - low) / _N_BINS if high - low > 1e-6 else 1
    edges = np.linspace(low - padding, high + padding, _N_BINS + 1)
    margins, in_class = np.clip(margins, low, high), items.reference[items.checked] == code
    return Margins(
        label=label,
        edges=tuple(edges.round(10).tolist()),
        in_class=tuple(np.histogram(margins[in_class], edges)[0].tolist()),
        others=tuple(np.histogram(margins[~in_class], edges)[0].tolist()),
        threshold=round(threshold, 10) + 0.0,
    )


def _margins(scores: Floats, code: int) -> Floats:
    return scores[:, code] - np.delete(scores, code, axis=1).max(axis=1)
