"""The fast path of causal models: a cached prefix, and packed rows behind a mask."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import Any

import torch
from transformers import DynamicCache

from annotaudit.scoring.local.attention import attending, grouped
from annotaudit.scoring.local.head import Answer, Targets, cache_argument, padded, read_answers
from annotaudit.scoring.local.packing import pack, visibility
from annotaudit.scoring.local.tokens import Question, Tokens
from annotaudit.scoring.prompts import common_length

# Each mixes tokens by attention alone, and obeys our mask and positions. The tests run them all.
KNOWN_TO_HOLD = frozenset(
    {
        *("cohere", "cohere2", "gemma", "gemma2", "gemma3_text", "gpt2", "gpt_bigcode", "gpt_neox"),
        *("gpt_oss", "granite", "llama", "mistral", "mixtral", "olmo", "olmo2", "olmo3", "olmoe"),
        *("opt", "phi", "phi3", "qwen2", "qwen3", "qwen3_moe", "smollm3", "stablelm", "starcoder2"),
    }
)
_PREFIX_STEP = 1024
_FULL, _SLIDING = "full_attention", "sliding_attention"


def obstacle(config: Any, longest: int) -> str | None:
    config = config.get_text_config()
    layers = set(getattr(config, "layer_types", None) or ())
    if config.model_type not in KNOWN_TO_HOLD or layers - {_FULL, _SLIDING}:
        return f"sharing the prefix is not known to hold for '{config.model_type}' models"
    rope = getattr(config, "rope_parameters", None) or {}
    if rope.get("rope_type") == "longrope" and longest > rope["original_max_position_embeddings"]:
        return "this model changes its position encoding on inputs this long"
    return None


class PackedPass:
    def __init__(self, config: Any) -> None:
        self._config = config.get_text_config()
        self._prefix: Tokens = ()
        self._layers: list[tuple[Any, Any]] = []

    def __call__(self, model: Any, questions: Sequence[Question], n_shared: int) -> list[Answer]:
        self.hold(model, questions[0].context[:n_shared])
        rows, targets = pack(questions, n_shared)
        positions = padded([row.positions for row in rows], 0, model.device)
        sees = torch.from_numpy(visibility(rows)).to(model.device)
        inputs = {
            "input_ids": padded([row.tokens for row in rows], 0, model.device),
            **self._inputs(model, positions, sees, n_shared, _ReadOnlyCache()),
        }
        loaded = model.config.get_text_config()
        regroups = model.device.type == "cpu" and loaded._attn_implementation == "sdpa"
        with (
            _last_layer_at(model, targets),
            attending(loaded, grouped) if regroups else nullcontext(),
        ):
            return read_answers(model, inputs, targets)

    def hold(self, model: Any, prefix: Tokens) -> list[tuple[Any, Any]]:
        """Each layer's keys and values, running only what the last prefix did not share."""
        for n_kept in range(common_length([prefix, self._prefix]), len(prefix), _PREFIX_STEP):
            self._extend(model, prefix[: n_kept + _PREFIX_STEP], n_kept)
        return self._layers

    def keep(self, prefix: Tokens, cache: Any) -> None:
        """`cache` starts with `prefix`."""
        self._layers = [(layer.keys, layer.values) for layer in cache.layers]
        self._prefix = prefix

    def _extend(self, model: Any, prefix: Tokens, n_kept: int) -> None:
        positions = torch.arange(n_kept, len(prefix), device=model.device)[None]
        sees = positions[:, :, None] >= positions[:, None, :]
        cache = DynamicCache()
        inputs = {
            "input_ids": torch.tensor([prefix[n_kept:]], device=model.device),
            **self._inputs(model, positions, sees, n_kept, cache),
        }
        read_answers(model, inputs, [[[((0, 0), 0)]]])
        self.keep(prefix, cache)

    def _inputs(
        self, model: Any, positions: Any, sees: Any, n_shared: int, cache: Any
    ) -> dict[str, Any]:
        n_rows, width = positions.shape
        for number, layer in enumerate(self._layers if n_shared else ()):
            cache.update(*(part[:, :, :n_shared] for part in layer), number)
        cache.frozen = True
        sees = torch.cat([sees.new_ones(n_rows, width, n_shared), sees], dim=2)
        mask: Any = _additive(sees, model.dtype)
        if window := getattr(self._config, "sliding_window", None):
            earlier = torch.arange(n_shared, device=model.device).expand(n_rows, -1)
            distance = positions[:, :, None] - torch.cat([earlier, positions], dim=1)[:, None, :]
            near = _additive(sees & (distance < window), model.dtype)
            by_layer = getattr(self._config, "layer_types", None)
            mask = {_FULL: mask, _SLIDING: near} if by_layer else near
        name = cache_argument(model)
        return {"position_ids": positions, "attention_mask": mask, "use_cache": True, name: cache}


class _ReadOnlyCache(DynamicCache):  # type: ignore[misc]
    """Lends the prefix to a batch, and keeps nothing of the batch: one layer's worth of memory."""

    frozen = False

    def update(self, keys: Any, values: Any, layer_idx: int, *args: Any, **kwargs: Any) -> Any:
        if not self.frozen:
            return super().update(keys, values, layer_idx, *args, **kwargs)
        if layer_idx >= len(self.layers):
            return keys, values
        held = self.layers[layer_idx]
        return tuple(
            torch.cat([old.expand(len(new), -1, -1, -1), new], dim=2)
            for old, new in ((held.keys, keys), (held.values, values))
        )


@contextmanager
def _last_layer_at(model: Any, targets: Sequence[Targets]) -> Iterator[None]:
    """No later layer reads the last one's feed-forward block, so it runs only where we read."""
    layers = getattr(model.get_decoder(), "layers", None) or [None]
    block = getattr(layers[-1], "mlp", None)
    if block is None or "forward" in vars(block) or hasattr(block, "experts"):
        yield
        return
    places = {place for labels in targets for label in labels for place, _ in label}
    rows, positions = torch.tensor(sorted(places), device=model.device).T

    def narrowed(states: Any, whole: Any = block.forward) -> Any:
        mixed = torch.zeros_like(states)
        mixed[rows, positions] = whole(states[rows, positions])
        return mixed

    block.forward = narrowed
    try:
        yield
    finally:
        del block.forward


def _additive(sees: Any, dtype: Any) -> Any:
    mask = torch.zeros(sees.shape, dtype=dtype, device=sees.device)
    return mask.masked_fill_(~sees, torch.finfo(dtype).min)[:, None]
