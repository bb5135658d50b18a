"""One reader per format. A format is recognised by its content, never by the file's name."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from annotaudit.errors import AnnotauditError, listed
from annotaudit.reading.formats import (
    archives,
    delimited,
    foreign,
    json_shapes,
    json_text,
    parquet,
    records,
    workbook,
)
from annotaudit.reading.formats.file import File, as_utf8
from annotaudit.reading.formats.logs import deepeval, inspect_ai, lm_eval, promptfoo, qrels
from annotaudit.reading.formats.providers import anthropic, bedrock, gemini, openai
from annotaudit.reading.formats.spill import Spill
from annotaudit.reading.formats.tools import (
    argilla,
    doccano,
    doccano_csv,
    label_studio,
    label_studio_csv,
    long_export,
    mturk,
    prodigy,
)
from annotaudit.reading.grid import Grid, no_rows

# Each has FORMAT, recognises(record) and read(file, records).
_JSON_EXPORTS = (
    *(openai, anthropic, gemini, bedrock),
    *(label_studio, argilla, prodigy, doccano),
    *(inspect_ai, promptfoo, lm_eval, deepeval),
)
# Each has recognises(grid) and read(grid).
_TABLE_EXPORTS = (mturk, label_studio_csv, doccano_csv, long_export)
_MAX_ARCHIVE_DEPTH = 3


def read_file(
    path: Path, batch_rows: int | None = None, n_alike: float = 0, spill: Spill | None = None
) -> Iterator[Grid]:
    try:
        with TemporaryDirectory(prefix="annotaudit-") as scratch:
            file = File(path, str(path), Path(scratch), n_alike, spill or Spill())
            if not path.is_file():  # a pipe can be read only once
                file = file.copy()
                with path.open("rb") as source, file.path.open("wb") as target:
                    shutil.copyfileobj(source, target)
            for grid in _read(file, batch_rows, depth=0):
                export = next((kind for kind in _TABLE_EXPORTS if kind.recognises(grid)), None)
                grid.path = str(path)
                yield replace(export.read(grid), path=grid.path) if export else grid
    except OSError as error:
        raise AnnotauditError(f"Cannot read {path}: {error.strerror or error}.") from None


def _read(file: File, batch_rows: int | None, depth: int) -> Iterator[Grid]:
    foreign.refuse(file)
    if file.head(4) == b"PAR1":
        if argilla.recognises(dict.fromkeys(parquet.column_names(file))):
            with _shape_reported(file, argilla.FORMAT):
                yield argilla.read(file, parquet.records(file))
        else:
            yield from parquet.read(file, batch_rows)
    elif inspect_ai.is_packed(archives.member_names(file)):
        with _shape_reported(file, inspect_ai.FORMAT):
            yield inspect_ai.read_packed(file)
    elif workbook.recognises(file):
        yield from workbook.read(file)
    elif archives.recognises(file):
        if depth == _MAX_ARCHIVE_DEPTH:
            raise AnnotauditError(f"{file.name} is an archive inside archives. Unpack it first.")
        for member in archives.unpack(file):
            yield from _read(member, batch_rows, depth + 1)
    elif json_text.recognises(file := as_utf8(file)):
        yield from _read_json(file, batch_rows)
    elif qrels.recognises(file):
        yield qrels.read(file)
    else:
        yield from delimited.read(file, batch_rows)


def _read_json(file: File, batch_rows: int | None) -> Iterator[Grid]:
    json_text.check_limits(file)
    if json_text.has_a_record_per_line(file):
        yield from _read_records(file, json_text.LINES, json_text.lines(file), batch_rows)
        return
    documents = json_text.documents(file)
    document = documents[0] if len(documents) == 1 else None
    if isinstance(document, dict) and {"verdict", "provenance"} <= document.keys():
        raise AnnotauditError(
            f"{file.name} is an audit's result, not data. To render it, run: annotaudit report"
        )
    if len(documents) != 1 or _export_of(documents):
        yield from _read_records(file, "JSON", iter(documents), batch_rows)
        return
    tables, others = json_shapes.tables_in(document)
    if not tables:
        yield from _read_records(file, *json_shapes.as_records(document), batch_rows)
    for key, table in tables.items():
        for grid in _read_records(file, "JSON", iter(table), batch_rows):
            if len(tables) > 1:
                grid.name, grid.stem = f"{file.name} [{key}]", key.rpartition(".")[2]
            if others:
                grid.notes.append(
                    f"{file.name}: read the records under {listed(tables)}, and left out "
                    f"{listed(others)}. To read those, save them as a file of their own."
                )
            yield grid


def _read_records(
    file: File, format: str, values: Iterator[Any], batch_rows: int | None
) -> Iterator[Grid]:
    head = list(islice(values, 50))
    if not head:
        raise no_rows(file.name)
    if export := _export_of(head):
        with _shape_reported(file, export.FORMAT):
            yield export.read(file, chain(head, values))
    elif format == json_text.LINES and not batch_rows:
        yield records.read_lines(file, head)
    else:
        yield from records.read(file, format, chain(head, values), batch_rows)


def _export_of(head: list[Any]) -> Any:
    objects = [record for record in head if isinstance(record, dict)]
    return next((export for export in _JSON_EXPORTS if any(map(export.recognises, objects))), None)


@contextmanager
def _shape_reported(file: File, format: str) -> Iterator[None]:
    try:
        yield
    except (AttributeError, KeyError, IndexError, TypeError, ValueError, OverflowError) as error:
        raise AnnotauditError(
            f"{file.name} looks like {format}, but one of its records has another "
            f"shape ({type(error).__name__}: {str(error)[:80]}). Export it again, and "
            "keep other kinds of record in files of their own."
        ) from None
