"""study.toml, and how flags and keywords combine with it.

The format is TOML because YAML reads the labels No and Yes as booleans.
"""

import logging
import os
import tomllib
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import tomli_w

from annotaudit.errors import AnnotauditError, refuse_newer
from annotaudit.files import read_text
from annotaudit.study.study import Study, TaskStudy

StudySource = Study | str | os.PathLike[str] | None
# Study files get shared, and opening one must never run a stranger's code.
_NEVER_FROM_A_FILE = "trust_remote_code"


def resolve_study(study: StudySource, options: Mapping[str, Any]) -> Study:
    """The study with `options` on top. An option also wins over the same key in `[[tasks]]`."""
    if study is None:
        study = Study()
    elif not isinstance(study, Study):
        study = load_study(Path(study))
    given = {key: value for key, value in options.items() if value is not None}
    stored = study.model_dump(exclude_defaults=True)
    overridden = given.keys() & TaskStudy.model_fields.keys()
    if given.get("prompt") or given.get("requests"):  # each takes the other's place
        stored |= {"prompt": None, "requests": ()}
        overridden.add("prompt")
    stored["tasks"] = [
        {key: value for key, value in task.items() if key not in overridden}
        for task in stored.get("tasks", ())
    ]
    return Study(**(stored | {"extra_body": study.extra_body} | given))


def load_study(path: Path) -> Study:
    try:
        keys = tomllib.loads(read_text(path, "study file"))
    except tomllib.TOMLDecodeError as error:
        raise AnnotauditError(
            f"{path} is not valid TOML: {error}. Put text in quotes, as in fallback = 'No'."
        ) from None
    refuse_newer(path, keys.get("format"), 1)
    if keys.keys() & {"extra_body", "extra-body"}:
        raise AnnotauditError(
            f"{path}: a study cannot hold extra_body, since studies get shared and it may hold a "
            "secret. Remove it there, and pass --extra-body."
        )
    try:
        study = Study(**{key.replace("-", "_"): value for key, value in keys.items()})
    except AnnotauditError as error:
        raise AnnotauditError(f"{path}: {error}") from None
    study = study.model_copy(update={_NEVER_FROM_A_FILE: False})
    return _with_paths(study, lambda name: _beside(path.parent, name))


def study_text(study: Study, folder: Path, private: Collection[Path] = ()) -> str:
    """The text of a study.toml that will be saved in `folder`. It names no `private` folder."""
    moved = _with_paths(study, lambda name: _seen_from(folder, name, private))
    keys = moved.model_dump(exclude_defaults=True, exclude={_NEVER_FROM_A_FILE})
    return tomli_w.dumps({"format": study.format} | keys)


def named_files(study: Study) -> list[Path]:
    """Every file that the study names. They are inputs, so nothing may overwrite them."""
    names = [
        *(split_score_source(source)[1] for source in study.scores),
        *(study.prompt, *study.requests, *study.try_prompt),
        *(task.prompt for task in study.tasks),
    ]
    return [Path(os.path.expanduser(name)) for name in names if name]  # noqa: PTH111


def split_score_source(source: str) -> tuple[str | None, str]:
    """NAME and FILE of '[NAME=]FILE'. A file whose own name holds '=' needs no escaping."""
    name, separator, file = source.partition("=")
    return (name, file) if separator and not Path(source).exists() else (None, source)


def _beside(folder: Path, name: str) -> str:
    return os.path.normpath(folder / name) if (folder / name).exists() else name


def _seen_from(folder: Path, name: str, private: Collection[Path]) -> str:
    """From the study's folder or, where that would tell too much, from the working folder."""
    if not Path(name).exists():
        return Path(name).name if Path(name).is_absolute() else name
    if not private:
        with suppress(ValueError):  # another Windows drive
            return Path(os.path.relpath(Path(name).resolve(), folder.resolve())).as_posix()
        return str(Path(name).resolve())
    if path := path_from(folder, name, private):
        return path
    if (path := path_from(Path(), name, private)) and not (folder / path).exists():
        return path
    logging.getLogger("annotaudit").info(
        f"The report's study.toml leaves out the folder of {name}. To rerun with that study, name "
        "the file again with its flag."
    )
    return Path(name).name


def path_from(folder: Path, name: str | Path, private: Collection[Path] = ()) -> str | None:
    """None for a way through a private folder, or through the root: that is a full path again."""
    # ".." is followed from the real folder, whatever link led to it.
    start, path = folder.resolve(), Path(name).resolve()
    entered = {path, *path.parents} - {start, *start.parents}
    if any(one in private or len(one.parts) <= 2 for one in entered):
        return None
    return Path(os.path.relpath(path, start)).as_posix()


def _with_paths(study: Study, move: Callable[[str], str]) -> Study:
    """Paths in a study file are relative to that file; in memory, to the working folder."""
    scores = tuple(
        move(file) if name is None else f"{name}={move(file)}"
        for name, file in map(split_score_source, study.scores)
    )
    tasks = tuple(
        task.model_copy(update={"prompt": task.prompt and move(task.prompt)})
        for task in study.tasks
    )
    paths = {key: move(name) for key in ("prompt", "model") if (name := getattr(study, key))}
    if study.baseline and "/" in study.baseline:  # without one, it is an LLM's name
        moved = move(study.baseline)
        paths["baseline"] = moved if "/" in moved else f"./{moved}"
    lists = {key: tuple(map(move, getattr(study, key))) for key in ("requests", "try_prompt")}
    return study.model_copy(update={"scores": scores, "tasks": tasks} | lists | paths)
