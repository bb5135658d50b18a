"""The sheet of the likeliest misses."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from hashlib import sha256
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.special import logsumexp

from annotaudit.checks.context import Context
from annotaudit.checks.measures.misses import measure_misses
from annotaudit.errors import AnnotauditError
from annotaudit.labelling.blank_sheet import KEY, BlankSheet, blank_sheet, item_rows
from annotaudit.labelling.sheet_columns import TASK
from annotaudit.stats.arrays import Floats, Ints
from annotaudit.table import TIE, Answers, key_order

_PLACE = "__place__"

_log = logging.getLogger("annotaudit")
_DISSENT = "other models' dissent"


class Suspects(NamedTuple):
    context: Context
    fallback: int
    rows: Ints
    """The items that nobody has labelled, likeliest first."""
    n_ties: int
    """Among them, those on which the vote tied and some model gave the fallback."""
    evidence: tuple[str, ...]
    """What the order rests on. Empty when it is arbitrary."""
    misses_too_much: bool


def repair_sheet(
    contexts: list[Context], repairs: Mapping[str, Sequence[Answers]], n: int, shown: Sequence[str]
) -> BlankSheet:
    """Several tasks share the sheet by their numbers of suspects, the tasks that fail first."""
    by_task = {
        context.task.name: find_suspects(context, repairs.get(context.task.name, ()))
        for context in contexts
    }
    found = _rankable([suspects for suspects in by_task.values() if suspects])
    with_task, parts = len(contexts) > 1, []
    for suspects in found:
        task, rows = suspects.context.task, suspects.rows[:n]
        places = np.arange(len(rows)) / len(suspects.rows) + (not suspects.misses_too_much)
        parts.append(
            item_rows(task, rows, shown, with_task).with_columns(pl.Series(_PLACE, places))
        )
        ties = f" They include {suspects.n_ties:,} on which the LLMs tied." * bool(suspects.n_ties)
        _log.info(
            f"Ranked {len(suspects.rows):,} unchecked items{f' of {task.name}' * with_task} that "
            f"{suspects.context.train_on} labelled '{task.labels[suspects.fallback]}', by "
            f"{' and '.join(suspects.evidence)}.{ties}"
        )
    chosen = pl.concat(parts).sort(_PLACE, maintain_order=True).head(n).drop(_PLACE)
    present = set(chosen[TASK] if with_task else by_task)
    for absent in sorted(by_task.keys() - present):
        _log.info(f"The sheet has no item of task '{absent}': {_why_absent(by_task[absent])}.")
    name = sha256("\0".join(chosen[KEY]).encode()).hexdigest()[:8]
    tasks = [suspects.context.task for suspects in found if suspects.context.task.name in present]
    return blank_sheet(chosen, tasks, contexts[0].study, "repair", name)


def _why_absent(suspects: Suspects | None) -> str:
    if suspects is None:
        return "no LLM labelled it"
    label = suspects.context.task.labels[suspects.fallback]
    if not len(suspects.rows):
        return f"no unchecked item has its fallback label, '{label}'"
    if not suspects.evidence:
        return f"it has no scores, and no LLM disputes an unchecked '{label}'"
    return "other tasks come first, so raise -n to reach it"


def _rankable(found: list[Suspects]) -> list[Suspects]:
    if not any(len(suspects.rows) for suspects in found):
        raise AnnotauditError(
            "There is nothing to repair: no item has an LLM's fallback label and no label from "
            "people. Check --llm and --fallback."
        )
    if not any(suspects.evidence for suspects in found):
        raise AnnotauditError(
            "--likely-misses needs something to rank by: scores (--scores, or --model and "
            "--prompt), or another LLM that disagrees. Without either, leave the flag out."
        )
    return [suspects for suspects in found if suspects.evidence]


def find_suspects(context: Context, repairs: Sequence[Answers] = ()) -> Suspects | None:
    """None when there are no LLM labels."""
    if context.train_on is None:
        return None
    fallback, patterns = context.safe_label, context.patterns
    said = context.per_item(context.judged[context.train_on])
    # Two models that disagree always tie, so their vote gives the fallback to no disputed item.
    is_split = (said == TIE) & context.per_item(patterns.llm_votes[fallback] > 0)
    wanted = ((said == fallback) | is_split) & ~patterns.checked[patterns.of_item]
    for answers in repairs:
        wanted &= answers.dense(len(said)) < 0
    order = key_order(context.task)
    rows = context.rng("likely misses").permutation(order[wanted[order]])
    signs = {name: sign for name, sign in _signs(context, rows, fallback) if np.ptp(sign) > 0}
    total = sum(((s - s.mean()) / s.std() for s in signs.values()), np.zeros(len(rows)))
    n_ties = int(is_split[rows].sum())
    misses = measure_misses(context, context.train_on)
    return Suspects(
        context,
        fallback,
        rows[np.argsort(-total.round(9), kind="stable")],
        n_ties,
        tuple(signs) or (_DISSENT,) * bool(n_ties),
        any(miss.verdict == "flag" for label, miss in enumerate(misses) if label != fallback),
    )


def _signs(context: Context, rows: Ints, fallback: int) -> Iterator[tuple[str, Floats]]:
    """A number per item from each source of doubt. Higher is likelier."""
    if not len(rows):
        return
    for scores in context.task.scores:
        others = np.delete(scores.values, fallback, axis=1)
        margins = np.full(context.task.n_items, np.nan)
        margins[scores.rows] = logsumexp(others, axis=1) - scores.values[:, fallback]
        # Ranks put models on one scale. An item with no scores goes in the middle.
        ranks = pl.Series(margins[rows]).fill_nan(None).rank()
        yield f"the scores of {scores.annotator}", ranks.fill_null(ranks.count() / 2).to_numpy()
    patterns, dissent = context.patterns, np.zeros(len(rows))
    for name in patterns.voters:
        codes = patterns.llm[name][patterns.of_item[rows]]
        flags = (codes >= 0) & (codes != fallback)
        if flags.any():
            # The word of a model that flags nearly everything is worth little.
            dissent -= flags * np.log(flags.sum() / ((codes >= 0).sum() + 1))
    yield _DISSENT, dissent
