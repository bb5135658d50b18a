"""Rerun a model on the items that an audit's verdict needs."""

import logging
import re
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

import numpy as np

from annotaudit.candidates import is_learnt
from annotaudit.checks.candidates.contexts import make_context
from annotaudit.checks.context import Context
from annotaudit.checks.recovery.offsets import low_mass, prior_for
from annotaudit.errors import AnnotauditError
from annotaudit.files import refuse_to_overwrite, replacing
from annotaudit.reading.own_outputs import is_derived, unless_scores
from annotaudit.reading.scores.attaching import attach
from annotaudit.rerun.prompts import Prompts
from annotaudit.rerun.sampling import SampledScorer
from annotaudit.scoring.backends import open_scorer, release_model
from annotaudit.scoring.plan import Job
from annotaudit.scoring.run import run
from annotaudit.scoring.scorer import Scorer
from annotaudit.scoring.words import check_assignments
from annotaudit.stats.arrays import Bools, Ints
from annotaudit.store import ScoreTable, load_scores
from annotaudit.store.cache import ScoreCache
from annotaudit.store.journal import displaced_path
from annotaudit.store.read import score_file
from annotaudit.store.replies import ReplyCache, replies_path
from annotaudit.study import Study
from annotaudit.study.study import for_task
from annotaudit.study.toml import named_files
from annotaudit.table import ITEM, Dataset, TaskTable

SCORES = "scores.csv"
# Offsets that are not fitted on the checked items are fitted on this many random ones.
_N_UNLABELLED = 1000

Scorers = Callable[[str | None], Scorer]
"""The study's scorer under a system prompt."""


class Rerun(NamedTuple):
    task: TaskTable
    job: Job
    """With all of the task's items."""
    has_prompt: Bools
    rows: Ints
    """Those that are scored."""
    output: Path | None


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


def reruns_of(dataset: Dataset, folder: Path | None, *, dry_run: bool = False) -> list[Rerun]:
    """Of the tasks that have a prompt. Wrong options fail here, before the slow part."""
    study, prompts, reruns = dataset.study, Prompts(dataset.study), []
    check_assignments([label for task in dataset.tasks for label in task.labels], study.label_word)
    for task in (task for task in dataset.tasks if prompts.of(task.name)):
        job = prompts.table_job(task)
        prior_for(task, study)
        if (has_prompt := prompts.covers(task.name, task.items[ITEM])).any():
            rows = _rows_to_rerun(make_context(task, dataset), has_prompt)
            output = folder and folder / score_file_name(task.name, len(dataset.tasks))
            reruns.append(Rerun(task, job, has_prompt, rows, output))
    prompts.account_for_requests()
    outputs = [rerun.output for rerun in reruns if rerun.output]
    refuse_to_overwrite(outputs, [*dataset.paths, *named_files(study)], unless_scores)
    if dataset.study_file and not dry_run:
        _start_from_report(dataset.study_file.parent, outputs)
    return reruns


def rescored(
    dataset: Dataset, reruns: list[Rerun], scorer: Scorer, shared: ScoreCache | None = None
) -> Dataset:
    n_told = len(dataset.notes)
    for task, job, _, rows, output in reruns:
        jobs = [replace(job, items=job.items[rows])]
        frame = run(jobs, scorer, output, dataset.study, shared=shared)
        scores = load_scores(str(output)) if frame is None else score_file(frame, Path("scores"))
        dataset = _with_scores(dataset, task, scores)
    for note in dataset.notes[n_told:]:
        logging.getLogger("annotaudit").info(note)
    return dataset


def _start_from_report(report: Path, outputs: Iterable[Path]) -> None:
    """A command that takes a report's study goes on from its scores, and pays for none twice."""
    for output in outputs:
        earlier = report / output.name
        if (report / "result.json").is_file() and is_derived(earlier):
            for copy in (output, displaced_path(output), replies_path(output.with_name(SCORES))):
                if (report / copy.name).is_file() and not copy.exists():
                    with replacing(copy) as temporary:
                        shutil.copyfile(report / copy.name, temporary)


def _with_scores(dataset: Dataset, task: TaskTable, scores: ScoreTable) -> Dataset:
    run = scores.run
    if run is None or run.n_unlabelled < scores.frame.height:
        return attach(dataset, scores, task.name)
    # There is nothing to attach, and the stored labels can still be audited.
    [finding] = low_mass(task.name, str(run.model), 0, run)
    if not task.with_role("llm"):
        raise AnnotauditError(f"{run.model} gave no label on any item. {finding.next_step}")
    return replace(dataset, findings=(*dataset.findings, finding))


def _rows_to_rerun(context: Context, has_prompt: Bools) -> Ints:
    """Items with a reference, then any others that are needed, each in a seeded random order."""
    task, study = context.task, context.study
    by_id = task.items[ITEM].arg_sort().to_numpy()
    shuffled = context.rng("rerun").permutation(by_id)
    shuffled = shuffled[has_prompt[shuffled]]
    has_reference = context.per_item(context.patterns.reference)[shuffled] >= 0
    labelled, others = shuffled[has_reference], shuffled[~has_reference]
    if study.limit is not None:
        return np.sort(np.concatenate([labelled, others])[: study.limit])
    # Repair learns from scores only if the unchecked items have them too.
    if is_learnt(context.wanted):
        return np.sort(shuffled)
    needs_others = (
        not len(labelled)
        or context.evidence.strata is not None
        or for_task(study, task.name).prior is not None
    )
    return np.sort(np.concatenate([labelled, others[: _N_UNLABELLED if needs_others else 0]]))


def score_file_name(task: str, n_tasks: int) -> str:
    if n_tasks == 1:
        return SCORES
    safe = re.sub(r"[^a-z0-9_-]+", "-", task.lower())[:40]
    return f"scores-{safe}{'' if safe == task else '-' + sha256(task.encode()).hexdigest()[:6]}.csv"
