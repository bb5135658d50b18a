"""The models of one diagnosis, and the scores that they have saved."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from annotaudit.diagnostics.case import Case
from annotaudit.diagnostics.model import Model
from annotaudit.diagnostics.running.schedule import all_requests
from annotaudit.rerun.rescore import Rerun, Scorers
from annotaudit.scoring.prompts import Template
from annotaudit.store.cache import ScoreCache
from annotaudit.store.journal import open_journal
from annotaudit.study.toml import split_score_source

FILE_NAME = "diagnosis_scores.sqlite"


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
