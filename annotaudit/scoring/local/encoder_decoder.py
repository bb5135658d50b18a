"""Encoder-decoder models: the encoder reads each prompt once, and the decoder is fed the labels."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import torch
from transformers.modeling_outputs import BaseModelOutput

from annotaudit.scoring.local.form import Framed
from annotaudit.scoring.local.head import Answer, Targets, padded, read_answers
from annotaudit.scoring.local.method import Group, Method
from annotaudit.scoring.local.tokens import Question, Tokens, paths, with_end
from annotaudit.scoring.prompts import Prompt


class EncoderDecoder(Method):
    _labels: tuple[object, Tokens, tuple[Tokens, ...]] = (None, (), ())

    def ask(self, prompt: Prompt, words: tuple[str, ...]) -> Question:
        framed = self.framer.frame(prompt)
        if self._labels[0] != (key := (framed.opening, words)):
            self._labels = (key, *self._split(framed, words))
        return Question(self._context(framed), self._labels[2], self._labels[1])

    def to_reply_to(self, prompt: Prompt) -> Question:
        framed = self.framer.frame(prompt)
        return Question(self._context(framed), ((0,),), self.encoder.prompt(framed.opening))

    def _context(self, framed: Framed) -> Tokens:
        context = self.encoder.prompt(
            framed.question.stripped(" ", left=False) if framed.opening.parts else framed.question
        )
        return context if framed.chat else self.encoder.opening + context + self.encoder.closing

    def _split(self, framed: Framed, words: tuple[str, ...]) -> tuple[Tokens, tuple[Tokens, ...]]:
        """The tokens that the decoder is given, and each label's."""
        encoder, gap = self.encoder, framed.gap * bool(framed.opening.parts)
        n_given, labels = encoder.labels(framed.opening, gap, words)
        end = () if framed.end is None else (encoder.tokenizer.eos_token_id,)
        return encoder.prompt(framed.opening)[:n_given], with_end(labels, end)

    def groups(self, questions: Sequence[Question]) -> list[Group]:
        alike = defaultdict(list)
        for at, question in enumerate(questions):
            alike[question.after, question.labels].append(at)
        return [(0, members) for members in alike.values()]

    def length(self, question: Question) -> int:
        return len(question.context)

    def size(self, question: Question, n_shared: int) -> int:
        # Each path through the decoder attends to its own copy of the encoder's output.
        return question.length * (5 + len(paths(question.labels))) // 6

    def plain(self, model: Any, question: Question) -> Answer:
        return self.fast(model, [question], 0)[0]

    def fast(self, model: Any, questions: Sequence[Question], n_shared: int) -> list[Answer]:
        contexts = [question.context for question in questions]
        mask = padded([[1] * len(context) for context in contexts], 0, model.device)
        states = model.get_encoder()(
            input_ids=padded(contexts, 0, model.device), attention_mask=mask
        ).last_hidden_state
        labels, start = questions[0].labels, self.start(model) + questions[0].after
        fed = paths(labels)
        rows = [next(i for i, p in enumerate(fed) if p[: len(t) - 1] == t[:-1]) for t in labels]
        targets: list[Targets] = [
            [
                [((q * len(fed) + row, len(start) - 1 + i), t) for i, t in enumerate(tokens)]
                for row, tokens in zip(rows, labels, strict=True)
            ]
            for q in range(len(questions))
        ]
        inputs = {
            "encoder_outputs": BaseModelOutput(torch.repeat_interleave(states, len(fed), 0)),
            "attention_mask": torch.repeat_interleave(mask, len(fed), 0),
            "decoder_input_ids": padded([start + p for p in fed] * len(questions), 0, model.device),
            "use_cache": False,
        }
        return read_answers(model, inputs, targets)

    def start(self, model: Any) -> Tokens:
        candidates = (
            getattr(settings, name, None)
            for name in ("decoder_start_token_id", "bos_token_id", "pad_token_id")
            for settings in (model.config, model.generation_config)
        )
        first = next(token for token in candidates if token is not None)
        # BART's targets open with <s>, which is given, not scored.
        return (first, *(token for token in self.encoder.opening if token != first))
