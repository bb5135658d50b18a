"""Findings about a task as a whole: what the models' agreement means."""

from collections.abc import Iterator
from typing import Any

from annotaudit.checks.measures.measured import Measured
from annotaudit.findings import CATALOGUE, CHANCE_AGREEMENT, PREVALENCE_EFFECT
from annotaudit.phrases import percent, span
from annotaudit.schema.base import Finding


def task_findings(measured: Measured, failed_labels: set[int]) -> Iterator[Finding]:
    """`failed_labels` are those whose miss fails for the train-on annotator."""
    task, patterns = measured.context.task, measured.context.patterns
    subject, default = measured.subject, measured.context.default
    # With two labels, each one's agreement against the rest is the same figure: tell it once.
    told_twice = int((patterns.llm_votes @ patterns.counts).argmax())
    pairs = zip(measured.panels, measured.llm_agreement, strict=True)
    for label, (panel, agreement) in enumerate(pairs):
        if panel is None or agreement is None:
            continue
        kappa, missed = agreement.fleiss_kappa.interval, panel.miss_rate
        facts: dict[str, Any] = {
            "label": task.labels[label],
            "raw": percent(agreement.raw.value),
            "n_items": agreement.n_items,
            "kappa": "{:.2f} ({:.2f} to {:.2f})".format(*kappa) if kappa else "undefined",
        }
        if panel.verdict in ("agreement-illusion", "shared-blind-spot") and missed:
            # Labels that do find the class are not to be doubted for the models' agreement.
            is_apart = (
                subject and subject.misses[label].verdict != "flag" and subject.name != default
            )
            yield CATALOGUE[panel.verdict].on(
                task.name,
                "doubt" if panel.may_be_disagreement else None,
                severity="fail" if label in failed_labels else None,
                annotator=default if is_apart else None,
                n_missed=panel.n_missed_by_all,
                n_reference=panel.n_reference,
                rate=span(missed),
                **facts,
            )
        elif len(measured.panels) == 2 and label == told_twice:
            continue
        elif panel.verdict in ("mostly-chance", "models-disagree"):
            yield CHANCE_AGREEMENT.on(task.name, panel.verdict, **facts)
        elif panel.verdict == "prevalence-effect" and missed and panel.precision:
            recall, precision = percent(1 - missed.value), percent(panel.precision.value)
            yield PREVALENCE_EFFECT.on(task.name, recall=recall, precision=precision, **facts)
