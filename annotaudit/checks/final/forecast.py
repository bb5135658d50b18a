"""How many more labels the final dataset should take to pass, and its quality on the way."""

from dataclasses import replace

import numpy as np

from annotaudit.checks.context import Context, units_of, usable
from annotaudit.checks.final.labels import (
    answers_of,
    check_level,
    current_check,
    final_of,
    has_new_rows,
    is_blocked_by_skips,
    leaves_much_unknown,
    targets_of,
)
from annotaudit.checks.final.rough import rough_chances
from annotaudit.checks.measures.measured import Measured
from annotaudit.checks.repair.learning import MOST_LABELS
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

_MOST_CHECKED = 5000
_N_WORLDS = 24
# The chances count for this many errors, beside those that the sample shows.
_PRIOR_ERRORS = 2.0
# How far a review goes is known but for the misses that it finds.
_DOWN_THE_ORDER = np.array([1, 0.8, 1.3])
_CLOSE = 0.75
# The worlds leave out that the repair will learn anew, and that a check's bands are uneven.
_LEAST_SPREAD = 1.65
_PARTS_OF_THE_WAY = (0, 0.25, 0.5, 0.75, 1, 1.5)


def with_forecast(measured: Measured, task: Task) -> Task:
    context, patterns = measured.context, measured.context.patterns
    if task.verdict == "pass" or not (task.n_unchecked or task.final):
        return task.with_(n_labels_to_pass=estimate((0, 0, 0)))
    if task.final and (task.final.tainted_by or is_blocked_by_skips(context, final_of(context))):
        return _unknown(task, "no review can make it pass")
    n_own = _with_this_sample(context)
    # A check has told how far the review must go, unless many rows have come since.
    check = current_check(context)
    if n_own == 0 or (n_own < np.inf and check and not has_new_rows(check)):
        return task.with_(n_labels_to_pass=_rounded(n_own * _DOWN_THE_ORDER, task))
    if (
        context.default is None
        or patterns.count(usable(context)) < rules.FEWEST_TO_REPAIR
        or not 1 < context.n_labels <= MOST_LABELS
        or context.evidence.by_reference
        or leaves_much_unknown(context)
    ):
        return _unknown(task, f"it takes a sample of {rules.FEWEST_TO_REPAIR} that covers the rows")
    level = check_level(context) or rules.LEVEL
    if not (worlds := _worlds(context, level)):
        return _unknown(task, "every row has been asked")
    plan, luck = worlds[0].with_check(level), context.rng("luck").standard_normal
    costs = [plan.cost, *(world.cost(plan.rate, level, luck()) for world in worlds[1:])]
    times = max(np.sqrt(max(costs) / max(min(costs), 1)), _LEAST_SPREAD)
    spread = plan.cost * np.array([1, 1 / times, times])
    if n_own <= plan.cost:
        plan, own = plan._replace(n_reviews=n_own, n_checks=0, rate=0), n_own * _DOWN_THE_ORDER
        # Where it is close, the rounds may still draw a fresh check.
        is_close = n_own > _CLOSE * spread[0]
        spread = np.r_[n_own, min(own[1], spread[1]), max(own[2], spread[2])] if is_close else own
    label = (plan.hardest - 1) % context.n_labels if plan.hardest else None
    return task.with_(
        n_labels_to_pass=_rounded(spread.clip(1, worlds[0].sizes.sum()), task),
        hardest_label=None if label is None else task.labels[label],
        way_to_pass=_milestones(worlds, plan, label),
    )


def _unknown(task: Task, reason: str) -> Task:
    return task.with_(n_labels_to_pass=estimate(None, reason))


def _rounded(spread: Floats, task: Task) -> Estimate:
    value, low, high = np.ceil(spread).clip(0, task.n_unchecked).tolist()
    return estimate((value, low, high))


def _with_this_sample(context: Context) -> float:
    """The reviews that a pass takes with no fresh check, where that is quick to tell."""
    is_quick = context.task.reviews or "repair" in context.fits
    if context.default is None or not is_quick:
        return np.inf
    final = final_of(context)
    rows = reviews_to_pass(final.basis, final.answered, targets_of(context))
    is_doubted = not final.check and (
        context.evidence.kind == "non-random" or leaves_much_unknown(context)
    )
    return (
        np.inf if rows is None or is_doubted else len(rows) and max(len(rows), rules.FEWEST_REVIEWS)
    )


def _worlds(context: Context, level: float) -> list[Risks]:
    """What the unlabelled rows may hold, given the sample. The likeliest comes first."""
    patterns, k, rng = context.patterns, context.n_labels, context.rng("forecast")
    truth, passed_over = answers_of(context)
    is_open = (truth < 0) & ~passed_over
    n_open, known = int(is_open.sum()), np.bincount(truth[truth >= 0], minlength=k)[:k]
    if not n_open:
        return []
    checked = np.flatnonzero(context.per_item(usable(context) & (patterns.reference >= 0)))
    checked = checked[:: len(checked) // _MOST_CHECKED + 1]
    if learnt := context.fits.get("repair"):
        rows = some_rows(learnt.order[is_open[learnt.order]], k)
        chances, of_checked = learnt.chances[rows].astype(float), learnt.chances[checked]
    else:
        rows = np.arange(len(is_open), dtype=np.int32)[is_open]
        rows = rows[:: len(rows) // len(some_rows(rows, k)) + 1].copy() if len(rows) > 1 else rows
        chances, of_checked = rough_chances(context, checked, rows)
    weights, risks = balance(
        chances, chances.argmax(axis=1), n_open, known, targets_of(context), level
    )

    # The sample corrects the chances, apart for the rows to review and for the others.
    said, truth = of_checked.argmax(axis=1), context.per_item(patterns.reference)[checked]
    expected, seen = (expected_errors(one, said) for one in (of_checked, np.eye(k)[truth]))
    cut = risks.with_check(level).n_reviews
    is_safe_step = (risks.sizes.cumsum() > cut).astype(int)
    mass = units_of(context, patterns.of_item[checked]).mass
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
    """As if the check's items, which mend their share of the errors too, came along the way."""
    ends = np.r_[0, worlds[0].sizes.cumsum()]
    parts = np.array(_PARTS_OF_THE_WAY)
    steps = np.searchsorted(ends, parts * plan.n_reviews - 0.5).clip(max=len(ends) - 1)
    shares, at = (plan.rate * parts.clip(max=1)).clip(1e-9), np.arange(len(parts))
    rates = np.array([one.after(shares[:, None, None]).rates()[at, steps] for one in worlds])

    def figure(wrong: Floats) -> Estimate:
        return estimate((1 - wrong[0], 1 - wrong.max(), 1 - wrong.min()))

    found = {}
    for part, n_labels in enumerate(map(round, ends[steps] + shares * (ends[-1] - ends[steps]))):
        wrong, missed, _ = split(rates[:, part])
        recall = None if label is None else figure(missed[:, label])
        found[n_labels] = Milestone(n_labels=n_labels, accuracy=figure(wrong[:, 0]), recall=recall)
    return tuple(found.values())
