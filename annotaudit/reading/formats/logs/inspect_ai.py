"""Inspect's logs, JSON and .eval. Each scorer is an annotator."""

import json
import re
import sys
from collections.abc import Iterable, Iterator
from typing import Any

from annotaudit import progress
from annotaudit.errors import AnnotauditError
from annotaudit.phrases import count
from annotaudit.reading import limits
from annotaudit.reading.formats import archives
from annotaudit.reading.formats.cells import content_text
from annotaudit.reading.formats.file import File
from annotaudit.reading.formats.tools.gathering import Gathering, Response
from annotaudit.reading.grid import Grid
from annotaudit.table import ERROR

FORMAT = "Inspect log"
_SAMPLE = re.compile(r"samples/.+_epoch_\d+\.json")


def recognises(record: dict[str, Any]) -> bool:
    spec = record.get("eval")
    return isinstance(spec, dict) and {"task", "model"} <= spec.keys() and "status" in record


def read(file: File, logs: Iterable[Any]) -> Grid:
    return _gathered(file, (sample for log in logs for sample in log.get("samples") or []))


def is_packed(names: list[str]) -> bool:
    """A run that was stopped has its journal, and no header yet."""
    return "_journal/start.json" in names or (
        "header.json" in names and any(map(_SAMPLE.match, names))
    )


def read_packed(file: File) -> Grid:
    return _gathered(file, _packed_samples(file))


def _packed_samples(file: File) -> Iterator[Any]:
    if sys.version_info >= (3, 14):
        import zipfile

        from compression.zstd import ZstdError
    else:
        from backports.zstd import ZstdError, zipfile

    damage = archives.damage_reported(file, ZstdError, zipfile.BadZipFile)
    with damage, zipfile.ZipFile(file.path) as archive:
        # A sample that was retried is there twice, and the later one counts.
        members = {m.filename: m for m in archive.infolist() if _SAMPLE.fullmatch(m.filename)}
        for member in progress.through(f"Reading {file.name}", list(members.values())):
            limits.check_unpacked_size(file.name, member.compress_size, member.file_size)
            yield json.loads(archive.read(member))


def _gathered(file: File, samples: Iterable[Any]) -> Grid:
    entries = [
        (_columns(sample), sample.get("scores") or {}, sample.get("error")) for sample in samples
    ]
    scorers = dict.fromkeys(name for _, scores, _ in entries for name in scores)
    if not scorers:
        raise AnnotauditError(
            f"{file.name} is an Inspect log with no scored sample. Score it with `inspect score`, "
            "and keep the samples in the log."
        )
    export = Gathering(file, FORMAT, "id")
    for columns, scores, error in entries:
        responses = []
        for name in scorers:
            value = _as_scored(scores.get(name) or {})
            answers = value if isinstance(value, dict) else {"": value}
            status = ERROR if error and value is None else 0
            responses.append(Response(name, "llm", answers, status, is_partial=value is not None))
        export.add(columns, responses)
    given = (own for _, scores, _ in entries for own in scores.values() if own)
    if n_edited := sum(bool(own.get("history")) for own in given):
        export.note(
            f"read the scorer's own grade for {count(n_edited, 'edited score')}. "
            "Corrections alone are no fair sample, so they are not used as a reference."
        )
    return export.finish()


def _as_scored(score: dict[str, Any]) -> Any:
    """edit_score overwrites the value. A history starts with the scorer's, if a scorer gave one."""
    first, *edits = score.get("history") or [score]
    is_scorers = first is score or (edits and not first.get("provenance"))
    return first.get("value") if is_scorers else None


def _columns(sample: dict[str, Any]) -> dict[str, Any]:
    """What a person needs in order to grade the sample again."""
    asked, output = sample.get("input"), sample.get("output") or {}
    if isinstance(asked, list):
        asked = "\n".join(content_text(message.get("content")) for message in asked)
    replies = [choice["message"].get("content") for choice in output.get("choices") or []]
    reply = output.get("completion") or content_text(next(iter(replies), None))
    own = {"id": sample["id"], "epoch": sample.get("epoch"), "input": asked, "output": reply}
    return own | {"target": sample.get("target"), "metadata": sample.get("metadata") or {}}
