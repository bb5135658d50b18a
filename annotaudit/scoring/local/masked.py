"""Masked models: a label of n tokens fills n masks, in one pass."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from annotaudit.errors import AnnotauditError
from annotaudit.scoring.local.form import Framed, Framer
from annotaudit.scoring.local.head import Answer, Targets, padded, read_answers
from annotaudit.scoring.local.method import Method
from annotaudit.scoring.local.tokens import Encoder, Question, Tokens
from annotaudit.scoring.prompts import Prompt


class Masked(Method):
    def __init__(self, config: Any, encoder: Encoder, framer: Framer) -> None:
        super().__init__(config, encoder, framer)
        self._mask = encoder.tokenizer.mask_token_id
        if self._mask is None:
            raise AnnotauditError("The model has no mask token. Choose another --model-kind.")
        self._labels: dict[tuple[str, ...], tuple[Tokens, ...]] = {}

    def ask(self, prompt: Prompt, words: tuple[str, ...]) -> Question:
        encoder, framed = self.encoder, self.framer.frame(prompt)
        before, gap, after = self._around_slot(framed)
        if (key := (gap, *words)) not in self._labels:
            self._labels[key] = encoder.labels(Prompt(()), gap, words)[1]
        opening, closing = ((), ()) if framed.chat else (encoder.opening, encoder.closing)
        context = opening + encoder.prompt(before)
        return Question(context, self._labels[key], encoder.prompt(after) + closing)

    def size(self, question: Question, n_shared: int) -> int:
        return question.length * len(set(map(len, question.labels)))

    def plain(self, model: Any, question: Question) -> Answer:
        parts = [
            self.fast(model, [Question(question.context, (label,), question.after)], 0)[0]
            for label in question.labels
        ]
        return Answer(np.hstack([part.values for part in parts]), parts[0].hidden)

    def fast(self, model: Any, questions: Sequence[Question], n_shared: int) -> list[Answer]:
        rows: list[Tokens] = []
        targets: list[Targets] = []
        for question in questions:
            row_of = {}
            for n_masks in sorted(set(map(len, question.labels))):
                row_of[n_masks] = len(rows)
                rows.append(question.context + (self._mask,) * n_masks + question.after)
            start = len(question.context)
            targets.append(
                [
                    [((row_of[len(label)], start + i), token) for i, token in enumerate(label)]
                    for label in question.labels
                ]
            )
        inputs = {
            "input_ids": padded(rows, self.encoder.tokenizer.pad_token_id or 0, model.device),
            "attention_mask": padded([[1] * len(row) for row in rows], 0, model.device),
        }
        return read_answers(model, inputs, targets)

    def _around_slot(self, framed: Framed) -> tuple[Prompt, str, Prompt]:
        """The answer goes where the template has the mask token, or else at the end."""
        slot, parts = self.encoder.tokenizer.mask_token, framed.whole.parts
        for i, (text, origin) in enumerate(parts):
            if slot and origin == "template" and slot in text:
                head, _, tail = text.partition(slot)
                return (
                    Prompt((*parts[:i], (head.rstrip(" "), origin))),
                    " " * head.endswith(" "),
                    Prompt(((tail, origin), *parts[i + 1 :])),
                )
        return framed.whole, framed.gap, Prompt(())
