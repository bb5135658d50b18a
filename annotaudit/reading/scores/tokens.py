"""Label scores from a reply's log-probabilities: those at the first token of its answer's label."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from annotaudit.reading.answers import AnswerParser
from annotaudit.spelling import fold
from annotaudit.stats.arrays import Bools, Floats, Ints
from annotaudit.store.readouts import Token, unlisted_bound

PLACEHOLDER = -9000  # OpenAI writes -9999.0 for a token outside its own top 20
_OPENING = " \n\t*_`\"'([{:=>#Ġ▁"
_CLOSING = " \n\t*_`\"')]},.#<"
_SHORTEST_PREFIX = 3
_MOST_MENTIONS = 12
_IS_NO_CHOICE = re.compile(r"""["'] ?:| ?(?:=|>|<(?![/|]))""")  # a JSON key, or the A of A=B


class Place(NamedTuple):
    """Where a reply's answer starts."""

    at: int
    token: str
    spellings: tuple[tuple[str, int], ...]
    """What the labels are written as there."""


def reply_scores(
    tokens: Sequence[Token], label: int, parser: AnswerParser
) -> tuple[Floats, Bools] | None:
    """Each label's log-probability, and whether it is only an upper bound.

    `label` is what `parser` read from the reply, as a position in its labels. None when the reply
    has no label, no token starts it, or another label starts with the same token.
    """
    place = answer_place([token for token, _ in tokens], label, parser)
    if place is None or rivals(place, label):
        return None
    top = [(token, p) for token, p in tokens[place.at][1] if PLACEHOLDER < p < 1]
    if not top:
        return None
    spellings = dict(place.spellings)
    codes = np.array([label_of(token, spellings, {place.token}) for token, _ in top])
    logprobs = np.array([p for _, p in top], float)
    values, censored = summed(np.zeros(len(top), int), codes, logprobs, len(parser.labels))
    return values[0], censored[0]


def answer_place(tokens: Sequence[str], label: int, parser: AnswerParser) -> Place | None:
    """Of a label's mentions, the answer is the one that changes the reading when it is changed."""
    if label < 0 or not tokens:
        return None
    text, ends = "".join(tokens), list(accumulate(map(len, tokens)))
    spellings = tuple(parser.spellings.items())
    own = [spelling for spelling, code in spellings if code == label]
    other = (label + 1) % len(parser.labels)

    def starts(words: list[str]) -> Iterator[tuple[int, re.Match[str]]]:
        for match in _mentions(text, words):
            at = bisect_right(ends, match.start())
            if not text[ends[at] - len(tokens[at]) : match.start()].strip(_OPENING):
                yield at, match

    def read_with(match: re.Match[str], word: str) -> int:
        return parser.parse(text[: match.start()] + word + text[match.end() :])

    found = list(starts(own))
    if len(found) == 1 and not text.replace(found[0][1][0], "").strip(_OPENING + _CLOSING):
        return Place(found[0][0], bare(tokens[found[0][0]]), spellings)
    if len(found) > _MOST_MENTIONS:
        found = found[:2] + found[2 - _MOST_MENTIONS :]
    if parser.parse(text) == label:
        readings = [(at, read_with(match, parser.labels[other])) for at, match in found]
        deciding = [at for at, code in readings if code == other]
        deciding += [at for at, code in readings if code != label]
        if deciding:
            return Place(deciding[0], bare(tokens[deciding[0]]), spellings)
        for at, match in starts(["true", "false"]):  # {"toxic": true}
            word = match[0].lower()
            opposite = "false" if word == "true" else "true"
            if (code := read_with(match, opposite)) not in (label, *range(-9, 0)):
                return Place(at, bare(tokens[at]), ((word, label), (opposite, code)))
    # Some servers list only the reply's first tokens.
    if len(found) == 1 and re.fullmatch(r"\W*(?:\w+\W*:\W*)?", text[: found[0][1].start()]):
        return Place(found[0][0], bare(tokens[found[0][0]]), spellings)
    is_start = bare(text) and any(spelling.startswith(bare(text)) for spelling in own)
    return Place(0, bare(tokens[0]), spellings) if is_start and bare(tokens[0]) else None


def rivals(place: Place, label: int) -> set[int]:
    """The other labels that the answer's first token stands for as well."""
    spellings = dict(place.spellings)
    if spellings.get(place.token) == label:
        return set()
    return _starting_with(place.token, spellings) - {label}


def label_of(token: str, spellings: Mapping[str, int], chosen: set[str]) -> int:
    """The label that a listed token would start, or -1. `chosen` are tokens seen to start one."""
    word = bare(token)
    codes = _starting_with(word, spellings)
    # "I" does not stand for "irrelevant", unless the model was seen to spell it so.
    is_telling = (len(word) >= _SHORTEST_PREFIX and word != "the") or word in chosen
    return spellings.get(word, codes.pop() if is_telling and len(codes) == 1 else -1)


def summed(rows: Ints, codes: Ints, logprobs: Floats, n_labels: int) -> tuple[Floats, Bools]:
    """Scores by row and label, from each listed token's row (ascending) and label."""
    n_rows, shares = int(rows[-1]) + 1, np.exp(logprobs)
    cells = rows * (n_labels + 1) + codes + 1
    totals = np.bincount(cells, shares, n_rows * (n_labels + 1)).reshape(n_rows, -1)
    least = np.minimum.reduceat(logprobs, np.flatnonzero(np.diff(rows, prepend=-1)))
    bounds, censored = unlisted_bound(least, totals.sum(axis=1)), totals[:, 1:] == 0
    listed = np.log(np.where(censored, 1, totals[:, 1:]))
    return np.where(censored, bounds[:, None], listed), censored


def bare(token: str) -> str:
    opened = token.lstrip(_OPENING)
    return fold(opened.rstrip(_CLOSING.replace("#", "")))


def _mentions(text: str, spellings: list[str]) -> Iterator[re.Match[str]]:
    words = (re.escape(s).replace("\\ ", "[ _-]") for s in sorted(spellings, key=len, reverse=True))
    for match in re.finditer(rf"(?<![^\W_])(?:{'|'.join(words)})(?![^\W_])", text, re.I):
        if not _IS_NO_CHOICE.match(text, match.end()):
            yield match


def _starting_with(token: str, spellings: Mapping[str, int]) -> set[int]:
    return {code for spelling, code in spellings.items() if token and spelling.startswith(token)}
