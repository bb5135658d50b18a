"""Run every check on a dataset, and put the sections of each task together."""

from collections.abc import Callable, Sequence
from typing import Any

from annotaudit.checks.context import Context
from annotaudit.checks.findings.annotator import may_be_slips, miss_severity, model_findings
from annotaudit.checks.findings.sample import sample_findings
from annotaudit.checks.findings.settling import more_labels_needed
from annotaudit.checks.findings.task import task_findings
from annotaudit.checks.findings.verdicts import class_verdicts, overall_verdict
from annotaudit.checks.measures.annotators import model_section, reference_sections
from annotaudit.checks.measures.classes import class_sections
from annotaudit.checks.measures.measured import Measured, Survivors, find_survivors, measure
from annotaudit.checks.measures.slices import sliced
from annotaudit.checks.recovery.offsets import check_recovery
from annotaudit.checks.recovery.separation import separation_diagnoses
from annotaudit.checks.reference.basis import reference_section, skipped_checks
from annotaudit.checks.repair.exported import (
    exported_accuracy,
    offsets_help,
    own_recovery,
    unchecked,
)
from annotaudit.findings import LOW_PRECISION, UNCOVERED_ITEMS
from annotaudit.schema.base import Finding, Verdict
from annotaudit.schema.measures import Annotator
from annotaudit.schema.recovery import Recovery
from annotaudit.schema.repair import REPAIRED
from annotaudit.schema.result import Task

Extension = Callable[[Measured, Task], dict[str, Any]]
"""Computes fields of a task that only some commands want."""

_SEVERITIES = ("fail", "warn", "info")


def assess(
    contexts: Sequence[Context], read: Sequence[Finding], extensions: Sequence[Extension] = ()
) -> tuple[list[Task], list[Finding]]:
    """The tasks, and the findings with the worst and the train-on annotator's first.

    `read` are the findings from reading the data.
    """
    all_measured = [measure(context) for context in contexts]
    survivors = find_survivors(all_measured)
    tasks, findings = [], []
    for measured in all_measured:
        table = measured.context.task
        own = [f for f in (table.inference, *read) if f and f.task == table.name]
        task, found = _assess_task(measured, survivors, own)
        task = _with_exported_accuracy(measured.context, task)
        for extend in extensions:
            task = task.model_copy(update=extend(measured, task))
        tasks.append(task)
        findings += sorted(
            found, key=lambda f: (f.annotator != task.train_on, f.annotator is not None)
        )
    return tasks, sorted(findings, key=lambda finding: _SEVERITIES.index(finding.severity))


def _assess_task(
    measured: Measured, survivors: Survivors, findings: list[Finding]
) -> tuple[Task, list[Finding]]:
    context, table = measured.context, measured.context.task
    sections, by_slice = [], sliced(measured)
    findings += by_slice.findings
    decisive: list[Verdict] = []
    for model in measured.models.values():
        findings += model_findings(measured, model, survivors)
        own = [finding for finding in findings if finding.annotator == model.name]
        by_class = class_verdicts(measured, model, own, survivors)
        verdict = overall_verdict(measured, own, by_class)
        sections.append(model_section(measured, model, verdict, by_class))
        if model.name == context.train_on:
            decisive = by_class
    failed = _failed_labels(measured, survivors)
    findings += [*task_findings(measured, failed), *sample_findings(measured)]
    recoveries = _recoveries(measured, sections, findings)
    grounds = [finding for finding in findings if finding.annotator in (None, context.train_on)]
    patterns, fallback = context.patterns, measured.context.fallback
    task = Task(
        name=table.name,
        labels=table.labels,
        ordinal=table.scale is not None,
        fallback=table.labels[fallback.label] if fallback else None,
        fallback_source=fallback.source if fallback else None,
        n_items=table.n_items,
        n_reference=patterns.count(patterns.reference >= 0),
        verdict=overall_verdict(measured, grounds, decisive),
        train_on=context.train_on,
        reference=reference_section(measured),
        agreement=measured.agreement,
        classes=class_sections(measured),
        annotators=(*sections, *reference_sections(measured)),
        recoveries=tuple(recoveries),
        diagnoses=tuple(separation_diagnoses(context)),
        slices=by_slice.slices,
        group_shares=by_slice.shares,
        skipped=(*skipped_checks(measured), *by_slice.skipped),
        n_unchecked=patterns.count(unchecked(context)),
        n_more_labels=more_labels_needed(
            measured, any(f.id == UNCOVERED_ITEMS.id for f in grounds)
        ),
        second_look=_hangs_on_one_person(measured, failed, grounds),
    )
    return task, findings


def _hangs_on_one_person(measured: Measured, failed: set[int], grounds: list[Finding]) -> bool:
    model = measured.subject
    if not model or any(f.id == LOW_PRECISION.id and f.severity == "fail" for f in grounds):
        return False
    return bool(failed) and all(may_be_slips(measured, model, label) for label in failed)


def _failed_labels(measured: Measured, survivors: Survivors) -> set[int]:
    model = measured.subject
    return {
        label
        for label, miss in enumerate(model.misses if model else ())
        if model
        and miss.verdict == "flag"
        and miss_severity(measured, model, label, survivors) == "fail"
    }


def _recoveries(
    measured: Measured, sections: list[Annotator], findings: list[Finding]
) -> list[Recovery]:
    context, recoveries = measured.context, []
    macro_f1 = {section.name: section.macro_f1.value for section in sections}
    for scores in context.task.scores:
        recovery, found = check_recovery(
            context.task,
            scores,
            reference=context.per_item(context.patterns.reference),
            strata=context.item_strata(),
            fallback=measured.fallback_label,
            study=context.study,
            stored_macro_f1=macro_f1.get(scores.annotator),
        )
        recoveries.append(recovery)
        findings += found
    return recoveries


def _with_exported_accuracy(context: Context, task: Task) -> Task:
    """It is the repair's own accuracy too."""
    accuracy = exported_accuracy(context, task)
    is_repair = context.learnt is not None and accuracy.value is not None
    annotators = tuple(
        one.model_copy(update={"accuracy": accuracy}) if is_repair and one.name == REPAIRED else one
        for one in task.annotators
    )
    return task.model_copy(
        update={
            "exported_accuracy": accuracy,
            "exports_offsets": offsets_help(task, own_recovery(task)),
            "annotators": annotators,
        }
    )
