"""Layouts that are no plain table, in each kind of file that holds them."""

import json
import shlex

import pandas as pd
import polars as pl
import pytest

from tests.reading.tables import answers, given, lines, read, refusal, roles

RECORDS = [
    {"id": "a", "gpt": "x", "votes": [{"by": "p1", "v": "x"}, {"by": "p2", "v": "y"}]},
    {"id": "b", "gpt": "y", "votes": [{"by": "p2", "v": "y"}]},
    {"id": "c", "gpt": "y", "votes": []},
]
LISTS = [{"id": n, "gpt": 1, "human": own} for n, own in enumerate([[1, 1, 0], [0, None, 0], [1]])]


def in_each_form(write, records):
    pl.DataFrame(records).write_parquet("a.parquet")
    yield "a.parquet"
    yield write("a.jsonl", lines(*records))
    yield write("a.json", json.dumps({"about": [{"name": "q"}], "data": {"rows": records}}))
    yield write("a.csv", pd.DataFrame(records).to_csv(index=False))
    yield pd.DataFrame(records)


@pytest.mark.slow
def test_a_list_of_records_gives_a_row_each_and_a_number_picks_one(write):
    for data in in_each_form(write, RECORDS):
        dataset = read(data, llm="gpt", annotator="votes.by", label="votes.v", human="p*")
        assert given(dataset, "gpt") == ["x", "y", "y"]
        assert (given(dataset, "p1"), given(dataset, "p2")) == (["x"], ["y", "y"])
        dataset = read(data, llm="votes.1.v", gold="votes.0.v")
        assert given(dataset, "votes.0.v") == ["x", "y", "<missing>"]
        assert given(dataset, "votes.1.v") == ["y", "<missing>", "<missing>"]
        assert list(roles(read(data, llm="votes.*.v"))) == ["votes.0.v", "votes.1.v"]
    assert "'votes.by', 'votes.v'" in refusal("a.jsonl", llm="gpt", human="vote")
    assert "holds records" in refusal("a.jsonl", llm="gpt", human="votes")


def test_a_bare_list_gives_a_rater_each(write):
    texts = ["1|1|0\n1,1,0||0", "1; 1; 0\n1,1,0;; 0", "[1 1 0]\n1,1,[0 nan 0]"]
    files = [write(f"{n}.csv", f"id,gpt,human\n0,1,{t}\n2,1,1\n") for n, t in enumerate(texts)]
    for data in (*files, *in_each_form(write, LISTS)):
        dataset = read(data)
        assert given(dataset, "human.0") == ["1", "0", "1"]
        assert given(dataset, "human.1") == ["1", "<missing>", "<missing>"]
    assert "--human human" in refusal("a.jsonl", llm="gpt", gold="human")


def test_sets_of_labels_and_decimals_are_no_raters(write):
    sets = write("a.jsonl", lines({"gpt": "a", "human": ["a", "b"]}, {"gpt": "a", "human": ["b"]}))
    assert given(read(sets), "human") == ["<ambiguous>", "b"]
    assert given(read(write("a.csv", "gpt;human\n1;1,1\n1;2,2\n")), "human") == ["1,1", "2,2"]


def test_raters_in_rows_join_another_file(write):
    grid = write("g.csv", "coder,role,7,8,notes,\nm,llm,a,b,x,\np,human,a,,,\n")
    dataset = read([grid, write("gold.csv", "id,gold\n8,a\n7,b\n")], annotator="coder")
    assert (answers(dataset)["8", "m"], answers(dataset)["8", "gold"]) == ("b", "a")
    assert dataset.tasks[0].n_items == 2
    assert "needs --label" in refusal(
        write("l.csv", "id,coder,v\n1,m,a\n2,m,b\n"), annotator="coder"
    )


def test_lists_under_keys_are_shards_or_annotators(write):
    rows = [{"id": n, "gpt": "a", "gold": "a"} for n in range(3)]
    assert (
        read(write("a.json", json.dumps({"train": rows[:2], "test": rows[2:]}))).tasks[0].n_items
        == 3
    )
    by_name = {who: [{"id": 1, "label": label}] for who, label in (("gpt", "a"), ("human", "b"))}
    assert answers(read(write("b.json", json.dumps(by_name)), labels="a,b")) == {
        ("1", "gpt"): "a",
        ("1", "human"): "b",
    }


def test_maps_of_lists_and_columns_under_a_key(write):
    votes = {
        item: [{"rater": "gpt", "label": "a"}, {"rater": "human", "label": "a"}] for item in "xy"
    }
    assert set(answers(read(write("a.json", json.dumps(votes))))) == {
        (i, w) for i in "xy" for w in ("gpt", "human")
    }
    groups = {group: [{"gpt": "a", "gold": "a"}] for group in "xy"}
    assert read(write("b.json", json.dumps(groups))).tasks[0].items["section"].to_list() == [
        "x",
        "y",
    ]
    summary = {"kappa": {"value": 0.6}, "verdicts": {"gpt": [1] * 12, "claude": [5] * 12}}
    assert given(read(write("c.json", json.dumps(summary))), "claude") == ["5"] * 12


def test_fields_for_tasks_beside_a_total_get_a_command_that_works(write, run):
    marks = {"tone": 1, "facts": 2}
    name = write("a.jsonl", lines(*[{"judge": marks, "human": marks, "judge_total": 3}] * 2))
    command = shlex.split(refusal(name).partition("as in: annotaudit ")[2])
    tasks = json.loads(run(*command, "--json").stdout)["tasks"]
    assert [task["name"] for task in tasks] == ["facts", "tone"]


def test_a_file_per_annotator_has_tasks_but_not_the_items_own_columns(write):
    def file(name, step):
        rows = (
            f"{n},{'web' if n % 5 else 'app'},{n % step % 2},{'ab'[n % step % 2]}\n"
            for n in range(30)
        )
        return write(name, "id,site,urgent,sentiment\n" + "".join(rows))

    files = [file("gpt.csv", 2), file("human.csv", 3)]
    assert [task.name for task in read(files).tasks] == ["sentiment", "urgent"]
    assert read(files, llm="gpt", human="human", label="urgent").tasks[0].labels == ("0", "1")


@pytest.mark.slow
def test_a_key_of_its_own_on_each_line_makes_no_column_unless_it_is_named(write):
    records = ({"id": n, "gpt": "a", "gold": "a", f"w{n}": "b"} for n in range(12_000))
    dataset = read(write("a.jsonl", lines(*records)))
    assert dataset.tasks[0].items.whole().shape == (12_000, 2) and "left out 12,000 keys" in str(
        dataset.notes
    )
    assert answers(read("a.jsonl", llm="gpt", human="w1199?"))["11993", "w11993"] == "b"
    alone = write("b.jsonl", lines(*({f"item {n}": "a"} for n in range(12_000))))
    assert "no key in common" in refusal(alone)


@pytest.mark.parametrize(
    "late", [{"gpt": True}, {"new": "x"}, {"gpt": ["b"]}, {"m": 3}, {"id": 1e30}]
)
def test_polars_and_python_read_json_lines_alike(write, late):
    usual = {"id": 2**63, "gpt": 'é"\n', "gold": 1.0, "ok": False, "tags": ["a"], "m": {"k": -1.5}}
    records = [usual | {"id": n, "tags": ["a", 2][: n % 3]} for n in range(60)] + [usual]
    for own in (records, [*records, usual | {"id": "x"} | late]):
        by_line, whole = write("a.jsonl", lines(*own)), write("a.json", json.dumps(own))
        first, second = (read(name, llm="gpt", gold="gold") for name in (by_line, whole))
        assert first.tasks[0].items.whole().equals(second.tasks[0].items.whole())
        assert answers(first) == answers(second)
