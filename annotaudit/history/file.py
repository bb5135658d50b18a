"""history.json. It holds checksums and codes: no item's id or text, and no label's name."""

import base64
import json
import mmap
import zlib
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, PlainSerializer, PlainValidator, SerializationInfo, model_validator
from pydantic_core import to_json

from annotaudit.errors import AnnotauditError, refuse_newer
from annotaudit.files import read_text
from annotaudit.schema.base import Section
from annotaudit.schema.change import Try

NAME = "history.json"
FORMAT = 1
_BLOCK = 1 << 20


def _packed(values: Any) -> str:
    """The type, a colon, and base64 of zlib of the numbers' first bytes, then their second ones."""
    little = values.astype(values.dtype.newbyteorder("<"), copy=False)
    bits = little.view(f"<u{values.itemsize}")
    # These are noise or runs of one byte, so a search for other repeats only takes time.
    packer = zlib.compressobj(strategy=zlib.Z_RLE)
    parts = [
        packer.compress((bits[at : at + _BLOCK] >> 8 * plane).astype(np.uint8))
        for plane in range(values.itemsize)
        for at in range(0, len(bits), _BLOCK)
    ]
    return f"{little.dtype.str}:{base64.b64encode(b''.join([*parts, packer.flush()])).decode()}"


def _unpacked(text: Any) -> Any:
    if isinstance(text, np.ndarray):
        return text
    kind, _, content = str(text).partition(":")
    planes = np.frombuffer(zlib.decompress(base64.b64decode(content)), np.uint8)
    planes = planes.reshape(np.dtype(kind).itemsize, -1)
    values = mostly_zeros(planes.shape[1], kind)
    for own, plane in zip(values.view(np.uint8).reshape(-1, len(planes)).T, planes, strict=True):
        np.copyto(
            own, plane, where=plane > 0 if np.count_nonzero(plane) < len(plane) / 100 else True
        )
    return values


def mostly_zeros(n: int, kind: Any) -> Any:
    """Only the pages that are written take memory. numpy's own would be written 2 MB at a time."""
    return np.frombuffer(
        mmap.mmap(-1, n * np.dtype(kind).itemsize + 1, access=mmap.ACCESS_COPY), kind, n
    )


def _to_pack(values: Any, info: SerializationInfo) -> Any:
    return info.context.submit(_packed, values) if info.context else _packed(values)


Array = Annotated[Any, PlainValidator(_unpacked), PlainSerializer(_to_pack)]


class Version(Try):
    codes: Array
    """A position in the labels, or why there is none."""


class Trail(Section):
    """One task. Each array has an entry per item, in the order of the keys' checksums."""

    task: int
    """A CRC-32 of its name, as for each of the labels."""
    labels: tuple[int, ...]
    steps: Array = None
    """From each key's checksum to the next. The file omits those of the task before."""
    texts: Array
    """A checksum of a few items' texts, and 0 for the others."""
    answers: tuple[Array, ...]
    """Likewise of each LLM's raw answers in the last version."""
    reference: Array
    since: Array
    """The number of the first version that was judged on the item. 0: unchecked."""
    is_new: Array
    """Whether the item came with the last batch."""
    counts_before: dict[int, int] = Field(default_factory=dict)
    """Before that batch, the items by label, and under 0 those with none."""
    versions: tuple[Version, ...]

    @property
    def keys(self) -> Any:
        return np.cumsum(self.steps, dtype=np.uint32)


class History(Section):
    format: Literal[1] = 1
    trails: tuple[Trail, ...]

    @model_validator(mode="after")
    def _whole(self) -> Self:
        for one in self.trails:
            codes = [one.reference, *(version.codes for version in one.versions)]
            arrays = (one.steps, one.texts, one.since, one.is_new, *one.answers, *codes)
            if {np.shape(array) for array in arrays} != {(len(one.since),)} or not codes[1:]:
                raise ValueError("the arrays differ in length")
            if max(array.max(initial=-1) for array in codes) >= len(one.labels):
                raise ValueError("a code is no label")
        return self


def history_text(history: History) -> bytes | None:
    if not history.trails:
        return None
    pairs = enumerate(zip(history.trails, history.trails[1:], strict=False), 1)
    same = {at: {"steps"} for at, (one, then) in pairs if np.array_equal(one.steps, then.steps)}
    with ThreadPoolExecutor(2) as pool:
        content = history.model_dump(exclude={"trails": same}, context=pool)
    return to_json(content, fallback=Future.result) + b"\n"


def read_history(folder: Path) -> History | None:
    if not (path := folder / NAME).is_file():
        return None
    try:
        content, steps = json.loads(read_text(path, "history")), None
        refuse_newer(path, content["format"], FORMAT)
        for trail in content["trails"]:
            steps = trail["steps"] = _unpacked(trail.get("steps", steps))
        return History.model_validate(content)
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError, zlib.error):
        raise AnnotauditError(
            f"{path} is damaged. Restore it, or move it away to count the versions from 1 again."
        ) from None
