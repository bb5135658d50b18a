"""Checked items clear only the rows that they can stand for."""

import shlex
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy.stats import hypergeom

from annotaudit import audit, export
from annotaudit.stats import rules
from annotaudit.stats.telling_apart import surprises
from benchmarks.calibration import samples
from benchmarks.calibration.rates import sample_rates
from benchmarks.calibration.samples import OPTIONS, brought, drawn, labelled, posts, save
from tests import simulation as sim
from tests.labelling.people import read
from tests.lookup import annotator_of, class_of, covers, findings_of, task_of

pytestmark = pytest.mark.usefixtures("in_an_empty_folder")
SHEET = Path("sheet.csv")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def ids_of(result):
    return {finding.id for finding in result.findings}


def yes(result):
    return class_of(annotator_of(result, "model"), "Yes")


def judged(rows, *sheets, **options):
    return audit([rows.drop("truth"), *sheets], **OPTIONS, **options)


def suggested(output):
    line = next(line for line in output.splitlines() if line.strip().startswith("annotaudit "))
    return ["sample" if word == "label" else word for word in shlex.split(line)[1:]]


@pytest.mark.parametrize(
    ("scenario", "finding", "verdict"),
    [
        (samples.skipped_errors, "skipped-items", "unverified"),
        (samples.missing_class, "skipped-items", "unverified"),
        (samples.appended, "uncovered-items", "unverified"),
        (samples.sites, "poor-slice", "warn"),
        (samples.copied, "circular-reference", "warn"),
    ],
)
def test_what_used_to_pass_does_not(rng, scenario, finding, verdict):
    result = scenario(rng, Path()).result
    assert (ids_of(result), result.verdict) == ({finding}, verdict)


@pytest.mark.slow
@pytest.mark.parametrize("name", samples.SOUND)
def test_sound_labels_still_pass(name):
    found = sample_rates(name, samples.SOUND[name], 10)
    assert found["fail"] == 0 and found["doubted"] <= 0.1
    assert found["pass"] >= (0.1 if "threads" in name else 0.9)
    assert found["miss rate"] >= 0.8


@pytest.mark.parametrize(
    ("part", "named"), [("block", "between"), ("month", "between"), ("keyword", "lacks 'refund'")]
)
def test_one_part_clears_only_itself_and_keeps_its_figures(rng, part, named):
    run = samples.one_part(rng, Path(), part)
    task, (finding,) = task_of(run.result), run.result.findings
    assert (task.verdict, finding.id) == ("unverified", "uncovered-items")
    assert named in finding.message and task.reference.group is None
    assert task.reference.n_uncovered == pytest.approx(6000 - run.covered.height, abs=10)
    assert covers(yes(run.result).miss_rate, run.miss_rate)
    assert task.repair.macro_f1_after.value > 0.5


@pytest.mark.parametrize(
    ("column", "chosen"),
    [
        (pl.col("date").str.to_date().dt.strftime("%d/%m/%Y"), pl.col("date").str.contains("-03-")),
        (pl.col("likes") / 7, pl.col("likes") > 45),
        (pl.col("site"), pl.col("site").is_in(["B", "G"])),
        (pl.when(pl.col("likes") < 30).then("site"), pl.col("likes") >= 30),
        (pl.col("text").str.replace("refund", "退款"), pl.col("text").str.contains("refund")),
        (pl.col("text"), pl.col("text").str.contains(r"\b(bet|bil|bim|bin|bir)\b")),
    ],
    ids=["typed dates", "numbers", "two values", "blanks", "no spaces", "five keywords"],
)
def test_any_column_can_tell_the_checked_rows(rng, column, chosen):
    rows = posts(rng)[rng.permutation(6000)]
    inside = rows.select(chosen).to_series().to_numpy()
    checked = np.isin(np.arange(6000), rng.permutation(np.flatnonzero(inside))[:300])
    rows = rows.select("model", "truth", id=pl.int_range(6000), other=column)
    task = task_of(brought(rows, checked))
    assert task.verdict == "unverified"
    assert task.reference.n_uncovered == pytest.approx((~inside).sum(), rel=0.1)


@pytest.mark.slow
def test_skips_could_be_a_class_of_their_own():
    name = "A class that the model never gives is skipped"
    assert sample_rates(name, samples.UNUSABLE[name], 20)["pass"] == 0


def test_a_keyword_is_item_text(rng):
    result = samples.one_part(rng, Path(), "keyword").result
    result.save("full")
    result.without_examples().save("bare")
    holding = {path for path in Path().glob("*/*") if b"refund" in path.read_bytes()}
    assert {path.parent.name for path in holding} == {"full"}
    assert not holding & {Path("full/card.md"), Path("full/methods.md")}


def test_a_failing_task_still_fails(rng):
    result = brought(posts(rng, miss=0.8), np.arange(6000) < 600)
    assert result.verdict == "fail" and "uncovered-items" in ids_of(result)


def test_partitions_are_covered_only_as_far_as_the_shared_rows_are(rng):
    truth, row = rng.random(9000) < 0.2, np.arange(9000)
    llms = {
        f"llm_{j}": sim.column(said, keep=(row < 3000) | (row % 3 == j))
        for j, said in enumerate(sim.raters(rng, truth, 0.9, 0.01, n=3))
    }
    for checked, n_uncovered in [
        (sim.random_subset(rng, 9000, 1200) & (row < 3000), 0),
        (row < 400, 8600),
    ]:
        data = pl.DataFrame(llms | {"gold": sim.column(truth, keep=checked)})
        task = task_of(audit(data, llm="llm_*", gold="gold"))
        assert (task.verdict == "pass", task.reference.n_uncovered) == (
            not n_uncovered,
            n_uncovered,
        )


@pytest.mark.parametrize("share", [0.05, 0.15, 0.35])
def test_the_first_items_of_each_label_are_weighted(rng, share):
    rows = posts(rng, share=share, miss=0.3)
    checked = rows.select(pl.int_range(pl.len()).over("model") < 150).to_series().to_numpy()
    result = brought(rows, checked)
    assert "non-random-sample" in ids_of(result) and covers(yes(result).miss_rate, 0.3)


@pytest.mark.slow
def test_uneven_checking_is_weighted(rng):
    rows = posts(rng, 20_000)
    is_c = (rows["site"] == "C").to_numpy()
    rows = labelled(rng, rows, np.where(is_c, 0.02, 0.25))
    result = brought(rows, rng.random(20_000) < np.where(is_c, 0.5, 0.05))
    assert "whose 'site' is 'C'" in findings_of(result, "non-random-sample")[0].message
    assert covers(yes(result).miss_rate, 0.22) and yes(result).miss_rate.low > 0.15


@pytest.mark.slow
def test_uneven_checking_does_not_lift_uncovered_rows_to_a_warning(rng):
    rows = posts(rng, 20_000)
    chances = rows["site"].replace_strict({"B": 0.4, "C": 0.1}, default=0.0).to_numpy()
    result = brought(rows, rng.random(20_000) < chances)
    assert (result.verdict, ids_of(result)) == (
        "unverified",
        {"uncovered-items", "non-random-sample"},
    )
    assert "is not 'B' or 'C'" in findings_of(result, "uncovered-items")[0].message


def test_one_block_of_even_classes_is_no_choice_by_the_true_label(rng):
    is_block = np.arange(6000) < 1000
    rows = labelled(rng, posts(rng, share=0.5), np.where(is_block, 0.0, 0.6))
    rows = rows.with_columns(model=pl.when(pl.Series(is_block)).then("truth").otherwise("model"))
    task = task_of(brought(rows, is_block & (rng.random(6000) < 0.4)))
    assert task.verdict == "unverified" and task.exported_accuracy.value > 0.9


def test_a_copy_clears_no_class(rng):
    result = samples.copied(rng, Path()).result
    assert (result.verdict, yes(result).verdict) == ("warn", "unverified")


def test_a_record_of_the_checking_is_no_sign_of_a_choice(rng, caplog):
    rows, checked = posts(rng), sim.random_subset(rng, 6000, 300)
    notes = pl.when(pl.Series(checked & (rng.random(6000) < 0.5))).then(pl.lit("hard one"))
    assert brought(rows.with_columns(remark=notes, seen=checked), checked).verdict == "pass"
    assert "Took 'remark', 'seen' for a record of the checking" in caplog.text


@pytest.mark.slow
def test_a_statement_answers_a_doubt_but_only_for_its_rows(rng):
    rows = posts(rng)[rng.permutation(6000)].with_columns(id=pl.int_range(6000))
    head = np.arange(6000) < 300
    rows = rows.with_columns(split=sim.column(head, ["train", "test"]))
    assert brought(rows, head).verdict == "unverified"
    assert brought(rows, head, random_sample=True, output="report").verdict == "pass"
    for name in ("card.md", "methods.md"):
        assert "stated to be a random sample" in Path("report", name).read_text()
    more = samples.with_checked(
        pl.concat([rows, rows[:3000].with_columns(pl.col("id") + 6000)]), np.arange(9000) < 300
    )
    task = task_of(audit(more, "report/study.toml"))
    assert (task.verdict, task.reference.n_uncovered) == ("unverified", 3000)


def test_a_statement_does_not_excuse_one_month(rng):
    assert brought(posts(rng), np.arange(6000) < 400, random_sample=True).verdict == "unverified"


def test_an_inferred_sample_only_looks_random(rng):
    brought(posts(rng), sim.random_subset(rng, 6000, 300), output="report")
    assert "look like a random sample" in Path("report/card.md").read_text()


@pytest.mark.slow
def test_threads_are_guessed_to_be_groups(rng, caplog):
    result = samples.threads(rng, Path()).result
    assert task_of(result).reference.group == "thread_id"
    assert "Guessed --group 'thread_id'" in caplog.text
    thread = np.arange(6000) // 10
    rows, checked = posts(rng).with_columns(thread=thread), sim.random_subset(rng, 600, 40)[thread]
    assert task_of(brought(rows, checked, no_group=True)).reference.group is None


@pytest.mark.parametrize(("max_miss", "margin"), [(0.02, 0.01), (0.15, 0.05), (0.6, 0.1)])
def test_the_margin_follows_the_limit(max_miss, margin):
    assert rules.clearing_margin(max_miss) == pytest.approx(margin)


@pytest.mark.slow
def test_nine_percent_missed_rarely_passes_a_limit_of_five():
    name = "9% missed under `--max-miss 0.05`"
    assert sample_rates(name, samples.UNUSABLE[name], 20)["pass"] <= 0.05


@pytest.mark.parametrize(
    ("n", "options", "warns"),
    [(499, {}, False), (500, {}, True), (500, {"trust_reference": True}, False)],
)
def test_a_copy_needs_500_items(rng, n, options, warns):
    rows = posts(rng).with_columns(truth="model")
    result = brought(rows, sim.random_subset(rng, 6000, n), **options)
    assert result.verdict == ("warn" if warns else "pass")


@pytest.mark.parametrize("is_shuffled", [False, True])
@pytest.mark.slow
def test_added_rows_are_uncovered_until_the_suggested_sheet_is_filled(run, rng, is_shuffled):
    old = posts(rng, 3000)
    save(drawn(old, SHEET, 300), old, SHEET)
    rows = pl.concat([old[50:] if is_shuffled else old, posts(rng, 3021, first_id=3000)])
    rows = rows[rng.permutation(rows.height)] if is_shuffled else rows
    rows.drop("truth").write_csv("data.csv")
    flags = ["--llm", "model", "--id", "id"]
    said = run("export", "data.csv", SHEET, *flags, "-o", "train.csv").output
    assert (
        "covered rows that nobody checked" in said and "3,021 uncovered rows is not known" in said
    )
    exported = read("train.csv").filter(pl.col("item").str.slice(1).cast(int) >= 3000)
    assert exported["confidence"].count() == 0
    assert run(*suggested(run("audit", "data.csv", SHEET, *flags).output)).exit_code == 0
    sheet = read("to-label.csv")
    assert sheet["id"].str.slice(1).cast(int).min() >= 3000
    save(sheet, rows, "to-label.csv")
    task = task_of(judged(rows, SHEET, "to-label.csv"))
    assert (task.verdict, task.reference.n_uncovered) == ("pass", 0)
    assert task.n_reference > 280 + sheet.height


def test_a_block_passes_after_a_sample_of_the_rest(rng):
    rows = posts(rng)
    data = samples.with_checked(rows, np.arange(6000) < 400)
    sheet = save(drawn(data, SHEET, 300, human="person"), rows, SHEET)
    task = task_of(audit([data, sheet], human="person", **OPTIONS))
    assert (task.verdict, task.n_reference, task.reference.sampling) == ("pass", 700, "design")


def test_five_added_rows_change_nothing(rng):
    old = posts(rng)
    save(drawn(old, SHEET, 300), old, SHEET)
    result = judged(pl.concat([old, posts(rng, 5, first_id=6000)]), SHEET)
    assert (result.verdict, task_of(result).reference.n_uncovered) == ("pass", 5)


def test_skips_go_by_the_order_of_the_draw(rng):
    rows, turn = posts(rng), pl.int_range(pl.len())
    sheet = drawn(rows, SHEET, 400)
    read(save(sheet, rows, SHEET, pl.when(turn < 280).then("truth"))).sort("id").write_csv(SHEET)
    assert task_of(judged(rows, SHEET)).reference.n_skipped == 0
    # Rows that were deleted, or that a sort left at the bottom, were passed over all the same.
    save(sheet.sort("text")[:280], rows, SHEET)
    task = task_of(judged(rows, SHEET))
    assert task.verdict == "unverified" and task.reference.n_skipped > 100


def test_skips_are_found_without_the_design(rng):
    rows = posts(rng)
    save(drawn(rows, SHEET, 300), rows, SHEET, pl.when(pl.int_range(300) % 10 > 0).then("truth"))
    Path("sheet.design.json").unlink()
    assert task_of(judged(rows, SHEET)).reference.n_skipped == 30


def test_a_skip_word_in_ones_own_column_is_a_skip(rng):
    rows = posts(rng, miss=0.45)
    rows = rows.with_columns(
        truth=pl.when(pl.col("truth") == pl.col("model")).then("truth").otherwise(pl.lit("skip"))
    )
    data = samples.with_checked(rows, sim.random_subset(rng, 6000, 400))
    assert ids_of(audit(data, human="person", **OPTIONS)) == {"skipped-items"}


@pytest.mark.slow
def test_unlabellable_items_leave_the_population(rng):
    rows = posts(rng, 20_000, miss=0.2)
    is_junk = (pl.col("truth") == "No") & (pl.col("model") == "No") & (pl.col("likes") > 10)
    rows = rows.with_columns(truth=pl.when(is_junk).then(pl.lit("Unlabellable")).otherwise("truth"))
    sheet = save(drawn(rows, SHEET, 1500), rows, SHEET)
    result = audit([rows.drop("truth"), sheet], llm="model", output="report")
    task, share = task_of(result), (rows["truth"] == "Unlabellable").mean()
    assert (task.verdict, task.labels, task.reference.n_skipped) == ("pass", ("No", "Yes"), 0)
    assert covers(task.reference.unlabellable_share, share) and covers(yes(result).miss_rate, 0.2)
    assert covers(class_of(task, "Yes").prevalence, 0.15 / (1 - share))
    assert "unlabellable, which makes" in Path("report/card.md").read_text()
    junk = export([rows.drop("truth"), sheet], llm="model").filter(review_reason="unlabellable")
    assert (junk.height, junk["label"].count()) == (task.reference.n_unlabellable, 0)


@pytest.mark.slow
def test_a_fail_that_slips_could_explain_asks_for_a_second_look(run, rng):
    rows = posts(rng, share=0.05).with_columns(model="truth")
    slips = sim.column((rows["truth"] == "Yes").to_numpy() ^ (rng.random(6000) < 0.05))
    samples.with_checked(
        rows.with_columns(truth=slips), sim.random_subset(rng, 6000, 600)
    ).write_csv("d.csv")
    said = run("audit", "d.csv", "--llm", "model", "--human", "person").output
    assert "--second-look" in suggested(said)
    collapsed = posts(rng, share=0.4, miss=0.8)
    assert not task_of(brought(collapsed, sim.random_subset(rng, 6000, 600))).second_look


@pytest.mark.slow
def test_a_warning_that_slips_could_explain_asks_for_it_too(rng):
    rows = posts(rng, share=0.05).with_columns(model="truth")
    slips = sim.column((rows["truth"] == "Yes").to_numpy() ^ (rng.random(6000) < 0.05))
    rows, checked = rows.with_columns(truth=slips), sim.random_subset(rng, 6000, 600)
    low = yes(brought(rows, checked)).miss_rate.low
    task = task_of(brought(rows, checked, max_miss=round(low - 0.005, 3)))
    assert (task.verdict, task.second_look) == ("warn", True)


def test_a_settled_label_gives_way_to_people_who_now_agree(rng):
    rows = posts(rng, 200)
    sheet = drawn(rows, SHEET, 2).with_columns(
        human_1=pl.lit("Yes"), human_2=pl.Series(["Yes", "No"]), human_settled=pl.lit("No")
    )
    sheet.write_csv(SHEET)
    labels = dict(export([rows.drop("truth"), SHEET], **OPTIONS).select("item", "label").rows())
    assert [labels[item] for item in sheet["id"]] == ["Yes", "No"]


def test_a_sheet_without_texts_notices_that_they_changed(run, rng):
    rows = posts(rng, 500)
    save(drawn(rows, SHEET, 50, examples=False), rows, SHEET)
    assert (
        task_of(
            judged(rows.with_columns(pl.col("text").str.to_uppercase() + " "), SHEET)
        ).n_reference
        == 50
    )
    rows.drop("truth").with_columns(pl.col("text").shift(1)).write_csv("data.csv")
    command = ["audit", "data.csv", SHEET, "--llm", "model", "--id", "id"]
    assert "--allow-edited-text" in run(*command).output
    assert run(*command, "--allow-edited-text").exit_code == 0


@pytest.mark.parametrize("hits", [0, 5, 40, 60, 100])
def test_a_surprise_bounds_the_exact_tail(hits):
    exact = 2 * min(hypergeom.cdf(hits, 3000, 200, 300), hypergeom.sf(hits - 1, 3000, 200, 300))
    (found,) = surprises(np.array([200.0]), np.array([hits]), np.array([20.0]), (3000, 300))
    assert 0.9 * exact <= np.exp(-found) <= 100 * exact
