import json
import os
import subprocess
import sys
from contextlib import suppress

import pytest

from annotaudit import Result
from annotaudit.report.terminal import MOST_LINES, Screen, terminal
from tests.report.results import CROSS_CHECK, changed, stored
from tests.report.shapes import SHAPES

REPORT = [sys.executable, "-m", "annotaudit", "report", "result.json"]


@pytest.mark.parametrize("focus", ["verdict", "ranking", "diagnosis"])
@pytest.mark.parametrize("shape", SHAPES)
def test_the_summary_fits_one_screen_and_holds_no_escapes(shape, focus):
    *lines, command = terminal(SHAPES[shape](), Screen(80), focus=focus).splitlines()
    assert len(lines) < MOST_LINES
    assert max(map(len, lines)) <= 80
    assert command.startswith("  annotaudit export")
    assert all(line.isprintable() for line in (*lines, command))


@pytest.mark.parametrize(
    ("focus", "first"),
    [("verdict", "fail    Do not train"), ("ranking", "rank "), ("diagnosis", "remedy  Apply")],
)
def test_each_command_leads_with_its_own_section(focus, first):
    assert terminal(stored(), Screen(), focus=focus).splitlines()[3].startswith(first)


def test_tasks_that_do_not_fit_are_counted():
    text = terminal(SHAPES["22-tasks"](), Screen())
    assert text.count("\nfail ") == 11
    n_shown = text.count("\npass ")
    assert f"And {11 - n_shown} more: all usable." in text


def test_cross_checks_show_both_values_however_many_tasks_there_are():
    text = terminal(changed(SHAPES["22-tasks"](), cross_checks=(CROSS_CHECK,)), Screen())
    assert "annotaudit 0.250000, statsmodels 0.500000" in text


def test_the_note_on_the_reference_is_printed():
    result = stored()
    reference = result.tasks[0].reference.model_copy(update={"note": "made by a model"})
    assert "ade by a model" in terminal(changed(result, reference=reference), Screen())


@pytest.mark.parametrize(
    ("verdict", "trips"),
    [
        ("fail", "fail warn unverified"),
        ("warn", "warn unverified"),
        ("unverified", "unverified"),
        ("pass", ""),
    ],
)
def test_the_gate_trips_at_its_level_and_worse(run, tmp_path, verdict, trips):
    result = changed(stored(), verdict=verdict).model_copy(update={"verdict": verdict})
    (tmp_path / "result.json").write_text(Result(result).to_json())
    for level in ("fail", "warn", "unverified"):
        outcome = run("report", "result.json", "--fail-on", level, "--json")
        assert outcome.exit_code == (level in trips.split())
        assert json.loads(outcome.stdout)["verdict"] == verdict
        assert "report.html" in outcome.stderr


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "result.json").write_text(Result(SHAPES["scripts"]()).to_json(), encoding="utf-8")
    return tmp_path


@pytest.mark.parametrize(("no_color", "coloured"), [("", True), ("1", False)])
@pytest.mark.slow
def test_a_terminal_gets_colour_unless_told_not_to(folder, no_color, coloured):
    reader, writer = pytest.importorskip("pty").openpty()
    env = os.environ | {"NO_COLOR": no_color, "TERM": "xterm"}
    with subprocess.Popen(REPORT, cwd=folder, env=env, stdout=writer):
        os.close(writer)
        shown = b""
        with suppress(OSError):
            while chunk := os.read(reader, 4096):
                shown += chunk
    os.close(reader)
    assert b"FAIL" in shown and (b"\x1b[" in shown) == coloured


@pytest.mark.slow
def test_a_pipe_gets_no_colour_and_survives_a_narrow_encoding(folder):
    env = os.environ | {"NO_COLOR": "", "PYTHONIOENCODING": "cp1252"}
    shown = subprocess.run(REPORT, cwd=folder, env=env, capture_output=True, check=True).stdout
    assert shown.startswith(b"FAIL") and b"\x1b" not in shown


@pytest.mark.slow
def test_a_closed_pipe_is_not_a_tripped_gate(folder):
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run(REPORT, cwd=folder, stdout=writer, stderr=subprocess.PIPE, check=False)
    os.close(writer)
    assert done.returncode == 0 and b"Traceback" not in done.stderr


def test_the_next_command_leaves_score_files_to_the_study():
    result = stored(
        inputs=["labels.csv", "runs/labels.csv"], study={"scores": ["a=runs/labels.csv"]}
    )
    assert "annotaudit export labels.csv --study" in terminal(result, Screen())
