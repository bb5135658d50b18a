"""The final dataset's figures, findings and verdict, which are for all its rows."""

from collections.abc import Iterator, Sequence

import numpy as np

from annotaudit.candidates import FINAL
from annotaudit.checks.context import Context
from annotaudit.checks.final.labels import Final, final_of, targets_of
from annotaudit.checks.findings.verdicts import grounds_of, worst
from annotaudit.checks.measures.annotators import NO_FALLBACK, share_of
from annotaudit.findings import (
    CIRCULAR_REFERENCE,
    LOW_ACCURACY,
    NON_RANDOM_SAMPLE,
    PREFILLED_REFERENCE,
    SKIPPED_ITEMS,
    TOO_MANY_LEFT,
    UNCOVERED_ITEMS,
    UNSURE_ACCURACY,
)
from annotaudit.interval import Interval
from annotaudit.phrases import as_typed, count, percent, span
from annotaudit.schema.base import Estimate, Finding, Verdict, estimate
from annotaudit.schema.final import FinalDataset
from annotaudit.schema.measures import Annotator, AnnotatorClass
from annotaudit.schema.result import Task
from annotaudit.stats import rules
from annotaudit.stats.arrays import Bools, Floats, Ints
from annotaudit.stats.reviewing.errors_left import ErrorsLeft, split
from annotaudit.stats.reviewing.sampled import Left, errors_left

_NO_SAMPLE = "no random sample stands for the rows that nobody labelled"


def as_final(context: Context, task: Task, found: Sequence[Finding]) -> tuple[Task, list[Finding]]:
    """What was found so far is about the LLMs' labels, and stays so."""
    final, targets, n_labels = final_of(context), targets_of(context), context.n_labels
    left, with_skips, with_all = (errors_left(final.basis, final.answered, n) for n in range(3))
    clear, after_skips, after_all = (
        one.errors.clears(targets, final.basis.level) for one in (left, with_skips, with_all)
    )
    has_figures = bool(len(left.standing)) or not left.n_uncovered
    failing_level = rules.ONE_SIDED_LEVEL / n_labels / context.n_tasks
    flagged = left.errors.rates(failing_level, -1) > targets.limits + 1e-9
    section = _section(context, final, left, has_figures, clear & has_figures, flagged, after_all)

    own = [*_faults(context, section, flagged[0], clear[0])]
    if (clear & ~after_skips).any() and left.n_skipped:
        n_met = int(((final.answered.truth >= 0) | final.answered.passed_over).sum())
        items = count(n_met, "item")
        own.append(SKIPPED_ITEMS.on(task.name, "rounds", n=left.n_skipped, items=items))
    if (after_skips & ~after_all).any() and (final.answered.truth >= 0).any():
        own.append(_uncovered(context, final, left, has_figures))
    others, is_on_sample = [], len(left.standing) > 0 and not final.check
    # People's labels count as right, so what casts doubt on those stays, whatever was checked.
    tainted = [
        one
        for one in found
        if one.id == PREFILLED_REFERENCE.id or (one.id == CIRCULAR_REFERENCE.id and one.annotator)
    ]
    for one in found:
        is_shared = is_on_sample and one.id in (NON_RANDOM_SAMPLE.id, CIRCULAR_REFERENCE.id)
        if is_shared or one in tainted:
            own.append(one.model_copy(update={"annotator": None}))
        else:
            others.append(one.model_copy(update={"annotator": one.annotator or context.default}))
    verdicts: list[Verdict] = [*grounds_of(own), *(one.verdict for one in section.classes)]
    verdict = worst([*verdicts, "pass" if after_all.all() and n_labels > 1 else "unverified"])
    n_models = sum(one.role in ("llm", "derived") for one in task.annotators)
    section = section.model_copy(update={"verdict": verdict})
    hidden = split(_intervals(left.errors, final.basis.level, as_counts=True))[1].T
    updates = [
        {"n_hidden": estimate(n, _NO_SAMPLE), "prevalence": estimate(share, _NO_SAMPLE)}
        for n, share in zip(hidden, _prevalences(left.errors).T, strict=True)
    ]
    unknown = [{"n_hidden": estimate(None, _NO_SAMPLE)}] * n_labels
    return task.with_(
        verdict=verdict,
        train_on=FINAL,
        annotators=(*task.annotators[:n_models], section, *task.annotators[n_models:]),
        classes=tuple(
            one.model_copy(update=own)
            for one, own in zip(task.classes, updates if has_figures else unknown, strict=True)
        ),
        final=_account(context, final, left, tainted),
        exported_accuracy=None,
        exports_offsets=False,
        review_curve=(),
        n_more_labels=None,
        second_look=False,
    ), [*own, *others]


def exported_labels(final: Final) -> Ints:
    """`n_labels` is none."""
    return np.where(final.answered.truth >= 0, final.answered.truth, final.basis.labels)


def _intervals(errors: ErrorsLeft, level: float, *, as_counts: bool = False) -> Floats:
    """Values, lows and highs. Of the 5%, the bound that the verdict rests on gets its share."""
    upper = max(level, rules.ONE_SIDED_LEVEL)
    value, bound = (errors.estimate, errors.bound) if as_counts else (errors.rates(), errors.rates)
    low, high = bound(rules.LEVEL - upper, -1), bound(upper, 1)
    return np.array([value, np.minimum(low, value), np.maximum(high, value)])


def _prevalences(errors: ErrorsLeft) -> Floats:
    """A class is its label's rows, less the false flags, plus the misses."""
    _, missed, false = split(_intervals(errors, 0, as_counts=True))
    size = errors.given - false[0] + missed[0]
    less, more = np.hypot(missed[1:] - missed[0], (false[1:] - false[0])[::-1])
    return (np.array([size, size - less, size + more]) / max(errors.n_rows, 1)).clip(0, 1)


def _section(
    context: Context,
    final: Final,
    left: Left,
    has_figures: bool,
    clear: Bools,
    flagged: Bools,
    holds: Bools,
) -> Annotator:
    labels, errors, k = context.task.labels, left.errors, context.n_labels
    wrong, missed, false = split(_intervals(errors, final.basis.level))
    given = np.bincount(exported_labels(final), minlength=k + 1)
    n_blank = int((final.basis.labels[final.answered.truth < 0] == k).sum())
    _, n_missed, n_false = split(_intervals(errors, final.basis.level, as_counts=True))
    sizes = errors.given - n_false[0] + n_missed[0]
    shares = sizes / max(errors.n_rows, 1)
    f1 = 2 * (1 - missed) * (1 - false) / (2 - missed - false).clip(1e-9)

    def figure(values: Floats, *, falls: bool = False, is_defined: bool = True) -> Estimate:
        value, low, high = values[[0, 2, 1] if falls else [0, 1, 2]].ravel().tolist()
        reason = "no row has this label" if has_figures else _NO_SAMPLE
        return estimate((value, low, high) if has_figures and is_defined else None, reason)

    def verdict(at: int) -> rules.RateVerdict:
        return "flag" if flagged[at] else "clear" if clear[at] else "not-enough-data"

    def overall(label: int) -> Verdict:
        own = [1 + label, 1 + k + label]
        if flagged[own].any():
            return "fail" if flagged[own[0]] else "warn"
        return "pass" if holds[own].all() and k > 1 else "unverified"

    classes = tuple(
        AnnotatorClass(
            label=name,
            n_labelled=int(given[at]),
            share=share_of(given[:k], at),
            n_reference=round(sizes[at]),
            n_missed=round(n_missed[0, at]),
            miss_rate=figure(missed[:, at]),
            precision=figure(1 - false[:, at], falls=True, is_defined=given[at] > 0),
            false_flag_rate=figure(n_false[:, at] / max((1 - shares[at]) * errors.n_rows, 1)),
            recall=figure(1 - missed[:, at], falls=True, is_defined=sizes[at] > 0),
            f1=figure(f1[:, at], falls=True, is_defined=sizes[at] > 0),
            miss_verdict=verdict(1 + at),
            evidence="gold" if flagged[1 + at] else None,
            precision_verdict=verdict(1 + k + at),
            verdict=overall(at),
        )
        for at, name in enumerate(labels)
    )
    used, fallback = (shares > 0) | (errors.given > 0), context.fallback and context.fallback.label
    chance = min(shares @ errors.given / max(errors.n_rows, 1), 1 - 1e-9)
    baseline = None if fallback is None else _prevalences(errors)[:, fallback]
    return Annotator(
        name=FINAL,
        role="derived",
        verdict=None,
        n_answered=int(given[:k].sum()),
        unanswered={"missing": n_blank} if n_blank else {},
        fallback_rate=share_of(given[:k], fallback),
        accuracy=figure(1 - wrong, falls=True),
        baseline_accuracy=NO_FALLBACK if baseline is None else figure(baseline),
        macro_f1=figure((f1 * used).sum(axis=1) / max(used.sum(), 1), falls=True),
        cohen_kappa=figure((1 - wrong / (1 - chance)).clip(-1), falls=True),
        classes=classes,
    )


def _faults(
    context: Context, section: Annotator, is_low: bool, is_clear: bool
) -> Iterator[Finding]:
    task, study = context.task.name, context.study
    if study.min_accuracy and not is_clear and (rate := section.accuracy.interval):
        kind = LOW_ACCURACY if is_low else UNSURE_ACCURACY
        yield kind.on(
            task, "final", annotator=FINAL, rate=span(rate), limit=as_typed(study.min_accuracy)
        )
    for cell, max_miss in zip(section.classes, context.max_miss, strict=True):
        cases: list[tuple[str, str | None, Interval | None, float]] = [
            ("missed", cell.miss_verdict, cell.miss_rate.interval, max_miss),
            ("false", cell.precision_verdict, cell.precision.interval, study.min_precision),
        ]
        for case, verdict, rate, limit in cases:
            if verdict == "flag" and rate:
                yield TOO_MANY_LEFT.on(
                    task,
                    case,
                    severity="fail" if case == "missed" else "warn",
                    annotator=FINAL,
                    label=cell.label,
                    rate=span(rate),
                    limit=as_typed(limit),
                )


def _uncovered(context: Context, final: Final, left: Left, has_figures: bool) -> Finding:
    which = None if final.check else context.evidence.left_out
    return UNCOVERED_ITEMS.on(
        context.task.name,
        "figures" if has_figures else None,
        "rounds",
        quotes=which.quotes if which else (),
        rows=count(left.n_uncovered, "row"),
        share=percent(left.n_uncovered / context.task.n_items),
        which=which.words if which else "those that no answered random sample was drawn from",
    )


def _account(context: Context, final: Final, left: Left, tainted: list[Finding]) -> FinalDataset:
    truth, labels, k = final.answered.truth, final.basis.labels, context.n_labels
    said = context.per_item(context.judged[original_of(context, final)])
    is_left = (truth < 0) & (labels < k)
    return FinalDataset(
        default=context.default or "",
        source=final.source,
        n_people=int(((truth >= 0) & (truth < k)).sum()),
        n_repair=int((is_left & (labels != said)).sum()),
        n_model=int((is_left & (labels == said)).sum()),
        n_standing=int((truth[left.standing] < k).sum()),
        n_unlabellable=round(left.n_unlabellable),
        tainted_by=tainted[0].id if tainted else None,
        is_fresh=final.check is not None,
        miss_bounds=split(targets_of(context).ceilings)[1].clip(max=1).round(9).tolist(),
        n_skipped=left.n_skipped,
        n_uncovered=left.n_uncovered,
    )


def original_of(context: Context, final: Final) -> str:
    """Whose labels the rows had."""
    return final.source if final.source in context.candidates else context.default or ""
