"""A file being read, which may be an unpacked or recoded copy of the user's."""

import codecs
import re
import secrets
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePath

import polars as pl

from annotaudit.files import decoded, is_wide_text
from annotaudit.reading.formats.spill import Spill

_SUFFIXES = re.compile(
    r"(\.(csv|tsv|tab|txt|jsonl?|ndjson|parquet|xls[xmb]?|ods|gz|bz2|xz|qrels|eval|out))+$", re.I
)
_FENCE = re.compile(r"^[ \t]*```\w*[ \t]*$", re.M)


@dataclass(frozen=True)
class File:
    path: Path
    name: str
    """What the user calls it."""
    scratch: Path
    """A folder for copies, which goes when reading ends."""
    n_alike: float = 0
    """How many files of its size the inputs amount to. With 0, it is held however large."""
    spill: Spill = field(default_factory=Spill)
    """One for all the inputs, since a process may open only so many files."""

    @property
    def stem(self) -> str:
        return _SUFFIXES.sub("", PurePath(self.name).name) or self.name

    def head(self, size: int) -> bytes:
        with self.path.open("rb") as file:
            return file.read(size)

    def has(self, byte: bytes) -> bool:
        with self.path.open("rb") as file:
            return any(byte in block for block in iter(lambda: file.read(1 << 18), b""))

    def copy(self, name: str | None = None) -> "File":
        """A path for a changed copy, not written yet."""
        return replace(self, path=self.scratch / secrets.token_hex(8), name=name or self.name)


def as_utf8(file: File) -> File:
    """The file itself if it is UTF-8 with usual line endings, or else such a copy."""
    head = file.head(1 << 16)
    # Text pasted from a chat comes between two lines of backticks.
    is_fenced = head.removeprefix(codecs.BOM_UTF8).lstrip().startswith(b"```")
    if head.count(b"\r") <= 2 * head.count(b"\n") and not is_fenced and not is_wide_text(head):
        with file.path.open("rb") as source, suppress(pl.exceptions.ComputeError):
            while block := source.read(1 << 18) + source.readline(1 << 24):
                if not block.isascii():
                    pl.Series([block]).cast(pl.String)  # checks UTF-8 faster than decoding does
            return file
    text, copy = decoded(file.path.read_bytes(), file.name), file.copy()
    copy.path.write_bytes((_FENCE.sub("", text) if is_fenced else text).encode())
    return copy
