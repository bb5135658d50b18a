"""`export --keep-columns` gives users their own table back."""

from datetime import date

import pandas as pd
import polars as pl
import pytest

from annotaudit import AnnotauditError, audit, export
from tests import simulation as sim
from tests.lookup import findings_of

pytestmark = pytest.mark.usefixtures("in_an_empty_folder")
OWN = pl.DataFrame(
    {
        "stars": [5, None, 3, 5],
        "id": ["b", "007", "a", "b"],
        "gpt": ["No", "yes.", "No", "No"],
        "gold": ["Yes", None, None, "Yes"],
        "tags": [["x"], [], ["y", "z"], ["x"]],
    }
)
OPTIONS = {"llm": "gpt", "gold": "gold", "labels": "Yes,No", "keep_columns": True}
ADDED = ["final_label", "final_source", "final_confidence"]
ADDED += ["final_changed", "final_needs_review", "final_review_reason"]
ADDED += ["final_inclusion_probability"]


@pytest.mark.parametrize(
    "form", ["polars", "pandas", "write_parquet", "write_ndjson", "write_json"]
)
def test_rows_columns_and_types_come_back(form):
    data = {"polars": OWN, "pandas": pd.DataFrame(OWN.to_dict(as_series=False))}.get(form, "a")
    if form.startswith("write"):
        getattr(OWN, form)("a")
    rows = export(data, output="out.csv", **OPTIONS)
    assert rows.columns == [*OWN.columns, *ADDED] and rows.drop(ADDED).rows() == OWN.rows()
    assert rows["final_label"].to_list() == ["Yes", "Yes", "No", "Yes"]
    assert rows["final_source"].to_list() == ["human", "model", "model", "human"]
    assert pl.read_csv("out.csv")["tags"][2] == '["y", "z"]'


def test_a_csv_comes_back_cell_for_cell_beside_a_smaller_file():
    OWN.drop("tags", "gold").write_csv("a.csv")
    OWN.select("id", "gold").head(1).write_csv("gold.csv")
    for _ in range(2):
        export(["gold.csv", "a.csv"], output="out.csv", **OPTIONS)
    given, written = (pl.read_csv(name, infer_schema=False) for name in ("a.csv", "out.csv"))
    assert written.drop(ADDED).equals(given)


def test_it_says_which_rows_changed_and_which_need_review():
    data = pl.DataFrame({"gpt": ["No", "No", "?", "Yes"], "gold": ["Yes", "No", None, None]})
    rows = export(data, **OPTIONS)
    assert rows["final_changed"].to_list() == [True, False, False, False]
    assert rows["final_needs_review"].to_list() == [False, False, True, False]
    assert rows["final_review_reason"].to_list() == [None, None, "no-label", None]


def test_each_task_gets_its_columns():
    data = pl.DataFrame({"gpt_a": ["x", "y"], "gpt_b": ["p", "q"], "gold_a": ["y", None]})
    rows = export(data, columns="{annotator}_{task}", llm="gpt", gold="gold", keep_columns=True)
    assert rows.select("a_label", "a_source", "b_label").rows() == [
        ("y", "human", "p"),
        ("y", "model", "q"),
    ]


def test_no_column_of_the_users_is_replaced():
    with pytest.raises(AnnotauditError, match="would replace 'final_label'"):
        export(OWN.with_columns(final_label=1), **OPTIONS)


def test_the_new_column_is_no_reference():
    rows = export(sim.panel(0, 0.2, 0.2, 0.01, 0.1), keep_columns=True, output="out.csv")
    result = audit(rows.drop("gold"), llm="llm_0", gold="final_label")
    assert result.verdict == "fail" and findings_of(result, "circular-reference")
    assert audit("out.csv").tasks[0].n_reference == 1000


@pytest.mark.parametrize("name", ["out.csv", "out.jsonl"])
@pytest.mark.parametrize("picture", [b"\xff", {"bytes": b"\xff", "path": "a.png"}, [b"\xff"]])
def test_bytes_go_only_into_parquet(run, name, picture):
    pl.DataFrame({"gpt": ["Yes", "No"], "image": [picture] * 2}).write_parquet("d.parquet")
    done = run("export", "d.parquet", "--llm", "gpt", "--keep-columns", "-o", name)
    assert done.exit_code == 2 and "cannot hold the bytes in 'image'" in done.output
    assert run("export", "d.parquet", "--keep-columns", "-o", "out.parquet").exit_code == 0


def test_shards_whose_types_have_nothing_in_common_are_sent_to_a_folder(run):
    for name, when in (("a", [1]), ("b", date(2020, 1, 1))):
        pl.DataFrame({"id": [name], "gpt": ["Yes"], "when": [when]}).write_parquet(
            f"{name}.parquet"
        )
    given = ["a.parquet", "b.parquet", "--llm", "gpt", "--labels", "Yes,No", "--keep-columns"]
    assert "Export to a folder" in run("export", *given, "-o", "out.parquet").output
    assert run("export", *given, "-o", "out/").exit_code == 0
