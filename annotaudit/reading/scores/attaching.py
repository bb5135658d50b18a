"""Join scores to a dataset's items, and decide whose they are."""

import re
from dataclasses import replace
from pathlib import PurePath

import numpy as np
import polars as pl

from annotaudit.candidates import VOTE
from annotaudit.errors import AnnotauditError, did_you_mean, listed
from annotaudit.reading.answers import AnswerParser
from annotaudit.reading.answers.aliases import read_aliases
from annotaudit.reading.ids import clean_ids, loose_ids
from annotaudit.reading.labels.order import in_role_order
from annotaudit.reading.rows.tally import code_type
from annotaudit.reading.scores.tables import log_probabilities, score_columns, with_complement
from annotaudit.schema.provenance import LedgerEntry, ModelRun
from annotaudit.spelling import fold, name_key
from annotaudit.stats.arrays import Bools, Floats, Ints
from annotaudit.store import ScoreTable
from annotaudit.table import ITEM, UNPARSED, Answers, Dataset, Scores, TaskTable
from annotaudit.tabular import unguarded


def attach(dataset: Dataset, table: ScoreTable, task: str | None = None) -> Dataset:
    """The dataset with these scores added. `task` is worked out if it is not given."""
    tasks, notes = {own.name: own for own in dataset.tasks}, list(dataset.notes)
    targets = _targets(dataset, table, task, notes)
    n_matched = n_repeats = n_unscored = 0
    for target, frame, columns in targets:
        others = [column for column in score_columns(frame).values() if column not in columns]
        # In the data, score_total is no label's. In a score file, any other column is a label's.
        others = others if table.neighbours is None and len(dataset.tasks) == 1 else []
        values, censored = log_probabilities(table.source, frame, columns + others)
        rows, kept, n_found = _align(
            table, target, frame["item"], values, np.asarray(~censored.all(1))
        )
        n_matched, n_repeats = n_matched + len(rows), n_repeats + n_found - len(rows)
        n_unscored += int(censored.all(axis=1).sum()) if table.neighbours is None else 0
        if len(rows):
            tasks[target.name] = _with_scores(
                target, table, rows, values[kept], censored[kept], notes
            )
    if targets and not n_matched and table.neighbours is None:
        ids = targets[0][0].items[ITEM].head(3)
        raise AnnotauditError(
            f"{table.source} and the data have no id in common: the scores have "
            f"{listed(table.frame['item'].head(3))}, and the data has {listed(ids)}. "
            "Score the same file, with the same --id."
        )
    if n_unscored:
        notes.append(f"{table.source}: {n_unscored:,} rows have no score for any label.")
    entries = []
    if table.paths:
        n_read = table.frame.height
        entries.append(
            LedgerEntry(
                file=table.source,
                format="scores",
                n_read=n_read,
                n_matched=n_matched,
                n_unmatched=n_read - n_matched - n_repeats - n_unscored,
                n_duplicated=n_repeats,
                n_merged=0,
                n_empty=n_unscored,
            )
        )
    return replace(
        dataset,
        tasks=tuple(tasks.values()),
        notes=tuple(notes),
        paths=(*dataset.paths, *table.paths),
        ledger=(*dataset.ledger, *entries),
    )


def _targets(
    dataset: Dataset, table: ScoreTable, name: str | None, notes: list[str]
) -> list[tuple[TaskTable, pl.DataFrame, list[str]]]:
    """Each task that the scores are for, with its rows and a column per label."""
    tasks = [task for task in dataset.tasks if name is None or task.name == name]
    if not tasks:
        hint = did_you_mean(name or "", [task.name for task in dataset.tasks])
        raise AnnotauditError(f"The data has no task '{name}' for {table.source}.{hint}")
    aliases, found, lacking = read_aliases(dataset.study), [], []
    is_one_task = len(tasks) == 1 and (
        "task" not in table.frame or table.frame["task"].n_unique() == 1
    )
    for task in tasks:
        is_pooled = len(dataset.tasks) == 1 and not table.for_task(task.name).height
        frame = (
            table.frame
            if is_pooled and (is_one_task or task.name == "label")
            else table.for_task(task.name)
        )
        parser = AnswerParser(task.labels, aliases)
        by_code = {parser.match(label): column for label, column in score_columns(frame).items()}
        if len(task.labels) == 2 and len(score_columns(frame)) == 1 and None not in by_code:
            frame = with_complement(table.source, frame, task.labels[0 in by_code])
            by_code = {parser.match(own): column for own, column in score_columns(frame).items()}
        absent = [label for code, label in enumerate(task.labels) if code not in by_code]
        if not absent:
            found.append((task, frame, [by_code[code] for code in range(len(task.labels))]))
        elif frame.height:
            lacking.append((len(absent) - len(task.labels), task.name, absent))
    if lacking and (not found or "task" in table.frame):
        n_covered, task_name, absent = min(lacking)
        problem = (
            f"{table.source} has no score for {listed(absent)} of task '{task_name}'; it has "
            f"{listed(score_columns(table.frame).values())}"
        )
        if table.neighbours is None:
            raise AnnotauditError(f"{problem}. Score every label, or map the names with --alias.")
        notes += [f"{problem}. Those columns were not used."] if n_covered else []
    if not found and table.neighbours is None:
        raise AnnotauditError(
            f"{table.source} is for the tasks {listed(table.frame['task'].unique().sort())}, but "
            f"the data has {listed(task.name for task in tasks)}. Score the same file and tasks."
        )
    return found if len(found) < 2 or "task" in table.frame else _unambiguous(table, found)


def _unambiguous(
    table: ScoreTable, found: list[tuple[TaskTable, pl.DataFrame, list[str]]]
) -> list[tuple[TaskTable, pl.DataFrame, list[str]]]:
    """With no task column, each row must fit one task: by its id, its labels or the file's name."""
    most = max(len(columns) for *_, columns in found)
    named = [entry for entry in found if name_key(entry[0].name) in name_key(table.stem)]
    for choice in (found, [entry for entry in found if len(entry[2]) == most], named):
        ids = pl.concat([task.items[ITEM] for task, *_ in choice or found]).cast(pl.String)
        if (
            choice
            and not ids.filter(ids.is_in(table.frame["item"].cast(pl.String).implode()))
            .is_duplicated()
            .any()
        ):
            return choice
    raise AnnotauditError(
        f"The labels in {table.source} fit the tasks {listed(task.name for task, *_ in found)}. "
        "Add a 'task' column to it, or put the task's name in the file's name."
    )


def _align(
    table: ScoreTable, task: TaskTable, ids: pl.Series, values: Floats, is_scored: Bools
) -> tuple[Ints, Ints, int]:
    """The scored items, ascending; the score row of each; and how many rows found an item."""
    own, theirs = task.items[ITEM].cast(pl.String), clean_ids(ids.cast(pl.String))

    def matches(items: pl.Series, scored: pl.Series) -> pl.DataFrame:
        left = scored.alias("id").to_frame().with_row_index("score").filter(pl.Series(is_scored))
        return left.join(items.alias("id").to_frame().with_row_index("row"), on="id").sort("row")

    pairs = matches(own, theirs)
    if theirs.str.starts_with("'").any():  # as a CSV file has an id such as =1+1
        pairs = max(matches(own, unguarded(theirs)), pairs, key=len)
    if pairs.height < min(is_scored.sum(), len(own)):
        loose_own, loose_theirs = loose_ids(own), loose_ids(theirs)
        if loose_own.n_unique() == len(own) and loose_theirs.n_unique() == theirs.n_unique():
            pairs = matches(loose_own, loose_theirs)
    rows, kept = pairs["row"].to_numpy().astype(np.int64), pairs["score"].to_numpy()
    is_repeat = np.r_[False, rows[1:] == rows[:-1]][: len(rows)]
    repeats = np.flatnonzero(is_repeat)
    differs = ~np.isclose(values[kept[repeats]], values[kept[repeats - 1]]).all(axis=1)
    if differs.any():
        raise AnnotauditError(
            f"{table.source}: duplicate id '{own[int(rows[repeats[differs][0]])]}' has different "
            "scores. Keep one row per item and task, and one file per model."
        )
    return rows[~is_repeat], kept[~is_repeat], len(rows)


def _with_scores(
    task: TaskTable,
    table: ScoreTable,
    rows: Ints,
    values: Floats,
    censored: Bools,
    notes: list[str],
) -> TaskTable:
    run = next((run for run in table.runs if fold(run.task) == fold(task.name)), None)
    run = run or (table.runs[0] if table.runs else None)
    name, is_stored = _owner(task, table, run)
    annotators, n_labels = task.annotators, len(task.labels)
    if not is_stored:
        best = np.where(censored, -np.inf, values).argmax(axis=1)
        codes: Ints = np.where(best < n_labels, best, UNPARSED).astype(code_type(n_labels))
        is_whole = len(rows) == task.n_items
        votes = is_whole or not _stored_llms(task)
        raw = pl.Series([*task.labels, None], dtype=pl.Categorical).gather(
            np.minimum(best, n_labels)
        )
        new = Answers(name, "llm", codes, None if is_whole else rows, raw, votes)
        annotators = in_role_order([*(a for a in annotators if a.name != name), new])
    whose = (
        f"{name}'s"
        if is_stored
        else f"those of a new annotator, {name}, whose labels are their argmax"
    )
    of_task = "" if task.name == "label" else f" of task '{task.name}'"
    notes.append(f"Took {table.source} on {len(rows):,} items{of_task} as {whose}.")
    run = run and run.model_copy(update={"annotator": name, "task": task.name})
    flags = censored[:, :n_labels] if censored[:, :n_labels].any() else None
    scores = Scores(name, rows, np.ascontiguousarray(values[:, :n_labels]), flags, is_stored, run)
    kept = [earlier for earlier in task.scores if earlier.annotator != name]
    return replace(
        task,
        annotators=annotators,
        scores=tuple(sorted([*kept, scores], key=lambda s: s.annotator)),
    )


def _stored_llms(task: TaskTable) -> list[str]:
    derived = {scores.annotator for scores in task.scores if not scores.has_stored_labels}
    return [answers.name for answers in task.with_role("llm") if answers.name not in derived]


def _owner(task: TaskTable, table: ScoreTable, run: ModelRun | None) -> tuple[str, bool]:
    """The scores' annotator, and whether it has stored labels."""
    stored = _stored_llms(task)
    if table.annotator:
        name = next(
            (n for n in stored if name_key(n) == name_key(table.annotator)), table.annotator
        )
        if name == VOTE or any(a.name == name and a.role != "llm" for a in task.annotators):
            raise AnnotauditError(
                f"'{name}' is not an LLM, so it cannot have scores. Use another name."
            )
        return name, name in stored
    model = PurePath(run.model).name if run and run.model else table.stem
    free = [name for name in stored if all(s.annotator != name for s in task.scores)]
    beside = [name for name in table.neighbours or () if name in stored]
    matching = [name for name in stored if _letters(name) == _letters(model)]
    for names in (beside, matching, free if len(stored) == 1 else []):
        if len(names) == 1:
            return names[0], True
    taken = {VOTE, *(answers.name for answers in task.annotators)}
    name = model if model not in taken else table.stem if run and table.paths else model
    while name in taken:
        name += " (scores)"
    return name, False


def _letters(name: str) -> str:
    """llm_flan_t5_small is flan-t5-small, and gpt.scores is gpt."""
    return re.sub(
        r"^(llm|model|pred|scores?)[\W_]|[\W_](label|pred|scores?)$|[\W_]", "", fold(name)
    )
