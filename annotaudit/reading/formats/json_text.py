"""JSON and JSON Lines, as a stream of records."""

import codecs
import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from annotaudit import progress
from annotaudit.errors import AnnotauditError
from annotaudit.reading import limits
from annotaudit.reading.formats.file import File

# Comment lines are passed over, but only between records.
_START = re.compile(
    rb"""(?:\s|(?:#|//)[^\n]*\n)*+(\{\s*(["'}]|$)|\[\s*([\[{\]"]|[-\d.]+\s*[,\]]|$))"""
)
_STRING = re.compile(r'"[^"\\]*+(?:\\.[^"\\]*+)*+"?', re.S)
_SPACE = re.compile(r"(?:[\s,\ufeff]|(?:#|//).*)*")
_DECODER = json.JSONDecoder(strict=False)
_BLOCK = 1 << 22
_SMALL_BLOCK = 1 << 17
LINES = "JSON Lines"


def recognises(file: File) -> bool:
    return bool(_START.match(file.head(1 << 12).removeprefix(codecs.BOM_UTF8)))


class Block(NamedTuple):
    """Whole lines of a JSON Lines file."""

    file: File
    first_line: int
    n_lines: int
    content: bytes

    def records(self, positions: Sequence[int] | None = None) -> list[Any]:
        lines = self.content.decode().removesuffix("\n").split("\n")
        if positions is None:
            return _block_values(self.file, lines, self.first_line)
        return [v for at in positions for v in _values(self.file, lines[at], self.first_line + at)]


def check_limits(file: File) -> None:
    _check_depth(file, file.head(1 << 16).decode(errors="ignore"))
    limits.check_gaps(file.name, file.path, b'"')


def documents(file: File) -> list[Any]:
    return _values(file, file.path.read_text(encoding="utf-8-sig"), first_line=1)


def has_a_record_per_line(file: File) -> bool:
    with file.path.open("rb") as source:
        stripped = (line.removeprefix(codecs.BOM_UTF8).strip() for line in source)
        lines = (line for line in stripped if line and not line.startswith((b"#", b"//")))
        first, second = next(lines, b""), next(lines, b"")
    return first[:1] == second[:1] == b"{" and first.rstrip(b",")[-1:] == b"}"


def lines(file: File) -> Iterator[Any]:
    return (record for block in blocks(file, _SMALL_BLOCK) for record in block.records())


def blocks(file: File, size: int = _BLOCK) -> Iterator[Block]:
    progress.step(f"Reading {file.name}", file.path.stat().st_size)
    with file.path.open("rb") as source:
        first_line = 1
        while content := source.read(size) + source.readline():
            n_lines = np.count_nonzero(np.frombuffer(content, np.uint8)[:-1] == 10) + 1
            yield Block(file, first_line, int(n_lines), content.removeprefix(codecs.BOM_UTF8))
            first_line += int(n_lines)
            progress.advance(len(content))


def _block_values(file: File, lines: list[str], first_line: int) -> list[Any]:
    """Many lines are much faster to decode as one array. One by one, a fault gets its line."""
    text = f"[{','.join(lines)}]"
    if max(line.count("[") + line.count("{") for line in lines) > limits.MAX_JSON_DEPTH:
        _check_depth(file, text[1:])
    with suppress(ValueError, RecursionError):
        if len(values := _DECODER.decode(text)) == len(lines):
            return values
    return [v for at, line in enumerate(lines, first_line) for v in _values(file, line, at)]


def _values(file: File, text: str, first_line: int) -> list[Any]:
    if text.count("[") + text.count("{") > limits.MAX_JSON_DEPTH:
        _check_depth(file, text)
    values, at = [], 0
    try:
        while (at := _SPACE.match(text, at).end()) < len(text):  # type: ignore[union-attr]
            value, at = _DECODER.raw_decode(text, at)
            values.append(value)
    except json.JSONDecodeError as error:
        line = first_line + text.count("\n", 0, min(error.pos, len(text.rstrip())))
        raise AnnotauditError(
            f"{file.name}, line {line:,}: not valid JSON ({error.msg.removesuffix(' at')}). "
            "Fix that line, or download the file again if it was cut short."
        ) from None
    except ValueError:
        raise AnnotauditError(
            f"{file.name} holds a number with thousands of digits. Remove it."
        ) from None
    return values


def _check_depth(file: File, text: str) -> None:
    structure, depth = _STRING.sub("", text), 0
    for start in range(0, len(structure), _BLOCK):
        chars = np.frombuffer(structure[start : start + _BLOCK].encode(), np.uint8) | 32  # [ as {
        steps = (chars == ord("{")).astype(np.int8) - (chars == ord("}"))
        depths = depth + np.cumsum(steps, dtype=np.int32)
        if depths.max() > limits.MAX_JSON_DEPTH:
            raise AnnotauditError(
                f"{file.name} is nested deeper than the limit of {limits.MAX_JSON_DEPTH} levels "
                "of JSON. Save it with one flat record per item."
            )
        depth = int(depths[-1])
