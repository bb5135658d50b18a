"""A task as it is now, and how that continues what a report has kept."""

import zlib
from collections.abc import Sequence

import numpy as np
import polars as pl

from annotaudit.history.file import History, Trail, Version, mostly_zeros
from annotaudit.spelling import fold
from annotaudit.stats.arrays import Bools, Ints
from annotaudit.stats.patterns import totals
from annotaudit.table import MISSING, TIE, Answers, TaskTable, a_human_label, item_keys, item_texts

_ODD = np.uint64(0x9E3779B97F4A7C15)
_MASKS = np.array([256**n - 1 for n in range(9)], dtype=np.uint64)
_BLOCK = 1 << 16
_N_ANSWERS = 20_000
_N_TEXTS = 200
_MOST_VERSIONS = 20
# Fewer shared keys than this share can be collisions of their checksums.
_LEAST_SHARED = 0.01
_FEWEST_COMPARED = 10


def name_code(name: str) -> int:
    return zlib.crc32(fold(name).encode()) or 1


def checksums(texts: pl.Series) -> Ints:
    """32 bits of each, from its UTF-8 in words of 8 bytes. zlib's would take a call a text."""
    # A block's arrays stay in the processor's cache.
    starts = range(0, max(len(texts), 1), _BLOCK)
    return np.concatenate([_checksums(texts.slice(start, _BLOCK)) for start in starts])


def _checksums(texts: pl.Series) -> Ints:
    left = texts.str.len_bytes().to_numpy().astype(np.int64)
    content = pl.concat([texts, pl.Series([" " * 8])]).str.join("").cast(pl.Binary).item()
    words = np.ndarray(len(content) - 7, "<u8", content, strides=(1,))
    sums, starts = left.astype(np.uint64), np.cumsum(left) - left
    rows: Ints | slice = slice(None)
    while len(left):
        mixed = (sums[rows] * _ODD ^ words[starts] & _MASKS[np.minimum(left, 8)]) * _ODD
        sums[rows] = mixed ^ mixed >> 29
        if not (goes_on := left > 8).all():
            rows = np.arange(len(sums))[rows][goes_on]
            left, starts = left[goes_on], starts[goes_on]
        left, starts = left - 8, starts + 8
    return sums * _ODD >> 32


def in_key_order(task: TaskTable) -> tuple[Ints, Ints]:
    """The rows in the order of their keys' checksums, and those."""
    keys = item_keys(task)
    both = keys.values(checksums, np.uint64)
    both <<= 32
    both |= np.arange(len(keys), dtype=np.uint32)
    both.sort()
    rows, sums = (
        half.copy() for half in both.astype("<u8", copy=False).view("<u4").reshape(-1, 2).T
    )
    del both
    # Keys that collide keep their places when the file is sorted anew.
    at = np.flatnonzero(_is_repeated(sums))
    tied = pl.DataFrame({"sum": sums[at], "key": keys.gather(rows[at]), "row": rows[at]})
    rows[at] = tied.sort("sum", "key", "row")["row"].to_numpy()
    return rows, sums


def first_trail(task: TaskTable, llms: Sequence[Answers], rows: Ints, sums: Ints) -> Trail:
    """With one version, whose labels are not yet known."""
    reference = a_human_label(task)[rows]
    later = pl.Series(reference[_N_ANSWERS:] >= 0).arg_true()[:_N_ANSWERS].to_numpy()
    probed = np.append(np.arange(min(len(rows), _N_ANSWERS)), later + _N_ANSWERS)
    probed = probed[~_is_repeated(sums)[probed]]

    def marks(at: Ints, texts: pl.Series) -> Ints:
        found = mostly_zeros(len(rows), np.uint16)
        own = checksums(texts.cast(pl.String).fill_null("").str.strip_chars()) % 0xFFFF + 1
        found[at] = own
        return found

    def of_answers(one: Answers) -> Ints:
        wanted = rows[probed]
        records = wanted if one.rows is None else np.searchsorted(one.rows, wanted)
        has = np.full(len(wanted), True) if one.rows is None else np.isin(wanted, one.rows)
        raw = pl.Series(one.codes) if one.raw is None else one.raw
        return marks(probed[has], raw.gather(records[has]))

    few = probed[: _N_TEXTS * (task.text_column is not None)]
    texts = item_texts(task).gather(rows[few]) if task.text_column else pl.Series()
    unknown = np.broadcast_to(np.int8(MISSING), len(rows))
    since = mostly_zeros(len(rows), np.uint16)
    np.copyto(since, 1, where=reference >= 0)
    steps = np.empty_like(sums)
    steps[:1] = sums[:1]
    np.subtract(sums[1:], sums[:-1], out=steps[1:])
    return Trail(
        task=name_code(task.name),
        labels=tuple(map(name_code, task.labels)),
        steps=steps,
        texts=marks(few, pl.Series([fold(str(text)) for text in texts], dtype=pl.String)),
        answers=tuple(map(of_answers, llms)),
        reference=reference,
        since=since,
        is_new=np.zeros(len(rows), dtype=bool),
        versions=(Version(number=1, name="", codes=unknown),),
    )


def trail_of(history: History | None, now: Trail, is_only: bool) -> Trail | None:
    """The same task's. A lone task may have taken its name from a column."""
    trails = history.trails if history else ()
    named = (one for one in trails if one.task == now.task or (is_only and len(trails) == 1))
    return next(named, None)


def followed(
    earlier: Trail | None, now: Trail, *, may_edit: bool = False, by_position: bool = False
) -> Trail:
    """`now`'s last version after those of `earlier`, or in the place of the same one."""
    if earlier is None:
        return now
    places, is_shared = _places(earlier, now)
    if not is_shared.any():
        return _as_new(earlier, now)
    was_checked = is_shared & (earlier.reference[places] >= 0)
    # Row numbers name the same items only while the checked ones stay where they were.
    have_moved = by_position and 2 * (now.reference[was_checked] >= 0).sum() < was_checked.sum()

    def moved(values: Ints, otherwise: int) -> Ints:
        if isinstance(places, slice):
            return values
        own = values[places]
        own[~is_shared] = otherwise
        return own

    are_edited = (
        not may_edit and (_differing(now.texts, earlier.texts, places, is_shared) or 0) > 0.5
    )
    if (
        have_moved
        or are_edited
        or _have_other_labels(earlier, now, moved(earlier.reference, MISSING))
    ):
        return _as_new(earlier, now)
    if is_shared.all():
        batch = {"is_new": earlier.is_new[places], "counts_before": earlier.counts_before}
    else:
        batch = {"is_new": ~is_shared, "counts_before": _counts(earlier)}
    is_same = all(
        any(_differing(own, one, places, is_shared) == 0 for one in earlier.answers)
        for own in now.answers
    )
    kept = earlier.versions[: -1 if is_same else None]
    versions = [
        one.model_copy(update={"codes": _recoded(moved(one.codes, MISSING), earlier, now)})
        for one in (*kept[:1], *kept[1:][2 - _MOST_VERSIONS :])
    ]
    number = earlier.versions[-1].number + (not is_same)
    versions.append(now.versions[-1].model_copy(update={"number": number}))
    # A label that this audit was not given has still been seen.
    since = moved(earlier.since, 0).copy()
    since[(since == 0) & (now.reference >= 0)] = number
    return now.model_copy(update={"since": since, "versions": tuple(versions), **batch})


def _as_new(earlier: Trail, now: Trail) -> Trail:
    return now.model_copy(
        update={"is_new": ~np.zeros_like(now.is_new), "counts_before": _counts(earlier)}
    )


def _places(earlier: Trail, now: Trail) -> tuple[Ints | slice, Bools]:
    """Where each item would be in `earlier`, and whether it is there."""
    if np.array_equal(earlier.steps, now.steps):
        return slice(None), np.ones(len(now.steps), dtype=bool)
    then, keys = earlier.keys, now.keys
    places, is_shared = np.zeros(len(keys), np.int32), np.zeros(len(keys), dtype=bool)
    for start in range(0, len(keys) if len(then) else 0, _BLOCK):
        own = keys[block := slice(start, start + _BLOCK)]
        # Copies of a key are paired in their order.
        at = np.searchsorted(then, own) + start + np.arange(len(own)) - np.searchsorted(keys, own)
        places[block] = np.minimum(at, len(then) - 1)
        is_shared[block] = (at < len(then)) & (then[places[block]] == own)
    return places, is_shared & (is_shared.sum() >= _LEAST_SHARED * min(len(keys), len(then)))


def _have_other_labels(earlier: Trail, now: Trail, reference: Ints) -> bool:
    """Other items may well have the same ids. `reference` is the earlier one, in the new order."""
    first, second = now.reference, _recoded(reference, earlier, now)
    both = (first >= 0) & (second >= 0)
    shares = [
        totals(one[both], None, len(now.labels)) / max(both.sum(), 1) for one in (first, second)
    ]
    by_chance = both.sum() * (1 - shares[0] @ shares[1])
    return bool(by_chance >= _FEWEST_COMPARED and (first != second)[both].sum() > by_chance / 2)


def _differing(now: Ints, then: Ints, places: Ints | slice, is_shared: Bools) -> float | None:
    """The share of the items with a checksum in both. None if there are none."""
    rows = np.flatnonzero((now > 0) & is_shared)
    theirs = then[rows if isinstance(places, slice) else places[rows]]
    return float((now[rows] != theirs)[theirs > 0].mean()) if theirs.any() else None


def _recoded(codes: Ints, earlier: Trail, now: Trail) -> Ints:
    """A label that the task no longer has is wrong whatever the truth, as a tie is."""
    if earlier.labels == now.labels:
        return codes
    places = [now.labels.index(one) if one in now.labels else TIE for one in earlier.labels]
    return np.where(codes >= 0, np.array([*places, TIE], np.int16)[np.maximum(codes, -1)], codes)


def _counts(trail: Trail) -> dict[int, int]:
    codes = trail.versions[-1].codes
    counts = np.bincount(np.maximum(codes, -1) + 1, minlength=len(trail.labels) + 1)
    return dict(zip((0, *trail.labels), counts.tolist(), strict=True))


def _is_repeated(ordered: Ints) -> Bools:
    same = ordered[1:] == ordered[:-1]
    return (np.append(same, False) | np.append(False, same))[: len(ordered)]
