"""People's answers are never replaced, and a broken stream or disk costs no result."""

import json
import os
import resource
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest

from annotaudit import AnnotauditError, audit, export, sample, score
from tests import simulation as sim

pytestmark = pytest.mark.usefixtures("in_an_empty_folder")
DATA = sim.panel(0, 0.2, 0.5, 0.02, 0.1, 2000, 100).with_columns(text=pl.format("Text {}", "id"))
OPTIONS = {"llm": "llm_*", "gold": "gold"}
ONE = pl.when(pl.int_range(pl.len()) == 3)
FILLED = {
    "renamed": lambda s: s.with_columns(human_1=pl.lit("Yes")).rename({"human_1": "Mira"}),
    "renamed, one typo": lambda s: s.with_columns(human_1=ONE.then(pl.lit("Yse"))).rename(
        {"human_1": "x"}
    ),
    "added first": lambda s: s.select(pl.lit("No").alias("mine"), pl.all()),
    "added last": lambda s: s.with_columns(verdict=ONE.then(pl.lit("y"))),
    "no code": lambda s: s.with_columns(human_1=pl.lit("No")).drop("sheet"),
    "renamed, no code": lambda s: s.select("id", Mira=pl.lit("No")),
}


@pytest.mark.parametrize("double", [0, 0.2])
@pytest.mark.parametrize("fill", FILLED.values(), ids=FILLED)
def test_a_sheet_with_answers_is_not_replaced(fill, double):
    fill(sample(DATA, n=20, output="s.csv", double=double, **OPTIONS)).write_csv("s.csv")
    before = Path("s.csv").read_bytes()
    for command, more in [(sample, {"n": 20}), (export, {})]:
        with pytest.raises(AnnotauditError, match="started to fill"):
            command(DATA, output="s.csv", **more, **OPTIONS)
    with pytest.raises(AnnotauditError, match=r"s\.csv is a .*sheet"):
        score(DATA, output="s.csv", model="none", prompt="none.txt")
    with pytest.raises(AnnotauditError, match="a sample's design"):
        export(DATA, output="s.design.json", **OPTIONS)
    assert Path("s.csv").read_bytes() == before


@pytest.mark.parametrize("name", ["a.csv", "a.xlsx", "a.json"])
def test_our_own_outputs_are_replaced(name):
    sample(DATA.rename({"text": "review"}), n=20, output=name, **OPTIONS)
    for n in (21, 22):
        assert sample(DATA, n=n, output=name, **OPTIONS).height == n
    for more in ({}, {"long": True}, {}):
        assert export(DATA[:200], output=name, **more, **OPTIONS).height >= 200


def command(*arguments, **options):
    DATA.write_csv("d.csv")
    words = [sys.executable, "-m", "annotaudit", *arguments, "d.csv"]
    return subprocess.run(words, **options)


@pytest.mark.slow
@pytest.mark.parametrize("stream", [1, 2])
@pytest.mark.parametrize("is_pipe", [True, False])
def test_a_closed_stream_costs_no_report(stream, is_pipe):
    def close():
        reader, writer = os.pipe()
        os.close(reader)
        os.dup2(writer, stream) if is_pipe else os.close(stream)

    assert command("audit", preexec_fn=close).returncode == 0
    assert Path("annotaudit-report/report.html").exists()


@pytest.mark.slow
@pytest.mark.parametrize("name", ["o.parquet", "o.xlsx", "o.csv", "o.jsonl"])
def test_a_failed_write_is_an_error_to_fix(name):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))

    done = command("export", "-o", name, preexec_fn=limit, capture_output=True, text=True)
    assert done.returncode == 2 and f"Cannot write {name}" in done.stderr
    assert [path.name for path in Path().iterdir()] == ["d.csv"]


def test_a_tilde_is_the_home_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    audit(DATA, output="~/x", **OPTIONS)
    assert (tmp_path / "home/x/report.html").exists() and not Path("~").exists()


def test_label_studio_gets_no_null_text():
    data = DATA.with_columns(text=pl.when(pl.col("id") % 2 == 0).then("text"))
    sample(data, n=20, output="s.json", **OPTIONS)
    texts = [task["data"]["text"] for task in json.loads(Path("s.json").read_bytes())]
    assert "" in texts and None not in texts
