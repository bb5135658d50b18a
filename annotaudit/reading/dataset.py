"""Read everything: inputs, layout, join, labels, scores."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from annotaudit import progress
from annotaudit.candidates import VOTE
from annotaudit.columns import Columns
from annotaudit.errors import AnnotauditError, listed
from annotaudit.findings import PREFILLED_REFERENCE
from annotaudit.reading.answers.aliases import read_aliases
from annotaudit.reading.columns.api_keys import hide_keys
from annotaudit.reading.columns.layout import Layout
from annotaudit.reading.columns.planning import plan
from annotaudit.reading.grid import Grid, file_names
from annotaudit.reading.inputs import Data, list_inputs, read_grids
from annotaudit.reading.labels import settings
from annotaudit.reading.labels.order import in_role_order
from annotaudit.reading.rows.item_columns import ItemColumns
from annotaudit.reading.rows.joining import Join, join
from annotaudit.reading.rows.merging import Ledger
from annotaudit.reading.rows.repeats import group_for_copies
from annotaudit.reading.rows.runs import TaskRuns, cut_runs
from annotaudit.reading.scores.attaching import attach
from annotaudit.reading.scores.tables import (
    read_score_table,
    score_columns,
    score_frame,
    score_name,
)
from annotaudit.reading.tasks import TaskBuilder
from annotaudit.schema.base import Finding
from annotaudit.schema.provenance import LedgerEntry
from annotaudit.spelling import in_order, quoted
from annotaudit.store import ScoreTable
from annotaudit.study import Study
from annotaudit.table import Dataset, OwnTable, TaskTable

_MOST_UNREAD_NOTES = 3


def read_dataset(data: Data, study: Study) -> Dataset:
    """Read files, globs, folders or DataFrames into one label table per task."""
    inputs = list_inputs(data)
    paths = [path for path in inputs if isinstance(path, Path)]
    return build_dataset(read_grids(inputs), study, paths)


@progress.shown()
def build_dataset(grids: list[Grid], study: Study, paths: Sequence[Path]) -> Dataset:
    as_read = [grid.cells for grid in grids]
    aliases, planned = read_aliases(study), plan(grids, study)
    if group := group_for_copies(planned.layouts, study):
        planned = plan(grids, study.model_copy(update={"group": group}))
        planned.notes.append(f"Guessed --group {quoted(group)}, as each item is on several rows.")
    layouts, study = planned.layouts, planned.study
    progress.step("Joining the rows")
    joined = join(layouts, study.missing, may_edit=study.allow_edited_text)
    progress.step("Reading the labels")
    runs, notes = cut_runs(layouts, joined, study)
    score_tables = [
        *_scores_in_data(layouts, joined),
        *(read_score_table(s, study) for s in study.scores),
    ]
    columns, ledger = ItemColumns(layouts, joined, study), Ledger(layouts, joined)
    builder = TaskBuilder(layouts, joined, study, aliases, ledger, columns)
    tasks, findings = [], []
    for name in in_order(runs):
        tables = list(builder.build(name, runs[name], _scored_labels(name, runs, score_tables)))
        tasks += tables
        findings += [f for table in tables for f in _prefilled(table.name, runs[name], layouts)]
    builder.scores.check_options(layouts)
    settings.check_task_names(study, [*runs, *(task.name for task in tasks if study.multi_label)])
    settings.check_aliases(study, tasks, aliases)
    tasks = settings.with_fallbacks(study, tasks, aliases)
    notes += _blank_annotators(runs, tasks)
    entries = ledger.entries()
    dataset = Dataset(
        tuple(_with_vote_renamed(task, study, notes) for task in tasks),
        study,
        tuple(paths),
        entries,
        (*planned.notes, *joined.notes, *builder.notes, *notes, *_ledger_notes(entries)),
        (*builder.findings, *findings),
        tuple(_own_tables(layouts, as_read, joined, study)),
    )
    for table in score_tables:
        dataset = attach(dataset, table)
    if not study.model and not any(task.annotators for task in dataset.tasks):
        raise AnnotauditError(
            f"No annotator has an answer in {file_names(grids)}. "
            "Name the columns of labels with --llm, --human or --gold."
        )
    for note in builder.unread[:_MOST_UNREAD_NOTES]:
        logging.getLogger("annotaudit").info(note)
    return replace(dataset, notes=tuple(dict.fromkeys(dataset.notes)))


def _own_tables(
    layouts: list[Layout], as_read: list[Columns], joined: Join, study: Study
) -> Iterator[OwnTable]:
    for layout, cells, rows in zip(layouts, as_read, joined.items, strict=True):
        if not layout.grid.is_export:
            # Lists in its cells may have become rows.
            cells = cells if cells.height == layout.grid.height else layout.grid.cells
            cells = hide_keys(layout.grid, cells, study) if layout.grid.had_keys else cells
            grid = layout.grid
            yield OwnTable(
                grid.name, grid.format, cells, joined.ids, rows, grid.split, grid.blank_rows
            )


def _scores_in_data(layouts: list[Layout], joined: Join) -> Iterator[ScoreTable]:
    """A table per set of LLMs that the columns stand beside, which puts shards together."""
    parts: dict[tuple[tuple[str, ...], str], list[tuple[Layout, pl.DataFrame]]] = {}
    for at, layout in enumerate(layouts):
        llms = sorted(name for name, role in layout.annotators.items() if role == "llm")
        # prob_yes is enough where there are two labels, and one LLM whose it can be.
        lone = [c for c in layout.free_columns if len(llms) == 1 and score_name(c)]
        layout = replace(layout, scores=layout.scores or lone)
        if not layout.scores:
            continue
        items = joined.items_of(at, None)
        frame = score_frame(
            layout, joined.ids.whole() if items is None else joined.ids.gather(items)
        )
        if not layout.is_long:
            stem = "" if layout.annotators else layout.grid.stem
            parts.setdefault((tuple(llms), stem), []).append((layout, frame))
        for name in llms if layout.is_long else ():
            own = frame.filter(layout.grid.text(layout.annotator or "") == name)
            parts.setdefault(((name,), ""), []).append((layout, own))
    for (names, stem), found in parts.items():
        frame = pl.concat([frame for _, frame in found], how="diagonal")
        source = f"the score columns of {found[0][0].grid.name}"
        yield ScoreTable(source, stem or "model", frame, neighbours=names)


def _scored_labels(task: str, runs: dict[str, TaskRuns], tables: list[ScoreTable]) -> list[str]:
    """The labels that a table of scores surely says this task has."""
    for table in tables:
        if len(runs) > 1 and "task" not in table.frame:
            continue
        frame = table.for_task(task) if len(runs) > 1 else table.frame
        columns = score_columns(frame)
        if table.neighbours is None or (columns and _is_a_distribution(frame, columns)):
            return list(columns) if len(columns) > 1 else []
    return []


def _is_a_distribution(frame: pl.DataFrame, columns: dict[str, str]) -> bool:
    """score_toxicity and score_length are not the scores of labels."""
    values = frame.head(1000).select(columns.values()).cast(pl.Float64, strict=False).to_numpy()
    is_log = next(iter(columns.values())).lower().startswith("score_")
    shares = np.exp(np.minimum(values, 1)) if is_log else values
    return bool((np.nansum(shares, axis=1) <= 1.02).all() and np.isfinite(values).any())


def _prefilled(task: str, runs: TaskRuns, layouts: list[Layout]) -> list[Finding]:
    grids = {run.grid for run in runs.runs if run.role != "llm"}
    n_prefilled = sum(layouts[at].grid.n_prefilled for at in grids)
    return [PREFILLED_REFERENCE.on(task, n=n_prefilled)] if n_prefilled else []


def _blank_annotators(runs: dict[str, TaskRuns], tasks: list[TaskTable]) -> list[str]:
    read = {run.annotator for task in runs.values() for run in task.runs}
    blank = read - {answers.name for task in tasks for answers in task.annotators}
    return [f"Left out, as they have only blank cells: {listed(sorted(blank))}."] if blank else []


def _with_vote_renamed(task: TaskTable, study: Study, notes: list[str]) -> TaskTable:
    n_llms = len(task.with_role("llm")) + bool(study.model) + len(study.scores)
    if n_llms < 2 or all(answers.name != VOTE for answers in task.annotators):
        return task
    name = f"{VOTE} (stored)"
    notes.append(
        f"The annotator '{VOTE}' is shown as '{name}', since '{VOTE}' is the LLMs' plurality."
    )
    renamed = [replace(a, name=name) if a.name == VOTE else a for a in task.annotators]
    return replace(task, annotators=in_role_order(renamed))


def _ledger_notes(entries: tuple[LedgerEntry, ...]) -> list[str]:
    return [
        f"{entry.file}: {entry.n_duplicated:,} rows repeat an earlier one, and {entry.n_merged:,} "
        "were merged with another row of the same id."
        for entry in entries
        if entry.n_duplicated or entry.n_merged
    ]
