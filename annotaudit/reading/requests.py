"""Batch request files of OpenAI, Anthropic, Gemini and Bedrock: the messages sent for each id."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from pydantic.alias_generators import to_snake

from annotaudit.errors import AnnotauditError, listed
from annotaudit.reading.formats import archives, json_text
from annotaudit.reading.formats.file import File, as_utf8
from annotaudit.reading.names import id_rank

Messages = tuple[tuple[str, str], ...]
"""Roles and texts. The roles are system, user and assistant, or 'text' for a bare prompt."""

_IDS = ("custom_id", "key", "recordId")
_BODIES = ("body", "params", "request", "modelInput")
_SYSTEMS = ("system", "instructions", "system_instruction", "systemInstruction")
_TURNS = ("messages", "input", "contents", "inputText")
_ROLES = {"system": "system", "developer": "system", "user": "user"}
_ROLES |= {"assistant": "assistant", "model": "assistant"}
_SHAPING = {"response_format", "tools", "thinking", "reasoning", "reasoning_effort", "logit_bias"}
_SHAPING |= {"text", "tool_config", "output_config", "output_format", "thinking_config"}
_SHAPING |= {"response_schema", "response_json_schema", "response_mime_type"}
_ELSEWHERE = {"cached_content", "previous_response_id", "conversation"}
_NESTING = ("config", "generationConfig", "generation_config", "extra_body", "google")
_snake, _id_rank = cache(to_snake), cache(id_rank)


@dataclass
class Requests:
    messages: dict[str, Messages] = field(default_factory=dict)
    """By id."""
    settings: set[str] = field(default_factory=set)
    """The names of other fields that shape a reply."""
    elsewhere: set[str] = field(default_factory=set)
    """The names of fields that point to a part of the prompt which only the provider holds."""


class _UnreadableError(Exception):
    """Its message goes on from the request's place in the file."""


def read_requests(paths: Sequence[Path]) -> Requests:
    found = Requests()
    # Thousands of requests repeat one instruction, which is then held once.
    known: dict[tuple[str, str], tuple[str, str]] = {}
    for path in paths:
        number = 0
        for number, record in enumerate(_records(path), 1):
            try:
                id, body = _id_and_body(record)
                messages = tuple(known.setdefault(turn, turn) for turn in _messages(body))
                if found.messages.setdefault(id, messages) != messages:
                    raise _UnreadableError(
                        f"repeats the id {listed([id])} with other messages. Keep one of the two"
                    )
            except _UnreadableError as reason:
                raise AnnotauditError(f"{path}, request {number:,} {reason}.") from None
            found.settings |= {name for name in body if _snake(name) in _SHAPING}
            found.elsewhere |= {name for name in body if _snake(name) in _ELSEWHERE}
            if isinstance(body.get("prompt"), dict):  # a template that OpenAI stores
                found.elsewhere.add("prompt")
        if not number:
            raise AnnotauditError(f"The request file {path} holds no requests. Check the file.")
    return found


def _records(path: Path) -> Iterator[Any]:
    try:
        with TemporaryDirectory(prefix="annotaudit-") as scratch:
            packed = File(path, str(path), Path(scratch))
            for file in map(
                as_utf8, archives.unpack(packed) if archives.recognises(packed) else [packed]
            ):
                if not json_text.recognises(file):
                    raise AnnotauditError(
                        f"--requests: {file.name} is not JSON. Give the batch file that was sent "
                        "to the provider, or a template with --prompt."
                    )
                json_text.check_limits(file)
                is_lines = json_text.has_a_record_per_line(file)
                for value in json_text.lines(file) if is_lines else json_text.documents(file):
                    inner = value.get("requests", value) if isinstance(value, dict) else value
                    yield from inner if isinstance(inner, list) else [value]
    except OSError as error:
        raise AnnotauditError(
            f"Cannot read the request file {path}: {error.strerror or error}. Check the path."
        ) from None


def _id_and_body(record: Any) -> tuple[str, dict[str, Any]]:
    fields = record if isinstance(record, dict) else {}
    body = _first(fields, _BODIES)
    if not isinstance(body, dict):
        if fields.keys() & {"response", "result"}:
            raise _UnreadableError(
                "is a result. Give --requests the file that was sent, and pass this one as data"
            )
        if "role" in fields:
            raise _UnreadableError("is a message. A list of messages goes with --prompt")
        raise _UnreadableError(
            f"has none of {listed(_BODIES)}. Give the batch file as it was sent to OpenAI, "
            "Anthropic, Gemini or Bedrock"
        )
    id = _first(fields, _IDS)
    # Vertex AI has no field for it, and hands back whatever came with the request.
    for own in (fields, fields.get("metadata"), body.get("labels")) if id is None else ():
        names = own if isinstance(own, dict) else {}
        if ranks := {name: rank for name in names if (rank := _id_rank(name)) is not None}:
            id = names["key" if "key" in ranks else min(ranks, key=ranks.__getitem__)]
            break
    if not isinstance(id, str | int) or not str(id).strip():
        raise _UnreadableError(
            f"has no id, and order is never trusted. Give each request one of {listed(_IDS)}"
        )
    return _unicode(str(id)), _flattened(body)


def _flattened(body: dict[str, Any]) -> dict[str, Any]:
    """The fields that are set, with those that Google's formats keep a level down."""
    flat = {name: value for name, value in body.items() if value is not None}
    for name in _NESTING:
        if isinstance(body.get(name), dict):
            flat = _flattened(body[name]) | flat
    return flat


def _messages(body: dict[str, Any]) -> list[tuple[str, str]]:
    system, said = _text(_first(body, _SYSTEMS) or ""), _first(body, _TURNS)
    if said is None and isinstance(body.get("prompt"), str | list):
        return [("text", _text(body["prompt"]))]
    turns = [_turn(each) for each in (said if isinstance(said, list) else [said] if said else [])]
    if not any(role == "user" for role, _ in turns):
        raise _UnreadableError("has no message from the user. Give the file as it was sent")
    return [("system", system), *turns] if system else turns


def _turn(turn: Any) -> tuple[str, str]:
    if not isinstance(turn, dict):
        return "user", _text(turn)
    role = _ROLES.get(str(turn.get("role") or "user").lower())
    if role is None or turn.get("tool_calls"):
        raise _UnreadableError(
            "holds a tool's turn, and only text is rerun. Leave that request out"
        )
    return role, _text(turn.get("content", turn))


def _text(content: Any) -> str:
    if isinstance(content, str):
        return _unicode(content)
    if isinstance(content, list):
        # A mark for the provider's cache says nothing to the model.
        parts = (p for p in content if not (isinstance(p, dict) and p.keys() == {"cachePoint"}))
        return "\n".join(map(_text, parts))
    inner = _first(content, ("text", "parts")) if isinstance(content, dict) else None
    if inner is None:
        raise _UnreadableError(
            "holds something other than text, such as an image, and without that the model would "
            "be asked another question. Leave that request out"
        )
    return _text(inner)


def _first(fields: dict[str, Any], names: Sequence[str]) -> Any:
    return next((fields[name] for name in names if fields.get(name) is not None), None)


def _unicode(text: str) -> str:
    """JSON can spell half of a character, which no tokenizer takes."""
    return text.encode(errors="replace").decode()
