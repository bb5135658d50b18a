"""How many more labels the final dataset should take to pass, and its quality on the way."""

from dataclasses import replace

import numpy as np

from annotaudit.checks.context import Context, usable
from annotaudit.checks.final.labels import check_level, final_of, targets_of
from annotaudit.checks.final.rough import rough_chances
from annotaudit.checks.measures.measured import Measured
from annotaudit.checks.reference.people import peoples_labels
from annotaudit.schema.base import Estimate, estimate
from annotaudit.schema.final import Milestone
from annotaudit.schema.result import Task
from annotaudit.stats import rules
from annotaudit.stats.arrays import Floats
from annotaudit.stats.reviewing.errors_left import split
from annotaudit.stats.reviewing.planning import (
    Plan,
    Risks,
    balance,
    expected_errors,
    some_rows,
)
from annotaudit.stats.reviewing.sampled import reviews_to_pass
from annotaudit.table import MISSING

_MOST_LABELS = 100
_MOST_CHECKED = 5000
_N_WORLDS = 24
# The chances count for this many errors, beside those that the sample shows.
_PRIOR_ERRORS = 2.0
_AFTER_A_CHECK = np.array([1, 0.8, 1.25])
_PARTS_OF_THE_WAY = np.array([0, 0.125, 0.25, 0.5, 0.75, 1, 1.25, 1.5])


def with_forecast(measured: Measured, task: Task) -> Task:
    context, patterns = measured.context, measured.context.patterns
    is_open = ~patterns.checked & ~patterns.unlabellable & (context.evidence.coverage.n_voters > 0)
    if task.verdict == "pass" or not is_open.any():
        return task.with_(n_labels_to_pass=estimate((0, 0, 0)))
    if context.default and context.task.reviews:
        final = final_of(context)
        rows = reviews_to_pass(final.basis, final.answered, targets_of(context))
        # A check has told how far the review must go, unless many rows have come since.
        is_known = final.check and (final.check.ranks < 0).sum() <= rules.FIRST_ROUND
        if rows is not None and (is_known or not len(rows)):
            return task.with_(n_labels_to_pass=_rounded(len(rows) * _AFTER_A_CHECK, task))
    if (
        context.default is None
        or patterns.count(usable(context)) < rules.FEWEST_TO_REPAIR
        or not 1 < context.n_labels <= _MOST_LABELS
        or context.evidence.by_reference
    ):
        reason = f"it takes a random sample of {rules.FEWEST_TO_REPAIR} items or more to tell"
        return task.with_(n_labels_to_pass=estimate(None, reason))
    worlds = _worlds(context)
    lucks = np.r_[0, context.rng("luck").standard_normal(len(worlds) - 1)]
    plans = [_cheapest(context, *pair) for pair in zip(worlds, lucks, strict=True)]
    costs, plan = np.array([one.cost for one in plans]), plans[0]
    spread = np.r_[costs[0], min(costs), max(costs)]
    label = (plan.hardest - 1) % context.n_labels if plan.hardest else None
    return task.with_(
        n_labels_to_pass=_rounded(spread.clip(1, worlds[0].sizes.sum()), task),
        hardest_label=None if label is None else task.labels[label],
        way_to_pass=_milestones(worlds, plan, label),
    )


def _rounded(spread: Floats, task: Task) -> Estimate:
    value, low, high = np.ceil(spread).clip(0, task.n_unchecked).tolist()
    return estimate((value, low, high))


def _cheapest(context: Context, risks: Risks, luck: float) -> Plan:
    """A review that the sample bounds, or one with a fresh check."""
    patterns, evidence = context.patterns, context.evidence
    plans = [risks.with_check(check_level(context) or rules.LEVEL, luck)]
    n_unknown = patterns.count(evidence.uncovered | patterns.skipped)
    if evidence.kind != "non-random" and n_unknown < rules.FIRST_ROUND:
        n_checked = patterns.count(usable(context))
        rate, level = n_checked / (n_checked + risks.sizes.sum()), context.level / 2
        plans.append(risks.with_sample(rate, level, 1 / rules.CROSS_VALIDATED))
    return min(plans, key=lambda plan: plan.cost)


def _worlds(context: Context) -> list[Risks]:
    """What the unlabelled rows may hold, given the sample. The likeliest comes first."""
    patterns, k, rng = context.patterns, context.n_labels, context.rng("forecast")
    people = (
        peoples_labels(context) if context.task.reviews else context.per_item(patterns.reference)
    )
    is_open = (people == MISSING) & context.per_item(context.evidence.coverage.n_voters > 0)
    n_open, known = int(is_open.sum()), np.bincount(people[people >= 0], minlength=k)
    checked = np.flatnonzero(context.per_item(usable(context) & (patterns.reference >= 0)))
    checked = checked[:: len(checked) // _MOST_CHECKED + 1]
    if learnt := context.fits.get("repair"):
        rows = some_rows(learnt.order[is_open[learnt.order]], k)
        chances, of_checked = learnt.chances[rows].astype(float), learnt.chances[checked]
    else:
        rows = np.flatnonzero(is_open)
        rows = rows[:: len(rows) // len(some_rows(rows, k)) + 1] if len(rows) > 1 else rows
        chances, of_checked = rough_chances(context, checked, rows)
    level = check_level(context) or rules.LEVEL
    weights, risks = balance(
        chances, chances.argmax(axis=1), n_open, known, targets_of(context), level
    )

    # The sample corrects the chances, apart for the rows to review and for the others.
    said, truth = of_checked.argmax(axis=1), context.per_item(patterns.reference)[checked]
    expected, seen = (expected_errors(one, said) for one in (of_checked, np.eye(k)[truth]))
    cut = risks.with_check(level).n_reviews
    is_safe_step = (risks.sizes.cumsum() > cut).astype(int)
    mass = (
        np.ones(len(checked))
        if context.evidence.weights is None
        else context.evidence.weights[patterns.of_item[checked]]
    )
    order = np.argsort(-(expected @ weights), kind="stable")
    is_safe = np.empty(len(checked), dtype=bool)
    is_safe[order] = mass[order].cumsum() / mass.sum() > cut / max(n_open, 1)
    n_expected, n_seen = (
        np.array([one[~is_safe].sum(axis=0), one[is_safe].sum(axis=0)]) + _PRIOR_ERRORS
        for one in (expected, seen)
    )
    factors = (
        np.concatenate([[n_seen], rng.gamma(n_seen, size=(_N_WORLDS, *n_seen.shape))]) / n_expected
    )
    return [
        replace(risks, errors=np.minimum(risks.errors * one[is_safe_step], risks.sizes[:, None]))
        for one in factors
    ]


def _milestones(worlds: list[Risks], plan: Plan, label: int | None) -> tuple[Milestone, ...]:
    """The check's items mend their share of the errors too."""
    ends = np.r_[0, worlds[0].sizes.cumsum()]
    share = min(plan.n_checks / max(ends[-1] - plan.n_reviews, 1), 0.5)
    rates = np.array([one.after(max(share, 1e-9)).rates() for one in worlds])
    n_labels = ends + share * (ends[-1] - ends)
    wrong, missed, _ = split(rates)
    found = {}
    for step in np.searchsorted(n_labels, plan.cost * _PARTS_OF_THE_WAY - 0.5).clip(
        max=len(ends) - 1
    ):

        def figure(own: Floats) -> Estimate:
            return estimate((1 - own[0], 1 - own.max(), 1 - own.min()))

        found[step] = Milestone(
            n_labels=round(n_labels[step]),
            accuracy=figure(wrong[:, step, 0]),
            recall=None if label is None else figure(missed[:, step, label]),
        )
    return tuple(found.values())
