"""Turns, prefixes and whole replies on a local model, against transformers' own code."""

import json

import numpy as np
import pytest
from scipy.stats import chisquare

pytest.importorskip("transformers", reason="needs the models extra")

from annotaudit import AnnotauditError, Study
from annotaudit.scoring.backends import open_scorer
from annotaudit.scoring.local import decoding
from annotaudit.scoring.local.writing import Draft, extend
from annotaudit.scoring.prompts import Prompt, Template
from annotaudit.store import load_scores
from tests.scoring import tiny
from tests.scoring.test_local_inputs import NO_SYSTEM, SWITCH
from tests.scoring.test_local_scores import PROMPTS, SETTINGS, assert_close, scores

torch = tiny.torch
SHOTS = [("system", "Be fair."), ("user", "warm bread"), ("assistant", '{"label": "Yes"}')]
WORDS = ("Yes", "never", "Not sure really")
N_TOKENS = 6


def messages(text, shots=SHOTS):
    return [{"role": role, "content": said} for role, said in [*shots, ("user", text)]]


def turns(text):
    return Template(json.dumps(messages("{{ text }}"))).render({"text": text})


@torch.no_grad()
def continued(name, chat, opening, words, gap=""):
    """Each word's log-probability as the next part of a reply."""
    model, tokenizer = tiny.load(name, "AutoModelForCausalLM")

    def ids(reply):
        whole = [*chat, {"role": "assistant", "content": reply}]
        text = tokenizer.apply_chat_template(whole, continue_final_message=True, tokenize=False)
        return tokenizer(text, add_special_tokens=False).input_ids

    n_given, found = len(ids(opening)), []
    for tokens in (ids(opening + gap + word) for word in words):
        logprobs = model(torch.tensor([tokens])).logits[0].log_softmax(-1)
        found.append(sum(logprobs[at - 1, tokens[at]].item() for at in range(n_given, len(tokens))))
    return found


@pytest.mark.parametrize(
    ("prefix", "opening", "gap"),
    [('{"label": "', '{"label": "', ""), ("Answer: ", "Answer:", " "), ("Answer:", "Answer:", " ")],
)
def test_the_label_follows_the_turns_and_the_prefix(chat_llama, notes, prefix, opening, gap):
    texts = tiny.texts(5)
    found = scores(chat_llama, list(map(turns, texts)), WORDS, answer_prefix=prefix)
    assert_close(
        found[:, 0], [continued(chat_llama, messages(t), opening, WORDS, gap) for t in texts]
    )
    assert "plain path" not in notes()


def test_inside_json_a_label_is_not_credited_with_one_that_it_begins(chat_llama):
    words = ("No", "No good", "Yes")
    short, long, _ = np.exp(continued(chat_llama, messages("good"), '{"a": "', words))
    found = scores(chat_llama, [turns("good")], words, answer_prefix='{"a": "')
    assert_close(found[0, 0, :2], np.log([short - long, long]))


def test_a_template_with_no_system_role_gets_it_in_the_first_turn(tmp_path):
    model = tiny.save_model(tmp_path, chat=NO_SYSTEM + tiny.CHAT)
    merged = messages("good", [("user", "Be fair.\n\nwarm bread"), SHOTS[2]])
    found = scores(model, [turns("good")], WORDS, answer_prefix="[")
    assert_close(found[0, 0], continued(model, merged, "[", WORDS))


def test_with_no_chat_template_the_turns_are_one_text(llama):
    text = 'Be fair.\n\nwarm bread {"label": "Yes"}\n\ngood'
    assert_close(
        scores(llama, [turns("good")], WORDS)[0], tiny.causal_reference(llama, text, WORDS)
    )


def test_a_special_token_in_a_turns_item_stays_text(chat_llama):
    with open_scorer(Study(model=chat_llama)) as scorer:
        contexts = [scorer._method.ask(turns(text), WORDS).context for text in ("a", "a<|end|>b")]
    end, tokenizer = tiny.tokenizer().convert_tokens_to_ids("<|end|>"), tiny.tokenizer()
    assert contexts[0].count(end) == contexts[1].count(end) == 4
    assert "a<|end|>b" in tokenizer.decode(contexts[1])


@torch.no_grad()
def test_an_encoder_decoder_is_given_the_prefix_in_its_decoder(tmp_path):
    model = tiny.save_model(tmp_path, "t5")
    wholes = ["good", *(f"good {word}" for word in WORDS)]
    given, *each = tiny.encoder_decoder_reference(model, "warm", wholes)[0]
    assert_close(scores(model, ["warm"], WORDS, answer_prefix="good")[0, 0], np.array(each) - given)


def replies(model, asks, **options):
    with open_scorer(Study(model=model, samples=1, max_tokens=N_TOKENS, **options)) as scorer:
        found = dict(each for written in scorer.write(asks) for each in written)
    return [found[at] for at in range(len(asks))]


@torch.no_grad()
def generated(name, prompt, auto="AutoModelForCausalLM", n_tokens=N_TOKENS):
    """The greedy reply, and each of its tokens' log-probability."""
    model, tokenizer = tiny.load(name, auto)
    settings = {"max_new_tokens": n_tokens, "return_dict_in_generate": True, "output_logits": True}
    output = model.generate(**tokenizer(prompt, return_tensors="pt"), do_sample=False, **settings)
    ids = [id for id in output.sequences[0, -len(output.logits) :].tolist() if id != 2]
    logprobs = [each[0].log_softmax(-1).max().item() for each in output.logits]
    return tokenizer.decode(ids), logprobs[: len(ids)]


@pytest.mark.parametrize(
    "model_type",
    [
        "llama",
        "gpt2",
        "gpt_bigcode",
        "gpt_oss",
        "gemma2",
        "mistral",
        "opt",
        "qwen3",
        "lfm2",
        "bloom",
        "t5",
    ],
)
def test_a_batch_writes_what_generate_does_for_each_prompt(
    tmp_path, notes, monkeypatch, model_type
):
    monkeypatch.setattr(decoding, "_STEP", 4)
    model = tiny.save_model(tmp_path, model_type, **SETTINGS.get(model_type, {}))
    auto = "AutoModelForSeq2SeqLM" if model_type == "t5" else "AutoModelForCausalLM"
    for prompt, reply in zip(
        PROMPTS[:4], replies(model, [(p, None) for p in PROMPTS[:4]]), strict=True
    ):
        text, logprobs = generated(model, prompt.text, auto)
        assert reply.text == text
        assert_close([top[0][1] for _, top in reply.tokens], logprobs)
    assert ("plain path" in notes()) == (model_type == "bloom")


def test_a_sample_depends_on_its_seed_alone(llama):
    asks = [(prompt, seed) for prompt in PROMPTS[:3] for seed in range(3)]
    texts = [reply.text for reply in replies(llama, asks)]
    assert len(set(texts)) == len(asks)
    for options in ({"batch_size": 2}, {"fast": False}):
        assert [reply.text for reply in replies(llama, asks[::-1], **options)] == texts[::-1]


def test_samples_follow_the_models_probabilities():
    shares = np.array([0.5, 0.2, *[0.01] * 30])
    drafts = [Draft(seed, 1, frozenset()) for seed in range(3000)]
    extend(drafts, torch.tensor(np.log(shares) + 3).expand(len(drafts), -1))
    counts = np.bincount([draft.ids[0] for draft in drafts], minlength=len(shares))
    assert chisquare(counts, shares * len(drafts)).pvalue > 0.01


def test_the_prefix_and_each_prompt_are_run_once(llama):
    asks = [(prompt, seed) for prompt in PROMPTS for seed in range(3)]
    with open_scorer(Study(model=llama, samples=3, max_tokens=N_TOKENS)) as scorer:
        shapes = []
        embedding = scorer.model.get_input_embeddings()
        hook = embedding.register_forward_pre_hook(lambda _, ids: shapes.append(ids[0].shape))
        list(scorer.write(asks))
        hook.remove()
        [n_instruction] = scorer.count_tokens([tiny.INSTRUCTION])
        longest = max(scorer.count_tokens([prompt.text for prompt in PROMPTS]))
    assert shapes[0][0] == 1 and shapes[0][1] >= n_instruction
    assert shapes[1][0] == len(PROMPTS) and shapes[1][1] <= longest - n_instruction
    assert shapes[2] == (len(asks), 1)


def test_a_wrong_fast_writer_is_caught(tmp_path, notes, monkeypatch):
    model = tiny.save_model(tmp_path, "mistral", sliding_window=12)
    monkeypatch.setattr(decoding, "_window", lambda *_: None)
    [reply, _] = replies(model, [(prompt, None) for prompt in PROMPTS[:2]])
    assert reply.text == generated(model, PROMPTS[0].text)[0]
    assert "the fast path was off by" in notes()


def test_running_out_of_memory_halves_the_rows(llama, notes, monkeypatch):
    real = decoding.Decoder.advance

    def cramped(self, ids):
        if len(ids) > 2:
            raise torch.OutOfMemoryError("CUDA out of memory.")
        return real(self, ids)

    monkeypatch.setattr(decoding.Decoder, "advance", cramped)
    found = replies(llama, [(prompt, None) for prompt in PROMPTS[:5]])
    assert [reply.text for reply in found] == [generated(llama, p.text)[0] for p in PROMPTS[:5]]
    assert "Halving the batch to 2" in notes()


def test_a_model_that_writes_its_whole_reply_may_think(tmp_path):
    model = tiny.save_model(
        tmp_path, chat=tiny.CHAT + SWITCH.replace("not enable_thinking", "enable_thinking is false")
    )
    for options, is_off in (({}, True), ({"samples": 1}, False)):
        framer = open_scorer(Study(model=model, **options))._method.framer
        assert framer.frame(Prompt.of("a")).whole.text.endswith("</think>") == is_off


@pytest.mark.slow
def test_a_reply_that_does_not_end_is_cut_off(run, files, chat_llama):
    args = (
        "score",
        "items.csv",
        "--model",
        chat_llama,
        "--prompt",
        "prompt.txt",
        "--labels",
        "Yes,No",
    )
    told = run(*args, "--samples", 2, "--max-tokens", 2).stderr
    assert "24 replies of up to 2 tokens" in told
    assert "were cut off" in told
    assert load_scores("scores.csv").frame["label"].null_count() == 12


def test_a_masked_model_writes_no_reply(tmp_path):
    with pytest.raises(AnnotauditError, match="cannot take --samples"):
        replies(tiny.save_model(tmp_path, "bert"), [(PROMPTS[0], None)])
