"""What reading must keep from people's eyes: API keys, and a model's reasoning as the text."""

import json
from pathlib import Path

import polars as pl
import pytest
from hypothesis import example
from hypothesis import given as given_any
from hypothesis import strategies as st

from annotaudit.reading import read_items
from annotaudit.reading.columns.api_keys import _HINTS, _KEY, without_keys
from annotaudit.study import Study
from tests.reading.tables import given, lines, read
from tests.reading.test_silent import GOLD, TEXTS, N, frame, model

# Joined here, so that no scanner takes this file for a leak.
SECRET = "Zq81" + "xW7pLm3Kd92RtY5u"
ERRORS = [
    f"Incorrect API key provided: sk-proj-{SECRET}. You can find it in your account.",
    f"Error: 401 for url https://host.example/v1/generate?alt=json&key={SECRET}&x=1",
    f"Error: Illegal header value b'Bearer {SECRET}\\n'",
    json.dumps({"error": json.dumps({"headers": {"x-api-key": SECRET}})}),
    f"Error: Consumer 'api_key:AIza{SECRET}' has been suspended.",
    f"ProxyError: cannot reach https://mira:{SECRET}@proxy.example",
    f"Error: clé refusée hf_{SECRET}",
    f"Error: Authorization: Basic {SECRET}==",
    f"Error: Incorrect API key provided: {SECRET}",
]
PREFIXES = (
    "sk-,csk-,xai-,pplx-,nvapi-,tvly-,gsk_,r8_,ghp_,AIza,AKIA,ASIA,ABSK,ya29.,eyJ,API KEY ,"
    "wrong Token ,authorization ,BEARER ,password=,secret': ',%26sig%3D"
)


@pytest.mark.parametrize("error", ERRORS)
def test_a_key_is_taken_out_of_an_error(error):
    hidden = without_keys(error)
    assert SECRET[4:] not in hidden and hidden.startswith(error[:6])
    assert read(frame(gpt=[error, "ham"], gold=GOLD[:2])).tasks[0].annotators[0].raw[0] == hidden


@pytest.mark.parametrize(
    "text",
    ["Error: API key required.", "The task-specific risk-assessment", '{"secret": "not_exposed"}'],
)
def test_words_are_no_key(text):
    assert without_keys(text) == text


@given_any(st.from_regex(_KEY, fullmatch=True, alphabet=st.characters(max_codepoint=127)))
@example("invalid \N{KELVIN SIGN}ey ABCDEFGH1")
@pytest.mark.slow
def test_the_quick_search_passes_over_no_key(text):
    assert any(pl.Series([text]).str.contains(hint).item() for hint in _HINTS)


@pytest.mark.parametrize("prefix", PREFIXES.split(","))
def test_a_key_is_taken_out_of_a_text_that_is_an_error(prefix):
    data = frame(text=[f"Failed with {prefix}{SECRET}", "Hello"], gpt=GOLD[:2], gold=GOLD[:2])
    assert read(data).tasks[0].items["text"][0].endswith("[key hidden]")


def test_a_key_with_no_mark_is_taken_out_of_a_failed_reply():
    dataset = read(frame(gpt=[f"Error 401: rejected {SECRET * 2}", "ham"], gold=GOLD[:2]))
    assert dataset.tasks[0].annotators[0].raw[0] == "Error 401: rejected [key hidden]"


def test_ids_and_links_that_are_no_errors_stay_whole():
    ids, links = [f"sk-{SECRET}-error"], [f"https://host.example/a.png?token={SECRET}"]
    items = read_items(frame(id=ids, image=links, gpt=["ham"]), Study())
    assert (items["id"].to_list(), items["image"].to_list()) == (ids, links)


def in_a_table():
    failed = [*ERRORS, *[None] * (N - len(ERRORS))]
    replies = [error or label for error, label in zip(failed, GOLD, strict=True)]
    frame(id=range(N), text=TEXTS, gpt=replies, gold=GOLD, detail=failed).write_csv("a.csv")
    return ["a.csv", "--by", "detail"]


def in_a_batch():
    body = {"model": "gpt", "choices": [{"message": {"content": "ham"}}]}
    done = [{"response": {"status_code": 200, "body": body}}] * (N - len(ERRORS))
    failed = [{"response": None, "error": {"message": error}} for error in ERRORS]
    results = ({"custom_id": str(n)} | own for n, own in enumerate(failed + done))
    Path("a.jsonl").write_text(lines(*results))
    frame(id=range(N), text=TEXTS, gold=GOLD).write_csv("a.csv")
    return ["a.jsonl", "a.csv"]


@pytest.mark.parametrize("data", [in_a_table, in_a_batch])
def test_no_command_writes_or_prints_a_key(run, tmp_path, data):
    options = data()
    inputs, printed = set(tmp_path.iterdir()), ""
    for command in (
        ["audit", *options],
        ["export", *options, "--long", "-o", "long.csv"],
        ["export", *options, "--keep-columns", "-o", "kept.csv"],
    ):
        done = run(*command)
        assert done.exit_code == 0, done.stderr
        printed += done.output
    files = [path for path in tmp_path.rglob("*") if path.is_file() and path not in inputs]
    assert [path.name for path in files if SECRET.encode() in path.read_bytes()] == []
    assert SECRET not in printed and "[key hidden]" in Path("long.csv").read_text()


NAMING = [f"Number {n} looks like {label} to me, on balance." for n, label in enumerate(model(0))]
DESCRIBING = [f"The sender asks about parcel {n} politely." for n in range(N)]
BOTH = [f"The message {n} is plainly {label}." for n, label in enumerate(model(0))]
PLAIN = [f"Nothing odd about parcel {n} at all." for n in range(N)]


@pytest.mark.parametrize(
    ("columns", "text"),
    [
        ({"comment": NAMING}, None),
        ({"review": DESCRIBING}, None),
        ({"text": BOTH}, None),
        ({"Begründung": PLAIN}, None),
        ({"reasoning_steps": PLAIN}, None),
        ({"extra": PLAIN, "mail": TEXTS}, None),
        ({"comment": PLAIN, "question": TEXTS}, None),
        ({"comment": NAMING, "question": TEXTS}, "question"),
        ({"analysis": PLAIN, "mail": TEXTS}, "mail"),
        ({"output": DESCRIBING, "mail": TEXTS}, "mail"),
        ({"comment": TEXTS}, "comment"),
        ({"text": NAMING}, "text"),
    ],
)
def test_reasoning_is_never_guessed_to_be_the_text(columns, text):
    data = frame(id=range(N), gpt=model(0), **columns)
    assert read(data).tasks[0].text_column == text
    first = next(iter(columns))
    assert read(data, text=first).tasks[0].text_column == first


def test_the_items_file_gives_the_text_before_a_models():
    files = [frame(id=range(N), gpt=GOLD, comment=PLAIN), frame(id=range(N), body=TEXTS)]
    for options in ({}, {"text": "body"}):
        dataset = read(files, **options)
        assert dataset.tasks[0].items["body"].to_list() == TEXTS and given(dataset, "gpt") == GOLD


def test_a_sheet_shows_no_reasoning_and_the_note_names_the_option(run):
    frame(id=range(N), gpt=model(0), comment=NAMING).write_csv("a.csv")
    done = run("sample", "a.csv", "-n", 20, "-o", "s.csv")
    assert "--text comment" in done.output and "comment" not in pl.read_csv("s.csv").columns
