"""Sampled replies in SQLite, saved as they arrive, so that none is paid for twice."""

import json
import sqlite3
import zlib
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from annotaudit.store.cache import connected, delete_cache

Token = tuple[str, Sequence[tuple[str, float]]]
"""A token of a reply, and the likeliest tokens in its place, with their log-probabilities."""

_TABLE = "CREATE TABLE IF NOT EXISTS replies (key TEXT PRIMARY KEY, reply BLOB)"
_SAVE = "INSERT OR REPLACE INTO replies VALUES (?, ?)"
# The first release saved a failed call as a reply with no text and no tokens, which packs small.
_IF_SMALL = "CASE WHEN length(reply) < 64 THEN reply END"


class Reply(NamedTuple):
    text: str
    tokens: Sequence[Token] = ()
    cut_off: bool = False
    shortened: bool = False
    """The item's text was cut to fit the model."""


class ReplyCache:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._db = connection
        connection.execute(_TABLE)

    def has(self, key: str) -> bool:
        row = self._db.execute(f"SELECT {_IF_SMALL} FROM replies WHERE key = ?", (key,)).fetchone()
        return row is not None and (row[0] is None or _unpacked(row[0]) is not None)

    def save(self, replies: Sequence[tuple[str, Reply]]) -> None:
        with self._db:
            self._db.executemany(_SAVE, [(key, _packed(reply)) for key, reply in replies])

    def load(self, key: str) -> Reply | None:
        row = self._db.execute("SELECT reply FROM replies WHERE key = ?", (key,)).fetchone()
        return row and _unpacked(row[0])

    def n_saved(self) -> int:
        return self._db.execute("SELECT count(*) FROM replies").fetchone()[0]

    def take_keys_of(self, path: Path) -> None:
        """Know which replies another cache holds, and leave that one as it is."""
        if path.is_file():
            with suppress(sqlite3.Error), closing(sqlite3.connect(path, 0)) as other, self._db:
                other.execute("PRAGMA locking_mode = EXCLUSIVE")
                self._db.executemany(_SAVE, other.execute(f"SELECT key, {_IF_SMALL} FROM replies"))


def _packed(reply: Reply) -> bytes:
    if not (reply.text or reply.tokens):  # one empty token tells a blank answer from a failure
        reply = reply._replace(tokens=[("", [])])
    return zlib.compress(json.dumps(reply).encode())


def _unpacked(packed: bytes) -> Reply | None:
    reply = Reply(*json.loads(zlib.decompress(packed)))
    return reply if reply.text or reply.tokens or reply.cut_off else None


def replies_path(output: Path) -> Path:
    return output.with_name(f"{output.stem}.replies.sqlite")


@contextmanager
def open_replies(
    output: Path | None, *, keep: bool = True, dry_run: bool = False
) -> Iterator[ReplyCache]:
    """The replies behind a score file. Without `keep`, they go when the block succeeds."""
    path = output and replies_path(output)
    own, is_needed = None if dry_run else path, True
    try:
        with connected(own, output) as connection:
            replies = ReplyCache(connection)
            if path and dry_run:
                replies.take_keys_of(path)
            try:
                yield replies
                is_needed = keep
            finally:
                with suppress(sqlite3.Error):
                    is_needed = is_needed and replies.n_saved() > 0
    finally:
        if own and not is_needed:
            delete_cache(own)
