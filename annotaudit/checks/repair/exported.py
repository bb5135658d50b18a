"""How good the exported labels should be, on the rows that nobody checked."""

from collections.abc import Sequence

import numpy as np

from annotaudit.candidates import NEARLY_ALL_ROWS, spoken
from annotaudit.checks.candidate import Learnt
from annotaudit.checks.context import Context, usable
from annotaudit.checks.measures.measured import Measured
from annotaudit.interval import Interval
from annotaudit.schema.base import Estimate, estimate
from annotaudit.schema.repair import ReviewPoint
from annotaudit.schema.result import Task
from annotaudit.stats.arrays import Bools, Ints
from annotaudit.stats.outliers import as_rate
from annotaudit.stats.patterns import totals
from annotaudit.stats.rates import Rate, Units
from annotaudit.stats.rules import CROSS_VALIDATED, FEWEST_CLASS_ITEMS, at_level
from annotaudit.table import MISSING

_FEWEST_CHECKED = 10
_BEYOND_DOUBT = 0.0001
_REVIEWED_SHARES = (0, 0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.5, 0.75, 1.0)


def with_exported_accuracy(measured: Measured, task: Task) -> Task:
    """It is a learnt candidate's own accuracy too."""
    accuracy, offsets = exported_accuracy(measured, task), measured.own_offsets
    is_own = measured.context.learnt is not None and accuracy.value is not None
    annotators = tuple(
        one.model_copy(update={"accuracy": accuracy})
        if is_own and one.name == task.train_on
        else one
        for one in task.annotators
    )
    has_offsets = offsets is not None and offsets.are_exported
    return task.with_(
        exported_accuracy=accuracy, exports_offsets=has_offsets, annotators=annotators
    )


def exported_accuracy(measured: Measured, task: Task, *, force_offsets: bool = False) -> Estimate:
    """A row with no label counts as wrong."""
    context, offsets = measured.context, measured.own_offsets
    patterns, name = context.patterns, context.train_on
    n_unchecked = patterns.count(estimated(context))
    if name is None or not unchecked(context).any():
        return estimate(None, "no row rests on an LLM")
    if not n_unchecked:
        return estimate(None, "no checked item can stand for them")
    n_blank = patterns.count(estimated(context) & (context.judged[name] == MISSING))
    # With --model, `export` scores the rest.
    if n_blank > (1 - NEARLY_ALL_ROWS) * n_unchecked and not context.study.model:
        return estimate(None, f"{spoken(name)} did not label {n_blank:,} of them")
    if context.evidence.by_reference:
        return estimate(None, "the checked items look chosen by their reference label")
    overall = next(one.accuracy for one in task.annotators if one.name == name)
    if overall.value is None:
        return overall
    if task.n_reference < _FEWEST_CHECKED:
        return estimate(None, "too few checked items")
    rate = as_rate(overall.interval)
    if not context.evidence.coverage.unchecked:
        rows = np.flatnonzero(_is_telling(context)[patterns.of_item])
        is_right = (context.judged[name] == patterns.reference)[patterns.of_item[rows]]
        rate = _standing_for_unchecked(context, rows).rate(is_right)
    if context.learnt:
        rate = Rate(rate.value, rate.n * CROSS_VALIDATED)
    if offsets and (offsets.are_exported or (force_offsets and offsets.recovery.fitted_to)):
        recovery = offsets.recovery
        after = as_rate(recovery.corrected.accuracy.interval)
        # With --model, `export` scores the rest.
        share = 1 if context.study.model else recovery.n_scored / task.n_items
        rate = Rate(share * after.value + (1 - share) * rate.value, min(after.n, rate.n))
    return estimate(rate.for_rows(n_unchecked).interval, "too few checked items")


def review_curve(
    context: Context, learnt: Learnt, shares: Sequence[float] = _REVIEWED_SHARES
) -> tuple[ReviewPoint, ...]:
    """What reviewing the riskiest rows should achieve, as it would have on the checked items."""
    patterns = context.patterns
    labels = context.per_item(context.judged[context.train_on or ""])
    rows = learnt.riskiest(labels, _is_telling(context)[patterns.of_item])
    units, n_unchecked = _standing_for_unchecked(context, rows), patterns.count(estimated(context))
    if not n_unchecked or not units.mass.sum():
        return ()
    is_wrong = labels[rows] != patterns.reference[patterns.of_item[rows]]
    # By rank and not by risk: where risks tie, a cut-off would promise too much.
    before = np.cumsum(units.mass) - units.mass
    error_rate = at_level(units.rate(is_wrong).for_rows(n_unchecked).interval, _BEYOND_DOUBT)
    points, fewest_errors = {}, n_unchecked * error_rate.low if error_rate else 0
    for share in shares:
        seen = np.clip((share * units.mass.sum() - before) / np.maximum(units.mass, 1e-12), 0, 1)
        found, left = units.rate(seen, is_wrong), units.rate(1 - is_wrong * (1 - seen))
        n_reviewed = int(np.ceil(share * n_unchecked - 1e-6))
        bounds = found.interval if 0 < share < 1 else Interval(share, share, share)
        if bounds and fewest_errors:  # each reviewed row finds one error at most
            bounds = Interval(*(min(one, n_reviewed / fewest_errors) for one in bounds))
        points[n_reviewed] = ReviewPoint(
            n_reviewed=n_reviewed,
            errors_found=estimate(bounds, "no errors seen"),
            accuracy=estimate(left.for_rows(n_unchecked).interval if share < 1 else (1, 1, 1)),
        )
    return tuple(points.values())


def unchecked(context: Context) -> Bools:
    """The patterns that an LLM was given and no person was."""
    answered = context.patterns.checked | context.patterns.unlabellable
    return ~answered & (context.evidence.coverage.n_voters > 0)


def gone_classes(context: Context, labels: Ints) -> tuple[str, ...]:
    """Those that the unchecked rows should hold, and that `labels` give to none of them."""
    patterns, n_labels = context.patterns, context.n_labels
    given = labels[unchecked(context)[patterns.of_item]]
    known = patterns.reference >= 0
    n_true = totals(patterns.reference[known], patterns.counts[known], n_labels)
    is_due = n_true * len(given) >= FEWEST_CLASS_ITEMS * max(n_true.sum(), 1)
    is_gone = is_due & (totals(given[given >= 0], None, n_labels) == 0)
    return tuple(context.task.labels[label] for label in np.flatnonzero(is_gone))


def estimated(context: Context) -> Bools:
    """The unchecked patterns that checked ones stand for."""
    return unchecked(context) & ~context.evidence.uncovered


def _is_telling(context: Context) -> Bools:
    return usable(context) & (context.evidence.coverage.n_voters > 0)


def _standing_for_unchecked(context: Context, rows: Ints) -> Units:
    """Checked rows, each weighted by its stratum's unchecked over checked items."""
    patterns, strata = context.patterns, context.evidence.strata
    pattern, weights = patterns.of_item[rows], None
    if strata is not None:
        sizes = totals(strata, patterns.counts * context.evidence.share * unchecked(context), 1)
        weights = sizes[strata[pattern]] / np.bincount(strata[pattern])[strata[pattern]]
    groups = context.learnt.related if context.learnt else context.task.groups
    if groups is not None:
        groups = np.unique(groups[rows], return_inverse=True)[1]
    return Units(np.ones(len(rows)), weights, groups)
