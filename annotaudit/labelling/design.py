"""Save how a sheet was drawn, and find that again, though rows have been added or removed."""

import base64
import json
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from hashlib import sha256
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from annotaudit.checks.context import Context
from annotaudit.columns import Column
from annotaudit.errors import AnnotauditError, refuse_newer
from annotaudit.files import read_text
from annotaudit.labelling.draw import Draw, lots, share_items, stratify
from annotaudit.labelling.label_sources import label_sources
from annotaudit.labelling.sheet_columns import DESIGN_SUFFIX, design_files_near, fingerprints
from annotaudit.schema.design import FORMAT, Design, Fixed, Pool, Stratum
from annotaudit.spelling import fold
from annotaudit.stats.arrays import Ints
from annotaudit.table import TaskTable, has_ids, item_keys

LABELLED, DRAWN = 1, 2
ADDED = -3  # the state of an item that the design does not know: in no stratum, and not drawn


def design_of(
    draws: Sequence[Draw], seed: int, earlier: Sequence[Draw] = (), before: Design | None = None
) -> Design:
    """`earlier` are the draws of the design `before`, which this one adds a round to."""
    pools, identity = [], sha256()
    for at, draw in enumerate(draws):
        task, rows = draw.contexts[0].task, draw.rows[0]
        states = (draw.strata * 3 + LABELLED * draw.labelled + DRAWN * draw.drawn).astype("<u4")
        counts = map(draw.count, (np.ones_like(draw.drawn), draw.labelled, draw.drawn))
        old = before.pools[at] if before else None
        new = rows[draw.drawn & ~earlier[at].drawn if earlier else draw.drawn]
        prints = fingerprints(item_keys(task).gather(new))
        turns = np.argsort(lots(prints, seed), kind="stable") if prints else new
        column = old.text_column if old else task.text_column if has_ids(task) else None
        # An older design never kept its order, and a part of one would be no use.
        has_order = old is None or old.keys is not None
        sources = {name for one in draw.contexts for name in label_sources(one.task, one.study)}
        pool = Pool(
            tasks=tuple(context.task.name for context in draw.contexts),
            strata=tuple(
                Stratum(name=name, n_items=n_items, n_labelled=n_labelled, n_drawn=n_drawn)
                for name, n_items, n_labelled, n_drawn in zip(draw.names, *counts, strict=True)
            ),
            **saved_items(task, states) | ({} if has_order else {"keys": None}),
            order=(*(old.order if old else ()), *(prints[turn] for turn in turns)) * has_order,
            text_column=column,
            texts=(*(old.texts if old else ()), *text_checksums(task, column, new[turns])),
            sources=old.sources if old else tuple(sorted(sources)),
            drawn_on=old.drawn_on if old else draw.contexts[0].train_on,
        )
        identity.update(repr(pool.tasks).encode() + pool.digest.encode() + states.tobytes())
        pools.append(pool)
    return Design(format=FORMAT, id=identity.hexdigest()[:8], seed=seed, pools=tuple(pools))


def saved_items(task: TaskTable, states: Ints) -> dict[str, Any]:
    """A pool's fields by which `states_in` finds these again. They are in the order of the keys."""
    keys = item_keys(task)
    return {
        "digest": _digest(keys, len(keys)),
        "items": base64.b64encode(zlib.compress(states.astype("<u4").tobytes())).decode(),
        "keys": base64.b64encode(_checksums(keys).tobytes()).decode(),
    }


def text_checksums(task: TaskTable, column: str | None, rows: Ints) -> list[int]:
    if column is None or column not in task.items:
        return []
    texts = task.items.column(column).gather(rows).fill_null("")
    return [zlib.crc32(fold(text).replace(" ", "").encode()) for text in texts]


def design_text(design: Design) -> str:
    return design.model_dump_json(indent=1) + "\n"


def design_path(sheet: Path, design: Design) -> Path:
    """Beside the sheet. Another design of that name stays: its sheet may be out with people."""
    path = sheet.with_suffix(DESIGN_SUFFIX)
    with suppress(AnnotauditError):
        if path.exists() and load_design(path).id != design.id:
            return sheet.with_suffix(f".{design.id}{DESIGN_SUFFIX}")
    return path


def load_design(path: Path) -> Design:
    damaged = AnnotauditError(f"The design {path} is damaged. Restore it, or remove it.")
    try:
        content = json.loads(read_text(path, "design"))
        refuse_newer(path, isinstance(content, dict) and content.get("format"), FORMAT)
        design = Design.model_validate(content)
        for pool in design.pools:
            n_items = len(_states(pool))
            if pool.keys and len(pool.keys) != -(-4 * n_items // 3) * 4:
                raise damaged
            if (
                pool.fixed
                and _states(pool).max() // 3 >= fixed_labels(pool.fixed, n_items).shape[1]
            ):
                raise damaged
    except (ValueError, RecursionError, zlib.error):
        raise damaged from None
    return design


def designs_near(paths: Iterable[Path], wanted: Iterable[str]) -> Iterator[tuple[Path, Design]]:
    """Only one whose id is `wanted` must be readable."""
    for path in design_files_near(paths):
        try:
            yield path, load_design(path)
        except AnnotauditError:
            with suppress(OSError):
                if any(name.encode() in path.read_bytes()[:200] for name in wanted):
                    raise


def states_in(pool: Pool, task: TaskTable) -> Ints | None:
    """The pool's number for each of the task's items. None if it was drawn from other items."""
    saved, keys = _states(pool).astype(np.int32), item_keys(task)
    states, order = np.full(task.n_items, ADDED, dtype=np.int32), keys.order
    # Rows that were appended leave the first ones as they were, which an older design shows too.
    first = order[order < len(saved)]
    if len(first) == len(saved) and _digest(keys, len(saved)) == pool.digest:
        states[first] = saved
    elif pool.keys:
        then = _numbered(np.frombuffer(base64.b64decode(pool.keys), "<u4"))
        both = _numbered(_checksums(keys)).join(then, on=["key", "copy"])
        states[order[both["index"].to_numpy()]] = saved[both["index_right"].to_numpy()]
    return states if (states % 3 == DRAWN).any() or (states != ADDED).all() else None


def as_draws(design: Design, contexts: Sequence[Context]) -> list[Draw] | None:
    """The draws that a design records, with any rows added since. None if it is for other items."""
    by_name, draws = {context.task.name: context for context in contexts}, []
    for pool in design.pools:
        own = [by_name[name] for name in pool.tasks if name in by_name]
        if len(own) < len(pool.tasks) or not share_items(own):
            return None
        fresh = stratify(own)
        if (states := states_in(pool, own[0].task)) is None:
            return None
        strata, state = np.divmod(states[fresh.rows[0]], 3)
        # Rows that the design did not know get strata of their own, as in a new draw.
        is_added = strata < 0
        codes, added = np.unique(fresh.strata[is_added], return_inverse=True)
        strata[is_added] = len(pool.strata) + added
        names = (*(stratum.name for stratum in pool.strata), *(fresh.names[code] for code in codes))
        labelled = np.where(is_added, fresh.labelled, state == LABELLED)
        uncovered = is_added & fresh.eligible & ~labelled[is_added].any()
        draw = replace(fresh, names=names, strata=strata, labelled=labelled, uncovered=uncovered)
        draws.append(replace(draw, drawn=state == DRAWN))
    return draws


def _states(pool: Pool) -> Ints:
    n_bytes = 4 * sum(stratum.n_items for stratum in pool.strata)
    content = zlib.decompressobj().decompress(base64.b64decode(pool.items), max(n_bytes, 0) + 1)
    if len(content) != n_bytes:
        raise ValueError("the items do not match the strata")
    return np.frombuffer(content, "<u4")


def fixed_labels(fixed: Fixed, n_items: int) -> Ints:
    """The repair's and the LLMs', by rank."""
    content = zlib.decompressobj().decompress(base64.b64decode(fixed.labels), 4 * n_items + 1)
    codes = np.frombuffer(content, "<i2").reshape(2, n_items)
    if codes.min() < -1 or codes.max() >= len(fixed.names):
        raise ValueError("a label has no name")
    return codes


def _digest(keys: Column, n_rows: int) -> str:
    """Of the first rows' keys, sorted and parted by NUL."""
    digest, between = sha256(), b""
    for rows, cells in keys.in_order():
        for part in Column.of(cells.filter(rows < n_rows)).blocks():
            if len(part):
                digest.update(between + part.str.join("\0").item().encode())
                between = b"\0"
    return digest.hexdigest()


def _checksums(keys: Column) -> Ints:
    """In the order of the keys. polars' own hashes change with its version."""

    def of(cells: pl.Series) -> Ints:
        return np.fromiter(map(zlib.crc32, cells.cast(pl.Binary).to_list()), "<u4", len(cells))

    return keys.values(of, "<u4")[keys.order]


def _numbered(checksums: Ints) -> pl.DataFrame:
    """Where texts serve as keys, several items can share one."""
    frame = pl.DataFrame({"key": checksums}).with_row_index()
    return frame.with_columns(copy=pl.int_range(pl.len()).over("key"))
