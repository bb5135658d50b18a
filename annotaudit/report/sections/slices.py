"""Rates in parts of the dataset."""

from dataclasses import replace

from annotaudit.phrases import joined
from annotaudit.report.blocks import Block, Chart, Key, Row, Table, point
from annotaudit.report.numbers import beside_a_mark, miss, missed, rate, short_rate
from annotaudit.report.sections.groups import by_column
from annotaudit.report.sections.misses import accepted
from annotaudit.report.task_view import TaskView
from annotaudit.report.text import named
from annotaudit.schema.base import Estimate
from annotaudit.schema.measures import Slice

_DIFFERS = {True: "yes", False: "no"}
_KEYS = {
    True: Key("Differs from the rest", "square", "c2"),
    False: Key("No clear difference", "dot", "c1"),
}


def blocks(view: TaskView) -> list[Block]:
    found: list[Block] = []
    for parts in by_column(view.task.slices):
        column = parts[0].column
        if view.has_reference:
            found.append(_misses(view, column, parts))
        if view.task.fallback is not None:
            chart = _fallback(view.task.fallback, column, parts)
            # The raw share is the one that misses distort, so it yields to the corrected one.
            shares = (one for one in view.task.group_shares if one.column == column)
            is_corrected = any(one.difference.value is not None for one in shares)
            found.append(replace(chart.table, folded=True) if is_corrected else chart)
    return found


def _row(part: Slice, estimate: Estimate, differs: bool, text: str, heading: str = "") -> Row:
    return Row(named(part.value), point(_KEYS[differs], estimate), text, heading, strong=differs)


def _title(measure: str, column: str, rows: list[Row]) -> str:
    differing = list(dict.fromkeys(row.label for row in rows if row.strong))
    if differing:
        return f"{measure} differs where {named(column)} is {joined(differing, 3, 'or')}"
    return f"{measure} shows no clear difference by {named(column)}"


def _misses(view: TaskView, column: str, parts: list[Slice]) -> Chart:
    cells = [(part, cell) for part in parts for cell in part.classes]
    differing = {cell.label for _, cell in cells if cell.differs}
    charted = [label for label in view.labels if label in differing] or view.labels[:1]
    rows = [
        _row(part, cell.miss_rate, cell.differs, beside_a_mark(cell), f"Class {named(label)}")
        for label in charted
        for part, cell in sorted(cells, key=lambda pair: not pair[1].differs)
        if cell.label == label
    ]
    table = [
        [named(part.value), named(cell.label), missed(cell), miss(cell), _DIFFERS[cell.differs]]
        for part, cell in cells
    ]
    return Chart(
        _title("The miss rate", column, rows),
        f"The misses of {view.who(parts[0].annotator)} in each slice. A slice differs only if "
        "chance is unlikely to explain it, allowing for the number of slices.",
        rows,
        Table("Misses by slice", [named(column), "Class", "Missed", "Miss rate", "Differs"], table),
        rule=accepted(view),
    )


def _fallback(fallback: str, column: str, parts: list[Slice]) -> Chart:
    rows, table = [], []
    for part in sorted(parts, key=lambda part: not part.fallback_differs):
        share, differs = part.fallback_rate, part.fallback_differs
        rows.append(_row(part, share, differs, short_rate(share)))
        table.append([named(part.value), f"{part.n_items:,}", rate(share), _DIFFERS[differs]])
    return Chart(
        _title(f"The share of {named(fallback)}", column, rows),
        "How often each slice gets the fallback label. The true share may differ too.",
        rows,
        Table("Fallback by slice", [named(column), "Items", "Share", "Differs"], table),
    )


def differences(view: TaskView) -> list[str]:
    """The titles of the charts in which some slice differs."""
    charts = (block for block in blocks(view) if isinstance(block, Chart))
    return [chart.title for chart in charts if any(row.strong for row in chart.rows)]
