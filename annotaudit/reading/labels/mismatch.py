"""Columns that do not hold the task's labels: other words for them, or text and ids."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from annotaudit.errors import AnnotauditError, listed
from annotaudit.findings import LABEL_MISMATCH
from annotaudit.reading import limits
from annotaudit.reading.answers import AnswerParser
from annotaudit.reading.answers.wrapping import without_thinking
from annotaudit.reading.columns.layout import Layout
from annotaudit.reading.labels.no_label import MISSING_CODES, NO_VALUE
from annotaudit.reading.labels.vocabulary import (
    MIN_NEW_LABEL_COUNT,
    Vocabulary,
    of_task,
    short_answers,
)
from annotaudit.reading.rows.tally import Tally
from annotaudit.schema.base import Finding
from annotaudit.spelling import as_number, fold, quoted
from annotaudit.table import UNPARSED

_SAMPLE = 200
_RARER = 0.1
_ENOUGH_FOR_A_VERDICT = 3


def find_mismatch(
    task: str, counted: Tally, vocabulary: Vocabulary, aliases: Mapping[str, str]
) -> list[Finding]:
    if vocabulary.model_only:
        return []
    return _off_the_list(task, counted, vocabulary, aliases) or _apart(task, counted, vocabulary)


def model_only_finding(task: str, vocabulary: Vocabulary) -> Finding | None:
    if not (new := vocabulary.model_only):
        return None
    shared = listed((label for label in vocabulary.labels if label not in new), 8)
    return LABEL_MISMATCH.on(
        task, "model-only", given=listed(sorted(new), 8), n=sum(new.values()), labels=shared
    )


def _off_the_list(
    task: str, counted: Tally, vocabulary: Vocabulary, aliases: Mapping[str, str]
) -> list[Finding]:
    """Annotators who mostly give a few short answers that are no label."""
    findings, peoples = [], Counter[str]()

    def finding(case: str, strays: Mapping[str, int], **facts: Any) -> Finding:
        given, labels = listed(sorted(strays), 8), listed(vocabulary.labels, 8)
        facts |= {"given": given, "n": sum(strays.values()), "labels": labels}
        return LABEL_MISMATCH.on(task, case, **facts)

    for (name, role), counts in sorted(counted.per_annotator.items()):
        unread = {text: n for text, n in counts.items() if vocabulary.codes[text] == UNPARSED}
        if sum(unread.values()) < counts.total() / 3:
            continue
        # An answer given once could be an item's text, which a finding must not quote.
        repeated = {text: n for text, n in short_answers(unread, aliases).items() if n > 1}
        if sum(repeated.values()) < counts.total() / 3 or not repeated:
            continue
        if role == "llm":
            findings.append(finding("model", repeated, annotator=name, n_all=counts.total()))
        else:
            peoples.update(repeated)
    return [*findings, finding("reference", peoples)] if peoples else findings


def _apart(task: str, counted: Tally, vocabulary: Vocabulary) -> list[Finding]:
    """Sets of annotators, each with two or more labels, that have no label in common."""
    camps: list[tuple[set[int], int]] = []
    for counts in counted.per_annotator.values():
        used = {code for text in counts if (code := vocabulary.codes[text]) >= 0}
        touching = [camp for camp in camps if camp[0] & used]
        camps = [camp for camp in camps if not camp[0] & used]
        n_answers = counts.total() + sum(n for _, n in touching)
        camps.append((used.union(*(labels for labels, _ in touching)), n_answers))
    apart = sorted(sorted(used) for used, n in camps if len(used) > 1 and n >= MIN_NEW_LABEL_COUNT)
    if len(apart) < 2:
        return []
    first, second = (listed((vocabulary.labels[code] for code in used), 8) for used in apart[:2])
    return [LABEL_MISMATCH.on(task, "apart", first=first, second=second)]


def check_missing_codes(
    files: str, task: str, human: Counter[str], llms: Sequence[Counter[str]], parser: AnswerParser
) -> list[str]:
    """-1 or NA in the reference would be a class that the models always miss. Returns notes."""
    notes, labels, n_answers = [], parser.labels, sum(own.total() for own in llms)
    for code, label in enumerate(labels if n_answers else ()):
        number, others = as_number(label), [own for own in labels if own != label]
        if number not in MISSING_CODES and fold(label) not in NO_VALUE:
            continue
        n_given = sum(n for text, n in human.items() if parser.match(text) == code)
        n_used = sum(n for own in llms for t, n in own.items() if parser.parse_extracted(t) == code)
        is_odd = n_used / n_answers < _RARER * n_given / human.total() and "+" not in labels
        if number is not None:
            scale = [own for other in others if (own := as_number(other)) is not None]
            is_far = all(abs(own - number) > 3 for own in scale)
            is_apart = is_far and (number < 0 or len(others) < 12)
            is_odd = len(others) > 1 and (is_apart or (is_odd and number < 0 <= min(scale)))
        fix = f"If it marks items that nobody labelled, add --missing {quoted(label)}."
        if is_odd and n_given >= _ENOUGH_FOR_A_VERDICT:
            raise AnnotauditError(
                f"{files}: the reference{of_task(task)} has '{label}' beside {listed(others, 8)}. "
                f"{fix} If it is a class, declare it: --labels {quoted(','.join(labels))}"
            )
        notes += [f"'{label}' is read as a label. {fix}"] if is_odd else []
    return notes


def refuse_text_columns(
    counted: Tally, layouts: list[Layout], parser: AnswerParser, mark: str | None
) -> None:
    """With no labels, check people's columns. With labels, check whatever they cannot read.

    `mark` parts the labels in a cell that holds several.
    """
    for run, counts in zip(counted.runs, counted.per_run, strict=True):
        layout, n_cells = layouts[run.grid], counts.total()
        are_too_many = len(counts) > limits.MAX_LABELS
        is_varied = are_too_many or len(counts) > max(3, 0.5 * n_cells)
        if not is_varied or layout.grid.is_export or (run.role == "llm" and not parser.labels):
            continue
        cells = sorted(counts)
        sample = cells[:: max(1, len(cells) // _SAMPLE)]
        parts = [cell.split(mark)[0] for cell in sample] if mark else sample
        is_long = sum(len(part) > 60 or len(part.split()) > 4 for part in parts) > len(parts) / 2
        is_endless = are_too_many and len(set(parts)) > len(parts) / 2
        if not is_long and not is_endless:
            continue
        if parser.labels:
            # A model that was cut off while thinking gave answers, though useless ones.
            n_read = sum(
                parser.parse(p) != UNPARSED or not without_thinking(p) or "{" in p for p in parts
            )
            is_repeated = max(counts.values()) > max(2, 0.1 * n_cells)
            # Many distinct replies may have been cut down to the same few.
            common = counts.most_common(_SAMPLE)
            n_cut = sum(n for text, n in common if n > 1 and parser.parse(text) >= 0)
            if n_read / len(parts) + n_cut / n_cells > 0.2 or is_repeated:
                continue
        elif not are_too_many and len(cells) < 0.8 * n_cells:
            continue
        column = layout.label if run.annotator in layout.roles else run.annotator
        limit = f" (the limit is {limits.MAX_LABELS:,} labels)" if are_too_many else ""
        raise AnnotauditError(
            f"{layout.grid.name}: column '{column}' looks like text, not labels: it has "
            f"{len(cells):,} distinct values in {n_cells:,} cells{limit}. If it is the items' "
            f"text, pass it with --text and not --{run.role}. If it holds answers, declare the "
            "labels in them with --labels, and where they are with --answer-field or "
            "--answer-pattern."
        )
