"""One person's items on a sheet, and saving their answers."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Annotated, Any, NamedTuple

import numpy as np
import polars as pl
from pydantic import BaseModel, Field

from annotaudit.errors import AnnotauditError
from annotaudit.labelling import sheet_columns as layout
from annotaudit.labelling.page.items import Item, Items
from annotaudit.labelling.page.new_class import class_called
from annotaudit.labelling.page.people import people_in, short_name, with_person
from annotaudit.labelling.page.sheet_file import SheetFile
from annotaudit.reading.answers import AnswerParser
from annotaudit.reading.answers.aliases import read_aliases
from annotaudit.spelling import name_key
from annotaudit.table import Answers, Dataset

LONGEST_NOTE = 2000
_SKIPPED = "skipped"


class Answer(BaseModel, extra="forbid", strict=True):
    """All that one person has said of one item."""

    values: list[str | None]
    """For each question: a label, or what else the cell holds."""
    note: str
    skipped: bool


class Change(BaseModel, extra="forbid", strict=True):
    key: Annotated[str, Field(max_length=32)]
    was: Answer
    """As the tab last knew it, so that it never replaces an answer that it has not seen."""
    now: Answer


class NoSuchAnswerError(ValueError):
    """A change that the page cannot have sent."""


class Source(NamedTuple):
    """The data, which may change while the page runs."""

    load: Callable[[], Dataset]
    """With the sheet, so that its reader says which of people's answers are classes."""
    stamp: Callable[[], str]
    """Changes when a file other than the sheet does."""


@dataclass
class Worklist:
    dataset: Dataset
    stamp: str
    """Taken before `dataset` was read."""
    source: Source
    file: SheetFile
    person: str
    show: Sequence[str]
    may_lead: bool
    problem: str = ""
    """Why the data, as it now is, cannot be used. Answers are saved all the same."""

    def __post_init__(self) -> None:
        self._seen_version = ""
        self._former: dict[str, Item] = {}
        self._use(self.dataset)
        with self.current():
            self._read_values = self._other_values()
            if self.first == self.person and self.rows.columns != self.file.grid.cells.columns:
                # Whoever comes next must find the first place taken.
                self.write(self.rows)

    @contextmanager
    def current(self) -> Iterator[None]:
        """Hold the sheet as it now is on the disk. Everything below needs that."""
        with self.file.locked():
            self.file.reload()
            if self._seen_version != self.file.version:
                self._former = {}
                self.read_rows()
            yield

    @property
    def version(self) -> str:
        return f"{self.file.version}-{self.stamp}"

    def refresh(self) -> bool:
        """Read the data again if it has changed, or if the sheet may have a new class."""
        stamp, values = self.source.stamp(), self._other_values()
        if stamp == self.stamp and values <= self._read_values:
            return False
        self.stamp, self._read_values, self.problem = stamp, values, ""
        before = self.dataset
        # An answer may be on its way for an item that a half-written file lacks.
        self._former = self._former | self.queue
        try:
            self._use(self.source.load())
            self.read_rows()
        except AnnotauditError as error:
            self.problem = f"The data has changed, and cannot be used as it is. {error}"
            self._use(before)
            self.read_rows()
        return True

    def _use(self, dataset: Dataset) -> None:
        self.dataset, self.items = dataset, Items(dataset, self.show)
        aliases = read_aliases(dataset.study)
        self._parsers = {
            task.name: AnswerParser(layout.answers_to(task.labels), aliases)
            for task in dataset.tasks
        }

    def _other_values(self) -> set[str]:
        """What people's cells hold beside the labels."""
        others = ({*self._cells[c]} - {*self.choices(task)} for task, c in self._label_columns())
        return {value for values in others for value in values if value}

    def _label_columns(self) -> list[tuple[str, str]]:
        return [pair for columns in self.people.values() for pair in columns.items()]

    def choices(self, task: str) -> tuple[str, ...]:
        """Under "", those of every task."""
        own = (one for one in self.items.tasks.values() if task in ("", one.name))
        return layout.answers_to((label for one in own for label in one.labels), self.purpose)

    def class_called(self, typed: str, task: str) -> str:
        if task not in self.items.tasks:
            raise NoSuchAnswerError
        return class_called(typed, self.items.tasks[task], self.dataset.study, self.purpose)

    def for_settling(self, file: SheetFile, dataset: Dataset) -> "Worklist":
        """On this sheet, or on another of the same data."""
        return Worklist(dataset, "", self.source, file, layout.SETTLED, self.show, may_lead=False)

    def read_rows(self) -> None:
        grid, tasks, self.purpose = self.file.grid, list(self.items.tasks), self.file.origin()[0]
        rows, self.first = with_person(grid, tasks, self.person, self.purpose, self.may_lead)
        self.people = people_in(rows, tasks)
        self.on_sheet = self.items.of(grid, list(self.people[self.first]))
        self.rows, self._cells = rows, rows.to_dict(as_series=False)
        self.queue = self.on_sheet
        if self.person == layout.SETTLED:
            self.queue = self._disputed()
        elif self.person != self.first:
            self.queue = self.marked_twice()
        self._seen_version = self.file.version

    def write(self, rows: pl.DataFrame) -> None:
        choices = {column: self.choices(task) for task, column in self._label_columns()}
        self.file.write(rows, choices)
        self.rows, self._cells = rows, rows.to_dict(as_series=False)
        self._seen_version = self.file.version

    def save(self, changes: Sequence[Change]) -> list[str]:
        """Returns the keys of those that were not made, since the sheet says otherwise by now."""
        cells: dict[str, dict[int, str | None]] = {}
        refused = []
        for change in changes:
            item = self.queue.get(change.key) or self._former.get(change.key)
            item = item if item and item.rows.keys() <= self.items.tasks.keys() else None
            edits = item and self._edits(item, change)
            if item is None or edits is None:
                refused.append(change.key)
                continue
            for column, value in edits.items():
                cells.setdefault(column, {}).update(dict.fromkeys(item.lines, value))
        if cells:
            self.write(self.rows.with_columns(self._edited(*pair) for pair in cells.items()))
        return refused

    def _edits(self, item: Item, change: Change) -> dict[str, str | None] | None:
        stored, was, now = self.answer(item, self.person), change.was, change.now
        if not len(was.values) == len(now.values) == len(stored.values):
            return None
        for task, old, new in zip(item.rows, was.values, now.values, strict=True):
            if new != old and not self._may_be_saved(new, task):
                return None
        if now.note != was.note and len(now.note) > LONGEST_NOTE:
            raise NoSuchAnswerError
        columns = [self._column(self.person, task) for task in item.rows]
        columns += [self.person + layout.NOTE, self.person + layout.SKIP]
        edits = {}
        for column, current, old, new in zip(
            columns, *map(_as_cells, (stored, was, now)), strict=True
        ):
            if new not in (old, current):
                if current not in (old, None) or column is None:
                    return None
                edits[column] = new
        return edits

    def _may_be_saved(self, value: str | None, task: str) -> bool:
        with suppress(AnnotauditError):
            if value in self.choices(task) or (value and self.class_called(value, task) == value):
                return True
        if self._former:  # it may have been a label when it was chosen
            return False
        raise NoSuchAnswerError

    def _edited(self, column: str, cells: dict[int, str | None]) -> pl.Series:
        values = self._cells.get(column, [None] * self.rows.height)
        return pl.Series(column, [cells.get(*pair) for pair in enumerate(values)], pl.String)

    def answer(self, item: Item, person: str) -> Answer:
        values = []
        for task in item.rows:
            raw = self._cell(item, self._column(person, task))
            labels = self._parsers[task].labels
            code = None if raw is None or raw in labels else self._parsers[task].match(raw)
            values.append(raw if code is None else labels[code])
        note, skipped = (self._cell(item, person + end) for end in (layout.NOTE, layout.SKIP))
        return Answer(values=values, note=note or "", skipped=bool(skipped))

    def is_labelled(self, item: Item, person: str) -> bool:
        pairs = zip(item.rows, self.answer(item, person).values, strict=True)
        return all(value in self._parsers[task].labels for task, value in pairs)

    def n_open(self, person: str) -> int:
        """The items that the person has neither labelled nor skipped."""
        items = self.queue if person == self.person else self.on_sheet
        return sum(
            not self.is_labelled(item, person) and not self._cell(item, person + layout.SKIP)
            for item in items.values()
        )

    def marked_twice(self) -> dict[str, Item]:
        times = {key: self._cell(item, layout.TIMES) or "" for key, item in self.on_sheet.items()}
        return {key: item for key, item in self.on_sheet.items() if name_key(times[key]) == "twice"}

    def _disputed(self) -> dict[str, Item]:
        """The items on which people differ, each with only those questions.

        A settled one stays in sight after people have changed their answers.
        """
        found = {}
        for key, item in self.on_sheet.items():
            given = self.first_answers(item)
            rows = {
                task: row
                for task, row in item.rows.items()
                if len({*given[task].values()}) > 1
                or self._cell(item, self._column(layout.SETTLED, task))
            }
            if rows:
                found[key] = item._replace(rows=rows)
        return found

    def n_to_settle(self) -> tuple[int, int]:
        """The items on which people still differ, and those that were settled."""
        items = self._disputed().values() if self.purpose == "sample" else ()
        settled = [self.is_labelled(item, layout.SETTLED) for item in items]
        return settled.count(False), settled.count(True)

    def first_answers(self, item: Item) -> dict[str, dict[str, str]]:
        """By task and person, from this sheet and from the other inputs."""
        given: dict[str, dict[str, str]] = {}
        for name, row in item.rows.items():
            task = self.items.tasks[name]
            codes = {answers.name: _code(answers, row) for answers in task.with_role("human")}
            given[name] = {who: task.labels[code] for who, code in codes.items() if code >= 0}
        for person in self.people.keys() - {layout.SETTLED}:
            for name, value in zip(item.rows, self.answer(item, person).values, strict=True):
                if value is not None and value in self._parsers[name].labels:
                    given[name][person] = value
        return given

    def as_shown(self) -> list[dict[str, Any]]:
        """The queue for the browser. Only whoever settles sees other people's answers."""
        columns, place = self.items.columns(self.file.grid), list(self.items.tasks).index
        texts = self.items.texts(self.queue.values(), columns)
        return [
            {
                "key": key,
                "texts": own,
                "tasks": [place(task) for task in item.rows],
                "answer": self.answer(item, self.person).model_dump(),
                **({"others": self._others(item)} if self.person == layout.SETTLED else {}),
            }
            for (key, item), own in zip(self.queue.items(), texts, strict=True)
        ]

    def _others(self, item: Item) -> list[list[tuple[str, str, str | None]]]:
        return [
            [
                (short_name(person), label, self._cell(item, person + layout.NOTE))
                for person, label in sorted(given.items())
            ]
            for given in self.first_answers(item).values()
        ]

    def _column(self, person: str, task: str) -> str | None:
        columns = self.people.get(person, {})
        return columns.get(task, columns.get(""))

    def _cell(self, item: Item, column: str | None) -> str | None:
        values = self._cells.get(column or "")
        cells = ((values[line] or "").strip() for line in item.lines) if values else ()
        return next(filter(None, cells), None)


def _as_cells(answer: Answer) -> list[str | None]:
    return [*answer.values, answer.note or None, _SKIPPED if answer.skipped else None]


def _code(answers: Answers, row: int) -> int:
    if answers.rows is None:
        return int(answers.codes[row])
    at = np.searchsorted(answers.rows, row)
    return int(answers.codes[at]) if at < len(answers.rows) and answers.rows[at] == row else -1
