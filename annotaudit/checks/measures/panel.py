"""What the models' agreement on one class means."""

from dataclasses import dataclass, replace

import numpy as np

from annotaudit.checks.context import Context, merged_units
from annotaudit.interval import Interval
from annotaudit.schema.measures import Agreement, AgreementVerdict
from annotaudit.stats import rules
from annotaudit.stats.ceiling import Evidence, weigh_misses
from annotaudit.stats.rates import Units
from annotaudit.stats.rules import miss_verdict


@dataclass(frozen=True)
class Panel:
    verdict: AgreementVerdict
    miss_rate: Interval | None = None
    """The mean over models."""
    precision: Interval | None = None
    n_reference: int = 0
    n_missed_by_all: int = 0
    may_be_disagreement: bool = False


def judge_panel(context: Context, label: int, agreement: Agreement, is_fallback: bool) -> Panel:
    raw, kappa = agreement.raw, agreement.fleiss_kappa
    low_kappa = kappa.high is not None and kappa.high < rules.LOW_KAPPA
    high_kappa = kappa.low is not None and kappa.low >= rules.LOW_KAPPA
    gap = low_kappa and raw.low is not None and raw.low >= rules.HIGH_RAW
    if context.evidence.kind == "none":
        if low_kappa:
            return Panel("mostly-chance" if gap else "models-disagree")
        return Panel("consistent" if high_kappa else "not-enough-data")
    if not context.evidence.covers_dataset:
        return Panel("not-enough-data")

    units, (flags, n_answers, votes, n_raters, in_class) = _checked(context, label)
    said, shares = flags / n_answers, votes / n_raters
    n_class = float(units.counts @ shares)
    miss_rate = units.rate(1 - said, shares).interval
    false_flags = units.rate(said, 1 - shares).interval
    missed_by_all = units.rate(flags == 0, shares * (n_answers >= 2)).interval
    misses = miss_verdict(
        rules.at_level(miss_rate, context.level), n_class, context.max_miss[label]
    )
    if misses == "flag" and context.evidence.by_reference:
        counted = replace(units, weights=None).rate(1 - said, shares).interval
        if miss_verdict(counted, n_class, context.max_miss[label]) != "flag":
            misses = "not-enough-data"
    # The misses carry the proof, so the estimates of agreement need only fit the picture.
    looks_agreed = (raw.value or 0) >= rules.ILLUSION_RAW and (kappa.value or 0) < rules.LOW_KAPPA

    verdict: AgreementVerdict = "not-enough-data"
    evidence = None
    if misses == "flag":
        evidence = None if context.patterns.is_gold else _against_people(context, label)
        if evidence == "at-human-level":
            verdict = "at-human-level"
        elif looks_agreed:
            verdict = "agreement-illusion"
        elif missed_by_all and missed_by_all.low > rules.BLIND_SPOT_SHARE:
            verdict = "shared-blind-spot"
        else:
            verdict = "misses"
    elif n_class >= rules.FEWEST_CLASS_ITEMS and false_flags:
        # A false flag of the fallback is a miss of another class, and is judged there.
        if false_flags.low > rules.MOST_FALSE_FLAGS and not is_fallback:
            verdict = "over-flags"
        elif misses == "clear" and (is_fallback or false_flags.high < rules.CLEAR_FALSE_FLAGS):
            unsettled: AgreementVerdict = "healthy" if high_kappa else "agreement-unsettled"
            verdict = "prevalence-effect" if gap else unsettled
    shared = (in_class > 0) & (n_answers >= 2)
    return Panel(
        verdict,
        miss_rate,
        units.rate(shares, said).interval,
        n_reference=round(units.counts[shared].sum()),
        n_missed_by_all=round(units.counts[shared & (flags == 0)].sum()),
        may_be_disagreement=evidence in ("may-be-disagreement", "two-way"),
    )


def _against_people(context: Context, label: int) -> Evidence:
    units, (flags, n_answers, votes, n_raters, _) = _checked(
        context.before_settling or context, label
    )
    return weigh_misses(flags / n_answers, votes, n_raters, units)


def _checked(context: Context, label: int) -> tuple[Units, list[np.ndarray]]:
    patterns, evidence = context.patterns, context.evidence
    kept = patterns.checked & (patterns.n_llm_votes > 0)
    if evidence.weights is not None:
        kept &= evidence.weights > 0
    columns = [
        patterns.llm_votes[label],
        patterns.n_llm_votes,
        patterns.reference_votes[label],
        patterns.n_raters,
        (patterns.reference == label).astype(np.int8),
    ]
    rows, units = merged_units(context, np.flatnonzero(kept), columns)
    return units, [column[rows] for column in columns]
