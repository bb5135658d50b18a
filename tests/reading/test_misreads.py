"""What must never turn into a verdict, in other spellings and formats than the cases have."""

import json
import math
import shlex
import shutil

import numpy as np
import pandas as pd
import polars as pl
import pytest

from annotaudit import audit
from annotaudit.resources import bundled
from tests.reading.tables import answers, given, lines, read, refusal, roles

N = 40
LABELS = ["yes" if n % 3 else "no" for n in range(N)]


def frame(**columns):
    return pl.DataFrame(columns, strict=False)


@pytest.mark.parametrize("gap", ["NA", "nan", "NULL", "None", "#N/A", "-1"])
def test_a_mark_for_a_gap_is_no_id(gap):
    files = [frame(id=["7", gap], gpt=["a", "b"]), frame(id=["7", gap], gold=["a", "a"])]
    assert "--missing" in refusal(files)
    assert read(files, missing=gap).tasks[0].n_items == 3


def test_namibia_is_an_id():
    assert (
        read([frame(id=["DE", "NA"], gpt=[*"ab"]), frame(id=["NA"], gold=["a"])]).tasks[0].n_items
        == 2
    )


@pytest.mark.parametrize(
    "rounded", ["1,58321E+18", "1.58321e+18", 1.58321e18, "1583210000000000000"]
)
def test_rounded_ids_that_collide(rounded):
    assert "rounded" in refusal(frame(id=[rounded] * 2, gpt=["a", "a"], gold=["a", None]))


@pytest.mark.parametrize(
    ("data", "flags"),
    [
        (frame(id=[1, 1], sentence=["One.", "Two."], gpt=["a", "a"]), "--id id --id sentence"),
        (frame(id=[1, 1], turn=[1, 2], gpt=["a", "a"]), "--id id --id turn"),
        (frame(id=[1, 1], system=["x", "y"], gpt=["a", "b"]), "--id id --id system"),
        (
            frame(id=[1, 1], text=["Раз", "Два"], rater=["gpt", "human"], label=["a", "a"]),
            "--id id --id text",
        ),
    ],
)
def test_one_id_for_two_items_names_a_key_that_works(data, flags):
    assert refusal(data).endswith(flags)
    assert read(data, id=flags.split()[1::2]).tasks[0].n_items == 2


def test_a_text_that_was_only_tidied_is_the_same_item():
    assert (
        read(frame(id=[1, 1], text=["It's fine. ", "it’s  fine"], gpt=["a", "a"])).tasks[0].n_items
        == 1
    )


@pytest.mark.parametrize("code", ["-1", "-99", "999", "NA", "n/a", "?", "unlabeled"])
def test_a_missing_code_in_the_reference_stops_with_both_ways_on(code):
    data = frame(gpt=["0", "1"] * 20, gold=["0", "1", code, code] * 10)
    assert "--missing" in refusal(data) and "--labels" in refusal(data)
    assert read(data, missing=code).tasks[0].labels == ("0", "1")


def test_minus_one_on_a_scale_is_a_label():
    for gpt, gold in (([-1, 0, 1], [-1, 0, 1]), ([1, 1, 1], [-1, 1, 1]), ([0, 1, 2], [-2, -1, 0])):
        assert "-1" in read(frame(gpt=gpt * 9, gold=gold * 9)).tasks[0].labels


@pytest.mark.parametrize(
    "mark", ["INVALID", "parse_error", "UNGÜLTIG", "NO_ANSWER", "-1", "N/A", "KEINE"]
)
def test_a_scripts_mark_is_no_label_however_frequent(mark):
    dataset = read(frame(gpt=[mark] * 10 + LABELS[10:], gold=LABELS))
    assert dataset.tasks[0].labels == ("no", "yes") and given(dataset, "gpt")[0].startswith("<")


def test_other_words_for_the_labels_are_no_further_classes():
    for words in ((True, False), ("TRUE", "FALSE")):
        data = frame(gpt=[words[x == "no"] for x in LABELS], gold=[int(x == "yes") for x in LABELS])
        assert given(read(data), "gpt") == given(read(data), "gold")
    result = audit(frame(gpt=["ja" if x == "yes" else "nein" for x in LABELS], gold=LABELS))
    assert result.verdict == "warn" and "label-mismatch" in [one.id for one in result.findings]


@pytest.mark.parametrize(
    "record",
    [
        lambda error: {"gpt": {"label": "a", "error": error}},
        lambda error: {"gpt": {"answer": "a", "exception": error}},
        lambda error: {"gpt": {"tone": "a", "success": not error}},
        lambda error: {"gpt": json.dumps({"label": "a", "error": error and {"code": 429}})},
        lambda error: {"gpt": "a", "gpt_error": error},
        lambda error: {"gpt": "a", "error": error},
    ],
)
def test_a_default_beside_an_error_is_no_label(write, record):
    name = write("a.jsonl", lines(record(None), record("APIConnectionError: reset")))
    assert given(read(name, llm="gpt", labels="a,b"), "gpt") == ["a", "<error>"]


def test_a_column_that_says_the_model_erred_hides_nothing():
    data = frame(gpt=["a", "a"], gold=["a", "b"], gpt_error=[0, 1], error=[None, "error"])
    assert given(read(data), "gpt") == ["a", "a"]
    logs = frame(error=["KeyError: 1", "timeout", "disk"], gpt=[*"aba"], gold=[*"aba"])
    assert given(read(logs), "gpt") == [*"aba"]


def test_the_only_field_with_labels_is_guessed_and_two_are_asked_about():
    replies = [json.dumps({"hass": x, "ziel": "Frauen"}) for x in LABELS]
    dataset = read(frame(gpt=replies, gold=LABELS))
    assert given(dataset, "gpt") == LABELS and "--answer-field hass" in str(dataset.notes)
    both = [reply.replace("Frauen", "yes") for reply in replies]
    assert "--answer-field hass" in refusal(frame(gpt=both, gold=LABELS))


def test_systems_under_test_and_copies_are_no_annotators():
    pairs = {"llm_1": ["oak", "elm"] * 20, "llm_2": ["elm", "oak"] * 20}
    assert roles(read(frame(**pairs, judge=LABELS, gold=LABELS))) == {
        "judge": "llm",
        "gold": "gold",
    }
    assert "name systems" in refusal(frame(**pairs, gold=LABELS))
    assert "name systems" in refusal(frame(model=["x-7b", "y-chat"] * 20, gold=LABELS))
    assert "may be a copy" in refusal(frame(gpt=LABELS, label=LABELS))


def test_label_studio_columns_with_the_same_choices_are_asked_about(write):
    rows = "".join(f"{n},1,{n},2.0,{x},{LABELS[n - 1]},t{n}\n" for n, x in enumerate(LABELS))
    name = write("a.csv", "annotation_id,annotator,id,lead_time,label,urgent,text\n" + rows)
    assert "--label urgent" in refusal(name)
    assert given(read(name, label="urgent"), "1")[:2] == [LABELS[-1], LABELS[0]]


@pytest.mark.parametrize("mark", [",", ";"])
def test_a_stray_quote_that_swallows_rows_but_not_a_text_of_several_lines(write, mark):
    rows = ["gpt,gold,text", "a,b,fine", 'b,a,"Open', "a,a,middle", 'a,b,15"', "b,b,end"]
    assert "stray double quote" in refusal(write("a.csv", "\n".join(rows).replace(",", mark)))
    rows[2:5] = ['b,a,"Dear all,\nwell, yes, no\nbest, me, too"']
    assert read(write("a.csv", "\n".join(rows).replace(",", mark))).tasks[0].n_items == 3


def test_a_blank_score_is_at_most_what_the_others_leave_and_one_column_serves_two_labels():
    data = frame(gpt=["no", "yes"], gold=["no", "yes"])
    forms = [
        {"prob_no": [0.99, 0.3], "prob_yes": [None, 0.7]},
        {"score_no": np.log([0.99, 0.3]), "score_yes": [None, math.log(0.7)]},
        {"prob_yes": [0.01, 0.7]},
        {"Prob Yes": ["1%", "70%"]},
        {"score_no": np.log([0.99, 0.3])},
    ]
    for columns in forms:
        scores = read(data.hstack(frame(**columns))).tasks[0].scores[0]
        assert np.exp(scores.values).ravel() == pytest.approx([0.99, 0.01, 0.3, 0.7])
    assert read(data.with_columns(prob_spam=0.5, score=3)).tasks[0].scores == ()


def test_an_id_that_a_spreadsheet_would_run_still_joins(write):
    data = frame(id=["=1+1", "'=1+1", "@x"], gpt=[*"aba"])
    scores = write("s.csv", "item,score_a,score_b\n'=1+1,-1,-2\n''=1+1,-3,-1\n'@x,-1,-4\n")
    assert read(data, scores=scores).tasks[0].scores[0].values[:, 1].tolist() == [-2, -1, -4]
    assert answers(read([data[::2], write("p.csv", "id,human\n'=1+1,b\n")]))["=1+1", "human"] == "b"


def filled_sheet(run, data, **columns):
    data.to_csv("a.csv")
    assert run("sample", "a.csv", "-n", 30, "-o", "s.csv").exit_code == 0
    sheet = pd.read_csv("s.csv")
    sheet["human_1"] = sheet["text"].map(data.set_index("text")["gpt"])
    return sheet.assign(**columns)


TEXTS = pd.DataFrame(
    {
        "text": [f"A sentence that opens like the rest, {n * 7 % 41}." for n in range(N)],
        "gpt": LABELS,
    }
)


def test_a_sheet_never_joins_the_wrong_items_after_the_data_was_sorted(run):
    sheet = filled_sheet(run, TEXTS)
    TEXTS.sort_values("text", ignore_index=True).to_csv("a.csv")
    sheet.drop(columns="sheet").to_csv("s.csv", index=False)
    stopped = run("audit", "a.csv", "s.csv")
    assert stopped.exit_code == 2 and "--id text" in stopped.stderr
    sheet.to_csv("coded.csv", index=False)
    assert "--id text" in run("audit", "a.csv", "coded.csv").stderr
    for name in ("s.csv", "coded.csv"):
        task = json.loads(run("audit", "a.csv", name, "--id", "text", "--json").stdout)["tasks"][0]
        assert (task["n_reference"], task["annotators"][0]["accuracy"]["value"]) == (30, 1)


def test_a_column_of_ticks_in_a_sheet_is_no_rater(run):
    sheet = filled_sheet(run, TEXTS)
    sheet.assign(fertig="yes", mira=sheet["human_1"]).to_csv("s.csv", index=False)
    task = json.loads(run("audit", "a.csv", "s.csv", "--json").stdout)["tasks"][0]
    assert {one["name"] for one in task["annotators"]} == {"gpt", "human_1", "mira"}
    sheet.sort_values("human_1").assign(fertig=["yes"] * 27 + ["no"] * 3).to_csv(
        "s.csv", index=False
    )
    assert "--human fertig" in run("audit", "a.csv", "s.csv").stderr


@pytest.mark.slow
def test_a_folder_gives_the_same_result_beside_everything_that_was_made_from_it(run, tmp_path):
    frame(id=range(N), text=TEXTS["text"].tolist(), gpt=LABELS, gold=LABELS[::-1]).write_csv(
        "a.csv"
    )
    first = json.loads(run("audit", ".", "--json").stdout)["tasks"]
    for name in ("labels.csv", "labels.xlsx", "labels.json", "labels.parquet"):
        assert run("export", ".", "-o", name).exit_code == 0
    assert run("export", ".", "--long", "-o", "long.jsonl").exit_code == 0
    assert run("audit", ".", "-o", ".").exit_code == 0
    assert (tmp_path / "errors.csv").exists()
    shutil.copytree(bundled("sample_data"), "annotaudit-report/sample_data")
    (tmp_path / "kept.csv").write_text(
        "id,gpt,final_label,final_source,final_confidence\n1,no,no,x,1\n"
    )
    (tmp_path / "scores.csv").write_text(
        "item,task,label,score_no,score_yes,scored_with\n1,label,no,0,-1,\n"
    )
    for given_as in (["."], ["**/*.*sv"], ["a.csv", "annotaudit-report"]):
        assert json.loads(run("audit", *given_as, "--json").stdout)["tasks"] == first


def test_a_sheet_for_label_studio_that_lies_about_is_no_data(run):
    TEXTS.to_csv("a.csv", index=False)
    assert run("sample", ".", "-n", 20, "-o", "tasks.json").exit_code == 0
    assert json.loads(run("audit", ".", "--json").stdout)["provenance"]["inputs"] == ["a.csv"]


def test_a_suggested_command_quotes_its_files_and_names(run, write):
    name = write("my data's.csv", "id,the $bot,Mira's\n1,a,a\n2,b,a\n")
    command = shlex.split(refusal(name).partition("as in: annotaudit ")[2])
    assert command == ["audit", name, "--llm", "the $bot", "--human", "Mira's"]
    assert run(*command).exit_code == 0


def test_rows_of_several_judges_are_not_called_repeats(tmp_path):
    (tmp_path / "llm.csv").write_text("id,judge,winner\n1,gpt4,A\n2,gpt4,B\n")
    (tmp_path / "people.csv").write_text("id,judge,winner\n1,expert_1,A\n1,expert_2,A\n")
    assert "--annotator judge --label" in refusal([tmp_path / "llm.csv", tmp_path / "people.csv"])


def test_the_suggested_roles_pass_over_bookkeeping():
    data = frame(id=range(N), run=[1] * N, verdict=LABELS, turn=[2] * N, label=LABELS[::-1])
    assert refusal(data).endswith("--llm verdict --human label")
