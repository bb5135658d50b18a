"""--columns '{annotator}_{task}': split column names that may hold the separator themselves."""

import re
from collections import Counter
from collections.abc import Callable, Iterable
from itertools import combinations

from annotaudit.errors import AnnotauditError
from annotaudit.reading.names import column_role
from annotaudit.spelling import fold

Split = tuple[str, str]
"""An annotator and a task."""

_PATTERN = re.compile(r"([^{}]*)\{(annotator|task)\}([^{}]+)\{(annotator|task)\}([^{}]*)")
_USUAL = [
    pattern.replace("_", separator)
    for separator in ("__", " - ", ": ", "_", ".", " ", "-", ":", "/")
    for pattern in ("{annotator}_{task}", "{task}_{annotator}")
]


def split_columns(
    pattern: str,
    columns: Iterable[str],
    is_annotator: Callable[[str], object] = column_role,
    is_certain: Callable[[str, str], bool] = lambda annotator, task: False,
) -> dict[str, Split]:
    """Of several ways to split a name, take the task that is certain, commonest, then longest."""
    options = {
        column: [split for split in _splits(pattern, column) if is_annotator(split[0])]
        for column in columns
    }
    every = [split for splits in options.values() for split in splits]
    certain = {fold(task) for annotator, task in every if is_certain(annotator, task)}
    counts = Counter(fold(task) for _, task in every)

    def merit(split: Split) -> tuple[bool, bool, int, bool, int]:
        task = fold(split[1])
        return is_certain(*split), task in certain, counts[task], _is_task_name(task), len(task)

    return {column: max(splits, key=merit) for column, splits in options.items() if splits}


def guess_pattern(columns: list[str], least: int) -> str | None:
    """A pattern that makes these annotators' columns two or more tasks, each with `least`."""
    for pattern in _USUAL:
        splits = split_columns(pattern, columns)
        counts = Counter(fold(task) for _, task in splits.values())
        is_grid = len(counts) > 1 and min(counts.values()) >= least and len(splits) == len(columns)
        if is_grid and all(map(_is_task_name, counts)):
            return pattern
    return None


def likely_pattern(columns: list[str]) -> tuple[str, list[str]] | None:
    """A pattern that gives two or more annotators two tasks each, and those annotators."""
    for pattern in _USUAL:
        tasks: dict[str, set[str]] = {}
        for column in columns:
            splits = [split for split in _splits(pattern, column) if _is_task_name(fold(split[1]))]
            if splits:
                name, task = min(splits, key=lambda split: len(split[0]))
                tasks.setdefault(name, set()).add(fold(task))
        stated = [own for name, own in tasks.items() if column_role(name)]
        annotators = [n for n in tasks if any(len(tasks[n] & other) > 1 for other in stated)]
        if len(annotators) > 1:
            return pattern, annotators
    return None


def task_pairs(columns: list[str]) -> list[tuple[str, str, str]]:
    """Each pattern with two columns that it makes one annotator's, on two tasks."""
    pairs = []
    for pattern in _USUAL if len(columns) > 1 else ():
        splits = split_columns(pattern, columns)
        own = [(c, fold(name)) for c, (name, task) in splits.items() if _is_task_name(fold(task))]
        pairs += [(pattern, a, b) for (a, one), (b, other) in combinations(own, 2) if one == other]
    return pairs


def _is_task_name(name: str) -> bool:
    is_variant = re.search(r"shot|cot$|^(run|seed|round|prompt|v)\W?_?\d|^(raw|label|mini)$", name)
    return len(name) > 2 and name[0].isalpha() and not column_role(name) and not is_variant


def _splits(pattern: str, column: str) -> list[Split]:
    parts = _PATTERN.fullmatch(pattern)
    if not parts or parts[2] == parts[4]:
        raise AnnotauditError(
            f"--columns '{pattern}' must hold {{annotator}} and {{task}} once each, with something "
            "between them, as in --columns '{annotator}_{task}'."
        )
    prefix, first, separator, _, suffix = parts.groups()
    inner = re.fullmatch(f"{re.escape(prefix)}(.+){re.escape(suffix)}", column, re.I)
    if not inner:
        return []
    cuts = [cut.start() for cut in re.finditer(f"(?={re.escape(separator)})", inner[1], re.I)]
    pairs = [(inner[1][:at].strip(), inner[1][at + len(separator) :].strip()) for at in cuts]
    return [(a, b) if first == "annotator" else (b, a) for a, b in pairs if a and b]
