"""What a server says went wrong, wherever it puts that, and how to show it without any secret."""

import json
import re
import time
from collections.abc import Iterator
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any, NamedTuple

import httpx

_BROKEN_OFF = ("error", "abort", "network_error", "insufficient_system_resource")
_HIDDEN, _PIECE, _LONGEST = "[hidden]", 6, 400
# A router may quote the key that it holds for another provider, and many quote a masked one.
_LOOKS_SECRET = re.compile(
    r"\b(sk|gsk|xai|hf)[-_]|AIza|[^\W_]{32}|\*\*\*|(\.\.\.|…)\w|\w{2}\*+\w{2}", re.ASCII
)


class Complaint(NamedTuple):
    status: int
    said: str
    """The server's own words, which may quote a secret."""
    field: str | None
    """The field of the request that it blames."""
    wait: float | None


def complaint_in(response: httpx.Response) -> Complaint | None:
    """A failure during generation comes with the status 200, which has by then been sent."""
    status, error = response.status_code, _parsed(response.text)
    if status == httpx.codes.OK:
        if not (error := _failure_in(error)):
            return None
        code = str(error.get("code")) if isinstance(error, dict) else ""
        status = int(code) if re.fullmatch(r"[45]\d\d", code) else httpx.codes.BAD_GATEWAY.value
    return Complaint(status, *_reason(error), _wait(response))


def _failure_in(reply: Any) -> Any:
    if isinstance(reply, dict) and reply.get("error"):
        return reply["error"]
    with suppress(LookupError, TypeError, AttributeError):
        choice = reply["choices"][0]
        reason = choice.get("finish_reason")
        return choice.get("error") or (reason in _BROKEN_OFF and f"finish_reason: {reason}")
    return None


def _parsed(text: str) -> Any:
    with suppress(ValueError):
        value = json.loads(text)
        return value[0] if isinstance(value, list) and value else value  # as Gemini wraps it
    return text


def _reason(error: Any) -> tuple[str, str | None]:
    if isinstance(error, dict) and error.get("error"):
        is_title = isinstance(error["error"], str) and error.get("message")
        error = error if is_title else error["error"]
    if not (isinstance(error, dict) and error.get("message")):
        return error if isinstance(error, str) else json.dumps(error), None
    code, field, more = error.get("code"), error.get("param"), error.get("metadata")
    said = f"{code}: {error['message']}" if isinstance(code, str) else str(error["message"])
    # OpenRouter's. Its 'flagged_input' is the item's own text, and so is left out.
    if isinstance(more, dict) and (reasons := more.get("reasons")):
        said += f"; moderation: {', '.join(_texts(reasons))}"
    if isinstance(more, dict) and (raw := more.get("raw")):
        cause, field = _reason(_parsed(raw) if isinstance(raw, str) else raw)
        said += f": {cause}"
    return said, field if isinstance(field, str) else None


def _wait(response: httpx.Response) -> float | None:
    """Seconds, from a number or a date."""
    with suppress(ValueError):
        return max(0.0, float(response.headers.get("retry-after-ms", "")) / 1000)
    text = response.headers.get("Retry-After", "")
    with suppress(ValueError):
        return max(0.0, float(text))
    with suppress(ValueError):
        return max(0.0, parsedate_to_datetime(text).timestamp() - time.time())
    # Google's RetryInfo, which drops the fraction of a second.
    delay = re.search(r"retryDelay\W+(\d+)(\.\d+)?s", response.text)
    return int(delay[1]) + 1.0 if delay else None


def without_secrets(text: str, secrets: object) -> str:
    """One short line, with no text from within `secrets`, a JSON value."""
    known = sorted(filter(None, _texts(secrets)), key=len, reverse=True)
    for secret in known:
        pattern = "|".join(map(re.escape, {secret, json.dumps(secret)[1:-1], repr(secret)[1:-1]}))
        text = re.sub(
            pattern if len(secret) > _PIECE else rf"(?<!\w)({pattern})(?!\w)", _HIDDEN, text
        )

    def hidden(word: re.Match[str]) -> str:  # servers also quote a value's start or end
        pieces = (word[0][at : at + _PIECE] for at in range(len(word[0]) - _PIECE + 1))
        quotes = any(piece in secret for piece in pieces for secret in known)
        return _HIDDEN if quotes or _LOOKS_SECRET.search(word[0]) else word[0]

    text = re.sub(r"[\w*.…+/=-]+", hidden, text[:2000])
    line = "".join(filter(str.isprintable, " ".join(text.split())))
    return line[:_LONGEST].rstrip(".") or "no reason given"


def _texts(value: object) -> Iterator[str]:
    """Every text in a JSON value, and every number that is long enough to be a secret."""
    if isinstance(value, dict | list):
        for part in value.values() if isinstance(value, dict) else value:
            yield from _texts(part)
    elif isinstance(value, str) or len(str(value)) >= _PIECE:
        yield str(value)
