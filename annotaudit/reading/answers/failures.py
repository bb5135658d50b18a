"""Replies in which a model declines, and error messages saved in place of a reply."""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any, Literal

from annotaudit.spelling import fold, name_key, words
from annotaudit.table import ERROR, REFUSAL

NO_ERROR = ("", "none", "null", "nan", "na", "n/a", "false", "no", "0", "ok", "-", "{}", "[]")
FAILED = re.compile(
    r"(?:[a-z]+[ _])?(?:error(?:ed)?|failed|failure|time[d_ ]*out|exception)|false|[45]\d\d"
    r"|rate.?limit\w*|overloaded"
)
OF_A_CALL = r"api|call|request|http|json|pars(?:e|er|ing)"
"""Words that make a field's failure the call's, and not that of the item or the label."""
_WHOSE = rf"(?:(?:{OF_A_CALL}|judge|judging|grader|grading|llm|model|eval\w*|is|was|used) )*"
_ERROR_FIELD = re.compile(
    rf"{_WHOSE}(?:err|error(?:ed)?|exception|failed|failure|timed out)(?: (?:message|msg|flag))?"
    r"|failed to \w+"
)
# These name a setting or a judge's finding as often, so the value must tell.
_WEAK_FIELD = re.compile(
    rf"{_WHOSE}(?:timeout|fallback|defaulted|errors|(?:error|failure) (?:type|code|reason))"
    r"|(?:is|used) default|(?:fallback|default) used"
)
_STATE_FIELD = re.compile(rf"{_WHOSE}(?:status(?: code)?|success(?:ful)?|succeeded|ok|parsed)")
CALL_FAILED = (
    r"(?i)connection|quota|overloaded|timed? ?out|rate.?limit|too many requests|max.{0,5}retries"
    r"|traceback|(?:server|api|json|pars\w+).?error|\w(?-i:Error|Exception)\b"
    r"|\b(?:429|50[0234]|529)\b"
)
_FAULTY = re.compile("incorrect|wrong|fail|invalid|error|bad|false|unfaithful|halluc", re.I)
_CANNOT = (
    r"(?:can ?not|can't|cant|won't|will not|unable to|not able to|not going to|not allowed to"
    r"|not permitted to|not in a position to|refuse to|decline to|rather not|prefer not to"
    r"|(?:don't|do not) feel comfortable|not comfortable|shouldn't|should not|not be able to"
    r"|(?:don't|do not) have the (?:ability|capability) to)"
)
_DECLINED = (
    r"(?:help(?! but| being| \w+ing)|say (?:whether|if)|assist|comply|fulfill?"
    r"|provid|engag|label|classif|categori[sz]|annotat|answer"
    r"|respond|process|complet|continu|proceed|do (?:that|this|so|it)|judg|evaluat|assess|analy[sz]"
    r"|rat(?:e|ing)|participat|generat|creat|support|discuss|giv|offer|assign|mak|review|comment"
    r"|perform|shar|produc|tak|weigh|handl|work|determin|appl|put)"
)
# Slow to compile, so that is left to its first use.
_REFUSAL = (
    rf"\b(?:i|we)(?:'m|'d|'re|'ll)?(?: [\w']+){{0,3}} {_CANNOT},?(?: [\w']+,?){{0,3}} {_DECLINED}"
    r"|\bi(?:'ll|'m)?(?: \w+){0,4} (?:decline|refuse|abstain|declining|pass on)\b"
    r"|\bi (?:don't|do not) (?:engage|label|classify|assist|provide|make judge?ments|judge)"
    rf"|\bsorry\b[^.!?]{{0,60}}{_CANNOT}|^{_CANNOT} {_DECLINED}"
    r"|\b(?:something|request|task) (?:that )?i(?:'m| am)? (?:can ?not|can't|won't|unable|not able)"
    r"|\b(?:not|n't) something (?:that )?i(?:'m| am)? (?:can|able|will|comfortable)"
    r"|\b(?:against|violates?|violate|breach(?:es)?) (?:my|our|openai's|anthropic's) "
    r"(?:[\w-]+ ){0,3}(?:guidelines|polic(?:y|ies)|principles|programming|rules)"
    r"|\b(?:request|prompt) (?:\w+ ){0,2}(?:blocked|refused|declined|violates|goes against)"
    r"|\bmy (?:\w+ )?(?:guidelines|polic(?:y|ies)) (?:prevents?|prohibits?|do(?:es)? not allow)"
    r"|\b(?:in|not be |n't be |not )appropriate for me to"
    r"|^\W*(?:refus(?:al|ed?)|declined|blocked|content[ _]filter(?:ed)?|i(?:'m| am) sorry)\W*$"
    r"|দুঃখিত|পারছি না|পারব না|পারবো না|পারি না|no puedo|je ne peux pas|ich kann .{0,40}nicht"
    r"|não posso|не могу|无法|無法|抱歉|できません|لا (?:يمكنني|أستطيع)|नहीं कर सकत"
)
# Both polars and Python read this.
ERROR_MESSAGE = (
    r"\W*(?:(?:api|http|parse|parsing|server|request|connection|unknown)[ _]?)?"
    r"(?:error|err|exception|timeout|timed out|failed|failure)(?:\W*$| ?[:(\]-]| code| \d{3})"
    r"|[\w.]+(?:error|exception)(?:$|[:(])|traceback \(most"
    r"|http [45]\d\d\b|[45]\d\d:? (?:too|bad|internal|service)"
    r"|an? (?:\w+ )?error (?:has )?occurred|max(?:imum)?[ _]retries"
    r"|(?:failed to|could not) (?:get|parse|generate|connect|fetch|call)\b"
    r"|\W*(?:(?:no|empty|invalid)[ _](?:response|output|json)|unparse?(?:d|able))\W*$"
    r"|rate[ _]?limit(?:ed| exceeded| reached)|internal server error|request timed out"
    r"|#(?:ref!|value!|name\?|div/0!|error!)$"
)
ERROR_WITHIN = 200
_ERROR = re.compile(ERROR_MESSAGE)
_QUOTED = re.compile(r'"[^"\n]{12,}"|“[^”\n]{12,}”')
# The regular expression is slow on long text, and most replies hold none of these.
_HINTS = ("i ", "i'", "we ", "we'", "sorry", "able", "can", "refus", "declin", "block", "filter")
_MORE_HINTS = ("polic", "guideline", "principle", "request", "prompt", "for me", "no puedo", " pas")


def is_refusal(text: str) -> bool:
    """`text` is in lower case. A refusal that is only quoted belongs to the item, not the model."""
    if text.isascii() and not any(hint in text for hint in _HINTS + _MORE_HINTS):
        return False
    return bool(re.search(_REFUSAL, _QUOTED.sub(" ", text.strip('"'))))


def is_error(reply: str) -> bool:
    return bool(_ERROR.match(reply[:ERROR_WITHIN].casefold()))


@lru_cache(maxsize=4096)
def field_kind(name: str) -> Literal["error", "weak", "state"] | None:
    """How a field tells of a failed call, if it does. error.type is part of an error."""
    first, last = (" ".join(words(name.split(".")[at])) for at in (0, -1))
    if _ERROR_FIELD.fullmatch(first) or _ERROR_FIELD.fullmatch(last):
        return "error"
    if _WEAK_FIELD.fullmatch(last):
        return "weak"
    return "state" if _STATE_FIELD.fullmatch(first) or _STATE_FIELD.fullmatch(last) else None


def failure_columns(column: str, others: Iterable[str]) -> dict[str, str]:
    """Those that are named for this LLM's failed calls, as gpt_failed is, each with its kind."""
    key = "_".join(words(column))
    stems = {key, re.sub(r"_?(label|answer|pred\w*|output|score|verdict)$", "", key)} - {""}
    found: dict[str, str] = {}
    for other in others:
        name = ".".join("_".join(words(part)) for part in other.split("."))
        for stem in stems if other != column else ():
            rest = name[len(stem) + 1 :] if name.replace(".", "_").startswith(f"{stem}_") else ""
            if rest not in ("", "parsed") and (kind := field_kind(rest)):
                found[other] = kind
    return found


def _is_a_calls(error: Any) -> bool:
    return not str(error).isdigit() and bool(re.search(CALL_FAILED, str(error)))


def failure_in(fields: Mapping[Any, Any], label: str | None, answer_field: str = "") -> int:
    """The status of a record of a failed call, or 0. Scripts often save a default label in one."""
    if label is None and any(str(key).casefold() == "refusal" and fields[key] for key in fields):
        return REFUSAL
    for key, value in fields.items():
        kind = field_kind(str(key))
        if not kind or name_key(str(key)) == name_key(answer_field):
            continue
        text = fold(str(value)[:2000])
        if kind == "state" and FAILED.fullmatch(text) and text != fold(label or ""):
            return ERROR
        if kind == "weak" and (text == "true" or _is_a_calls(value)):
            return ERROR
        if kind == "error" and text not in NO_ERROR:
            # A judge's "error" may instead describe the fault that it found.
            is_a_calls = is_error(text) or re.search(f"{OF_A_CALL}|judg|grad", str(key), re.I)
            if is_a_calls or not (label and _FAULTY.match(label)):
                return REFUSAL if is_refusal(text) else ERROR
    return 0
