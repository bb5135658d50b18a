"""A regression on the page, in the paper and on the terminal."""

from pathlib import Path

import pytest

import annotaudit
from annotaudit.report.sections.regression import _change
from annotaudit.schema.base import estimate
from annotaudit.schema.regression import Term
from tests.checks.regression.speeches import speeches
from tests.report.reading import Html, rendered


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    formula = "truth ~ party + gappy + Q('n words')"
    annotaudit.audit(speeches(), llm="llm_0", gold="gold", formula=formula, output=folder)
    return folder


def test_every_output_has_the_three_estimates_and_what_changed(folder):
    result = annotaudit.load_result(folder)
    term = result.tasks[0].regression.terms[2]
    cells = [
        f"{one.value:.2f} ({one.low:.2f} to {one.high:.2f})"
        for one in (term.corrected, term.raw, term.checked_only)
    ]
    page, methods, latex = (
        Path(folder, name).read_text(encoding="utf-8")
        for name in ("report.html", "methods.md", "tables.tex")
    )
    assert all(cell in latex.replace("~", " ") for cell in cells) and cells[0] in repr(result)
    for text in (Html(page).text, rendered(methods).text):
        assert " ".join(["party[T.Right]", *cells]) in text
        assert "Correction changes the conclusion on party[T.Right]" in text
        assert "valid whatever the verdict" in text and "7 rows with a missing variable" in text
    assert "Q('n words'), drawn 1,000 times its size" in Html(page).text
    assert "Egami, N." in methods


def test_the_saved_study_repeats_it(folder):
    again = annotaudit.audit(speeches(), folder / "study.toml")
    assert again.tasks[0].regression == annotaudit.load_result(folder).tasks[0].regression


@pytest.mark.parametrize(
    ("raw", "corrected", "words"),
    [
        (0.5, 0.0, "rules out"),
        (0.2, 0.1, "too wide to confirm"),
        (0.0, 0.5, "hide"),
        (-0.5, 0.5, "reverse"),
        (1.0, 0.5, "overstate"),
        (-0.5, -1.0, "understate"),
        (0.6, 0.5, None),
        (0.05, -0.1, None),
    ],
)
def test_each_kind_of_change_has_its_words(raw, corrected, words):
    narrow, wide = (estimate((n, n - by, n + by)) for n, by in ((raw, 0.1), (corrected, 0.3)))
    found = _change(Term(term="x", corrected=wide, raw=narrow, checked_only=wide))
    assert words in found if words else found is None
