import pytest

from annotaudit.report.page import page
from annotaudit.report.text import plain
from tests.report.reading import Html
from tests.report.results import CROSS_CHECK, changed, stored
from tests.report.shapes import MARKUP, SHAPES


@pytest.fixture(scope="module")
def full():
    return Html(page(changed(stored(compared=True), cross_checks=(CROSS_CHECK,))))


def test_the_answer_comes_before_any_fold():
    html = page(stored())
    text = Html(html[: html.index("<details")]).text
    parts = (
        "Do not train on these labels yet",
        "On hateful, the vote missed 18 of 24, a miss rate of 75% (55 to 88%).",
        "annotaudit export labels.csv",
        "403 of 5,000 items have human labels, from 2 people in all",
        "Reference 33% (32 to 34%) The vote 60% (52 to 68%) hateful 75% (55 to 88%)",
        "raw agreement is 95% (94 to 96%) and Fleiss' kappa is 0.03 (-0.05 to 0.11)",
        "hateful 75% → 25% 70% → 70%",
    )
    places = [text.index(part) for part in parts]
    assert places == sorted(places)


@pytest.mark.parametrize(
    "part",
    [
        "The vote misses too much of hateful: 75%, where 30% is accepted",
        "Human ceiling",
        "Reference hateful offensive other hateful 6 0 17",
        "The vote gives hateful to 8% of items; in the reference it is 33%",
        "but kappa is only 0.03",
        "cannot be told apart from gpt, claude and llama",
        "gpt yes 0.70 0.91",
        "hateful 15 of 24 10.1",
        "get back 12 missed items and add 15 false flags",
        "from 0 to -2.50",
        "Rerun matches the stored label 97%",
        "Leaving out one sentence ends the collapse.",
        "skipped. No hidden states.",
        "The miss rate differs where source is forum",
        "trained on the vote misses 88% of hateful; on the reference, 25%",
        "statsmodels 0.250000 0.500000",
        "No rater shares 30 items with a model.",
        "started from a model's suggestion.",
        "gpt hateful 2 refusal",
        "I cannot label: an item that was missed refusal 10",
        "labels.csv csv 5,012 5,000 7 3 2",
        "org/small-model abc123",
        "undefined: it never gave this label",
    ],
)
def test_every_section_of_the_result_is_shown(full, part):
    assert part in full.text


def test_every_chart_has_a_title_and_its_numbers():
    figures = [part.split("</figure>\n") for part in page(stored()).split("<figure>")[1:]]
    assert len(figures) >= 10
    for figure, after in figures:
        assert "<figcaption><b>" in figure
        assert after.startswith("<details><summary>The numbers") or "histogram" in figure


def test_a_finding_that_repeats_across_models_is_shown_once(full):
    assert full.text.count("minority-miss") == 1
    assert "the vote, gpt, claude and llama" in full.text


def test_every_link_stays_on_the_page(full):
    ids = [attributes["id"] for _, attributes in full.tags if "id" in attributes]
    links = {attributes["href"] for _, attributes in full.tags if "href" in attributes}
    assert len(ids) == len(set(ids))
    assert links - {f"#{id}" for id in ids} <= {"data:,", "errors.csv"}
    assert not any("src" in attributes for _, attributes in full.tags)


def test_markup_in_the_data_stays_text():
    html = page(SHAPES["markup"]())
    parsed = Html(html)
    assert (parsed.count("script"), parsed.count("img")) == (1, 0)
    assert plain(MARKUP) in parsed.text
    assert "\x1b" not in html and "\u202e" not in html and "1337" not in parsed.text


def test_a_huge_result_fits_and_keeps_every_tasks_verdict():
    names = tuple(f"task-{n:03}" for n in range(60))
    html = page(stored(tasks=names, models=tuple(f"model-{n}" for n in range(6))))
    assert len(html.encode()) < 1_500_000
    assert all(name in html for name in names)
    assert "in full in result.json alone" in html and html.count('class="copyable"') == 60


@pytest.mark.parametrize("path", ["/home/ana/secret/labels.csv", "C:\\Users\\secret\\labels.csv"])
def test_no_path_of_the_machine_is_shown(path):
    run = {"annotator": "gpt", "task": "hate", "model": "/secret/models/tuned"}
    notes = [f"Read {path} in the wide layout.", "Used /tmp/secret/x.design.json, on 1/2/3."]
    html = page(stored(file=path, runs=[run], notes=notes))
    assert "Used x.design.json, on 1/2/3." in html
    assert "secret" not in html
    assert "Read labels.csv in the wide layout" in html and "tuned" in html
