"""Rerun a model on some of a task's items, for an audit."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path

import polars as pl

from annotaudit.rerun.replies import reading_replies, replies_for
from annotaudit.scoring.backends import open_scorer
from annotaudit.scoring.plan import Job
from annotaudit.scoring.prompts import PromptSource, Template
from annotaudit.scoring.run import run
from annotaudit.scoring.scorer import Scorer
from annotaudit.scoring.words import label_words
from annotaudit.store import ScoreFile, load_scores
from annotaudit.store.layout import check_output
from annotaudit.store.read import score_file
from annotaudit.study import Study


@contextmanager
def scorer_for(study: Study, output: Path | None, *, dry_run: bool = False) -> Iterator[Scorer]:
    """The study's scorer. Any replies that it samples are kept beside the score file `output`."""
    with open_scorer(study) as scorer, replies_for(study, output, dry_run=dry_run) as replies:
        yield reading_replies(scorer, study, replies)


def score_items(
    items: pl.DataFrame,
    labels: Sequence[str],
    study: Study,
    *,
    task: str,
    prompt: str | PromptSource,
    output: Path | None,
    scorer: Scorer | None = None,
) -> ScoreFile:
    """Score every row of `items`, resuming from `output`. The model stays loaded for the next call.

    `scoring.backends.release_model` frees it. A `scorer` that is passed in is left open.
    """
    if output:
        check_output(output)
    words = label_words(labels, study.label_word)
    source = Template.load(prompt) if isinstance(prompt, str) else prompt
    job = Job("", items, source, tuple(labels), words, task_in_prompt=task)
    job.columns()
    with nullcontext(scorer) if scorer else scorer_for(study, output) as opened:
        frame = run([job], opened, output, study.readout, examples=study.examples)
    return load_scores(str(output)) if frame is None else score_file(frame, Path("scores"))
