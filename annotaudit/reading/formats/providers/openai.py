"""OpenAI Batch output and error files: chat completions, completions and responses."""

from collections.abc import Iterator
from operator import itemgetter
from typing import Any

import polars as pl

from annotaudit.reading.formats.cells import content_text
from annotaudit.reading.formats.file import File
from annotaudit.reading.formats.providers import batch
from annotaudit.reading.formats.providers.batch import OWN_ID, Reply, Result, UsualLines
from annotaudit.reading.grid import ANNOTATOR, ANSWER, TOKENS, Grid
from annotaudit.table import REFUSAL

FORMAT = "OpenAI batch"


def recognises(record: dict[str, Any]) -> bool:
    response = record.get("response")
    has_body = isinstance(response, dict) and ("body" in response or "status_code" in response)
    is_failure = "response" in record and response is None and isinstance(record.get("error"), dict)
    return "custom_id" in record and (has_body or is_failure or _is_request(record))


def read(file: File, records: Iterator[Any]) -> Grid:
    return batch.read_results(file, FORMAT, records, _result, _usual_lines())


def _is_request(record: dict[str, Any]) -> bool:
    return "response" not in record and ({"url", "body"} <= record.keys() or "params" in record)


def _result(record: dict[str, Any]) -> Result | None:
    if _is_request(record):
        return None
    item, response = record.get("custom_id"), record.get("response") or {}
    body = response.get("body") or {}
    if isinstance(body, str):
        return Result(item, None, batch.failure(body))
    status = response.get("status_code", 200)
    error = record.get("error") or body.get("error")
    if error or status not in (200, "200") or not (body.get("choices") or "output" in body):
        return Result(item, body.get("model"), batch.failure(error or f"HTTP {status}"))
    return Result(item, body.get("model"), from_body(body))


def from_body(body: dict[str, Any]) -> Reply:
    if "choices" in body:
        return batch.of_all_choices(list(map(_from_choice, body["choices"])))
    return _from_output(body)


def _from_choice(choice: dict[str, Any]) -> Reply:
    message, logprobs = choice.get("message") or {}, choice.get("logprobs") or {}
    if message.get("refusal"):
        return Reply(message["refusal"], REFUSAL)
    calls = [call.get("function") or call["custom"] for call in message.get("tool_calls") or []]
    calls += filter(None, [message.get("function_call")])
    text = _calls_or_text(calls, content_text(message.get("content") or choice.get("text")))
    tokens = _tokens(logprobs.get("content"))
    if logprobs.get("tokens") and logprobs.get("top_logprobs"):  # the older completions shape
        pairs = zip(logprobs["tokens"], logprobs["top_logprobs"], strict=False)
        tokens = [batch.token((own, None), (top or {}).items()) for own, top in pairs]
    return batch.finished(text, choice.get("finish_reason"), tokens)


def _from_output(body: dict[str, Any]) -> Reply:
    output = body["output"] or []
    messages = [e for e in output if e.get("type") == "message" and e.get("phase") != "commentary"]
    parts = [part for message in messages for part in message["content"]]
    if refusal := " ".join(part["refusal"] for part in parts if part.get("type") == "refusal"):
        return Reply(refusal, REFUSAL)
    texts = [part for part in parts if part.get("type") == "output_text"]
    calls = [e for e in output if e.get("type") in ("function_call", "custom_tool_call")]
    text = _calls_or_text(calls, "\n".join(part["text"] for part in texts))
    stop = (body.get("incomplete_details") or {}).get("reason")
    return batch.finished(text, stop, _tokens(texts[0].get("logprobs") if texts else None))


def _calls_or_text(calls: list[Any], text: str) -> str:
    return batch.calls_or_text(
        [c["arguments" if "arguments" in c else "input"] for c in calls], text
    )


def _tokens(entries: list[Any] | None) -> list[Any]:
    pair = itemgetter("token", "logprob")
    return [batch.token(pair(e), map(pair, e.get("top_logprobs") or [])) for e in entries or []]


def _usual_lines() -> UsualLines:
    message = dict.fromkeys(("content", "refusal", "tool_calls", "function_call"), pl.String)
    choice: dict[str, Any] = {
        "message": pl.Struct(message),
        "finish_reason": pl.String,
        "logprobs": pl.Struct({"content": batch.tokens_type(pl.String)}),
    }
    body = pl.Struct(
        {"model": pl.String, "error": pl.String, "choices": pl.List(pl.Struct(choice))}
    )
    response = pl.Struct({"status_code": pl.String, "body": body})
    own = pl.col("response").struct["body"].struct
    first = own["choices"].list.first().struct
    said, stop = first["message"].struct, first["finish_reason"]
    is_usual = pl.all_horizontal(
        pl.col("response").struct["status_code"] == "200",
        pl.coalesce("error", own["error"], said["refusal"], said["function_call"]).is_null(),
        said["tool_calls"].fill_null("[]") == "[]",
        own["choices"].list.len() == 1,
        (stop == "stop") | ((stop == "length") & said["content"].str.contains(r"^\s*\S+$")),
        (said["content"] != "") & ~said["content"].str.starts_with("[{"),  # a list of parts
    )
    columns = {OWN_ID: pl.col(OWN_ID), ANNOTATOR: own["model"], ANSWER: said["content"]}
    schema = {OWN_ID: pl.String, "error": pl.String, "response": response}
    return UsualLines(schema, is_usual, columns | {TOKENS: first["logprobs"].struct["content"]})
