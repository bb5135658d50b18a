"""Checkpoints as their publishers save them."""

import json
import re
import sys
import tomllib
from pathlib import Path

import pytest

pytest.importorskip("transformers", reason="needs the models extra")

from annotaudit import AnnotauditError, Study
from annotaudit.scoring.backends import open_scorer
from annotaudit.scoring.local import device, loading
from tests.scoring import tiny
from tests.scoring.test_local_replies import generated
from tests.scoring.test_local_scores import PROMPTS, assert_close, scores

torch, transformers = tiny.torch, tiny.transformers
TEXT = {"hidden_size": 32, "intermediate_size": 48, "num_hidden_layers": 2, "head_dim": 8}
TEXT |= {"num_attention_heads": 4, "num_key_value_heads": 2, "max_position_embeddings": 256}
TEXT |= {"bos_token_id": 0, "pad_token_id": 1, "eos_token_id": 2}
ROTATION = {
    "rope_parameters": {"rope_type": "default", "rope_theta": 1e4, "mrope_section": [2, 1, 1]}
}
VISION = {"depth": 1, "hidden_size": 16, "intermediate_size": 16, "num_heads": 2}
PARTS = {
    "mistral3": (
        {"model_type": "mistral"},
        {"model_type": "pixtral", "hidden_size": 16, "intermediate_size": 16, "head_dim": 8}
        | {"num_hidden_layers": 1, "num_attention_heads": 2},
    ),
    "qwen2_vl": (ROTATION, {"depth": 1, "embed_dim": 16, "hidden_size": 32, "num_heads": 2}),
    "qwen2_5_vl": (ROTATION, VISION | {"out_hidden_size": 32}),
    "qwen3_vl": (ROTATION, VISION | {"out_hidden_size": 32, "deepstack_visual_indexes": []}),
}


@pytest.mark.parametrize("model_type", PARTS)
def test_a_model_that_also_reads_images_scores_and_writes(tmp_path, model_type):
    tokenizer, (text, vision) = tiny.tokenizer(), PARTS[model_type]
    tokenizer.save_pretrained(tmp_path)
    text_config = TEXT | text | {"vocab_size": len(tokenizer)}
    config = transformers.AutoConfig.for_model(
        model_type, text_config=text_config, vision_config=vision
    )
    auto = "AutoModelForImageTextToText"
    tiny.save_with_random_weights(getattr(transformers, auto), config, tmp_path)
    wanted = [
        tiny.causal_reference(str(tmp_path), p.text, tiny.WORDS, auto=auto) for p in PROMPTS[:3]
    ]
    assert_close(scores(tmp_path, PROMPTS[:3]), wanted)
    with open_scorer(Study(model=tmp_path, samples=1, max_tokens=3)) as scorer:
        [[(_, reply)]] = scorer.write([(PROMPTS[0], None)])
    assert reply.text == generated(str(tmp_path), PROMPTS[0].text, auto, n_tokens=3)[0]


def test_the_dtype_may_stand_in_the_text_config_alone(monkeypatch):
    config = transformers.AutoConfig.for_model("qwen3_5", text_config={"dtype": "bfloat16"})
    assert config.dtype is None
    assert device.pick_dtype("mps", config) == "bfloat16"


def test_weights_go_straight_to_their_device(llama, monkeypatch):
    real, seen = transformers.AutoModelForCausalLM.from_pretrained, []

    def watched(source, **arguments):
        seen.append(arguments["device_map"])
        return real(source, **arguments)

    monkeypatch.setattr(transformers.AutoModelForCausalLM, "from_pretrained", watched)
    loading.unload()
    scores(llama, device="cpu")
    assert seen == ["cpu"]
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    assert [device.device_map(name) for name in ("cuda", "cuda:1")] == ["sequential", "cuda:1"]


@pytest.mark.slow
def test_an_fp8_checkpoint_loads(tmp_path):
    from safetensors.torch import load_file, save_file

    full, small = (Path(tiny.save_model(tmp_path / name)) for name in ("full", "fp8"))
    weights, rounded = load_file(full / "model.safetensors"), {}
    for name in [name for name in weights if name.endswith("proj.weight")]:
        rounded[name] = (weights[name] * 4).to(torch.float8_e4m3fn)
        rounded[f"{name}_scale_inv"] = torch.full([n // 16 for n in weights[name].shape], 0.25)
        weights[name] = rounded[name].float() / 4
    save_file(weights, full / "model.safetensors", {"format": "pt"})
    save_file(weights | rounded, small / "model.safetensors", {"format": "pt"})
    quantised = {"quantization_config": {"quant_method": "fp8", "weight_block_size": [16, 16]}}
    config = json.loads((small / "config.json").read_text())
    (small / "config.json").write_text(json.dumps(config | quantised))
    assert_close(scores(small), scores(full))


def test_own_code_for_an_older_transformers_is_explained(tmp_path, monkeypatch):
    folder = Path(tiny.save_model(tmp_path / "old"))
    monkeypatch.setattr("transformers.dynamic_module_utils.HF_MODULES_CACHE", str(tmp_path / "m"))
    monkeypatch.delitem(sys.modules, "transformers_modules", raising=False)
    (folder / "old.py").write_text(
        "import transformers\n"
        "from transformers.modeling_rope_utils import ROPE_INIT_FUNCTIONS\n"
        "class Config(transformers.LlamaConfig):\n    model_type = 'old'\n"
        "class Model(transformers.LlamaForCausalLM):\n    config_class = Config\n"
        "    def __init__(self, config):\n        ROPE_INIT_FUNCTIONS['default']\n"
    )
    own = {"AutoConfig": "old.Config", "AutoModelForCausalLM": "old.Model"}
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(config | {"model_type": "old", "auto_map": own}))
    with pytest.raises(AnnotauditError, match=r"fails on transformers 5.*KeyError: 'default'"):
        scores(folder, trust_remote_code=True)


def test_libraries_that_do_not_fit_together_are_not_called_missing(llama, monkeypatch):
    class Clash:
        def find_spec(self, name, *_):
            if name == "annotaudit.scoring.local.scorer":
                cause = ImportError("cannot import name 'X' from 'accelerate'")
                raise ModuleNotFoundError("Could not import module 'PreTrainedModel'") from cause

    monkeypatch.delitem(sys.modules, "annotaudit.scoring.local.scorer", raising=False)
    monkeypatch.setattr(sys, "meta_path", [Clash(), *sys.meta_path])
    with pytest.raises(AnnotauditError, match=r"installed, but fail to load .*from 'accelerate'"):
        scores(llama)


@pytest.mark.parametrize(
    ("name", "least"), [("torch", (2, 6)), ("resvg-py", (0, 3, 3)), ("accelerate", (1, 2))]
)
def test_no_version_that_is_known_to_fail_is_allowed(name, least):
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    required = " ".join(project["dependencies"] + project["optional-dependencies"]["models"])
    assert tuple(map(int, re.search(rf"\b{name}>=([\d.]+)", required)[1].split("."))) >= least
