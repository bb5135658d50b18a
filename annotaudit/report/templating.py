"""The jinja2 environments."""

import json
import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache, lru_cache
from html import escape
from pathlib import Path
from typing import Any

import jinja2
from jinja2 import Environment, FileSystemBytecodeCache, FileSystemLoader, StrictUndefined
from jinja2.bccache import Bucket
from markupsafe import Markup

from annotaudit.report import glossary
from annotaudit.report.text import named, plain, styled, unmarked
from annotaudit.report.verdict_words import VERDICT_WORDS
from annotaudit.resources import bundled

_VERSIONS = [Path(file).stat().st_mtime_ns for file in (__file__, jinja2.__file__)]
_COMMAND = re.compile(r"`((?:annotaudit |--|sample\b|label\b)[^`]*)`")
_FLAG = re.compile(r"(?<![^ (>])--[a-z][a-z-]{0,20}\b")
_NUMBER = re.compile(r"([-+\d.,%]+(?: points)?) (\([-+\w.,% ]+\)(?: weighted)?)")
_LETTER = "[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]"
_RIGHT_TO_LEFT = re.compile(rf"{_LETTER}(?:[^A-Za-z<>&']*{_LETTER})?")


class _Compiled(FileSystemBytecodeCache):
    """Kept beside the templates, as Python keeps its modules: compiling is a tenth of an audit."""

    def load_bytecode(self, bucket: Bucket) -> None:
        with suppress(OSError):
            super().load_bytecode(bucket)

    def dump_bytecode(self, bucket: Bucket) -> None:
        with suppress(OSError):
            Path(self.directory).mkdir(exist_ok=True)
            super().dump_bytecode(bucket)

    def get_source_checksum(self, source: str) -> str:
        """The settings below and jinja's version decide the code too."""
        return super().get_source_checksum(f"{_VERSIONS}{source}")


def _environment(*, autoescape: bool, finalize: Callable[[Any], Any] | None) -> Environment:
    return Environment(
        loader=FileSystemLoader(bundled("templates")),
        bytecode_cache=_Compiled(
            str(bundled("templates") / "__pycache__"), f"%s.{autoescape}.jinja"
        ),
        autoescape=autoescape,
        finalize=finalize,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        auto_reload=False,
        optimized=False,  # it would take longer than it saves
    )


def _words(text: str) -> str:
    return _spans(_COMMAND.sub(r"<code>\1</code>", escape(text, quote=False)))


def _spans(html: str) -> str:
    html = _FLAG.sub(r'<span class="flag">\g<0></span>', html)
    # Unisolated, a right-to-left word in a message would pull the number after it to its left.
    return html if html.isascii() else _RIGHT_TO_LEFT.sub(r"<bdi>\g<0></bdi>", html)


def _name(name: str) -> str:
    # Italics alone do not set the label 0 apart from the counts around it.
    kind = "" if any(map(str.isalpha, name)) else ' class="quoted"'
    return f"<bdi{kind}>{escape(name, quote=False)}</bdi>"


@lru_cache(maxsize=4096)
def prose(sentence: str) -> Markup:
    return Markup(styled(sentence, _words, _name))


@lru_cache(maxsize=4096)
def _cell(text: str) -> Markup:
    """A verdict is a badge, and what follows a number is set in a quieter type."""
    for verdict in (verdict for verdict, words in VERDICT_WORDS.items() if text == words):
        return Markup('<span class="badge {}">{}</span>').format(verdict, text)
    if number := _NUMBER.fullmatch(text):
        return Markup("{} <small>{}</small>").format(*number.groups())
    return prose(text)


@cache
def markup() -> Environment:
    """For HTML and SVG. Every value is escaped, whatever the template's suffix."""
    environment = _environment(
        autoescape=True, finalize=lambda value: unmarked(value) if type(value) is str else value
    )
    environment.globals |= {
        "terms": glossary.TERMS,
        "anchor": glossary.anchor,
        "explained": glossary.explained,
        "named": named,
        "VERDICT_WORDS": VERDICT_WORDS,
    }
    environment.filters |= {
        "prose": prose,
        "cell": _cell,
        "command": lambda text: Markup(_spans(escape(text, quote=False))),
        "compact": lambda numbers: json.dumps(numbers, separators=(",", ":")),
        "thousands": "{:,}".format,
        "attribute": lambda html: Markup(escape(html)),
        "lines": lambda text: Markup("\n").join(map(plain, text.splitlines())),
    }
    return environment


@cache
def plain_text() -> Environment:
    """For Markdown, whose template passes each text through `markdown`."""
    return _environment(autoescape=False, finalize=None)


def asset(name: str) -> Markup:
    """A style sheet or script of ours, to be set in the page as it is."""
    return Markup((bundled("templates") / name).read_text(encoding="utf-8"))
