"""Rerun a model on some of a task's items, for an audit."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext
from functools import cache
from pathlib import Path

import polars as pl

from annotaudit.rerun.sampling import SampledScorer
from annotaudit.scoring.backends import open_scorer, release_model
from annotaudit.scoring.plan import Job
from annotaudit.scoring.prompts import PromptSource, Template
from annotaudit.scoring.run import run
from annotaudit.scoring.scorer import Scorer
from annotaudit.scoring.words import label_words
from annotaudit.store import ScoreFile, load_scores
from annotaudit.store.layout import check_output
from annotaudit.store.read import score_file
from annotaudit.store.replies import ReplyCache, replies_path
from annotaudit.study import Study

Scorers = Callable[[str | None], Scorer]
"""The study's scorer under a system prompt."""


@contextmanager
def open_scorers(study: Study, output: Path | None, *, dry_run: bool = False) -> Iterator[Scorers]:
    """Sampled replies are kept beside the score file `output`. The model is freed at the end."""
    with ExitStack() as stack:
        stack.callback(release_model)
        replies = None
        if study.samples:
            path = output and replies_path(output)
            replies = stack.enter_context(
                ReplyCache.opened(path, output, keep=study.examples, dry_run=dry_run)
            )

        @cache
        def under(system: str | None) -> Scorer:
            scorer = stack.enter_context(open_scorer(study.model_copy(update={"system": system})))
            return SampledScorer(scorer, replies, study) if replies else scorer

        yield under


@contextmanager
def scorer_for(study: Study, output: Path | None, *, dry_run: bool = False) -> Iterator[Scorer]:
    """The study's scorer. Any replies that it samples are kept beside the score file `output`."""
    with open_scorers(study, output, dry_run=dry_run) as scorers:
        yield scorers(study.system)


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
