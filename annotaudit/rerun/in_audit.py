"""Rerun a model inside an audit, on the items that its verdict needs."""

import logging
import re
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from annotaudit.candidates import is_learnt
from annotaudit.checks.candidates.contexts import make_context
from annotaudit.checks.context import Context
from annotaudit.checks.recovery.offsets import low_mass, prior_for
from annotaudit.errors import AnnotauditError
from annotaudit.files import refuse_to_overwrite, replacing
from annotaudit.reading import attach_scores
from annotaudit.reading.own_outputs import is_derived, unless_scores
from annotaudit.scoring.words import check_assignments, label_words
from annotaudit.stats.arrays import Bools, Ints
from annotaudit.store import ScoreFile
from annotaudit.store.journal import displaced_path
from annotaudit.store.replies import replies_path
from annotaudit.study.study import for_task
from annotaudit.study.toml import named_files
from annotaudit.table import ITEM, Dataset, TaskTable

if TYPE_CHECKING:
    from annotaudit.rerun.prompts import Prompts
    from annotaudit.scoring.prompts import PromptSource
    from annotaudit.scoring.scorer import Scorer

SCORES = "scores.csv"
# Offsets that are not fitted on the checked items are fitted on this many random ones.
_N_UNLABELLED = 1000


def with_rerun(
    dataset: Dataset,
    folder: Path | None,
    scorer: "Scorer | None" = None,
    prompts: "Prompts | None" = None,
) -> Dataset:
    """The dataset with the scores of `study.model`. They are kept in `folder`, to resume from.

    A caller that passes its own `scorer` also frees the model.
    """
    study = dataset.study
    if study.model is None:
        return dataset
    from annotaudit.rerun.prompts import Prompts
    from annotaudit.rerun.rescore import score_items, scorer_for
    from annotaudit.scoring.backends import release_model

    n_told, n_tasks = len(dataset.notes), len(dataset.tasks)
    prompted = _prompted_tasks(dataset, prompts or Prompts(study))
    outputs = {t.name: folder and folder / score_file_name(t.name, n_tasks) for t in dataset.tasks}
    inputs = [*dataset.paths, *named_files(study)]
    refuse_to_overwrite(filter(None, outputs.values()), inputs, unless_scores)
    if folder and dataset.study_file:
        _start_from_report(dataset.study_file.parent, filter(None, outputs.values()))
    with ExitStack() as stack:
        if scorer is None:
            stack.callback(release_model)
            scorer = stack.enter_context(scorer_for(study, folder and folder / SCORES))
        for task, source, has_prompt in prompted:
            items = task.items[rows_to_rerun(make_context(task, dataset), has_prompt)]
            if task.text_column is not None:
                items = items.with_columns(text=pl.col(task.text_column))
            scores = score_items(
                items,
                task.labels,
                study,
                task=task.name,
                prompt=source,
                output=outputs[task.name],
                scorer=scorer,
            )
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


def _with_scores(dataset: Dataset, task: TaskTable, scores: ScoreFile) -> Dataset:
    run = scores.run
    if run is None or run.n_unlabelled < scores.frame.height:
        return attach_scores(dataset, scores, task=task.name)
    # There is nothing to attach, and the stored labels can still be audited.
    [finding] = low_mass(task.name, str(run.model), 0, run)
    if not task.with_role("llm"):
        raise AnnotauditError(f"{run.model} gave no label on any item. {finding.next_step}")
    return replace(dataset, findings=(*dataset.findings, finding))


def _prompted_tasks(
    dataset: Dataset, prompts: "Prompts"
) -> list[tuple[TaskTable, "PromptSource", Bools]]:
    """The tasks and items that have a prompt. Wrong options fail here, before the slow part."""
    study = dataset.study
    check_assignments([label for task in dataset.tasks for label in task.labels], study.label_word)
    prompted: list[tuple[TaskTable, PromptSource, Bools]] = []
    for task in dataset.tasks:
        if source := prompts.of(task.name):
            label_words(task.labels, study.label_word)
            prior_for(task, study)
            names = [*task.items.columns, *["text"] * (task.text_column is not None)]
            source.columns_used(dict.fromkeys(name for name in names if name != ITEM))
            prompted.append((task, source, prompts.covers(task.name, task.items[ITEM])))
    prompts.account_for_requests()
    return [each for each in prompted if each[2].any()]


def rows_to_rerun(context: Context, has_prompt: Bools) -> Ints:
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


@contextmanager
def scores_folder(output: Path | None) -> Iterator[Path]:
    """Where a rerun keeps its scores: beside the output, so that it can resume."""
    if output is not None:
        yield output.with_name(f"{output.stem}-scores")
        return
    with TemporaryDirectory(prefix="annotaudit-") as folder:
        yield Path(folder)


def rerun_all(
    dataset: Dataset, folder: Path, is_worth_it: Callable[[Dataset], bool] | None = None
) -> Dataset:
    """`is_worth_it` sees the dataset after an audit's short rerun, and may stop the long one."""
    study = dataset.study
    if study.model is None or study.limit is not None:
        return with_rerun(dataset, folder)
    has_stored_labels = all(task.with_role("llm") for task in dataset.tasks)
    if is_worth_it and has_stored_labels:
        part = with_rerun(dataset, folder)
        is_new_model = any(not s.has_stored_labels for task in part.tasks for s in task.scores)
        if not (is_new_model and study.train_on) and not is_worth_it(part):
            return part
    every = study.model_copy(update={"limit": max(task.n_items for task in dataset.tasks)})
    return replace(with_rerun(replace(dataset, study=every), folder), study=study)
