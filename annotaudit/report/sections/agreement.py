"""Raw agreement against kappa."""

from collections.abc import Sequence

from annotaudit.phrases import capital, count, percent
from annotaudit.report import numbers
from annotaudit.report.blocks import Block, Chart, Key, Paragraph, Row, Table, point
from annotaudit.report.numbers import short_index, short_rate
from annotaudit.report.task_view import TaskView
from annotaudit.report.text import named
from annotaudit.schema.measures import Agreement, TaskClass

RAW = Key("Raw agreement", "ring", "muted")
KAPPA = Key("Kappa, with its interval", "dot", "c1")
READING = (
    "Raw agreement counts every match; kappa only those beyond chance. "
    "A wide gap means that one common label makes the matches."
)
_VERDICTS = {
    "agreement-illusion": "illusion: they agree by missing it",
    "shared-blind-spot": "shared blind spot",
    "misses": "they miss it",
    "at-human-level": "they miss it as people do",
    "over-flags": "they over-flag it",
    "prevalence-effect": "kappa is low only because it is rare",
    "healthy": "healthy",
    "agreement-unsettled": "they find it; agreement unsettled",
    "mostly-chance": "mostly chance, cause unknown",
    "models-disagree": "the models disagree",
    "consistent": "consistent, not verified",
    "not-enough-data": "not enough data",
    None: "",
}


def blocks(view: TaskView) -> list[Block]:
    if not (found := panels(view)):
        return []
    llm, human = view.task.agreement.llm, view.task.agreement.human
    # With two classes, each one's agreement is the overall agreement.
    classes = [view.classes[label] for label in view.labels]
    charted = sorted(classes, key=_kappa) if len(classes) > 2 else []
    rows, table = [], []
    if human:
        rows.append(row("People, all classes", human, strong=True))
    if llm:
        rows.append(row("LLMs, all classes", llm, strong=True))
        rows += [row(named(entry.label), entry) for entry in charted]
        table.append(["LLMs", "all", *figures(llm), _counted(llm)])
        table += [
            ["LLMs", named(one.label), *figures(one), _VERDICTS[one.agreement_verdict]]
            for one in classes
        ]
    if human:
        table.append(["People", "all", *figures(human), _counted(human)])
        table += [
            ["People", named(one.label), *figures(one.human_agreement), ""]
            for one in charted
            if one.human_agreement
        ]
    columns = ["Among", "Class", "Raw agreement", "Fleiss' kappa", "Alpha", "AC1", "Reading"]
    finding = title(*next(iter(found.items())), charted if llm else [])
    chart = Chart(finding, READING, rows, Table("Agreement", columns, table), unit="index")
    notes = [f"Among {who}: {one.note}" for who, one in found.items() if one.note]
    return [chart, *map(Paragraph, notes)]


def panels(view: TaskView) -> dict[str, Agreement]:
    """By who agrees, where that was measured."""
    both = {"the LLMs": view.task.agreement.llm, "people": view.task.agreement.human}
    return {who: one for who, one in both.items() if one}


def row(label: str, among: Agreement | TaskClass, *, strong: bool = False) -> Row:
    marks = point(RAW, among.raw, interval=False) + point(KAPPA, among.fleiss_kappa)
    text = f"{short_rate(among.raw)} raw, kappa {short_index(among.fleiss_kappa)}"
    return Row(label, marks, text if marks else "undefined", strong=strong, linked=True)


def _kappa(entry: TaskClass) -> float:
    return 2 if entry.fleiss_kappa.value is None else entry.fleiss_kappa.value


def title(who: str, overall: Agreement, classes: Sequence[TaskClass]) -> str:
    raw, kappa = overall.raw.value, overall.fleiss_kappa.value
    if raw is None:
        return f"Agreement is {numbers.undefined(overall.raw)}"
    agree = f"{capital(who)} agree {percent(raw)} of the time"
    if kappa is None:
        return f"{agree}, and kappa is {numbers.undefined(overall.fleiss_kappa)}"
    if classes and _kappa(classes[0]) < min(0.4, kappa - 0.1):
        lowest = classes[0]
        return f"{agree}, but kappa for {named(lowest.label)} is {short_index(lowest.fleiss_kappa)}"
    link = "but kappa is only" if kappa < 0.4 and raw >= 0.7 else "and kappa is"
    return f"{agree}, {link} {numbers.decimal(kappa)}"


def figures(among: Agreement | TaskClass) -> list[str]:
    indices = (among.fleiss_kappa, among.krippendorff_alpha, among.gwet_ac1)
    return [numbers.rate(among.raw), *map(numbers.index, indices)]


def _counted(among: Agreement) -> str:
    return f"{among.n_annotators:,} annotators on {count(among.n_items, 'item')}"
