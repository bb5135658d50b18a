"""What cannot hold is refused by name, and a formula runs no code."""

from pathlib import Path

import polars as pl
import pytest

from annotaudit import AnnotauditError, Study, audit, sample
from tests.checks.regression.speeches import TRUTH, fitted, speeches

pytestmark = pytest.mark.usefixtures("in_an_empty_folder")
DATA, ID = speeches(), pl.col("id")
BLANK = DATA.with_columns(pl.when(ID % 5 > 0).then(pl.col("llm_0", "gold")))


def checked_where(kept):
    return speeches(n_checked=3000).with_columns(gold=pl.when(kept).then("gold"))


@pytest.mark.parametrize(
    ("data", "formula", "words"),
    [
        (DATA, "truth ~ prty", "no column 'prty'.*Did you mean 'party'"),
        (checked_where(ID < 400), "truth ~ party", "rows are uncovered"),
        (BLANK, "truth ~ party", "No LLM labelled 600 of them"),
        (speeches(n_checked=30), "truth ~ party", "Too few checked items.*takes 50"),
        (speeches(n_checked=150), "truth ~ party * C(year)", "Too few checked items for 18 terms"),
        (DATA.with_columns(x=ID % 400 == 0), "truth ~ x", "Too few checked items for the term 'x'"),
        (DATA.with_columns(x=pl.Series(TRUTH) & (ID % 2 == 0)), "truth ~ x", "Separation: 'x'"),
        (DATA.with_columns(x=pl.Series(TRUTH) + ID / 4000), "truth ~ age + x", "Separation: 'x'"),
        (DATA.with_columns(x=pl.col("age") * 2), "truth ~ age + x", "'x' is constant, or follows"),
        (DATA.with_columns(x=pl.lit(None)), "truth ~ x", "No row has a value in 'x'"),
        (
            DATA.with_columns(x=pl.col("gappy").replace("NA", "?")),
            "truth ~ x",
            r"both numbers.*'\?'",
        ),
        (DATA.with_columns(y=ID % 150 == 0), "y ~ truth", "takes 10 with an outcome of 1"),
        (DATA, "truth ~ np.log(won)", r"'np.log\(won\)' is infinite"),
        (DATA, "truth ~ bs(party, df=4)", "does not fit its columns"),
        (DATA, "truth ~ C(party, Treatment('Green'))", "does not fit its columns"),
        (DATA, "truth ~ C(age)", "'age' has 3,000 values"),
        (DATA, "party ~ truth", "'party' has 3 distinct values"),
        (DATA.with_columns(text=pl.format("Speech {}", ID)), "truth ~ text", "the items' text"),
    ],
)
def test_it_says_what_cannot_hold(data, formula, words):
    with pytest.raises(AnnotauditError, match=words):
        fitted(data, formula, output="out")
    assert not Path("out").exists()


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"positive": "Yse"}, "none of this task's labels"),
        ({"labels": "No,Yes,Maybe"}, "Say with --positive"),
        ({"formula": "score ~ truth", "family": "logistic"}, "Use --family linear"),
        ({"group": "year"}, "Too few groups"),
        ({"formula": None, "positive": "Yes"}, "Add --formula"),
    ],
)
def test_so_it_does_of_the_options(options, words):
    with pytest.raises(AnnotauditError, match=words):
        fitted(DATA, **options)


def test_it_needs_checked_items_that_were_not_chosen_by_their_label():
    with pytest.raises(AnnotauditError, match="no checked items"):
        audit(DATA.drop("gold"), llm="llm_0", formula="truth ~ party")
    with pytest.raises(AnnotauditError, match="chosen by their true label"):
        fitted(checked_where(ID.shuffle(0).rank().over("gold") <= 250))


def test_a_few_skipped_or_added_rows_are_counted_and_many_are_refused():
    whole = speeches(n_checked=3000)
    data = whole.drop("gold")
    sheet = sample(data.head(2980), n=400, double=0, llm="llm_0", output="sheet.csv")

    def with_skips(n):
        answers = whole["gold"].gather(sheet["id"].cast(pl.Int64)).scatter(range(n), "skip")
        sheet.with_columns(human_1=answers).write_csv("sheet.csv")
        return audit([data, "sheet.csv"], llm="llm_0", formula="truth ~ party").tasks[0].regression

    fit = with_skips(3)
    assert (fit.n_rows, fit.n_checked, fit.n_skipped, fit.n_uncovered) == (2980, 397, 3, 20)
    with pytest.raises(AnnotauditError, match="People skipped 40 items"):
        with_skips(40)


def test_one_tasks_refusal_leaves_the_others_and_stores_no_value():
    rare = pl.when(ID == 7).then(pl.lit("a private note")).otherwise("party")
    both = pl.concat(
        [DATA.with_columns(topic=pl.lit("a")), DATA.with_columns(party=rare, topic=pl.lit("b"))]
    )
    result = audit(both, llm="llm_0", gold="gold", task="topic", formula="truth ~ party")
    assert [bool(task.regression) for task in result.tasks] == [True, False]
    assert "Too few checked items for the term 'party'" in " ".join(repr(result).split())
    assert "private" not in result.to_json()


@pytest.mark.parametrize(
    "term",
    [
        "open('made', 'w').write('x')",
        "I(open('made', 'w'))",
        "C(party, open('made', 'w'))",
        "C(party, Treatment(open('made', 'w')))",
        "C(party, levels=[open('made', 'w')])",
        "bs(age, **{'df': open('made', 'w')})",
        'Q(f\'{open("made", "w")}\')',
        "np.save('made', age)",
        "np.log(age, out=age)",
        "age.to_csv('made')",
        "I(age.__class__)",
        "I([one for one in age])",
        "I((lambda: age)())",
        "I(age + 9 ** 9 ** 9)",
        "I(age * 'a')",
        "bs(age, df=1000000000)",
        "center(truth)",
        "*".join(f"x{n}" for n in range(40)),
        "((a + b + c + d + e + f + g + h + i + j + k + l) ** 9) ** 9",
        "I(" * 500 + "age" + ")" * 500,
        "age +",
        "I(age",
    ],
    ids=lambda term: term[:30],
)
def test_a_formula_holds_only_columns_and_known_transforms_even_from_a_study(term):
    formula = f"score ~ truth + {term}"
    Path("study.toml").write_text(f"formula = '''{formula} '''\n", encoding="utf-8")
    for study, given in (("study.toml", None), (None, formula)):
        with pytest.raises(AnnotauditError, match=r"--formula\) cannot be"):
            audit(DATA, study, formula=given)
    assert not Path("made").exists()


@pytest.mark.parametrize("formula", ["won ~ age", "truth ~ truth:age", "~ truth", "truth + a ~ b"])
def test_it_has_one_outcome_and_truth_on_one_side(formula):
    with pytest.raises(AnnotauditError, match="truth"):
        Study(formula=formula)
