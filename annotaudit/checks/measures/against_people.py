"""What an annotator's errors against fallible people show, at the level that a look may spend."""

from collections.abc import Callable
from typing import Literal

from annotaudit.checks.context import Context
from annotaudit.checks.reference.comparison import Matched
from annotaudit.stats import rules
from annotaudit.stats.arrays import Bools, Ints
from annotaudit.stats.ceiling import Evidence
from annotaudit.stats.rates import Units

Weigh = Callable[[Bools, Ints, Ints, Units], Evidence]


def weighed(
    context: Context, weigh: Weigh, first: Matched, label: int, growth: float = 1
) -> Evidence | Literal["gold"]:
    """`first` has people's first answers. `growth` asks what a larger sample like it would show."""
    if context.patterns.is_gold:
        return "gold"

    def on(share: float) -> Evidence:
        part = first if share == 1 else first.thinned(share)
        return weigh(part.said == label, part.votes[label], part.n_raters, part.units)

    usual = on(growth)
    if context.level == rules.LEVEL:
        return usual
    # A look may only weaken the evidence, though a thinner sample can fall to an easier test.
    strict = on(growth * rules.information_share(context.level))
    if usual == strict or {usual, strict} <= set(rules.DECISIVE_EVIDENCE):
        return usual
    return "two-way" if usual in ("under-use", "two-way") else "may-be-disagreement"


def may_become_decisive(context: Context, weigh: Weigh, first: Matched, label: int) -> bool:
    """Whether more rounds may turn a flag into a fail. False without rounds."""
    if not context.task.looks:
        return False
    evidence = weighed(context, weigh, first, label)
    if evidence != "two-way":
        return evidence != "at-human-level"
    return weighed(context, weigh, first, label, rules.WORTHWHILE_GROWTH) != "two-way"
