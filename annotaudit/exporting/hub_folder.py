"""A dataset of Parquet files given back in its own shape, as a folder to upload to the Hub."""

import logging
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

import numpy as np
import polars as pl

from annotaudit.columns import Columns
from annotaudit.errors import AnnotauditError, listed
from annotaudit.exporting.front_matter import FRONT_MATTER, described
from annotaudit.exporting.own_table import added_columns, hidden_columns, prefix, refuse_changed
from annotaudit.exporting.shards import Shard, class_codes, encoded, shape
from annotaudit.files import (
    digest,
    not_ours,
    refuse_to_overwrite,
    remove,
    sole_writer,
    staged_files,
)
from annotaudit.phrases import count
from annotaudit.reading.columns.hub_splits import common_folder
from annotaudit.reading.formats.archives import is_data_name
from annotaudit.report import markdown
from annotaudit.report.card_update import END, START, updated
from annotaudit.report.text import named
from annotaudit.table import Dataset, OwnTable

_CARD, _RECEIPT = Path("README.md"), Path(".annotaudit-export")
_ALSO_COPIED = ("LICENSE*", ".gitattributes", ".annotaudit/*.png")
_NEW_CARD = "---\nannotations_creators:\n- machine-generated\n---\n"
_ON_THE_COLUMNS = """
## Labels to train on

annotaudit added the columns that start with {}.

| Ends in | Holds |
| --- | --- |
| `label` | The label to train on, if the row has one. |
| `source` | Whose it is: `human`, `corrected`, `model` or `vote`. |
| `confidence` | The chance that it is right, where that is known. |
| `changed` | Whether it differs from the label that the LLMs gave. |
| `needs_review`, `review_reason` | Whether a person should look at it, and why. |
| `inclusion_probability` | The row's chance of being drawn for checking, where that is known. |
"""

_log = logging.getLogger("annotaudit")


class HubFolder:
    """It refuses what it cannot write when it is made, before the labels are worked out."""

    def __init__(
        self, folder: Path, dataset: Dataset, tables: list[OwnTable], given: Sequence[object]
    ) -> None:
        self._folder, self._dataset, self._tables = folder, dataset, tables
        sources = [*map(_source, tables), *_empty_shards(dataset, tables)]
        self._root = _root(sources, given)
        self._sources = {_absolute(path).relative_to(self._root): path for path in sources}
        self._card = _text(self._root / _CARD) if _has_card(self._root, given) else ""
        described(self._card, {}, self._root / _CARD)
        self._guard()

    def write(self, rows: list[Columns]) -> None:
        """`rows` are the usual export."""
        refuse_changed(self._tables)
        folder, shards = self._folder, dict(zip(self._sources, self._shards(rows), strict=True))
        copies = {
            folder / path.relative_to(self._root): path
            for pattern in _ALSO_COPIED
            for path in self._root.glob(pattern)
            if self._card
            and path.is_file()
            and not (folder / path.relative_to(self._root)).exists()
        }
        names = [_RECEIPT, *shards, _CARD]
        with sole_writer(folder, ()), staged_files() as stage:
            # The receipt is renamed first, and holds the old checksums too, in case of a kill.
            receipt = stage(folder / _RECEIPT, b"")
            written = {name: stage(folder / name, shard.write) for name, shard in shards.items()}
            files = {name: (shards[name], path.stat().st_size) for name, path in written.items()}
            card, gone = described(self._card or _NEW_CARD, files, self._root / _CARD)
            written[_CARD] = stage(folder / _CARD, self._completed(card))
            for target, source in copies.items():
                stage(target, source.read_bytes())
            refuse_changed(self._tables)
            ours = self._guard()  # again, since somebody may have saved a file in the meantime
            lines = [*ours.values(), *(_line(name, path) for name, path in written.items())]
            receipt.write_text("".join(sorted(set(lines))), encoding="utf-8")
        for name in ours.keys() - set(names):
            remove(folder / name)
        if gone:
            _log.info(f"The card no longer lists {listed(gone)}, whose files were not exported.")
        if hidden := hidden_columns(self._dataset):
            _log.info(f"Left out the text, {listed(sorted(hidden))}, as --no-examples is set.")
        n_rows, n_files = sum(shard.added.height for shard in shards.values()), len(shards)
        _log.info(f"Wrote {n_rows:,} rows in {count(n_files, 'file')}, and a card, to {folder}.")

    def _shards(self, rows: list[Columns]) -> Iterator[Shard]:
        dataset, sources = self._dataset, [*self._sources.values()]
        classes = {
            f"{prefix(task.name, dataset)}label": found
            for task in dataset.tasks
            if (found := class_codes(sources[0], task, dataset.study))
        }
        added = [*added_columns(rows, dataset, self._tables)]
        blanks = [table.blank_rows for table in self._tables]
        for at, source in enumerate(sources):
            own = added[at] if at < len(added) else added[0].clear()
            if blank := at < len(blanks) and blanks[at]:
                # A row that was blank in every column is no item, and keeps its place.
                is_item = np.ones(shape(source)[1], dtype=bool)
                is_item[blank] = False
                place = pl.Series(np.cumsum(is_item) - 1).scatter(blank, None)
                own = own.select(pl.all().gather(place))
            own, features = encoded(own, classes)
            yield Shard(source, own, features, hidden_columns(dataset))

    def _completed(self, card: str) -> bytes:
        """With a word on the new columns, and the section that --update-card added since."""
        starts = (named(prefix(task.name, self._dataset)) for task in self._dataset.tasks)
        section = _ON_THE_COLUMNS.format(markdown.inline(", ".join(starts)))
        section = "\n" * (not card.endswith("\n")) + section
        card += section.replace("\n", "\r\n") if "\r\n" in card else section
        audit = _parted(_text(self._folder / _CARD))[1].replace("\r\n", "\n")
        content = card.encode(errors="surrogateescape")
        return updated(content, audit, str(self._root / _CARD)) if audit else content

    def _guard(self) -> dict[Path, str]:
        """The untouched files of an earlier export, each with its line in the receipt."""
        folder, dataset = self._folder, self._dataset
        if os.path.isfile(folder):  # noqa: PTH113 - is False for a name that is too long
            raise AnnotauditError(f"{folder} is a file. With -o, name a folder or a table.")
        # Any other table in the folder could be loaded as a part of the dataset.
        found = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
        there = [name for name in found if is_data_name(name) or name == _CARD]
        receipt = _text(folder / _RECEIPT).splitlines(keepends=True)
        lines = {name: _line(name, folder / name) for name in there if receipt}
        ours = {name: line for name, line in lines.items() if line in receipt}

        def objection(path: Path) -> str | None:
            name = path.relative_to(folder)
            if name in ours:
                return None
            return not_ours(path) if name in (*self._sources, _CARD) else _in_the_way(path)

        outputs = (folder / name for name in (*self._sources, _CARD, *there))
        refuse_to_overwrite(outputs, [*dataset.paths, self._root / _CARD], objection)
        return ours


def _in_the_way(path: Path) -> str:
    return (
        f"{path} could be loaded as a part of the exported dataset, and annotaudit did not write "
        "it or it has been edited. Move it, or choose another folder with -o."
    )


def _source(table: OwnTable) -> Path:
    path = Path(table.name)
    is_parquet = False
    with suppress(OSError, ValueError):  # as one inside an archive has no path of its own
        is_parquet = table.format.endswith("Parquet") and bool(shape(path)[0])
    if not is_parquet:
        raise AnnotauditError(
            f"Only Parquet files can be exported as a folder, and {table.name} is no such file. "
            "Name a file with -o, such as out.parquet."
        )
    if shape(path)[1] != table.cells.height + len(table.blank_rows):
        raise AnnotauditError(
            f"A row of {table.name} holds several items, so it cannot take one label. "
            "Name a file with -o, such as out.parquet."
        )
    return path


def _empty_shards(dataset: Dataset, tables: list[OwnTable]) -> list[Path]:
    empty = shape(Path(tables[0].name))[0], 0
    return [path for path in dataset.paths if path.suffix == ".parquet" and shape(path) == empty]


def _root(sources: Sequence[Path], given: Sequence[object]) -> Path:
    """The dataset's top folder: that of its card, or the one that was given, or above data/."""
    common = common_folder(sources)
    above = [common, *common.parents]
    tests: list[Callable[[Path], bool]] = [
        lambda folder: folder in above[:3] and _has_card(folder, given),
        lambda folder: folder.name != "data" and _is_given(folder, given),
        lambda folder: folder.name != "data",
    ]
    return next(folder for test in tests for folder in above if test(folder))


def _has_card(folder: Path, given: Sequence[object]) -> bool:
    """A README.md above the files may also be that of the user's code."""
    text = _text(folder / _CARD)
    return bool(text) and (_is_given(folder, given) or bool(FRONT_MATTER.match(text)))


def _is_given(folder: Path, given: Sequence[object]) -> bool:
    return any(isinstance(one, str | os.PathLike) and _absolute(one) == folder for one in given)


def _absolute(path: str | os.PathLike[str]) -> Path:
    return Path(os.path.abspath(os.path.expanduser(path)))  # noqa: PTH100, PTH111 - keeps links


def _text(path: Path) -> str:
    with suppress(OSError):
        return path.read_bytes().decode(errors="surrogateescape")
    return ""


def _parted(card: str) -> tuple[str, str]:
    """The card without the audit's section, which --update-card may change, and that section."""
    before, start, rest = card.partition(START)
    inside, end, after = rest.partition(END)
    return (before + after, start + inside + end) if end else (card, "")


def _line(name: Path, path: Path) -> str:
    if name != _CARD:
        return f"{digest(path)} {name.as_posix()}\n"
    own = _parted(_text(path))[0].rstrip().encode(errors="surrogateescape")
    return f"{sha256(own).hexdigest()} {name}\n"
