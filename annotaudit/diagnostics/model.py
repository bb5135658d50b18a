"""The model as the experiments see it: their requests become prompts for a scorer."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
import polars as pl

from annotaudit.diagnostics.case import Case, Request, Setup
from annotaudit.rerun.rescore import Scorers
from annotaudit.scoring.conversation import closing, conversation
from annotaudit.scoring.plan import Job, score_key
from annotaudit.scoring.prompts import Prompt, Template
from annotaudit.scoring.run import score_into
from annotaudit.scoring.server.api import TooLongError
from annotaudit.stats.arrays import Bools, Floats
from annotaudit.store.cache import ScoreCache
from annotaudit.store.layout import READOUTS
from annotaudit.store.readouts import Readouts
from annotaudit.table import ITEM

# Room for the label, and for the tokens that a tokenizer puts around any text.
_SPARE_TOKENS = 8
_FITTING_SHARE = 0.9
_JUST_BELOW = 1e-6
_MASK = re.compile(r"<mask>|\[MASK\]")


class Model:
    def __init__(self, case: Case, job: Job, scorers: Scorers, saved: ScoreCache) -> None:
        self.case, self._job, self._saved = case, job, saved
        self.scorers = cache(lambda system: scorers(system).for_task(case.task.name, case.labels))
        self._own = self.scorers(case.study.system)
        self.has_hidden_states = self._own.has_hidden_states
        # Another system prompt is another scorer, and on Ray that is another set of actors.
        self.can_vary_system = not case.study.ray
        self._found_limit: int | None = None
        self._template = cache(Template)
        self._prompts: dict[tuple[Setup, int], Prompt] = {}

    def scores(self, requests: Sequence[Request]) -> list[Floats]:
        """For each request, rows by labels. They mean nothing on a row that is not `answered`."""
        self.fetch(requests)
        found = []
        for readouts in map(self.readouts, requests):
            values = readouts.values[:, READOUTS.index(self.case.study.readout)]
            if (censored := readouts.censored) is not None:  # a bound must not pass for the answer
                best = np.where(censored, values.min(), values).max(axis=1, keepdims=True)
                values = np.where(censored, np.minimum(values, best - _JUST_BELOW), values)
            found.append(values)
        return found

    def answered(self, requests: Sequence[Request]) -> Bools:
        """Of the rows that these requests share, those that got a label from all of them."""
        self.fetch(requests)
        is_answered = np.ones(len(requests[0].rows), bool)
        for readouts in map(self.readouts, requests):
            if readouts.censored is not None:
                is_answered &= ~readouts.censored.all(axis=1)
        return is_answered

    def fits(self, request: Request) -> bool:
        """Items are shortened to fit, but the demonstrations must leave most of them whole."""
        limit = self._own.context_limit or self._found_limit
        return limit is None or self._typical_length(request) <= limit

    def word_lengths(self, words: Sequence[str]) -> list[int]:
        return self._own.count_tokens([self._gap + word for word in words])

    def keys(self, request: Request) -> list[str]:
        identity = self.scorers(request.setup.system).identity
        return [score_key(identity, request.setup.words, each) for each in self.prompts(request)]

    def readouts(self, request: Request) -> Readouts:
        return self._saved.load(self.keys(request), hidden=request.hidden)

    def unscored(self, request: Request) -> dict[str, Prompt]:
        """By key."""
        pairs = list(zip(self.keys(request), self.prompts(request), strict=True))
        if answered := next((p for key, p in pairs if self._saved.has_answer(key)), None):
            self.scorers(request.setup.system).note_answered(answered)
        return {key: p for key, p in pairs if not self._saved.has(key, hidden=request.hidden)}

    def fetch(self, requests: Sequence[Request]) -> None:
        """Score what is not saved, in as few calls as can share their prefixes."""
        calls: dict[tuple[str | None, tuple[str, ...]], dict[str, Prompt]] = defaultdict(dict)
        for each in (each for each in requests if not each.stands_in):
            calls[each.setup.system, each.setup.words] |= self.unscored(each)
        for (system, words), prompts in calls.items():
            score_into([self._saved], self.scorers(system), prompts, words)

    def finds_a_limit(self, requests: Sequence[Request]) -> bool:
        """A server does not say how much it reads. Send it demonstrations until one is too long."""
        if self._own.context_limit is not None:
            return False
        shown = [each for each in requests if each.setup.demonstrations]
        for request in sorted(shown, key=self._typical_length):
            try:
                self.fetch([request])
                is_too_much = self.readouts(request).shortened.mean() > 1 - _FITTING_SHARE
            except TooLongError:
                is_too_much = True
            if is_too_much and self.fits(request):
                self._found_limit = self._typical_length(request) - 1
                return True
        return False

    def prompts(self, request: Request) -> list[Prompt]:
        setup, rows = request.setup, request.rows.tolist()
        if new := [row for row in rows if (setup, row) not in self._prompts]:
            self._prompts.update(
                zip(((setup, row) for row in new), self._render(setup, new), strict=True)
            )
        return [self._prompts[setup, row] for row in rows]

    @property
    def _gap(self) -> str:
        return " " * self._own.identity.form.endswith(" {label}")

    def _typical_length(self, request: Request) -> int:
        """The tokens that nine in ten of the prompts stay within."""
        form = self._own.identity.form
        texts = [form.replace("{prompt}", prompt.text) for prompt in self.prompts(request)]
        return int(np.quantile(self._own.count_tokens(texts), _FITTING_SHARE)) + _SPARE_TOKENS

    def _render(self, setup: Setup, rows: list[int]) -> list[Prompt]:
        items = self._job.items
        if not setup.source:
            return [self._job.render({ITEM: id}) for id in items[ITEM].gather(rows)]
        template = self._template(setup.source)
        columns = replace(self._job, template=template).columns()
        listed = [setup.words[label] for label in setup.listed or range(len(setup.words))]

        def filled(rows: list[int], examples: Sequence[Mapping[str, str]] = ()) -> list[Prompt]:
            cells = [items[name].gather(rows).cast(pl.String) for name in columns]
            given: dict[str, Any] = {"labels": listed, "task": self.case.task.name}
            return [
                template.render(dict(zip(columns, row, strict=True)), examples=examples, **given)
                for row in zip(*cells, strict=True)
            ]

        shown = [row for row, _ in setup.demonstrations]
        answers = [setup.words[label] for _, label in setup.demonstrations]
        if "examples" in template.variables or not shown:
            pairs = zip(shown, answers, strict=True)
            return filled(rows, [{"text": self.case.texts[r], "label": word} for r, word in pairs])
        # None of a demonstration is the query's, so none is shortened.
        copies = [
            Prompt(tuple((text, "data" if of == "item" else of) for text, of in copy.parts))
            for copy in filled(shown)
        ]
        replies = list(map(self._reply, copies, answers))
        if copies[0].has_turns:
            return [_with_example_turns(prompt, copies, replies) for prompt in filled(rows)]
        lead = Prompt(())
        for copy, reply in zip(copies, replies, strict=True):
            lead += self._with_answer(copy, reply) + "\n\n"
        return [lead + prompt for prompt in filled(rows)]

    def _reply(self, copy: Prompt, word: str) -> str:
        """The answer in the shape that the model is to give its own."""
        asked = conversation(copy, self.case.study)
        return asked.opening.text + asked.gap + word + closing(asked.opening.text)

    def _with_answer(self, copy: Prompt, word: str) -> Prompt:
        """A filled-in prompt with its answer."""
        parts, is_masked = copy.parts, "masked" in self._own.identity.backend
        for at, (text, origin) in enumerate(parts):
            if is_masked and origin == "template" and (mask := _MASK.search(text)):
                before = Prompt((*parts[:at], (text[: mask.start()], origin)))
                return before + word + Prompt(((text[mask.end() :], origin), *parts[at + 1 :]))
        return copy + ((self._gap or "\n") + word)


def _with_example_turns(prompt: Prompt, copies: list[Prompt], replies: list[str]) -> Prompt:
    """Each demonstration is a question and its answer, just before the query."""
    turns = prompt.turns
    at = max(at for at, (role, _) in enumerate(turns) if role == "user")
    examples = [
        turn
        for copy, reply in zip(copies, replies, strict=True)
        for turn in (copy.turns[at], ("assistant", Prompt.of(reply)))
    ]
    return Prompt.of_turns([*turns[:at], *examples, *turns[at:]])
