"""The study: every option in one object."""

from collections.abc import Sequence
from typing import Any, Literal

from pydantic import ValidationError

from annotaudit.errors import AnnotauditError, did_you_mean, listed
from annotaudit.study.data import DataOptions
from annotaudit.study.fields import CommaList, Options, Text
from annotaudit.study.formula import formula_columns
from annotaudit.study.judging import JudgingOptions, Prior
from annotaudit.study.model import DiagnosisOptions, ModelOptions
from annotaudit.study.regression import RegressionOptions


class TaskStudy(Options):
    """Settings for one task. They win over the study's own."""

    name: Text
    labels: CommaList = ()
    fallback: Text | None = None
    ordinal: bool | None = None
    prompt: Text | None = None
    prior: Prior | None = None


class Study(DiagnosisOptions, ModelOptions, RegressionOptions, JudgingOptions, DataOptions):
    """The options of an audit. Each is also a flag, and a key in ``study.toml``.

    Examples
    --------
    >>> Study(llm=["gpt", "claude"], gold="label", labels="Yes,No").labels
    ('Yes', 'No')
    """

    format: Literal[1] = 1
    tasks: tuple[TaskStudy, ...] = ()

    def __init__(self, **options: Any) -> None:
        try:
            super().__init__(**options)
        except ValidationError as error:
            raise AnnotauditError(_explain(error)) from None


def for_task(study: Study, name: str) -> TaskStudy:
    """A task's settings, filled in from the study. `fallback` is the task's own alone."""
    own = next((task for task in study.tasks if task.name == name), TaskStudy(name=name))
    return own.model_copy(
        update={
            "labels": own.labels or study.labels,
            "ordinal": study.ordinal if own.ordinal is None else own.ordinal,
            "prompt": own.prompt or study.prompt,
            "prior": own.prior or study.prior,
        }
    )


def train_on_by_task(study: Study, tasks: Sequence[str]) -> dict[str, str | None]:
    """What --train-on names for each task. A value that starts with no task's name is for all."""
    values = [study.train_on] if isinstance(study.train_on, str) else study.train_on or ()
    own = {t: v.removeprefix(f"{t}=") for v in values for t in tasks if v.startswith(f"{t}=")}
    plain = [v for v in values if not v.startswith(tuple(f"{task}=" for task in tasks))]
    if len(set(plain)) > 1:
        raise AnnotauditError(
            f"--train-on names {listed(plain)}. Give one, or TASK=NAME for any of {listed(tasks)}."
        )
    return {task: own.get(task, plain[0] if plain else None) for task in tasks}


def variables(study: Study) -> tuple[str, ...]:
    """The columns of --by and --formula."""
    return (*study.by, *formula_columns(study.formula))


def id_columns(study: Study) -> tuple[str, ...]:
    return (study.id,) if isinstance(study.id, str) else study.id or ()


def id_name(study: Study) -> str | None:
    """What a column of the items' ids is called. A key's columns are joined as its values are."""
    return "|".join(id_columns(study)) or None


def _explain(error: ValidationError) -> str:
    problem = error.errors()[0]
    keys = [part for part in problem["loc"] if isinstance(part, str)]
    if problem["type"] == "extra_forbidden":
        known = TaskStudy if len(keys) > 1 else Study
        hint = did_you_mean(keys[-1], known.model_fields)
        return f"Unknown option '{'.'.join(keys)}'.{hint or ' See annotaudit audit --help.'}"
    reason = problem["msg"].removeprefix("Value error, ")
    reason = reason[:1].lower() + reason[1:].rstrip(".")
    if not keys:
        return f"The options do not fit together: {reason}."
    is_flag = len(keys) == 1 and keys[0] not in ("format", "tasks")
    flag = f" (--{keys[0].replace('_', '-')})" if is_flag else ""
    return f"Option '{'.'.join(keys)}'{flag} cannot be {problem['input']!r}: {reason}."
