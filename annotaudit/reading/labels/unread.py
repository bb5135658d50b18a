"""Tell the user which answers gave no label, and the option that would read them."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from annotaudit.errors import listed
from annotaudit.phrases import statuses
from annotaudit.reading.answers import AnswerParser
from annotaudit.reading.answers.by_column import spread
from annotaudit.reading.answers.wrapping import NEXT_EXAMPLE
from annotaudit.reading.labels.replies import label_fields
from annotaudit.spelling import quoted
from annotaudit.study import Study
from annotaudit.table import (
    AMBIGUOUS,
    ERROR,
    REFUSAL,
    STATUS_NAMES,
    UNNAMED_TASK,
    UNPARSED,
    Answers,
)

_MOST_COUNTED = 20_000
_SAMPLE = 200
_NO_LABEL = REFUSAL, AMBIGUOUS, UNPARSED, ERROR


def unread_note(
    task: str, annotators: Sequence[Answers], parser: AnswerParser, study: Study
) -> list[str]:
    """About the LLM with the most of them."""
    unread = [
        (np.flatnonzero((answers.codes == UNPARSED) | (answers.codes == AMBIGUOUS)), answers)
        for answers in annotators
        if answers.role == "llm" and answers.raw is not None
    ]
    rows, answers = max(unread, key=lambda entry: len(entry[0]), default=([], None))
    if answers is None or answers.raw is None or not len(rows):
        return []
    replies = spread(answers.raw.gather(rows), _MOST_COUNTED)
    counts = Counter(" ".join(reply.split()) for reply in replies)
    commonest = sorted(counts, key=lambda reply: (-counts[reply], reply))[:3]
    # An answer is at the end of a long reply.
    shown = listed(reply if len(reply) <= 60 else f"...{reply[-57:]}" for reply in commonest)
    to_task = "" if task == UNNAMED_TASK else f" to task '{task}'"
    # All the kinds that the report counts, though an option mends only the unread ones.
    kinds = {STATUS_NAMES[code]: int((answers.codes == code).sum()) for code in _NO_LABEL}
    note = f"No label was read from {sum(kinds.values()):,} of {len(answers.codes):,} answers "
    note += f"of '{answers.name}'{to_task}"
    has_others = sum(kinds.values()) > len(rows)
    note += f" ({statuses(kinds)})" * has_others
    note += f"; the commonest{' unread' * has_others}: {shown}" * bool(study.examples and counts)
    return [f"{note}. {_option(replies, next(iter(commonest), ''), parser, study)}"]


def _option(replies: list[str], usual: str, parser: AnswerParser, study: Study) -> str:
    fields = label_fields(some := replies[:_SAMPLE], parser).most_common(1)
    if fields and fields[0][0] != study.answer_field and fields[0][1] >= len(some) / 2:
        return f"If the label is in that field, add --answer-field {quoted(fields[0][0])}"
    if study.answer_pattern or study.answer_field:
        flag = "--answer-pattern" if study.answer_pattern else "--answer-field"
        return f"If they hold one, change {flag}, or map its spelling with --alias RAW=LABEL."
    if 0 < len(usual) < 30 and len(usual.split()) < 3 and "{" not in usual:
        value = usual if study.examples else "RAW"
        return (
            f"Map a spelling with --alias {quoted(f'{value}=LABEL')}, or a mark for no label with "
            f"--missing {quoted(value)}"
        )
    if any(_runs_on(reply, parser) for reply in replies):
        return (
            "Some go on past their answer into other questions. Cut each at the end of its answer, "
            "as a stop sequence would."
        )
    if study.examples and (pattern := _pattern(replies, parser.labels)):
        return f"To read the label after that mark, add --answer-pattern {quoted(pattern)}"
    return "Say where the label is with --answer-pattern REGEX or, in JSON, --answer-field PATH."


def _runs_on(reply: str, parser: AnswerParser) -> bool:
    first, _, rest = reply.strip().partition("\n")
    return bool(rest) and bool(NEXT_EXAMPLE.search(reply) or parser.match(first) is not None)


def _pattern(replies: list[str], labels: Sequence[str]) -> str | None:
    """From the mark that most of the replies put before the last label that they name.

    A pattern takes its last match, so none is offered if a reply marks two labels. It matches only
    where no words follow that could deny the label.
    """
    choices = "|".join(map(re.escape, sorted(labels, key=len, reverse=True))).replace("\\ ", " ")
    marked = re.compile(rf"(\w*[^\w\s.,;!?'\"]+) ?(?:{choices})\b", re.I)
    some = replies[:_SAMPLE]
    marks = Counter(found[-1] for reply in some if (found := marked.findall(reply[-300:])))
    for mark, _ in marks.most_common(1) if len(labels) <= 10 else ():
        pattern = rf"(?im){re.escape(mark)}\s*({choices})\W*$"
        every = re.compile(rf"(?i){re.escape(mark)}\s*({choices})\b")
        is_once = all(len({*every.findall(reply.casefold())}) < 2 for reply in replies)
        if is_once and sum(bool(re.search(pattern, reply)) for reply in some) >= len(some) / 2:
            return pattern
    return None
