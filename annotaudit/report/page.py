"""report.html: one file, which asks for nothing else."""

from typing import Any, NamedTuple

from markupsafe import Markup

from annotaudit.phrases import joined
from annotaudit.report import class_lines, findings, summary
from annotaudit.report.blocks import Block, Fold, Paragraph
from annotaudit.report.next_step import next_step
from annotaudit.report.privacy import data_files, without_paths
from annotaudit.report.sections import (
    agreement,
    change,
    diagnoses,
    downstream,
    errors,
    evidence,
    groups,
    misses,
    offers,
    overview,
    provenance,
    ranking,
    recovery,
    repair,
    review,
    shares,
    slices,
)
from annotaudit.report.task_view import TaskView, task_views
from annotaudit.report.templating import asset, markup
from annotaudit.report.text import named
from annotaudit.schema.result import StoredResult

SIGNATURE = '<p class="eyebrow"><b>annotaudit</b>'
LARGE = 1_000_000
_STYLES = ("colours", "layout", "summary", "blocks", "errors", "charts", "marks")


_MOST_OPEN_TASKS = 4


class Limits(NamedTuple):
    """How much of a task the page shows. result.json always has everything."""

    chart_rows: int
    table_rows: int
    entries: int
    cells: int


_LIMITS = Limits(80, 160, 500, 30_000), Limits(40, 80, 100, 3000), Limits(14, 24, 10, 0)


def page(result: StoredResult) -> str:
    """Tasks get their details, worst first, until the page is large."""
    result = without_paths(result)
    views = task_views(result)
    shared = {
        "summary": summary,
        "ranking": ranking,
        "change": change,
        "basis": summary.shared_basis(views),
    }
    tasks, size = list[Markup](), 0
    for number, view in enumerate(views, 1):
        if size > LARGE:
            break
        tasks.append(_task(view, number, shared))
        size += len(tasks[-1].encode())
    return (
        markup()
        .get_template("page/page.html")
        .render(
            shared,
            result=result,
            views=views,
            tasks=tasks,
            n_open=min(len(views) if len(views) <= _MOST_OPEN_TASKS else 1, len(tasks)),
            subject=joined([named(name) for name in data_files(result.provenance)], 3),
            is_comparison=any(view.is_comparison for view in views),
            step=next_step(views[0]) if views else None,
            about=provenance.blocks(result.provenance),
            limits=_LIMITS[0],
            style=[asset(f"page/{name}.css") for name in _STYLES],
            script=asset("page/page.js"),
        )
    )


def _task(view: TaskView, number: int, shared: dict[str, Any]) -> Markup:
    context = {
        "view": view,
        "number": number,
        "table": overview.table(view),
        "changes": [*filter(None, [recovery.change(view), repair.change(view)])],
        "accuracy": [*repair.expected_accuracy(view)],
        "questions": _questions(view, number == 1),
    }
    for limits in _LIMITS:
        html = markup().get_template("page/task.html").render(shared | context, limits=limits)
        if len(html.encode()) <= LARGE:
            break
    return Markup(html)


def notebook(result: StoredResult) -> str:
    """The verdicts in the notebook's own style, and the page in a frame that keeps its style in."""
    # Without a base, a link within a frame's own text would load the notebook into the frame.
    framed = page(result).replace("<head>", '<head><base href="about:srcdoc">', 1)
    views = task_views(result)
    return (
        markup()
        .get_template("page/notebook.html")
        .render(result=result, views=views, framed=framed, summary=summary, next_step=next_step)
    )


def _questions(view: TaskView, is_first: bool) -> list[Fold]:
    verdicts: list[Block] = [
        Paragraph(f"{line.sentence} {line.detail}".strip(), (line.verdict, ""))
        for line in class_lines.lines(view)
    ]
    if not is_first:
        verdicts.append(Paragraph(f"Next, for this task: {next_step(view).sentence}"))
    best = (
        "Which labels are best?"
        if view.models[1:] or view.task.repair
        else "How good is it overall?"
    )
    folds = [
        Fold("Which items were fixed, and which broken?", change.items(view)),
        Fold("Which classes can I train on?", [*verdicts, *misses.blocks(view)]),
        Fold("Which items are wrong?", errors.blocks(view)),
        Fold("Do the groups differ?", [*groups.blocks(view), *slices.blocks(view)]),
        Fold("Can scores get the misses back?", recovery.blocks(view)),
        Fold(best, offers.blocks(view)),
        Fold("What would review achieve?", review.blocks(view)),
        Fold("Why do the labels go wrong?", diagnoses.blocks(view), bool(view.task.remedies)),
        Fold("Who gives which label?", shares.blocks(view)),
        Fold("Do the annotators agree?", agreement.blocks(view)),
        Fold("What would a classifier inherit?", downstream.blocks(view)),
        Fold("What did each check find?", findings.blocks(view)),
        Fold("What does this rest on?", evidence.blocks(view)),
    ]
    return [fold for fold in folds if fold.blocks]
