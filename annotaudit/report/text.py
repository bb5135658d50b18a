"""The user's text, made safe for any output, and the marks that set a name apart in a sentence."""

import re
from collections.abc import Callable
from functools import lru_cache

from annotaudit.phrases import capital

# Unicode's own isolates, so a sentence stays an ordinary string until a renderer styles its names.
_OPEN, _CLOSE = "\u2068", "\u2069"
_NAME = re.compile(f"{_OPEN}([^{_OPEN}{_CLOSE}]*){_CLOSE}")
_BREAKS = re.compile("\r\n|[\t\n\r\u2028\u2029]")
# Controls, surrogates, what XML forbids, and the marks that reverse the text after them.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff\u202a-\u202e\u2066-\u2069]")
LONGEST_NAME = 120


def plain(text: str) -> str:
    """One line, with each control character spelled out."""
    if text.isprintable():
        return text
    return _UNSAFE.sub(lambda match: ascii(match[0])[1:-1], _BREAKS.sub(" ", text))


def shortened(text: str, most: int) -> str:
    """Cut from the middle, since long names tend to differ at their end."""
    if len(text) <= most:
        return text
    tail = most // 3
    return f"{text[: most - tail - 1]}…{text[-tail:]}"


def is_shortened(text: str) -> bool:
    return len(text) > 3 and text[-(len(text) // 3) - 1] == "…"


@lru_cache(maxsize=4096)
def named(name: str) -> str:
    """A label, task or annotator, marked for use in a sentence."""
    return f"{_OPEN}{shortened(plain(name), LONGEST_NAME)}{_CLOSE}"


def styled(sentence: str, words: Callable[[str], str], name: Callable[[str], str]) -> str:
    """Pass a sentence's names through `name` and the rest through `words`, both as plain text."""
    parts = _NAME.split(sentence)
    return "".join((name if at % 2 else words)(plain(part)) for at, part in enumerate(parts))


def unmarked(sentence: str) -> str:
    return sentence if sentence.isprintable() else styled(sentence, str, str)


def quoted(sentence: str) -> str:
    """For outputs that have no italics."""
    return styled(sentence, str, "'{}'".format)


def closed(sentence: str) -> str:
    """With a capital and a full stop."""
    return capital(sentence) + ("" if sentence.endswith((".", "?", "!")) else ".")
