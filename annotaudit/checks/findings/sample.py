"""Findings about the checked items: how they were chosen, and what they leave unknown."""

from collections.abc import Iterator

from annotaudit.checks.measures.doubts import has_many_skips, is_telling, n_uncovered
from annotaudit.checks.measures.measured import Measured
from annotaudit.checks.reference.by_labels import DISPUTED
from annotaudit.checks.reference.regions import Which
from annotaudit.findings import NON_RANDOM_SAMPLE, SKIPPED_ITEMS, UNCOVERED_ITEMS
from annotaudit.phrases import count, percent
from annotaudit.schema.base import Finding, Severity


def sample_findings(measured: Measured) -> Iterator[Finding]:
    context, model = measured.context, measured.subject
    task, patterns, evidence = context.task, context.patterns, context.evidence
    if model is None or evidence.kind == "none":
        yield from _non_random(measured, "warn")
        return
    doubts = set().union(*model.doubts)
    is_open = not all(miss.is_cleared for miss in model.misses)
    n_rows = n_uncovered(context, model.comparison)
    is_uncovered = "uncovered-items" in doubts or (is_open and is_telling(n_rows, task.n_items))
    # "Use with care" would promise more than the rows that were left out allow.
    is_aside = is_uncovered and evidence.left_out and not evidence.by_reference
    yield from _non_random(measured, "info" if is_aside else "warn")
    if is_uncovered and not context.lacks_fresh_labels:
        which = evidence.left_out or Which(
            "those with a label, or from a model, that no checked item has"
        )
        yield UNCOVERED_ITEMS.on(
            task.name,
            "figures" if model.comparison.covers_dataset else None,
            "looks" if evidence.kind == "non-random" and evidence.left_out else None,
            quotes=which.quotes,
            rows=count(n_rows, "row"),
            share=percent(n_rows / task.n_items),
            which=which.words,
        )
    n_skipped, n_reached = patterns.count(patterns.skipped), patterns.count(patterns.reached)
    if "skipped-items" in doubts or has_many_skips(context):
        yield SKIPPED_ITEMS.on(task.name, n=n_skipped, items=count(n_reached, "item"))


def _non_random(measured: Measured, severity: Severity) -> Iterator[Finding]:
    task, evidence = measured.context.task, measured.context.evidence
    if (which := evidence.favoured) and not evidence.by_reference:
        yield NON_RANDOM_SAMPLE.on(
            task.name, "rows", "weighted", severity=severity, quotes=which.quotes, which=which.words
        )
    elif excess := evidence.excess:
        value = (
            ("agreed on", "disagreed on")[excess.value]
            if excess.subject == DISPUTED
            else f"'{task.labels[excess.value]}'"
        )
        case = "by-reference" if evidence.by_reference else "weighted"
        yield NON_RANDOM_SAMPLE.on(
            task.name,
            "labels",
            case if evidence.covers_dataset else "blind",
            severity=severity,
            kind=f"{excess.subject} {value}",
            n=excess.n_checked,
            n_all=excess.n_all_checked,
            share=percent(excess.n_checked / excess.n_all_checked),
            dataset_share=percent(excess.dataset_share),
        )
