"""What a column, annotator or file is likely to be, judging by its name alone."""

import re
from collections.abc import Callable, Iterable

from annotaudit.reading.grid import Role
from annotaudit.spelling import words

_IDS = ("item id", "id", "item", "custom id", "itemid", "uid", "uuid", "guid", "key")
_ROW_NUMBERS = ("idx", "index", "row", "row number", "unnamed 0", "column 1", "index level 0")
_NOT_ITEMS = {"annotator", "annotation", "worker", "rater", "coder", "labeler", "labeller", "model"}
_NOT_ITEMS |= {"label", "class", "category", "batch", "request", "run", "group", "session"}
_NOT_ITEMS |= {"user", "author", "assignment", "project", "server", "judge", "topic"}
_TEXTS = (
    *("text", "sentence", "comment text", "review text", "tweet text", "tweet", "review", "post"),
    *("content", "body", "document", "utterance", "message", "comment", "headline", "passage"),
    *("input", "question", "prompt", "data"),
)
_TASKS = ("task", "task name", "aspect", "dimension", "criterion")
_ANNOTATORS = (
    *("annotator", "annotator id", "annotator name", "rater", "rater id", "worker", "worker id"),
    *("coder", "coder id", "labeler", "labeller", "labeler id", "judge", "model", "model name"),
    *("llm", "user", "user id", "who", "source"),
)
_ANSWERS = (
    *("label", "labels", "answer", "annotation", "rating", "prediction", "pred", "judgment"),
    *("judgement", "verdict", "class", "category", "choice", "value", "sentiment", "response"),
    *("output", "raw"),
)
_ROLES = ("role", "annotator type", "rater type", "annotator role", "kind", "type", "source")
_PARTS = {"turn", "sentence", "sent", "segment", "chunk", "paragraph", "part", "position", "step"}
_NUMBERING = {"id", "no", "nr", "num", "number", "idx", "index"}
_MAY_NAME_A_TASK = {"sentiment", "category", "class", "rating"}
_BOOKKEEPING = ("run", "round", "epoch", "seed", "batch", "fold", "split", "type", "kind")
_SYSTEM = re.compile(r"[a-z][-_ :]?\d+(\.\d+)?[bm]\b|-(instruct|chat|turbo|mini|large)\b", re.I)

_GOLD = re.compile(
    r"gold(en)?|(ground)?truth|gt|true|ref(erence)?|adjudicated|consensus|expected|actual|correct"
)
_HUMAN = re.compile(
    r"(humans?|manual|person|people|experts?|crowd|mturk|turker|student|author|reviewer)[0-9]*"
)
_RATER = re.compile(r"(raters?|annotators?|ann|coders?|workers?|labell?ers?)[0-9]*|[rhw][0-9]+")
_MODEL = re.compile(
    r"(llms?|models?|ai|auto|machine|pred|preds|predicted|predictions?|judge|classifier|bot)[0-9]*"
    r"|(chat)?gpt.*|o[134]|(claude|gemini|gemma|llama|mistral|mixtral|ministral|qwen|qwq|deepseek"
    r"|grok|phi|falcon|flan|olmo|smollm|zephyr|openchat|vicuna|alpaca|sonnet|opus|haiku|kimi|glm"
    r"|openai|anthropic|cohere|nemotron|granite|bert|roberta|deberta|bloomz?|davinci)([0-9].*)?|t5"
)
_EVERYDAY_ROLES = {"author", "reviewer", "student", "person", "people", "annotator", "rater"}
_EVERYDAY_ROLES |= {"worker", "coder", "labeler", "labeller", "model", "judge", "ai", "auto", "bot"}
_EVERYDAY_ROLES |= {"machine", "true", "actual", "correct", "expected", "ref", "reference"}
_ABOUT_AN_ANSWER = re.compile(
    r"conf(idence)?|(log)?probs?|probability|logits?|reason(s|ing)?|rationale|explanation"
    r"|justification|notes?|comments?|remarks?|feedback|thoughts?|time|timestamp|date|seconds|ms|latency"
    r"|tokens|cost|id|name|version|temperature|status|error|count|agree(s|ment)?|match(es)?|email"
)
_REASONING = re.compile(
    r"(reason|rational|expla[in]|justif|thought|think|analys|critique|assessment|evaluation|judge?ment"
    r"|begründ|erklär|raisonn|razona|explica|motivation|scratch)\w*|cot|why|evidence|raw|理由|解释"
)


def likeliest(names: Iterable[str], rank: Callable[[str], int | None]) -> str | None:
    """The name that one of the ranks below puts first."""
    ranked = [(position, name) for name in names if (position := rank(name)) is not None]
    return min(ranked)[1] if ranked else None


def id_rank(name: str) -> int | None:
    """Lower is likelier to be the item id; None is no id."""
    parts = words(name)
    if (rank := _rank(name, _IDS)) is not None:
        return rank
    if len(parts) > 1 and "id" in (parts[0], parts[-1]) and not _NOT_ITEMS.intersection(parts):
        return len(_IDS)
    rank = _rank(name, _ROW_NUMBERS)
    return None if rank is None else len(_IDS) + 1 + rank


def is_surely_id(name: str) -> bool:
    return _rank(name, _IDS[:5]) is not None


def is_row_number(name: str) -> bool:
    return _rank(name, _ROW_NUMBERS) is not None


def text_rank(name: str) -> int | None:
    return _rank(name, _TEXTS)


def is_surely_text(name: str) -> bool:
    return _rank(name, _TEXTS[:6]) is not None


def may_name_a_remark(name: str) -> bool:
    return words(name) in (["comment"], ["review"])


def names_reasoning(name: str) -> bool:
    return any(map(_REASONING.fullmatch, words(name)))


def numbers_a_part(name: str) -> bool:
    """A column such as turn or sentence_no, beside a document's id."""
    parts = [word for word in words(name) if word not in _NUMBERING]
    return len(parts) == 1 and parts[0] in _PARTS


def is_bookkeeping(name: str) -> bool:
    return numbers_a_part(name) or _rank(name, _BOOKKEEPING) is not None


def is_generic_answer(name: str) -> bool:
    """True for label and answer, and false for sentiment, which could be one task of several."""
    return answer_rank(name) is not None and words(name)[0] not in _MAY_NAME_A_TASK


def looks_like_a_system(value: str) -> bool:
    is_short = len(value) < 60 and len(value.split()) < 4
    return is_short and (column_role(value) == "llm" or bool(_SYSTEM.search(value)))


def task_rank(name: str) -> int | None:
    return _rank(name, _TASKS)


def annotator_rank(name: str) -> int | None:
    return _rank(name, _ANNOTATORS)


def answer_rank(name: str) -> int | None:
    return _rank(name, _ANSWERS)


def role_rank(name: str) -> int | None:
    return _rank(name, _ROLES)


def column_role(name: str) -> Role | None:
    """The role that a name states, if it states just one."""
    parts = words(name)
    forms = [*parts, *re.split(r"[\W_]+", name.casefold())]  # DeepSeek is one word, llmLabel two
    is_model = any(map(_MODEL.fullmatch, forms))
    is_human = any(map(_HUMAN.fullmatch, forms))
    if is_model and is_human:
        # In human_claude and llm_expert the first word is the role; gpt_vs_human has none.
        is_model, is_human = parts[0] in ("llm", "model"), parts[0] == "human"
        if {"vs", "and"} & set(parts):
            return None
    if is_model:
        return "llm"
    if any(map(_GOLD.fullmatch, parts)) and parts not in (["correct"], ["is", "correct"], ["ref"]):
        return "gold"
    return "human" if is_human or any(map(_RATER.fullmatch, parts)) else None


def surely_names_an_annotator(name: str) -> bool:
    """False for author, model or ai_generated, which as often describe the item."""
    parts = words(name)
    is_numbered = any(len(part) == 1 or part[-1].isdigit() for part in parts)
    role_words = {part for part in parts if column_role(part)}
    return is_numbered or "label" in parts or not role_words or not role_words <= _EVERYDAY_ROLES


def describes_an_answer(name: str) -> bool:
    """A column such as gpt_confidence or rater_notes."""
    parts = words(name)
    return bool(parts) and bool(_ABOUT_AN_ANSWER.fullmatch(parts[-1].rstrip("0123456789")))


def _rank(name: str, choices: tuple[str, ...]) -> int | None:
    spaced = " ".join(words(name))
    return choices.index(spaced) if spaced in choices else None
