"""Whether a class would still be cleared if the skipped and uncovered items were all errors."""

from dataclasses import replace
from typing import Literal

import numpy as np

from annotaudit.checks.context import Context
from annotaudit.checks.measures.misses import Miss, measure_misses
from annotaudit.checks.reference.comparison import Comparison
from annotaudit.checks.reference.evidence import reweighed
from annotaudit.interval import Interval
from annotaudit.stats import rules
from annotaudit.stats.patterns import count_votes

Doubt = Literal["skipped-items", "uncovered-items"]


def find_doubts(context: Context, name: str, misses: list[Miss]) -> list[set[Doubt]]:
    """By label, what stands between the figures and a pass."""
    doubts: list[set[Doubt]] = [set() for _ in misses]
    for label, miss in enumerate(misses):
        if not miss.is_cleared:
            continue
        if has_many_skips(context):
            doubts[label].add("skipped-items")
        elif context.patterns.skipped.any():
            worst = _with_wrong_skips(context, name, label)
            miss = worst if worst.is_cleared else miss
            doubts[label] |= set() if worst.is_cleared else {"skipped-items"}
        if context.evidence.uncovered.any() and not _survives_uncovered(context, name, label, miss):
            doubts[label].add("uncovered-items")
    return doubts


def is_telling(n_unknown: int, n_all: int) -> bool:
    return n_unknown >= max(rules.TELLING_UNKNOWN_SHARE * n_all, rules.FEWEST_CLASS_ITEMS)


def has_many_skips(context: Context) -> bool:
    """So many could be a class of their own, which the models never give."""
    patterns = context.patterns
    return is_telling(patterns.count(patterns.skipped), patterns.count(patterns.reached))


def n_uncovered(context: Context, comparison: Comparison | None) -> int:
    """With the items of a label, or of one model's part, that nobody checked at all."""
    patterns = context.patterns
    n_items = patterns.count(context.evidence.uncovered & ~patterns.reached)
    if comparison is None or comparison.covers_dataset:
        return n_items
    return n_items + round(sum(part.sizes[part.n_checked == 0].sum() for part in comparison.parts))


def _with_wrong_skips(context: Context, name: str, label: int) -> Miss:
    """Each skipped item is a miss of the class, or a false flag of it."""
    patterns, said = context.patterns, context.judged[name]
    truth = np.where(said == label, (label + 1) % context.n_labels, label)
    votes = count_votes([np.where(patterns.skipped, truth, -1)], context.n_labels, len(truth))
    filled = replace(
        patterns,
        reference_votes=patterns.reference_votes + votes,
        human_votes=patterns.human_votes + votes,
    )
    evidence = reweighed(context.evidence, filled)
    worst = replace(context, patterns=filled, evidence=evidence)
    return measure_misses(worst, name, [label])[0]


def _survives_uncovered(context: Context, name: str, label: int, miss: Miss) -> bool:
    patterns, evidence, study = context.patterns, context.evidence, context.study
    said, covered = context.judged[name], patterns.counts * evidence.share
    unknown = patterns.counts * (evidence.uncovered & ~patterns.reached)
    if not context.is_derived(name) and len(patterns.voters) > 1:
        unknown = unknown * (said >= 0)
    n_class = miss.prevalence.value * covered.sum() if miss.prevalence else miss.n_reference
    n_more_missed, n_given = unknown @ (said != label), covered @ (said == label)
    shift = n_more_missed / max(n_class + n_more_missed, 1)
    kept = n_given / max(n_given + unknown @ (said == label), 1)

    rate, precision = (
        rules.at_level(one, context.clearing_level(name))
        for one in (miss.rate, miss.precision.rate)
    )
    rate = rate and Interval(*(bound + (1 - bound) * shift for bound in rate))
    precision = precision and Interval(*(bound * kept for bound in precision))
    # Where people do no better, there is no limit to hold, and the rate may move by the margin.
    margin = rules.clearing_margin(context.max_miss[label])
    return (
        rules.miss_verdict(rate, np.inf, context.max_miss[label]) == "clear"
        or (miss.verdict != "clear" and shift <= margin)
    ) and (
        rules.precision_verdict(precision, np.inf, study.min_precision) == "clear"
        or (miss.precision.verdict != "clear" and 1 - kept <= margin)
    )
