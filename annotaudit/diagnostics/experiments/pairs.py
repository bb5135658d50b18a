"""Pairs: when a small edit changes an item's true label, do the score and the answer follow?"""

from collections import defaultdict
from contextlib import suppress
from itertools import combinations

import numpy as np

from annotaudit.diagnostics.case import Audited, Case, Request, Skip
from annotaudit.diagnostics.figures import estimates, label_shares, left_out, outcome, rate
from annotaudit.diagnostics.model import Model
from annotaudit.diagnostics.prompts.demonstrations import draw, unrelated
from annotaudit.interval import Interval
from annotaudit.phrases import count, percent
from annotaudit.schema.diagnosis import Diagnosis, DiagnosisRow
from annotaudit.stats import rules
from annotaudit.stats.arrays import Floats, Ints
from annotaudit.stats.intervals import wilson

_MOST_STORED_PAIRS = 2000
_MOST_MEMBERS = 20
_NAMES = ("Your prompt", "With fixed demonstrations")
_NOUNS = ("pair", "demonstrated pair")
_ALIKE = 0.3
# Scores are kept to six decimals, so anything less is no move.
_SMALLEST_MOVE = 1e-5


def requests(case: Case, model: Model) -> list[Request]:
    """The pairs under the user's prompt and then, where they fit, with demonstrations."""
    own, pairs = case.own_setup(), _pairs(case, case.labelled, max(case.budget // 2, 1))
    found = [Request(own, pairs.ravel())]
    with suppress(Skip):
        shown = draw(case, list(range(case.n_labels)), case.rng("demonstrations for pairs"))
        is_free = unrelated(case, pairs.ravel(), shown).reshape(-1, 2).all(axis=1)
        rows = pairs[is_free][: case.costly_budget // 2].ravel()
        request = case.showing(shown, rows)
        if len(rows) and model.fits(request):
            found.append(request)
    return found


def diagnose(case: Case, audited: Audited, model: Model | None) -> Diagnosis:
    runs: list[tuple[Ints, Floats]] = []
    lost = ""
    if model is None:
        scored = case.labelled[np.isin(case.labelled, audited.rows)]
        rows = _pairs(case, scored, _MOST_STORED_PAIRS).ravel()
        runs.append((rows, audited.scores(rows)))
    else:
        for request, noun in zip(requests(case, model), _NOUNS, strict=False):
            kept = np.logical_and(*model.answered([request]).reshape(-1, 2).T)
            lost += left_out(kept.sum(), len(kept), noun)
            rows = request.rows[kept.repeat(2)]
            runs.append((rows, model.scores([Request(request.setup, rows)])[0]))
    measures, table = [], []
    for name, (rows, scores) in zip(_NAMES, runs, strict=False):
        measures.append(_measure(case, rows, scores))
        shares = label_shares(case, rows, scores.argmax(axis=1))
        table.append(DiagnosisRow(name=name, values=estimates(**measures[-1]), shares=shares))
    rows, follows = runs[0][0], measures[0]["score_follows"]
    n_pairs = len(rows) // 2
    if n_pairs >= rules.FEWEST_PAIRS and follows.low > 0.5:
        verdict, meaning = "follows-the-edit", "The model sees what was changed."
    elif n_pairs >= rules.FEWEST_PAIRS and follows.high < rules.USEFUL_AUC:
        verdict, meaning = "ignores-the-edit", "A coin would do about as well."
    else:
        verdict, meaning = "not-enough-data", "It takes more pairs to tell that from a coin."
    message = (
        f"The score moves the right way on {rate(follows)} of {count(n_pairs, 'pair')}, and both "
        f"answers are right on {percent(measures[0]['answer_follows'].value)}. {meaning}{lost}"
    )
    if case.text_columns and _typical_likeness(case, rows.reshape(-1, 2)) < _ALIKE:
        message += " The two texts of most pairs have little in common, so they are no small edits."
    return outcome(
        verdict=verdict,
        message=message,
        n_items=len(rows),
        charted=("score_follows", "answer_follows"),
        chance=0.5,
        rows=tuple(table),
    )


def _pairs(case: Case, rows: Ints, most: int) -> Ints:
    """Pairs by 2. A group gives one, so pairs are independent: its two most alike items."""
    if case.task.groups is None:
        raise Skip("It needs --group: a column that items share when they are edits of one text.")
    case.need_reference()
    groups = case.task.groups.astype(np.int64)
    cells = np.unique(groups[rows] * case.n_labels + case.reference[rows])
    rows = rows[np.bincount(cells // case.n_labels)[groups[rows]] > 1]
    if not len(rows):
        raise Skip("No two scored items share a --group and differ in their reference label.")
    names, first = np.unique(groups[rows], return_index=True)
    rows = rows[np.isin(groups[rows], names[np.argsort(first)[:most]])]
    members: dict[int, dict[int, list[int]]] = defaultdict(lambda: defaultdict(list))
    for row in rows.tolist():
        members[groups[row]][case.reference[row]].append(row)
    pairs = []
    for by_label in members.values():
        sides = [own[: _MOST_MEMBERS // len(by_label) + 1] for own in by_label.values()]
        pieces = {row: _pieces(case.texts[row]) for side in sides for row in side}
        candidates = [(a, b) for one, other in combinations(sides, 2) for a in one for b in other]
        # The same text under two labels is no edit.
        pairs.append(max(candidates, key=lambda p: _likeness(pieces[p[0]], pieces[p[1]]) % 1))
    return np.array(pairs, dtype=np.intp)


def _pieces(text: str) -> set[str]:
    return {text[at : at + 4] for at in range(max(len(text) - 3, 1))}


def _likeness(one: set[str], other: set[str]) -> float:
    return len(one & other) / len(one | other)


def _typical_likeness(case: Case, pairs: Ints) -> float:
    texts = ((case.texts[a], case.texts[b]) for a, b in pairs.tolist())
    return float(np.median([_likeness(_pieces(a), _pieces(b)) for a, b in texts]))


def _measure(case: Case, rows: Ints, scores: Floats) -> dict[str, Interval]:
    truth = case.reference[rows].reshape(-1, 2)
    at, said = np.arange(len(rows)).reshape(-1, 2), scores.argmax(axis=1).reshape(-1, 2)
    # Each item's log-odds of its own label against its partner's. Any bias cancels in their sum.
    move = (scores[at, truth] - scores[at, truth[:, ::-1]]).sum(axis=1)
    hits = {
        "score_follows": move > _SMALLEST_MOVE,
        "answer_follows": (said == truth).all(axis=1),
        "answer_changes": said[:, 0] != said[:, 1],
    }
    return {name: wilson(hit.sum(), len(hit)) or Interval(0, 0, 1) for name, hit in hits.items()}
