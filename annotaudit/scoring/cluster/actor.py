"""One Ray actor: one scorer, and so one model."""

import logging
import pickle
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from annotaudit.errors import AnnotauditError
from annotaudit.scoring.prompts import Prompt
from annotaudit.scoring.scorer import Identity, Scorer
from annotaudit.study.model import ModelOptions

Opener = Callable[[ModelOptions], Scorer]


@dataclass
class Outcome:
    batches: list[Any] = field(default_factory=list)
    """What `stream` yielded, or `write`."""
    notes: list[str] = field(default_factory=list)
    error: str | None = None
    """A message for the user. Raised in an actor, it would come back inside a traceback."""


class Actor(logging.Handler):
    def __init__(
        self,
        opener: Opener,
        options: ModelOptions,
        identity: Identity,
        words: Sequence[str] | None,
        hidden: bool,
        answered: Prompt | None = None,
    ) -> None:
        """With no words, it is given asks and writes replies."""
        super().__init__()
        self._opener, self._options, self._identity = opener, options, identity
        self._words, self._hidden, self._answered = words, hidden, answered
        self._scorer: Scorer | None = None
        self._outcome = Outcome()
        logger = logging.getLogger("annotaudit")
        logger.addHandler(self)
        logger.setLevel(logging.INFO)

    def emit(self, record: logging.LogRecord) -> None:
        self._outcome.notes.append(record.getMessage())

    def __call__(self, block: dict[str, Any]) -> dict[str, Any]:
        self._outcome = outcome = Outcome()
        try:
            scorer = self._scorer = self._scorer or self._open()
            for chunk in block["chunk"]:
                positions, prompts = pickle.loads(bytes.fromhex(chunk))
                outcome.batches.extend(self._batches(scorer, positions, prompts))
        except AnnotauditError as error:
            outcome.error = str(error)
        return {"outcome": np.array([pickle.dumps(outcome).hex()], dtype=object)}

    def _batches(self, scorer: Scorer, positions: list[int], work: list[Any]) -> Iterator[Any]:
        if self._words is None:
            for written in scorer.write(work):
                yield [(positions[row], reply) for row, reply in written]
        else:
            for rows, readouts in scorer.stream(work, self._words, hidden=self._hidden):
                yield [positions[row] for row in rows], readouts

    def _open(self) -> Scorer:
        scorer = self._opener(self._options)
        if scorer.identity != self._identity:
            raise AnnotauditError(
                f"A Ray worker has another version of {self._identity.model} than this machine. "
                "Pin it with --revision, or copy the same folder to every machine."
            )
        if self._answered:
            scorer.note_answered(self._answered)
        return scorer
