"""DiffusionGemma: the encoder reads the prompt, and the labels are read off one canvas of noise.

The model has no mask token. A reply starts as random tokens, with no self-conditioning, so this is
the first step of its own sampler. Every item gets the same noise, so that none is favoured by luck.
"""

from collections.abc import Sequence
from typing import Any

import torch

from annotaudit.errors import AnnotauditError, listed
from annotaudit.scoring.local.form import Framed, Framer
from annotaudit.scoring.local.head import Answer, Targets, left_padded, read_answers
from annotaudit.scoring.local.method import Method
from annotaudit.scoring.local.tokens import Encoder, Question, Tokens, with_end
from annotaudit.scoring.prompts import Prompt

# With thinking off, a reply still opens with an empty thought, which the template leaves to it.
_THOUGHT_END = "<channel|>"
_NO_THOUGHT = f"<|channel>thought\n{_THOUGHT_END}"


class Diffusion(Method):
    def __init__(self, config: Any, encoder: Encoder, framer: Framer) -> None:
        super().__init__(config, encoder, framer)
        # What the model itself draws after torch.manual_seed(0). Stored scores depend on it.
        rng, n_words = torch.Generator().manual_seed(0), config.text_config.vocab_size
        self._noise = tuple(torch.randint(n_words, [config.canvas_length], generator=rng).tolist())
        self._thinks = _THOUGHT_END in encoder.tokenizer.get_added_vocab()
        self._last: tuple[object, Tokens, tuple[Tokens, ...]] = (None, (), ())

    def ask(self, prompt: Prompt, words: tuple[str, ...]) -> Question:
        framed = self.framer.frame(prompt)
        asked, opening = framed.question.stripped(" ", left=False), framed.opening
        if framed.question.text.endswith(" "):  # the space is tokenised with the reply
            opening = Prompt.of(" ") + opening
        has_thought = asked.text.endswith(_THOUGHT_END) or _THOUGHT_END in opening.text
        if framed.chat and self._thinks and not has_thought:
            opening = Prompt(((_NO_THOUGHT, "template"),)) + opening
        if self._last[0] != (key := (opening, framed.gap, framed.end, words)):
            self._last = (key, *self._split(framed, opening, words))
        _, given, labels = self._last
        context, start = self.encoder.prompt(asked), self.encoder.opening
        if not framed.chat and context[: len(start)] != start:
            context = start + context
        # What the canvas has no room for goes to the encoder, as a finished canvas does.
        n_over = max(len(given) + max(map(len, labels)) - len(self._noise), 0)
        return Question(context + given[:n_over], labels, given[n_over:])

    def _split(
        self, framed: Framed, opening: Prompt, words: tuple[str, ...]
    ) -> tuple[Tokens, tuple[Tokens, ...]]:
        """The reply's tokens before the label, and each label's."""
        encoder, room = self.encoder, len(self._noise)
        n_given, labels = encoder.labels(opening, framed.gap, words)
        if framed.end is not None:
            end = framed.end or encoder.tokenizer.eos_token or ""
            labels = with_end(labels, encoder.text(end)[:1])
        if long := [word for word, label in zip(words, labels, strict=True) if len(label) > room]:
            raise AnnotauditError(
                f"The model's canvas of {room} tokens is too short for {listed(long)}. "
                "Score shorter words with --label-word LABEL=WORD."
            )
        return encoder.prompt(opening)[:n_given], labels

    def length(self, question: Question) -> int:
        return len(question.context)

    def size(self, question: Question, n_shared: int) -> int:
        return len(question.context) + len(self._noise)

    def plain(self, model: Any, question: Question) -> Answer:
        return self.fast(model, [question], 0)[0]

    def fast(self, model: Any, questions: Sequence[Question], n_shared: int) -> list[Answer]:
        contexts, device = [question.context for question in questions], model.device
        canvases = [question.after + self._noise[len(question.after) :] for question in questions]
        inputs = {
            "input_ids": left_padded(contexts, device),
            "decoder_input_ids": torch.tensor(canvases, device=device),
        }
        if len(questions) > 1:
            # Padding goes first, since a sliding layer keeps only a row's last tokens.
            width = inputs["input_ids"].shape[1]
            mask = left_padded([(1,) * (len(c) + len(self._noise)) for c in contexts], device)
            positions = (mask.cumsum(1) - 1).clamp(min=0)
            inputs |= {
                "attention_mask": mask[:, :width],
                "position_ids": positions[:, :width],
                "decoder_attention_mask": mask,
                "decoder_position_ids": positions[:, width:],
            }
        targets: list[Targets] = [
            [
                [((row, at), token) for at, token in enumerate(label, len(question.after))]
                for label in question.labels
            ]
            for row, question in enumerate(questions)
        ]
        return read_answers(model, inputs, targets)
