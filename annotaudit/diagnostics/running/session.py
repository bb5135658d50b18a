"""Set up a diagnosis: its cases, its models, and the scores that they have saved."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np

from annotaudit.checks.candidates.contexts import make_contexts
from annotaudit.checks.context import Context
from annotaudit.diagnostics.case import Case, Setup
from annotaudit.diagnostics.model import Model
from annotaudit.diagnostics.prompts.variants import parse_words
from annotaudit.diagnostics.running.schedule import all_requests
from annotaudit.errors import AnnotauditError
from annotaudit.rerun.rescore import Rerun, Scorers
from annotaudit.scoring.prompts import Template
from annotaudit.stats.arrays import Ints
from annotaudit.store.cache import ScoreCache
from annotaudit.store.journal import open_journal
from annotaudit.study.toml import split_score_source
from annotaudit.table import Dataset

FILE_NAME = "diagnosis_scores.sqlite"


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


@contextmanager
def open_saved(folder: Path | None, *, dry_run: bool = False) -> Iterator[ScoreCache]:
    """The scores in `folder`. Without one, or in a dry run, new ones are not kept."""
    path = folder and folder / FILE_NAME
    with ScoreCache.opened(path, path, dry_run=dry_run) as saved:
        try:
            yield saved
        except KeyboardInterrupt:
            if folder is not None:
                logging.getLogger("annotaudit").info(
                    "The scores so far are saved. Run the same command again to resume."
                )
            raise


def model_of(case: Case, rerun: Rerun, scorers: Scorers, saved: ScoreCache) -> Model:
    """The task's model, once any score files have given what they hold of its prompts."""
    for name in case.study.try_prompt:  # fail now, with the file's name, on a wrong column
        replace(rerun.job, template=Template.load(name)).columns()
    model = Model(case, rerun.job, scorers, saved)
    keys = {request: model.keys(request) for request in all_requests(model)}
    saved.wants_hidden.update(key for request in keys if request.hidden for key in keys[request])
    sources = case.study.scores if any(scores.run for scores in case.task.scores) else ()
    files = [Path(split_score_source(source)[1]) for source in sources]
    for path in filter(None, [*files, rerun.output]):
        with open_journal(path, dry_run=True) as journal:
            if found := [key for own in keys.values() for key in own if journal.has(key)]:
                saved.save(found, journal.load(found))
    return model
