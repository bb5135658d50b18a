"""Format 1 of the score file: its columns, and the record of how the scores were made.

The record is JSON in the `scored_with` column of each task's first row. So any table reader opens
the file, and a copy keeps the record.
"""

import json
from pathlib import Path

from pydantic import BaseModel, ConfigDict, ValidationError

from annotaudit.errors import AnnotauditError, refuse_newer

FORMAT = 1
RECORD = "scored_with"
READOUTS = ("sum", "mean", "first")

_KINDS = ("csv", "tsv", "jsonl", "parquet")


class Record(BaseModel):
    """How one task's scores were made. It holds no item's text, no path and no address."""

    # A later release may add a key without changing the format.
    model_config = ConfigDict(frozen=True, extra="ignore")

    format: int = FORMAT
    annotaudit: str
    model: str
    revision: str | None = None
    backend: str
    dtype: str | None = None
    prompt: str
    system: str | None = None
    form: str
    """What the model is given, with `{prompt}` and `{label}` in their places."""
    labels: tuple[str, ...]
    label_words: tuple[str, ...]
    readout: str = "sum"
    first_token_only: bool = False
    """The scores come from a server's list of the likeliest first tokens."""
    from_requests: bool | None = None
    """Each item had its own messages, from a request file. `prompt` is then empty."""
    answer_prefix: str | None = None
    samples: int | None = None
    max_tokens: int | None = None
    extra_body: str | None = None
    """A digest of it."""


def kind_of(path: Path) -> str:
    kind = path.suffix.lower()[1:].replace("ndjson", "jsonl")
    if kind not in _KINDS:
        raise AnnotauditError(
            f"The name of the score file {path} must end in .csv, .tsv, .jsonl or .parquet."
        )
    return kind


def readout_prefixes(chosen: str) -> list[str]:
    """What the columns of each of READOUTS start with."""
    return ["score_" if readout == chosen else f"{readout}_" for readout in READOUTS]


def parse_record(text: str, path: Path) -> Record:
    try:
        refuse_newer(path, json.loads(text)["format"], FORMAT)
        return Record.model_validate_json(text)
    except (ValueError, KeyError, TypeError, ValidationError):
        raise AnnotauditError(
            f"{path}: column '{RECORD}' is damaged. Delete that column, or score the items again."
        ) from None
