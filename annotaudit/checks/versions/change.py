"""The labels under audit against their baseline."""

import numpy as np

from annotaudit.checks.context import Context, units_of
from annotaudit.checks.measures.error_table import shortened
from annotaudit.interval import Interval
from annotaudit.schema.base import Estimate, estimate
from annotaudit.schema.change import Change, ChangedItem, ChangeVerdict, ClassChange
from annotaudit.stats import rules
from annotaudit.stats.arrays import Bools, Floats, Ints
from annotaudit.stats.correction import interval_of
from annotaudit.stats.patterns import distinct_rows
from annotaudit.stats.versions import Cells, Figures, paired_figures
from annotaudit.table import ABSENT, MISSING, item_ids, item_texts

_MOST_EXAMPLES = 50
_LONGEST_TEXT = 500


def is_shared(old: Ints, new: Ints) -> Bools:
    """Whether both versions have an answer, though it may be no label."""
    return (old != MISSING) & (old != ABSENT) & (new != MISSING)


def is_changed(old: Ints, new: Ints) -> Bools:
    return is_shared(old, new) & (np.maximum(old, -1) != np.maximum(new, -1))


def measure_change(context: Context) -> Change | None:
    """A refusal or a tie is a wrong label here, or a version could gain by giving none."""
    past, n_labels = context.task.past, context.n_labels
    if past.baseline is None or context.train_on is None:
        return None
    both = past.baseline.codes, context.per_item(context.judged[context.train_on])
    if not (shared := is_shared(*both)).any():
        return None
    old, new = (np.where(one < 0, n_labels, one.astype(np.int32)) for one in both)
    truth, changed = context.per_item(context.patterns.reference), is_changed(*both)
    fixed, broken = (np.flatnonzero(changed & (one == truth)) for one in (new, old))
    figures, why = _figures(context, old, new, shared)

    def found(name: str, at: int | slice = slice(None)) -> list[Estimate]:
        """The difference, then before and after."""
        if figures is None:
            return [estimate(None, why)] * 3
        before, after = (getattr(one, name).T[at] for one in figures)
        return [
            estimate(interval_of(one) if np.isfinite(one[0]) else None, "no item has this label")
            for one in (after - before, before, after)
        ]

    classes = []
    for code, label in enumerate(context.task.labels):
        missed, precise = found("miss_rates", code), found("precisions", code)
        classes.append(
            ClassChange(
                label=label,
                miss_rate=missed[0],
                miss_rate_before=missed[1],
                miss_rate_after=missed[2],
                precision=precise[0],
                precision_before=precise[1],
                precision_after=precise[2],
            )
        )
    gain, before, after = found("macro_f1")
    return Change(
        baseline=past.baseline.name,
        verdict=_verdict(context, gain, classes) if changed.any() else "same",
        macro_f1=gain,
        macro_f1_before=before,
        macro_f1_after=after,
        classes=tuple(classes),
        n_shared=int(shared.sum()),
        n_changed=int(changed.sum()),
        n_fixed=len(fixed),
        n_broken=len(broken),
        n_tries=context.n_tries,
        examples=_examples(
            context, np.append(broken[:_MOST_EXAMPLES], fixed[:_MOST_EXAMPLES]), old, new
        ),
        tries=tuple(one.record for one in past.versions if one.record),
    )


def _figures(
    context: Context, old: Ints, new: Ints, shared: Bools
) -> tuple[tuple[Figures, Figures] | None, str]:
    patterns, evidence = context.patterns, context.evidence
    if context.lacks_fresh_labels:
        return None, "it was tuned on the checked items"
    mass = context.per_item(evidence.share * evidence.coverage.frame) * shared
    rows = np.flatnonzero(mass > 0)
    pattern, old, new = patterns.of_item[rows], old[rows], new[rows]
    truth = np.maximum(patterns.reference, -1)[pattern]
    if not (is_checked := truth >= 0).any():
        return None, "no item that both labelled is checked"
    strata = np.zeros_like(pattern) if evidence.strata is None else evidence.strata[pattern]
    keys = strata, old, new, truth
    _, first, counts = distinct_rows(keys, len(rows), mass[rows])
    leads: Floats = ((new == truth) - 1.0 * (old == truth))[is_checked]
    units = units_of(context, pattern[is_checked])
    inflation = units.design_effect(
        leads - np.abs(leads) * leads.sum() / max(np.abs(leads).sum(), 1)
    )
    inflation *= units.few_groups(np.abs(leads))
    cells = Cells(strata[first], old[first], new[first], truth[first], counts)
    return paired_figures(cells, context.n_labels, inflation, context.rng("change")), ""


def _verdict(context: Context, gain: Estimate, classes: list[ClassChange]) -> ChangeVerdict:
    if gain.interval is None:
        return "undecided"
    value, low, high = _at_level(gain.interval, context.level)
    if high < 0 and value <= -rules.WORSE_BY:
        return "worse"
    rises = (one.miss_rate.interval for one in classes)
    if any(rise and _at_level(rise, context.level).low > rules.MIXED_BY for rise in rises):
        return "mixed"
    # Each earlier try was another chance to look better.
    if _at_level(gain.interval, context.level / max(context.n_tries - 1, 1)).low > 0:
        return "better"
    return "same" if max(-low, high) < rules.SAME_WITHIN else "undecided"


def _at_level(found: Interval, level: float) -> Interval:
    stretch = rules.information_share(level) ** -0.5
    return Interval(*(found.value + (bound - found.value) * stretch for bound in found))


def _examples(context: Context, rows: Ints, old: Ints, new: Ints) -> tuple[ChangedItem, ...]:
    task, names = context.task, (*context.task.labels, None)
    if not context.study.examples:
        return ()
    texts = item_texts(task).gather(rows) if task.text_column else None
    truth = context.patterns.reference[context.patterns.of_item[rows]]
    return tuple(
        ChangedItem(
            item=str(item),
            text=text,
            reference=task.labels[code],
            before=names[old[row]],
            after=names[new[row]],
        )
        for row, item, code, text in zip(
            rows.tolist(),
            item_ids(task).gather(rows),
            truth,
            [None] * len(rows) if texts is None else shortened(texts, _LONGEST_TEXT),
            strict=True,
        )
    )
