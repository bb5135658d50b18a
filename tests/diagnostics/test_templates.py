"""Sentences, label words and lists of options, in prompts as people write them."""

import pytest

from annotaudit.diagnostics.case import Setup
from annotaudit.diagnostics.prompts.mentions import (
    option_order,
    with_codes,
    with_option_order,
    with_words,
)
from annotaudit.diagnostics.prompts.sentences import sentences, without
from annotaudit.diagnostics.prompts.variants import parse_words
from annotaudit.errors import AnnotauditError
from annotaudit.scoring.prompts import Template

YES_NO = ("No", "Yes")
SENTENCES = {
    "Be brief. Is it spam? If unsure, say No.\n\nText: {{ text }}\nLabel:": [
        "Be brief.",
        "Is it spam?",
        "If unsure, say No.",
    ],
    'Is "{{ text }}" spam? Say "No" if unsure. Say "Yes." Then stop.': [
        'Say "No" if unsure.',
        'Say "Yes."',
        "Then stop.",
    ],
    "Text: {{ text }} If unsure, say No.": ["If unsure, say No."],
    "Choose from {{ labels }}. {{ text | truncate(9) }}": ["Choose from {{ labels }}."],
    "Flag insults, e.g. Slurs, vs. Jokes. Rate 0.5 as No. {{ text }}": [
        "Flag insults, e.g. Slurs, vs. Jokes.",
        "Rate 0.5 as No.",
    ],
    "Label the overall sentiment of the review as Positive or\nNeutral. If you are\nunsure, pass.\n"
    "{{ text }}": [
        "Label the overall sentiment of the review as Positive or\nNeutral.",
        "If you are\nunsure, pass.",
    ],
    "Rules:\n- Yes: it is spam\n- No: anything else\n1. Be brief.\n{{ text }}": [
        "- Yes: it is spam",
        "- No: anything else",
        "1. Be brief.",
    ],
    "{% if title %}Read the title. {{ title }}{% endif %}\n{# Not this one. #}{{ text }}": [
        "Read the title."
    ],
    "is it spam? if unsure, say no.\n{{ text }}": ["is it spam?", "if unsure, say no."],
    "判断这条评论是否讽刺。如果不确定，请回答否。\n{{ text }}": [
        "判断这条评论是否讽刺。",
        "如果不确定，请回答否。",
    ],
    "মন্তব্যটি কি ব্যঙ্গাত্মক? নিশ্চিত না হলে না বলুন।\n{{ text }}": [
        "মন্তব্যটি কি ব্যঙ্গাত্মক?",
        "নিশ্চিত না হলে না বলুন।",
    ],
    "{{ text }}": [],
}


@pytest.mark.parametrize("source", SENTENCES)
def test_the_instruction_is_split_into_sentences_that_can_go(source):
    spans = sentences(source)
    assert [source[slice(*span)] for span in spans] == SENTENCES[source]
    for span in spans:
        rendered = Template(without(source, span)).render({"text": "ITEM", "title": "T"}).text
        assert "ITEM" in rendered
        assert source[slice(*span)] not in rendered


def test_leaving_a_sentence_out_leaves_no_gap():
    source = "One here. Two here. Three here.\n\nFour here.\n\n- Five here\n- Six here\n{{ text }}"
    assert [without(source, span) for span in sentences(source)] == [
        source.replace(gone, "")
        for gone in (
            *("One here. ", "Two here. ", " Three here.", "Four here.\n\n"),
            *("- Five here\n", "- Six here\n"),
        )
    ]


@pytest.mark.parametrize(
    ("source", "words", "expected"),
    [
        ("Note: Yes or No. No {{ No }}", YES_NO, "Note: 1 or 0. 0 {{ No }}"),
        ("Say yes or no, with no Yes-man", YES_NO, "Say yes or 0, with 0 1-man"),
        ("say YES or NO", YES_NO, "say 1 or 0"),
        ("not spam or spam", ("spam", "not spam"), "1 or 0"),
        ("回答是或否", ("否", "是"), "回答1或0"),
        ("না বা হ্যাঁ, জানা", ("না", "হ্যাঁ"), "0 বা 1, জানা"),
    ],
)
def test_label_words_are_replaced_as_whole_words(source, words, expected):
    assert with_words(Setup(source, words), ("0", "1")).source == expected


def test_swapping_words_for_each_other_swaps_them():
    assert with_words(Setup("Yes or No", YES_NO), ("Yes", "No")).source == "No or Yes"


def test_a_label_that_looks_like_a_template_stays_text():
    words = ("{{ 7 * 7 }}", "{% x")
    for setup in (
        with_words(Setup("Yes or No", YES_NO), words),
        with_codes(Setup("", words), "AB"),
    ):
        rendered = Template(setup.source).render({}).text
        assert all(word in rendered for word in words)


def test_letters_follow_the_prompts_order_and_come_with_a_key():
    coded = with_codes(Setup("Answer Yes or No. {{ text }}", YES_NO), "AB")
    assert coded.words == ("B", "A")
    assert coded.source == "A = Yes, B = No\n\nAnswer A or B. {{ text }}"


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("Answer Yes or No. If unsure, No.", "Answer No or Yes. If unsure, No."),
        ('["Yes", "No"] and again Yes/No', '["No", "Yes"] and again No/Yes'),
        ("- Yes: it is spam\n- No: it is not\nGo.", "- No: it is not\n- Yes: it is spam\nGo."),
        ("If spam say Yes, otherwise No.", None),
        ("Say Yes if spam, No if not.", None),
        ("1 = Yes, 0 = No", None),
        ("Spam?", None),
    ],
)
def test_only_a_real_list_of_options_is_reordered(source, expected):
    setup = Setup(source, YES_NO)
    assert option_order(setup) == (expected and (1, 0))
    assert with_option_order(setup, (0, 1)).source == (expected or source)


def test_the_labels_variable_is_a_list_of_options():
    assert option_order(Setup("{{ labels | join(' or ') }}", YES_NO)) == (0, 1)
    assert option_order(Setup("{{ labels[1] }} if spam, else {{ labels[0] }}", YES_NO)) is None


def test_word_sets_are_read_as_people_type_them():
    labels = ("<=50K", "Yes, fully", "No")
    typed = " <=50K=low , yes, fully = very good,No=bad,"
    assert parse_words(typed, labels) == {"<=50K": "low", "Yes, fully": "very good", "No": "bad"}


@pytest.mark.parametrize("typed", ["good,bad", "Yes=", "Yse=a", "Yes=a,Noo=b", "Yes=a,Yes=b", ""])
def test_a_wrong_word_set_is_refused(typed):
    with pytest.raises(AnnotauditError, match=r"--try-words .* must be LABEL=WORD"):
        parse_words(typed, YES_NO)
