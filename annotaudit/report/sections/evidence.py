"""The small print of a task: its reference, unanswered items, raw answers and skipped checks."""

from collections import Counter

from annotaudit.phrases import capital, count, statuses
from annotaudit.report.blocks import Block, Bullets, Table
from annotaudit.report.task_view import TaskView
from annotaudit.report.text import named, shortened
from annotaudit.schema.measures import CrossCheck

STATISTICS = {"fleiss_kappa": "Fleiss' kappa", "krippendorff_alpha": "Krippendorff's alpha"}
AMONG = {"llm": "LLMs", "human": "people"}


def blocks(view: TaskView) -> list[Block]:
    skipped = [f"{_check_name(one.check)}: {one.reason}" for one in view.task.skipped]
    lists = [
        Bullets("Limits of the evidence", caveats(view)),
        Bullets("Checks that did not run", skipped),
    ]
    tables = [_cross_checks(view), _answered(view), _unanswered(view), _raw_answers(view)]
    return [*(one for one in lists if one.lines), *(one for one in tables if one.rows)]


def _check_name(check: str) -> str:
    return capital(check.replace("llm", "LLM").replace("-", " "))


def caveats(view: TaskView) -> list[str]:
    reference = view.task.reference
    lines = list(reference.caveats)
    if reference.n_ties:
        tied = count(reference.n_ties, "item")
        lines.append(f"There is no reference label for the {tied} on which people were tied.")
    return lines


def both_values(check: CrossCheck) -> list[str]:
    return [
        "undefined" if value is None else f"{value:.6f}" for value in (check.ours, check.theirs)
    ]


def _cross_checks(view: TaskView) -> Table:
    rows = [
        [
            STATISTICS[one.statistic],
            AMONG[one.among],
            f"{one.n_items:,}",
            one.library,
            *both_values(one),
            one.note or "",
        ]
        for one in view.task.cross_checks
    ]
    columns = ["Statistic", "Among", "Items", "Library", "Our value", "Its value", "Note"]
    return Table("Cross-check against other libraries", columns, rows)


def _answered(view: TaskView) -> Table:
    rows = [
        [view.name(one.name), f"{one.n_answered:,}", statuses(one.unanswered)]
        for one in (*view.models, *(one for one in view.task.annotators if one.role == "gold"))
    ]
    people = [one for one in view.task.annotators if one.role == "human"]
    if people:
        unanswered: Counter[str] = Counter()
        for person in people:
            unanswered.update(person.unanswered)
        answered = sum(person.n_answered for person in people)
        rows.append([count(len(people), "person", "people"), f"{answered:,}", statuses(unanswered)])
    return Table(
        "Answers with and without a label", ["Annotator", "Labels", "No label"], rows, folded=True
    )


def _unanswered(view: TaskView) -> Table:
    rows = [
        [view.name(model.name), named(cell.label), statuses(cell.unanswered)]
        for model in view.models
        for cell in model.classes
        if any(cell.unanswered.values())
    ]
    columns = ["Annotator", "Reference", "No label"]
    return Table("Checked items that got no label, by class", columns, rows, folded=True)


def _raw_answers(view: TaskView) -> Table:
    rows = [
        [
            named(model.name),
            shortened(answer.raw, 200),
            answer.status if answer.label is None else named(answer.label),
            f"{answer.n:,}",
        ]
        for model in view.models
        for answer in model.raw_answers
    ]
    columns = ["Annotator", "Raw answer", "Read as", "Items"]
    return Table("The commonest raw answers", columns, rows, folded=True)
