"""With --no-examples, none of the data's own words is in any file of a report."""

import json
import shlex
from pathlib import Path

import polars as pl
import pytest

from annotaudit import Result, audit, load_result
from annotaudit.report import png
from annotaudit.schema.base import Finding
from tests.diagnostics.conftest import Bench
from tests.diagnostics.planted import distracted, reviews
from tests.labelling.page.serving import Tab
from tests.report.results import stored

pytestmark = pytest.mark.usefixtures("in_an_empty_folder")
MARK = "Zq7marker"
AT = pl.int_range(pl.len())
DATA = pl.DataFrame({"id": range(200), "gold": ["Yes", "No"] * 100}).with_columns(gpt="gold")
ROLES = {"llm": "gpt", "gold": "gold"}


def marked(folder, mark=MARK):
    files = [path for path in Path(folder).rglob("*") if path.is_file()]
    assert files
    return [path.name for path in files if mark.lower().encode() in path.read_bytes().lower()]


def put(column, rows, value):
    return pl.when(AT.is_in(rows)).then(pl.lit(value)).otherwise(column).alias(column)


@pytest.fixture
def drawn(monkeypatch):
    """The texts of the card's pictures, which their bytes would not show."""
    svgs, real = [], png.svg
    monkeypatch.setattr(png, "svg", lambda chart: svgs.append(real(chart)) or svgs[-1])
    return svgs


@pytest.mark.slow
@pytest.mark.parametrize("is_inside", [True, False])
def test_a_marker_planted_everywhere_is_in_no_file(run, tmp_path, monkeypatch, drawn, is_inside):
    home, out = tmp_path / f"my {MARK} project", tmp_path / "out"
    home.mkdir()
    monkeypatch.chdir(home)
    Bench(monkeypatch).plant(distracted)
    data = reviews(n=150).with_columns(
        text=pl.col("text") + f" {MARK}",
        gpt=f"{MARK}\nAnswer: " + pl.col("gold").shuffle(0),
        big="gold",
        gpt_error=pl.when(AT == 9).then(pl.lit(f"Error code: 500 - {MARK}")),
    )
    data = data.with_columns(
        put("gpt", [1, 2], f"I cannot rate {MARK}"),
        put("big", [3], f'{{"error": "rate limit for {MARK}"}}'),
        put("gold", [4], f"ask {MARK}'s mum"),
    )
    data.with_columns(pl.when(AT < 100).then("gold")).write_csv("data.csv")
    monkeypatch.chdir(home if is_inside else tmp_path)
    given, roles = [home / "data.csv"], ["--llm", "gpt", "--llm", "big", "--gold", "gold"]
    sheet = home / "sheet.csv"
    assert run("sample", *given, *roles, "-n", 20, "-o", sheet, "--no-examples").exit_code == 0
    rows = pl.read_csv(sheet, infer_schema=False)
    rows = rows.with_columns(human_1=pl.lit("Neutral"), human_1_side_note=pl.lit(MARK))
    notes = [put("human_1", [0], f"{MARK}?"), put("human_1", [1], f"it's {MARK}, isn't it? " * 4)]
    rows.with_columns(notes[0]).with_columns(notes[1]).write_csv(sheet)
    model = ["--model", "planted", "--prompt", home / "prompt.txt"]
    commands = [
        ["audit", *given, sheet, *roles, "--by", "text"],
        ["audit", *given, *roles, *model, "--downstream"],
        ["compare", *given, sheet, *roles],
        ["diagnose", *given, *roles, *model, "--only", "separation", "--only", "wording"],
    ]
    for at, command in enumerate(commands):
        assert (done := run(*command, "--no-examples", "-o", out / f"{at}")).exit_code == 0
        assert MARK not in "".join(drawn) and (drawn or not png.has_fonts()), done.stderr
        names = marked(out / f"{at}")
        assert [name for name in names if "scores" not in name] == []
    # These files hold labels, so they can drop a stray one only where the classes are declared.
    (files := out / "files").mkdir()
    declared = ["--labels", "Negative,Neutral,Positive", "--no-examples"]
    for at, command in enumerate(
        [
            ["export", *given, sheet, *roles],
            ["export", *given, sheet, *roles, "--long"],
            ["score", *given, *model],
        ]
    ):
        assert run(*command, *declared, "-o", files / f"{at}.csv").exit_code == 0
    assert marked(files) == []
    assert run(*commands[0], "-o", "private").exit_code == 0 and marked("private")
    drawn.clear()
    (out / "card").mkdir()
    again = ["--no-examples", "-o", out / "again", "--update-card", out / "card"]
    assert MARK not in run("report", "private", *again, "--json").stdout + "".join(drawn)
    assert marked(out / "again") + marked(out / "card") == []
    tab = Tab(given, llm=["gpt", "big"], gold="gold", n=10, examples=False, output=home / "p.csv")
    tab.answer(dict.fromkeys(tab.texts, "Neutral"), note=MARK)
    tab.ending(stop=True)
    assert marked(home / "p-report") == []


@pytest.mark.parametrize(
    ("change", "options"),
    [
        (put("gold", [1], "call Dr Zq7marker on 555"), {}),
        (put("gold", [1, 2, 3, 4], MARK), {}),
        (put("gold", [1], f"{MARK} said 'no', and " * 6), {}),
        (put("gold", [1], f"={MARK}"), {}),
        (put("gold", [1], f"私の{MARK}です"), {"by": "gold"}),
        (put("gold", [1], f"Yes;{MARK}"), {"multi_label": ";"}),
        (put("gpt", [1], MARK), {"gold": None}),
        (put("gold", [1], MARK), {"gold": None, "human": "gold"}),
    ],
)
def test_a_rare_value_is_counted_but_not_named(change, options):
    data, options = DATA.with_columns(change), ROLES | options
    named = audit(data, output="named", **options)
    unnamed = audit(data, output="unnamed", examples=False, **options)
    load_result("named").without_examples().save("later")
    assert marked("named") and marked("unnamed") + marked("later") == []
    assert unnamed.verdict == named.verdict and unnamed == load_result("unnamed")
    assert [t.classes for t in unnamed.tasks] == [t.classes for t in load_result("later").tasks]
    assert "(rare value 1)" in Path("unnamed/card.md").read_text()


@pytest.mark.parametrize(("n", "options"), [(5, {}), (1, {"labels": ["Yes", "No", MARK]})])
def test_a_common_or_declared_value_is_named(n, options):
    data = DATA.with_columns(put("gold", range(n), MARK))
    assert MARK in audit(data, examples=False, **ROLES, **options).tasks[0].labels


@pytest.mark.parametrize("value", ["none", "gpt", "1", "label"])
def test_a_rare_value_that_is_also_a_word_of_the_result_garbles_nothing(value):
    data = DATA.with_columns(put("gold", [1], value))
    result = audit(data, examples=False, output="out", **ROLES)
    other = audit(DATA.with_columns(put("gold", [1], "aa")), examples=False, **ROLES)
    assert {f.message for f in result.findings} == {f.message for f in other.findings}
    assert load_result("out").tasks[0].train_on == "gpt" and value not in result.tasks[0].labels


def test_answers_that_a_finding_quotes_go():
    data = DATA.head(8).with_columns(put("gpt", [0, 1, 2], MARK))
    assert MARK in audit(data, **ROLES).findings[0].message + str(audit(data, **ROLES).to_dict())
    assert MARK not in audit(data, examples=False, **ROLES).to_json()
    step = "Check 'shop'."
    fields = {"message": f"Nobody checked 'shop' or web. {step}", "next_step": step}
    own = stored().findings[0].model_copy(update=fields | {"quotes": ("shop", "web")})
    result = Result(stored().model_copy(update={"findings": (own,)})).without_examples()
    assert result.findings[0].message == "Nobody checked '…' or …. Check '…'."
    assert "quotes" not in Finding.model_dump(result.findings[0])


@pytest.mark.parametrize("examples", [[], ["--no-examples"]])
@pytest.mark.parametrize("folder", [".", "data", "../elsewhere"])
def test_full_paths_stay_out_and_the_command_still_runs(
    run, tmp_path, monkeypatch, folder, examples
):
    (work := tmp_path / "work").mkdir()
    monkeypatch.chdir(work)
    (home := (work / folder).resolve()).mkdir(exist_ok=True)
    DATA.write_csv(home / "d.csv")
    scores = DATA.select(item="id", score_Yes=-1.0 - AT % 2, score_No=pl.lit(-1.5))
    scores.write_csv(work / "s.csv")
    flags = ["--llm", "gpt", "--gold", "gold", "--scores", f"gpt={work / 's.csv'}", *examples]
    done = run("audit", home / "d.csv", *flags, "-o", work / "out")
    assert marked("out", str(tmp_path)) + marked("out", "work/") == []
    assert run(*shlex.split(done.stdout.splitlines()[-1])[1:]).exit_code == 0
    files = json.loads(Path("out/result.json").read_text())["provenance"]["place"]["files"]
    assert files == ([] if examples and folder != "." else [str(Path(folder, "d.csv"))])


def test_a_way_through_the_root_is_a_full_path_too(tmp_path, monkeypatch):
    DATA.write_csv("d.csv")
    monkeypatch.chdir(Path(pl.__file__).anchor)
    audit(tmp_path / "d.csv", output=tmp_path / "out", **ROLES)
    assert marked(tmp_path / "out", tmp_path.name) == []


def test_a_rare_value_of_a_by_column_is_hidden_and_still_counted():
    data = DATA.with_columns(
        title=pl.format(f"{MARK} {{}}", "id"), town=pl.Series(["Oslo"] * 120 + ["Rome"] * 80)
    ).with_columns(put("town", [0, 1], f"{MARK}ville"))
    audit(data, by=["title", "town"], output="own", **ROLES)
    assert "result.json" in marked("own")
    task = audit(data, by=["title", "town"], examples=False, output="public", **ROLES).tasks[0]
    assert not marked("public")
    towns = {one.value: one.n_items for one in task.slices if one.column == "town"}
    assert towns == {"Oslo": 118, "Rome": 80, "(rare value 51)": 2}
    pairs = {(one.value, one.other) for one in task.group_contrasts if one.column == "town"}
    assert ("(rare value 51)", "Oslo") in pairs
