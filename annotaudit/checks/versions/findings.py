"""Findings about a new version of the labels, or a new batch of items."""

from collections.abc import Iterator

import numpy as np

from annotaudit.checks.context import Context
from annotaudit.findings import LABEL_SHIFT, REGRESSION, TUNED_ON_REFERENCE
from annotaudit.phrases import change as as_a_change
from annotaudit.phrases import count, percent, points
from annotaudit.schema.base import Finding
from annotaudit.schema.change import Change
from annotaudit.stats import rules
from annotaudit.stats.significance import normal_tail


def version_findings(context: Context, change: Change | None) -> Iterator[Finding]:
    if context.train_on is None:
        return
    if change and context.study.baseline and change.verdict in ("worse", "mixed"):
        yield _regression(context, change)
    yield from _tuned(context)
    yield from _shift(context)


def _regression(context: Context, change: Change) -> Finding:
    lost = max(change.classes, key=lambda one: one.miss_rate.low or 0)
    return REGRESSION.on(
        context.task.name,
        change.verdict,
        "lost" if (lost.miss_rate.low or 0) > 0 else None,
        severity="fail" if change.verdict == "worse" else "warn",
        annotator=context.train_on,
        gain=as_a_change(change.macro_f1),
        lost=lost.label,
        rise=points(lost.miss_rate.value),
    )


def _tuned(context: Context) -> Iterator[Finding]:
    task, patterns = context.task, context.patterns
    if tuning := task.past.tuning:
        is_open = context.lacks_fresh_labels
        yield TUNED_ON_REFERENCE.on(
            task.name,
            "changed",
            None if is_open else "others",
            severity="warn" if is_open else "info",
            annotator=context.train_on,
            n_fixed=tuning.n_fixed,
            items=count(len(tuning.rows), "item"),
            expected=f"{tuning.n_expected:,.0f}",
        )
    elif task.past.quoted is not None and context.evidence.kind != "all-items":
        # People quote the errors, so the items that are left may flatter the prompt.
        said, truth = context.judged[context.train_on or ""], patterns.reference
        is_quoted = np.isin(np.arange(task.n_items), task.past.quoted)
        truth, is_wrong = context.per_item(truth), context.per_item(said != truth)
        n_class, n_wrong, n_at_worst = (
            np.bincount(truth[kept & (truth >= 0)], minlength=context.n_labels)
            for kept in (truth >= 0, is_wrong & ~is_quoted, is_wrong | is_quoted)
        )
        limits = np.array(context.max_miss)
        margin = np.array([rules.clearing_margin(limit) for limit in limits]) * n_class
        is_open = context.lacks_fresh_labels or bool(
            ((n_at_worst > limits * n_class) & (n_at_worst - n_wrong > margin)).any()
        )
        yield TUNED_ON_REFERENCE.on(
            task.name,
            "quoted",
            "may-be-errors" if is_open else "others",
            severity="warn" if is_open else "info",
            annotator=context.train_on,
            items=count(len(task.past.quoted), "checked item"),
        )


def _shift(context: Context) -> Iterator[Finding]:
    """The share that moved most, among those that surely moved by enough to matter."""
    task, batch = context.task, context.task.past.batch
    if batch is None or not batch.n_before:
        return
    said = context.per_item(context.judged[context.version or ""])[batch.is_new]
    counts = np.bincount(np.where(said < 0, context.n_labels, said), None, context.n_labels + 1)
    before, after, n_new = batch.counts_before / batch.n_before, counts / len(said), len(said)
    both = (batch.counts_before + counts) / (batch.n_before + n_new)
    unit = 1 / n_new + 1 / batch.n_before
    z = (np.abs(after - before) - unit / 2) / np.sqrt(np.maximum(both * (1 - both) * unit, 1e-300))
    odds = [
        (n + 0.5) / (total - n + 0.5)
        for n, total in ((batch.counts_before, batch.n_before), (counts, n_new))
    ]
    moved = np.abs(np.log(odds[1] / odds[0]))
    least = np.append(np.full(context.n_labels, rules.SHIFT_SHARE), rules.SHIFT_UNANSWERED)
    is_sure = [2 * normal_tail(one) < rules.SELECTION_LEVEL / len(z) / context.n_tasks for one in z]
    matters = is_sure & (moved >= np.log(rules.SHIFT_ODDS)) & (np.abs(after - before) >= least)
    if matters.any():
        # Of two labels that move alike, the rarer is the one that the dataset is for.
        at = int(np.argmax((moved.round(6) - 1e-7 * before) * matters))
        is_label = at < context.n_labels
        yield LABEL_SHIFT.on(
            task.name,
            "label" if is_label else "unanswered",
            "checked"
            if context.patterns.checked[context.patterns.of_item[batch.is_new]].any()
            else None,
            annotator=context.train_on,
            label=task.labels[at] if is_label else None,
            items=count(n_new, "new item"),
            before=percent(before[at]),
            after=percent(after[at]),
        )
