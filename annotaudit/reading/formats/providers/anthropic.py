"""Anthropic Message Batches results, and Claude's batch output on Vertex AI."""

from collections.abc import Iterator
from typing import Any

import polars as pl

from annotaudit.reading.formats.file import File
from annotaudit.reading.formats.providers import batch
from annotaudit.reading.formats.providers.batch import OWN_ID, Reply, Result, UsualLines
from annotaudit.reading.grid import ANNOTATOR, ANSWER, Grid

FORMAT = "Anthropic batch"


def recognises(record: dict[str, Any]) -> bool:
    result = record.get("result")
    kinds = ("succeeded", "errored", "expired", "canceled")
    is_result = isinstance(result, dict) and result.get("type") in kinds
    return "custom_id" in record and (is_result or _is_message(record.get("response")))


def read(file: File, records: Iterator[Any]) -> Grid:
    return batch.read_results(file, FORMAT, records, _result, _usual_lines())


def _is_message(value: Any) -> bool:
    return isinstance(value, dict) and value.get("type") == "message"


def _result(record: dict[str, Any]) -> Result:
    item, result = record.get("custom_id"), record.get("result") or {}
    message = result["message"] if result.get("type") == "succeeded" else record.get("response")
    if not message or not (result or _is_message(message)):
        return Result(item, None, batch.failure(result or record["status"]))
    return Result(item, message.get("model"), from_message(message))


def from_message(message: dict[str, Any]) -> Reply:
    blocks = message.get("content") or []
    calls = [block["input"] for block in blocks if block["type"] == "tool_use"]
    text = "".join(block["text"] for block in blocks if block["type"] == "text")
    return batch.finished(batch.calls_or_text(calls, text), message.get("stop_reason"))


def _usual_lines() -> UsualLines:
    blocks = pl.List(pl.Struct({"type": pl.String, "text": pl.String}))
    message = pl.Struct({"model": pl.String, "stop_reason": pl.String, "content": blocks})
    own = pl.col("result").struct["message"].struct
    first = own["content"].list.first().struct
    is_usual = pl.all_horizontal(
        pl.col("result").struct["type"] == "succeeded",
        own["stop_reason"].is_in(["end_turn", "stop_sequence"]),
        (own["content"].list.len() == 1) & (first["type"] == "text") & (first["text"] != ""),
    )
    schema = {OWN_ID: pl.String, "result": pl.Struct({"type": pl.String, "message": message})}
    columns = {OWN_ID: pl.col(OWN_ID), ANNOTATOR: own["model"], ANSWER: first["text"]}
    return UsualLines(schema, is_usual, columns)
