"""Keep the data's own words out of a result that is to be published.

A stray reply, or a note typed in place of a label, can become a class. It is still counted, so
the verdict is the same as with examples, but under a name that says nothing. So is a rare value
of a --by column.
"""

import re
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any

from annotaudit.errors import listed
from annotaudit.report.privacy import BY_SECTIONS
from annotaudit.schema.base import Finding, Section
from annotaudit.schema.diagnosis import DiagnosisRow
from annotaudit.schema.measures import BLANK, OTHERS
from annotaudit.schema.recovery import Recovery, RerunAdvice
from annotaudit.schema.result import StoredResult, Task
from annotaudit.spelling import fold
from annotaudit.study import Study
from annotaudit.study.study import for_task

FEWEST_ITEMS = 5
_STAND_IN = "(rare value {})"
_A_STAND_IN = re.compile(r"\(rare value \d+\)$")
_BY_LABEL = {"confusion", "shares", "corrected_shares", "offsets", "label_words"}
_LABELS = {
    "label",
    "labels",
    "original_label",
    "fallback",
    "worst_label",
    "hardest_label",
    "positive",
    "left_out",
    *_BY_LABEL,
}
# Names that only hold a rare value, as 'not spam' holds 'not', stay as they are.
_NAMES = {"name", "task", "annotator", "train_on", "column", *_LABELS}
_PLAIN = re.compile(r"[A-Za-z]{1,7}|[-+\d.,]+|.{1,3}")
_OPENS, _CLOSES = re.compile(r"(?<!\w)'"), re.compile(r"'(?!\w)")


def stand_ins(result: StoredResult) -> dict[str, dict[str, str]]:
    """By task, a name for each rare value that nobody declared."""
    study, names = Study(**result.provenance.study), dict[str, str]()
    found = {task.name: [*_rare_values(task, study)] for task in result.tasks}
    for value in (value for values in found.values() for value in values):
        names.setdefault(value, _STAND_IN.format(len(names) + 1))
    return {task: {value: names[value] for value in values} for task, values in found.items()}


def _rare_values(task: Task, study: Study) -> Iterator[str]:
    declared = [*for_task(study, task.name).labels, *study.fallback]
    declared += [one.fallback for one in study.tasks if one.fallback]
    declared += [alias.rpartition("=")[2] for alias in study.alias]
    # The result does not say which items these are, so the largest count is the sure one.
    counts = {one.label: one.n_reference for one in task.classes}
    for cell in (cell for one in task.annotators for cell in one.classes):
        counts[cell.label] = max(counts[cell.label], cell.n_labelled)
    if study.multi_label:  # each value is a task, named after it and any task that it came from
        value = task.name.split(": ", 1)[-1] if study.task or study.columns else task.name
        declared += [label for one in study.tasks for label in one.labels]
        counts = {value: counts.get("yes", 0)}
    known = set(map(fold, declared))
    for value, n_items in counts.items():
        if n_items < FEWEST_ITEMS and fold(value) not in known and not _A_STAND_IN.search(value):
            yield value


def without_private_values(result: StoredResult) -> StoredResult:
    """For a result that has lost its examples already."""
    by_task = stand_ins(result)
    every = {value: name for names in by_task.values() for value, name in names.items()}
    are_tasks = bool(result.provenance.study.get("multi_label"))

    def masked(section: Any, task: str) -> Any:
        names = by_task.get(task)
        return _mapped(section, "", _masker(names, are_tasks)) if names else section

    leads = [one.closer for task in result.tasks for one in task.recoveries if one.closer]
    tasks = tuple(masked(task, task.name) for task in result.tasks)
    mask = _masker(every, are_tasks)
    runs = tuple(masked(run, run.task) for run in result.provenance.runs)
    known = {*_strings(result.provenance.study), *map(str, result.provenance.inputs)}
    for task in tasks:
        known |= {task.name, *task.labels, *(one.name for one in task.annotators)}
    notes = tuple(_unquoted(mask("note", note), known) for note in result.provenance.notes)
    findings = tuple(_without_answers(masked(one, one.task), known) for one in result.findings)
    provenance = result.provenance.model_copy(update={"notes": notes, "runs": runs})
    kept = {
        "tasks": _without_rare_slices(tasks, len(every)),
        "findings": findings,
        "provenance": provenance,
    }
    return _without_leads(result.model_copy(update=kept), leads)


def _without_rare_slices(tasks: tuple[Task, ...], n_taken: int) -> tuple[Task, ...]:
    """A column of titles or names has a slice for each item."""
    numbers: dict[tuple[str, str], int] = {}

    def masked(task: Task) -> Task:
        rare = {
            key: _STAND_IN.format(numbers.setdefault(key, n_taken + len(numbers) + 1))
            for one in task.slices
            if one.n_items < FEWEST_ITEMS
            and one.value not in (BLANK, OTHERS)
            and not _A_STAND_IN.search(one.value)
            and (key := (one.column, one.value))
        }

        def renamed(one: Any) -> Any:
            own = ((field, text) for field, text in one if field in ("value", "other"))
            return one.model_copy(update={f: rare.get((one.column, v), v) for f, v in own})

        return task.model_copy(
            update={name: (*map(renamed, getattr(task, name)),) for name in BY_SECTIONS}
        )

    return tuple(map(masked, tasks))


def _masker(names: Mapping[str, str], are_tasks: bool) -> Callable[[str, str], str]:
    """From a field's name and its text, the text with stand-ins."""

    def mask(field: str, text: str) -> str:
        for value, name in sorted(names.items(), key=lambda pair: -len(pair[0])):
            if field in ("name", "task") and are_tasks:
                text = re.sub(f"(^|(?<=: )){re.escape(value)}$", name, text)
            elif text == value:
                is_slice = field in ("value", "other") and len(value) > 2
                return name if field in _LABELS or is_slice else text
            elif value[:50] in text and field not in _NAMES and " " in text:
                text = text.replace(listed([value]), f"'{name}'").replace(f"'{value}'", f"'{name}'")
                # Outside quotes, 'none' or '5' is a word or a count of the sentence itself.
                before = (
                    r"(?:(?<=--missing )|(?<=-word ))" if _PLAIN.fullmatch(value) else r"(?<!\w)"
                )
                text = re.sub(rf"{before}{re.escape(value)}(?!\w)", name, text)
        return text

    return mask


def _mapped(value: Any, field: str, mask: Callable[[str, str], str]) -> Any:
    if isinstance(value, DiagnosisRow):  # some experiments have a row for each label
        value = value.model_copy(update={"name": mask("label", mask("message", value.name))})
    if isinstance(value, Section):
        return value.model_copy(update={name: _mapped(one, name, mask) for name, one in value})
    if isinstance(value, tuple):
        return tuple(_mapped(one, field, mask) for one in value)
    if isinstance(value, dict):
        return {mask(field, key): _mapped(one, field, mask) for key, one in value.items()}
    return mask(field, value) if isinstance(value, str) else value


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list | tuple):
        for one in value.values() if isinstance(value, dict) else value:
            yield from _strings(one)


def _without_answers(finding: Finding, known: Collection[str]) -> Finding:
    """It quotes answers, and stored results do not list them."""
    if finding.id != "label-mismatch":
        return finding
    step = finding.next_step and _unquoted(finding.next_step, known)
    message = _unquoted(finding.message, known)
    return finding.model_copy(update={"message": message, "next_step": step})


def _unquoted(text: str, known: Collection[str]) -> str:
    """Without all from the first to the last quotation that is not one of the result's names.

    A quoted cell may hold quotes of its own, so nothing between those two is sure to be ours.
    """
    blanked = text
    for name in (listed([name]) for name in ("…", *known) if name[:50] in text):
        blanked = re.sub(rf"(?<!\w){re.escape(name)}(?!\w)", " " * len(name), blanked)
    opening, closings = _OPENS.search(blanked), [*_CLOSES.finditer(blanked)]
    if opening is None:
        return text
    rest = text[closings[-1].end() :] if closings and closings[-1].start() > opening.start() else ""
    rest = re.sub(r"(--missing|--alias) (?!RAW=)\S+", r"\1 …", rest)
    return f"{text[: opening.start()]}'…'{rest}"


def _without_leads(result: StoredResult, closers: list[RerunAdvice]) -> StoredResult:
    """The words with which a model's replies open are part of its raw answers."""
    advice = {one.advice for one in closers if one.flags[0] == "--answer-prefix"}
    if not advice:
        return result
    blank = RerunAdvice(
        flags=("--answer-prefix", "OPENING"),
        advice="The stored replies open alike, so rerun with those words as --answer-prefix.",
    )

    def mask(_: str, text: str) -> str:
        for one in advice:
            text = text.replace(one, blank.advice)
        return text

    def hidden(one: Recovery) -> Recovery:
        is_lead = one.closer and one.closer.flags[0] == blank.flags[0]
        return one.model_copy(update={"closer": blank}) if is_lead else one

    tasks = (
        t.model_copy(update={"recoveries": (*map(hidden, t.recoveries),)}) for t in result.tasks
    )
    return _mapped(result.model_copy(update={"tasks": tuple(tasks)}), "", mask)
