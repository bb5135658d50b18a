"""No one item stops a run, no failure is kept as an answer, and the provider's words are shown."""

import json
import math
import socket
import socketserver
import threading
from contextlib import suppress
from pathlib import Path

import pytest

import annotaudit
from annotaudit.store import load_scores
from tests.scoring import servers
from tests.scoring.fake_server import Status, listing, p_yes
from tests.scoring.servers import Vllm, question

KEY = "sk-test-0123456789abcdef"
MODES = [(), ("--samples", 2), ("--samples", 2, "--study", "private.toml")]


@pytest.fixture(autouse=True)
def private_study(files):
    (files / "private.toml").write_text("examples = false")


def frame():
    return load_scores("scores.csv").frame


def number(body):
    return int(question(body).split()[-1])


def but_for(numbers, fault, service=servers.llama_cpp):
    return lambda body: fault if number(body) in numbers else service(body)


def write_items(n):
    Path("items.csv").write_text(
        "id,text\n" + "".join(f"{i},review number {i}\n" for i in range(n))
    )


def routed(status, raw):
    """OpenRouter's wrapping of another provider's error."""
    metadata = {"raw": json.dumps({"error": raw}), "provider_name": "Azure"}
    return Status(status, "Provider returned error", fields={"code": status, "metadata": metadata})


def choice(text, finish_reason, **more):
    return {"choices": [{"message": {"content": text}, "finish_reason": finish_reason, **more}]}


FLAGGED = Status(
    403,
    "Your chosen model requires moderation and your input was flagged",
    fields={"code": 403, "metadata": {"reasons": ["violence"], "flagged_input": "the key to it"}},
)
MODERATED = {
    "violence": FLAGGED,
    "management policy": routed(400, {"message": "Against the content management policy"}),
    "Filtered": {"error": {"code": 400, "message": "Filtered by the content_filter"}},
    "content_filter": choice("", "content_filter: PROHIBITED_CONTENT"),
}
BROKEN = {
    "Upstream died": {"error": {"code": 502, "message": "Upstream died"}},
    "Overloaded": {"error": "Overloaded"},
    "Disconnected": choice("Yes", "error", error={"code": 502, "message": "Disconnected"}),
    "finish_reason: error": choice("Yes", "error"),
    "finish_reason: abort": choice("No", "abort"),
    "Tokenizer crashed": Status(500, "Tokenizer crashed"),
    "cut its reply off": "hang up",
}
UNEXPLAINED = {
    "Content Exists Risk": Status(400, "Content Exists Risk"),
    "Blocked by a firewall": Status(403, body={"detail": "Blocked by a firewall"}),
    "Not in your country": Status(451, "Not in your country"),
    "empty reply": choice("", "stop"),  # as Ollama's, when the end token comes first
}


@pytest.mark.parametrize("mode", MODES[:2])
@pytest.mark.parametrize("said", BROKEN)
def test_a_failure_that_passes_is_retried_and_shown(run, score_args, server, said, mode):
    server.answer, server.faults = servers.llama_cpp, [BROKEN[said], None, BROKEN[said]]
    told = run(*score_args, *mode).stderr
    assert said in told
    wanted = [p_yes(f"Good? review number {i}") for i in range(12)]
    assert frame()["score_Yes"].exp().to_list() == pytest.approx(wanted, abs=1e-5)


@pytest.mark.parametrize(
    ("said", "mode"),
    [(said, MODES[1]) for said in BROKEN]
    + [(said, mode) for said in ("Disconnected", *UNEXPLAINED) for mode in MODES],
)
@pytest.mark.slow
def test_an_item_that_fails_stops_no_run_and_is_asked_again(run, score_args, server, said, mode):
    """Item 10 is the first to be sent."""
    server.answer = but_for({10}, (BROKEN | UNEXPLAINED)[said])
    for _ in range(2):
        result = run(*score_args, *mode)
        assert result.exit_code == 0, result.output
        assert said in result.stderr and "A call failed on 1 item" in result.stderr
        assert frame()["label"].is_null().arg_true().to_list() == [10]
        assert load_scores("scores.csv").run.label_mass == pytest.approx(0.95, abs=1e-5)
    server.answer, server.bodies = servers.llama_cpp, []
    assert "failed" not in run(*score_args, *mode).stderr
    assert [number(body) for body in server.bodies] == [10] * (2 if mode else 1)
    assert frame()["label"].null_count() == 0


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet"])
def test_of_an_items_samples_only_the_failed_one_is_asked_again(run, score_args, server, suffix):
    args = (*score_args, "--samples", 3, "-o", f"s.{suffix}")
    server.answer, server.faults = servers.llama_cpp, [None, choice("", "stop")]
    run(*args)
    assert load_scores(f"s.{suffix}").frame["label"].null_count() == 0
    run(*args)
    run(*args)
    assert len(server.bodies) == 36 + 1


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("said", MODERATED)
def test_a_moderated_item_is_asked_once(run, score_args, server, said, mode):
    server.answer = but_for({3, 10}, MODERATED[said])
    result = run(*score_args, *mode)
    assert result.exit_code == 0 and said in result.stderr
    assert not any(words in result.stderr for words in ("API_KEY", "--model", "key to it"))
    assert frame()["label"].is_null().arg_true().to_list() == [3, 10]
    server.bodies = []
    assert (run(*score_args, *mode).exit_code, server.bodies) == (0, [])


@pytest.mark.parametrize("mode", MODES[:2])
@pytest.mark.parametrize("fault", [FLAGGED, UNEXPLAINED["Content Exists Risk"]])
def test_the_longer_half_refused_stops_neither_run_nor_resume(run, score_args, server, fault, mode):
    write_items(60)
    refused = set(range(10, 45))
    server.answer = but_for(refused, fault)
    for _ in range(2):
        assert run(*score_args, *mode).exit_code == 0
        assert set(frame()["label"].is_null().arg_true()) == refused


@pytest.mark.parametrize("n_items", [3, 500])
@pytest.mark.parametrize("mode", MODES[:2])
@pytest.mark.parametrize("said", ["violence", "Upstream died", *UNEXPLAINED])
def test_a_run_with_no_answer_stops_early_and_keeps_nothing(
    run, score_args, server, files, said, mode, n_items
):
    write_items(n_items)
    server.answer = lambda _: (MODERATED | BROKEN | UNEXPLAINED)[said]
    result = run(*score_args, *mode)
    assert result.exit_code == 2 and said in result.stderr.splitlines()[-1]
    assert len(server.bodies) <= 12
    assert not list(files.glob("scores*"))


def test_a_server_that_turns_against_every_item_stops_the_run(run, score_args, server):
    write_items(500)
    closed = Status(400, "This workspace has been closed")
    server.answer = lambda body: closed if len(server.bodies) > 20 else servers.llama_cpp(body)
    result = run(*score_args, "--concurrency", 1)
    assert result.exit_code == 2 and "has been closed" in result.stderr
    assert len(server.bodies) == 20 + 10 + 1
    assert "480 requests" in run(*score_args, "--dry-run").stderr


@pytest.mark.parametrize("prefix", [(), ("--answer-prefix", servers.OPENING)])
def test_a_refused_first_item_does_not_change_how_the_others_are_asked(
    run, score_args, server, prefix
):
    server.answer = Vllm()
    run(*score_args, *prefix, "-o", "clean.csv")
    clean, server.bodies = server.bodies, []
    server.answer = but_for({10}, Status(400, "Bad input"), Vllm())
    run(*score_args, *prefix)
    assert frame()["label"].null_count() == 1
    # The first item that is answered also finds out what the server offers, and may be any.
    n = 5 if next(number(b) for b in server.bodies if number(b) != 10) == 4 else 4
    fields = [{tuple(sorted(b)) for b in each if number(b) == n} for each in (clean, server.bodies)]
    assert fields[0] == fields[1]


@pytest.mark.parametrize("command", [annotaudit.audit, annotaudit.diagnose])
@pytest.mark.slow
def test_an_audit_and_a_diagnosis_go_on_and_mend_the_item_later(server, files, command):
    rows = "".join(f"{i},review number {i},{'Yes' if i % 2 else 'No'},No\n" for i in range(30))
    (files / "items.csv").write_text(f"id,text,gold,m\n{rows}")
    options = {"model": "m", "base_url": server.url, "prompt": "prompt.txt", "output": "out"}

    def n_scored():
        task = command("items.csv", gold="gold", llm="m", text="text", **options).tasks[0]
        return task.recoveries[0].n_scored

    def refusing(body):
        return Status(400, "No") if "number 17" in question(body) else servers.llama_cpp(body)

    server.answer = refusing
    assert [n_scored(), n_scored()] == [29, 29]
    server.answer, server.bodies = servers.llama_cpp, []
    assert n_scored() == 30
    assert any("number 17" in question(body) for body in server.bodies)


def test_a_request_whose_own_turns_are_too_long_costs_only_its_item(run, server, files):
    systems = ["Judge.", "Judge. " * 99, "Judge."]
    turns = [[("system", s), ("user", f"Good? {n}")] for n, s in enumerate(systems)]
    bodies = [{"messages": [{"role": r, "content": c} for r, c in each]} for each in turns]
    (files / "sent.json").write_text(
        json.dumps([{"key": n, "body": b} for n, b in enumerate(bodies)])
    )
    server.answer = but_for({1}, Status(400, "maximum context length exceeded"))
    options = ("--labels", "Yes,No", "--model", "m", "--base-url", server.url)
    assert run("score", "--requests", "sent.json", *options).exit_code == 0
    assert frame()["label"].is_null().to_list() == [False, True, False]


def test_a_limit_that_a_router_wraps_is_adapted_to(run, score_args, server):
    said = "Invalid 'max_output_tokens': below minimum value. Expected a value >= 16, but got 1."
    low = routed(400, {"message": said, "param": "max_output_tokens"})
    server.answer = lambda body: low if body["max_tokens"] < 16 else servers.llama_cpp(body)
    assert run(*score_args).exit_code == 0
    assert len(server.bodies) == 13


@pytest.mark.parametrize(
    "fault",
    [
        Status(402, "Insufficient credits"),
        {"error": {"code": 402, "message": "Insufficient credits"}},
        Status(400, "Insufficient credits: your credit balance is too low"),
    ],
)
def test_no_credit_stops_at_once_and_says_so(run, score_args, server, fault):
    server.answer = lambda _: fault
    result = run(*score_args)
    assert (result.exit_code, len(server.bodies)) == (2, 1)
    assert "Insufficient credits" in result.stderr and "Add credit" in result.stderr


def gemini_limit(delay):
    info = {"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": delay}
    return {"code": 429, "message": "You exceeded your current quota", "details": [info]}


@pytest.mark.parametrize(
    "wrapped", [lambda error: Status(429, body=[{"error": error}]), lambda e: routed(429, e)]
)
def test_a_wait_in_the_body_is_honoured(run, score_args, server, wrapped):
    server.faults = [wrapped(gemini_limit("7200s"))]
    assert (
        "exceeded your current quota), and asks us to wait 120 minutes" in run(*score_args).stderr
    )
    server.faults, server.times = [wrapped(gemini_limit("0.9s"))], []
    assert run(*score_args).exit_code == 0
    assert server.times[1] - server.times[0] >= 0.9


def test_a_limit_with_no_stated_wait_is_given_a_minute(run, score_args, server, monkeypatch):
    pauses = []
    monkeypatch.setattr("annotaudit.scoring.server.client._FIRST_PAUSE", 0.5)
    monkeypatch.setattr(
        "annotaudit.scoring.server.client.Client._sleep", lambda _, s: pauses.append(s)
    )
    server.answer = lambda _: Status(429, "Slow down")
    assert run(*score_args).exit_code == 2
    assert 60 < sum(max(pause, 0) for pause in pauses) < 70


@pytest.mark.parametrize(
    "said",
    ["Logprobs is not enabled for models/gemini-2.5-flash", "Log probabilities are not supported"],
)
def test_a_refusal_of_logprobs_in_any_spelling_leads_to_samples(run, score_args, server, said):
    refusal = Status(400, body=[{"error": {"code": 400, "message": said}}])
    server.answer = lambda body: refusal if "logprobs" in body else servers.llama_cpp(body)
    told = run(*score_args).stderr
    assert f"({said})" in told and "--samples 5" in told
    assert run(*score_args, "--samples", 5).exit_code == 0
    assert frame()["label"].null_count() == 0


@pytest.mark.parametrize(("second", "rival"), [(0.75, 0.35), (0.5, 0.3996)])
def test_characters_that_ollama_blanks_are_scored_from_the_text(
    run, score_args, server, second, rival
):
    def ollama(body):
        if body["max_tokens"] < 2:
            return choice("", "length")
        steps = [{"\ufffd\ufffd": 0.8, "\ufffd": 0.1, "The": 0.05}, {"\ufffd": second}]
        content = [listing(step)["choices"][0]["logprobs"]["content"][0] for step in steps]
        return choice("好差"[number(body) % 2], "stop", logprobs={"content": content})

    server.answer = ollama
    assert run(*score_args, "--labels", "好,差").exit_code == 0
    assert frame()["label"].to_list() == ["好", "差"] * 6
    assert frame().row(0)[2:6] == pytest.approx(
        (math.log(0.8 * second), math.log(rival), 0, 1), abs=1e-5
    )
    assert len(server.bodies) == 13


@pytest.mark.parametrize(
    "quoted",
    [KEY, "sk-te****cdef", "****cdef", "sk-...cdef", "AIzaSyOfTheRouter_cdef", "cdef0123" * 4],
)
@pytest.mark.parametrize("status", [200, 400, 401, 403])
def test_the_providers_words_are_shown_without_any_key(
    run, score_args, server, files, monkeypatch, quoted, status
):
    monkeypatch.setenv("ANNOTAUDIT_API_KEY", KEY)
    server.answer = but_for({3}, routed(status, {"message": f"\x1b[2JRevoked: {quoted} today"}))
    told = run(*score_args, "--samples", 1).stderr
    assert "Revoked: [hidden] today" in told
    assert "cdef" not in told and "\x1b[2J" not in told
    assert not any(b"Revoked" in path.read_bytes() for path in files.iterdir())


@pytest.fixture
def proxy(monkeypatch):
    for scheme in ("all", "http", "https", "no"):
        monkeypatch.delenv(f"{scheme}_proxy", raising=False)
        monkeypatch.delenv(f"{scheme}_proxy".upper(), raising=False)
    return lambda address: monkeypatch.setenv("ALL_PROXY", address)


def test_a_socks_proxy_is_used(run, score_args, server, proxy):
    class Socks(socketserver.BaseRequestHandler):
        """Whatever the name, it leads to our server."""

        def handle(self):
            for answer in (b"\5\0", b"\5\0\0\1" + bytes(6)):
                self.request.recv(300)
                self.request.sendall(answer)
            with suppress(OSError), socket.socket.dup(self.request) as connection:
                server.finish_request(connection, self.client_address)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Socks) as socks:
        threading.Thread(target=socks.serve_forever, args=(0.01,), daemon=True).start()
        proxy(f"socks5://127.0.0.1:{socks.server_address[1]}")
        result = run(*score_args, "--base-url", "http://models.invalid/v1", "--concurrency", 2)
        socks.shutdown()
    assert (result.exit_code, len(server.bodies)) == (0, 12)


def test_a_proxy_that_cannot_be_used_is_named_without_its_password(run, score_args, proxy):
    proxy("socks4://me:hunter2@127.0.0.1:1")
    result = run(*score_args, "--base-url", "http://models.invalid/v1", "--dry-run")
    assert result.exit_code == 2
    assert "ALL_PROXY" in result.stderr and "hunter2" not in result.stderr
