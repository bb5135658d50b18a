import json
import math
import zipfile

import pytest

from tests.reading.tables import FORMATS, answers, lines, long_table, read, refusal, roles

EXPECTED = json.loads((FORMATS / "expected.json").read_text())
REASONS = json.loads((FORMATS / "expected_null_reasons.json").read_text())
STATUSES = {"empty": "missing", "unlabelled": "missing", "several labels": "ambiguous"}
STATUSES |= dict.fromkeys(["discarded", "draft", "rejected"], "skipped") | {"truncated": "unparsed"}
BATCHES = [
    "openai_batch_output.jsonl",
    "anthropic_batch_results.jsonl",
    "gemini_batch_output.jsonl",
]


@pytest.mark.parametrize("name", EXPECTED)
def test_each_format_gives_its_rows_with_no_options(name):
    expected = {(item, who): label for item, who, label in EXPECTED[name]}
    expected |= {
        (item, who): f"<{STATUSES.get(why, why)}>" for item, who, why in REASONS.get(name, [])
    }
    assert answers(read(FORMATS / name)) == expected


def test_a_format_is_recognised_by_content(write):
    name = write("anything.dat", (FORMATS / "prodigy.jsonl").read_bytes())
    assert read(name).ledger[0].format == "Prodigy"


def test_batch_files_join_a_label_studio_export():
    dataset = read([FORMATS / name for name in [*BATCHES, "label_studio.json"]])
    assert sorted(roles(dataset).values()) == ["human"] * 2 + ["llm"] * 5
    assert dataset.tasks[0].n_items == 12
    assert dataset.tasks[0].items["text"].null_count() == 0
    assert [finding.id for finding in dataset.findings] == ["prefilled-reference"]


def test_names_pick_among_an_exports_annotators_and_can_change_a_role():
    files = [FORMATS / "label_studio.json", FORMATS / BATCHES[2]]
    assert roles(read(files, llm="model-a", gold="1")) == {
        "model-a": "llm",
        "gemini-2.5-flash": "llm",
        "2": "human",
        "1": "gold",
    }


def test_what_an_export_cannot_tell_is_said():
    assert "predictions by number only" in str(
        read(FORMATS / "label_studio_prediction_ids.json").notes
    )
    assert "pending records" in str(read(FORMATS / "argilla_records.json").notes)


def choice(question, *labels):
    return {"from_name": question, "type": "choices", "value": {"choices": list(labels)}}


def test_label_studio_older_keys_people_as_objects_and_second_thoughts(write):
    def done(label, when):
        person = {"id": 4, "email": "a@example.org"}
        return {"completed_by": person, "result": [choice("q", label)], "updated_at": when}

    task = {
        "id": 9,
        "data": {"ref": "x"},
        "completions": [done("new", "2025"), done("old", "2024")],
    }
    dataset = read(write("a.json", json.dumps([task])))
    assert answers(dataset) == {("9", "a@example.org"): "new"}
    assert dataset.ledger[0].n_merged == 1


def test_label_studio_questions_are_tasks_and_ids_are_found_under_any_name(write):
    tasks = [
        {
            "id": n,
            "data": {"ref": f"x{n}"},
            "annotations": [
                {"completed_by": 1, "result": [choice("tone", "calm"), choice("spam", "no")]}
            ],
        }
        for n in (1, 2)
    ]
    files = [write("a.json", json.dumps(tasks)), write("b.csv", "id,gpt\nx1,calm\nx2,calm\n")]
    dataset = read(files)
    assert [task.name for task in dataset.tasks] == ["spam", "tone"]
    assert answers(dataset, "tone")["x2", "gpt"] == "calm"
    assert ("x2", "gpt") not in answers(dataset, "spam")


def test_a_tools_own_counter_is_not_joined_to_other_items(write):
    export = lines(
        *({"id": n, "text": t, "label": ["a"], "Comments": []} for n, t in [(1, "dog"), (2, "cat")])
    )
    files = [write("mira.jsonl", export), write("b.csv", "id,text,gpt\n1,cat,a\n2,dog,A\n")]
    assert "--id text" in refusal(files)
    assert answers(read(files, id="text"))["dog", "gpt"] == "a"


def test_label_studio_csv_with_several_choices(write):
    name = write(
        "a.csv",
        "annotation_id,annotator,id,lead_time,topic,text\n"
        '1,1.0,7,2,"{""choices"": [""a"", ""b""]}",x\n2,1.0,8,2,a,y\n',
    )
    assert answers(read(name)) == {("7", "1"): "<ambiguous>", ("8", "1"): "a"}
    assert answers(read(name, multi_label="|"), "b") == {("7", "1"): "yes", ("8", "1"): "no"}


def test_prodigy_classification_is_a_yes_no_task_per_label(write):
    def row(item, label, answer):
        return {"_input_hash": item, "_view_id": "classification", "label": label, "answer": answer}

    rows = [row(1, "SPAM", "accept"), row(2, "SPAM", "reject"), row(3, "SPAM", "ignore")]
    assert list(answers(read(write("mira.jsonl", lines(*rows)))).values()) == [
        "yes",
        "no",
        "<skipped>",
    ]
    dataset = read(write("mira.jsonl", lines(*rows, row(1, "RUDE", "reject"))))
    assert answers(dataset, "RUDE") == {("1", "mira"): "no"}


def test_a_doccano_zip_is_its_files(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        for name in ("mira.jsonl", "tomas.jsonl"):
            archive.write(FORMATS / "doccano" / name, name)
        archive.writestr("__MACOSX/._mira.jsonl", b"\0\5")
    assert answers(read(tmp_path / "a.zip")) == answers(read(FORMATS / "doccano"))
    assert roles(read(tmp_path / "a.zip")) == {"mira": "human", "tomas": "human"}


@pytest.mark.parametrize(
    ("columns", "cells"),
    [
        ("Answer.tone_1,Answer.tone_2,Answer.feedback", "calm,rude,thanks"),
        ("Answer.tone1.label,Answer.tone2.label", "calm,rude"),
        ("Answer.q1.calm,Answer.q1.rude,Answer.q2.calm,Answer.q2.rude", "true,false,false,true"),
        (
            "Answer.taskAnswers",
            '"[{""q_1"":{""calm"":true,""rude"":false},""q_2"":{""label"":""rude""}}]"',
        ),
    ],
)
def test_mturk_with_several_items_per_hit(write, columns, cells):
    header = "HITId,WorkerId,AssignmentStatus,Input.id_1,Input.text_1,Input.id_2,Input.text_2"
    name = write("a.csv", f"{header},{columns}\nH,W,Approved,x,one,y,two,{cells}\n")
    assert answers(read(name)) == {("x", "W"): "calm", ("y", "W"): "rude"}


def test_mturk_pairs_with_one_answer_are_one_item(write):
    text = "HITId,WorkerId,Input.text1,Input.text2,Answer.taskAnswers\n"
    text += 'H,W,a,b,"[{""same"":""yes""}]"\n'
    assert answers(read(write("a.csv", text))) == {("H", "W"): "yes"}


def openai(item, body, status=200):
    return {"custom_id": item, "response": {"status_code": status, "body": body}, "error": None}


def chat(item, text, tokens=(), stop="stop"):
    """`tokens` are (chosen, {token: probability})."""
    content = [
        {
            "token": token,
            "logprob": math.log(top[token]),
            "top_logprobs": [{"token": t, "logprob": math.log(p)} for t, p in top.items()],
        }
        for token, top in tokens
    ]
    choice = {"message": {"content": text}, "logprobs": {"content": content}, "finish_reason": stop}
    return openai(item, {"model": "m", "choices": [choice]})


def test_openai_responses_bodies_and_failures(write):
    def output(*parts, **rest):
        entries = [{"type": "reasoning", "summary": []}, {"type": "message", "content": parts}]
        return {"model": "m", "output": entries, **rest}

    records = [
        openai("1", output({"type": "output_text", "text": "No"})),
        openai("2", output({"type": "refusal", "refusal": "No"})),
        openai("3", output(incomplete_details={"reason": "max_output_tokens"})),
        openai("4", {"error": {"message": "No"}}, 429),
        chat("5", "No", stop="content_filter"),
    ]
    expected = ["No", "<refusal>", "<unparsed>", "<error>", "<refusal>"]
    assert list(answers(read(write("a.jsonl", lines(*records)))).values()) == expected


def test_an_error_file_and_a_retry_belong_to_the_same_model(write):
    failed = [{"custom_id": n, "response": None, "error": {"code": "expired"}} for n in "23"]
    files = [
        write("output.jsonl", lines(chat("1", "Yes"))),
        write("errors.jsonl", lines(*failed)),
        write("retry.jsonl", lines(chat("2", "No"))),
    ]
    dataset = read(files)
    assert answers(dataset) == {("1", "m"): "Yes", ("2", "m"): "No", ("3", "m"): "<error>"}
    assert dataset.ledger[2].n_merged == 1


def test_a_file_of_requests_is_named_as_such(write):
    name = write("a.jsonl", lines({"custom_id": "1", "url": "/v1/responses", "body": {}}))
    assert "requests, not its results" in refusal(name)


def test_gemini_errors_safety_snake_case_and_vertex(write):
    def reply(stop="STOP"):
        candidate = {"content": {"parts": [{"text": "No"}]}, "finish_reason": stop}
        return {"model_version": "g", "candidates": [candidate]}

    records = [
        {"key": "1", "response": reply()},
        {"key": "2", "response": reply("SAFETY")},
        {"key": "3", "error": {"code": 8, "message": "No"}},
        {
            "key": "4",
            "response": {"prompt_feedback": {"block_reason": "OTHER"}, "candidates": None},
        },
        {"status": "", "request": {"labels": {"id": "5"}}, "response": reply()},
        {"status": "Bad Request", "id": "6", "request": {}, "response": {}},
    ]
    expected = ["No", "<refusal>", "<error>", "<refusal>", "No", "<error>"]
    assert answers(read(write("a.jsonl", lines(*records)))) == {
        (str(n), "g"): label for n, label in enumerate(expected, 1)
    }


def test_batch_log_probabilities_are_summed_over_spellings_and_censored():
    task = read(FORMATS / BATCHES[0], labels="positive,negative,neutral").tasks[0]
    expected = json.loads((FORMATS / "expected_openai_scores.json").read_text())
    scores = task.scores[0]
    assert len(scores.rows) == len(expected)
    for item, values, censored in zip(
        task.items["__item__"][scores.rows], scores.values, scores.censored, strict=True
    ):
        for label, value, is_censored in zip(task.labels, values, censored, strict=True):
            assert is_censored == (expected[item][label] is None)
            assert math.exp(value) == pytest.approx(expected[item][label] or 0.001, abs=1e-5)


def test_scores_are_read_at_the_labels_own_token(write):
    tokens = [('{"', {'{"': 1}), ("label", {"label": 1}), ('":"', {'":"': 1})]
    tokens += [("sarc", {"sarc": 0.6, "not": 0.3, "s": 0.05}), ("astic", {"astic": 1})]
    name = write("a.jsonl", lines(chat("1", '{"label":"sarcastic"}', tokens)))
    scores = read(name, labels="sarcastic,not sarcastic").tasks[0].scores[0]
    assert scores.values[0] == pytest.approx([math.log(0.6), math.log(0.3)])


def test_labels_that_share_a_first_token_get_no_scores_and_the_reason(write):
    tokens = [("very", {"very": 0.95, "neutral": 0.04}), (" positive", {" positive": 1})]
    name = write("a.jsonl", lines(chat("1", "very positive", tokens)))
    dataset = read(name, labels="very positive,very negative,neutral")
    assert dataset.tasks[0].scores == ()
    assert "start with the same token" in str(dataset.notes)


def test_the_long_table_reads_back_as_itself(tmp_path):
    table = long_table(read([FORMATS / BATCHES[0], FORMATS / "label_studio.json"]))
    table.write_csv(tmp_path / "long.csv")
    again = long_table(read(tmp_path / "long.csv"))
    assert again.drop("raw").equals(table.drop("raw"))


def flat_row(item, person, **cells):
    """A record of Label Studio's JSON-MIN export."""
    own = {"annotator": person, "annotation_id": item * 10 + person, "lead_time": 2.0}
    return {"item_id": f"c{item}", "id": 100 + item, **cells, **own}


def test_label_studio_json_min_with_several_choices_and_ratings(write):
    rows = [
        flat_row(1, 1, topic="a", stars=[{"rating": 4}]),
        flat_row(1, 2, topic={"choices": ["a", "b"]}, stars=[{"rating": 3}]),
        flat_row(2, 1, topic="b"),
    ]
    dataset = read(write("a.json", json.dumps(rows)))
    assert [task.name for task in dataset.tasks] == ["stars", "topic"]
    assert list(answers(dataset, "topic").values()) == ["a", "<ambiguous>", "b"]
    assert list(answers(dataset, "stars").values()) == ["4", "3", "<missing>"]


def test_a_models_label_uploaded_with_the_task_is_not_the_persons(write):
    rows = [flat_row(n, 1, prediction="ab"[n % 2], tone="ba"[n % 2]) for n in range(2)]
    dataset = read(write("a.json", json.dumps(rows)))
    assert roles(dataset) == {"prediction": "llm", "1": "human"}
    assert (answers(dataset)["c0", "prediction"], answers(dataset)["c0", "1"]) == ("a", "b")


@pytest.mark.parametrize("name", ["label_studio.csv", "mturk_batch_results.csv"])
@pytest.mark.parametrize("case", [str.lower, str.upper])
def test_an_exports_header_may_be_in_another_case(write, name, case):
    header, _, rows = (FORMATS / name).read_text(encoding="utf-8").partition("\n")
    assert answers(read(write(name, f"{case(header)}\n{rows}"))) == answers(read(FORMATS / name))


def test_accepting_spans_in_prodigy_is_no_label(write):
    row = {"_input_hash": 1, "_view_id": "ner_manual", "spans": [], "answer": "accept"}
    assert "ner_manual interface" in refusal(write("a.jsonl", lines(row)))


def by_provider(text, labels=(), is_cut_off=False):
    """One reply, with a tool call for each of `labels`, as each provider writes it."""
    calls = [{"label": label} for label in labels]
    packed = [{"name": "f", "arguments": json.dumps(call)} for call in calls]
    message = {"content": text, "tool_calls": [{"function": call} for call in packed]}
    choice = {"message": message, "finish_reason": "length" if is_cut_off else "stop"}
    output = [{"type": "message", "content": [{"type": "output_text", "text": text}]}]
    output += [{"type": "function_call", **call} for call in packed]
    details = {"reason": "max_output_tokens"} if is_cut_off else None
    blocks = [{"type": "text", "text": text}, *({"type": "tool_use", "input": c} for c in calls)]
    claude = {"type": "message", "model": "m", "content": blocks}
    claude["stop_reason"] = "max_tokens" if is_cut_off else "end_turn"
    parts = [{"text": text}, *({"functionCall": {"name": "f", "args": call}} for call in calls)]
    candidate = {
        "content": {"parts": parts},
        "finishReason": "MAX_TOKENS" if is_cut_off else "STOP",
    }
    vertex = {"status": "", "request": {"labels": {"custom_id": "1"}}}
    return [
        openai("1", {"model": "m", "choices": [choice]}),
        openai("1", {"model": "m", "output": output, "incomplete_details": details}),
        {"custom_id": "1", "result": {"type": "succeeded", "message": claude}},
        {"custom_id": "1", "status": "", "request": {}, "response": claude},
        vertex | {"response": {"modelVersion": "m", "candidates": [candidate]}},
    ]


@pytest.mark.parametrize(
    ("records", "expected"),
    [
        (by_provider("It looks toxic.", ["ok"]), "ok"),
        (by_provider("", ["ok", "toxic"]), "<ambiguous>"),
        (by_provider("The opening is toxic."), "toxic"),
        (by_provider("The opening is toxic.", is_cut_off=True), "<unparsed>"),
        (by_provider("Label: toxic\nThe writer", is_cut_off=True), "toxic"),
        (by_provider("toxic", is_cut_off=True), "toxic"),
    ],
)
def test_tool_calls_and_cut_off_replies_of_each_provider(write, records, expected):
    for record in records:
        dataset = read(write("a.jsonl", lines(record)), labels="toxic,ok")
        assert answers(dataset) == {("1", "m"): expected}


def test_a_cut_off_reply_is_no_label_however_common(write):
    records = [chat(str(n), "The text", stop="length") for n in range(9)] + [chat("9", "ok")]
    assert read(write("a.jsonl", lines(*records))).tasks[0].labels == ("ok",)


def test_a_failed_claude_request_on_vertex(write):
    failed = {"custom_id": "2", "status": "Bad Request: ok", "request": {}}
    dataset = read(write("a.jsonl", lines(failed, by_provider("ok")[3])))
    assert answers(dataset) == {("1", "m"): "ok", ("2", "m"): "<error>"}


def test_openai_lines_that_went_through_other_software(write):
    record = chat("1", "Yes", [("Yes", {"Yes": 0.7, "No": 0.2, "The": 0.1})])
    record["response"]["status_code"] = 200.0
    first = record["response"]["body"]["choices"][0]["logprobs"]["content"][0]
    first["top_logprobs"][2]["logprob"] = None
    scores = read(write("a.jsonl", lines(record)), labels="Yes,No").tasks[0].scores[0]
    assert scores.values[0] == pytest.approx([math.log(0.7), math.log(0.2)])


def test_two_runs_of_one_model_are_named_by_their_files(write):
    files = [write("v1.jsonl", lines(chat("1", "Yes"))), write("v2.jsonl", lines(chat("1", "No")))]
    assert "--llm v1 --llm v2" in refusal(files)
    assert answers(read(files, llm=["v1", "v2"])) == {("1", "v1"): "Yes", ("1", "v2"): "No"}
    failed = write("errors.jsonl", lines({"custom_id": "2", "response": None, "error": {"a": 1}}))
    assert answers(read([files[0], failed], llm="v1")) == {
        ("1", "v1"): "Yes",
        ("2", "v1"): "<error>",
    }
