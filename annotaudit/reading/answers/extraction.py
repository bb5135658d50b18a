"""Where the user says that the label is: --answer-field, --answer-pattern and --threshold."""

import json
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from annotaudit.reading.answers.failures import failure_in, is_error, is_refusal
from annotaudit.reading.answers.markers import last_marker
from annotaudit.reading.answers.structured import answer_fields, at_path, structures_in
from annotaudit.reading.answers.wrapping import (
    ANOTHER_CHOICE,
    CUT_OFF,
    NEXT_EXAMPLE,
    undecorated,
    without_thinking,
)
from annotaudit.reading.limits import MAX_CELL_BYTES
from annotaudit.spelling import fold
from annotaudit.study import Study
from annotaudit.table import AMBIGUOUS, ERROR, MISSING, REFUSAL, UNPARSED

_MAY_BE_THOUSANDS = re.compile(r"[-+]?[1-9]\d{,2},\d{3}")
_MAY_BE_MINUS = re.compile(r"\s*\([\d.,]+\)\s*")  # as a spreadsheet writes it
_NUMBER = re.compile(r"([-+]?(?:\d+[.,]?\d*|\.\d+)(?:e[-+]?\d+)?) ?(%|/ ?\d+)?")
_MOST_WORDS = 3


@dataclass(frozen=True)
class Extraction:
    task: str = ""
    field: str | None = None
    pattern: re.Pattern[str] | None = None
    missing: frozenset[str] = frozenset()
    threshold: float | None = None
    labels: Sequence[str] = ()
    """Those below and above the threshold."""
    is_shared: bool = False
    """Whether one reply answers several tasks, so that a bare label could be any one's."""
    is_guessed: bool = False
    """Whether the field is a guess, which leaves a reply that is not JSON as it is."""

    def answer_in(self, raw: str) -> str | int:
        """The part of a reply that holds the label, or the reply's status."""
        if ANOTHER_CHOICE in raw:
            parts = map(self.answer_in, raw.split(ANOTHER_CHOICE))
            return ANOTHER_CHOICE.join("" if isinstance(part, int) else part for part in parts)
        answer = self._located(raw)
        if isinstance(answer, int):
            return answer
        if self.missing and {fold(answer[:200]), fold(self.value_in(answer))} & self.missing:
            return MISSING
        if self.threshold is not None and self.labels and (n := self.number_in(answer)) is not None:
            return self.labels[self._on_the_thresholds_scale(n, answer) >= self.threshold]
        return answer

    def score_in(self, raw: str) -> float | None:
        """The number that `threshold` cuts."""
        answer = self._located(raw)
        if isinstance(answer, int) or (n := self.number_in(answer)) is None:
            return None
        is_missing = fold(self.value_in(answer)) in self.missing
        return None if is_missing else self._on_the_thresholds_scale(n, answer)

    def number_in(self, answer: str) -> float | None:
        match = _NUMBER.fullmatch(fold(self.value_in(answer, of_numbers=True)))
        if not match or _MAY_BE_THOUSANDS.fullmatch(match[1]) or _MAY_BE_MINUS.fullmatch(answer):
            return None
        number = float(match[1].replace(",", "."))
        example = NEXT_EXAMPLE.search(answer)
        if example and self.number_in(answer[: example.start()]) not in (None, number):
            return None
        return number if math.isfinite(number) else None

    def value_in(self, raw: str, *, of_numbers: bool = False) -> str:
        """What a reply gives as its answer, where the labels are not known. '' if it gives none."""
        text = without_thinking(raw) or ""
        values, rest = structures_in(text)
        marker = last_marker(rest, self.task, of_numbers=of_numbers)
        if values and not marker:
            return _lone_value(values[0], self.task, of_numbers)
        if marker and not of_numbers and "\n" not in text and not re.search(r"\]|<|\\", text):
            marker = marker if marker.start < 12 else None  # "The label is x" is a sentence
        text = marker.value.strip() if marker else text
        core = undecorated(text) or text if len(text) < 200 else ""
        return raw.strip() if fold(core) == fold(raw[:200]) else core

    def _on_the_thresholds_scale(self, number: float, answer: str) -> float:
        is_percent = self.value_in(answer, of_numbers=True).endswith("%")
        return number / 100 if is_percent and 0 < (self.threshold or 0) < 1 else number

    def _located(self, raw: str) -> str | int:
        if not raw.strip():
            return MISSING
        answer = self._in_field(raw, self.field) if self.field else raw
        if self.pattern and isinstance(answer, str):
            matches = list(self.pattern.finditer(answer.removesuffix(CUT_OFF)))
            return ((matches[-1][1] or "").strip() or UNPARSED) if matches else UNPARSED
        return answer

    def _in_field(self, raw: str, path: str) -> str | int:
        text = without_thinking(raw, MAX_CELL_BYTES) or ""
        values = structures_in(text)[0]
        if not values and self.is_guessed:
            return raw
        if not values:
            if is_error(text) or is_refusal(text[:2000].casefold()):
                return ERROR if is_error(text) else REFUSAL
            # Another LLM's column may hold bare labels.
            is_bare = 0 < len(text.split()) <= _MOST_WORDS and not re.search("[:{]", text)
            return text if is_bare and not self.is_shared else UNPARSED
        found = {_as_text(own) for value in values if (own := at_path(value, path)) is not None}
        label = min(found, default=None)
        if isinstance(values[-1], dict) and (failure := failure_in(values[-1], label, path)):
            return failure
        return AMBIGUOUS if len(set(map(fold, found))) > 1 else label or UNPARSED


def extraction_for(study: Study, task: str, labels: Sequence[str] = ()) -> Extraction:
    return Extraction(
        task,
        study.answer_field and study.answer_field.replace("{task}", task),
        re.compile(study.answer_pattern) if study.answer_pattern else None,
        frozenset(map(fold, study.missing)),
        study.threshold,
        labels if len(labels) == 2 else (),
        serves_every_task(study),
    )


def serves_every_task(study: Study) -> bool:
    return "{task}" in (study.answer_field or "")


def _as_text(value: Any) -> str:
    text = json.dumps(value, default=str) if isinstance(value, dict | list) else str(value)
    return text.encode(errors="replace").decode()  # JSON can hold half of a surrogate pair


def _lone_value(value: Any, task: str, of_numbers: bool) -> str:
    for _ in range(6):
        if isinstance(value, dict):
            fields = [*answer_fields(value, task)[1].values()]
            numbers = [own for own in value.values() if isinstance(own, int | float)]
            value = None if failure_in(value, None) else fields or (numbers if of_numbers else [])
        elif isinstance(value, list | tuple):
            value = value[0] if len(value) == 1 else None
    return _as_text(value) if isinstance(value, str | int | float) else ""
