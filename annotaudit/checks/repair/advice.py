"""Whether repair is worth it: the held-out gain, and each class before and after."""

from collections.abc import Iterator, Sequence

import numpy as np

from annotaudit.checks.candidate import Learnt
from annotaudit.checks.candidates.contexts import with_candidate
from annotaudit.checks.context import Context, units_of
from annotaudit.checks.measures.measured import Judged, Measured, judge
from annotaudit.checks.repair.exported import estimated, gone_classes, review_curve, unchecked
from annotaudit.checks.repair.learning import why_no_repair
from annotaudit.phrases import gone_sentence, joined, moved, percent
from annotaudit.schema.base import Skipped, estimate
from annotaudit.schema.repair import Relabelled, Repair, RepairClass
from annotaudit.schema.result import Task
from annotaudit.stats import rules
from annotaudit.stats.arrays import Ints
from annotaudit.stats.contrast import contrast
from annotaudit.stats.correction import Correction
from annotaudit.stats.crossfit import scored_rows
from annotaudit.stats.intervals import Z

# Past this, an audit that was not asked to repair gives the command instead.
_QUICK_CELLS = 60_000
_MOST_KINDS = 20


def is_quick(context: Context) -> bool:
    return context.task.n_items * context.n_labels <= _QUICK_CELLS


def with_repair(measured: Measured, task: Task) -> Task:
    context, name = measured.context, Repair.model_fields["name"].default
    is_needed = task.verdict != "pass" and context.evidence.kind not in ("none", "all-items")
    if (
        context.train_on is None
        or context.judges_final
        or name in context.patterns.llm
        or not (is_needed or context.wanted == name)
    ):
        return task
    if reason := why_no_repair(context):
        return task.with_(Skipped(check="repair", reason=reason))
    if context.learnt is None and not is_quick(context):
        reason = f"It takes a while on this many items: pass --train-on {name}."
        return task.with_(Skipped(check="repair", reason=reason), can_repair=True)
    after = context if context.learnt else with_candidate(context, name)
    if isinstance(after, str) or not (learnt := after.candidates[name].learnt):
        return task
    repair = _section(context, task, measured.models.get(name) or judge(after, name), learnt)
    if repair.is_recommended and context.learnt is None:
        measured.recommended[repair.annotator] = learnt.labels
    return task.with_(repair=repair, review_curve=review_curve(context, learnt), can_repair=True)


def _section(context: Context, task: Task, after: Judged, learnt: Learnt) -> Repair:
    patterns = context.patterns
    name = (context.default if context.learnt else context.train_on) or ""
    said = context.per_item(context.judged[name])
    tested, is_real = _contrast(context, learnt, said)
    before = next(one for one in task.annotators if one.name == name)
    rows = unchecked(context)[patterns.of_item]
    relabelled = _relabelled(task.labels, said[rows], learnt.labels[rows])
    n_changed = sum(one.n for one in relabelled)
    gone = gone_classes(context, learnt.labels)
    # The gain is the checked items'. It is the others' too only where the same models answered.
    others = estimated(context)
    reaches = 2 * patterns.count(others & context.evidence.coverage.frame) >= patterns.count(others)
    is_worth_it = is_real and tested.gain.value >= rules.WORTHWHILE_GAIN
    repair = Repair(
        annotator=name,
        is_recommended=is_worth_it
        and reaches
        and n_changed > 0
        and not set(gone) - set(gone_classes(context, said)),
        message="",
        signals=learnt.signals,
        n_reference=len(learnt.checked),
        n_changed=n_changed,
        relabelled=tuple(relabelled[:_MOST_KINDS]),
        meets_max_miss=rules.all_clear(
            "clear" if one.evidence == "at-human-level" else one.verdict for one in after.misses
        ),
        gone=gone,
        macro_f1_before=before.macro_f1,
        macro_f1_after=estimate(after.quality.macro_f1),
        gain=estimate(tested.gain),
        classes=tuple(
            RepairClass(
                label=old.label,
                miss_rate_before=old.miss_rate,
                miss_rate_after=estimate(new.rate, new.why_undefined),
                precision_before=old.precision,
                precision_after=estimate(new.precision.rate, "no checked item got this label"),
                is_lost=new.verdict == "flag" and new.evidence != "at-human-level",
            )
            for old, new in zip(before.classes, after.misses, strict=True)
        ),
    )
    return repair.model_copy(update={"message": " ".join(_sentences(repair, context.max_miss))})


def _relabelled(labels: Sequence[str], before: Ints, after: Ints) -> list[Relabelled]:
    names, pairs = [*labels, None], np.maximum([before, after], -1)
    kinds, counts = np.unique(pairs[:, pairs[0] != pairs[1]], axis=1, return_counts=True)
    return [
        Relabelled(original_label=names[kinds[0, at]], label=names[kinds[1, at]], n=counts[at])
        for at in np.argsort(-counts, kind="stable")
    ]


def _contrast(context: Context, learnt: Learnt, said: Ints) -> tuple[Correction, bool]:
    """The gain, and whether it is real. No label is one more outcome, which is never right."""
    rows, n_labels, strata = learnt.checked, context.n_labels, context.item_strata()
    reference = context.per_item(context.patterns.reference)
    groups = learnt.related if len(np.unique(learnt.related[rows])) < len(rows) else None
    items = scored_rows(np.zeros((len(rows), n_labels + 1)), rows, reference, strata, groups)
    truth = items.reference
    before, after = (np.where(one[rows] < 0, n_labels, one[rows]) for one in (said, learnt.labels))
    judged = np.bincount(truth, minlength=n_labels + 1) > 0
    rng = context.rng("repair gain")
    tested = contrast(items, before, after, judged, rng)
    # Random flags raise a collapsed model's macro-F1 too, so the changes must beat random ones.
    if tested.gain.low <= 0 or tested.p_value <= rules.REPAIR_LEVEL:
        return tested, tested.gain.low > 0
    # Changing a whole label for another cannot do that. It must be right more often, not by luck.
    units = units_of(context, context.patterns.of_item[rows])
    leads = (after == truth) - 1.0 * (before == truth)
    is_more_accurate = units.total(leads) > Z * np.sqrt(units.variance(leads))
    p_value = contrast(items, np.full_like(before, n_labels), after, judged, rng).p_value
    return tested, bool(is_more_accurate) and p_value <= rules.REPAIR_LEVEL


def _sentences(repair: Repair, limits: list[float]) -> Iterator[str]:
    outcome = "helps" if repair.is_recommended else "is not shown to help"
    yield f"Repair from {joined(repair.signals)} {outcome}: " + (
        "on held-out items, macro-F1 goes "
        f"{moved(repair.macro_f1_before, repair.macro_f1_after, repair.gain)}."
        if repair.n_changed
        else "it changes no row that nobody checked."
    )
    if repair.gone:
        yield gone_sentence([f"'{label}'" for label in repair.gone])
    for one, max_miss in zip(repair.classes, limits, strict=True):
        old, new = one.miss_rate_before.value, one.miss_rate_after.value
        if one.is_lost and (old or 0) > max_miss:
            yield f"'{one.label}' stays lost: {percent(new)} of it is still missed."
        elif old is not None and new is not None and new > max(old, max_miss):
            yield f"More of '{one.label}' is missed: {percent(new)}, up from {percent(old)}."
        elif new is None:
            yield f"No checked item is '{one.label}', so nothing was learnt about it."
