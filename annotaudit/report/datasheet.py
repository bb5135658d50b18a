"""What the card, the Croissant file and the paper say. No item text and no rater's name."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass

from annotaudit.findings import kind_of_finding
from annotaudit.phrases import count, joined
from annotaudit.report import class_lines, summary
from annotaudit.report.findings import merged
from annotaudit.report.next_step import next_step
from annotaudit.report.privacy import without_item_text, without_paths, without_raters
from annotaudit.report.sections import (
    accuracy,
    change,
    downstream,
    evidence,
    final,
    groups,
    recovery,
    repair,
    slices,
)
from annotaudit.report.sections.provenance import NOT_RECORDED
from annotaudit.report.task_view import TaskView, task_views
from annotaudit.report.text import closed, named
from annotaudit.report.verdict_words import tally
from annotaudit.schema.measures import SECOND_LOOK
from annotaudit.schema.result import StoredResult
from annotaudit.study.judging import by_annotator

_MOST_LINES = 16
_MOST_CLASSES = 6
_SAID_ALREADY = ("minority-miss", "over-flagging", "low-precision", "constant-output")
_UNANSWERED = {"tie": "tie", "refusal": "refusal", "error": "failed call"}
_ADVICE = {
    "fail": "Do not train or evaluate on {} as they are.",
    "warn": "Check {} against your own needs before training on them.",
    "unverified": "Treat {} as unverified.",
    "pass": "The audit found no reason not to train on {}.",
}


@dataclass
class ModelFacts:
    """Blank where nothing was recorded."""

    name: str
    model: str
    revision: str
    backend: str
    note: str


class Datasheet:
    def __init__(self, result: StoredResult) -> None:
        self.result = without_raters(without_paths(without_item_text(result)))
        self.views = task_views(self.result)

    def _gathered(self, lines_of: Callable[[TaskView], Iterable[str]]) -> list[str]:
        """Each line with the tasks that it is about, unless it holds for all of them."""
        tasks: dict[str, list[str]] = {}
        for view in self.views:
            for line in list(dict.fromkeys(lines_of(view)))[:_MOST_LINES]:
                tasks.setdefault(line, []).append(named(view.task.name))
        return [
            line
            if len(names) == len(self.views)
            else f"Task{'s' * (len(names) > 1)} {joined(names, len(names))}: {line}"
            for line, names in sorted(
                tasks.items(), key=lambda pair: len(pair[1]) == len(self.views)
            )
        ]

    def changes(self) -> list[str]:
        changed = (view for view in self.views if change.is_news(view))
        return [f"{change.headline(view)}. {change.outcome(view)}" for view in changed][
            :_MOST_LINES
        ]

    def protocol(self) -> list[str]:
        return self._gathered(_protocol)

    def models(self) -> list[ModelFacts]:
        runs = {run.annotator: run for run in self.result.provenance.runs if run.model}
        names = (one.name for view in self.views for one in view.models if one.role == "llm")
        notes, models = by_annotator(self.result.provenance.study.get("model_note", ())), []
        for name in sorted(set(names)):
            run = runs.get(name)
            facts = (run.model, run.revision, run.backend) if run else (None, None, None)
            model, revision, backend = (fact or "" for fact in facts)
            models.append(ModelFacts(name, model, revision, backend, notes.get(name, "")))
        return models

    def unknown_versions(self) -> list[str]:
        """Said once, and not after each name."""
        models = self.models()
        names = [named(one.name) for one in models if not (one.model or one.revision or one.note)]
        if len(names) == len(models):
            whose = "LLMs' versions were" if models[1:] else "LLM's version was"
            return [f"The {whose} {NOT_RECORDED}."] * bool(models)
        return [f"The version was {NOT_RECORDED} for {joined(names)}."] * bool(names)

    def people(self) -> str:
        annotators = (one for view in self.views for one in view.task.annotators)
        n_people = len(
            {one.name.removesuffix(SECOND_LOOK) for one in annotators if one.role == "human"}
        )
        notes = dict.fromkeys(view.task.reference.note for view in self.views)
        told = " ".join(closed(note) for note in notes if note)
        if n_people:
            who = told or f"Who they are: {NOT_RECORDED}."
            return f"The data has labels from {count(n_people, 'human annotator')}. {who}"
        if any(view.has_reference for view in self.views):
            return told or f"Who made the reference labels: {NOT_RECORDED}."
        return "No person's labels were part of the audit."

    def post_processing(self) -> list[str]:
        lines = [
            f"Before the audit: {NOT_RECORDED}.",
            "In the audit, an answer that named no label was counted as unanswered. "
            "It was never replaced by a default label.",
        ]
        if aliases := self.result.provenance.study.get("alias"):
            lines.append(
                f"Other spellings were mapped to labels: {joined([*map(named, aliases)], 12)}."
            )
        return lines

    def missing(self) -> list[str]:
        return self._gathered(_missing)

    def validation(self) -> list[str]:
        return self._gathered(lambda view: filter(None, [final.promise(view), summary.basis(view)]))

    def accuracy(self) -> list[str]:
        return self._gathered(
            lambda view: [*accuracy.overall(view), *repair.expected_accuracy(view)]
        )

    def labels_per_item(self) -> list[str]:
        return self._gathered(_labels_per_item)

    def biases(self) -> list[str]:
        return self._gathered(_biases)

    def limitations(self) -> list[str]:
        return [
            *self._gathered(_limitations),
            f"The verdicts accept {summary.limits(self.result)} in each class, and are only as "
            "good as the reference labels.",
        ]

    def recommendations(self) -> list[str]:
        return self._gathered(_recommendations)


def _protocol(view: TaskView) -> Iterator[str]:
    task = view.task
    n_llms = sum(one.role == "llm" for one in view.models)
    llms = "One LLM" if n_llms == 1 else count(n_llms, "LLM")
    labels = joined([named(label) for label in task.labels], 12)
    yield f"{llms} labelled {count(task.n_items, 'item')} with the labels {labels}."
    if view.subject:
        meaning = f" ({view.meaning})" if view.meaning else ""
        yield f"The audit judges the labels of {view.who(task.train_on)}{meaning}."


def _missing(view: TaskView) -> Iterator[str]:
    counts = [
        f"{view.who(one.name)} ({_unanswered(one.unanswered)})"
        for one in view.models
        if any(one.unanswered.values())
    ]
    if counts:
        yield f"Some items got no label from {joined(counts)}."


def _unanswered(counts: Mapping[str, int]) -> str:
    return ", ".join(
        count(n, _UNANSWERED.get(why, f"{why} answer")) for why, n in counts.items() if n
    )


def _labels_per_item(view: TaskView) -> Iterator[str]:
    if n_labels := sum(one.n_answered for one in view.task.annotators if one.role == "human"):
        yield f"{count(n_labels, 'human label')} on {count(view.task.n_items, 'item')}."


def _biases(view: TaskView) -> Iterator[str]:
    yield from filter(None, [summary.constant(view)])
    lines = [line for line in class_lines.lines(view) if line.verdict in ("fail", "warn")]
    yield from (f"{line.sentence} {line.detail}".strip() for line in lines[:_MOST_CLASSES])
    if lines[_MOST_CLASSES:]:
        yield f"More classes: {tally([line.verdict for line in lines[_MOST_CLASSES:]])}."
    yield from (
        closed(entry.title)
        for entry in merged(view)
        if entry.decides and entry.lead.id not in _SAID_ALREADY
        if not kind_of_finding(entry.lead).is_doubt
    )
    yield from map(closed, [*slices.differences(view), *groups.widest_gaps(view)])
    if view.task.downstream:
        yield closed(downstream.inherited(view))


def _limitations(view: TaskView) -> Iterator[str]:
    if unsettled := [named(one.label) for one in view.worst_first if one.verdict == "unverified"]:
        yield f"There is not enough evidence to judge {joined(unsettled)}."
    if view.has_reference:
        lines = [line for line in class_lines.lines(view) if line.verdict == "unverified"]
        yield from (line.sentence for line in lines[:_MOST_CLASSES])
    yield from evidence.caveats(view)


def _recommendations(view: TaskView) -> Iterator[str]:
    verdict = view.task.verdict
    affected = [named(one.label) for one in view.worst_first if one.verdict == verdict]
    yield _ADVICE[verdict].format(
        f"the labels for {joined(affected)}" if affected else "these labels"
    )
    if verdict != "pass":
        advice = f"{next_step(view).sentence} {final.forecast(view)}".strip()
        yield f"For the dataset's authors: {advice}"
    yield from (closed(recovery.outcome(view, one)) for one in recovery.best_first(view)[:1])
    if repaired := repair.change(view):
        yield " ".join([repaired[0].text, *repair.changed_rows(view)])
