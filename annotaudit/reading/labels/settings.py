"""The study's task names, aliases and fallbacks, checked against the tasks that were read."""

from collections.abc import Mapping
from dataclasses import replace

from annotaudit.errors import AnnotauditError, did_you_mean, listed
from annotaudit.reading.answers import AnswerParser
from annotaudit.spelling import fold
from annotaudit.study import Study
from annotaudit.study.study import for_task
from annotaudit.table import TaskTable


def check_task_names(study: Study, names: list[str]) -> None:
    for task in study.tasks:
        if task.name not in names:
            raise AnnotauditError(
                f"The study has settings for the task '{task.name}', which the data does not have."
                f"{did_you_mean(task.name, names)} Its tasks are {listed(names)}."
            )


def check_aliases(study: Study, tasks: list[TaskTable], aliases: Mapping[str, str]) -> None:
    labels = {label for task in tasks for label in task.labels}
    known = set(map(fold, labels))
    for raw, label in aliases.items():
        if fold(label) not in known and not study.multi_label:
            raise AnnotauditError(
                f"--alias {raw}={label}: '{label}' is not a label.{did_you_mean(label, labels)} "
                f"The labels are {listed(sorted(labels))}. Write RAW=LABEL, with the label last, "
                "or declare it with --labels."
            )


def with_fallbacks(
    study: Study, tasks: list[TaskTable], aliases: Mapping[str, str]
) -> list[TaskTable]:
    """Each task takes its own fallback, or else the first of the study's that it has."""
    used, done = set[str](), []
    for task in tasks:
        own = for_task(study, task.name).fallback
        names = study.fallback if own is None else (own, *study.fallback)
        parser = AnswerParser(task.labels if names else (), aliases)
        codes = {name: code for name in names if (code := parser.match(name)) is not None}
        if own is not None and own not in codes:
            raise _unknown_fallback(own, [task])
        used.update(codes)
        done.append(replace(task, fallback=next(iter(codes.values()), None)))
    if unused := [name for name in study.fallback if name not in used]:
        raise _unknown_fallback(unused[0], tasks)
    return done


def _unknown_fallback(name: str, tasks: list[TaskTable]) -> AnnotauditError:
    labels = dict.fromkeys(label for task in tasks for label in task.labels)
    return AnnotauditError(
        f"The fallback '{name}' is not a label.{did_you_mean(name, labels)} The labels are "
        f"{listed(labels)}. If it is one that nobody used, declare it with --labels."
    )
