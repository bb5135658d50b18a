"""Cut the grids into runs: one annotator's raw answers on one task, from one grid."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from annotaudit.errors import AnnotauditError, listed
from annotaudit.reading.answers.by_column import is_varied
from annotaudit.reading.answers.extraction import serves_every_task
from annotaudit.reading.columns.layout import Layout
from annotaudit.reading.columns.named_roles import NamedRoles
from annotaudit.reading.grid import FEW, QUESTION, RAW, STATUS, Role
from annotaudit.reading.ids import is_missing
from annotaudit.reading.rows.failed_calls import failed_calls
from annotaudit.reading.rows.joining import Join
from annotaudit.spelling import commonest_spellings, fold, name_key, quoted, tidy, words
from annotaudit.stats.arrays import Ints
from annotaudit.study import Study
from annotaudit.table import MISSING, UNNAMED_TASK


@dataclass(frozen=True, slots=True)
class Run:
    grid: int
    annotator: str
    role: Role
    rows: Ints | None
    """Rows of the grid, ascending. None: all."""
    raw: pl.Series
    status: Ints | None = None
    """Per row, a status that the format states, or 0."""
    keys: Ints | None = None
    """`dictionary_keys(raw)`, where it was cheaper to get for many runs at once."""
    answers: pl.Series | None = None
    """What is parsed, where that is less than `raw`."""

    def only(self, positions: Ints) -> "Run":
        return replace(
            self,
            rows=positions if self.rows is None else self.rows[positions],
            raw=self.raw.gather(positions),
            status=None if self.status is None else self.status[positions],
            keys=None,
        )


def dictionary_keys(raw: pl.Series) -> Ints:
    """Each answer's number in the shared dictionary, plus one; 0 for a blank."""
    numbers = raw.to_physical()
    own = (numbers + 1).fill_null(0).to_numpy() if numbers.has_nulls() else numbers.to_numpy() + 1
    if raw.dtype != FEW:
        return own
    return np.append(0, dictionary_keys(FEW.categories.to_series().cast(RAW))).take(own)


@dataclass
class TaskRuns:
    runs: list[Run]
    rows: dict[int, Ints | None]
    """By grid, the rows that are this task's items."""

    def members(self, joined: Join) -> Ints | None:
        """The task's items, ascending. None: all."""
        if sum(rows is None for rows in self.rows.values()) == len(joined.items):
            return None
        every = (joined.items_of(at, rows) for at, rows in self.rows.items())
        parts = [items for items in every if items is not None]
        members = pl.Series(np.concatenate(parts)).unique().sort().to_numpy()
        return None if len(members) == len(joined.ids) else members


def cut_runs(
    layouts: list[Layout], joined: Join, study: Study
) -> tuple[dict[str, TaskRuns], list[str]]:
    """The runs by task, and notes."""
    pieces = [piece for at, layout in enumerate(layouts) for piece in _pieces(at, layout, study)]
    _name_lone_questions(pieces)
    task_names = commonest_spellings(Counter(piece.task for piece in pieces if piece.task))
    task_names |= {fold(task.name): task.name for task in study.tasks}
    tasks: dict[str, TaskRuns] = {}
    if serves_every_task(study) and not any(piece.task for piece in pieces):
        if not study.tasks:
            raise AnnotauditError(
                "--answer-field has {task}, but the data names no tasks. Name them with --columns "
                "or --task, or as [[tasks]] in the study; or give one field's own name."
            )
        every_grid = range(len(layouts))
        tasks = {task.name: TaskRuns([], dict.fromkeys(every_grid)) for task in study.tasks}
    has_names = bool(tasks) or any(piece.task for piece in pieces)
    for piece in pieces:
        if piece.task or not has_names:
            name = task_names[fold(piece.task)] if piece.task else UNNAMED_TASK
            task = tasks.setdefault(name, TaskRuns([], {}))
            task.runs += piece.runs
            rows, known = piece.rows, task.rows.get(piece.grid)
            if rows is not None and known is not None:  # the task's name, spelled another way
                rows = np.union1d(known, rows)
            task.rows[piece.grid] = rows
    notes = []
    for piece in [piece for piece in pieces if has_names and not piece.task]:
        if serves_every_task(study):
            _share(piece, tasks)
        if piece.runs:
            notes += _assign(piece, layouts[piece.grid], tasks, joined)
    _unify_annotators(tasks, study)
    return tasks, notes


@dataclass
class _Piece:
    grid: int
    task: str | None
    rows: Ints | None
    runs: list[Run]
    question: str = ""
    """The name of an export's only question."""


def _cells(
    layout: Layout, column: str, study: Study, is_llm: bool
) -> tuple[pl.Series, Ints | None]:
    """A column of answers, and each row's status where the grid or --missing states one."""
    frame = layout.grid.cells
    # A dictionary of a million distinct replies would only cost time.
    cells = frame[column]
    if not (cells.dtype == FEW or (is_llm and is_varied(cells))):
        cells = cells.cast(RAW)
    status = frame[STATUS].to_numpy() if STATUS in frame and column == layout.label else None
    if is_llm and not layout.grid.is_export:
        status = failed_calls(layout, column, is_alone=len(layout.llms) <= 1)
    if study.missing:
        blank = np.where(is_missing(cells, study.missing), MISSING, 0).astype(np.int8)
        status = blank if status is None else np.where(status, status, blank)
    return cells, status


def _pieces(at: int, layout: Layout, study: Study) -> Iterator[_Piece]:
    frame, wide = layout.grid.cells, []
    for own in layout.answers:
        cells, status = _cells(layout, own.column, study, own.role == "llm")
        wide.append(Run(at, own.annotator, own.role, None, cells, status))
    if any(answer.task for answer in layout.answers):
        for answer, run in zip(layout.answers, wide, strict=True):
            yield _Piece(at, answer.task, None, [run])
        return
    long = layout.label and _cells(layout, layout.label, study, "llm" in layout.roles.values())
    questions = sorted(frame[QUESTION].drop_nulls().unique()) if QUESTION in frame else []
    questions = list({fold(question): question for question in questions}.values())
    column = layout.task or (QUESTION if len(questions) > 1 else None)
    if layout.task and len(questions) > 1:
        raise AnnotauditError(
            f"{layout.grid.name} has the questions {listed(questions)}, which are its tasks. "
            f"Use --by {quoted(layout.task)} in place of --task."
        )
    for task, rows in _groups(frame[column], None) if column else [(None, None)]:
        if column and not task:
            if column == QUESTION:
                continue
            raise AnnotauditError(
                f"{layout.grid.name}: column '{column}', the task, is blank in data row "
                f"{rows[0] + 1 if rows is not None else 1:,}. Fill it in, or delete the row."
            )
        runs = [run if rows is None else run.only(rows) for run in wide]
        runs += _long_runs(at, layout, *long, rows) if long else ()
        yield _Piece(at, task, rows, runs, questions[0] if len(questions) == 1 else "")


def _long_runs(
    at: int, layout: Layout, answers: pl.Series, statuses: Ints | None, rows: Ints | None
) -> Iterator[Run]:
    groups = list(_groups(layout.grid.cells[layout.annotator or ""], rows))
    # One gather for all annotators, and then slices, keeps thousands of sparse raters cheap.
    in_order = answers.gather(np.concatenate([own for _, own in groups]))
    in_order = in_order.cast(RAW) if in_order.dtype == FEW else in_order
    keys, end = dictionary_keys(in_order) if in_order.dtype == RAW else None, 0
    for name, own in groups:
        start, end = end, end + len(own)
        raw = in_order.slice(start, len(own))
        if name in layout.roles:
            status = None if statuses is None else statuses[own]
            own_keys = None if keys is None else keys[start:end]
            yield Run(at, name, layout.roles[name], own, raw, status, own_keys)
        elif not name and (raw.cast(pl.String).str.strip_chars() != "").any():
            raise AnnotauditError(
                f"{layout.grid.name}: data row {own[raw.is_not_null().arg_true()[0]] + 1:,} has "
                "an answer but no annotator. Fill in the name, or delete the row."
            )


def _groups(column: pl.Series, rows: Ints | None) -> Iterator[tuple[str, Ints]]:
    """Each distinct value with its rows. A blank value is ''."""
    values = column if rows is None else column.gather(rows)
    positions = np.arange(len(values), dtype=np.int32) if rows is None else rows
    groups = pl.DataFrame({"value": values, "row": positions}).group_by("value").agg("row")
    groups = groups.with_columns(pl.col("value").cast(pl.String).fill_null("")).sort("value")
    ends = groups["row"].list.len().cum_sum().to_numpy()
    parts = np.split(groups["row"].explode().to_numpy(), ends[:-1])
    for value, own in zip(groups["value"], parts, strict=True):
        yield value if value.strip() else "", own


def _name_lone_questions(pieces: list[_Piece]) -> None:
    """An export's only question is the unnamed task, unless other grids name tasks."""
    named = {fold(piece.task) for piece in pieces if piece.task}
    lone = [piece for piece in pieces if piece.question and not piece.task]
    vocabularies: dict[str, set[str]] = {fold(piece.question): set() for piece in lone}
    for piece in lone:
        vocabularies[fold(piece.question)] |= _vocabulary(piece.runs)
    are_apart = len(vocabularies) > 1 and not set.intersection(*vocabularies.values())
    for piece in lone:
        if fold(piece.question) in named or are_apart:
            piece.task = piece.question


def _vocabulary(runs: list[Run]) -> set[str]:
    cells = (run.raw.head(1000).drop_nulls().unique().cast(pl.String) for run in runs[:100])
    return {fold(cell).rstrip(".") for distinct in cells for cell in distinct}


def _share(piece: _Piece, tasks: dict[str, TaskRuns]) -> None:
    """An LLM's reply that has a field for each task answers them all."""
    shared = [run for run in piece.runs if run.role == "llm"]
    piece.runs = [run for run in piece.runs if run.role != "llm"]
    for task in tasks.values() if shared else ():
        task.runs += shared
        task.rows[piece.grid] = None


def _assign(piece: _Piece, layout: Layout, tasks: dict[str, TaskRuns], joined: Join) -> list[str]:
    """Answers from a grid that names no task go to the task that the grid's content points to."""
    grid = layout.grid
    stem = f"_{'_'.join(words(grid.stem))}_"
    fitting = [name for name in tasks if f"_{'_'.join(words(name))}_" in stem]
    if len(fitting) != 1:
        if _assign_by_item(piece, tasks, joined):
            return []
        own = _vocabulary(piece.runs)
        fitting = [name for name, task in tasks.items() if own & _vocabulary(task.runs)]
    if len(fitting) != 1:
        raise AnnotauditError(
            f"Cannot tell which task the answers in {grid.name} are for: {listed(sorted(tasks))}. "
            "Add the task column to it, or put the task's name in the file's name."
        )
    tasks[fitting[0]].runs += piece.runs
    tasks[fitting[0]].rows[piece.grid] = None
    return [f"Took the answers in {grid.name} to be for the task '{fitting[0]}'."]


def _assign_by_item(piece: _Piece, tasks: dict[str, TaskRuns], joined: Join) -> bool:
    """Possible when each of the grid's items is in exactly one task."""
    unknown, several = -1, -2
    task_of = np.full(len(joined.ids), unknown)
    for number, task in enumerate(tasks.values()):
        for grid, rows in task.rows.items():
            items = joined.items_of(grid, rows)
            task_of[items] = np.where(np.isin(task_of[items], (unknown, number)), number, several)
    if len(tasks) == 1:
        task_of[:] = 0
    if (task_of[joined.items_of(piece.grid, None)] < 0).any():
        return False
    for number, task in enumerate(tasks.values()):
        task.rows[piece.grid] = np.flatnonzero(task_of[joined.items_of(piece.grid, None)] == number)
        for run in piece.runs:
            positions = np.flatnonzero(task_of[joined.items_of(run.grid, run.rows)] == number)
            task.runs += [run.only(positions)] if len(positions) else []
    return True


def _unify_annotators(tasks: dict[str, TaskRuns], study: Study) -> None:
    """Give each annotator one spelling and one role in all grids."""
    counts: Counter[tuple[str, Role]] = Counter()
    for task in tasks.values():
        for run in task.runs:
            counts[run.annotator, run.role] += len(run.raw)
    literal = dict.fromkeys(NamedRoles(study).literal_names)
    typed = {name_key(name): name.strip() for name in literal}
    spellings = commonest_spellings({name: count for (name, _), count in counts.items()})
    shown: dict[str, str] = {}
    roles: dict[str, Role] = {}
    for name, role in sorted(counts):
        shown[name] = (
            tidy(name) if name in literal else typed.get(name_key(name), spellings[fold(name)])
        )
        if roles.setdefault(shown[name], role) != role:
            raise AnnotauditError(
                f"The annotator '{name}' is {roles[shown[name]]} in one input and {role} in "
                "another. Name its role with --llm, --human or --gold, or rename one of the two."
            )
    if len(golds := sorted(name for name, role in roles.items() if role == "gold")) > 1:
        raise AnnotauditError(
            f"There can be one gold label, but {listed(golds)} all are. Name one with --gold, "
            "and the others with --human."
        )
    for task in tasks.values():
        task.runs = [replace(run, annotator=shown[run.annotator]) for run in task.runs]
