"""Lay out each grid from the study, guessing what the study leaves open."""

import re
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from typing import Any

from annotaudit import progress
from annotaudit.errors import AnnotauditError, listed
from annotaudit.reading import names
from annotaudit.reading.columns.guess_roles import guess_roles
from annotaudit.reading.columns.hub_splits import key_within_splits, with_splits
from annotaudit.reading.columns.id_columns import choose_ids
from annotaudit.reading.columns.layout import Layout, no_such_column
from annotaudit.reading.columns.left_out import left_out_note, refuse_lost_reference
from annotaudit.reading.columns.named_roles import NamedRoles, annotator_names, assign_named_roles
from annotaudit.reading.columns.rater_lists import split_rater_lists
from annotaudit.reading.columns.reshaping import reshaped
from annotaudit.reading.columns.text_column import TextGuess, no_text_note, surest_text_first
from annotaudit.reading.columns.unclear import refuse_mixed_tasks
from annotaudit.reading.formats.logs import lm_eval, qrels
from annotaudit.reading.grid import ANNOTATOR, ANSWER, ROLE, Grid
from annotaudit.spelling import name_key, quoted
from annotaudit.study import Study
from annotaudit.study.study import id_columns, id_name, variables
from annotaudit.tabular import export_layout

SCORE_COLUMN = re.compile(r"(score|prob|censored)_(.+)", re.I)
_MOST_SHOWN = 15


@dataclass(frozen=True)
class Arrangement:
    layouts: list[Layout]
    study: Study
    """With the guesses filled in."""
    notes: list[str]


def plan(grids: list[Grid], study: Study) -> Arrangement:
    # In the labels that `export` wrote, `source` would pass for a column of annotators.
    are_exported = all(export_layout(grid.columns) == "labels" for grid in grids)
    if are_exported and not NamedRoles(study) and not study.annotator:
        own = {"llm": ("original_label",), "gold": "label", "task": study.task or "task"}
        planned = plan(grids, study.model_copy(update=own))
        return replace(planned, notes=[*guess_note(own), *planned.notes])
    layouts = lay_out_items(grids, study)
    notes = [note for layout in layouts for note in layout.grid.notes]
    guesses: dict[str, Any] = {}
    if NamedRoles(study):
        notes += assign_named_roles(layouts, study)
    else:
        guesses, role_notes = guess_roles(layouts, study)
        notes += role_notes
    for layout in layouts:
        notes += split_rater_lists(layout, study)
        _refuse_repeated_columns(layout)
    refuse_mixed_tasks(layouts, study)
    texts = TextGuess([layout.grid for layout in layouts], study)
    for layout in layouts:
        layout.text = layout.text or texts.by_content(layout)
    notes += no_text_note(layouts)
    if not NamedRoles(study):
        refuse_lost_reference(layouts)
        notes += left_out_note(layouts)
    guesses = column_guesses(layouts, study) | {
        key: value for key, value in guesses.items() if value and not getattr(study, key)
    }
    notes = [*guess_note(guesses), *_format_notes(layouts), *notes]
    return Arrangement(layouts, study.model_copy(update=guesses), notes)


def column_guesses(layouts: list[Layout], study: Study) -> dict[str, Any]:
    """The options that say what was guessed about the columns."""
    chosen = {
        key: _common_choice(layouts, key) for key in ("id", "text", "task", "annotator", "label")
    }
    if not (chosen["annotator"] and chosen["label"]):
        del chosen["annotator"], chosen["label"]
    guesses = {key: column for key, column in chosen.items() if column and not getattr(study, key)}
    key = max((tuple(layout.key) for layout in layouts), key=len)
    return guesses | ({"id": key} if len(key) > len(id_columns(study)) else {})


def lay_out_items(grids: list[Grid], study: Study) -> list[Layout]:
    """Everything but the annotators' roles."""
    with_split = progress.through("Checking the cells", with_splits(grids, study))
    shaped = [reshaped(grid, study) for grid in with_split]
    _check_columns_exist(shaped, study)
    texts = TextGuess(shaped, study)
    layouts = [_lay_out(grid, study, texts) for grid in shaped]
    choose_ids(layouts, study)
    if key := key_within_splits(layouts):
        return lay_out_items(grids, study.model_copy(update={"id": key}))
    return layouts


def _check_columns_exist(grids: list[Grid], study: Study) -> None:
    if study.task and study.columns:
        raise AnnotauditError("--task and --columns both name the tasks. Use one of them.")
    tables = [grid for grid in grids if not grid.is_export]
    asked = [(key, getattr(study, key)) for key in ("text", "task", "group")]
    if not any(grid.find(id_name(study) or "") or grid.format == qrels.FORMAT for grid in grids):
        asked += [("id", name) for name in id_columns(study)]
    asked += [(key, getattr(study, key)) for key in ("annotator", "label") if tables]
    asked += [("by" if name in study.by else "formula", name) for name in variables(study)]
    for key, name in asked:
        # An export's own id needs no name, so --id may be about nothing in it.
        if name and not any(grid.find(name) for grid in grids) and (tables or key != "id"):
            raise no_such_column(f"--{key}", name, grids)


def _lay_out(grid: Grid, study: Study, texts: TextGuess) -> Layout:
    def given(name: str | None) -> str | None:
        return grid.find(name) if name else None

    layout = Layout(grid, id=given(id_name(study)), text=given(study.text), task=given(study.task))
    layout.context = [
        column for name in (*variables(study), study.group) if (column := given(name))
    ]
    if layout.id and len(id_columns(study)) > 1:
        layout.key = [column for name in id_columns(study) if (column := given(name))]
    layout.aside = _confidence_columns(grid, study)
    if grid.format == lm_eval.FORMAT:
        layout.task = layout.task or given(lm_eval.TASK)
    named = NamedRoles(study)
    spoken_for = {column for name in named.literal_names if (column := grid.find(name))}
    if grid.is_export:
        layout.annotator, layout.label, layout.role = ANNOTATOR, ANSWER, ROLE
    elif ANSWER in grid.cells:  # it had a column per item
        layout.annotator, layout.label = given(study.annotator), ANSWER
    elif given(study.annotator) and given(study.label):
        layout.annotator, layout.label = given(study.annotator), given(study.label)
    elif not study.columns and not any(map(grid.find, (*study.llm, *study.human))):
        _guess_long(layout, given(study.label))
    if layout.is_long and not grid.is_export:
        layout.role = _role_column(layout)
    taken = spoken_for.union(layout.aside)
    scores = [c for c in grid.columns if SCORE_COLUMN.fullmatch(c) and c not in taken]
    layout.scores = scores if len(scores) > 1 else []
    free = [column for column in layout.free_columns if column not in spoken_for]
    # The text may also be the id, or the group.
    could_be_text = [*free, *layout.context, *layout.key, *([layout.id] if layout.id else [])]
    layout.text = layout.text or texts.by_name(layout, could_be_text)
    if not layout.task and not named and not study.columns and not grid.is_export:
        column = names.likeliest(free, names.task_rank)
        cells = grid.sample(column) if column else []
        if cells and len(set(cells)) <= max(len(cells) / 2, 2) and max(map(len, cells)) <= 60:
            layout.task = column
    return layout


def _confidence_columns(grid: Grid, study: Study) -> list[str]:
    sources = [source.rpartition("=")[2].replace("{task}", "*") for source in study.confidence]
    return [c for c in grid.columns if any(fnmatchcase(name_key(c), name_key(s)) for s in sources)]


def _guess_long(layout: Layout, label: str | None) -> None:
    """Long layout has a column of annotators' names, one of answers and none per annotator."""
    grid, free = layout.grid, layout.free_columns
    annotator = names.likeliest(free, names.annotator_rank)
    label = label or names.likeliest(free, names.answer_rank)
    if not annotator or not label or label == annotator:
        return
    others = [c for c in free if c not in (annotator, label) and not names.describes_an_answer(c)]
    roles = {names.column_role(c) for c in others if names.annotator_rank(c) is None}
    if roles & {"llm", "human"}:
        return
    people = annotator_names(grid, annotator)
    # 'source' and 'user' often describe the item instead.
    is_stated = names.column_role(annotator) or any(map(names.column_role, people[:1000]))
    are_labels = {name for name in people if not name.isdigit()} & set(grid.sample(label))
    if is_stated and not are_labels:
        layout.annotator, layout.label = annotator, label


def _role_column(layout: Layout) -> str | None:
    def holds_roles(column: str) -> bool:
        kinds = set(layout.grid.sample(column))
        return 0 < len(kinds) <= 6 and all(map(names.column_role, kinds))

    named = (column for column in layout.free_columns if names.role_rank(column) is not None)
    return names.likeliest(filter(holds_roles, named), names.role_rank)


def _refuse_repeated_columns(layout: Layout) -> None:
    used = {layout.id, layout.task, layout.annotator, layout.label, *layout.scores}
    used.update(answer.column for answer in layout.answers)
    if repeated := sorted(layout.grid.repeated_columns & used):
        raise AnnotauditError(
            f"{layout.grid.name} has more than one column named {listed(repeated)}. "
            "Give each its own name, or add a header row if there is none."
        )


def _common_choice(layouts: list[Layout], key: str) -> str | None:
    """A column that, given as the option, would leave every grid's choice as it is."""
    in_order = sorted(layouts, key=lambda layout: layout.grid.is_export)
    for layout in surest_text_first(in_order, None) if key == "text" else in_order:
        column = getattr(layout, key)
        if column in layout.grid.columns and all(
            other.grid.find(column) in (None, getattr(other, key)) for other in layouts
        ):
            return column
    return None


def guess_note(guesses: dict[str, Any]) -> list[str]:
    flags = []
    for key in ("id", "text", "task", "columns", "annotator", "label", "llm", "human", "gold"):
        value = guesses.get(key, ())
        chosen = [value] if isinstance(value, str) else value
        flags += [f"--{key} {quoted(name)}" for name in chosen[:_MOST_SHOWN]]
        if len(chosen) > _MOST_SHOWN:
            flags.append(f"(and {len(chosen) - _MOST_SHOWN:,} more)")
    return [f"Guessed: {' '.join(flags)}"] if flags else []


def _format_notes(layouts: list[Layout]) -> list[str]:
    notes = []
    for layout in [layout for layout in layouts if layout.role][:_MOST_SHOWN]:
        roles = list(layout.roles.values())
        counts = ", ".join(f"{roles.count(role):,} {role}" for role in sorted(set(roles)))
        grid = layout.grid
        notes.append(f"Read {grid.name} as {grid.format} (annotators: {counts or 'none'}).")
    return notes
