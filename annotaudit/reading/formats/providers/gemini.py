"""Gemini batch output, from the Gemini API, its SDKs' dumps and Vertex AI."""

from collections.abc import Iterator
from typing import Any

import polars as pl
from pydantic.alias_generators import to_snake

from annotaudit.reading.formats.cells import content_text
from annotaudit.reading.formats.file import File
from annotaudit.reading.formats.providers import batch
from annotaudit.reading.formats.providers.batch import OWN_ID, Reply, Result, UsualLines
from annotaudit.reading.grid import ANNOTATOR, ANSWER, Grid
from annotaudit.reading.names import id_rank, likeliest
from annotaudit.table import ERROR, REFUSAL

FORMAT = "Gemini batch"


def recognises(record: dict[str, Any]) -> bool:
    response = record.get("response")
    if isinstance(response, dict) and response:
        return any(_get(response, key) for key in ("candidates", "promptFeedback", "modelVersion"))
    is_failure = isinstance(record.get("error") or record.get("status"), dict)
    return (is_failure and "key" in record) or {"request", "status"} <= record.keys()


def read(file: File, records: Iterator[Any]) -> Grid:
    return batch.read_results(file, FORMAT, records, _result, _usual_lines())


def _get(fields: dict[str, Any] | None, key: str) -> Any:
    """The SDKs write snake_case where the service writes camelCase."""
    return None if not fields else fields[key] if key in fields else fields.get(to_snake(key))


def _item(record: dict[str, Any]) -> Any:
    # Vertex AI has no key of its own: it hands back whatever came with the request.
    for fields in (record, record.get("metadata"), _get(record.get("request"), "labels")):
        if fields and (key := "key" if "key" in fields else likeliest(fields, id_rank)):
            return fields[key]
    return None


def _result(record: dict[str, Any]) -> Result:
    response, contents = record.get("response") or {}, _get(record.get("request"), "contents")
    if blocked := _get(_get(response, "promptFeedback"), "blockReason"):
        reply = Reply(blocked, REFUSAL)
    elif candidates := response.get("candidates"):
        reply = batch.of_all_choices(list(map(_from_candidate, candidates)))
    else:
        reply = batch.failure(record.get("error") or response.get("error") or record.get("status"))
    asked = contents[-1].get("parts") if isinstance(contents, list) and contents else None
    return Result(_item(record), _get(response, "modelVersion"), reply, content_text(asked))


def _from_candidate(candidate: dict[str, Any]) -> Reply:
    stop = str(_get(candidate, "finishReason") or "STOP").rpartition(".")[2]
    parts = [p for p in _get(candidate.get("content"), "parts") or [] if not p.get("thought")]
    calls = [call.get("args") for part in parts if (call := _get(part, "functionCall"))]
    text = batch.calls_or_text(calls, content_text(parts))
    reply = batch.finished(text, stop, _tokens(_get(candidate, "logprobsResult")))
    return reply if reply.status or text.strip() or stop == "STOP" else Reply(stop, ERROR)


def _tokens(result: dict[str, Any] | None) -> list[dict[str, Any]]:
    def pair(entry: dict[str, Any]) -> tuple[Any, Any]:
        # Protocol buffers leave out a value of 0, which here means certainty.
        return entry.get("token") or "", _get(entry, "logProbability") or 0.0

    chosen, tops = _get(result, "chosenCandidates") or [], _get(result, "topCandidates") or []
    return [
        batch.token(pair(own), map(pair, top.get("candidates") or []))
        for own, top in zip(chosen, tops or [{}] * len(chosen), strict=False)
    ]


def _usual_lines() -> UsualLines:
    part = pl.Struct(dict.fromkeys(("text", "thought", "functionCall"), pl.String))
    candidate: dict[str, Any] = {
        "content": pl.Struct({"parts": pl.List(part)}),
        "finishReason": pl.String,
        "logprobsResult": pl.Struct({"chosenCandidates": pl.String}),
    }
    response = pl.Struct({"modelVersion": pl.String, "candidates": pl.List(pl.Struct(candidate))})
    own = pl.col("response").struct
    first = own["candidates"].list.first().struct
    parts = first["content"].struct["parts"].list
    said = parts.first().struct
    is_usual = pl.all_horizontal(
        pl.col("key").is_not_null() & (first["finishReason"] == "STOP") & (said["text"] != ""),
        (own["candidates"].list.len() == 1) & (parts.len() == 1),
        said["thought"].is_null() & said["functionCall"].is_null(),
        first["logprobsResult"].is_null(),
    )
    columns = {OWN_ID: pl.col("key"), ANNOTATOR: own["modelVersion"], ANSWER: said["text"]}
    return UsualLines({"key": pl.String, "response": response}, is_usual, columns)
