"""Why the labels collapsed, and the remedies in order."""

from collections import Counter

from annotaudit.phrases import capital, count, percent
from annotaudit.report.blocks import (
    Block,
    Bullets,
    Chart,
    Fold,
    Key,
    Paragraph,
    Row,
    Shape,
    Table,
    Verbatim,
    point,
    stack,
)
from annotaudit.report.numbers import between, index, short_index
from annotaudit.report.task_view import TaskView
from annotaudit.report.text import named
from annotaudit.schema.base import estimate
from annotaudit.schema.diagnosis import Diagnosis, Remedy

ACTIONS = {
    "edit-prompt": "Edit the prompt",
    "apply-offsets": "Apply offsets",
    "edit-prompt-and-offsets": "Edit the prompt and apply offsets",
    "change-model": "Change the model",
    "label-more": "Label more items",
    "keep": "Keep it as it is",
}
_QUESTIONS = {
    "separation": "Do the scores tell the class from the fallback?",
    "wording": "Do other words in the prompt change the labels?",
    "order": "Does the order of examples or options change the labels?",
    "pairs": "Does the score follow a small edit that changes the true label?",
    "anchors": "Can examples with swapped labels override what the label words mean?",
    "readout": "Does another way of reading the scores do better?",
    "probe": "Is the label in the model's hidden state? That shows what can be decoded, not used.",
}
# By experiment and verdict. A verdict that is not here reads as its own words.
_FINDINGS = {
    ("separation", "healthy"): "the scores and the answers both find it",
    ("separation", "input-dependent-but-collapsed"): "the scores tell it apart, the answers do not",
    ("separation", "input-dependent"): "the scores tell it apart",
    ("separation", "reversed"): "the scores point the wrong way",
    ("separation", "constant"): "the scores hardly change between items",
    ("separation", "nearly-constant"): "the scores hardly change between items",
    ("separation", "unrelated-to-label"): "the scores barely follow the true label",
    ("wording", "prompt-sensitive"): "another wording scores higher",
    ("wording", "stable"): "no wording that was tried does better",
    ("order", "order-sensitive"): "the labels change with the order",
    ("order", "stable"): "the labels hardly change with the order",
    ("pairs", "follows-the-edit"): "the score follows an edit to the item",
    ("pairs", "ignores-the-edit"): "the score ignores an edit to the item",
    ("anchors", "overrides"): "examples can override the label words",
    ("anchors", "anchored"): "it keeps to what the label words mean",
    ("anchors", "mixed"): "it follows both the examples and the label words",
    ("anchors", "no-evidence"): "neither examples nor label words are shown to guide it",
    ("readout", "recovered"): "offsets get missed items back",
    ("readout", "improved"): "offsets improve the labels",
    ("readout", "nothing-to-gain"): "offsets do not improve the labels",
    ("readout", "no-signal"): "offsets do no better than chance",
    ("readout", "harmful"): "offsets make the labels worse",
    ("probe", "readout-gap"): "its hidden state holds more than its answers show",
    ("probe", "not-decodable"): "the label cannot be read from its hidden state",
    ("probe", "no-gap"): "its answers already show what its hidden state holds",
}
_SHAPES: tuple[Shape, ...] = ("dot", "square", "diamond", "ring")
_SPELLINGS = {"macro f1": "macro-F1", "auc": "AUC", "tfidf": "TF-IDF"}


def _gain(remedy: Remedy) -> str:
    """As in its message, which gives the figure before it too."""
    before = (remedy.macro_f1.value or 0) - (remedy.gain.value or 0)
    return between(estimate((before, before, before)), remedy.macro_f1, remedy.gain)


def blocks(view: TaskView) -> list[Block]:
    found: list[Block] = []
    edited: dict[str, str] = {}
    if view.task.remedies:
        rows = [
            [ACTIONS[one.action], index(one.macro_f1), _gain(one)] for one in view.task.remedies
        ]
        columns = ["Remedy", "Macro-F1", "Gain"]
        found.append(Bullets("Remedies, best first", [one.message for one in view.task.remedies]))
        found.append(Table("The remedies on held-out items", columns, rows, folded=True))
    for remedy in view.task.remedies:
        words = "\n".join(f"{label}: {word}" for label, word in remedy.label_words.items())
        edits = {"prompt": remedy.prompt, "system prompt": remedy.system, "label words": words}
        edited |= {text: f"The edited {part}" for part, text in edits.items() if text}
    found += [Verbatim(title, text) for text, title in edited.items()]
    main = leading(view)
    for diagnosis in main:
        found += _experiment(view, diagnosis)
    others = [one for one in view.task.diagnoses if one not in main and not is_skipped(one)]
    found += [Fold(conclusion(view, one), _experiment(view, one)) for one in others]
    skipped = [
        f"{conclusion(view, one)}. {one.message}" for one in view.task.diagnoses if is_skipped(one)
    ]
    return [*found, Bullets("Experiments that did not run", skipped)] if skipped else found


def is_skipped(diagnosis: Diagnosis) -> bool:
    return diagnosis.verdict == "skipped"


def leading(view: TaskView) -> list[Diagnosis]:
    """Those of the model that was examined most, since every model with scores gets one."""
    counts = Counter(one.annotator for one in view.task.diagnoses)
    model = max(counts, key=lambda name: (counts[name], name == view.task.train_on), default=None)
    return [one for one in view.task.diagnoses if one.annotator == model and not is_skipped(one)]


def conclusion(view: TaskView, diagnosis: Diagnosis) -> str:
    about = f" on {named(diagnosis.label)}" if diagnosis.label else ""
    words = diagnosis.verdict.replace("-", " ")
    verdict = _FINDINGS.get((diagnosis.name, diagnosis.verdict), words)
    return f"{capital(diagnosis.name)} of {view.who(diagnosis.annotator)}{about}: {verdict}"


def _measure(name: str) -> str:
    words = name.replace("_", " ")
    for spelling, proper in _SPELLINGS.items():
        words = words.replace(spelling, proper)
    return capital(words)


def _experiment(view: TaskView, diagnosis: Diagnosis) -> list[Block]:
    title = conclusion(view, diagnosis)
    if not diagnosis.rows:
        return [Paragraph(f"{title}. {diagnosis.message}")]
    measures = list(dict.fromkeys(name for row in diagnosis.rows for name in row.values))
    cells = [
        {"Condition": row.name}
        | {_measure(one): index(row.values[one]) if one in row.values else "" for one in measures}
        | ({"Verdict": row.verdict.replace("-", " ")} if row.verdict else {})
        for row in diagnosis.rows
    ]
    table = Table.of(f"{capital(diagnosis.name)}, on {count(diagnosis.n_items, 'item')}", cells)
    keys = {
        name: Key(_measure(name), _SHAPES[at % 4], f"c{at % 5 + 1}")
        for at, name in enumerate(diagnosis.charted)
    }
    rows = []
    for row in diagnosis.rows:
        values = {name: row.values[name] for name in keys if name in row.values}
        marks = [mark for name, value in values.items() for mark in point(keys[name], value)]
        if marks:
            rows.append(Row(row.name, marks, " / ".join(map(short_index, values.values()))))
    if not rows:
        return [Paragraph(f"{title}. {diagnosis.message}"), table, *_shares(view, diagnosis)]
    reading = f"{_QUESTIONS.get(diagnosis.name, '')} {diagnosis.message}".strip()
    rule = None if diagnosis.chance is None else ("No effect", diagnosis.chance)
    chart = Chart(title, reading, rows, table, unit="index", rule=rule)
    return [chart, *_shares(view, diagnosis)]


def _shares(view: TaskView, diagnosis: Diagnosis) -> list[Block]:
    conditions = [row for row in diagnosis.rows if row.shares]
    if len(conditions) < 2:
        return []
    labels = dict.fromkeys(label for row in conditions for label in row.shares)
    shares = {label: [row.shares.get(label, 0) for row in conditions] for label in labels}
    moved = max(shares, key=lambda label: max(shares[label]) - min(shares[label]))
    least, most = percent(min(shares[moved])), percent(max(shares[moved]))
    if least == most:
        top = max(shares, key=lambda label: shares[label][0])
        same = f"{named(top)} is {percent(shares[top][0])} of the labels"
        return [Paragraph(f"The labels' shares are the same under every condition: {same}.")]
    rows = [
        Row(
            row.name,
            stack([(view.key(label), share) for label, share in row.shares.items()]),
            percent(row.shares.get(moved, 0)),
        )
        for row in conditions
    ]
    table = [
        [row.name, named(label), percent(share)]
        for row in conditions
        for label, share in row.shares.items()
    ]
    return [
        Chart(
            f"{capital(diagnosis.name)}: the share of {named(moved)} runs from {least} to {most}",
            f"The labels under each condition. The figure is the share of {named(moved)}.",
            rows,
            Table("Label shares", ["Condition", "Label", "Share"], table),
        )
    ]
