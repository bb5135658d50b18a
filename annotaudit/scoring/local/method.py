"""What differs between causal, encoder-decoder, masked and diffusion models."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

from annotaudit.errors import AnnotauditError
from annotaudit.scoring.local.decoding import Decoder
from annotaudit.scoring.local.form import Framer
from annotaudit.scoring.local.head import Answer
from annotaudit.scoring.local.tokens import Encoder, Question, Tokens
from annotaudit.scoring.prompts import Prompt

Group = tuple[int, list[int]]
"""The length of a shared prefix, and the positions of the questions that have it."""
Row = tuple[int, list[int]]
"""The tokens that a row of a batch takes, and the positions of the questions in it."""


class Method(ABC):
    def __init__(self, config: Any, encoder: Encoder, framer: Framer) -> None:
        self.config, self.encoder, self.framer = config, encoder, framer

    @abstractmethod
    def ask(self, prompt: Prompt, words: tuple[str, ...]) -> Question: ...

    def to_reply_to(self, prompt: Prompt) -> Question:
        """What a whole reply follows. It has one label of one token, for the room that needs."""
        raise AnnotauditError(
            "A masked or diffusion model is read in one pass, so it cannot take --samples. "
            "Leave that out."
        )

    @abstractmethod
    def plain(self, model: Any, question: Question) -> Answer:
        """The reference: no padding, no cache and no mask of ours."""

    def references(self, model: Any, questions: Sequence[Question], n_shared: int) -> list[Answer]:
        """What the self-check holds the fast path to. Each question has one label."""
        return [self.plain(model, question) for question in questions]

    @abstractmethod
    def fast(self, model: Any, questions: Sequence[Question], n_shared: int) -> list[Answer]: ...

    def decoder(self, model: Any, prefix: Tokens) -> Decoder | None:
        """The fast way to write replies to prompts with this prefix, if there is one."""
        return None

    def start(self, model: Any) -> Tokens | None:
        """What opens a reply that does not follow its prompt."""
        return None

    def length(self, question: Question) -> int:
        """What must fit in the model's context."""
        return question.length

    def size(self, question: Question, n_shared: int) -> int:
        """The tokens that the question adds to a batch."""
        return question.length

    def rows(self, questions: Sequence[Question], n_shared: int) -> list[Row]:
        """The widest first."""
        rows = [(self.size(question, n_shared), [at]) for at, question in enumerate(questions)]
        return sorted(rows, key=lambda row: -row[0])

    def groups(self, questions: Sequence[Question]) -> list[Group]:
        return [(0, list(range(len(questions))))]

    def obstacle(self, longest: int) -> str | None:
        """Why the fast path is not known to hold for inputs this long."""
        return None

    def forget(self) -> None:  # noqa: B027
        """Drop whatever is kept between batches."""
