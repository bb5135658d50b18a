"""Put a task, and its stored scores, in the form that the experiments take."""

from contextlib import suppress

import numpy as np
import polars as pl

from annotaudit.checks.candidates.contexts import make_contexts
from annotaudit.checks.context import Context
from annotaudit.diagnostics.case import Case, Setup
from annotaudit.diagnostics.prompts.variants import parse_words
from annotaudit.errors import AnnotauditError
from annotaudit.rerun.rescore import Rerun
from annotaudit.scoring.prompts import Template
from annotaudit.stats.arrays import Floats, Ints
from annotaudit.store import load_scores
from annotaudit.store.layout import READOUTS, readout_prefixes
from annotaudit.study.toml import split_score_source
from annotaudit.table import ITEM, Dataset, Scores


def cases_of(dataset: Dataset, reruns: list[Rerun]) -> dict[str, Case]:
    study, by_task = dataset.study, {rerun.task.name: rerun for rerun in reruns}
    if not study.model and (study.try_prompt or study.try_words):
        raise AnnotauditError("--try-prompt and --try-words need --model and --prompt.")
    labels = [label for task in dataset.tasks for label in task.labels]
    word_sets = tuple(parse_words(typed, labels) for typed in study.try_words)
    return {
        context.task.name: _case(context, word_sets, by_task.get(context.task.name))
        for context in make_contexts(dataset)
    }


def _case(context: Context, word_sets: tuple[dict[str, str], ...], rerun: Rerun | None) -> Case:
    task, study = context.task, context.study
    reference, strata = context.per_item(context.patterns.reference), context.item_strata()
    if strata is not None:
        reference = np.where(strata >= 0, reference, -1)
    setup = None
    rows: Ints = np.empty(0, dtype=np.intp)
    columns = [] if task.text_column is None else [task.text_column]
    if rerun:
        template = rerun.job.template
        setup, rows = Setup(template.source, rerun.job.words, study.system), rerun.rows
        reference = np.where(rerun.has_prompt, reference, -1)
        # Where the prompt shows several columns, an item is all of them.
        if isinstance(template, Template) and not (columns and "item" in template.variables):
            used = [task.text_column or c if c == "text" else c for c in rerun.job.columns()]
            columns = list(dict.fromkeys(used))
    return Case(task, study, reference.astype(np.intp), strata, rows, setup, (*columns,), word_sets)


def stored_readouts(case: Case, scores: Scores) -> dict[str, Floats]:
    """All three readouts, if these scores came from a file of `annotaudit score`."""
    ids = case.task.items[ITEM].gather(scores.rows).cast(pl.String).to_frame("item")
    for source in case.study.scores if scores.run else ():
        with suppress(AnnotauditError, pl.exceptions.ColumnNotFoundError):
            rows = load_scores(split_score_source(source)[1]).for_task(case.task.name)
            rows = ids.join(rows.unique("item"), on="item", how="left", maintain_order="left")
            chosen = next((name for name in READOUTS if f"{name}_{case.labels[0]}" not in rows), "")
            found = {
                name: rows[[prefix + label for label in case.labels]].to_numpy()
                for name, prefix in zip(READOUTS, readout_prefixes(chosen), strict=True)
            }
            is_whole = chosen and np.isfinite([*found.values()]).all()
            if is_whole and np.allclose(found[chosen], scores.values):
                return found
    return {}
