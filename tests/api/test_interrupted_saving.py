"""A real audit, killed or out of space while it saves over an earlier report."""

import errno
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from annotaudit import AnnotauditError, Result, load_result
from annotaudit.files import sole_writer
from tests.report.results import stored

resource = pytest.importorskip("resource")

# The command, which sends itself a signal just before its nth use of a function of `os`.
SIGNALLED = """
import itertools, os, sys
from annotaudit.cli.main import main
name, nth, number = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
real, calls = getattr(os, name), itertools.count(1)
def hooked(*args):
    if next(calls) == nth:
        os.kill(os.getpid(), number)
    return real(*args)
setattr(os, name, hooked)
main(sys.argv[4:])
"""
AUDIT = ("audit", "data.csv", "--llm", "gpt", "--gold", "gold", "-o", "out")


def files(pattern="[!.]*"):
    return {path.name: path.read_bytes() for path in Path("out").glob(pattern)}


@pytest.fixture
def before(run):
    """A report that passes, and new data that fails."""
    Path("data.csv").write_text("gpt,gold\n" + "Yes,Yes\nNo,No\n" * 50)
    assert run(*AUDIT).stdout.startswith("PASS")
    Path("data.csv").write_text("gpt,gold\n" + "No,Yes\nNo,No\n" * 50)
    return files()


def signalled(function, nth, number):
    command = [sys.executable, "-c", SIGNALLED, function, str(nth), str(int(number)), *AUDIT]
    return subprocess.run(command, capture_output=True, check=False).returncode


@pytest.mark.slow
@pytest.mark.parametrize("moment", ["first written", "last written", "all synced"])
def test_a_kill_leaves_the_previous_report_and_the_next_run_tidies_up(before, run, moment):
    function = "replace" if moment == "all synced" else "fsync"
    nth = len(before) if moment == "last written" else 1
    assert signalled(function, nth, signal.SIGKILL) == -signal.SIGKILL
    assert files() == before and files(".*")
    assert run(*AUDIT).stdout.startswith("FAIL")
    assert not files(".*")


@pytest.mark.slow
def test_a_kill_between_renames_leaves_the_old_page_and_a_result_that_renders(before, run):
    assert signalled("replace", len(before), signal.SIGKILL) == -signal.SIGKILL
    assert files()["report.html"] == before["report.html"]
    assert run("report", "out", "-o", "out").stdout.startswith("FAIL")
    assert b"Do not train" in files()["report.html"]


@pytest.mark.slow
def test_an_interrupt_between_renames_finishes_them(before):
    assert signalled("replace", 3, signal.SIGINT) == 130
    assert load_result("out").verdict == "fail" and b"Do not train" in files()["report.html"]
    assert not files(".*")


@pytest.mark.slow
def test_a_disk_that_fills_up_leaves_the_previous_report(before):
    """The study fits under the limit, and the page does not."""
    limited = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000));"
    script = f"{limited} from annotaudit.cli.main import main; main()"
    done = subprocess.run([sys.executable, "-Bc", script, *AUDIT], capture_output=True, check=False)
    assert done.returncode == 2 and b"Error: Cannot write out" in done.stderr
    assert files("*") == before


def test_a_disk_that_says_it_is_full_only_at_the_last_sync_leaves_it_too(before, monkeypatch):
    Result(stored()).save("elsewhere")
    room = iter(range(len(list(Path("elsewhere").iterdir())) - 1))

    def sync(_):
        if next(room, None) is None:
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", sync)
    with pytest.raises(AnnotauditError, match=r"No space left on device\. Free some space"):
        Result(stored()).save("out")
    assert files("*") == before


def test_writers_take_turns_and_leave_no_lock_and_others_files(tmp_path):
    others, count = tmp_path / ".scores.csv.0a1b2c3d.tmp", tmp_path / "count"
    others.touch()
    count.write_text("0")

    def add_one(_):
        with sole_writer(tmp_path, ["count"]):
            n = int(count.read_text())
            time.sleep(0.001)
            count.write_text(str(n + 1))

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(add_one, range(120)))
    assert count.read_text() == "120" and set(tmp_path.iterdir()) == {others, count}


def test_a_full_disk_behind_standard_output_is_an_error_to_fix(tmp_path):
    script = (
        "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0));"
        "from annotaudit.cli.outcome import print_out; print_out('summary')"
    )
    with (tmp_path / "summary.txt").open("w") as file:
        command = [sys.executable, "-Bc", script]
        done = subprocess.run(command, stdout=file, stderr=subprocess.PIPE, check=False)
    assert b"AnnotauditError: Cannot write to standard output" in done.stderr.splitlines()[-1]
