"""Run a model with its output head on the needed positions only."""

import inspect
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch

from annotaudit.stats.arrays import Floats
from annotaudit.store.readouts import from_tokens

Place = tuple[int, int]
"""A row of the batch and a position in it."""
Targets = Sequence[Sequence[tuple[Place, int]]]
"""For one question: each label's tokens, with the place where each is predicted."""


@dataclass(frozen=True)
class Answer:
    values: Floats
    """Readouts by labels."""
    hidden: Floats | None


def read_answers(model: Any, inputs: dict[str, Any], questions: Sequence[Targets]) -> list[Answer]:
    places: dict[Place, int] = {}
    wanted = [
        (places.setdefault(place, len(places)), token)
        for labels in questions
        for label in labels
        for place, token in label
    ]
    logits, hidden = _forward(model, inputs, list(places))
    at, tokens = torch.tensor(wanted, device=logits.device).T
    logits = logits.float()
    found = iter((logits[at, tokens] - logits.logsumexp(-1)[at]).tolist())
    return [
        Answer(
            from_tokens([[next(found) for _ in label] for label in labels]),
            None if hidden is None else hidden[places[labels[0][0][0]]].copy(),
        )
        for labels in questions
    ]


def cache_argument(model: Any) -> str:
    """transformers renamed it within version 5."""
    return "cache" if "cache" in inspect.signature(model.forward).parameters else "past_key_values"


def padded(rows: Sequence[Sequence[int]], value: int, device: Any) -> Any:
    width = max(map(len, rows))
    return torch.tensor([[*row, *[value] * (width - len(row))] for row in rows], device=device)


def left_padded(rows: Sequence[Sequence[int]], device: Any) -> Any:
    return padded([row[::-1] for row in rows], 0, device).flip(1)


def _forward(model: Any, inputs: dict[str, Any], places: list[Place]) -> tuple[Any, Any]:
    rows, positions = torch.tensor(places, device=model.device).T
    seen = []

    # A hook, so that whatever the model does after its head (scaling, capping) still happens.
    def narrow(_head: Any, arguments: tuple[Any, ...]) -> tuple[Any, ...]:
        seen.append(arguments[0][rows, positions])
        return (seen[-1][None], *arguments[1:])

    head = model.get_output_embeddings()
    hook = head.register_forward_pre_hook(narrow) if isinstance(head, torch.nn.Module) else None
    try:
        logits = model(**inputs).logits
    finally:
        if hook:
            hook.remove()
    if not seen:
        return logits[rows, positions], None
    return logits[0], seen[-1].float().cpu().numpy()
