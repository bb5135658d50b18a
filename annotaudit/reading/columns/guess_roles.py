"""Roles when the user names no annotator. Where a guess could decide the verdict wrongly, ask."""

import re
from collections import Counter
from typing import Any

import polars as pl

from annotaudit.errors import AnnotauditError, listed
from annotaudit.reading import names
from annotaudit.reading.answers import AnswerParser
from annotaudit.reading.answers.extraction import serves_every_task
from annotaudit.reading.answers.failures import failure_columns, field_kind
from annotaudit.reading.columns.layout import AnswerColumn, Layout, have_the_same_columns
from annotaudit.reading.columns.named_roles import annotator_names, file_answer_column, stated_roles
from annotaudit.reading.columns.pattern import guess_pattern, likely_pattern, split_columns
from annotaudit.reading.columns.task_columns import assign_task_columns
from annotaudit.reading.columns.unclear import are_labels, roles_in, unclear
from annotaudit.reading.grid import QUESTION, Role
from annotaudit.spelling import as_number, commonest_spellings, fold, in_order, words
from annotaudit.study import Study

_FINAL_LABEL = (["label"], ["labels"], ["final"], ["final", "label"], ["target"], ["y"])
_RAW_WORDS = {"raw", "response", "output", "completion", "text", "reply"}
_CHECK_WORDS = {"correct", "wrong", "valid", "refused", "length", "len"}
_LABEL_WORDS = {"label", "parsed", "clean", "pred", "prediction"}
_FLAGS = {"true", "false", "yes", "no"}
_FEWEST_TO_TELL = 10


def guess_roles(layouts: list[Layout], study: Study) -> tuple[dict[str, Any], list[str]]:
    """Fill in each layout's annotators. Returns the study keys that say the same, and notes."""
    tables = [layout for layout in layouts if not layout.grid.is_export]
    stated = {layout: _by_name(layout, study, is_long=layout.is_long) for layout in tables}
    every = sorted({c for layout in tables if not layout.is_long for c in stated[layout]})
    if serves_every_task(study):  # an LLM's column is then no one task's
        every = [column for column in every if names.column_role(column) != "llm"]
    pattern = study.columns
    if not pattern and not any(layout.task for layout in layouts):
        pattern = guess_pattern(every, 1 if serves_every_task(study) else 2)
    unknown_people = [(t, name) for t in layouts if t.is_long for name in _assign_long(t)]
    for layout in tables:
        _assign_wide(layout, stated[layout], pattern, study, len(layouts) > 1)
    if "llm" not in roles_in(layouts):
        _assign_uploaded(layouts, study)
    unnamed = [own for own in tables if all(a.annotator == own.grid.stem for a in own.answers)]
    notes = [] if pattern or len(layouts) < 2 else assign_task_columns(unnamed, study, _by_stem)
    notes += _leave_out_systems(layouts)
    for layout in layouts if not pattern else ():
        for answer in list(layout.answers):
            if not _holds_answers(layouts, layout, answer, study):
                layout.answers.remove(answer)  # `left_out_note` names it
    has_scores = bool(study.scores) or any(layout.scores for layout in layouts)
    has_llm = "llm" in roles_in(layouts) or bool(study.model)
    if not has_llm and not has_scores and (measures := [c for t in layouts for c in t.measures]):
        raise AnnotauditError(
            f"Column '{measures[0]}' holds numbers, not labels. To cut them into two labels, add "
            "--threshold X. If another column has the LLM's labels, name it with --llm."
        )
    if unknown_people and not has_llm and not study.scores:
        raise unclear(layouts)
    for layout, name in unknown_people:
        layout.roles[name] = "human"
    _assign_unnamed(layouts, study, pattern, has_scores)
    has_labels = study.labels or any(task.labels for task in study.tasks)
    golds = {n for layout in layouts for n, role in layout.annotators.items() if role == "gold"}
    if len(golds) > 1 or not (roles_in(layouts) or has_scores or (study.model and has_labels)):
        raise unclear(layouts)
    if not pattern and any(map(_holds_tasks, tables)):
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
        elif role == "llm" or (not is_measure and (not cells or are_labels(cells))):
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


def _assign_long(layout: Layout) -> list[str]:
    """Returns the annotators whose role nothing tells."""
    column, stated = layout.annotator or "", stated_roles(layout)
    is_neutral = words(column)[:1] in (["annotator"], ["rater"], ["judge"], ["labeler"], ["coder"])
    default = names.column_role(layout.grid.stem)
    if not default and not is_neutral:
        default = names.column_role(column)
    default, unknown = "human" if default == "gold" else default, []
    for name in annotator_names(layout.grid, column):
        if role := stated.get(name) or names.column_role(name) or default:
            layout.roles[name] = role
        else:
            unknown.append(name)
    return unknown


def _assign_wide(
    layout: Layout, stated: dict[str, Role], pattern: str | None, study: Study, is_joined: bool
) -> None:
    if pattern:
        splits = split_columns(pattern, stated)
        for column, (name, task) in splits.items():
            role = names.column_role(name) or stated[column]
            layout.answers.append(AnswerColumn(column, name, role, task))
        shared = [c for c in stated if c not in splits and stated[c] == "llm"]
        layout.answers += [AnswerColumn(c, c, "llm") for c in shared if serves_every_task(study)]
        return
    own = file_answer_column(layout, study) if is_joined or study.label else None
    files_role = names.column_role(layout.grid.stem)
    if own and files_role and set(stated) <= {own}:
        layout.answers = [AnswerColumn(own, layout.grid.stem, files_role)]
    else:
        layout.answers = [AnswerColumn(column, column, role) for column, role in stated.items()]


def _assign_uploaded(layouts: list[Layout], study: Study) -> None:
    """A model's labels that were uploaded to a labelling tool with the items."""
    for layout in layouts:
        if layout.grid.is_export and layout.grid.cells[QUESTION].n_unique() == 1:
            layout.answers = [
                AnswerColumn(column, column, role)
                for column, role in _by_name(layout, study, is_long=False).items()
                if role == "llm" and _shares_labels(layout, column, _vocabulary([layout]))
            ]


def _leave_out_systems(layouts: list[Layout]) -> list[str]:
    """Columns that name the systems under test are no annotators. Returns a note on them."""
    reference = {fold(cell) for t in layouts for c in t.references for cell in t.grid.sample(c)}
    systems = []
    for layout in layouts:
        llms = [answer.column for answer in layout.llms if not answer.task][:20]
        cells = {column: layout.grid.text(column).head(500) for column in llms}
        values = {column: set(map(fold, cells[column].drop_nulls())) for column in llms}
        for column, own in values.items():
            are_names = sum(map(names.looks_like_a_system, own)) > len(own) / 2
            # model_a and model_b have names in common, but never in one row.
            is_paired = any(
                len(own & values[other]) > 1 and _always(cells[other] != cells[column])
                for other in llms
                if words(other)[:-1] == words(column)[:-1] != []
            )
            if is_paired or (are_names and not own & reference):
                layout.answers = [answer for answer in layout.answers if answer.column != column]
                layout.aside.append(column)
                systems.append(column)
    if systems and "llm" not in roles_in(layouts):
        raise unclear(layouts, f"The values of {listed(systems)} name systems, and are no labels. ")
    return [f"Left out, as they name the systems under test: {listed(systems)}."] if systems else []


def _always(comparison: pl.Series) -> bool:
    return comparison.count() >= _FEWEST_TO_TELL and comparison.all()


def _holds_answers(layouts: list[Layout], own: Layout, answer: AnswerColumn, study: Study) -> bool:
    """`author` may name a writer, and `model_output` the text, so their cells must tell."""
    cells = own.grid.sample(answer.column, 100)[:200]
    says_where = study.answer_field or study.answer_pattern or study.threshold is not None
    if names.surely_names_an_annotator(answer.annotator) and (says_where or are_labels(cells)):
        return True
    parser = AnswerParser(sorted(_vocabulary(layouts, without=answer.column))[:1000])
    return not parser.labels or sum(parser.parse(cell) >= 0 for cell in cells) >= 0.3 * len(cells)


def _holds_tasks(layout: Layout) -> bool:
    """Whether guessed columns of both sides, such as judge.tone and human.tone, are for tasks."""
    found = likely_pattern([answer.column for answer in layout.answers])
    return bool(found and len({names.column_role(name) == "llm" for name in found[1]}) == 2)


def _assign_unnamed(
    layouts: list[Layout], study: Study, pattern: str | None, has_scores: bool
) -> None:
    """Columns whose names tell nothing, but which hold the same labels as the annotators'."""
    roles, vocabulary = roles_in(layouts), _vocabulary(layouts) | set(map(fold, study.labels))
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
    is_shared = len(unnamed) > len(columns) and not have_the_same_columns(layouts)
    if not has_llm or pattern or is_shared or len(finals) > 1:
        raise unclear(layouts)
    if not finals and (not roles or not all(_could_be_a_person(c, vocabulary) for c in columns)):
        raise unclear(layouts)
    for layout, column in unnamed:
        if column in finals or not finals:
            layout.answers.append(AnswerColumn(column, column, "gold" if finals else "human"))
            _refuse_a_copy(layouts, layout, column)


def _refuse_a_copy(layouts: list[Layout], layout: Layout, column: str) -> None:
    """A column `label` that repeats a model's is as likely its copy as the truth."""
    # In an export of ours, the check for a circular reference names the copy.
    for llm in layout.llms if not layout.grid.find("needs_review") else ():
        if _always(layout.grid.text(column) == layout.grid.text(llm.column)):
            raise unclear(layouts, f"Column '{column}' may be a copy of '{llm.column}'. ")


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
            people = layout.grid.cells[layout.annotator].alias("name").value_counts()
            for name, count in people.iter_rows():
                if name in layout.roles:
                    counts[layout.roles[name]][name] += count
    llm, human, gold = (tuple(in_order(commonest_spellings(n).values())) for n in counts.values())
    return {"llm": llm, "human": human, "gold": gold[0] if gold else None}
