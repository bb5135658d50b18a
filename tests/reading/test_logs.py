"""Evaluation logs, and the provider and tool formats that the cases only sample."""

import json
import math
import zipfile
from pathlib import Path

import pytest

from tests.reading.tables import answers, given, lines, read, refusal, roles
from tests.reading.test_exports import by_provider, chat, choice

CASES = Path(__file__).parent / "cases" / "annotators"


def inspect_log(*samples):
    return {"status": "success", "eval": {"task": "t", "model": "m"}, "samples": samples}


def sample(item, value, **rest):
    return {
        "id": item,
        "epoch": 1,
        "input": f"Q{item}",
        "target": "C",
        "scores": {"qa": {"value": value}},
    } | rest


def test_inspect_logs_packed_either_way_are_the_json_log(tmp_path):
    log = json.loads((CASES / "log-inspect-json/sums.json").read_text())
    with zipfile.ZipFile(tmp_path / "old.eval", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("header.json", "{}")
        for one in log["samples"]:
            archive.writestr(f"samples/{one['id']}_epoch_1.json", json.dumps(one))
    expected = {
        (one["id"], "model_graded_qa"): one["scores"]["model_graded_qa"]["value"]
        for one in log["samples"]
    }
    for path in (
        CASES / "log-inspect-json/sums.json",
        CASES / "log-inspect-eval/sums.eval",
        tmp_path / "old.eval",
    ):
        assert answers(read(path)) == expected


def test_inspect_samples_with_no_score_and_several_epochs(write):
    failed = sample(3, None, scores=None, error={"message": "C"})
    log = write("a.json", json.dumps(inspect_log(sample(1, "C"), sample(2, math.nan), failed)))
    assert given(read(log), "qa") == ["C", "<missing>", "<error>"]
    twice = write("b.json", json.dumps(inspect_log(sample(1, "C"), sample(1, "C", epoch=2))))
    assert "--id id --id epoch" in refusal(twice)
    assert list(answers(read(twice, id=["id", "epoch"]))) == [("1|1", "qa"), ("1|2", "qa")]
    assert "no scored sample" in refusal(write("c.json", json.dumps(inspect_log())))


def test_promptfoo_failures_and_several_rubrics(write):
    def result(n, *grades, **rest):
        parts = [
            {"assertion": {"type": "llm-rubric", "value": v}, "pass": p, **more}
            for v, p, more in grades
        ]
        return {
            "testIdx": n,
            "vars": {"id": n},
            "gradingResult": {"componentResults": parts} if parts else None,
        } | rest

    broken = ("kind", False, {"metadata": {"graderError": True}})
    rows = [
        result(0, ("kind", True, {})),
        result(1, broken),
        result(2, error="429"),
        result(3, ("own words", False, {})),
    ]
    for name in (
        write("a.jsonl", lines(*rows)),
        write("a.json", json.dumps({"results": {"results": rows}})),
    ):
        assert given(read(name), "llm-rubric") == ["pass", "<error>", "<error>", "fail"]
    both = write(
        "b.json", json.dumps({"results": [result(0, ("kind", True, {}), ("brief", False, {}))]})
    )
    assert [(task.name, task.labels) for task in read(both).tasks] == [
        ("brief", ("fail",)),
        ("kind", ("pass",)),
    ]


def test_promptfoo_alone_takes_the_variable_that_tells_tests_apart():
    assert read(CASES / "log-promptfoo/results.json").study.id == "case_id"


def harness(n, choices, scores, target, **rest):
    arguments = {
        f"gen_args_{at}": {"arg_0": f"Q{n}", "arg_1": f" {own}"} for at, own in enumerate(choices)
    }
    return {
        "doc_id": n,
        "target": target,
        "arguments": arguments,
        "filtered_resps": [[str(p), "False"] for p in scores],
    } | rest


@pytest.mark.parametrize(
    ("choices", "targets", "model", "gold"),
    [
        (["no yes", "no yes"], ["1", "0"], ["yes", "no"], ["yes", "no"]),
        (["no yes", "no yes"], [" yes", " no"], ["yes", "no"], ["yes", "no"]),
        (["1 2", "1 2"], ["1", "0"], ["2", "1"], ["2", "1"]),
        (["1 2", "1 2"], ["2", "1"], ["2", "1"], ["2", "1"]),
        (["cat dog", "sun moon"], ["dog", "0"], ["1", "0"], ["1", "0"]),
    ],
)
def test_the_harness_targets_by_position_or_text(write, choices, targets, model, gold):
    scores = [(-10.0, -9.0), (-1.0, -2.0)]
    rows = [harness(n, choices[n].split(), scores[n], targets[n], acc=1.0) for n in range(2)]
    dataset = read(write("run.jsonl", lines(*rows)))
    assert (given(dataset, "run"), given(dataset, "target")) == (model, gold)
    assert dataset.tasks[0].scores[0].values.tolist() == [list(own) for own in scores]


def test_the_harness_files_of_two_models_and_two_tasks(write):
    files = [
        write(
            f"org__{model}/samples_{task}_2026-01-05T10-00-00.1.jsonl",
            lines(harness(0, "AB", (-1, -2), target)),
        )
        for model in "xy"
        for task, target in (("law", "0"), ("art", "1"))
    ]
    dataset = read(files)
    assert roles(dataset) == {"org__x": "llm", "org__y": "llm", "target": "gold"}
    assert (given(dataset, "target", "law"), given(dataset, "target", "art")) == (["A"], ["B"])


def test_qrels_with_any_white_space_join_a_table(write):
    qrels = write("gold.qrels", "q1\tQ0\td1\t2\r\n\nq1  0.5 d2 -1\n")
    table = write("m.csv", "query,doc,gpt\nq1,d2,0\nq1,d1,2\n")
    assert answers(read([qrels, table], id=["query", "doc"]))["q1|d2", "gold"] == "-1"
    assert "line 2" in refusal(write("gpt.txt", "1 0 d1 2\n1 0 d2\n"), llm="gpt")
    assert read(write("t.tsv", "id\t1\t2\t3\n7\t0\t1\t1\n"), human="?").ledger[0].format == "TSV"


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (
            {
                "output": {"message": {"content": [{"reasoningContent": {}}, {"text": "a"}]}},
                "stopReason": "end_turn",
            },
            "a",
        ),
        ({"output": {"message": {"content": [{"toolUse": {"input": {"label": "a"}}}]}}}, "a"),
        (
            {
                "output": {"message": {"content": [{"text": "a"}]}},
                "stopReason": "guardrail_intervened",
            },
            "<refusal>",
        ),
        ({"results": [{"outputText": "\na", "completionReason": "FINISH"}]}, "a"),
        ({"generation": "The post is a", "stop_reason": "length"}, "<unparsed>"),
        ({"outputs": [{"text": "a", "stop_reason": "stop"}]}, "a"),
    ],
)
def test_bedrock_bodies_in_a_folder_with_its_manifest(write, body, expected):
    write("job/manifest.json.out", '{"totalRecordCount": 1}')
    write("job/nova.jsonl.out", lines({"recordId": "1", "modelInput": {}, "modelOutput": body}))
    for data in ("job", "job/*"):
        assert answers(read(data, labels="a,b")) == {("1", "nova"): expected}


def test_usual_and_unusual_batch_lines_keep_their_order(write):
    for at in (0, 2, 4):
        kinds = [
            by_provider("a"),
            by_provider("b", ["a"]),
            by_provider("b"),
            by_provider("b so", is_cut_off=True),
        ]
        name = "key" if at == 4 else "custom_id"
        records = [kind[at] | {name: str(n)} for n, kind in enumerate(kinds)]
        for text in (lines(*records), lines(*records).replace("\n", "\n\n"), json.dumps(records)):
            assert given(read(write("a.jsonl", text), labels="a,b"), "m") == [
                "a",
                "a",
                "b",
                "<unparsed>",
            ]


def test_several_candidates_must_agree(write):
    def line(key, *texts):
        candidates = [{"content": {"parts": [{"text": text}]}} for text in texts]
        return {"key": key, "response": {"modelVersion": "g", "candidates": candidates}}

    name = write(
        "a.jsonl", lines(line("1", "Answer: a", "A."), line("2", "Answer: a", "Answer: b"))
    )
    assert given(read(name, labels="a,b"), "g") == ["a", "<ambiguous>"]


def test_batch_scores_come_from_the_answer_after_long_reasoning_and_a_lone_token_is_sure(write):
    musing = [
        ("yes", {"yes": 0.5, "no": 0.5}),
        *[(" hm", {" hm": 1})] * 40,
        ("\nAnswer:", {"\nAnswer:": 1}),
    ]
    tokens = [*musing, (" yes", {" yes": 0.8, " no": 0.1})]
    records = [
        chat("1", "".join(t for t, _ in tokens), tokens),
        chat("2", "no", [("no", {"no": 0.999})]),
    ]
    for text in (lines(*records), json.dumps(records)):
        scores = read(write("a.jsonl", text), labels="no,yes").tasks[0].scores[0]
        assert [math.exp(v) for v in scores.values.ravel()] == pytest.approx(
            [0.1, 0.8, 0.999, 0.001]
        )
        assert scores.censored.tolist() == [[False, False], [False, True]]


def test_label_studios_ground_truth_is_final_and_a_null_text_is_blank(write):
    def export(n_reviewed):
        votes = [{"completed_by": who, "result": [choice("q", "a")]} for who in (1, 2)]
        truth = {"completed_by": 3, "result": [choice("q", "b")], "ground_truth": True}
        tasks = [
            {"id": n, "data": {"text": None}, "annotations": votes + [truth] * (n < n_reviewed)}
            for n in range(8)
        ]
        return read(write("a.json", json.dumps(tasks)))

    assert (
        roles(export(6))["ground truth"] == "gold" and given(export(6), "ground truth") == ["b"] * 6
    )
    assert [given(export(1), who)[:2] for who in "123"] == [["<skipped>", "a"]] * 2 + [["b"]]


def test_a_table_with_doccanos_columns_is_plain_when_its_column_is_named(write):
    name = write("mira.csv", "id,text,label,Comments\n1,x,C#,\n2,y,a#b,\n")
    assert given(read(name), "mira") == ["C#", "<ambiguous>"]
    assert given(read(name, gold="label"), "label") == ["C#", "a#b"]


def test_inspect_keeps_the_scorers_own_grade_after_edits(write):
    edit = {"value": "I", "provenance": {"author": "mira"}}
    histories = [[{"value": "C"}, edit, edit], [edit], [edit, edit], []]
    samples = [
        sample(n, None, scores={"qa": {"value": "I", "history": history}})
        for n, history in enumerate(histories)
    ]
    dataset = read(write("a.json", json.dumps(inspect_log(*samples))))
    assert given(dataset, "qa") == ["C", "<missing>", "<missing>", "I"]
    assert "3 edited scores" in str(dataset.notes)


@pytest.mark.parametrize(
    ("kind", "reason", "expected"),
    [
        ("factuality", "Factuality checker output did not match expected format: ?", "<error>"),
        ("factuality", "API call error: Error: Request failed after 4 retries", "<error>"),
        ("model-graded-closedqa", "Model grader produced a malformed response:\nHm", "<error>"),
        ("model-graded-closedqa", "The submission does not meet the criterion:\nN", "fail"),
        ("llm-rubric", "No output was given for the second question.", "fail"),
        ("llm-rubric", "API error handling is missing.", "fail"),
    ],
)
def test_a_promptfoo_grader_that_failed_gave_no_grade(write, kind, reason, expected):
    grades = [{"pass": False, "reason": reason}, {"pass": True}]
    rows = (
        {"testIdx": n, "vars": {"id": n}, "gradingResult": {"assertion": {"type": kind}} | grade}
        for n, grade in enumerate(grades)
    )
    assert given(read(write("a.jsonl", lines(*rows))), kind) == [expected, "pass"]


def deepeval_run(*metrics):
    def case(n, result):
        own = [{"name": name, "evaluationModel": "gpt-4o"} | result for name in metrics]
        return {"name": f"test_case_{n}", "input": f"Q{n}", "metricsData": own, "order": n}

    results = [
        {"success": True, "score": 0.9, "reason": "The answer is fine."},
        {"success": False, "score": 0.2},
        {"success": False, "error": "Invalid JSON", "evaluationModel": None},
    ]
    return {"testCases": [case(*own) for own in enumerate(results)], "conversationalTestCases": []}


def test_a_deepeval_run_needs_no_options(write):
    people = write("people.csv", "id,gold\ntest_case_1,pass\ntest_case_0,fail\n")
    saved = write("latest.json", json.dumps({"testRunData": deepeval_run("Faithfulness")}))
    dataset = read([saved, people])
    assert given(dataset, "gpt-4o") == ["pass", "fail", "<error>"]
    assert answers(dataset)["test_case_1", "gold"] == "pass"
    both = read(write("run.json", json.dumps(deepeval_run("Bias", "Faithfulness"))))
    assert [(task.name, task.text_column) for task in both.tasks] == [
        ("Bias", "input"),
        ("Faithfulness", "input"),
    ]


def test_a_deepeval_metrics_own_score_can_be_cut(write):
    name = write("run.json", json.dumps(deepeval_run("Bias")))
    dataset = read(name, id="name", llm="metricsData.score", labels="no,yes", threshold=0.1)
    assert given(dataset, "metricsData.score") == ["yes", "yes", "<error>"]


def test_class_labels_and_mixed_values_at_any_depth_of_a_hugging_face_file(tmp_path):
    datasets = pytest.importorskip("datasets")
    label = datasets.ClassLabel(names=["calm", "angry"])
    features = {
        "id": datasets.Value("int64"),
        "gpt": datasets.Json(),
        "more": {"claude": datasets.Json(), "deep": {"gold": label}},
        "votes": datasets.List({"by": datasets.Value("string"), "label": label}),
    }
    rows = [
        {"id": 0, "gpt": "calm", "more": {"claude": 7, "deep": {"gold": 1}}, "votes": []},
        {"id": 1, "gpt": {"label": "angry"}, "more": None, "votes": None},
        {"id": 2, "gpt": None, "more": {"claude": "calm", "deep": {"gold": -1}}}
        | {"votes": [{"by": "mira", "label": 1}, {"by": "tomas", "label": 0}]},
    ]
    path = tmp_path / "a.parquet"
    datasets.Dataset.from_list(rows, features=datasets.Features(features)).to_parquet(path)
    dataset = read(path, llm=["gpt", "more.claude"], gold="more.deep.gold", labels="calm,angry")
    assert given(dataset, "gpt") == ["calm", "angry", "<missing>"]
    assert given(dataset, "more.claude") == ["<unparsed>", "<missing>", "calm"]
    assert given(dataset, "more.deep.gold") == ["angry", "<missing>", "<missing>"]
    people = answers(read(path, llm="gpt", annotator="votes.by", label="votes.label", human="*"))
    assert (people["2", "mira"], people["2", "tomas"]) == ("angry", "calm")
