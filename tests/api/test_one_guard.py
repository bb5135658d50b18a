"""Every command that writes: what it may replace, and for whom the new file is readable."""

import re
from pathlib import Path
from unittest import mock

import polars as pl
import pytest

from annotaudit import AnnotauditError, export
from annotaudit.cli.main import main
from annotaudit.columns import Columns
from annotaudit.tabular import SUFFIXES
from tests.diagnostics.conftest import Bench
from tests.diagnostics.planted import distracted, reviews

pytestmark = pytest.mark.usefixtures("in_an_empty_folder")
DATA = pl.DataFrame(
    {"id": range(60), "text": [f"Text {n}" for n in range(60)], "gpt": ["Yes", "No", "No"] * 20}
)
MODEL = "--model planted --prompt prompt.txt"
REPORT = ["card.md", "errors.csv", "methods.md", "study.toml", "tables.tex"]
# Each command, and those of its files in out/ that people work in.
COMMANDS = {
    "audit data.csv --llm gpt --gold gold -o out": REPORT,
    "compare data.csv --llm big --llm gpt --gold gold -o out": REPORT,
    "diagnose data.csv --llm gpt --gold gold --only separation -o out": REPORT,
    "demo -o out": ["comments.csv", "errors.csv"],
    "report saved --no-examples -o out": ["card.md", "methods.md"],
    "export data.csv --llm gpt --gold gold -o out/a.csv": ["a.csv"],
    "sample items.csv -n 9 -o out/a.csv": ["a.csv"],
    "sample items.csv -n 9 -o out/a.json": ["a.json", "a.label-studio.xml"],
    "label items.csv -n 9 --no-browser -o out/a.csv": ["a.csv"],
    f"score reviews.csv --labels Negative,Neutral,Positive {MODEL} -o out/a.csv": ["a.csv"],
}


@pytest.fixture
def pasted(run, monkeypatch):
    Bench(monkeypatch).plant(distracted)
    monkeypatch.setattr("annotaudit.api.label.serve", mock.Mock())
    DATA.write_csv("items.csv")
    reviews(n=20).write_csv("reviews.csv")
    DATA.with_columns(gold=pl.col("gpt").shift(1), big="gpt").write_csv("data.csv")
    assert run("audit", "data.csv", "--llm", "gpt", "--gold", "gold", "-o", "saved").exit_code == 0
    return lambda command: run(*command.split())


def files():
    return {path: path.read_bytes() for path in Path("out").rglob("*") if path.is_file()}


def test_the_list_has_every_command():
    assert {command.split()[0] for command in COMMANDS} == set(main.list_commands(None))


@pytest.mark.slow
@pytest.mark.parametrize("command", COMMANDS)
def test_a_command_replaces_only_its_own_untouched_files_and_keeps_them_private(pasted, command):
    assert (done := pasted(command)).exit_code == 0, done.stderr
    for path in (first := files()):
        path.chmod(0o600)
    assert (done := pasted(command)).exit_code == 0, done.stderr
    assert {path.stat().st_mode & 0o777 for path in first} == {0o600}
    for path in (Path("out", name) for name in COMMANDS[command]):
        ours = path.read_bytes()
        path.write_text("id,my_review\n1,keep this\n")
        before, done = files(), pasted(command)
        assert done.exit_code == 2 and path.name in done.stderr and files() == before
        path.write_bytes(ours)


@pytest.mark.parametrize("name", ["errors.csv", "card.md"])
def test_a_reports_file_that_was_edited_in_the_middle_stays(pasted, name):
    path = Path("saved", name)
    path.write_text(edited := path.read_text().replace("Yes", "Yes!", 1))
    assert pasted("audit data.csv --llm gpt --gold gold -o saved").exit_code == 2
    assert path.read_text() == edited


@pytest.mark.slow
def test_an_edited_suggestion_stays_and_an_untouched_one_is_replaced(monkeypatch):
    bench = Bench(monkeypatch)
    for _ in range(2):
        bench(distracted, only="wording", output="out")
    [suggested] = Path("out").glob("sugg*")
    suggested.write_text("Mine")
    [remedy] = bench(distracted, only="wording", output="out").remedies
    assert suggested.read_text() == "Mine" and Path("out", remedy.prompt_file).read_text() != "Mine"


def reviewed(path):
    """One label is changed, and the file saved as another program would."""
    if path.suffix in (".xlsx", ".parquet"):
        kind = "excel" if path.suffix == ".xlsx" else "parquet"
        rows = getattr(pl, f"read_{kind}")(path)
        column = "label" if "label" in rows else "final_label"
        getattr(rows.with_columns(rows[column].scatter(0, "No")), f"write_{kind}")(path)
    else:
        path.write_text(re.sub("Yes", "No", path.read_text(), count=1))


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("form", [{}, {"long": True}, {"keep_columns": True}])
def test_an_export_is_replaced_until_somebody_edits_it(suffix, form):
    path = Path(f"train{suffix}")
    export(DATA, output=path, **form)
    export(DATA.head(30).rename({"gpt": "claude"}), output=path)
    export(DATA, output=path, **form)
    reviewed(path)
    before = path.read_bytes()
    with pytest.raises(AnnotauditError, match=f"would replace {path}, which .* been edited"):
        export(DATA, output=path, **form)
    assert path.read_bytes() == before


@pytest.mark.parametrize(
    "resave",
    [
        lambda text: "\ufeff" + text.replace(",", ";").replace("\n", "\r\n"),
        lambda text: "".join(text.splitlines(keepends=True)[:-1]),
        lambda text: text.replace("\n", ",checked\n"),
    ],
)
def test_a_resaved_export_stays(resave):
    export(DATA, output="train.csv")
    Path("train.csv").write_text(resave(Path("train.csv").read_text()))
    with pytest.raises(AnnotauditError, match="been edited"):
        export(DATA, output="train.csv")


def test_an_edit_that_is_saved_while_the_export_runs_stays():
    export(DATA, output="train.csv")
    with mock.patch("annotaudit.api.export.training_rows") as slow:
        slow.side_effect = lambda *_: reviewed(Path("train.csv")) or [Columns(DATA)]
        with pytest.raises(AnnotauditError, match="been edited"):
            export(DATA, output="train.csv")


def test_scores_replace_no_reviewed_export_and_no_table_of_the_users(pasted):
    export(DATA, output="out/scores.csv")
    reviewed(Path("out/scores.csv"))
    before, given = files(), f"reviews.csv --labels Negative,Neutral,Positive {MODEL}"
    for command in (f"score {given} -o out/scores.csv", f"audit {given} --gold gold -o out"):
        assert "would replace out/scores.csv" in pasted(command).stderr and files() == before
