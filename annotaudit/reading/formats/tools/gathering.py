"""Gathers the answers in a tool's export into a grid with one row per answer."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from annotaudit.columns import Columns
from annotaudit.reading.formats.cells import cell_text
from annotaudit.reading.formats.file import File
from annotaudit.reading.formats.records import Table, flat
from annotaudit.reading.grid import (
    ANNOTATOR,
    ANSWER,
    COUNTER,
    INTERNAL,
    QUESTION,
    ROLE,
    STATUS,
    Grid,
    Role,
    check_cell_sizes,
)

_LONGEST_CHOICE = 60


@dataclass
class Response:
    """What one annotator did with one item."""

    annotator: Any
    role: Role
    answers: Mapping[str, Any] = field(default_factory=dict)
    """By question. The question "" is a format's only one."""
    status: int = 0
    when: Any = None
    """Where a tool lets people answer again, the latest response counts."""
    is_partial: bool = False
    """True when the other questions were never put to this annotator."""


class Gathering:
    def __init__(self, source: File | Grid, format: str, own_id: str | None = None) -> None:
        """`source` is a grid where the export was first read as a plain table."""
        self.grid = Grid(source.name, source.stem, format, Columns(pl.DataFrame()), own_id)
        if isinstance(source, Grid):
            self.grid.n_empty, self.grid.notes = source.n_empty, list(source.notes)
        self._items: list[dict[str, Any]] = []
        self._responses: list[tuple[int, Response]] = []

    def add(
        self, columns: Mapping[str, Any], responses: list[Response], counter: Any = None
    ) -> None:
        """Add an item: the user's own columns, and what each annotator did with it."""
        own = {key: value for key, value in flat(columns).items() if key not in INTERNAL}
        self._items.append(own | {COUNTER: counter})
        # An item that nobody opened keeps a row, with no annotator.
        for response in responses or [Response(None, "human")]:
            self._responses.append((len(self._items) - 1, response))

    def note(self, text: str) -> None:
        self.grid.notes.append(f"{self.grid.name}: {text}")

    def finish(self) -> Grid:
        questions = sorted({question for _, r in self._responses for question in r.answers}) or [""]
        items, rows = [], []
        for item, own in self._latest():
            for question in own.answers if own.is_partial else questions:
                answer = own.answers.get(question)
                cells = own.annotator, own.role, question, None if answer == [] else answer
                items.append(item)
                rows.append((own.status, *map(cell_text, cells)))
        schema = {STATUS: pl.Int8} | dict.fromkeys((ANNOTATOR, ROLE, QUESTION, ANSWER), pl.String)
        table = Table(self.grid.name)
        table.add(self._items)
        frame = table.finish()[0][items].with_columns(pl.DataFrame(rows, schema, orient="row"))
        self.grid.frame = frame.drop(COUNTER) if frame[COUNTER].is_null().all() else frame
        check_cell_sizes(self.grid.name, frame)
        if n := self.grid.n_superseded:
            self.note(
                f"{n:,} answers were given again later by the same annotator. The latest counts."
            )
        return self.grid

    def _latest(self) -> list[tuple[int, Response]]:
        latest: dict[object, tuple[int, Response]] = {}
        for at, (item, response) in enumerate(self._responses):
            key: object = at
            if response.when is not None:
                own = self._items[item]
                asked = tuple(response.answers) if response.is_partial else ()
                identity = item if own[COUNTER] is None else repr(own)
                key = (identity, response.role, str(response.annotator), asked)
            if key in latest:
                self.grid.n_superseded += 1
            if key not in latest or _precedence(response) >= _precedence(latest[key][1]):
                latest[key] = item, response
        return list(latest.values())


def are_choices(cells: list[str]) -> bool:
    """As opposed to free text, where an export does not give a question's type."""
    distinct = set(cells)
    is_short = all(len(cell) <= _LONGEST_CHOICE or cell[0] == "[" for cell in distinct)
    is_closed = len(distinct) <= 0.8 * len(cells) or all(len(c.split()) < 3 for c in distinct)
    return bool(cells) and is_short and is_closed


def _precedence(response: Response) -> tuple[bool, str]:
    return response.status == 0, str(response.when)
