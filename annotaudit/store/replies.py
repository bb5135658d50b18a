"""Sampled replies in SQLite, saved as they arrive, so that none is paid for twice."""

import json
import sqlite3
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from annotaudit.store.cache import Cache
from annotaudit.store.readouts import Token

_TABLE = "CREATE TABLE IF NOT EXISTS replies (key TEXT PRIMARY KEY, reply BLOB)"
# The first release saved a failed call as a reply with no text and no tokens, which packs small.
_IF_SMALL = "CASE WHEN length(reply) < 64 THEN reply END"


class Reply(NamedTuple):
    text: str
    tokens: Sequence[Token] = ()
    cut_off: bool = False
    shortened: bool = False
    """The item's text was cut to fit the model."""


class ReplyCache(Cache):
    _table = "replies"
    _insert = "INSERT OR REPLACE INTO replies VALUES (?, ?)"
    _columns_to_copy = f"key, {_IF_SMALL}"  # a dry run needs to know only which there are

    def __init__(self, connection: sqlite3.Connection) -> None:
        super().__init__(connection)
        connection.execute(_TABLE)

    def has(self, key: str) -> bool:
        row = self._db.execute(f"SELECT {_IF_SMALL} FROM replies WHERE key = ?", (key,)).fetchone()
        return row is not None and (row[0] is None or _unpacked(row[0]) is not None)

    def save(self, replies: Sequence[tuple[str, Reply]]) -> None:
        self.add((key, _packed(reply)) for key, reply in replies)

    def load(self, key: str) -> Reply | None:
        row = self._db.execute("SELECT reply FROM replies WHERE key = ?", (key,)).fetchone()
        return row and _unpacked(row[0])


def _packed(reply: Reply) -> bytes:
    if not (reply.text or reply.tokens):  # one empty token tells a blank answer from a failure
        reply = reply._replace(tokens=[("", [])])
    return zlib.compress(json.dumps(reply).encode())


def _unpacked(packed: bytes) -> Reply | None:
    reply = Reply(*json.loads(zlib.decompress(packed)))
    return reply if reply.text or reply.tokens or reply.cut_off else None


def replies_path(output: Path) -> Path:
    return output.with_name(f"{output.stem}.replies.sqlite")
