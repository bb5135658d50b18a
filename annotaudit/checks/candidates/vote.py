"""The strict plurality of the LLMs."""

from annotaudit.checks.context import Context
from annotaudit.stats.arrays import Ints


def make(context: Context) -> Ints | str:
    patterns = context.patterns
    return patterns.vote if len(patterns.voters) >= 2 else "It needs two or more LLMs."
