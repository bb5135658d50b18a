"""The labels in a filled sheet, each with its person, task and item."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import chain
from typing import NamedTuple

import numpy as np
import polars as pl

from annotaudit.errors import AnnotauditError, listed
from annotaudit.labelling import sheet_columns as layout
from annotaudit.reading.answers import AnswerParser
from annotaudit.reading.answers.aliases import read_aliases
from annotaudit.reading.answers.names import EVERYDAY
from annotaudit.reading.columns.named_roles import NamedRoles
from annotaudit.reading.grid import ANNOTATOR, ANSWER, QUESTION, ROLE, Grid
from annotaudit.reading.ids import clean_ids
from annotaudit.reading.names import (
    column_role,
    describes_an_answer,
    is_row_number,
    is_surely_text,
)
from annotaudit.reading.rows.changed_texts import changed, other_texts
from annotaudit.reading.rows.id_checks import letters
from annotaudit.spelling import fold, name_key, quoted
from annotaudit.stats.arrays import Ints
from annotaudit.study import Study
from annotaudit.study.study import id_name
from annotaudit.table import ITEM, Dataset, TaskTable, has_ids, item_ids, item_keys, item_texts
from annotaudit.tabular import unguarded

MARKED_SKIP = "(skipped)"
_LABEL_SHARE = 0.8
_Answer = tuple[int, str, str | None, str]
"""A line, a person, a question, and what they wrote."""


class Cell(NamedTuple):
    file: str
    line: int
    """Its position among the sheet's rows."""
    purpose: str
    design_id: str
    task: str
    row: int | None
    """Its item's position in the task. None when the data has no such item."""
    person: str
    raw: str
    is_ambiguous: bool = False
    """Whether it has no row because several items have its text."""


def is_for_labels(column: str) -> bool:
    is_own = name_key(column).startswith(layout.LABEL_PREFIXES)
    is_peoples = is_own or column_role(column) in ("human", "gold")
    return is_peoples and not describes_an_answer(column.rstrip("0123456789"))


class SheetReader:
    """What each line of a sheet is about, and what people wrote there."""

    def __init__(self, sheet: Grid, dataset: Dataset) -> None:
        self.sheet, self._study = sheet, dataset.study
        self.codes = layout.code_parts(sheet).rows()
        self._tasks = {task.name: task for task in dataset.tasks}
        self._by_key = {name_key(name): name for name in self._tasks}
        column = sheet.find(layout.TASK)
        self._named = None if column is None else unguarded(sheet.text(column)).to_list()
        self._finders: dict[str, ItemFinder] = {}

    def tasks_of(self, line: int, asked: Iterable[str]) -> list[str]:
        """Those `asked` that the data has, unless each line names its own."""
        names = asked if self._named is None else [self._named[line] or ""]
        return [self._by_key[key] for key in map(name_key, names) if key in self._by_key]

    def row(self, line: int, task: str) -> int | None:
        if task not in self._finders:
            self._finders[task] = ItemFinder(self._tasks[task], self.sheet, self._study)
        return self._finders[task].row(line, self.codes[line][2])

    def changed_lines(self) -> set[int]:
        """Of the lines looked up so far, those whose text is not their item's."""
        return {line for finder in self._finders.values() for line in finder.changed_lines()}

    def refuse_changed_texts(self) -> None:
        for finder in self._finders.values():
            finder.refuse_changed_texts()

    def filled_cells(self) -> list[Cell]:
        # A row that somebody added has no code. In a review, it is one more reviewed item.
        usual = layout.REVIEW if any(code[0] == layout.REVIEW for code in self.codes) else "sample"
        cells, missing, names = [], set(map(fold, self._study.missing)), list(self._tasks)
        answers = self._exported() if self.sheet.is_export else self._typed()
        for line, person, question, raw in answers:
            if fold(raw) in missing:
                continue
            stated = question if self._named is None else self._named[line]
            if stated is None and len(names) > 1:
                raise AnnotauditError(
                    f"{self.sheet.name} does not say which task the labels of '{person}' are for. "
                    f"Name each column after its task, as in human_1_{names[0]}."
                )
            task = names[0] if stated is None else self._by_key.get(name_key(stated), "")
            purpose, design_id, _ = self.codes[line]
            origin = (self.sheet.name, line, purpose or usual, design_id or "")
            cells.append(Cell(*origin, task, self.row(line, task) if task else None, person, raw))
        unclear = {line for one in self._finders.values() for line in one.ambiguous_lines()}
        return [c._replace(row=None, is_ambiguous=True) if c.line in unclear else c for c in cells]

    def marked_skips(self) -> Iterator[Cell]:
        """A cell for each item that a person skipped on the page, which leaves it blank."""
        for column in self.sheet.columns:
            person = column.removesuffix(layout.SKIP)
            if person not in (column, layout.SETTLED):
                is_marked = self.sheet.text(column).str.strip_chars().fill_null("") != ""
                yield from self._sample_cells(is_marked.arg_true(), person)

    def review_rows(self) -> Iterator[tuple[str, str, int, bool]]:
        """In the sheet's order: the design's id, the task, the row, and if it is marked skipped."""
        marks = [
            self.sheet.text(c).to_list() for c in self.sheet.columns if c.endswith(layout.SKIP)
        ]
        for line, (purpose, design_id, _) in enumerate(self.codes):
            for task in self.tasks_of(line, self._tasks) if purpose == layout.REVIEW else ():
                if (row := self.row(line, task)) is not None:
                    yield design_id, task, row, any((one[line] or "").strip() for one in marks)

    def drawn_rows(self, task: str, design_id: str) -> Ints:
        """In the sheet's order, which tells skipped items from unreached ones."""
        cells = self._sample_cells(range(len(self.codes)), "")
        return np.array([c.row for c in cells if (c.task, c.design_id) == (task, design_id)], int)

    def _sample_cells(self, lines: Iterable[int], person: str) -> Iterator[Cell]:
        for line in lines:
            purpose, design_id, _ = self.codes[line]
            origin = (self.sheet.name, line, purpose, design_id)
            for task in self.tasks_of(line, self._tasks) if purpose == "sample" else ():
                if (row := self.row(line, task)) is not None:
                    yield Cell(*origin, task, row, person, MARKED_SKIP)

    def _exported(self) -> Iterator[_Answer]:
        rows = self.sheet.frame.select(ANNOTATOR, ROLE, QUESTION, ANSWER).cast(pl.String).rows()
        for line, (person, role, question, raw) in enumerate(rows):
            task = self._by_key.get(name_key(question or ""))
            is_aside = question in (layout.TIMES, layout.TASK) or describes_an_answer(question)
            if person and role == "human" and raw and (task or not is_aside):
                yield line, person, task, raw

    def _typed(self) -> Iterator[_Answer]:
        for column in _peoples_columns(self.sheet, list(self._tasks.values()), self._study):
            person, task = layout.person_and_task(column, self._tasks)
            for line, raw in enumerate(unguarded(self.sheet.text(column))):
                if raw and raw.strip():
                    yield line, person, task, raw


def _peoples_columns(sheet: Grid, tasks: Sequence[TaskTable], study: Study) -> list[str]:
    named = NamedRoles(study)
    parser = AnswerParser([label for task in tasks for label in task.labels], read_aliases(study))
    shown = {name_key(name) for name in tasks[0].items.columns}
    shown |= {f"item_{name}" for name in shown} | {name_key(id_name(study) or "id"), layout.ROW}
    task_of, unsure = {}, []
    for column in layout.answer_columns(sheet.columns):
        cells, key = sheet.sample(column), name_key(column)
        if key in layout.OWN_COLUMNS or not cells:
            continue
        roles = {role for _, role in named.matching(column)}
        is_own = key.startswith(layout.LABEL_PREFIXES)
        if not is_own and (key in shown or "llm" in (*roles, column_role(column))):
            continue
        person, task = layout.person_and_task(column, (task.name for task in tasks))
        # People rename a column after themselves, or add one. Its cells show what it is.
        labels = [parser.labels[k] for cell in cells if (k := parser.match(cell)) is not None]
        if roles - {"llm"} or is_for_labels(person):
            task_of[column] = task
        elif len(labels) >= _LABEL_SHARE * len(cells) and not describes_an_answer(person):
            task_of[column] = task
            # Where the labels are yes and no, or numbers, a column such as `done` holds them too.
            if all(EVERYDAY.fullmatch(fold(label)) for label in labels):
                unsure.append(column)
    left_out = _ticks_among(unsure, task_of, sheet, parser) if unsure else []
    return [column for column in task_of if column not in left_out]


def _ticks_among(
    unsure: list[str], task_of: Mapping[str, str | None], sheet: Grid, parser: AnswerParser
) -> list[str]:
    """As a second person, a column that records something else would excuse the model's errors."""
    codes = {c: sheet.text(c).map_elements(parser.match, pl.Int64) for c in task_of}

    def differs(column: str) -> bool:
        rivals = (own for c, own in codes.items() if task_of[column] in (None, task_of[c]))
        return any((codes[column] != own).any() for own in rivals)

    if ticks := [c for c in unsure if codes[c].drop_nulls().n_unique() == 1 and differs(c)]:
        sheet.notes.append(
            f"{sheet.name}: left out {listed(ticks)}, with the same value in every row. If it "
            "is a person's labels, name it with --human."
        )
        codes = {column: own for column, own in codes.items() if column not in ticks}
    if unclear := [column for column in unsure if column in codes and differs(column)]:
        flags = " ".join(f"--human {quoted(column)}" for column in unclear)
        raise AnnotauditError(
            f"{sheet.name}: {listed(unclear)} may hold labels, or record something else. For "
            f"people's answers, add {flags}. Delete any other such column."
        )
    return ticks


def _shown_texts(task: TaskTable, sheet: Grid) -> pl.Series | None:
    """Label Studio's tasks rename a column with an odd name, and the data may have renamed it."""
    if task.text_column is None:
        return None
    others = {name_key(name) for name in task.items.columns}
    renamed = (c for c in sheet.columns if is_surely_text(c) or c == "field_1")
    names = [f"item_{task.text_column}", task.text_column]
    names += [name for name in renamed if name_key(name) not in others]
    column = next(filter(None, map(sheet.find, names)), None)
    return None if column is None else unguarded(sheet.text(column))


def _moved_texts(task: TaskTable, texts: pl.Series, ids: pl.Series) -> dict[int, int | None]:
    """By line, the item that has its text under another row number.

    None where several items have that text, or none has although others have moved.
    """
    items = pl.DataFrame({"id": task.items[ITEM], "text": item_texts(task).whole()}).with_row_index(
        "row"
    )
    lines = pl.DataFrame({"id": ids, "shown": texts}).with_row_index("line").drop_nulls()
    pairs = lines.join(items, on="id", how="left").with_columns(letters(pl.col("shown", "text")))
    differing = pairs.filter(pl.col("shown").ne_missing(pl.col("text")) & (pl.col("shown") != ""))
    if differing["text"].is_null().all():
        return {}
    known = items.select("row", shown=letters(pl.col("text")))
    found = differing.select("line", "shown").join(known, on="shown").group_by("line").agg("row")
    if found.height <= differing.height / 2:  # edited texts, and not other numbers
        return {}
    moved = {line: rows[0] if len(rows) == 1 else None for line, rows in found.iter_rows()}
    return dict.fromkeys(differing["line"]) | moved


class ItemFinder:
    """Finds a row's item by its id if its code agrees, and otherwise by its code."""

    def __init__(self, task: TaskTable, sheet: Grid, study: Study) -> None:
        self._keys, self._has_ids = item_keys(task), has_ids(task)
        names = (
            [id_name(study) or "id", f"item_{id_name(study)}"] if self._has_ids else [layout.ROW]
        )
        column = next(filter(None, map(sheet.find, names)), sheet.columns[0])
        self._ids = clean_ids(unguarded(sheet.text(column)))
        ids, listed_ids = item_ids(task).as_text(), self._ids.drop_nulls().implode()
        rows = ids.where(lambda cells: cells.is_in(listed_ids))
        self._by_id = dict(zip(ids.gather(rows), rows.tolist(), strict=True))
        self._key_of = dict(zip(rows.tolist(), self._keys.gather(rows), strict=True))
        self._task, self._sheet, self._may_edit = task, sheet, study.allow_edited_text
        self._shown = _shown_texts(task, sheet)
        self._moved: dict[int, int | None] = {}
        # A saved index is no id of an item's own: sorting gives it another.
        is_index = self._has_ids and is_row_number(id_name(study) or "")
        if is_index and self._shown is not None and not self._may_edit:
            self._moved = _moved_texts(task, self._shown, self._ids)
        if self._moved:
            sheet.notes.append(
                f"{sheet.name} was joined by its texts, as the data's rows have other numbers now."
            )
        self._found: dict[int, int] = {}
        self._have_moved = False

    @cached_property
    def _by_print(self) -> dict[str, int]:
        return {one: at for at, one in enumerate(layout.fingerprints(chain(*self._keys.blocks())))}

    def row(self, line: int, fingerprint: str | None) -> int | None:
        if line in self._moved:
            return self._moved[line]
        row = self._by_id.get(self._ids[line])
        if row is None or fingerprint != layout.fingerprints([self._key_of[row]])[0]:
            if fingerprint is not None and fingerprint in self._by_print:
                row, self._have_moved = self._by_print[fingerprint], True
            elif row is None or not (self._has_ids or self._is_its_row(line, row)):
                return None
        self._found[line] = row
        return row

    def _is_its_row(self, line: int, row: int) -> bool:
        """A row number whose text has changed may be another item by now."""
        is_shown = self._shown is not None and bool(self._shown[line])
        return self._may_edit or (is_shown and not self._changed({line: row}))

    def _changed(self, rows: Mapping[int, int]) -> list[int]:
        """Of these lines, those whose row has another text."""
        if self._shown is None or not rows:
            return []
        lines, texts = list(rows), item_texts(self._task).gather([*rows.values()])
        return [lines[at] for at in changed(self._shown.gather(lines), texts)]

    def changed_lines(self) -> list[int]:
        """Among those found so far."""
        return self._changed(self._found) if self._has_ids and not self._may_edit else []

    def refuse_changed_texts(self) -> None:
        if rows := [self._found[line] for line in self.changed_lines()]:
            item, column = self._keys[rows[0]], self._task.text_column or ""
            message = other_texts(self._sheet.name, item, len(set(rows)), column)
            if len(rows) == len(self._found):
                message += " If they are not items of this data, start another sheet with -o."
            raise AnnotauditError(message)

    def ambiguous_lines(self) -> list[int]:
        """Of the rows found so far, those whose text is shared, once row numbers mean nothing."""
        if self._has_ids or not self._have_moved:
            return [line for line, row in self._moved.items() if row is None]
        is_repeated = self._keys.whole().is_duplicated()
        # Copies that were dropped from the data still show in the sheet.
        claims = Counter(row for _, row in {(self._ids[at], r) for at, r in self._found.items()})
        return [line for line, row in self._found.items() if is_repeated[row] or claims[row] > 1]
