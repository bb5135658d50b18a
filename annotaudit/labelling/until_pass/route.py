"""What one task's next round holds: the cheapest way from here to a pass.

A plain sample comes first, and clears a model that is good enough. Otherwise people review the
riskiest rows, and the repair learns from them. Then its labels and the order are fixed, and a
fresh check is drawn. That tells how far down the order the review must still go.
"""

from typing import Literal, NamedTuple

import numpy as np

from annotaudit.checks.context import Context
from annotaudit.checks.final.labels import (
    Final,
    check_level,
    final_of,
    has_new_rows,
    is_blocked_by_skips,
    leaves_much_unknown,
    ordered,
    sample_basis,
    targets_of,
)
from annotaudit.checks.repair.learning import learn_from
from annotaudit.schema.final import FinalDataset
from annotaudit.stats import rules
from annotaudit.stats.arrays import Ints
from annotaudit.stats.reviewing.planning import check_bands
from annotaudit.stats.reviewing.sampled import errors_left, passes, reviews_to_pass
from annotaudit.table import Check

_MOST_SAMPLE_ROUNDS, _MOST_LEARNING_ROUNDS = 4, 2
# With fewer rows than this, half of the usual first round is as much as they can spare.
_SMALL = 4000
# A sample that looks bad is only doubled if all else costs this many times as much.
_CHEAP = 6
# A learning round takes this share of the expected reviews, so that little of it is wasted.
_LEARNING_SHARE = 0.35
_FEWEST_TO_LEARN, _MOST_TO_LEARN = 25, 10_000
# A second check must promise to be this many times cheaper, since the first is a fact.
_SECOND_CHECK_GAIN = 1.5
_LAST_FOR_A_SECOND_CHECK = 7
# Each round that fell short counts this much less on the misses that the next will find.
_CAUTION = 0.5
_SKIPS = (
    "People skipped, or are tied on, so many items that the dataset cannot pass: each counts as an "
    "error. On their sheets, give them your best answer or 'unlabellable', or settle them."
)


class Round(NamedTuple):
    kind: Literal["sample", "review", "skipped"]
    rows: Ints
    """For a sample, none yet."""
    n_items: int
    n_later: int = 0
    """About how many more the later rounds should have."""
    check: Check | None = None
    obstacle: str | None = None
    """Why no round can lead to a pass."""


def next_round(context: Context, judged: FinalDataset, *, may_repeat: bool) -> Round:
    """For a task that does not pass. With `may_repeat`, a skipped item is asked once more."""
    final, targets, rounds = final_of(context), targets_of(context), context.task.rounds
    basis, answered = final.basis, final.answered
    queue = np.flatnonzero((answered.truth < 0) & ~answered.passed_over)
    if judged.tainted_by:
        return _stuck(
            f"The reference labels may be a model's ({judged.tainted_by}), and the final dataset "
            "would take them as right. Leave them out or, for a copy that people really gave, "
            "pass --trust-reference."
        )
    n_labelled = ((answered.truth >= 0) & (answered.truth < context.n_labels)).sum()
    needs_sample = n_labelled < rules.FEWEST_TO_REPAIR or (
        leaves_much_unknown(context) and len(context.task.looks) < _MOST_SAMPLE_ROUNDS
    )
    if needs_sample and len(queue) and not rounds.n_reviews:
        n_items = rules.FIRST_ROUND // (1 + (len(queue) < _SMALL))
        return Round("sample", queue[:0], min(n_items, len(queue)))
    n_asked = np.bincount(rounds.asked, minlength=len(answered.truth))
    n_asked += context.per_item(context.patterns.reached)
    is_due = (answered.truth < 0) & (n_asked < 2) & (basis.sampled | answered.passed_over)
    again = np.flatnonzero(is_due & may_repeat)
    if basis.sampled[again].any():
        return _review(again, "skipped")
    if is_blocked_by_skips(context, final):
        return _stuck(_SKIPS)

    # What passes the bound and not the audit rests on a sample that is in doubt.
    is_doubted = passes(basis, answered, targets) or (
        not final.check and context.evidence.kind == "non-random"
    )
    caution = _CAUTION * rounds.n_since_check
    own = None if is_doubted else reviews_to_pass(basis, answered, targets, caution)
    n_own = np.inf if own is None else len(own)
    is_late = rounds.number >= _LAST_FOR_A_SECOND_CHECK and not has_new_rows(final.check)
    is_settled = final.check is not None and (is_late or n_own <= basis.sampled.sum())
    fresh = None if is_settled or not len(queue) else _fresh(context, final, queue)
    n_fresh = fresh.n_items + fresh.n_later if fresh else np.inf
    if more := _more_sample(context, final, min(n_own, n_fresh, len(queue))):
        return more
    if fresh and n_fresh * (_SECOND_CHECK_GAIN if final.check else 1) < n_own:
        return fresh
    if own is None and len(again):
        return _review(again, "skipped")
    if own is None:
        return _review(queue) if len(queue) else _stuck(_SKIPS)
    rest = basis.order[np.isin(basis.order, queue) & ~basis.sampled[basis.order]]
    return _review(np.r_[rest[: max(len(own), rules.FEWEST_REVIEWS)], again])


def _review(rows: Ints, kind: Literal["review", "skipped"] = "review") -> Round:
    return Round(kind, rows, len(rows))


def _stuck(obstacle: str) -> Round:
    return Round("review", np.empty(0, np.intp), 0, obstacle=obstacle)


def _more_sample(context: Context, final: Final, n_otherwise: float) -> Round | None:
    """Double the sample while it may yet clear the labels for less than a review would."""
    n_so_far, limits, task = (
        int(final.basis.sampled.sum()),
        targets_of(context).limits,
        context.task,
    )
    is_over = task.rounds.n_reviews or len(task.looks) >= _MOST_SAMPLE_ROUNDS
    if is_over or not n_so_far or context.evidence.kind == "non-random":
        return None
    bases = sample_basis(context, context.default or ""), final.basis
    own, best = (errors_left(basis, final.answered).errors for basis in bases)
    if (own.rates() <= limits).all():
        times = 1
    elif (own.rates(rules.LEVEL, -1) <= limits).all():
        times = _CHEAP
    elif (best.rates() <= limits).all():
        times = 2 * _CHEAP
    else:
        return None
    n_later = 0 if times == 1 else int(n_otherwise)
    return (
        Round("sample", np.empty(0, np.intp), n_so_far, n_later)
        if times * n_so_far <= n_otherwise
        else None
    )


def _fresh(context: Context, final: Final, queue: Ints) -> Round | None:
    """A round to learn from, or the check."""
    if not (level := check_level(context)):
        return None
    truth, k = final.answered.truth, context.n_labels
    learnt = learn_from(context, np.where(truth < k, truth, -1))
    labels = learnt.chances.argmax(axis=1)
    order, priority, risks = ordered(context, learnt, labels, truth, level)
    order = np.r_[order[truth[order] >= 0], order[truth[order] < 0]]
    n_known, plan = int((truth >= 0).sum()), risks.with_check(level)
    n_learning = min(round(_LEARNING_SHARE * plan.n_reviews), _MOST_TO_LEARN)
    if context.task.rounds.n_reviews < _MOST_LEARNING_ROUNDS and n_learning >= _FEWEST_TO_LEARN:
        rows = order[np.isin(order, queue)][:n_learning]
        return Round("review", rows, len(rows), round(plan.cost) - len(rows))

    sizes, quotas = check_bands(priority[order[n_known:]], plan)
    bands, ranks = np.full(len(truth), -1), np.argsort(order)
    bands[order[n_known:]] = np.repeat(np.arange(len(sizes)), sizes)
    rng, drawn = context.rng("check", str(n_known)), np.zeros(len(truth), dtype=bool)
    for members, quota in zip(np.split(order[n_known:], sizes.cumsum()), quotas, strict=False):
        drawn[rng.choice(members, quota, replace=False)] = True
    said = context.per_item(context.judged[context.default or ""]).clip(-1)
    check, rows = Check(labels, said, ranks, bands, drawn, level), np.flatnonzero(drawn)
    return Round("review", rows, len(rows), max(round(plan.cost) - len(rows), 0), check)
