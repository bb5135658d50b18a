"""What the page is told: the items to label, and at the end of a round, whether to stop."""

import logging
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from annotaudit.candidates import KINDS, spoken
from annotaudit.errors import AnnotauditError
from annotaudit.labelling import sheet_columns as layout
from annotaudit.labelling.filled.on_disk import files_beside, filled_sheets
from annotaudit.labelling.page.commands import Audited, next_commands
from annotaudit.labelling.page.new_llm import new_llm
from annotaudit.labelling.page.people import short_name
from annotaudit.labelling.page.rounds import NextRound
from annotaudit.labelling.page.sheet_file import SheetFile, stamp_of
from annotaudit.labelling.page.worklist import LONGEST_NOTE, Change, Worklist
from annotaudit.phrases import joined
from annotaudit.report.findings import observation
from annotaudit.report.sections.final import promise
from annotaudit.report.task_view import task_views
from annotaudit.report.verdict_words import VERDICT_WORDS
from annotaudit.schema.result import Task
from annotaudit.table import Dataset

Screen = dict[str, Any]

_MOST_FINDINGS = 3

_log = logging.getLogger("annotaudit")


@dataclass(repr=False)  # pydantic asks for it at each request, and it would print the dataset
class Screens:
    worklist: Worklist
    next_round: NextRound
    audit: Callable[[], Audited]
    """Of the data and the sheet, as they are on the disk."""
    folder: Path
    """For the report."""
    page_flags: Sequence[str]
    guideline: str
    _audited: tuple[str, Audited] | None = None
    _report: Path | None = None
    _auditing: threading.Lock = field(default_factory=threading.Lock)

    @cached_property
    def settling(self) -> "Screens":
        """The same sheet, for people who go on to settle where they differ."""
        worklist = self.worklist
        return replace(self, worklist=worklist.for_settling(worklist.file, worklist.dataset))

    def content(self) -> Screen:
        """For the template: what stays the same from item to item."""
        worklist, is_settling = self.worklist, self.worklist.person == layout.SETTLED
        settings = {
            "mode": "settle" if is_settling else worklist.purpose.replace(layout.REVIEW, "review"),
            "untilPass": worklist.file.has_rounds,
            "areSets": bool(worklist.dataset.study.multi_label),
            "sheet": worklist.file.path.name,
            "longestNote": LONGEST_NOTE,
            "unlabellable": layout.UNLABELLABLE,
        }
        is_named = not is_settling and worklist.person not in (layout.PEOPLE[0], layout.REVIEW)
        who = short_name(worklist.person) if is_named else None
        return {"settings": settings, "guideline": self.guideline.strip(), "who": who}

    def answers(self, version: str, changes: Sequence[Change]) -> Screen:
        """Save, and send the items again only if the tab's copy is out of date."""
        worklist = self.worklist
        with worklist.current():
            is_stale = version != worklist.version
            refused = worklist.save(changes)
            is_stale |= worklist.refresh()
            reply: Screen = {"version": worklist.version, "refused": refused}
            if not changes:
                reply["beside"] = stamp_of(files_beside(worklist.file.path))
            if is_stale or refused:
                reply |= {"items": worklist.as_shown(), "expected": self.next_round.n_expected()}
                reply |= {"data": worklist.stamp, "problem": worklist.problem}
                reply["isFirst"] = worklist.person == worklist.first
                reply["tasks"] = [
                    {"name": task.name, "labels": task.labels, "isScale": bool(task.scale)}
                    for task in worklist.items.tasks.values()
                ]
            return reply

    def new_class(self, task: str, typed: str) -> Screen:
        with self.worklist.current():
            return {"label": self.worklist.class_called(typed.strip(), task)}

    def ending(self, stop: bool) -> Screen:
        """Nothing of the verdict is sent until it stands, or the person chooses to `stop`."""
        worklist = self.worklist
        with self._auditing:
            with worklist.current():
                worklist.refresh()
                if worklist.n_open(worklist.person):
                    return {"kind": "labelling"}
                told = {"nDiffer": worklist.n_to_settle()[0]}
                if worklist.person != layout.SETTLED and (n := worklist.n_open(worklist.first)):
                    first = short_name(worklist.first)
                    return {"kind": "waiting", "for": first, "nOpen": n, **told}
            audited = self._judged()
            with worklist.current():
                more = told | self.next_round.outlook(audited)
                if new := new_llm(worklist.file.origin()[1], audited.dataset, audited.result):
                    more["news"] = new.news
                # One task that fails settles the run's verdict, though others may be open.
                is_failed = audited.result.verdict == "fail" and not worklist.file.has_rounds
                goes_on = more.get("isPlanned") and not is_failed
                if goes_on and not stop and worklist.person != layout.SETTLED:
                    if self.folder.exists():  # an earlier verdict must not stay there
                        with suppress(AnnotauditError):
                            audited.save(self.folder)
                    return {"kind": "open", **more}
            return {"kind": "verdict", **more, **self._verdict(audited), **self._saved(audited)}

    def add_round(self, n_items: int) -> None:
        """`n_items` are those that the tab knows, so that two tabs add one round."""
        worklist = self.worklist

        def is_due() -> bool:
            is_first = worklist.person == worklist.first and worklist.purpose == "sample"
            is_done = not worklist.n_open(worklist.person)
            return is_first and is_done and n_items == len(worklist.queue)

        with self._auditing:
            with worklist.current():
                worklist.refresh()
                if not is_due():
                    return
            audited = self._judged()
            with worklist.current():
                if is_due():
                    self.next_round.add(audited)

    def report(self) -> Path | None:
        """Only while it is about the data and the sheet as they are."""
        with self.worklist.current():
            self.worklist.refresh()
            is_current = self._audited and self._audited[0] == self.worklist.version
            return self._report if is_current else None

    def _judged(self) -> Audited:
        """Others go on saving meanwhile."""
        if self.worklist.problem:
            raise AnnotauditError(self.worklist.problem)
        version = self.worklist.version
        if self._audited is None or self._audited[0] != version:
            self._audited, self._report = (version, self.audit()), None
        return self._audited[1]

    def _verdict(self, audited: Audited) -> Screen:
        result = audited.result
        subjects = {task.name: task.train_on for task in result.tasks}
        findings = [
            one
            for one in result.findings
            if one.severity != "info" and one.annotator in (None, subjects.get(one.task))
        ]
        worklist, study = self.worklist, self.folder / "study.toml"
        inputs = {path.resolve() for path in audited.dataset.paths}
        others = (one for one in files_beside(worklist.file.path) if one.resolve() not in inputs)
        beside = list(filled_sheets(others, audited.dataset))
        samples = list(self._samples(audited.dataset))
        with worklist.current():
            commands = [*next_commands(worklist, audited, samples, beside, study, self.page_flags)]
        return {
            "verdict": (result.verdict, VERDICT_WORDS[result.verdict]),
            "tasks": [
                (t.name, t.verdict, VERDICT_WORDS[t.verdict], _subject(t)) for t in result.tasks
            ],
            "findings": [(one.task, observation(one)) for one in findings[:_MOST_FINDINGS]],
            "promises": [
                promise(view) for view in task_views(result)[:_MOST_FINDINGS] if view.task.final
            ],
            "commands": commands,
            "skipsMatter": audited.has("skipped-items"),
            "beside": [path.name for path in beside],
        }

    def _samples(self, dataset: Dataset) -> Iterator[Worklist]:
        """A second look's differences are settled on the sheet of the first."""
        if self.worklist.purpose != "again":
            yield self.worklist
            return
        for path in filled_sheets(dataset.paths, dataset):
            with suppress(AnnotauditError):
                yield self.worklist.for_settling(SheetFile(path), dataset)

    def _saved(self, audited: Audited) -> Screen:
        if self._report is None:
            try:
                self._report = audited.save(self.folder)
            except AnnotauditError as error:
                return {"commands": [], "remark": f"The report was not saved. {error}"}
            subjects = joined(list(dict.fromkeys(map(_subject, audited.result.tasks))))
            verdict = audited.result.verdict
            _log.info(f"The verdict on {subjects} is {verdict}. Report: {self._report}")
        return {"report": str(self._report)}


def _subject(task: Task) -> str:
    name = task.train_on or ""
    return spoken(name) if name in KINDS else f"'{name}'" if name else "the data"
