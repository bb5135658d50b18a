"""The parts of a server's reply that we read, and what is found among the tokens that it wrote."""

import math
import re
from functools import cached_property
from itertools import accumulate
from typing import Any, NamedTuple

from annotaudit.scoring.conversation import Conversation
from annotaudit.store.readouts import Token
from annotaudit.store.replies import Reply

TopTokens = list[tuple[bytes, float]]
PromptTokens = list[tuple[str, float]]
"""Token ids and their log-probabilities."""

UNREADABLE = "\ufffd".encode()
_LEAST_REMAINDER = 1e-12
_NOT_LISTED = -9999
_MALFORMED = (LookupError, TypeError, ValueError, AttributeError)


class Position(NamedTuple):
    """A token that the model wrote, and the likeliest ones in its place."""

    token: bytes
    logprob: float | None
    top: TopTokens


class Completion:
    def __init__(self, reply: dict[str, Any]) -> None:
        self._reply, self._choice = reply, reply["choices"][0]
        self.finish_reason = self._choice.get("finish_reason")

    @property
    def text(self) -> str:
        """What a batch file would have stored: no separate reasoning, and a tool call as JSON."""
        try:
            message = self._choice.get("message") or {}
            said = message.get("content") or message.get("refusal") or self._choice.get("text")
            if isinstance(said, list):
                said = "".join(part.get("text") or "" for part in said)
            calls = [call["function"]["arguments"] for call in message.get("tool_calls") or ()]
            return _bytes("\n".join(calls) or said or "").decode()
        except _MALFORMED:
            return ""

    @property
    def n_prompt_tokens(self) -> int:
        """0 when the server does not say."""
        try:
            return int(self._reply["usage"]["prompt_tokens"])
        except _MALFORMED:
            return 0

    @cached_property
    def positions(self) -> list[Position]:
        """Empty when the server lists no alternatives."""
        try:
            logprobs = self._choice["logprobs"]
            if "content" in logprobs and logprobs["content"] is not None:
                found = [
                    _position(
                        _token(each),
                        each.get("logprob"),
                        [(_token(o), o["logprob"]) for o in each.get("top_logprobs") or ()],
                    )
                    for each in logprobs["content"]
                ]
            else:
                tops = logprobs["top_logprobs"]
                tokens = logprobs.get("tokens") or [""] * len(tops)
                found = [
                    _position(
                        _bytes(token), top.get(token), [(_bytes(t), p) for t, p in top.items()]
                    )
                    for token, top in zip(tokens, tops, strict=False)
                ]
        except _MALFORMED:
            return []
        return found if any(position.top for position in found) else []

    @property
    def positions_of_characters(self) -> list[Position]:
        """Ollama blanks each byte of a token that is part of a character, but the text has them.

        Such tokens are joined until the character is whole. Its rivals stay unknown.
        """
        text, start, end = self.text.encode(), 0, 0
        joined: list[Position] = []
        pieces: list[Position] = []
        for position in self.positions:
            shape = re.compile(
                rb"[\x80-\xff]".join(map(re.escape, position.token.split(UNREADABLE)))
            )
            if position.logprob is None or not (found := shape.match(text, end)):
                return self.positions
            pieces, end = [*pieces, position], found.end()
            if not re.match(rb"[\x80-\xbf]", text[end:]):
                joined.append(_joined(text[start:end], pieces) if pieces[1:] else position)
                pieces, start = [], end
        is_blanked = any(UNREADABLE in position.token for position in self.positions)
        return joined if is_blanked and end == len(text) else self.positions

    @cached_property
    def prompt_tokens(self) -> PromptTokens:
        """vLLM's field. Each position maps token ids to details; the prompt's own is first."""
        try:
            positions = self._reply.get("prompt_logprobs") or self._choice["prompt_logprobs"]
            firsts = (next(iter(position.items())) for position in positions if position)
            tokens = [(token, float(details["logprob"])) for token, details in firsts]
        except _MALFORMED:
            return []
        return [] if any(math.isnan(p) for _, p in tokens) else tokens


def after_opening(positions: list[Position], opening: str) -> TopTokens | None:
    """The likeliest tokens where a reply goes on from `opening`, however it spaces that out."""
    pieces = [_squeezed(position.token) for position in positions]
    wanted = _squeezed(opening.encode())
    start = b"".join(pieces).find(wanted)
    if start < 0:
        return None
    end = start + len(wanted)
    for position, piece, reach in zip(positions, pieces, accumulate(map(len, pieces)), strict=True):
        if reach > end:
            # One token can hold both the opening's last characters and the label's first.
            lead = piece[: len(piece) - (reach - end)]
            return [
                (token.lstrip().removeprefix(lead) if lead else token, p)
                for token, p in position.top
            ]
    return None


def as_reply(completion: Completion, asked: Conversation) -> Reply:
    """The reply as its provider would have stored it: with our opening, without the request's."""
    opening, text = asked.opening.text, completion.text
    tokens = _tokens(completion.positions)
    # llama.cpp repeats the opening in its reply, and a server that ignores ours writes its own.
    if opening and text.startswith(opening):
        text = text.removeprefix(opening)
    elif _squeezed(opening.encode()) in _squeezed(text.encode()):
        opening = ""
    ours = opening[asked.n_given :]
    tokens = [(ours, [])] * bool(ours and tokens) + _spelling(tokens, text)
    return Reply(ours + text, tokens, completion.finish_reason == "length")


def _tokens(positions: list[Position]) -> list[Token]:
    found: list[Token] = []
    for token, logprob, top in positions:
        if logprob is not None and token not in dict(top):  # sampled from below the list
            top = [*top, (token, min(logprob, 0.0))]
        found.append((_text(token), [(_text(other), round(p, 7)) for other, p in top]))
    return found


def _spelling(tokens: list[Token], text: str) -> list[Token]:
    """Those that spell `text`. Some servers list the tokens of the model's thoughts too."""
    start = "".join(token for token, _ in tokens).rfind(text.strip())
    if start < 0:
        return tokens
    ends, end = accumulate(len(token) for token, _ in tokens), start + len(text.strip())
    return [t for t, reach in zip(tokens, ends, strict=True) if start < reach < end + len(t[0])]


def _squeezed(text: bytes) -> bytes:
    return b"".join(text.split())


def _text(token: bytes) -> str:
    return token.decode(errors="replace")


def _position(token: bytes, logprob: float | None, top: TopTokens) -> Position:
    listed = [(other, min(p, 0.0)) for other, p in top if p is not None and p > _NOT_LISTED]
    is_known = logprob is not None and logprob > _NOT_LISTED
    return Position(token, logprob if is_known else None, listed)


def _joined(token: bytes, pieces: list[Position]) -> Position:
    logprob = min(sum(piece.logprob or 0 for piece in pieces), 0)
    top = [(token, logprob), *(other for other in pieces[0].top if UNREADABLE not in other[0])]
    left = max(1 - sum(math.exp(p) for _, p in top), _LEAST_REMAINDER)
    return Position(token, logprob, [*top, (UNREADABLE, math.log(left))])


def _token(entry: dict[str, Any]) -> bytes:
    token = entry.get("token", "")
    # vLLM names a token by its id when asked to, and its bytes may still be the text's.
    is_id = token.startswith("token_id:")
    return _bytes(token) if is_id else bytes(entry.get("bytes") or _bytes(token))


def _bytes(text: str) -> bytes:
    return text.encode(errors="replace")
