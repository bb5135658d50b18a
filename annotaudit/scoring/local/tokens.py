"""Prompts as tokens. Special tokens typed in the data stay text, and long items are shortened."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from annotaudit.errors import AnnotauditError, listed
from annotaudit.scoring.prompts import Prompt, common_length

Tokens = tuple[int, ...]


@dataclass(frozen=True)
class Question:
    context: Tokens
    labels: tuple[Tokens, ...]
    after: Tokens = ()
    """For a masked model, what follows the masks. For others, the reply's given opening."""
    shortened: bool = False

    @property
    def length(self) -> int:
        return len(self.context) + max(map(len, self.labels)) + len(self.after)


class Encoder:
    def __init__(self, tokenizer: Any) -> None:
        self.tokenizer = tokenizer
        added = tokenizer.added_tokens_decoder
        self._special = {token.content: id for id, token in added.items() if token.special}
        self._special_ids = set(self._special.values()) - {tokenizer.unk_token_id}
        names = sorted(self._special, key=len, reverse=True)
        self.special = re.compile("|".join(map(re.escape, names)) or "(?!)")
        # The tokens that the tokenizer puts around any text.
        bare, whole = self.text("a"), tuple(tokenizer("a")["input_ids"])
        start = next(i for i in range(len(whole) + 1) if whole[i : i + len(bare)] == bare)
        self.opening, self.closing = whole[:start], whole[start + len(bare) :]

    def text(self, text: str, *, literal: bool = False) -> Tokens:
        encoded = self.tokenizer(
            text, add_special_tokens=False, split_special_tokens=literal, verbose=False
        )
        return tuple(encoded["input_ids"])

    def prompt(self, prompt: Prompt) -> Tokens:
        text = prompt.text
        meant, offset = [], 0
        for part, origin in prompt.parts:
            if origin == "template":
                meant += [(offset + m.start(), m.group()) for m in self.special.finditer(part)]
            offset += len(part)
        if len(meant) == len(self.special.findall(text)):
            tokens = self.text(text)
            # A normaliser can also turn look-alike characters into a special token.
            if sum(map(self._special_ids.__contains__, tokens)) <= len(meant):
                return tokens
        tokens, offset = (), 0
        for start, name in meant:
            tokens += (*self._literal(text[offset:start]), self._special[name])
            offset = start + len(name)
        return tokens + self._literal(text[offset:])

    def labels(
        self, prompt: Prompt, gap: str, words: Sequence[str]
    ) -> tuple[int, tuple[Tokens, ...]]:
        """How many of the prompt's tokens merge with no word, and each word's tokens after them."""
        wholes = [self.prompt(prompt + (gap + word)) for word in words]
        n_common = common_length([self.prompt(prompt), *wholes])
        labels = tuple(whole[n_common:] for whole in wholes)
        if same := [
            word
            for word, tokens in zip(words, labels, strict=True)
            if not tokens or labels.count(tokens) > 1 or self.tokenizer.unk_token_id in tokens
        ]:
            raise AnnotauditError(
                f"The model's tokenizer cannot spell or tell apart {listed(same)}. Choose a model "
                "for that language, or score other words with --label-word LABEL=WORD."
            )
        return n_common, labels

    def _literal(self, text: str) -> Tokens:
        tokens: list[int] = []
        for token in self.text(text, literal=True):
            if token in self._special_ids:  # T5's vocabulary spells them as ordinary pieces too
                letters = list(self.tokenizer.convert_ids_to_tokens(token))
                tokens += self.tokenizer.convert_tokens_to_ids(letters)
            else:
                tokens.append(token)
        return tuple(tokens)


def with_end(labels: Sequence[Tokens], end: Tokens) -> tuple[Tokens, ...]:
    """A label that begins another would always beat it, unless both must also end."""
    ordered = sorted(labels)
    nested = any(b[: len(a)] == a for a, b in pairwise(ordered))
    return tuple(tokens + end if nested else tokens for tokens in labels)


def paths(labels: Iterable[Tokens]) -> list[Tokens]:
    """The fewest continuations that, fed in, predict every token of every label."""
    fed = sorted({tokens[:-1] for tokens in labels})
    return [a for a, b in zip(fed, [*fed[1:], None], strict=True) if not b or b[: len(a)] != a]


def fitted(
    prompt: Prompt, ask: Callable[[Prompt], Question], length: Callable[[Question], int], limit: int
) -> Question:
    """The question, with as much of the item's text as fits in `limit` tokens."""
    question = ask(prompt)
    if length(question) <= limit:
        return question
    low, high = 1, prompt.longest_value
    question = ask(prompt.shortened(low))
    if length(question) > limit:
        raise AnnotauditError(
            f"The prompt takes {length(question):,} tokens without the item's text, and the model "
            f"reads {limit:,}. Shorten the instruction, or choose a model with a longer context."
        )
    while high - low > 1:
        middle = min((low + high) // 2, max(2 * low, 4 * limit))
        if length(attempt := ask(prompt.shortened(middle))) <= limit:
            low, question = middle, attempt
        else:
            high = middle
    return Question(question.context, question.labels, question.after, shortened=True)
