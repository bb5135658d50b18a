"""How much of each class an annotator misses, and whether that is too much."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from annotaudit.checks.context import Context
from annotaudit.checks.measures.against_people import may_become_decisive, weighed
from annotaudit.checks.measures.precision import Precision, judge_precision
from annotaudit.checks.reference.comparison import Matched, Strata
from annotaudit.interval import Interval
from annotaudit.stats import rules
from annotaudit.stats.arrays import N_DRAWS, Bools, Floats
from annotaudit.stats.ceiling import Evidence, human_miss_rate, weigh_misses
from annotaudit.stats.intervals import from_draws
from annotaudit.stats.patterns import totals
from annotaudit.stats.poststratified import class_size_draws
from annotaudit.stats.rules import RateVerdict, miss_verdict
from annotaudit.stats.significance import binomial_tail, share_at_most

_NO_ITEM = "no labelled item has this reference label"


@dataclass(frozen=True)
class Miss:
    n_class: float
    """The checked items of the class, each by the share of its raters who said so."""
    n_reference: int
    n_missed: int
    rate: Interval | None
    why_undefined: str
    verdict: RateVerdict
    evidence: Evidence | Literal["gold"] | None
    p_value: float | None
    """For "the miss rate is at most the accepted one". None when there is no rate."""
    precision: Precision
    n_others: int
    n_false_flags: int
    false_flag_rate: Interval | None
    over_flags: bool
    prevalence: Interval | None
    """None unless it was extrapolated from the checked items to others."""
    n_hidden: Interval | None
    rests_on_weights: bool
    """Whether the flag would go if the items were chosen by their reference label, as it seems."""
    may_fail: bool
    """Whether it is flagged, on evidence that more rounds may make decisive."""

    @property
    def is_cleared(self) -> bool:
        """Whether its misses and its precision are acceptable, or no worse than people's."""
        parts = (self, self.precision)
        return all(one.verdict == "clear" or one.evidence == "at-human-level" for one in parts)


class _ClassSizes(NamedTuple):
    """Draws of how many items of the class the annotator found, missed and left unanswered."""

    found: Floats
    missed: Floats
    unanswered: Floats


def measure_misses(context: Context, name: str, labels: Sequence[int] = ()) -> list[Miss]:
    """Of every class, unless `labels` names some."""
    rng, first = context.rng(name, "misses"), (context.before_settling or context).comparison(name)
    labels = labels or range(context.n_labels)
    return [_measure(context, name, first.weighted, label, rng) for label in labels]


def _measure(
    context: Context, name: str, first: Matched, label: int, rng: np.random.Generator
) -> Miss:
    comparison, clearing = context.comparison(name), context.clearing_level(name)
    plain, weighted, max_miss = comparison.plain, comparison.weighted, context.max_miss[label]
    in_class = plain.reference == label
    n_missed = round(plain.units.total(in_class & (plain.said != label)))
    n_class = plain.units.total(plain.shares(label))
    said, shares = weighted.said == label, weighted.shares(label)

    flagged = said & (weighted.reference >= 0)
    precision = weighted.units.rate(weighted.reference == label, flagged).interval
    rate = bounds = prevalence = n_hidden = None
    p_value, estimable = 1.0, comparison.covers_dataset
    if comparison.parts:
        sizes = _class_sizes(comparison.parts, label, context.n_labels, rng)
        estimable = sizes is not None
        if sizes is not None:
            n_items = sum(part.sizes.sum() for part in comparison.parts)
            prevalence = from_draws(np.sum(sizes, axis=0) / n_items)
            seen = shares * ~said
            n_hidden = _reaching_zero(
                np.maximum(sizes.missed, 0 if comparison.is_for_unchecked else n_missed), seen
            )
            if precision and weighted.units.weights is not None:
                precision = _widened(precision, sizes.found, comparison.parts, label)
            draws = sizes.missed / np.maximum(sizes.found + sizes.missed, 1e-300)
            if n_class > 0:
                rate = _reaching_zero(draws, seen)
                bounds = rate and _drawn_at_level(rate, draws, context.level)
                # Doubled, as a posterior tail alone fails sound annotators too often.
                p_value = min(1, 2 * share_at_most(draws, max_miss))
    elif estimable:
        missed = weighted.units.rate(~said, shares)
        rate, p_value = missed.interval, binomial_tail(missed.value * missed.n, missed.n, max_miss)
        bounds = rules.at_level(rate, context.level)
        if context.evidence.kind == "all-items":
            n_hidden = Interval(n_missed, n_missed, n_missed)

    if bounds and clearing < context.level:
        bounds = bounds._replace(
            high=max(bounds.high, (rules.at_level(rate, clearing) or bounds).high)
        )
    verdict = miss_verdict(bounds, n_class, max_miss)
    evidence: Evidence | Literal["gold"] | None = None
    if context.patterns.is_gold:
        evidence = "gold" if verdict == "flag" else None
    elif rate and rate.value > max_miss and n_class >= rules.FEWEST_CLASS_ITEMS:
        evidence = weighed(context, weigh_misses, first, label)
        evidence = evidence if verdict == "flag" or evidence == "at-human-level" else None
    flags_unchecked = any(part.is_blind(part.said == label) for part in comparison.parts)
    false_flags = weighted.units.rate(said, 1 - shares).interval if estimable else None
    other = (plain.reference >= 0) & ~in_class
    counted = plain.units.rate(plain.said != label, in_class).interval
    return Miss(
        n_class=n_class,
        n_reference=round(plain.units.total(in_class)),
        n_missed=n_missed,
        rate=rate,
        why_undefined=why_undefined(context, estimable, _NO_ITEM),
        verdict=verdict,
        evidence=evidence,
        p_value=None if rate is None else p_value,
        precision=judge_precision(
            context, name, first, label, None if flags_unchecked else precision
        ),
        n_others=round(plain.units.total(other)),
        n_false_flags=round(plain.units.total(other & (plain.said == label))),
        false_flag_rate=false_flags,
        over_flags=_over_flags(first, label, rules.at_level(false_flags, context.level)),
        prevalence=prevalence,
        n_hidden=n_hidden,
        rests_on_weights=context.evidence.by_reference
        and miss_verdict(counted, n_class, max_miss) != "flag",
        may_fail=verdict == "flag" and may_become_decisive(context, weigh_misses, first, label),
    )


def _drawn_at_level(rate: Interval, draws: Floats, level: float) -> Interval:
    if level == rules.LEVEL:
        return rate
    low, high = np.quantile(draws, [level / 2, 1 - level / 2]).tolist()
    return Interval(rate.value, min(low, rate.low), max(high, rate.high))


def _reaching_zero(draws: Floats, seen: Floats) -> Interval | None:
    """The prior keeps every draw above 0, which data without a single case cannot rule out."""
    interval = from_draws(draws)
    return interval._replace(low=0.0) if interval and not seen.any() else interval


def _widened(precision: Interval, found: Floats, parts: tuple[Strata, ...], label: int) -> Interval:
    """A sample drawn on another model's labels holds few of this one's own flags, or none.

    Kish's sample size knows only the weights that were seen, while the draws know every stratum.
    They count people's votes, so with several raters only their spread is taken.
    """
    n_flagged = sum(part.sizes[part.said == label].sum() for part in parts)
    drawn = from_draws(found / max(n_flagged, 1)) or precision
    several = any((part.sample.n_raters > 1).any() for part in parts)
    shift = several * (precision.value - drawn.value)
    low, high = min(precision.low, drawn.low + shift), max(precision.high, drawn.high + shift)
    return Interval(precision.value, max(low, 0), min(high, 1))


def _over_flags(matched: Matched, label: int, false_flags: Interval | None) -> bool:
    """Whether the false-flag rate is high, and not because the humans disagree with each other."""
    shares = matched.shares(label)
    if false_flags is None or false_flags.low <= rules.MOST_FALSE_FLAGS:
        return False
    if matched.units.counts @ (1 - shares) < rules.FEWEST_CLASS_ITEMS:
        return False
    against = matched.n_raters - matched.votes[label]
    humans = human_miss_rate(against, matched.n_raters, matched.units)
    return humans is None or false_flags.low > humans.value


def why_undefined(context: Context, estimable: bool, otherwise: str) -> str:
    if context.evidence.kind == "none":
        return "no reference labels"
    blind = "cannot be estimated: a large part of the dataset has no reference labels at all"
    return otherwise if estimable else blind


def _class_sizes(
    parts: tuple[Strata, ...], label: int, n_labels: int, rng: np.random.Generator
) -> _ClassSizes | None:
    found, missed, unanswered = np.zeros((3, N_DRAWS))
    for part in parts:
        flagged, failed = part.said == label, part.said > n_labels
        if part.is_blind(flagged) or part.is_blind(~flagged & ~failed):
            return None
        # Parts learn from the same checked items, so their draws are added rank by rank.
        found += np.sort(_side_draws(part, flagged, label, rng))
        missed += np.sort(_side_draws(part, ~flagged & ~failed, label, rng))
        unanswered += np.sort(_side_draws(part, failed, label, rng))
    return _ClassSizes(found, rng.permutation(missed), rng.permutation(unanswered))


def _side_draws(part: Strata, side: Bools, label: int, rng: np.random.Generator) -> Floats:
    side = side & (part.sizes > 0)
    units, shares = part.sample.units, part.sample.shares(label)
    n_in_class = totals(part.of_unit, units.counts * shares, len(side))
    residuals = shares - (n_in_class / np.maximum(part.n_checked, 1))[part.of_unit]
    inflation = units.design_effect(residuals * side[part.of_unit], shares)
    inflation *= units.few_groups(shares)
    merged = part.merged(side)
    sizes, n_checked, n_in_class = (
        totals(merged, values[side], 0) for values in (part.sizes, part.n_checked, n_in_class)
    )
    flagged = bool((part.said[side] == label).all())
    n_checked, n_in_class = n_checked / inflation, n_in_class / inflation
    return class_size_draws(sizes, n_checked, n_in_class, rng, flagged=flagged)
