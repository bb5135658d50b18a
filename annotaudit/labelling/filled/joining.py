"""Join filled sheets to the data that they were drawn from."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from annotaudit.checks.reference.circular import without_copied_reference
from annotaudit.errors import AnnotauditError, listed
from annotaudit.labelling.filled.annotators import (
    inferred_again,
    relabelled,
    sheet_annotators,
    with_people,
    with_second_looks,
)
from annotaudit.labelling.filled.cells import MARKED_SKIP, Cell, SheetReader
from annotaudit.labelling.filled.designs import Filled, find_designs, with_designs
from annotaudit.labelling.filled.removals import refuse_thinned_samples
from annotaudit.labelling.filled.rounds import with_rounds
from annotaudit.labelling.sheet_columns import PEOPLE, REVIEW, ROW, SPREADSHEETS
from annotaudit.reading.answers.aliases import read_aliases
from annotaudit.reading.columns.named_roles import NamedRoles
from annotaudit.reading.dataset import build_dataset
from annotaudit.reading.grid import ANNOTATOR, Grid
from annotaudit.reading.labels.mismatch import model_only_finding
from annotaudit.reading.names import annotator_rank
from annotaudit.schema.provenance import LedgerEntry
from annotaudit.study import Study
from annotaudit.table import UNLABELLABLE, Answers, Dataset

# Repeated texts are unlike the others, so leaving many of them out would bias the estimates.
_MOST_AMBIGUOUS = 0.05


def join_sheets(
    others: list[Grid],
    sheets: list[Grid],
    study: Study,
    paths: Sequence[Path],
    designs: Sequence[Path],
    keep_labels: bool,
) -> Dataset:
    """The dataset with the samples' labels and designs, and the reviews."""
    dataset, aliases = _without_sheets(others, sheets, study, paths), read_aliases(study)
    readers = [SheetReader(sheet, dataset) for sheet in sheets]
    cells, lost = list[Cell](), list[Cell]()
    for reader in readers:
        own = reader.filled_cells()
        reader.refuse_changed_texts()
        dataset = _with_account(dataset, reader.sheet, own, is_alone=len(sheets) == 1)
        cells += [cell for cell in own if cell.row is not None]
        lost += [cell for cell in own if cell.row is None and not cell.is_ambiguous]
    sampled = [cell for cell in cells if cell.purpose != REVIEW]
    sampled += [cell for reader in readers for cell in reader.marked_skips()]
    filled = dict(_filled_draws(sampled, {reader.sheet.name: reader for reader in readers}))
    wanted = {code[1] for reader in readers for code in reader.codes if code[1]}
    found = find_designs(dataset, wanted, designs)
    refuse_thinned_samples(dataset, found, lost)
    loop = {name: one for name, (_, one) in found.items() if name in wanted and one.goal}
    # In those rounds a person cannot tell a review from a sample, and may add a class in either.
    telling = [cell for cell in cells if cell.purpose == REVIEW and cell.design_id in loop]
    dataset = _with_classes(dataset, [*sampled, *telling], aliases, keep_labels)
    dataset = with_designs(_with_samples(dataset, sampled, aliases), filled, found)
    tasks, notes = [], list(dataset.notes)
    for task in dataset.tasks:
        own = [cell for cell in cells if cell.purpose == REVIEW and cell.task == task.name]
        tasks.append(replace(task, reviews=tuple(sheet_annotators(task, own, aliases))))
        notes += _unread(tasks[-1].reviews, task.labels)
    dataset = replace(dataset, tasks=tuple(tasks), notes=tuple(notes))
    return with_rounds(dataset, readers, [*cells, *sampled], [*loop.values()])


def _filled_draws(
    cells: Sequence[Cell], readers: Mapping[str, SheetReader]
) -> Iterator[tuple[tuple[str, str], Filled]]:
    """By task and design id."""
    drawn = [cell for cell in cells if cell.purpose == "sample" and cell.design_id]
    for key in dict.fromkeys((cell.task, cell.design_id) for cell in drawn):
        own = [cell for cell in drawn if (cell.task, cell.design_id) == key]
        in_order = partial(readers[own[0].file].drawn_rows, *key)
        yield key, Filled(own[-1].file, np.array([cell.row for cell in own]), in_order)


def _without_sheets(
    others: list[Grid], sheets: list[Grid], study: Study, paths: Sequence[Path]
) -> Dataset:
    if not others:
        raise AnnotauditError(
            f"{sheets[0].name} is a sheet from `annotaudit sample`, which holds only the chosen "
            "items. Pass the whole dataset too, as in: annotaudit audit labels.csv sheet.csv"
        )
    dataset = build_dataset(others, without_sheet_names(study, sheets, others), paths)
    dataset = without_copied_reference(dataset)
    named = {
        "human": tuple(dict.fromkeys((*study.human, *dataset.study.human))),
        "gold": study.gold or dataset.study.gold,
    }
    return replace(dataset, study=dataset.study.model_copy(update=named))


def _with_account(dataset: Dataset, sheet: Grid, cells: Sequence[Cell], is_alone: bool) -> Dataset:
    """Count what became of the sheet's rows."""
    labelled = {cell.line for cell in cells}
    matched = {cell.line for cell in cells if cell.row is not None}
    n_ambiguous = len({cell.line for cell in cells if cell.is_ambiguous})
    if n_ambiguous > _MOST_AMBIGUOUS * len(labelled):
        raise AnnotauditError(
            f"{n_ambiguous:,} labelled rows of {sheet.name} cannot be matched to their items: the "
            "data has no ids, several items have the same text, and the row numbers have changed "
            "since the draw. Pass the data with the rows and order that it had then, and keep the "
            f"sheet's '{ROW}' column as it was. For later sheets, give the data an id column."
        )
    if labelled and not matched:
        raise AnnotauditError(
            f"No labelled row of {sheet.name} is an item of the data, whose tasks are "
            f"{listed(task.name for task in dataset.tasks)}. Pass the files, --id and --text that "
            "the sheet was drawn with."
        )
    n_blank, n_lost = sheet.height - len(labelled), len(labelled - matched)
    note = f"{sheet.name}: {len(matched):,} rows have labels"
    note += f", and {n_blank:,} are still blank." if n_blank else "."
    if n_lost > n_ambiguous:
        note += f" {n_lost - n_ambiguous:,} more were left out, as the data has no such item."
    if n_ambiguous:
        note += (
            f" {n_ambiguous:,} more were left out, as several items have their text and the "
            "data's rows have moved since the draw."
        )
    if any(cell.purpose == REVIEW for cell in cells):
        note += " They count for `export` and --train-on final, and in no estimate of an LLM."
    entry = LedgerEntry(
        file=sheet.name,
        format=sheet.format,
        n_read=sheet.height + sheet.n_empty + sheet.n_superseded,
        n_matched=len(matched),
        n_unmatched=n_lost,
        n_duplicated=0,
        n_merged=sheet.n_superseded,
        n_empty=sheet.n_empty + n_blank,
        is_open_sample=is_alone and n_blank > 0 and _is_first_persons(sheet, cells),
    )
    notes = (*dataset.notes, *sheet.notes, note)
    return replace(dataset, ledger=(*dataset.ledger, entry), notes=notes)


def _is_first_persons(sheet: Grid, cells: Sequence[Cell]) -> bool:
    """Whether the page can write it, and nobody but the unnamed first person has."""
    has_column = any(column.startswith(PEOPLE[0]) for column in sheet.columns)
    is_table = sheet.name.lower().endswith(SPREADSHEETS)
    return is_table and has_column and all(cell.person == PEOPLE[0] for cell in cells)


def _with_classes(
    dataset: Dataset, cells: Sequence[Cell], aliases: Mapping[str, str], keep_labels: bool
) -> Dataset:
    tasks, notes = [], list(dataset.notes)
    for task in dataset.tasks:
        own = [cell for cell in cells if cell.task == task.name]
        if known := own and inferred_again(task, own, dataset.study, aliases, keep_labels):
            if known.labels != task.labels:
                notes.append(f"With the sheet, the labels are {listed(known.labels)}.")
            task = replace(relabelled(task, known), inference=model_only_finding(task.name, known))
        tasks.append(task)
    return replace(dataset, tasks=tuple(tasks), notes=tuple(notes))


def _with_samples(dataset: Dataset, cells: Sequence[Cell], aliases: Mapping[str, str]) -> Dataset:
    tasks, notes = [], list(dataset.notes)
    for task in dataset.tasks:
        if own := [cell for cell in cells if cell.task == task.name]:
            people = sheet_annotators(task, with_second_looks(task, own, aliases), aliases)
            notes += _unread(people, task.labels)
            if task.with_role("gold"):
                notes.append("The sheet's labels count as gold where an item has no gold label.")
            task = with_people(task, people, dataset.study.gold)
        tasks.append(task)
    return replace(dataset, tasks=tuple(tasks), notes=tuple(dict.fromkeys(notes)))


def _unread(people: Sequence[Answers], labels: Sequence[str]) -> Iterator[str]:
    raws = (
        one.raw.filter((one.codes < 0) & (one.codes != UNLABELLABLE))
        for one in people
        if one.raw is not None
    )
    if unread := Counter(raw for column in raws for raw in column if raw != MARKED_SKIP):
        values = listed(sorted(unread, key=lambda raw: (-unread[raw], raw)), 8)
        cells = (
            f"{unread.total():,} cells of the sheet, such as {values}, were not used, and count "
            "as skips: they are"
            if unread.total() > 1
            else f"1 cell of the sheet, {values}, was not used, and counts as a skip: it is"
        )
        yield (
            f"{cells} none of the labels {listed(labels, 8)}. Correct a typo, or map it with "
            "--alias RAW=LABEL. If a value is a real class, list every class with --labels."
        )


def without_sheet_names(study: Study, sheets: Sequence[Grid], others: Sequence[Grid]) -> Study:
    """The study for reading `others`, where a name that only the sheets have would be an error."""
    if not study.human and not study.gold:
        return study
    inside, outside = {*_names(sheets, study), *PEOPLE}, set(_names(others, study))

    def stays(pattern: str) -> bool:
        column = (study.columns or "{annotator}").replace("{task}", "*")
        named = NamedRoles(Study(human=[pattern, column.replace("{annotator}", pattern)]))
        return any(map(named.matching, outside)) or not any(map(named.matching, inside))

    gold = study.gold if study.gold and stays(study.gold) else None
    return study.model_copy(update={"human": tuple(filter(stays, study.human)), "gold": gold})


def _names(sheets: Sequence[Grid], study: Study) -> Iterator[str]:
    for sheet in sheets:
        yield from sheet.columns
        for column in sheet.cells.columns:
            if column in (ANNOTATOR, study.annotator) or annotator_rank(column) is not None:
                yield from sheet.text(column).drop_nulls().unique()
