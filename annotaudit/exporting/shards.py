"""A Parquet file again, with further columns and the features that the Hub keeps in it.

pyarrow does this, since polars would widen the types of the columns that are only passed on.
"""

import json
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from annotaudit.exporting.rows import spelled_out
from annotaudit.reading.answers.aliases import read_aliases
from annotaudit.spelling import fold
from annotaudit.study import Study
from annotaudit.table import TaskTable

Features = dict[str, dict[str, Any]]
"""By column, as `datasets` stores them."""
_METADATA = b"huggingface"
_UNLABELLED = -1
_TYPES: dict[object, str] = {pl.String: "string", pl.Boolean: "bool", pl.Float64: "float64"}


@dataclass
class Shard:
    source: Path
    added: pl.DataFrame
    """The new columns, with a row for each of the file's."""
    features: Features
    """Of those."""
    hidden: Collection[str]
    n_bytes: int = 0
    """In memory, once it has been written."""

    def write(self, target: Path) -> None:
        """Row group by row group: the Hub's viewer needs them as small as they were."""
        with self.source.open("rb") as source, target.open("wb") as sink:
            file = pq.ParquetFile(source)
            kept = [name for name in file.schema_arrow.names if name not in self.hidden]
            schema, at = self._schema(file.schema_arrow, kept), 0
            with pq.ParquetWriter(sink, schema, write_page_index=True) as writer:
                for number in range(file.num_row_groups):
                    own = file.read_row_group(number).select(kept)
                    added = spelled_out(self.added.slice(at, len(own)))
                    columns = [one.to_arrow().cast(schema.field(one.name).type) for one in added]
                    rows = pa.table([*own.columns, *columns], schema=schema)
                    writer.write_table(rows, row_group_size=max(len(rows), 1))
                    at, self.n_bytes = at + len(rows), self.n_bytes + rows.nbytes

    def _schema(self, old: pa.Schema, kept: Sequence[str]) -> pa.Schema:
        added = [(name, one.get("dtype", "int64")) for name, one in self.features.items()]
        own = {name: one for name, one in _features(old).items() if name in kept}
        described = json.dumps({"info": {"features": own | self.features}})
        return pa.schema([*map(old.field, kept), *added], {_METADATA: described})


def shape(path: Path) -> tuple[list[str], int]:
    """Its columns, and its number of rows."""
    with path.open("rb") as source:
        file = pq.ParquetFile(source)
        return file.schema_arrow.names, file.metadata.num_rows


def _features(schema: pa.Schema) -> Features:
    try:
        return dict(json.loads((schema.metadata or {})[_METADATA])["info"]["features"])
    except (ValueError, KeyError, TypeError):
        return {}


def class_codes(
    path: Path, task: TaskTable, study: Study
) -> tuple[list[str], dict[str, int]] | None:
    """If the task's labels were a ClassLabel: its names, and each label's number.

    The reference's numbering comes first. A class that it lacks is added at its end.
    """
    with path.open("rb") as source:
        found = dict(_class_labels(_features(pq.read_schema(source))))
    aliases, labels = read_aliases(study), {*map(fold, task.labels)}
    people = [one.name for one in task.annotators if one.role != "llm"]

    def numbers(column: str) -> dict[str, int]:
        meant = (fold(aliases.get(fold(name), name)) for name in found[column])
        return {label: at for at, label in reversed([*enumerate(meant)]) if label in labels}

    answers = [column for column in found if column not in task.items and numbers(column)]
    if not answers:
        return None
    best = max(answers, key=lambda column: (column in people, len(numbers(column))))
    known, names = numbers(best), found[best]
    new = [label for label in task.labels if fold(label) not in known]
    known |= {fold(label): at for at, label in enumerate(new, len(names))}
    return [*names, *new], {label: known[fold(label)] for label in task.labels}


def _class_labels(features: Mapping[str, Any], path: str = "") -> Iterator[tuple[str, list[str]]]:
    for name, feature in features.items():
        if isinstance(feature, dict) and feature.get("_type") == "ClassLabel":
            yield path + name, [*map(str, feature.get("names") or ())]
        elif isinstance(feature, dict) and "_type" not in feature:
            yield from _class_labels(feature, f"{path}{name}.")


def encoded(
    added: pl.DataFrame, classes: Mapping[str, tuple[list[str], dict[str, int]]]
) -> tuple[pl.DataFrame, Features]:
    """`classes` are by column, from `class_codes`."""
    features = {
        name: {"names": classes[name][0], "_type": "ClassLabel"}
        if name in classes
        else {"dtype": _TYPES[kind], "_type": "Value"}
        for name, kind in spelled_out(added.clear()).schema.items()
    }
    numbered = (
        pl.col(name)
        .cast(pl.String)
        .replace_strict(codes, default=_UNLABELLED, return_dtype=pl.Int64)
        for name, (_, codes) in classes.items()
    )
    return added.with_columns(numbered), features
