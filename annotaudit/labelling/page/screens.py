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
from annotaudit.labelling.page.commands import Audited, next_commands
from annotaudit.labelling.page.growth import Growth, NoDesignError
from annotaudit.labelling.page.other_sheets import files_beside, filled_sheets
from annotaudit.labelling.page.people import short_name
from annotaudit.labelling.page.sitting import LONGEST_NOTE, Change, NoSuchAnswerError, Sitting
from annotaudit.labelling.page.stamps import stamp_of
from annotaudit.phrases import joined
from annotaudit.report.verdict_words import VERDICT_WORDS
from annotaudit.schema.base import Finding
from annotaudit.schema.result import Task
from annotaudit.table import Dataset

Screen = dict[str, Any]

_MOST_FINDINGS = 3

_log = logging.getLogger("annotaudit")


@dataclass
class Screens:
    sitting: Sitting
    growth: Growth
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
        with self.sitting.current():
            return replace(self, sitting=self.sitting.for_settling())

    def content(self) -> Screen:
        """For the template: what stays the same from item to item."""
        sitting, is_settling = self.sitting, self.sitting.person == layout.SETTLED
        settings = {
            "mode": "settle" if is_settling else sitting.purpose,
            "areSets": bool(sitting.dataset.study.multi_label),
            "sheet": sitting.file.path.name,
            "longestNote": LONGEST_NOTE,
            "unlabellable": layout.UNLABELLABLE,
        }
        is_named = not is_settling and sitting.person not in (layout.PEOPLE[0], layout.REPAIR)
        who = short_name(sitting.person) if is_named else None
        return {"settings": settings, "guideline": self.guideline.strip(), "who": who}

    def answers(self, version: str, changes: Sequence[Change]) -> Screen:
        """Save, and send the items again only if the tab's copy is out of date."""
        sitting = self.sitting
        with sitting.current():
            is_stale = version != sitting.version
            refused = sitting.save(changes)
            is_stale |= sitting.refresh()
            reply: Screen = {"version": sitting.version, "refused": refused}
            if not changes:
                reply["beside"] = stamp_of(files_beside(sitting.file.path))
            if is_stale or refused:
                reply |= {"items": sitting.as_shown(), "expected": self.growth.n_expected()}
                reply |= {"data": sitting.stamp, "problem": sitting.problem}
                reply["isFirst"] = sitting.person == sitting.seat.first
                reply["tasks"] = [
                    {"name": task.name, "labels": task.labels, "isScale": bool(task.scale)}
                    for task in sitting.items.tasks.values()
                ]
            return reply

    def new_class(self, task: str, typed: str) -> Screen:
        with self.sitting.current():
            if task not in self.sitting.items.tasks:
                raise NoSuchAnswerError
            return {"label": self.sitting.class_called(typed.strip(), task)}

    def ending(self, stop: bool) -> Screen:
        """Nothing of the verdict is sent until it stands, or the person chooses to `stop`."""
        sitting = self.sitting
        with self._auditing:
            with sitting.current():
                sitting.refresh()
                if sitting.n_open(sitting.person):
                    return {"kind": "labelling"}
                told = {"nDiffer": sitting.n_to_settle()[0]}
                if sitting.person != layout.SETTLED and (n := sitting.n_open(sitting.seat.first)):
                    first = short_name(sitting.seat.first)
                    return {"kind": "waiting", "for": first, "nOpen": n, **told}
            audited = self._judged()
            with sitting.current():
                more = told | self._more(audited)
                # One task that fails settles the run's verdict, though others may be open.
                goes_on = more.get("isPlanned") and audited.verdict != "fail"
                if goes_on and not stop and sitting.person != layout.SETTLED:
                    if self.folder.exists():  # an earlier verdict must not stay there
                        with suppress(AnnotauditError):
                            audited.save(self.folder)
                    return {"kind": "open", **more}
            return {"kind": "verdict", **more, **self._verdict(audited), **self._saved(audited)}

    def another_round(self, n_items: int) -> None:
        """`n_items` are those that the tab knows, so that two tabs add one round."""
        sitting = self.sitting

        def is_due() -> bool:
            is_first = sitting.person == sitting.seat.first and sitting.purpose == "sample"
            return is_first and n_items == len(sitting.queue) and not sitting.n_open(sitting.person)

        with self._auditing:
            with sitting.current():
                sitting.refresh()
                if not is_due():
                    return
            audited = self._judged()
            with sitting.current():
                if is_due():
                    self.growth.add_round(audited.dataset, audited.n_needed)

    def report(self) -> Path | None:
        """Only while it is about the data and the sheet as they are."""
        with self.sitting.current():
            self.sitting.refresh()
            is_current = self._audited and self._audited[0] == self.sitting.version
            return self._report if is_current else None

    def _judged(self) -> Audited:
        """Others go on saving meanwhile."""
        if self.sitting.problem:
            raise AnnotauditError(self.sitting.problem)
        version = self.sitting.version
        if self._audited is None or self._audited[0] != version:
            self._audited, self._report = (version, self.audit()), None
        return self._audited[1]

    def _more(self, audited: Audited) -> Screen:
        if not audited.n_needed or self.sitting.purpose != "sample":
            return {}
        try:
            n_round, n_needed, is_planned = self.growth.outlook(audited.dataset, audited.n_needed)
        except NoDesignError as error:
            return {"remark": str(error)}
        first = short_name(self.sitting.seat.first)
        more = {"nRound": n_round, "nNeeded": n_needed, "isPlanned": is_planned, "for": first}
        more["hasUncovered"] = audited.has("uncovered-items")
        return more if n_round else {}

    def _verdict(self, audited: Audited) -> Screen:
        subjects = {task.name: task.train_on for task in audited.tasks}
        findings = [
            one
            for one in audited.findings
            if one.severity != "info" and one.annotator in (None, subjects.get(one.task))
        ]
        inputs = {path.resolve() for path in audited.dataset.paths}
        others = (
            one for one in files_beside(self.sitting.file.path) if one.resolve() not in inputs
        )
        beside = list(filled_sheets(others, audited.dataset))
        samples, study = list(self._samples(audited.dataset)), self.folder / "study.toml"
        with self.sitting.current():
            commands = list(
                next_commands(self.sitting, audited, samples, beside, study, self.page_flags)
            )
        return {
            "verdict": (audited.verdict, VERDICT_WORDS[audited.verdict]),
            "tasks": [
                (t.name, t.verdict, VERDICT_WORDS[t.verdict], _subject(t)) for t in audited.tasks
            ],
            "findings": [(one.task, _what_was_found(one)) for one in findings[:_MOST_FINDINGS]],
            "commands": commands,
            "skipsMatter": audited.has("skipped-items"),
            "beside": [path.name for path in beside],
        }

    def _samples(self, dataset: Dataset) -> Iterator[Sitting]:
        """A second look's differences are settled on the sheet of the first."""
        if self.sitting.purpose != "again":
            yield self.sitting
            return
        for path in filled_sheets(dataset.paths, dataset):
            with suppress(AnnotauditError):
                yield self.sitting.on_sample(path, dataset)

    def _saved(self, audited: Audited) -> Screen:
        if self._report is None:
            try:
                self._report = audited.save(self.folder)
            except AnnotauditError as error:
                return {"commands": [], "remark": f"The report was not saved. {error}"}
            subjects = joined(list(dict.fromkeys(map(_subject, audited.tasks))))
            _log.info(f"The verdict on {subjects} is {audited.verdict}. Report: {self._report}")
        return {"report": str(self._report)}


def _subject(task: Task) -> str:
    name = task.train_on or ""
    return spoken(name) if name in KINDS else f"'{name}'" if name else "the data"


def _what_was_found(finding: Finding) -> str:
    return finding.message.removesuffix(finding.next_step or "").strip()
