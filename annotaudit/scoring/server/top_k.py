"""Scores from a list of the likeliest first tokens, with no tokenizer to say which is whose."""

import re
from collections.abc import Sequence
from itertools import combinations

import numpy as np

from annotaudit.errors import AnnotauditError, listed
from annotaudit.scoring.server.completion import UNREADABLE, TopTokens
from annotaudit.stats.arrays import Bools, Floats
from annotaudit.store.readouts import unlisted_bound

_SPACE_MARKS = ("Ġ".encode(), "▁".encode())
_JUST_BELOW = 1e-3
_WRAPPING = b" \t\r\n"


class TopKReader:
    """A label's score sums its variants: with or without a space, in any case, or its first piece.

    A tokenizer takes the longest piece that it has. So once 'Negative' has been seen as a token,
    'Ne' can only be the start of 'Neutral'.
    """

    def __init__(self, words: Sequence[str]) -> None:
        self._words = list(words)
        self._keeps_case = len({word.casefold() for word in words}) < len(words)
        self._whole = {self._folded(word.encode()): k for k, word in enumerate(words)}
        self._spellings = [
            (k, lead + word.encode()) for k, word in enumerate(words) for lead in (b"", b" ")
        ]
        self._longest_piece = dict.fromkeys(self._spellings, b"")
        for a, b in combinations(words, 2):
            start = _first_word(a)
            if self._folded(start.encode()) == self._folded(_first_word(b).encode()):
                raise _shared(start, [a, b])

    def learn(self, top: TopTokens) -> None:
        for token, _ in top:
            token = _spaced(token)
            for spelling, piece in self._longest_piece.items():
                if token.strip() and spelling[1].startswith(token) and len(token) > len(piece):
                    self._longest_piece[spelling] = token

    def is_clear(self, top: TopTokens) -> bool:
        return all(len(self._owners(token)) < 2 for token, _ in top)

    def read(self, top: TopTokens) -> tuple[Floats, Bools]:
        """Each label's score, and whether that is only an upper bound."""
        found = np.full(len(self._words), -np.inf)
        shown = np.array([p for _, p in top])
        is_blank = np.array([UNREADABLE in token for token, _ in top])
        total = np.exp(shown[~is_blank]).sum()
        bounds = np.full(len(self._words), unlisted_bound(shown.min(), total))
        shared: list[tuple[float, bytes, list[int]]] = []
        for token, p in top:
            owners = self._owners(token)
            if len(owners) == 1:
                found[owners] = np.logaddexp(found[owners], p)
            elif owners:
                bounds[owners] = np.maximum(bounds[owners], p)
                shared.append((p, token, owners))
        # A shared piece is a mere bound, unless it could change the answer.
        if shared and (worst := max(shared))[0] >= found.max():
            piece = worst[1].decode(errors="backslashreplace")
            raise _shared(piece, [self._words[k] for k in worst[2]])
        censored = np.isinf(found)
        if is_blank.any():  # it may start any label outside ASCII, which the model did not write
            most = min(shown[is_blank].max(), 0 if censored.all() else found.max() - _JUST_BELOW)
            is_wide = [not word[:1].isascii() for word in self._words]
            bounds[is_wide] = np.maximum(bounds[is_wide], most)
        return np.where(censored, bounds, np.minimum(found, 0)), censored

    def mass(self, top: TopTokens) -> float:
        """The probability of the listed tokens that could start a label."""
        self.learn(top)
        return float(sum(np.exp(p) for token, p in top if self._owners(token)))

    def _owners(self, token: bytes) -> list[int]:
        token = _spaced(token)
        if (k := self._whole.get(self._folded(token.strip(_WRAPPING)))) is not None:
            return [k]
        return sorted(
            {k for (k, _), piece in self._longest_piece.items() if token and piece == token}
        )

    def _folded(self, token: bytes) -> str:
        text = token.decode(errors="surrogateescape")
        return text if self._keeps_case else text.casefold()


def _spaced(token: bytes) -> bytes:
    for mark in _SPACE_MARKS:
        if token.startswith(mark):
            return b" " + token.removeprefix(mark)
    return token


def _first_word(word: str) -> str:
    # Tokenizers cut at spaces and punctuation, so labels alike up to there start alike.
    return re.split(r"(?<=.)[\s_\-/,.:;(]", word, maxsplit=1)[0]


def _shared(token: str, words: Sequence[str]) -> AnnotauditError:
    return AnnotauditError(
        f"The labels {listed(words)} share their first token ('{token}'), and this server scores "
        "only the first token, so they cannot be told apart. Ask for other words or letters in "
        f"the prompt and map them with --label-word '{words[0]}=A', or score whole labels with a "
        "local model or a vLLM server."
    )
