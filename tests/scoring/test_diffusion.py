"""DiffusionGemma, on a tiny random checkpoint, against the model's own forward pass."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest

pytest.importorskip("transformers.models.diffusion_gemma", reason="needs a recent transformers")

import annotaudit
from annotaudit import AnnotauditError, Study
from annotaudit.scoring.backends import open_scorer
from annotaudit.scoring.prompts import Template
from tests.scoring import tiny
from tests.scoring.at_once import at_once
from tests.scoring.test_local_scores import PROMPTS, assert_close, expected, scores
from tests.scoring.tiny import torch

AUTO = "AutoModelForImageTextToText"
WORDS = ("Yes", "never", *tiny.WORDS[2:])
THOUGHT = "<|channel>thought\n<channel|>"
TURNS = "<|start|>user\n{}<|end|>\n<|start|>assistant\n"
# Shorter than the sliding window, beside prompts that are longer.
MIXED = [*PROMPTS[:4], Template("{{ text }}?").render({"text": "good"})]


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return tiny.save_model(tmp_path_factory.mktemp("diffusion"), "diffusion_gemma", chat=tiny.CHAT)


@torch.no_grad()
def own_pass(name, text, given=""):
    """The model draws its own canvas, unless a reply's opening must be put on it."""
    model, words_of = tiny.load(name, AUTO)
    ids, opening = (words_of(each, add_special_tokens=False).input_ids for each in (text, given))
    torch.manual_seed(0)
    canvas = None
    if opening:
        canvas = torch.randint(len(words_of), (1, model.config.canvas_length))
        canvas[0, : len(opening)] = torch.tensor(opening)
    found = model(torch.tensor([ids]), decoder_input_ids=canvas, output_hidden_states=True)
    return found.logits[0, len(opening) :], found.hidden_states[-1][0, len(opening)]


def reference(name, prompt, words, *, form="<s>{}", given="", label=" {}"):
    logits, words_of = own_pass(name, form.format(prompt), given)[0], tiny.load(name, AUTO)[1]
    labels = [words_of(label.format(word), add_special_tokens=False).input_ids for word in words]
    return np.array([tiny._readouts(logits, tokens) for tokens in labels]).T


def test_scores_are_the_first_denoising_step_whatever_the_batch(model, notes):
    wanted = expected(reference, model, MIXED, WORDS)
    assert np.ptp(wanted[:, 0, 0]) > 0.1
    for options in ({}, {"batch_size": 2}, {"fast": False}):
        torch.seed()
        assert_close(scores(model, MIXED, WORDS, plain=True, **options), wanted)
    assert_close(scores(model, MIXED[::-1], WORDS[:2], plain=True), wanted[::-1, :, :2])
    assert "plain path" not in notes()


@pytest.mark.parametrize(
    ("options", "words", "shape"),
    [
        ({}, WORDS, {"form": TURNS, "given": THOUGHT, "label": "{}"}),
        ({}, ("No", "No opinion"), {"form": TURNS, "given": THOUGHT, "label": "{}<|end|>"}),
        ({"answer_prefix": "A:"}, WORDS, {"form": TURNS, "given": THOUGHT + "A:"}),
        ({"answer_prefix": "A:", "plain": True}, WORDS, {"given": " A:"}),
    ],
)
def test_a_reply_opens_on_the_canvas(model, options, words, shape):
    wanted = expected(reference, model, MIXED, words, **shape)
    assert_close(scores(model, MIXED, words, **options), wanted)


def test_a_thought_that_the_template_closes_is_not_repeated(tmp_path):
    chat = tiny.CHAT.replace("assistant\n", f"assistant\n{THOUGHT}")
    model = tiny.save_model(tmp_path, "diffusion_gemma", chat=chat)
    wanted = expected(reference, model, MIXED, WORDS, form=TURNS + THOUGHT, label="{}")
    assert_close(scores(model, MIXED, WORDS), wanted)


def test_the_encoder_reads_an_opening_that_the_canvas_has_no_room_for(tmp_path):
    model, words = tiny.save_model(tmp_path, "diffusion_gemma", canvas_length=2), ("Yes", "No")
    wanted = expected(reference, model, MIXED, words, form="<s>{} the food was", given=" good")
    assert_close(scores(model, MIXED, words, answer_prefix="the food was good"), wanted)
    with pytest.raises(AnnotauditError, match="canvas of 2 tokens is too short for 'Not sure at"):
        scores(model, MIXED, WORDS)


def test_the_hidden_state_is_the_one_that_predicts_the_answer(model):
    with open_scorer(Study(model=model)) as scorer:
        found = at_once(scorer, MIXED, WORDS, hidden=True).hidden
    assert_close(found, [own_pass(model, TURNS.format(p.text), THOUGHT)[1] for p in MIXED])


def test_a_long_item_leaves_the_canvas_room(model):
    long = Template(tiny.TEMPLATE).render({"text": "good " * 400})
    with open_scorer(Study(model=model)) as scorer:
        widths = []
        embedding = scorer.model.get_input_embeddings()
        hook = embedding.register_forward_pre_hook(lambda _, ids: widths.append(ids[0].shape[1]))
        assert at_once(scorer, [long], WORDS).shortened.all()
        hook.remove()
    assert max(widths) == 256 - 24


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"samples": 1}, "cannot take --samples"),
        ({"model_kind": "causal"}, "Leave out --model-kind"),
    ],
)
def test_what_cannot_work_is_refused(model, tmp_path, options, message):
    (prompt := tmp_path / "prompt.txt").write_text(tiny.TEMPLATE)
    items = pl.DataFrame({"text": tiny.texts(2)})
    with pytest.raises(AnnotauditError, match=message):
        annotaudit.score(items, model=model, prompt=prompt, labels=["Yes", "No"], **options)


def test_a_model_that_is_newer_than_transformers_is_explained(model, tmp_path):
    config = json.loads(Path(model, "config.json").read_text())
    (tmp_path / "config.json").write_text(json.dumps(config | {"model_type": "diffusion_next"}))
    with pytest.raises(AnnotauditError, match=r"no 'diffusion_next' models.*upgrade transformers"):
        scores(tmp_path)
