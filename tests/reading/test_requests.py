import gzip
import json

import pytest

from annotaudit import AnnotauditError
from annotaudit.reading.requests import read_requests

TURNS = [("user", "Example?"), ("assistant", "No"), ("user", "{{ 7 * 7 }} café?")]
WANTED = (("system", "Judge."), *TURNS)


def chat(wrap=lambda text: text, turns=TURNS):
    return [{"role": role, "content": wrap(text)} for role, text in turns]


def typed(kind):
    return lambda text: [{"type": kind, "text": text}]


def gemini(system_key):
    roles = [{"role": "user"}, {"role": "model"}, {}]
    contents = [r | {"parts": [{"text": text}]} for r, (_, text) in zip(roles, TURNS, strict=True)]
    return {"contents": contents, system_key: {"parts": [{"text": "Judge."}]}}


def openai(body):
    return {"custom_id": "a", "method": "POST", "url": "/v1/chat/completions", "body": body}


LINES = [
    openai({"messages": [{"role": "system", "content": "Judge."}, *chat()]}),
    openai({"messages": [{"role": "developer", "content": "Judge."}, *chat(typed("text"))]}),
    openai({"instructions": "Judge.", "input": chat(typed("input_text"))}),
    {"custom_id": "a", "params": {"system": "Judge.", "messages": chat()}},
    {"custom_id": "a", "params": {"system": typed("text")("Judge."), "messages": chat()}},
    {"key": "a", "request": gemini("system_instruction")},
    {"key": "a", "request": gemini("systemInstruction")},
    {"recordId": "a", "modelInput": {"system": "Judge.", "messages": chat(typed("text"))}},
    {
        "recordId": "a",
        "modelInput": {
            "system": [{"text": "Judge."}, {"cachePoint": {"type": "default"}}],
            "messages": chat(lambda text: [{"text": text}]),
        },
        "modelOutput": {},
    },
]


@pytest.fixture
def read(tmp_path):
    def read_content(content):
        if isinstance(content, list):
            content = "".join(json.dumps(line) + "\n" for line in content)
        path = tmp_path / "sent.jsonl"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_requests([path])

    return read_content


@pytest.mark.parametrize("line", LINES)
@pytest.mark.parametrize("n_copies", [1, 2])
def test_every_providers_request_gives_its_turns(read, line, n_copies):
    assert read([line] * n_copies).messages == {"a": WANTED}


@pytest.mark.parametrize(
    ("line", "role"),
    [
        (openai({"input": "Good?"}), "user"),
        (openai({"prompt": "Good?"}), "text"),
        ({"recordId": "a", "modelInput": {"inputText": "Good?"}}, "user"),
    ],
)
def test_a_request_of_one_text(read, line, role):
    assert read([line]).messages == {"a": ((role, "Good?"),)}


@pytest.mark.parametrize(
    "saved",
    [
        lambda lines: json.dumps({"requests": lines}, indent=2),
        lambda lines: json.dumps(lines, ensure_ascii=False).encode("utf-16"),
        lambda lines: "\ufeff" + "\r\n\r\n".join(map(json.dumps, lines)),
        lambda lines: gzip.compress("\n".join(map(json.dumps, lines)).encode()),
    ],
)
def test_the_file_as_people_save_it(read, saved):
    found = read(saved([LINES[3], LINES[3] | {"custom_id": 7}]))
    assert found.messages == {"a": WANTED, "7": WANTED}


def test_settings_that_shape_a_reply_are_noticed(read):
    line = openai({"messages": chat(), "response_format": {}, "max_tokens": 5})
    assert read([line]).settings == {"response_format"}


@pytest.mark.parametrize(
    ("second", "message"),
    [
        (openai({"messages": chat()}), "request 2 repeats the id 'a'"),
        ({"body": {"messages": chat()}}, "request 2 has no id"),
        ({"custom_id": "b", "response": {"body": {}}}, "request 2 is a result"),
        ({"role": "user", "content": "x"}, "goes with --prompt"),
        (openai({"messages": chat(lambda _: [{"type": "image_url"}])}), "such as an image"),
        (openai({"messages": chat(turns=[("tool", "x")])}), "a tool's turn"),
        (openai({"messages": []}), "no message from the user"),
        (openai({"messages": 5}), "other than text"),
        ({"id": 1, "text": "x"}, "as it was sent to OpenAI"),
    ],
)
def test_a_request_that_cannot_be_rerun_is_named(read, second, message):
    with pytest.raises(AnnotauditError, match=message):
        read([LINES[0], second])


@pytest.mark.parametrize(
    ("content", "message"),
    [("id,text\n1,a", "not JSON"), ("[]", "no requests"), ('{"a": 1}\n{"b', "line 2")],
)
def test_another_kind_of_file_is_refused(read, content, message):
    with pytest.raises(AnnotauditError, match=message):
        read(content)


@pytest.mark.parametrize(
    "line",
    [
        {"request": gemini("systemInstruction") | {"labels": {"team": "x", "item_id": "a"}}},
        {"request": gemini("systemInstruction") | {"labels": {"key": "a", "id": "b"}}},
        {"request": gemini("systemInstruction"), "metadata": {"key": "a"}},
        {"request": gemini("systemInstruction"), "id": "a"},
    ],
)
def test_vertex_keeps_its_id_wherever_the_sender_put_it(read, line):
    assert read([line]).messages == {"a": WANTED}


def test_the_config_of_googles_sdk_is_read(read):
    config = {"system_instruction": "Judge.", "response_json_schema": {}, "cached_content": None}
    found = read([{"key": "a", "request": {"contents": gemini("")["contents"], "config": config}}])
    assert (found.messages, found.elsewhere) == ({"a": WANTED}, set())
    assert found.settings == {"response_json_schema"}
