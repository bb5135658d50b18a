"""The fast path of writing: many replies at once, behind one copy of the shared prefix.

A model's own cache would copy the prefix into every row, and all of that again at every token.
So the model runs with no cache, and with this module's attention in place of its own.
"""

from collections.abc import Sequence
from typing import Any

import torch

from annotaudit.scoring.local.attention import attending
from annotaudit.scoring.local.tokens import Tokens

_STEP = 64


class Decoder:
    def __init__(self, model: Any, prefix: Sequence[tuple[Any, Any]], n_shared: int) -> None:
        """`prefix` holds each layer's keys and values, of at least `n_shared` tokens."""
        self._model, self._config = model, model.config.get_text_config()
        self._prefix = [(k[0, :, :n_shared], v[0, :, :n_shared]) for k, v in prefix if n_shared]
        self._n_shared = n_shared
        # Only its plain attention caps the scores, and the model is the reference as it is loaded.
        self._caps = self._config._attn_implementation == "eager"
        self._own: list[list[Any]] = []
        """Each layer's keys and values of the rows' own tokens, with room for more."""
        self._positions: Any = None
        """Rows by own tokens; -1 for padding."""
        self._layer = 0

    def start(self, contexts: Sequence[Tokens]) -> Any:
        """The logits after each context. Those that are the same are run once."""
        distinct = list(dict.fromkeys(contexts))
        own = [context[self._n_shared :] for context in distinct]
        width, device = max(map(len, own)), self._model.device
        ids = torch.tensor([(0,) * (width - len(tokens)) + tokens for tokens in own], device=device)
        ends = torch.tensor([len(context) for context in distinct], device=device)
        positions = ends[:, None] - width + torch.arange(width, device=device)
        positions[positions < self._n_shared] = -1
        self._positions = positions[:, :0]
        for first in range(0, width, _STEP):
            logits = self._run(ids[:, first : first + _STEP], positions[:, first : first + _STEP])
        rows = [distinct.index(context) for context in contexts]
        self.keep(rows)
        return logits[rows]

    def advance(self, ids: Sequence[int]) -> Any:
        """The logits after one more token in each row."""
        tokens = torch.tensor(ids, device=self._model.device)[:, None]
        return self._run(tokens, self._positions[:, -1:] + 1)

    def keep(self, rows: list[int]) -> None:
        if rows != list(range(len(self._positions))):
            self._positions = self._positions[rows]
            for layer in self._own:
                layer[:] = [part[rows] for part in layer]

    def _run(self, ids: Any, positions: Any) -> Any:
        self._positions, self._layer = torch.cat([self._positions, positions], dim=1), 0
        self._hidden: dict[int | None, Any] = {}
        with attending(self._config, self._attend):
            inputs = {"input_ids": ids, "position_ids": positions.clamp(min=0)}
            return self._model(**inputs, use_cache=False, logits_to_keep=1).logits[:, -1]

    def _attend(self, _: Any, query: Any, key: Any, value: Any, _mask: Any, **settings: Any) -> Any:
        layer, self._layer = self._layer, self._layer + 1
        keys, values = self._with_earlier(layer, key, value)
        n_rows, n_heads, width, size = query.shape
        n_groups, n_shared = key.shape[1], self._n_shared
        # Heads that share their keys become more queries of one head.
        query = (query * (settings.get("scaling") or size**-0.5)).reshape(
            n_rows, n_groups, -1, size
        )
        scores = query @ keys.mT
        if n_shared:
            scores = torch.cat([_with_shared(query, self._prefix[layer][0].mT), scores], dim=-1)
        if self._caps and (cap := settings.get("softcap")):
            scores = torch.tanh(scores / cap) * cap
        scores = scores.view(n_rows, n_heads, width, -1).float()
        hidden = self._unseen(_window(self._config, layer), width).to(scores.device)
        scores = scores.masked_fill_(hidden, torch.finfo(scores.dtype).min)
        if (sinks := settings.get("s_aux")) is not None:
            sinks = sinks.view(1, -1, 1, 1).expand(n_rows, -1, width, 1)
            weights = torch.cat([scores, sinks.float()], dim=-1).softmax(-1)[..., :-1]
        else:
            weights = scores.softmax(-1)
        weights = weights.to(values.dtype).reshape(*query.shape[:3], -1)
        mixed = weights[..., n_shared:] @ values
        if n_shared:
            mixed += _with_shared(weights[..., :n_shared], self._prefix[layer][1])
        return mixed.view(n_rows, n_heads, width, -1).transpose(1, 2), None

    def _with_earlier(self, layer: int, *new: Any) -> list[Any]:
        if layer == len(self._own):
            self._own.append([part[:, :, :0] for part in new])
        held, end = self._own[layer], self._positions.shape[1]
        for at, part in enumerate(new):
            if held[at].shape[2] < end:
                held[at] = torch.nn.functional.pad(held[at], (0, 0, 0, _STEP))
            held[at][:, :, end - part.shape[2] : end] = part
        return [part[:, :, :end] for part in held]

    def _unseen(self, window: int | None, width: int) -> Any:
        """Rows by 1 by queries by keys."""
        if window not in self._hidden:
            own = self._positions
            shared = torch.arange(self._n_shared, device=own.device).expand(len(own), -1)
            keys = torch.cat([shared, own], dim=1)[:, None, None, :]
            distance = own[:, None, -width:, None] - keys
            self._hidden[window] = (keys < 0) | (distance < 0) | (distance >= (window or torch.inf))
        return self._hidden[window]


def _with_shared(rows: Any, shared: Any) -> Any:
    """Rows by heads by m by k, times heads by k by n, in one product for each head."""
    n_rows, n_heads, m, k = rows.shape
    product = rows.transpose(0, 1).reshape(n_heads, -1, k) @ shared
    return product.view(n_heads, n_rows, m, -1).transpose(0, 1)


def _window(config: Any, layer: int) -> int | None:
    """How far back a layer sees, if not all the way."""
    kinds = getattr(config, "layer_types", None)
    return (
        None
        if kinds and kinds[layer] != "sliding_attention"
        else getattr(config, "sliding_window", None)
    )
