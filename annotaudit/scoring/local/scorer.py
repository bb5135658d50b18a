"""The local scorer: batches on the fast path, checked against the plain one."""

import logging
import sys
from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from functools import cached_property, partial
from itertools import islice
from traceback import clear_frames
from typing import Any

import numpy as np
import torch

from annotaudit.errors import AnnotauditError
from annotaudit.scoring.conversation import conversation
from annotaudit.scoring.local import loading
from annotaudit.scoring.local.causal import Causal
from annotaudit.scoring.local.checkpoint import Checkpoint
from annotaudit.scoring.local.device import (
    fast_linear_layers,
    free_memory,
    is_out_of_memory,
    is_worth_bfloat16,
    pick_device,
    pick_dtype,
    rows_to_write,
    token_budget,
)
from annotaudit.scoring.local.diffusion import Diffusion
from annotaudit.scoring.local.encoder_decoder import EncoderDecoder
from annotaudit.scoring.local.form import Framer
from annotaudit.scoring.local.head import Answer
from annotaudit.scoring.local.masked import Masked
from annotaudit.scoring.local.method import Method, Row
from annotaudit.scoring.local.tokens import Encoder, Question, Tokens, fitted
from annotaudit.scoring.local.writing import (
    Draft,
    Spelling,
    behind_prefix,
    stop_tokens,
    with_own_cache,
)
from annotaudit.scoring.prompts import Prompt
from annotaudit.scoring.scorer import DEFAULT_MAX_TOKENS, Ask, Batch, Identity, Scorer, Written
from annotaudit.store.readouts import Readouts, without_longer
from annotaudit.study.model import ModelOptions

_log = logging.getLogger("annotaudit")
_METHODS: dict[str, type[Method]] = {
    "causal": Causal,
    "encoder-decoder": EncoderDecoder,
    "masked": Masked,
    "diffusion": Diffusion,
}
# Per token. Rounding alone stays well inside these; a wrong mask moves a score by nats.
_TOLERANCES = {"float32": 5e-4, "float16": 0.1, "bfloat16": 0.5}
# Our masks grow with the square of an item's length, and so long an item shares little anyway.
_WIDEST_FAST = 4096
_GROWTH_TO_CHECK = 1.25
_LITTLE_STORED = 0.2


class LocalScorer(Scorer):
    has_hidden_states = True
    context_limit: int

    def __init__(self, checkpoint: Checkpoint, options: ModelOptions) -> None:
        self._checkpoint, self._options = checkpoint, options
        self._device = pick_device(options.device)
        self._config = loading.load_config(checkpoint)
        self._tokenizer = loading.load_tokenizer(checkpoint)
        self._kind = loading.kind_of(self._config, options.model_kind)
        self._dtype = options.dtype or pick_dtype(self._device, self._config)
        encoder = Encoder(self._tokenizer)
        self._method = _METHODS[self._kind](self._config, encoder, Framer(encoder, options))
        self.context_limit = _context_limit(self._config, self._tokenizer, self._kind)
        self.fast = options.fast
        self._longest_checked = 0
        self._may_advise = not options.dtype
        self._most_items = options.batch_size
        self.identity = Identity(
            model=checkpoint.name,
            backend=f"transformers, {self._kind}",
            form=str(self._method.framer.form),
            revision=checkpoint.version,
            dtype=self._dtype,
        ).asking(options)

    @cached_property
    def model(self) -> Any:
        return loading.load_model(
            self._checkpoint, self._config, self._kind, self._dtype, self._device
        )

    def count_tokens(self, texts: Sequence[str]) -> list[int]:
        if not texts:
            return []
        encoded = self._tokenizer(list(texts), add_special_tokens=False, verbose=False)
        return [len(tokens) for tokens in encoded["input_ids"]]

    def cost(self, n_prompts: int, n_tokens: int, n_labels: int) -> str:
        return f"{super().cost(n_prompts, n_tokens, n_labels)}, on {self._device} in {self._dtype}"

    def advise(self, n_tokens: int, stored_rate: float) -> None:
        # Another dtype scores everything again, so only a run's first task can still change it.
        is_open, self._may_advise = self._may_advise and stored_rate < _LITTLE_STORED, False
        if is_open and is_worth_bfloat16(self._device, self._config, n_tokens):
            _log.info(
                "This is a long run, and the processor has bfloat16 instructions: --dtype bfloat16 "
                "may halve it. Scores then move by tenths, which can change a close call's label."
            )

    def first_tokens(self, words: Sequence[str]) -> list[int] | None:
        return [label[0] for label in self._method.ask(Prompt.of("Answer:"), tuple(words)).labels]

    def stream(
        self, prompts: Sequence[Prompt], words: Sequence[str], *, hidden: bool = False
    ) -> Iterator[Batch]:
        method = self._method
        ask = partial(method.ask, words=tuple(words))
        questions = [fitted(prompt, ask, method.length, self.context_limit) for prompt in prompts]
        lengths = [question.length for question in questions]
        if self.fast and (reason := method.obstacle(max(lengths))):
            self._fall_back(reason)
        # Longest first: that is where the fast path would go wrong, and memory would run out.
        groups = sorted(method.groups(questions), key=lambda g: -max(lengths[i] for i in g[1]))
        for n_shared, members in groups:
            rows = method.rows([questions[i] for i in members], n_shared)
            rows = [(width, [members[at] for at in row]) for width, row in rows]
            longest = max(members, key=lengths.__getitem__)
            left = deque(sorted(rows, key=lambda row: longest not in row[1]))
            while left:
                taken = self._next_rows(questions, left, n_shared)
                batch = sorted((i for _, row in taken for i in row), key=lambda i: -lengths[i])
                asked = [questions[i] for i in batch]
                answers = self._answer(asked, n_shared)
                if answers is None:
                    left.extendleft(reversed(taken))
                else:
                    yield batch, _readouts(asked, answers, hidden)

    def write(self, asks: Sequence[Ask]) -> Iterator[Written]:
        method, longest = self._method, self.identity.max_tokens or DEFAULT_MAX_TOKENS
        # An item that fills the context would leave its reply no room.
        limit = self.context_limit - (self._kind == "causal") * min(
            longest, self.context_limit // 4
        )
        members: dict[Prompt, list[int]] = defaultdict(list)
        for at, (prompt, _) in enumerate(asks):
            members[prompt].append(at)
        prompts = list(members)
        questions = [fitted(p, method.to_reply_to, method.length, limit) for p in prompts]
        if self.fast and (reason := method.obstacle(max(q.length for q in questions) + longest)):
            self._fall_back(reason)
        for n_shared, group in method.groups(questions):
            by_length = sorted(group, key=lambda i: -questions[i].length)
            left = {at: questions[i] for i in by_length for at in members[prompts[i]]}
            while left:
                batch = dict(islice(left.items(), self._most_items or rows_to_write(self.model)))
                replies, fast = self._replies(asks, batch, n_shared), self.fast
                while written := self._next_replies(replies, len(batch), fast):
                    for at, _ in written:
                        del left[at]
                    yield written

    def close(self) -> None:
        self._method.forget()
        self.__dict__.pop("model", None)

    def _replies(
        self, asks: Sequence[Ask], batch: dict[int, Question], n_shared: int
    ) -> Iterator[Written]:
        model, method, numbers = self.model, self._method, list(batch)
        contexts = [question.context for question in batch.values()]
        start = method.start(model)
        used = [len(context) if start is None else len(start) for context in contexts]
        rooms = [
            min(self.identity.max_tokens or DEFAULT_MAX_TOKENS, self.context_limit - n)
            for n in used
        ]
        end = method.encoder.text(method.framer.form.end)
        stops = stop_tokens(model, self._tokenizer, end if method.framer.form.chat else ())
        drafts = [Draft(asks[at][1], room, stops) for at, room in zip(numbers, rooms, strict=True)]
        decoder = method.decoder(model, contexts[0][:n_shared]) if self.fast else None
        if decoder:
            endings = behind_prefix(decoder, contexts, drafts)
        else:
            start = start and start + batch[numbers[0]].after
            # Every row runs until the last one ends, so all must have the same room to the limit.
            n_rows = rooms.count(rooms[0])
            endings = with_own_cache(model, contexts[:n_rows], start, drafts[:n_rows], rooms[0])
        for rows in endings:
            if decoder and not all(
                self._wrote_as_plain(contexts[row], drafts[row]) for row in rows
            ):
                return
            written = []
            for row in rows:
                asked = conversation(asks[numbers[row]][0], self._options)
                shortened = batch[numbers[row]].shortened
                written.append((numbers[row], drafts[row].reply(self._spelling, asked, shortened)))
            yield written

    @cached_property
    def _spelling(self) -> Spelling:
        return Spelling(self._tokenizer)

    def _wrote_as_plain(self, context: Tokens, draft: Draft) -> bool:
        """Check a reply's last token, whenever it ends well beyond any checked so far."""
        question = Question((*context, *draft.ids[:-1]), ((draft.ids[-1],),))
        if question.length <= self._longest_checked * _GROWTH_TO_CHECK:
            return True
        plain = self._method.plain(self.model, question).values[0, 0]
        self._longest_checked = question.length
        return self._is_close(abs(plain - draft.listed[-1][draft.ids[-1]]))

    def _next_replies(self, replies: Iterator[Written], n_rows: int, fast: bool) -> Written:
        """Empty after a fault: what is left is then batched again."""
        with self._guarded(n_rows, fast):  # its modes must not hold while the caller runs
            return next(replies, ())
        return ()

    def _next_rows(self, questions: list[Question], left: deque[Row], n_shared: int) -> list[Row]:
        widest, first = max(width for width, _ in islice(left, 2)), left[0][1]
        n_items = self._most_items or sys.maxsize
        if not self._suits_fast(questions[first[0]], n_shared):
            n_items = 1
        n_rows = sys.maxsize if self._options.batch_size else max(self._budget // widest, 1)
        taken: list[Row] = []
        while left and n_items and len(taken) < n_rows:
            width, members = left.popleft()
            if rest := members[n_items:]:
                left.appendleft((width, rest))
            taken.append((width, members[:n_items]))
            n_items -= len(taken[-1][1])
        return taken

    def _suits_fast(self, question: Question, n_shared: int) -> bool:
        return self.fast and question.length - n_shared <= _WIDEST_FAST

    @cached_property
    def _budget(self) -> int:
        return token_budget(self.model)

    def _answer(self, questions: list[Question], n_shared: int) -> list[Answer] | None:
        """None when the batch must be formed again: smaller, or for the plain path."""
        fast = self._suits_fast(questions[0], n_shared)
        with self._guarded(len(questions), fast):
            if not fast:
                return [self._method.plain(self.model, question) for question in questions]
            return self._checked_fast(questions, n_shared)
        return None

    @contextmanager
    def _guarded(self, n_items: int, fast: bool) -> Iterator[None]:
        """Run the model. A fault that a smaller batch or the plain path may avoid is swallowed."""
        model = self.model
        try:
            with torch.inference_mode(), fast_linear_layers(model) if fast else nullcontext():
                yield
        except AnnotauditError:
            raise
        except Exception as error:  # a model's own code can fail in any way on our masks
            if is_out_of_memory(error):
                clear_frames(error.__traceback__)  # they hold the tensors
                self._make_room(n_items, fast)
            elif fast:
                self._fall_back(f"the fast path failed on this model ({_brief(error)})")
            else:
                raise AnnotauditError(
                    f"{self.identity.model} failed to run as a {self._kind} model "
                    f"({_brief(error)}). Check --model-kind, --dtype and --device."
                ) from error

    def _checked_fast(self, questions: list[Question], n_shared: int) -> list[Answer] | None:
        """Check a batch's ends, whenever it holds an input longer than any checked so far."""
        model, method = self.model, self._method
        if questions[0].length <= self._longest_checked:
            return method.fast(model, questions, n_shared)
        alone = {}
        for at in sorted({0} if self._longest_checked else {0, len(questions) - 1}):
            labels = questions[at].labels
            # The last of the longest labels has the most other tokens to be kept from.
            k = max(range(len(labels)), key=lambda k: (len(labels[k]), k))
            alone[at, k] = replace(questions[at], labels=(labels[k],))
        references = method.references(model, list(alone.values()), n_shared)
        answers = method.fast(model, questions, n_shared)
        for (at, k), plain in zip(alone, references, strict=True):
            if not self._is_close(np.abs(plain.values[1:, 0] - answers[at].values[1:, k]).max()):
                return None
        self._longest_checked = questions[0].length
        return answers

    def _is_close(self, gap: float) -> bool:
        if not (is_close := gap <= _TOLERANCES[self._dtype]):
            self._fall_back(f"the fast path was off by {gap:.2g} on this model")
        return is_close

    def _fall_back(self, reason: str) -> None:
        _log.info(f"Falling back to the plain path, which is slower: {reason}.")
        self.fast = False
        self._method.forget()

    def _make_room(self, n_items: int, fast: bool) -> None:
        free_memory()
        if n_items > 1:
            self._most_items = n_items // 2
            _log.info(f"Out of memory. Halving the batch to {self._most_items:,} items.")
        elif fast:
            self._fall_back("the fast path ran out of memory on a single item")
        else:
            raise AnnotauditError(
                f"{self.identity.model} ran out of memory on a single item. Try --dtype bfloat16, "
                "another --device, or shorter text: {{ text | truncate(2000) }}."
            )


def _readouts(questions: list[Question], answers: list[Answer], hidden: bool) -> Readouts:
    states = [answer.hidden for answer in answers if answer.hidden is not None]
    if hidden and not states:
        raise AnnotauditError("This model's output head cannot be reached to read hidden states.")
    return Readouts(
        np.stack(
            [without_longer(a.values, q.labels) for q, a in zip(questions, answers, strict=True)]
        ),
        np.array([question.shortened for question in questions]),
        hidden=np.stack(states) if hidden else None,
    )


def _context_limit(config: Any, tokenizer: Any, kind: str) -> int:
    names = ("max_position_embeddings", "n_positions", "max_seq_len", "max_sequence_length")
    stated = [getattr(config.get_text_config(), name, None) for name in names]
    limits = [limit for limit in stated if isinstance(limit, int) and limit > 0][:1]
    if limits and "roberta" in config.model_type:  # its positions start after the padding's
        limits[0] -= config.pad_token_id + 1
    if kind != "causal" or not limits:
        limits.append(int(tokenizer.model_max_length))
    return min(limits) - (config.canvas_length if kind == "diffusion" else 0)


def _brief(error: Exception) -> str:
    return f"{type(error).__name__}: {str(error).partition(chr(10))[0][:160]}"
