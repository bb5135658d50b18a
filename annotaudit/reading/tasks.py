"""From a task's runs to its table."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from annotaudit.errors import AnnotauditError, listed
from annotaudit.reading.answers import AnswerParser
from annotaudit.reading.answers.extraction import Extraction, extraction_for
from annotaudit.reading.columns.layout import Layout
from annotaudit.reading.grid import file_names
from annotaudit.reading.labels import mismatch, multi_label, vocabulary
from annotaudit.reading.labels.locating import extractions
from annotaudit.reading.labels.no_label import passes
from annotaudit.reading.labels.order import in_role_order
from annotaudit.reading.labels.replies import prepared
from annotaudit.reading.labels.unread import unread_note
from annotaudit.reading.labels.vocabulary import Vocabulary, of_task
from annotaudit.reading.rows.item_columns import ItemColumns
from annotaudit.reading.rows.joining import Join
from annotaudit.reading.rows.merging import Ledger, Merger
from annotaudit.reading.rows.runs import Run, TaskRuns
from annotaudit.reading.rows.tally import Tally, code_run, each_run, tally
from annotaudit.reading.scores import stated
from annotaudit.reading.scores.own import OwnScores
from annotaudit.schema.base import Finding
from annotaudit.spelling import as_number, in_order
from annotaudit.stats.arrays import Ints
from annotaudit.study import Study
from annotaudit.study.study import for_task
from annotaudit.table import MISSING, UNLABELLABLE, UNNAMED_TASK, Answers, TaskTable, group_codes

_ENOUGH_FOR_EVERY_CLASS = 10


@dataclass
class TaskBuilder:
    layouts: list[Layout]
    joined: Join
    study: Study
    aliases: Mapping[str, str]
    ledger: Ledger
    columns: ItemColumns
    notes: list[str] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    unread: list[str] = field(default_factory=list)
    """Notes that quote answers. Models quote their items, so no result may keep these."""

    def __post_init__(self) -> None:
        self.scores = OwnScores(self.study, self.aliases, self.notes)

    def build(self, name: str, task: TaskRuns, scored: Sequence[str]) -> Iterator[TaskTable]:
        """One table, or one per label of a multi-label task. `scored` are a score file's labels."""
        members = task.members(self.joined)
        merger = Merger(self.layouts, self.joined, self.ledger, members)
        items = self.columns.of(members, task.rows)
        groups = group_codes(items, self.study.group) if self.study.group else None
        table = TaskTable(name, (), items, (), self.columns.text, groups=groups)
        by_llm, parser = extractions(name, task.runs, merger, self.study, self.aliases, self.notes)
        plain, early = extraction_for(self.study, name), None if self.study.multi_label else parser
        runs = [prepared(run, by_llm.get(run.annotator, plain), early) for run in task.runs]
        counted = tally(runs)
        passed = self._passes(name, counted, scored)
        if self.study.multi_label:
            for own_name, codes, inference in self._yes_no_tasks(name, counted, passed):
                answers = _annotators(runs, counted.lookup(codes, 2), merger)
                own = replace(table, name=own_name, labels=multi_label.LABELS, inference=inference)
                yield self._finished(replace(own, annotators=answers))
            return
        known = self._vocabulary(name, counted, scored, passed)
        known.codes.update(passed)
        self.findings += mismatch.find_mismatch(name, counted, known, self.aliases)
        lookup = counted.lookup([known.codes[text] for text in counted.texts], len(known.labels))
        table = replace(
            table,
            labels=known.labels,
            annotators=_annotators(runs, lookup, merger),
            scale=self._scale(name, known.labels),
            inference=mismatch.model_only_finding(name, known),
        )
        self.unread += unread_note(name, table.annotators, known.parser, self.study)
        llms = table.with_role("llm")
        found = (self.scores.of(table, own, runs, merger, by_llm[own.name]) for own in llms)
        yield self._finished(replace(table, scores=tuple(filter(None, found))))

    def _passes(self, name: str, counted: Tally, scored: Sequence[str]) -> dict[str, int]:
        declared = for_task(self.study, name).labels
        labels = [*declared, *scored, *self.aliases, *self.aliases.values()]
        found = passes(counted.pooled("human", "gold"), counted.given("llm"), labels)
        if found and not declared:
            words = listed(sorted(found))
            self.notes.append(f"Read people's {words} as no label. Declare a class with --labels.")
        return found

    def _finished(self, table: TaskTable) -> TaskTable:
        """With the items that people found no label for, and each model's runs as one."""
        table = replace(table, unlabellable=_unlabellable(table))
        if not self.study.runs:
            return table
        annotators, scores = stated.with_runs_joined(
            table.annotators, self.study, table.n_items, table.labels
        )
        kept = [own for own in table.scores if any(a.name == own.annotator for a in annotators)]
        scores = sorted([*kept, *scores], key=lambda own: own.annotator)
        return replace(table, annotators=in_role_order(annotators), scores=tuple(scores))

    def _vocabulary(
        self, name: str, counted: Tally, scored: Sequence[str], passed: dict[str, int]
    ) -> Vocabulary:
        labels, extraction = for_task(self.study, name).labels, extraction_for(self.study, name)
        self._refuse_text(name, counted, labels)
        if labels:
            return vocabulary.declared(labels, counted.texts, self.aliases, extraction)
        human, given = counted.pooled("human", "gold"), counted.given("llm")
        for text in passed:
            del human[text]
        reference = in_order(vocabulary.reference_labels(name, human, self.aliases))
        parser = AnswerParser(reference, self.aliases, name, extraction)
        if human:
            self._refuse_text(name, counted, reference)
            files = self._files(counted.runs)
            self.notes += mismatch.check_missing_codes(files, name, human, given, parser)
        llm: Counter[str] = Counter()
        is_complete = len(reference) > 1 and human.total() >= _ENOUGH_FOR_EVERY_CLASS
        for own in given:
            # With no label in common, an LLM has other words for the labels, not more classes.
            codes = map(parser.parse_extracted, own)
            is_apart = is_complete and len(own) > 1 and all(code < 0 for code in codes)
            llm.update(dict.fromkeys(own, 0) if is_apart else own)
        known = vocabulary.inferred(name, human, llm, self.aliases, extraction, scored)
        self._announce(name, counted.runs, known)
        self.notes += vocabulary.doubts(known.labels)
        return known

    def _yes_no_tasks(
        self, name: str, counted: Tally, passed: dict[str, int]
    ) -> Iterator[tuple[str, list[int], Finding | None]]:
        labels = for_task(self.study, name).labels
        self._refuse_text(name, counted, labels)
        extraction, mark = Extraction(name), self.study.multi_label or ""
        cells = {text: multi_label.split_cell(text, mark, name) for text in counted.texts} | passed
        human = multi_label.count_parts(counted.pooled("human", "gold"), cells, is_model=False)
        llm = multi_label.count_parts(counted.pooled("llm"), cells, is_model=True)
        if labels:
            known = vocabulary.declared(labels, list(human + llm), self.aliases, extraction)
        else:
            known = vocabulary.inferred(name, human, llm, self.aliases, extraction)
            self._announce(name, counted.runs, known)
        sets = [multi_label.yes_or_no(cells[text], known) for text in counted.texts]
        for code, label in enumerate(known.labels):
            own_name = label if name == UNNAMED_TASK else f"{name}: {label}"
            inference = mismatch.model_only_finding(own_name, known)
            codes = multi_label.codes_for(code, sets)
            yield own_name, codes, inference if label in known.model_only else None

    def _files(self, runs: list[Run]) -> str:
        return file_names(self.layouts[run.grid].grid for run in runs)

    def _refuse_text(self, name: str, counted: Tally, labels: Sequence[str]) -> None:
        parser = AnswerParser(labels, self.aliases, name)
        mismatch.refuse_text_columns(counted, self.layouts, parser, self.study.multi_label)

    def _announce(self, name: str, runs: list[Run], known: Vocabulary) -> None:
        what, files = f"the labels{of_task(name)}", self._files(runs)
        who = listed(dict.fromkeys(run.annotator for run in runs), 5)
        n_answers, n_labels = sum(run.raw.count() for run in runs), len(known.labels)
        if not runs and not n_labels:
            raise AnnotauditError(
                f"Cannot infer {what}, as there is no annotator. Declare them, as in "
                "--labels yes,no."
            )
        is_a_lone_llm = len(runs) == 1 and runs[0].role == "llm"
        if not n_labels or (is_a_lone_llm and n_labels > max(50, 0.8 * n_answers)):
            raise AnnotauditError(
                f"Cannot infer {what}: in {files}, column {who} looks like text, ids, "
                "blanks or failed requests, not labels. Pass items' text with --text. If these "
                "are answers, declare the labels, as in --labels yes,no, or say where they are "
                "with --answer-field or --answer-pattern."
            )
        self.notes.append(f"Inferred {what}: {listed(known.labels)}.")

    def _scale(self, name: str, labels: tuple[str, ...]) -> tuple[float, ...] | None:
        settings = for_task(self.study, name)
        if not settings.ordinal:
            return None
        if settings.labels:
            return tuple(map(float, range(len(labels))))
        numbers = tuple(number for label in labels if (number := as_number(label)) is not None)
        if len(numbers) < len(labels):
            raise AnnotauditError(
                f"--ordinal needs an order for the labels {listed(labels)} of task '{name}', and "
                "they are not all numbers. List them from lowest to highest, as in "
                "--labels low,medium,high."
            )
        return numbers


def _unlabellable(table: TaskTable) -> Ints | None:
    """The items that somebody called so, and nobody gave a label."""
    people = [one for one in table.annotators if one.role != "llm"]
    if not any(UNLABELLABLE in one.codes for one in people):
        return None
    is_said, is_labelled = np.zeros((2, table.n_items), bool)
    for codes in (one.dense(table.n_items) for one in people):
        is_said |= codes == UNLABELLABLE
        is_labelled |= codes >= 0
    return np.flatnonzero(is_said & ~is_labelled)


def _annotators(runs: list[Run], lookup: Ints, merger: Merger) -> tuple[Answers, ...]:
    by_name: dict[str, list[tuple[Run, Ints]]] = {}
    for run, codes in zip(runs, each_run(partial(code_run, lookup=lookup), runs), strict=True):
        by_name.setdefault(run.annotator, []).append((run, codes))
    merged = [merger.merge(*map(list, zip(*own, strict=True))) for own in by_name.values()]
    # A blank column would have no rows in long layout, and layout must not change a result.
    return in_role_order([answers for answers in merged if (answers.codes != MISSING).any()])
