"""What every back end offers: prompts and label words in, readouts out."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from hashlib import sha256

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


class Scorer(AbstractContextManager["Scorer"]):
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

    def note_answered(self, prompt: Prompt) -> None:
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

    def advise(self, n_tokens: int, stored_rate: float) -> None:
        """Say if there is a faster way to run these, when this rate of the scores is stored."""

    def close(self) -> None:
        """Let go of connections and caches."""

    def __exit__(self, *_: object) -> None:
        self.close()
