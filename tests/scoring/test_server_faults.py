import math
import socket
import time
from email.utils import formatdate

import pytest

from annotaudit.store import load_scores
from tests.scoring.fake_server import Status, p_yes, prompt_of, yes_or_no

KEY = "sk-test-0123456789abcdef"


def assert_right_scores():
    frame = load_scores("scores.csv").frame
    wanted = [math.log(p_yes(f"Good? review number {i}")) for i in range(12)]
    assert frame["score_Yes"].to_list() == pytest.approx(wanted, abs=1e-6)


@pytest.mark.parametrize(
    "fault",
    [Status(429), Status(500), Status(503), "stall", "hang up", "cut off", "half a document"],
)
def test_a_passing_fault_is_retried(run, score_args, server, fault):
    server.faults = [fault, None, fault, fault]
    result = run(*score_args, "--timeout", 1 if fault == "stall" else 30)
    assert result.exit_code == 0, result.output
    assert result.stderr.count("Retrying") == 1
    assert not server.faults
    assert_right_scores()


@pytest.mark.parametrize("when", [lambda: "1", lambda: formatdate(time.time() + 2.5, usegmt=True)])
def test_retry_after_is_honoured(run, score_args, server, when):
    server.faults = [Status(429, headers={"Retry-After": when()})]
    assert run(*score_args).exit_code == 0
    assert server.times[1] - server.times[0] >= 1


def test_a_wait_of_hours_ends_the_run(run, score_args, server):
    server.faults = [Status(429, headers={"Retry-After": "7200"})]
    result = run(*score_args)
    assert result.exit_code == 2
    assert "120 minutes" in result.stderr


@pytest.mark.slow
def test_a_lasting_fault_keeps_what_was_done(run, score_args, server, files):
    server.answer = lambda body: Status(500) if len(server.bodies) > 5 else yes_or_no(body)
    result = run(*score_args, "--concurrency", 1)
    assert result.exit_code == 2
    assert "500" in result.stderr
    assert "5 more prompts are saved" in result.stderr
    assert "7 requests" in run(*score_args, "--dry-run").stderr
    server.answer, server.bodies = yes_or_no, []
    assert run(*score_args).exit_code == 0
    assert len(server.bodies) == 7
    assert_right_scores()
    assert sorted(path.name for path in files.iterdir()) == [
        "items.csv",
        "prompt.txt",
        "scores.csv",
    ]


def test_concurrency_is_bounded(run, score_args, server):
    server.delay = 0.15
    assert run(*score_args, "--concurrency", 3).exit_code == 0
    assert server.most_open == 3


@pytest.mark.parametrize("logprobs", [None, {"content": []}, {"content": [{"top_logprobs": []}]}])
def test_a_server_that_ignores_logprobs_costs_one_request(run, score_args, server, files, logprobs):
    server.answer = lambda _: {"choices": [{"message": {"content": "Yes"}, "logprobs": logprobs}]}
    result = run(*score_args)
    assert (result.exit_code, len(server.bodies)) == (2, 1)
    assert "ignored 'logprobs'" in result.stderr
    assert not list(files.glob("scores*"))


def test_a_dry_run_counts_and_sends_nothing(run, score_args, server, files):
    result = run(*score_args, "--dry-run")
    assert result.exit_code == 0
    assert "12 requests, about 72 input tokens" in result.stderr
    assert not server.bodies
    assert not list(files.glob("scores*"))


def test_options_that_a_hosted_api_refuses_are_dropped(run, score_args, server):
    def strict(body):
        if body.keys() & {"prompt_logprobs", "chat_template_kwargs"}:
            return Status(400, "Unrecognized request argument")
        if "max_tokens" in body:
            return Status(400, "Use 'max_completion_tokens' instead")
        return yes_or_no(body)

    server.answer = strict
    assert run(*score_args).exit_code == 0
    assert len(server.bodies) == 12 + 2
    assert_right_scores()


def test_an_item_beyond_the_context_is_shortened(run, score_args, server, files):
    (files / "prompt.txt").write_text("Good? {{ text }} Answer:")
    (files / "items.csv").write_text(f"id,text\n1,short\n2,{'very ' * 200}\n")
    too_long = Status(400, "This model's maximum context length is 50 tokens")
    server.answer = lambda body: too_long if len(prompt_of(body)) > 200 else yes_or_no(body)
    assert "1 of 2 items was shortened" in run(*score_args).stderr
    assert load_scores("scores.csv").run.n_shortened == 1
    assert all(prompt_of(body).endswith(" Answer:") for body in server.bodies)


def test_a_filtered_item_gets_no_label(run, score_args, server):
    filtered = Status(400, "content_filter")
    server.answer = lambda body: filtered if prompt_of(body).endswith(" 3") else yes_or_no(body)
    assert "On 1 of them every label was" in run(*score_args).stderr
    assert load_scores("scores.csv").frame["label"].is_null().arg_true().to_list() == [3]


@pytest.mark.parametrize("status", [200, 400, 401, 404, 500])
def test_the_key_reaches_the_server_alone(
    run, score_args, server, files, monkeypatch, caplog, status
):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    caplog.set_level("DEBUG")
    if status != 200:
        server.faults = [None] + [Status(status, f"bad key {KEY}")] * 200
    result = run(*score_args)
    assert result.exit_code == (0 if status == 200 else 2)
    assert set(server.keys) == {f"Bearer {KEY}"}
    assert KEY not in result.output + caplog.text
    assert not any(KEY.encode() in path.read_bytes() for path in files.iterdir())


@pytest.mark.parametrize("form", ["http://me:{}@127.0.0.1/v1", "http://127.0.0.1/v1?api_key={}"])
def test_a_key_in_the_address_is_refused_unprinted(run, score_args, form):
    result = run(*score_args, "--dry-run", "--base-url", form.format(KEY))
    assert result.exit_code == 2
    assert KEY not in result.output


def test_a_server_that_is_not_running_is_named(run, score_args):
    with socket.socket() as ours:  # bound, so the port is nobody else's, but not listening
        ours.bind(("127.0.0.1", 0))
        result = run(*score_args, "--base-url", f"http://127.0.0.1:{ours.getsockname()[1]}/v1")
    assert result.exit_code == 2
    assert "cannot be reached" in result.stderr
