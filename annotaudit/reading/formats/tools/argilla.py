"""Argilla 2 records, nested or flattened: responses are people's, suggestions are models'."""

from collections.abc import Iterable
from typing import Any

from annotaudit.reading.formats.file import File
from annotaudit.reading.formats.tools.gathering import Gathering, Response, are_choices
from annotaudit.reading.grid import Grid
from annotaudit.table import SKIPPED

FORMAT = "Argilla"


def recognises(record: dict[str, Any]) -> bool:
    is_nested = isinstance(record.get("fields"), dict) and isinstance(record.get("responses"), dict)
    return is_nested or any(
        key.endswith((".responses.users", ".suggestion.agent")) for key in record
    )


def read(file: File, records: Iterable[Any]) -> Grid:
    nested = [record if "fields" in record else _nested(record) for record in records]
    questions = _choice_questions(nested)
    export, n_unsure, n_suggested = Gathering(file, FORMAT, "id"), 0, 0
    for record in nested:
        responses = []
        for question in questions:
            suggestion = (record.get("suggestions") or {}).get(question) or {}
            if suggestion.get("value") is not None:
                agent, answers = suggestion.get("agent"), {question: suggestion["value"]}
                responses.append(Response(agent or "suggestion", "llm", answers, is_partial=True))
            for entry in (record.get("responses") or {}).get(question) or []:
                status = 0 if entry.get("status") in (None, "submitted") else SKIPPED
                person, answers = entry["user_id"], {question: entry.get("value")}
                responses.append(Response(person, "human", answers, status, is_partial=True))
                n_unsure += entry.get("status") is None and record.get("status") == "pending"
                n_suggested += not status and suggestion.get("value") is not None
        own = (record.get("metadata") or {}) | record["fields"] | {"id": record.get("id")}
        export.add(own, responses)
    if n_unsure:
        export.note(
            f"{n_unsure:,} responses are on pending records, and this export does not "
            "say which are drafts or were discarded. They all count. To tell them apart, export "
            "with records.to_list(flatten=True)."
        )
    if n_suggested:
        export.note(
            f"{n_suggested:,} responses are on records with a suggestion. Argilla "
            "shows suggestions to annotators, so unless these were added later, people may agree "
            "with the model more than they would have on their own."
        )
    return export.finish()


def _nested(record: dict[str, Any]) -> dict[str, Any]:
    nested: dict[str, Any] = {"fields": {}, "responses": {}, "suggestions": {}}
    for key, value in record.items():
        question, _, kind = key.rpartition(".")
        if key in ("id", "status", "_server_id"):
            nested[key] = value
        elif kind == "suggestion":
            nested["suggestions"][question] = {"value": value, "agent": record.get(f"{key}.agent")}
        elif kind == "responses" and value:
            statuses = record.get(f"{key}.status") or [None] * len(value)
            entries = zip(value, record[f"{key}.users"], statuses, strict=True)
            nested["responses"][question] = [
                {"value": answer, "user_id": user, "status": own} for answer, user, own in entries
            ]
        elif ".responses" not in key and ".suggestion" not in key:
            nested["fields"][key] = value
    return nested


def _choice_questions(records: list[dict[str, Any]]) -> list[str]:
    """Leave out free text, spans and rankings: the export does not give a question's type."""
    values: dict[str, list[Any]] = {}
    for record in records:
        for question, entries in (record.get("responses") or {}).items():
            values.setdefault(question, []).extend(entry.get("value") for entry in entries or [])
        for question, suggestion in (record.get("suggestions") or {}).items():
            values.setdefault(question, []).append((suggestion or {}).get("value"))
    return [question for question in values if _are_choices(values[question])] or list(values)


def _are_choices(values: list[Any]) -> bool:
    parts = [part for v in values if v is not None for part in (v if isinstance(v, list) else [v])]
    return not any(isinstance(part, dict) for part in parts) and are_choices(list(map(str, parts)))
