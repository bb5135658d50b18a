import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest

from annotaudit.resources import bundled
from annotaudit.store import load_scores
from annotaudit.study.toml import load_study, split_score_source
from tests.report.reading import Html

SAMPLE = bundled("sample_data")
COMMENTS = pl.read_csv(SAMPLE / "comments.csv", infer_schema=False)
STUDY = load_study(SAMPLE / "study.toml")

OFFLINE_WITHOUT_MODELS = """
import sys

def refuse(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo"):
        raise RuntimeError("the demo used the network")
    if event == "import" and arguments[0] in ("torch", "transformers"):
        raise ImportError(arguments[0])

sys.addaudithook(refuse)
sys.modules["transformers"] = None
from annotaudit.cli.main import main
main()
"""


def run_offline(folder, *arguments):
    command = [sys.executable, "-c", OFFLINE_WITHOUT_MODELS, *arguments]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


def recoveries(result):
    return {
        (task["name"], recovery["annotator"]): recovery
        for task in result["tasks"]
        for recovery in task["recoveries"]
    }


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    """The terminal's text, the report's folder and the result."""
    folder = tmp_path_factory.mktemp("demo")
    done = run_offline(folder, "demo")
    assert done.returncode == 0, done.stderr
    report = folder / "annotaudit-report"
    return done.stdout, report, json.loads((report / "result.json").read_text(encoding="utf-8"))


@pytest.mark.slow
def test_the_demo_shows_a_collapse_that_is_recovered(demo):
    terminal, _, result = demo
    found = {(each["id"], each["task"], each["annotator"]) for each in result["findings"]}
    assert ("fallback-collapse", "sentiment", "smollm2-360m") in found
    assert ("recoverable", "sentiment", "smollm2-360m") in found
    recovery = recoveries(result)["sentiment", "smollm2-360m"]
    assert recovery["native"]["macro_f1"]["value"] == pytest.approx(0.12, abs=0.01)
    assert recovery["corrected"]["macro_f1"]["value"] == pytest.approx(0.54, abs=0.02)
    assert "Recovered" in terminal


@pytest.mark.slow
def test_the_demo_shows_a_task_that_offsets_cannot_repair(demo):
    found = recoveries(demo[2])
    assert found["sarcasm", "smollm2-360m"]["verdict"] == "no-signal"
    assert not {found["sarcasm", name]["verdict"] for name in STUDY.llm} & {"recovered", "improved"}


def test_every_output_says_that_a_model_made_the_reference(demo):
    terminal, report, _ = demo
    pages = [
        (report / name).read_text(encoding="utf-8")
        for name in ("report.html", "card.md", "methods.md")
    ]
    for text in (terminal, *pages):
        assert "no person did" in " ".join(text.split())
        text = text.replace("Human agreement: It needs two or more people.", "")
        assert not re.search("[Hh]uman|people's|from people|[Pp]eople (labelled|miss|were)", text)


@pytest.mark.slow
def test_the_demo_is_an_audit_of_its_copy_of_the_sample(demo, run):
    done = run("audit", demo[1] / "comments.csv", "--study", demo[1] / "study.toml", "--json")
    assert json.loads(done.stdout)["tasks"] == demo[2]["tasks"]
    assert [task["n_reference"] for task in demo[2]["tasks"]] == [207, 207]


def test_the_demo_tells_the_whole_story_before_any_fold(demo):
    html = (demo[1] / "report.html").read_text(encoding="utf-8")
    text = Html(html[: html.index("<details")]).text
    for part in (
        "smollm2-360m answered Neutral to all 413 items",
        "The LLMs' 100% agreement on Yes is an illusion",
        "get back 99 missed items and add 60 false flags, and misses of Neutral go from 0% to 62%",
        "-o train.csv",
    ):
        assert part in text


def test_the_demo_keeps_off_a_users_file(run):
    Path("comments.csv").write_text("mine")
    done = run("demo", "-o", ".")
    assert done.exit_code == 2 and "comments.csv, which is not the sample's" in done.stderr
    assert [path.read_text() for path in Path().iterdir()] == ["mine"]


@pytest.mark.slow
def test_the_demo_takes_the_report_options(run):
    done = run("demo", "-o", "out", "--json", "--fail-on", "fail")
    assert (done.exit_code, json.loads(done.stdout)["verdict"]) == (1, "fail")
    assert Path("out/report.html").exists()


def test_the_sample_has_400_different_texts():
    assert COMMENTS["text"].n_unique() == COMMENTS.height >= 400


@pytest.mark.parametrize("name", STUDY.llm)
def test_the_models_columns_are_the_top_scores_for_the_shipped_prompts(name):
    scores = load_scores(dict(map(split_score_source, STUDY.scores))[name])
    for task in STUDY.tasks:
        rows = scores.frame.filter(task=task.name).sort("item")
        best = rows.select(f"score_{label}" for label in task.labels).to_numpy().argmax(axis=1)
        assert COMMENTS[f"{name}_{task.name}"].to_list() == [task.labels[code] for code in best]
        [run] = [run for run in scores.runs if run.task == task.name]
        assert run.prompt == Path(task.prompt).read_text(encoding="utf-8").strip()


@pytest.mark.slow
def test_a_rerun_without_torch_names_the_extra(tmp_path):
    done = run_offline(tmp_path, "demo", "--rerun")
    assert done.returncode == 2
    assert "annotaudit[models]" in done.stderr


@pytest.mark.model
def test_a_rerun_gives_the_shipped_scores(run, tmp_path, monkeypatch):
    pytest.importorskip("transformers", reason="needs the models extra")
    shortened = shutil.copytree(SAMPLE, tmp_path / "sample")
    COMMENTS.head(30).write_csv(shortened / "comments.csv")
    monkeypatch.setattr("annotaudit.api.demo.bundled", lambda _: shortened)
    done = run("demo", "--rerun", "-o", "out", "--json")
    assert done.exit_code == 0, done.stderr
    fresh, shipped = (
        load_scores(str(path)).frame.sort("item", "task").select("^score_.*$").to_numpy()
        for path in (Path("out/scores.csv"), SAMPLE / "scores/flan-t5-small.csv")
    )
    assert fresh == pytest.approx(shipped[:60], abs=1e-3, nan_ok=True)
    result = json.loads(done.stdout)
    assert f"flan-t5-small={Path('out/scores.csv')}" in result["provenance"]["study"]["scores"]
    assert recoveries(result)["sentiment", "flan-t5-small"]["stored_match"]["value"] == 1
    assert "From the rerun, on sentiment" in done.stderr
