"""JSON Lines by column. polars drops a key that it was not told of, and guesses types from the
first lines, so it gets only the lines that a pattern has shown to hold no surprise.
"""

import json
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import polars as pl

from annotaudit.reading.formats.cells import text_frame

_MOST_KEYS = 300
_DEEPEST = 5
_GAP = r"[ \t]*"
_NUMBER = r"(?:[0-9]{1,19}|-[0-9]{1,18}|-?[0-9]{1,15}\.[0-9]+(?:[eE]-[0-9]+)?|-?[0-9]e-[0-9]+)"
_VALUES = {
    str: rf'"(?:[^"\\\n]|\\.)*"|{_NUMBER}',
    bool: "true|false",
    list: rf'\[(?:{_GAP}(?:"[^"\\\n]+"|-?[0-9]{{1,18}}){_GAP},?)*\]',
}
_LONE_ELEMENT = r'^\[(?:"([^"]*)"|(-?[0-9]+))\]$'

Kinds = dict[str, Any]
"""By key: one of `_VALUES`' types, an object's own kinds, or None while only null was seen."""


class Shape:
    def __init__(self, records: Iterable[Any]) -> None:
        self._kinds: Kinds = {}
        self._n_keys = 0
        self.learn(records)

    def learn(self, records: Iterable[Any]) -> None:
        for record in records:
            if isinstance(record, dict):
                self._add(self._kinds, record, 0)

    def _add(self, kinds: Kinds, record: dict[str, Any], depth: int) -> None:
        for key, value in record.items():
            if self._n_keys > _MOST_KEYS or not key.isprintable():
                return
            self._n_keys += key not in kinds
            if kinds.setdefault(key, None) is None and value is not None:
                is_object = isinstance(value, dict) and depth < _DEEPEST
                kinds[key] = {} if is_object else type(value) if type(value) in _VALUES else str
            if isinstance(kinds[key], dict) and isinstance(value, dict):
                self._add(kinds[key], value, depth + 1)

    def read(self, lines: bytes) -> pl.DataFrame | None:
        """The lines' columns as text. None if one of them has another shape."""
        if not self._kinds or self._n_keys > _MOST_KEYS:
            return None
        every_line = rf"\A(?:{_GAP}(?:{_pattern(self._kinds)})?{_GAP}\r?(?:\n|\z))*\z"
        with suppress(pl.exceptions.PolarsError, pl.exceptions.PanicException):
            if pl.Series([lines]).cast(pl.String).str.contains(every_line).item():
                frame = text_frame(pl.read_ndjson(lines, schema=_schema(self._kinds)))
                lists = pl.col([name for name in _lists(self._kinds, "") if name in frame])
                return frame.with_columns(lists.str.replace(_LONE_ELEMENT, "${1}${2}"))
        return None


def _pattern(kinds: Kinds) -> str:
    pairs = []
    for key, kind in kinds.items():
        names = {pl.escape_regex(json.dumps(key, ensure_ascii=flag)) for flag in (True, False)}
        value = _pattern(kind) if isinstance(kind, dict) else _VALUES[kind or str]
        pairs.append(f"(?:{'|'.join(sorted(names))}){_GAP}:{_GAP}(?:{value}|null)")
    return rf"\{{(?:{_GAP}(?:{'|'.join(pairs)}){_GAP},?)*\}}"


def _schema(kinds: Kinds) -> dict[str, Any]:
    plain = {key: pl.Boolean if kind is bool else pl.String for key, kind in kinds.items()}
    inner = {key: pl.Struct(_schema(own)) for key, own in kinds.items() if isinstance(own, dict)}
    return {key: inner.get(key, plain[key]) for key in kinds if kinds[key] != {}}


def _lists(kinds: Kinds, prefix: str) -> Iterable[str]:
    for key, kind in kinds.items():
        if isinstance(kind, dict):
            yield from _lists(kind, f"{prefix}{key}.")
        elif kind is list:
            yield prefix + key
