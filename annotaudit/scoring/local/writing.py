"""Let a local model write whole replies, a batch at a time."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
from transformers import GenerationConfig, LogitsProcessorList, StoppingCriteriaList

from annotaudit.errors import AnnotauditError
from annotaudit.scoring.conversation import Conversation
from annotaudit.scoring.local.decoding import Decoder
from annotaudit.scoring.local.head import left_padded, padded
from annotaudit.scoring.local.tokens import Tokens
from annotaudit.store.readouts import Token
from annotaudit.store.replies import Reply

_N_LISTED = 20


class Spelling:
    """Tokens as text."""

    def __init__(self, tokenizer: Any) -> None:
        self._tokenizer = tokenizer
        self._pieces: dict[int, str] = {}
        # Decoded alone, a token may lose the space before it.
        self._anchor = tokenizer("a", add_special_tokens=False)["input_ids"]

    def text(self, ids: Sequence[int], *, continues: bool = True) -> str:
        if not continues:
            return self._decoded(ids)
        return self._decoded([*self._anchor, *ids]).removeprefix(self._decoded(self._anchor))

    def piece(self, id: int) -> str:
        if id not in self._pieces:  # a head can be wider than the vocabulary
            self._pieces[id] = self.text([id]) if id < len(self._tokenizer) else ""
        return self._pieces[id]

    def _decoded(self, ids: Sequence[int]) -> str:
        return self._tokenizer.decode(list(ids), clean_up_tokenization_spaces=False)


class Draft:
    """One reply, as it is written. Its random numbers are its own, whatever it is batched with."""

    def __init__(self, seed: int | None, room: int, stops: frozenset[int]) -> None:
        self._rng = None if seed is None else np.random.default_rng(seed)
        self._room, self._stops = room, stops
        self.ids: list[int] = []
        self.listed: list[dict[int, float]] = []

    @property
    def is_done(self) -> bool:
        return self._has_stopped or len(self.ids) >= self._room

    @property
    def _has_stopped(self) -> bool:
        return bool(self.ids) and self.ids[-1] in self._stops

    def add(self, logprobs: Any, listed: dict[int, float]) -> None:
        id = next(iter(listed))
        if self._rng:
            reach = logprobs.exp().cpu().double().cumsum(0)
            id = min(int(torch.searchsorted(reach, self._rng.random() * reach[-1])), len(reach) - 1)
            listed.setdefault(id, float(logprobs[id]))
        self.ids.append(id)
        self.listed.append(listed)

    def reply(self, spelling: Spelling, asked: Conversation, shortened: bool) -> Reply:
        """As its provider would have stored it: with our opening, without the request's."""
        opening = asked.opening.text
        ids, ours = self.ids[: len(self.ids) - self._has_stopped], opening[asked.n_given :]
        tokens: list[Token] = [(ours, [])] if ours else []
        tokens += [
            (spelling.piece(id), [(spelling.piece(other), round(p, 7)) for other, p in top.items()])
            for id, top in zip(ids, self.listed, strict=False)
        ]
        text = ours + spelling.text(ids, continues=bool(opening))
        return Reply(text, tokens, not self._has_stopped, shortened)


def extend(drafts: Sequence[Draft], logits: Any) -> None:
    """Add a token to each draft that is not done. `logits` is drafts by vocabulary."""
    logprobs = logits.float().log_softmax(-1)
    top = logprobs.topk(min(_N_LISTED, logprobs.shape[1]))
    if top.values.isnan().any():
        raise AnnotauditError(
            "The model gave a score that is not a number. Half precision can overflow: try "
            "--dtype float32."
        )
    rows = zip(drafts, logprobs, top.indices.tolist(), top.values.tolist(), strict=True)
    for draft, own, ids, values in rows:
        if not draft.is_done:
            draft.add(own, dict(zip(ids, values, strict=True)))


def behind_prefix(
    decoder: Decoder, contexts: Sequence[Tokens], drafts: Sequence[Draft]
) -> Iterator[list[int]]:
    """Yields the rows that have just ended. They take no further part."""
    rows, logits = list(range(len(drafts))), decoder.start(contexts)
    while True:
        extend([drafts[row] for row in rows], logits)
        if ended := [row for row in rows if drafts[row].is_done]:
            yield ended
        going = [at for at, row in enumerate(rows) if not drafts[row].is_done]
        if not going:
            return
        rows = [rows[at] for at in going]
        decoder.keep(going)
        logits = decoder.advance([drafts[row].ids[-1] for row in rows])


def with_own_cache(
    model: Any, contexts: Sequence[Tokens], start: Tokens | None, drafts: Sequence[Draft], room: int
) -> Iterator[list[int]]:
    """Any model that transformers can generate with. `start` opens an encoder-decoder's reply."""

    def choose(_ids: Any, logits: Any) -> Any:
        extend(drafts, logits)
        chosen = torch.tensor([[draft.ids[-1]] for draft in drafts], device=logits.device)
        return torch.full_like(logits, -torch.inf).scatter_(1, chosen, 0)

    def are_done(ids: Any, *_: Any, **__: Any) -> Any:
        return torch.tensor([all(d.is_done for d in drafts)] * len(drafts), device=ids.device)

    def stacked(rows: Sequence[Tokens]) -> Any:
        if start is not None:
            return padded(rows, 0, model.device)
        # A causal model's reply must follow its prompt at once, so its padding goes first.
        return left_padded(rows, model.device)

    inputs = {
        "input_ids": stacked(contexts),
        "attention_mask": stacked([(1,) * len(c) for c in contexts]),
    }
    if start is not None:
        inputs["decoder_input_ids"] = torch.tensor([start] * len(drafts), device=model.device)
    # The checkpoint's own settings, such as a penalty on repeats, would change the scores.
    own = model.generation_config
    model.generation_config = GenerationConfig(
        max_new_tokens=room, pad_token_id=0, decoder_start_token_id=start and start[0]
    )
    try:
        model.generate(
            **inputs,
            logits_processor=LogitsProcessorList([choose]),
            stopping_criteria=StoppingCriteriaList([are_done]),
        )
    finally:
        model.generation_config = own
    yield list(range(len(drafts)))


def stop_tokens(model: Any, tokenizer: Any, end_of_turn: Tokens) -> frozenset[int]:
    stated = [
        getattr(settings, "eos_token_id", None) for settings in (model.generation_config, tokenizer)
    ]
    ids = {id for each in stated for id in (each if isinstance(each, list) else [each])}
    ids |= set(end_of_turn[:1]) & set(tokenizer.added_tokens_decoder)
    return frozenset(id for id in ids if id is not None)
