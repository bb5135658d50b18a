"""Text that LaTeX shows as it is, under any engine."""

import re
import unicodedata
from functools import lru_cache
from math import inf

from annotaudit.report.text import styled, unmarked

_WORDS = {
    "\\": r"\textbackslash{}", "^": r"\textasciicircum{}", "~": r"\textasciitilde{}",
    "<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", '"': r"\texttt{\char34}",
    "`": r"\textasciigrave{}", "→": r"$\rightarrow$", "…": r"\dots{}",
    # After a row's end these would be read as its options.
    "[": "{[}", "]": "{]}", "*": "{*}",
}  # fmt: skip
_ACCENTS = dict(
    zip(
        "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327",
        "`'^~=u.\"rHvc",
        strict=True,
    )
)
# pdfLaTeX has these Latin letters whatever the document's font encoding.
_COMMON = "À-ÏÑ-ÖØ-Ýß-ïñ-öø-ýÿŁłŒœ–—‘’“”"
_SPECIAL = re.compile(rf"[#$%&_{{}}\\^~<>|\"`→…\[\]*]|-(?=-)|([^\x00-\x7f→…{_COMMON}]+)")


# In points, at a size of 9. Any other character of `_COMMON` or ASCII is about as wide as a digit.
_WIDTHS = dict.fromkeys(" .,:;'!()[]fijlrt-_", 3.2) | dict.fromkeys("%&@#+<>=mw", 7.7)
_DIGIT, _CAPITAL, _WIDEST, _CODE_POINT = 4.7, 7.0, 9.5, 42.0
_LONG_WORD = 100


@lru_cache(maxsize=4096)
def inline(sentence: str, room: float = inf) -> str:
    """For a cell. A word of a name that is wider than `room`, in points, may be broken."""
    return styled(sentence, _escaped, lambda name: _name(name, room))


def running_text(sentence: str) -> str:
    return styled(sentence, _escaped, lambda name: rf"\emph{{{_name(name, _LONG_WORD)}}}")


def _name(name: str, room: float) -> str:
    return " ".join(_breakable(word, room) for word in name.split(" "))


@lru_cache(maxsize=4096)
def width(sentence: str) -> float:
    """About how many points it takes under pdfLaTeX."""
    return sum(map(_width, unmarked(sentence)))


def _width(char: str) -> float:
    if "U+" in _escaped(char):
        return _CODE_POINT
    return _WIDTHS.get(char, _WIDEST if char in "MW→…—" else _CAPITAL if char.isupper() else _DIGIT)


def _breakable(word: str, room: float) -> str:
    if width(word) <= room:
        return _escaped(word)
    pieces = [""]
    for char in word:
        is_mark = unicodedata.category(char).startswith("M")
        is_full = width(pieces[-1] + char) > room or pieces[-1].endswith(("_", "/", "-"))
        if pieces[-1] and is_full and not is_mark:
            pieces.append("")
        pieces[-1] += char
    return r"\allowbreak{}".join(map(_escaped, pieces))


def _escaped(text: str) -> str:
    return _SPECIAL.sub(_spelled, unicodedata.normalize("NFC", text))


def _spelled(match: re.Match[str]) -> str:
    if match[1]:
        return rf"\audittext{{{match[1]}}}{{{''.join(map(_for_pdflatex, match[1]))}}}"
    return "-{}" if match[0] == "-" else _WORDS.get(match[0], "\\" + match[0])


def _for_pdflatex(char: str) -> str:
    parts = unicodedata.normalize("NFD", char)
    if parts[0].isascii() and parts[0].isalpha() and parts[1:] in _ACCENTS:
        return rf"\{_ACCENTS[parts[1:]]}{{{parts[0]}}}"
    return rf"{{[}}U+{ord(char):04X}{{]}}\allowbreak{{}}"
