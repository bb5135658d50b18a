"""A task's labels, declared or inferred, and each distinct answer's code."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from annotaudit.errors import AnnotauditError, listed
from annotaudit.reading import limits, progress
from annotaudit.reading.answers import AnswerParser
from annotaudit.reading.answers.extraction import Extraction
from annotaudit.reading.answers.structured import structures_in
from annotaudit.reading.answers.wrapping import (
    ANOTHER_CHOICE,
    CUT_OFF,
    normal,
)
from annotaudit.spelling import as_number, commonest_spellings, fold, in_order, tidy, tidy_name
from annotaudit.table import AMBIGUOUS, UNPARSED

MIN_NEW_LABEL_SHARE = 0.02
MIN_NEW_LABEL_COUNT = 5
_LONGEST_MODEL_LABEL = 60
_MOST_WORDS = 6
_LONGEST_HUMAN_LABEL = 200
GAP_MARKS: tuple[str, ...] = (
    "na",
    "n/a",
    "nan",
    "<na>",
    "null",
    "#n/a",
    "#nv",
    "\\n",
    "?",
    "??",
    "???",
    "-",
    ".",
)
GAP_MARKS += (
    "missing",
    "unlabeled",
    "unlabelled",
    "not labeled",
    "not labelled",
    "unrated",
    "todo",
)
MISSING_CODES = (-1, -2, -9, -99, -100, -999, -9999, 99, 999, 9999)
# What a script writes where it got no label.
_NO_LABEL = re.compile(
    r"(?:[a-z]+[ _])?(?:invalid|inv[aá]lid[oae]|ungültig|unparse?(?:d|able)|unreadable|malformed)"
    r"(?:[ _][a-z]+)?|(?:pars\w+|api|json|format|extraction)[ _](?:error|fail\w*)"
    r"|no[ _]?(?:answer|label|match|output)|not[ _](?:found|parsed)|fehler|erreur|ошибка|无效|错误"
)
_SENTENCE = re.compile(r"[,;:/|.(] ?\w| (?:is|or|and|because|as) | [-–] |—", re.I)
_LIST = re.compile(r"""\[\s*(?:\]|(["']).*\1\s*\]|[-\d., ]+\])""", re.S)


@dataclass(frozen=True)
class Vocabulary:
    labels: tuple[str, ...]
    codes: dict[str, int]
    """By raw answer."""
    parser: AnswerParser
    model_only: dict[str, int]
    """Inferred labels that only LLMs use, with their counts."""


def declared(
    labels: Sequence[str],
    answers: Sequence[str],
    aliases: Mapping[str, str],
    extraction: Extraction,
) -> Vocabulary:
    counts = Counter(map(fold, labels))
    if twice := [label for label in labels if counts[fold(label)] > 1 or not fold(label)]:
        raise AnnotauditError(
            f"The labels {listed(twice)} are blank, or the same but for case or spaces. "
            "List each label once."
        )
    _check_size(len(labels), "The label list")
    return _coded([tidy_name(label) for label in labels], answers, aliases, extraction, {})


def inferred(
    task: str,
    human: Counter[str],
    llm: Counter[str],
    aliases: Mapping[str, str],
    extraction: Extraction,
    scored: Sequence[str] = (),
) -> Vocabulary:
    """`scored` are labels known from a score file. `llm` has answers as they were extracted."""
    known = reference_labels(task, human, aliases)
    spellings = {fold(label): label for label in known}
    if {*map(fold, scored)} >= spellings.keys():
        spellings = {fold(label): tidy(label) for label in scored} | spellings
    labels = in_order(spellings.values())
    answers = list(human.keys() | llm.keys())
    first = _coded(labels, answers if labels else [], aliases, extraction, {})
    unread = {text: n for text, n in llm.items() if first.codes.get(text, UNPARSED) == UNPARSED}
    new = short_answers(unread, aliases, task)
    usual = [*known, *(text for text in llm if text not in unread and len(text) < 60)]
    new = {
        label: n
        for label, n in new.items()
        if not _marks_a_failure(label, usual or [*new], bool(known))
    }
    if labels:
        least = max(MIN_NEW_LABEL_COUNT, MIN_NEW_LABEL_SHARE * llm.total())
        new = {label: count for label, count in new.items() if count >= least}
    else:
        _check_size(len(new), f"The LLMs' output for task '{task}'")
        new = _without_sentences(new)
    if not new and labels:
        return first
    return _coded(in_order([*labels, *new]), answers, aliases, extraction, new if known else {})


def reference_labels(task: str, human: Counter[str], aliases: Mapping[str, str]) -> list[str]:
    """Every distinct human or gold value, once spellings are merged."""
    known: Counter[str] = Counter()
    for text, count in human.items():
        for part in listed_parts(text) or [text]:
            if len(part.strip()) <= _LONGEST_HUMAN_LABEL and fold(part) not in ("", "[]"):
                known[aliases.get(fold(part), part)] += count
    shown = commonest_spellings(known)
    # Beside 'spam', 'spam.' is no class of its own.
    labels = [label for key, label in shown.items() if key[-1:] != "." or key[:-1] not in shown]
    _check_size(len(labels), f"The reference of task '{task}'")
    return labels


def short_answers(
    counts: Mapping[str, int], aliases: Mapping[str, str], task: str = ""
) -> dict[str, int]:
    """The answers that could be labels, without their wrapping and merged by spelling."""
    judge, found = AnswerParser([]), Counter[str]()
    for text, count in counts.items():
        core = aliases.get(fold(text[:200])) or Extraction(task).value_in(text)
        core = aliases.get(fold(core), core)
        is_short = len(core) <= _LONGEST_MODEL_LABEL and len(core.split()) <= _MOST_WORDS
        is_whole = (
            core.strip("? ")
            and "\n" not in core
            and not text.endswith(CUT_OFF)
            and ANOTHER_CHOICE not in text
        )
        if is_short and is_whole and judge.parse(core) == UNPARSED:
            found[core] += count
    by_key: dict[str, Counter[str]] = {}
    for core, count in found.items():
        is_wordy = not set("#*+") & set(core)
        by_key.setdefault((is_wordy and normal(fold(core))) or fold(core), Counter())[
            tidy(core)
        ] += count
    return {
        max(group, key=lambda text: (group[text], text)): group.total() for group in by_key.values()
    }


def doubts(labels: Sequence[str]) -> list[str]:
    """Notes on inferred labels that the user may not mean as labels."""
    notes = []
    known = {fold(label) for label in labels}
    for mark in "|;,":
        sets = [x for x in labels if mark in x and {*map(fold, x.split(mark))} <= known]
        if sets:
            notes.append(
                f"{listed(sets[:1])} is read as one label. If cells hold several labels, "
                f"add --multi-label '{mark}'."
            )
    return notes


def listed_parts(text: str) -> list[str]:
    """The members of a cell that holds a JSON or Python list."""
    if text.lstrip()[:1] != "[" or len(text) > 10_000 or not _LIST.fullmatch(text.strip()):
        return []
    return [str(part) for value in structures_in(text.strip())[0][:1] for part in value]


def _marks_a_failure(value: str, others: Sequence[str], has_reference: bool) -> bool:
    """A script's word for a reply that it could not read, often in another style than a label."""
    others = [other for other in others if other != value]
    is_shouted = (
        value.isupper() and len(value) > 3 and not any(o.isupper() and len(o) > 1 for o in others)
    )
    is_named = bool(_NO_LABEL.fullmatch(value.casefold().strip("<>[]_ ")))
    if _is_off_the_scale(value, others):
        return True
    if not has_reference:
        return is_shouted and is_named
    is_a_code = (
        as_number(value) is not None and value[0] == "-" and not any(o[:1] == "-" for o in others)
    )
    return is_shouted or is_a_code or is_named or fold(value) in GAP_MARKS


def _is_off_the_scale(value: str, others: Sequence[str]) -> bool:
    """-1 beside words or beside 1 to 5, and 99 beside either. Beside 0 and 1, -1 may be a point."""
    if (number := as_number(value)) is None or number not in MISSING_CODES:
        return False
    numbers = [as_number(other) for other in others]
    points = {n for n in numbers if n is not None and n not in MISSING_CODES}
    if len(points) < 2:
        return not points and numbers.count(None) > 1
    if number > 0:
        return number > 5 * max(points)
    # -2 and -1 are the lower half of a scale that ends in 2.
    return min(points) > 0 or (min(points) == 0 and -max(points) not in [number, *numbers])


def _without_sentences(candidates: dict[str, int]) -> dict[str, int]:
    """With no reference to go by, 'It is positive' is still no label beside 'positive'."""
    simple = [label for label in candidates if not _SENTENCE.search(label)]
    parser, kept = AnswerParser(simple), {}
    for label, count in candidates.items():
        code = UNPARSED if label in simple else parser.parse(label)
        is_common = code >= 0 and count > candidates[simple[code]]
        if is_common or (code < 0 and code != AMBIGUOUS):
            kept[label] = count
    return kept


def _coded(
    labels: list[str],
    answers: Sequence[str],
    aliases: Mapping[str, str],
    extraction: Extraction,
    model_only: dict[str, int],
) -> Vocabulary:
    parser = AnswerParser(labels, aliases, extraction.task, extraction)
    return Vocabulary(
        tuple(labels),
        {
            text: parser.parse_extracted(text)
            for text in progress.through("Reading answers", answers)
        },
        parser,
        model_only,
    )


def _check_size(n_labels: int, what: str) -> None:
    if n_labels > limits.MAX_LABELS:
        raise AnnotauditError(
            f"{what} has {n_labels:,} distinct values, more than the limit of "
            f"{limits.MAX_LABELS:,} labels. It looks like text or ids, not labels. Check the "
            "columns given to --llm, --human and --gold."
        )
