import json
import struct
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st

from annotaudit.report import markdown, png
from annotaudit.report.blocks import Table
from annotaudit.report.card import card
from annotaudit.report.card_charts import card_charts
from annotaudit.report.croissant import croissant
from annotaudit.report.datasheet import Datasheet
from annotaudit.report.text import plain
from tests.report.reading import rendered
from tests.report.results import stored
from tests.report.shapes import MARKUP, SHAPES

needs_a_font = pytest.mark.skipif(not png.has_fonts(), reason="this machine has no font")


@pytest.fixture(scope="module")
def sheet():
    return Datasheet(stored(file="/data/rater-one.csv"))


def test_the_card_has_the_hubs_sections_and_says_what_is_not_recorded(sheet):
    text, _ = card(sheet)
    assert [line for line in text.splitlines() if line.startswith("#")] == [
        "## Annotations",
        "### Annotation process",
        "### Who are the annotators?",
        "## Bias, Risks, and Limitations",
        "### Recommendations",
    ]
    words = rendered(text).text
    assert "gpt org/small-model abc123" in words
    assert "The version was not recorded for claude and llama." in words
    assert "Is it hateful? {{ text }}" in words
    assert "Prompts: not recorded" in rendered(card(Datasheet(stored(runs=[])))[0]).text


def test_nothing_published_holds_an_items_text_or_a_raters_name(sheet):
    for text in (card(sheet)[0], croissant(sheet)):
        assert "(a rater) started from" in text
        assert not any(secret in text for secret in ("rater-", "that was missed", "id-0", "/data"))


def test_raters_named_like_words_or_counts_leave_the_sentences_alone():
    text, _ = card(Datasheet(stored(people=("a", "18", "vote missed"))))
    assert "(a rater) started from a model's" in text
    assert "the vote missed 18 of 24" in text


@needs_a_font
def test_the_card_shows_each_of_its_pictures(sheet):
    text, pictures = card(sheet)
    sources = [attributes["src"] for tag, attributes in rendered(text).tags if tag == "img"]
    assert sources == list(pictures) and len(sources) == 2
    for picture in pictures.values():
        assert picture.startswith(b"\x89PNG")
        assert struct.unpack(">I", picture[16:20])[0] >= png.WIDTH


def test_without_fonts_the_card_keeps_its_tables_and_says_why(sheet, monkeypatch, caplog):
    monkeypatch.setattr(png, "has_fonts", lambda: False)
    with caplog.at_level("INFO", "annotaudit"):
        text, pictures = card(sheet)
    assert not pictures and rendered(text).count("img") == 0
    assert rendered(text).count("table") == 6
    assert "no font" in caplog.text


def test_markup_in_the_data_stays_text_in_the_card_and_its_charts():
    sheet = Datasheet(SHAPES["markup"]())
    text, pictures = card(sheet)
    parsed = rendered(text)
    assert (parsed.count("script"), parsed.count("a"), parsed.count("img")) == (0, 0, len(pictures))
    assert f"{plain(MARKUP)} {plain(MARKUP)} Not usable 18 of 24" in parsed.text
    assert "\x1b" not in text
    for chart in card_charts(sheet.views).values():
        tags = {node.tag.split("}")[1] for node in ElementTree.fromstring(png.svg(chart)).iter()}
        assert "text" in tags and not tags & {"script", "img"}


@given(st.text("ab1 _*`|<>&[]()#!~\\-+=.:$\n", min_size=1, max_size=12))
def test_any_text_comes_through_markdown_unchanged(text):
    expected = " ".join(text.split())
    assert rendered(f"- {markdown.inline(text)}").text == expected
    assert (
        rendered(markdown.table(Table("", ["x", "y"], [[text, "z"]]))).text.split()
        == f"x y {text} z".split()
    )


def test_croissant_uses_the_rai_vocabulary(sheet):
    fields = json.loads(croissant(sheet))
    assert fields["@context"]["rai"] == "http://mlcommons.org/croissant/RAI/"
    assert fields["dct:conformsTo"] == "http://mlcommons.org/croissant/RAI/1.0"
    single = {name for name, value in fields.items() if name[:4] == "rai:" and type(value) is str}
    assert single == {
        "rai:dataAnnotationProtocol",
        "rai:annotationsPerItem",
        "rai:dataCollectionMissingData",
    }
    assert "the vote missed 18 of 24" in fields["rai:dataBiases"][0]
    assert "gpt (model: org/small-model; revision: abc123)" in fields["rai:machineAnnotationTools"]
