"""A dataset's splits, which the Hugging Face Hub keeps in the names of its files.

The rules are those of huggingface.co/docs/hub/datasets-file-names-and-splits. The name of a shard
counts in any folder, since `push_to_hub` gives each subset its own and lists them in the card.
"""

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import polars as pl

from annotaudit.columns import stacked
from annotaudit.columns.repeats import rows_that_may_repeat
from annotaudit.reading.columns.layout import Layout, by_grid
from annotaudit.reading.grid import Grid
from annotaudit.reading.ids import cleaned
from annotaudit.study import Study
from annotaudit.study.study import id_columns
from annotaudit.table import ITEM

SPLIT = "split"
_SHARD = re.compile(r"(\w+(?:\.\w+)*)-[0-9]{5}-of-[0-9]{5}.*\..*")
_KEYWORDS = {
    split: re.compile(rf"(?<![^-._ 0-9])(?:{words})(?![^-._ 0-9])")
    for split, words in {
        "train": "train|training",
        "validation": "validation|valid|dev|val",
        "test": "test|testing|eval|evaluation",
    }.items()
}


def split_names(paths: Sequence[Path]) -> list[str | None]:
    """Of one dataset's files. The folders that they all lie in say nothing."""
    root = common_folder(paths)
    return [_split_of(Path(os.path.abspath(path)).relative_to(root)) for path in paths]  # noqa: PTH100


def common_folder(paths: Sequence[Path]) -> Path:
    """Links are not followed: in the Hub's cache, each file is a link to a blob."""
    return Path(os.path.commonpath([os.path.abspath(path.parent) for path in paths]))  # noqa: PTH100


def _split_of(path: Path) -> str | None:
    if shard := _SHARD.fullmatch(path.name):
        return shard[1]
    places = (path.parts[:-1], path.parts[-1:])
    found = (
        split
        for names in places
        for split, keyword in _KEYWORDS.items()
        if any(map(keyword.search, names))
    )
    return next(found, None)


def with_splits(grids: list[Grid], study: Study) -> list[Grid]:
    """The column is made where files are of several splits, or an option names it."""
    is_named = SPLIT in (*id_columns(study), *study.by, study.group)
    splits: dict[Grid, str] = {}
    for files in _datasets(grids, study):
        names = split_names([Path(grid.path or "") for grid in files])
        if len(set(names) - {None}) > (0 if is_named else 1):
            splits |= {grid: name or grid.stem for grid, name in zip(files, names, strict=True)}
    return [_with_split(grid, splits[grid]) if grid in splits else grid for grid in grids]


def _datasets(grids: list[Grid], study: Study) -> list[list[Grid]]:
    """The shards of one folder, or files of the same columns; unless each file is an annotator."""
    found: dict[object, list[Grid]] = {}
    for grid in grids:
        is_an_annotator = study.label and grid.stem in (*study.llm, *study.human)
        if grid.path and not grid.is_export and not is_an_annotator:
            path = Path(grid.path)
            key = path.parent if _SHARD.fullmatch(path.name) else frozenset(grid.columns)
            found.setdefault(key, []).append(grid)
    return list(found.values())


def _with_split(grid: Grid, split: str) -> Grid:
    grid = replace(grid, split=split)
    if not grid.find(SPLIT):
        grid.add(pl.repeat(split, grid.height, dtype=pl.String, eager=True).alias(SPLIT))
    return grid


def key_within_splits(layouts: list[Layout]) -> tuple[str, ...]:
    """The columns to identify an item by, if ids come again in another split; else none.

    Ids that are unique anyway stay as they are, so that other files can be joined by them alone.
    """
    own = [layout for layout in layouts if layout.grid.split and layout.id]
    key = (own[0].key or [own[0].id or ""]) if own else []
    if not own or own[0].grid.find(SPLIT) in key:
        return ()
    ids = stacked([cleaned(layout.grid.lazy_text(layout.id or "")).alias(ITEM) for layout in own])
    if not len(suspects := rows_that_may_repeat(ids)):
        return ()
    are_shards = all(_SHARD.fullmatch(Path(layout.grid.name).name) for layout in own)
    parts = []
    for layout, rows in zip(own, by_grid(own, suspects), strict=True):
        split = layout.grid.find(SPLIT) or ""
        part = layout.grid.cells.gather(rows, [split] if are_shards else None)
        parts.append(part.rename({split: SPLIT}).cast(pl.String))
    again = pl.concat(parts, how="diagonal").with_columns(ids.gather(suspects))
    again = again.filter(pl.col(SPLIT).n_unique().over(ITEM) > 1)
    if are_shards or again.is_empty():
        return () if again.is_empty() else (SPLIT, *key)
    # eval.csv may be some rows of train.csv, with their gaps filled. Shards never are.
    differ = again.drop(SPLIT).group_by(ITEM).agg(pl.all().drop_nulls().n_unique() > 1).drop(ITEM)
    return (SPLIT, *key) if differ.to_numpy().any() else ()
