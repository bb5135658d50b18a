"""A folder that the datasets library wrote comes back in its own shape, which that opens."""

import shlex
import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow.parquet as pq
import pytest
import yaml

from annotaudit import AnnotauditError, audit, export, load_result
from annotaudit.exporting import shards
from annotaudit.reading.columns.hub_splits import split_names
from annotaudit.reading.items import iter_items
from annotaudit.study import Study
from tests import simulation as sim

datasets = pytest.importorskip("datasets")
pytestmark = pytest.mark.usefixtures("in_an_empty_folder")

NAMES = ["spam", "ham", "never used"]
SIZES = {"train": (600, 3), "validation": (150, 1), "test": (200, 2)}
EXPORT = ("export", "ds", "--keep-columns", "-o", "out")
NEW = ["label", "source", "confidence", "changed", "needs_review", "review_reason"]
NEW += ["inclusion_probability"]
BODY = "\n# My mail\n\nWritten by me.\n"


@pytest.fixture(autouse=True, scope="module")
def offline():
    """For this file alone, since other tests download models."""
    with pytest.MonkeyPatch.context() as patch:
        for name in ("huggingface_hub.constants", "datasets.config"):
            patch.setattr(f"{name}.HF_HUB_OFFLINE", True)
        yield


def a_split(name, n):
    """Ids start again in each split, and the model's classes are numbered the other way round."""
    rng = np.random.default_rng(n)
    truth = rng.random(n) < 0.3
    (said,) = sim.raters(rng, truth, 0.85, 0.05, n=1)
    features = {
        "id": datasets.Value("int32"),
        "text": datasets.Value("string"),
        "llm_gpt": datasets.ClassLabel(names=["ham", "spam"]),
        "gold": datasets.ClassLabel(names=NAMES),
        "sizes": datasets.List(datasets.Value("float32"), length=2),
        "meta": {"day": datasets.Value("uint16"), "tags": datasets.List(datasets.Value("string"))},
        "grid": datasets.Array2D((1, 2), "int8"),
    }
    columns = {
        "id": rng.permutation(n),
        "text": [f"A message of the {name} set, the one with the number {at}" for at in range(n)],
        "llm_gpt": said.astype(int),
        "gold": np.where(rng.random(n) < 0.3, 1 - truth, -1),
        "sizes": rng.random((n, 2)),
        "meta": [{"day": at, "tags": ["a"] * (at % 3)} for at in range(n)],
        "grid": [[[1, 2]]] * n,
    }
    return datasets.Dataset.from_dict(columns, features=datasets.Features(features))


def write(subset="default", sizes=SIZES, card=True):
    """As `push_to_hub` lays it out. Returns the card's `configs` and `dataset_info` for it."""
    folder, splits = "data" if subset == "default" else subset, []
    for name, (n, n_shards) in sizes.items():
        split = a_split(name, n)
        for at in range(n_shards):
            path = f"ds/{folder}/{name}-{at:05}-of-{n_shards:05}.parquet"
            split.shard(n_shards, at).to_parquet(path, batch_size=64)
        splits.append({"name": name, "num_bytes": 1, "num_examples": n})
    files = [{"split": name, "path": f"{folder}/{name}-*"} for name in sizes]
    info = {"features": split.features._to_yaml_list(), "splits": splits}
    info |= {"download_size": 1, "dataset_size": 1}
    if card:
        write_card([{"config_name": subset, "data_files": files}], info)
    return {"config_name": subset, "data_files": files}, {"config_name": subset, **info}


def write_card(configs, info):
    keys = yaml.safe_dump({"dataset_info": info, "configs": configs}, sort_keys=False)
    keys = keys.replace("  splits:", "\n# Sizes\n  splits:")
    Path("ds/README.md").write_text(
        f"---\nlanguage: [no]  # Norwegian\n{keys}license: mit\n---\n{BODY}"
    )


def load(folder, *subset):
    return datasets.load_dataset(str(Path(folder).resolve()), *subset, cache_dir="cache")


def front_matter(folder):
    return yaml.safe_load(Path(folder, "README.md").read_text().split("---\n")[1])


def contents(folder):
    files = (path for path in Path(folder).rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


@pytest.mark.parametrize("has_card", [True, False])
@pytest.mark.slow
def test_a_dataset_comes_back_with_its_splits_order_and_features(run, has_card):
    write(card=has_card)
    as_it_was = contents("ds")
    assert run("audit", "ds", "--by", "split", "-o", "report").exit_code == 0
    task = load_result("report").tasks[0]
    assert {one.value: one.n_items for one in task.slices} == {k: n for k, (n, _) in SIZES.items()}
    assert run(*EXPORT, "--study", "report/study.toml").exit_code == 0
    assert contents("ds") == as_it_was
    assert set(contents("out")) == {*as_it_was, "README.md", ".annotaudit-export"}

    before, after = load("ds"), load("out")
    assert list(after) == list(before) == list(SIZES)
    for name, old in before.items():
        new = after[name]
        assert new.column_names == [*old.column_names, *(f"final_{one}" for one in NEW)]
        assert new.select_columns(old.column_names).features == old.features
        assert new.select_columns(old.column_names).to_dict() == old.to_dict()
        assert new.features["final_label"] == datasets.ClassLabel(names=NAMES)
        gold, said = np.array(old["gold"]), 1 - np.array(old["llm_gpt"])
        assert list(new["final_label"]) == np.where(gold >= 0, gold, said).tolist()
        assert list(new["final_changed"]) == ((gold >= 0) & (gold != said)).tolist()
    shard = "data/train-00001-of-00003.parquet"
    alone = datasets.Features.from_arrow_schema(pq.read_schema(f"out/{shard}"))
    assert alone == after["train"].features
    assert pq.read_metadata(f"out/{shard}").num_row_groups == 4


@pytest.mark.slow
def test_the_card_describes_the_new_files_and_keeps_the_rest(run):
    write()
    Path("ds/LICENSE").write_text("MIT")
    Path("ds/notes.txt").write_text("private")
    run(*EXPORT)
    card, info = Path("out/README.md").read_text(), front_matter("out")["dataset_info"]
    assert card.startswith("---\nlanguage: [no]  # Norwegian\n") and f"mit\n---\n{BODY}" in card
    features = datasets.Features._from_yaml_list(info["features"])
    files = sorted(Path("out/data").iterdir())
    assert features == datasets.Features.from_arrow_schema(pq.read_schema(files[0]))
    assert info["download_size"] == sum(path.stat().st_size for path in files)
    for split, loaded in zip(info["splits"], load("out").values(), strict=True):
        assert split["num_examples"] == len(loaded)
        assert split["num_bytes"] == pytest.approx(loaded.data.nbytes, rel=0.05)
    assert Path("out/LICENSE").exists() and not Path("out/notes.txt").exists()


@pytest.mark.slow
def test_the_card_lists_only_what_was_exported(run):
    configs, infos = zip(write("en"), write("fr"), strict=True)
    write_card([*configs], [*infos])
    done = run("export", "ds/fr/t*", "--keep-columns", "-o", "out")
    assert "no longer lists 'en/train'" in done.stderr and "'fr/validation'" in done.stderr
    assert load("out", "fr").num_rows == {"train": 600, "test": 200}
    assert [one["config_name"] for one in front_matter("out")["dataset_info"]] == ["fr"]


def test_without_examples_the_text_leaves_the_files_and_the_card(run):
    write()
    assert "Left out the text" in run(*EXPORT, "--no-examples").stderr
    assert "text" not in load("out")["test"].features


@pytest.mark.slow
def test_exporting_again_replaces_only_what_nobody_touched(run):
    write()
    run(*EXPORT)
    first = contents("out")
    assert run(*EXPORT).exit_code == 0 and contents("out") == first

    run("audit", "ds", "-o", "report")
    run("report", "report/result.json", "--update-card", "out")
    card = Path("out/README.md").read_text()
    assert run(*EXPORT).exit_code == 0 and Path("out/README.md").read_text() == card
    assert "annotaudit:start" in card

    for name in ("README.md", "data/test-00001-of-00002.parquet", "data/mine.parquet"):
        shutil.copytree("out", "kept")
        with Path("out", name).open("ab") as file:
            file.write(b"Mine.\n")
        touched, done = contents("out"), run(*EXPORT, "--no-examples")
        assert done.exit_code == 2 and name in done.stderr and contents("out") == touched
        shutil.rmtree("out")
        Path("kept").rename("out")

    shutil.rmtree("ds")
    write(sizes={"train": (600, 1), "test": (200, 1)})
    run(*EXPORT)
    assert len([*Path("out/data").iterdir()]) == 2 and load("out").num_rows["train"] == 600


@pytest.mark.slow
def test_a_full_disk_leaves_the_last_export_whole(run, monkeypatch):
    write()
    run(*EXPORT)
    first, write_shard = contents("out"), shards.Shard.write

    def fail_late(shard, target):
        if "validation" in target.name:
            raise OSError(28, "No space left on device")
        write_shard(shard, target)

    monkeypatch.setattr(shards.Shard, "write", fail_late)
    assert "Free some space" in run(*EXPORT, "--no-examples").stderr and contents("out") == first


@pytest.mark.parametrize(
    ("data", "output", "words"),
    [
        ("ds", "ds", "is one of the inputs"),
        ("ds", ".", "could be loaded as a part"),
        ("ds", "out.parqet", "which format"),
        ("d.csv", "out", "Only Parquet files"),
    ],
)
def test_a_wrong_place_is_refused(run, data, output, words):
    write(sizes={"train": (60, 1)})
    sim.panel(0, 0.3, 0.9, 0.1, 0, 50, 20).write_csv("d.csv")
    before, done = contents("."), run("export", data, "--keep-columns", "-o", output)
    assert done.exit_code == 2 and words in done.stderr and contents(".") == before


def test_blank_rows_empty_shards_and_a_new_class_keep_their_places():
    Path("ds").mkdir()
    features = {"gpt": datasets.ClassLabel(names=["a", "b"]), "gold": datasets.Value("string")}
    parts = {"train-0": [(0, None), (None, None), (1, "c")], "train-1": [], "test": [(1, None)]}
    for name, rows in parts.items():
        columns = {"gpt": [row[0] for row in rows], "gold": [row[1] for row in rows]}
        table = datasets.Dataset.from_dict(columns, features=datasets.Features(features))
        pq.write_table(table.data.table, f"ds/{name}.parquet")
    export("ds", llm="gpt", gold="gold", labels="a,b,c", keep_columns=True, output="out")
    labels = {
        name: pl.read_parquet(f"out/{name}.parquet")["final_label"].to_list() for name in parts
    }
    assert labels == {"train-0": [0, -1, 2], "train-1": [], "test": [1]}
    features = datasets.Features.from_arrow_schema(pq.read_schema("out/test.parquet"))
    assert features["final_label"].names == ["a", "b", "c"]


@pytest.mark.slow
def test_a_sheet_and_scores_name_an_item_by_its_split_and_id(run):
    write()
    run("sample", "ds", "-n", "40", "-o", "sheet.csv")
    sheet = pl.read_csv("sheet.csv", infer_schema=False)
    sheet.with_columns(human_1=pl.lit("spam")).write_csv("sheet.csv")
    rows = export(["ds", "sheet.csv"], keep_columns=True, output="out")
    checked = rows.filter(pl.col("text").is_in(sheet["text"].to_list()))
    assert checked.select("final_label", "final_source").rows() == [("spam", "human")] * 40
    ids = pl.concat(iter_items("ds", Study(), 100))["__item__"]
    assert ids.to_list() == (rows["split"] + "|" + rows["id"]).to_list()
    assert audit("out").tasks[0].n_reference == audit("ds").tasks[0].n_reference


@pytest.mark.slow
def test_the_next_command_names_many_shards_by_a_pattern(run):
    write(sizes={"train": (300, 30), "test": (60, 1)})
    words = shlex.split(run("audit", "ds", "-o", "report").stdout.splitlines()[-1])
    assert words[2:5] == ["ds/data/*.parquet", "--study", "report/study.toml"]
    assert run("export", *words[2:5], *EXPORT[2:]).exit_code == 0
    assert BODY in Path("out/README.md").read_text()


def test_the_files_of_splits_are_not_taken_for_annotators(run):
    data = sim.panel(0, 0.3, 0.9, 0.1, 0, 200, 80, n_llms=1).rename({"llm_0": "a", "gold": "b"})
    data.head(150).write_csv("train.csv")
    data.tail(50).write_csv("test.csv")
    said = run("audit", "train.csv", "test.csv").stderr
    assert said.count("has the columns") == 1 and "--llm a --human b" in said


def test_ids_that_are_unique_anyway_still_join_other_files():
    data = sim.panel(0, 0.3, 0.9, 0.1, 0, 200, 80, n_llms=1)
    data.drop("gold").head(150).write_csv("train.csv")
    data.drop("gold").tail(50).write_csv("dev.csv")
    data.select("id", "gold").drop_nulls().write_csv("gold_test.csv")
    rows = export(["train.csv", "dev.csv", "gold_test.csv"], keep_columns=True)
    assert rows["split"].to_list() == ["train"] * 150 + ["validation"] * 50
    assert (rows["final_source"] == "human").sum() == 80


def test_a_file_that_only_fills_anothers_gaps_holds_the_same_items():
    data = sim.panel(0, 0.3, 0.9, 0.1, 0, 200, 80, n_llms=1)
    data.with_columns(gold=None).write_csv("train.csv")
    data.drop_nulls().write_csv("eval.csv")
    task = audit(["train.csv", "eval.csv"]).tasks[0]
    assert (task.n_items, task.n_reference) == (200, 80)
    data.drop_nulls().with_columns(id=pl.int_range(80)).write_csv("eval.csv")
    assert audit(["train.csv", "eval.csv"]).tasks[0].n_items == 280


def test_labels_for_ids_that_repeat_need_their_split():
    write(sizes={"train": (60, 1), "test": (40, 1)})
    pl.DataFrame({"id": [1, 2], "human_ann": ["spam", "ham"]}).write_csv("ann.csv")
    options = {"llm": "llm_gpt", "human": "human_ann", "keep_columns": True}
    with pytest.raises(AnnotauditError, match=r"no column 'split' in ann\.csv"):
        export(["ds", "ann.csv"], **options)
    Path("ann.csv").rename("ann_test.csv")
    rows = export(["ds", "ann_test.csv"], **options).filter(final_source="human")
    assert sorted(rows.select("split", "id").rows()) == [("test", "1"), ("test", "2")]


@pytest.mark.parametrize(
    "names",
    [
        ["data/train-00000-of-00001.csv", "data/test_hard.v2-00000-of-00002-ab12.csv"],
        [
            "my_train_file.csv",
            "dev1.csv",
            "eval set.csv",
            "pretrained.csv",
            "Test.csv",
            "contest.csv",
        ],
        ["training/test.csv", "x/val_2/0.csv", "a-testing/b/c.csv"],
    ],
)
def test_split_names_are_those_of_the_library(names):
    paths = [Path("test", name) for name in names]
    for path in paths:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    top, files = str(Path("test").resolve()), datasets.data_files
    splits = files.DataFilesDict.from_patterns(files.get_data_patterns(top), top)
    theirs = {file: str(split) for split, own in splits.items() for file in own}
    assert split_names(paths) == [theirs.get(str(path.resolve())) for path in paths]
