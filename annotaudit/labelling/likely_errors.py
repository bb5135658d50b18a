"""The sheet of the items whose label is likeliest to be wrong, in any class."""

import logging
from collections.abc import Mapping, Sequence
from hashlib import sha256
from typing import NamedTuple

import numpy as np
import polars as pl

from annotaudit.checks.candidate import Learnt
from annotaudit.checks.context import Context
from annotaudit.checks.repair.exported import review_curve, unchecked
from annotaudit.checks.repair.learning import guess, learn, why_no_repair
from annotaudit.errors import AnnotauditError
from annotaudit.labelling.blank_sheet import KEY, BlankSheet, blank_sheet, item_rows
from annotaudit.labelling.sheet_columns import TASK
from annotaudit.phrases import count, joined, percent, with_bounds
from annotaudit.stats.arrays import Floats, Ints
from annotaudit.stats.rules import TELLING_UNKNOWN_SHARE
from annotaudit.table import Answers

_RISK = "__risk__"

_log = logging.getLogger("annotaudit")


class Queue(NamedTuple):
    context: Context
    learnt: Learnt
    rows: Ints
    """The items that nobody has labelled, likeliest first."""
    risks: Floats


def likely_errors_sheet(
    contexts: list[Context], repairs: Mapping[str, Sequence[Answers]], n: int, shown: Sequence[str]
) -> BlankSheet:
    """Several tasks share the sheet by their items' risks."""
    queues = [
        _queue(one, repairs.get(one.task.name, ())) for one in contexts if one.patterns.voters
    ]
    queues, with_task = [queue for queue in queues if len(queue.rows)], len(contexts) > 1
    if not queues:
        raise AnnotauditError("There is nothing to review: no item has only an LLM's label.")
    if not any(len(one.learnt.checked) or np.ptp(one.risks) > 1e-6 for one in queues):
        raise AnnotauditError(
            "--likely-errors needs something to rank by: checked items, texts, scores, or another "
            "LLM that disagrees. Leave the flag out to draw a first sample."
        )
    parts = (
        item_rows(one.context.task, one.rows[:n], shown, with_task).with_columns(
            pl.Series(_RISK, one.risks[:n])
        )
        for one in queues
    )
    chosen = pl.concat(parts).sort(_RISK, descending=True, maintain_order=True).head(n).drop(_RISK)
    tasks = []
    for queue in queues:
        task = queue.context.task
        if n_own := int((chosen[TASK] == task.name).sum()) if with_task else chosen.height:
            tasks.append(task)
            _log.info(f"Task '{task.name}': " * with_task + _outlook(queue, n_own))
    name = sha256("\0".join(chosen[KEY]).encode()).hexdigest()[:8]
    return blank_sheet(chosen, tasks, contexts[0].study, "repair", name)


def _queue(context: Context, repairs: Sequence[Answers]) -> Queue:
    learnt = context.learnt or (guess if why_no_repair(context) else learn)(context)
    labels = context.per_item(context.judged[context.train_on or ""])
    wanted = unchecked(context)[context.patterns.of_item]
    for answers in repairs:
        wanted &= answers.dense(len(labels)) < 0
    rows = learnt.riskiest(labels, wanted)
    return Queue(context, learnt, rows, 1 - learnt.chance_of(labels)[rows].astype(float).round(5))


def _outlook(queue: Queue, n: int) -> str:
    context = queue.context
    ranked = f"Ranked {count(len(queue.rows), 'unchecked item')} by {joined(queue.learnt.signals)}."
    if not len(queue.learnt.checked):
        return f"{ranked} Too few items are checked to say what reviewing them will achieve."
    n_unchecked = context.patterns.count(unchecked(context))
    if context.patterns.count(context.evidence.uncovered) >= TELLING_UNKNOWN_SHARE * n_unchecked:
        return f"{ranked} No checked item stands for many of them, so the gain is not known."
    # Earlier reviews took the top of the same queue.
    n_all = n + n_unchecked - len(queue.rows)
    points = review_curve(context, queue.learnt, (0, n_all / n_unchecked))
    if len(points) < 2 or points[1].errors_found.value is None:
        return f"{ranked} No checked item was wrong, so few errors are likely."
    now, then = points
    return (
        f"{ranked} Reviewing the first {n_all:,} should find {with_bounds(then.errors_found)} of "
        f"the errors, and take accuracy from {percent(now.accuracy.value)} to "
        f"{with_bounds(then.accuracy)}."
    )
