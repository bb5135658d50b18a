"""The final dataset: people's labels, the labels of the other rows, and the sample behind those."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from annotaudit.candidates import REPAIR
from annotaudit.checks.candidate import Learnt
from annotaudit.checks.context import Context, units_of, usable
from annotaudit.checks.measures.doubts import is_telling, n_uncovered
from annotaudit.checks.reference.people import peoples_labels
from annotaudit.checks.repair.learning import learn
from annotaudit.stats import rules
from annotaudit.stats.arrays import Floats, Ints
from annotaudit.stats.contrast import macro_f1
from annotaudit.stats.rates import Units
from annotaudit.stats.reviewing.errors_left import Targets
from annotaudit.stats.reviewing.planning import Risks, balance, priorities, some_rows
from annotaudit.stats.reviewing.sampled import Answered, Basis, n_reviewed, passes
from annotaudit.table import UNLABELLABLE, Check

# Other labels take the default's place with this lead on the checked items.
_LEAD = 0.01
_MOST_CHANGED = 0.01


class Final(NamedTuple):
    basis: Basis
    answered: Answered
    source: str
    """The candidate that the other rows' labels are from."""
    check: Check | None = None


def targets_of(context: Context) -> Targets:
    return Targets.of(context.study.min_accuracy, context.max_miss, context.study.min_precision)


def final_of(context: Context) -> Final:
    if "final" not in context.fits:
        answered, check = answers_of(context), current_check(context)
        if check is None:
            context.fits["final"] = _on_the_sample(context, answered)
        else:
            labels = np.where(check.ranks < 0, _coded(context, context.default), check.labels)
            labels = np.where(labels < 0, context.n_labels, labels)
            order = np.argsort(check.ranks, kind="stable")
            basis = Basis(context.n_labels, labels, order, check.bands, check.drawn, check.level)
            context.fits["final"] = Final(basis, answered, REPAIR, check)
    found: Final = context.fits["final"]
    return found


def current_check(context: Context) -> Check | None:
    """The last one, unless the LLMs' labels have changed since: those make a new dataset."""
    if (check := context.task.rounds.check) is None or context.default is None:
        return None
    said = context.per_item(context.judged[context.default]).clip(-1)
    return check if (said != check.said)[check.ranks >= 0].mean() <= _MOST_CHANGED else None


def has_new_rows(check: Check | None) -> bool:
    """So many that it is another dataset, with a promise of its own."""
    return check is not None and bool((check.ranks < 0).mean() > _MOST_CHANGED)


def leaves_much_unknown(context: Context) -> bool:
    """Whether the sample says too little of the other rows to plan on."""
    return context.lacks_fresh_labels or is_telling(
        n_uncovered(context, None), context.task.n_items
    )


def is_blocked_by_skips(context: Context, final: Final) -> bool:
    """Whether people surely pass over more of the rows than may be wrong."""
    basis, passed_over = final.basis, final.answered.passed_over
    rows = np.flatnonzero(basis.sampled & (basis.strata >= 0))
    rows = rows[passed_over[rows] | (final.answered.truth[rows] >= 0)]
    strata, sizes = basis.strata[rows], np.bincount(basis.strata + 1)[1:]
    weights = sizes[strata] / np.bincount(strata, minlength=1)[strata]
    share = Units(np.ones(len(rows)), weights).rate(passed_over[rows]).interval
    return max(share.low if share else 0, passed_over.mean()) > targets_of(context).limits[0]


def answers_of(context: Context) -> Answered:
    """A row that no LLM was given is no part of the dataset, unless a person labelled it."""
    people, patterns = peoples_labels(context), context.patterns
    is_outside = context.per_item(context.evidence.coverage.n_voters == 0) & (people < 0)
    passed_over = context.per_item(patterns.reached)
    passed_over[context.task.rounds.reached] = True
    truth = np.where(is_outside | (people == UNLABELLABLE), context.n_labels, people.clip(-1))
    return Answered(truth, passed_over & (truth < 0))


def check_level(context: Context) -> float:
    """What the next check may spend: most of what the sample's looks left, and then the rest."""
    looks = context.task.looks or (rules.LEVEL,) * (context.evidence.kind != "none")
    left, last = rules.LEVEL - min(sum(looks), rules.LEVEL) / 2, current_check(context)
    if last is None or has_new_rows(last):
        return left * rules.FIRST_CHECK_SHARE
    return left * (1 - rules.FIRST_CHECK_SHARE) * (last.level > left / 2)


def ordered(
    context: Context, learnt: Learnt, labels: Ints, truth: Ints, level: float
) -> tuple[Ints, Floats, Risks]:
    """The rows in the order in which to review them, their priorities, and what to expect."""
    rows, n_labels = learnt.order[truth[learnt.order] < 0], context.n_labels
    some, known = some_rows(rows, n_labels), np.bincount(truth[truth >= 0], minlength=n_labels)
    chances, targets = learnt.chances[some].astype(float), targets_of(context)
    weights, risks = balance(chances, labels[some], len(rows), known[:n_labels], targets, level)
    priority = priorities(learnt.chances, labels, weights / weights.max())
    order = learnt.order[np.argsort(-priority[learnt.order].round(6), kind="stable")]
    return order, priority, risks


def sample_basis(context: Context, name: str) -> Basis:
    """Its order holds the sample alone, so no review has followed it."""
    patterns, evidence = context.patterns, context.evidence
    sampled = context.per_item(patterns.reached)
    strata = np.zeros(len(patterns.counts), int) if evidence.strata is None else evidence.strata
    stands = evidence.coverage.frame & (not evidence.by_reference)
    return Basis(
        context.n_labels,
        _coded(context, name),
        np.flatnonzero(sampled),
        context.per_item(np.where(stands, strata, -1)),
        sampled,
        context.clearing_level(name) / 2,
        groups=context.task.groups,
    )


def _coded(context: Context, name: str | None) -> Ints:
    codes = context.judged[name or ""]
    return context.per_item(np.where(codes < 0, context.n_labels, codes).astype(np.int16))


def _on_the_sample(context: Context, answered: Answered) -> Final:
    """The repair and the order are learnt from the sample alone, and tested out of fold."""
    name = context.default or ""
    basis, reference = sample_basis(context, name), context.per_item(context.patterns.reference)
    n_usable = context.patterns.count(usable(context) & (context.patterns.n_llm_votes > 0))
    is_done = not (answered.truth < 0).any() or n_usable < rules.FEWEST_TO_REPAIR
    is_sample = basis.sampled | (answered.truth == context.n_labels)
    as_they_are = answered._replace(truth=np.where(is_sample, answered.truth, -1))
    if is_done or passes(basis, as_they_are, targets_of(context)):
        return Final(basis, answered, name)
    learnt = learn(context)
    name, labels = _best(context, learnt, reference)
    basis = basis if name == REPAIR else sample_basis(context, name)
    orders = [ordered(context, learnt, labels, as_they_are.truth, rules.LEVEL)[0]]
    orders += _orders_of_review_sheets(context, learnt, labels) if context.task.reviews else []
    basis = replace(basis, labels=labels, inflation=1 / rules.CROSS_VALIDATED)
    bases = (replace(basis, order=order) for order in orders)
    return Final(max(bases, key=lambda one: n_reviewed(one, answered)), answered, name)


def _orders_of_review_sheets(context: Context, learnt: Learnt, labels: Ints) -> list[Ints]:
    """Those of --likely-errors and --likely-misses, for each candidate that they may be on."""
    said, every_row = (
        context.per_item(context.judged[context.default or ""]),
        np.ones(len(labels), dtype=bool),
    )
    by_risk = learnt.riskiest(said, every_row)
    return [
        by_risk,
        by_risk[np.argsort(said[by_risk] != context.safe_label, kind="stable")],
        learnt.riskiest(np.where(labels < context.n_labels, labels, -1), every_row),
        learnt.riskiest(learnt.labels, every_row),
    ]


def _best(context: Context, learnt: Learnt, reference: Ints) -> tuple[str, Ints]:
    """By accuracy where that is the target, and otherwise by macro-F1."""
    rows, by_accuracy = learnt.checked, context.study.min_accuracy is not None
    truth, mass = reference[rows], units_of(context, context.patterns.of_item[rows]).mass
    offers = {name: _coded(context, name) for name in context.candidates}
    offers[REPAIR] = learnt.chances.argmax(axis=1) if by_accuracy else learnt.labels
    offers[REPAIR] = np.where(offers[REPAIR] < 0, context.n_labels, offers[REPAIR])
    occurs = np.bincount(truth, minlength=context.n_labels + 1) > 0

    def merit(name: str) -> float:
        said = offers[name][rows]
        own = (
            mass @ (said == truth) / mass.sum()
            if by_accuracy
            else macro_f1(truth, said, mass, occurs)
        )
        # A model that was rerun on the checked items alone has no label for the others.
        return float(
            own * (offers[name] < context.n_labels).mean() + _LEAD * (name == context.default)
        )

    name = max(offers, key=merit)
    return name, offers[name]
