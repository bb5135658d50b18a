"""A candidate's accuracy, and whether it reaches --min-accuracy."""

from typing import NamedTuple

from annotaudit.checks.context import Context, units_for
from annotaudit.checks.measures.doubts import Doubt, n_uncovered
from annotaudit.checks.reference.comparison import Matched
from annotaudit.interval import Interval
from annotaudit.stats import rules
from annotaudit.stats.rates import Rate


class Accuracy(NamedTuple):
    rate: Interval | None
    verdict: rules.RateVerdict = "clear"
    doubt: Doubt | None = None
    """What would undo a clear verdict, if those items were all errors."""


def measure_accuracy(context: Context, name: str, matched: Matched) -> Accuracy:
    rate, least = matched.units.rate(matched.reference == matched.said), context.study.min_accuracy
    if least is None or rate.interval is None:
        return Accuracy(rate.interval)
    patterns, evidence = context.patterns, context.evidence
    n = rate.n * (rules.CROSS_VALIDATED if context.candidates[name].learnt else 1)

    def verdict(value: float) -> rules.RateVerdict:
        if evidence.kind == "all-items":
            return rules.accuracy_verdict(Interval(value, value, value), least)
        interval = Rate(value, n).interval
        clearing = rules.at_level(interval, 2 * context.clearing_level(name))
        failing = rules.at_level(interval, context.level / context.n_tasks)
        assert clearing and failing
        return rules.accuracy_verdict(clearing._replace(high=failing.high), least)

    if evidence.by_reference:
        return Accuracy(rate.interval, "not-enough-data")
    if (found := verdict(rate.value)) != "clear":
        return Accuracy(rate.interval, found)
    counts = patterns.counts * evidence.share
    reached = units_for(context, counts, patterns.checked | patterns.skipped)
    at_worst = rate.value * (1 - reached.rate(patterns.skipped).value)
    if verdict(at_worst) != "clear":
        return Accuracy(rate.interval, found, "skipped-items")
    at_worst *= 1 - n_uncovered(context, None) / context.task.n_items
    return Accuracy(
        rate.interval, found, None if verdict(at_worst) == "clear" else "uncovered-items"
    )
