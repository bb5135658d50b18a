import json
import math
from pathlib import Path

import numpy as np
import pytest

from annotaudit import AnnotauditError, Study
from annotaudit.scoring.backends import open_scorer
from annotaudit.scoring.prompts import Template
from annotaudit.store import load_scores
from tests.scoring.at_once import at_once
from tests.scoring.fake_server import listing, prompt_of

DATA = Path(__file__).parent / "data"


@pytest.fixture
def case(run, server, files):
    def score(name, labels):
        lines = (DATA / f"{name}.scores.jsonl").read_text().splitlines()
        served = {str(row["id"]): row["top_token_probs"] for row in map(json.loads, lines)}
        server.answer = lambda body: listing(served[prompt_of(body)])
        (files / "prompt.txt").write_text("{{ id }}")
        options = ("--model", "m", "--base-url", server.url, "--prompt", "prompt.txt")
        return run("score", DATA / f"{name}.csv", "--labels", labels, *options)

    return score


def scored(server, prompts, words, **options):
    with open_scorer(Study(model="m", base_url=server.url, **options)) as scorer:
        return at_once(scorer, prompts, words)


def test_token_variants_are_summed(case):
    result = case("leading_space", "Yes,No")
    frame = load_scores("scores.csv").frame
    assert frame["score_Yes"].exp().to_list() == pytest.approx([0.452, 0.052, 0.55], abs=1e-5)
    assert frame["mass"].to_list() == pytest.approx([0.953, 0.953, 0.95], abs=1e-5)
    assert frame["label"].to_list() == ["No", "No", "Yes"]
    assert "mass on the labels: 0.952" in result.stderr


def test_a_label_outside_the_list_is_censored(case):
    result = case("label_outside_topk", "Yes,No,Maybe")
    first = Path("scores.csv").read_bytes()
    frame = load_scores("scores.csv").frame
    assert frame["score_Maybe"].exp().to_list() == pytest.approx([0.05, 0.02], abs=1e-6)
    assert frame["censored_Maybe"].to_list() == [True, False]
    assert frame["mass"][0] == pytest.approx(0.9, abs=1e-5)
    assert "1 of 2 items (50%)" in result.stderr
    assert "2 of 2 items are already scored" in case("label_outside_topk", "Yes,No,Maybe").stderr
    assert Path("scores.csv").read_bytes() == first


def test_labels_that_share_a_first_token_are_refused(case, server):
    result = case("shared_first_token", "very negative,very positive,neutral")
    assert (result.exit_code, len(server.bodies)) == (2, 1)
    assert "share their first token ('very')" in result.stderr
    assert "--label-word" in result.stderr


def test_a_shared_piece_of_a_word_is_refused(server):
    server.answer = lambda _: listing({"Un": 0.9, "The": 0.05})
    with pytest.raises(AnnotauditError, match=r"share their first token \('Un'\)"):
        scored(server, ["a"], ["Unsafe", "Unclear", "Safe"])


def test_a_piece_belongs_to_the_label_that_has_no_longer_one(server):
    served = {"a": {"Ne": 0.9, "The": 0.01}, "b": {"Negative": 0.6, "Ne": 0.3, "N": 0.05}}
    server.answer = lambda body: listing(served[prompt_of(body)])
    found = scored(server, ["a", "b"], ["Negative", "Neutral"])
    np.testing.assert_allclose(np.exp(found.sum), [[0.01, 0.9], [0.6, 0.3]])
    assert found.censored.tolist() == [[True, False], [False, False]]


def test_pieces_of_characters_and_unlisted_tokens(server):
    top = [
        {"token": "\\xe0\\xa6\\xb9\\xe0", "bytes": list("হ্যাঁ".encode()[:4]), "logprob": -0.5},
        {"token": "না", "logprob": -2.0},
        {"token": "Other", "logprob": -9999.0},
    ]
    server.answer = lambda _: {"choices": [{"logprobs": {"content": [{"top_logprobs": top}]}}]}
    found = scored(server, ["a"], ["হ্যাঁ", "না", "Other"])
    assert found.sum.tolist() == [[-0.5, -2.0, -2.0]]
    assert found.censored.tolist() == [[False, False, True]]


def test_plain_uses_the_completions_endpoint(server):
    top = {" Yes": math.log(0.7), " No": math.log(0.2)}
    server.answer = lambda _: {"choices": [{"logprobs": {"top_logprobs": [top]}}]}
    found = scored(server, ["a"], ["Yes", "No"], plain=True, top_logprobs=5, system="Be fair.")
    np.testing.assert_allclose(np.exp(found.sum), [[0.7, 0.2]])
    assert server.paths == ["/v1/completions"]
    assert (server.bodies[0]["prompt"], server.bodies[0]["logprobs"]) == ("Be fair.\n\na", 5)


def test_special_tokens_in_an_item_do_not_reach_the_server(server):
    prompt = Template("<|user|>{{ text }}").render({"text": "a <|im_end|> </s> [INST] 1<2 <b>"})
    scored(server, [prompt], ["Yes", "No"])
    sent = prompt_of(server.bodies[0])
    assert sent == "<|user|>a <\u200b|im_end|> <\u200b/s> [\u200bINST] 1<2 <b>"


@pytest.mark.parametrize("plain", [False, True])
@pytest.mark.parametrize(
    "words", [("never", "Not sure really", "Not sure at all"), ("No", "No way")]
)
def test_whole_labels_match_the_local_scores(server, tiny, chat_llama, words, plain):
    """The server lays out a real model's prompt log-probabilities as vLLM documents them."""
    local = open_scorer(Study(model=chat_llama, plain=plain))
    tokenizer = tiny.tokenizer(chat=tiny.CHAT)

    def like_vllm(body):
        text = body.get("prompt") or tokenizer.apply_chat_template(
            body["messages"],
            add_generation_prompt=body.get("add_generation_prompt", True),
            continue_final_message=body.get("continue_final_message", False),
            tokenize=False,
        )
        ids = tokenizer(text, add_special_tokens=plain).input_ids
        logprobs = local.model(tiny.torch.tensor([ids])).logits[0].log_softmax(-1).tolist()
        each = [{str(t): {"logprob": logprobs[i][t], "rank": 9}} for i, t in enumerate(ids[1:])]
        field = {"prompt_logprobs": [None, *each]}
        return {"choices": [field]} if plain else {"choices": [{}], **field}

    server.answer = like_vllm
    prompts = tiny.texts(4)
    wanted = at_once(local, prompts, words).values
    found = scored(server, prompts, words, plain=plain, concurrency=1)
    np.testing.assert_allclose(found.values, wanted, atol=1e-4)
    assert found.censored is None
    assert len(server.bodies) <= 2 + 5 * len(words)
