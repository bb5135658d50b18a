"""Whether an item still has the text that people read when they labelled it."""

import re
import unicodedata

import polars as pl

from annotaudit.spelling import quoted

# Spaces, controls, the marks that saving adds or swaps, and a workbook's escape for a control.
_NO_CHANGE = re.compile(r"""_x00[01][0-9a-f]_|[\s\0-\x1f\x7f-\x9f\xad\u200b-\u200f\ufeff'"‘’“”]""")
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}"
# What a spreadsheet takes for a number, a date or a time, and writes back in its own way.
_A_VALUE = re.compile(rf"(?=.*\d)(?:[-+\d.,/:()%$€£]|{_MONTH}|(?<=\d)(?:e|t|[ap]m))+")
_LOST_CELL = re.compile(r"#[a-z/0]+[?!]|#n/a|err:\d+|")
_SHORTEST_CUT = 100
_SURELY_CUT = 250


def changed(shown: pl.Series, texts: pl.Series) -> pl.Series:
    """The positions at which the text that people were shown is not the data's."""
    shown, texts = shown.cast(pl.String), texts.cast(pl.String)
    differing = (shown != texts).arg_true()
    longest = int(shown.str.len_chars().max() or 0)  # type: ignore[arg-type]
    pairs = zip(differing, shown.gather(differing), texts.gather(differing), strict=True)
    found = [at for at, copy, text in pairs if not _same(copy, text, longest=longest)]
    return pl.Series(found, dtype=pl.UInt32)


def other_texts(file: str, item: str, n_items: int, text_column: str) -> str:
    more = f" (and for {n_items - 1:,} more)" if n_items > 1 else ""
    return (
        f"{file} has another text than the data for the item '{item}'{more}, so people's labels "
        "may be for other items. Pass the data as it was when they labelled it. If the ids were "
        f"numbered again, join on the text with --id {quoted(text_column)}. If the texts were only "
        "edited, as in redaction, add --allow-edited-text."
    )


def _same(shown: str, text: str, *, longest: int) -> bool:
    first, second = _key(shown), _key(text)
    if first == second or not second or _LOST_CELL.fullmatch(first):
        return True
    if len(first + second) < 60 and _A_VALUE.fullmatch(first) and _A_VALUE.fullmatch(second):
        return True
    # A cut leaves a mark, or is where every long text of the sheet ends.
    is_cut = first.endswith("...") or len(shown) >= min(_SURELY_CUT, max(longest, _SHORTEST_CUT))
    if is_cut and second.startswith(first.removesuffix("...")):
        return True
    return _is_garbled(shown, text) or _is_garbled(text, shown)


def _key(text: str) -> str:
    return _NO_CHANGE.sub("", unicodedata.normalize("NFKC", text).casefold())


def _is_garbled(copy: str, text: str) -> bool:
    """Saved in a code page that lacks its letters, or opened in the wrong one."""
    if text.isascii():
        return False
    if len(re.findall("[?\ufffd]", copy)) > text.count("?"):
        has_no_other = all(char in f"?\ufffd{text}" for char in copy if not char.isascii())
        return has_no_other and re.findall("[A-Za-z0-9]", copy) == re.findall("[A-Za-z0-9]", text)
    misread = (text.encode().decode(page, "ignore") for page in ("cp1252", "latin-1", "mac-roman"))
    return _key(copy) in map(_key, misread)
