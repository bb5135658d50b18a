"""The card's charts. Each covers all tasks, so their number does not grow with the dataset."""

from collections.abc import Sequence
from dataclasses import replace

from annotaudit.phrases import capital
from annotaudit.report import numbers
from annotaudit.report.blocks import Chart, Table
from annotaudit.report.sections import agreement, misses, shares
from annotaudit.report.task_view import TaskView
from annotaudit.report.text import named
from annotaudit.report.verdict_words import VERDICT_WORDS
from annotaudit.schema.base import VERDICTS

MISSES, AGREEMENT, SHARES = (f"annotaudit-{one}.png" for one in ("misses", "agreement", "shares"))
NAMES = (MISSES, AGREEMENT, SHARES)
_MOST_ROWS = 12


def card_charts(views: Sequence[TaskView]) -> dict[str, Chart]:
    """By file name. Label shares stand in when one of the other two cannot be drawn."""
    charts = {MISSES: _misses(views), AGREEMENT: _agreement(views)}
    if views and None in charts.values():
        chart = shares.shares_chart(views[0], views[0].models[:_MOST_ROWS])
        charts[SHARES] = chart and replace(chart, title=_titled(chart.title, views[0], views))
    return {name: chart for name, chart in charts.items() if chart}


def _in_task(text: str, view: TaskView, views: Sequence[TaskView]) -> str:
    return f"{named(view.task.name)}: {text}" if len(views) > 1 else text


def _titled(title: str, view: TaskView, views: Sequence[TaskView]) -> str:
    return f"Task {_in_task(title, view, views)}" if len(views) > 1 else title


def _left_out(n_rows: int) -> str:
    return f" The chart shows the first {_MOST_ROWS} of {n_rows:,} rows." * (n_rows > _MOST_ROWS)


def _misses(views: Sequence[TaskView]) -> Chart | None:
    judged = [view for view in views if view.has_reference and view.worst_first]
    if not judged:
        return None
    cells = [(view, cell) for view in judged for cell in view.worst_first]
    cells.sort(key=lambda pair: VERDICTS.index(pair[1].verdict))
    rows = []
    for view, cell in cells[:_MOST_ROWS]:
        row = misses.class_row(view, cell, others=False)
        rows.append(replace(row, label=_in_task(row.label, view, views)))
    table = [
        {
            "Task": named(view.task.name),
            "Class": named(cell.label),
            "Verdict": VERDICT_WORDS[cell.verdict],
            **numbers.miss_cells(cell),
            "Precision": view.precision(view.models[0], cell),
        }
        for view, cell in cells
    ]
    return Chart(
        _titled(misses.title(judged[0]), judged[0], views),
        misses.READING + _left_out(len(cells)),
        rows,
        Table.of("", table),
        rule=misses.accepted(*judged),
    )


def _agreement(views: Sequence[TaskView]) -> Chart | None:
    rows, table, titles = [], [], []
    for view in views:
        for who, among in agreement.panels(view).items():
            name = capital(who.removeprefix("the "))
            rows.append(agreement.row(_in_task(name, view, views), among))
            table.append([named(view.task.name), name, *agreement.figures(among)])
            titles.append(_titled(agreement.title(who, among, ()), view, views))
    if not rows:
        return None
    figures = ["Raw agreement", "Fleiss' kappa", "Krippendorff's alpha", "Gwet's AC1"]
    return Chart(
        titles[0],
        agreement.READING + _left_out(len(rows)),
        rows[:_MOST_ROWS],
        Table("", ["Task", "Among", *figures], table),
        unit="index",
    )
