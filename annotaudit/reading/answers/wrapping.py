"""Take off what models put around an answer: thinking, Markdown and a field's name."""

import re

from annotaudit.reading.answers.names import ANY
from annotaudit.spelling import plain

CUT_OFF = " [cut off]"
"""Ends a reply that its provider stopped at the token limit."""
ANOTHER_CHOICE = "\n[another choice]\n"
"""Parts the replies that one request got."""
NEXT_EXAMPLE = re.compile(
    r"\n[^\w\n]*(?:(?:text|review|input|question|tweet|sentence|comment|q|claim|premise|passage"
    r"|article|post|message|e?mail|headline|query|document|example|item|problem|statement|prompt"
    r"|user|human)(?: ?#?\d+)?\W{0,2}:|[^\n]{10,300}\?\s*\n[^\w\n]*(?:a|answer|label)\b)"
    r"|\n\n(?!step)[a-z]+ #?[2-9]:",
    re.I,
)
"""Where a base model, having answered, starts to invent more questions."""
# An answer is at the start or the end of a reply, so the middle of a very long one is not read.
_LONGEST = 8_000
_THINK = r"(?:think|thinking|thought|reasoning|scratchpad|reflection|analysis)"
_THINK_OPENS = re.compile(
    rf"[<◁]{_THINK}[>▷]|\[{_THINK}\]|<\|begin_of_thought\|>|<\|channel\|>analysis", re.I
)
_THINK_CLOSES = re.compile(
    rf"[<◁]/{_THINK}[>▷]|\[/{_THINK}\]|<\|end_of_thought\|>|<\|channel\|>final<\|message\|>"
    r"|assistantfinal",
    re.I,
)
_SPECIAL_TOKEN = re.compile(r"<\|\w{1,30}\|>|</?s>|<(?:pad|eos|bos|end_of_turn)>")
_FIELD = re.compile(
    rf"(?:(?:the|my|final|predicted|overall|correct) )*(?:{ANY})(?: label)?"
    r"(?: ?[:=]| [-–—] | is:?)\s*",
    re.I,
)
_DECORATION = " \t\r\n*_`\"'“”«»„[](){}「」『』【】\\"
_BULLET = re.compile(r"^(?:#+|[>•-]) ")
_STOPS = ".!,;:।。"
_EMPHASIS = str.maketrans(dict.fromkeys('*`"“”«»„「」『』【】#$\\\r') | {"_": " ", "\t": " "})
_SOFT_MARKS = re.compile(r"(?<=[^\W\d])-(?=[^\W\d])|(?<!\w)'|'(?!\w)|</?[a-z]{1,12}>|~~[^~]*~~")


def without_thinking(text: str, longest: int = _LONGEST) -> str | None:
    """The reply proper. None when the model was cut off while it was still thinking."""
    if "<" in text or "[" in text or "◁" in text or "assistantfinal" in text:
        *thoughts, reply = _THINK_CLOSES.split(text)
        if _THINK_OPENS.search(reply):
            return None
        if thoughts and not reply.strip():  # the answer came first
            before = _THINK_OPENS.split(thoughts[0], maxsplit=1)
            reply = before[0] if len(before) > 1 else ""
        text = _SPECIAL_TOKEN.sub("", reply)
    if len(text) > longest:
        start, end = text[: longest // 2], text[-longest // 2 :]
        text = f"{start.rpartition(' ')[0]} … {end.partition(' ')[2]}"
    return plain(text).strip() or None


def normal(text: str) -> str:
    """Lower case, without emphasis and quotes, and with _ and - between words as spaces."""
    text = _SOFT_MARKS.sub(" ", text.casefold().translate(_EMPHASIS))
    return re.sub("  +", " ", text).replace(" .", ".").strip()


def undecorated(text: str) -> str:
    """A short answer without its quotes, emphasis, final stop and leading 'Label:'."""
    text = _trimmed(text.replace("**", ""))
    field = _FIELD.match(text)
    return _trimmed(text[field.end() :]) if field else text


def _trimmed(text: str) -> str:
    bare = _BULLET.sub("", text.lstrip(_DECORATION))
    bare = bare.lstrip(_DECORATION).rstrip(_DECORATION + _STOPS)
    if bare[:1] == "<" and bare[-1] == ">" and bare[1:-1].replace(" ", "").isalnum():
        return bare[1:-1]
    return bare + ")" if bare.count("(") > bare.count(")") else bare
