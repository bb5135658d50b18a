"""A filled sheet's cells as annotators of a task."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from annotaudit.errors import AnnotauditError
from annotaudit.labelling.filled.cells import MARKED_SKIP, Cell
from annotaudit.labelling.sheet_columns import SETTLED
from annotaudit.reading.answers import AnswerParser
from annotaudit.reading.answers.extraction import extraction_for
from annotaudit.reading.labels import vocabulary
from annotaudit.reading.labels.no_label import status_of_pass
from annotaudit.reading.labels.order import in_role_order
from annotaudit.schema.measures import SECOND_LOOK
from annotaudit.spelling import as_number, fold, name_key
from annotaudit.stats.arrays import Ints
from annotaudit.stats.patterns import count_votes, strict_plurality
from annotaudit.study import Study
from annotaudit.study.study import for_task
from annotaudit.table import ABSENT, ITEM, SKIPPED, UNLABELLABLE, UNPARSED, Answers, TaskTable

_RENAMED = " (sheet)"
_TYPO_ODDS = 5
_SKIP = re.compile(
    r"|na|nan|null|skip(ped)?|tbd|todo|idk|dunno|maybe|unsure|uncertain|not(sure|applicable)"
    r"|no(idea|clue)|i?(dont|donot|cant|cannot)(know|tell|say|decide)"
)


def inferred_again(
    task: TaskTable,
    cells: Sequence[Cell],
    study: Study,
    aliases: Mapping[str, str],
    keep_labels: bool,
) -> vocabulary.Vocabulary | None:
    """The labels as they would be inferred with the sheet's among the humans'. None if fixed."""
    if for_task(study, task.name).labels or task.scores or study.multi_label:
        return None
    counts: dict[bool, Counter[str]] = {True: Counter(), False: Counter()}
    for answers in task.annotators:
        given = np.bincount(answers.codes[answers.codes >= 0], minlength=len(task.labels))
        counts[answers.role == "llm"] += Counter(
            dict(zip(task.labels, given.tolist(), strict=True))
        )
    counts[False] += used_labels(task, cells, aliases)
    if not counts[False]:
        return None
    kept = [] if task.fallback is None else [task.labels[task.fallback]]
    counts[False].update(task.labels if keep_labels else kept)
    return vocabulary.inferred(
        task.name, counts[False], counts[True], aliases, extraction_for(study, task.name)
    )


def relabelled(task: TaskTable, known: vocabulary.Vocabulary) -> TaskTable:
    if known.labels == task.labels:
        return task
    moved = np.array([known.parser.parse_extracted(label) for label in task.labels], dtype=np.int16)

    def recoded(answers: Answers) -> Answers:
        codes = np.where(answers.codes >= 0, moved[np.maximum(answers.codes, 0)], answers.codes)
        if answers.raw is not None and len(unread := np.flatnonzero(answers.codes == UNPARSED)):
            raws = answers.raw.gather(unread).cast(pl.String).fill_null("?")
            parsed = {raw: known.parser.parse(raw) for raw in raws.unique()}
            codes[unread] = raws.replace_strict(parsed).to_numpy()
        return replace(answers, codes=codes)

    return replace(
        task,
        labels=known.labels,
        annotators=tuple(map(recoded, task.annotators)),
        fallback=None if task.fallback is None else int(moved[task.fallback]),
        scale=task.scale and tuple(as_number(label) or 0.0 for label in known.labels),
    )


def _codes(task: TaskTable, cells: Sequence[Cell], aliases: Mapping[str, str]) -> dict[str, int]:
    parser = AnswerParser(task.labels, aliases)

    def code(raw: str) -> int:
        if raw == MARKED_SKIP:
            return SKIPPED
        if parser.match(raw) is None and is_unlabellable(raw):
            return UNLABELLABLE
        # Read as prose, "no idea" could pass for "No".
        return SKIPPED if is_skip(raw) and parser.match(raw) is None else parser.parse(raw)

    return {raw: code(raw) for raw in {cell.raw for cell in cells}}


def _is_passed(code: int) -> bool:
    return code < 0 and code != UNLABELLABLE


def with_second_looks(
    task: TaskTable, cells: Sequence[Cell], aliases: Mapping[str, str]
) -> list[Cell]:
    """A later sheet's answer is the first of an item that had none, and otherwise one more."""
    codes, again = _codes(task, cells, aliases), [one for one in cells if one.purpose == "again"]
    kept = [cell for cell in cells if cell.purpose != "again"]
    first_in = {cell.row: "" for cell in kept if not _is_passed(codes[cell.raw])}
    for answers in task.with_role("human") if again else ():
        first_in |= dict.fromkeys(np.flatnonzero(answers.dense(task.n_items) >= 0).tolist(), "")
    for cell in again:
        if not _is_passed(codes[cell.raw]):
            is_first = first_in.setdefault(cell.row, cell.design_id) == cell.design_id
            kept.append(cell if is_first else cell._replace(person=cell.person + SECOND_LOOK))
    return kept


def sheet_annotators(
    task: TaskTable, cells: Sequence[Cell], aliases: Mapping[str, str]
) -> list[Answers]:
    """One annotator per column name, over all sheets. A copy of a sheet adds nothing."""
    codes = _codes(task, cells, aliases)
    people: dict[str, dict[int, Cell]] = {}
    # A skip gives way to any answer.
    for cell in sorted(cells, key=lambda cell: _is_passed(codes[cell.raw])):
        earlier = people.setdefault(cell.person, {}).setdefault(cell.row or 0, cell)
        if codes[earlier.raw] != codes[cell.raw] and not _is_passed(codes[cell.raw]):
            advice = (
                "The sheet has the item's row twice: delete one."
                if earlier.file == cell.file and earlier.line != cell.line
                else "Pass only the newer sheet or, if these are two people, give each a column "
                "name of their own."
            )
            raise AnnotauditError(
                f"'{cell.person}' gave the item '{task.items[ITEM][cell.row or 0]}' two labels: "
                f"'{earlier.raw[:60]}' in {earlier.file} and '{cell.raw[:60]}' in {cell.file}. "
                + advice
            )
    taken = {fold(answers.name) for answers in task.annotators}
    found = []
    for person, by_row in sorted(people.items()):
        rows = sorted(by_row)
        raws = [by_row[row].raw for row in rows]
        name = person + _RENAMED if fold(person) in taken else person
        own = np.array([codes[raw] for raw in raws], dtype=np.int16)
        found.append(Answers(name, "human", own, np.array(rows), pl.Series(raws, dtype=pl.String)))
    return found


def with_people(task: TaskTable, people: Sequence[Answers], gold: str | None) -> TaskTable:
    """Add the sheet's people. `gold` names the one, if any, whose labels are final.

    A task's gold labels alone are its reference, so the sheet's labels fill their gaps.
    """
    final = [a for a in people if name_key(a.name.removesuffix(_RENAMED)) == name_key(gold or "")]
    others = [answers for answers in people if all(answers is not one for one in final)]
    settled = [answers for answers in others if name_key(answers.name) == SETTLED]
    others = [answers for answers in others if name_key(answers.name) != SETTLED]
    settled = [
        _where_people_differ(one, [*task.with_role("human"), *others], task) for one in settled
    ]
    unlabellable = _unlabellable(task, [*final, *others], settled)
    golds = task.with_role("gold") or [replace(answers, role="gold") for answers in final]
    kept = [answers for answers in task.annotators if answers.role != "gold"]
    if golds:
        codes, rest = golds[0].dense(task.n_items).astype(np.int16), [final, settled, others]
        for source in filter(None, rest):
            dense = (answers.dense(task.n_items) for answers in source)
            votes = count_votes(dense, len(task.labels), task.n_items)
            agreed = strict_plurality(votes, tie=ABSENT, nobody=ABSENT)
            codes = np.where((codes < 0) & (agreed >= 0), agreed, codes)
        golds = [_with_codes(golds[0], codes, task)]
    annotators = in_role_order([*kept, *others, *golds])
    final_word = next((one for one in settled if (one.codes >= 0).any()), None)
    return replace(task, annotators=annotators, settled=final_word, unlabellable=unlabellable)


def _where_people_differ(settled: Answers, people: Sequence[Answers], task: TaskTable) -> Answers:
    """People who have since come to agree need nobody to settle it."""
    given = np.array([one.dense(task.n_items)[settled.rows] for one in people], ndmin=2)
    is_answer = (given >= 0) | (given == UNLABELLABLE)
    highest = np.where(is_answer, given, UNLABELLABLE).max(axis=0, initial=UNLABELLABLE)
    agree = (is_answer.sum(axis=0) >= 2) & ((given == highest) | ~is_answer).all(axis=0)
    return replace(settled, codes=np.where(agree, ABSENT, settled.codes).astype(np.int16))


def _unlabellable(
    task: TaskTable, people: Sequence[Answers], settled: Sequence[Answers]
) -> Ints | None:
    """The rows that were settled so, or that somebody called so and nobody gave a label."""
    said = [
        one.rows[one.codes == UNLABELLABLE] for one in (*people, *settled) if one.rows is not None
    ]
    in_data = np.empty(0, np.intp) if task.unlabellable is None else task.unlabellable
    if not len(rows := np.unique(np.concatenate([in_data, *said]))):
        return None
    others = (one for one in (*task.annotators, *people, *settled) if one.role != "llm")
    is_labelled = np.any([one.dense(task.n_items)[rows] >= 0 for one in others], axis=0)
    for one in settled:
        is_labelled &= one.dense(task.n_items)[rows] != UNLABELLABLE
    return None if is_labelled.all() else rows[~is_labelled]


def _with_codes(gold: Answers, codes: np.ndarray, task: TaskTable) -> Answers:
    raw = pl.repeat(None, task.n_items, dtype=pl.String, eager=True)
    if gold.raw is not None:
        raw.scatter(
            np.arange(task.n_items) if gold.rows is None else gold.rows, gold.raw.cast(pl.String)
        )
    return replace(gold, codes=codes, rows=None, raw=raw)


def is_unlabellable(raw: str) -> bool:
    return status_of_pass(raw) == UNLABELLABLE


def is_skip(raw: str) -> bool:
    return bool(_SKIP.fullmatch(re.sub(r"[\s/?!.,'\u2019()#_\u2013\u2014-]", "", fold(raw))))


def used_labels(task: TaskTable, cells: Sequence[Cell], aliases: Mapping[str, str]) -> Counter[str]:
    """The task's labels and the believable new ones, by the number of items that got each."""
    parser = AnswerParser(task.labels, aliases)
    codes = {raw: parser.match(raw) for raw in {cell.raw for cell in cells}}
    no_class = {raw for raw in codes if is_skip(raw) or is_unlabellable(raw) or raw == MARKED_SKIP}
    unknown = Counter(c.raw for c in cells if codes[c.raw] is None and c.raw not in no_class)
    new = [
        label
        for label in vocabulary.short_answers(unknown, aliases)
        if not task.scale or as_number(label) is not None
    ]
    labels = [*task.labels, *new]
    parser = AnswerParser(labels, aliases)
    codes |= {raw: parser.match(raw) for raw in unknown}
    given = {(labels[k], c.row, c.person) for c in cells if (k := codes[c.raw]) is not None}
    n_people = Counter((label, row) for label, row, _ in given)
    n_items = Counter(label for label, _ in n_people)

    # Two people do not make one slip on the same item.
    vouched = {label for (label, _), n in n_people.items() if n > 1}
    kept = list(task.labels)
    for label in sorted(new, key=lambda label: (-n_items[label], label)):
        is_typo = any(
            n_items[other] > _TYPO_ODDS * n_items[label] and one_slip_apart(label, other)
            for other in kept
        )
        is_short = any(is_initial(label, other) for other in kept)
        # However rare it is: a class that no model gave is what an audit is there to find.
        if not is_short and (label in vouched or not is_typo):
            kept.append(label)
    return +Counter({label: n_items[label] for label in kept})


def is_initial(typed: str, label: str) -> bool:
    return len(typed) == 1 and typed.isalpha() and fold(label).startswith(fold(typed))


def one_slip_apart(first: str, second: str) -> bool:
    """A letter added, changed or swapped. 'A' and 'B', or 'level 1' and 'level 2', are not."""
    first, second = fold(first), fold(second)
    same = [a == b for a, b in zip(first, second, strict=False)]
    at = [*same, False].index(False)
    a, b = first[at:], second[at:]
    is_swap = a[:2] == b[1::-1] and a[2:] == b[2:]
    is_edit = a[1:] in (b, b[1:]) or a == b[1:]
    are_words = (first + second).isalpha()
    return are_words and (is_swap or (is_edit and max(len(first), len(second)) > 2))
