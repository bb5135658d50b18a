"""Roles when the user names no annotator. Where a guess could decide the verdict wrongly, ask."""

import re
from collections import Counter
from typing import Any

from annotaudit.reading.answers import AnswerParser
from annotaudit.reading.answers.extraction import serves_every_task
from annotaudit.reading.answers.failures import failure_columns, field_kind
from annotaudit.reading.columns import names
from annotaudit.reading.columns.layout import AnswerColumn, Layout
from annotaudit.reading.columns.named_roles import annotator_names, file_answer_column, stated_roles
from annotaudit.reading.columns.pattern import guess_pattern, split_columns
from annotaudit.reading.columns.task_columns import assign_task_columns
from annotaudit.reading.columns.unclear import (
    are_labels,
    drop_systems,
    holds_tasks,
    refuse_copies,
    refuse_measures,
    roles_in,
    unclear,
)
from annotaudit.reading.grid import QUESTION, Role
from annotaudit.spelling import as_number, commonest_spellings, fold, in_order, words
from annotaudit.study import Study

_FINAL_LABEL = (["label"], ["labels"], ["final"], ["final", "label"], ["target"], ["y"])
_RAW_WORDS = {"raw", "response", "output", "completion", "text", "reply"}
_CHECK_WORDS = {"correct", "wrong", "valid", "refused", "length", "len"}
_LABEL_WORDS = {"label", "parsed", "clean", "pred", "prediction"}
_FLAGS = {"true", "false", "yes", "no"}


def guess_roles(layouts: list[Layout], study: Study) -> tuple[dict[str, Any], list[str]]:
    """Fill in each layout's annotators. Returns the study keys that say the same, and notes."""
    tables = [layout for layout in layouts if not layout.grid.is_export]
    stated = {id(layout): _by_name(layout, study, is_long=layout.is_long) for layout in tables}
    every = sorted({c for layout in tables if not layout.is_long for c in stated[id(layout)]})
    if serves_every_task(study):  # an LLM's column is then no one task's
        every = [column for column in every if names.column_role(column) != "llm"]
    pattern = study.columns or (
        None
        if any(layout.task for layout in layouts)
        else guess_pattern(every, 2 - serves_every_task(study))
    )
    unknown_people = []
    for layout in layouts:
        if layout.is_long:
            unknown_people += _assign_long(layout)
        if layout in tables:
            _assign_wide(layout, stated[id(layout)], pattern, study, len(layouts) > 1)
    if "llm" not in roles_in(layouts):
        _assign_uploaded(layouts, study)
    unnamed = [own for own in tables if all(a.annotator == own.grid.stem for a in own.answers)]
    notes = [] if pattern or len(layouts) < 2 else assign_task_columns(unnamed, study, _by_stem)
    notes += drop_systems(layouts)
    if not pattern:
        _drop_misfits(layouts, study)
    roles = roles_in(layouts)
    refuse_measures(layouts, study)
    for layout, name in unknown_people:
        if "llm" not in roles and not study.model and not study.scores:
            raise unclear(layouts)
        layout.roles[name] = "human"
    _assign_unnamed(layouts, study, pattern)
    has_scores = study.scores or any(layout.scores for layout in layouts)
    has_labels = study.labels or any(task.labels for task in study.tasks)
    golds = {n for layout in layouts for n, role in layout.annotators.items() if role == "gold"}
    if len(golds) > 1 or not (roles_in(layouts) or has_scores or (study.model and has_labels)):
        raise unclear(layouts)
    refuse_copies(layouts)
    if not pattern and any(holds_tasks(layout) for layout in tables):
        raise unclear(layouts, "The columns are for several tasks. ")
    return _as_options(layouts) | {"columns": pattern}, notes


def _by_stem(stem: str) -> tuple[str, Role] | None:
    role = names.column_role(stem)
    return (stem, role) if role else None


def _by_name(layout: Layout, study: Study, *, is_long: bool) -> dict[str, Role]:
    roles = {}
    for column in layout.free_columns:
        role = names.column_role(column)
        if not role or names.describes_an_answer(column) or (is_long and role != "gold"):
            continue
        cells = layout.grid.sample(column)
        numbers = [as_number(cell) for cell in cells[:200]]
        is_measure = len(set(numbers)) > 5 and any(number and number % 1 for number in numbers)
        if is_measure and role == "llm" and study.threshold is None:
            layout.measures.append(column)
        elif (not is_measure or role == "llm") and (
            are_labels(cells) or not cells or role == "llm"
        ):
            roles[column] = role
    suspects = [column for column in roles if any(map(field_kind, words(column)))]
    flags = {flag for c in roles if roles[c] == "llm" for flag in failure_columns(c, suspects)}
    roles = {column: role for column, role in roles.items() if column not in flags}
    # Beside gpt or gpt_label, gpt_raw is the same answer again, and gpt_correct is about it.
    extra = _RAW_WORDS | _CHECK_WORDS
    stems = {c: (roles[c], set(words(c)) - extra - _LABEL_WORDS) for c in roles}
    parsed = [stems[column] for column in roles if not extra.intersection(words(column))]
    return {
        column: role
        for column, role in roles.items()
        if not (extra.intersection(words(column)) and stems[column] in parsed)
    }


def _assign_long(layout: Layout) -> list[tuple[Layout, str]]:
    """Returns the annotators whose role nothing tells."""
    column, stated = layout.annotator or "", stated_roles(layout)
    is_neutral = words(column)[:1] in (["annotator"], ["rater"], ["judge"], ["labeler"], ["coder"])
    default = names.column_role(layout.grid.stem) or (
        None if is_neutral else names.column_role(column)
    )
    unknown = []
    for name in annotator_names(layout.grid, column):
        role = (
            stated.get(name)
            or names.column_role(name)
            or ("human" if default == "gold" else default)
        )
        if role:
            layout.roles[name] = role
        else:
            unknown.append((layout, name))
    return unknown


def _assign_wide(
    layout: Layout, stated: dict[str, Role], pattern: str | None, study: Study, is_joined: bool
) -> None:
    if pattern:
        splits = split_columns(pattern, stated, lambda name: names.column_role(name) is not None)
        for column, (name, task) in splits.items():
            layout.answers.append(
                AnswerColumn(column, name, names.column_role(name) or stated[column], task)
            )
        shared = [c for c in stated if c not in splits and stated[c] == "llm"]
        layout.answers += [AnswerColumn(c, c, "llm") for c in shared if serves_every_task(study)]
        return
    own = file_answer_column(layout, study) if is_joined or study.label else None
    role = names.column_role(layout.grid.stem)
    if own and role and set(stated) <= {own}:
        layout.answers = [AnswerColumn(own, layout.grid.stem, role)]
    else:
        layout.answers = [AnswerColumn(column, column, role) for column, role in stated.items()]


def _assign_uploaded(layouts: list[Layout], study: Study) -> None:
    """A model's labels that were uploaded to a labelling tool with the items."""
    for layout in layouts:
        if layout.grid.is_export and layout.grid.frame[QUESTION].n_unique() == 1:
            columns = [
                c for c, role in _by_name(layout, study, is_long=False).items() if role == "llm"
            ]
            columns = [c for c in columns if _shares_labels(layout, c, _vocabulary([layout]))]
            layout.answers = [AnswerColumn(column, column, "llm") for column in columns]


def _drop_misfits(layouts: list[Layout], study: Study) -> None:
    """`model` may name the system being judged, `author` a writer, `model_output` the text."""
    says_where = study.answer_field or study.answer_pattern or study.threshold is not None
    for layout in layouts:
        for answer in list(layout.answers):
            cells = layout.grid.sample(answer.column, 100)[:200]
            is_sure = names.surely_names_an_annotator(answer.annotator)
            is_sure &= bool(says_where) or are_labels(cells)
            if is_sure and not (cells and all(names.column_role(c) == "llm" for c in set(cells))):
                continue
            vocabulary = _vocabulary(layouts, without=answer.column)
            parser = AnswerParser(sorted(vocabulary)[:1000])
            if vocabulary and sum(parser.parse(cell) >= 0 for cell in cells) < 0.3 * len(cells):
                layout.answers.remove(answer)


def _assign_unnamed(layouts: list[Layout], study: Study, pattern: str | None) -> None:
    """Columns whose names tell nothing, but which hold the same labels as the annotators'."""
    roles, vocabulary = roles_in(layouts), _vocabulary(layouts) | set(map(fold, study.labels))
    has_scores = bool(study.scores) or any(layout.scores for layout in layouts)
    has_llm = "llm" in roles or bool(study.model) or has_scores
    has_reference = bool(roles - {"llm"})
    unnamed = [
        (layout, column)
        for layout in layouts
        if not layout.is_long
        for column in layout.free_columns
        if not names.describes_an_answer(column)
        and names.id_rank(column) is None
        and not (has_llm and names.column_role(column) == "llm")  # gpt_raw is no person
        and (vocabulary or words(column) in _FINAL_LABEL or not has_scores)
        and _shares_labels(layout, column, vocabulary)
    ]
    if not unnamed or (has_llm and has_reference):
        return
    columns = sorted({column for _, column in unnamed})
    is_own_output = any(layout.scores and words(column) == ["label"] for layout, column in unnamed)
    if is_own_output and len(unnamed) == 1 and "llm" not in roles:
        return  # a score file's argmax
    finals = [column for column in columns if words(column) in _FINAL_LABEL]
    is_shared = (
        len(unnamed) > len(columns) and len({frozenset(t.grid.columns) for t in layouts}) > 1
    )
    if not has_llm or pattern or is_shared or len(finals) > 1:
        raise unclear(layouts)
    if not finals and (not roles or not all(_could_be_a_person(c, vocabulary) for c in columns)):
        raise unclear(layouts)
    for layout, column in unnamed:
        if column in finals or not finals:
            layout.answers.append(AnswerColumn(column, column, "gold" if finals else "human"))


def _could_be_a_person(column: str, vocabulary: set[str]) -> bool:
    # With yes/no or numbers for labels, any flag such as `verified` shares them.
    is_generic = all(label in _FLAGS or as_number(label) is not None for label in vocabulary)
    is_name = re.fullmatch(r"[^\W\d_]{2,}([ _][^\W\d_]+)?", column)
    return bool(is_name) and (column[0].isupper() or not is_generic)


def _shares_labels(layout: Layout, column: str, vocabulary: set[str]) -> bool:
    cells = layout.grid.sample(column)
    if not cells or not are_labels(cells):
        return False
    # A collapsed model lacks some of the reference's labels, so half is enough.
    is_shared = sum(fold(cell) in vocabulary for cell in cells) >= len(cells) / 2
    is_namesake = any(set(words(column)) < set(words(own.column)) for own in layout.answers)
    return is_shared or is_namesake or not vocabulary or words(column) in _FINAL_LABEL


def _vocabulary(layouts: list[Layout], without: str = "") -> set[str]:
    """The values of the surest annotators' columns."""
    answers = [(t, answer) for t in layouts for answer in t.answers if answer.column != without]
    sure = [entry for entry in answers if names.surely_names_an_annotator(entry[1].annotator)]
    columns = [(layout, answer.column) for layout, answer in (sure or answers)[:50]]
    columns += [(layout, layout.label) for layout in layouts if layout.label]
    samples = (layout.grid.sample(column) for layout, column in columns)
    return {fold(cell) for cells in samples if are_labels(cells) for cell in set(cells)}


def _as_options(layouts: list[Layout]) -> dict[str, Any]:
    """The guessed names. Roles that a grid states need no option."""
    counts: dict[Role, Counter[str]] = {"llm": Counter(), "human": Counter(), "gold": Counter()}
    for layout in layouts:
        for answer in layout.answers:
            counts[answer.role][answer.annotator] += 1
        if layout.annotator and not layout.role:
            people = layout.grid.frame[layout.annotator].alias("name").value_counts()
            for name, count in people.iter_rows():
                if name in layout.roles:
                    counts[layout.roles[name]][name] += count
    llm, human, gold = (
        tuple(in_order(commonest_spellings(own).values())) for own in counts.values()
    )
    return {"llm": llm, "human": human, "gold": gold[0] if gold else None}
