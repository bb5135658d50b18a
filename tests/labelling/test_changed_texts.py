"""People's labels belong to the texts that they read."""

import json
from pathlib import Path

import polars as pl
import pytest

from annotaudit import AnnotauditError, audit, export, sample
from annotaudit.reading.rows.changed_texts import changed
from tests.labelling.people import corpus, filled

pytestmark = pytest.mark.usefixtures("in_an_empty_folder")
DATA, TRUTH = corpus(n_items=200)
TEXT = pl.col("text")
LONG = "It was a long day, and the train was late again. " * 10


def returned(kind, data=DATA, text="text"):
    """A filled sheet's file, and its ids."""
    name = {"label studio": "s.json", "xlsx": "s.xlsx"}.get(kind, "s.csv")
    more = {"likely_misses": True} if kind == "repair" else {}
    data = data.with_columns(llm_1=pl.col("llm_0").shift(1))
    rows = sample(data, n=20, output=name, text=text, llm="llm_*", **more)
    if kind == "label studio":
        tasks = json.loads(Path(name).read_text())
        for at, task in enumerate(tasks, 1):
            value = {"choices": [TRUTH[task["data"]["id"]]]}
            result = [{"from_name": "label", "type": "choices", "value": value}]
            task |= {"id": at, "annotations": [{"id": at, "completed_by": 1, "result": result}]}
        Path(name).write_text(json.dumps(tasks))
    else:
        rows = filled(rows, TRUTH, "repair" if more else "human_1")
        rows.write_excel(name) if kind == "xlsx" else rows.write_csv(name)
    return name, rows["id"].to_list()


def peoples(data, sheet, **options):
    return dict(export([data, sheet], **options).filter(source="human")["item", "label"].rows())


@pytest.mark.parametrize("kind", ["csv", "xlsx", "label studio", "repair"])
@pytest.mark.parametrize("change", ["one", "all", "moved"])
def test_changed_texts_are_refused_unless_they_were_only_edited(kind, change):
    sheet, ids = returned(kind)
    new = {
        "one": pl.when(id=ids[7]).then(TEXT + " [removed]").otherwise(TEXT),
        "all": "review " + pl.col("id"),
        "moved": TEXT.reverse(),
    }
    data, item = DATA.with_columns(text=new[change]), ids[7 if change == "one" else 0]
    for command in (audit, export):
        with pytest.raises(AnnotauditError, match=f"^{sheet} .* '{item}'.*--allow-edited-text"):
            command([data, sheet])
    assert peoples(data, sheet, allow_edited_text=True) == {one: TRUTH[one] for one in ids}
    respaced = DATA.with_columns(TEXT.str.to_uppercase().str.replace_all(" ", " \n"))
    assert len(peoples(respaced, sheet)) == 20


def test_after_numbering_again_the_hint_keeps_labels_with_their_texts():
    sheet, ids = returned("csv")
    data = DATA.with_columns(pl.col("id").reverse())
    with pytest.raises(AnnotauditError, match="--id text"):
        audit([data, sheet])
    assert peoples(data, sheet, id="text") == {f"comment number {i}": TRUTH[i] for i in ids}


@pytest.mark.parametrize(
    ("kind", "then", "now"), [("csv", "text", "body"), ("label studio", "the post", "the post")]
)
def test_the_text_is_compared_under_another_name(kind, then, now):
    sheet, _ = returned(kind, DATA.rename({"text": then}), then)
    assert len(peoples(DATA.rename({"text": now}), sheet, text=now)) == 20
    with pytest.raises(AnnotauditError, match="another text"):
        audit([DATA.with_columns(TEXT.reverse()).rename({"text": now}), sheet], text=now)


def test_without_ids_respaced_or_redacted_rows_keep_their_labels():
    data = DATA.drop("id")
    sheet = sample(data, n=20).with_columns(human_1=pl.lit("No"))
    assert len(peoples(data.with_columns(TEXT.str.to_uppercase()), sheet)) == 20
    redacted = data.with_columns(TEXT.str.replace("comment", "[removed]"))
    with pytest.raises(AnnotauditError, match="No labelled row"):
        audit([redacted, sheet])
    assert set(peoples(redacted, sheet, allow_edited_text=True)) == set(sheet["row"])


@pytest.mark.parametrize(
    ("text", "resaved"),
    [
        ("two\r\nlines", "two_x000D_\nlines"),
        ('"quoted" isn\'t', "quoted isn’t"),
        ("007", "7"),
        ("1/2", "02-Jan"),
        ("12345678901234567", "1.23457E+16"),
        ("-so what", "#NAME?"),
        ("café 好 😀", "café ? ??"),
        ("café", "caf\ufffd"),
        ("déjà vu", "dÃ©jÃ\xa0 vu"),
        ("cafe\u0301", "café"),
        (LONG, LONG[:255]),
        (LONG, LONG[:30] + "…"),
        ("a text", None),
    ],
)
def test_what_saving_does_to_a_text_is_no_change(text, resaved):
    assert changed(pl.Series([resaved], dtype=pl.String), pl.Series([text])).is_empty()


@pytest.mark.parametrize(
    ("shown", "text"),
    [
        ("Great 😀", "Great 😡"),
        ("Fine.", "Fine?"),
        ("好吗?", "很差"),
        ("I liked it", "I liked it, not"),
        ("comment 1", "comment 12"),
        (LONG * 9 + "Good", LONG * 9 + "Bad"),
    ],
)
def test_any_other_difference_is_one(shown, text):
    assert changed(pl.Series(["same", shown]), pl.Series(["same", text])).to_list() == [1]


@pytest.mark.parametrize("change", [TEXT + " [removed]", "review " + pl.col("id")])
@pytest.mark.parametrize("n_changed", [1, 200])
def test_a_users_own_file_of_labels_is_held_to_its_texts_too(change, n_changed):
    filled(DATA.select("id", "text").head(50), TRUTH, "human").write_csv("mine.csv")
    data = DATA.with_columns(
        text=pl.when(pl.int_range(200) < n_changed).then(change).otherwise(TEXT)
    )
    with pytest.raises(AnnotauditError, match=r"^mine\.csv .* '0'.*--allow-edited-text"):
        audit([data, "mine.csv"])
    assert len(peoples(data, "mine.csv", allow_edited_text=True)) == 50
    assert len(peoples(DATA.with_columns(TEXT.str.to_uppercase()), "mine.csv")) == 50


def test_a_saved_index_is_no_id_so_labels_follow_their_texts_and_say_so(caplog):
    DATA.drop("id").to_pandas().to_csv("d.csv")
    sheet = sample("d.csv", n=20, output="s.csv").with_columns(human_1=pl.lit("No"))
    DATA.drop("id").reverse().to_pandas().to_csv("d.csv")
    assert set(export(["d.csv", sheet]).filter(source="human")["text"]) == set(sheet["text"])
    assert "was joined by its texts" in caplog.text
    DATA.drop("id").with_columns(text="new " + TEXT).to_pandas().to_csv("d.csv")
    with pytest.raises(AnnotauditError, match="another text"):
        audit(["d.csv", sheet])
