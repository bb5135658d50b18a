"""The result's section on each annotator."""

from collections.abc import Sequence

import numpy as np

from annotaudit.checks.measures.answers import (
    commonest_raw_answers,
    count_codes,
    unanswered_by_class,
)
from annotaudit.checks.measures.measured import Judged, Measured
from annotaudit.checks.measures.recall import recall_and_f1
from annotaudit.checks.reference.comparison import Comparison
from annotaudit.schema.base import Estimate, Verdict, estimate
from annotaudit.schema.measures import Annotator, AnnotatorClass, LabelCount
from annotaudit.stats.arrays import Ints
from annotaudit.stats.intervals import wilson
from annotaudit.stats.patterns import totals
from annotaudit.table import Answers

_MOST_DESTINATIONS = 6
_MOST_LABELS_WITH_ZEROS = 20
_MOST_HUMANS_IN_DETAIL = 30
NO_FALLBACK = estimate(None, "no fallback label; name one with --fallback")
_IS_REFERENCE = estimate(None, "part of the reference")


def model_section(
    measured: Measured, model: Judged, verdict: Verdict, class_verdicts: list[Verdict]
) -> Annotator:
    context, name = measured.context, model.name
    is_ordinal = context.task.scale is not None
    given, unanswered = count_codes(context.judged[name], context.patterns.counts, context.n_labels)
    answers = next((a for a in context.task.with_role("llm") if a.name == name), None)
    by_class = unanswered_by_class(context, name, model.asked)
    counts = _confusion_counts(model.comparison, context.n_labels)
    found, truth, units = model.quality, model.matched.reference, model.matched.units
    reason, fallback, baseline = model.why_no_figure, measured.fallback_label, NO_FALLBACK
    if fallback is not None:
        baseline = estimate(units.rate(truth == fallback).interval, reason)
    no_kappa = "constant output: both sides use one label" if len(truth) else reason
    recalls, f1s = recall_and_f1(model)
    classes = tuple(
        AnnotatorClass(
            label=context.task.labels[label],
            n_labelled=int(given[label]),
            share=share_of(given, label),
            n_reference=miss.n_reference,
            n_missed=miss.n_missed,
            miss_rate=estimate(miss.rate, miss.why_undefined),
            precision=estimate(miss.precision.rate, "no checked item got this label"),
            false_flag_rate=estimate(miss.false_flag_rate, reason),
            miss_verdict=miss.verdict,
            evidence=miss.evidence,
            precision_verdict=miss.precision.verdict,
            verdict=class_verdicts[label],
            missed_as=_destinations(context.task.labels, counts[label], label),
            unanswered=by_class[label],
            recall=estimate(recalls[label], miss.why_undefined),
            f1=estimate(f1s[label], reason),
        )
        for label, miss in enumerate(model.misses)
    )
    return Annotator(
        name=name,
        role="llm" if answers else "derived",
        verdict=verdict,
        n_answered=int(given.sum()),
        unanswered=unanswered,
        fallback_rate=share_of(given, measured.fallback_label),
        fallback_use=model.collapse.use if model.collapse else None,
        classes=classes,
        raw_answers=commonest_raw_answers(context, answers) if answers else (),
        confusion=_confusion(context.task.labels, counts),
        accuracy=estimate(model.accuracy.rate, reason),
        baseline_accuracy=baseline,
        macro_f1=estimate(found.macro_f1, reason),
        cohen_kappa=estimate(found.cohen_kappa, no_kappa),
        weighted_kappa=estimate(found.weighted_kappa, no_kappa) if is_ordinal else None,
    )


def reference_sections(measured: Measured) -> list[Annotator]:
    task = measured.context.task
    humans = task.with_role("human")
    is_few = len(humans) <= _MOST_HUMANS_IN_DETAIL
    people = (*humans, *task.with_role("gold"))
    return [_reference_section(measured, one, is_few or one.role == "gold") for one in people]


def _reference_section(measured: Measured, answers: Answers, in_detail: bool) -> Annotator:
    task = measured.context.task
    given, statuses = count_codes(answers.codes, None, len(task.labels))
    statuses.pop("missing", None)
    n_missing = task.n_items - int(given.sum()) - sum(statuses.values())
    classes = tuple(
        AnnotatorClass(
            label=name,
            n_labelled=int(given[label]),
            share=share_of(given, label),
            n_reference=0,
            n_missed=0,
            miss_rate=_IS_REFERENCE,
            precision=_IS_REFERENCE,
            false_flag_rate=_IS_REFERENCE,
            miss_verdict="not-enough-data",
            verdict="unverified",
        )
        for label, name in enumerate(task.labels if in_detail else ())
    )
    return Annotator(
        name=answers.name,
        role=answers.role,
        verdict=None,
        n_answered=int(given.sum()),
        unanswered=({"missing": n_missing} if n_missing else {}) | statuses,
        fallback_rate=share_of(given, measured.fallback_label),
        accuracy=_IS_REFERENCE,
        baseline_accuracy=_IS_REFERENCE,
        macro_f1=_IS_REFERENCE,
        cohen_kappa=_IS_REFERENCE,
        classes=classes,
    )


def share_of(given: Ints, label: int | None) -> Estimate:
    if label is None:
        return NO_FALLBACK
    return estimate(wilson(given[label], given.sum()), "gave no labels")


def _confusion_counts(comparison: Comparison, n_labels: int) -> Ints:
    """Reference labels by given labels."""
    plain = comparison.plain.labelled()
    plain = plain.where(plain.reference >= 0)
    cells = plain.reference.astype(np.intp) * n_labels + plain.said
    return totals(cells, plain.units.counts, n_labels**2).astype(int).reshape(n_labels, n_labels)


def _confusion(labels: Sequence[str], counts: Ints) -> dict[str, dict[str, int]]:
    with_zeros = len(labels) <= _MOST_LABELS_WITH_ZEROS
    return {
        label: {given: n for given, n in zip(labels, row, strict=True) if n or with_zeros}
        for label, row in zip(labels, counts.tolist() if counts.any() else (), strict=False)
    }


def _destinations(labels: Sequence[str], counts: Ints, label: int) -> tuple[LabelCount, ...]:
    commonest = [k for k in np.argsort(-counts, kind="stable").tolist() if k != label and counts[k]]
    return tuple(
        LabelCount(label=labels[k], n=int(counts[k])) for k in commonest[:_MOST_DESTINATIONS]
    )
