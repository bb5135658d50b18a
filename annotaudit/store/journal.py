"""The journal: scores saved as they come, in a SQLite file beside the output.

The run's list of rows is kept in temporary tables, so memory does not grow with the corpus.
"""

import json
import logging
import math
import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import polars as pl

from annotaudit.errors import AnnotauditError, NewerFormatError
from annotaudit.store.cache import ScoreCache, connected, delete_cache, unpacked
from annotaudit.store.layout import Record, readout_prefixes
from annotaudit.store.read import batches, reading, records_in, typed
from annotaudit.store.readouts import Readouts, has_failed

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

    def take_displaced(self, output: Path) -> None:
        """After the output's own scores: those that it once held."""
        self._last_own = self._db.execute("SELECT max(rowid) FROM scores").fetchone()[0] or 0
        self.copy_from(displaced_path(output))

    def n_unlisted(self) -> int:
        """The output's own scores that none of its new rows uses."""
        return self._db.execute(f"SELECT count(*) {_UNLISTED}", (self._last_own,)).fetchone()[0]

    def set_aside(self, output: Path, *, with_replies: bool) -> None:
        """Keep the scores that `output` is about to lose, so that going back costs nothing."""
        path = displaced_path(output)
        if self.n_unlisted() or path.exists():
            with connected(path, output) as connection:
                displaced = ScoreCache(connection)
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
def open_journal(output: Path | None) -> Iterator[Journal]:
    """The journal of `output`. It is deleted when the block succeeds, or when it holds nothing."""
    path, keep = output and journal_path(output), True
    try:
        with connected(path, output) as connection:
            journal = Journal(connection)
            try:
                yield journal
                keep = False
            finally:
                with suppress(sqlite3.Error):
                    keep = keep and journal.n_saved() > 0
    finally:
        if path and not keep:
            delete_cache(path)


def take_earlier_scores(output: Path, journal: Journal) -> None:
    if not output.is_file() or not output.stat().st_size:
        return
    records: dict[str, Record] = {}
    try:
        with reading(output):
            for batch in batches(output):
                records |= records_in(batch, output)
                frame = typed(batch, output)
                for task, record in records.items():
                    rows = frame.filter(pl.col("task") == task) if task else frame
                    _take(rows, record, journal)
    except NewerFormatError:
        raise
    except AnnotauditError:
        logging.getLogger("annotaudit").info(
            f"{output} is damaged, so the items that cannot be read from it are rerun."
        )


def _take(rows: pl.DataFrame, record: Record, journal: Journal) -> None:
    names = [
        prefix + label for prefix in readout_prefixes(record.readout) for label in record.labels
    ]
    rows = rows.drop_nulls([*names, "key", "shortened"])
    if "raw" in rows.columns:  # the first release gave a failed call a key too
        rows = rows.filter(
            pl.Series([not has_failed(raw) for raw in rows["raw"]], dtype=pl.Boolean)
        )
    values = rows.select(names).to_numpy()
    censored = None
    if all(f"censored_{label}" in rows.columns for label in record.labels):
        flags = rows.select(f"censored_{label}" for label in record.labels)
        censored = flags.fill_null(False).to_numpy()
    raw = rows["raw"].to_numpy() if "raw" in rows.columns else None
    readouts = Readouts(
        values.reshape(-1, 3, len(record.labels)), rows["shortened"].to_numpy(), censored, raw=raw
    )
    journal.save(rows["key"].to_list(), readouts)
