"""gzip, bzip2, xz and zip, unpacked to scratch files within the limits."""

import bz2
import gzip
import lzma
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import PurePath
from typing import IO, Any

from annotaudit.errors import AnnotauditError, listed
from annotaudit.reading import limits
from annotaudit.reading.formats import foreign
from annotaudit.reading.formats.file import File

_OPENERS: dict[bytes, Callable[..., Any]] = {
    b"\x1f\x8b": gzip.open,
    **{b"BZh%d1AY" % level: bz2.open for level in range(1, 10)},
    b"\xfd7zXZ": lzma.open,
}
# RuntimeError is zipfile's for a password or an unknown method.
_DAMAGE: tuple[type[Exception], ...] = (
    *(zipfile.BadZipFile, gzip.BadGzipFile, zlib.error, lzma.LZMAError),
    *(EOFError, ValueError, RuntimeError),
)
_DATA_NAME = re.compile(
    r"\.(csv|tsv|jsonl?|ndjson|parquet|xls[xm]?|ods|qrels|jsonl\.out)(\.(gz|bz2|xz))?$|\.(zip|eval)$",
    re.I,
)
# Files that describe a dataset and hold none of its rows.
_SIDE_FILE = re.compile(r"(dataset_infos?|dataset_dict|state|.*\.design)\.json")


def is_data_name(path: PurePath) -> bool:
    """Whether a file in a folder or an archive is worth reading."""
    is_hidden = any(part.startswith((".", "~$", "__MACOSX")) for part in path.parts)
    return (
        bool(_DATA_NAME.search(path.name)) and not is_hidden and not _SIDE_FILE.fullmatch(path.name)
    )


def is_zip(file: File) -> bool:
    return file.head(4) in (b"PK\x03\x04", b"PK\x05\x06")


def member_names(file: File) -> list[str]:
    if not is_zip(file):
        return []
    with damage_reported(file), zipfile.ZipFile(file.path) as archive:
        return archive.namelist()


def recognises(file: File) -> bool:
    return is_zip(file) or _opener(file) is not None


def _opener(file: File) -> Callable[..., Any] | None:
    head = file.head(8)
    return next((opener for magic, opener in _OPENERS.items() if head.startswith(magic)), None)


def unpack(file: File) -> Iterator[File]:
    if opener := _opener(file):
        with damage_reported(file), opener(file.path) as stream:
            unpacked = _save(file, stream, file.name)
        yield unpacked
        return
    with open_zip(file) as archive:
        names = sorted(name for name in archive.namelist() if is_data_name(PurePath(name)))
        # A member's name is only ever shown: its content goes to a file that we name.
        members = [_save(file, archive.open(name), f"{file.name}/{name}") for name in names]
        if not members:
            others = [name for name in archive.namelist() if not name.endswith("/")]
            for name in others[:3]:  # as torch and numpy save theirs
                foreign.refuse(_save(file, archive.open(name), f"{file.name}/{name}"))
            raise AnnotauditError(
                f"{file.name} holds no CSV, TSV, JSON, Parquet or Excel file"
                + (f", but {listed(others, 3)}." if others else ".")
            )
    yield from members


@contextmanager
def open_zip(file: File) -> Iterator[zipfile.ZipFile]:
    with damage_reported(file), zipfile.ZipFile(file.path) as archive:
        members = archive.infolist()
        if len(members) > limits.MAX_ARCHIVE_MEMBERS:
            raise AnnotauditError(
                f"{file.name} holds more than the limit of {limits.MAX_ARCHIVE_MEMBERS:,} files. "
                "Unpack it and pass the folder."
            )
        _check_size(file, sum(member.file_size for member in members))
        yield archive


def _save(archive: File, stream: IO[bytes], name: str) -> File:
    target = archive.copy(name)
    with target.path.open("wb") as saved:
        while block := stream.read(1 << 22):
            _check_size(archive, saved.tell() + len(block))
            saved.write(block)
    return target


def _check_size(file: File, n_unpacked: int) -> None:
    # Archives inside an archive share its allowance.
    n_so_far = sum(copy.stat().st_size for copy in file.scratch.glob("*"))
    limits.check_unpacked_size(file.name, limits.MAX_UNPACKED_BYTES, n_so_far)
    limits.check_unpacked_size(file.name, file.path.stat().st_size, n_unpacked)


@contextmanager
def damage_reported(file: File, *others: type[Exception]) -> Iterator[None]:
    try:
        yield
    except (*others, *_DAMAGE) as error:
        raise AnnotauditError(
            f"Cannot unpack {file.name}: it is damaged, cut short or locked with a password "
            f"({str(error)[:80]}). Download or save it again."
        ) from None
