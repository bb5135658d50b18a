"""The real command's server on loopback: who gets in, and how it starts and stops."""

import os
import shlex
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import httpx
import pytest

from tests.labelling.page.serving import ROOT, running, write_corpus

NOTHING = {"version": "", "changes": []}
ROUTES = [
    ("GET", "/"),
    ("GET", "/report"),
    *(("POST", f"/{n}") for n in ("answers", "class", "ending", "round")),
]


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    folder = tmp_path_factory.mktemp("served")
    write_corpus(folder / "data.csv")
    with running("data.csv", "-n", 5, cwd=folder) as server:
        base, token = server.address.split("/?token=")
        with httpx.Client(base_url=base, params={"token": token}, trust_env=False) as client:
            client.sheet = folder / "to-label.csv"
            yield client


@pytest.mark.parametrize(("method", "route"), ROUTES)
@pytest.mark.parametrize(
    "wrong",
    [
        {"params": {"token": ""}},
        {"params": {"token": "é" * 32}},
        {"headers": {"Host": "example.invalid"}},
        {"headers": {"Host": "127.0.0.1.example.invalid"}},
        {"headers": {"Origin": "http://example.invalid"}},
        {"headers": {"Origin": "http://127.0.0.1:1"}},
        {"headers": {"Origin": "null"}},
    ],
)
def test_a_wrong_token_host_or_origin_is_refused(client, method, route, wrong):
    response = client.request(method, route, json=NOTHING, **wrong)
    assert response.status_code == 403 and "comment" not in response.text


def test_the_end_of_a_tunnel_may_have_another_port(client):
    headers = {"Host": "localhost:9", "Origin": "http://localhost:9"}
    assert len(client.post("/answers", json=NOTHING, headers=headers).json()["items"]) == 5


def test_bodies_have_a_size_limit(client):
    assert client.post("/answers", content=b" " * 600_000).status_code == 413
    assert client.post("/answers", content=iter([b"{}"])).status_code == 413


def test_what_the_page_would_not_send_changes_nothing(client):
    before = client.sheet.read_bytes()
    item = client.post("/answers", json=NOTHING).json()["items"][0]
    for wrong in ({"values": ["Maybe"]}, {"values": [1]}, {"note": "x" * 3000}, {"more": 1}):
        change = {"key": item["key"], "was": item["answer"], "now": item["answer"] | wrong}
        assert client.post("/answers", json=NOTHING | {"changes": [change]}).status_code == 400
    assert client.post("/answers", content=b"\xff[").status_code == 400
    assert client.sheet.read_bytes() == before


def test_there_is_no_verdict_report_or_next_round_while_items_are_open(client):
    assert client.post("/ending", json={"stop": True}).json() == {"kind": "labelling"}
    client.post("/round", json={"n_items": 5})
    assert len(client.post("/answers", json=NOTHING).json()["items"]) == 5
    assert client.get("/report").status_code == 404


def test_the_page_may_load_nothing_and_is_never_cached_or_framed(client):
    headers = client.get("/").headers
    assert headers["cache-control"] == "no-store"
    for rule in ("default-src 'none'", "frame-ancestors 'none'", "script-src 'nonce-"):
        assert rule in headers["content-security-policy"]


def test_a_port_in_use_is_named_before_anything_is_written(run):
    write_corpus()
    with socket.create_server(("127.0.0.1", 0)) as taken:
        outcome = run("label", "data.csv", "--port", taken.getsockname()[1])
    assert outcome.exit_code == 2 and "Choose another --port" in outcome.stderr
    assert not Path("to-label.csv").exists()


@pytest.mark.skipif(sys.platform == "win32", reason="it sends a signal")
@pytest.mark.slow
def test_the_command_that_an_audit_suggests_opens_the_browser_and_ends_with_ctrl_c(run):
    write_corpus("my data.csv")
    assert run("audit", "my data.csv").exit_code == 0
    command = "annotaudit label 'my data.csv' --study annotaudit-report/study.toml"
    record = "import sys, pathlib; pathlib.Path('opened').write_text(sys.argv[1])"
    browser = f"{shlex.join([sys.executable, '-c', record])} %s"
    with subprocess.Popen(
        [sys.executable, "-m", *shlex.split(command)],
        env=os.environ | {"BROWSER": browser, "PYTHONPATH": str(ROOT)},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        # A test run in the background inherits a SIGINT that is ignored.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
    ) as process:
        try:
            address, opened = process.stdout.readline().strip(), Path("opened")
            assert httpx.get(address, trust_env=False).status_code == 200
            deadline = time.monotonic() + 30
            while not (opened.exists() and opened.read_text()) and time.monotonic() < deadline:
                time.sleep(0.05)
            process.send_signal(signal.SIGINT)
            notes = process.communicate(timeout=30)[1]
        finally:
            process.kill()
    assert process.returncode == 0 and "Your answers are in to-label.csv" in notes
    assert opened.read_text() == address
