"""methods.md and tables.tex, and that every output gives a figure alike."""

import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from sklearn import metrics

import annotaudit
from annotaudit import load_result
from annotaudit.report.datasheet import Datasheet
from annotaudit.report.paper.methods import methods
from annotaudit.report.paper.tables import tables
from tests import simulation as sim
from tests.checks.regression.speeches import AWKWARD, awkward
from tests.report.reading import Html, rendered
from tests.report.results import stored
from tests.report.shapes import SHAPES

needs_latex = pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not on the PATH")
PAPER = ("methods", "tables", "card")
TEX = r"\input{x} 5% $a_b^c$ & #1 ~{ [*] -- <|> `q"
# Every Latin letter and sign, and a letter from each block of the other scripts.
LETTERS = [*map(chr, (*range(0xA0, 0x250), *range(0x250, 0x3100, 0x41), 0x4E2D, 0x1F600))]
RESULTS = {
    **{
        name: SHAPES[name] for name in ("22-tasks", "77-classes", "long-names", "scripts", "markup")
    },
    "tex": lambda: stored(tasks=(TEX,), labels=(TEX, "]", "%"), models=("[m]", "*"), compared=True),
    "letters": lambda: stored(labels=["".join(LETTERS[at::40]) for at in range(40)]),
}


def compiled(folder, name):
    command = ["pdflatex", "-no-shell-escape", "-interaction=nonstopmode", "-halt-on-error", name]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stdout[-1500:]
    return done.stdout


def in_a_paper(folder, body, options="twocolumn"):
    """LaTeX's log and the sizes of all type, once the references have settled."""
    start = rf"\pdfcompresslevel=0 \documentclass[{options}]{{article}}\begin{{document}}"
    (folder / "paper.tex").write_text(f"{start}\n{body}\n\\end{{document}}", encoding="utf-8")
    for _ in range(1 + (r"\ref" in body)):
        log = compiled(folder, "paper.tex")
    pdf = (folder / "paper.pdf").read_bytes()
    # A scaled box would keep its font's size, under a matrix that is not a mere shift.
    assert set(re.findall(rb"\n(\S+ \S+ \S+ \S+) \S+ \S+ cm\n(?!BI)", pdf)) <= {b"1 0 0 1"}
    return log, set(map(float, re.findall(rb"/F\d+ ([\d.]+) Tf", pdf)))


@needs_latex
@pytest.mark.parametrize("shape", RESULTS)
def test_the_tables_fit_two_columns_in_legible_type(tmp_path, shape):
    text = tables(Datasheet(RESULTS[shape]()))
    (tmp_path / "tables.tex").write_text(text, encoding="utf-8")
    log, sizes = in_a_paper(tmp_path, r"\input{tables}\typeout{goes on}")
    assert "goes on" in log and "Float too large" not in log
    assert min(sizes) >= 8 or shape == "letters"  # LaTeX makes the accent of ģ from a small comma
    assert "Overfull" not in log
    labels = re.findall(r"\\label\{(tab:[a-z0-9:-]+)\}", text)
    assert len(set(labels)) == text.count(r"\begin{table") > 0


@needs_latex
def test_the_tables_compile_alone(tmp_path):
    (tmp_path / "tables.tex").write_text(tables(Datasheet(stored())), encoding="utf-8")
    assert "Overfull" not in compiled(tmp_path, "tables.tex")


@needs_latex
@pytest.mark.parametrize("options", ["twocolumn", "twocolumn,11pt"])
def test_a_paper_takes_the_paragraphs_and_tables_of_two_audits(run, options):
    body = ""
    for seed, name in enumerate(["reviews", "posts"]):
        sim.panel(seed, 0.2, 0.4, 0.02, 0.1, 1000, 300, n_llms=2).write_csv("d.csv")
        run("audit", "d.csv", "--train-on", "llm_0", "-o", name)
        text = Path(name, "tables.tex").read_text(encoding="utf-8")
        paragraph = text.partition("into your text:\n% ")[2].partition("\n")[0]
        assert "Cohen's kappa of" in paragraph and rf"\ref{{tab:{name}-classes}}" in paragraph
        body += f"{paragraph}\n\n\\input{{{name}/tables}}\n"
    log, sizes = in_a_paper(Path(), body, options)
    assert not re.search("undefined|multiply|Float too large", log) and min(sizes) >= 8


def printed(text, value, form):
    """Whether the figure stands there, rounded, with its interval."""
    shown = f"{value:.2f}" if form == "index" else f"{value:.0%}"
    return re.search(rf"(?<![\d.]){shown} \(-?[\d.]+ to [\d.]+%?\)", text)


@pytest.mark.parametrize("n_checked", [1500, 400])
def test_the_figures_are_scikit_learns(run, n_checked):
    rng = np.random.default_rng(5)
    truth = rng.choice(3, 1500, p=[0.6, 0.3, 0.1])
    llms = [sim.confused(rng, truth, 3, errors, to_fallback=0.2) for errors in (0.1, 0.3)]
    checked = sim.random_subset(rng, 1500, n_checked)
    sim.frame(llms, gold=truth, checked=checked, names=["a", "b", "c"]).write_csv("d.csv")
    found = outputs(run("audit", "d.csv", "--train-on", "llm_0", "-o", "out"))
    by_name = {one.name: one for one in load_result("out").tasks[0].annotators}
    for name, said in zip(["llm_0", "llm_1"], llms, strict=True):
        own, pair = by_name[name], (truth[checked], said[checked])
        expected = [
            (own.accuracy, metrics.accuracy_score(*pair), "rate"),
            (own.macro_f1, metrics.f1_score(*pair, average="macro"), "index"),
            (own.cohen_kappa, metrics.cohen_kappa_score(*pair), "index"),
        ]
        by_class = zip(own.classes, *metrics.precision_recall_fscore_support(*pair), strict=True)
        for cell, precision, recall, f1, _ in by_class:
            expected += [(cell.precision, precision, "rate"), (cell.recall, recall, "rate")]
            expected.append((cell.f1, f1, "index"))
        assert all(ours.value == pytest.approx(theirs) for ours, theirs, _ in expected)
        paragraph = found["methods"].partition("Results")[2].partition("Brackets")[0]
        texts = [found["methods"], found["tables"], *[paragraph, found["card"]] * (name == "llm_0")]
        assert all(printed(text, *one[1:]) for text in texts for one in expected)


def test_weighted_figures_are_scikit_learns_with_the_weights(run):
    rng = np.random.default_rng(2)
    truth = rng.random(4000) < 0.15
    (said,) = sim.raters(rng, truth, 0.5, 0.02, n=1)
    checked = sim.subset_by_label(rng, said, 400)
    sim.frame([said], gold=truth, checked=checked).write_csv("d.csv")
    found = outputs(run("audit", "d.csv", "-o", "out"))
    weights = (np.bincount(said) / np.bincount(said[checked]))[said[checked].astype(int)]
    expected = metrics.precision_recall_fscore_support(
        truth[checked], said[checked], sample_weight=weights
    )
    model = load_result("out").tasks[0].annotators[0]
    ours = [
        [getattr(c, name).value for c in model.classes] for name in ("precision", "recall", "f1")
    ]
    assert np.allclose(ours, expected[:3])
    assert all("are weighted to the whole dataset" in found[one] for one in PAPER)


@pytest.mark.slow
def test_the_paper_has_the_published_figures_of_gpt_4(run, corpora):
    data = corpora / "media_bias/labels.csv"
    found = outputs(run("audit", data, "--train-on", "llm_gpt_4", "-o", "out"))
    said = "llm_gpt_4 has an accuracy of 83% (82 to 84%), a macro-F1 of 0.83 (0.82 to 0.84) and "
    assert all(f"{said}a Cohen's kappa of 0.67 (" in found[name] for name in ("methods", "card"))
    assert "a recall of 75% (73 to 77%)" in found["methods"]


def test_the_text_reads_as_a_persons(run):
    rng = np.random.default_rng(0)
    truth = rng.random(120) < 0.4
    llms = sim.raters(rng, truth, 0.72, 0.2, n=3)
    sim.frame(llms, gold=truth, names=["0", "1"]).write_csv("d.csv")
    found = outputs(run("audit", "d.csv", "--train-on", "llm_0", "-o", "out"))
    assert "The class 1 " in found["methods"] and "Results for" not in found["methods"]
    assert found["methods"].count("not recorded") == 1 and found["card"].count("version") == 1
    for name in PAPER:
        assert not re.search(r"On [01]\b|Task label|more labels", found[name]), name
    assert r"Task \emph{b}. " in tables(Datasheet(stored(tasks=("a", "b"))))


def test_methods_cite_what_was_used_and_name_no_rater():
    text = rendered(methods(Datasheet(stored()))).text
    assert all(name in text for name in ("(Fleiss, 1971)", "Fleiss, J. L.", "Calderon, N."))
    assert "Dawid" not in text and "rater-" not in text
    assert all(f"{name} hateful 18 of 24 7" in text for name in ("The vote", "gpt", "claude"))


def outputs(done):
    def read(name):
        return Path("out", name).read_text(encoding="utf-8")

    return {
        "terminal": " ".join(done.stdout.split()),
        "page": Html(read("report.html")).text,
        "card": rendered(read("card.md")).text,
        "methods": rendered(read("methods.md")).text,
        "tables": read("tables.tex").replace(r"\%", "%").replace("~", " "),
    }


def test_a_figure_reads_the_same_everywhere(run):
    sim.panel(3, 0.2, 0.4, 0.02, 0.1, 2000, 300).write_csv("d.csv")
    found = outputs(run("audit", "d.csv", "--model-note", "llm_1=v2, temperature=0", "-o", "out"))
    figures = re.findall(r"-?[\d.]+%? \(-?[\d.]+ to -?[\d.]+%?\)", found["terminal"])
    assert len(figures) >= 4
    for name, text in found.items():
        assert [one for one in figures if one not in text] == [], name
    assert all("v2, temperature=0" in found[name] for name in ("page", "card", "methods"))


def test_a_weighted_rate_is_marked_wherever_it_stands(run, corpora):
    data = corpora / "xstest/labels.csv"
    found = outputs(run("audit", data, "--llm", "llm_gpt4", "--human", "human_*", "-o", "out"))
    for name, text in found.items():
        around = re.findall(r".{0,34}89%.{0,22}", text.replace("to 89%", ""))
        assert around and all(re.search("weighted|each person", one) for one in around), (
            name,
            around,
        )


@needs_latex
@pytest.mark.usefixtures("in_an_empty_folder")
def test_a_regression_and_the_groups_differences_fit_two_columns():
    annotaudit.audit(awkward(), output="out", **AWKWARD)
    log, sizes = in_a_paper(Path(), r"\input{out/tables}\ref{tab:out-regression}")
    assert "Overfull" not in log and "undefined references" not in log and min(sizes) >= 8
