"""From findings to verdicts. The first rule that matches wins."""

from collections.abc import Iterable

from annotaudit.checks.findings.annotator import miss_severity
from annotaudit.checks.findings.settling import is_settled
from annotaudit.checks.measures.measured import Judged, Measured, Survivors
from annotaudit.findings import CATALOGUE, CIRCULAR_REFERENCE
from annotaudit.schema.base import VERDICTS, Finding, Verdict


def worst(verdicts: Iterable[Verdict]) -> Verdict:
    return min(verdicts, key=VERDICTS.index, default="unverified")


def class_verdicts(
    measured: Measured, model: Judged, findings: list[Finding], survivors: Survivors
) -> list[Verdict]:
    """`findings` are the model's own."""
    # Neither one label alone nor a copy of its labels shows that a model tells classes apart.
    is_copy = any(finding.id == CIRCULAR_REFERENCE.id for finding in findings)
    if measured.context.evidence.kind == "none" or len(model.misses) < 2 or is_copy:
        return ["unverified"] * len(model.misses)
    verdicts = []
    for label, (name, miss) in enumerate(
        zip(measured.context.task.labels, model.misses, strict=True)
    ):
        own = [finding for finding in findings if finding.label == name]
        grounds = grounds_of([finding for finding in own if CATALOGUE[finding.id].marks_class])
        # The fallback itself is found, but it also holds what was missed.
        if any(finding.id in ("fallback-collapse", "constant-output") for finding in own):
            grounds.append("warn")
        if miss.evidence:
            severity = miss_severity(measured, model, label, survivors)
            grounds.append("pass" if severity == "info" else severity)
        grounds.append(
            "pass" if all(is_settled(miss)) and not model.doubts[label] else "unverified"
        )
        verdicts.append(worst(grounds))
    return verdicts


def overall_verdict(measured: Measured, findings: list[Finding], classes: list[Verdict]) -> Verdict:
    if measured.context.evidence.kind == "none":
        return "unverified"
    return worst([*grounds_of(findings), *classes])


def grounds_of(findings: list[Finding]) -> list[Verdict]:
    return [
        "unverified" if CATALOGUE[finding.id].is_doubt else finding.severity
        for finding in findings
        if finding.severity != "info"
    ]
