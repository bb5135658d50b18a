"""Whose labels a sheet's columns hold, and which of them are for the person at the page."""

from collections.abc import Sequence

import polars as pl

from annotaudit.errors import AnnotauditError
from annotaudit.labelling import sheet_columns as layout
from annotaudit.reading.grid import Grid
from annotaudit.reading.names import describes_an_answer
from annotaudit.spelling import name_key

_LONGEST_NAME = 40


def person_called(name: str | None, purpose: str, tasks: Sequence[str]) -> str:
    """The person's column, less any task."""
    unnamed = _unnamed(purpose)
    if name is None:
        return unnamed
    prefix = unnamed.split("_")[0]
    person = f"{prefix}_{name_key(str(name)).strip('_').removeprefix(f'{prefix}_')}"
    if not str(name).isprintable() or not 0 < len(person) - len(prefix) - 1 <= _LONGEST_NAME:
        raise AnnotauditError(f"--as cannot be {name!r}. Give a short name, such as --as ana.")
    if (
        person == layout.SETTLED
        or describes_an_answer(person.rstrip("0123456789"))
        or layout.person_and_task(person, tasks)[1]
    ):
        raise AnnotauditError(
            f"--as {name} would make the column '{person}', which a sheet reads as something "
            "other than a person. Choose another name."
        )
    return person


def short_name(person: str) -> str:
    name = person.partition("_")[2] if person.startswith(layout.LABEL_PREFIXES) else person
    return f"person {name or 1}" if not name or name.isdigit() else name.replace("_", " ")


def people_in(rows: pl.DataFrame, tasks: Sequence[str]) -> dict[str, dict[str, str]]:
    """Each person's columns by task, or under "" where a row has one question."""
    people: dict[str, dict[str, str]] = {}
    for column in layout.answer_columns(rows.columns):
        person, task = layout.person_and_task(column, tasks)
        is_asked = task in tasks if task else not describes_an_answer(column)
        if is_asked and name_key(column).startswith(layout.LABEL_PREFIXES):
            people.setdefault(name_key(person), {})[task or ""] = column
    return people


def with_person(
    sheet: Grid, tasks: Sequence[str], person: str, purpose: str, may_lead: bool
) -> tuple[pl.DataFrame, str]:
    """The sheet with columns for this person, and the first person, who gets every item.

    A newcomer takes over an unnamed person's blank columns, or else gets new ones. With
    `may_lead`, nobody is known to have started on the sheet, so those may be the first's.
    """
    rows, file = sheet.frame, sheet.name
    people, unnamed = people_in(rows, tasks), _unnamed(purpose)
    named = (one for one in people if one not in (layout.PEOPLE[1], layout.SETTLED))
    first = unnamed if unnamed in people else next(named, None)
    if first is None or (len(tasks) > 1 and layout.TASK not in rows and "" in people[first]):
        raise AnnotauditError(
            f"{file} has no column such as '{unnamed}' for each of these tasks. Give its columns "
            "their names back and pass the options that it was drawn with, or choose another -o."
        )
    if person in people:
        return rows, first
    if person == unnamed:
        raise AnnotauditError(
            f"{file} was started by {short_name(first)}. Say who you are with --as NAME."
        )
    free = [unnamed] * may_lead + [layout.PEOPLE[1]] if person != layout.SETTLED else []
    used = {one for one, own in people.items() if any(rows[name].count() for name in own.values())}
    taken = next((one for one in free if one in people and one not in used), None)
    own = {task: f"{person}_{task}" if task else person for task in people[first]}
    if taken:
        rows = rows.rename({name: own[task] for task, name in people[taken].items() if task in own})
    new = (pl.lit(None, pl.String).alias(name) for name in own.values() if name not in rows)
    return rows.with_columns(new), person if taken == first else first


def _unnamed(purpose: str) -> str:
    return layout.REVIEW if purpose == layout.REVIEW else layout.PEOPLE[0]
