"""What must not be published: paths of the user's machine, item text and the raters' names."""

import json
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from pathlib import PureWindowsPath
from typing import Any, TypeVar

from annotaudit.errors import listed
from annotaudit.schema.base import Finding, Section
from annotaudit.schema.provenance import Place, Provenance
from annotaudit.schema.result import StoredResult, Task

_LOCAL = re.compile(r"[/\\~]|\.\.?[/\\]|[A-Za-z]:[/\\]")
_FOLDERS = re.compile(r"(?<![^\s(=])(?:[A-Za-z]:|~)?[/\\](?:[^\s/\\']+[/\\])+")
# A column with one of these names identifies nobody.
_ROLES = {"human", "humans", "person", "people", "rater", "annotator", "label", "reference"}
# The values of a column with such a name may be raters, though the study does not say so.
_ABOUT_A_PERSON = re.compile(
    r"(?:rater|annotator|worker|(?<![a-z])coder|labell?er|reviewer|participant|human|person"
    r"|(?:rated|labell?ed|annotated|coded|completed).?by|e-?mail)s?.?(?:id|name)?$",
    re.IGNORECASE,
)
BY_SECTIONS = ("slices", "group_shares", "group_contrasts")
_Section = TypeVar("_Section", bound=Section)


def base_name(path: str) -> str:
    """The last part of a path from any system."""
    return PureWindowsPath(path).name or path


def without_paths(result: StoredResult) -> StoredResult:
    """Each path that the result knows of becomes its last part, but for those in commands."""
    return with_paths(result, base_name)


def with_paths(result: StoredResult, shown: Callable[[str], str]) -> StoredResult:
    """Each path as `shown` gives it. Notes keep only the files' names."""
    names = {path: name for path in _paths(result) if (name := shown(path)) != path}
    provenance, place = result.provenance, result.provenance.place
    # Notes also name files that are no input, such as a sample's design.
    folders = {path.removesuffix(base_name(path)) for path in names} - {""}
    notes = tuple(
        _FOLDERS.sub("", _replaced(note, dict.fromkeys(folders, ""))) for note in provenance.notes
    )
    if names:
        in_json = {_in_json(path): _in_json(name) for path, name in names.items()}
        result = StoredResult.model_validate_json(_replaced(result.model_dump_json(), in_json))
    provenance = result.provenance.model_copy(update={"notes": notes, "place": place})
    return result.model_copy(update={"provenance": provenance})


def without_folders(result: StoredResult) -> StoredResult:
    """No folder is named but the report's own, so a command may leave its files to the reader."""
    result, place = without_paths(result), result.provenance.place
    if place is None:
        return result

    def is_bare(path: str) -> bool:
        return not {*PureWindowsPath(path).parts[:-1]} - {".."}

    kept: dict[str, Any] = {"taken": tuple(filter(is_bare, place.taken))}
    if not all(map(is_bare, place.files)):
        kept |= {"files": (), "open_sheet": None}
    if not is_bare(place.folder or ""):
        kept["folder"] = None
    provenance = result.provenance.model_copy(update={"place": place.model_copy(update=kept)})
    return result.model_copy(update={"provenance": provenance})


def _replaced(text: str, names: Mapping[str, str]) -> str:
    # The look-behind keeps a match from starting inside an escape or a longer word.
    choices = "|".join(map(re.escape, sorted(names, key=len, reverse=True)))
    return re.sub(rf"(?<![\w\\])(?:{choices})", lambda m: names[m[0]], text) if names else text


def _in_json(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)[1:-1]


def _paths(result: StoredResult) -> Iterator[str]:
    provenance, study = result.provenance, result.provenance.study
    yield from provenance.inputs
    yield from (entry.file for entry in provenance.ledger)
    yield from _named_in_study(provenance)
    yield from (*study.get("requests", ()), *study.get("try_prompt", ()))
    llms = {one.name for task in result.tasks for one in task.annotators}
    yield from {study.get("baseline", "")} - llms
    # A model's name on a hub has a slash too, and is worth keeping.
    models = (study.get("model"), *(run.model for run in provenance.runs))
    yield from (model for model in models if model and _LOCAL.match(model))


def _named_in_study(provenance: Provenance) -> Iterator[str]:
    study = provenance.study
    for source in study.get("scores", ()):
        yield source if _LOCAL.match(source) else source.split("=", 1)[-1]
    for options in (study, *study.get("tasks", ())):
        yield options.get("prompt") or ""


def stored_place(provenance: Provenance) -> Place:
    """A result from before places were stored gives its files' bare names."""
    return provenance.place or Place(files=(*map(base_name, data_files(provenance)),), folder=None)


def data_files(provenance: Provenance) -> list[str]:
    """The inputs that a command needs beside the study, which names the rest itself."""
    files = list(provenance.inputs)
    for path in dict.fromkeys(_named_in_study(provenance)):
        same = [
            at for at, file in enumerate(files) if PureWindowsPath(file) == PureWindowsPath(path)
        ]
        # A file that holds both the data and its scores is still needed.
        if same and len(files) > 1:
            del files[same[-1]]
    return files


def without_item_text(result: StoredResult) -> StoredResult:
    """Raw answers go too, since models quote the item; and so do slices by the text itself."""
    tasks, text_column = [], result.provenance.study.get("text")
    for task in result.tasks:
        annotators = tuple(one.model_copy(update={"raw_answers": ()}) for one in task.annotators)
        kept = {"examples": (), "annotators": annotators} | _not_by(task, {text_column})
        change = task.change and task.change.model_copy(update={"examples": ()})
        tasks.append(task.model_copy(update=kept | {"change": change}))
    study = result.provenance.study | {"examples": False}
    provenance = result.provenance.model_copy(update={"study": study})
    findings = tuple(map(_without_quotes, result.findings))
    whole = {"tasks": tuple(tasks), "findings": findings, "provenance": provenance}
    return result.model_copy(update=whole)


def _not_by(task: Task, columns: Collection[str | None]) -> dict[str, Any]:
    """The sections of --by, without those for these columns."""
    return {
        name: tuple(one for one in getattr(task, name) if one.column not in columns)
        for name in BY_SECTIONS
    }


def _without_quotes(finding: Finding) -> Finding:
    def hidden(text: str) -> str:
        for quote in sorted(filter(None, finding.quotes), key=len, reverse=True):
            text = text.replace(listed([quote]), "'…'")
            text = re.sub(rf"(?<![A-Za-z0-9]){re.escape(quote)}(?![A-Za-z0-9])", "…", text)
        return text

    step = finding.next_step and hidden(finding.next_step)
    kept = {"message": hidden(finding.message), "next_step": step, "quotes": ()}
    return finding.model_copy(update=kept)


def without_raters(result: StoredResult) -> StoredResult:
    """No rater's name is left in the free text or the slices that a card repeats."""
    names = {one.name for task in result.tasks for one in task.annotators if one.role == "human"}
    names = {name for name in names if name.lower() not in _ROLES}
    # A rater called "a" or "12" is a name only in quotes; elsewhere it is a word or a count.
    forms = [f"'{name}'" for name in names]
    forms += [name for name in names if len(name) > 1 and not name.isdigit()]
    forms.sort(key=lambda form: (-len(form), form))

    def mask(text: str) -> str:
        for form in (form for form in forms if form in text):
            text = re.sub(rf"(?<!\w){re.escape(form)}(?!\w)", "(a rater)", text)
        return text

    def masked(section: _Section, field: str) -> _Section:
        text = getattr(section, field)
        return section.model_copy(update={field: text and mask(text)})

    personal = {
        one.column
        for task in result.tasks
        for one in task.slices
        if one.column in names or one.value in names or _ABOUT_A_PERSON.search(one.column)
    }
    tasks = []
    for task in result.tasks:
        caveats = tuple(map(mask, task.reference.caveats))
        reference = masked(task.reference, "note").model_copy(update={"caveats": caveats})
        kept = {"reference": reference} | _not_by(task, personal)
        if fit := task.regression:
            terms = tuple(masked(one, "term") for one in fit.terms)
            kept["regression"] = masked(fit, "formula").model_copy(update={"terms": terms})
        tasks.append(task.model_copy(update=kept))
    findings = tuple(masked(finding, "next_step") for finding in result.findings)
    return result.model_copy(update={"tasks": tuple(tasks), "findings": findings})
