"""A column of replies, cut down in polars to what decides their labels.

Replies that differ only in their reasons are then one text, which Python reads once.
"""

import re
from collections import Counter

import polars as pl

from annotaudit.reading.answers.extraction import Extraction
from annotaudit.reading.answers.failures import field_kind
from annotaudit.reading.answers.names import Rank, rank
from annotaudit.spelling import name_key

_SAMPLE = 400
_MANY_VALUES = 20
_TEXT = r'"(?:[^"\\]|\\.)*"'
_VALUE = rf"{_TEXT}|'(?:[^'\\]|\\.)*'|-?[0-9][0-9.eE+-]*|\[(?:\s*(?:{_TEXT}|[0-9.-]+)\s*,?)*\]"
_FIELD = re.compile(rf"""((["'])([^"'\\\n]{{1,40}})\2)\s*:\s*({_VALUE}|true|false|True|False)""")


def spread(column: pl.Series, size: int = _SAMPLE) -> list[str]:
    filled = column.drop_nulls()
    # Even steps could meet the same turn of a cycle each time.
    some = filled.sample(size, seed=0) if len(filled) >= 2 * size else filled
    return some.cast(pl.String).to_list()


def is_varied(column: pl.Series) -> bool:
    sample = spread(column)
    return len(set(sample)) > max(_SAMPLE / 4, len(sample) / 2)


def without_reasons(replies: pl.Series, extraction: Extraction) -> pl.Series:
    """Each reply gives the label that it gave before."""
    if extraction.pattern or not is_varied(replies):
        return replies
    sample, reply = spread(replies), pl.first()
    frame = replies.cast(pl.String).to_frame().lazy()
    if any("</think>" in own for own in sample):
        after = reply.str.replace(r"(?s)^.*</think>", "")
        frame = frame.select(pl.when(after.str.contains(r"^\s*$")).then(reply).otherwise(after))
    fields = [match for own in sample for match in _FIELD.finditer(own[-2000:])]
    keys = {match[1]: match[3] for match in fields}
    n_values = Counter(key for key, _ in {match.group(1, 4) for match in fields})
    deciding, idle = _deciding(keys, extraction)
    for key in [key for key in idle if n_values[key] > _MANY_VALUES]:
        blanked = reply.str.replace_all(
            rf"{pl.escape_regex(key)}\s*:\s*(?:{_VALUE})", f'{key}: "…"'.replace("$", "$$")
        )
        is_idle = reply.str.contains(rf"{pl.escape_regex(deciding)}\s*:") if deciding else None
        if is_idle is not None and rank(keys[key], extraction.task) != Rank.ASIDE:
            blanked = pl.when(is_idle).then(blanked).otherwise(reply)
        frame = frame.select(blanked.alias(replies.name))
    return frame.collect(engine="streaming").to_series()


def _deciding(keys: dict[str, str], extraction: Extraction) -> tuple[str | None, list[str]]:
    """The key that holds the label, as it is written, and those whose values then do not matter."""
    keys = {key: name for key, name in keys.items() if not field_kind(name)}
    if extraction.field:
        path = f".{name_key(extraction.field)}."
        return None, [key for key, name in keys.items() if f".{name_key(name)}." not in path]
    ranks = {key: rank(name, extraction.task) for key, name in keys.items()}
    best = min(ranks, key=ranks.__getitem__, default=None)
    if best is None or ranks[best] > Rank.LIKELY:
        asides = [key for key in keys if ranks[key] == Rank.ASIDE]
        return None, asides if extraction.threshold is None else []
    return best, [key for key in keys if ranks[key] > max(ranks[best], Rank.LIKELY)]
