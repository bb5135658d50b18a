"""What every back end offers: prompts and label words in, readouts out."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from hashlib import sha256
from types import TracebackType
from typing import Self

import numpy as np

from annotaudit.errors import AnnotauditError
from annotaudit.phrases import count
from annotaudit.scoring.prompts import Prompt
from annotaudit.store.readouts import Readouts
from annotaudit.store.replies import Reply
from annotaudit.study.model import ModelOptions

Batch = tuple[list[int], Readouts]
"""Positions among the prompts, and their readouts."""
Ask = tuple[Prompt, int | None]
"""A prompt to reply to, and the seed to sample with. None asks for the likeliest reply."""
Written = Sequence[tuple[int, Reply | None]]
"""Positions among the asks, and their replies. None stands for a call that failed."""
DEFAULT_MAX_TOKENS = 1024


@dataclass(frozen=True)
class Identity:
    """Everything about a scorer that can change a score."""

    model: str
    backend: str
    form: str
    system: str | None = None
    revision: str | None = None
    dtype: str | None = None
    private: str = ""
    """Part of the key that is not written down, such as a server's address."""
    answer_prefix: str | None = None
    samples: int | None = None
    max_tokens: int | None = None
    extra_body: str | None = None
    """A digest, since the body may hold a secret."""
    reading: str | None = None
    """How a sampled reply is read."""

    def asking(self, options: ModelOptions) -> "Identity":
        """With the options that every back end shares."""
        body = options.extra_body
        return replace(
            self,
            system=options.system,
            answer_prefix=options.answer_prefix or None,
            samples=options.samples,
            max_tokens=options.samples and (options.max_tokens or DEFAULT_MAX_TOKENS),
            extra_body=body and f"sha256:{sha256(body.encode()).hexdigest()[:16]}",
        )


class Scorer(ABC):
    identity: Identity
    has_hidden_states = False
    context_limit: int | None = None
    """The most tokens that the model reads, where that is known."""
    window = 2048
    """How many prompts `stream` likes to be given at once."""

    @abstractmethod
    def stream(
        self, prompts: Sequence[Prompt], words: Sequence[str], *, hidden: bool = False
    ) -> Iterator[Batch]:
        """Score the prompts, in any order, yielding every few seconds."""

    def write(self, asks: Sequence[Ask]) -> Iterator[Written]:
        """Whole replies, in any order, each as soon as it ends."""
        raise NotImplementedError

    def for_task(self, task: str, labels: Sequence[str]) -> "Scorer":
        """The scorer of one task. Only one that reads replies differs by task."""
        return self

    def note_answered(self, prompt: Prompt) -> None:  # noqa: B027
        """An earlier run got an answer to this, so a few failures now are their items' own."""

    def n_requests(self, prompt: Prompt) -> int:
        """How many times the model must still be asked, for a prompt that has no score."""
        return 1

    @abstractmethod
    def count_tokens(self, texts: Sequence[str]) -> list[int]:
        """Each text's own tokens. A server's are estimated."""

    def first_tokens(self, words: Sequence[str]) -> list[int] | None:
        """The token that each word starts with as an answer, where that is known."""
        return None

    def cost(self, n_prompts: int, n_tokens: int, n_labels: int) -> str:
        """The work ahead, for the user."""
        if longest := self.identity.max_tokens:
            replies = count(n_prompts, "reply", "replies")
            return f"{replies} of up to {longest:,} tokens, to {n_tokens:,} tokens of prompts"
        return f"{count(n_prompts, 'prompt')}, {n_tokens:,} tokens"

    def score(
        self, prompts: Sequence[str | Prompt], words: Sequence[str], *, hidden: bool = False
    ) -> Readouts:
        """Readouts in the order of the prompts. Identical prompts are scored once."""
        if hidden and not self.has_hidden_states:
            raise AnnotauditError("A server gives no hidden states. Run the model locally.")
        distinct: dict[Prompt, int] = {}
        rows = [distinct.setdefault(Prompt.of(prompt), len(distinct)) for prompt in prompts]
        if not rows:
            return Readouts(np.empty((0, 3, len(words))), np.empty(0, bool))
        batches = list(self.stream(list(distinct), words, hidden=hidden))
        order = np.argsort([row for positions, _ in batches for row in positions])[rows]
        fields = {
            name: np.concatenate([getattr(readouts, name) for _, readouts in batches])[order]
            for name in vars(batches[0][1])
            if all(getattr(readouts, name) is not None for _, readouts in batches)
        }
        return Readouts(**fields)

    def close(self) -> None:  # noqa: B027
        """Let go of connections and caches."""

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self.close()
