"""Findings about one LLM or the vote."""

from collections.abc import Iterator

import numpy as np

from annotaudit.checks.context import Context
from annotaudit.checks.measures.answers import count_codes, standing_for_all
from annotaudit.checks.measures.measured import Judged, Measured, Survivors
from annotaudit.findings import (
    CIRCULAR_REFERENCE,
    CONSTANT_OUTPUT,
    FALLBACK_COLLAPSE,
    LOW_ACCURACY,
    LOW_PRECISION,
    MINORITY_MISS,
    OVER_FLAGGING,
    POOR_PARTITION,
    UNANSWERED,
    UNSURE_ACCURACY,
)
from annotaudit.interval import Interval
from annotaudit.phrases import as_typed, count, percent, span
from annotaudit.schema.base import Finding, Severity
from annotaudit.stats import rules
from annotaudit.stats.arrays import Bools
from annotaudit.table import TIE


def miss_severity(measured: Measured, model: Judged, label: int, survivors: Survivors) -> Severity:
    evidence = model.misses[label].evidence
    if evidence == "at-human-level":
        return "info"
    if model.misses[label].rests_on_weights:
        return "warn"
    survives = (measured.context.task.name, model.name, label) in survivors.misses
    return "fail" if survives and evidence in rules.DECISIVE_EVIDENCE else "warn"


def model_findings(measured: Measured, model: Judged, survivors: Survivors) -> list[Finding]:
    found = list(_class_findings(measured, model, survivors))
    a_miss_fails = any(f.severity == "fail" for f in found)
    found += _collapse(measured, model, survivors, a_miss_fails)
    found += _low_precision(measured, model, survivors)
    found += _accuracy(measured.context, model)
    found += _constant_output(measured.context, model.name, a_miss_fails)
    found += _unanswered(measured.context, model)
    found += _poor_partitions(measured, model)
    found += _copy(measured.context, model)
    return found


def may_be_slips(measured: Measured, model: Judged, label: int) -> bool:
    """Whether one person's stray flags could account for the misses beyond the limit."""
    miss, limit = model.misses[label], measured.context.max_miss[label]
    is_one_person = miss.evidence == "under-use" and not miss.rests_on_weights
    if not is_one_person or miss.rate is None or miss.n_missed == miss.n_reference:
        return False
    matched = model.comparison.weighted
    share = matched.units.rate(matched.shares(label)).value
    strays = share * (miss.rate.value - limit) / (1 - limit)
    return label != measured.fallback_label and strays <= rules.MOST_SLIPS * (1 - share + strays)


def _copy(context: Context, model: Judged) -> Iterator[Finding]:
    plain, scores = model.comparison.plain, context.task.scores
    # Nobody can have copied labels that this very run made.
    if context.study.model and any(
        s.annotator == model.name and not s.has_stored_labels for s in scores
    ):
        return
    n_items, is_same = plain.units.counts.sum(), (plain.said == plain.reference).all()
    if is_same and n_items >= rules.FEWEST_COPIED and not context.study.trust_reference:
        items = count(n_items, "checked item")
        yield CIRCULAR_REFERENCE.on(context.task.name, "copy", annotator=model.name, items=items)


def _class_findings(measured: Measured, model: Judged, survivors: Survivors) -> Iterator[Finding]:
    task, fallback = measured.context.task, measured.fallback_label
    over_flagged = None
    for label, miss in enumerate(model.misses):
        if miss.evidence is None:
            continue
        severity = miss_severity(measured, model, label, survivors)
        kind, name, case = MINORITY_MISS, task.labels[label], "scored" if task.scores else None
        if len(task.labels) == 2 and label == fallback:
            over_flagged = 1 - label
            kind, name, case = OVER_FLAGGING, task.labels[over_flagged], "fallback"
        doubt = None
        if severity == "warn" and miss.rests_on_weights:
            doubt = "weighted"
        elif may_be_slips(measured, model, label):
            doubt = "slips"
        elif severity == "warn" and miss.evidence in rules.DECISIVE_EVIDENCE:
            doubt = "unsettled"
        yield kind.on(
            task.name,
            case,
            miss.evidence,
            doubt,
            severity=severity,
            annotator=model.name,
            label=name,
            fallback=task.labels[label],
            n_missed=miss.n_missed,
            n_reference=miss.n_reference,
            rate=_rate_clause(measured, model, label),
        )

    for label, miss in enumerate(model.misses):
        if label not in (fallback, over_flagged) and miss.over_flags and miss.false_flag_rate:
            yield OVER_FLAGGING.on(
                task.name,
                "others",
                annotator=model.name,
                label=task.labels[label],
                n=miss.n_false_flags,
                others=count(miss.n_others, "item"),
                rate=span(miss.false_flag_rate),
                limit=percent(rules.MOST_FALSE_FLAGS),
                precision=f"; its precision is {percent(miss.precision.rate.value)}"
                if miss.precision.rate
                else "",
            )


def _low_precision(measured: Measured, model: Judged, survivors: Survivors) -> Iterator[Finding]:
    task, least = measured.context.task, measured.context.study.min_precision
    for label, miss in enumerate(model.misses):
        precision, evidence = miss.precision, miss.precision.evidence
        if precision.verdict != "flag" or precision.rate is None:
            continue
        # A word that only the models use is a matter of spelling until the user says otherwise.
        is_spelling = task.inference is not None and not miss.n_reference
        survives = (task.name, model.name, label) in survivors.precisions
        fails = (
            precision.is_failing
            and survives
            and evidence in rules.DECISIVE_EVIDENCE
            and not is_spelling
        )
        is_counted = abs(precision.n_right / precision.n_given - precision.rate.value) < 0.005
        yield LOW_PRECISION.on(
            task.name,
            evidence,
            severity="info" if evidence == "at-human-level" else "fail" if fails else "warn",
            annotator=model.name,
            label=task.labels[label],
            n_right=precision.n_right,
            n_given=precision.n_given,
            basis="Its" if is_counted else f"For {_population(measured.context)}, its",
            rate=span(precision.rate),
            limit=as_typed(least),
        )


def _accuracy(context: Context, model: Judged) -> Iterator[Finding]:
    rate, verdict, least = model.accuracy.rate, model.accuracy.verdict, context.study.min_accuracy
    if least and rate and verdict != "clear":
        kind = LOW_ACCURACY if verdict == "flag" else UNSURE_ACCURACY
        yield kind.on(
            context.task.name, annotator=model.name, rate=span(rate), limit=as_typed(least)
        )


def _population(context: Context) -> str:
    return "the covered rows" if context.evidence.uncovered.any() else "the whole dataset"


def _rate_clause(measured: Measured, model: Judged, label: int) -> str:
    miss = model.misses[label]
    accepted = f"over the accepted {as_typed(measured.context.max_miss[label])}"
    if miss.rate is None:
        return ""
    if miss.n_reference and abs(miss.n_missed / miss.n_reference - miss.rate.value) < 0.005:
        return f" ({span(miss.rate)}), {accepted}"
    extrapolated = model.comparison.parts or measured.context.evidence.weights is not None
    basis = (
        f"For {_population(measured.context)}" if extrapolated else "Against each person's labels"
    )
    return f". {basis}, the rate ({span(miss.rate)}) is {accepted}"


def _collapse(
    measured: Measured, model: Judged, survivors: Survivors, a_miss_fails: bool
) -> Iterator[Finding]:
    collapse, task = model.collapse, measured.context.task
    if collapse is None or collapse.use.verdict != "collapse" or measured.context.fallback is None:
        return
    odds, flow = collapse.use.odds_ratio.interval or (0, 0, 0), collapse.use.error_flow.value
    times, low, high = (f"{ratio:,.{1 if ratio < 10 else 0}f}" for ratio in odds)
    settled = a_miss_fails or (task.name, model.name) in survivors.collapses
    yield FALLBACK_COLLAPSE.on(
        task.name,
        None if flow is None else "flow",
        None if settled else "unsettled",
        severity="fail" if a_miss_fails else None,
        annotator=model.name,
        label=task.labels[measured.context.fallback.label],
        guessed=", its most over-used label"
        * (measured.context.fallback.source == "most-over-used"),
        n_said=collapse.n_said,
        n_items=collapse.n_items,
        n_reference=collapse.n_reference,
        times=times,
        low=low,
        high=high,
        flow=percent(flow),
    )


def _poor_partitions(measured: Measured, vote: Judged) -> Iterator[Finding]:
    context, patterns = measured.context, measured.context.patterns
    if not context.is_derived(vote.name):
        return
    is_kept = patterns.n_llm_votes == 1
    if context.candidates[vote.name].learnt:
        # It keeps a lone model's labels only where nobody checked them.
        is_kept &= ~context.evidence.coverage.frame & ~context.evidence.uncovered
    for name in patterns.voters:
        n_alone = patterns.count((patterns.llm[name] >= 0) & is_kept)
        if n_alone < rules.POOR_PARTITION_SHARE * context.task.n_items:
            continue
        misses = zip(context.task.labels, measured.models[name].misses, vote.misses, strict=True)
        for label, own, overall in misses:
            too_many = own.verdict == "flag" and own.evidence != "at-human-level"
            if too_many and own.rate and overall.verdict != "flag":
                yield POOR_PARTITION.on(
                    context.task.name,
                    annotator=vote.name,
                    label=label,
                    items=count(n_alone, "item"),
                    model=name,
                    rate=span(own.rate),
                )


def _constant_output(context: Context, name: str, a_miss_fails: bool) -> Iterator[Finding]:
    given, _ = count_codes(context.judged[name], context.patterns.counts, context.n_labels)
    if given.sum() >= 2 and np.count_nonzero(given) == 1:
        yield CONSTANT_OUTPUT.on(
            context.task.name,
            severity="fail" if a_miss_fails else None,
            annotator=name,
            label=context.task.labels[given.argmax()],
            items=count(given.sum(), "item"),
        )


def _unanswered(context: Context, model: Judged) -> Iterator[Finding]:
    task, patterns, codes = context.task, context.patterns, context.judged[model.name]
    failed = model.asked & (codes < 0)
    n_asked, n_failed = patterns.count(model.asked), patterns.count(failed)

    def report(rows: Bools, n_all: int, label: str | None, rate: Interval | None) -> Finding:
        _, statuses = count_codes(codes[rows], patterns.counts[rows], context.n_labels)
        n = sum(statuses.values())
        return UNANSWERED.on(
            task.name,
            "weighted" if rate and abs(n / n_all - rate.value) >= 0.005 else None,
            "ties" if set(statuses) == {"tie"} else None,
            "blank-sets" if context.study.multi_label and set(statuses) == {"missing"} else None,
            annotator=model.name,
            label=label,
            n=n,
            n_all=n_all,
            items="items" if label is None else f"'{label}' items",
            share=percent(n / n_all),
            causes=", ".join(f"{n_status:,} {status}" for status, n_status in statuses.items()),
            rate=rate and span(rate),
        )

    if is_told := n_failed > rules.MOST_UNANSWERED * n_asked:
        yield report(failed, n_asked, None, None)
    # Ties already count as misses of their class.
    failed = failed & (codes != TIE)
    judged = model.asked & (patterns.reference >= 0)
    if not (failed & judged).any() or not context.evidence.covers_dataset:
        return
    units = standing_for_all(context, model.asked, failed)
    for label in np.unique(patterns.reference[failed & judged]):
        in_class = judged & (patterns.reference == label)
        rate = units.rate(failed, in_class).interval
        if rate is None or (is_told and rate.low <= n_failed / n_asked):
            continue
        least = rate.value if context.evidence.kind == "all-items" else rate.low
        if least > rules.MOST_UNANSWERED:
            yield report(failed & in_class, patterns.count(in_class), task.labels[label], rate)
