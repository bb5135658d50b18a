"""The sheet for review: the unchecked items whose label is likeliest to be wrong."""

import logging
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from annotaudit.checks.candidate import Learnt
from annotaudit.checks.context import Context
from annotaudit.checks.repair.exported import review_curve, unchecked
from annotaudit.checks.repair.learning import learn, why_no_repair
from annotaudit.checks.repair.signals import Signals
from annotaudit.errors import AnnotauditError
from annotaudit.labelling.blank_sheet import BlankSheet, blank_sheet, item_rows, name_by_items
from annotaudit.labelling.sheet_columns import REVIEW, TASK
from annotaudit.phrases import count, joined, percent, with_bounds
from annotaudit.stats.arrays import Floats, Ints
from annotaudit.stats.logit import Weights
from annotaudit.stats.rules import TELLING_UNKNOWN_SHARE
from annotaudit.table import TIE

_RISK = "__risk__"
_BLOCK_CELLS = 200_000

_log = logging.getLogger("annotaudit")


class Queue(NamedTuple):
    context: Context
    learnt: Learnt
    rows: Ints
    """The items that nobody has labelled, likeliest first."""
    risks: Floats
    is_ranked: bool
    """False where their order would be arbitrary."""


def review_sheet(
    contexts: list[Context],
    n: int,
    shown: Sequence[str],
    only_misses: bool,
) -> BlankSheet:
    """Several tasks share the sheet by their items' risks."""
    with_task = len(contexts) > 1
    queues = [_queue(one, only_misses) for one in contexts if one.patterns.voters]
    if not any(len(one.rows) for one in queues):
        label = "fallback label. Check --llm and --fallback" if only_misses else "label"
        raise AnnotauditError(f"There is nothing to review: no item has only an LLM's {label}.")
    if not any(one.is_ranked for one in queues):
        raise AnnotauditError(
            "--likely-misses needs something to rank by: checked items, scores (--scores, or "
            "--model and --prompt), or another LLM that disagrees. Otherwise, leave the flag out."
            if only_misses
            else "--likely-errors needs something to rank by: checked items, texts, scores, or "
            "another LLM that disagrees. Leave the flag out to draw a first sample."
        )
    parts = (
        item_rows(one.context.task, one.rows[:n], shown, with_task).with_columns(
            pl.Series(_RISK, one.risks[:n])
        )
        for one in queues
        if one.is_ranked or not only_misses
    )
    chosen = pl.concat(parts).sort(_RISK, descending=True, maintain_order=True).head(n).drop(_RISK)
    tasks = []
    for queue in queues:
        task = queue.context.task
        if n_own := int((chosen[TASK] == task.name).sum()) if with_task else chosen.height:
            tasks.append(task)
            _log.info(f"Task '{task.name}': " * with_task + _outlook(queue, n_own, only_misses))
        elif only_misses:
            _log.info(f"The sheet has no item of task '{task.name}': {_why_absent(queue)}.")
    return blank_sheet(chosen, tasks, contexts[0].study, REVIEW, name_by_items(chosen))


def _queue(context: Context, only_misses: bool) -> Queue:
    learnt = context.learnt or (_guess if why_no_repair(context) else learn)(context)
    patterns, fallback = context.patterns, context.safe_label
    said, wanted = context.judged[context.train_on or ""], unchecked(context)
    if only_misses:
        # Two models that disagree always tie, so their vote gives the fallback to no disputed item.
        said = np.where((said == TIE) & (patterns.llm_votes[fallback] > 0), fallback, said)
        wanted &= said == fallback
    labels, wanted = context.per_item(said), wanted[patterns.of_item]
    for answers in context.task.reviews:
        wanted &= answers.dense(len(labels)) < 0
    rows = learnt.riskiest(labels, wanted)
    risks = 1 - learnt.chance_of(labels)[rows].astype(float).round(5)
    has_signs = len(np.unique(risks)) > 1
    if only_misses:  # texts alone would only repeat the labels in which the misses hide
        is_disputed = (patterns.llm_votes[fallback] < patterns.n_llm_votes)[patterns.of_item]
        has_signs = bool(context.task.scores or is_disputed[rows].any())
    is_ranked = len(rows) > 0 and (has_signs or len(learnt.checked) > 0)
    return Queue(context, learnt, rows, risks, is_ranked)


def _guess(context: Context) -> Learnt:
    """With nothing to learn from, votes and scores are taken at their word, and texts less so."""
    signals, n_items = Signals(context), context.task.n_items
    priors = signals.features(signals.order[:1])[1]
    weights = np.maximum(priors.shared_mean, priors.shared_spread / 2)
    weights[1 : 1 + len(context.patterns.voters)] = 0  # the vote's shares hold them already
    logit = Weights(weights, np.zeros((len(priors.own_spread), context.n_labels)))
    blocks = np.array_split(np.arange(n_items), n_items * context.n_labels // _BLOCK_CELLS + 1)
    chances = np.vstack([logit.chances(signals.features(block)[0]) for block in blocks])
    order = context.rng("repair").permutation(signals.order)
    return Learnt(chances, chances.argmax(axis=1), order[:0], order, order, signals.names)


def _why_absent(queue: Queue) -> str:
    label = queue.context.task.labels[queue.context.safe_label]
    if not len(queue.rows):
        return f"no unchecked item has its fallback label, '{label}'"
    if not queue.is_ranked:
        return f"it has no scores, and no LLM disputes an unchecked '{label}'"
    return "other tasks come first, so raise -n to reach it"


def _outlook(queue: Queue, n: int, only_misses: bool) -> str:
    context = queue.context
    items, signals = count(len(queue.rows), "unchecked item"), joined(queue.learnt.signals)
    if only_misses:
        label = context.task.labels[context.safe_label]
        return f"Ranked {items} with '{label}', or a tie that includes it, by {signals}."
    ranked = f"Ranked {items} by {signals}."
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
