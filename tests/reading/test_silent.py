"""Other shapes of the inputs under cases/silent. Where one is refused, its hint is pasted."""

import gzip
import io
import json
import logging
import pickle
import shlex
import sqlite3
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest

from annotaudit.reading.answers import AnswerParser
from tests.reading.tables import answers, given, lines, read, refusal, roles

N = 30
GOLD = ["spam" if n % 3 == 0 else "ham" for n in range(N)]
TEXTS = [f"Parcel {n} left our depot in the morning." for n in range(N)]


def frame(**columns):
    return pl.DataFrame(columns, strict=False)


def model(seed):
    return ["ham" if n % 7 == seed else label for n, label in enumerate(GOLD)]


def hint(message, start):
    return shlex.split(message[message.rindex(start) :])


def audited(run, *args):
    done = run("audit", *args, "--json")
    assert done.exit_code == 0, done.stderr
    return json.loads(done.stdout)


def names(task):
    return {one["name"] for one in task["annotators"]} - {"vote"}


def per_run(**more):
    runs = [frame(text=TEXTS, gpt=model(n), gold=GOLD, seed=[n] * N, **more) for n in range(3)]
    return pl.concat(runs)


@pytest.mark.parametrize(
    ("data", "options", "column"),
    [
        (per_run(), ["--llm", "gpt", "--gold", "gold"], "text"),
        (per_run().with_row_index("id")[:-7], ["--id", "id"], "text"),
        (per_run(mail_id=range(N)).drop("text"), ["--llm", "gpt", "--human", "gold"], "mail_id"),
        (per_run(mail=range(N)), ["--id", "mail", "--id", "seed"], "mail"),
    ],
)
def test_an_item_on_several_rows_is_refused_until_they_are_grouped(run, data, options, column):
    data.write_csv("a.csv")
    stopped = run("audit", "a.csv", *options).stderr
    assert f"only {N} items" in stopped and hint(stopped, "--group") == ["--group", column]
    assert (
        audited(run, "a.csv", *options, "--group", column)["provenance"]["study"]["group"] == column
    )


def test_plain_copies_are_grouped_by_their_text(run):
    path = Path(__file__).parent / "cases/silent/items-repeated-per-run/results.csv"
    pl.read_csv(path).select("text", "gpt", "gold").write_csv("a.csv")
    assert read("a.csv").study.group == "text" and audited(run, "a.csv")["verdict"] != "pass"


def test_grouped_rows_do_not_pass_on_their_number(run):
    path = Path(__file__).parent / "cases/silent/items-repeated-per-run/results.csv"
    options = hint(run("audit", path).stderr, "--group")
    assert audited(run, path, *options)["verdict"] in ("unverified", "warn")


def test_the_key_that_is_suggested_for_runs_groups_them(run):
    per_run(id=range(N)).write_csv("a.csv")
    options = shlex.split(run("audit", "a.csv").stderr.partition("their key: ")[2])
    assert options == ["--id", "id", "--id", "seed", "--group", "id"]
    assert audited(run, "a.csv", *options)["tasks"][0]["n_items"] == 3 * N


def test_rows_that_share_a_text_or_an_id_for_other_reasons_are_items():
    aspects = frame(
        text=TEXTS * 2, part=["a"] * N + ["b"] * N, gold=GOLD + GOLD[::-1], gpt=GOLD * 2
    )
    chance = [TEXTS[int(n**0.5) % N] for n in range(200)]
    stock = frame(text=chance, gold=[GOLD[TEXTS.index(text)] for text in chance], gpt="ham")
    coded = frame(intent_id=[n % 8 for n in range(80)], gold=[n % 8 for n in range(80)], gpt=1)
    parts = frame(doc_id=[n // 2 for n in range(N)], text=TEXTS, gold=sorted(GOLD), gpt=GOLD)
    for data in (aspects, stock, coded, parts):
        assert read(data).tasks[0].n_items == len(data)


@pytest.mark.parametrize(
    ("columns", "suffix", "start"),
    [
        ({"text": TEXTS}, "jsonl", "--id"),
        ({"id": range(N)}, "csv", "--label"),
        ({"review": TEXTS, "stars": [1, 2] * 15}, "parquet", "--id"),
    ],
)
def test_a_file_per_model_is_joined_by_the_hint(run, columns, suffix, start):
    files = [f"{name}.{suffix}" for name in ("oak", "elm")]
    for seed, file in enumerate(files):
        data = frame(**columns, prediction=model(seed), truth=GOLD).sample(
            N, shuffle=True, seed=seed
        )
        getattr(data, f"write_{suffix.replace('jsonl', 'ndjson')}")(file)
    task = audited(run, *files, *hint(run("audit", *files).stderr, start))["tasks"][0]
    assert task["n_items"] == N and names(task) == {"oak", "elm", "truth"}


def test_shards_may_share_a_few_texts():
    data = frame(text=TEXTS, gpt=GOLD)
    assert read([data, data[:2]]).tasks[0].n_items == N + 2
    assert "the same items" in refusal([data, data[:10]])


def test_files_with_no_text_and_one_reference_are_no_shards():
    files = [frame(gpt=model(seed), gold=GOLD) for seed in range(2)]
    assert "the same items" in refusal([files[0], files[1].select("gold", "gpt")])
    assert read([files[0], files[1].reverse()]).tasks[0].n_items == 2 * N


@pytest.mark.parametrize(
    "record",
    [
        lambda failed: {"gpt": json.dumps({"label": "ham", "apiError": failed})},
        lambda failed: {"gpt": json.dumps({"label": "ham", "parse_ok": not failed})},
        lambda failed: {"gpt": {"label": "ham", "used_fallback": failed}},
        lambda failed: {"gpt": {"label": "ham", "status_code": 503 if failed else 200}},
        lambda failed: {"gpt": {"answer": "ham", "error": {"code": "x"} if failed else None}},
        lambda failed: {"gpt": "ham", "gpt_failed": failed},
        lambda failed: {"gpt": "ham", "parse_error": int(failed)},
        lambda failed: {"gpt": "ham", "api_success": not failed},
        lambda failed: {"gpt": "ham", "error": {"type": "overloaded"} if failed else None},
    ],
)
def test_a_default_beside_a_flag_is_no_label(write, record):
    name = write("a.jsonl", lines(record(False), record(True), record(False)))
    assert given(read(name, llm="gpt", labels="ham,spam"), "gpt") == ["ham", "<error>", "ham"]
    assert len(roles(read(name))) == 1


def test_flags_and_defaults_may_be_spelled_in_several_ways():
    data = frame(gpt=["Ham ", "ham.", "ham", "spam"], gpt_failed=["1.0", "TRUE", "0.0", ""])
    assert given(read(data), "gpt") == ["<error>", "<error>", "ham", "spam"]


def test_a_failure_in_a_list_of_records(write):
    votes = [{"by": "gpt", "label": "ham", "error": "timeout"}, {"by": "claude", "label": "spam"}]
    name = write("a.jsonl", lines({"id": 1, "votes": votes}, {"id": 2, "votes": votes[::-1]}))
    found = answers(read(name, annotator="votes.by", label="votes.label", llm="*"))
    assert (found["2", "gpt"], found["2", "claude"]) == ("<error>", "spam")


def test_flags_about_the_item_or_the_label_hide_nothing():
    replies = [{"label": "ham", key: value} for key, value in [("grammar_error", True)]]
    replies += [{"label": "ham", "timeout": 30}, {"label": "ham", "error_type": "omission"}]
    assert given(read(frame(gpt=[*map(json.dumps, replies)])), "gpt") == ["ham"] * 3
    is_wrong = [a != b for a, b in zip(model(0), GOLD, strict=True)]
    for flags in (is_wrong, [label == "spam" for label in model(0)]):
        assert given(read(frame(gpt=model(0), gold=GOLD, gpt_failed=flags)), "gpt") == model(0)
    asked = frame(gpt=['{"is_error": true}', '{"is_error": false}'], gold=["True", "False"])
    assert given(read(asked, answer_field="is_error"), "gpt") == ["True", "False"]


@pytest.mark.parametrize(
    ("scores", "cut", "marks"),
    [
        ([1, 3, 4, 5, 99], 3, ["99"]),
        ([10, 45, 80, 100, -1], 50, ["-1"]),
        ([0.6, 0.7, 0.9, -2, -999], 0.5, ["-999", "-2"]),
        ([json.dumps({"score": n}) for n in (0.2, 0.4, 0.7, 0.9, -1.0)], 0.5, ["-1"]),
    ],
)
def test_a_score_far_off_its_scale_is_asked_about(scores, cut, marks):
    data, options = frame(judge=scores), {"llm": "judge", "labels": "bad,good", "threshold": cut}
    assert refusal(data, **options).endswith(" ".join(f"--missing {mark}" for mark in marks))
    assert given(read(data, **options, missing=marks), "judge")[-1] == "<missing>"


def test_scales_with_negative_or_rare_high_scores_are_read():
    options = {"llm": "judge", "labels": "bad,good"}
    for scores, cut in (([-2, -1, 0, 1, 2], 1), ([-1, 0, 1], 0), ([0, 5, 10, 95], 50)):
        assert given(read(frame(judge=scores), **options, threshold=cut), "judge")[-1] == "good"
    data = frame(judge=[-1, 0, 1])
    assert "--alias -1=bad" in refusal(data, **options, threshold=1)
    assert given(read(data, **options, threshold=1, alias="-1=bad"), "judge")[0] == "bad"


def test_a_number_in_brackets_may_be_negative():
    data = frame(judge=["0.2", "0.9", "(1)"])
    assert given(read(data, llm="judge", labels="bad,good", threshold=0.5), "judge")[2][0] == "<"


def test_the_suggested_threshold_passes_over_a_failures_mark():
    data = frame(judge=[0.1, 0.9, 0.2, 0.8, -1], gold=["no", "yes", "no", "yes", "yes"])
    assert refusal(data, llm="judge", gold="gold").endswith("0.5 --labels no,yes --missing -1")


@pytest.mark.parametrize("gpt", [[1, 2, 3, -1], [1, 2, 3, 99], ["a", "b", "a", "-1"]])
def test_a_failures_mark_is_no_label_without_a_reference(gpt):
    assert given(read(frame(gpt=gpt * 9)), "gpt")[3] == "<unparsed>"


@pytest.mark.parametrize(
    ("column", "values"),
    [
        ("expert_judge", [label == "spam" for label in GOLD]),
        ("pred_manual", [int(label == "spam") for label in GOLD]),
        ("human_response", [n % 3 + n % 2 / 2 for n in range(N)]),
    ],
)
def test_a_column_named_as_peoples_is_never_lost(run, column, values):
    frame(id=range(N), gpt=model(0), **{column: values}).write_csv("a.csv")
    command = hint(run("audit", "a.csv").stderr, "annotaudit audit")
    assert command[-2:] == ["--human", column]
    assert names(audited(run, *command[2:])["tasks"][0]) == {"gpt", column}


def test_people_in_a_column_beside_a_long_table_are_not_lost(run):
    rows = [frame(id=range(N), model=[m] * N, label=model(0), expert=GOLD) for m in ("gpt", "phi")]
    pl.concat(rows).write_csv("a.csv")
    command = hint(run("audit", "a.csv").stderr, "annotaudit audit")
    assert names(audited(run, *command[2:])["tasks"][0]) == {"gpt", "phi", "expert"}


def test_labels_that_are_phrases_are_labels():
    phrase = "An advertisement that nobody asked for, sent to a great many people at once"
    long = [phrase if label == "spam" else label for label in GOLD]
    dataset = read(frame(gpt=long, rater_1=long, rater_2=long))
    assert given(dataset, "gpt") == given(dataset, "rater_2") == long


def test_a_models_raw_column_is_no_person():
    assert roles(read(frame(gpt=GOLD, gpt_raw=GOLD))) == {"gpt": "llm"}


def test_every_column_that_a_guess_leaves_out_is_named():
    unused = {"Mira": [1, 2] * 15, "author": ["x", "y"] * 15, "gpt_raw": GOLD, "human_note": TEXTS}
    note = next(n for n in read(frame(gpt=GOLD, **unused)).notes if n.startswith("Left out"))
    assert all(f"'{column}'" in note for column in unused)


def saved(save):
    buffer = io.BytesIO()
    save(buffer)
    return buffer.getvalue()


class Trap:
    def __reduce__(self):
        return pytest.fail, ("The pickle was loaded.",)


def zipped(buffer):
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("archive/data.pkl", pickle.dumps([Trap()]))


def database():
    connection = sqlite3.connect(":memory:")
    connection.execute("create table labels (gpt)")
    content = connection.serialize()
    connection.close()
    return content


FOREIGN = {
    **{f"pickle {n}": lambda n=n: pickle.dumps([Trap()], n) for n in (0, 1, 2, 5)},
    "pickle in gzip": lambda: gzip.compress(pickle.dumps(Trap())),
    "pickle in zip": lambda: saved(zipped),
    "R data": lambda: gzip.compress(b"X\n\0\0\0\3\0\4\3\1\0\3\5\0\0\0\0\5UTF-8"),
    "R workspace": lambda: gzip.compress(b"RDX3\nX\n\0\0\0\3\0\4\3\1"),
    "Feather": lambda: saved(frame(gpt=GOLD).write_ipc),
    "Arrow stream": lambda: saved(frame(gpt=GOLD).write_ipc_stream),
    "Stata": lambda: saved(pd.DataFrame({"gpt": GOLD}).to_stata),
    "NumPy": lambda: saved(lambda buffer: np.savez(buffer, gpt=GOLD)),
    "SQLite": database,
}


@pytest.mark.parametrize("format", FOREIGN)
def test_a_format_that_is_not_read_is_named(write, format):
    message = refusal(write("labels.dat", FOREIGN[format]()))
    assert f" {format.split()[0]} " in message.replace(",", " ") and "UTF" not in message


@pytest.mark.parametrize(
    "reply",
    [
        "Spam - none spotted",
        "Spam — zero signs of it",
        "**Spam**: ruled out",
        "Spam (fehlt)",
        "Label: Spam - far from it",
        "Spam, none that I can see",
        "Spam. None spotted.",
        "Category: spam - I could find no trace of it here",
        '{"label": "Spam - ruled out"}',
    ],
)
def test_a_label_that_may_be_denied_is_no_answer(reply):
    assert given(read(frame(gpt=[reply, "spam", "ham"], gold=GOLD[:3])), "gpt")[0][0] == "<"
    assert read(frame(gpt=[reply, "spam", "ham"])).tasks[0].labels == ("ham", "spam")


@pytest.mark.parametrize(
    "reply",
    ["Spam - it sells pills to strangers.", "Spam (high confidence)", "Spam, as it is no reply."],
)
def test_a_label_with_its_reason_is_an_answer(reply):
    assert AnswerParser(["spam", "ham"]).parse(reply) == 0


@pytest.mark.parametrize(
    "form",
    [
        "Verdict=> {own}\n\nLetter 2: Win a prize\nVerdict=> {other}",
        "{own}\n\nQuestion 2: What of this one\nAnswer: {other}",
        "Answer: {own}\nIs a mail from a friend spam?\nAnswer: {other}",
        "#### {own}\nAnother one for you\n#### {other}",
        "I'd file that @@ {own} - ruled out",
    ],
)
def test_no_suggestion_reads_an_invented_question_or_a_denial(caplog, form):
    caplog.set_level(logging.INFO, "annotaudit")
    replies = [form.format(own=x, other="ham" if x == "spam" else "spam") for x in GOLD]
    found = given(read(frame(gpt=replies, gold=GOLD)), "gpt")
    assert all(got[0] == "<" or got == own for got, own in zip(found, GOLD, strict=True))
    assert "add --answer-pattern" not in caplog.text


def test_a_suggested_pattern_works_and_ones_own_takes_its_last_match(caplog):
    caplog.set_level(logging.INFO, "annotaudit")
    data = frame(gpt=[f"I'd file that @@ {label}" for label in GOLD], gold=GOLD)
    read(data)
    pattern = hint(caplog.messages[0], "--answer-pattern")[1]
    assert given(read(data, answer_pattern=pattern), "gpt") == GOLD
    twice = frame(gpt=["@@ spam\nQ: next\n@@ ham"], gold=["spam"])
    assert given(read(twice, labels="spam,ham", answer_pattern=r"@@ (\w+)"), "gpt") == ["ham"]


def test_an_invented_questions_score_is_not_cut():
    data = frame(gpt=["Score: 1\n\nQuestion: And this\nScore: 5", "Score: 4", "Score: 2"])
    found = given(read(data, labels="bad,good", threshold=3), "gpt")
    assert found == ["<unparsed>", "good", "bad"]


MOODS = ["Positive", "Negative", "Neutral"] * 10


@pytest.mark.parametrize(
    ("columns", "options", "tasks"),
    [
        ({"gpt_sentiment": MOODS, "gpt_sarcasm": "No"}, [], {"sentiment", "sarcasm"}),
        ({"mood.llm": MOODS, "irony.llm": False, "mood.gold": MOODS}, [], {"mood", "irony"}),
        ({"claude_irony": "No", "claude_mood": MOODS, "gold": MOODS[::-1]}, [], {"label"}),
        ({"gpt_mood": MOODS, "gpt_irony": "No"}, ["--llm", "gpt_*"], {"mood", "irony"}),
    ],
)
def test_columns_for_two_tasks_are_not_one_task(run, columns, options, tasks):
    frame(id=range(N), **columns).write_csv("a.csv")
    command = hint(run("audit", "a.csv", *options).stderr, "annotaudit audit")
    found = audited(run, *command[2:])["tasks"]
    assert {task["name"] for task in found} == tasks and max(len(t["labels"]) for t in found) == 3


def test_a_prompt_that_collapsed_is_no_other_task():
    data = frame(gpt_brief="Neutral", gpt_strict=MOODS[:2] * 15, gold=MOODS)
    assert set(roles(read(data))) == {"gpt_brief", "gpt_strict", "gold"}
