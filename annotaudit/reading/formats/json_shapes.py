"""The shapes that a table takes inside one JSON document."""

from collections.abc import Iterator
from typing import Any

from annotaudit.reading.names import annotator_rank, column_role, id_rank, text_rank

ANNOTATOR_MAP = "annotator map"
_SECTION = "section"
_MOST_TABLES = 100
_MOST_LABELS_OF_AN_ITEM = 10
_OF_A_BATCH = {"custom_id", "key", "request"}
_OF_AN_ITEM = {"annotations", "completions", "responses", "_input_hash", "text"}


def tables_in(document: Any) -> tuple[dict[str, list[Any]], list[str]]:
    """The lists of records under a document's keys that hold its items, and the other lists' keys.

    Those are the longest list and any with its fields, as in {"train": [...], "test": [...]}.
    Where there are several, each record gains its key as a column.
    """
    found = dict(_lists_of_records(document, "")) if isinstance(document, dict) else {}
    # One item, with its annotations.
    if not found or "text" in document or ("id" in document and any(map(column_role, document))):
        return {}, []
    best = max(found, key=lambda key: (_names_items(found[key][0]), len(found[key])))
    if sum(key.rpartition(".")[2] == best.rpartition(".")[2] for key in found) > 1:
        return {}, []  # a map of items, each with its own list
    chosen = {key: own for key, own in found.items() if own[0].keys() == found[best][0].keys()}
    others, fields = [key for key in found if key not in chosen], found[best][0]
    if len(chosen) == 1:
        return chosen, others
    has_ids = any(id_rank(field) is not None for field in fields)
    # With a rater's name in each record and no id, the keys are the items.
    name = "id" if not has_ids and any(annotator_rank(f) is not None for f in fields) else _SECTION
    keyed = {key: [{name: key} | record for record in own] for key, own in chosen.items()}
    if has_ids and len(chosen) <= _MOST_TABLES:
        return keyed, others
    return {best: [record for own in keyed.values() for record in own]}, others


def _names_items(record: dict[str, Any]) -> bool:
    return any(id_rank(key) is not None or text_rank(key) is not None for key in record)


def _lists_of_records(fields: dict[str, Any], prefix: str) -> Iterator[tuple[str, list[Any]]]:
    for key, value in fields.items():
        if _all(value, dict):
            yield prefix + key, value
        elif isinstance(value, dict) and _are_columns(list(value.values())):
            yield prefix + key, list(_rows(list(value), zip(*value.values(), strict=True)))
        elif isinstance(value, dict) and prefix.count(".") < 2:
            yield from _lists_of_records(value, f"{prefix}{key}.")


def _are_columns(values: list[Any]) -> bool:
    """Lists of one length, too long to be each an item's labels."""
    lengths = {len(own) for own in values} if _all(values, list) and len(values) > 1 else set()
    return len(lengths) == 1 and lengths.pop() > max(len(values), _MOST_LABELS_OF_AN_ITEM)


def as_records(document: Any) -> tuple[str, Iterator[Any]]:
    """The format's name, and the document's records."""
    if isinstance(document, list):
        return "JSON", _rows(document[0], document[1:]) if _all(document, list) else iter(document)
    if not isinstance(document, dict) or not document:
        return "JSON", iter(())
    if isinstance(document.get("columns"), list) and _all(document.get("data"), list):
        return "JSON", _rows(document["columns"], document["data"])
    values = list(document.values())
    if _all(values, dict):
        return _from_map(document)
    is_record = bool((_OF_A_BATCH | _OF_AN_ITEM) & document.keys())
    if _all(values, list) and len({len(value) for value in values}) == 1:
        return "JSON", _rows(list(document), zip(*values, strict=True))
    names_columns = any(id_rank(key) is not None or column_role(key) for key in document)
    if is_record or names_columns:
        return "JSON", iter([document])
    return "JSON", ({"id": item, "label": label} for item, label in document.items())


def _from_map(outer: dict[str, dict[str, Any]]) -> tuple[str, Iterator[Any]]:
    inner = dict.fromkeys(key for cells in outer.values() for key in cells)
    if _names_items(outer):
        # {column: {row: value}}, as pandas writes by default.
        return "JSON", ({name: cells.get(row) for name, cells in outer.items()} for row in inner)
    names_fields = any(column_role(key) or text_rank(key) is not None for key in inner)
    if names_fields and not any(map(column_role, outer)) and len(inner) < max(len(outer), 20):
        return "JSON", ({"id": item} | cells for item, cells in outer.items())
    return ANNOTATOR_MAP, (
        {"id": item, "annotator": annotator, "label": [label] if isinstance(label, dict) else label}
        for annotator, labels in outer.items()
        for item, label in labels.items()
    )


def _rows(header: list[Any], rows: Any) -> Iterator[dict[str, Any]]:
    return (dict(zip(map(str, header), row, strict=False)) for row in rows)


def _all(values: Any, kind: type) -> bool:
    return isinstance(values, list) and bool(values) and all(isinstance(v, kind) for v in values)
