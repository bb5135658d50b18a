"""The figures that a reviewer asks for: accuracy, macro-F1, kappa, and precision, recall and F1."""

from collections.abc import Callable, Iterator, Mapping, Sequence

from annotaudit.phrases import count, joined
from annotaudit.report.blocks import Table
from annotaudit.report.numbers import index, rate
from annotaudit.report.task_view import TaskView
from annotaudit.report.text import named
from annotaudit.schema.base import Estimate
from annotaudit.schema.measures import Annotator, AnnotatorClass

_MOST_CLASSES = 6
_SPOKEN = {
    "Accuracy": "an accuracy",
    "Macro-F1": "a macro-F1",
    "Cohen's kappa": "a Cohen's kappa",
    "Weighted kappa": "a quadratically weighted kappa",
    "Precision": "a precision",
    "Recall": "a recall",
    "F1": "an F1",
}
_UNDEFINED = "undefined"


def annotators(view: TaskView, *, with_baseline: bool = False) -> Table:
    rows = [
        {"Annotator": view.name(one.name), "Items": f"{_n_items(one):,}", **_overall(one)}
        | {"Always fallback": _shown(one.baseline_accuracy if with_baseline else None, rate)}
        for one in _measured(view.models)
    ]
    return _table(view, "Each annotator against the reference labels", rows)


def classes(view: TaskView) -> Table:
    """Of the labels under audit."""
    rows = [_class_row(cell) for one in _subject(view) for cell in one.classes]
    whose = view.who(view.task.train_on)
    return _table(view, f"Precision, recall and F1 of {whose}, by class", rows)


def others_classes(view: TaskView) -> Table:
    rows = [
        {"Annotator": view.name(one.name), **_class_row(cell)}
        for one in _measured(view.models)
        if one is not view.subject
        for cell in one.classes
    ]
    return _table(view, "Precision, recall and F1 of the other annotators, by class", rows)


def overall(view: TaskView) -> Iterator[str]:
    for one in _subject(view):
        items = count(_n_items(one), "item")
        over = (
            f"Over its {items}" if view.task.final else f"Against the reference labels of {items}"
        )
        yield f"{over}, {view.who(one.name)} has {_in_words(_overall(one))}."


def paragraph(view: TaskView) -> Iterator[str]:
    """All that a paper says of the labels' quality, so that it can be pasted alone."""
    for subject in _subject(view):
        yield from overall(view)
        cells = [cell for cell in subject.classes if _in_words(_by_class(cell))]
        if len(cells) > _MOST_CLASSES:
            yield f"Of the {len(cells)} classes, these {_MOST_CLASSES} have the lowest F1."
            cells.sort(key=lambda cell: (cell.f1.value or 0) if cell.f1 else 1)
        for cell in cells[:_MOST_CLASSES]:
            items, figures = count(cell.n_reference, "item"), _in_words(_by_class(cell))
            items = "about " * bool(view.task.final) + items
            never = " which it never gives," * (not cell.n_labelled)
            yield f"On the class {named(cell.label)} ({items}),{never} it has {figures}."
        if (n_left_out := view.task.n_reference - _n_items(subject)) > 0:
            yield f"That leaves out {count(n_left_out, 'checked item')} to which it gave no label."
        if subject.unanswered.get("tie"):
            yield "A tied vote counts as an error."
        llms = [one for one in _measured(view.models) if one.role == "llm"]
        if subject.role != "llm" and llms[1:]:
            best = max(llms, key=lambda one: one.macro_f1.value or 0)
            yield (
                f"The single LLM with the highest macro-F1, {named(best.name)}, has "
                f"{_in_words(_overall(best))}."
            )
        yield from _weighting(view)


def _measured(models: Sequence[Annotator]) -> list[Annotator]:
    return [one for one in models if one.macro_f1.value is not None]


def _subject(view: TaskView) -> list[Annotator]:
    return _measured([view.subject] if view.subject else [])


def _n_items(annotator: Annotator) -> int:
    return sum(cell.n_reference for cell in annotator.classes)


def _shown(estimate: Estimate | None, form: Callable[[Estimate], str]) -> str:
    """Blank where it does not apply, or an early result lacks it."""
    return "" if estimate is None else _UNDEFINED if estimate.value is None else form(estimate)


def _overall(one: Annotator) -> dict[str, str]:
    return {
        "Accuracy": _shown(one.accuracy, rate),
        "Macro-F1": _shown(one.macro_f1, index),
        "Cohen's kappa": _shown(one.cohen_kappa, index),
        "Weighted kappa": _shown(one.weighted_kappa, index),
    }


def _by_class(cell: AnnotatorClass) -> dict[str, str]:
    return {
        "Precision": _shown(cell.precision, rate),
        "Recall": _shown(cell.recall, rate),
        "F1": _shown(cell.f1, index),
    }


def _class_row(cell: AnnotatorClass) -> dict[str, str]:
    return {"Class": named(cell.label), "Items": f"{cell.n_reference:,}", **_by_class(cell)}


def _in_words(figures: Mapping[str, str]) -> str:
    known = {name: figure for name, figure in figures.items() if figure not in ("", _UNDEFINED)}
    return joined([f"{_SPOKEN[name]} of {figure}" for name, figure in known.items()])


def _weighting(view: TaskView) -> Iterator[str]:
    reference = view.task.reference
    if view.task.final:
        yield "The final dataset's figures and counts are estimates for all its rows."
    elif reference.sampling in ("design", "non-random") or reference.partitioned:
        yield f"The figures are weighted to {view.population}."
    elif reference.n_uncovered:
        yield f"The figures are for {view.population}."


def _table(view: TaskView, title: str, rows: Sequence[Mapping[str, str]]) -> Table:
    table = Table.of(title, rows).without_empty_columns()
    table.footer = [*_weighting(view)]
    return table
