"""The journal: scores saved as they come, in a SQLite file beside the output.

The run's list of rows is kept in temporary tables, so memory does not grow with the corpus.
"""

import json
import logging
import math
import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path

from annotaudit.errors import AnnotauditError, NewerFormatError
from annotaudit.store.cache import ScoreCache, unpacked
from annotaudit.store.read import keyed_scores
from annotaudit.store.readouts import Readouts

Values = Mapping[str, str]

_TABLES = """
CREATE TEMP TABLE rows (task TEXT, item TEXT, key TEXT, UNIQUE (task, item));
CREATE TEMP TABLE pending (task TEXT, key TEXT, item_values TEXT, UNIQUE (task, key));
"""
_UNLISTED = "FROM scores WHERE rowid <= ? AND key NOT IN (SELECT key FROM rows)"


class Journal(ScoreCache):
    def __init__(self, connection: sqlite3.Connection) -> None:
        super().__init__(connection)
        connection.executescript(_TABLES)
        self._last_own: float = math.inf

    def resume(self, output: Path) -> None:
        """Take the output's own scores, and after them those that it once held."""
        if output.is_file() and output.stat().st_size:
            try:
                for keys, readouts in keyed_scores(output):
                    self.save(keys, readouts)
            except NewerFormatError:
                raise
            except AnnotauditError:
                logging.getLogger("annotaudit").info(
                    f"{output} is damaged, so the items that cannot be read from it are rerun."
                )
        self._last_own = self._db.execute("SELECT max(rowid) FROM scores").fetchone()[0] or 0
        self.copy_from(displaced_path(output))

    def n_unlisted(self) -> int:
        """The output's own scores that none of its new rows uses."""
        return self._db.execute(f"SELECT count(*) {_UNLISTED}", (self._last_own,)).fetchone()[0]

    def set_aside(self, output: Path, *, with_replies: bool) -> None:
        """Keep the scores that `output` is about to lose, so that going back costs nothing."""
        path = displaced_path(output)
        if self.n_unlisted() or path.exists():
            with ScoreCache.opened(path, output) as displaced:
                displaced.add(self._db.execute(f"SELECT * {_UNLISTED}", (self._last_own,)))
                if not with_replies:
                    displaced.forget_replies()

    def add_row(self, task: str, item: str, key: str) -> str | None:
        """List a row of the output. If the item is already listed, returns the key that it has."""
        insert = "INSERT OR IGNORE INTO rows VALUES (?, ?, ?)"
        if self._db.execute(insert, (task, item, key)).rowcount:
            return None
        query = "SELECT key FROM rows WHERE task = ? AND item = ?"
        return self._db.execute(query, (task, item)).fetchone()[0]

    def add_pending(self, task: str, key: str, values: Values) -> bool:
        """List a prompt to score. False if it is already listed."""
        row = (task, key, json.dumps(values))
        return bool(
            self._db.execute("INSERT OR IGNORE INTO pending VALUES (?, ?, ?)", row).rowcount
        )

    def pending(self, task: str, size: int) -> Iterator[list[tuple[str, Values]]]:
        """Keys and item values, in an order that does not depend on the input's."""
        query = (
            "SELECT key, item_values FROM pending WHERE task = ? AND key > ? ORDER BY key LIMIT ?"
        )
        last = ""
        while rows := self._db.execute(query, (task, last, size)).fetchall():
            last = rows[-1][0]
            yield [(key, json.loads(values)) for key, values in rows]

    def any_censored(self) -> bool:
        """Whether some rows came from a list of the likeliest tokens, or got no answer."""
        return self._any("censored IS NOT NULL")

    def any_whole_label(self) -> bool:
        """Whether some label's sum over its tokens is not its first token's score."""
        third = "length(readouts) / 3"
        return self._any(f"substr(readouts, 1, {third}) != substr(readouts, 2 * {third} + 1)")

    def _any(self, condition: str) -> bool:
        query = f"SELECT 1 FROM rows JOIN scores USING (key) WHERE {condition} LIMIT 1"
        return bool(self._db.execute(query).fetchone())

    def scored(self, task: str, size: int) -> Iterator[tuple[list[str], list[str], Readouts]]:
        """Items, keys and readouts, in the order in which the rows were listed."""
        query = (
            "SELECT item, key, readouts, censored, shortened, raw "
            "FROM rows NOT INDEXED CROSS JOIN scores USING (key) WHERE task = ? ORDER BY rows.rowid"
        )
        with closing(self._db.execute(query, (task,))) as cursor:
            while rows := cursor.fetchmany(size):
                items, keys, *columns = zip(*rows, strict=True)
                yield list(items), list(keys), unpacked(*columns)


def journal_path(output: Path) -> Path:
    return output.with_name(f"{output.name}.partial")


def displaced_path(output: Path) -> Path:
    return output.with_name(f"{output.stem}.earlier.sqlite")


@contextmanager
def open_journal(output: Path | None, *, dry_run: bool = False) -> Iterator[Journal]:
    """The journal of `output`, with every score that earlier runs left in it or beside it."""
    path = output and journal_path(output)
    with Journal.opened(path, output, keep=False, dry_run=dry_run) as journal:
        if output:
            journal.resume(output)
        yield journal
