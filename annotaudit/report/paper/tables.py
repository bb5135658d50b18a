"""tables.tex: the main tables, as a document that another can also \\input."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import count

from annotaudit.report import summary
from annotaudit.report.blocks import Table
from annotaudit.report.datasheet import Datasheet
from annotaudit.report.paper.floats import floats
from annotaudit.report.paper.latex import running_text
from annotaudit.report.paper.methods import validation
from annotaudit.report.privacy import base_name
from annotaudit.report.sections import (
    accuracy,
    groups,
    misses,
    overview,
    ranking,
    recovery,
    regression,
    repair,
)
from annotaudit.report.task_view import TaskView
from annotaudit.report.templating import asset
from annotaudit.report.text import named

# LaTeX can hold only so many floats back.
_TABLES_AT_ONCE = 12


def tables(datasheet: Datasheet) -> str:
    found, labels = [], set[str]()
    for view in datasheet.views:
        task = f"Task {named(view.task.name)}. " * (view.n_tasks > 1)
        for name, table in (one for one in _tables(view) if one[1].rows):
            label = _label(view, name, labels)
            parts = [*floats(replace(table, title=task + table.title), label)]
            if name == "classes":
                parts[0] = _paragraph(view, label) + parts[0]
            found += parts
    pages = (found[at : at + _TABLES_AT_ONCE] for at in range(0, len(found), _TABLES_AT_ONCE))
    body = "\\clearpage\n\n".join(map("".join, pages)) or "There are no LLM labels to tabulate.\n"
    return f"{asset('paper/preamble.tex')}\n{body}\\auditend\n"


def _tables(view: TaskView) -> Iterator[tuple[str, Table]]:
    """Each with the end of its label."""
    yield "classes", accuracy.classes(view)
    yield "accuracy", accuracy.annotators(view)
    yield "other-classes", accuracy.others_classes(view)
    first = overview.table(view)
    yield "verdicts", replace(first, footer=[*first.footer, *repair.expected_accuracy(view)])
    if view.is_weighted:  # otherwise a miss rate is 1 minus the recall
        yield "misses", misses.table(view, in_full=False)
    if view.is_comparison and view.task.ranking:
        yield "ranking", ranking.table(view, view.task.ranking)
    for name, change in {"offsets": recovery.change(view), "repair": repair.change(view)}.items():
        if change and (table := change[1]):
            yield name, replace(table, footer=[change[0].text, *table.footer])
    for shares in groups.by_column(view.task.group_shares):
        yield f"by-{shares[0].column}", groups.table(shares)
        yield f"by-{shares[0].column}-differences", groups.contrast_table(view, shares[0].column)
    yield "regression", regression.table(view)


def _label(view: TaskView, name: str, taken: set[str]) -> str:
    """It holds the name of the report's folder, so that a paper can take two audits' tables."""
    parts = [base_name(view.place.folder or ""), view.task.name * (view.n_tasks > 1), name]
    words = (word for part in parts for word in re.findall("[a-z0-9]+", part.lower()[:40]))
    plain = f"tab:{'-'.join(words)}"
    label = next(one for n in count(1) if (one := plain + f":{n}" * (n > 1)) not in taken)
    taken.add(label)
    return label


def _paragraph(view: TaskView, label: str) -> str:
    """Markdown's percent signs would silence the rest of their line in LaTeX."""
    text = running_text(
        " ".join([summary.basis(view), *overview.agreement(view), validation(view)])
    )
    text += rf" Table~\ref{{{label}}} gives each class's figures."
    return f"% A paragraph to copy into your text:\n% {text}\n"
