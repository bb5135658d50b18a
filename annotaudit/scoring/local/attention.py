"""Run a model with another attention in place of its own."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from torch.nn.functional import scaled_dot_product_attention
from transformers import AttentionInterface

_NAME = "annotaudit"


@contextmanager
def attending(config: Any, attend: Callable[..., Any]) -> Iterator[None]:
    own = config._attn_implementation
    AttentionInterface.register(_NAME, attend)
    config._attn_implementation = _NAME
    try:
        yield
    finally:
        config._attn_implementation = own
        AttentionInterface.register(_NAME, None)


def grouped(_: Any, query: Any, key: Any, value: Any, mask: Any, **settings: Any) -> Any:
    """Under a mask, transformers copies the keys for each head that shares them. A CPU need not."""
    scale = settings.get("scaling")
    mixed = scaled_dot_product_attention(query, key, value, mask, scale=scale, enable_gqa=True)
    return mixed.transpose(1, 2).contiguous(), None
