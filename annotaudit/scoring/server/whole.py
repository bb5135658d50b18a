"""Scores of whole labels, from a server that gives the prompt's own log-probabilities."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import permutations

import numpy as np

from annotaudit.errors import AnnotauditError, listed
from annotaudit.scoring.conversation import Conversation
from annotaudit.scoring.prompts import common_length
from annotaudit.scoring.server.api import Api
from annotaudit.scoring.server.completion import PromptTokens
from annotaudit.stats.arrays import Floats
from annotaudit.store.readouts import from_tokens, without_longer

# A cached prefix moves a score by tenths in half precision, and another context by many nats.
_SAME_PLACE = 0.5


@dataclass(frozen=True)
class _Layout:
    tails: list[list[str]]
    """Per label, its tokens and those that follow them."""
    n_scored: list[int]
    end: bool


class WholeReader:
    """One request per label. The first item also finds where the labels start."""

    def __init__(self, api: Api, words: Sequence[str]) -> None:
        self._api, self._words = api, words
        self._layout: _Layout | None = None
        self._single_tokens: list[str] = []
        self.loses_context = False
        """The chat template opens a reply that it is given with less than one that it writes."""

    def read(self, asked: Conversation) -> Floats:
        if self._single_tokens and (values := self._from_one_request(asked)) is not None:
            return values
        layout = self._layout
        answers = self._answers(asked, bool(layout and layout.end))
        if layout is None or any(
            _ids(answer[-len(tail) :]) != tail
            for answer, tail in zip(answers, layout.tails, strict=True)
        ):
            if layout and layout.end:
                answers = self._answers(asked, end=False)
            layout, answers = self._measure(asked, answers)
            self._layout = layout
        parts = zip(answers, layout.tails, layout.n_scored, strict=True)
        labels = [answer[-len(tail) :][:n_scored] for answer, tail, n_scored in parts]
        values = from_tokens([[p for _, p in label] for label in labels])
        return without_longer(values, [_ids(label) for label in labels])

    def tries_one_request(self, asked: Conversation, values: Floats) -> bool:
        """vLLM computes a whole prompt anew for each label, which labels of one token can spare.

        `values` are what `read` gave for `asked`, and the short way must give them too.
        """
        tails = self._layout.tails if self._layout else []
        if tails and all(len(tail) == 1 and tail[0].isdecimal() for tail in tails):
            self._single_tokens = [tail[0] for tail in tails]
            found = self._from_one_request(asked)
            if found is None or np.abs(found - values).max() > _SAME_PLACE:
                self._single_tokens = []
        return bool(self._single_tokens)

    def _from_one_request(self, asked: Conversation) -> Floats | None:
        given = self._api.chosen_tokens(asked, self._single_tokens)
        gap = asked.gap if asked.opening.parts else " " * asked.is_plain
        found = [
            given.get(f"token_id:{id}".encode(), given.get((gap + word).encode()))
            for id, word in zip(self._single_tokens, self._words, strict=True)
        ]
        return None if None in found else np.tile(np.array(found), (3, 1))

    def _measure(
        self, asked: Conversation, answers: list[PromptTokens]
    ) -> tuple[_Layout, list[PromptTokens]]:
        sequences = [_ids(answer) for answer in answers]
        if asked.is_plain:
            other = [_ids(self._api.prompt_tokens(asked))]
        else:
            # A template may add tokens before a reply that it is given, which are no label's.
            unopened = _ids(self._api.prompt_tokens(asked.without_opening()))
            self.loses_context = common_length([unopened, *sequences]) < len(unopened)
            other = [_ids(self._api.prompt_tokens(asked, word)) for word in self._decoy()]
        start = common_length([*other, *sequences])
        labels = [sequence[start:] for sequence in sequences]
        if not all(labels) or len(set(map(tuple, labels))) < len(labels):
            raise AnnotauditError(
                f"The server does not tell the labels {listed(self._words)} apart as answers. "
                "Read its likeliest first tokens instead, with --top-logprobs 20."
            )
        # A label that begins another would always beat it, unless both must also end.
        is_nested = any(b[: len(a)] == a for a, b in permutations(labels, 2))
        if end := is_nested and not asked.opening.parts:
            answers = self._answers(asked, end=True)
        tails = [_ids(answer[start:]) for answer in answers]
        return _Layout(tails, [len(label) + end for label in labels], end), answers

    def _decoy(self) -> list[str]:
        """An answer that starts like no label, when all of them may start with one token."""
        start_alike = common_length(word.encode() for word in self._words) > 0
        return ["X" if self._words[0].startswith("Z") else "Z"] * start_alike

    def _answers(self, asked: Conversation, end: bool) -> list[PromptTokens]:
        return [self._api.prompt_tokens(asked, word, end=end) for word in self._words]


def _ids(tokens: PromptTokens) -> list[str]:
    return [token for token, _ in tokens]
