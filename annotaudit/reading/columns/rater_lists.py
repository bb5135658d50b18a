"""A cell that lists several people's ratings gives a rater each."""

import re
from dataclasses import replace

import polars as pl

from annotaudit.errors import AnnotauditError
from annotaudit.reading import names
from annotaudit.reading.columns.layout import AnswerColumn, Layout
from annotaudit.reading.columns.named_roles import model_of_run
from annotaudit.reading.columns.nested import nested_names
from annotaudit.spelling import fold, quoted
from annotaudit.study import Study

_MOST_RATERS = 1_000
_LISTED = r"""'[^']*'|"(?:[^"\\]|\\.)*"|[^\s,\[\]()'"]+"""
_DECIMAL = re.compile(r"\s*\d+(.\d+)?\s*")
_NO_RATING = ["null", "None", "nan", "NaN", ""]


def split_rater_lists(layout: Layout, study: Study) -> list[str]:
    notes, answers = [], []
    for answer in layout.answers:
        is_run = model_of_run(study, answer.annotator) is not None
        cells = layout.grid.sample(answer.column, 300)
        if answer.role != "llm" and any(re.match(r"""\[?\s*\{\s*["']""", c) for c in cells[:20]):
            _refuse_records(layout, answer)
        parts = None if study.multi_label else _parts(layout, answer, cells, is_run=is_run)
        if parts is None:
            answers.append(answer)
            continue
        if answer.role == "gold":
            raise AnnotauditError(
                f"{layout.grid.name}: column '{answer.column}' lists several ratings to a cell, "
                f"and a gold label is one. Pass it as --human {quoted(answer.column)}."
            )
        n_raters = min(int(parts.list.len().max() or 0), _MOST_RATERS)  # type: ignore[arg-type]
        for at in range(n_raters):
            column = f"{answer.column}.{at}"
            rating = parts.list.get(at, null_on_oob=True).alias(column)
            layout.grid.add(rating)
            answers.append(replace(answer, column=column, annotator=f"{answer.annotator}.{at}"))
        layout.aside.append(answer.column)
        notes.append(
            f"{layout.grid.name}: read the lists in '{answer.column}' as {n_raters:,} annotators, "
            "by position. If a list is one answer of several labels, pass --multi-label."
        )
    layout.answers = answers
    return notes


def _parts(
    layout: Layout, answer: AnswerColumn, cells: list[str], *, is_run: bool
) -> pl.Series | None:
    """A set of labels names none twice, and several raters often do."""
    is_a_list = any(re.fullmatch(r"[\[(][^{}\[\]]*[\])]", cell.strip()) for cell in cells)
    marks = [None] if is_a_list else [] if answer.role == "llm" and not is_run else [*"|;,/ "]
    for mark in marks:
        if mark and not any(mark in cell for cell in cells):
            continue
        lists = [[fold(p) for p in own if p] for own in _split(pl.Series(cells), mark)]
        n_repeating = sum(len(set(own)) < len(own) for own in lists)
        is_decimal = mark in (",", "/") and all(map(_DECIMAL.fullmatch, cells))
        are_few = len({part for own in lists for part in own}) <= 50
        if mark:
            are_raters = n_repeating > 0.2 * len(lists) and are_few and not is_decimal
        else:
            are_raters = n_repeating > 0 or (is_run and max(map(len, lists)) > 1)
        if are_raters:
            return _split(layout.grid.text(answer.column), mark)
    return None


def _split(cells: pl.Series, mark: str | None) -> pl.Series:
    element = pl.element()
    if mark:
        return cells.str.split(mark).list.eval(element.str.strip_chars())
    # Quoted as JSON, Python or numpy quote it. A list of one was read as its element.
    is_escaped = element.str.starts_with('"') & element.str.contains("\\", literal=True)
    bare = element.str.strip_chars().replace(_NO_RATING, None).str.strip_chars("'\"")
    rating = pl.when(is_escaped).then(element.str.json_path_match("$")).otherwise(bare)
    lists = cells.str.extract_all(_LISTED).list.eval(rating)
    return lists.zip_with(cells.str.contains(r"^\s*[\[(]"), cells.reshape((-1, 1)).arr.to_list())


def _refuse_records(layout: Layout, answer: AnswerColumn) -> None:
    fields = [name for name in nested_names(layout.grid) if name.startswith(f"{answer.column}.")]
    who = [name for name in fields if names.annotator_rank(name.rpartition(".")[2]) is not None]
    labels = [name for name in fields if names.answer_rank(name.rpartition(".")[2]) is not None]
    if not fields or (answer.role == "gold" and not labels):
        return
    fix = f"--{answer.role} {quoted(labels[0] if labels else f'{answer.column}.*')}"
    if who and labels:
        people = f"--{answer.role} '*'"
        fix = f"--annotator {quoted(who[0])} --label {quoted(labels[0])} {people}"
    raise AnnotauditError(
        f"{layout.grid.name}: column '{answer.column}' holds records, not labels. In its place, "
        f"name their fields, as in: {fix}"
    )
