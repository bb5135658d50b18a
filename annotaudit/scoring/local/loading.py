"""Load a checkpoint's config, tokenizer and weights, and explain what goes wrong."""

import gc
import re
from traceback import extract_tb
from typing import Any

import torch
import transformers
from transformers.models.auto import modeling_auto

from annotaudit.errors import AnnotauditError, listed
from annotaudit.scoring.local.checkpoint import Checkpoint
from annotaudit.scoring.local.device import (
    device_map,
    free_memory,
    is_out_of_memory,
    reuse_freed_memory,
)

_AUTO_CLASSES = {
    "causal": "AutoModelForCausalLM",
    "encoder-decoder": "AutoModelForSeq2SeqLM",
    "masked": "AutoModelForMaskedLM",
    "diffusion": "AutoModelForImageTextToText",
}
# The last model, so that the tasks of an audit share one load.
_loaded: dict[tuple[object, ...], Any] = {}


def load_config(checkpoint: Checkpoint) -> Any:
    return _pretrained("AutoConfig", checkpoint)


def load_tokenizer(checkpoint: Checkpoint) -> Any:
    tokenizer = _pretrained("AutoTokenizer", checkpoint)
    if len(tokenizer) <= len(tokenizer.added_tokens_decoder):
        raise AnnotauditError(
            f"The model {checkpoint.source} has no tokenizer files. Save its tokenizer beside it."
        )
    return tokenizer


def kind_of(config: Any, stated: str | None) -> str:
    if config.model_type == "diffusion_gemma":
        if stated:  # it would run, and be read at the wrong places
            raise AnnotauditError(f"DiffusionGemma is no {stated} model. Leave out --model-kind.")
        return "diffusion"
    if stated:
        return stated
    if getattr(config, "is_encoder_decoder", False):
        return "encoder-decoder"
    names = " ".join(getattr(config, "architectures", None) or ())
    if "ForCausalLM" in names or getattr(config, "is_decoder", False):
        return "causal"
    masked = (
        "ForMaskedLM" in names
        or config.model_type in modeling_auto.MODEL_FOR_MASKED_LM_MAPPING_NAMES
    )
    return "masked" if masked else "causal"


def load_model(checkpoint: Checkpoint, config: Any, kind: str, dtype: str, device: str) -> Any:
    key = (checkpoint, kind, dtype, device)
    if key not in _loaded:
        unload()
        name = _AUTO_CLASSES[kind]
        if kind == "causal" and _also_reads_images(config):
            name = "AutoModelForImageTextToText"
        own_code = getattr(config, "auto_map", None) or {}
        if kind == "causal" and checkpoint.trusts_its_code and name not in own_code:
            name = next((n for n in ("AutoModelForCausalLM", "AutoModel") if n in own_code), name)
        settings = {"dtype": getattr(torch, dtype), "device_map": device_map(device)}
        model, report = _pretrained(name, checkpoint, **settings, output_loading_info=True)
        if missing := report["missing_keys"]:
            raise AnnotauditError(
                f"{checkpoint.source} lacks weights that a {kind} language model needs "
                f"({listed(sorted(missing), 3)}), so its scores would be random. Choose a language "
                "model, not a classifier or an embedding model, or set --model-kind."
            )
        _loaded[key] = model.eval()
        reuse_freed_memory()
    return _loaded[key]


def unload() -> None:
    if _loaded:
        _loaded.clear()
        gc.collect()
        free_memory()


def _also_reads_images(config: Any) -> bool:
    """Such a model is loaded whole, unless transformers offers its language model alone."""
    return (
        config.model_type in modeling_auto.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING_NAMES
        and config.model_type not in modeling_auto.MODEL_FOR_CAUSAL_LM_MAPPING_NAMES
    )


def _pretrained(auto_class: str, checkpoint: Checkpoint, **settings: Any) -> Any:
    logs = transformers.logging
    level, bars = logs.get_verbosity(), logs.is_progress_bar_enabled()
    logs.set_verbosity_error()
    # A download keeps the hub's own bar. This hides only the bar of weights being read.
    logs._tqdm_active = False
    try:
        return getattr(transformers, auto_class).from_pretrained(
            checkpoint.source,
            revision=checkpoint.revision,
            trust_remote_code=checkpoint.trusts_its_code,
            **settings,
        )
    except Exception as error:  # transformers raises a dozen kinds for a checkpoint that is wrong
        raise AnnotauditError(_explained(checkpoint, error)) from None
    finally:
        logs.set_verbosity(level)
        logs._tqdm_active = bars


def _explained(checkpoint: Checkpoint, error: Exception) -> str:
    if "trust_remote_code" in str(error):
        return (
            f"The model {checkpoint.source} comes with Python code of its own. Read that code, "
            "and if you trust it, add --trust-remote-code."
        )
    if is_out_of_memory(error):
        return (
            f"The model {checkpoint.source} does not fit in memory. "
            "Try --dtype bfloat16, another --device, or a server with --base-url."
        )
    if unknown := re.search(r"type `(.+?)` but Transformers does not recognize", str(error)):
        return (
            f"transformers {transformers.__version__} has no '{unknown[1]}' models, and "
            f"{checkpoint.source} is one. Try a newer one: pip install --upgrade transformers"
        )
    reason = str(error).strip().partition("\n")[0].rstrip(".")[:300]
    files = (frame.filename for frame in extract_tb(error.__traceback__))
    if "all_tied_weights_keys" in reason or any("transformers_modules" in file for file in files):
        return (
            f"The code that comes with {checkpoint.source} fails on transformers "
            f"{transformers.__version__} ({type(error).__name__}: {reason}). "
            "Serve the model with the version that it needs, and use --base-url."
        )
    return (
        f"Cannot load the model {checkpoint.source}: {reason}. It must be a causal, "
        "encoder-decoder or masked language model that transformers can read, or DiffusionGemma."
    )
