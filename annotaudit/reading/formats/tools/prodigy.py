"""Prodigy's db-out, from the choice and the classification interfaces."""

from collections.abc import Iterable
from typing import Any

from annotaudit.errors import AnnotauditError
from annotaudit.reading.formats.file import File
from annotaudit.reading.formats.tools.gathering import Gathering, Response
from annotaudit.reading.grid import Grid
from annotaudit.table import SKIPPED

FORMAT = "Prodigy"
_OWN_KEYS = ("meta", "options", "accept", "answer", "config", "label", "spans", "tokens", "score")
_VERDICTS = {"accept": "yes", "reject": "no"}


def recognises(record: dict[str, Any]) -> bool:
    is_marked = any(key in record for key in ("_input_hash", "_task_hash", "_view_id"))
    return is_marked and record.get("answer") in ("accept", "reject", "ignore")


def read(file: File, records: Iterable[Any]) -> Grid:
    export = Gathering(file, FORMAT)
    for record in records:
        person = record.get("_annotator_id") or record.get("_session_id") or file.stem
        response = Response(person, "human", when=f"{record.get('_timestamp')!s:>20}")
        if "accept" in record or "options" in record:
            texts = {own["id"]: own.get("text", own["id"]) for own in record.get("options") or []}
            response.answers = {"": [texts.get(own, own) for own in record.get("accept") or []]}
            response.status = 0 if record["answer"] == "accept" else SKIPPED
        elif (view := record.get("_view_id") or "").endswith(("_manual", "relations", "_input")):
            raise AnnotauditError(
                f"{file.name} is from Prodigy's {view} interface, which gives no label to a whole "
                "item. Export a dataset made with the choice or classification interface."
            )
        else:
            # The person says yes or no to the label shown, so each such label is a task.
            response.answers = {str(record.get("label") or ""): _VERDICTS.get(record["answer"])}
            response.status = 0 if record["answer"] in _VERDICTS else SKIPPED
        response.is_partial = True
        own = {key: record[key] for key in record if key not in _OWN_KEYS and key[:1] != "_"}
        export.add((record.get("meta") or {}) | own, [response], record.get("_input_hash"))
    return export.finish()
