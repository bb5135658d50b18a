"""Scorers with a known behaviour get the right verdict from every experiment."""

import numpy as np
import polars as pl
import pytest

from tests.diagnostics import planted
from tests.diagnostics.lookup import actions, diagnosis, row, value
from tests.diagnostics.planted import ESCAPE, reviews

SEEDS = (0, 1)
CASES = {
    "constant": (
        {
            "separation": "constant",
            "wording": "stable",
            "order": "stable",
            "pairs": "ignores-the-edit",
            "anchors": "no-evidence",
        },
        ["change-model"],
    ),
    "healthy": (
        {
            "separation": "healthy",
            "wording": "stable",
            "order": "stable",
            "pairs": "follows-the-edit",
            "readout": "nothing-to-gain",
        },
        ["keep"],
    ),
    "biased": (
        {
            "separation": "input-dependent-but-collapsed",
            "wording": "stable",
            "pairs": "follows-the-edit",
            "readout": "recovered",
        },
        ["apply-offsets"],
    ),
    "distracted": ({"separation": "constant", "wording": "prompt-sensitive"}, ["edit-prompt"]),
    "copies_last": ({"order": "order-sensitive", "anchors": "no-evidence"}, ["keep"]),
    "first_option": (
        {"separation": "unrelated-to-label", "order": "order-sensitive"},
        ["change-model"],
    ),
    "follows_demonstrations": ({"anchors": "overrides", "order": "stable"}, ["keep"]),
    "anchored": ({"anchors": "anchored"}, ["keep"]),
}


@pytest.mark.slow
@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("name", CASES)
def test_a_planted_scorer_gets_its_verdicts_and_remedies(bench, name, seed):
    verdicts, remedies = CASES[name]
    data, only = reviews(seed, n=900, group_size=2), list(verdicts)
    task = bench(getattr(planted, name), data, group="group", only=only, seed=seed, limit=900)
    assert {each.name: each.verdict for each in task.diagnoses if each.name in only} == verdicts
    assert actions(task) == remedies


@pytest.mark.slow
def test_wording_names_the_sentence_and_compares_its_removal_with_offsets(bench):
    task = bench(planted.steered, only="wording")
    found = diagnosis(task, "wording")
    assert f'The sentence "{ESCAPE}" causes the collapse' in found.message
    assert row(found, "Your prompt").shares["Neutral"] == 1
    assert row(found, "Your prompt").corrected_shares["Neutral"] < 0.4
    assert row(found, f'Held out: Without "{ESCAPE}"').shares["Neutral"] < 0.4
    assert value(found, 'Without "You label reviews."', "macro_f1") < 0.2
    assert sorted(actions(task)) == ["apply-offsets", "edit-prompt"]
    assert all(remedy.macro_f1.low > 0.85 and remedy.gain.low > 0.6 for remedy in task.remedies)
    assert "Its lead over" in task.remedies[0].message


@pytest.mark.slow
def test_an_edit_and_offsets_together_come_first_when_each_adds_something(bench):
    def both(seen):
        if "unsure" in seen.prompt:
            return seen.towards(seen.truth, 1) + 9 * (np.arange(3) == 1)
        return seen.towards(seen.truth, 4) + 4 * (np.arange(3) == 1)

    task = bench(both, only="wording")
    assert actions(task)[0] == "edit-prompt-and-offsets"
    assert set(actions(task)) == {"edit-prompt-and-offsets", "edit-prompt", "apply-offsets"}
    scores = [remedy.macro_f1.value for remedy in task.remedies]
    assert scores == sorted(scores, reverse=True)


@pytest.mark.slow
def test_noise_is_rarely_offered_as_a_remedy(bench):
    """Without the sentence its labels are random, which gains 0.2 of macro-F1 on a constant."""
    tasks = [bench(planted.blind, reviews(seed), only="wording", seed=seed) for seed in range(20)]
    assert all(diagnosis(task, "wording").verdict == "prompt-sensitive" for task in tasks)
    assert sum(not set(actions(task)) <= {"change-model", "label-more"} for task in tasks) <= 2
    assert sum("causes the collapse" in diagnosis(task, "wording").message for task in tasks) <= 1


@pytest.mark.slow
def test_a_wording_that_only_wins_where_it_was_chosen_is_not_recommended(bench):
    bench(planted.constant, only="wording")
    chosen_on = {each.item for each in bench.seen if "table" in each.words}
    assert len(chosen_on) == 150

    def lucky(seen):
        is_lucky = "table" in seen.words and seen.item in chosen_on
        return planted.healthy(seen) if is_lucky else planted.constant(seen)

    task = bench(lucky, only="wording")
    found = diagnosis(task, "wording")
    assert value(found, "Words of equal token length", "macro_f1") > 0.95
    assert value(found, "Held out: Words of equal token length", "macro_f1") < 0.2
    assert (found.verdict, actions(task)) == ("stable", ["change-model"])


def test_order_names_the_habit(bench):
    copier = diagnosis(bench(planted.copies_last, only="order"), "order")
    assert "copies the last demonstration" in copier.message
    assert "first option" not in copier.message
    assert value(copier, "Demonstrations: any order", "answers_last_demonstration") == 1
    assert value(copier, "Demonstrations with letters: any order", "label_changes") == 1
    assert value(copier, "Options: any order", "label_changes") == 0

    first = diagnosis(bench(planted.first_option, only="order"), "order")
    assert "prefers the first option" in first.message
    assert "last demonstration" not in first.message
    assert value(first, "Options: any order", "answers_first_option") == 1
    assert value(first, "Demonstrations: any order", "label_changes") == 0


def test_order_shows_the_same_balanced_demonstrations_in_four_arrangements(bench):
    bench(planted.healthy, only="order")
    for words in ({"Negative", "Neutral", "Positive"}, set("ABC")):
        orders = {
            tuple(each.shown) for each in bench.seen if each.shown and set(each.words) == words
        }
        labels = {tuple(label for *_, label in order) for order in orders}
        assert len({frozenset(order) for order in orders}) == 1
        assert len(labels) == 4
        assert labels > {(0, 1, 2, 0, 1, 2), (0, 0, 1, 1, 2, 2), (2, 1, 0, 2, 1, 0)}


def test_anchors_reports_every_alignment_for_every_k(bench):
    follower = diagnosis(bench(planted.follows_demonstrations, only="anchors"), "anchors")
    assert [each.name for each in follower.rows] == [
        "Zero-shot",
        *(f"{kind}, k = {k}" for kind in ("Natural", "Inverted") for k in (1, 2, 4, 8)),
    ]
    inverted = row(follower, "Inverted, k = 8").values
    assert inverted["override_rate"].value > 0.9
    assert max(inverted["truth_alignment"].value, inverted["prior_alignment"].value) < 0.1
    # One demonstration shows the new name of one label in three.
    assert value(follower, "Inverted, k = 1", "override_rate") == pytest.approx(1 / 3, abs=0.08)
    assert value(follower, "Natural, k = 8", "prompt_alignment") > 0.9
    longest = {tuple(each.shown) for each in bench.seen if len(each.shown) == 8}
    assert len(longest) == 2 * 3
    assert {(label - truth) % 3 for shown in longest for _, truth, label in shown} == {0, 1}


def test_a_constant_answer_does_not_override_however_common_the_label_that_it_flips(bench):
    data = reviews(shares=(0.8, 0.1, 0.1))
    found = diagnosis(bench(planted.constant, data, only="anchors"), "anchors")
    assert value(found, "Inverted, k = 8", "override_rate") == pytest.approx(1 / 3)
    assert found.verdict == "no-evidence"


@pytest.mark.parametrize("template", ["copies", "examples"])
@pytest.mark.slow
def test_a_demonstration_is_never_the_query_nor_of_its_group(bench, template):
    prompt = planted.PROMPT if template == "copies" else "Rate.\n\n{{ examples }}\n\n{{ text }}"
    data = reviews(n=120, group_size=4)
    groups = {planted.read(text, ()).item: group for text, group in data["text", "group"].rows()}
    bench(planted.healthy, data, group="group", prompt=prompt)
    prompts = [each for each in bench.seen if each.shown]
    assert len(prompts) > 500
    assert not any(groups[s[0]] == groups[each.item] for each in prompts for s in each.shown)
    assert all((each.prompt.count("Rate.") == 1) == (template == "examples") for each in prompts)


@pytest.mark.slow
def test_the_halves_keep_groups_together(bench):
    data = reviews(group_size=5)
    groups = {planted.read(text, ()).item: group for text, group in data["text", "group"].rows()}
    bench(planted.steered, data, group="group", only="wording")
    chosen_on = {each.item for each in bench.seen if "table" in each.words}
    assert len(chosen_on) == 5 * len({groups[item] for item in chosen_on}) == 150


@pytest.mark.parametrize(
    ("behaviour", "hidden", "verdict"),
    [
        (planted.constant, planted.knows, "readout-gap"),
        (planted.healthy, planted.knows, "no-gap"),
        (planted.constant, planted.knows_nothing, "not-decodable"),
    ],
)
@pytest.mark.slow
def test_the_probe_tells_what_the_hidden_state_holds(bench, behaviour, hidden, verdict):
    task = bench(behaviour, reviews(n=1500), hidden=hidden, only="probe", limit=1500)
    found = diagnosis(task, "probe")
    assert found.verdict == verdict
    assert "what can be decoded, not what the model uses" in found.message
    control = value(found, "Probe trained on random labels", "balanced_accuracy")
    assert control == pytest.approx(1 / 3, abs=0.12)
    assert len(bench.seen) == 1500, "the audit's own pass gives the hidden states"


def test_the_probe_cannot_learn_a_label_from_a_near_copy(bench):
    data = (
        reviews(n=60).select("id", "text", "gold").join(reviews(n=5).select(copy="id"), how="cross")
    )
    data = data.with_columns(
        group="id", id=data["id"] + data["copy"], text=data["text"] + data["copy"]
    )
    task = bench(
        planted.constant, data, hidden=lambda s: s.noise(size=99), only="probe", group="group"
    )
    assert value(diagnosis(task, "probe"), "Probe", "balanced_accuracy") < 0.55


@pytest.mark.slow
def test_each_readout_gets_its_own_verdict(bench):
    def long_label(seen):
        """The first token says nothing, and the sum is biased against the longer labels."""
        return np.array([planted.biased(seen), planted.healthy(seen), planted.constant(seen)])

    found = diagnosis(bench(long_label, reviews(n=900), only="readout"), "readout")
    assert [(each.name, each.verdict) for each in found.rows[:3]] == [
        ("Sum of tokens", "recovered"),
        ("Mean per token", "nothing-to-gain"),
        ("First token", "no-signal"),
    ]
    chosen = diagnosis(bench(long_label, reviews(n=900), only="readout", readout="mean"), "readout")
    assert chosen.verdict == "nothing-to-gain"


def test_readout_fits_on_up_to_a_thousand_items_and_perturbs_the_prior(bench):
    data = reviews(n=1600, shares=(0.1, 0.8, 0.1))
    found = diagnosis(bench(planted.biased, data, only="readout"), "readout")
    reached = {each.name: each.values["macro_f1_with_offsets"] for each in found.rows}
    sizes = [reached[f"Fitted on {n:,} unlabelled"] for n in (25, 50, 100, 250, 500, 1000)]
    assert sizes[-1].value > max(sizes[0].value, 0.9)
    assert sizes[-1].high - sizes[-1].low < sizes[0].high - sizes[0].low
    perturbed = [each.value for name, each in reached.items() if name.startswith("Prior with")]
    assert len(perturbed) == 2
    assert reached["Uniform prior"].value < min(perturbed) <= max(perturbed) < sizes[-1].value
    assert "surface words do not explain the gain" in found.message


def test_the_tfidf_control_exposes_scores_that_only_read_a_cue_word(bench):
    data = reviews(n=900)
    rng, names = np.random.default_rng(0), np.array(["bad", "okay", "good"])
    truth = np.array([planted.LABELS.index(label) for label in data["gold"]])
    cues = np.where(rng.random(900) < 0.4, rng.integers(3, size=900), truth)
    data = data.with_columns(text=data["text"] + " " + pl.Series(names[cues]))

    def reads_cue(seen):
        cue = next(at for at, name in enumerate(names) if f" {name}\n" in seen.prompt)
        return seen.towards(cue, 4) + 12 * (np.arange(3) == 1)

    found = diagnosis(bench(reads_cue, data, only="readout"), "readout")
    hard = row(found, "Items that TF-IDF gets wrong").values
    assert found.verdict == "recovered"
    assert hard["macro_f1_with_offsets"].value < hard["macro_f1_by_chance"].value
    assert "offsets add nothing clear there" in found.message


def test_pairs_takes_the_closest_edit_of_each_group(bench):
    data = reviews(n=3 * 40, group_size=3)
    stems = [
        "The soup came cold and late tonight",
        "The soup came hot and late tonight",
        "Parking?",
    ]
    labels = [0, 2, 1] * 40
    texts = [f"{stems[i % 3]} case{i}kind{label}" for i, label in enumerate(labels)]
    data = data.with_columns(
        text=pl.Series(texts), gold=pl.Series([planted.LABELS[k] for k in labels])
    )
    found = diagnosis(bench(planted.biased, data, group="group", only="pairs"), "pairs")
    assert found.n_items == 80
    assert not any("Parking" in each.prompt.split("\n\n")[-1] for each in bench.seen if each.shown)
    assert len({tuple(each.shown) for each in bench.seen if each.shown}) == 1
    for name in ("Your prompt", "With fixed demonstrations"):
        assert (value(found, name, "score_follows"), value(found, name, "answer_follows")) == (1, 0)
