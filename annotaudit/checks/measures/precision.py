"""How many of the items that got a label truly have it, and whether that is enough."""

from dataclasses import dataclass
from typing import Literal

from annotaudit.checks.context import Context
from annotaudit.checks.measures.against_people import may_become_decisive, weighed
from annotaudit.checks.reference.comparison import Matched
from annotaudit.interval import Interval
from annotaudit.stats import rules
from annotaudit.stats.ceiling import Evidence, weigh_false_flags
from annotaudit.stats.outliers import as_rate
from annotaudit.stats.rules import RateVerdict, failing_precision, precision_verdict
from annotaudit.stats.significance import binomial_tail


@dataclass(frozen=True)
class Precision:
    rate: Interval | None
    n_given: int
    n_right: int
    """Of the checked items that got the label."""
    verdict: RateVerdict
    evidence: Evidence | Literal["gold"] | None
    p_value: float | None
    """For "it is no lower than the precision that fails". None when nothing was tested."""
    is_failing: bool
    """Whether it is surely that low, however the checked items were chosen."""
    may_fail: bool = False
    """Whether it looks that low, on evidence that more rounds may make decisive."""


def judge_precision(
    context: Context, name: str, first: Matched, label: int, rate: Interval | None
) -> Precision:
    comparison = context.comparison(name)
    plain, least = comparison.plain, context.study.min_precision
    given = (plain.said == label) & (plain.reference >= 0)
    n_given = round(plain.units.total(given))
    n_right = round(plain.units.total(given & (plain.reference == label)))
    bounds = rules.at_level(rate, context.level)
    if bounds and (strict := rules.at_level(rate, context.clearing_level(name))):
        bounds = bounds._replace(low=strict.low)
    verdict = precision_verdict(bounds, n_given, least)
    if rate is None or bounds is None or n_given < rules.FEWEST_CLASS_ITEMS or not least:
        return Precision(rate, n_given, n_right, verdict, None, None, False)
    evidence: Evidence | Literal["gold"] | None = None
    if context.patterns.is_gold or verdict != "clear":
        evidence = weighed(context, weigh_false_flags, first, label)
    floor, n = failing_precision(least), as_rate(rate).n
    is_failing = bounds.high < floor
    if context.evidence.by_reference:
        # A choice by the true label understates the precision of the labels that it passes over.
        is_failing &= plain.units.rate(plain.said == label).value >= comparison.shares[label]
    p_value = binomial_tail((1 - rate.value) * n, n, 1 - floor)
    may_fail = rate.value < floor and may_become_decisive(context, weigh_false_flags, first, label)
    return Precision(rate, n_given, n_right, verdict, evidence, p_value, is_failing, may_fail)
