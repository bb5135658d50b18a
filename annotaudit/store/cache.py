"""Scores by key in SQLite, so that no prompt is scored twice.

A key is a hash of the model, the label words and the prompt, so the file holds no item's text,
unless a sampled reply quotes it.
"""

import logging
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any, Self

import numpy as np

from annotaudit.errors import AnnotauditError
from annotaudit.store.readouts import Readouts, has_failed

_TABLE = """
CREATE TABLE IF NOT EXISTS scores (
    key TEXT PRIMARY KEY, readouts BLOB, censored BLOB, shortened INTEGER, hidden BLOB, raw TEXT
)
"""
_FORMAT = 1
_DECIMALS = 6  # as in a score file, so that a score is the same fresh or read back


class Cache:
    """One table of a SQLite file, which keeps what has been paid for."""

    _table: str
    _insert: str
    _columns_to_copy = "*"

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._db = connection

    @classmethod
    @contextmanager
    def opened(
        cls, path: Path | None, output: Path | None, *, keep: bool = True, dry_run: bool = False
    ) -> Iterator[Self]:
        """The cache at `path`, or a temporary one. Errors name `output`, which the user chose.

        The file is deleted if it holds nothing or, without `keep`, if the block succeeds. A dry
        run works on a temporary copy.
        """
        own, is_needed = None if dry_run else path, True
        try:
            with closing(_connect(own, output)) as connection:
                cache = cls(connection)
                if path and dry_run:
                    cache.copy_from(path)
                try:
                    yield cache
                    is_needed = keep
                finally:
                    with suppress(sqlite3.Error):
                        is_needed = is_needed and cache.n_saved() > 0
        except sqlite3.OperationalError as error:
            raise _explained(error, output) from None
        except sqlite3.DatabaseError:
            message = f"{own} is damaged. Delete it, and run the command again."
            raise AnnotauditError(message) from None
        finally:
            if own and not is_needed:
                _delete(own)

    def add(self, rows: Iterable[Sequence[Any]]) -> None:
        with self._db:
            self._db.executemany(self._insert, rows)

    def copy_from(self, path: Path) -> None:
        """Add what another cache holds, and leave that one as it is."""
        if path.is_file():
            with suppress(sqlite3.Error), closing(sqlite3.connect(path, 0)) as other:
                other.execute("PRAGMA locking_mode = EXCLUSIVE")
                self.add(other.execute(f"SELECT {self._columns_to_copy} FROM {self._table}"))

    def n_saved(self) -> int:
        return self._db.execute(f"SELECT count(*) FROM {self._table}").fetchone()[0]


class ScoreCache(Cache):
    _table = "scores"
    _insert = (
        "INSERT INTO scores VALUES (?, ?, ?, ?, ?, ?) "
        "ON CONFLICT (key) DO UPDATE SET hidden = coalesce(hidden, excluded.hidden)"
    )

    def __init__(self, connection: sqlite3.Connection) -> None:
        super().__init__(connection)
        self.wants_hidden: set[str] = set()
        """Keys whose hidden states are kept whenever they are scored, to spare a second pass."""
        connection.create_function("has_failed", 1, has_failed)
        with connection:
            connection.execute("DELETE FROM scores WHERE raw IS NOT NULL AND has_failed(raw)")

    def has(self, key: str, *, hidden: bool = False) -> bool:
        query = "SELECT hidden IS NOT NULL FROM scores WHERE key = ?"
        row = self._db.execute(query, (key,)).fetchone()
        return row is not None and bool(row[0] or not hidden)

    def has_answer(self, key: str) -> bool:
        """A row with no label at all has only zeros."""
        query = "SELECT 1 FROM scores WHERE key = ? AND readouts != zeroblob(length(readouts))"
        return bool(self._db.execute(query, (key,)).fetchone())

    def save(self, keys: Sequence[str], readouts: Readouts) -> None:
        """A key that is already there keeps its scores, and may gain a hidden state."""
        values = (readouts.values.astype(float).round(_DECIMALS) + 0.0).astype("<f8")
        censored, hidden = readouts.censored, readouts.hidden
        rows = (
            (
                key,
                values[at].tobytes(),
                None if censored is None else censored[at].tobytes(),
                int(readouts.shortened[at]),
                None if hidden is None else hidden[at].astype("<f4").tobytes(),
                None if readouts.raw is None else readouts.raw[at],
            )
            for at, key in enumerate(keys)
        )
        super().add(rows)

    def load(self, keys: Sequence[str], *, hidden: bool = False) -> Readouts:
        query = "SELECT readouts, censored, shortened, raw, hidden FROM scores WHERE key = ?"
        rows = [self._db.execute(query, (key,)).fetchone() for key in keys]
        return unpacked(*zip(*rows, strict=True), with_hidden=hidden)

    def add(self, rows: Iterable[Sequence[Any]]) -> None:
        """Rows of another cache's table, but for those of failed calls."""
        whole = ((*row, None, None)[:6] for row in rows)
        super().add(row for row in whole if not has_failed(row[-1]))

    def forget_replies(self) -> None:
        """Keep the scores, and nothing that may quote an item."""
        with self._db:
            n_rows = self._db.execute("UPDATE scores SET raw = NULL WHERE raw NOT NULL").rowcount
        if n_rows:
            self._db.execute("VACUUM")


def unpacked(*columns: Sequence[Any], with_hidden: bool = False) -> Readouts:
    values, censored, shortened, raw = columns[:4]
    numbers = np.frombuffer(b"".join(values), "<f8").reshape(len(values), 3, -1)
    flags = b"".join(row or bytes(numbers.shape[2]) for row in censored)
    return Readouts(
        numbers,
        np.array(shortened, bool),
        np.frombuffer(flags, bool).reshape(len(values), -1) if any(censored) else None,
        np.frombuffer(b"".join(columns[4]), "<f4").reshape(len(values), -1)
        if with_hidden
        else None,
        np.array(raw, object) if any(text is not None for text in raw) else None,
    )


def _connect(path: Path | None, output: Path | None) -> sqlite3.Connection:
    try:
        if path:
            path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise _explained(error, output) from None
    connection = sqlite3.connect(path or "", timeout=0)
    try:
        # The lock keeps a second run out. The log makes each save cheap, and safe from a kill.
        connection.execute("PRAGMA locking_mode = EXCLUSIVE")
        if connection.execute("PRAGMA user_version").fetchone()[0] > _FORMAT:
            raise AnnotauditError(f"{path} is from a newer annotaudit. Upgrade, or delete it.")
        connection.execute("PRAGMA journal_mode = WAL")
        connection.execute("PRAGMA synchronous = NORMAL")
        connection.executescript(f"PRAGMA user_version = {_FORMAT}; {_TABLE}")
        n_columns = len(connection.execute("SELECT * FROM scores LIMIT 0").description)
        for column in ("hidden BLOB", "raw TEXT")[n_columns - 4 :]:  # the first release had fewer
            connection.execute(f"ALTER TABLE scores ADD COLUMN {column}")
    except BaseException as error:
        connection.close()
        if path and getattr(error, "sqlite_errorname", "") in ("SQLITE_NOTADB", "SQLITE_CORRUPT"):
            logging.getLogger("annotaudit").info(f"{path} is damaged, so its items are rerun.")
            _delete(path)
            return _connect(path, output)
        raise
    return connection


def _delete(path: Path) -> None:
    path.with_name(f"{path.name}-wal").unlink(missing_ok=True)
    path.unlink(missing_ok=True)


def _explained(error: Exception, output: Path | None) -> AnnotauditError:
    if getattr(error, "sqlite_errorname", "") == "SQLITE_BUSY":
        return AnnotauditError(
            f"Another run is writing {output}. Wait for it, or choose another file with -o."
        )
    reason = getattr(error, "strerror", None) or error
    return AnnotauditError(
        f"Cannot write {output or 'a temporary file'}: {reason}. "
        "If the disk is full, free some space and run the same command again: it resumes from "
        "the scores already saved. Otherwise choose another place with -o."
    )
