"""Invented files of the kinds that were misread. Each folder's case.json says what is right.

options    The files and options, as typed after the command's name.
labels     {annotator or annotator/task: {item: label or null}}, in any letter case.
n_items    Of the first task.
verdict    Those that are right.
findings   Ids that must be raised; `absent` are those that must not be.
refusal    Words that an error must hold. With other expectations, either outcome is right.
"""

import json
import shutil
from pathlib import Path

import polars as pl
import pytest

CASES = sorted((Path(__file__).parent / "cases").glob("*/*/case.json"))
AUDITED = {"n_items", "verdict", "findings", "absent"}


def test_every_case_is_there():
    assert len(CASES) == 68


@pytest.mark.parametrize("path", CASES, ids=lambda path: path.parent.name)
def test_a_case_is_read_rightly_or_refused_with_its_cause(path, run, tmp_path):
    case = json.loads(path.read_text("utf-8"))
    shutil.copytree(path.parent, tmp_path, dirs_exist_ok=True)
    done = run("export", *case["options"], "--long", "-o", "read.parquet")
    if done.exit_code == 2:
        error = done.stderr.rpartition("Error")[2].casefold()
        assert "refusal" in case and all(word.casefold() in error for word in case["refusal"])
        return
    assert case.keys() & (AUDITED | {"labels"}), "it should have been refused"
    read = {}
    for row in pl.read_parquet("read.parquet").iter_rows(named=True):
        for who in (row["annotator"], f"{row['annotator']}/{row['task']}"):
            read.setdefault(who, {})[row["item"]] = row["label"] and row["label"].casefold()
    for who, labels in case.get("labels", {}).items():
        expected = {item: label and label.casefold() for item, label in labels.items()}
        assert {item: read[who].get(item) for item in labels} == expected
    if case.keys() & AUDITED:
        result = json.loads(run("audit", *case["options"], "--json").stdout)
        raised, n_items = {one["id"] for one in result["findings"]}, result["tasks"][0]["n_items"]
        assert raised >= set(case.get("findings", [])) and raised.isdisjoint(case.get("absent", []))
        assert result["verdict"] in case.get("verdict", [result["verdict"]])
        assert n_items == case.get("n_items", n_items)
