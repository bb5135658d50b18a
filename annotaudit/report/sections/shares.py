"""Who gives which label."""

from annotaudit.phrases import capital, percent
from annotaudit.report import numbers
from annotaudit.report.blocks import Block, Chart, Row, Table, stack
from annotaudit.report.numbers import short_rate
from annotaudit.report.task_view import TaskView
from annotaudit.report.text import named
from annotaudit.schema.measures import Annotator, AnnotatorClass

_FALLBACK_USE = {
    "collapse": "collapse",
    "over-used": "over-used, but not singled out",
    "clear": "no drift",
    "not-enough-data": "not enough data",
}
_SOURCES = {
    "given": "as given",
    "name": "guessed from its name",
    "most-over-used": "guessed as the most over-used label",
    None: "",
}


def blocks(view: TaskView) -> list[Block]:
    chart = shares_chart(view, view.models)
    return [chart, *_fallback_table(view)] if chart else []


def shares_chart(view: TaskView, models: list[Annotator]) -> Chart | None:
    cells = [cell for cell in view.worst_first if cell.share.value is not None]
    if not cells:
        return None
    focus = _focus(view, cells)
    label, who = focus.label, capital(view.who(view.task.train_on))
    title = f"{who} gives {named(label)} to {short_rate(focus.share)} of items"
    rows = []
    if view.has_reference:
        truth = {one: view.reference_share(one).value or 0 for one in view.labels}
        total = sum(truth.values()) or 1
        marks = stack([(view.key(one), share / total) for one, share in truth.items()])
        rows.append(Row("Reference", marks, short_rate(view.reference_share(label)), strong=True))
        title += f"; in the reference it is {rows[0].text}"
    for model in models:
        marks = stack([(view.key(cell.label), cell.share.value or 0) for cell in model.classes])
        cell = view.cell(model, label)
        rows.append(Row(view.name(model.name), marks, short_rate(cell.share) if cell else ""))
    reading = (
        f"Each bar is all of one annotator's labels. The figure is the share of {named(label)}."
    )
    return Chart(title, reading, rows, _table(view))


def _focus(view: TaskView, cells: list[AnnotatorClass]) -> AnnotatorClass:
    """The class in trouble; failing that, the one whose share is furthest from the reference's."""
    if not view.has_reference:
        return max(cells, key=lambda cell: cell.n_labelled)
    if cells[0].verdict in ("fail", "warn"):
        return cells[0]
    return max(
        cells,
        key=lambda cell: abs(
            (cell.share.value or 0) - (view.reference_share(cell.label).value or 0)
        ),
    )


def _table(view: TaskView) -> Table:
    rows = []
    for label in view.labels if view.has_reference else ():
        entry = view.classes[label]
        checked, corrected = numbers.rate(entry.human_share), numbers.rate(entry.prevalence)
        rows.append(["Reference, as checked", named(label), f"{entry.n_reference:,}", checked])
        if view.task.reference.sampling != "all-items":
            whole = f"Reference, {view.population.removeprefix('the ')}"
            rows.append([whole, named(label), "estimated", corrected])
    rows += [
        [view.name(model.name), named(cell.label), f"{cell.n_labelled:,}", numbers.rate(cell.share)]
        for model in view.models
        for cell in model.classes
    ]
    return Table("Label shares", ["Annotator", "Label", "Items", "Share"], rows)


def _fallback_table(view: TaskView) -> list[Block]:
    fallback = view.task.fallback
    if fallback is None:
        return []
    columns = ["Annotator", "Fallback rate"]
    has_flow = len(view.labels) > 2
    if view.has_reference:
        columns += ["Reading", "Odds ratio", *(["Error flow", "If spread evenly"] * has_flow)]
    rows = []
    for model in view.models:
        row = [view.name(model.name), numbers.rate(model.fallback_rate)]
        if use := model.fallback_use:
            row += [_FALLBACK_USE[use.verdict], numbers.index(use.odds_ratio)]
            even = "" if use.flow_baseline is None else percent(use.flow_baseline)
            row += [numbers.rate(use.error_flow), even]
        rows.append((row + [""] * len(columns))[: len(columns)])
    title = f"Use of the fallback, {named(fallback)} ({_SOURCES[view.task.fallback_source]})"
    return [Table(title, columns, rows, folded=True)]
