"""Write a result's files, all or none, and never over a file of the user's."""

import json
import logging
import os
import re
import tomllib
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from hashlib import sha256
from itertools import takewhile
from pathlib import Path
from typing import Any

import tomli_w

from annotaudit.errors import AnnotauditError
from annotaudit.files import (
    not_ours,
    refuse_to_overwrite,
    remove,
    sole_writer,
    with_globs,
    write_files,
)
from annotaudit.report import card_charts
from annotaudit.report.card import card
from annotaudit.report.card_update import END, START, headings, updated
from annotaudit.report.commands import OUTPUTS, numbered, other_folders
from annotaudit.report.croissant import croissant
from annotaudit.report.datasheet import Datasheet
from annotaudit.report.page import SIGNATURE, page
from annotaudit.report.paper.methods import methods
from annotaudit.report.paper.tables import tables
from annotaudit.report.privacy import base_name, data_files, with_paths
from annotaudit.schema.provenance import LedgerEntry, Place, Provenance
from annotaudit.schema.result import StoredResult
from annotaudit.study import Study
from annotaudit.study.toml import StudySource, named_files, path_from, study_text

# `datasets` would take pictures beside the data for the data, but it skips hidden folders.
CARD_PICTURES = ".annotaudit/"
_SEALS = {
    "study.toml": "# {}\n",
    "card.md": "<!-- {} -->\n",
    "methods.md": "\n<!-- {} -->\n",
    "tables.tex": "% {}\n",
}
# Whether annotaudit wrote a file of the report and, where people edit such files, nobody has.
_IS_OURS: dict[str, Callable[[Path], bool]] = {
    "result.json": lambda path: _is_a_result(path),
    # A report's own study may have been edited, which `_refuse_to_lose_edits` sees to.
    "study.toml": lambda path: (
        _is_sealed(path.name, _read(path)) or _is_a_result(path.with_name("result.json"))
    ),
    "history.json": lambda path: bool(
        re.match(r'\s*\{\s*"format": ?\d+,\s*"trails"', _read(path, 100))
    ),
    "card.md": lambda path: _is_our_card(_read(path)),
    "errors.csv": lambda path: _are_our_errors(path),
    "methods.md": lambda path: _is_sealed(path.name, _read(path)),
    "tables.tex": lambda path: _is_sealed(path.name, _read(path)),
    "croissant.json": lambda path: (
        "Audited with annotaudit" in _read(path)
        and all(":" in key or key[0] == "@" for key in _keys(_read(path), json.loads) or ["?"])
    ),
    "report.html": lambda path: SIGNATURE in _read(path, 100_000),
}
_FLAGS_COMMENT = "# To repeat the whole report, also pass {}\n"


def save(
    stored: StoredResult,
    errors: bytes | None,
    typed: Provenance,
    folder: Path,
    history: Callable[[], bytes | None],
    *,
    over_edits: bool = False,
) -> Path:
    """`typed` has the paths as they were given. `history` is packed while the page is rendered.

    `over_edits` lets an edited study go, for an audit that has asked `refuse_others_files`.
    """
    if folder.exists() and not folder.is_dir():
        raise AnnotauditError(f"{folder} is a file, and a report is a folder. Name one with -o.")
    with ThreadPoolExecutor(1) as pool:
        packed = pool.submit(history)
        datasheet, as_json = Datasheet(stored), stored.model_dump_json(indent=1) + "\n"
        (text, pictures), html = card(datasheet), page(stored)
    study = _flags_comment(stored) + _study_text(stored, typed, folder)
    # In the order of replacing: a new result has its study, and a new page has everything.
    contents: dict[str, str | bytes] = {
        "study.toml": _sealed("study.toml", study),
        **({"errors.csv": errors} if errors else {}),
        **({"history.json": kept} if (kept := packed.result()) else {}),
        "result.json": as_json,
        **pictures,
        "croissant.json": croissant(datasheet),
        "card.md": _sealed_card(text),
        "methods.md": _sealed("methods.md", methods(datasheet)),
        "tables.tex": _sealed("tables.tex", tables(datasheet)),
        "report.html": html,
    }
    stale = {"errors.csv", *card_charts.NAMES} - set(contents)
    with sole_writer(folder, {*contents, *stale}):
        old_study = _read(folder / "study.toml")
        # Its study has paths that were right when the audit ran, and perhaps the user's edits.
        is_same = old_study and _read(folder / "result.json") == as_json
        if is_same or (
            old_study and not _is_unedited(old_study) and _keys(old_study) == _keys(study)
        ):
            del contents["study.toml"]
        elif not over_edits:
            _refuse_to_lose_edits(folder, None)
        if is_same and (folder / "errors.csv").exists():
            contents.pop("errors.csv", None)
            stale.discard("errors.csv")
        outputs = (folder / name for name in (*contents, *stale))
        refuse_to_overwrite(outputs, _inputs(typed), _unless_ours)
        write_files({folder / name: content for name, content in contents.items()})
        for name in stale:
            remove(folder / name)
    return folder / "report.html"


def _study_text(stored: StoredResult, typed: Provenance, folder: Path) -> str:
    study, private = Study(**typed.study), set[Path]()
    if not stored.provenance.study.get("examples", True):
        study = study.model_copy(update={"examples": False})
        full = (Path(file).resolve() for file in data_files(typed) if Path(file).is_absolute())
        private = {Path.cwd(), *(one for path in (Path.cwd(), *full) for one in path.parents)}
    return study_text(study, folder, private)


def _flags_comment(stored: StoredResult) -> str:
    """Flags that add a section are no study keys, and a rerun should not lose them unawares."""
    used = {
        "--cross-check": any(task.cross_checks for task in stored.tasks),
        "--downstream": any(task.downstream for task in stored.tasks),
    }
    flags = " ".join(flag for flag, is_used in used.items() if is_used)
    return _FLAGS_COMMENT.format(flags) if flags else ""


def refuse_others_files(folder: Path, study: StudySource) -> None:
    """Before the work. It waits for a report that is being saved, whose files are of two ages."""
    if folder.is_dir():
        with sole_writer(folder, ()):
            refuse_to_overwrite((folder / name for name in _IS_OURS), (), _unless_ours)
            _refuse_to_lose_edits(folder, study)


def _unless_ours(path: Path) -> str | None:
    """A chart is known by its name alone."""
    return None if path.name not in _IS_OURS or _IS_OURS[path.name](path) else not_ours(path)


def _refuse_to_lose_edits(folder: Path, source: StudySource) -> None:
    """Edits to a report's study carry over only where it is the study that is read."""

    def unless_read(path: Path) -> str | None:
        is_read = isinstance(source, str | os.PathLike) and path.resolve() == Path(source).resolve()
        if is_read or _is_unedited(_read(path)):
            return None
        return _unless_ours(path) or (
            f"The report would replace {path}, which has been edited. Audit with it as --study, "
            "move it, or choose another folder with -o."
        )

    refuse_to_overwrite([folder / "study.toml"], (), unless_read)


def _are_our_errors(path: Path) -> bool:
    """People review its rows. The result has its checksum, or is still staged after a kill."""
    with suppress(OSError, ValueError):
        content = path.read_bytes()
        results = (path.with_name("result.json"), *path.parent.glob(".result.json.*.tmp"))
        if any(sha256(content).hexdigest() in _read(result) for result in results):
            return True
        from annotaudit.checks.measures.error_table import from_examples

        # A result that was rendered without its errors.csv got a part of it.
        return content == from_examples(StoredResult.model_validate_json(_read(results[0])))
    return False


def _sealed_card(text: str) -> str:
    body, _, tail = text.rpartition(END)
    return _sealed("card.md", body) + END + tail


def _is_our_card(text: str) -> bool:
    """The first releases wrote no seal."""
    body = text.rstrip().removesuffix(END)
    is_whole = text.startswith(START) and text.rstrip().endswith(END)
    return is_whole and ("<!-- annotaudit " not in body or _is_sealed("card.md", body))


def _sealed(name: str, text: str) -> str:
    """People edit these files, and a last line with a checksum shows whether they have."""
    return text + _SEALS[name].format(f"annotaudit {sha256(text.encode()).hexdigest()[:8]}")


def _is_sealed(name: str, text: str) -> bool:
    return text == _sealed(name, text[: -len(_sealed(name, ""))])


def _is_unedited(study: str) -> bool:
    """The first release wrote no seal, so its studies are known by their form."""
    body = re.sub("^" + _FLAGS_COMMENT.format(".*"), "", study)
    is_released = body.startswith("format = 1\n") and body == tomli_w.dumps(_keys(body))
    return is_released or _is_sealed("study.toml", study)


def _is_a_result(path: Path) -> bool:
    return bool(re.match(r'\s*\{\s*"format": ?\d+,\s*"verdict"', _read(path, 100)))


def _keys(text: str, parse: Callable[[str], Any] = tomllib.loads) -> dict[str, Any]:
    with suppress(ValueError, TypeError):
        return dict(parse(text))
    return {}


def _read(path: Path, most: int = -1) -> str:
    with suppress(OSError), path.open(encoding="utf-8", errors="replace") as file:
        return file.read(most)
    return ""


def place_for_prompt(path: Path, inputs: Sequence[Path]) -> Path:
    """For a suggestion: not over a prompt that was edited, or that this run was given."""
    tasks = _keys(_read(path.with_name("result.json")), json.loads).get("tasks", ())
    earlier = {f"{one.get('prompt')}\n" for task in tasks for one in task.get("remedies", ())}

    def unless_suggested(path: Path) -> str | None:
        return None if _read(path) in earlier else not_ours(path)

    try:
        refuse_to_overwrite([path], inputs, unless_suggested)
    except AnnotauditError:
        return place_for_prompt(path.with_stem(f"{path.stem}_next"), inputs)
    return path


def update_card(stored: StoredResult, typed: Provenance, path: Path) -> None:
    if path.is_dir():
        path = path / "README.md"
    if path.suffix.lower() not in (".md", ".markdown", ""):
        raise AnnotauditError(f"{path} is not a Markdown file. Name the dataset's README.md.")
    if not path.parent.is_dir():
        raise AnnotauditError(f"The folder {path.parent} does not exist. Check the card's path.")
    try:
        old = path.read_bytes() if path.exists() else b""
    except OSError as error:
        raise AnnotauditError(f"Cannot read the card {path}: {error.strerror}.") from None
    text, pictures = card(Datasheet(stored), CARD_PICTURES, headings(old))
    # A link stays a link.
    target, new, is_new = path.resolve(), updated(old, text, str(path)), not path.exists()
    contents = {path.parent / name: picture for name, picture in pictures.items()} | {target: new}
    refuse_to_overwrite(contents, _inputs(typed))
    write_files(contents)
    # Pictures that only the old section showed. The first release put them beside the card.
    for name in (folder + one for folder in ("", CARD_PICTURES) for one in card_charts.NAMES):
        if f"({name})".encode() in old and f"({name})".encode() not in new:
            remove(path.parent / name)
    where = f" Upload {path.parent / CARD_PICTURES} too: it holds the charts." * bool(pictures)
    logging.getLogger("annotaudit").info(f"{'Created' if is_new else 'Updated'} {path}.{where}")


def _inputs(typed: Provenance) -> list[Path]:
    return [*map(Path, typed.inputs), *named_files(Study(**typed.study))]


def find_place(files: Sequence[str], folder: str | None, ledger: Sequence[LedgerEntry]) -> Place:
    """With the names in use that a suggested command would otherwise write to."""
    names = [other_folders(folder), *((f"{name}.csv" for name in numbered(one)) for one in OUTPUTS)]
    taken = (name for series in names for name in takewhile(os.path.lexists, series))
    unfinished = [Path(one.file).name for one in ledger if one.is_open_sample]
    sheet = next((file for file in files if Path(file).name in unfinished), None)
    return Place(files=(*with_globs(files),), folder=folder, taken=tuple(taken), open_sheet=sheet)


def placed(stored: StoredResult, folder: Path | None, typed: Provenance) -> StoredResult:
    """With the paths for its commands, relative to the working folder."""
    files, saved_in = [*map(_relative, data_files(typed))], _relative(folder) if folder else None
    found = [file for file in files if file and all(files)]
    # With no files there is no command to paste, so no reason to name the folders outside.
    if not found and (saved_in or "").startswith(".."):
        saved_in = None
    place = find_place(found, saved_in, typed.ledger)
    provenance = stored.provenance.model_copy(update={"place": place})
    return without_full_paths(stored.model_copy(update={"provenance": provenance}))


def without_full_paths(stored: StoredResult) -> StoredResult:
    def shown(path: str) -> str:
        if not Path(path).is_absolute():
            return path
        found = _relative(path) or base_name(path)
        # A model's folder must not pass for a name on the hub.
        return f"./{found}" if Path(path).is_dir() and not found.startswith(".") else found

    return with_paths(stored, shown)


def _relative(path: str | Path) -> str | None:
    return path_from(Path(), path) if Path(path).is_absolute() else Path(path).as_posix()
