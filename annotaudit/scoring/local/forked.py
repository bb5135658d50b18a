"""The fast path of hybrid models, whose recurrent layers no mask of ours can steer.

The prefix is run once into the model's own cache, and each prompt goes on from a copy of it, as in
generation.
"""

from copy import deepcopy
from typing import Any

import torch
import transformers

from annotaudit.scoring.local.head import cache_argument
from annotaudit.scoring.local.tokens import Tokens

# The tests run them all. In transformers 5.0, several went on from their cache wrongly.
_IS_RECENT = tuple(map(int, transformers.__version__.split(".")[:2])) >= (5, 27)
HYBRIDS = frozenset(
    ("falcon_h1", "granitemoehybrid", "lfm2", "lfm2_moe", "qwen3_5_text", "qwen3_next")
    if _IS_RECENT
    else ()
)


class ForkedPrefix:
    def __init__(self) -> None:
        self._prefix: Tokens = ()
        self._cache: Any = None

    def copy(self, model: Any, prefix: Tokens) -> Any:
        """A cache that makes the model go on from `prefix`."""
        if prefix != self._prefix:
            ids = torch.tensor([prefix], device=model.device)
            found = model(input_ids=ids, use_cache=True, logits_to_keep=1)
            self._cache = found[cache_argument(model)]
            self._prefix = prefix
        return deepcopy(self._cache)
