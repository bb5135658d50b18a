"""Run every check on a dataset, and put the sections of each task together."""

from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

from annotaudit.checks.context import Context
from annotaudit.checks.final.forecast import with_forecast
from annotaudit.checks.final.verdict import as_final
from annotaudit.checks.findings.annotator import may_be_slips, miss_severity, model_findings
from annotaudit.checks.findings.sample import sample_findings
from annotaudit.checks.findings.settling import more_labels_needed
from annotaudit.checks.findings.task import task_findings
from annotaudit.checks.findings.verdicts import class_verdicts, overall_verdict
from annotaudit.checks.measures.annotators import model_section, reference_sections
from annotaudit.checks.measures.classes import class_sections
from annotaudit.checks.measures.cross_check import with_cross_checks
from annotaudit.checks.measures.downstream import with_downstream
from annotaudit.checks.measures.measured import Measured, Survivors, find_survivors, measure
from annotaudit.checks.measures.slices import sliced
from annotaudit.checks.ranking.compare import with_comparison
from annotaudit.checks.ranking.order import with_ranking
from annotaudit.checks.recovery.audited import with_audited_figures
from annotaudit.checks.recovery.separation import with_separation
from annotaudit.checks.reference.basis import reference_section, skipped_checks
from annotaudit.checks.regression.check import with_regression
from annotaudit.checks.repair.advice import with_repair
from annotaudit.checks.repair.exported import unchecked, with_exported_accuracy
from annotaudit.checks.versions.change import measure_change
from annotaudit.checks.versions.findings import version_findings
from annotaudit.findings import LOW_PRECISION, UNCOVERED_ITEMS, with_all_checked
from annotaudit.schema.base import Finding, Verdict
from annotaudit.schema.result import Task

Check = Callable[[Measured, Task], Task]
"""Adds its sections to a task that has its verdict."""

# In order, each with what a command must ask for to get it.
CHECKS: tuple[tuple[Check, str | None], ...] = (
    (with_exported_accuracy, None),
    (with_audited_figures, "report"),
    (with_separation, "report"),
    (with_ranking, "report"),
    (with_repair, "report"),
    (with_comparison, "compare"),
    (with_cross_checks, "cross-check"),
    (with_downstream, "downstream"),
    (with_regression, "regression"),
)
_SEVERITIES = ("fail", "warn", "info")


class Assessed(NamedTuple):
    measured: list[Measured]
    tasks: list[Task]
    findings: list[Finding]
    """The worst first, and among those the judged candidate's."""


def assess(
    contexts: Sequence[Context], read: Sequence[Finding], asked: Collection[str | Check] = ()
) -> Assessed:
    """`read` are the findings from reading the data. A command may ask for a check of its own."""
    checks = [check for check, when in CHECKS if when is None or when in asked]
    last = [with_forecast] * ("report" in asked) + [
        one for one in asked if not isinstance(one, str)
    ]
    all_measured = [measure(context) for context in contexts]
    survivors = find_survivors(all_measured)
    tasks, findings = [], []
    for measured in all_measured:
        table = measured.context.task
        own = [f for f in (table.inference, *read) if f and f.task == table.name]
        task, found = _assess_task(measured, survivors, own)
        for check in checks:
            task = check(measured, task)
        if measured.context.judges_final:
            task, found = as_final(measured.context, task, found)
        for check in last:
            task = check(measured, task)
        tasks.append(task)
        findings += sorted(
            found, key=lambda f: (f.annotator != task.train_on, f.annotator is not None)
        )
    findings.sort(key=lambda finding: _SEVERITIES.index(finding.severity))
    return Assessed(all_measured, tasks, findings)


def _assess_task(
    measured: Measured, survivors: Survivors, findings: list[Finding]
) -> tuple[Task, list[Finding]]:
    context, table = measured.context, measured.context.task
    by_slice, failed = sliced(measured), _failed_labels(measured, survivors)
    findings += by_slice.findings
    for model in measured.models.values():
        findings += model_findings(measured, model, survivors)
    findings += [*task_findings(measured, failed), *sample_findings(measured)]
    change = measure_change(context)
    findings += version_findings(context, change)
    findings += [finding for one in measured.offsets for finding in one.findings]
    if not (n_unchecked := context.patterns.count(unchecked(context))):
        findings = [*map(with_all_checked, findings)]
    grounds = [finding for finding in findings if finding.annotator in (None, context.train_on)]
    sections, verdict = [], overall_verdict(measured, grounds, [])
    for model in measured.models.values():
        own = [finding for finding in findings if finding.annotator == model.name]
        by_class = class_verdicts(measured, model, own, survivors)
        # The judged candidate's verdict is the task's.
        found: Verdict = overall_verdict(
            measured, grounds if model is measured.subject else own, by_class
        )
        verdict = found if model is measured.subject else verdict
        sections.append(model_section(measured, model, found, by_class))
    patterns, fallback = context.patterns, measured.context.fallback
    task = Task(
        name=table.name,
        labels=table.labels,
        ordinal=table.scale is not None,
        fallback=table.labels[fallback.label] if fallback else None,
        fallback_source=fallback.source if fallback else None,
        n_items=table.n_items,
        n_reference=patterns.count(patterns.reference >= 0),
        verdict=verdict,
        train_on=context.train_on,
        reference=reference_section(measured),
        agreement=measured.agreement,
        classes=class_sections(measured),
        annotators=(*sections, *reference_sections(measured)),
        change=change,
        recoveries=tuple(one.recovery for one in measured.offsets),
        slices=by_slice.slices,
        group_shares=by_slice.shares,
        group_contrasts=by_slice.contrasts,
        skipped=(*skipped_checks(measured), *by_slice.skipped),
        n_unchecked=n_unchecked,
        n_more_labels=more_labels_needed(
            measured, context.lacks_fresh_labels or any(f.id == UNCOVERED_ITEMS.id for f in grounds)
        ),
        second_look=_hangs_on_one_person(measured, failed, grounds),
    )
    return task, findings


def _hangs_on_one_person(measured: Measured, failed: set[int], grounds: list[Finding]) -> bool:
    model = measured.subject
    if not model or any(f.id == LOW_PRECISION.id and f.severity == "fail" for f in grounds):
        return False
    flagged = failed or {label for label, miss in enumerate(model.misses) if miss.verdict == "flag"}
    return bool(flagged) and all(may_be_slips(measured, model, label) for label in flagged)


def _failed_labels(measured: Measured, survivors: Survivors) -> set[int]:
    model = measured.subject
    return {
        label
        for label, miss in enumerate(model.misses if model else ())
        if model
        and miss.verdict == "flag"
        and miss_severity(measured, model, label, survivors) == "fail"
    }
