"""Label Studio's flat exports, CSV and JSON-MIN: a row per annotation, a column per control."""

import json
from contextlib import suppress
from typing import Any

import polars as pl

from annotaudit.errors import AnnotauditError, listed
from annotaudit.reading import names
from annotaudit.reading.formats.tools.gathering import Gathering, Response
from annotaudit.reading.grid import Grid
from annotaudit.spelling import fold, quoted
from annotaudit.study import Study

CHOICE_KINDS = ("taxonomy", "choices", "rating", "number", "selected")
_BOOKKEEPING = ("annotation_id", "annotator", "created_at", "updated_at", "lead_time", "agreement")


def recognises(grid: Grid) -> bool:
    return all(map(grid.find, ("lead_time", "annotation_id", "annotator")))


def read(grid: Grid) -> Grid:
    grid.respell((*_BOOKKEEPING, "id"))
    _gather_choices(grid)
    own = [column for column in grid.columns if column not in _BOOKKEEPING]
    rows = grid.frame.to_dicts()
    candidates = _candidates(grid, rows, own)
    controls, rivals = _controls(rows, candidates)
    export = _gathered(grid, rows, controls)
    if len(candidates) > 1:
        export.notes.append(
            f"{grid.name}: of the columns {listed(candidates)}, took {listed(controls)} for "
            "people's answers. Name another with --label, or export as JSON, which needs no guess."
        )

    def settle(study: Study) -> Grid:
        if study.label and (named := grid.find(study.label)) and named in own:
            return _gathered(grid, rows, [named])
        if rivals:
            raise AnnotauditError(
                f"{grid.name} is a Label Studio export that does not say which of the columns "
                f"{listed([*controls, *rivals])} people answered in, and which were uploaded with "
                f"the tasks. Name theirs, as in --label {quoted(rivals[0])}, or export as JSON."
            )
        return export

    export.settle = settle
    return export


def _gathered(grid: Grid, rows: list[dict[str, Any]], controls: list[str]) -> Grid:
    own = [column for column in grid.columns if column not in _BOOKKEEPING]
    export = Gathering(grid, f"Label Studio {grid.format}")
    for row in rows:
        answers = {control: _answer(row[control]) for control in controls}
        when = f"{row.get('updated_at')} {row['annotation_id']!s:>12}"
        person = row["annotator"]
        responses = [Response(person, "human", answers, when=when)] if person else []
        export.add({key: row[key] for key in own if key not in controls}, responses, row.get("id"))
    return export.finish()


def choices_in(value: dict[str, Any]) -> Any:
    if "taxonomy" in value:
        return [" > ".join(map(str, path)) for path in value["taxonomy"]]
    return next((value[kind] for kind in CHOICE_KINDS if kind in value), value)


def _gather_choices(grid: Grid) -> None:
    """In JSON-MIN, one choice is text and several are an object, read as `<control>.choices`."""
    for column in [name for name in grid.columns if name.endswith(".choices")]:
        control = column.removesuffix(".choices")
        parts = [name for name in (control, column) if name in grid.cells]
        grid.frame = grid.frame.with_columns(pl.coalesce(parts).alias(control)).drop(column)


def _answer(cell: str | None) -> Any:
    """Several choices, and ratings, are written as JSON."""
    if cell and cell[0] in "[{":
        with suppress(ValueError, TypeError, RecursionError):
            value = json.loads(cell)
            value = value[0] if isinstance(value, list) and len(value) == 1 else value
            return choices_in(value) if isinstance(value, dict) else value
    return cell


def _candidates(grid: Grid, rows: list[dict[str, Any]], columns: list[str]) -> list[str]:
    """The export does not say which columns were answered and which came with the task."""
    candidates = [
        column
        for column in columns
        if names.id_rank(column) is None
        and names.text_rank(column) is None
        and not names.describes_an_answer(column)
        and _holds_choices([row[column] for row in rows])
        and not any(row[column] for row in rows if not row["annotator"])
    ]
    if not candidates:
        raise AnnotauditError(
            f"{grid.name} is a Label Studio export, but none of {listed(columns)} holds choices. "
            "Export the project as JSON, which names its questions."
        )
    return candidates


def _controls(rows: list[dict[str, Any]], candidates: list[str]) -> tuple[list[str], list[str]]:
    """The columns that people likely answered in, and any that they as likely did."""
    cells = {column: [fold(row[column] or "") for row in rows] for column in candidates}
    # A model's label is often uploaded with the task, and sometimes twice.
    uploaded = [cells[c] for c in candidates if names.column_role(c) in ("llm", "gold")]
    unnamed = [c for c in candidates if names.column_role(c) not in ("llm", "gold")] or candidates
    n_tasks = len({row.get("id") for row in rows})
    varying = [c for c in candidates if len({(row.get("id"), row[c]) for row in rows}) > n_tasks]
    named = [c for c in unnamed if names.answer_rank(c) is not None and c not in varying]

    def alike(columns: list[str], others: list[str]) -> list[str]:
        values = {cell for other in others for cell in cells[other] if cell}
        return [c for c in columns if c not in others and values & set(cells[c])]

    # A column that differs between two annotations of a task was surely answered.
    named = [c for c in named if not (varying and (cells[c] in uploaded or alike([c], varying)))]
    controls = [c for c in candidates if c in varying + named] or unnamed
    copies = [c for c in controls if cells[c] in uploaded and c not in varying]
    if copies and (others := alike(unnamed, copies)):
        return [c for c in controls if c not in copies] or others[:1], others[1:]
    return controls, [] if varying else alike(unnamed, controls)


def _holds_choices(cells: list[str | None]) -> bool:
    filled = [cell for cell in cells if cell]
    distinct = set(filled)
    is_short = all(len(cell) <= 60 or cell[0] in "[{" for cell in distinct)
    is_too_small_to_repeat = len(cells) < 20 and all(len(cell) < 25 for cell in distinct)
    repeats = len(distinct) <= 0.8 * len(filled)
    return bool(filled) and is_short and (repeats or is_too_small_to_repeat)
