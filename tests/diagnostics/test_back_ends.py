"""The experiments through a server on loopback, and on real models."""

import json
import re
import threading
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import annotaudit
from tests.diagnostics import planted
from tests.diagnostics.lookup import actions, diagnosis, value
from tests.diagnostics.planted import ESCAPE, LABELS, PROMPT, reviews
from tests.scoring.fake_server import Server, Status, listing, prompt_of

T5 = "google/flan-t5-small"


@pytest.fixture
def server(tmp_path, monkeypatch):
    for name in ("ANNOTAUDIT_API_KEY", "OPENAI_API_KEY"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.chdir(tmp_path)
    Path("prompt.txt").write_text(PROMPT)
    with Server() as running:
        threading.Thread(target=running.serve_forever, args=(0.01,), daemon=True).start()
        yield running
        running.shutdown()


def answering(behaviour, most_characters=10**6):
    """It knows only the three labels, and will not answer about one item in ten."""

    def answer(body):
        if len(prompt_of(body)) > most_characters:
            return Status(400, "This model's maximum context length is exceeded.")
        query = prompt_of(body).rpartition("Review:")[2]
        if "Positive, Negative" not in prompt_of(body) or re.search(r"case\d*7kind", query):
            return listing({"Pardon": 0.9})
        try:
            shares = np.exp(behaviour(planted.read(prompt_of(body), LABELS)))
        except ValueError:  # the item was shortened
            return listing({"Pardon": 0.9})
        return listing(dict(zip(LABELS, shares / shares.sum(), strict=True)))

    return answer


def through(server, **options):
    rerun = {"model": "m", "prompt": "prompt.txt", "base_url": server.url}
    return annotaudit.diagnose(reviews(n=90), gold="gold", **rerun, **options).tasks[0]


@pytest.mark.slow
def test_a_server_finds_the_sentence_and_the_probe_is_skipped_with_the_reason(server):
    server.answer = answering(planted.distracted)
    task = through(server, only=["wording", "readout", "probe"])
    assert re.search("Not compared, .*'Letters as labels'", diagnosis(task, "wording").message)
    assert ESCAPE in task.remedies[0].message
    assert diagnosis(task, "probe").verdict == "skipped"
    assert "no hidden states" in diagnosis(task, "probe").message


def withheld(_):
    return {"choices": [{"message": {"content": ""}, "finish_reason": "content_filter"}]}


@pytest.mark.parametrize("refusal", [withheld, lambda _: Status(400, "No.")])
@pytest.mark.slow
def test_a_prompt_with_no_answer_is_left_out_and_counted(server, refusal):
    """The model is always right, so any error or change of label would be made of no answer."""

    def answer(body):
        prompt = prompt_of(body)
        item = int(re.findall(r"case(\d+)kind", prompt)[-1])
        is_own = prompt == PROMPT.replace("{{ text }}", re.findall(r"Our visit.*", prompt)[-1])
        if item % 9 == 0 and not is_own:
            return refusal(body)
        if " = " in prompt:
            return listing({"Pardon": 0.9})
        # With so little listed, the other labels' bound ties with the answer.
        return listing({LABELS[int(re.findall(r"kind(\d)", prompt)[-1])]: 0.45})

    server.answer = answer
    rerun = {"model": "m", "prompt": "prompt.txt", "base_url": server.url, "group": "group"}
    names = ["wording", "order", "pairs", "anchors"]
    data = reviews(n=90, group_size=2)
    (task,) = annotaudit.diagnose(data, gold="gold", only=names, **rerun).tasks
    found = {name: diagnosis(task, name) for name in names}
    assert "got no label: 10 of 90 items" in found["wording"].message
    assert found["wording"].n_items == 80
    right = {"macro_f1", "accuracy", "truth_alignment", "answer_follows"}
    for each in found.values():
        assert "Left out, since a prompt got no label" in each.message
        assert {row.values[n].value for row in each.rows for n in right & set(row.values)} == {1}
    assert value(found["order"], "Options: any order", "label_changes") == 0
    assert "Demonstrations with letters are not shown" in found["order"].message


@pytest.mark.slow
def test_an_experiment_with_mostly_no_answers_is_skipped(server):
    def answer(body):
        is_own = prompt_of(body).startswith(PROMPT.partition("{{")[0])
        is_own &= prompt_of(body).count("Review:") == 1
        return answering(planted.healthy)(body) if is_own else withheld(body)

    server.answer = answer
    task = through(server, only=["wording", "order", "anchors"], limit=40)
    for each in (diagnosis(task, name) for name in ("wording", "order", "anchors")):
        assert each.verdict == "skipped" and "got no label" in each.message


@pytest.mark.slow
def test_demonstrations_that_a_server_finds_too_long_are_left_out(server):
    server.answer = answering(planted.follows_demonstrations, most_characters=900)
    found = diagnosis(through(server, only="anchors", limit=30), "anchors")
    assert (found.verdict, found.rows[-1].name) == ("overrides", "Inverted, k = 4")


@pytest.mark.model
@pytest.mark.parametrize("kind", ["llama", "t5", "roberta", "diffusion_gemma"])
def test_every_experiment_runs_on_each_kind_of_local_model(tmp_path, kind):
    pytest.importorskip("transformers", reason="needs the models extra")
    from tests.scoring import tiny

    model = tiny.save_model(tmp_path / "tiny", kind, max_position_embeddings=512)
    slot = " <mask>." * (kind == "roberta")
    (tmp_path / "prompt.txt").write_text("Good food? Answer Yes or No.\n{{ text }}\nAnswer:" + slot)
    texts = tiny.texts(40)
    data = pl.DataFrame(
        {"text": [t[-20:] for t in texts], "gold": ["Yes", "No"] * 20, "g": np.arange(40) // 2}
    )
    options = {"text": "text", "gold": "gold", "group": "g", "prompt": tmp_path / "prompt.txt"}
    (task,) = annotaudit.diagnose(data, model=model, **options).tasks
    assert len(task.diagnoses) == 7
    assert all(each.verdict != "skipped" and each.rows for each in task.diagnoses)
    assert set(actions(task)) <= {"change-model", "label-more"}


@pytest.mark.model
def test_offsets_are_not_recommended_for_a_model_that_cannot_see_sarcasm(corpora):
    folder = corpora / "isarcasm"
    options = {"gold": "gold", "model": T5, "prompt": folder / "en.prompt.txt", "limit": 120}
    (task,) = annotaudit.diagnose(folder / "en.csv", only="readout", **options).tasks
    assert value(diagnosis(task, "separation"), "Yes against No", "recall") == 0
    assert set(actions(task)) <= {"change-model", "label-more"}


@pytest.mark.model
def test_a_real_model_follows_real_edits(corpora, tmp_path):
    folder = corpora / "cebab_text"
    ratings = pl.read_csv(folder / "ratings.csv", infer_schema=False).filter(task="food")
    votes = ratings.group_by("id", "label").len().filter(pl.col("len") >= 4)
    data = pl.read_csv(folder / "items.csv", infer_schema=False).join(
        votes.filter(pl.col("label") != "unknown").select("id", gold="label"), on="id"
    )
    prompt = tmp_path / "prompt.txt"
    prompt.write_text("Review: {{ text }}\nIs the food Positive or Negative?")
    options = {"gold": "gold", "group": "group", "model": T5, "prompt": prompt, "limit": 40}
    (task,) = annotaudit.diagnose(data, only="pairs", **options).tasks
    assert diagnosis(task, "pairs").verdict == "follows-the-edit"


SHOTS = [("system", PROMPT.partition("\n")[0]), ("user", "Review: It was a meal. We ate it.")]
SHOTS += [("assistant", '{"label": "Neutral"}'), ("user", "Review: {{ text }}")]


def in_json(body):
    """The planted model, which needs its query and the answers shown, as one text."""
    shown = "\n\n".join(
        f"{asked['content']} {json.loads(answer['content'])['label']}"
        for asked, answer in zip(body["messages"][3:-2:2], body["messages"][4:-2:2], strict=True)
    )
    text = "\n\n".join([body["messages"][0]["content"], shown, body["messages"][-2]["content"]])
    if "Positive, Negative" not in text or " = " in text:
        return listing({"Pardon": 0.9})
    shares = np.exp(planted.distracted(planted.read(text, LABELS)))
    return listing(dict(zip(LABELS, shares / shares.sum(), strict=True)))


@pytest.mark.slow
def test_a_prompt_of_turns_is_edited_and_given_demonstrations_as_turns(server):
    messages = [{"role": role, "content": content} for role, content in SHOTS]
    Path("prompt.txt").write_text(json.dumps(messages))
    server.answer = in_json
    task = through(server, only=["wording", "anchors"], answer_prefix='{"label": "', output="out")
    assert ESCAPE in task.remedies[0].message
    messages[0]["content"] = messages[0]["content"].replace(f" {ESCAPE}", "")
    assert json.loads(Path("out", task.remedies[0].prompt_file).read_text()) == messages
    longest = max((body["messages"] for body in server.bodies), key=len)
    assert [turn["role"] for turn in longest] == ["system", *["user", "assistant"] * 10]
    assert re.fullmatch(r'\{"label": "\w+"\}', longest[-3]["content"])


@pytest.mark.slow
def test_sampled_replies_are_diagnosed_without_demonstrations(server):
    def replies(body):
        [top] = answering(planted.distracted)(body)["choices"][0]["logprobs"]["content"]
        best = max(top["top_logprobs"], key=lambda entry: entry["logprob"])["token"]
        return {"choices": [{"message": {"content": f"Let me see.\nAnswer: {best}"}}]}

    server.answer = replies
    task = through(server, samples=1, only=["wording", "anchors", "probe"])
    assert ESCAPE in task.remedies[0].message
    assert all("--samples" in diagnosis(task, name).message for name in ("anchors", "probe"))
