"""Replies that reason and then end as in "Final answer: Yes", cut down in polars to that ending.

This is no grammar. It finds the replies of which the parser would use only the last words.
"""

import re

import polars as pl

from annotaudit.reading.answers.by_column import is_varied
from annotaudit.reading.answers.extraction import Extraction
from annotaudit.reading.answers.failures import ERROR_MESSAGE, ERROR_WITHIN
from annotaudit.reading.answers.names import SURE
from annotaudit.reading.answers.parser import AnswerParser
from annotaudit.reading.answers.wrapping import NEXT_EXAMPLE

_ENDING = (
    r"(?i)(?:[.!?]\s|[^:\s]\s*\n)[\s*#]*"
    rf"(?:(?:final )?(?:{SURE})\**:|(?:the |my )?final (?:{SURE}) is[: ])"
    r"[* \n]{0,9}(-?\w+(?:[ -]\w+){0,2}[.*]*)\s*$"
)
_NEEDS_THE_PARSER = (
    r"[\[{<>=≈~◁]",  # JSON, thinking or a comparison
    "assistantfinal",
    r"^[\w*\s]*[-–—] +\d",  # perhaps a minus
    r"[\p{Cf}\ufe0f\u2010\u2212[\d--0-9]]|[\u2012-\u2015]\d",  # which `plain` changes
)
_MAY_BE_UNNORMAL = r"[^\x00-\x7fÀ-ÿ‘’“”–—]"


def with_only_endings(
    replies: pl.Series, extraction: Extraction, parser: AnswerParser
) -> pl.Series:
    """Each reply gives the label that it gave before. Only those that end in a label change."""
    is_located = extraction.field or extraction.pattern or extraction.threshold is not None
    # An alias, or a value of --missing, may be a whole reply.
    is_named = any(re.search(":|final", one) for one in (*parser.spellings, *extraction.missing))
    if is_located or is_named or not is_varied(replies):
        return replies
    texts = replies.cast(pl.String)
    endings = texts.to_frame().lazy().select(_ending()).collect(engine="streaming").to_series()
    shorter = {
        ending: f"For some reasons. Answer: {ending}"
        for ending in endings.drop_nulls().unique()
        if extraction.answer_in(ending) == ending and parser.match(ending) is not None
    }
    return endings.replace_strict(shorter, default=None, return_dtype=pl.String).fill_null(texts)


def _ending() -> pl.Expr:
    reply = pl.first()
    unusual = pl.when(reply.str.contains(_MAY_BE_UNNORMAL)).then(reply)
    # polars cannot look ahead, so steps are put out of the pattern's way.
    stepless = reply.str.replace_all(r"(?i)\n\nstep", "\n\n step")
    is_more = pl.any_horizontal(
        *map(reply.str.contains, _NEEDS_THE_PARSER),
        unusual.ne_missing(unusual.str.normalize("NFKC")),
        reply.str.strip_chars_start()
        .str.head(ERROR_WITHIN)
        .str.contains(f"(?i)^(?:{ERROR_MESSAGE})"),
        stepless.str.contains("(?i)" + NEXT_EXAMPLE.pattern.replace("(?!step)", "")),
    )
    return pl.when(~is_more).then(reply.str.extract(_ENDING))
