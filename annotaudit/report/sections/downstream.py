"""What a classifier trained on these labels would inherit."""

from itertools import product

from annotaudit.phrases import capital
from annotaudit.report.blocks import Block, Chart, Key, Row, Table, point
from annotaudit.report.numbers import beside_a_mark, index, miss_cells, rate, short_miss
from annotaudit.report.task_view import TaskView
from annotaudit.report.text import named
from annotaudit.schema.measures import Downstream

_KEYS = {
    "llm": Key("", "dot", "c1"),
    "corrected": Key("", "square", "c2"),
    "human": Key("", "diamond", "muted"),
}


def blocks(view: TaskView) -> list[Block]:
    classifiers = view.task.downstream
    if not classifiers:
        return []
    rows, by_class = [], []
    for label, one in product(view.labels, classifiers):
        for cell in (cell for cell in one.classes if cell.label == label):
            source = capital(_source(view, one))
            marks = point(_KEYS[one.trained_on], cell.miss_rate)
            rows.append(Row(source, marks, beside_a_mark(cell), f"Class {named(label)}"))
            cells = miss_cells(cell) | {"Precision": rate(cell.precision)}
            by_class.append({"Trained on": source, "Class": named(label), **cells})
    overall = [
        {
            "Trained on": capital(_source(view, one)),
            "Training items": f"{one.n_train:,}",
            "Test items": f"{one.n_test:,}",
            "Macro-F1": index(one.macro_f1),
            "Accuracy": rate(one.accuracy),
        }
        for one in classifiers
    ]
    reading = (
        "The miss rates of a quick text classifier, trained on each set of labels "
        "and tested on held-out reference labels."
    )
    chart = Chart(inherited(view), reading, rows, Table.of("Each classifier's misses", by_class))
    return [chart, Table.of("Each classifier overall", overall, folded=True)]


def inherited(view: TaskView) -> str:
    first = view.task.downstream[0]
    if not first.classes:
        return "No classifier could be tested"
    label = max(first.classes, key=lambda cell: cell.miss_rate.value or 0).label
    rates = [
        (_source(view, one), short_miss(cell))
        for one in view.task.downstream
        for cell in one.classes
        if cell.label == label and (one is first or one.trained_on == "human")
    ]
    title = f"A classifier trained on {rates[0][0]} misses {rates[0][1]} of {named(label)}"
    return title + "".join(f"; on {source}, {share}" for source, share in rates[1:])


def _source(view: TaskView, classifier: Downstream) -> str:
    if classifier.trained_on == "human":
        return "the reference"
    who = view.who(classifier.annotator or view.task.train_on)
    return who if classifier.trained_on == "llm" else f"{who}, corrected"
