"""Prompt templates, and rendered prompts that remember which parts came from the data."""

import json
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, pairwise
from pathlib import Path
from typing import Any, Literal, Protocol

import jinja2
from jinja2 import meta
from jinja2.sandbox import ImmutableSandboxedEnvironment

from annotaudit.errors import AnnotauditError, did_you_mean, listed
from annotaudit.files import read_text
from annotaudit.scoring.messages import messages_in, messages_text, parsed

Origin = Literal["template", "data", "item", "role"]
_GIVEN = frozenset({"labels", "examples", "task"})


@dataclass(frozen=True)
class Prompt:
    parts: tuple[tuple[str, Origin], ...]
    """Only the template's parts may hold special tokens. Only the item's may be shortened.

    A part whose origin is "role" starts a turn. With none, the prompt is one turn of the user's.
    """
    as_sent: bool = False
    """It is from a request file, and a server gets it unchanged."""

    @classmethod
    def of(cls, prompt: "str | Prompt") -> "Prompt":
        return cls(((prompt, "data"),)) if isinstance(prompt, str) else prompt

    @classmethod
    def of_turns(cls, turns: "Iterable[Turn]", *, as_sent: bool = False) -> "Prompt":
        parts = (((role, "role"), *said.parts) for role, said in turns)
        return cls(tuple(chain.from_iterable(parts)), as_sent)

    @property
    def has_turns(self) -> bool:
        return bool(self.parts) and self.parts[0][1] == "role"

    @property
    def turns(self) -> "list[Turn]":
        if not self.has_turns:
            return [("user", self)]
        starts = [at for at, (_, origin) in enumerate(self.parts) if origin == "role"]
        return [
            (self.parts[start][0], Prompt(self.parts[start + 1 : end]))
            for start, end in pairwise([*starts, len(self.parts)])
        ]

    @property
    def text(self) -> str:
        if self.has_turns:
            return "\n\n".join(said.text for _, said in self.turns)
        return "".join(text for text, _ in self.parts)

    @property
    def content(self) -> bytes:
        """What tells it from any other prompt."""
        if not self.has_turns:
            return self.text.encode()
        turns = [(role, said.text) for role, said in self.turns]
        return b"\xff" + json.dumps([self.as_sent, turns]).encode()

    @property
    def longest_value(self) -> int:
        return max((len(text) for text, origin in self.parts if origin == "item"), default=0)

    def shortened(self, n_characters: int) -> "Prompt":
        parts = (
            (_cut(text, n_characters) if of == "item" else text, of) for text, of in self.parts
        )
        return Prompt(tuple(parts), self.as_sent)

    def ending(self, n_characters: int) -> "Prompt":
        parts: list[tuple[str, Origin]] = []
        for text, origin in reversed(self.parts):
            if n_characters > 0:
                parts.insert(0, (text[-n_characters:], origin))
            n_characters -= len(text)
        return Prompt(tuple(parts))

    def stripped(self, characters: str | None = None, *, left: bool = True) -> "Prompt":
        parts = [part for part in self.parts if part[0]]
        if parts and left:
            parts[0] = (parts[0][0].lstrip(characters), parts[0][1])
        if parts:
            parts[-1] = (parts[-1][0].rstrip(characters), parts[-1][1])
        return Prompt(tuple(parts))

    def __add__(self, other: "str | Prompt") -> "Prompt":
        return Prompt(self.parts + Prompt.of(other).parts, self.as_sent)


Turn = tuple[str, Prompt]
"""A role (system, user, assistant or `BARE`), and what it says."""
BARE = "text"
"""The role of a prompt that was sent with no chat template."""


class PromptSource(Protocol):
    """Where each item's prompt comes from."""

    source: str
    """The template, which holds no item's text. Empty when there is none."""

    def columns_used(self, columns: Iterable[str]) -> list[str]: ...

    def render(self, item: Mapping[str, Any], *, labels: Sequence[str], task: str) -> Prompt: ...


def common_length(sequences: Iterable[Any]) -> int:
    """What texts, or lists of tokens, have in common at their start."""
    sequences = list(sequences)
    low, high = min(sequences), max(sequences)
    return next((i for i, part in enumerate(low) if part != high[i]), len(low))


def _cut(text: str, n_characters: int) -> str:
    """At the end of a word, if one is near."""
    if len(text) <= n_characters:
        return text
    space = text.rfind(" ", max(1, n_characters - 20), n_characters + 1)
    return text[: space if space > 0 else n_characters]


class _Value(str):
    """What an expression printed. It stays a `_Value` on its way out of jinja."""

    def __str__(self) -> str:
        return self


class _Words(tuple[str, ...]):
    def __str__(self) -> str:
        return ", ".join(self)


class _Examples(tuple[Mapping[str, str], ...]):
    def __str__(self) -> str:
        return "\n\n".join(f"{example['text']}\n{example['label']}" for example in self)


class _Text:
    """One jinja2 template: a whole prompt, or one message of it."""

    def __init__(self, source: str, name: str) -> None:
        self._source = source
        environment = ImmutableSandboxedEnvironment(
            undefined=jinja2.StrictUndefined, finalize=_Value, keep_trailing_newline=True
        )
        try:
            tree = environment.parse(source)
            self.variables = frozenset(meta.find_undeclared_variables(tree))
            self._template = environment.from_string(source)
        except jinja2.TemplateSyntaxError as error:
            raise AnnotauditError(
                f"{name}, line {error.lineno}: {str(error.message).rstrip('.')}. A column is "
                "written {{ text }}, or {{ item['review text'] }} if its name has spaces; put "
                "other double braces between {% raw %} and {% endraw %}."
            ) from None
        # Then `item` means the whole row, even where a column has that name.
        self.indexes_item = any(
            getattr(node.node, "name", None) == "item"
            and isinstance(getattr(node.arg, "value", None), str)
            for node in tree.find_all(jinja2.nodes.Getitem)
        )

    def render(self, item: Mapping[str, Any], given: Mapping[str, Any]) -> Prompt:
        chunks = self._chunks(item, given)
        # What is printed for an empty item too, such as the labels, belongs to the instruction.
        fixed: list[str] = []
        if self.variables & _GIVEN:
            with suppress(Exception):
                fixed = self._chunks(dict.fromkeys(item, ""), given)
        return Prompt(
            tuple((str.__str__(chunk), self._origin(chunk, fixed)) for chunk in chunks if chunk)
        )

    def _chunks(self, item: Mapping[str, Any], given: Mapping[str, Any]) -> list[str]:
        whole = {"item": item} if self.indexes_item or "item" not in item else {}
        return list(self._template.generate({**item, **whole, **given}))

    def _origin(self, chunk: str, fixed: list[str]) -> Origin:
        if not isinstance(chunk, _Value) and chunk in self._source:
            return "template"
        return "data" if chunk in fixed else "item"


class Template:
    """A jinja2 template over an item's columns, and `labels`, `examples`, `task` and `item`.

    Or a JSON list of messages, each with such a template as its content.
    """

    def __init__(self, source: str, name: str = "The prompt") -> None:
        self.source = source.rstrip()
        self.name = name
        messages = messages_in(self.source, name) or []
        self._roles = [role for role, _ in messages]
        self._texts = [
            _Text(content, f"{name}, message {number}")
            for number, (_, content) in enumerate(messages, 1)
        ] or [_Text(self.source, name)]
        self.variables = frozenset(chain.from_iterable(text.variables for text in self._texts))

    @classmethod
    def load(cls, path: str | Path) -> "Template":
        source, name = read_text(Path(path).expanduser(), "prompt file"), f"The prompt {path}"
        start = source.lstrip()[:1]
        # Such a file was meant as messages, and must not be sent as one text if it has a fault.
        if Path(path).suffix.lower() == ".json" and (
            start == "[" or (start == "{" and '"role"' in source)
        ):
            source = messages_text(parsed(source, name))
        return cls(source, name)

    def columns_used(self, columns: Iterable[str]) -> list[str]:
        """Those of `columns` that the template reads. It must read one, and miss none."""
        columns = list(columns)
        for name in sorted(self.variables - _GIVEN - {"item", *columns}):
            hint = " Name the text column with --text." if name == "text" else ""
            raise AnnotauditError(
                f"{self.name} uses {{{{ {name} }}}}, but the data has no such column."
                f"{hint or did_you_mean(name, columns)} Its columns are {listed(columns)}."
            )
        used = [name for name in columns if name in self.variables - {"labels", "examples"}]
        indexes_item = any(text.indexes_item for text in self._texts)
        if "item" in self.variables and (indexes_item or "item" not in columns):
            return columns
        if not set(used) - _GIVEN:
            raise AnnotauditError(
                f"{self.name} uses none of the item's columns, so every item would get the same "
                "scores. Put {{ text }}, with double braces, where the item belongs."
            )
        return used

    def render(
        self,
        item: Mapping[str, Any],
        *,
        labels: Sequence[str] = (),
        examples: Sequence[Mapping[str, str]] = (),
        task: str = "",
    ) -> Prompt:
        """`labels` are the label words, in order. Each example has a `text` and a `label`."""
        given: dict[str, Any] = {"labels": _Words(labels), "examples": _Examples(examples)}
        if task or "task" not in item:
            given["task"] = task
        cells = {name: "" if cell is None else cell for name, cell in item.items()}
        try:
            said = [text.render(cells, given) for text in self._texts]
        except Exception as error:  # a template is the user's program, and can raise anything
            raise AnnotauditError(
                f"{self.name} cannot be filled in: {str(error).rstrip('.')}. Fix the template; "
                "every column is text, and an empty cell is ''."
            ) from None
        return Prompt.of_turns(zip(self._roles, said, strict=True)) if self._roles else said[0]
