"""The table that answers first: each annotator's fallback rate and worst class, then agreement."""

from collections.abc import Iterator

from annotaudit.report import numbers
from annotaudit.report.blocks import Table
from annotaudit.report.sections.agreement import panels
from annotaudit.report.task_view import TaskView
from annotaudit.report.text import closed, named
from annotaudit.report.verdict_words import VERDICT_WORDS

_MEANINGS = {
    "shared-blind-spot": "They miss the same items of {}.",
    "mostly-chance": "That is mostly chance: {} may be rare, or they may all miss it.",
    "prevalence-effect": "They find {}; kappa is low only because it is rare.",
}


def table(view: TaskView) -> Table:
    fallback, rows = view.task.fallback, []
    if view.has_reference and fallback is not None:
        name = "Reference" + ", covered rows" * bool(view.task.reference.n_uncovered)
        rows.append([name, numbers.rate(view.reference_share(fallback)), "", "", "", ""])
    for model in view.models:
        worst = ["", "", ""]
        if cell := view.most_missed(model):
            worst = [named(cell.label), numbers.miss(cell), view.precision(model, cell)]
        own = "" if fallback is None else numbers.rate(model.fallback_rate)
        rows.append(
            [view.name(model.name), own, *worst, VERDICT_WORDS[model.verdict or "unverified"]]
        )
    columns = ["Annotator", "Fallback rate", "Worst class", "Miss rate", "Precision", "Verdict"]
    title = "Each annotator" + (
        "" if fallback is None else f", with {named(fallback)} as the fallback"
    )
    strong = len(rows) - len(view.models) if len(view.models) > 1 else None
    footer = [
        f"{said} {_meaning(view) * (not at)}".strip() for at, said in enumerate(agreement(view))
    ]
    return Table(title, columns, rows, footer=footer, strong=strong).without_empty_columns()


def drift(view: TaskView) -> str:
    if view.subject is None or (fallback := view.task.fallback) is None:
        return ""
    said = f"The fallback rate ({named(fallback)}) is {numbers.rate(view.subject.fallback_rate)}"
    true = numbers.rate(view.reference_share(fallback))
    true += " on the covered rows" * bool(view.task.reference.n_uncovered)
    return f"{said}; the reference's is {true}." if view.has_reference else f"{said}."


def agreement(view: TaskView) -> Iterator[str]:
    """Raw agreement beside kappa: among the LLMs, then among people."""
    for who, among in panels(view).items():
        if among.raw.value is not None:
            raw, kappa = numbers.rate(among.raw), numbers.index(among.fleiss_kappa)
            yield closed(f"among {who}, raw agreement is {raw} and Fleiss' kappa is {kappa}")


def _meaning(view: TaskView) -> str:
    for entry in (view.classes[label] for label in view.labels):
        label = named(entry.label)
        if entry.agreement_verdict == "agreement-illusion" and len(view.labels) > 2:
            raw, kappa = numbers.short_rate(entry.raw), numbers.short_index(entry.fleiss_kappa)
            return f"On {label} alone, they are {raw} and {kappa}."
        if meaning := _MEANINGS.get(entry.agreement_verdict or ""):
            return meaning.format(label)
    return ""
