"""Amazon Mechanical Turk batch results."""

import json
import re
from collections import defaultdict
from typing import Any

from annotaudit.errors import AnnotauditError
from annotaudit.reading.formats.cells import cell_text
from annotaudit.reading.formats.records import flat
from annotaudit.reading.formats.tools.gathering import Gathering, Response, are_choices
from annotaudit.reading.grid import Grid
from annotaudit.reading.names import describes_an_answer
from annotaudit.spelling import fold
from annotaudit.table import SKIPPED

_NUMBERED = re.compile(r"(.*?)[_.-]?([0-9]+)((?:\..*)?)")
_OWN_COLUMNS = ("HITId", "WorkerId", "AssignmentStatus", "Reject", "Answer.taskAnswers")


def recognises(grid: Grid) -> bool:
    has_answers = any(name.lower().startswith("answer.") for name in grid.columns)
    return has_answers and grid.find("WorkerId") is not None


def read(grid: Grid) -> Grid:
    prefixed = [name for name in grid.columns if name.lower().startswith(("input.", "answer."))]
    grid.respell(name[: name.index(".")].title() + name[name.index(".") :] for name in prefixed)
    grid.respell(_OWN_COLUMNS)
    rows = grid.frame.to_dicts()
    slots = _slots(grid.columns)
    entries = []
    for row in rows:
        inputs = _by_slot(_fields(row, "Input."), slots)
        answers = _by_slot(_answers(grid, row), slots)
        for slot in slots or [""]:
            if not slot or any(inputs[slot].values()):  # the last HIT may be partly filled
                given = _choices(answers[slot])
                entries.append((row, slot, inputs[""] | inputs[slot], given))
    questions = _questions([given for *_, given in entries])
    if not questions:
        raise AnnotauditError(
            f"{grid.name} is an MTurk batch, but none of its Answer columns holds labels."
        )
    export = Gathering(grid, "MTurk")
    for row, slot, own, given in entries:
        is_rejected = fold(row.get("AssignmentStatus") or "") == "rejected" or row.get("Reject")
        status = SKIPPED if is_rejected else 0
        response = Response(row["WorkerId"], "human", {q: given.get(q) for q in questions}, status)
        export.add(own, [response], row.get("HITId") and row["HITId"] + (slot and f"-{slot}"))
    return export.finish()


def _fields(row: dict[str, Any], prefix: str) -> dict[str, Any]:
    return {
        name.removeprefix(prefix): cell for name, cell in row.items() if name.startswith(prefix)
    }


def _answers(grid: Grid, row: dict[str, Any]) -> dict[str, Any]:
    answers = _fields(row, "Answer.")
    if packed := answers.pop("taskAnswers", None):
        try:
            forms = json.loads(packed)
            for form in forms if isinstance(forms, list) else [forms]:
                answers |= flat(form)
        except (ValueError, AttributeError, RecursionError):
            raise AnnotauditError(
                f"{grid.name}: Answer.taskAnswers of assignment {row.get('AssignmentId')} is not "
                "the JSON that MTurk writes. Download the results again."
            ) from None
    return answers


def _slots(columns: list[str]) -> list[str]:
    """The numbers of a HIT's items, as in Input.text_1 with Answer.label_1."""

    def numbers(prefix: str) -> set[str]:
        matches = (_NUMBERED.fullmatch(name) for name in columns if name.startswith(prefix))
        return {match[2] for match in matches if match}

    slots = numbers("Input.")
    # text_1 and text_2 with one answer are a pair to compare, not two items.
    ids = [name for name in columns if re.fullmatch(r"Input\..*id[_.-]?[0-9]+", name, re.I)]
    is_packed = len(ids) > 1 and "Answer.taskAnswers" in columns
    is_answered_apiece = slots <= numbers("Answer.") or is_packed
    return sorted(slots, key=int) if len(slots) > 1 and is_answered_apiece else []


def _by_slot(fields: dict[str, Any], slots: list[str]) -> dict[str, dict[str, Any]]:
    grouped: dict[str, dict[str, Any]] = defaultdict(dict)
    for name, cell in fields.items():
        match = _NUMBERED.fullmatch(name)
        if match and match[2] in slots:
            grouped[match[2]][match[1] + match[3]] = cell
        else:
            grouped[""][name] = cell
    return grouped


def _choices(fields: dict[str, Any]) -> dict[str, Any]:
    """Radio buttons and check boxes come as a true or false field per option."""
    answers: dict[str, Any] = {}
    for name, cell in fields.items():
        question, _, option = name.partition(".")
        if option in ("", "label", "labels"):
            answers[question] = cell
        elif str(cell).lower() in ("true", "false"):
            ticked = answers.get(question)
            ticked = ticked if isinstance(ticked, list) else []
            answers[question] = [*ticked, option] if str(cell).lower() == "true" else ticked
        elif cell is not None:
            answers[name] = cell
    return answers


def _questions(answers: list[dict[str, Any]]) -> list[str]:
    """Leave out feedback boxes and the like."""
    texts: dict[str, list[str]] = defaultdict(list)
    for given in answers:
        for question, answer in given.items():
            if text := cell_text(answer):
                texts[question].append(text)
    return [q for q, cells in texts.items() if not describes_an_answer(q) and are_choices(cells)]
