"""A prompt file that is a JSON list of messages."""

import json
import re
from collections.abc import Iterable, Sequence
from typing import Any

from annotaudit.errors import AnnotauditError, listed

Message = tuple[str, str]
"""A role and its content."""

_ROLES = {"system": "system", "developer": "system", "user": "user", "assistant": "assistant"}
_OPENS_MESSAGES = re.compile(
    r"""\s*(\{\s*["'](.*?["'])?messages["']\s*:\s*)?\[\s*\{\s*["'](.*?["'])?role["']\s*:""",
    re.DOTALL,
)
_SHAPE = '[{"role": "system", "content": "..."}, {"role": "user", "content": "{{ text }}"}]'


def messages_in(source: str, name: str) -> list[Message] | None:
    """None when the source is a template of one text."""
    is_messages = _OPENS_MESSAGES.match(source) and source[-1] in "]}"
    return parsed(source, name) if is_messages else None


def parsed(source: str, name: str) -> list[Message]:
    try:
        found = json.loads(source, strict=False)
    except (json.JSONDecodeError, RecursionError) as error:
        raise AnnotauditError(
            f"{name}, line {getattr(error, 'lineno', 1)}: not valid JSON "
            f"({getattr(error, 'msg', 'too deep')}). A list of messages is written {_SHAPE}."
        ) from None
    if isinstance(found, dict):  # a request's body
        system = [{"role": "system", "content": found["system"]}] if found.get("system") else []
        turns = found.get("messages", [found])
        found = system + (turns if isinstance(turns, list) else [turns])
    messages = [_message(each, f"{name}, message {n}") for n, each in enumerate(found, 1)]
    if not any(role == "user" for role, _ in messages):
        raise AnnotauditError(f"{name} has no message with the role 'user'. Write {_SHAPE}.")
    return messages


def messages_text(messages: Iterable[Message]) -> str:
    listed = [{"role": role, "content": content} for role, content in messages]
    return json.dumps(listed, indent=2, ensure_ascii=False)


def turns_of(source: str) -> list[Message]:
    return messages_in(source, "The prompt") or [("user", source)]


def texts_of(source: str) -> list[str]:
    """The texts to edit: the messages' contents, or the whole template."""
    return [text for _, text in turns_of(source)]


def with_texts(source: str, texts: Sequence[str]) -> str:
    """The template with these texts in place of its own. A turn that became empty goes."""
    if list(texts) == texts_of(source):
        return source
    if not has_turns(source):
        return texts[0]
    pairs = zip(turns_of(source), texts, strict=True)
    return messages_text((role, new) for (role, old), new in pairs if new.strip() or new == old)


def has_turns(source: str) -> bool:
    return messages_in(source, "The prompt") is not None


def _message(message: Any, where: str) -> Message:
    fields = message if isinstance(message, dict) else {}
    role, content = _ROLES.get(str(fields.get("role")).lower()), fields.get("content")
    if isinstance(content, list):
        texts = [part.get("text") if isinstance(part, dict) else part for part in content]
        content = "\n".join(texts) if all(isinstance(text, str) for text in texts) else None  # type: ignore[arg-type]
    if role is None:
        raise AnnotauditError(f"{where} needs a 'role': one of {listed(_ROLES)}.")
    if not isinstance(content, str):
        raise AnnotauditError(f"{where} needs a 'content' that is text. Write {_SHAPE}.")
    return role, content.encode(errors="replace").decode()
