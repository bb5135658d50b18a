"""A large table's texts stay in its files, and every output is what it would be if they did not."""

import json
import os
import re
import shutil
from pathlib import Path
from tempfile import TemporaryFile
from unittest import mock

import numpy as np
import polars as pl
import pytest

from annotaudit import AnnotauditError, audit, export
from annotaudit.columns import Column
from annotaudit.reading import read_dataset
from annotaudit.reading.inputs import read_grids
from annotaudit.study import Study
from tests import simulation as sim

N = 900
KEY = "sk-" + "a1B2" * 9


def corpus():
    rng = np.random.default_rng(0)
    truth = (rng.random(N) < 0.25).astype(int)
    llms = sim.raters(rng, truth, 0.6, 0.05, n=2)
    words = np.array([["plain", "calm", "dull"], ["sharp", "wry", "dull"]])
    texts = [
        f"{row * 7919 % N} is {' and '.join(rng.choice(words[k], 3))}"
        for row, k in enumerate(truth)
    ]
    texts[5:9] = None, "=1+1, on\ntwo lines", texts[20].upper(), f"Error: invalid api key {KEY}"
    return sim.frame(llms, gold=truth, checked=sim.random_subset(rng, N, 200)).with_columns(
        id=pl.format("item-{}", pl.int_range(N) * 13 % N),
        text=pl.Series(texts),
        site=pl.Series(rng.choice(["blog", "forum"], N)),
    )


def shards(table, names=("a", "b", "c")):
    Path("data").mkdir()
    for name, part in zip(names, table.iter_slices(N // 3 + 1), strict=True):
        part.write_parquet(f"data/{name}.parquet")
    return ["data"]


def saved(table, name):
    table.write_csv(name) if name.endswith("csv") else table.write_parquet(name)
    return [name]


def checked_apart(table):
    gold = table.drop_nulls("gold").select("id", "gold", "text").reverse()
    stranger = pl.DataFrame({"id": ["gone"], "gold": ["No"], "text": ["It was removed."]})
    return saved(pl.concat([gold.cast(pl.String), stranger]), "gold.csv")


def untidy(table):
    header, *lines = table.write_csv().splitlines(keepends=True)
    rows = [header, *lines[:300], ",,,,,\n", header, *lines[300:], lines[40], "Total,,,,,\n"]
    Path("d.csv").write_text("".join(rows))
    return ["d.csv"]


SPLITS = ("test-00000-of-00001", "train-00000-of-00002", "train-00001-of-00002")
SHAPES = {
    "Parquet": lambda table: saved(table, "d.parquet"),
    "an untidy CSV file": untidy,
    "shards with no ids": lambda table: shards(table.drop("id")),
    "shards, then people's file": lambda table: shards(table.drop("gold")) + checked_apart(table),
    "people's file, then shards": lambda table: checked_apart(table) + shards(table.drop("gold")),
    "splits with their own ids": lambda t: shards(t.with_columns(id=pl.int_range(N) % 602), SPLITS),
    "two tasks": lambda t: [*saved(t.rename({"site": "task"}), "d.csv"), "--task", "task"],
    "a sample from the top": lambda t: saved(t.sort(pl.col("gold").is_null()), "d.parquet"),
}
COMMANDS = (
    "audit -o report",
    "export -o labels.csv",
    "export -o labels.parquet --train-on repaired",
    "export -o own.json --keep-columns",
    "export -o long.jsonl --long",
    "sample -o sheet.csv -n 30",
)


def outputs(run, given):
    said = ""
    for command in COMMANDS:
        name, _, path, *flags = command.split()
        done = run(name, *given, "-o", f"out/{path}", *flags)
        assert done.exit_code == 0, done.output
        said += done.output
    sheet = pl.read_csv("out/sheet.csv", infer_schema=False)
    sheet.with_columns(pl.col("^human_1.*$").fill_null("Yes")).write_csv("out/sheet.csv")
    said += run("audit", *given, "out/sheet.csv", "-o", "out/report").output
    assert "Weighted the labels" in said and KEY not in said
    found = {
        "said": re.sub(r".*\.\.\.\n", "", said),
        "labels.parquet": pl.read_parquet("out/labels.parquet").rows(),
    }
    for path in Path("out").rglob("[a-z]*.[cj]s*"):
        found[path.name] = re.sub(r"\d{4}-\d\d-\d\dT[\d:]+", "", path.read_text())
    shutil.rmtree("out")
    return found


@pytest.mark.slow
@pytest.mark.parametrize("shape", SHAPES)
def test_every_output_is_the_same_and_no_text_is_held(run, as_large, monkeypatch, shape):
    given = SHAPES[shape](corpus())
    expected = outputs(run, given)
    as_large()
    loaded, whole = set(), Column.whole

    def watched(column):
        if column.held is None and len(column) > 250:  # more than a sheet or people's file has
            loaded.add(column.name)
        return whole(column)

    monkeypatch.setattr(Column, "whole", watched)
    assert outputs(run, given) == expected and len(expected) > 9
    assert "text" not in loaded


def test_only_codes_are_held_and_a_full_dictionary_loses_no_answer(run, as_large):
    replies = (
        pl.when(pl.int_range(N) > 400).then(pl.format("Yes, as of {}", "id")).otherwise("llm_0")
    )
    table = corpus().with_columns(llm_0=replies)
    expected = export(table, long=True, labels="Yes,No")
    as_large()
    for name in ("d.csv", "d.parquet"):
        dataset = read_dataset(saved(table, name), Study(labels="Yes,No"))
        assert {"id", "text"} <= dataset.tasks[0].items.lazy.keys()
        assert export(name, long=True, labels="Yes,No").equals(expected)


@pytest.mark.parametrize("name", ["o.csv", "o.parquet", "o.csv --keep-columns", "o --keep-columns"])
def test_a_file_that_changes_meanwhile_is_named_and_nothing_is_written(
    run, as_large, monkeypatch, name
):
    from annotaudit.api import export as module

    def then_replaced(*arguments, choose=module.training_rows):
        rows = choose(*arguments)
        saved(corpus().reverse(), "d.parquet")
        return rows

    as_large()
    monkeypatch.setattr(module, "training_rows", then_replaced)
    done = run("export", *saved(corpus(), "d.parquet"), "-o", *name.split())
    assert done.exit_code == 2 and "d.parquet has changed or moved since it was read" in done.output
    assert [path.name for path in Path().iterdir()] == ["d.parquet"]


def test_an_archives_parquet_file_is_read_before_its_copy_goes(run, as_large):
    shards(corpus())
    expected = audit("data").to_json()
    as_large()
    found = audit(shutil.make_archive("packed", "zip", "data")).to_json()
    assert json.loads(found)["tasks"] == json.loads(expected)["tasks"]


@pytest.mark.parametrize("name", ["d.csv", "d.parquet"])
def test_a_cell_over_the_limit_is_refused_though_nothing_shows_it(run, as_large, monkeypatch, name):
    text = pl.when(pl.int_range(N) == 650).then(pl.lit("x\n" * 300)).otherwise("text")
    as_large()
    monkeypatch.setattr("annotaudit.reading.limits.check_gaps", lambda *_: None)
    monkeypatch.setattr("annotaudit.reading.limits.MAX_CELL_BYTES", 500)
    with pytest.raises(AnnotauditError, match="a value of column 'text' is larger than the limit"):
        audit(saved(corpus().with_columns(text=text), name))


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")  # noqa: PTH110
def test_no_room_for_the_copy_of_a_csv_files_texts_names_the_ways_out(run, as_large, monkeypatch):
    as_large()
    full = Path("/dev/full").open("r+b", buffering=0)  # noqa: SIM115
    monkeypatch.setattr("annotaudit.reading.formats.spill.TemporaryFile", lambda **_: full)
    with pytest.raises(AnnotauditError, match=r"no room for a copy of the texts of d\.csv.*TMPDIR"):
        audit(saved(corpus(), "d.csv"))


@pytest.mark.parametrize("name", ["d.csv", "d.parquet"])
def test_texts_that_start_after_blank_rows_stay_in_the_file(run, as_large, name):
    late = pl.when(pl.int_range(N) >= 250).then(pl.col("text") + " and so on" * 100)
    expected = export(table := corpus().with_columns(text=late), text="text")
    as_large()
    assert "text" in read_grids([*map(Path, saved(table, name))])[0].cells.lazy
    assert export(name, text="text").equals(expected)


def test_many_csv_shards_share_one_open_file(run, as_large):
    for at, part in enumerate(corpus().iter_slices(30)):
        part.write_csv(f"{at:02}.csv")
    as_large()
    with mock.patch(
        "annotaudit.reading.formats.spill.TemporaryFile", wraps=TemporaryFile
    ) as opened:
        assert audit("*.csv").tasks[0].n_items == N and opened.call_count == 1
