"""The steps that the public functions share: read, rerun, check, and wrap up as a result."""

import logging
import os
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from functools import partial
from hashlib import sha256
from pathlib import Path

from annotaudit import progress
from annotaudit.api.result import Result
from annotaudit.api.result_files import placed, refuse_others_files, save
from annotaudit.checks.assessment import Check, assess
from annotaudit.checks.candidates.contexts import context_notes, make_contexts
from annotaudit.checks.context import Context
from annotaudit.checks.findings.verdicts import worst
from annotaudit.checks.measures.error_table import as_csv
from annotaudit.checks.measures.examples import list_errors
from annotaudit.errors import AnnotauditError, did_you_mean, listed
from annotaudit.history.file import History, history_text
from annotaudit.history.recall import Trails, with_trails
from annotaudit.history.record import recorded
from annotaudit.schema.provenance import Provenance
from annotaudit.schema.result import StoredResult, Task
from annotaudit.study.judging import by_annotator, miss_rates
from annotaudit.study.toml import StudySource
from annotaudit.table import Dataset
from annotaudit.version import __version__

Output = str | os.PathLike[str] | None

_log = logging.getLogger("annotaudit")


@progress.shown()
def conclude(
    dataset: Dataset,
    folder: Path | None,
    asked: Sequence[str | Check] = (),
    past: Path | None = None,
) -> Result:
    """Run the checks, and save the report if there is a folder for it.

    `past` is the folder of the report that an unsaved result will replace.
    """
    _check_names(dataset)
    progress.step("Checking the labels")
    dataset, trails = with_trails(dataset, folder or past)
    contexts = make_contexts(dataset)
    measured, tasks, findings = assess(contexts, dataset.findings, ["report", *asked])
    progress.step("Making the report")
    tasks, wrong = list_errors(measured, tasks)
    errors = as_csv(wrong)
    guesses = [
        *_fallback_guesses(tasks),
        *_positive_guesses(tasks, dataset),
        *context_notes(contexts),
    ]
    for note in guesses:
        _log.info(note)
    study = dataset.study
    if study.random_sample is True:  # a saved study says for how many rows, as more may be added
        study = study.model_copy(update={"random_sample": max(task.n_items for task in tasks)})
    if (n_tries := max(context.n_tries for context in contexts)) > 1:
        study = study.model_copy(update={"tries": n_tries})
    history = _history(trails(), contexts, tasks)
    del trails, contexts, measured  # they hold arrays with an entry per item
    runs = tuple(
        scores.run.model_copy(update={"annotator": scores.annotator, "task": task.name})
        for task in dataset.tasks
        for scores in task.scores
        if scores.run
    )
    provenance = Provenance(
        version=__version__,
        created=datetime.now(UTC).isoformat(timespec="seconds"),
        inputs=tuple(map(str, dataset.paths)),
        study=study.model_dump(mode="json", exclude_defaults=True),
        notes=(*dataset.notes, *guesses),
        ledger=dataset.ledger,
        runs=runs,
        errors_digest=sha256(errors).hexdigest(),
    )
    stored = StoredResult(
        verdict=worst(task.verdict for task in tasks),
        max_miss=miss_rates(study)[0],
        min_accuracy=study.min_accuracy,
        min_precision=dataset.study.min_precision,
        findings=tuple(findings),
        tasks=tuple(tasks),
        provenance=provenance,
    )
    stored = placed(stored, folder, provenance)
    result = Result(stored, errors, is_unsaved=folder is None, typed=provenance, history=history)
    if folder is not None:
        packed = partial(history_text, history)
        save(result._stored, result._errors, provenance, folder, packed, over_edits=True)
    return result


def _history(trails: Trails, contexts: Sequence[Context], tasks: Sequence[Task]) -> History:
    found = []
    for context, task in zip(contexts, tasks, strict=True):
        if task.name in trails and (name := context.version):
            codes, is_tuned = context.per_item(context.judged[name]), bool(context.task.past.tuning)
            found.append(recorded(*trails[task.name], task, name, codes, is_tuned))
    return History(trails=tuple(found))


def _check_names(dataset: Dataset) -> None:
    llms = sorted({one.name for task in dataset.tasks for one in task.with_role("llm")})
    by_flag = {"--price": dataset.study.price, "--model-note": dataset.study.model_note}
    for flag, given in by_flag.items():
        for name in (name for name in by_annotator(given) if name not in llms):
            raise AnnotauditError(
                f"{flag} names '{name}', which is no LLM in the data.{did_you_mean(name, llms)} "
                f"The LLMs: {listed(llms)}."
            )


def _fallback_guesses(tasks: Sequence[Task]) -> Iterator[str]:
    ways = {"name": "by its name", "most-over-used": "from how much it is used"}
    for task in tasks:
        if how := ways.get(task.fallback_source or ""):
            guess = f" of task '{task.name}'" * (len(tasks) > 1) + f" is '{task.fallback}', {how}"
            yield f"Guessed that the fallback{guess}. Set it with --fallback."


def _positive_guesses(tasks: Sequence[Task], dataset: Dataset) -> Iterator[str]:
    guessed = dict.fromkeys(task.regression.positive for task in tasks if task.regression)
    if guessed and dataset.study.positive is None:
        yield f"Guessed that truth is 1 for {listed(guessed)}. Set it with --positive."


def output_folder(output: Output, study: StudySource) -> Path | None:
    """Refuse an unusable folder before the work rather than after it."""
    if output is None:
        return None
    folder = Path(os.path.expanduser(output))  # noqa: PTH111
    existing = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not existing.is_dir():
        raise AnnotauditError(f"{existing} is a file, and the report needs a folder. Change -o.")
    refuse_others_files(folder, study)
    return folder
