"""One raw answer to a label's code or a status."""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any

from annotaudit.reading.answers.aliases import read_aliases
from annotaudit.reading.answers.extraction import Extraction, extraction_for
from annotaudit.reading.answers.failures import failure_in, is_error
from annotaudit.reading.answers.markers import last_marker
from annotaudit.reading.answers.names import (
    DOUBT,
    EVERYDAY,
    NO,
    YES,
    Rank,
    is_about_another_task,
    rank,
    subject,
)
from annotaudit.reading.answers.prose import ProseReader
from annotaudit.reading.answers.structured import answer_fields, structures_in
from annotaudit.reading.answers.wrapping import (
    ANOTHER_CHOICE,
    CUT_OFF,
    NEXT_EXAMPLE,
    normal,
    undecorated,
    without_thinking,
)
from annotaudit.spelling import as_number, fold
from annotaudit.study import Study
from annotaudit.table import AMBIGUOUS, ERROR, MISSING, REFUSAL, UNNAMED_TASK, UNPARSED

_DEEPEST = 6
_OPPOSITES = ("not ", "non ", "no ", "non", "not", "un", "ir", "in", "im")
_TIES = ("tie", "draw", "equal", "same", "both", "tied", "=")
_COMPARISON = re.compile(r"([\w ]{1,30}?) ?(>>|<<|==|[<>=≈~]) ?([\w ]{1,30}?)(?:[.,;(] ?.*)?")


class AnswerParser:
    """Reads answers against a label set. `task` is the name of the answer's own field.

    >>> parser = AnswerParser(["hateful", "not hateful"])
    >>> parser.parse("**Label:** NOT_HATEFUL"), parser.parse("Maybe?") == UNPARSED
    (1, True)
    """

    def __init__(
        self,
        labels: Sequence[str],
        aliases: Mapping[str, str] | None = None,
        task: str = "",
        extraction: Extraction | None = None,
    ) -> None:
        self.labels, self._extraction = tuple(labels), extraction
        self._task = "" if task == UNNAMED_TASK else task
        own = {fold(label): code for code, label in enumerate(labels)}
        others = {fold(raw): own.get(fold(label)) for raw, label in (aliases or {}).items()}
        self.spellings = own | {raw: code for raw, code in others.items() if code is not None}
        self._longest = 40 + 3 * max(map(len, self.spellings), default=0)
        n_breaks = (len(re.findall("[ _-]", spelling)) for spelling in self.spellings)
        self._most_spaces = 6 + max(n_breaks, default=0)
        codes: dict[str, set[int]] = {}
        for spelling, code in self.spellings.items():
            codes.setdefault(normal(spelling), set()).add(code)
        # Labels that differ only in punctuation, such as C and C#, must be spelled exactly.
        loose = {key: min(found) for key, found in codes.items() if key and len(found) == 1}
        swaps = {"not ": "non ", "non ": "not "}
        self._loose = {swaps[k[:4]] + k[4:]: c for k, c in loose.items() if k[:4] in swaps} | loose
        self._opposites = {
            code: self._loose[prefix + key]
            for prefix in reversed(_OPPOSITES)
            for key, code in self._loose.items()
            if prefix + key in self._loose
        }
        unspaced = {k.replace(" ", ""): c for k, c in loose.items() if not re.search(r"\d \d", k)}
        self._bare = self._booleans(own) | unspaced | self._loose
        self._are_numbers = all(as_number(label) is not None for label in own)
        self._are_everyday = all(map(EVERYDAY.fullmatch, own))
        self._is_a_subject = rank(self._task) == Rank.LIKELY  # then tone is not sentiment
        signed = [*own, *(extraction.missing if extraction else ())]
        self._has_negatives = self._are_numbers and any(text[:1] == "-" for text in signed)

    def _booleans(self, own: Mapping[str, int]) -> dict[str, int]:
        """True is 1, and yes. Whether 1 is yes, only the user knows."""
        if own.keys() == {"false", "true"}:
            return {"0": own["false"], "no": own["false"], "1": own["true"], "yes": own["true"]}
        if own.keys() == {"0", "1"}:
            return {"false": own["0"], "true": own["1"]}
        if own.keys() >= {"no", "yes"}:
            return {"false": own["no"], "true": own["yes"]}
        field = ((self._extraction and self._extraction.field) or "").rpartition(".")[2]
        flags = {word: self._as_flag(field, word) for word in ("true", "false")}
        return {word: code for word, code in flags.items() if code is not None and code >= 0}

    @cached_property
    def _prose(self) -> ProseReader:
        # Compiling its patterns takes time, which a file of bare labels is spared.
        return ProseReader(self._loose, self._opposites, self._task)

    def match(self, text: str) -> int | None:
        """The label that `text` is a spelling of, with nothing around it but decoration."""
        text = " ".join(text.split()) if len(text) < 1000 else text.strip()
        is_long = len(text) > self._longest or text.count(" ") > self._most_spaces
        if is_long or text in self.spellings:
            return self.spellings.get(text)
        folded = fold(text)
        if folded in self.spellings or self._may_be_negative(folded):
            return self.spellings.get(folded)
        bare = fold(undecorated(folded))
        return self.spellings.get(bare, self._bare.get(normal(bare)))

    def parse(self, raw: str) -> int:
        """A position in `labels`, or a status, which is negative."""
        answer = self._extraction.answer_in(raw) if self._extraction else raw
        return answer if isinstance(answer, int) else self.parse_extracted(answer)

    def parse_extracted(self, answer: str) -> int:
        if ANOTHER_CHOICE in answer:
            return _unanimous(map(self.parse_extracted, answer.split(ANOTHER_CHOICE)))
        return self._parse(answer.removesuffix(CUT_OFF), 0, is_cut_off=answer.endswith(CUT_OFF))

    def _parse(self, raw: str, depth: int, *, is_cut_off: bool = False) -> int:
        if (code := self.match(raw)) is not None:
            return code
        if raw.isspace() or (len(raw) < 20 and fold(raw) in ("", "[]")):
            return MISSING
        text = without_thinking(raw)
        if text is None or depth > _DEEPEST:
            return UNPARSED
        if text != raw and (code := self.match(text)) is not None:
            return code
        if is_error(text):
            return ERROR
        values, rest = structures_in(text)
        is_a_list = text.strip("`jsonJSON \n")[:1] == "[" and not rest.strip("` \n")
        values = [value for value in values if is_a_list or _has_fields(value)]
        if not values or last_marker(rest, self._task, of_numbers=self._are_numbers):
            return self._from_text(rest if values else text, depth, is_cut_off)
        code = _agreed(self._from_value(value, depth) for value in values)
        if code == UNPARSED and (before := text.partition("{")[0]).strip("`jsonJSON [\n"):
            return self._from_text(before, depth, is_cut_off=True)  # it only quoted some JSON
        return code

    def _from_text(self, text: str, depth: int, is_cut_off: bool) -> int:
        has_sign = re.search("[<>=≈~]", text)
        if has_sign and (compared := _COMPARISON.fullmatch(undecorated(text[:200]))):
            first, second = (self._prose.read(side) for side in compared.group(1, 3))
            if min(first, second) >= 0 and first != second:
                tie = next((self._loose[word] for word in _TIES if word in self._loose), UNPARSED)
                return {">": first, "<": second}.get(compared[2][0], tie)
        marker = last_marker(text, self._task, of_numbers=self._are_numbers)
        if self._may_be_negative(text) or (marker and self._may_be_negative(marker.value)):
            return UNPARSED
        if not marker:
            code = self._prose.read(text, is_cut_off=is_cut_off)
        else:
            code = _agreed([self._parse(marker.value, depth + 1)])
            rest = text[marker.end :]
            if code >= 0 and len(rest) > 3 and self._prose.contradicts(rest, code):
                return AMBIGUOUS
            if code == UNPARSED and self._prose.read(text) == REFUSAL:
                return REFUSAL
        # A base model answers, and then invents more examples.
        if example := NEXT_EXAMPLE.search(text):
            if code < 0 and NEXT_EXAMPLE.match(f"\n{text}"):  # "Q1: yes", of several questions
                return code
            first = self._parse(text[: example.start()], depth + 1)
            if first >= 0 and (code >= 0 or not marker or not marker.value):
                return _agreed([first, code])
        return code

    def _may_be_negative(self, text: str) -> bool:
        """In '- 1', the dash is a bullet or a minus. Spreadsheets write -1 as (1) or 1-."""
        return self._has_negatives and bool(re.match(r"[\w*\s]*[-–—] +\d|\(\d+\)$|\d+-$", text))

    def _from_value(self, value: Any, depth: int) -> int:
        if value is None or depth > _DEEPEST:
            return UNPARSED
        if isinstance(value, dict):
            return self._from_object(value, depth + 1)
        if isinstance(value, list | tuple | set):
            return _agreed([_unanimous(self._from_value(part, depth + 1) for part in value)])
        return _agreed([self._parse(str(value), depth + 1)])

    def _from_object(self, fields: dict[Any, Any], depth: int) -> int:
        kept = {k: v for k, v in fields.items() if self._are_numbers or not isinstance(v, float)}
        best, candidates = answer_fields(kept, self._task)
        flags = [self._as_flag(str(key), value) for key, value in fields.items()]
        if best > Rank.SURE and any(flag is not None for flag in flags):
            code = _agreed(flag for flag in flags if flag is not None)
        elif any(fields.get(key) is False for key in ("present", "applies", "value")):
            code = UNPARSED  # {"category": "hateful", "present": false}
        else:
            code = self._from_fields(candidates, best, depth)
        return failure_in(fields, self.labels[code] if code >= 0 else None) or code

    def _from_fields(self, fields: dict[str, Any], best: Rank, depth: int) -> int:
        codes, is_doubted = [], False
        for key, value in fields.items():
            is_plain = best < Rank.UNKNOWN or isinstance(value, dict | list)
            code = self._from_value(value, depth) if is_plain else self.match(str(value))
            is_unsure = self._are_everyday or (best == Rank.LIKELY and self._is_a_subject)
            if best and is_unsure and is_about_another_task(key, self._task):
                code = None
            codes.append(UNPARSED if code is None else code)
            # Beside a field that gave no label, this one's may be the answer to something else.
            is_short = isinstance(value, str) and len(value.split()) < 4
            is_rival = best == Rank.UNKNOWN and is_short
            is_rival |= self._are_everyday and bool(subject(key)) and not isinstance(value, float)
            is_blank = value is None or bool(re.fullmatch(DOUBT, str(value), re.I))
            is_rival |= is_blank and (best == Rank.UNKNOWN or max(codes) < 0)
            is_doubted |= is_rival and codes[-1] < 0
        code = _agreed(codes)
        return UNPARSED if is_doubted and code >= 0 else code

    def _as_flag(self, key: str, value: Any) -> int | None:
        """{"pass": false} or {"is_toxic": "yes"}. None when the field is not named as a label."""
        code = None if EVERYDAY.fullmatch(key) else self._loose.get(normal(subject(key)))
        if code is None or isinstance(value, dict | list):
            return None
        if re.fullmatch(f"{YES}|1", str(value), re.I):
            return code
        other = self._opposites.get(code, 1 - code if len(self.labels) == 2 else UNPARSED)
        if re.fullmatch(f"{NO}|0", str(value), re.I) and value is not None:
            return other
        return None if self._loose.get(normal(str(value))) is not None else UNPARSED


def parser_for(study: Study, task_name: str, labels: Sequence[str]) -> AnswerParser:
    """Reads a model's reply to a task as its stored answers are read."""
    extraction = extraction_for(study, task_name, labels)
    return AnswerParser(labels, read_aliases(study), task_name, extraction)


def _has_fields(value: Any) -> bool:
    return isinstance(value, dict) or any(isinstance(part, dict) for part in value)


def _unanimous(codes: Iterable[int]) -> int:
    found = set(codes)
    if len(found) == 1:
        return found.pop()
    return AMBIGUOUS if any(code >= 0 for code in found) else _agreed(found)


def _agreed(codes: Iterable[int]) -> int:
    """The one label among several readings, or the most telling status."""
    found = set(codes)
    labels = {code for code in found if code >= 0}
    if len(labels) > 1 or AMBIGUOUS in found:
        return AMBIGUOUS
    return min(labels or found & {REFUSAL, ERROR} or {UNPARSED})
