"""Where a task's prompts come from: a template, or the requests that were sent."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from itertools import islice
from os.path import expanduser
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from annotaudit.errors import AnnotauditError, listed
from annotaudit.reading.ids import clean_ids, loose_ids
from annotaudit.reading.requests import Messages, read_requests
from annotaudit.scoring.plan import Job
from annotaudit.scoring.prompts import BARE, Origin, Prompt, Template, common_length
from annotaudit.scoring.words import label_words
from annotaudit.stats.arrays import Bools
from annotaudit.study.study import Study, for_task
from annotaudit.table import ITEM, TaskTable

_log = logging.getLogger("annotaudit")


class SentRequests:
    """Each item's own messages. Nothing in them is a template."""

    source = ""

    def __init__(self, names: Sequence[str], *, has_system: bool = False) -> None:
        self.name = ", ".join(names)
        read = read_requests([Path(expanduser(name)) for name in names])  # noqa: PTH111
        self.ids = clean_ids(pl.Series(ITEM, list(read.messages)))
        self._messages = dict(zip(self.ids, read.messages.values(), strict=True))
        if len(self._messages) < len(read.messages):
            twins = self.ids.filter(self.ids.is_duplicated())
            raise AnnotauditError(f"{self.name} spells the id '{twins[0]}' in two ways. Keep one.")
        if read.elsewhere:
            fields = listed(sorted(read.elsewhere))
            where = f"{self.name} points with {fields} to text that only the provider holds"
            if not has_system:
                raise AnnotauditError(
                    f"{where}, and without it the model would be asked another question. Give "
                    "that text with --system, or the whole prompt with --prompt."
                )
            _log.info(f"{where}. --system takes its place.")
        if read.settings:
            _log.info(
                f"The requests also set {listed(sorted(read.settings))}. Only their messages are "
                "rerun: pass such settings to a server with --extra-body."
            )
        # What every request's question starts and ends with is the instruction, and is never cut.
        questions = [each[_asking(each)][1] for each in self._messages.values()]
        self._n_before = common_length(questions)
        self._n_after = common_length(text[self._n_before :][::-1] for text in questions)

    def covers(self, ids: pl.Series) -> Bools:
        """Which items have a request. Ids that a spreadsheet has respelled are joined too."""
        if ids.dtype != pl.String:
            raise AnnotauditError(
                f"--requests joins on the id, and the data has none. Name the column that holds "
                f"ids such as {listed(self.ids.head(3))} with --id."
            )
        own = ids.unique()
        if not own.is_in(self.ids.implode()).all() and loose_ids(own).n_unique() == len(own):
            for id, loose in zip(own, loose_ids(own), strict=True):
                if loose in self._by_loose_id:
                    self._messages.setdefault(id, self._by_loose_id[loose])
        return pl.Series([id in self._messages for id in ids], dtype=pl.Boolean).to_numpy()

    def columns_used(self, columns: Iterable[str]) -> list[str]:
        return [ITEM]

    def render(self, item: Mapping[str, Any], **_: Any) -> Prompt:
        messages = self._messages[item[ITEM]]
        turns = [(role, Prompt.of(text)) for role, text in messages]
        role, text = messages[at := _asking(messages)]
        # In a bare prompt, special tokens are the only way to mark turns.
        fixed: Origin = "template" if role == BARE else "data"
        start, end = self._n_before, len(text) - self._n_after
        parts = ((text[:start], fixed), (text[start:end], "item"), (text[end:], fixed))
        turns[at] = (role, Prompt(tuple(part for part in parts if part[0])))  # type: ignore[misc]
        return Prompt.of_turns(turns, as_sent=True)

    @cached_property
    def _by_loose_id(self) -> dict[str, Messages]:
        loose = loose_ids(self.ids)
        if loose.n_unique() < len(loose):
            return {}
        return {key: self._messages[id] for key, id in zip(loose, self.ids, strict=True)}


def _asking(messages: Messages) -> int:
    return max(at for at, (role, _) in enumerate(messages) if role in ("user", BARE))


class Prompts:
    """A study's prompt files, each read once."""

    def __init__(self, study: Study) -> None:
        self._study = study
        self._templates: dict[str, Template] = {}
        if not (study.prompt or study.requests or any(task.prompt for task in study.tasks)):
            raise AnnotauditError(
                "--model needs --prompt FILE: a text such as 'Is this spam? {{ text }}', or a JSON "
                "list of messages. Or give the batch file that was sent, with --requests."
            )
        sent, has_system = study.requests, bool(study.system)
        self.requests = SentRequests(sent, has_system=has_system) if sent else None
        self._has_request: dict[str, bool] = {}
        self.of("")

    def of(self, task: str) -> Template | SentRequests | None:
        name = for_task(self._study, task).prompt
        if name and name not in self._templates:
            self._templates[name] = Template.load(name)
        return self._templates[name] if name else self.requests

    def job(self, task: str, items: pl.DataFrame, labels: Sequence[str], *, named: bool) -> Job:
        """A wrong template or label word fails here, before the slow part."""
        source = self.of(task)
        if not source:
            raise AnnotauditError(
                f"The task '{task}' has no prompt. Give one with --prompt, or in its [[tasks]]."
            )
        words = label_words(labels, self._study.label_word)
        job = Job(task if named else "", items, source, tuple(labels), words, task)
        job.columns()
        return job

    def table_job(self, task: TaskTable, *, named: bool = False) -> Job:
        text = {} if task.text_column is None else {"text": task.items[task.text_column]}
        return self.job(
            task.name, task.items.whole().with_columns(**text), task.labels, named=named
        )

    def covers(self, task: str, ids: pl.Series) -> Bools:
        """Which of a task's items have a prompt."""
        source = self.of(task)
        if not isinstance(source, SentRequests):
            return np.ones(len(ids), bool)
        found = source.covers(ids)
        self._has_request.update(zip(ids, found.tolist(), strict=True))
        return found

    def account_for_requests(self) -> None:
        """Once every item has been through `covers`, tell what found no partner."""
        requests, n_items = self.requests, len(self._has_request)
        if requests is None or not n_items:
            return
        n_joined = sum(self._has_request.values())
        if not n_joined:
            raise AnnotauditError(
                f"{requests.name} and the data have no id in common: the requests have "
                f"{listed(requests.ids.head(3))}, and the data has "
                f"{listed(islice(self._has_request, 3))}. Name the column that holds the requests' "
                "ids with --id."
            )
        if n_joined < n_items:
            _log.info(
                f"Items with no request in {requests.name} are not rerun: "
                f"{n_items - n_joined:,} of {n_items:,}."
            )
        if (n_left := len(requests.ids) - n_joined) > 0:
            _log.info(f"Requests for no item of the data are left out: {n_left:,}.")
