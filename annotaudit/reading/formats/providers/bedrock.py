"""Amazon Bedrock batch output: a Converse body, or the model's own."""

from collections.abc import Iterator
from typing import Any

from annotaudit.reading.formats.cells import content_text
from annotaudit.reading.formats.file import File
from annotaudit.reading.formats.providers import anthropic, batch, openai
from annotaudit.reading.formats.providers.batch import Reply, Result
from annotaudit.reading.grid import Grid

FORMAT = "Bedrock batch"
_STOP_KEYS = ("stopReason", "stop_reason", "completionReason", "finish_reason")


def recognises(record: dict[str, Any]) -> bool:
    return "modelInput" in record or {"recordId", "modelOutput"} <= record.keys()


def read(file: File, records: Iterator[Any]) -> Grid:
    return batch.read_results(file, FORMAT, records, _result)


def _result(record: dict[str, Any]) -> Result | None:
    if not record.keys() & {"modelOutput", "error"}:
        return None
    item, body = record.get("recordId"), record.get("modelOutput")
    if record.get("error") or not body:
        return Result(item, None, batch.failure(record.get("error")))
    if body.get("type") == "message":
        return Result(item, body.get("model"), anthropic.from_message(body))
    if "choices" in body:
        return Result(item, body.get("model"), openai.from_body(body))
    # Titan lists results, Mistral outputs and Cohere generations; Llama has one generation.
    choices = body.get("results") or body.get("outputs") or body.get("generations") or [body]
    return Result(item, None, batch.of_all_choices(list(map(_from_choice, choices))))


def _from_choice(choice: dict[str, Any]) -> Reply:
    if "output" in choice:
        blocks = choice["output"]["message"]["content"]
        calls = [block["toolUse"]["input"] for block in blocks if block.get("toolUse")]
        text = batch.calls_or_text(calls, content_text(blocks))
    else:
        text = choice[next((key for key in ("outputText", "generation") if key in choice), "text")]
    return batch.finished(text, str(next(filter(None, map(choice.get, _STOP_KEYS)), "")).lower())
