"""Providers quote an API key in their errors, and scripts save those errors beside the labels."""

import re
from functools import partial, reduce
from operator import or_

import polars as pl

from annotaudit.columns import Column, Columns
from annotaudit.columns.cells import possible_texts
from annotaudit.reading import names
from annotaudit.reading.grid import ANSWER, RAW, Grid, is_coded
from annotaudit.spelling import name_key
from annotaudit.study import Study
from annotaudit.study.study import id_columns

HIDDEN = "[key hidden]"
_SHORTEST = 8
_SURELY_NO_WORD = 20
_QUOTE = r"""[\\"'`]*"""
# Both polars and Python read this. What leads up to a key is the first group, and stays.
_KEY = (
    r"((?i:(?:api[ _-]?(?:key|token)|(?:access|auth|security|session|refresh)[ _-]?token"
    r"|(?:access|secret|subscription)[ _-]?key|authorization"
    r"|(?:invalid|incorrect|wrong|bad|expired|unknown) (?:key|token))"
    rf"(?: provided| is| was)?{_QUOTE}(?: ?[:=] ?| )b?{_QUOTE}(?:(?:bearer|basic|token|key) )?"
    rf"|(?:secret|password|credential){_QUOTE}(?:=|[\"']: ?){_QUOTE}"
    r"|bearer(?: |%20)|(?:[?&;]|%3F|%26|u0026)(?:key|token|sig|[a-z-]*signature)(?:=|%3D)))"
    r"[A-Za-z0-9_~+/=*%-](?:\.*[A-Za-z0-9_~+/=*%-]){7,}"
    r"|(://[^/:@ ]*:)[^/@ ]+@"
    r"|(^|[^A-Za-z0-9]|\\[nt]|%[0-9A-F]{2})"
    r"(?:(?:c?sk|xai|pplx|nvapi|tvly)-|(?:sk|gsk|hf|r8|fw|tgp|gh[pousr]|github_pat)_"
    r"|AIza|AKIA|ASIA|ABSK|ya29\.|eyJ)[A-Za-z0-9_*-](?:\.*[A-Za-z0-9_*-]){7,}"
)
# Whatever `_KEY` matches holds one of these. Each is few enough literals for a vectorised search.
_HINTS = (
    r"(?i:key|tok|riz|rer)|://|sk-|xai-|pplx-|nvapi-|tvly-|AIza|AKIA|ASIA|ABSK|ya29|eyJ",
    r"""[=_%]|["']:""",
)
# Azure's and Mistral's keys have no prefix, and some providers quote a key with stars in it.
_UNMARKED = r"[A-Za-z0-9]{32,}|[A-Za-z0-9]{3,}\*{4,}[A-Za-z0-9]{3,}"
_OF_AN_ERROR = (
    r"(?i)error|exception|traceback|fail|invalid|incorrect|unauth|denied|forbidden|expired|revoked"
    r"|suspended|not valid|quota|limit|exceeded|timed? ?out|bearer|authoriz|api.?key|4(?:0[013]|29)"
)


def hide_keys(grid: Grid, cells: Columns, study: Study) -> Columns:
    """In a model's answers, and elsewhere in the cells that read as an error. Ids stay whole."""
    ids = set(map(name_key, [*id_columns(study), grid.own_id or ""]))
    answers = set(map(name_key, [ANSWER, *study.llm, study.label or ""]))
    texts = pl.col(pl.String).str.len_bytes().max()
    short = {own.name for own in cells.held.select(texts) if (own.item() or 0) <= _SHORTEST}
    changed = []
    for name in [name for name in cells.columns if name not in short]:
        column = cells.column(name)
        if name_key(name) in ids or names.id_rank(name) is not None:
            continue
        find = _in_replies if name_key(name) in answers or _holds_replies(name) else _in_errors
        if is_coded(column) and find(possible_texts(column.whole())):
            column = Column.of(column.whole().unique().cast(pl.String))
        if column.dtype == pl.String:
            found = (pair for part in column.each(find) for pair in part.items())
            if new := {old: own for old, own in found if own != old}:
                changed.append(cells.column(name).map(partial(_replaced, new)))
    return cells.with_columns(changed)


def _in_replies(cells: pl.Series) -> dict[str, str]:
    cells = _matching(cells.filter(cells.str.len_bytes() > _SHORTEST), f"{_KEY}|{_UNMARKED}")
    cells = cells.unique()
    new = {cell: without_keys(cell) for cell in cells}
    for error in _matching(cells, _OF_AN_ERROR):
        new[error] = re.sub(_UNMARKED, HIDDEN, new[error])
    return new


def _in_errors(cells: pl.Series) -> dict[str, str]:
    errors = _matching(_matching(_matching(cells, *_HINTS), _KEY), _OF_AN_ERROR)
    return {cell: without_keys(cell) for cell in errors.unique()}


def _matching(cells: pl.Series, *patterns: str) -> pl.Series:
    """Those with any of the patterns."""
    return cells.filter(reduce(or_, map(cells.str.contains, patterns))) if len(cells) else cells


def _replaced(new: dict[str, str], cells: pl.Series) -> pl.Series:
    return cells.cast(pl.String).replace(new).cast(RAW if is_coded(cells) else pl.String)


def without_keys(text: str) -> str:
    return re.sub(_KEY, _hidden, text)


def _holds_replies(name: str) -> bool:
    is_answer = names.column_role(name) == "llm" or names.answer_rank(name) is not None
    return is_answer or bool(re.search(_OF_AN_ERROR, name))


def _hidden(match: re.Match[str]) -> str:
    lead = match[match.lastindex or 0]
    key = match[0][len(lead) :]
    if match[2]:
        return f"{lead}{HIDDEN}@"
    # "API key required" and sk_learning hold no key.
    is_word = re.fullmatch(r"[A-Za-z][a-z_/.-]*|[A-Z]+", key) and len(key) < _SURELY_NO_WORD
    return match[0] if is_word else lead + HIDDEN
