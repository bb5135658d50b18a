"""What review sheets say beside their labels: who passed over what, and which round it is."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile

import numpy as np

from annotaudit.labelling.filled.cells import Cell, SheetReader
from annotaudit.labelling.until_pass.saved import last_check, with_goal
from annotaudit.schema.design import Design
from annotaudit.table import Dataset, Rounds, TaskTable

_Line = tuple[int, bool]
"""A row, and whether it is marked as skipped."""
_Sheets = dict[tuple[str, int], list[_Line]]
"""By the design's id and the sheet's place among the inputs."""


def with_rounds(
    dataset: Dataset, readers: Sequence[SheetReader], cells: Sequence[Cell], loop: Sequence[Design]
) -> Dataset:
    """`loop` are the sheets' designs from --until-pass. The tasks have their reviews."""
    lines: dict[str, _Sheets] = {task.name: {} for task in dataset.tasks}
    for at, reader in enumerate(readers):
        for design_id, task, row, is_marked in reader.review_rows():
            lines[task].setdefault((design_id, at), []).append((row, is_marked))
    started = {cell.design_id for cell in cells}
    started |= {k[0] for own in lines.values() for k in own if any(m for _, m in own[k])}
    loop = sorted(loop, key=lambda design: design.goal.number if design.goal else 0)
    done = [design for design in loop if design.id in started]
    tasks = (replace(task, rounds=_rounds(task, lines[task.name], done)) for task in dataset.tasks)
    study, notes = with_goal(dataset.study, loop[-1]) if loop else (dataset.study, [])
    blank = {one.codes[0][1]: one.sheet.name for one in readers if one.codes[0][1] not in started}
    notes = [*dataset.notes, *notes]
    return replace(dataset, tasks=(*tasks,), study=study, notes=(*notes,), blank_rounds=blank)


def _rounds(task: TaskTable, sheets: _Sheets, designs: Sequence[Design]) -> Rounds:
    """As in a sample, every row up to the last one that was answered has been reached."""
    met = np.concatenate([[-1], *(one.rows for one in task.reviews if one.rows is not None)])
    asked, reached = set[tuple[str, int]](), set[int]()
    for (name, _), lines in sheets.items():
        rows, is_marked = np.array(lines).T
        asked |= {(name, row) for row in rows.tolist()}
        n_reached = np.flatnonzero(np.isin(rows, met) | (is_marked > 0)).max(initial=-1) + 1
        reached |= {*rows[:n_reached].tolist()}
    rows = np.array([row for _, row in asked], dtype=np.intp)
    twice = np.flatnonzero(np.bincount(rows) > 1)
    return Rounds(
        asked=rows,
        reached=np.union1d(np.array([*reached], dtype=np.intp), twice),
        number=max((design.goal.number for design in designs if design.goal), default=0),
        n_reviews=sum(not design.looks for design in designs),
        n_since_check=len([*takewhile(lambda design: not design.pools, reversed(designs))]),
        check=last_check(designs, task),
    )
