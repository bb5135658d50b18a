"""The next round of every task as one blind sheet, with the design that records it."""

from collections.abc import Callable, Sequence
from hashlib import sha256
from typing import NamedTuple

import numpy as np
import polars as pl

from annotaudit.candidates import FINAL
from annotaudit.checks.context import Context
from annotaudit.checks.final.labels import final_of
from annotaudit.checks.measures.measured import Measured
from annotaudit.errors import AnnotauditError
from annotaudit.labelling.blank_sheet import KEY, BlankSheet, blank_sheet, item_rows
from annotaudit.labelling.draw import share_items
from annotaudit.labelling.rounds import first_round
from annotaudit.labelling.sample_sheet import drawn_sheet, shuffled
from annotaudit.labelling.sheet_columns import REVIEW
from annotaudit.labelling.until_pass.route import Round, next_round
from annotaudit.labelling.until_pass.saved import check_pool
from annotaudit.phrases import most_of_it
from annotaudit.schema.design import FORMAT, Design, Goal
from annotaudit.schema.result import Task
from annotaudit.table import key_order


class Planned(NamedTuple):
    context: Context
    round: Round


def noting_rounds(planned: list[Planned], *, may_repeat: bool) -> Callable[[Measured, Task], Task]:
    """A last check, which adds the next round of each task that does not pass."""

    def note(measured: Measured, task: Task) -> Task:
        context = measured.context
        if FINAL in context.candidates:
            raise AnnotauditError(f"An LLM is called '{FINAL}', as the result is. Rename it.")
        if task.final and task.verdict != "pass":
            planned.append(Planned(context, next_round(context, task.final, may_repeat=may_repeat)))
        elif not task.final and context.n_tasks == 1:
            raise AnnotauditError("--until-pass needs an LLM's labels. Name them with --llm.")
        return task

    return note


def why_stuck(planned: Sequence[Planned]) -> str | None:
    """None while some task can go on."""
    reasons = [one.round.obstacle for one in planned]
    return reasons[0] if reasons and all(reasons) else None


def advice(planned: Sequence[Planned]) -> str:
    context, costliest = max(planned, key=lambda one: one.round.n_items + one.round.n_later)
    truth, task = final_of(context).answered.truth, context.task
    unseen = [f"'{label}'" for at, label in enumerate(task.labels) if at not in truth]
    return most_of_it(costliest.n_items + costliest.n_later, task.n_items, unseen)


def n_still_needed(planned: Sequence[Planned]) -> int:
    """Tasks that share their items share the sheet's rows."""
    needs = [one.round.n_items + one.round.n_later for one in planned]
    return max(needs, default=0) if share_items([one.context for one in planned]) else sum(needs)


def round_sheet(
    contexts: list[Context], planned: Sequence[Planned], double: float, shown: Sequence[str]
) -> tuple[BlankSheet, Design]:
    """`contexts` are those of all the tasks, and `planned` the rounds of those that do not pass."""
    study, tasks = contexts[0].study, [context.task for context in contexts]
    goal = Goal(
        max_miss=study.max_miss,
        min_precision=study.min_precision,
        min_accuracy=study.min_accuracy,
        number=1 + max(task.rounds.number for task in tasks),
    )

    def name_for(drawn: object) -> str:
        return sha256(repr((goal, drawn)).encode()).hexdigest()[:8]

    if sizes := [one.round.n_items for one in planned if one.round.kind == "sample"]:
        draws, design = first_round(contexts, max(sizes) if share_items(contexts) else sum(sizes))
        sheet = drawn_sheet(draws, name := name_for(design.id), double, shown)
    else:
        items = _items(contexts, planned, shown)
        pools = tuple(check_pool(one.context.task, c) for one in planned if (c := one.round.check))
        name = name_for((items[KEY].to_list(), pools))
        design = Design(format=FORMAT, id=name, seed=study.seed, pools=pools)
        sheet = blank_sheet(items, tasks, study, "sample", name, counts_as=REVIEW)
    n_later = max(n_still_needed(planned) - sheet.rows.height, 0)
    goal = goal.model_copy(update={"n_later": n_later})
    return sheet, design.model_copy(update={"id": name, "goal": goal})


def _items(
    contexts: list[Context], planned: Sequence[Planned], shown: Sequence[str]
) -> pl.DataFrame:
    """Shuffled, so that no row's place says how likely it is to be wrong."""
    first, study = contexts[0].task, contexts[0].study
    if share_items(contexts):
        places = [np.argsort(key_order(one.context.task))[one.round.rows] for one in planned]
        rows = key_order(first)[np.unique(np.concatenate(places))]
        items = item_rows(first, rows, shown, with_task=False)
    else:
        items = pl.concat(
            item_rows(one.context.task, one.round.rows, shown, True) for one in planned
        )
    return shuffled(items, study.seed)
