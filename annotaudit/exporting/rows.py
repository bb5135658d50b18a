"""The rows that `export` writes, and an account of them."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
import polars as pl

from annotaudit.checks.assessment import assess
from annotaudit.checks.context import Context, stand_in_notes
from annotaudit.checks.derived import COMBINATIONS, make_contexts
from annotaudit.checks.repair.exported import (
    exported_accuracy,
    offsets_help,
    own_recovery,
)
from annotaudit.errors import AnnotauditError
from annotaudit.exporting.training_labels import REASONS, TrainingLabels, training_labels
from annotaudit.phrases import DERIVED, count, expected_accuracy
from annotaudit.rerun.in_audit import rerun_all, scores_folder
from annotaudit.schema.base import LABEL_SOURCES, Estimate
from annotaudit.schema.recovery import Recovery
from annotaudit.schema.repair import REPAIRED
from annotaudit.schema.result import Task
from annotaudit.stats.arrays import Ints
from annotaudit.stats.rules import VERIFIED
from annotaudit.table import ITEM, Answers, Dataset

_log = logging.getLogger("annotaudit")


def training_rows(
    dataset: Dataset,
    repairs: Mapping[str, Sequence[Answers]],
    path: Path | None,
    force_offsets: bool,
) -> pl.DataFrame:
    with scores_folder(path) as folder:
        dataset = rerun_all(
            dataset, folder, lambda part: force_offsets or _recovers(_assessed(part))
        )
    assessed = _assessed(dataset)
    if force_offsets:
        _check_offsets([task for _, task in assessed])
    for note in stand_in_notes([context for context, _ in assessed]):
        _log.info(note)
    frames = []
    for context, task in assessed:
        found = training_labels(context, task, repairs.get(task.name, ()), force_offsets)
        frames.append(_frame(context, found))
        where = f"Task '{task.name}': " if len(assessed) > 1 else ""
        _log.info(where + " ".join(_account(task, found)))
        accuracy = exported_accuracy(context, task, force_offsets=force_offsets)
        _log.info(where + _quality(task, accuracy, bool(repairs.get(task.name))))
    return pl.concat(frames, how="diagonal")


def _assessed(dataset: Dataset) -> list[tuple[Context, Task]]:
    contexts = make_contexts(dataset)
    return list(zip(contexts, assess(contexts, dataset.findings)[0], strict=True))


def _recovers(assessed: list[tuple[Context, Task]]) -> bool:
    return any(offsets_help(task, own_recovery(task)) for _, task in assessed)


def _check_offsets(tasks: list[Task]) -> None:
    recoveries = [one for task in tasks if (one := own_recovery(task))]
    if not recoveries:
        scored = next((one.annotator for task in tasks for one in task.recoveries), None)
        fix = f"Add --train-on {scored}." if scored else "Pass --scores, or --model and --prompt."
        raise AnnotauditError(f"--force-offsets needs the scores of the model to train on. {fix}")
    if not any(one.fitted_to for one in recoveries):
        raise AnnotauditError(
            "--force-offsets has nothing to fit offsets to. Add human labels, or give the shares "
            "that you expect with --prior."
        )


def _frame(context: Context, found: TrainingLabels) -> pl.DataFrame:
    table = context.task
    frame = pl.DataFrame(
        {
            "item": table.items[ITEM].cast(pl.String),
            "task": pl.repeat(table.name, table.n_items, eager=True),
            "label": _named(found.labels, table.labels),
            "source": _named(found.sources, LABEL_SOURCES),
            "original_label": _named(found.original, table.labels),
            "needs_review": found.reasons >= 0,
            "review_reason": _named(found.reasons, REASONS),
            "confidence": pl.Series(found.confidence.astype(float).round(4)).fill_nan(None),
        }
    )
    if table.text_column is None or not context.study.examples:
        return frame
    return frame.with_columns(text=table.items[table.text_column].cast(pl.String))


def _named(codes: Ints, names: Sequence[str]) -> pl.Series:
    return pl.Series([*names, None], dtype=pl.String).gather(np.where(codes < 0, len(names), codes))


def _objection(recovery: Recovery) -> str:
    if recovery.verdict in VERIFIED:
        return "the stored labels are at least as good as the corrected rerun"
    return f"their verdict is {recovery.verdict}"


def _account(task: Task, found: TrainingLabels) -> Iterator[str]:
    has_gold = any(one.role == "gold" for one in task.annotators)
    combined = DERIVED[task.train_on if task.train_on in COMBINATIONS else "vote"]
    checked = "the reference" if has_gold else "people"
    kinds = ("with no label", "from the model", f"from {combined}", "corrected", f"from {checked}")
    counts = np.bincount(found.sources + 1, minlength=len(kinds))
    parts = [f"{n:,} {kind}" for n, kind in zip(counts[::-1], kinds[::-1], strict=True) if n]
    yield f"Items: {', '.join(parts)}. Marked for review: {(found.reasons >= 0).sum():,}."
    recovery = own_recovery(task)
    if recovery and found.n_offset:
        if not offsets_help(task, recovery):
            yield f"The offsets were forced, although {_objection(recovery)}."
        elif not recovery.meets_max_miss:
            yield "The corrected labels are not shown to meet the accepted miss rate."
        if n_unscored := task.n_items - found.n_offset:
            yield f"{n_unscored:,} items have no scores to correct: `annotaudit score` makes them."
        return
    other = next((one for one in task.recoveries if offsets_help(task, one)), None)
    if recovery:
        yield f"Offsets were not applied, as {_objection(recovery)}."
    elif other and task.train_on != REPAIRED:
        yield f"--train-on {other.annotator} would give that model's corrected labels."
    if task.verdict != "pass" and counts[1:4].any():
        yield f"The audit's verdict on these labels is {task.verdict}: see `annotaudit audit`."


def _quality(task: Task, accuracy: Estimate, has_repairs: bool) -> str:
    if not task.n_unchecked:
        return "Every item was checked, so there is no accuracy to estimate."
    if accuracy.value is None:
        rows = count(task.n_unchecked, "row")
        return f"The accuracy of the {rows} that nobody checked is not known: {accuracy.reason}."
    more = " That is before the reviewed rows' labels, which raise it." * has_repairs
    reference = task.reference
    return (
        expected_accuracy(accuracy, task.n_unchecked, reference.n_uncovered, reference.n_skipped)
        + more
    )
