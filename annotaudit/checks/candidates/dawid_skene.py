"""A vote that weighs each LLM by its estimated error rates."""

import numpy as np

from annotaudit.checks.context import Context
from annotaudit.stats.arrays import Ints
from annotaudit.stats.consensus import dawid_skene


def make(context: Context) -> Ints | str:
    patterns, shared = context.patterns, context.patterns.n_llm_votes >= 2
    # With two annotators, the model has more unknowns than their labels can settle.
    if not shared.any() or len(patterns.voters) < 3:
        return "It needs three or more LLMs on the same items."
    answers, rng = [patterns.llm[name] for name in patterns.voters], context.rng("dawid-skene")
    codes = dawid_skene(answers, patterns.counts * shared, context.n_labels, rng)
    return np.where(shared, codes, patterns.vote)
