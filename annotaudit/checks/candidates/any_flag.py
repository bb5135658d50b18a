"""Any one LLM's flag overrules the fallback."""

import numpy as np

from annotaudit.checks.context import Context
from annotaudit.stats.arrays import Ints
from annotaudit.stats.consensus import any_flag


def make(context: Context) -> Ints | str:
    patterns, shared = context.patterns, context.patterns.n_llm_votes >= 2
    if not (shared.any() and context.fallback):
        return "It needs two or more LLMs on the same items, and a --fallback."
    codes = any_flag(patterns.llm_votes, patterns.counts, context.fallback.label)
    return np.where(shared, codes, patterns.vote)
