"""A suggested command, spelled so that it runs as pasted and overwrites nothing."""

import itertools
import re
import shlex
import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath, PureWindowsPath
from typing import ClassVar

from annotaudit.files import USUAL_REPORT
from annotaudit.phrases import joined
from annotaudit.report.text import closed, plain
from annotaudit.schema.provenance import Place
from annotaudit.spelling import for_cmd

OUTPUTS = (
    "skipped",
    "second-look",
    "train",
    "to-label",
    "to-review",
    "until-pass",
    "answers",
    "rescored",
    "relabelled",
)
_LONGEST_INPUTS = 1000
_BLANKS = {
    "DATA": "DATA is your data files",
    "STUDY": "STUDY is the study.toml that is saved with the report",
    "MODEL": "MODEL is the model's name or folder",
    "FILE": "FILE holds the prompt",
    "REQUESTS": "REQUESTS is the batch file that was sent",
    "JSON": "JSON is the extra body, which is never saved",
    "OPENING": "OPENING is the words before the label in the stored replies",
    "COLUMN": "COLUMN is an LLM's column",
    "LABELS": "LABELS is every class, as in No,Yes",
    "RAW=LABEL": "RAW is a spelling of LABEL",
}


@dataclass
class Step:
    kind: ClassVar = "step"
    sentence: str
    words: Sequence[str]
    """The command's name and its own flags."""
    prompt: str | None = None
    """A prompt file that lies beside the study."""
    afterwards: str = ""
    """What else it takes, or could be done instead."""

    def command(self, place: Place) -> str:
        return shell_line(self._words(place))

    def hint(self, place: Place) -> str:
        """What the command leaves to the user."""
        blanks = [_BLANKS[word] for word in self._words(place) if word in _BLANKS]
        return f"{closed(joined(blanks)) if blanks else ''} {self.afterwards}".strip()

    def _words(self, place: Place) -> list[str]:
        name, *flags = self.words
        files = [*map(no_flag, place.files[:1] if name == "score" else place.files)]
        if not 0 < sum(map(len, files)) <= _LONGEST_INPUTS:
            files = ["DATA"]
        folder = PurePosixPath(place.folder or "")
        if self.prompt:
            flags += ["--prompt", no_flag(str(folder / self.prompt))]
        if name in ("audit", "diagnose"):
            free = next(one for one in other_folders(place.folder) if one not in place.taken)
            flags += ["-o", no_flag(free)]
        study = no_flag(str(folder / "study.toml")) if place.folder else "STUDY"
        return ["annotaudit", name, *files, "--study", study, *flags]


def numbered(stem: str) -> Iterator[str]:
    return itertools.chain([stem], (f"{stem}-{n}" for n in itertools.count(2)))


def other_folders(folder: str | None) -> Iterator[str]:
    """Names for the next report, beside this one."""
    if folder is None or PurePosixPath(folder).name in ("", ".."):
        folder = USUAL_REPORT
    names = itertools.islice(numbered(re.sub(r"-[2-9]$", "", folder)), 1, None)
    return (name for name in names if name != folder)


def unused(place: Place, stem: str) -> str:
    """For one of `OUTPUTS`."""
    taken = {PureWindowsPath(name).stem.casefold() for name in (*place.files, *place.taken)}
    return next(f"{name}.csv" for name in numbered(stem) if name not in taken)


def no_flag(path: str) -> str:
    return f"./{path}" if path.startswith("-") else path


def shell_line(words: Iterable[str]) -> str:
    """The words as one line for this system's shell: cmd.exe on Windows, and otherwise sh."""
    is_windows = sys.platform == "win32"
    return " ".join(for_cmd(plain(word)) if is_windows else _sh_word(word) for word in words)


def _sh_word(word: str) -> str:
    """A line break or control character is spelled so that the shell gives it back."""
    if plain(word) == word:
        return shlex.quote(word)
    spelled = (
        char
        if plain(char) == char and char not in "\\'"
        else "".join(f"\\x{byte:02x}" for byte in char.encode(errors="backslashreplace"))
        for char in word
    )
    return f"$'{''.join(spelled)}'"
