"""Where a model runs, in what precision, with which kernels, and on how many tokens at once."""

import platform
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache, partial
from pathlib import Path
from timeit import timeit
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch

from annotaudit.errors import AnnotauditError

# Weights times tokens: about two minutes of one core.
_LONG_RUN = 5e12


def pick_device(wanted: str | None) -> str:
    if wanted in (None, "auto"):
        if torch.cuda.is_available():
            return "cuda"
        return "mps" if torch.backends.mps.is_available() else "cpu"
    try:
        torch.zeros(1, device=wanted).item()
    except (RuntimeError, AssertionError, ImportError):
        raise AnnotauditError(
            f"The device '{wanted}' is not available to torch here. "
            "Use --device cpu, cuda or mps, or leave it out."
        ) from None
    return str(wanted)


def device_map(device: str) -> str:
    """Weights go straight to their device. With several GPUs, what one cannot hold spills over."""
    return "sequential" if device == "cuda" and torch.cuda.device_count() > 1 else device


def pick_dtype(device: str, config: Any) -> str:
    """Half precision on a GPU, for a model that was saved in it. Others can overflow."""
    stated = getattr(config, "dtype", None) or getattr(config.get_text_config(), "dtype", None)
    saved = str(stated).removeprefix("torch.")
    if device == "cpu" or saved not in ("bfloat16", "float16"):
        return "float32"
    old_card = (
        device.startswith("cuda")
        and torch.cuda.is_available()
        and not torch.cuda.is_bf16_supported(including_emulation=False)
    )
    return "float32" if saved == "bfloat16" and old_card else saved


def has_bfloat16_instructions() -> bool:
    return bool(re.search(r"\b(avx512_|amx_)?bf16\b", _processor()))


def is_worth_bfloat16(device: str, config: Any, n_tokens: int) -> bool:
    """On a processor with its instructions, for a run of minutes. Without them it is slower."""
    if device != "cpu" or not has_bfloat16_instructions():
        return False
    text = config.get_text_config()
    n_weights = 12 * getattr(text, "num_hidden_layers", 0) * getattr(text, "hidden_size", 0) ** 2
    return n_weights * n_tokens >= _LONG_RUN * torch.get_num_threads()


def token_budget(model: Any) -> int:
    """Tokens in a batch: enough to keep the device busy, few enough to save every few seconds."""
    n_weights = model.num_parameters()
    if model.device.type == "cpu":
        return min(max(int(1.2e11 / n_weights), 192), 2048)
    budget = min(int(5e13 / n_weights), 16384) if model.device.type == "cuda" else 2048
    if model.device.type == "cuda":
        free, _ = torch.cuda.mem_get_info(model.device)
        # Activations and the cache take about 50 bytes a token for each root of the weights.
        budget = min(budget, int(free / 2 / (50 * n_weights**0.5)))
    return max(budget, 128)


def rows_to_write(model: Any) -> int:
    """Replies in a batch. Each token of them reads every weight, which more rows then share."""
    return 32 if model.device.type == "cpu" else 128


def is_out_of_memory(error: BaseException) -> bool:
    text = str(error).lower()
    return (
        isinstance(error, MemoryError | torch.cuda.OutOfMemoryError)
        or "out of memory" in text
        or "can't allocate memory" in text
    )


def reuse_freed_memory() -> None:
    """glibc hands large blocks back to the system, so each layer would fault them in again.

    Once it has seen a block freed, of up to 32 MB, it keeps those that are smaller: see mallopt(3).
    """
    torch.empty(31 << 20, dtype=torch.uint8, device="cpu")


def free_memory() -> None:
    if torch.cuda.is_available():
        torch.cuda.empty_cache()
    elif torch.backends.mps.is_available():
        torch.mps.empty_cache()


@contextmanager
def fast_linear_layers(model: Any) -> Iterator[None]:
    """Send the model's linear layers through oneDNN, which ships with torch, for a while.

    On some AMD processors, torch's default matrix product runs at half speed.
    """
    suits = model.device.type == "cpu" and model.dtype == torch.float32 and _onednn_is_faster()
    layers = [
        layer
        for layer in (model.modules() if suits else ())
        if type(layer) is torch.nn.Linear and "forward" not in vars(layer)
        # oneDNN's sums round more, which shows in logits as large as GPT-2's.
        if layer is not model.get_output_embeddings()
    ]
    for layer in layers:
        layer.forward = partial(_linear, layer)
    try:
        yield
    finally:
        for layer in layers:
            del layer.forward


def _linear(layer: Any, inputs: Any) -> Any:
    return torch.ops.mkldnn._linear_pointwise(inputs, layer.weight, layer.bias, "none", [], "")


@cache
def _processor() -> str:
    """Its maker and, on Linux, its instructions."""
    with suppress(OSError):
        return Path("/proc/cpuinfo").read_text()
    return platform.processor()


@cache
def _onednn_is_faster() -> bool:
    """Timed, since no flag tells: it is twice as fast on some, and a tenth slower on others."""
    if "AuthenticAMD" not in _processor() or not hasattr(torch.ops.mkldnn, "_linear_pointwise"):
        return False
    layer, inputs = SimpleNamespace(weight=torch.ones(512, 512), bias=None), torch.ones(256, 512)
    products = (partial(_linear, layer, inputs), lambda: inputs @ layer.weight.T)
    ours, default = np.min([[timeit(each, number=1) for each in products] for _ in range(8)], 0)
    return bool(default > 1.25 * ours)
