"""The label to train on for each item, where it came from, and why it may need review."""

from dataclasses import dataclass

import numpy as np

from annotaudit.checks.candidate import Learnt
from annotaudit.checks.context import Context
from annotaudit.checks.final.labels import Final, final_of, targets_of
from annotaudit.checks.final.verdict import exported_labels, original_of
from annotaudit.checks.measures.measured import Measured
from annotaudit.checks.reference.people import peoples_labels
from annotaudit.checks.repair.advice import is_quick
from annotaudit.checks.repair.learning import learn, why_no_repair
from annotaudit.schema.base import LABEL_SOURCES
from annotaudit.schema.recovery import Recovery
from annotaudit.schema.result import Task
from annotaudit.stats.arrays import Bools, Floats, Ints
from annotaudit.stats.reviewing.sampled import reviews_to_pass
from annotaudit.stats.rules import precision_verdict
from annotaudit.table import MISSING, TIE, UNLABELLABLE

# The first that applies is given.
REASONS = (
    "unlabellable",
    "people-disagree",
    "no-label",
    "unverified-offsets",
    "likely-wrong",
    "models-disagree",
    "often-wrong",
    "may-hide-a-miss",
)
_MOST_REVIEWED = 0.1
_SURE = 0.9
_TELLING_DISSENT = 1 / 3


@dataclass(frozen=True)
class TrainingLabels:
    """A code per item in each. Negative: none."""

    labels: Ints
    sources: Ints
    original: Ints
    reasons: Ints
    confidence: Floats
    """NaN where nothing shows it."""
    n_offset: int
    """Items that the offsets were applied to, whether or not that changed their label."""


def training_labels(measured: Measured, task: Task, force_offsets: bool) -> TrainingLabels:
    context, offsets = measured.context, measured.own_offsets
    n_items, name = task.n_items, context.train_on
    final = final_of(context) if task.final else None
    base = original_of(context, final) if final else context.default if context.learnt else name
    original = context.per_item(context.judged[base]) if base else np.full(n_items, MISSING)
    labels = (context.learnt.labels if context.learnt else original).astype(np.int16)
    if final:
        own = exported_labels(final)
        labels = np.where(own < context.n_labels, own, MISSING).astype(np.int16)
    is_derived = base is not None and context.is_derived(base)
    sources = np.full(
        n_items, LABEL_SOURCES.index("vote" if is_derived else "model"), dtype=np.int8
    )

    offset, is_verified = np.zeros(n_items, dtype=bool), task.exports_offsets
    if offsets and offsets.recovery.fitted_to and (is_verified or force_offsets):
        offset = offsets.labels >= 0
        labels = np.where(offset, offsets.labels, labels)
    changed = labels != original
    sources[changed] = LABEL_SOURCES.index("corrected")

    people = peoples_labels(context)
    settled = people >= 0
    labels[settled], sources[settled] = people[settled], LABEL_SOURCES.index("human")
    labels[people == UNLABELLABLE] = MISSING
    sources[labels < 0] = -1
    applies = {
        "unlabellable": people == UNLABELLABLE,
        "people-disagree": people == TIE,
        "no-label": labels < 0,
    }
    if final:
        applies["likely-wrong"] = _next_to_review(context, final)
    elif context.learnt:
        applies["likely-wrong"] = _likely_wrong(context.learnt, labels, ~settled & (labels >= 0))
    else:
        least = context.study.min_precision
        hiding, doubtful = _risky_labels(
            task, name, offsets.recovery if offsets and is_verified else None, least
        )
        kind = np.maximum(labels, 0), (offset & is_verified).astype(np.intp)
        applies |= {
            "unverified-offsets": changed & (not is_verified),
            "models-disagree": _disputed(context, labels),
            "often-wrong": doubtful[kind],
            "may-hide-a-miss": hiding[kind]
            | (is_derived and _hidden_by_a_lone_voter(context, task)),
        }
    reasons = np.select([settled, *applies.values()], [-1, *map(REASONS.index, applies)], -1)
    is_unknown = (labels < 0) | context.evidence.uncovered[context.patterns.of_item]
    confidence = np.where(settled, 1, np.where(is_unknown, np.nan, _chances(context, labels)))
    return TrainingLabels(labels, sources, original, reasons, confidence, int(offset.sum()))


def _next_to_review(context: Context, final: Final) -> Bools:
    chosen = np.zeros(context.task.n_items, dtype=bool)
    rows = reviews_to_pass(final.basis, final.answered, targets_of(context))
    chosen[[] if rows is None else rows] = True
    return chosen


def _chances(context: Context, labels: Ints) -> Floats:
    if why_no_repair(context) or context.evidence.kind == "all-items":
        return np.full(len(labels), np.nan)
    return (context.learnt or learn(context, with_text=is_quick(context))).chance_of(labels)


def _likely_wrong(learnt: Learnt, labels: Ints, among: Bools) -> Bools:
    chosen = np.zeros(len(labels), dtype=bool)
    chosen[learnt.riskiest(labels, among)[: int(np.ceil(_MOST_REVIEWED * among.sum()))]] = True
    return chosen & (learnt.chance_of(labels) < _SURE)


def _disputed(context: Context, labels: Ints) -> Bools:
    """Whether many of the LLMs, other than the one to train on, gave another label."""
    patterns = context.patterns
    n_votes = context.per_item(patterns.n_llm_votes)
    against = n_votes - patterns.llm_votes[np.maximum(labels, 0), patterns.of_item]
    if context.train_on in patterns.voters:
        own = context.per_item(patterns.llm[context.train_on])
        n_votes, against = n_votes - (own >= 0), against - ((own >= 0) & (own != labels))
    return (against > 0) & (against >= _TELLING_DISSENT * n_votes)


def _hidden_by_a_lone_voter(context: Context, task: Task) -> Bools:
    """Where one model alone answered, the vote has that model's faults."""
    patterns = context.patterns
    hidden = np.zeros(len(patterns.counts), dtype=bool)
    for name in patterns.voters:
        hiding, _ = _risky_labels(task, name, None, context.study.min_precision)
        hidden |= np.isin(patterns.llm[name], np.flatnonzero(hiding[:, 0]))
    return (hidden & (patterns.n_llm_votes == 1))[patterns.of_item]


def _risky_labels(
    task: Task, name: str | None, recovery: Recovery | None, min_precision: float
) -> tuple[Bools, Bools]:
    """Labels that many misses went to, and labels that are mostly wrong.

    Each has a row per label, and a column for before and for after the offsets.
    """
    hiding, doubtful = np.zeros((2, max(len(task.labels), 1), 2), dtype=bool)
    subject = next((one for one in task.annotators if one.name == name), None)
    for label, cell in enumerate(subject.classes if subject else ()):
        doubtful[label, 0] = cell.precision_verdict == "flag"
        if cell.miss_verdict == "flag" and cell.verdict != "pass":
            went_to = cell.missed_as[0].label if cell.missed_as else task.fallback
            if went_to is not None:
                hiding[task.labels.index(went_to), 0] = True
    for label, quality in enumerate(recovery.corrected.classes if recovery else ()):
        doubtful[label, 1] = (
            precision_verdict(quality.precision.interval, np.inf, min_precision) == "flag"
        )
    if recovery and not recovery.meets_max_miss:
        hiding[:, 1] = hiding[:, 0]
    return hiding, doubtful
