"""The fast path against a reference that runs one whole pass per item and label."""

import numpy as np
import pytest

pytest.importorskip("transformers", reason="needs the models extra")

from annotaudit import AnnotauditError, Study
from annotaudit.scoring.backends import open_scorer
from annotaudit.scoring.local import device, packed
from annotaudit.scoring.local.causal import Causal
from annotaudit.scoring.local.forked import HYBRIDS
from annotaudit.scoring.prompts import Template
from tests.scoring import tiny
from tests.scoring.at_once import at_once
from tests.scoring.tiny import WORDS

PROMPTS = [Template(tiny.TEMPLATE).render({"text": text}) for text in tiny.texts(9)]
WINDOW = {"sliding_window": 12}
MIXED = WINDOW | {"layer_types": ["sliding_attention", "full_attention"]}
CONVOLUTION = {"layer_types": ["conv", "full_attention"]}
LINEAR = {
    "layer_types": ["linear_attention", "full_attention"],
    **{f"linear_{part}_head_dim": 8 for part in ("key", "value")},
    **{f"linear_num_{part}_heads": 2 for part in ("key", "value")},
}
MAMBA = {"mamba_n_heads": 4, "mamba_d_state": 8, "mamba_chunk_size": 16}
SETTINGS = {
    **dict.fromkeys(["mistral", "mixtral", "phi3", "starcoder2"], WINDOW),
    **dict.fromkeys(["cohere2", "gemma2", "gemma3_text", "gpt_oss", "olmo3"], MIXED),
    **dict.fromkeys(["qwen2", "qwen3", "smollm3"], MIXED | {"use_sliding_window": True}),
    "qwen3_moe": WINDOW | {"use_sliding_window": True},
    "gpt_bigcode": {"num_key_value_heads": 1},
    **dict.fromkeys(["lfm2", "lfm2_moe"], CONVOLUTION),
    **dict.fromkeys(["qwen3_5_text", "qwen3_next"], LINEAR),
    "granitemoehybrid": MAMBA | {"layer_types": ["mamba", "attention"]},
    "falcon_h1": MAMBA | {"mamba_d_ssm": 64},
}


def scores(model, prompts=PROMPTS, words=WORDS, **options):
    with open_scorer(Study(model=model, **options)) as scorer:
        return at_once(scorer, prompts, words).values


def expected(reference, model, prompts=PROMPTS, words=WORDS, **options):
    return np.array([reference(model, prompt.text, words, **options) for prompt in prompts])


def assert_close(found, wanted):
    np.testing.assert_allclose(found, wanted, atol=1e-4, rtol=0)


@pytest.mark.parametrize("model_type", sorted(packed.KNOWN_TO_HOLD | HYBRIDS))
def test_the_fast_path_holds_on_every_listed_architecture(tmp_path, notes, model_type):
    model = tiny.save_model(tmp_path, model_type, **SETTINGS.get(model_type, {}))
    assert_close(scores(model), expected(tiny.causal_reference, model))
    assert "plain path" not in notes()


@pytest.mark.parametrize(
    ("model_type", "settings"),
    [("mamba", {}), ("bloom", {})],
)
def test_other_architectures_fall_back_and_say_so(tmp_path, notes, model_type, settings):
    model = tiny.save_model(tmp_path, model_type, **settings)
    assert_close(scores(model), expected(tiny.causal_reference, model))
    assert f"not known to hold for '{model_type}'" in notes()


@pytest.mark.parametrize(
    ("model_type", "reference"),
    [
        ("llama", tiny.causal_reference),
        ("t5", tiny.encoder_decoder_reference),
        ("bart", tiny.encoder_decoder_reference),
        ("roberta", tiny.masked_reference),
        ("bert", tiny.masked_reference),
    ],
)
@pytest.mark.slow
def test_batch_size_and_order_do_not_matter(tmp_path, notes, model_type, reference):
    model = tiny.save_model(tmp_path, model_type)
    words = ("Yes", "never", *WORDS[2:])
    wanted = expected(reference, model, words=words)
    for options in ({}, {"batch_size": 1}, {"batch_size": 4}, {"fast": False}):
        assert_close(scores(model, words=words, **options), wanted)
    assert_close(scores(model, PROMPTS[::-1], words[::-1]), wanted[::-1, :, ::-1])
    assert "plain path" not in notes()


def test_a_silently_wrong_fast_path_is_caught_on_the_longest_input(tmp_path, notes, monkeypatch):
    model = tiny.save_model(tmp_path, "mistral", sliding_window=60)
    short = sorted(PROMPTS, key=lambda prompt: len(prompt.text))[:2]
    with open_scorer(Study(model=model)) as scorer:
        monkeypatch.setattr(scorer._config, "sliding_window", None)  # our masks forget the window
        at_once(scorer, short, WORDS)
        assert "plain path" not in notes()
        found = at_once(scorer, PROMPTS, WORDS).values
    assert "the fast path was off by" in notes()
    assert_close(found, expected(tiny.causal_reference, model))


def _as_one_text(rows):
    width = max(len(row.tokens) for row in rows)
    return np.tile(np.tri(width, dtype=bool), (len(rows), 1, 1))


def _with_stale_keys(self, model, prefix, n_kept, extend=packed.PackedPass._extend):
    extend(self, model, prefix, n_kept)
    self._layers = [(keys.roll(1, 2), values) for keys, values in self._layers]


@pytest.mark.parametrize(
    ("fault", "n_instructions"),
    [
        ((packed, "visibility", _as_one_text), 0),
        ((packed, "visibility", _as_one_text), 1),
        ((packed.PackedPass, "_extend", _with_stale_keys), 0),
        ((packed.PackedPass, "_extend", _with_stale_keys), 1),
    ],
)
def test_items_that_see_each_other_and_a_wrong_prefix_are_caught(
    llama, notes, monkeypatch, fault, n_instructions
):
    template = Template(tiny.INSTRUCTION * n_instructions + "Review: {{ text }}\nAnswer:")
    prompts = [template.render({"text": text[-n:]}) for n, text in enumerate(tiny.texts(4), 20)]
    monkeypatch.setattr(*fault)
    found = scores(llama, prompts, WORDS[:2])
    assert "the fast path was off by" in notes()
    assert_close(found, expected(tiny.causal_reference, llama, prompts, WORDS[:2]))


def test_the_self_check_does_not_run_the_prefix_again(llama):
    prompts = [Template(tiny.TEMPLATE).render({"text": text}) for text in ("good", "was cold")]
    with open_scorer(Study(model=llama)) as scorer:
        n_run = []
        embedding = scorer.model.get_input_embeddings()
        hook = embedding.register_forward_pre_hook(lambda _, ids: n_run.append(ids[0].numel()))
        at_once(scorer, prompts, WORDS[:2])
        hook.remove()
        [n_instruction] = scorer.count_tokens([tiny.INSTRUCTION])
    assert sum(n > n_instruction for n in n_run) == 1


def test_onednn_gives_the_same_scores(llama, notes, monkeypatch):
    monkeypatch.setattr(device, "_onednn_is_faster", lambda: True)
    assert_close(scores(llama), expected(tiny.causal_reference, llama))
    assert "plain path" not in notes()


def test_a_crashing_fast_path_falls_back(tmp_path, notes, monkeypatch):
    model = tiny.save_model(tmp_path, "bloom")
    monkeypatch.setattr(packed, "KNOWN_TO_HOLD", {"bloom"})
    assert_close(scores(model), expected(tiny.causal_reference, model))
    assert "Falling back" in notes()


def test_running_out_of_memory_halves_the_batch(llama, notes, monkeypatch):
    real, sizes = Causal.fast, []

    def cramped(self, model, questions, n_shared):
        sizes.append(len(questions))
        if len(questions) > 2:
            raise tiny.torch.OutOfMemoryError("CUDA out of memory.")
        return real(self, model, questions, n_shared)

    monkeypatch.setattr(Causal, "fast", cramped)
    assert_close(scores(llama), expected(tiny.causal_reference, llama))
    assert sizes[:3] == [9, 4, 2]
    assert "Halving the batch" in notes()


def test_each_shared_prefix_is_run_once(llama):
    templates = [Template(f"{start} {tiny.TEMPLATE}") for start in ("warm", "cold bread")]
    prompts = [t.render({"text": text}) for text in tiny.texts(20) for t in templates]
    with open_scorer(Study(model=llama)) as scorer:
        n_run = []
        embedding = scorer.model.get_input_embeddings()
        hook = embedding.register_forward_pre_hook(lambda _, ids: n_run.append(ids[0].numel()))
        found = at_once(scorer, prompts * 2, WORDS[:2]).values
        hook.remove()
        n_whole = sum(scorer.count_tokens([prompt.text for prompt in prompts]))
        [n_instruction] = scorer.count_tokens([tiny.INSTRUCTION])
    assert sum(n_run) < n_whole - 20 * n_instruction
    assert_close(found, expected(tiny.causal_reference, llama, prompts * 2, WORDS[:2]))


def test_a_long_prefix_is_run_in_steps_and_a_long_item_alone(tmp_path, notes, monkeypatch):
    monkeypatch.setattr(packed, "_PREFIX_STEP", 7)
    monkeypatch.setattr("annotaudit.scoring.local.scorer._WIDEST_FAST", 30)
    model = tiny.save_model(tmp_path, "gemma2", **MIXED)
    assert_close(scores(model), expected(tiny.causal_reference, model))
    assert "plain path" not in notes()


def test_a_chat_template_is_used_unless_plain(chat_llama):
    words = ("Yes", "never", *WORDS[2:])
    wanted = expected(tiny.causal_reference, chat_llama, words=words, chat=True)
    assert_close(scores(chat_llama, words=words), wanted)
    assert_close(scores(chat_llama, plain=True), expected(tiny.causal_reference, chat_llama))


@pytest.mark.parametrize(("plain", "end"), [(False, "<|end|>"), (True, "\n")])
def test_a_label_that_begins_another_must_also_end(chat_llama, plain, end):
    words = ("No", "No opinion", "Yes")
    wanted = expected(tiny.causal_reference, chat_llama, words=words, chat=not plain, end=end)
    assert_close(scores(chat_llama, words=words, plain=plain), wanted)


def test_a_mask_in_the_template_is_the_answer_slot(tmp_path):
    model = tiny.save_model(tmp_path, "roberta")
    prompt = Template("{{ text }} It was <mask>. Really").render({"text": "warm bread."})
    wanted = tiny.masked_reference(model, "warm bread. It was", WORDS, after=". Really")
    assert_close(scores(model, [prompt])[0], wanted)


def test_the_hidden_state_is_the_one_that_predicts_the_answer(llama):
    with open_scorer(Study(model=llama)) as scorer:
        hidden = at_once(scorer, PROMPTS, WORDS, hidden=True).hidden
        for prompt, found in zip(PROMPTS, hidden, strict=True):
            ids = tiny.tokenizer()(prompt.text, return_tensors="pt").input_ids
            assert_close(found, scorer.model.model(ids).last_hidden_state[0, -1].detach())


@pytest.mark.parametrize("model_type", ["gpt2", "bart", "roberta"])
def test_a_long_item_is_shortened_and_the_answer_slot_kept(tmp_path, model_type):
    model = tiny.save_model(tmp_path, model_type)
    long, longer = (Template(tiny.TEMPLATE).render({"text": "good " * n}) for n in (400, 9000))
    with open_scorer(Study(model=model)) as scorer:
        found = at_once(scorer, [long, longer, PROMPTS[0]], WORDS)
        other_slot = at_once(scorer, [long + " Well?"], WORDS)
        with pytest.raises(AnnotauditError, match="Shorten the instruction"):
            at_once(scorer, [Template("good " * 400 + "{{ text }}").render({"text": "ok"})], WORDS)
    assert found.shortened.tolist() == [True, True, False]
    assert_close(found.values[0], found.values[1])
    assert np.abs(other_slot.sum[0] - found.sum[0]).max() > 1e-3


@pytest.mark.slow
def test_half_precision_stays_on_the_fast_path(llama, notes):
    gap = np.abs(scores(llama, dtype="bfloat16") - scores(llama))[:, 1].max()
    assert 0 < gap < 0.5
    assert "plain path" not in notes()
