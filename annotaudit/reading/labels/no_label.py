"""What scripts and people write where they have no label."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

from annotaudit.reading.answers import AnswerParser
from annotaudit.reading.ids import GAP_MARKS
from annotaudit.spelling import as_number, fold
from annotaudit.table import SKIPPED, UNLABELLABLE

NO_VALUE = GAP_MARKS | {"??", "???", "todo", "unrated", "unlabeled", "unlabelled"}
NO_VALUE |= {"not labeled", "not labelled"}
MISSING_CODES = (-1, -2, -9, -99, -100, -999, -9999, 99, 999, 9999)
_PASSES = {SKIPPED: r"skip(ped)?\.?", UNLABELLABLE: r"un-?labell?able\.?"}
_FAILURE = re.compile(
    r"(?:[a-z]+[ _])?(?:invalid|inv[aá]lid[oae]|ungültig|unparse?(?:d|able)|unreadable|malformed)"
    r"(?:[ _][a-z]+)?|(?:pars\w+|api|json|format|extraction)[ _](?:error|fail\w*)"
    r"|no[ _]?(?:answer|label|match|output)|not[ _](?:found|parsed)|fehler|erreur|ошибка|无效|错误"
)


def status_of_pass(answer: str) -> int | None:
    """The status that a person's `skip` or `unlabellable` stands for."""
    return next((code for code, word in _PASSES.items() if re.fullmatch(word, fold(answer))), None)


def passes(people: Counter[str], llms: list[Counter[str]], labels: Iterable[str]) -> dict[str, int]:
    """People's passes with their statuses, but for words that are `labels` or an LLM's answer."""
    found = {text: code for text in people if len(text) < 30 and (code := status_of_pass(text))}
    taken = set(map(status_of_pass, labels))
    if found and len({fold(text) for text in people if text not in found}) == 1:
        taken.add(SKIPPED)  # in keep and skip, it is the class that a collapsed model never gives
    for text, code in found.items():
        parser = AnswerParser([word := fold(text).rstrip(".")])
        mentions = (one for own in llms for one in own if word in one.casefold())
        if any(parser.parse_extracted(one) >= 0 for one in mentions):
            taken.add(code)
    return {text: code for text, code in found.items() if code not in taken}


def marks_a_failure(value: str, others: Sequence[str], has_reference: bool) -> bool:
    """A script's word for a reply that it could not read, often in another style than a label."""
    others = [other for other in others if other != value]
    are_shouted = any(other.isupper() and len(other) > 1 for other in others)
    is_shouted = value.isupper() and len(value) > 3 and not are_shouted
    is_named = bool(_FAILURE.fullmatch(value.casefold().strip("<>[]_ ")))
    if _is_off_the_scale(value, others):
        return True
    if not has_reference:
        return is_shouted and is_named
    has_negatives = any(other[:1] == "-" for other in others)
    is_a_code = as_number(value) is not None and value[0] == "-" and not has_negatives
    return is_shouted or is_a_code or is_named or fold(value) in NO_VALUE


def _is_off_the_scale(value: str, others: Sequence[str]) -> bool:
    """-1 beside words or beside 1 to 5, and 99 beside either. Beside 0 and 1, -1 may be a point."""
    if (number := as_number(value)) is None or number not in MISSING_CODES:
        return False
    numbers = [as_number(other) for other in others]
    points = {n for n in numbers if n is not None and n not in MISSING_CODES}
    if len(points) < 2:
        return not points and numbers.count(None) > 1
    if number > 0:
        return number > 5 * max(points)
    # -2 and -1 are the lower half of a scale that ends in 2.
    return min(points) > 0 or (min(points) == 0 and -max(points) not in [number, *numbers])
