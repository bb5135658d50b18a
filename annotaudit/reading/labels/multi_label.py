"""--multi-label: a cell holds a set of labels, and each label becomes a yes/no task."""

from collections import Counter
from collections.abc import Mapping

from annotaudit.reading.answers import AnswerParser
from annotaudit.reading.answers.structured import answer_fields, structures_in
from annotaudit.reading.answers.wrapping import ANOTHER_CHOICE, undecorated, without_thinking
from annotaudit.reading.labels.vocabulary import Vocabulary
from annotaudit.spelling import fold
from annotaudit.table import AMBIGUOUS, ERROR, MISSING, REFUSAL, UNPARSED

LABELS = ("no", "yes")
_NO, _YES = 0, 1
_EMPTY_SET = ("none", "no labels", "no label", "none of the above")
_NO_LABELS = AnswerParser([])


def split_cell(raw: str, separator: str, task: str) -> list[str] | int:
    """A cell's parts, or its status when it is no list of labels at all."""
    if not fold(raw):
        return MISSING
    if ANOTHER_CHOICE in raw:
        first, *others = (split_cell(one, separator, task) for one in raw.split(ANOTHER_CHOICE))
        return first if all(other == first for other in others) else AMBIGUOUS
    text = without_thinking(raw)
    if text is None:
        return UNPARSED
    for value in structures_in(text)[0][:1]:
        if isinstance(value, dict):
            fields = list(answer_fields(value, task)[1].values())
            value = fields[0] if len(fields) == 1 else None
        if isinstance(value, list):
            return [str(part) for part in value]
        if not isinstance(value, str):
            return UNPARSED
        text = value
    if len(text.split()) > 2 and (status := _NO_LABELS.parse(text)) in (REFUSAL, ERROR):
        return status
    return [part.strip() for part in text.split(separator) if part.strip()]


def count_parts(
    counts: Counter[str], cells: Mapping[str, list[str] | int], *, is_model: bool
) -> Counter[str]:
    parts: Counter[str] = Counter()
    for text, count in counts.items():
        cell = cells[text]
        for part in [] if isinstance(cell, int) else cell:
            if not (is_model and _means_none(part)):
                parts[part] += count
    return parts


def yes_or_no(cell: list[str] | int, vocabulary: Vocabulary) -> tuple[set[int], int]:
    """The labels that a cell has, and the code of the others."""
    if isinstance(cell, int):
        return set(), cell
    known, parse = vocabulary.codes, vocabulary.parser.parse_extracted
    codes = {known[part] if part in known else parse(part): part for part in cell}
    # A part that cannot be read might be any label, so it must not count as a 'no' to all of them.
    unread = [code for code, part in codes.items() if code < 0 and not _means_none(part)]
    return {code for code in codes if code >= 0}, min(unread, default=_NO)


def codes_for(label: int, cells: list[tuple[set[int], int]]) -> list[int]:
    return [_YES if label in present else otherwise for present, otherwise in cells]


def _means_none(part: str) -> bool:
    return fold(undecorated(part)) in _EMPTY_SET
