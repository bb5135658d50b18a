"""tables.tex: the main tables, as a document that another can also \\input."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from annotaudit.report.blocks import Table
from annotaudit.report.datasheet import Datasheet
from annotaudit.report.glossary import WEIGHTED
from annotaudit.report.paper.latex import inline
from annotaudit.report.sections import groups, misses, overview, ranking, recovery, repair
from annotaudit.report.task_view import TaskView
from annotaudit.report.templating import asset
from annotaudit.report.text import named

_ROWS_ON_A_PAGE = 40
# LaTeX can hold only so many floats back.
_TABLES_AT_ONCE = 12


def tables(datasheet: Datasheet) -> str:
    floats = [
        _float(view, table, table.rows[first : first + _ROWS_ON_A_PAGE], first)
        for view in datasheet.views
        for table in _tables(view)
        for first in range(0, len(table.rows), _ROWS_ON_A_PAGE)
    ]
    pages = (floats[at : at + _TABLES_AT_ONCE] for at in range(0, len(floats), _TABLES_AT_ONCE))
    body = "\\clearpage\n\n".join(map("".join, pages)) or "There are no LLM labels to tabulate.\n"
    return f"{asset('paper/preamble.tex')}\n{body}\\auditend\n"


def _tables(view: TaskView) -> Iterator[Table]:
    first = overview.table(view)
    yield replace(first, footer=[*first.footer, *repair.expected_accuracy(view)])
    if view.has_reference:
        yield misses.table(view, in_full=False)
    if view.is_comparison and view.task.ranking:
        yield ranking.table(view, view.task.ranking)
    for said, table in filter(None, [recovery.change(view), repair.change(view)]):
        if table:
            yield replace(table, footer=[said.text])
    yield from map(groups.table, groups.by_column(view.task.group_shares))


def _float(view: TaskView, table: Table, rows: Sequence[Sequence[str]], first: int) -> str:
    cells = " ".join(cell for row in (table.columns, *rows) for cell in row)
    notes = [f"Task {named(view.task.name)}. {table.title}{', continued' * bool(first)}."]
    notes += table.footer if not first else ()
    notes += ["Brackets hold 95% intervals."] * (" to " in cells)
    notes += [WEIGHTED] * ("weighted" in cells)
    heading, *lines = (" & ".join(map(inline, row)) + r" \\" for row in (table.columns, *rows))
    return "\n".join(
        [
            r"\begin{table}[htbp]\centering\small",
            rf"\caption[]{{{inline(' '.join(notes))}}}",
            rf"\auditfit{{\begin{{tabular}}{{{'l' * len(table.columns)}}}",
            *(r"\toprule", heading, r"\midrule", *lines, r"\bottomrule"),
            r"\end{tabular}}",
            "\\end{table}\n\n",
        ]
    )
