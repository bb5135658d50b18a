"""What a server will not take, learnt from its refusals and never from its model's name."""

import json
import logging
import re
from typing import Any

from annotaudit.errors import AnnotauditError
from annotaudit.scoring.server.client import ItemError, RejectedError
from annotaudit.study.model import ModelOptions

Body = dict[str, Any]

_LIMITS = ("max_tokens", "max_completion_tokens")
_PREFILL = ("continue_final_message", "add_generation_prompt")
_LOGPROBS = ("logprobs", "top_logprobs")
_OF_VLLM = (
    "prompt_logprobs",
    "chat_template_kwargs",
    "logprob_token_ids",
    "return_tokens_as_token_ids",
)
_OPTIONAL = (*_OF_VLLM, *_PREFILL, "reasoning_effort", "temperature", "seed")
# Other names that a refusal may give a field.
_NAMES = {
    "chat_template_kwargs": r"(apply_)?chat_template(_kwargs)?",
    "reasoning_effort": r"reasoning[._ ]effort",
    "logprobs": r"(response_?)?log[ -]?prob(s|abilities)",
}
_NAMES |= dict.fromkeys(_LIMITS, r"max_(completion_|output_)?tokens|output limit")
_UNKNOWN = re.compile(r"unrecognized|unknown|extra (input|field)|not permitted", re.IGNORECASE)
_TOO_LOW = re.compile(
    r"minimum|at least|>=|greater than or|higher|too (low|small)|was reached", re.IGNORECASE
)
_NUMBER = re.compile(r"(?<![\w.-])\d+(?![\w-]|\.\d)")
_USUAL_TOP, _USUAL_LEAST, _HIGHEST_LEAST = 5, 16, 64
_GIVES_NO_LOGPROBS = (
    "It gives no log-probabilities ('logprobs') for this model. Score its answers instead, with "
    "--samples 5."
)


class OutOfTokensError(RejectedError):
    """OpenAI refuses, where others would cut the reply off."""


class Dialect:
    def __init__(self, options: ModelOptions) -> None:
        self.extra: Body = json.loads(options.extra_body or "{}")
        self._refused: set[str] = set()
        self.has_answered = False
        self._guessed: set[str] = set()
        """Fields dropped after a refusal that blamed none."""
        self._unmended: set[str] = set()
        self._options = options
        self._limit_name = next((n for n in _LIMITS[::-1] if self.extra.get(n)), "max_tokens")
        self._least_tokens = 1
        self._most_top: int | None = None

    def body(self, wanted: Body) -> Body:
        """The request as this server takes it, under the user's own fields."""
        dropped = self._refused | self._guessed
        body = {name: value for name, value in wanted.items() if name not in dropped}
        body[self._limit_name] = max(body.pop("max_tokens"), self._least_tokens)
        if self._most_top and (name := _top_name(body)):
            body[name] = min(body[name], self._most_top)
        merged = _merged(body, self.extra)
        if "seed" in wanted and isinstance(self.extra.get("seed"), int):
            merged["seed"] = (merged["seed"] + wanted["seed"]) % 2**31  # or all samples are one
        return merged

    def learn(self, error: RejectedError, sent: Body) -> None:
        """Adapt to the refusal, if it is about a field that is ours to change."""
        blamed = _blamed(error, sent)
        name, said = blamed[0] if blamed else None, error.said
        numbers = [int(number) for number in _NUMBER.findall(said)]
        if name in _LIMITS:
            self._learn_limit(error, sent, numbers)
        elif name in _LOGPROBS:
            self._learn_logprobs(sent, numbers, name)
        elif name in _PREFILL:
            self._refused.update(_PREFILL)
        if name in _OPTIONAL:
            self._refused.update(set(_OPTIONAL) & set(blamed if _UNKNOWN.search(said) else [name]))
        elif name is None and not self.has_answered and said not in self._unmended:
            # The likeliest culprits go first.
            groups = ((*_OF_VLLM, *_PREFILL), ("reasoning_effort",), ("seed",))
            ours = sent.keys() - self.extra.keys()
            self._guessed.update(
                next((ours & set(group) for group in groups if ours & set(group)), ())
            )

    def give_up(self, error: RejectedError, sent: Body) -> AnnotauditError:
        """The error for a refusal that we cannot adapt to."""
        name = next(iter(_blamed(error, sent)), None)
        if not self.has_answered:
            if name:
                return AnnotauditError(f"{error} {self._advice(name)}")
            # The item may be the cause, and the others must not be asked differently for that.
            self._guessed.clear()
            self._unmended.add(error.said)
        return ItemError(str(error), self._advice(name))

    def _advice(self, name: str | None) -> str:
        if name in self.extra:
            return f"Check '{name}' in --extra-body."
        if name in _LOGPROBS:
            return _GIVES_NO_LOGPROBS
        if name in _LIMITS and self._options.samples:
            return "Set the limit with --max-tokens."
        if name in _LIMITS:
            return "If the model reasons before it answers, use --samples."
        return (
            "Check --model and --base-url, which usually ends in /v1. A model with no chat "
            "template needs --plain. --extra-body sets any field, and null there removes one."
        )

    def _learn_limit(self, error: RejectedError, sent: Body, numbers: list[int]) -> None:
        limit = next((sent[name] for name in _LIMITS if name in sent), 0)
        is_low = _TOO_LOW.search(error.said)
        is_renamed = "max_completion_tokens" in error.said and "max_tokens" in sent
        if is_renamed and not is_low and "too large" not in error.said:
            self._limit_name = "max_completion_tokens"
        elif is_low or (limit < _USUAL_LEAST and not self._options.samples):
            stated = [n for n in numbers if limit < n <= _HIGHEST_LEAST]
            if not stated and (self._options.samples or limit >= _HIGHEST_LEAST):
                advice = "If the model reasons before it answers, use --samples."
                raise OutOfTokensError(f"{error} {advice}", error.said)
            usual = _USUAL_LEAST if limit < _USUAL_LEAST else _HIGHEST_LEAST
            self._least_tokens = max(self._least_tokens, *stated or [usual])

    def _learn_logprobs(self, sent: Body, numbers: list[int], blamed: str) -> None:
        asked = sent.get(_top_name(sent) or "", 0)
        stated = [n for n in numbers if 0 < n < asked]
        if stated or (blamed == "top_logprobs" and asked > _USUAL_TOP):
            most = max(stated, default=_USUAL_TOP)
            if most != self._most_top:
                logging.getLogger("annotaudit").info(f"The server lists at most {most} tokens.")
            self._most_top = most
        elif self._options.samples:
            self._refused.update(_LOGPROBS)


def _top_name(body: Body) -> str | None:
    """The field that says how many tokens to list: /completions has its own."""
    return next((name for name in _LOGPROBS[::-1] if type(body.get(name)) is int), None)


def _blamed(error: RejectedError, sent: Body) -> list[str]:
    """The fields that a refusal names, in its order. One that quotes the request names them all."""
    said, places = f"{error.field or ''} {error.said}", {}
    for name in sent.keys() - {"model", "messages", "prompt"}:
        if found := re.search(rf"(?<!\w)({_NAMES.get(name, re.escape(name))})(?!\w)", said, re.I):
            places[name] = found.start()
    return sorted(places, key=places.__getitem__)


def _merged(ours: Body, theirs: Body) -> Body:
    merged = dict(ours)
    for name, value in theirs.items():
        if value is None:
            merged.pop(name, None)
        elif isinstance(value, dict) and isinstance(ours.get(name), dict):
            merged[name] = _merged(ours[name], value)
        else:
            merged[name] = value
    return merged
