"""Every set of labels that `export` could write, side by side, and how the best was found."""

from annotaudit.report.blocks import Block, Paragraph, Table
from annotaudit.report.numbers import index
from annotaudit.report.offers import best_offer, offers
from annotaudit.report.sections import ranking, repair
from annotaudit.report.task_view import TaskView

_MISSES = {True: "acceptable", False: "too many", None: "not settled"}


def blocks(view: TaskView) -> list[Block]:
    table, models = _table(view), ranking.blocks(view)
    if table and any(one.is_proven for one in offers(view)):
        models.insert(0, Paragraph("What follows is about the LLMs' labels, with no correction."))
    return [*table, *repair.blocks(view), *models]


def _table(view: TaskView) -> list[Block]:
    best = best_offer(view) if view.has_reference else None
    if best is None or len(found := [*offers(view)]) < 2:
        return []
    found.sort(key=lambda one: (one != best, -(one.macro_f1.value or 0)))
    rows = [
        [view.name(one.name) + one.how, index(one.macro_f1), _MISSES[one.is_usable]]
        for one in found
    ]
    rule = (
        "The first is recommended. Acceptable misses come before macro-F1, and the labels under "
        "audit give way only to a lead that is more than chance."
    )
    columns = ["Labels", "Macro-F1, on held-out items", "Misses"]
    return [Table("The labels that can be exported", columns, rows, footer=[rule], strong=0)]
