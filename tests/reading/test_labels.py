import polars as pl
import pytest

import annotaudit
from tests.reading.tables import EDGE_CASES, answers, given, lines, read, refusal


def frame(**columns):
    return pl.DataFrame(columns)


def findings(dataset):
    return [f.id for f in (*dataset.findings, *(t.inference for t in dataset.tasks)) if f]


def test_off_list_answers_are_never_labels():
    dataset = read(EDGE_CASES / "off_list_output.csv")
    given = [label for (_, who), label in answers(dataset).items() if who == "llm"]
    assert given == ["toxic", "ok", "<unparsed>", "ok", "toxic", "<refusal>"]
    assert findings(dataset) == []


def test_a_model_value_becomes_a_label_from_five_cells_and_two_percent():
    def dataset(n_mixed, n_items):
        return read(
            frame(
                gpt=["Mixed."] * n_mixed + ["good"] * (n_items - n_mixed), gold=["good"] * n_items
            )
        )

    assert dataset(4, 100).tasks[0].labels == dataset(5, 251).tasks[0].labels == ("good",)
    assert dataset(5, 250).tasks[0].labels == ("good", "Mixed")
    assert findings(dataset(5, 250)) == ["label-mismatch"]


@pytest.mark.parametrize("failure", ["?", "ERROR", "I cannot help.", "good or bad", "<think>so"])
def test_a_frequent_failure_never_becomes_a_label(failure):
    data = frame(gpt=[failure] * 20 + ["good", "bad"], gold=["good", "bad"] * 11)
    assert read(data).tasks[0].labels == read(data.drop("gold")).tasks[0].labels == ("bad", "good")


def test_with_no_people_wrapped_answers_and_sentences_are_not_labels_of_their_own():
    replies = [
        "good",
        "good",
        "Good.",
        "**good**",
        '{"label": "bad"}',
        "Label: not bad",
        "It is good.",
    ]
    assert read(frame(gpt=replies)).tasks[0].labels == ("bad", "good", "not bad")
    assert "--labels" in refusal(frame(gpt=["Having read all of it I would call it good."]))


def test_different_vocabularies_are_found_and_an_alias_mends_them():
    data = frame(gpt=["1", "0"] * 10, gold=["yes", "no"] * 10)
    assert findings(read(data)) == findings(read(data, labels="yes,no")) == ["label-mismatch"]
    assert findings(read(data.head(4))) == ["label-mismatch"]
    assert findings(read(data, llm=["gpt", "gold"])) == ["label-mismatch"]
    assert findings(read(data, human=["gpt", "gold"])) == ["label-mismatch"]
    mended = read(data, alias={"1": "yes", "0": "no"})
    assert (findings(mended), mended.tasks[0].labels) == ([], ("no", "yes"))
    assert "'yse' is not a label" in refusal(data, labels="yes,no", alias="1=yse")
    assert "RAW=LABEL" in refusal(data, alias="1")


def test_a_constant_model_is_no_mismatch():
    assert findings(read(frame(gpt=["no"] * 20, gold=["yes", "no"] * 10))) == []


def test_fallbacks_are_matched_like_labels():
    data = frame(task=["a", "b"], gpt=["No", "Other"], gold=["No", "Other"])
    assert [task.fallback for task in read(data, task="task", fallback="other").tasks] == [None, 0]
    assert "'Maybe' is not a label" in refusal(data, fallback=["No", "Maybe"])
    assert read(data, llm="gpt", labels="No,Other,Maybe", fallback="maybe").tasks[0].fallback == 2


def test_a_task_has_its_own_settings():
    data = frame(task=["a", "b"], gpt=["low", "7"], gold=["high", "7"])
    tasks = [{"name": "a", "labels": "low,high", "ordinal": True, "fallback": "high"}]
    first, second = read(data, task="task", tasks=tasks).tasks
    assert (first.labels, first.scale, first.fallback) == (("low", "high"), (0, 1), 1)
    assert (second.labels, second.scale) == (("7",), None)
    assert "task 'c'" in refusal(data, task="task", tasks=[{"name": "c"}])


def test_an_ordinal_scale_needs_an_order_or_numbers():
    task = read(frame(r1=["10", "2.0", "-1"], r2=["2", "2", "2"]), ordinal=True).tasks[0]
    assert (task.labels, task.scale) == (("-1", "2", "10"), (-1, 2, 10))
    assert "--labels low,medium,high" in refusal(EDGE_CASES / "ordinal_order.csv", ordinal=True)


def test_each_of_several_labels_is_a_yes_no_task_and_a_failure_is_never_a_no():
    replies = ["B, a", '["a"]', "none", "", "I cannot, sorry, help with that.", "a, typo"]
    dataset = read(frame(gpt=replies, gold=["a,b"] * 6), multi_label=",")
    assert [task.name for task in dataset.tasks] == ["a", "b"]
    given = [label for (_, who), label in answers(dataset, "b").items() if who == "gpt"]
    assert given == ["yes", "no", "no", "<missing>", "<refusal>", "<unparsed>"]


def test_lists_in_a_dataframe_are_sets_of_labels():
    dataset = read(frame(gpt=[["a", "b"], [], ["b"]], gold=[["a"], ["b"], None]), multi_label="|")
    assert list(answers(dataset, "b").values()) == ["yes", "no", "no", "yes", "yes", "<missing>"]


@pytest.mark.parametrize(
    "options",
    [
        {"llm": "text", "gold": "gold"},
        {"llm": "gold", "human": "text"},
        {"llm": "text"},
        {"llm": "gold", "gold": "text", "labels": "a,b"},
    ],
)
def test_a_text_column_passed_as_labels_is_named(options):
    texts = [f"The parcel came {n} days late again" for n in range(12)]
    assert "column 'text' looks like text" in refusal(
        frame(text=texts, gold=["a", "b"] * 6), **options
    )


def test_long_raw_answers_are_not_taken_for_text():
    replies = [f"There are {n} complaints in this one, so the label is bad." for n in range(2000)]
    task = read(frame(gpt=replies, gold=["bad", "good"] * 1000)).tasks[0]
    assert set(task.annotators[0].codes) == {0}


def test_more_labels_than_a_byte_holds():
    labels = [f"c{n}" for n in range(300)] * 2
    assert list(answers(read(frame(gpt=labels, gold=labels))).values())[::2] == labels


@pytest.mark.parametrize(
    "mark", ["No response", "unparseable", '{"label": "x", "error": "timeout"}']
)
def test_a_scripts_mark_for_a_failure_is_never_inferred_as_a_label(write, mark):
    rows = ({"id": n, "gpt": mark if n % 2 else "yes", "gold": "yes"} for n in range(20))
    dataset = read(write("a.jsonl", lines(*rows)))
    assert dataset.tasks[0].labels == ("yes",) and answers(dataset)["1", "gpt"] == "<error>"


def test_labels_that_look_like_gaps_or_sets_get_a_note(write):
    assert "'NA' is read as a label" in str(read(write("a.csv", "gpt,gold\na,a\na,NA\n")).notes)
    assert "is read as" not in str(read(write("a.csv", "gpt,gold\nNA,a|b\na,NA\n")).notes)
    assert "--multi-label '|'" in str(read(EDGE_CASES / "multilabel.csv").notes)


PASSED = frame(
    gpt=["a", "b", "a", "b", "a", "b"],
    human_1=["a", "b", "Skip", "unlabellable", "Unlabelable.", "b"],
    human_2=["a", "b", None, "skipped", "a", "b"],
)


@pytest.mark.parametrize("options", [{}, {"labels": "a,b"}])
def test_a_persons_skip_and_unlabellable_are_read_as_on_a_sheet(options):
    dataset = read(PASSED, **options)
    assert dataset.tasks[0].labels == ("a", "b")
    assert options or "as no label" in str(dataset.notes)
    assert given(dataset, "human_1")[2:5] == ["<skipped>", "<unlabellable>", "<unlabellable>"]
    assert dataset.tasks[0].unlabellable.tolist() == [3]  # the next one has a person's label
    basis = annotaudit.audit(PASSED, **options).tasks[0].reference
    assert (basis.n_skipped, basis.n_unlabellable) == (1, 1)


def test_a_pass_is_no_task_of_several_labels_and_no_third_label_under_a_threshold():
    assert [task.name for task in read(PASSED, multi_label="|").tasks] == ["a", "b"]
    scored = frame(gpt=["0.1", "0.9", "0.8"], gold=["no", "yes", "skip"])
    assert given(read(scored, threshold=0.5), "gold") == ["no", "yes", "<skipped>"]


@pytest.mark.parametrize(
    ("reply", "options"),
    [("skip", {}), ('{"label": "Skip"}', {}), ("keep", {"labels": "keep,skip,ask"})],
)
def test_skip_is_a_label_if_a_model_gives_it_or_it_is_declared(reply, options):
    dataset = read(frame(gpt=["keep", reply, "ask"], gold=["keep", "skip", "ask"]), **options)
    assert given(dataset, "gold") == ["keep", "skip", "ask"]


def test_skip_beside_one_label_is_the_class_that_a_collapsed_model_misses():
    assert read(frame(gpt=["keep"] * 2, gold=["keep", "skip"])).tasks[0].labels == ("keep", "skip")


def test_a_sheet_leaves_the_datas_unlabellable_items_out(run):
    labels = ["a", "b"] * 20
    frame(id=range(40), gpt=labels, human=["a", "b", "unlabellable"] + [None] * 37).write_csv(
        "a.csv"
    )
    run("sample", "a.csv", "-n", "10", "-o", "s.csv")
    sheet = pl.read_csv("s.csv", infer_schema=False).filter(pl.col("id") != "2")
    sheet.with_columns(human_1=pl.lit("a")).write_csv("s.csv")
    assert annotaudit.audit(["a.csv", "s.csv"]).tasks[0].reference.n_unlabellable == 1
