"""The requests that we send."""

import re
from collections.abc import Sequence

from annotaudit.errors import AnnotauditError
from annotaudit.scoring.conversation import Conversation, gap_after
from annotaudit.scoring.prompts import Prompt
from annotaudit.scoring.server.client import Client, ItemError, ModeratedError, RejectedError
from annotaudit.scoring.server.completion import Completion, Position, PromptTokens
from annotaudit.scoring.server.dialect import Body, Dialect
from annotaudit.scoring.server.truncation import BYTES_PER_TOKEN, Truncation
from annotaudit.study.model import ModelOptions

_TOP_LOGPROBS = 20
# For a code fence and line breaks around an opening that the model writes itself.
_SPARE_TOKENS = 16
_TOKENS_OF_A_CHARACTER = 8
_TIMEOUT_OF_SAMPLES = 600
# Servers parse special tokens wherever they stand, and do not say which they have.
_LOOKS_SPECIAL = re.compile(
    r"<(?=[|｜]|/?(?:s|bos|eos|pad|think)>|(?:start|end)_of_\w+>|\w+\|>)"
    r"|\[(?=/?(?:INST|SYSTEM_PROMPT)\])"
)
_FILTERED = re.compile(r"content_filter|sensitive|safety|prohibited_content", re.I)
_TOO_LONG = re.compile(r"context.(length|size|window)|too long|maximum model length", re.I)
_NO_PREFILL = re.compile(
    r"prefill|(last|final) message|end with an? user|assistant (message|role|turn)", re.I
)


class TooLongError(AnnotauditError):
    """The server will not read the whole of this prompt."""


class NoPrefillError(AnnotauditError):
    """The server will not go on from a reply that we open."""


class Api:
    def __init__(self, options: ModelOptions, concurrency: int) -> None:
        self._options, self._dialect = options, Dialect(options)
        is_patient = options.samples and "timeout" not in options.model_fields_set
        timeout = _TIMEOUT_OF_SAMPLES if is_patient else options.timeout
        self.client = Client(str(options.base_url), timeout, concurrency, self._dialect.extra)
        self.gives_logprobs = False
        self._least_tokens = 1
        self._first: tuple[Conversation | None, PromptTokens] = (None, [])
        self._truncation = Truncation(lambda asked: self._send(asked, {}).n_prompt_tokens)

    def first_reply(self, asked: Conversation) -> Completion:
        """Ask for both kinds of log-probability at once, to see which come back."""
        both = {} if self._options.top_logprobs else {"prompt_logprobs": 0}
        completion = self._listing(asked, both)
        self._first = (asked, completion.prompt_tokens)
        return completion

    def written(self, asked: Conversation, opening: str = "") -> list[Position]:
        """The reply's first token; or as many as the model takes to write `opening` and a label."""
        room = {"max_tokens": len(opening.encode()) + _SPARE_TOKENS} if opening else {}
        return self._listing(asked, room).positions_of_characters

    def chosen_tokens(self, asked: Conversation, ids: Sequence[str]) -> dict[bytes, float]:
        """These tokens' log-probabilities in the reply's first place, from vLLM's prefix cache."""
        fields = {"logprob_token_ids": [int(id) for id in ids], "return_tokens_as_token_ids": True}
        positions = self._complete(asked, self._top_fields(asked) | fields).positions
        return dict(positions[0].top) if positions else {}

    def prompt_tokens(
        self, asked: Conversation, word: str = "", *, end: bool = False
    ) -> PromptTokens:
        """The prompt's tokens, followed by the word's and then by those that end an answer."""
        if not word and self._first[0] == asked:
            return self._first[1]
        if tokens := self._send(asked, {"prompt_logprobs": 0}, word, end).prompt_tokens:
            return tokens
        raise ItemError(f"{self.client.name} gave no 'prompt_logprobs'.", "Check the server.")

    def sample(self, asked: Conversation, seed: int | None, max_tokens: int) -> Completion:
        """A whole reply, with the model's thinking as the server has it."""
        fields = self._top_fields(asked) | {"max_tokens": max_tokens}
        if seed is not None:
            fields |= {"temperature": 1, "seed": seed}
        completion = self._complete(asked, fields)
        if not (completion.text or completion.positions or completion.finish_reason == "length"):
            raise ItemError(f"{self.client.name} sent an empty reply.", "Check the prompt.")
        return completion

    def _listing(self, asked: Conversation, fields: Body) -> Completion:
        """A reply with log-probabilities. Ollama gives none until a character is whole."""
        advice = "Score its answers instead, with --samples 5, or run the model locally."
        advice += " Ollama has them only for a chat, without --plain." * asked.is_plain
        is_word = False
        for least in (self._least_tokens, _TOKENS_OF_A_CHARACTER):
            wanted = self._top_fields(asked) | {"max_tokens": least} | fields
            completion = self._complete(asked, wanted)
            if completion.positions or ("prompt_logprobs" in fields and completion.prompt_tokens):
                self._least_tokens = self._least_tokens if is_word else least
                return completion
            is_word = bool(completion.text.strip()) and completion.text.isascii()
            if is_word and not self.gives_logprobs:
                raise AnnotauditError(
                    f"{self.client.name} ignored 'logprobs': its reply holds no "
                    f"log-probabilities, so no label can be scored. {advice}"
                )
        what = "a reply" if completion.text else "an empty reply,"
        raise ItemError(f"{self.client.name} sent {what} with no 'logprobs'.", advice, 2)

    def _top_fields(self, asked: Conversation) -> Body:
        n_top = self._options.top_logprobs or _TOP_LOGPROBS
        return {"logprobs": n_top} if asked.is_plain else {"logprobs": True, "top_logprobs": n_top}

    def _complete(self, asked: Conversation, fields: Body) -> Completion:
        completion = self._send(asked, fields)
        n_read = completion.n_prompt_tokens
        if not completion.prompt_tokens and self._truncation.was_cut(asked, n_read):
            raise TooLongError(
                f"{self.client.name} reads only {self._truncation.n_kept:,} tokens of the prompt, "
                "and drops the instruction without saying so. Give it a longer context (for "
                "Ollama, num_ctx or OLLAMA_CONTEXT_LENGTH), or shorten the instruction."
            )
        return completion

    def _send(
        self, asked: Conversation, fields: Body, word: str = "", end: bool = False
    ) -> Completion:
        wanted: Body = {"model": self._options.model, "max_tokens": 1, "temperature": 0}
        if not asked.is_plain and (asked.opening.parts or not self._options.samples):
            wanted |= {
                "chat_template_kwargs": {"enable_thinking": False},
                "reasoning_effort": "none",
            }
        wanted |= fields | _question(asked, word, end)
        endpoint, dialect = "chat/" * (not asked.is_plain) + "completions", self._dialect
        while True:
            sent = dialect.body(wanted)
            # A request's own last turn goes as it was sent. Ours would be taken for a whole reply.
            if wanted.keys() - sent.keys() >= {"continue_final_message"} and not asked.n_given:
                raise NoPrefillError(f"{self.client.name} does not continue a reply.")
            try:
                completion = Completion(self.client.post(endpoint, sent))
                break
            except RejectedError as error:
                self._adapt(error, asked, sent)
                if dialect.body(wanted) == sent:
                    raise dialect.give_up(error, sent) from None
        dialect.has_answered = True
        self.gives_logprobs = self.gives_logprobs or bool(
            completion.positions or completion.prompt_tokens
        )
        if found := _FILTERED.match(str(completion.finish_reason)):
            raise ModeratedError(f"{self.client.name} withheld a reply ({found[0]}).")
        return completion

    def _adapt(self, error: RejectedError, asked: Conversation, sent: Body) -> None:
        if _TOO_LONG.search(error.said):
            n_tokens = len(asked.flattened().text.encode()) / BYTES_PER_TOKEN
            names_reply = re.search("max_(completion_)?tokens|completion|output", error.said)
            if (
                names_reply
                and sent.get("max_tokens", 0) > max(n_tokens, _SPARE_TOKENS)
                and self._options.samples
            ):
                raise ItemError(str(error), "Lower --max-tokens.") from None
            raise TooLongError(
                f"{error} Shorten the instruction, or give the server a longer context."
            ) from None
        if asked.opening.parts and _NO_PREFILL.search(error.said):
            raise NoPrefillError(str(error)) from None
        self._dialect.learn(error, sent)


def _question(asked: Conversation, word: str, end: bool) -> Body:
    text = (lambda prompt: prompt.text) if asked.as_sent else _defused
    answer = text(asked.opening) + (asked.gap + word if word else "")
    if asked.is_plain:
        prompt = text(asked.flattened())
        gap = gap_after(prompt) if asked.as_sent else " "
        return {"prompt": prompt + (gap + answer if answer else "") + "\n" * end}
    messages = [{"role": role, "content": text(said)} for role, said in asked.turns]
    if not answer:
        return {"messages": messages}
    return {
        "messages": [*messages, {"role": "assistant", "content": answer}],
        "add_generation_prompt": False,
        "continue_final_message": not end,
    }


def _defused(prompt: Prompt) -> str:
    """A zero-width space keeps what looks like a special token in the data from being one."""
    return "".join(
        text if origin == "template" else _LOOKS_SPECIAL.sub("\\g<0>\u200b", text)
        for text, origin in prompt.parts
    )
