"""One task, with the look-ups and orderings that every section needs."""

from functools import cached_property

from annotaudit.candidates import KINDS, spoken
from annotaudit.phrases import capital
from annotaudit.report import numbers
from annotaudit.report.blocks import Key
from annotaudit.report.privacy import stored_place
from annotaudit.report.text import named
from annotaudit.schema.base import VERDICTS, Estimate, Finding
from annotaudit.schema.measures import Annotator, AnnotatorClass
from annotaudit.schema.provenance import Place
from annotaudit.schema.result import StoredResult, Task

FEW_ITEMS = 5
_N_COLOURS = 5


class TaskView:
    def __init__(
        self, task: Task, findings: list[Finding], result: StoredResult, place: Place
    ) -> None:
        self.task, self.findings, self.place, self._result = task, findings, place, result
        self.min_precision = result.min_precision
        self.min_accuracy, self.provenance = result.min_accuracy, result.provenance
        self.max_miss = {one.label: one.max_miss or result.max_miss for one in task.classes}
        self.n_tasks, self.every_task = len(result.tasks), [self]
        self.classes = {entry.label: entry for entry in task.classes}
        self.models = sorted(
            (one for one in task.annotators if one.role in ("llm", "derived")),
            key=lambda one: one.name != task.train_on,
        )
        self.subject = next((one for one in self.models if one.name == task.train_on), None)
        self.has_reference = task.reference.kind != "none" and task.n_reference > 0
        self.n_checked = min(task.n_reference + task.reference.n_ties, task.n_items)
        reference = task.reference
        has_raters = reference.kind != "gold" and reference.n_humans > 1
        self.is_weighted = self.has_reference and (reference.sampling != "all-items" or has_raters)
        self.population = "the covered rows" if reference.n_uncovered else "the whole dataset"
        self.is_comparison = bool(task.ranking and task.ranking.tests)
        # Any audit with scores tests their separation.
        experiments = {one.name for one in task.diagnoses} - {"separation"}
        self.is_diagnosis = bool(experiments or task.remedies or self.provenance.study.get("only"))

    @cached_property
    def of_llms(self) -> "TaskView":
        """For the sections that are about the LLMs' labels, even where the verdict is not."""
        if (final := self.task.final) is None:
            return self
        others = tuple(one for one in self.task.annotators if one is not self.subject)
        verdict = next(one.verdict for one in others if one.name == final.default)
        own = {"annotators": others, "train_on": final.default, "verdict": verdict, "final": None}
        view = TaskView(self.task.model_copy(update=own), self.findings, self._result, self.place)
        view.every_task = self.every_task
        return view

    def who(self, name: str | None) -> str:
        if name in KINDS and not any(one.name == name and one.role == "llm" for one in self.models):
            return spoken(name)
        return named(name or "")

    def name(self, annotator: str) -> str:
        """For a table's cell."""
        return capital(self.who(annotator))

    @property
    def meaning(self) -> str:
        """What the labels under audit are, where they are no LLM's own."""
        kind = KINDS.get(self.task.train_on or "")
        return kind.meaning if kind and self.subject and self.subject.role == "derived" else ""

    @cached_property
    def _cells(self) -> dict[tuple[str, str], AnnotatorClass]:
        return {(one.name, cell.label): cell for one in self.models for cell in one.classes}

    def cell(self, annotator: Annotator, label: str) -> AnnotatorClass | None:
        return self._cells.get((annotator.name, label))

    def precision(self, annotator: Annotator, cell: AnnotatorClass) -> str:
        if not cell.n_labelled:
            return "never given"
        given = {label: row.get(cell.label, 0) for label, row in annotator.confusion.items()}
        mark = numbers.mark(cell.precision, given.get(cell.label, 0), sum(given.values()))
        return numbers.rate(cell.precision) + mark * bool(given)

    def most_missed(self, annotator: Annotator) -> AnnotatorClass | None:
        """Its worst class, as in the ranking. A handful of items cannot make one."""
        return max(
            (cell for cell in annotator.classes if cell.miss_rate.value is not None),
            key=lambda cell: (cell.n_reference >= FEW_ITEMS, cell.miss_rate.value or 0),
            default=None,
        )

    @cached_property
    def worst_first(self) -> list[AnnotatorClass]:
        """The classes of the annotator that the verdict is about."""
        return sorted(
            self.subject.classes if self.subject else (),
            key=lambda cell: (
                VERDICTS.index(cell.verdict),
                cell.miss_verdict != "flag",
                -(cell.miss_rate.low or 0),
                cell.n_labelled,
            ),
        )

    @cached_property
    def labels(self) -> list[str]:
        """Worst first, so that a chart with no room for all of them keeps those that matter."""
        return list(dict.fromkeys([*(cell.label for cell in self.worst_first), *self.task.labels]))

    @cached_property
    def deciding(self) -> list[Finding]:
        """The findings that the task's verdict rests on, worst first."""
        about = (None, self.task.train_on)
        return [one for one in self.findings if one.annotator in about and one.severity != "info"]

    def reference_share(self, label: str) -> Estimate:
        entry = self.classes[label]
        return entry.human_share if entry.prevalence.value is None else entry.prevalence

    @cached_property
    def _coloured(self) -> list[str]:
        others = [label for label in self.labels if label != self.task.fallback]
        chosen = others[:_N_COLOURS]
        return (
            [label for label in self.task.labels if label in chosen]
            if self.task.ordinal
            else chosen
        )

    def key(self, label: str) -> Key:
        """A label has one colour in all of the task's charts, and the fallback is grey."""
        if label == self.task.fallback:
            return Key(f"{named(label)} (fallback)", "bar", "c7")
        if label in self._coloured:
            return Key(named(label), "bar", f"c{self._coloured.index(label) + 1}")
        return Key("all other labels", "bar", "c6")


def _is_repairable(task: Task) -> bool:
    tested = any(one.gain.value for one in task.remedies)
    return tested or any(one.verdict == "recovered" for one in task.recoveries)


def task_views(result: StoredResult, place: Place | None = None) -> list[TaskView]:
    """Worst first; among equals, those with a known repair."""
    findings: dict[str, list[Finding]] = {task.name: [] for task in result.tasks}
    for finding in result.findings:
        findings.setdefault(finding.task, []).append(finding)
    tasks = sorted(
        result.tasks, key=lambda task: (VERDICTS.index(task.verdict), not _is_repairable(task))
    )
    place = place or stored_place(result.provenance)
    views = [TaskView(task, findings[task.name], result, place) for task in tasks]
    for view in views:
        view.every_task = views
    return views
