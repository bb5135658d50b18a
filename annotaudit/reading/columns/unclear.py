"""Guesses at roles that could decide a verdict wrongly, and the error that asks instead."""

from functools import cache

from annotaudit.errors import AnnotauditError, listed
from annotaudit.reading.answers import AnswerParser
from annotaudit.reading.columns import names
from annotaudit.reading.columns.layout import Layout, fields_inside
from annotaudit.reading.columns.named_roles import NamedRoles, annotator_names
from annotaudit.reading.columns.pattern import likely_pattern, split_columns, task_pairs
from annotaudit.reading.grid import Role
from annotaudit.spelling import fold, quoted, words
from annotaudit.study import Study

_LONGEST_LABEL = 60
_LONGEST_PHRASE = 200
_MOST_LONG_LABELS = 50
_FEWEST_TO_TELL = 10


def holds_tasks(layout: Layout) -> bool:
    """Whether guessed columns of both sides, such as judge.tone and human.tone, are for tasks."""
    found = likely_pattern([answer.column for answer in layout.answers])
    return bool(found and len({names.column_role(name) == "llm" for name in found[1]}) == 2)


def refuse_mixed_tasks(layouts: list[Layout], study: Study) -> None:
    """gpt_sentiment and gpt_sarcasm, if no column has labels of both, are no two annotators."""
    columns = [(t, a) for t in layouts for a in t.answers if not t.task and not a.task][:100]
    named, says_how = NamedRoles(study), study.alias or study.labels or study.multi_label
    unsure = [a.column for _, a in columns if not named.is_literal(a.annotator)]
    pairs = [] if says_how or study.threshold is not None else task_pairs(unsure)
    if not pairs:
        return
    samples = {a.column: t.grid.sample(a.column) for t, a in columns}
    values = {c: sorted(set(cells))[:100] for c, cells in samples.items() if are_labels(cells)}

    @cache
    def share(a: str, b: str) -> bool:
        return any(
            AnswerParser(values[own]).parse(cell) >= 0
            for own, other in ((a, b), (b, a))
            for cell in values[other]
        )

    for pattern, one, other in pairs:
        if not {one, other} <= values.keys() or len({*values[one], *values[other]}) < 3:
            continue
        if any(share(one, column) and share(other, column) for column in values):
            continue
        splits = split_columns(pattern, samples, lambda name: bool(names.column_role(name)))
        if len(splits) == len(samples):
            flags = [f"--{a.role} {quoted(splits[a.column][0])}" for _, a in columns]
            flags.insert(0, f"--columns {quoted(pattern)}")
        else:  # a column with no task in its name, such as gold, can serve only one
            plain = [column for column in values if column not in splits]
            task = next((c for c in (one, other) for own in plain if share(c, own)), one)
            kept = [a for _, a in columns if a.column in values and share(task, a.column)]
            flags = [f"--{a.role} {quoted(a.annotator)}" for a in kept]
        raise AnnotauditError(
            f"The columns {listed([one, other])} have no label in common, so they are for "
            f"different tasks. Say so, as in: {command(layouts, ' '.join(dict.fromkeys(flags)))}"
        )


def drop_systems(layouts: list[Layout]) -> list[str]:
    """Columns that name the systems under test. Two that name a pair never hold the same name."""
    dropped = []
    for layout in layouts:
        llms = [a for a in layout.answers if a.role == "llm" and not a.task][:20]
        cells = {a: layout.grid.text(a.column).head(500) for a in llms}
        for answer in llms:
            values = {fold(cell) for cell in cells[answer].drop_nulls()}
            rivals = [
                cells[a]
                for a in llms
                if a != answer and words(a.column)[:-1] == words(answer.column)[:-1] != []
            ]
            is_paired = any(
                (same := (other == cells[answer]).drop_nulls()).len() >= _FEWEST_TO_TELL
                and not same.any()
                and len(values & set(map(fold, other.drop_nulls()))) > 1
                for other in rivals
            )
            reference = (
                t.grid.sample(a.column) for t in layouts for a in t.answers if a.role != "llm"
            )
            are_names = (
                sum(
                    len(v) < 60 and names.looks_like_a_system(v) and len(v.split()) < 4
                    for v in values
                )
                > len(values) / 2
            )
            if is_paired or (
                are_names and not values & {fold(c) for own in reference for c in own}
            ):
                layout.answers.remove(answer)
                layout.aside.append(answer.column)
                dropped.append(answer.column)
    if dropped and "llm" not in roles_in(layouts):
        raise unclear(layouts, f"The values of {listed(dropped)} name systems, and are no labels. ")
    return [f"Left out, as they name the systems under test: {listed(dropped)}."] if dropped else []


def refuse_measures(layouts: list[Layout], study: Study) -> None:
    columns = [column for layout in layouts for column in layout.measures]
    has_scores = study.model or study.scores or any(layout.scores for layout in layouts)
    if columns and "llm" not in roles_in(layouts) and not has_scores:
        raise AnnotauditError(
            f"Column '{columns[0]}' holds numbers, not labels. To cut them into two labels, add "
            "--threshold X. If another column has the LLM's labels, name it with --llm."
        )


def refuse_copies(layouts: list[Layout]) -> None:
    """A column `label` that repeats a model's is as likely its copy as the truth."""
    for layout in layouts:
        unsure = [
            a for a in layout.answers if a.role != "llm" and not names.column_role(a.annotator)
        ]
        for answer in unsure if not layout.grid.find("needs_review") else ():
            own = layout.grid.text(answer.column)
            for llm in (a for a in layout.answers if a.role == "llm"):
                same = (own == layout.grid.text(llm.column)).drop_nulls()
                if len(same) >= _FEWEST_TO_TELL and same.all():
                    raise unclear(
                        layouts, f"Column '{answer.column}' may be a copy of '{llm.column}'. "
                    )


def unclear(layouts: list[Layout], cause: str = "") -> AnnotauditError:
    tables = [layout for layout in layouts if not layout.grid.is_export] or layouts
    choices, seen = [], []
    for layout in tables[:5]:
        if layout.annotator:
            people = annotator_names(layout.grid, layout.annotator)
            choices += people
            seen.append(f"{layout.grid.name} has the annotators {listed(people)}")
        else:
            choices += [answer.annotator for answer in layout.answers]
            free = [column for column in layout.free_columns if names.id_rank(column) is None]
            choices += [column for column in free if are_labels(layout.grid.sample(column))]
            seen.append(f"{layout.grid.name} has the columns {listed(layout.grid.columns, 40)}")
    choices = list(dict.fromkeys(choices))
    if len(tables) > 1 and (
        len(choices) == 1
        or (
            len({frozenset(t.grid.columns) for t in tables}) == 1
            and not any(map(names.column_role, choices))
        )
    ):  # a file per annotator
        choices = [layout.grid.stem for layout in tables]
    known = {names.column_role(name): name for name in reversed(choices)}
    unknown = (name for name in choices if names.column_role(name) is None)
    rest = [name for name in unknown if not names.is_bookkeeping(name)] + ["NAME", "NAME"]
    llm = known.get("llm") or ("NAME" if cause and len(choices) < 2 else rest.pop(0))
    reference = (
        f"--gold {quoted(known['gold'])}"
        if "gold" in known
        else f"--human {quoted(known.get('human') or rest[0])}"
    )
    long, first = "", tables[0]
    who = [
        c for c in (llm, *first.aside) if first.grid.find(c) and names.annotator_rank(c) is not None
    ]
    labels = [name for name in choices if names.answer_rank(name) is not None]
    models = [
        n for c in who[:1] for n in annotator_names(first.grid, c) if names.column_role(n) == "llm"
    ]
    if models and labels:  # a row per item and model
        long = f"--annotator {quoted(who[0])} --label {quoted(labels[0])} "
        long, llm = long + "".join(f"--llm {quoted(name)} " for name in models[:-1]), models[-1]
    options = f"{long}--llm {quoted(llm)} {reference}"
    if not first.is_long and (found := likely_pattern([c for c in choices if first.grid.find(c)])):
        roles = (f"--{names.column_role(name) or 'llm'} {quoted(name)}" for name in found[1])
        options = f"--columns {quoted(found[0])} {' '.join(roles)}"
    return AnnotauditError(
        f"{cause}Cannot tell which annotators are LLMs and which are people: {'; '.join(seen)}."
        f"{fields_inside([t.grid for t in tables])} "
        f"Name them, as in: {command(layouts, options)}"
    )


def command(layouts: list[Layout], options: str) -> str:
    paths = dict.fromkeys(t.grid.path or "FILE" for t in layouts)
    files = " ".join(map(quoted, paths)) if len(paths) <= 10 else "FILE..."
    return f"annotaudit audit {files} {options}"


def are_labels(cells: list[str]) -> bool:
    # A label can be a phrase, if it is one of a few that recur.
    are_few = len(set(cells)) <= min(_MOST_LONG_LABELS, len(cells) / 2)
    longest = _LONGEST_PHRASE if are_few else _LONGEST_LABEL
    is_short = sum(len(cell) <= longest for cell in cells) > 0.9 * len(cells)
    is_prose = sum(len(cell.split()) > 4 for cell in cells) > len(cells) / 2
    return is_short and (not is_prose or len(set(cells)) <= 0.8 * len(cells))


def roles_in(layouts: list[Layout]) -> set[Role]:
    return {role for layout in layouts for role in layout.annotators.values()}
