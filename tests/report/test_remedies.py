"""The command printed after a diagnosis does what its sentence promises."""

import shlex
from pathlib import Path

import polars as pl
import pytest

import annotaudit
from annotaudit.report.next_step import next_step
from annotaudit.report.task_view import task_views
from annotaudit.resources import bundled
from annotaudit.schema.provenance import Place
from tests.diagnostics import planted
from tests.diagnostics.conftest import Bench
from tests.report.results import changed, stored

PLACE = Place(files=["data.csv"], folder="out")
DIAGNOSE = "diagnose data.csv --gold gold --model planted --prompt prompt.txt --only wording -o out"


@pytest.mark.parametrize("is_stored", [False, True])
@pytest.mark.slow
def test_following_an_edited_prompt_gives_labels_that_pass(run, monkeypatch, is_stored):
    Bench(monkeypatch).plant(planted.distracted)
    planted.reviews().with_columns(old=pl.lit("Neutral")).write_csv("data.csv")
    printed = run(*DIAGNOSE.split(), *["--llm", "old"] * is_stored).stdout
    assert printed.startswith("FAIL")
    assert run(*shlex.split(printed.splitlines()[-1])[1:]).exit_code == 0
    if is_stored:
        flags = printed.split("`")[-2].split()
        assert run("audit", "data.csv", "--study", "out/study.toml", *flags).exit_code == 0
    assert annotaudit.load_result("annotaudit-report" if is_stored else "out-2").verdict == "pass"
    assert annotaudit.load_result("out").tasks[0].remedies


def step_of(result, **fields):
    remedy = result.tasks[0].remedies[0].model_copy(update=fields)
    return next_step(task_views(changed(result, remedies=(remedy,)))[0])


def test_offsets_are_exported_for_the_model_that_they_belong_to():
    assert step_of(stored(), annotator="gpt").words[-2:] == ("--train-on", "gpt")


def test_one_tasks_prompt_is_not_given_to_the_others():
    step = step_of(stored(tasks="ab"), action="edit-prompt", prompt_file="suggested_prompt_a.txt")
    assert "--prompt" not in step.command(PLACE)
    assert "suggested_prompt_a.txt this task's prompt" in step.hint(PLACE)


def test_another_model_is_asked_for_with_the_prompt_that_the_study_lacks():
    assert "--model MODEL --prompt FILE" in " ".join(step_of(stored(), action="change-model").words)


def test_a_diagnosis_never_suggests_another(run):
    sample = bundled("sample_data")
    data = pl.read_csv(sample / "comments.csv").select("id", "text", "^.*_sarcasm$")
    data.write_csv("d.csv")
    scores = f"flan-t5-small_sarcasm={sample / 'scores/flan-t5-small.csv'}"
    pl.read_csv(scores.split("=")[1]).filter(task="sarcasm").drop("task").write_csv("s.csv")
    given = ["d.csv", "--llm", "flan-t5-small_sarcasm", "--gold", "reference_sarcasm"]
    given += ["--scores", "flan-t5-small_sarcasm=s.csv", "-o", "out"]
    for command, suggests in (
        (["audit"], True),
        (["diagnose", "--only", "separation"], False),
        (["diagnose"], False),
    ):
        said = " ".join(run(*command, *given).stdout.split()) + Path("out/report.html").read_text()
        assert ("annotaudit diagnose" in said) == suggests
