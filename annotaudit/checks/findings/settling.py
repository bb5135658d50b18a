"""Which classes the evidence leaves open, and about how many more labels should settle them."""

from collections.abc import Callable

import numpy as np

from annotaudit.checks.measures.doubts import n_uncovered
from annotaudit.checks.measures.measured import Measured
from annotaudit.checks.measures.misses import Miss
from annotaudit.checks.repair.exported import unchecked
from annotaudit.interval import Interval
from annotaudit.schema.result import Task
from annotaudit.stats import rules
from annotaudit.stats.intervals import wilson
from annotaudit.stats.outliers import as_rate
from annotaudit.stats.rules import RateVerdict, miss_verdict, precision_verdict

# An interval this many times too wide still settles it, which four in five samples then do.
_SPARE = 2.0
_GROWTH = 1.1 ** np.arange(1, 80)
_FEWEST_MORE = 50
_TYPICAL_CLASS_ITEMS = 20
_CLEARING_CLASS_ITEMS = 45


def is_settled(miss: Miss) -> tuple[bool, bool]:
    """For the class's miss rate, and for its precision."""
    return (
        miss.verdict != "not-enough-data" or miss.evidence == "at-human-level",
        miss.precision.verdict != "not-enough-data" or miss.precision.evidence == "at-human-level",
    )


def labels_to_verdict(measured: Measured, task: Task) -> int:
    """The stopping rule: about how many more labels the verdict needs. 0 says to stop.

    A warning is no reason to stop while a class is open, or a flag is on its way to a fail.
    """
    model = measured.subject
    if model is None or task.verdict in ("fail", "pass"):
        is_undecided = task.change is not None and task.change.verdict == "undecided"
        is_asked = task.verdict == "pass" and measured.context.study.baseline is not None
        return min(rules.FIRST_ROUND, task.n_unchecked) * (is_undecided and is_asked)
    if task.n_more_labels:
        return task.n_more_labels
    may_fail = any(miss.may_fail or miss.precision.may_fail for miss in model.misses)
    # More items do not settle skipped ones.
    is_open = task.verdict == "unverified" and not any(model.doubts)
    return min(max(task.n_reference, _FEWEST_MORE), task.n_unchecked) * (may_fail or is_open)


def more_labels_needed(measured: Measured, is_uncovered: bool) -> int | None:
    """If the rates stay as they are. At most the items that are left, so None when none is."""
    context, patterns, study = measured.context, measured.context.patterns, measured.context.study
    model, n_checked = measured.subject, patterns.count(patterns.checked)
    n_left = patterns.count(unchecked(context))
    if model is None or not n_checked or not n_left or not model.comparison.covers_dataset:
        return None
    growths = []
    for miss, max_miss in zip(model.misses, context.max_miss, strict=True):
        has_misses, has_precision = is_settled(miss)
        if not has_misses:
            rate = rules.at_level(miss.rate, context.clearing_level(model.name))
            growths.append(_growth(rate, miss.n_reference, miss_verdict, max_miss))
        elif not has_precision and miss.verdict != "flag":
            rate, n_given = (
                rules.at_level(miss.precision.rate, context.clearing_level(model.name)),
                miss.precision.n_given,
            )
            growths.append(_growth(rate, n_given, precision_verdict, study.min_precision))
    if study.min_accuracy and model.accuracy.verdict == "not-enough-data":
        rate = rules.at_level(model.accuracy.rate, 2 * context.clearing_level(model.name))
        growths.append(_growth(rate, n_checked, _accuracy_verdict, study.min_accuracy))
    if is_uncovered:
        # What the covered rows need is known better once these have a sample of their own.
        rarest = min((miss.prevalence.value for miss in model.misses if miss.prevalence), default=0)
        n_more = max(min(_CLEARING_CLASS_ITEMS / max(rarest, 1e-9), n_checked), rules.FIRST_ROUND)
        n_left = min(n_uncovered(context, model.comparison) or n_left, n_left)
    elif growths:
        n_more = max((max(growths) - 1) * n_checked, _FEWEST_MORE)
    else:
        return None
    step = max(10 ** int(np.log10(n_more)) // 2, _FEWEST_MORE)
    return int(min(np.ceil(n_more / step) * step, n_left))


def _accuracy_verdict(rate: Interval | None, _: float, least: float) -> RateVerdict:
    return rules.accuracy_verdict(rate, least)


def _growth(
    rate: Interval | None,
    n_seen: int,
    verdict: Callable[[Interval | None, float, float], RateVerdict],
    limit: float,
) -> float:
    """How many times as large the sample must be."""
    if rate is None or n_seen < rules.FEWEST_CLASS_ITEMS:
        return _TYPICAL_CLASS_ITEMS / max(n_seen, 1)
    sizes = as_rate(rate).n * _GROWTH / _SPARE
    verdicts = (verdict(wilson(rate.value * n, n), n_seen, limit) for n in sizes)
    settling = (g for g, one in zip(_GROWTH, verdicts, strict=True) if one != "not-enough-data")
    return float(next(settling, _GROWTH[-1]))
