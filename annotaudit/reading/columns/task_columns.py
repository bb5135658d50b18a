"""A file per annotator, with a column for each task."""

from collections import Counter
from collections.abc import Callable

from annotaudit.errors import listed
from annotaudit.reading import names
from annotaudit.reading.columns.layout import AnswerColumn, Layout
from annotaudit.reading.grid import Role
from annotaudit.spelling import name_key
from annotaudit.study import Study

_ENOUGH_TO_TELL_A_COPY = 20
_MOST_LABELS = 50


def assign_task_columns(
    layouts: list[Layout], study: Study, annotator_of: Callable[[str], tuple[str, Role] | None]
) -> list[str]:
    """The tasks are the columns of labels that the files share. Returns notes."""
    files = [own for own in layouts if _is_open(own) and not study.label and _columns(own)]
    owners = {own: owner for own in files if (owner := annotator_of(own.grid.stem))}
    files = [own for own in owners if owners[own][1] == "llm" or _own(own) == own.answers]
    counts = Counter(key for own in files for key in _columns(own))
    stated = {name_key(task.name) for task in study.tasks}
    shared = [
        key for key, n in counts.items() if n >= min(2, len(files)) and _holds_labels(files, key)
    ]
    copies = [key for key in shared if key not in stated and _is_a_copy(files, key)]
    tasks = [key for key in shared if key not in copies] or copies
    if not files or (len(tasks) < 2 and all(map(_own, files))):
        return []
    for own in files:
        columns = [column for key, column in _columns(own).items() if key in tasks]
        is_one = len(tasks) == 1
        own.answers = [answer for answer in own.answers if answer not in _own(own)]
        own.answers += [AnswerColumn(c, *owners[own], None if is_one else c) for c in columns]
    note = f"Took the columns {listed(tasks)} of each annotator's file for its answers."
    if copies != tasks and copies:
        note += f" Left out {listed(copies)}, which are the same in each file."
    return [f"{note} To audit one column, name it with --label."]


def _is_open(layout: Layout) -> bool:
    """No column is named as an annotator, nor as the answer."""
    is_by_file = all(
        name_key(answer.annotator) == name_key(layout.grid.stem) != name_key(answer.column)
        and not names.is_generic_answer(answer.column)
        for answer in _own(layout)
    )
    return is_by_file and not layout.is_long and not layout.task and layout.id is not None


def _own(layout: Layout) -> list[AnswerColumn]:
    """All but the references that a model's file repeats."""
    stem = name_key(layout.grid.stem)
    is_a_references = any(name_key(a.annotator) == stem and a.role != "llm" for a in layout.answers)
    return layout.answers if is_a_references else layout.llms


def _columns(layout: Layout) -> dict[str, str]:
    columns = [*(answer.column for answer in _own(layout)), *layout.free_columns]
    return {
        name_key(column): column
        for column in columns
        if not names.describes_an_answer(column) and names.id_rank(column) is None
    }


def _holds_labels(files: list[Layout], key: str) -> bool:
    """An LLM's column may hold whole replies, so one file's short values are enough."""
    samples = (own.grid.sample(column) for own in files if (column := _columns(own).get(key)))
    return any(
        cells
        and len(set(cells)) <= min(_MOST_LABELS, max(5, len(cells) / 2))
        and max(map(len, cells)) <= 60
        for cells in samples
    )


def _is_a_copy(files: list[Layout], key: str) -> bool:
    """Whether it describes the items, as a column `source` would."""
    first, *others = (
        dict(zip(own.grid.text(own.id or ""), own.grid.text(column), strict=True))
        for own in files
        if (column := _columns(own).get(key))
    )
    both = [first[item] == other[item] for other in others for item in other if item in first]
    return len(both) >= _ENOUGH_TO_TELL_A_COPY and all(both)
