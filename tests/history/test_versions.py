"""A new version of the labels against the last, and a new batch against the old."""

import json
import shlex
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest

from annotaudit import AnnotauditError, audit, export, load_result, sample
from annotaudit.history.trails import checksums
from benchmarks.calibration import versions
from benchmarks.calibration.rates import version_outcomes
from benchmarks.calibration.versions import OPTIONS, Items
from tests import simulation as sim

pytestmark = pytest.mark.usefixtures("in_an_empty_folder")
FROZEN = Path(__file__).parents[1] / "frozen/history-1"


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    monkeypatch.setattr("annotaudit.checks.repair.advice._QUICK_CELLS", 0)
    monkeypatch.setattr("annotaudit.report.png.has_fonts", lambda: False)


@pytest.fixture
def items():
    return Items(np.random.default_rng(0), 400, n=6000)


def ids(result):
    return {one.id: one.severity for one in result.findings}


def change(result):
    return result.tasks[0].change


def tuned_on(items, old, share=0.85):
    return old ^ (items.checked & (old != items.truth) & items.some(share))


def pasted(output):
    (line,) = (one for one in output.splitlines() if one.startswith("  annotaudit "))
    return shlex.split(line)[1:]


def fill(path, items):
    sheet = pl.read_csv(path, infer_schema=False)
    rows = sheet["id"].cast(int).to_numpy()
    sheet.with_columns(human_1=sim.column(items.truth[rows])).write_csv(path)
    return rows


def test_the_new_column_is_judged_alone_and_its_counts_are_exact(items):
    old, new = items.labelled(0.6), items.labelled(0.1)
    result = items.against(old, new)
    (task,), right = result.tasks, new == items.truth
    assert (task.train_on, task.verdict, task.change.verdict) == ("new", "pass", "better")
    assert "vote" not in {one.name for one in task.annotators}
    assert task.change.n_changed == (old != new).sum()
    assert task.change.n_fixed == ((old != new) & right & items.checked).sum()
    assert task.change.n_broken == ((old != new) & ~right & items.checked).sum()
    assert len(task.change.examples) == task.change.n_fixed + task.change.n_broken
    assert all(versions.outcomes(result, items, old, new)[name] for name in versions.COVERED)


def test_counts_on_media_bias_match_pandas(corpora):
    data = pd.read_csv(path := corpora / "media_bias/labels.csv")
    old, new = "llm_openchat", "llm_gpt_4"
    found = change(audit(path, llm=[old, new], gold="gold", baseline=old))
    changed = data[data[old] != data[new]]
    assert (found.n_changed, found.verdict) == (len(changed), "better")
    assert found.n_fixed == (changed[new] == changed["gold"]).sum()
    assert found.n_broken == (changed[old] == changed["gold"]).sum()


def test_a_regression_comes_first_everywhere_and_stops_a_job(run, items):
    old = items.labelled(0.02)
    items.frame(old=old, new=old & ~(items.truth & items.some(0.2))).write_csv("d.csv")
    flags = shlex.split("--llm old --llm new --gold gold --baseline old --fail-on fail -o r")
    done = run("audit", "d.csv", *flags)
    assert done.exit_code == 1 and "'new' is worse than 'old'" in done.stdout
    assert ids(load_result("r"))["regression"] == "fail"
    assert "is worse than" in Path("r/report.html").read_text().split("<h1>")[1].split("</h1>")[0]
    assert "*new* is worse than *old*" in Path("r/card.md").read_text()
    assert run(*pasted(done.stdout)).exit_code == 0
    assert (pl.read_csv("train.csv")["original_label"] == sim.column(old)).all()


def test_a_class_that_is_lost_for_a_gain_elsewhere_is_mixed():
    rng = np.random.default_rng(0)
    truth = rng.choice(3, 6000, p=[0.5, 0.3, 0.2])
    old = np.where((truth == 1) & (rng.random(6000) < 0.7), 0, truth)
    new = np.where((truth == 2) & (rng.random(6000) < 0.25), 0, truth)
    data = pl.DataFrame({"old": old, "new": new, "gold": truth}).with_columns(
        pl.when(pl.Series(sim.random_subset(rng, 6000, 900))).then("gold")
    )
    result = audit(data, llm=["old", "new"], gold="gold", baseline="old")
    assert (change(result).verdict, ids(result)["regression"]) == ("mixed", "warn")


def test_refusing_the_hard_items_is_no_gain(items):
    old = items.labelled(0.3)
    data = items.frame(old=old, new=old).with_columns(
        new=pl.when(pl.Series(old != items.truth)).then(pl.lit("I cannot help")).otherwise("new")
    )
    found = change(audit(data, llm=["old", "new"], gold="gold", baseline="old", **OPTIONS))
    assert found.n_fixed == 0 and found.classes[1].miss_rate.value == pytest.approx(0)


def test_a_report_is_a_baseline_whatever_the_order_and_holds_no_text(items):
    old, new = items.labelled(0.6), items.labelled(0.1)
    text = pl.format("MARKER {}", pl.col("id") % 7)
    audit(items.frame(a=old).with_columns(text=text), llm="a", gold="gold", **OPTIONS).save("first")
    data = items.frame(b=new).with_columns(text=text).sample(fraction=1, shuffle=True, seed=0)
    result = audit(data, llm="b", gold="gold", baseline="first", output="second", **OPTIONS)
    column = change(items.against(old, new))
    assert change(result).model_dump(include={"n_changed", "n_fixed", "verdict", "n_tries"}) == {
        "n_changed": column.n_changed,
        "n_fixed": column.n_fixed,
        "verdict": "better",
        "n_tries": 2,
    }
    assert audit(data, "second/study.toml").tasks == result.tasks
    assert not {"MARKER", "Yes"} & {*Path("second/history.json").read_text().split('"')}
    same = audit(data, llm="b", gold="gold", baseline="second", **OPTIONS)
    assert (change(same).verdict, change(same).n_changed) == ("same", 0)


def test_a_baseline_that_cannot_be_used_says_what_to_do(items):
    said = items.labelled(0.1)
    items.into("old", said)
    history = Path("old/history.json")
    for content, message in [('{"format": 2}', "newer"), ('{"format":1,"trails":[{}]}', "damaged")]:
        history.write_text(content)
        with pytest.raises(AnnotauditError, match=message):
            items.into(None, said, baseline="old")
    history.unlink()
    with pytest.raises(AnnotauditError, match=r"has no history\.json.*Audit the old labels again"):
        items.into(None, said, baseline="old")
    with pytest.raises(AnnotauditError, match="neither a report's folder nor an LLM"):
        items.into(None, said, baseline="nobody")


def test_only_new_raw_answers_are_a_try(items):
    first, second = items.labelled(0.5), items.labelled(0.2)
    assert change(items.into("r", first)) is None
    assert change(items.into("r", first, max_miss=0.2, train_on="repaired")) is None
    result = items.into("r", second)
    assert (change(result).n_tries, "regression" in ids(result)) == (2, False)
    assert items.into("r", second).tasks == result.tasks
    more = pl.concat([items.frame(x=second), Items(items.rng, 0, 6000, 50).frame(x=second[:50])])
    renamed = audit(more.reverse(), llm="x", gold="gold", output="r", **OPTIONS)
    assert change(renamed).n_tries == 2 and "tries = 2" in Path("r/study.toml").read_text()
    third = audit(items.frame(x=items.labelled(0.2)), "r/study.toml", output="elsewhere")
    assert change(third).n_tries == 3 and [one.number for one in change(third).tries] == [1, 2]
    assert "The 3 versions so far" in Path("elsewhere/report.html").read_text()
    assert change(items.into("r", second, tries=7)).n_tries == 7


def test_tries_make_a_narrow_pass_unverified(items):
    rank = np.cumsum(items.truth & items.checked)
    said = items.truth & np.where(items.checked, rank % 3 > 0, items.some(0.72))
    models = (items.into(None, said, tries=n).tasks[0].annotators[0] for n in (1, 10))
    assert [one.classes[1].verdict for one in models] == ["pass", "unverified"]


def test_another_dataset_in_the_same_folder_is_no_new_version(items):
    items.into("r", items.labelled(0.5))
    other = Items(np.random.default_rng(1), 0, n=6000)
    other.checked = items.checked
    assert change(other.into("r", other.labelled(0.1))) is None


def test_tuning_is_caught_and_a_fresh_sample_is_the_way_out(run, items):
    old, command = items.labelled(0.6), ["audit", "d.csv", "--llm", "model", "--gold", "gold"]
    for said in (old, tuned_on(items, old)):
        items.frame(model=said).write_csv("d.csv")
        done = run(*command)
    result = load_result("annotaudit-report")
    assert (result.verdict, change(result).verdict) == ("unverified", "undecided")
    assert "tuned-on-reference" in ids(result) and "uncovered-items" not in ids(result)
    exported = export("d.csv", "annotaudit-report/study.toml")
    assert exported.filter(source="model")["confidence"].is_null().all()
    name, *flags = pasted(done.stdout)
    assert name == "label" and run("sample", *flags).exit_code == 0
    assert not items.checked[fill("to-label.csv", items)].any()
    assert audit(["d.csv", "to-label.csv"], "annotaudit-report/study.toml").verdict == "fail"


def test_tuning_a_few_errors_at_a_time_stays_caught(items):
    said = items.labelled(0.6)
    for _ in range(8):
        items.into("r", said)
        said = tuned_on(items, said, 0.25) ^ (~items.checked & items.some(0.004))
    result = items.into("r", said)
    assert "tuned-on-reference" in ids(result) and result.verdict != "pass"


def test_labels_that_came_after_a_version_clear_it(items):
    old = items.labelled(0.6)
    items.into("r", old)
    new = tuned_on(items, old, 1) | (items.truth & items.some(0.8) & ~items.checked)
    new ^= items.checked & (new != items.truth)
    items.into("r", new)
    items.checked |= items.some(0.07)
    assert items.into("r", new).verdict == "pass"


def test_a_prompt_that_quotes_items_leaves_those_out(items):
    said, texts = items.labelled(0.6), [f"Some post, whose number is {n}." for n in range(6000)]

    def quoting(rows, labels):
        lines = (texts[row].upper().replace(" ", "\n") for row in rows)
        Path("p.txt").write_text("\n".join(lines) + "\n{text}")
        data = items.frame(model=labels).with_columns(text=pl.Series(texts))
        return audit(data, llm="model", gold="gold", prompt="p.txt", **OPTIONS)

    errors = np.flatnonzero(items.checked & (said != items.truth))
    result = quoting(errors[3:], said ^ np.isin(range(6000), errors[3:]))
    assert (result.verdict, ids(result)["tuned-on-reference"]) == ("unverified", "warn")
    result = quoting(np.flatnonzero(items.checked)[:4], items.labelled(0.05))
    assert (result.verdict, ids(result)["tuned-on-reference"]) == ("pass", "info")
    assert "quotes 4 checked items" in result.findings[0].message


def test_a_draw_with_a_baseline_goes_to_the_changed_items_and_keeps_the_verdict_valid(items):
    old = items.labelled(0.3)
    new = old ^ items.some(0.04)
    data, options = items.frame(old=old, new=new), {"llm": ["old", "new"], "baseline": "old"}
    sheet = sample(data, n=100, gold="gold", **options, **OPTIONS)
    assert (old != new)[sheet["id"].cast(int)].all() and not {"old", "new"} & {*sheet.columns}
    data.drop("gold").write_csv("d.csv")
    sample("d.csv", n=400, output="s.csv", double=0, **options, **OPTIONS)
    assert 150 < (old != new)[fill("s.csv", items)].sum() < 250
    result = audit(["d.csv", "s.csv"], trust_reference=True, **options, **OPTIONS)
    miss = next(one for one in result.tasks[0].annotators if one.name == "new").classes[1].miss_rate
    assert miss.low < 1 - new[items.truth].mean() < miss.high
    assert not {"tuned-on-reference", "non-random-sample"} & {*ids(result)}


@pytest.mark.parametrize("folder", ["old", "new"])
def test_a_new_batch_is_not_cleared_and_its_shift_is_found(items, folder):
    said, batch = items.labelled(0.1), Items(items.rng, 0, 6000, 2000)
    assert items.into("old", said).verdict == "pass"
    worse = batch.frame(model=batch.labelled(0.5))
    options = {"llm": "model", "baseline": "old", **OPTIONS}
    both = pl.concat([items.frame(model=said), worse]).sample(fraction=1, shuffle=True, seed=0)
    result = audit(both, gold="gold", **options)
    assert {"label-shift", "uncovered-items"} <= {*ids(result)}
    assert result.tasks[0].reference.n_uncovered == 2000
    first, again = (audit(worse.drop("gold"), output=folder, **options) for _ in range(2))
    assert first.findings == again.findings and first.findings[0].label == "Yes"
    assert (first.verdict, ids(first)["label-shift"], change(first)) == ("unverified", "warn", None)


def test_more_unanswered_items_are_a_shift(items):
    items.into("old", items.labelled(0.1))
    batch = Items(items.rng, 0, 6000, 2000)
    data = batch.frame(model=batch.labelled(0.1)).drop("gold")
    data = data.with_columns(pl.when(pl.col("id") % 12 > 0).then("model"))
    found = audit(data, llm="model", baseline="old", **OPTIONS).findings
    assert "gives no label to 8%" in next(one for one in found if one.id == "label-shift").message


def test_a_frozen_history_opens_whole():
    shutil.copytree(FROZEN, "report")
    data = pl.read_csv("report/labels.csv")
    found = change(audit(data, llm="third", gold="gold", id="id", output="report"))
    assert (found.n_tries, found.n_changed) == (3, (data["second"] != data["third"]).sum())
    stored = json.loads((FROZEN / "history.json").read_text())["trails"][0]["versions"]
    assert [one.model_dump(mode="json") for one in found.tries] == [
        {key: value for key, value in one.items() if key != "codes"} for one in stored
    ]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("start", "outcome", "fewest", "most"),
    [
        ("Two equal", "better", 0, 2),
        ("Two equal", "macro-F1", 17, 20),
        ("Loses a fifth", "fail", 18, 20),
        ("Finds 30%", "better", 15, 20),
        ("Tuned on 300", "tuned-on-reference", 19, 20),
        ("Finds 85%", "pass", 17, 20),
        ("An unchanged batch of 3,000", "label-shift", 0, 1),
    ],
)
def test_a_slice_of_the_calibration(start, outcome, fewest, most):
    name = next(name for name in versions.SCENARIOS if name.startswith(start))
    runs = (version_outcomes(name, versions.SCENARIOS[name][0], run) for run in range(20))
    assert fewest <= sum(outcome in one for one in runs) <= most


def test_checksums_depend_on_every_byte_and_on_no_other_text():
    texts = [
        "",
        "é",
        "abcdefgh",
        "abcdefgh ",
        "abcdefghi",
        *(f"{'x' * 50}{n}y" for n in range(999)),
    ]
    sums = checksums(pl.Series(texts)).tolist()
    assert len(set(sums)) == len(texts) and sums[:2] == [0, 2101257053]
    assert sums[:9] == [checksums(pl.Series([one]))[0] for one in texts[:9]]


def test_rows_with_no_id_that_were_shuffled_are_no_new_version(items):
    data = items.frame(model=items.labelled(0.2)).drop("id")
    for rows in (data, data.sample(fraction=1, shuffle=True, seed=0)):
        assert change(audit(rows, llm="model", gold="gold", output="r")) is None


def test_items_picked_by_hand_for_having_changed_are_not_called_tuned(items):
    old = items.labelled(0.5)
    new = (old | (items.truth & items.some(0.4))) ^ items.some(0.02)
    items.checked |= (old != new) & items.some(0.5)
    result = items.against(old, new)
    assert "tuned-on-reference" not in ids(result) and result.verdict != "pass"
    assert all(versions.outcomes(result, items, old, new)[key] for key in ("better", "macro-F1"))
