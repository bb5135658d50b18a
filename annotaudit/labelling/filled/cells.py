"""The labels in a filled sheet, each with its person, task and item."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from annotaudit.errors import AnnotauditError, listed
from annotaudit.labelling import sheet_columns as layout
from annotaudit.reading.answers import AnswerParser
from annotaudit.reading.answers.names import EVERYDAY
from annotaudit.reading.columns.named_roles import NamedRoles
from annotaudit.reading.columns.names import (
    column_role,
    describes_an_answer,
    is_row_number,
    is_surely_text,
)
from annotaudit.reading.grid import ANNOTATOR, ANSWER, QUESTION, ROLE, Grid
from annotaudit.reading.rows.changed_texts import changed, other_texts
from annotaudit.reading.rows.id_checks import letters
from annotaudit.reading.rows.ids import clean_ids
from annotaudit.spelling import fold, name_key, quoted
from annotaudit.stats.arrays import Ints
from annotaudit.study import Study
from annotaudit.study.study import id_name
from annotaudit.table import ITEM, TaskTable, has_ids, item_keys
from annotaudit.tabular import unguarded

_OWN_PREFIXES = ("human_", layout.REPAIR)
_LABEL_SHARE = 0.8
_FEWEST_TO_COMPARE = 10
_LEAST_KAPPA = 0.2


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


def has_labels(sheet: Grid) -> bool:
    columns = [ANSWER] if sheet.is_export else filter(_is_for_labels, sheet.columns)
    return any(sheet.sample(column) for column in columns)


def _is_for_labels(column: str) -> bool:
    is_peoples = name_key(column).startswith(_OWN_PREFIXES) or column_role(column) in (
        "human",
        "gold",
    )
    return is_peoples and not describes_an_answer(column.rstrip("0123456789"))


def filled_cells(
    sheet: Grid, tasks: Sequence[TaskTable], study: Study, aliases: Mapping[str, str]
) -> list[Cell]:
    parts = sheet.text(sheet.find(layout.CODE) or "").str.strip_chars()
    codes = parts.str.extract_groups(layout.CODE_PATTERN).struct.unnest()
    purposes, design_ids, prints = codes.get_columns()
    # A row that somebody added has no code. Among repairs, it is one more repair.
    purposes = purposes.fill_null("repair" if (purposes == "repair").any() else "sample")
    finders = {task.name: ItemFinder(task, sheet, study) for task in tasks}
    by_key = {name_key(task.name): task.name for task in tasks}
    column = sheet.find(layout.TASK)
    named = None if column is None else unguarded(sheet.text(column))
    answers = _exported(sheet, by_key) if sheet.is_export else _typed(sheet, tasks, study, aliases)
    cells, missing = [], set(map(fold, study.missing))
    for line, person, question, raw in answers:
        if fold(raw) in missing:
            continue
        stated = question if named is None else named[line]
        task = by_key.get(name_key(stated)) if stated else None
        if stated is None and len(tasks) > 1:
            raise AnnotauditError(
                f"{sheet.name} does not say which task the labels of '{person}' are for. Name "
                f"each column after its task, as in human_1_{tasks[0].name}."
            )
        task = tasks[0].name if stated is None else task
        row = None if task is None else finders[task].row(line, prints[line])
        origin = (sheet.name, line, purposes[line], design_ids[line] or "")
        cells.append(Cell(*origin, task or "", row, person, raw))
    for finder in finders.values():
        finder.refuse_changed_texts()
    ambiguous = {line for finder in finders.values() for line in finder.ambiguous_lines()}
    return [c._replace(row=None, is_ambiguous=True) if c.line in ambiguous else c for c in cells]


_Answer = tuple[int, str, str | None, str]


def _exported(sheet: Grid, by_key: Mapping[str, str]) -> Iterator[_Answer]:
    rows = sheet.frame.select(ANNOTATOR, ROLE, QUESTION, ANSWER).cast(pl.String).rows()
    for line, (person, role, question, raw) in enumerate(rows):
        task = by_key.get(name_key(question or ""))
        is_asked = question not in (layout.TIMES, layout.TASK) and not describes_an_answer(question)
        if person and role == "human" and raw and (task or is_asked):
            yield line, person, task, raw


def _typed(
    sheet: Grid, tasks: Sequence[TaskTable], study: Study, aliases: Mapping[str, str]
) -> Iterator[_Answer]:
    named = NamedRoles(study)
    parser = AnswerParser([label for task in tasks for label in task.labels], aliases)
    shown = {name_key(name) for name in tasks[0].items.columns}
    shown |= {f"item_{name}" for name in shown} | {name_key(id_name(study) or "id"), layout.ROW}
    sure, added = [], []
    for column in sheet.columns:
        cells, person = sheet.sample(column), _person_and_task(column, tasks)[0]
        is_own = name_key(column).startswith(_OWN_PREFIXES)
        if name_key(column) in (layout.CODE, layout.TASK, layout.TIMES) or not cells:
            continue
        roles = {role for _, role in named.matching(column)}
        if not is_own and (name_key(column) in shown or "llm" in (*roles, column_role(column))):
            continue
        # People rename a column after themselves, or add one. Its cells show what it is.
        n_labels = sum(parser.match(cell) is not None for cell in cells)
        if roles - {"llm"} or _is_for_labels(person):
            sure.append(column)
        elif n_labels >= _LABEL_SHARE * len(cells) and not describes_an_answer(person):
            added.append(column)
    people, task_of = set(sure), {c: _person_and_task(c, tasks)[1] for c in (*sure, *added)}
    for task in dict.fromkeys(task_of[column] for column in added):
        rivals = [column for column in sure if task in (None, task_of[column])]
        people.update(
            _raters_among([c for c in added if task_of[c] == task], rivals, sheet, parser)
        )
    for column in filter(people.__contains__, sheet.columns):
        person, task = _person_and_task(column, tasks)
        for line, raw in enumerate(unguarded(sheet.text(column))):
            if raw and raw.strip():
                yield line, person, task, raw


def _raters_among(
    added: list[str], sure: list[str], sheet: Grid, parser: AnswerParser
) -> list[str]:
    """Where the labels are yes and no, or numbers, a column such as `done` holds them too."""
    if not added or len(added + sure) < 2:
        return added
    codes = {column: _codes(sheet.text(column), parser) for column in (*sure, *added)}
    used = {column: set(own[own >= 0].tolist()) for column, own in codes.items()}
    if not all(EVERYDAY.fullmatch(fold(parser.labels[k])) for own in added for k in used[own]):
        return added
    constant = [
        column
        for column in added
        if len(used[column]) == 1
        and any(
            used[other] - used[column] and _ever_differ(codes[column], own)
            for other, own in codes.items()
        )
    ]
    if constant:
        sheet.notes.append(
            f"{sheet.name}: left out {listed(constant)}, with the same value in every row. If it "
            "is a person's labels, name it with --human."
        )
    others = [column for column in codes if column not in constant]
    for column in reversed([own for own in added if own in others]):
        kappas = [
            k for o in others if o != column and (k := _kappa(codes[column], codes[o])) is not None
        ]
        if kappas and max(kappas) < _LEAST_KAPPA:
            raise AnnotauditError(
                f"{sheet.name}: column '{column}' holds labels, but agrees with no other column "
                "beyond chance. If it is a person's answers, add --human "
                f"{quoted(column)}. If it records something else, delete it."
            )
    return [column for column in added if column not in constant]


def _codes(cells: pl.Series, parser: AnswerParser) -> Ints:
    found = {cell: parser.match(cell or "") for cell in cells.unique()}
    return np.array([-1 if (code := found[cell]) is None else code for cell in cells])


def _ever_differ(first: Ints, second: Ints) -> bool:
    return bool(((first >= 0) & (second >= 0) & (first != second)).any())


def _kappa(first: Ints, second: Ints) -> float | None:
    both = (first >= 0) & (second >= 0)
    a, b = first[both], second[both]
    chance = sum(float((a == k).mean() * (b == k).mean()) for k in np.unique(a))
    return (
        ((a == b).mean() - chance) / (1 - chance)
        if len(a) >= _FEWEST_TO_COMPARE and chance < 1
        else None
    )


def _person_and_task(column: str, tasks: Sequence[TaskTable]) -> tuple[str, str | None]:
    key = name_key(column)
    for task in sorted((task.name for task in tasks), key=len, reverse=True):
        if key.endswith(f"_{name_key(task)}"):
            return key.removesuffix(f"_{name_key(task)}"), task
    # A sheet for several tasks, read with fewer.
    for person in layout.PEOPLE:
        if key.startswith(f"{person}_") and not describes_an_answer(column):
            return person, key.removeprefix(f"{person}_")
    return column, None


def no_item_in_common(sheet: Grid, tasks: Sequence[TaskTable]) -> AnnotauditError:
    return AnnotauditError(
        f"No labelled row of {sheet.name} is an item of the data, whose tasks are "
        f"{listed(task.name for task in tasks)}. Pass the files, --id and --text that the sheet "
        "was drawn with."
    )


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
    items = task.items.select(
        id=ITEM, text=pl.col(task.text_column or "").cast(pl.String)
    ).with_row_index("row")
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
        ids = task.items[ITEM].cast(pl.String)
        rows = ids.is_in(self._ids.drop_nulls().implode()).arg_true()
        self._by_id = dict(zip(ids.gather(rows), rows, strict=True))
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
        return {one: at for at, one in enumerate(layout.fingerprints(self._keys))}

    def row(self, line: int, fingerprint: str | None) -> int | None:
        if line in self._moved:
            return self._moved[line]
        row = self._by_id.get(self._ids[line])
        if row is None or fingerprint != layout.fingerprints([self._keys[row]])[0]:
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
        """Of these rows by line, those whose text is not the sheet's."""
        if self._shown is None or not rows:
            return []
        found = list(rows.values())
        texts = self._task.items[self._task.text_column or ""].gather(found)
        return [found[at] for at in changed(self._shown.gather(list(rows)), texts)]

    def refuse_changed_texts(self) -> None:
        """Among the rows found so far."""
        if self._has_ids and not self._may_edit and (rows := self._changed(self._found)):
            item, column = self._keys[rows[0]], self._task.text_column or ""
            message = other_texts(self._sheet.name, item, len(set(rows)), column)
            if len(rows) == len(self._found):
                message += " If they are not items of this data, start another sheet with -o."
            raise AnnotauditError(message)

    def ambiguous_lines(self) -> list[int]:
        """Of the rows found so far, those whose text is shared, once row numbers mean nothing."""
        if self._has_ids or not self._have_moved:
            return [line for line, row in self._moved.items() if row is None]
        is_repeated = self._keys.is_duplicated()
        # Copies that were dropped from the data still show in the sheet.
        claims = Counter(row for _, row in {(self._ids[at], r) for at, r in self._found.items()})
        return [line for line, row in self._found.items() if is_repeated[row] or claims[row] > 1]
