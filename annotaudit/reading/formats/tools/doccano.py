"""doccano's JSONL export of a classification project: one file per annotator."""

from collections.abc import Iterable
from typing import Any

from annotaudit.reading.formats.file import File
from annotaudit.reading.formats.tools.gathering import Gathering, Response
from annotaudit.reading.grid import Grid

FORMAT = "doccano"


def recognises(record: dict[str, Any]) -> bool:
    is_older = record.keys() - {"item_id"} == {"id", "data", "label"}
    return isinstance(record.get("label"), list) and ("Comments" in record or is_older)


def read(source: File | Grid, records: Iterable[Any]) -> Grid:
    export = Gathering(source, FORMAT)
    for record in records:
        own = {key: record[key] for key in record if key not in ("id", "label", "Comments")}
        export.add(own, [Response(source.stem, "human", {"": record["label"]})], record.get("id"))
    return export.finish()
