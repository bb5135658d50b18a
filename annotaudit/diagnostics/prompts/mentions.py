"""Find the label words in a template, to swap them for others or to list them in another order."""

import json
import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

from annotaudit.diagnostics.case import Setup
from annotaudit.diagnostics.prompts.sentences import UNSPACED, masked
from annotaudit.scoring.messages import texts_of, with_texts

_LISTS_LABELS = re.compile(r"\{[{%][^}]*?\blabels\b(?!\s*\[)")
# Only these may stand between options: "Yes, otherwise No" is no list, and must keep its order.
_OR = (
    "or|and|oder|ou|o|u|of|eller|lub|nebo|veya|atau|hoặc|или|ή|"
    "أو|یا|או|या|বা|অথবা|或者?|还是|または|か|또는"
)
_PUNCTUATION = r"[\s,;/|、，،\"'“”‘’«»「」`*•\[\]<>-]*"
_BETWEEN_OPTIONS = re.compile(rf"{_PUNCTUATION}(?:(?:{_OR}){_PUNCTUATION})?", re.IGNORECASE)
_LINE_OPENING = re.compile(r"[ \t]*(?:[-*•][ \t]*)?[\"'“`*]*")


class LabelSpan(NamedTuple):
    start: int
    end: int
    label: int


def mentions(text: str, words: Sequence[str]) -> list[LabelSpan]:
    """Whole words, in order. A word that is never written in its own case is found in any."""
    found: list[LabelSpan] = []
    for label in sorted(range(len(words)), key=lambda label: -len(words[label])):
        for flags in (re.NOFLAG, re.IGNORECASE):
            own = [
                LabelSpan(*match.span(), label)
                for match in re.finditer(re.escape(words[label]), text, flags)
                if _is_whole(text, *match.span())
                and not any(match.start() < end and start < match.end() for start, end, _ in found)
            ]
            found += own
            if own:
                break
    return sorted(found)


def with_words(setup: Setup, words: Sequence[str]) -> Setup:
    """The same prompt with other label words."""

    def swapped(text: str, visible: str, new: Sequence[str]) -> str:
        found = mentions(visible, setup.words)
        return _spliced(text, [(each, new[each.label]) for each in found])

    printed = [literal(word) for word in words]
    texts = [swapped(text, masked(text), printed) for text in texts_of(setup.source)]
    return replace(
        setup,
        source=with_texts(setup.source, texts),
        system=setup.system and swapped(setup.system, setup.system, words),
        words=tuple(words),
    )


def with_codes(setup: Setup, codes: Sequence[str]) -> Setup:
    """The prompt with words that mean nothing, and a first line that says what they stand for."""
    named = (
        each.label for each in mentions(masked("\n".join(texts_of(setup.source))), setup.words)
    )
    order = list(dict.fromkeys([*named, *range(len(setup.words))]))
    coded = with_words(setup, [codes[order.index(label)] for label in range(len(order))])
    key = ", ".join(f"{coded.words[label]} = {literal(setup.words[label])}" for label in order)
    first, *rest = texts_of(coded.source)
    return replace(coded, source=with_texts(coded.source, [f"{key}\n\n{first}", *rest]))


def literal(text: str) -> str:
    """Template source that prints this text."""
    return "{{ " + json.dumps(text, ensure_ascii=False) + " }}" if "{" in text else text


def option_order(setup: Setup) -> tuple[int, ...] | None:
    """The labels as the prompt lists them. None when it has no list of them."""
    lists = (found for text in texts_of(setup.source) for found in _option_lists(text, setup.words))
    if first := next(lists, None):
        return tuple(slot.label for slot in first)
    return tuple(range(len(setup.words))) if _LISTS_LABELS.search(setup.source) else None


def with_option_order(setup: Setup, order: Sequence[int]) -> Setup:
    """The prompt with each list of the options in this order, and every other mention as it is."""

    def reordered(text: str) -> str:
        changes = []
        for slots in _option_lists(text, setup.words):
            options = {slot.label: text[slot.start : slot.end] for slot in slots}
            changes += [(slot, options[label]) for slot, label in zip(slots, order, strict=True)]
        return _spliced(text, changes)

    source = with_texts(setup.source, list(map(reordered, texts_of(setup.source))))
    return replace(setup, source=source, listed=tuple(order))


def _option_lists(source: str, words: Sequence[str]) -> Iterator[list[LabelSpan]]:
    text, n_labels = masked(source), len(words)
    found = mentions(text, words)
    # A list of definitions, one to a line, moves by whole lines.
    lines = [line for each in found if (line := _as_line(text, each))]
    taken: list[LabelSpan] = []
    lists = []
    for slots, between in ((lines, re.compile(r"\s*")), (found, _BETWEEN_OPTIONS)):
        for first in range(len(slots) - n_labels + 1):
            run = slots[first : first + n_labels]
            if (
                len({slot.label for slot in run}) == n_labels
                and all(between.fullmatch(text, a.end, b.start) for a, b in pairwise(run))
                and not any(run[0].start < end and start < run[-1].end for start, end, _ in taken)
            ):
                taken += run
                lists.append(run)
    return iter(sorted(lists))


def _as_line(text: str, mention: LabelSpan) -> LabelSpan | None:
    start = text.rfind("\n", 0, mention.start) + 1
    end = (text + "\n").index("\n", mention.end)
    opens_line = _LINE_OPENING.fullmatch(text, start, mention.start)
    return LabelSpan(start, end, mention.label) if opens_line else None


def _spliced(text: str, changes: list[tuple[LabelSpan, str]]) -> str:
    for mention, new in sorted(changes, reverse=True):
        text = text[: mention.start] + new + text[mention.end :]
    return text


def _is_whole(text: str, start: int, end: int) -> bool:
    return not _joined(text[max(start - 1, 0) : start], text[start]) and not _joined(
        text[end - 1], text[end : end + 1]
    )


def _joined(left: str, right: str) -> bool:
    """Whether two characters are of one word. Vowel signs are marks, which `\\b` takes for gaps."""
    return all(
        char
        and not UNSPACED.match(char)
        and (unicodedata.category(char)[0] in "LMN" or char == "_")
        for char in (left, right)
    )
