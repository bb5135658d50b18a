"""Decide what `score` runs: which items, with which labels and which prompt."""

import logging
import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from annotaudit.errors import AnnotauditError, listed
from annotaudit.reading import TASK, iter_items
from annotaudit.rerun.prompts import Prompts
from annotaudit.scoring.plan import Job
from annotaudit.scoring.words import check_assignments
from annotaudit.stats.arrays import Ints
from annotaudit.study import Study
from annotaudit.study.study import for_task
from annotaudit.table import ITEM, Dataset, TaskTable

_BATCH_ROWS = 10_000
_log = logging.getLogger("annotaudit")


def input_paths(data: Any) -> list[Path]:
    sources = data if isinstance(data, list | tuple) else [data]
    return [Path(each).expanduser() for each in sources if isinstance(each, str | os.PathLike)]


def jobs_for(data: Any, study: Study, load: Callable[[Study], Dataset]) -> Iterator[Job]:
    """The first job is made at once, to find a bad file or template before a model loads.

    `load` reads the data whole, and is called only if labels or a reference must come from it.
    """
    prompts = Prompts(study)
    own_items = _requests_as_items(data, study, prompts)
    if tasks := None if own_items else _tasks(study, load):
        jobs = _from_tables(tasks, study, prompts)
    else:
        jobs = _streamed(own_items or _batches(data, study), study, prompts)
    first = next(jobs, None)
    if first is None:
        raise AnnotauditError("The data has no items to score. Check the file.")
    return chain([first], jobs)


def _streamed(
    batches: Iterable[tuple[str, pl.DataFrame]], study: Study, prompts: Prompts
) -> Iterator[Job]:
    declared = [*study.labels, *(label for task in study.tasks for label in task.labels)]
    check_assignments(declared, study.label_word)
    n_seen: Counter[str] = Counter()
    for task, items in batches:
        job = prompts.job(task, items, for_task(study, task).labels, named=bool(task))
        rows = np.flatnonzero(prompts.covers(task, items[ITEM]))
        yield from _limited(job, rows, study.limit and max(study.limit - n_seen[task], 0))
        n_seen[task] += len(rows)
    prompts.account_for_requests()


def _from_tables(tasks: tuple[TaskTable, ...], study: Study, prompts: Prompts) -> Iterator[Job]:
    check_assignments([label for task in tasks for label in task.labels], study.label_word)
    named = len(tasks) > 1 or bool(study.task)
    for task in tasks:
        if not for_task(study, task.name).labels:
            where = f" of '{task.name}'" if named else ""
            _log.info(f"Labels{where}: {listed(task.labels)}. Set them with --labels.")
        has_reference = np.zeros(task.n_items, bool)
        for answers in task.with_role("gold") or task.with_role("human"):
            has_reference |= answers.dense(task.n_items) >= 0
        job = prompts.table_job(task, named=named)
        rows = np.flatnonzero(prompts.covers(task.name, task.items[ITEM]))
        yield from _limited(job, rows[np.argsort(~has_reference[rows], kind="stable")], study.limit)
    prompts.account_for_requests()


def _requests_as_items(data: Any, study: Study, prompts: Prompts) -> list[tuple[str, pl.DataFrame]]:
    """With no other data, the requests are the items."""
    paths, sent = input_paths(data), input_paths(study.requests)
    is_absent = data is None or (isinstance(data, list | tuple) and not data)
    are_the_requests = paths and {p.resolve() for p in paths} <= {p.resolve() for p in sent}
    if prompts.requests and (is_absent or are_the_requests):
        return [("", prompts.requests.ids.to_frame())]
    if is_absent:
        raise AnnotauditError("Name the FILE that holds the items, or give --requests.")
    return []


def _tasks(study: Study, load: Callable[[Study], Dataset]) -> tuple[TaskTable, ...] | None:
    """The label tables; or None if the items can stream through without anybody's labels."""
    own_labels = any(task.labels for task in study.tasks)
    has_labels = study.labels or (study.task and own_labels)
    needs_tables = study.columns or study.multi_label or (study.tasks and not study.task)
    can_stream = has_labels and not needs_tables
    if can_stream and not study.limit:
        return None
    try:
        return load(study.model_copy(update={"scores": (), "fallback": ()})).tasks
    except AnnotauditError:
        # With no reference to put first, --limit takes the first rows.
        if can_stream and not (study.gold or study.human):
            return None
        raise


def _batches(data: Any, study: Study) -> Iterator[tuple[str, pl.DataFrame]]:
    for items in iter_items(data, study, _BATCH_ROWS):
        if TASK not in items.columns:
            yield "", items
            continue
        for (task,), rows in items.partition_by(TASK, as_dict=True).items():
            if not task:
                raise AnnotauditError(
                    f"The item {listed(rows[ITEM][:1])} has no task. Fill in its task column."
                )
            yield task, rows.drop(TASK)


def _limited(job: Job, rows: Ints, limit: int | None) -> Iterator[Job]:
    """The first `limit` of these rows are run. The others keep any scores that they have."""
    for part, optional in ((rows[:limit], False), (rows[len(rows[:limit]) :], True)):
        if len(part):
            yield replace(job, items=job.items[np.sort(part)], optional=optional)
