"""Whether files have changed, without reading them."""

from collections.abc import Iterable
from contextlib import suppress
from hashlib import blake2b
from pathlib import Path


def stamp_of(paths: Iterable[Path]) -> str:
    stamp = blake2b(digest_size=8)
    for path in paths:
        with suppress(OSError):
            stat = path.stat()
            stamp.update(repr((path, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)).encode())
    return stamp.hexdigest()
