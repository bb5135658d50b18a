"""The columns that a guess does not use are named, and a reference is never lost among them."""

from annotaudit.errors import AnnotauditError, listed
from annotaudit.reading import names
from annotaudit.reading.columns.layout import Layout
from annotaudit.reading.columns.unclear import are_labels, command, roles_in
from annotaudit.spelling import quoted, words

_MOST_NAMED = 40


def left_out_note(layouts: list[Layout]) -> list[str]:
    """Those that could be an annotator's come first."""
    columns = {
        column: bool(_role_words(column))
        for layout in layouts
        for column in layout.free_columns
        if not layout.grid.is_export or _role_words(column)
    }
    if not columns:
        return []
    likeliest = sorted(columns, key=lambda column: (not columns[column], column))
    return [
        f"Left out of the labels: {listed(likeliest, _MOST_NAMED)}. "
        "To use one, name every annotator with --llm, --human or --gold."
    ]


def refuse_lost_reference(layouts: list[Layout]) -> None:
    """A column that is named as people's, though it holds other values than the LLMs' labels."""
    if roles_in(layouts) != {"llm"} or any(a.task for own in layouts for a in own.answers):
        return
    for layout in [layout for layout in layouts if not layout.grid.is_export]:
        for column in layout.free_columns:
            people = [word for word in _role_words(column) if names.column_role(word) != "llm"]
            if not any(map(names.surely_names_an_annotator, people)):
                continue
            cells = layout.grid.sample(column)
            is_few = len(set(cells)) <= max(5, min(50, len(cells) / 2))
            if is_few and are_labels(cells) and not names.describes_an_answer(column):
                role = "gold" if names.column_role(people[0]) == "gold" else "human"
                options = f"{_guessed(layouts)} --{role} {quoted(column)}"
                raise AnnotauditError(
                    f"{layout.grid.name}: column '{column}' is named like a reference, but could "
                    "not be taken for one. If it is none, name only the LLMs. If it is, name it "
                    f"too, and map other spellings with --alias: {command(layouts, options)}"
                )


def _guessed(layouts: list[Layout]) -> str:
    flags = [
        f"--annotator {quoted(own.annotator)} --label {quoted(own.label or '')}"
        for own in layouts
        if own.annotator and not own.grid.is_export
    ]
    tasks = [f"--task {quoted(own.task)}" for own in layouts if own.task]
    llms = [f"--llm {quoted(name)}" for own in layouts for name in own.annotators]
    return " ".join(dict.fromkeys([*flags[:1], *tasks[:1], *llms]))


def _role_words(column: str) -> list[str]:
    return [word for word in words(column) if names.column_role(word)]
