"""`--samples`: whole replies, read as stored answers are."""

import json
import math
import random
from collections import Counter

import numpy as np
import polars as pl
import pytest

import annotaudit
from annotaudit.store import load_scores
from benchmarks.scoring_samples import planted_verdict
from tests.scoring import servers
from tests.scoring.fake_server import Status, p_yes
from tests.scoring.servers import completion, labels_for, question
from tests.scoring.test_interruptions import start, wait_for


@pytest.fixture
def args(files, server):
    return [
        *("score", "items.csv", "--prompt", "prompt.txt", "--labels", "Yes,No"),
        *("--model", "m", "--base-url", server.url),
    ]


def says(text, finish_reason="stop"):
    return {"choices": [{"message": {"content": text}, "finish_reason": finish_reason}]}


def reasons_first(body):
    """It names both labels as it reasons, and is sure of those mentions."""
    thought = [*["Hm", ","] * 12, " Yes", " or", " No", "?", "\n", "Answer", ":"]
    answer = {f" {word}": p for word, p in labels_for(body).items()}
    return completion(body, [*({token: 0.9} for token in thought), answer])


def frame():
    return load_scores("scores.csv").frame


def test_one_sample_is_greedy_and_scored_at_its_answer(run, args, server):
    server.answer = reasons_first
    told = run(*args, "--samples", 1, "--max-tokens", 100).stderr
    assert "12 requests, about 72 input tokens and at most 1,200 output tokens" in told
    wanted = [p_yes(f"Good? review number {i}") for i in range(12)]
    assert frame()["score_Yes"].exp().to_list() == pytest.approx(wanted, abs=1e-5)
    assert all(
        raw.endswith(f"\nAnswer: {label}") for raw, label in frame()["raw", "label"].iter_rows()
    )
    assert {(body["temperature"], body["max_tokens"]) for body in server.bodies} == {(0, 100)}
    assert not any(
        body.keys() & {"n", "reasoning_effort", "chat_template_kwargs"} for body in server.bodies
    )


def test_the_tokens_of_a_separate_thought_are_not_the_answers(run, args, server):
    def thinks(body):
        reply = completion(
            body,
            [
                {"Answer": 1},
                {":": 1},
                {" No": 1},
                {" Hm. ": 1},
                {'{"a": "': 1},
                labels_for(body),
                {'"}': 1},
            ],
        )
        message = reply["choices"][0]["message"]
        message["reasoning"], _, message["content"] = message["content"].partition("Hm. ")
        return reply

    server.answer = thinks
    run(*args, "--samples", 1, "--answer-field", "a")
    assert math.exp(frame()["score_Yes"][0]) == pytest.approx(p_yes("Good? review number 0"), 1e-5)


@pytest.mark.parametrize("share", [0.3, 0.6])
def test_a_labels_first_piece_counts_for_it(run, args, server, share):
    first = {"Ne": share, "Negative": 0.9 - share, "Positive": 0.05}
    server.answer = lambda body: completion(body, [first, {"utral" if share > 0.5 else ".": 1}])
    run(*args, "--samples", 1, "--labels", "Neutral,Negative,Positive")
    assert np.exp(frame().row(0)[2:5]) == pytest.approx(list(first.values()), abs=1e-5)


def test_without_log_probabilities_the_shares_are_the_scores(run, args, server):
    server.answer = lambda body: says(random.Random(body["seed"]).choice(["Yes", "No", "No", "Eh"]))
    told = run(*args, "--samples", 5).stderr
    assert "60 requests" in told
    assert len({body["seed"] for body in server.bodies}) == 60
    for row in frame().iter_rows(named=True):
        n = Counter(json.loads(row["raw"]))
        n_read = 5 - n["Eh"]
        assert row["mass"] == pytest.approx(n_read / 5, abs=1e-5)
        wanted = (n["Yes"] + 0.25) / (n_read + 0.5) * n_read / 5
        assert math.exp(row["score_Yes"]) == pytest.approx(wanted, abs=1e-5)
    assert "of 60 replies could not be read" in told


def test_a_seed_of_the_users_still_gives_each_sample_its_own(run, args, server):
    server.answer = lambda _: says("Yes")
    run(*args, "--samples", 3, "--extra-body", '{"seed": 1, "temperature": 0.7}')
    assert len({body["seed"] for body in server.bodies}) == 36
    assert {body["temperature"] for body in server.bodies} == {0.7}


def test_a_reply_that_was_cut_off_is_no_label(run, args, server):
    server.answer = lambda body: says("Yes", "length" if question(body)[-1] == "3" else "stop")
    assert "1 of 12 replies were cut off" in run(*args, "--samples", 1).stderr
    assert frame()["raw", "label"].row(3) == ("Yes [cut off]", None)


def test_another_reading_or_more_samples_pay_only_for_what_is_new(run, args, server):
    server.answer = lambda _: says("No doubt about it => Yes <=")
    run(*args, "--samples", 2)
    assert "Yes" not in set(frame()["label"])
    pattern = ("--answer-pattern", r"=> (\w+)")
    assert "only read again" in run(*args, "--samples", 2, *pattern).stderr
    assert (set(frame()["label"]), len(server.bodies)) == ({"Yes"}, 24)
    assert "12 requests" in run(*args, "--samples", 3, *pattern, "--dry-run").stderr
    run(*args, "--samples", 3, *pattern)
    assert len(server.bodies) == 36


def test_label_words_and_aliases_are_read(run, args, server):
    server.answer = lambda body: says("Yes" if question(body)[-1] == "0" else "nah")
    words = ("--label-word", "toxic=Yes", "--label-word", "fine=No", "--alias", "nah=fine")
    run(*args, "--samples", 1, "--labels", "toxic,fine", *words)
    assert frame()["label"][:2].to_list() == ["toxic", "fine"]


def test_the_tasks_of_one_reply_pay_for_it_once(server, files):
    reply = '{"spam": "Yes", "rude": "No"}'
    server.answer = lambda _: says(reply)
    data = pl.DataFrame(
        {"id": ["a", "b"] * 2, "text": ["one", "two"] * 2, "gold": ["Yes", "No"] * 2}
    )
    data = data.with_columns(task=pl.Series(["spam", "spam", "rude", "rude"]), gpt=pl.lit(reply))
    options = {"model": "gpt", "base_url": server.url, "prompt": "prompt.txt", "samples": 2}
    options |= {
        "task": "task",
        "llm": "gpt",
        "gold": "gold",
        "text": "text",
        "answer_field": "{task}",
    }
    result = annotaudit.audit(data, output="out", examples=False, **options)
    assert [task.recoveries[0].stored_match.value for task in result.tasks] == [1, 1]
    assert len(server.bodies) == 4
    # Replies may quote an item.
    assert not list(files.glob("out/*replies*"))
    assert all(load_scores(path).frame["raw"].is_null().all() for path in files.glob("out/scores*"))


def test_a_failure_midway_keeps_every_reply(run, args, server):
    server.answer = lambda body: Status(401) if len(server.bodies) > 17 else reasons_first(body)
    assert run(*args, "--samples", 5, "--concurrency", 1).exit_code == 2
    server.answer, server.bodies = reasons_first, []
    assert "43 requests" in run(*args, "--samples", 5).stderr
    assert len(server.bodies) == 60 - 17


@pytest.mark.slow
def test_a_killed_run_pays_only_for_what_was_in_flight(run, args, server, files):
    server.answer, server.delay = reasons_first, 0.03
    args += ["--samples", "5"]
    process = start(args)
    wait_for(process, server, 33)
    process.kill()
    process.communicate()
    run(*args)
    assert len(server.bodies) <= 60 + 4
    run(*args, "-o", "whole.csv")
    assert (files / "scores.csv").read_bytes() == (files / "whole.csv").read_bytes()


def test_a_limit_beyond_the_context_is_named(run, args, server):
    said = "Maximum context length is 512 tokens. You requested 1030 (1024 in the completion)."
    server.answer = lambda _: servers.refusal(said)
    assert "Lower --max-tokens" in run(*args, "--samples", 1).stderr


def test_five_samples_recover_a_planted_collapse_and_not_noise(files):
    assert planted_verdict(np.random.default_rng(0), signal=True, n_items=300) == "recovered"
    assert planted_verdict(np.random.default_rng(0), signal=False, n_items=300) != "recovered"
