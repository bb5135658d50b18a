"""When two spellings are the same label or name, and how names are ordered."""

import re
import shlex
import sys
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping

_INVISIBLE = re.compile("[\u00ad\u200b-\u200f\u202a-\u202e\u2060\u2066-\u2069\ufe0f\ufeff]")
_PADDING = "\u200b\u200e\u200f\u2060\ufeff"
_DIGIT = re.compile(r"(?![0-9])\d")
_NUMBER = re.compile(r"([+-]?)([0-9]+)(?:\.([0-9]+))?")
# As numpy's savetxt writes 1. A larger exponent is more likely a code, or an id that was rounded.
_SCIENTIFIC = re.compile(r"-?[0-9](?:\.[0-9]+)?[eE][+-]0[0-2]")
_SIGNS = str.maketrans({"\u2212": "-", "\u2010": "-", "\u2019": "'", "\u2018": "'"})
_DASH_FOR_MINUS = re.compile(r"(?<!\w)[\u2012-\u2015\u02d7\u2796\u30fc](?=\d)")
_WORD_BREAK = re.compile(r"[\s_.:/()\[\]#-]+|(?<=[a-z])(?=[A-Z])")


def plain(text: str) -> str:
    """Text without the differences that do not show: width, Unicode form, script of digits."""
    if text.isascii():
        return text
    text = unicodedata.normalize("NFKC", _INVISIBLE.sub("", text)).translate(_SIGNS)
    return _DIGIT.sub(lambda digit: str(int(digit[0])), _DASH_FOR_MINUS.sub("-", text))


def fold(text: str) -> str:
    """What is left of a value once case, spaces, Unicode forms and 1 against 1.0 are merged."""
    folded = _plain_number(" ".join(plain(text).casefold().split()))
    return folded[1:] if folded[:1] == "+" and folded[1:].isdigit() else folded


def tidy(text: str) -> str:
    """A value as it is shown."""
    return _plain_number(tidy_name(text))


def tidy_name(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text).strip(_PADDING).split())


def name_key(name: str) -> str:
    """Column names also match across separators: 'Item ID' is 'item_id'."""
    return re.sub(r"[ _-]+", "_", fold(name))


def quoted(name: str) -> str:
    """As a word of a command that a message suggests."""
    if sys.platform == "win32":
        return for_cmd(name)
    return name if re.fullmatch(r"[\w.:/=,+-]+", name) else shlex.quote(name)


def for_cmd(word: str) -> str:
    """cmd.exe keeps single quotes, and fills in %NAME% within double ones."""
    if re.fullmatch(r"[\w.:/\\=+-]+", word):
        return word
    # Backslashes are doubled only ahead of a quote, and each % stands outside the quotes.
    parts = (re.sub(r'(\\+)("|$)', r"\1\1\2", part) for part in word.split("%"))
    return "^%".join('"' + part.replace('"', '""') + '"' for part in parts)


def words(name: str) -> list[str]:
    return [word.casefold() for word in _WORD_BREAK.split(plain(name)) if word]


def as_number(text: str) -> float | None:
    folded = fold(text)
    return float(folded) if len(folded) < 30 and _NUMBER.fullmatch(folded) else None


def in_order(names: Iterable[str]) -> list[str]:
    """Numbers by value, then the rest alphabetically."""

    def position(name: str) -> tuple[bool, float, str, str]:
        number = as_number(name)
        return number is None, number or 0.0, fold(name), name

    return sorted(names, key=position)


def commonest_spellings(counts: Mapping[str, int]) -> dict[str, str]:
    """The spelling to show for each folded value."""
    shown: Counter[str] = Counter()
    for text, count in counts.items():
        shown[tidy(text)] += count
    return {fold(text): text for text in sorted(shown, key=lambda text: (shown[text], text))}


def _plain_number(text: str) -> str:
    if _SCIENTIFIC.fullmatch(text):
        text = repr(float(text))
    # Leading zeros stay: 01 and 1 can be two codes.
    number = _NUMBER.fullmatch(text)
    if not number or number[3] is None:
        return text
    fraction = number[3].rstrip("0")
    return number[1] + number[2] + (f".{fraction}" if fraction else "")
