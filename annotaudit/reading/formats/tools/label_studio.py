"""Label Studio's JSON export: annotations are people's, predictions are models'."""

from collections.abc import Iterable
from typing import Any

from annotaudit.reading.formats.file import File
from annotaudit.reading.formats.tools.gathering import Gathering, Response
from annotaudit.reading.formats.tools.label_studio_csv import CHOICE_KINDS, choices_in
from annotaudit.reading.grid import Grid
from annotaudit.table import SKIPPED

FORMAT = "Label Studio JSON"
_GOLD = "ground truth"
_LEAST_GOLD_SHARE = 0.25
_LISTS = ("annotations", "completions", "predictions")


def recognises(record: dict[str, Any]) -> bool:
    has_lists = any(isinstance(record.get(key), list) for key in _LISTS)
    return has_lists and isinstance(record.get("data"), dict)


def read(file: File, tasks: Iterable[Any]) -> Grid:
    export, n_absent, tasks = Gathering(file, FORMAT), 0, list(tasks)
    done = [task.get("annotations") or task.get("completions") or [] for task in tasks]
    reviewed = [[e for e in own if e.get("ground_truth") and not _is_skipped(e)] for own in done]
    n_reviewed, n_done = sum(map(bool, reviewed)), sum(map(bool, done))
    # Gold labels alone are the reference, and a few of them would put all the others out of use.
    is_gold = n_reviewed >= _LEAST_GOLD_SHARE * n_done
    for task, annotations, truths in zip(tasks, done, reviewed, strict=True):
        predictions = [entry for entry in task.get("predictions") or [] if isinstance(entry, dict)]
        n_absent += len(task.get("predictions") or []) - len(predictions)
        responses = [*map(_annotation, annotations), *map(_prediction, predictions)]
        if is_gold:
            responses += [Response(_GOLD, "gold", _answers(e), when=_time(e)) for e in truths]
        for response in responses[: len(annotations)] if truths and not is_gold else ():
            if response.answers != _answers(truths[-1]):
                response.status = SKIPPED
        export.add(task["data"], responses, task.get("id"))
        export.grid.n_prefilled += sum(map(_is_prefilled, annotations))
    if n_reviewed:
        use = "settle those tasks: answers that differ are skipped"
        export.note(
            f"{n_reviewed:,} of {n_done:,} annotated tasks have an annotation marked as ground "
            f"truth. These {'are the gold labels' if is_gold else use}."
        )
    if n_absent:
        export.grid.notes.append(
            f"{file.name} lists {n_absent:,} predictions by number only, so the models' labels "
            "are not in this file. Pass the models' own output beside it."
        )
    return export.finish()


def _annotation(entry: dict[str, Any]) -> Response:
    person = entry.get("completed_by")
    if isinstance(person, dict):
        person = person.get("email") or person.get("id")
    status = SKIPPED if _is_skipped(entry) else 0
    if person is None:  # two annotations of a task may be two people's, so both count
        return Response("annotator", "human", _answers(entry), status)
    return Response(person, "human", _answers(entry), status, _time(entry))


def _prediction(entry: dict[str, Any]) -> Response:
    answers = _answers(entry)
    model = entry.get("model_version") or "prediction"
    return Response(model, "llm", answers, when=_time(entry), is_partial=bool(answers))


def _answers(entry: dict[str, Any]) -> dict[str, Any]:
    answers = {}
    for result in entry.get("result") or []:
        value = result.get("value") or {}
        is_about_a_region = "start" in value or "x" in value
        if value.keys() & CHOICE_KINDS and not is_about_a_region:
            answers[result.get("from_name") or ""] = choices_in(value)
    return answers


def _is_skipped(entry: dict[str, Any]) -> bool:
    return bool(entry.get("was_cancelled") or entry.get("skipped"))


def _is_prefilled(entry: dict[str, Any]) -> bool:
    origins = [str(result.get("origin")) for result in entry.get("result") or []]
    started = entry.get("parent_prediction") or any(o.startswith("prediction") for o in origins)
    return bool(started) and not _is_skipped(entry)


def _time(entry: dict[str, Any]) -> str:
    return f"{entry.get('updated_at') or entry.get('created_at') or ''} {entry.get('id')!s:>12}"
