"""Against a real Ollama, in a network namespace that has only loopback."""

import json
import shutil
import subprocess
import sys

import numpy as np
import polars as pl
import pytest

import annotaudit
from annotaudit.store import load_scores
from tests.scoring import ollama
from tests.scoring.isolated import isolated
from tests.scoring.test_llama_cpp import INSTRUCTION, MODEL, TEXTS, WORDS

pytestmark = [pytest.mark.model, pytest.mark.slow]

# Without one, the model's own template adds a system prompt, and Ollama's does not.
SYSTEM = "You label reviews."
CHINESE = ["积极", "消极"]
SHOTS = [("很好吃", "积极"), ("太难吃", "消极"), ("服务好", "积极"), ("太慢了", "消极")]
ITEMS = {
    "english.csv": TEXTS,
    "chinese.csv": ["很难吃", "服务好", "很好吃", "太慢了"],
    "long.csv": ["Fine.", "Good. " * 400],
}
RUNS = {
    "english": ("english.csv", "english.txt", WORDS),
    "chinese": ("chinese.csv", "chinese.json", CHINESE),
    "sampled": ("chinese.csv", "chinese.json", CHINESE, "--samples", "1", "--max-tokens", "12"),
    "long": ("long.csv", "english.txt", WORDS),
    "plain": ("english.csv", "english.txt", WORDS, "--plain"),
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    if not shutil.which("ollama"):
        pytest.skip("ollama is not on PATH; .ci/install-ollama installs it")
    pytest.importorskip("transformers", reason="needs the models extra")
    folder = tmp_path_factory.mktemp("ollama")
    for name, texts in ITEMS.items():
        pl.DataFrame({"text": texts}).write_csv(folder / name)
    (folder / "english.txt").write_text(
        INSTRUCTION + "What is the sentiment? Answer with one word."
    )
    turns = [turn for shot in SHOTS for turn in zip(("user", "assistant"), shot, strict=True)]
    messages = [{"role": r, "content": c} for r, c in [*turns, ("user", "{{ text }}")]]
    (folder / "chinese.json").write_text(json.dumps(messages))
    return folder


@pytest.fixture(scope="module")
def told(folder):
    """By run, the exit code and the messages. The scores are in NAME-scores.csv."""
    from huggingface_hub import snapshot_download

    wrapper = isolated(sys.executable, "-P", ollama.__file__, folder / "model")
    files = ["config.json", "model.safetensors", "*token*.json"]
    shutil.copytree(snapshot_download(MODEL, allow_patterns=files), folder / "model")
    server = ["--model", ollama.NAME, "--base-url", ollama.URL, "--timeout", "300"]
    server += ["--system", SYSTEM]
    commands = {
        name: [
            *("score", items, "--text", "text", "--prompt", prompt, "--labels", ",".join(labels)),
            *(*server, *more, "-o", f"{name}-scores.csv"),
        ]
        for name, (items, prompt, labels, *more) in RUNS.items()
    }
    done = subprocess.run([*wrapper, json.dumps(commands)], cwd=folder, capture_output=True)
    for weights in ("model", "models"):
        shutil.rmtree(folder / weights, ignore_errors=True)
    assert done.returncode == 0, (done.stderr, (folder / "ollama.log").read_text()[-3000:])
    return json.loads(done.stdout)


def served(folder, told, name):
    assert told[name][0] == 0, told[name][1]
    return load_scores(folder / f"{name}-scores.csv").frame


def local(folder, name, **options):
    items, prompt, labels = RUNS[name]
    options |= {"prompt": str(folder / prompt), "labels": labels, "text": "text", "device": "cpu"}
    return annotaudit.score(folder / items, model=MODEL, system=SYSTEM, **options)


def test_first_token_scores_match_the_local_ones(folder, told):
    found, wanted = served(folder, told, "english"), local(folder, "english", readout="first")
    assert found["label"].equals(wanted["label"])
    np.testing.assert_allclose(*(f.select("^score_.*$") for f in (found, wanted)), atol=0.3)


def test_labels_spelt_in_parts_of_characters_are_scored(folder, told):
    found, wanted = served(folder, told, "chinese"), local(folder, "chinese")
    # Where the model writes another word, there is no label.
    assert (found["label"] == wanted["label"]).all()
    assert set(found["label"].drop_nulls()) == set(CHINESE)
    for label in CHINESE:
        gaps, is_bound = (
            found[f"score_{label}"] - wanted[f"score_{label}"],
            found[f"censored_{label}"],
        )
        assert (gaps.filter(~is_bound).abs() < 0.3).all() and (gaps > -0.3).all()


def test_whole_replies_in_chinese_give_the_same_labels(folder, told):
    assert served(folder, told, "sampled")["label"].equals(served(folder, told, "chinese")["label"])


def test_an_item_that_it_would_cut_in_silence_is_shortened(folder, told):
    assert served(folder, told, "long")["shortened"].to_list() == [False, True]


def test_its_completions_have_no_log_probabilities(told):
    assert told["plain"][0] == 2
    assert "without --plain" in told["plain"][1]
