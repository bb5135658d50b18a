"""The rows that `export` writes, and an account of them."""

import logging
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import polars as pl

from annotaudit.candidates import spoken
from annotaudit.checks.assessment import assess
from annotaudit.checks.candidates.contexts import context_notes, make_contexts
from annotaudit.checks.context import Context
from annotaudit.checks.measures.measured import Measured
from annotaudit.checks.reference.inclusion import inclusion_probability
from annotaudit.checks.repair.exported import exported_accuracy, gone_classes
from annotaudit.columns import Columns
from annotaudit.errors import AnnotauditError
from annotaudit.exporting.training_labels import REASONS, TrainingLabels, training_labels
from annotaudit.history.recall import with_past
from annotaudit.phrases import count, expected_accuracy, gone_sentence, span
from annotaudit.rerun.in_audit import rerun_all, scores_folder
from annotaudit.schema.base import LABEL_SOURCES, Estimate
from annotaudit.schema.recovery import Recovery
from annotaudit.schema.result import Task
from annotaudit.stats.arrays import Ints
from annotaudit.stats.rules import VERIFIED
from annotaudit.table import Dataset, item_ids, item_texts

_log = logging.getLogger("annotaudit")


def training_rows(
    dataset: Dataset,
    path: Path | None,
    force_offsets: bool,
) -> list[Columns]:
    """By task."""
    with scores_folder(path) as folder:
        dataset = rerun_all(dataset, folder, lambda part: force_offsets or _recovers(part))
    contexts = make_contexts(with_past(dataset))
    all_measured, tasks, _ = assess(contexts, dataset.findings)
    if force_offsets:
        _check_offsets(all_measured)
    for note in context_notes(contexts):
        _log.info(note)
    frames = []
    for measured, task in zip(all_measured, tasks, strict=True):
        found = training_labels(measured, task, force_offsets)
        frames.append(_frame(measured.context, found))
        where = f"Task '{task.name}': " if len(tasks) > 1 else ""
        _log.info(where + " ".join(_account(measured, task, found)))
        if task.final:
            _log.info(where + _final_quality(task))
            continue
        accuracy = exported_accuracy(measured, task, force_offsets=force_offsets)
        _log.info(where + _quality(task, accuracy, bool(measured.context.task.reviews)))
    return frames


def _recovers(dataset: Dataset) -> bool:
    return any(task.exports_offsets for task in assess(make_contexts(dataset), ()).tasks)


def _check_offsets(tasks: list[Measured]) -> None:
    if any(task.context.judges_final for task in tasks):
        raise AnnotauditError("--force-offsets would change the final dataset. Drop one of them.")
    recoveries = [task.own_offsets.recovery for task in tasks if task.own_offsets]
    if not recoveries:
        scored = next((one.recovery.annotator for task in tasks for one in task.offsets), None)
        fix = f"Add --train-on {scored}." if scored else "Pass --scores, or --model and --prompt."
        raise AnnotauditError(f"--force-offsets needs the scores of the model to train on. {fix}")
    if not any(one.fitted_to for one in recoveries):
        raise AnnotauditError(
            "--force-offsets has nothing to fit offsets to. Add human labels, or give the shares "
            "that you expect with --prior."
        )


def _frame(context: Context, found: TrainingLabels) -> Columns:
    table = context.task
    frame = pl.DataFrame(
        {
            "task": _named(np.zeros(table.n_items, np.int8), [table.name]),
            "label": _named(found.labels, table.labels),
            "source": _named(found.sources, LABEL_SOURCES),
            "original_label": _named(found.original, table.labels),
            "needs_review": found.reasons >= 0,
            "review_reason": _named(found.reasons, REASONS),
            "confidence": pl.Series(found.confidence.astype(float).round(4)).fill_nan(None),
            "inclusion_probability": pl.Series(inclusion_probability(context)).fill_nan(None),
        }
    )
    text = [item_texts(table).alias("text")] if table.text_column and context.study.examples else []
    return Columns.of([item_ids(table).as_text().alias("item"), *Columns(frame), *text])


def _named(codes: Ints, names: Sequence[str]) -> pl.Series:
    return pl.Series([*names, None], dtype=pl.Enum(names)).gather(np.where(codes < 0, -1, codes))


def spelled_out(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.with_columns(pl.selectors.enum().cast(pl.String))


def row_blocks(rows: Sequence[Columns]) -> Iterator[pl.DataFrame]:
    return (spelled_out(own.slice(*span)) for own in rows for span in own.spans())


def _objection(recovery: Recovery) -> str:
    if recovery.verdict in VERIFIED:
        return "the stored labels are at least as good as the corrected rerun"
    return f"their verdict is {recovery.verdict}"


def _account(measured: Measured, task: Task, found: TrainingLabels) -> Iterator[str]:
    context, offsets = measured.context, measured.own_offsets
    has_gold = any(one.role == "gold" for one in task.annotators)
    combined = spoken((context.default if context.learnt else context.train_on) or "")
    checked = "the reference" if has_gold else "people"
    kinds = ("with no label", "from the model", f"from {combined}", "corrected", f"from {checked}")
    counts = np.bincount(found.sources + 1, minlength=len(kinds))
    parts = [f"{n:,} {kind}" for n, kind in zip(counts[::-1], kinds[::-1], strict=True) if n]
    yield f"Items: {', '.join(parts)}. Marked for review: {(found.reasons >= 0).sum():,}."
    if gone := gone_classes(context, found.labels):
        yield gone_sentence([f"'{label}'" for label in gone])
    if not task.n_unchecked or task.final:
        return
    recovery = offsets.recovery if offsets else None
    if recovery and found.n_offset:
        if not task.exports_offsets:
            yield f"The offsets were forced, although {_objection(recovery)}."
        elif not recovery.meets_max_miss:
            yield "The corrected labels are not shown to meet the accepted miss rate."
        if n_unscored := task.n_items - found.n_offset:
            yield f"{n_unscored:,} items have no scores to correct: `annotaudit score` makes them."
        return
    other = next((one.recovery for one in measured.offsets if one.are_exported), None)
    if recovery:
        yield f"Offsets were not applied, as {_objection(recovery)}."
    elif other and not context.learnt:
        yield f"--train-on {other.annotator} would give that model's corrected labels."
    if task.verdict != "pass" and counts[1:4].any():
        yield f"The audit's verdict on these labels is {task.verdict}: see `annotaudit audit`."


def _final_quality(task: Task) -> str:
    own = next(one for one in task.annotators if one.name == task.train_on).accuracy
    figure = f" The accuracy of its labels is {span(own.interval)}." if own.interval else ""
    way = "" if task.verdict == "pass" else ": `annotaudit label --until-pass` goes on to a pass"
    return f"The audit's verdict on this dataset is {task.verdict}{way}.{figure}"


def _quality(task: Task, accuracy: Estimate, has_reviews: bool) -> str:
    if not task.n_unchecked:
        return "Every item was checked, so there is no accuracy to estimate."
    if accuracy.value is None:
        rows = count(task.n_unchecked, "row")
        return f"The accuracy of the {rows} that nobody checked is not known: {accuracy.reason}."
    more = " That is before the reviewed rows' labels, which raise it." * has_reviews
    reference = task.reference
    return (
        expected_accuracy(accuracy, task.n_unchecked, reference.n_uncovered, reference.n_skipped)
        + more
    )
