"""A result's sections as flat tables. The columns come from the schema, so none is forgotten."""

from collections.abc import Iterable, Iterator
from operator import attrgetter
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin

from annotaudit.errors import AnnotauditError, did_you_mean, listed
from annotaudit.schema.base import Estimate, Section
from annotaudit.schema.result import StoredResult, Task

# By name: where in a task its rows are, then the columns that say whose row each is.
_TABLES = {
    "agreement": ("agreement.llm", "among"),
    "classes": ("classes",),
    "annotators": ("annotators",),
    "misses": ("annotators.classes", "annotator"),
    "recoveries": ("recoveries",),
    "ranking": ("ranking.candidates",),
    "slices": ("slices.classes", "column", "value", "annotator"),
    "group_shares": ("group_shares",),
    "group_contrasts": ("group_contrasts",),
    "regression": ("regression.terms",),
    "downstream": ("downstream.classes", "trained_on", "annotator"),
    "diagnoses": ("diagnoses",),
    "examples": ("examples", "annotator", "answer"),
}
NAMES = ("findings", "tasks", *_TABLES)
_PANDAS_TYPES = {str: "string", float: "float64", int: "Int64", bool: "boolean"}


def frame(stored: StoredResult, name: str, library: str) -> Any:
    if name not in NAMES:
        hint = did_you_mean(str(name), NAMES)
        raise AnnotauditError(f"There is no table '{name}'.{hint} The tables: {listed(NAMES)}.")
    columns = _columns(stored, name)
    if library == "polars":
        import polars

        return polars.DataFrame(
            [polars.Series(key, values, dtype=kind) for key, kind, values in columns]
        )
    if library == "pandas":
        import pandas

        return pandas.DataFrame(
            {key: pandas.Series(values, dtype=_PANDAS_TYPES[kind]) for key, kind, values in columns}
        )
    raise AnnotauditError(f"The library is 'pandas' or 'polars', not '{library}'.")


def _columns(stored: StoredResult, name: str) -> list[tuple[str, Any, list[Any]]]:
    place, keys, rows = name, [], [(one,) for one in getattr(stored, name, ())]
    if name in _TABLES:
        place, keys = f"tasks.{_TABLES[name][0]}", ["task", *_TABLES[name][1:]]
        rows = [(task.name, *row) for task in stored.tasks for row in _rows(task, name)]
    model: Any = StoredResult
    for field in place.split("."):
        held = model.model_fields[field].annotation
        model = next(iter(get_args(held)), held)  # what a tuple or an optional field holds
    columns = [(key, str, [row[at] for row in rows]) for at, key in enumerate(keys)]
    return columns + [
        (path.removesuffix(".value").replace(".", "_"), kind, [_at(row[-1], path) for row in rows])
        for path, kind in _scalars(model)
    ]


def _rows(task: Task, name: str) -> Iterable[tuple[Any, ...]]:
    """Each section, after the values that say whose it is."""
    place, *keys = _TABLES[name]
    if name == "agreement":
        return ((among, one) for among, one in task.agreement if one)
    if name == "examples":
        return ((*answer, one) for one in task.examples for answer in one.answers.items())
    if name == "misses":
        models = (one for one in task.annotators if one.role in ("llm", "derived"))
        return ((one.name, cell) for one in models for cell in one.classes)
    if keys:
        return ((*attrgetter(*keys)(one), cell) for one in _at(task, name) for cell in one.classes)
    return zip(_at(task, place) or ())


def _scalars(model: type[Section]) -> Iterator[tuple[str, Any]]:
    """The dotted path and type of each single value in a section and its subsections."""
    for name, field in model.model_fields.items():
        kind: Any = field.annotation
        if get_origin(kind) in (Union, UnionType):
            kind = next(option for option in get_args(kind) if option is not NoneType)
        if get_origin(kind) is Literal:
            kind = type(get_args(kind)[0])
        if kind in _PANDAS_TYPES and (model, name) != (Estimate, "reason"):
            yield name, kind
        elif get_origin(kind) is None and issubclass(kind, Section):
            yield from ((f"{name}.{path}", inner) for path, inner in _scalars(kind))


def _at(section: Section, path: str) -> Any:
    try:
        return attrgetter(path)(section)
    except AttributeError:  # a subsection that is None
        return None
