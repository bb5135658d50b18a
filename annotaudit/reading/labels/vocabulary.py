"""A task's labels, declared or inferred, and each distinct answer's code."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from annotaudit import progress
from annotaudit.errors import AnnotauditError, listed
from annotaudit.reading import limits
from annotaudit.reading.answers import AnswerParser
from annotaudit.reading.answers.extraction import Extraction
from annotaudit.reading.answers.structured import structures_in
from annotaudit.reading.answers.wrapping import ANOTHER_CHOICE, CUT_OFF, normal
from annotaudit.reading.labels.no_label import marks_a_failure
from annotaudit.spelling import commonest_spellings, fold, in_order, tidy, tidy_name
from annotaudit.table import AMBIGUOUS, UNNAMED_TASK, UNPARSED

MIN_NEW_LABEL_SHARE = 0.02
MIN_NEW_LABEL_COUNT = 5
_LONGEST_MODEL_LABEL = 60
_MOST_WORDS = 6
_LONGEST_HUMAN_LABEL = 200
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


def of_task(task: str) -> str:
    """For messages. The only task needs no name."""
    return "" if task == UNNAMED_TASK else f" of task '{task}'"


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
    new = {x: n for x, n in new.items() if not marks_a_failure(x, usual or [*new], bool(known))}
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
        for part in _listed_parts(text) or [text]:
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
        is_one_reply = not text.endswith(CUT_OFF) and ANOTHER_CHOICE not in text
        is_whole = is_one_reply and core.strip("? ") and "\n" not in core
        if is_short and is_whole and judge.parse(core) == UNPARSED:
            found[core] += count
    by_key: dict[str, Counter[str]] = {}
    for core, count in found.items():
        is_wordy = not set("#*+") & set(core)
        key = (is_wordy and normal(fold(core))) or fold(core)
        by_key.setdefault(key, Counter())[tidy(core)] += count
    return {max(own, key=lambda text: (own[text], text)): own.total() for own in by_key.values()}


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


def _listed_parts(text: str) -> list[str]:
    """The members of a cell that holds a JSON or Python list."""
    if text.lstrip()[:1] != "[" or len(text) > 10_000 or not _LIST.fullmatch(text.strip()):
        return []
    return [str(part) for value in structures_in(text.strip())[0][:1] for part in value]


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
    texts = progress.through("Reading answers", answers)
    codes = {text: parser.parse_extracted(text) for text in texts}
    return Vocabulary(tuple(labels), codes, parser, model_only)


def _check_size(n_labels: int, what: str) -> None:
    if n_labels > limits.MAX_LABELS:
        raise AnnotauditError(
            f"{what} has {n_labels:,} distinct values, more than the limit of "
            f"{limits.MAX_LABELS:,} labels. It looks like text or ids, not labels. Check the "
            "columns given to --llm, --human and --gold."
        )
