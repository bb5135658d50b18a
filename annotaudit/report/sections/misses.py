"""Miss rates and precision, class by class."""

from annotaudit.phrases import as_typed, capital
from annotaudit.report import numbers
from annotaudit.report.blocks import Block, Chart, Key, Row, Table, point
from annotaudit.report.numbers import short_rate
from annotaudit.report.task_view import TaskView
from annotaudit.report.text import named
from annotaudit.report.verdict_words import VERDICT_WORDS
from annotaudit.schema.measures import AnnotatorClass

# Past this many rows, each class gets one row, and the other models are ticks on it.
_MOST_ROWS = 30
_FLAGGED = Key("Above the accepted rate", "square", "red")
_KEYS = {
    "flag": _FLAGGED,
    "clear": Key("Cleared", "dot", "c1"),
    "not-enough-data": Key("Not settled", "ring", "c1"),
}
CEILING = Key("Human ceiling", "diamond", "muted")
_OTHERS = Key("Other models", "tick", "muted")
_EVIDENCE = {
    "gold": "",
    "confirmed": "worse than people",
    "at-human-level": "no worse than people",
    "may-be-disagreement": "may be human disagreement",
    "under-use": "under-used, relative to one person",
    "two-way": "two-way disagreement",
    None: "",
}
READING = (
    "Of the items that truly have each label, the share that got another. Further left is better."
)


def blocks(view: TaskView) -> list[Block]:
    if not view.has_reference or not view.worst_first:
        return []
    roomy = 1 < len(view.models) <= _MOST_ROWS / len(view.labels)
    rows = _rows_by_model(view) if roomy else [class_row(view, one) for one in view.worst_first]
    chart = Chart(title(view), READING, rows, table(view), rule=accepted(view))
    return [chart, _whole_dataset(view)]


def accepted(*views: TaskView) -> tuple[str, float] | None:
    """A line across the chart, unless the classes have limits of their own."""
    rate, *others = {rate for view in views for rate in view.max_miss.values()}
    return None if others else (f"Accepted rate, {as_typed(rate)}", rate)


def title(view: TaskView) -> str:
    who = capital(view.who(view.task.train_on))
    measured = [cell for cell in view.worst_first if cell.miss_rate.value is not None]
    if not measured:
        return "No miss rate can be estimated"
    flagged = [cell for cell in measured if cell.miss_verdict == "flag"]
    worst = max(flagged or measured, key=lambda cell: cell.miss_rate.value or 0)
    rate, label, limit = (
        numbers.short_miss(worst),
        named(worst.label),
        as_typed(view.max_miss[worst.label]),
    )
    if flagged:
        return f"{who} misses too much of {label}: {rate}, where {limit} is accepted"
    return f"{who} misses most on {label}: {rate}, where {limit} is accepted"


def class_row(view: TaskView, cell: AnnotatorClass, *, others: bool = True) -> Row:
    marks = [
        mark
        for model in view.models[1:]
        if others and (other := view.cell(model, cell.label))
        for mark in point(_OTHERS, other.miss_rate, interval=False)
    ]
    marks += point(CEILING, view.classes[cell.label].human_miss_rate, interval=False)
    marks += point(_KEYS[cell.miss_verdict], cell.miss_rate)
    return Row(named(cell.label), marks, numbers.beside_a_mark(cell))


def _rows_by_model(view: TaskView) -> list[Row]:
    rows = []
    for label in view.labels:
        heading = f"Class {named(label)}"
        for model in view.models:
            if cell := view.cell(model, label):
                marks = point(_KEYS[cell.miss_verdict], cell.miss_rate)
                strong = model is view.subject
                rows.append(
                    Row(view.name(model.name), marks, numbers.beside_a_mark(cell), heading, strong)
                )
        ceiling = view.classes[label].human_miss_rate
        if ceiling.value is not None:
            rows.append(Row("People", point(CEILING, ceiling), short_rate(ceiling), heading))
    return rows


def table(view: TaskView, *, in_full: bool = True) -> Table:
    rows = [
        {
            "Annotator": view.name(model.name),
            "Class": named(label),
            **numbers.miss_cells(cell),
            "Precision": view.precision(model, cell),
            "False-flag rate": numbers.rate(cell.false_flag_rate) * in_full,
            "Verdict": VERDICT_WORDS[cell.verdict] * in_full,
            "Evidence": _EVIDENCE[cell.evidence] * in_full,
        }
        for model in view.models
        for label in view.labels
        if (cell := view.cell(model, label))
    ]
    return Table.of("Each annotator's misses and precision, by class", rows).without_empty_columns()


def _whole_dataset(view: TaskView) -> Table:
    rows = []
    for label in view.labels:
        entry = view.classes[label]
        hidden = entry.n_hidden
        amount = numbers.undefined(hidden) if hidden.value is None else f"{hidden.value:,.0f}"
        if hidden.low != hidden.high:
            amount += f" ({hidden.low:,.0f} to {hidden.high:,.0f})"
        ceiling = "" if entry.human_miss_rate.value is None else numbers.rate(entry.human_miss_rate)
        rows.append([named(label), amount, numbers.rate(entry.prevalence), ceiling])
    columns = ["Class", "Hidden items", "Prevalence", "Human ceiling"]
    title = f"Each class in {view.population}"
    return Table(title, columns, rows, folded=True).without_empty_columns()
