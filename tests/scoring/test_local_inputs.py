"""What a local model is given, and what is refused."""

import json
from pathlib import Path

import pytest

pytest.importorskip("transformers", reason="needs the models extra")

from annotaudit import AnnotauditError, Study
from annotaudit.scoring.backends import open_scorer
from annotaudit.scoring.local import device, loading
from annotaudit.scoring.local.form import form_of
from annotaudit.scoring.local.tokens import Encoder
from annotaudit.scoring.prompts import Template
from tests.scoring import tiny
from tests.scoring.at_once import at_once


def test_special_tokens_are_special_in_the_template_and_text_in_the_item():
    tokenizer = tiny.tokenizer()
    prompt = Template("{{ text }}<|end|>{{ text | lower }}").render({"text": "<|end|>"})
    tokens = Encoder(tokenizer).prompt(prompt)
    assert tokens.count(tokenizer.convert_tokens_to_ids("<|end|>")) == 1
    assert tokenizer.decode(tokens) == prompt.text


NO_SYSTEM = "{% if messages[0].role == 'system' %}{{ raise_exception('no') }}{% endif %}"
SWITCH = "{% if add_generation_prompt and not enable_thinking %}<think></think>{% endif %}"
ASKED = "<|start|>user\n{prompt}<|end|>\n<|start|>assistant\n"


@pytest.mark.parametrize(
    ("chat", "system", "wanted"),
    [
        (None, "Be fair.", "Be fair.\n\n{prompt} "),
        (tiny.CHAT, "Be fair.", f"<|start|>system\nBe fair.<|end|>\n{ASKED}"),
        (NO_SYSTEM + tiny.CHAT, "Be fair.", ASKED.replace("{", "Be fair.\n\n{")),
        (tiny.CHAT + SWITCH, None, f"{ASKED}<think></think>"),
        (tiny.CHAT + "<think>", None, f"{ASKED}<think>\n</think>\n\n"),
        ("{{ strftime_now('%Y') }}" + tiny.CHAT, None, f"2025{ASKED}"),
        (
            "{% for m in messages %}{{ ' ' + m.content if loop.index > 1 "
            "else '[INST] ' + m.content | trim + ' [/INST]' }}{% endfor %}",
            None,
            "[INST] {prompt} [/INST] ",
        ),
    ],
)
def test_the_form_of_the_prompt(chat, system, wanted):
    assert str(form_of(tiny.tokenizer(chat=chat), system, plain=False)) == wanted + "{label}"


def test_remote_code_runs_only_when_trusted(tmp_path, monkeypatch):
    folder = Path(tiny.save_model(tmp_path / "custom"))
    marker = tmp_path / "ran"
    monkeypatch.setattr("transformers.dynamic_module_utils.HF_MODULES_CACHE", str(tmp_path / "m"))
    (folder / "own.py").write_text(
        "import pathlib, transformers\n"
        f"pathlib.Path({str(marker)!r}).touch()\n"
        "class Config(transformers.LlamaConfig):\n    model_type = 'own'\n"
        "class Model(transformers.LlamaForCausalLM):\n    config_class = Config\n"
    )
    own = {"AutoConfig": "own.Config", "AutoModelForCausalLM": "own.Model"}
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(config | {"model_type": "own", "auto_map": own}))
    with pytest.raises(AnnotauditError, match="--trust-remote-code"):
        open_scorer(Study(model=folder))
    assert not marker.exists()
    with open_scorer(Study(model=folder, trust_remote_code=True)) as scorer:
        assert at_once(scorer, ["good"], ["Yes", "No"]).sum.max() < 0
    assert marker.exists()


@pytest.mark.slow
def test_a_classifier_is_not_scored_with_a_random_head(tmp_path):
    folder = tiny.save_model(tmp_path, "bert")
    tiny.transformers.AutoModelForSequenceClassification.from_pretrained(folder).save_pretrained(
        folder
    )
    with pytest.raises(AnnotauditError, match="scores would be random"):
        at_once(open_scorer(Study(model=folder)), ["good"], ["Yes", "No"])


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        ("config.json", "no config.json"),
        ("model.safetensors", "Cannot load"),
        ("tok*", "tokenizer"),
    ],
)
def test_an_incomplete_folder_is_explained(tmp_path, damage, message):
    for file in Path(tiny.save_model(tmp_path, "gpt2")).glob(damage):
        file.unlink()
    with pytest.raises(AnnotauditError, match=message):
        at_once(open_scorer(Study(model=tmp_path)), ["good"], ["Yes", "No"])


@pytest.mark.slow
def test_new_weights_in_a_folder_are_a_new_model(tmp_path):
    seen = []
    for seed in (0, 1, 0):
        with open_scorer(Study(model=tiny.save_model(tmp_path, seed=seed))) as scorer:
            seen.append((scorer.identity, at_once(scorer, ["good"], ["Yes", "No"]).sum.tolist()))
    assert seen[0] == seen[2]
    assert seen[0][0] != seen[1][0]
    assert seen[0][1] != seen[1][1]
    assert seen[0][0].model == tmp_path.name


@pytest.mark.slow
def test_scorers_share_one_load_until_it_is_released(llama):
    first = open_scorer(Study(model=llama)).model
    assert open_scorer(Study(model=llama, system="Be fair.")).model is first
    loading.unload()
    assert open_scorer(Study(model=llama)).model is not first


def test_the_device_and_dtype_suit_each_other(llama, monkeypatch):
    with pytest.raises(AnnotauditError, match="'cuda:99' is not available"):
        open_scorer(Study(model=llama, device="cuda:99"))
    half, full = (tiny.transformers.LlamaConfig(dtype=dtype) for dtype in ("bfloat16", "float32"))
    monkeypatch.setattr(tiny.torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(tiny.torch.cuda, "is_bf16_supported", lambda **_: True)
    assert device.pick_device(None) == "cuda"
    picked = [device.pick_dtype(*pair) for pair in [("cuda", half), ("cuda", full), ("cpu", half)]]
    assert picked == ["bfloat16", "float32", "float32"]
