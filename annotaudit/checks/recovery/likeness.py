"""Is the rerun the annotator that made the stored labels, and if not, what would make it so?"""

import re
from collections import Counter

import numpy as np

from annotaudit.schema.base import Estimate, estimate
from annotaudit.schema.recovery import RerunAdvice
from annotaudit.spelling import quoted
from annotaudit.stats import rules
from annotaudit.stats.intervals import wilson
from annotaudit.table import Answers, Scores, TaskTable

_MOST_READ = 500
_LONGEST_LEAD = 80
_USUAL_SHARE = 0.8
# An opening that fewer replies share may quote an item.
_FEWEST_ALIKE = 5


def stored_match(task: TaskTable, scores: Scores) -> Estimate:
    """How often the stored label has the highest score, alone or in a tie."""
    answers = _stored(task, scores)
    if answers is None:
        return estimate(None, "no stored labels")
    stored = answers.dense(task.n_items)[scores.rows]
    rows = np.flatnonzero(stored >= 0)
    matches = scores.values[rows, stored[rows]] == scores.values.max(axis=1)[rows]
    if scores.censored is not None:  # an upper bound is no answer
        matches &= ~scores.censored[rows, stored[rows]]
    return estimate(wilson(int(matches.sum()), len(rows)), "no scored item has a stored label")


def rerun_advice(task: TaskTable, scores: Scores, match: Estimate) -> RerunAdvice | None:
    """The first difference that shows: the reply's shape, then the prompt, then the model."""
    run, answers = scores.run, _stored(task, scores)
    is_rerun = run is not None and bool(run.prompt or run.from_requests)
    if not (run and answers and is_rerun) or match.value is None:
        return None
    if match.value >= rules.SAME_ANNOTATOR:
        return None
    lead = "" if run.samples else _usual_lead(answers, task.labels, run.label_words)
    if lead is None:
        advice = "The stored replies reason before their label, so rerun with --samples 1."
        return RerunAdvice(flags=("--samples", "1"), advice=advice)
    if lead and lead.strip() != (run.answer_prefix or "").strip():
        flags = ("--answer-prefix", lead)
        advice = f"The stored replies open alike, so rerun with `--answer-prefix {quoted(lead)}`."
        return RerunAdvice(flags=flags, advice=advice)
    if not run.from_requests:
        return RerunAdvice(
            flags=("--requests", "FILE"),
            advice="Rerun the messages that were really sent: the batch file with --requests, or "
            "every turn in a JSON list with --prompt.",
        )
    return RerunAdvice(
        flags=("--model", "MODEL"),
        advice="The messages are the same, so check --model, and pass the requests' other "
        "settings with --extra-body. Labels that were sampled at random never match in full.",
    )


def _stored(task: TaskTable, scores: Scores) -> Answers | None:
    own = (each for each in task.annotators if each.name == scores.annotator)
    return next(own, None) if scores.has_stored_labels else None


def _usual_lead(answers: Answers, labels: tuple[str, ...], words: tuple[str, ...]) -> str | None:
    """What most stored replies hold before their label. None when that differs between them."""
    if answers.raw is None:
        return ""
    rows = np.flatnonzero(answers.codes >= 0)
    rows = rows[:: len(rows) // _MOST_READ + 1]
    leads: Counter[str] = Counter()
    for raw, code in zip(answers.raw.gather(rows), answers.codes[rows].tolist(), strict=True):
        spellings = "|".join(map(re.escape, {labels[code], *words[code : code + 1]}))
        if found := re.search(rf"(?<!\w)({spellings})(?!\w)", raw or "", re.IGNORECASE):
            leads[raw[: found.start()].lstrip()] += 1
    if not leads:
        return ""
    lead, n = leads.most_common(1)[0]
    if n >= max(_USUAL_SHARE * leads.total(), _FEWEST_ALIKE) and len(lead) <= _LONGEST_LEAD:
        return lead
    return "" if 2 * leads[""] >= leads.total() else None
