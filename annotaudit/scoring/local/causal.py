"""Causal models: the label follows the prompt."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from transformers import DynamicCache

from annotaudit.errors import AnnotauditError
from annotaudit.scoring.local import packing
from annotaudit.scoring.local.decoding import Decoder
from annotaudit.scoring.local.forked import HYBRIDS, ForkedPrefix
from annotaudit.scoring.local.form import Framed, Framer
from annotaudit.scoring.local.head import Answer, cache_argument, read_answers
from annotaudit.scoring.local.method import Group, Method, Row
from annotaudit.scoring.local.packed import PackedPass, obstacle
from annotaudit.scoring.local.tokens import (
    Encoder,
    Question,
    Tokens,
    paths,
    with_end,
)
from annotaudit.scoring.prompts import Prompt

# How a label is tokenised depends on the end of the prompt, which most prompts share.
_TAIL_TOKENS, _TAIL_CHARACTERS, _MOST_TAILS = 6, 24, 4096


class Causal(Method):
    def __init__(self, config: Any, encoder: Encoder, framer: Framer) -> None:
        super().__init__(config, encoder, framer)
        self._tails: dict[tuple[object, ...], tuple[int, tuple[Tokens, ...]]] = {}
        self._is_hybrid = config.get_text_config().model_type in HYBRIDS
        self.forget()

    def ask(self, prompt: Prompt, words: tuple[str, ...]) -> Question:
        framed = self.framer.frame(prompt)
        context = self.encoder.prompt(framed.whole)
        ending = framed.whole.text[-_TAIL_CHARACTERS:]
        tail = (context[-_TAIL_TOKENS:], ending, framed.gap, framed.end, words)
        if tail not in self._tails:
            if len(self._tails) > _MOST_TAILS:
                self._tails.clear()
            self._tails[tail] = self._split(framed, context, words)
        n_merged, labels = self._tails[tail]
        return Question(self._opened(framed, context[: len(context) - n_merged]), labels)

    def to_reply_to(self, prompt: Prompt) -> Question:
        framed = self.framer.frame(prompt)
        return Question(self._opened(framed, self.encoder.prompt(framed.whole)), ((0,),))

    def _opened(self, framed: Framed, context: Tokens) -> Tokens:
        opening = self.encoder.opening
        if not framed.chat and context[: len(opening)] != opening:
            context = opening + context
        return context or self._start()

    def _split(
        self, framed: Framed, context: Tokens, words: tuple[str, ...]
    ) -> tuple[int, tuple[Tokens, ...]]:
        """How many of the prompt's tokens merge with a label, and each label's tokens."""
        encoder, prompt = self.encoder, framed.whole
        # Each label is tokenised after the prompt's end alone, if that ends in the same tokens.
        ending = prompt.ending(3 * _TAIL_CHARACTERS)
        if (tokens := encoder.prompt(ending))[-_TAIL_TOKENS:] == context[-_TAIL_TOKENS:]:
            prompt, context = ending, tokens
        n_common, labels = encoder.labels(prompt, framed.gap, words)
        if framed.end is None:
            return len(context) - n_common, labels
        ended = Prompt(((words[0], "data"), (framed.end, "template")))
        end = encoder.prompt(prompt + framed.gap + ended)[n_common + len(labels[0]) :][:1]
        if not end and encoder.tokenizer.eos_token_id is not None:
            end = (encoder.tokenizer.eos_token_id,)
        return len(context) - n_common, with_end(labels, end)

    def _start(self) -> Tokens:
        if self.encoder.tokenizer.bos_token_id is None:
            raise AnnotauditError("An item's prompt is empty. Add an instruction to the template.")
        return (self.encoder.tokenizer.bos_token_id,)

    def plain(
        self,
        model: Any,
        question: Question,
        n_shared: int = 0,
        cache: Callable[[], Any] | None = None,
    ) -> Answer:
        """One path at a time. As in generation, each can go on from a `cache` of the prefix."""
        values, hidden = np.empty((3, len(question.labels))), None
        last = len(question.context) - n_shared - 1
        left = dict(enumerate(question.labels))
        for path in paths(question.labels):
            on_path = {
                k: label for k, label in left.items() if path[: len(label) - 1] == label[:-1]
            }
            targets = [
                [((0, last + i), token) for i, token in enumerate(left.pop(k))] for k in on_path
            ]
            ids = torch.tensor([question.context[n_shared:] + path], device=model.device)
            inputs = {"input_ids": ids, "use_cache": False}
            if cache:
                inputs |= {cache_argument(model): cache(), "use_cache": True}
            [answer] = read_answers(model, inputs, [targets])
            values[:, list(on_path)], hidden = answer.values, answer.hidden
        return Answer(values, hidden)

    def references(self, model: Any, questions: Sequence[Question], n_shared: int) -> list[Answer]:
        """The first is one whole pass, whose prefix then serves the others and the fast path."""
        first, *others = questions
        if self._is_hybrid or 2 * n_shared < first.length:  # its cache would be mostly waste
            return super().references(model, questions, n_shared)
        cache = DynamicCache()

        def prefix() -> Any:
            cache.crop(n_shared - cache.get_seq_length())
            return cache

        whole = self.plain(model, first, 0, lambda: cache)
        # The fast path adds the last token itself, so that its way to a prefix is checked too.
        self._packed.keep(first.context[: n_shared - 1], cache)
        return [whole, *(self.plain(model, other, n_shared, prefix) for other in others)]

    def fast(self, model: Any, questions: Sequence[Question], n_shared: int) -> list[Answer]:
        if self._is_hybrid:
            fork = partial(self._forked.copy, model, questions[0].context[:n_shared])
            return [self.plain(model, q, n_shared, fork if n_shared else None) for q in questions]
        return self._packed(model, questions, n_shared)

    def decoder(self, model: Any, prefix: Tokens) -> Decoder | None:
        if self._is_hybrid:
            return None
        return Decoder(model, self._packed.hold(model, prefix), len(prefix))

    def size(self, question: Question, n_shared: int) -> int:
        return (question.length - n_shared) * len(paths(question.labels))

    def rows(self, questions: Sequence[Question], n_shared: int) -> list[Row]:
        return (super().rows if self._is_hybrid else packing.rows_of)(questions, n_shared)

    def groups(self, questions: Sequence[Question]) -> list[Group]:
        return packing.prefix_groups([question.context for question in questions])

    def obstacle(self, longest: int) -> str | None:
        return None if self._is_hybrid else obstacle(self.config, longest)

    def forget(self) -> None:
        self._packed, self._forked = PackedPass(self.config), ForkedPrefix()
