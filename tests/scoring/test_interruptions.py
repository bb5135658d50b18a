"""Real processes, stopped in the ways that real runs are."""

import random
import signal
import subprocess
import sys
import time

import pytest

from annotaudit.store.journal import open_journal

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="uses POSIX signals and limits")

N_ITEMS = 150


@pytest.fixture
def wanted(run, score_args, server, files):
    rows = "".join(f"{i},review number {i}\n" for i in range(N_ITEMS))
    (files / "items.csv").write_text(f"id,text\n{rows}")
    run(*score_args, "-o", "whole.csv")
    server.bodies = []
    return (files / "whole.csv").read_bytes()


def start(args, prelude=""):
    program = (
        "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        f"{prelude}\nfrom annotaudit.cli.main import main; main()"
    )
    command = [sys.executable, "-B", "-c", program, *args, "--concurrency", "2"]
    return subprocess.Popen(command, stderr=subprocess.PIPE, text=True)


def wait_for(process, server, n_requests):
    while len(server.bodies) < n_requests and process.poll() is None:
        time.sleep(0.002)


@pytest.mark.slow
def test_a_run_killed_at_random_resumes_to_the_same_file(run, score_args, server, files, wanted):
    server.delay = 0.02
    for moment in sorted(random.Random(0).sample(range(5, N_ITEMS - 20), 3)):
        process = start(score_args)
        wait_for(process, server, moment)
        process.kill()
        process.communicate()
        assert not (files / "scores.csv").exists()
    assert "Resuming" in run(*score_args).stderr
    assert (files / "scores.csv").read_bytes() == wanted
    assert len(server.bodies) < N_ITEMS + 45
    assert [path.name for path in files.glob("scores*")] == ["scores.csv"]


@pytest.mark.slow
def test_ctrl_c_says_what_is_kept(run, score_args, server, files, wanted):
    server.delay = 0.02
    process = start(score_args)
    wait_for(process, server, 40)
    process.send_signal(signal.SIGINT)
    message = process.communicate()[1]
    assert process.returncode == 130
    assert "Run the same command again" in message
    assert "Traceback" not in message
    assert "Resuming" in run(*score_args).stderr
    assert (files / "scores.csv").read_bytes() == wanted


@pytest.mark.slow
def test_a_disk_that_fills_keeps_what_was_saved(run, score_args, server, files, wanted):
    process = start(score_args, "import resource as r; r.setrlimit(r.RLIMIT_FSIZE, (99_000,) * 2)")
    message = process.communicate()[1]
    assert process.returncode == 2
    assert "free some space" in message
    assert "Traceback" not in message
    assert "Resuming" in run(*score_args).stderr
    assert (files / "scores.csv").read_bytes() == wanted


@pytest.mark.slow
def test_a_failed_final_write_loses_nothing(run, score_args, server, files, wanted, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr("os.fsync", full)
        result = run(*score_args)
    assert result.exit_code == 2
    assert "No space left" in result.stderr
    run(*score_args)
    assert (files / "scores.csv").read_bytes() == wanted
    assert len(server.bodies) == N_ITEMS


def test_a_second_run_on_one_output_is_refused(run, score_args, files):
    with open_journal(files / "scores.csv"):
        result = run(*score_args)
    assert result.exit_code == 2
    assert "Another run" in result.stderr


@pytest.mark.parametrize("name", ["scores.csv", "scores.csv.partial"])
@pytest.mark.parametrize("length", [0, 30, 300, 1000, -40, -25])
@pytest.mark.slow
def test_a_cut_off_file_is_made_again(run, score_args, files, wanted, name, length):
    (files / name).write_bytes(wanted[:length])
    assert run(*score_args).exit_code == 0
    assert (files / "scores.csv").read_bytes() == wanted


def test_a_newer_file_is_not_replaced(run, score_args, files, wanted):
    newer = wanted.replace(b'""format"":1', b'""format"":2')
    (files / "scores.csv").write_bytes(newer)
    assert "newer annotaudit" in run(*score_args).stderr
    assert (files / "scores.csv").read_bytes() == newer
