"""Each row's chance of being among the checked items."""

import numpy as np

from annotaudit.checks.context import Context
from annotaudit.stats import rules
from annotaudit.stats.arrays import Bools, Floats
from annotaudit.stats.patterns import distinct_rows, totals


def chance_of_being(context: Context, chosen: Bools) -> Floats:
    """By pattern, the share of its stratum that is chosen. NaN where it is in no sample."""
    patterns, evidence = context.patterns, context.evidence
    frame, is_unlabelled = evidence.coverage.frame, evidence.coverage.n_voters == 0
    keys = [frame.astype(np.int8), is_unlabelled.astype(np.int8)]
    keys += [] if evidence.strata is None else [evidence.strata]
    stratum, _, sizes = distinct_rows(keys, len(frame), patterns.counts)
    chances = (totals(stratum, patterns.counts * chosen, len(sizes)) / sizes)[stratum]
    # Our own draws leave out the rows that no LLM labelled. A user's sample need not.
    usual = patterns.count(chosen & frame) / max(patterns.count(frame), 1)
    is_sampled = frame | (is_unlabelled & (chances > rules.NEGLECTED_SHARE * usual))
    return np.where(is_sampled, chances, np.nan)


def inclusion_probability(context: Context) -> Floats:
    """By item. NaN unless it is a fact: items that only look random may have been picked."""
    evidence = context.evidence
    is_known = evidence.kind in ("all-items", "design") or (
        evidence.kind == "random" and evidence.is_stated
    )
    chances = chance_of_being(context, context.patterns.reached)
    return context.per_item(np.where(is_known, chances, np.nan))
