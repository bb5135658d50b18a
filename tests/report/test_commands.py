"""Every command that the page and the terminal suggest, run by a shell as it stands."""

import html
import os
import re
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from annotaudit import audit, load_result
from annotaudit.report.commands import shell_line
from tests import simulation as sim

ROLES = ("--llm", "llm_*", "--gold", "gold")


def suggested(done, folder):
    page = Path(folder, "report.html").read_text(encoding="utf-8")
    found = re.findall(r'<code class="command">(.*?)</code>', page)
    commands = [html.unescape(re.sub("<[^>]*>", "", one)) for one in found]
    return list(dict.fromkeys([*commands, done.stdout.splitlines()[-1].strip()]))


def paste(command):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    serves = command.startswith("annotaudit label")
    with subprocess.Popen(
        ["bash", "-c", f"exec {command}{' --no-browser' * serves}"],
        env=os.environ | {"PATH": path},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    ) as process:
        if serves:
            assert "http://127.0.0.1:" in process.stdout.readline(), process.stderr.read()
            process.send_signal(signal.SIGINT)
        said = process.communicate()[1]
    assert process.returncode == 0 or serves, said
    return said


def write(name, recalls, n_checked=400, size=400):
    rng = np.random.default_rng(0)
    truth = rng.random(size) < 0.3
    llms = [sim.raters(rng, truth, recall, 0.02, n=1)[0] for recall in recalls]
    checked = sim.random_subset(rng, size, n_checked)
    Path(name).parent.mkdir(exist_ok=True)
    data = sim.frame(llms, gold=truth if n_checked else None, checked=checked)
    data.with_columns(note=pl.format("item {}", "id")).write_csv(name)


def files():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("data", "words", "names"),
    [
        (None, ("demo",), {"export", "label", "sample"}),
        ({"recalls": (0.2, 0.2, 0.95)}, ("compare", *ROLES), {"export"}),
        ({"recalls": (0.95,)}, ("audit", *ROLES), {"export"}),
        ({"recalls": (0.3,), "n_checked": 200}, ("audit", *ROLES), {"label", "sample"}),
        ({"recalls": (0.7,), "n_checked": 60}, ("audit", *ROLES), {"label", "sample"}),
        ({"recalls": (0.7,), "n_checked": 0}, ("audit", *ROLES[:2], "--text", "note"), {"label"}),
    ],
    ids=["demo", "compare", "pass", "fail", "unsettled", "no reference"],
)
def test_every_suggested_command_runs_and_replaces_nothing(run, data, words, names):
    for name in ("train.csv", "to-label.csv", "my audit-2/report.html") if data else ():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text("mine")
    if data:
        write("data/my data.csv", **data)
        words = (*words, "data/my data.csv", "-o", "my audit")
    folder = "my audit" if data else "annotaudit-report"
    commands, before = suggested(run(*words), folder), files()
    assert {command.split()[1] for command in commands} == names
    said = [paste(command) for command in commands]
    assert all(f"{folder}/study.toml" in shlex.split(command) for command in commands)
    assert files().items() > before.items()
    if not data:
        assert {"corrected", "human"} <= set(pl.read_csv("train.csv")["source"])
        assert "207 from the reference" in said[0] and "people" not in said[0]


def test_the_spreadsheet_route_runs_too(run):
    write("d.csv", (0.7,), n_checked=0)
    done = run("audit", "d.csv", "--llm", "llm_0")
    assert "put `sample -n 300` in place of `label`" in " ".join(done.stdout.split())
    assert (
        run(
            *shlex.split(done.stdout.splitlines()[-1].replace(" label ", " sample -n 300 "))[1:]
        ).exit_code
        == 0
    )


@pytest.mark.slow
def test_an_unfinished_sheet_is_resumed_and_no_second_one_started(run):
    write("d.csv", (0.7,), n_checked=0)
    run("sample", "d.csv", "-n", 50, "-o", "my sheet.csv")
    command = run("audit", "d.csv", "my sheet.csv").stdout.splitlines()[-1].strip()
    assert command.endswith("-o 'my sheet.csv'") and "50 left to label" in paste(command)


def test_a_result_names_the_folder_that_it_was_first_saved_in(run, tmp_path):
    write("data/d.csv", (0.95,))
    result = audit(tmp_path / "data/d.csv", llm="llm_0", gold="gold")
    first, second = (result.save(tmp_path / name).read_text() for name in ("first", "second"))
    assert first == second and load_result("second") == result
    assert "annotaudit export data/d.csv" in first and "first/study.toml" in first
    assert str(tmp_path) not in first


@pytest.mark.parametrize(
    ("word", "typed"),
    [
        ("out/study.toml", "out/study.toml"),
        ("my labels.csv", '"my labels.csv"'),
        ("ana's & bo's.csv", "\"ana's & bo's.csv\""),
        ("No,Yes", '"No,Yes"'),
        ("C:\\my data\\", '"C:\\my data\\\\"'),
        ('say "a|b"', '"say ""a|b"""'),
        ("a %OS% b", '"a "^%"OS"^%" b"'),
        ("", '""'),
    ],
)
def test_a_command_is_quoted_for_the_systems_shell(word, typed, monkeypatch):
    assert shlex.split(shell_line(["annotaudit", word])) == ["annotaudit", word]
    monkeypatch.setattr("sys.platform", "win32")
    assert shell_line(["annotaudit", word]) == f"annotaudit {typed}"
