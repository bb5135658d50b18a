"""Anchors: can demonstrations with their labels moved on by one override what the words mean?"""

import numpy as np

from annotaudit.diagnostics.case import Case, Request, Skip
from annotaudit.diagnostics.figures import (
    estimates,
    label_shares,
    left_out,
    more_items,
    outcome,
    rate,
)
from annotaudit.diagnostics.model import Model
from annotaudit.diagnostics.prompts.demonstrations import draw, unrelated
from annotaudit.interval import Interval
from annotaudit.phrases import percent
from annotaudit.schema.diagnosis import Diagnosis, DiagnosisRow
from annotaudit.stats import rules
from annotaudit.stats.arrays import Ints
from annotaudit.stats.balanced import balanced_rate

SHOTS = (1, 2, 4, 8)
N_SEEDS = 3
_MEANINGS = {
    "overrides": "It follows the demonstrations, so better ones can steer it.",
    "anchored": "It keeps to what the label words mean, so choose words that mean what you want: "
    "demonstrations will not redefine them.",
    "mixed": "It follows the demonstrations on some items and the words on others.",
    "no-evidence": "Neither is clearly above chance.",
    "not-enough-data": f"Each label needs {rules.FEWEST_CLASS_ITEMS} items for a verdict.",
}


def requests(case: Case, model: Model) -> list[Request]:
    return _requests(case, *_design(case, model))


def diagnose(case: Case, model: Model) -> Diagnosis:
    seeds, shots = _design(case, model)
    kept = np.concatenate([model.answered(_requests(case, [seed], shots)) for seed in seeds])
    lost, asked = left_out(kept.sum(), len(kept)), _requests(case, seeds, shots)
    prior, *parts = (scores.argmax(axis=1) for scores in model.scores(asked))
    prior, rows = prior[kept], asked[0].rows[kept]
    said = np.concatenate(parts).reshape(len(shots), 2, -1)[..., kept]
    truth, units = case.reference[rows], case.units(rows)
    inverted = (truth + 1) % case.n_labels

    def agreement(one: Ints, other: Ints) -> Interval:
        return balanced_rate(one == other, truth, units) or Interval(0, 0, 1)

    def row(name: str, own: Ints, **more: Interval) -> DiagnosisRow:
        values = estimates(truth_alignment=agreement(own, truth), **more)
        return DiagnosisRow(name=name, values=values, shares=label_shares(case, rows, own))

    table = [row("Zero-shot", prior)]
    for shift, (kind, shown) in enumerate((("Natural", truth), ("Inverted", inverted))):
        for k, own in zip(shots, said[:, shift], strict=True):
            more = {"prior_alignment": agreement(own, prior)}
            more["prompt_alignment"] = agreement(own, shown)
            if shift:
                more["override_rate"] = more["prompt_alignment"]
            table.append(row(f"{kind}, k = {k}", own, **more))

    natural = agreement(said[-1, 0], truth)
    override, anchor = agreement(said[-1, 1], inverted), agreement(said[-1, 1], truth)
    chance = 1 / case.n_labels
    verdict = verdict_of(override, anchor, chance)
    if np.bincount(truth, minlength=case.n_labels).min() < rules.FEWEST_CLASS_ITEMS:
        verdict = "not-enough-data"
    message = (
        f"With {shots[-1]} inverted demonstrations, the model gives the inverted label on "
        f"{rate(override)} of the items and the true one on {rate(anchor)}; chance is "
        f"{percent(chance)}. {_MEANINGS[verdict]}"
    )
    if verdict == "not-enough-data":
        message += f" {more_items(case, len(case.sample))}"
    if natural.low > chance:
        relative = (override.value - chance) / (natural.value - chance)
        message += (
            f" Its override score is {relative:.2f}, where 1 is following inverted demonstrations "
            "as well as natural ones and 0 is chance."
        )
    elif verdict == "no-evidence":
        message += " It does not beat chance with natural demonstrations either."
    if shots[-1] < SHOTS[-1]:
        message += " More demonstrations do not fit the model's context."
    return outcome(
        verdict=verdict,
        message=message + lost,
        n_items=len(rows),
        charted=("truth_alignment", "prior_alignment", "override_rate"),
        chance=chance,
        rows=tuple(table),
    )


def verdict_of(override: Interval, anchor: Interval, chance: float) -> str:
    if override.low > chance:
        return "mixed" if anchor.low > chance else "overrides"
    return "anchored" if anchor.low > chance else "no-evidence"


def _design(case: Case, model: Model) -> tuple[list[Request], list[int]]:
    """Each draw of demonstrations with its share of the queries, and how many of them fit."""
    rng = case.rng("anchors")
    draws = []
    for _ in range(N_SEEDS):
        # Round after round of every label, so that the first k are as balanced as k allows.
        rounds = [rng.permutation(case.n_labels) for _ in range(SHOTS[-1])]
        draws.append(draw(case, np.concatenate(rounds)[: SHOTS[-1]].tolist(), rng))
    queries = _balanced_queries(case)
    allowed = np.array([unrelated(case, queries, shown) for shown in draws])
    turns = (np.arange(N_SEEDS)[:, None] - np.arange(len(queries))) % N_SEEDS
    owner = np.where(allowed, turns, N_SEEDS).argmin(axis=0)
    seeds = [
        case.showing(shown, queries[(owner == number) & allowed[number]])
        for number, shown in enumerate(draws)
    ]
    seeds = [seed for seed in seeds if len(seed.rows)]
    if not seeds:
        raise Skip("Every item shares a group or a text with a demonstration.")
    shots = [
        k
        for k in SHOTS
        if all(model.fits(_request(case, seed, k, shift)) for seed in seeds for shift in (0, 1))
    ]
    if not shots or shots[-1] < case.n_labels:
        raise Skip("A demonstration of each label does not fit the model's context.")
    return seeds, shots


def _balanced_queries(case: Case) -> Ints:
    """As many of each label as the budget allows, since every rate is a mean over labels."""
    truth, each = case.reference[case.labelled], max(case.costly_budget // case.n_labels, 1)
    return np.concatenate([case.labelled[truth == label][:each] for label in range(case.n_labels)])


def _requests(case: Case, seeds: list[Request], shots: list[int]) -> list[Request]:
    zero_shot = Request(case.own_setup(), np.concatenate([seed.rows for seed in seeds]))
    return [zero_shot] + [
        _request(case, seed, k, shift) for k in shots for shift in (0, 1) for seed in seeds
    ]


def _request(case: Case, seed: Request, k: int, shift: int) -> Request:
    shown = seed.setup.demonstrations[:k]
    return case.showing([(row, (label + shift) % case.n_labels) for row, label in shown], seed.rows)
