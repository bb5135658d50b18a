"""The sheet behind the page: who fills what, and that no label is lost."""

import shlex
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import polars as pl
import pytest

from annotaudit import AnnotauditError, audit, export, sample
from tests.labelling.page.serving import Tab, labels_by_text, write_corpus
from tests.labelling.people import read
from tests.lookup import annotator_of, class_of

pytestmark = pytest.mark.usefixtures("in_an_empty_folder")
FILES = ["data.csv", "to-label.csv"]


@pytest.fixture
def truth(in_an_empty_folder):
    return write_corpus(n_items=1000, prevalence=0.3, recall=0.9)


def some(truth, texts):
    return {text: truth[text] for text in texts}


def other(label):
    return "No" if label == "Yes" else "Yes"


@pytest.mark.parametrize("name", ["sheet.csv", "sheet.tsv", "sheet.xlsx"])
def test_a_sheet_is_samples_kind_at_every_moment_and_resumes(truth, name):
    tab = Tab(n=20, output=name)
    assert audit(["data.csv", name]).tasks[0].n_reference == 0
    tab.answer(some(truth, tab.texts[:7]), note="=Yes")
    (task,) = audit(["data.csv", name]).tasks
    assert (task.n_reference, task.reference.sampling, task.reference.n_humans) == (7, "design", 1)
    again = Tab(["data.csv", name], n=20, output=name)
    assert again.items == tab.items and again.items[0]["answer"]["note"] == "=Yes"


def test_it_draws_samples_items_and_fills_a_sheet_that_sample_wrote(truth):
    drawn = sample("data.csv", n=20, output="sheet.csv")
    assert set(Tab(n=20).texts) == set(drawn["text"])
    Tab(output="sheet.csv", name="ana").answer(truth)
    assert labels_by_text("sheet.csv", "human_ana") == some(truth, drawn["text"])
    # The page's design has the same items, but nobody looked early at this sheet.
    assert "rounds" not in str(audit(["data.csv", "sheet.csv"]).tasks[0].reference.caveats)


def test_notes_and_skips_are_no_labels_even_to_a_glob(truth, caplog):
    tab = Tab(n=20)
    tab.answer(some(truth, tab.texts[:10]), note="Yes")
    tab.answer({text: [None] for text in tab.texts[10:]}, note="No", skipped=True)
    (task,) = audit(FILES, human="human_*").tasks
    assert (task.n_reference, task.reference.n_humans) == (10, 1)
    assert "not used" not in caplog.text
    assert Tab().ending()["kind"] == "open"


def test_a_rare_label_keeps_its_button_when_the_sheet_does_not_have_it_yet(truth):
    data = read("data.csv")
    data.with_columns(data["llm_0"].scatter(0, "Sometimes")).write_csv("data.csv")
    tab = Tab(n=20)
    tab.answer({tab.texts[0]: "No"})
    assert Tab().labels[0] == ("No", "Sometimes", "Yes")


def test_labels_and_texts_that_look_like_formulas_stay_text_however_often_they_are_saved():
    texts = [f'=SUM({at}), "so"\nit\'s' for at in range(40)]
    pl.DataFrame({"text": texts, "gpt": ["@a", "-b"] * 20}).write_csv("data.csv")
    for at in range(3):
        tab = Tab(n=10, labels=["@a", "-b"])
        tab.answer({tab.texts[at]: "@a"})
    assert read("to-label.csv")["text"].to_list() == [f"'{text}" for text in tab.texts]
    rows = export(FILES, labels=["@a", "-b"]).filter(source="human")
    assert dict(rows.select("text", "label").rows()) == dict.fromkeys(tab.texts[:3], "@a")


def test_without_examples_the_text_is_shown_and_never_written(truth):
    tab = Tab(n=5, examples=False)
    tab.answer(truth)
    tab.ending()
    tab.another_round()
    assert len(tab.texts) == 10 and set(tab.texts) <= set(truth)
    assert "comment" not in Path("to-label.csv").read_text()


def test_a_text_column_that_is_named_like_a_persons_is_no_person(truth):
    read("data.csv").rename({"text": "human_input"}).write_csv("data.csv")
    Tab(n=10, text="human_input").answer(truth)
    (task,) = audit(FILES, text="human_input").tasks
    assert (task.n_reference, task.reference.n_humans) == (10, 1)


def test_tasks_with_items_of_their_own_ask_one_question_a_row():
    labels = {"tone": ["calm", "angry"], "spam": ["No", "Yes"]}
    rows = [(f"{t}{n}", t, f"{t} {n}", own[n % 2]) for t, own in labels.items() for n in range(60)]
    pl.DataFrame(rows, ["id", "task", "text", "gpt"], orient="row").write_csv("data.csv")
    tab = Tab(n=20, task="task")
    assert all(len(item["texts"]) == len(item["tasks"]) == 1 for item in tab.items)
    tab.answer({text: label for _, _, text, label in rows})
    tasks = audit(FILES, task="task").tasks
    assert [(t.n_reference, t.annotators[0].accuracy.value) for t in tasks] == [(10, 1), (10, 1)]


def test_a_second_person_gets_the_rows_marked_twice_and_sees_no_answer(truth):
    ana = Tab(n=20, name="Ana")
    ben = Tab(n=20, name="ben")
    ana.answer(truth)
    ben.send([])
    assert ben.texts == read("to-label.csv").filter(times="twice")["text"].to_list()
    assert len(ana.items) == 20 and [one["answer"]["values"] for one in ben.items] == [[None]] * 4
    ben.answer(truth)
    (task,) = audit(FILES).tasks
    assert [one.name for one in task.annotators[1:]] == ["human_ana", "human_ben"]
    assert task.agreement.human.n_items == 4
    with pytest.raises(AnnotauditError, match=r"started by ana\. Say who you are with --as"):
        Tab()


def test_the_second_person_waits_for_the_first(truth):
    Tab(n=20)
    ben = Tab(name="ben")
    ben.answer(truth)
    assert ben.ending() == {"kind": "waiting", "for": "person 1", "nOpen": 20, "nDiffer": 0}
    assert ben.screens.report() is None


@pytest.mark.slow
def test_two_servers_that_save_at_once_lose_nothing(truth):
    tabs = Tab(n=30, double=1), Tab(name="ben")
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda tab: [tab.answer({text: truth[text]}) for text in tab.texts], tabs))
    assert labels_by_text() == labels_by_text(column="human_ben") == some(truth, tabs[0].texts)


def test_a_tab_never_replaces_an_answer_that_it_has_not_seen(truth):
    first, second = Tab(n=5), Tab(n=5)
    text, key = first.texts[0], first.items[0]["key"]
    first.answer({text: "Yes"})
    assert second.answer({text: "No"})["refused"] == [key]
    assert labels_by_text() == {text: "Yes"}
    assert second.answer({text: "No"})["refused"] == []
    assert labels_by_text() == {text: "No"}


def test_edits_in_a_spreadsheet_are_kept(truth):
    tab = Tab(n=10)
    texts, rows = tab.texts, read("to-label.csv")
    typed = pl.Series("human_1", [None, "yes", "Yse", *[None] * 7])
    edited = rows.with_columns(typed, remarks=pl.lit("mine")).head(9).reverse()
    edited.write_csv("to-label.csv", separator=";", line_terminator="\r\n", include_bom=True)
    tab.answer({texts[0]: "No"})
    assert labels_by_text() == {texts[0]: "No", texts[1]: "yes", texts[2]: "Yse"}
    assert read("to-label.csv")["remarks"].to_list() == ["mine"] * 9
    assert [one["answer"]["values"] for one in tab.items[-3:]] == [["Yse"], ["Yes"], ["No"]]


def test_a_deleted_sheet_comes_back_and_a_ruined_one_is_left_alone(truth):
    tab, path = Tab(n=10), Path("to-label.csv")
    path.chmod(0o600)
    tab.answer(some(truth, tab.texts[:2]))
    assert path.stat().st_mode & 0o777 == 0o600
    path.unlink()
    tab.answer(some(truth, tab.texts[2:3]))
    assert labels_by_text() == some(truth, tab.texts[:3])
    path.write_text("a,b\n1,2\n")
    with pytest.raises(AnnotauditError, match=r"to-label\.csv is no sheet"):
        tab.answer(truth)
    assert path.read_text() == "a,b\n1,2\n"


def test_a_workbook_with_other_worksheets_is_not_rewritten(truth):
    import xlsxwriter

    rows = sample("data.csv", n=5)
    with xlsxwriter.Workbook("sheet.xlsx") as book:
        rows.write_excel(book)
        book.add_worksheet("mine").write(0, 0, "Remember this")
    with pytest.raises(AnnotauditError, match="other worksheets"):
        Tab(output="sheet.xlsx")


def test_a_sheet_of_other_data_with_the_same_ids_is_not_resumed(truth):
    Tab(n=10).answer(truth)
    read("data.csv").with_columns(text="review " + pl.col("id")).write_csv("reviews.csv")
    with pytest.raises(AnnotauditError, match=r"not items of this data|for other items"):
        Tab("reviews.csv")


@pytest.mark.slow
def test_settled_labels_are_final_and_first_answers_give_the_ceiling(truth):
    first = Tab(n=200, double=1)
    first.answer(truth, note="sure")
    disputed = [text for text in first.texts if truth[text] == "Yes"][:30]
    Tab(name="ben").answer(truth | dict.fromkeys(disputed, "No"))
    before, sheet = audit(FILES).tasks[0], read("to-label.csv")
    settler = Tab(FILES, disagreements=True)
    assert settler.texts == disputed
    assert settler.items[0]["others"] == [[("person 1", "Yes", "sure"), ("ben", "No", None)]]
    settler.answer(truth)
    assert read("to-label.csv").select(sheet.columns).equals(sheet)
    result = audit(FILES)
    after = result.tasks[0]
    assert (before.reference.n_ties, after.reference.n_ties, after.n_reference) == (30, 0, 200)
    assert after.agreement.human == before.agreement.human and after.reference.n_humans == 2
    assert after.classes[1].human_miss_rate == before.classes[1].human_miss_rate
    sheet.drop("human_ben").write_csv("alone.csv")
    alone = audit(["data.csv", "alone.csv"])
    ours, expected = (class_of(annotator_of(one, "llm_0"), "Yes") for one in (result, alone))
    assert (ours.n_missed, ours.precision.value) == (expected.n_missed, expected.precision.value)
    assert ours.miss_rate == expected.miss_rate
    assert audit(FILES, trust_reference=True).tasks[0].n_reference == 200


@pytest.mark.slow
def test_settling_does_not_make_people_look_as_if_they_agreed():
    truth = write_corpus(n_items=2000, prevalence=0.4, recall=0.5)
    first = Tab(n=600, double=1)
    first.answer(truth)
    ours = [text for text in first.texts if truth[text] == "Yes"]
    Tab(name="ben").answer(truth | dict.fromkeys(ours[: len(ours) * 3 // 4], "No"))
    Tab(disagreements=True).answer(truth)
    cell = class_of(annotator_of(audit(FILES), "llm_0"), "Yes")
    assert (cell.miss_verdict, cell.evidence) == ("flag", "at-human-level")


def test_export_gives_the_settled_label(truth):
    first = Tab(n=10, double=1)
    first.answer(truth)
    Tab(name="ben").answer({text: other(label) for text, label in truth.items()})
    Tab(disagreements=True).answer(truth)
    rows = export(FILES).filter(source="human")
    assert dict(rows.select("text", "label").rows()) == some(truth, first.texts)
    assert export(FILES, long=True).filter(annotator="human_settled").height == 10


@pytest.mark.slow
def test_each_command_of_the_last_screen_works_as_pasted(run, monkeypatch):
    truth, served = write_corpus("my data.csv", n_items=1000, prevalence=0.3, recall=0.1), []
    monkeypatch.setattr("annotaudit.api.label.serve", lambda *given, browser: served.append(given))

    def paste(screen, flag):
        (command,) = (text for _, text in screen["commands"] if flag in text)
        outcome = run(*shlex.split(command)[1:])
        assert outcome.exit_code == 0, outcome.output
        return Tab(served=served.pop()) if served else None

    second = paste(Tab("my data.csv").label_to_the_end(truth), "--as")
    second.answer(truth | {second.texts[0]: other(truth[second.texts[0]])})
    settler = paste(second.ending(stop=True), "--disagreements")
    repairer = paste(settler.label_to_the_end(truth), "--likely-errors")
    queue = sample(["my data.csv", "to-label.csv"], n=100, likely_errors=True)
    assert (len(second.texts), len(settler.texts), repairer.texts) == (20, 1, list(queue["text"]))
    paste(repairer.label_to_the_end(truth), " export ")
    reviewed = read("train.csv").filter(pl.col("text").is_in(repairer.texts))
    assert dict(reviewed.select("text", "label").rows()) == some(truth, repairer.texts)
    assert audit(["my data.csv", "to-label.csv", "to-repair.csv"]).tasks[0].n_reference <= 100


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"output": "data.csv"}, "data.csv is no sheet"),
        ({"output": "sheet.json"}, "ends in .csv, .tsv or .xlsx"),
        ({"output": "none.csv", "disagreements": True}, "none.csv does not exist"),
        ({"output": "to-label.csv", "likely_errors": True}, "is a sample"),
        ({"guideline": "none.txt"}, "guideline none.txt does not exist"),
        ({"name": "settled"}, "Choose another name"),
        ({"name": "time"}, "Choose another name"),
        ({"name": " "}, "Give a short name"),
        ({"name": "ben"}, "has no row for a second person"),
        ({"show": "llm_0"}, "blind"),
        ({"show": "confidence"}, "blind"),
        ({"port": 70000}, "--port cannot be"),
        ({"n": 0}, "-n cannot be 0"),
    ],
)
def test_bad_input_is_named_and_changes_nothing(truth, options, message):
    read("data.csv").with_columns(confidence=0.5).write_csv("data.csv")
    Tab(n=5, double=0)
    before = {path.name: path.read_bytes() for path in Path().iterdir()}
    with pytest.raises(AnnotauditError, match=message):
        Tab(**options)
    assert before == {path.name: path.read_bytes() for path in Path().iterdir()}
