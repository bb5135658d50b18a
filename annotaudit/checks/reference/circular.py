"""An exported file holds the models' labels and people's in one column, which is no reference."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from annotaudit.findings import CIRCULAR_REFERENCE
from annotaudit.phrases import count
from annotaudit.schema.base import LABEL_SOURCES
from annotaudit.spelling import name_key
from annotaudit.stats.arrays import Bools, Ints
from annotaudit.study.study import Study
from annotaudit.table import Answers, Dataset, TaskTable
from annotaudit.tabular import KEPT_COLUMNS

_SOURCE = re.compile(r"(.*_)?source")
_EXPORTED_TOO = {"original_label", "needs_review", "review_reason"}
_FEWEST_COPIED = 20


def without_copied_reference(dataset: Dataset) -> Dataset:
    """Each task without the reference labels that an export copied from, or into, the LLMs'."""
    tasks, findings = [], list(dataset.findings)
    for task in dataset.tasks:
        copied = _copied(task)
        n_copied = sum(int(rows.sum()) for rows in copied.values())
        if n_copied or _is_split_by_source(task, dataset.study):
            annotators = [
                one.without(copied[one.name]) if one.name in copied else one
                for one in task.annotators
            ]
            task = replace(task, annotators=tuple(annotators))
            n_kept = sum(int((a.codes >= 0).sum()) for a in annotators if a.name in copied)
            items = count(n_copied or task.n_items, "item")
            case = "people" if n_kept else None
            findings.append(
                CIRCULAR_REFERENCE.on(task.name, "export", case, items=items, n_kept=n_kept)
            )
        tasks.append(task)
    return replace(dataset, tasks=tuple(tasks), findings=tuple(findings))


def exported_since(task: TaskTable, checked: Bools) -> set[str]:
    """The columns of an export made after these rows were checked. They cannot have chosen them."""
    items, found = task.items, set[str]()
    raters = {name_key(one.name) for one in task.annotators if one.role != "llm"}
    for match in filter(None, map(_SOURCE.fullmatch, items.columns)):
        own = {name: (match[1] or "") + name for name in KEPT_COLUMNS}
        # An exported label also holds the reviewed rows, which are no sample.
        if own["confidence"] in items and name_key(own["label"]) not in raters:
            was_checked = items[own["source"]].eq_missing("human")
            if own["review_reason"] in items:
                was_checked |= items[own["review_reason"]].eq_missing("people-disagree")
            found |= {*own.values()} if was_checked.to_numpy()[checked].all() else set()
    return found


def _copied(task: TaskTable) -> dict[str, Bools]:
    """By reference annotator, the items on which its label is the copy or the original."""
    names = {name_key(name) for name in (*task.items.columns, *(a.name for a in task.annotators))}
    llms, copied = task.with_role("llm"), {}
    for prefix, source in _sources(task, names):
        is_export = bool(names & {*_EXPORTED_TOO, f"{prefix}confidence"})
        exported = {"label", f"{prefix}label"} if is_export else set()
        is_audited = any(name_key(llm.name) in exported for llm in llms)
        by_people, by_model = source == "human", np.isin(source, ("model", "vote"))
        for answers in (one for one in task.annotators if one.role != "llm"):
            codes, key = answers.dense(task.n_items), name_key(answers.name)
            given = codes >= 0
            if key == "original_label":
                copied[answers.name] = given
            elif key in exported or any(_repeats(codes, llm, given & by_model) for llm in llms):
                copied[answers.name] = given & ~by_people
            # A new sample falls on people's rows only now and then, and is no copy there.
            elif is_audited and (given & by_people).sum() > given.sum() / 2:
                copied[answers.name] = given & by_people
    return copied


def _sources(task: TaskTable, names: set[str]) -> Iterator[tuple[str, Any]]:
    """The columns that say where each exported label came from, with their names' prefixes."""
    found = False
    for column in task.items.columns:
        match = _SOURCE.fullmatch(name_key(column))
        if match and match[1] in (None, "final_", f"{name_key(task.name)}_"):
            values = task.items.column(column).map(_tidied)
            are_sources = (own.drop_nulls().is_in([*LABEL_SOURCES, ""]) for own in values.blocks())
            if all(map(pl.Series.all, are_sources)) and values.whole().count():
                found = True
                yield match[1] or "", values.whole().fill_null("").to_numpy()
    if not found and len(names & _EXPORTED_TOO) > 1:
        yield "", np.full(task.n_items, "")


def _tidied(cells: pl.Series) -> pl.Series:
    return cells.str.strip_chars().str.to_lowercase()


def _repeats(codes: Ints, llm: Answers, rows: Bools) -> bool:
    """Under any name, an exported column is the model's on every row that says so."""
    return bool(rows.sum() >= _FEWEST_COPIED and (llm.dense(len(codes)) == codes)[rows].all())


def _is_split_by_source(task: TaskTable, study: Study) -> bool:
    """Read as a long table, an export has the annotators 'model' and 'human'."""
    is_export = len(_EXPORTED_TOO.intersection(map(name_key, task.items.columns))) > 1
    return is_export and name_key(study.annotator or "") == "source"
