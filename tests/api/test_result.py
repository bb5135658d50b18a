import json
import os
import subprocess
import sys

import pytest

from annotaudit import AnnotauditError, Result, audit, load_result
from annotaudit.api.result_tables import NAMES
from annotaudit.schema.result import StoredResult
from annotaudit.study.toml import load_study
from tests.report.reading import Html
from tests.report.results import stored
from tests.simulation import panel


@pytest.fixture(scope="module")
def result():
    return Result(stored())


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


def test_every_stored_field_is_an_attribute(result):
    assert all(getattr(result, name) == value for name, value in stored())
    assert list(result.to_dict()) == list(StoredResult.model_fields)
    assert json.loads(result.to_json()) == result.to_dict()


def test_a_saved_result_loads_as_it_was(result, tmp_path):
    assert result.save(tmp_path / "new" / "out") == tmp_path / "new" / "out" / "report.html"
    assert load_result(tmp_path / "new" / "out") == result
    assert load_study(tmp_path / "new" / "out" / "study.toml").llm == ("gpt", "claude", "llama")


def test_the_same_result_renders_to_the_same_bytes_in_another_process(result, tmp_path):
    result.save(tmp_path / "first")
    command = [sys.executable, "-m", "annotaudit", "report", "first", "-o", "second"]
    subprocess.run(command, cwd=tmp_path, env=os.environ | {"PYTHONHASHSEED": "7"}, check=True)
    assert contents(tmp_path / "second") == contents(tmp_path / "first")


@pytest.mark.slow
def test_rendering_loads_no_dataframe_library(tmp_path):
    audit(panel(0, 0.2, 0.5, 0.02, 0.1, 200, 200), output=tmp_path)
    script = (
        "import annotaudit, sys; annotaudit.load_result('.').save('again');"
        "print([name for name in ('polars', 'pandas', 'numpy', 'scipy') if name in sys.modules])"
    )
    assert subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path).strip() == b"[]"


def test_an_input_is_never_overwritten(tmp_path):
    (tmp_path / "result.json").write_text("my labels")
    with pytest.raises(AnnotauditError, match="one of the inputs"):
        Result(stored(file=str(tmp_path / "result.json"))).save(tmp_path)
    assert contents(tmp_path) == {"result.json": b"my labels"}


def test_rendering_again_in_place_keeps_an_edited_study(result, tmp_path):
    result.save(tmp_path)
    (tmp_path / "study.toml").write_text("max_miss = 0.1  # ours")
    load_result(tmp_path).save(tmp_path)
    assert (tmp_path / "study.toml").read_text() == "max_miss = 0.1  # ours"


def test_no_examples_keeps_item_text_out_of_every_output(result, run, tmp_path):
    result.save(tmp_path / "with")
    assert b"that was missed" in contents(tmp_path / "with")["report.html"]
    printed = run("report", "with", "-o", "without", "--no-examples", "--json").stdout_bytes
    outputs = [printed, *contents(tmp_path / "without").values()]
    assert len(outputs) >= 6 and not any(b"that was missed" in output for output in outputs)


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda text: text[: len(text) // 2], "damaged or is not JSON"),
        (lambda text: "", "damaged or is not JSON"),
        (lambda text: "[" * 100_000, "damaged or is not JSON"),
        (lambda text: "[1, 2]", "not an annotaudit result"),
        (lambda text: '{"format": 2, "anything": 1}', "format 2, from a newer annotaudit"),
        (lambda text: text.replace("{", '{"novelty": 1,', 1), "novelty, perhaps from a newer"),
        (
            lambda text: text.replace('"n_items": 5000', '"n_items": "x"'),
            "damaged at tasks.0.n_items",
        ),
        (lambda text: text.replace('"max_miss": 0.3', '"max_miss": NaN'), "damaged at max_miss"),
        (lambda text: text.replace('"label": "offensive"', '"label": "x"', 1), "damaged"),
        (lambda text: text.replace('"study": {', '"study": {"tasks": 3,'), "damaged"),
    ],
)
def test_a_damaged_or_newer_result_is_refused_clearly(result, run, tmp_path, damage, cause):
    (tmp_path / "result.json").write_text(damage(result.to_json()))
    outcome = run("report", "result.json")
    assert outcome.exit_code == 2 and cause in outcome.stderr


def test_a_missing_result_is_named(run):
    outcome = run("report", ".")
    assert outcome.exit_code == 2 and "result.json does not exist" in outcome.stderr


@pytest.mark.parametrize(
    "name", sorted({*NAMES} - {"group_shares", "group_contrasts", "regression"})
)
def test_tables_are_the_same_in_pandas_and_polars(result, name):
    pandas, polars = result.table(name), result.table(name, "polars")
    assert len(polars) > 0
    assert pandas.astype(object).where(pandas.notna(), None).to_dict("records") == polars.to_dicts()


def test_an_estimate_is_three_columns_and_an_undefined_one_is_null(result):
    row = result.table("misses", "polars").row(0, named=True)
    assert (row["annotator"], row["label"], row["precision"]) == ("vote", "hateful", None)
    assert (row["miss_rate"], row["miss_rate_low"], row["miss_rate_high"]) == (0.75, 0.551, 0.88)


def test_an_empty_table_keeps_its_columns():
    table = Result(stored(healthy=["hate"])).table("recoveries")
    assert table.empty and "corrected_macro_f1_low" in table


def test_a_misspelt_table_gets_a_hint(result):
    with pytest.raises(AnnotauditError, match="Did you mean 'misses'"):
        result.table("mises")


def test_a_notebook_gets_the_verdict_and_none_of_our_styles(result):
    shown = Html(result._repr_html_())
    assert "the vote missed 18 of 24" in shown.text
    assert shown.count("style") == shown.count("script") == 0
    assert Html(dict(shown.tags)["iframe"]["srcdoc"]).count("figure") >= 10
    assert repr(result).startswith("FAIL: Do not train")
