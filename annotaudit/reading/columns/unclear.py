"""Guesses at roles that could decide a verdict wrongly, and the error that asks instead."""

from functools import cache

from annotaudit.errors import AnnotauditError, listed
from annotaudit.files import with_globs
from annotaudit.reading import names
from annotaudit.reading.answers import AnswerParser
from annotaudit.reading.columns.layout import Layout, fields_inside, have_the_same_columns
from annotaudit.reading.columns.named_roles import NamedRoles, annotator_names
from annotaudit.reading.columns.pattern import likely_pattern, split_columns, task_pairs
from annotaudit.reading.grid import Role
from annotaudit.spelling import quoted
from annotaudit.study import Study

_LONGEST_LABEL = 60
_LONGEST_PHRASE = 200
_MOST_LONG_LABELS = 50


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
        splits = split_columns(pattern, samples)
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


def unclear(layouts: list[Layout], cause: str = "") -> AnnotauditError:
    tables = [layout for layout in layouts if not layout.grid.is_export] or layouts
    # A dataset's splits are one table, and no annotators.
    tables = [*{(*one.grid.columns,) if one.grid.split else one: one for one in tables}.values()]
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
    are_alike = have_the_same_columns(tables) and not any(map(names.column_role, choices))
    if len(tables) > 1 and (len(choices) == 1 or are_alike):  # a file per annotator
        choices = [layout.grid.stem for layout in tables]
    known = {names.column_role(name): name for name in reversed(choices)}
    unknown = (name for name in choices if names.column_role(name) is None)
    rest = [name for name in unknown if not names.is_bookkeeping(name)] + ["NAME", "NAME"]
    llm = known.get("llm") or ("NAME" if cause and len(choices) < 2 else rest.pop(0))
    role, name = ("gold", known["gold"]) if "gold" in known else ("human", known.get("human"))
    reference, first = f"--{role} {quoted(name or rest[0])}", tables[0]
    options = f"--llm {quoted(llm)} {reference}"
    who = names.likeliest(filter(first.grid.find, (llm, *first.aside)), names.annotator_rank)
    if who and (label := names.likeliest(choices, names.answer_rank)):  # a row per item and model
        models = [n for n in annotator_names(first.grid, who) if names.column_role(n) == "llm"]
        if flags := " ".join(f"--llm {quoted(model)}" for model in models):
            options = f"--annotator {quoted(who)} --label {quoted(label)} {flags} {reference}"
    if not first.is_long and (found := likely_pattern([c for c in choices if first.grid.find(c)])):
        roles = (f"--{names.column_role(name) or 'llm'} {quoted(name)}" for name in found[1])
        options = f"--columns {quoted(found[0])} {' '.join(roles)}"
    return AnnotauditError(
        f"{cause}Cannot tell which annotators are LLMs and which are people: {'; '.join(seen)}."
        f"{fields_inside([t.grid for t in tables])} "
        f"Name them, as in: {command(layouts, options)}"
    )


def command(layouts: list[Layout], options: str) -> str:
    paths = with_globs([*dict.fromkeys(t.grid.path or "FILE" for t in layouts)])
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
