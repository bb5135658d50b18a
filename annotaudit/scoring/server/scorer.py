"""The scorer for OpenAI-compatible servers."""

import logging
import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cache

import numpy as np

from annotaudit.phrases import count
from annotaudit.scoring.conversation import Conversation
from annotaudit.scoring.prompts import Prompt
from annotaudit.scoring.scorer import DEFAULT_MAX_TOKENS, Ask, Batch, Identity, Scorer, Written
from annotaudit.scoring.server.api import Api, NoPrefillError
from annotaudit.scoring.server.asking import Asker, Outcome
from annotaudit.scoring.server.client import ItemError, ModeratedError
from annotaudit.scoring.server.completion import TopTokens, after_opening, as_reply
from annotaudit.scoring.server.dialect import OutOfTokensError
from annotaudit.scoring.server.top_k import TopKReader
from annotaudit.scoring.server.truncation import BYTES_PER_TOKEN
from annotaudit.scoring.server.whole import WholeReader
from annotaudit.stats.arrays import Bools, Floats
from annotaudit.stats.rules import LOWEST_MASS
from annotaudit.store.readouts import FAILED, Readouts
from annotaudit.store.replies import Reply
from annotaudit.study.model import ModelOptions

Evidence = TopTokens | Floats | None
"""A list of the likeliest tokens, or whole labels' readouts. None when no label can be scored."""
Words = tuple[str, ...]

_log = logging.getLogger("annotaudit")
_CONCURRENCY = 8
_MOST_UNCLEAR = 16


class ServerScorer(Scorer):
    def __init__(self, options: ModelOptions) -> None:
        self._options = options
        n_threads = options.concurrency or _CONCURRENCY
        self._api = Api(options, n_threads)
        self._asker = Asker(options, n_threads)
        self._has_answered = False
        self._scores_prompts = False
        self._continues = True
        """Whether the server goes on from a reply that we open."""
        self._top_k: dict[Words, TopKReader] = {}
        self._whole: dict[Words, WholeReader] = {}
        self._tell = cache(_log.info)  # each note once
        self.identity = Identity(
            model=_without_folders(str(options.model)),
            backend="OpenAI-compatible server",
            form="{prompt} {label}" if options.plain else "user: {prompt}\nassistant: {label}",
            # We cannot see what the server runs. Stating it keeps old scores from being reused.
            revision=options.revision,
            dtype=options.dtype,
            private=f"{str(options.base_url).rstrip('/')} {options.model} {options.top_logprobs}",
        ).asking(options)

    def count_tokens(self, texts: Sequence[str]) -> list[int]:
        return [math.ceil(len(text.encode()) / BYTES_PER_TOKEN) for text in texts]

    def cost(self, n_prompts: int, n_tokens: int, n_labels: int) -> str:
        added = (self._options.system or "") + (self._options.answer_prefix or "")
        n_tokens += n_prompts * self.count_tokens([added])[0]
        cost = f"{count(n_prompts, 'request')}, about {n_tokens:,} input tokens"
        if longest := self.identity.max_tokens:
            return f"{cost} and at most {n_prompts * longest:,} output tokens"
        if self._options.top_logprobs:
            return cost
        return f"{cost} (up to {n_labels} times that, if the server scores whole labels)"

    def stream(
        self, prompts: Sequence[Prompt], words: Sequence[str], *, hidden: bool = False
    ) -> Iterator[Batch]:
        words = tuple(words)

        def is_ready() -> bool:
            return words in (self._whole if self._scores_prompts else self._top_k)

        def evidence(_: int | None, asked: Conversation) -> Evidence:
            with self._undecided_by_a_failure():
                return (self._evidence if is_ready() else self._first_evidence)(words, asked)

        asks = [(prompt, None) for prompt in prompts]
        return self._rows(self._asker.outcomes(evidence, asks, is_ready), words)

    def write(self, asks: Sequence[Ask]) -> Iterator[Written]:
        outcomes = self._asker.outcomes(self._reply, asks, lambda: self._has_answered)
        for at, found, shortened in outcomes:
            found = Reply("") if isinstance(found, ModeratedError) else found
            yield [
                (at, None if isinstance(found, ItemError) else found._replace(shortened=shortened))
            ]

    def note_answered(self, prompt: Prompt) -> None:
        self._asker.answered = self._asker.answered or prompt
        self._api.gives_logprobs = True

    def close(self) -> None:
        self._api.client.close()

    @contextmanager
    def _undecided_by_a_failure(self) -> Iterator[None]:
        """An item that fails shows nothing about how the server takes a reply that we open."""
        try:
            yield
        except ItemError:
            self._continues = self._continues or not self._has_answered
            raise

    def _evidence(self, words: Words, asked: Conversation) -> Evidence:
        if self._scores_prompts:
            return self._whole[words].read(asked)
        return self._top_tokens(asked, self._continues)

    def _top_tokens(self, asked: Conversation, continues: bool) -> TopTokens | None:
        if continues or not (opening := asked.opening.text):
            return self._api.written(asked)[0].top or None
        return after_opening(self._api.written(asked.without_opening(), opening), opening) or None

    def _first_evidence(self, words: Words, asked: Conversation) -> Evidence:
        """Find what the server offers, and the way to ask that puts the label where it answers."""
        found: Evidence = None
        if not self._has_answered:
            found = self._open(words, asked)
        elif not self._scores_prompts:
            found = self._top_tokens(asked, self._continues)
        if self._scores_prompts:
            found = self._first_whole_labels(words, asked)
        if not self._scores_prompts:
            self._top_k[words] = TopKReader(words)
            self._tell("The server lists its likeliest tokens: each label's first is scored.")
            if not self._continues:
                self._tell("The model writes the answer prefix itself, and the next token is read.")
        return found

    def _open(self, words: Words, asked: Conversation) -> TopTokens | None:
        top: TopTokens | None = None
        try:
            first = self._api.first_reply(asked)
            self._scores_prompts = bool(first.prompt_tokens) and not self._options.top_logprobs
            positions = first.positions_of_characters
            top = positions[0].top or None if positions else None
        except NoPrefillError:
            self._continues = False
        # A server that ignores our opening starts a reply of its own, and not with a label.
        is_doubtful = asked.opening.parts and not (self._scores_prompts or asked.is_plain)
        if is_doubtful and TopKReader(words).mass(top or []) < LOWEST_MASS:
            written = self._top_tokens(asked, continues=False)
            if written or not self._continues:
                top, self._continues = written, False
        self._has_answered = True
        return top

    def _first_whole_labels(self, words: Words, asked: Conversation) -> Evidence:
        reader = WholeReader(self._api, words)
        values = reader.read(asked)
        if reader.loses_context:
            top = self._top_tokens(asked, continues=False)
            # With no label there, the template opens a thought, which a given reply rightly skips.
            if TopKReader(words).mass(top or []) >= LOWEST_MASS:
                self._tell("The chat template opens a reply that it is given in another way.")
                self._scores_prompts, self._continues = False, not asked.opening.parts
                return top
        each = (
            "for each prompt"
            if reader.tries_one_request(asked, values)
            else "for each label of each prompt"
        )
        self._tell(f"The server scores whole labels: one request {each}.")
        self._whole[words] = reader
        return values

    def _reply(self, seed: int | None, asked: Conversation) -> Reply:
        with self._undecided_by_a_failure():
            if self._continues:
                with suppress(NoPrefillError):
                    return self._sampled(asked, seed)
                self._continues = False
                self._tell("The server does not continue a reply, so the model writes all of it.")
            return self._sampled(asked.without_opening(), seed)

    def _sampled(self, asked: Conversation, seed: int | None) -> Reply:
        reply, limit = Reply("", cut_off=True), self.identity.max_tokens or DEFAULT_MAX_TOKENS
        with suppress(OutOfTokensError):
            reply = as_reply(self._api.sample(asked, seed, limit), asked)
        self._has_answered = True
        return reply

    def _rows(self, outcomes: Iterable[Outcome[Evidence]], words: Words) -> Iterator[Batch]:
        unclear: list[tuple[int, TopTokens, bool]] = []
        for number, found, shortened in outcomes:
            if found is None or isinstance(found, ItemError):
                # All that is known is that no probability is above 1.
                _, row = _row(number, np.zeros(len(words)), np.ones(len(words), bool), shortened)
                is_final = found is None or isinstance(found, ModeratedError)
                yield [number], row if is_final else replace(row, raw=np.array([FAILED], object))
            elif isinstance(found, np.ndarray):
                yield [number], Readouts(found[None], np.array([shortened]))
            else:
                reader = self._top_k[words]
                reader.learn(found)
                # Other replies may yet show whose first piece a shared token is.
                waiting, unclear = [*unclear, (number, found, shortened)], []
                for reply in waiting:
                    if reader.is_clear(reply[1]) or len(waiting) > _MOST_UNCLEAR:
                        yield _row(reply[0], *reader.read(reply[1]), reply[2])
                    else:
                        unclear.append(reply)
        for number, top, shortened in unclear:
            yield _row(number, *self._top_k[words].read(top), shortened)


def _row(number: int, scores: Floats, censored: Bools, shortened: bool) -> Batch:
    return [number], Readouts(np.tile(scores, (1, 3, 1)), np.array([shortened]), censored[None])


def _without_folders(model: str) -> str:
    """Some servers name a model by its path on their machine."""
    is_path = model.startswith(("/", ".", "~")) or "\\" in model
    return model.replace("\\", "/").rstrip("/").rpartition("/")[2] if is_path else model
