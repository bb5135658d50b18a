"""The scorers of one diagnosis, and what each task will ask of them."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from annotaudit.checks.candidates.contexts import make_contexts
from annotaudit.diagnostics.case import Case
from annotaudit.diagnostics.prompts.variants import parse_words
from annotaudit.diagnostics.running.cases import case_of
from annotaudit.diagnostics.running.prompted_model import PromptedModel, Scorers
from annotaudit.diagnostics.running.remembering_scorer import (
    RememberingScorer,
    open_saved,
    take_score_file,
)
from annotaudit.diagnostics.running.schedule import Schedule, planned
from annotaudit.errors import AnnotauditError
from annotaudit.rerun import rescore
from annotaudit.rerun.in_audit import SCORES, score_file_name
from annotaudit.rerun.prompts import Prompts
from annotaudit.scoring.prompts import Template
from annotaudit.study.study import Study
from annotaudit.study.toml import split_score_source
from annotaudit.table import Dataset

_log = logging.getLogger("annotaudit")


def cases_of(dataset: Dataset, prompts: Prompts | None) -> dict[str, Case]:
    study = dataset.study
    if not study.model and (study.try_prompt or study.try_words):
        raise AnnotauditError("--try-prompt and --try-words need --model and --prompt.")
    labels = [label for task in dataset.tasks for label in task.labels]
    word_sets = tuple(parse_words(typed, labels) for typed in study.try_words)
    return {
        context.task.name: case_of(context, word_sets, prompts)
        for context in make_contexts(dataset)
    }


@contextmanager
def open_scorers(study: Study, folder: Path | None, dry_run: bool) -> Iterator[Scorers]:
    with (
        rescore.open_scorers(study, folder and folder / SCORES, dry_run=dry_run) as scorers,
        open_saved(folder, read_only=dry_run) as saved,
    ):
        scorer = cache(lambda system: RememberingScorer(scorers(system), saved))
        try:
            yield scorer
        except KeyboardInterrupt:
            if folder is not None:
                _log.info("The scores so far are saved. Run the same command again to resume.")
            raise


def schedule_for(
    case: Case, model: PromptedModel, dataset: Dataset, folder: Path | None
) -> Schedule:
    """The plan, once any score files have given what they hold of it."""
    for name in case.study.try_prompt:
        model.check(Template.load(name))
    plan = planned(case, model)
    files = [Path(split_score_source(source)[1]) for source in case.study.scores]
    if not any(scores.run for scores in case.task.scores):
        files = []
    if folder is not None:
        files.append(folder / score_file_name(case.task.name, len(dataset.tasks)))
    keys = [key for requests in plan.values() for each in requests for key in model.keys(each)]
    for path in files:
        take_score_file(path, keys, model.scorers(case.study.system).saved)
    return planned(case, model)
