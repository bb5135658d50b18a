"""Final markers: [[A]], [RESULT] 4, <answer>, \\boxed{}, GRADE: and Answer:."""

import re
from collections.abc import Iterator
from functools import cache, lru_cache
from typing import NamedTuple

from annotaudit.reading.answers.names import SURE, Rank, rank, subject
from annotaudit.spelling import words

_ENCLOSED = re.compile(
    r"<(?P<tag>[\w-]{1,40})>(?P<tagged>[^<]*)</(?P=tag)>"
    r"|\\boxed\{(?:\\(?:text|math)\w*\{)?(?P<boxed>[^{}]*)\}|\[\[(?P<bracketed>[^\[\]]{1,60})\]\]"
    r"|\[(?:result|answer|final answer|verdict|score)\]:?\s*(?P<line>[^\[\n]{0,300})",
    re.I,
)
_NAMED = (
    r"(?<![a-z])(?=\w)(NAMES)(?: ?\([^()\n]{1,30}\))?\**( ?[:=ঃ]| (?:[-–—→|]|->) | is\b:?| *\r?\n)"
)
# Models repeat their instructions, and quote what they judge.
_QUOTED = re.compile(
    r'(?!\A)["“](?!\[\[)[^"“”\n]*[^\s"“”] ?[:\]][^"“”\n]*["”]'
    r"|(?<=\s)'[\w ]+: ?[^'\n]+'(?!\w)"
)
_IS_SUPPOSED = re.compile(
    r"(?:\b(?:if|unless|e\.g\.|example|such as|default|initially|first thought|confidence"
    r"|would output)\b(?:(?!\b(?:but|so|final|therefore|my)\b)[^.!?\n;]){0,40}"
    r"|\b(?:not|instead of|than|out of|over|beats|i considered)[^\w.!?\n]*"
    r"|\b(?:example output|output format):\s*)\Z",
    re.I,
)
_IS_AN_OFFER = re.compile(
    r"""["'*]* (?:if|for a tie|when|means|is an example|at first"""
    r"|(?:is|was|would be) (?:wrong|worse|close))\b",
    re.I,
)
_JOINS = re.compile(r"""["'*]*,? ?(?:or|and|vs\.?|[/,<>=]*) ?["'*]*""", re.I)


class Marker(NamedTuple):
    start: int
    end: int
    value: str


def last_marker(text: str, task: str = "", *, of_numbers: bool = False) -> Marker | None:
    """`of_numbers` says that the labels are numbers, which makes 'Score:' a marker."""
    quoted = [match.span() for match in _QUOTED.finditer(text)]
    enclosed = _enclosed(text, task)
    markers = sorted(
        marker
        for marker in (*enclosed, *_named(text, task, of_numbers))
        if not any(start < marker.start < end for start, end in quoted)
        and not _IS_SUPPOSED.search(text, max(0, marker.start - 60), marker.start)
        and not _IS_AN_OFFER.match(text, marker.end)
    )
    # A named marker's value is the rest of its line, even where that is too long to be read.
    is_a_pair = len({marker.value for marker in markers[-2:]}) > 1 and markers[-2] in enclosed
    if is_a_pair and _JOINS.fullmatch(text, markers[-2].end, markers[-1].start):
        return markers[-1]._replace(value=f"{markers[-2].value} or {markers[-1].value}")
    return markers[-1] if markers else None


def _enclosed(text: str, task: str) -> list[Marker]:
    found = [(rank(m["tag"] or "answer", task), m) for m in _ENCLOSED.finditer(text)]
    # <sentiment> counts only where there is no <answer>, and <score> where there is neither.
    best = max(Rank.SURE, min([Rank.SCORE, *(own for own, _ in found)]))
    return [Marker(*m.span(), m[m.lastgroup or 0]) for own, m in found if own <= best]


def _named(text: str, task: str, of_numbers: bool) -> Iterator[Marker]:
    for match in _name_pattern(task, of_numbers).finditer(text):
        line = text[max(0, match.start() - 40) : match.start()].rpartition("\n")[2]
        lead = re.split(r"[^\w _-]| - ", line)[-1].lstrip(" -")
        is_alone = len(line) < 20 and not subject(line.strip("*#|> "))
        if _is_marker(lead, match[1], match[2].strip(), task, is_alone):
            value = text[match.end() : match.end() + 400].lstrip("* \n\r\t").partition("\n")[0]
            yield Marker(match.start(), text.index(value, match.end()) + len(value), value)


@cache
def _name_pattern(task: str, of_numbers: bool) -> re.Pattern[str]:
    own = [SURE, "[ _-]".join(map(re.escape, words(task))), "score|rating" if of_numbers else ""]
    return re.compile(_NAMED.replace("NAMES", "|".join(filter(None, own))), re.I)


@lru_cache(maxsize=4096)
def _is_marker(lead: str, name: str, link: str, task: str, is_alone: bool) -> bool:
    # "Fluency score:" is one field among others, and "gold label:" is not the model's.
    is_other = subject(lead) not in ("", "correct", "so") and len(words(lead)) < 3
    kind = rank(" ".join([*words(lead)[-2:], name]), task)
    is_linked = link in (":", "=", "ঃ") or is_alone
    if link.startswith("is"):  # "The final answer is x", but not "The answer is polite"
        is_linked = words(lead)[-1:] == ["final"]
    return is_linked and (kind == Rank.OWN or not (is_other or kind == Rank.ASIDE))
