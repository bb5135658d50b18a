"""The result of an audit, and how to load a stored one."""

import json
import logging
import os
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from pydantic import ValidationError

from annotaudit.errors import AnnotauditError, refuse_newer
from annotaudit.files import read_text
from annotaudit.report.privacy import data_files, without_folders, without_item_text
from annotaudit.report.private_values import stand_ins, without_private_values
from annotaudit.schema.base import Finding, Verdict
from annotaudit.schema.provenance import Provenance
from annotaudit.schema.result import ERROR_COLUMNS, FORMAT, StoredResult, Task
from annotaudit.study import Study
from annotaudit.study.study import id_columns

if TYPE_CHECKING:
    from annotaudit.history.file import History


class Result:
    """What an audit found. Its attributes are the fields of ``result.json``.

    It prints as a short summary, and shows itself in a notebook.

    Examples
    --------
    >>> import annotaudit, polars
    >>> labels = ["Yes", "No"] * 50
    >>> data = polars.DataFrame({"gpt": labels, "truth": labels})
    >>> result = annotaudit.audit(data, llm="gpt", gold="truth")
    >>> result.verdict
    'pass'
    >>> result.table("misses")["n_missed"].tolist()
    [0, 0]
    """

    def __init__(
        self,
        stored: StoredResult,
        errors: bytes | None = None,
        *,
        is_unsaved: bool = False,
        typed: Provenance | None = None,
        history: "History | None" = None,
    ) -> None:
        # `errors` is errors.csv, which may hold more than the result does.
        self._stored, self._errors, self._is_unsaved = stored, errors, is_unsaved
        # The paths as they were given, which no file may hold.
        self._typed, self._history = typed or stored.provenance, history
        if not stored.provenance.study.get("examples", True):
            self._stored, self._errors = _without_text(stored, errors)

    @property
    def format(self) -> int:
        """The version of the stored form."""
        return self._stored.format

    @property
    def verdict(self) -> Verdict:
        """The worst of the tasks' verdicts: ``fail``, ``warn``, ``unverified`` or ``pass``."""
        return self._stored.verdict

    @property
    def max_miss(self) -> float:
        """The miss rate that was accepted of any label without one of its own."""
        return self._stored.max_miss

    @property
    def min_precision(self) -> float | None:
        """The precision that was asked of each label. None in results that did not judge it."""
        return self._stored.min_precision

    @property
    def min_accuracy(self) -> float | None:
        """The accuracy that was asked for, if any."""
        return self._stored.min_accuracy

    @property
    def findings(self) -> tuple[Finding, ...]:
        """Worst first."""
        return self._stored.findings

    @property
    def tasks(self) -> tuple[Task, ...]:
        """Every measure, by task."""
        return self._stored.tasks

    @property
    def provenance(self) -> Provenance:
        """The inputs, options, versions and time."""
        return self._stored.provenance

    def to_dict(self) -> dict[str, Any]:
        """The content of ``result.json``, as dicts and lists."""
        return self._stored.model_dump(mode="json")

    def to_json(self) -> str:
        """The text of ``result.json``."""
        return self._stored.model_dump_json(indent=1) + "\n"

    def table(self, name: str, library: Literal["pandas", "polars"] = "pandas") -> Any:
        """One of the result's tables as a DataFrame.

        Parameters
        ----------
        name
            ``findings``, ``tasks``, ``agreement``, ``classes``, ``annotators``, ``misses``,
            ``recoveries``, ``ranking``, ``slices``, ``group_shares``, ``group_contrasts``,
            ``regression``, ``downstream``, ``diagnoses`` or ``examples``.
            An estimate fills three columns, such as ``miss_rate``, ``miss_rate_low`` and
            ``miss_rate_high``.
        library
            ``pandas`` or ``polars``.
        """
        from annotaudit.api.result_tables import frame

        return frame(self._stored, name, library)

    def save(self, folder: str | os.PathLike[str]) -> Path:
        """Write the report and the files that go with it. Returns the page's path.

        A failure leaves an earlier report in the folder whole, and no other file is replaced.
        The page's commands name the folder that the result was first saved in.
        """
        from annotaudit.api.result_files import placed, save, without_full_paths

        path, stored = Path(folder).expanduser(), self._stored
        stored = placed(stored, path, self._typed) if self._is_unsaved else stored
        stored = Result(without_full_paths(stored), self._errors)._stored

        def history() -> bytes | None:
            if not self._history:
                return None
            from annotaudit.history.record import continued_in

            return continued_in(path, self._history)

        page = save(stored, self._errors or _errors_of(stored), self._typed, path, history)
        self._stored, self._is_unsaved = stored, False
        return page

    def update_card(self, path: str | os.PathLike[str]) -> None:
        """Insert or replace the audit's section in a dataset card, with its charts."""
        from annotaudit.api.result_files import update_card

        update_card(self._stored, self._typed, Path(path).expanduser())

    def without_examples(self) -> "Result":
        """A copy with no item text, raw answers, rare undeclared values or folders' names."""
        stored, errors = _without_text(self._stored, self._errors)
        # As full paths, the data's folders stay out of study.toml too.
        full = {file: str(Path(file).absolute()) for file in data_files(self._typed)}
        inputs = tuple(full.get(file, file) for file in self._typed.inputs)
        typed = self._typed.model_copy(update={"inputs": inputs})
        return Result(
            stored, errors, is_unsaved=self._is_unsaved, typed=typed, history=self._history
        )

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Result) and self._stored == other._stored

    def __repr__(self) -> str:
        from annotaudit.report.terminal import Screen, terminal

        return terminal(self._stored, Screen()).rstrip()

    def _repr_html_(self) -> str:
        from annotaudit.report.page import notebook

        return notebook(self._stored)


def load_result(path: str | os.PathLike[str]) -> Result:
    """Load a stored result from a ``result.json``, or from the folder that holds one."""
    file = Path(path).expanduser()
    file = file / "result.json" if file.is_dir() else file
    again = "Give the result.json that an audit wrote, or run the audit again."
    try:
        content = json.loads(read_text(file, "result"))
    except (ValueError, RecursionError) as error:
        raise AnnotauditError(f"{file} is damaged or is not JSON ({error}). {again}") from None
    version = content.get("format") if isinstance(content, dict) else None
    if type(version) is not int:
        raise AnnotauditError(f"{file} is not an annotaudit result: it has no format. {again}")
    upgrade = "from a newer annotaudit. Upgrade annotaudit to read it."
    refuse_newer(file, version, FORMAT)
    try:
        stored = StoredResult.model_validate(content)
    except ValidationError as error:
        problem = error.errors()[0]
        place = ".".join(map(str, problem["loc"]))
        if all(one["type"] == "extra_forbidden" for one in error.errors()):
            raise AnnotauditError(
                f"{file} has the unknown field {place}, perhaps {upgrade}"
            ) from None
        raise AnnotauditError(f"{file} is damaged at {place}: {problem['msg']}. {again}") from None
    if fault := _inconsistency(stored):
        raise AnnotauditError(f"{file} is damaged, or is {upgrade} {fault}")
    with suppress(OSError):
        errors = file.with_name("errors.csv").read_bytes()
        if sha256(errors).hexdigest() == stored.provenance.errors_digest:
            return Result(stored, errors)
    return Result(stored)


def _errors_of(stored: StoredResult) -> bytes | None:
    """errors.csv, for a result that has lost it."""
    from annotaudit.checks.measures.error_table import from_examples

    errors, digest = from_examples(stored), stored.provenance.errors_digest
    if digest not in (None, sha256(errors).hexdigest()):
        logging.getLogger("annotaudit").info(
            "The audit's own errors.csv is not beside this result, which holds only a part of it."
        )
        return errors if any(task.examples for task in stored.tasks) else None
    return errors


def _without_text(stored: StoredResult, errors: bytes | None) -> tuple[StoredResult, bytes | None]:
    if errors is None and any(task.examples for task in stored.tasks):
        errors = _errors_of(stored)
    names = stand_ins(stored)
    stored = without_private_values(without_folders(without_item_text(stored)))
    if errors and errors.startswith(",".join(ERROR_COLUMNS).encode()):
        from annotaudit.checks.measures.error_table import without_text

        study = Study(**stored.provenance.study)
        errors = without_text(errors, ids_are_text=study.text in id_columns(study))
        if any(names.values()):
            errors = _with_stand_ins(errors, names, are_tasks=bool(study.multi_label))
        provenance = stored.provenance.model_copy(
            update={"errors_digest": sha256(errors).hexdigest()}
        )
        stored = stored.model_copy(update={"provenance": provenance})
    return stored, errors


def _with_stand_ins(errors: bytes, names: dict[str, dict[str, str]], *, are_tasks: bool) -> bytes:
    import polars as pl

    from annotaudit.checks.measures.error_table import as_csv
    from annotaudit.tabular import unguarded

    rows = pl.DataFrame(map(unguarded, pl.read_csv(errors, infer_schema=False)))
    cells = pl.col("task") if are_tasks else pl.col("reference", "label", "corrected")
    for task, own in names.items():
        for value, name in own.items():
            hidden = (
                cells.str.replace(value, name, literal=True)
                if are_tasks
                else cells.replace(value, name)
            )
            rows = rows.with_columns(pl.when(task=task).then(hidden).otherwise(cells))
    return as_csv(rows)


def _inconsistency(stored: StoredResult) -> str | None:
    """What the schema cannot check, but rendering relies on."""
    try:
        Study(**stored.provenance.study)
    except AnnotauditError as error:
        return f"In its study: {error}"
    for task in stored.tasks:
        labels = set(task.labels)
        used = {cell.label for annotator in task.annotators for cell in annotator.classes}
        if labels != {entry.label for entry in task.classes} or not used <= labels:
            return f"The classes of task '{task.name}' are not its labels."
    return None
