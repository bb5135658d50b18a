"""report.html: one file, which asks for nothing else."""

from bisect import bisect
from dataclasses import replace
from typing import Any, NamedTuple

from markupsafe import Markup

from annotaudit.phrases import joined
from annotaudit.report import class_lines, findings, summary
from annotaudit.report.blocks import Block, Fold, Paragraph
from annotaudit.report.commands import Step
from annotaudit.report.next_step import next_step
from annotaudit.report.privacy import data_files, without_paths
from annotaudit.report.sections import (
    agreement,
    change,
    diagnoses,
    downstream,
    errors,
    evidence,
    final,
    groups,
    misses,
    offers,
    overview,
    provenance,
    ranking,
    recovery,
    regression,
    repair,
    review,
    shares,
    slices,
)
from annotaudit.report.task_view import TaskView, task_views
from annotaudit.report.templating import asset, markup
from annotaudit.report.text import named
from annotaudit.schema.provenance import Place
from annotaudit.schema.result import StoredResult

SIGNATURE = '<p class="eyebrow"><b>annotaudit</b>'
# In bytes: all but the page's frame; and as a rule, a task's tables, its verdict and a short item.
LARGE, _PER_TASK, _PER_VERDICT, _PER_ITEM = 1_400_000, 65_000, 700, 350
_STYLES = ("colours", "layout", "summary", "blocks", "errors", "charts", "marks")


_MOST_OPEN_TASKS, _MOST_STEPS = 4, 100


class Limits(NamedTuple):
    """How much of a task the page shows. result.json always has everything."""

    chart_rows: int
    table_rows: int
    cells: int


_LIMITS = Limits(80, 160, 30_000), Limits(40, 80, 3000), Limits(14, 24, 0)


def page(result: StoredResult, *, is_in_folder: bool = True) -> str:
    """Tasks get their details, worst first, until the page is large."""
    result = without_paths(result)
    views = task_views(result)
    steps = [next_step(view) for view in views[:_MOST_STEPS]]
    shared = {
        "result": result,
        "views": views,
        "summary": summary,
        "ranking": ranking,
        "change": change,
        "basis": summary.shared_basis(views),
        "steps": steps,
        "is_in_folder": is_in_folder,
    }
    known: set[str] = set()
    top = (
        markup()
        .get_template("page/top.html")
        .make_module(
            shared
            | {
                "known": known,
                "subject": joined([named(name) for name in data_files(result.provenance)], 3),
            }
        )
    )
    n_open = len(views) if len(views) <= _MOST_OPEN_TASKS else 1
    tasks, room = list[Markup](), LARGE - len(str(top).encode()) - _PER_VERDICT * len(views)
    room -= sum(_step_size(step, views[0].place) for step in steps)
    for number, view in enumerate(views, 1):
        # What a folded task explains is out of sight for the next.
        task = _task(view, number, shared, known if number <= n_open else {*known}, room)
        room -= len(task.encode())
        if room < 0 and tasks:
            break
        tasks.append(task)
    return (
        markup()
        .get_template("page/page.html")
        .render(
            shared,
            top=top,
            tasks=tasks,
            n_open=min(n_open, len(tasks)),
            about=provenance.blocks(result.provenance),
            limits=_LIMITS[0],
            style=[asset(f"page/{name}.css") for name in _STYLES],
            script=asset("page/page.js"),
        )
    )


def _task(
    view: TaskView, number: int, shared: dict[str, Any], known: set[str], room: int
) -> Markup:
    """`known` are the terms that the page has explained, and gains those that this task does."""
    changes = filter(None, [recovery.change(view), repair.change(view)])
    context = {
        "view": view,
        "number": number,
        "table": overview.table(view),
        # A fold has what their footers say.
        "changes": [(said, table and replace(table, footer=())) for said, table in changes],
        "accuracy": [
            *repair.expected_accuracy(view),
            *filter(None, [final.forecast(view) * (view.n_tasks > 1)]),
        ],
    }
    template = markup().get_template("page/task.html")
    for_items, (full, fewer, fewest) = _room_for_items(view), _LIMITS
    # Long tables give way first, then the items by what is still too much, and then both.
    for limits in (full, fewer, fewer, fewest):
        context |= {"questions": _questions(view, for_items), "limits": limits}
        html = template.render(shared | context, known=(now_known := {*known}))
        if (excess := len(html.encode()) - room) <= 0:
            break
        for_items -= min(excess + for_items // 10, for_items // 2) * (limits is fewer)
    known |= now_known
    return Markup(html)


def _step_size(step: Step, place: Place) -> int:
    """With its markup. A task that gets no details still gets its step."""
    return 300 + 3 * len(f"{step.sentence}{step.command(place)}{step.hint(place)}".encode())


def _room_for_items(view: TaskView) -> int:
    """The bytes that tables and charts should leave, shared among the tasks by their need."""
    room = max(LARGE - _PER_TASK * (view.n_tasks + 2), LARGE // 3)
    sizes = [len(one.task.examples) for one in view.every_task]
    # Where not all items fit, only the longest lists are cut.
    most = bisect(range(max(sizes)), room // _PER_ITEM, key=lambda n: sum(min(n, s) for s in sizes))
    return room * min(len(view.task.examples), most) // max(sum(min(most, s) for s in sizes), 1)


def notebook(result: StoredResult) -> str:
    """The verdicts in the notebook's own style, and the page in a frame that keeps its style in."""
    # Without a base, a link within a frame's own text would load the notebook into the frame.
    base = '<head><base href="about:srcdoc">'
    framed = page(result, is_in_folder=False).replace("<head>", base, 1)
    views = task_views(result)
    return (
        markup()
        .get_template("page/notebook.html")
        .render(result=result, views=views, framed=framed, summary=summary, next_step=next_step)
    )


def _questions(view: TaskView, room_for_items: int) -> list[Fold]:
    verdicts: list[Block] = [
        Paragraph(f"{line.sentence} {line.detail}".strip(), (line.verdict, ""))
        for line in class_lines.lines(view)
    ]
    best = (
        "Which labels are best?"
        if view.models[1:] or view.task.repair
        else "How good is it overall?"
    )
    folds = [
        Fold("What does the regression show?", regression.blocks(view), True),
        Fold("Which items were fixed, and which broken?", change.items(view)),
        Fold("Which classes can I train on?", [*verdicts, *misses.blocks(view)]),
        Fold("Which items are wrong?", errors.blocks(view.of_llms, room_for_items)),
        Fold("Do the groups differ?", [*groups.blocks(view), *slices.blocks(view)]),
        Fold("Can scores get the misses back?", recovery.blocks(view.of_llms)),
        Fold(best, offers.blocks(view.of_llms)),
        Fold("What would review achieve?", [*final.blocks(view), *review.blocks(view)]),
        Fold("Why do the labels go wrong?", diagnoses.blocks(view), bool(view.task.remedies)),
        Fold("Who gives which label?", shares.blocks(view)),
        Fold("Do the annotators agree?", agreement.blocks(view)),
        Fold("What would a classifier inherit?", downstream.blocks(view)),
        Fold("What did each check find?", findings.blocks(view)),
        Fold("What does this rest on?", evidence.blocks(view)),
    ]
    return [fold for fold in folds if fold.blocks]
