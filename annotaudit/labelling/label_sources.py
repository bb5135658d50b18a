"""The LLMs of a task, and the unused columns that could be one's."""

from collections.abc import Iterator
from itertools import chain, islice

from annotaudit.columns import Column
from annotaudit.reading import names
from annotaudit.reading.answers import AnswerParser
from annotaudit.reading.columns.pattern import split_columns
from annotaudit.study import Study
from annotaudit.study.study import variables
from annotaudit.table import ITEM, TaskTable

_SAMPLE = 100


def label_sources(task: TaskTable, study: Study) -> Iterator[str]:
    """As --llm would name them."""
    scored = {one.annotator for one in task.scores if not one.has_stored_labels}
    yield from (one.name for one in task.with_role("llm") if one.name not in scored)
    others = {ITEM, task.text_column, study.group, *variables(study)}
    unused = {name: (name, task.name) for name in task.items.columns if name not in others}
    if study.columns:
        unused = split_columns(study.columns, unused, bool, lambda _, own: own == task.name)
    parser = AnswerParser(task.labels)
    for column, (name, of_task) in unused.items():
        is_other = names.column_role(name) in ("human", "gold") or names.describes_an_answer(name)
        if of_task == task.name and not is_other:
            cells = _first_filled(task.items.column(column))
            if sum(parser.parse(cell) >= 0 for cell in cells) > len(cells) / 2:
                yield name


def _first_filled(column: Column) -> list[str]:
    cells = chain.from_iterable(block.drop_nulls().head(_SAMPLE) for block in column.blocks())
    return [*islice(cells, _SAMPLE)]
