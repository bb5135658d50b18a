"""Message prompts and request files, from the command to the server and the report."""

import json
import shlex
from pathlib import Path

import polars as pl
import pytest

import annotaudit
from annotaudit.store import load_scores
from tests.scoring import servers
from tests.scoring.fake_server import listing, p_yes
from tests.scoring.servers import OPENING, question

SHOTS = [
    {"role": "system", "content": "Reply in JSON."},
    {"role": "user", "content": "Review: fine"},
    {"role": "assistant", "content": '{"label": "No"}'},
]
N_ITEMS = 120
SECRET = "tenant-5f2c81d07a"


def messages(n):
    return [*SHOTS, {"role": "user", "content": f"Review: {{{{ text }}}} <|end|> {n}\nLabel it. "}]


def write_lines(name, lines):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text("".join(json.dumps(line) + "\n" for line in lines))


@pytest.fixture
def batch(files, server):
    """What a team keeps: the requests, the replies in another order, and some people's labels."""
    server.answer = servers.llama_cpp
    sent, replies, truth = [], [], []
    for n in range(N_ITEMS):
        body = {"model": "gpt", "messages": messages(n), "temperature": 0}
        reply = servers.llama_cpp(body) | {"model": "gpt"}
        sent.append({"custom_id": f"r{n}", "method": "POST", "url": "/v1/chat", "body": body})
        replies.append({"custom_id": f"r{n}", "response": {"status_code": 200, "body": reply}})
        truth.append("Yes" if p_yes(question(body)) > 0.25 else "No")
    write_lines("private/sent.jsonl", sent)
    write_lines("replies.jsonl", replies[::-1])
    pl.DataFrame({"custom_id": [f"r{n}" for n in range(N_ITEMS)], "gold": truth}).write_csv(
        "gold.csv"
    )
    rerun = ("--model", "gpt", "--base-url", server.url, "--requests", files / "private/sent.jsonl")
    return ("replies.jsonl", "gold.csv", "--gold", "gold", "--labels", "Yes,No", *rerun)


def recovery(folder="annotaudit-report"):
    return annotaudit.load_result(f"{folder}/result.json").tasks[0].recoveries[0]


def test_each_message_is_a_template_and_a_turn(run, files, server):
    turns = [*SHOTS, {"role": "user", "content": "{{ labels }}? {{ text }}\n"}]
    (files / "turns.json").write_text(json.dumps(turns, indent=1), encoding="utf-8-sig")
    options = ("--model", "m", "--base-url", server.url, "--labels", "Yes,No", "--limit", 1)
    run("score", "items.csv", "--prompt", "turns.json", "--system", "Be fair.", *options)
    assert server.bodies[0]["messages"] == [
        {"role": "system", "content": "Be fair.\n\nReply in JSON."},
        *SHOTS[1:],
        {"role": "user", "content": "Yes, No? review number 0\n"},
    ]
    assert json.loads(load_scores("scores.csv").run.prompt) == turns


def test_requests_are_sent_unchanged_and_give_the_stored_labels(run, batch, server, files):
    result = run("audit", *batch, "--answer-prefix", OPENING)
    assert result.exit_code == 0, result.output
    sent = sorted(json.dumps(body["messages"][:-1]) for body in server.bodies)
    assert sent == sorted(json.dumps(messages(n)) for n in range(N_ITEMS))
    assert (recovery().stored_match.value, recovery().verdict) == (1, "recovered")
    for name in ("card.md", "croissant.json", "scores.csv"):
        assert "private" not in (files / "annotaudit-report" / name).read_text()


@pytest.mark.slow
def test_the_next_step_leads_from_a_wrong_rerun_to_the_right_one(run, batch):
    shown = run("audit", *batch).stdout
    assert "low-mass" in shown
    command = shlex.split(shown.splitlines()[-1])
    assert command[-4:-2] == ["--answer-prefix", OPENING]
    assert "--prompt" not in command
    assert "low-mass" not in run(*command[1:]).stdout
    assert recovery(command[-1]).stored_match.value == 1


def test_a_rerun_with_no_label_at_all_still_ends_in_an_audit(run, batch, server):
    server.answer = lambda _: listing({"<think>": 0.999})
    result = run("audit", *batch)
    assert result.exit_code == 0
    assert "low-mass" in result.stdout
    assert "--samples 1" in result.stdout.splitlines()[-1]


@pytest.mark.slow
@pytest.mark.parametrize("shape", [("--answer-prefix", OPENING), ("--samples", 2)])
def test_a_command_with_the_reports_study_pays_for_nothing_again(run, batch, server, shape):
    run("audit", *batch, *shape)
    n_sent, again = len(server.bodies), (*batch[:2], "--study", "annotaudit-report/study.toml")
    assert run("export", *again, "-o", "train.csv").exit_code == 0
    assert run("audit", *again, "-o", "second").exit_code == 0
    assert len(server.bodies) == n_sent >= N_ITEMS and recovery("second") == recovery()


def test_the_extra_body_reaches_no_output_and_the_next_command_asks_for_it(run, batch, files):
    result = run("audit", *batch, "--samples", 1, "--extra-body", json.dumps({"user": SECRET}))
    assert "--extra-body JSON" in result.stdout
    assert SECRET not in result.output
    assert not any(SECRET.encode() in p.read_bytes() for p in files.glob("annotaudit-report/*"))


@pytest.mark.parametrize("data", [(), ("private/sent.jsonl",), ("replies.jsonl",)])
def test_score_needs_nothing_but_the_requests(run, batch, data):
    assert run("score", *data, *batch[4:], "--answer-prefix", OPENING).exit_code == 0
    frame = load_scores("scores.csv").frame
    row = frame.filter(item="r7").row(0, named=True)
    assert frame.height == N_ITEMS
    assert 2.718281828 ** row["score_Yes"] == pytest.approx(p_yes(messages(7)[-1]["content"]), 1e-5)


def test_items_and_requests_with_no_partner_are_counted(run, batch, files):
    (files / "some.csv").write_text("id,text\nR1,a\nr2,b\nother,c\n")
    told = run("score", "some.csv", *batch[4:]).stderr
    assert "are not rerun: 1 of 3" in told
    assert f"left out: {N_ITEMS - 2}" in told
    assert load_scores("scores.csv").frame["item"].to_list() == ["R1", "r2"]


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        ("id,text\nx,a\ny,b\n", (), "no id in common"),
        ("text\nsome words here\n", (), "joins on the id"),
        ("id,text\nr1,a\n", ("-o", "private/sent.jsonl"), "one of the inputs"),
        ("id,text\nr1,a\n", ("--prompt", "prompt.txt"), "only one of them"),
        ("id,text\nr1,a\n", ("--requests", "gone.jsonl"), "Check the path"),
    ],
)
def test_a_mistake_with_requests_sends_nothing(run, batch, server, files, data, options, message):
    (files / "some.csv").write_text(data)
    result = run("score", "some.csv", *batch[4:], *options)
    assert (result.exit_code, server.bodies) == (2, [])
    assert message in result.stderr


def test_only_the_part_of_a_request_that_varies_is_shortened(run, batch, server):
    bodies = [{"prompt": f"Judge this: {text}\nLabel:"} for text in ("a", "word " * 99)]
    write_lines("private/sent.jsonl", [{"custom_id": n, "body": b} for n, b in enumerate(bodies)])
    too_long = servers.refusal("maximum context length exceeded")
    server.answer = lambda body: too_long if len(body["prompt"]) > 200 else listing({"Yes": 0.9})
    run("score", *batch[4:])
    assert load_scores("scores.csv").frame["shortened"].to_list() == [False, True]
    assert set(server.paths) == {"/v1/completions"}
    assert all(
        b["prompt"].startswith("Judge this: ") and b["prompt"].endswith("\nLabel:")
        for b in server.bodies
    )


@pytest.mark.parametrize("prefix", [(), ("--answer-prefix", OPENING)])
def test_a_requests_own_last_turn_is_its_prefix(run, batch, server, prefix):
    turns = [*messages(0), {"role": "assistant", "content": OPENING}]
    write_lines("private/sent.jsonl", [{"custom_id": "a", "params": {"messages": turns}}])
    run("score", *batch[4:], *prefix)
    assert [body["messages"] for body in server.bodies] == [turns]


def test_diagnose_says_which_experiments_need_a_template(run, batch):
    result = run("diagnose", *batch, "--answer-prefix", OPENING)
    task = annotaudit.load_result("annotaudit-report/result.json").tasks[0]
    found = {each.name: each for each in task.diagnoses}
    for name in ("wording", "order", "anchors"):
        assert found[name].verdict == "skipped"
        assert "--requests" in found[name].message
        assert f"Skipping {name}" in result.stderr
    assert found["readout"].verdict == "recovered"
    assert task.remedies[0].action == "apply-offsets"


@pytest.mark.parametrize(
    ("name", "fields"),
    [
        ("cachedContent", {"cachedContent": "cachedContents/1"}),
        ("cached_content", {"config": {"cached_content": "cachedContents/1"}}),
        ("cached_content", {"extra_body": {"google": {"cached_content": "cachedContents/1"}}}),
        ("previous_response_id", {"previous_response_id": "resp_1"}),
        ("prompt", {"prompt": {"id": "pmpt_1"}}),
    ],
)
def test_an_instruction_that_only_the_provider_holds_is_asked_for(run, batch, server, name, fields):
    request = {"contents": [{"parts": [{"text": "Cold soup"}]}], "labels": {"id": "a"}, **fields}
    request["generationConfig"] = {"responseJsonSchema": {"type": "string"}}
    write_lines("private/sent.jsonl", [{"request": request}])
    refused = run("score", *batch[4:])
    assert (refused.exit_code, server.bodies) == (2, [])
    assert f"'{name}'" in refused.stderr and "--system" in refused.stderr
    assert "also set 'responseJsonSchema'" in run("score", *batch[4:], "--system", "Good?").stderr
    assert [turn["content"] for turn in server.bodies[0]["messages"]] == ["Good?", "Cold soup"]
    assert load_scores("scores.csv").frame["item"].to_list() == ["a"]
