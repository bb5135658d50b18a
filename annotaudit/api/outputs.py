"""Checks on where the output goes, made before anything is written."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from annotaudit.api.pipeline import Output
from annotaudit.errors import AnnotauditError
from annotaudit.files import is_untouched, not_ours, read_text, refuse_to_overwrite
from annotaudit.labelling.filled.on_disk import unless_blank
from annotaudit.labelling.sheet_columns import DESIGN_SUFFIX
from annotaudit.reading.own_outputs import unless_scores
from annotaudit.study.toml import named_files
from annotaudit.table import Dataset, TaskTable

# A Label Studio interface as `sample` writes it, with no other tag or attribute.
_INTERFACE = re.compile(
    r'(?:\s*</?(?:View|Text|Header|Choices?)(?: (?:name|value|toName|choice)="[^"]*")*(?: /)?>)+\s*'
)


def output_file(output: Output, suffixes: Sequence[str]) -> Path | None:
    if output is None:
        return None
    path = Path(os.path.expanduser(output))  # noqa: PTH111 - leaves an unknown ~user as it is
    if os.path.isdir(path):  # noqa: PTH112 - is False for a name that is too long
        raise AnnotauditError(
            f"{path} is a folder. Name a file with -o, such as {path / 'out.csv'}."
        )
    if path.name.endswith(DESIGN_SUFFIX):
        raise AnnotauditError(f"{path} is the name of a sample's design. Choose another with -o.")
    if path.suffix.lower() not in suffixes:
        raise AnnotauditError(
            f"Cannot tell which format {path} should have. With -o, name a file that ends in "
            f"{', '.join(suffixes[:-1])} or {suffixes[-1]}."
        )
    return path


def named_folder(output: Output) -> Path | None:
    """For an output that may be a file or a folder: `v1.2` is a folder, and `out.parqet` a slip."""
    name = os.path.expanduser(output or "")  # noqa: PTH111
    path, is_marked = Path(name), os.path.isdir(name) or name.endswith(("/", os.sep))  # noqa: PTH112
    if not name or (path.suffix[1:].isalpha() and not is_marked):
        return None
    return path.resolve() if path.name in ("", "..") else path


def protect_inputs(outputs: Sequence[Path], dataset: Dataset) -> None:
    """A sheet or an export may replace only a blank sheet, or an export that nobody touched."""
    inputs = [*dataset.paths, *filter(None, [dataset.study_file]), *named_files(dataset.study)]
    refuse_to_overwrite(outputs, inputs, lambda path: _unless_spare(path, dataset.tasks))


def protect_scores(path: Path, inputs: Sequence[Path]) -> None:
    """Scores may replace those too, unless a design goes with the sheet, and earlier scores."""
    refuse_to_overwrite([path], inputs, lambda _: unless_scores(path) and _unless_spare(path, ()))
    if os.path.exists(path.with_suffix(DESIGN_SUFFIX)):  # noqa: PTH110 - never raises
        raise AnnotauditError(f"{path} is a sample's sheet. Choose another name with -o.")


def _unless_spare(path: Path, tasks: Sequence[TaskTable]) -> str | None:
    if not path.stat().st_size or is_untouched(path):
        return None
    if path.suffix == ".xml":
        return None if _INTERFACE.fullmatch(read_text(path, "interface")) else not_ours(path)
    return unless_blank(path, tasks)
