"""Roles from --llm, --human and --gold, and those that an input states itself."""

from fnmatch import fnmatchcase

import polars as pl

from annotaudit.errors import AnnotauditError, did_you_mean, listed
from annotaudit.reading import names
from annotaudit.reading.answers.extraction import serves_every_task
from annotaudit.reading.columns.layout import AnswerColumn, Layout, no_such_column
from annotaudit.reading.columns.pattern import split_columns
from annotaudit.reading.columns.task_columns import assign_task_columns
from annotaudit.reading.formats.logs import deepeval, inspect_ai, lm_eval, promptfoo
from annotaudit.reading.formats.providers.batch import is_batch
from annotaudit.reading.grid import ANNOTATOR, ROLE, Grid, Role, file_names
from annotaudit.spelling import fold, name_key, quoted
from annotaudit.study import Study

_LOGS = (deepeval.FORMAT, inspect_ai.FORMAT, lm_eval.FORMAT, promptfoo.FORMAT)


class NamedRoles:
    """The names and globs that the user gave. False when there are none."""

    def __init__(self, study: Study) -> None:
        gold = (study.gold,) if study.gold else ()
        models = {name_key(name) for name, _ in _runs(study)}
        llm = (*(n for n in study.llm if name_key(n) not in models), *(g for _, g in _runs(study)))
        given: dict[Role, tuple[str, ...]] = {"llm": llm, "human": study.human, "gold": gold}
        self.patterns = [(pattern, role) for role in given for pattern in given[role]]
        self.literal_names = [pattern for pattern, _ in self.patterns]
        self.used: set[tuple[str, Role]] = set()
        self._globs = [entry for entry in self.patterns if set("*?[") & set(entry[0])]
        self._by_key: dict[str, list[tuple[str, Role]]] = {}
        for entry in self.patterns:
            self._by_key.setdefault(name_key(entry[0]), []).append(entry)

    def __bool__(self) -> bool:
        return bool(self.patterns)

    def is_literal(self, name: str) -> bool:
        return name_key(name) in self._by_key

    def matching(self, name: str) -> list[tuple[str, Role]]:
        literal = self._by_key.get(name_key(name), [])
        exact = [entry for entry in literal if entry[0] == name]
        globs = [entry for entry in self._globs if _matches(name, entry[0])]
        return exact or literal or globs

    def names_an_llm(self, name: str) -> bool:
        return any(role == "llm" for _, role in self.matching(name))

    def take(self, name: str) -> tuple[str, Role] | None:
        """An annotator's name as the user spells it, and role. The more specific pattern wins."""
        matches = self.matching(name)
        if not matches:
            return None
        self.used.update(matches, (entry for entry in self._globs if _matches(name, entry[0])))
        longest = max(len(pattern.replace("*", "")) for pattern, _ in matches)
        best = {role: p for p, role in matches if len(p.replace("*", "")) == longest}
        if len(best) > 1:
            flags = " and ".join(f"--{role} {quoted(pattern)}" for role, pattern in best.items())
            raise AnnotauditError(f"'{name}' matches both {flags}. Give it one role.")
        role, pattern = best.popitem()
        return (pattern.strip() if self.is_literal(name) else name), role


def _runs(study: Study) -> list[tuple[str, str]]:
    pairs = [assignment.partition("=")[::2] for assignment in study.runs]
    for name, glob in pairs:
        if not name.strip() or not glob.strip():
            raise AnnotauditError(
                f"--runs '{name}{glob}' is not of the form NAME=GLOB. Write it as in 'gpt=run_*'."
            )
    return [(name.strip(), glob.strip()) for name, glob in pairs]


def model_of_run(study: Study, annotator: str) -> str | None:
    """The model that --runs makes this annotator a run of. Each element of a list is one."""
    own = (annotator, annotator.rpartition(".")[0])
    for model, glob in _runs(study):
        if any(name_key(name) == name_key(glob) or _matches(name, glob) for name in own):
            return model
    return None


def _matches(name: str, glob: str) -> bool:
    return fnmatchcase(fold(name).replace(" ", "_"), fold(glob).replace(" ", "_"))


def assign_named_roles(layouts: list[Layout], study: Study) -> list[str]:
    """Fill in each layout's annotators. Returns notes on those left out."""
    named, left_out = NamedRoles(study), []
    _name_by_file([own.grid for own in layouts if _is_one_models(own.grid)], named, study)
    for layout in layouts:
        if layout.is_long:
            left_out += _assign_long(layout, named)
        if study.columns and not layout.is_long:
            _assign_by_pattern(layout, named, study)
        else:
            _assign_wide(layout, named, study)
    notes = assign_task_columns([own for own in layouts if not study.columns], study, named.take)
    _assign_beside_long(layouts, named)
    free = (column for layout in layouts for column in layout.free_columns)
    left_out += [c for c in free if names.column_role(c) and not names.describes_an_answer(c)]
    for pattern, role in named.patterns:
        if (pattern, role) not in named.used:
            raise _unknown(pattern, role, layouts, study)
    if shown := sorted(set(left_out)):
        notes.append(f"Left out, as no --llm, --human or --gold names them: {listed(shown, 8)}.")
    return notes


def file_answer_column(layout: Layout, study: Study) -> str | None:
    """The answers of a file that is one annotator's, such as gpt.csv with `id` and `label`."""
    if layout.is_long or layout.grid.format == "DataFrame":
        return None
    if study.label:
        return layout.grid.find(study.label)
    if study.answer_field and (column := layout.grid.find(study.answer_field)):
        return column
    return names.likeliest(layout.free_columns, names.answer_rank)


def _is_one_models(grid: Grid) -> bool:
    if not grid.is_export or grid.format not in _LOGS:
        return is_batch(grid)
    return grid.frame.filter(pl.col(ROLE) == "llm")[ANNOTATOR].n_unique() == 1


def _name_by_file(grids: list[Grid], named: NamedRoles, study: Study) -> None:
    """A file's name can be its annotator's, since two runs of one model differ in no other."""

    def is_named(grid: Grid) -> bool:
        return named.is_literal(grid.stem) or model_of_run(study, grid.stem) is not None

    stems: dict[str, set[str]] = {}
    for grid in grids:
        for model in annotator_names(grid, ANNOTATOR) if is_named(grid) else ():
            stems.setdefault(model, set()).add(grid.stem)
    # A run's error file and retries go with it.
    runs = {m: min(own) for m, own in stems.items() if len(own) == 1 and not named.is_literal(m)}
    for grid in grids if stems else ():
        name = pl.lit(grid.stem) if is_named(grid) else pl.col(ANNOTATOR).replace(runs)
        name = pl.when(pl.col(ROLE) == "llm").then(name).otherwise(ANNOTATOR)
        grid.frame = grid.frame.with_columns(name.alias(ANNOTATOR))


def _assign_long(layout: Layout, named: NamedRoles) -> list[str]:
    people = annotator_names(layout.grid, layout.annotator or "")
    layout.roles = {name: taken[1] for name in people if (taken := named.take(name))}
    # A format's own roles stand, unless the user picked among this grid's annotators of that role.
    picked = set(layout.roles.values())
    for name, role in stated_roles(layout).items():
        if role not in picked:
            layout.roles.setdefault(name, role)
    return [name for name in people if name not in layout.roles]


def _assign_wide(layout: Layout, named: NamedRoles, study: Study) -> None:
    free = set(layout.free_columns)
    spelled = {column for name in named.literal_names if (column := layout.grid.find(name))}
    for column in layout.grid.columns:
        # {"gpt": {"label": ..., "reason": ...}} is read as the columns gpt.label and gpt.reason.
        parent, _, field = column.rpartition(".")
        is_nested = field in ("label", "answer") and named.is_literal(parent)
        is_nested = is_nested and not (study.answer_field and parent in map(str, study.llm))
        if named.is_literal(column):
            is_open = column in spelled and column not in (layout.annotator, layout.label)
        else:
            is_open = is_nested or (column in free and not layout.is_long)
        if is_open and (taken := named.take(parent if is_nested else column)):
            layout.answers.append(AnswerColumn(column, *taken))
    for name in study.human if not layout.is_long else ():
        # {"ratings": {"mira": "a", "tomas": "b"}}
        if not any(answer.annotator == name for answer in layout.answers):
            for column in [c for c in layout.free_columns if c.startswith(f"{name}.")]:
                if not names.describes_an_answer(column) and named.take(name):
                    layout.answers.append(AnswerColumn(column, column, "human"))
    # A model's own file may repeat the reference.
    stem = layout.grid.stem
    is_a_models = named.names_an_llm(stem) and named.is_literal(stem) and not layout.grid.find(stem)
    is_taken = any(answer.role == "llm" or not is_a_models for answer in layout.answers)
    column = None if is_taken else file_answer_column(layout, study)
    if column and (taken := named.take(stem)):
        layout.answers.append(AnswerColumn(column, *taken))


def _assign_beside_long(layouts: list[Layout], named: NamedRoles) -> None:
    """A glob that names no annotator of a long table is about its columns."""
    unused = set(named.patterns) - named.used
    for layout in [layout for layout in layouts if layout.is_long and unused]:
        for column in [c for c in layout.free_columns if not names.describes_an_answer(c)]:
            if unused.intersection(named.matching(column)) and (taken := named.take(column)):
                layout.answers.append(AnswerColumn(column, *taken))


def _assign_by_pattern(layout: Layout, named: NamedRoles, study: Study) -> None:
    tasks = {fold(task.name) for task in study.tasks}
    splits = split_columns(
        study.columns or "",
        layout.free_columns,
        named.matching,
        lambda name, task: named.is_literal(name) or fold(task) in tasks,
    )
    # --llm gpt also matches gpt_mini_hate, as the task mini_hate, and gpt_hate_reason.
    found = {fold(task) for _, task in splits.values()}
    for column, (name, task) in splits.items():
        is_alone = sum(fold(other) == fold(task) for _, other in splits.values()) == 1
        is_longer = any(fold(task).endswith(f"_{other}") for other in found)
        extends_another = fold(task).startswith(tuple(found - {fold(task)}))
        is_aside = extends_another and names.describes_an_answer(task)
        is_stray = fold(task) not in tasks and (is_aside or (is_alone and is_longer))
        if not is_stray and (taken := named.take(name)):
            layout.answers.append(AnswerColumn(column, *taken, task))
    for column in layout.free_columns if serves_every_task(study) else ():
        if named.names_an_llm(column) and (taken := named.take(column)):
            layout.answers.append(AnswerColumn(column, *taken))


def _unknown(pattern: str, role: Role, layouts: list[Layout], study: Study) -> AnnotauditError:
    grids = [layout.grid for layout in layouts]
    flag = "--runs" if pattern in dict(_runs(study)).values() else f"--{role}"
    groups = (annotator_names(own.grid, own.annotator) for own in layouts if own.annotator)
    people = list(dict.fromkeys(name for group in groups for name in group))
    columns = [column for layout in layouts if not layout.is_long for column in layout.grid.columns]
    if study.columns:
        return AnnotauditError(
            f"{flag}: no column fits --columns '{study.columns}' with the annotator '{pattern}'. "
            f"The columns are {listed(columns, 40)}."
        )
    if not people:
        return no_such_column(flag, pattern, grids)
    return AnnotauditError(
        f"{flag}: there is no annotator '{pattern}' in {file_names(grids)}."
        f"{did_you_mean(pattern, people + columns)} The annotators are {listed(people)}"
        + (f", and the columns are {listed(columns)}." if columns else ".")
    )


def annotator_names(grid: Grid, column: str) -> list[str]:
    names = grid.cells[column].drop_nulls().unique().cast(pl.String).to_list()
    return sorted(name for name in names if name.strip())


def stated_roles(layout: Layout) -> dict[str, Role]:
    """From the format, or from a column of roles."""
    if not layout.role or not layout.annotator:
        return {}
    roles: dict[str, Role] = {}
    pairs = layout.grid.cells.whole([layout.annotator, layout.role]).drop_nulls().unique()
    for name, text in sorted(pairs.cast(pl.String).iter_rows()):
        role = names.column_role(text)
        if role and roles.setdefault(name, role) != role:
            raise AnnotauditError(
                f"{layout.grid.name} gives the annotator '{name}' two roles, {roles[name]} and "
                f"{role}. Give the two different names."
            )
    return roles
