"""Read small text files, and write outputs so that a failure leaves the old ones whole."""

import errno
import glob
import os
import re
import shutil
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from hashlib import file_digest
from pathlib import Path

from annotaudit.errors import AnnotauditError

USUAL_REPORT = "annotaudit-report"
_LOCK = ".annotaudit.lock"
_WIDE_ENCODINGS = ["utf_16", "utf_16_le", "utf_16_be", "utf_32"]
# The default of 0.2 refuses short Portuguese text, and 1 takes Russian for Windows-1252.
_MOST_CHAOS = 0.5
_UTF8_LETTER = re.compile(rb"[\xc2-\xdf][\x80-\xbf]|[\xe0-\xef][\x80-\xbf]{2}")


def read_text(path: Path, what: str) -> str:
    try:
        return decoded(path.read_bytes(), f"The {what} {path}")
    except FileNotFoundError:
        raise AnnotauditError(f"The {what} {path} does not exist. Check the path.") from None
    except OSError as error:
        raise AnnotauditError(f"Cannot read the {what} {path}: {error.strerror}.") from None


def decoded(content: bytes, name: str) -> str:
    """Text as editors and spreadsheets save it, with any line ending."""
    text = None
    with suppress(UnicodeDecodeError):
        text = None if is_wide_text(content) else content.decode("utf-8-sig")
    if text is None:
        from charset_normalizer import from_bytes

        # Left to choose among all encodings, it misreads Windows-1252.
        encodings = _WIDE_ENCODINGS if b"\0" in content else ["cp1252"]
        best = from_bytes(content, threshold=_MOST_CHAOS, cp_isolation=encodings).best()
        if best is None or (best.encoding == "cp1252" and len(_UTF8_LETTER.findall(content)) > 1):
            raise AnnotauditError(
                f"{name} is not text in UTF-8, UTF-16 or Windows-1252, or mixes encodings. "
                "Save it as UTF-8 (in Excel: CSV UTF-8)."
            )
        text = str(best)
    return text.replace("\r\n", "\n").replace("\r", "\n")


def is_wide_text(content: bytes) -> bool:
    """UTF-16 with no mark can be valid UTF-8 too. A stray NUL is part of some text."""
    return content[:1000].count(0) > max(3, len(content[:1000]) / 50)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary path that takes the place of `path` if the block succeeds."""
    with _temporary(path) as temporary, _writing(path):
        yield temporary
        _finish(temporary, path)
        temporary.replace(path)


def write_files(contents: Mapping[Path, str | bytes]) -> None:
    with staged_files() as stage:
        for path, content in contents.items():
            stage(path, content.encode() if isinstance(content, str) else content)


@contextmanager
def staged_files() -> Iterator[Callable[[Path, bytes | Callable[[Path], None]], Path]]:
    """Put every file on the disk in full, and only then replace the older ones, in order.

    It yields a function that takes a path and its bytes or its writer, and returns the staged copy.
    """
    staged: dict[Path, Path] = {}

    def stage(path: Path, content: bytes | Callable[[Path], None]) -> Path:
        staged[path] = stack.enter_context(_temporary(path))
        with _writing(path):
            content(staged[path]) if callable(content) else staged[path].write_bytes(content)
            _finish(staged[path], path)
        return staged[path]

    with ExitStack() as stack:
        yield stage
        try:
            _rename(staged)
        except KeyboardInterrupt:
            # To stop here would leave some files old and some new.
            _rename({path: one for path, one in staged.items() if one.exists()})
            raise


@contextmanager
def sole_writer(folder: Path, names: Collection[str]) -> Iterator[None]:
    """Wait for any other writer of the folder, and remove what a killed one left of these files."""
    from filelock import FileLock

    with ExitStack() as stack:
        leftovers = []
        # Where folders cannot be locked, a leftover may be another writer's, so it stays.
        with suppress(OSError, NotImplementedError):
            folder.mkdir(parents=True, exist_ok=True)
            lock = FileLock(folder / _LOCK, mode=0o666)
            stack.enter_context(lock.acquire(poll_interval=0.005))
            # While it is held, so that whoever waits takes a new one. On Windows filelock does it.
            stack.callback(remove, folder / _LOCK)
            leftovers = [p for p in folder.glob(".*.tmp") if p.name[1:].rsplit(".", 2)[0] in names]
        yield
        for path in leftovers:
            remove(path)


def with_globs(files: Sequence[str]) -> list[str]:
    """For a command: where these are all the many Parquet files of a folder, one pattern."""
    shards: dict[str, list[str]] = {}
    for file in files:
        pattern = Path(glob.escape(str(Path(file).parent)), "*.parquet").as_posix()
        shards.setdefault(pattern if file.endswith(".parquet") else file, []).append(file)
    found: list[str] = []
    for pattern, own in shards.items():
        is_all = own[2:] and sorted(map(Path, glob.glob(pattern))) == [*map(Path, own)]  # noqa: PTH207
        found += [pattern] if is_all else own
    return found if len(found) < len(files) else [*files]


def remove(path: Path) -> None:
    with suppress(OSError):
        path.unlink()


@contextmanager
def _temporary(path: Path) -> Iterator[Path]:
    temporary = path.parent / f".{path.name}.{os.urandom(4).hex()}.tmp"
    try:
        with _writing(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            if path.exists():  # it may be private, and a kill would leave this copy behind
                temporary.touch(0o600)
        yield temporary
    finally:
        remove(temporary)


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        is_full = error.errno in (errno.ENOSPC, errno.EDQUOT, None)
        raise AnnotauditError(
            f"Cannot write {path}: {error.strerror or error}. "
            f"{'Free some space, or choose' if is_full else 'Choose'} another place with -o."
        ) from None


def _finish(temporary: Path, path: Path) -> None:
    """Put it on the disk, for the same readers as the file that it replaces."""
    # Some file systems say that they are full only now.
    with temporary.open("rb+") as written:
        os.fsync(written.fileno())
    with suppress(OSError, AttributeError):  # no earlier file, no groups, or not one of ours
        os.chown(temporary, -1, path.stat().st_gid)
    with suppress(OSError):
        shutil.copymode(path, temporary)


def _rename(staged: Mapping[Path, Path]) -> None:
    for path, temporary in staged.items():
        with _writing(path):
            temporary.replace(path)


def refuse_to_overwrite(
    outputs: Iterable[Path],
    inputs: Iterable[Path],
    objection: Callable[[Path], str | None] = lambda _: None,
) -> None:
    """The one guard, which every command asks before it replaces a file.

    `objection` gives the reason to keep an existing file, and the way out; or None if annotaudit
    wrote it and nobody has changed it.
    """
    # Unlike Path.exists, this is False for a name that is too long.
    sources = [*filter(os.path.exists, inputs)]
    for output in filter(os.path.exists, outputs):
        if output.is_dir():
            raise AnnotauditError(
                f"Cannot write {output}: it is a folder. Choose another place with -o."
            )
        if any(map(output.samefile, sources)):
            raise AnnotauditError(
                f"{output} is one of the inputs, and inputs are never changed. "
                "Choose another place with -o."
            )
        if reason := objection(output):
            raise AnnotauditError(reason)


def not_ours(path: Path) -> str:
    """The usual objection."""
    return (
        f"This would replace {path}, which annotaudit did not write or which has been edited. "
        "Move it, or choose another place with -o."
    )


@contextmanager
def with_receipt(path: Path, guard: Callable[[], None]) -> Iterator[Path]:
    """As `replacing`, for a file with no room for a checksum: a hidden file beside it has one."""
    receipt = _receipt(path)
    with _temporary(path) as temporary, _writing(path):
        yield temporary
        _finish(temporary, path)
        with sole_writer(path.parent, [receipt.name]):
            guard()  # again, since somebody may have saved the file in the meantime
            # The old file's stays, in case of a kill between the two.
            digests = map(digest, [temporary, path] if is_untouched(path) else [temporary])
            write_files({receipt: "".join(f"{one}\n" for one in digests)})
            temporary.replace(path)


def is_untouched(path: Path) -> bool:
    """Whether `with_receipt` wrote exactly these bytes here."""
    with suppress(OSError):
        return _receipt(path).read_bytes().count(digest(path).encode()) > 0
    return False


def _receipt(path: Path) -> Path:
    return path.with_name(f".{path.name}.annotaudit")


def digest(path: Path) -> str:
    with path.open("rb") as file:
        return file_digest(file, "sha256").hexdigest()
