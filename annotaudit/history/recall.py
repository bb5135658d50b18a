"""Give each task its past: from --baseline, the report that is replaced, or the study's own."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from annotaudit.candidates import FINAL
from annotaudit.errors import AnnotauditError, did_you_mean, listed
from annotaudit.files import USUAL_REPORT
from annotaudit.history.file import NAME, History, Trail, Version, read_history
from annotaudit.history.quoted import quoted_in_prompt
from annotaudit.history.trails import first_trail, followed, in_key_order, trail_of
from annotaudit.schema.change import Try
from annotaudit.stats.arrays import Ints
from annotaudit.study.study import Study, train_on_by_task
from annotaudit.study.toml import load_study
from annotaudit.table import Answers, Batch, Dataset, Earlier, Past, TaskTable, has_ids, item_keys

# With more items, the memory of doing two things at once counts for more than the time.
_MOST_MEANWHILE = 2_000_000

Trails = dict[str, tuple[Trail, Ints]]
"""By task, with the row of each of the trail's items."""


def with_past(dataset: Dataset) -> Dataset:
    """For a command that saves no report."""
    return _recall(dataset, None, keeps=_has_past(dataset, None))[0]


def with_trails(dataset: Dataset, folder: Path | None) -> tuple[Dataset, Callable[[], Trails]]:
    """`folder` is where the report will go. A first version's trails are made meanwhile."""
    if _has_past(dataset, folder) or any(task.n_items > _MOST_MEANWHILE for task in dataset.tasks):
        dataset, trails = _recall(dataset, folder, keeps=True)
        return dataset, lambda: trails
    pool = ThreadPoolExecutor(1)
    recalled = pool.submit(_recall, dataset, folder, keeps=True)
    pool.shutdown(wait=False)
    return with_past(dataset), lambda: recalled.result()[1]


def _has_past(dataset: Dataset, folder: Path | None) -> bool:
    return bool(dataset.study.baseline or _own_report(dataset, folder))


def _recall(dataset: Dataset, folder: Path | None, *, keeps: bool) -> tuple[Dataset, Trails]:
    own_folder, (column, report) = _own_report(dataset, folder), _baseline(dataset)
    own = read_history(own_folder) if own_folder else None
    is_own = bool(report and own_folder and report.resolve() == (folder or own_folder).resolve())
    other = read_history(report) if report and not is_own else None
    study = _as_stated(dataset, own, report)
    wanted = train_on_by_task(study, [task.name for task in dataset.tasks])
    tasks, trails, is_only = [], {}, len(dataset.tasks) == 1
    for given, order in zip(dataset.tasks, _orders(dataset.tasks, keeps), strict=True):
        task, old = _without_vote(given, column, wanted[given.name])
        past = Past(quoted=quoted_in_prompt(task, study))
        llms = [one for one in task.with_role("llm") if one.votes or one.name == wanted[task.name]]
        if order and llms:
            rows, now = order[0], first_trail(task, llms, *order)
            by_position = not (has_ids(task) or task.text_column)
            follow = partial(
                followed, now=now, may_edit=study.allow_edited_text, by_position=by_position
            )
            trail, theirs = follow(trail_of(own, now, is_only)), trail_of(other, now, is_only)
            if theirs and len(trail.versions) == 1:
                trail = follow(theirs)
            if old and len(trail.versions) == 1:
                trail = _after(trail, old.name, old.dense(task.n_items)[rows])
            past, trails[task.name] = _with_versions(past, trail, rows), (trail, rows)
            if old:
                past = replace(past, baseline=Earlier(old.name, old.dense(task.n_items)))
            elif report and other:
                against = follow(theirs and _as_a_baseline(theirs))
                name, last = report.resolve().name, against.versions[-2:-1]
                baseline = Earlier(name, _by_row(last[0].codes, rows)) if last else None
                past = replace(past, baseline=baseline, batch=_batch(against, rows))
            elif report:
                past = replace(past, batch=_batch(trail, rows))
        tasks.append(replace(task, past=past))
    if other and not any(task.past.baseline or task.past.batch for task in tasks):
        raise AnnotauditError(
            f"--baseline {report} has none of the tasks {listed([task.name for task in tasks])}, "
            "or this run has no LLM. Name a report of the same task."
        )
    return replace(dataset, tasks=tuple(tasks), study=study), trails


def _as_stated(dataset: Dataset, own: History | None, report: Path | None) -> Study:
    """A report's study holds the count of tries as it was, and that is no statement."""
    study, file = dataset.study, dataset.study_file
    counted = max((one.versions[-1].number for one in own.trails), default=0) if own else 0
    if file and study.tries and study.tries <= counted and load_study(file).tries == study.tries:
        study = study.model_copy(update={"tries": None})
    if report:  # by its slash, a study tells a folder from an LLM's name
        path = report.as_posix()
        study = study.model_copy(update={"baseline": path if "/" in path else f"./{path}"})
    return study


def _own_report(dataset: Dataset, folder: Path | None) -> Path | None:
    # Only an audit has a folder, and the rounds must not pass what it would refuse.
    usual = Path(USUAL_REPORT) if dataset.study.train_on == FINAL else None
    folders = (folder, dataset.study_file and dataset.study_file.parent, usual)
    return next((one for one in folders if one and (one / NAME).is_file()), None)


def _baseline(dataset: Dataset) -> tuple[str | None, Path | None]:
    """An LLM's name, or else a report's folder."""
    name = dataset.study.baseline
    llms = sorted({one.name for task in dataset.tasks for one in task.with_role("llm")})
    if name is None or name in llms:
        if name and len(llms) < 2:
            raise AnnotauditError(
                f"--baseline '{name}' is the only LLM. Add the new one with --llm."
            )
        return name, None
    path = Path(name).expanduser()
    path = path.parent if path.is_file() and (path.parent / "result.json").is_file() else path
    if (path / NAME).is_file():
        return None, path
    if (path / "result.json").is_file():
        raise AnnotauditError(
            f"The report in {path} has no {NAME}, with each item's label: an earlier release "
            f"wrote it. Audit the old labels again, with --study {path / 'study.toml'} and -o "
            f"{path}. Or pass them as a second --llm, and name that with --baseline."
        )
    raise AnnotauditError(
        f"--baseline names '{name}', which is neither a report's folder nor an LLM of this run."
        f"{did_you_mean(name, llms)} The LLMs: {listed(llms)}. A column needs its own --llm too."
    )


def _orders(tasks: Sequence[TaskTable], keeps: bool) -> Iterator[tuple[Ints, Ints] | None]:
    order = None
    for before, task in zip((None, *tasks), tasks, strict=False):
        if keeps and not (before and item_keys(before).equals(item_keys(task))):
            order = in_key_order(task)
        yield order


def _without_vote(
    task: TaskTable, name: str | None, wanted: str | None
) -> tuple[TaskTable, Answers | None]:
    """Versions never vote together. Who trains on the baseline has nothing to compare it with."""
    llms = task.with_role("llm")
    old = next((one for one in llms if one.name == name), None)
    if old is None or len(llms) < 2:
        return task, None
    is_kept = wanted == name
    annotators = tuple(
        replace(one, votes=False) if one.role == "llm" and (one is old) != is_kept else one
        for one in task.annotators
    )
    return replace(task, annotators=annotators), None if is_kept else old


def _as_a_baseline(trail: Trail) -> Trail:
    """Another report's last version stays apart, though its answers be the same."""
    alone = {"answers": (), "is_new": np.zeros_like(trail.is_new), "counts_before": {}}
    return trail.model_copy(update=alone)


def _after(trail: Trail, name: str, codes: Ints) -> Trail:
    """Nothing says when people labelled, so it may all have been before the new version."""
    last = trail.versions[-1].model_copy(update={"number": 2})
    return trail.model_copy(update={"versions": (Version(number=1, name=name, codes=codes), last)})


def _by_row(values: Ints, rows: Ints) -> Ints:
    placed = np.empty_like(values)
    placed[rows] = values
    return placed


def _with_versions(past: Past, trail: Trail, rows: Ints) -> Past:
    if len(trail.versions) < 2:
        return past
    versions = tuple(
        Earlier(
            f"version {one.number}",
            _by_row(one.codes, rows),
            Try(**one.model_dump(exclude={"codes"})),
        )
        for one in trail.versions[:-1]
    )
    since, number = _by_row(trail.since, rows), trail.versions[-1].number
    return replace(past, baseline=versions[-1], versions=versions, since=since, number=number)


def _batch(trail: Trail, rows: Ints) -> Batch | None:
    if not trail.is_new.any():
        return None
    counts = np.array([trail.counts_before.get(code, 0) for code in (*trail.labels, 0)])
    is_new = _by_row(trail.is_new, rows).astype(bool)
    return Batch(is_new, counts, sum(trail.counts_before.values()))
