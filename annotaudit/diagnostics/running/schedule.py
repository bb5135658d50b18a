"""Run the experiments on one task, and say beforehand what they will cost."""

import logging
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from annotaudit.checks.measures.measured import Measured
from annotaudit.checks.recovery.offsets import prior_for
from annotaudit.diagnostics.case import Audited, Case, Request, Skip
from annotaudit.diagnostics.experiments import anchors, order, pairs, probe, readout, wording
from annotaudit.diagnostics.figures import outcome
from annotaudit.diagnostics.model import Model
from annotaudit.diagnostics.remedies import remedies
from annotaudit.rerun.rescore import score_file_name
from annotaudit.schema.diagnosis import Diagnosis
from annotaudit.schema.result import Task
from annotaudit.scoring.messages import has_turns
from annotaudit.scoring.plan import Work
from annotaudit.scoring.scorer import Scorer

OWN_PROMPT = "your prompt"
_NO_SCORES = "It needs the model's scores: give --model and --prompt, or --scores."
_NO_MODEL = "It has to run this model: give --model and --prompt."
_log = logging.getLogger("annotaudit")


_WITH_MODEL = {
    "wording": wording,
    "order": order,
    "pairs": pairs,
    "anchors": anchors,
    "probe": probe,
}


def prompt_file_name(case: Case, n_tasks: int) -> str:
    stem = Path(score_file_name(case.task.name, n_tasks)).stem
    suffix = ".json" if case.setup and has_turns(case.setup.source) else ".txt"
    return stem.replace("scores", "suggested_prompt", 1) + suffix


def planned(model: Model, *, tell: bool = False) -> dict[str, list[Request]]:
    """What each experiment will ask for, after the audit's own rerun.

    `tell` names those that an option rules out. The report has every reason.
    """
    case = model.case
    plan = {OWN_PROMPT: [Request(case.own_setup(), case.rerun_rows)]}
    for name in filter(_WITH_MODEL.__contains__, case.experiments):
        try:
            plan[name] = _WITH_MODEL[name].requests(case, model)
        except Skip as reason:
            if tell and name != "pairs" and (case.has_requests or case.study.samples):
                _log.info(f"Skipping {name}. {reason}")
    return plan


def all_requests(model: Model) -> list[Request]:
    return [request for each in planned(model).values() for request in each]


def score_experiments(model: Model) -> None:
    while model.finds_a_limit(all_requests(model)):
        pass
    model.fetch(all_requests(model))
    # Only now is it known which wordings go on to the held-out half.
    model.fetch(all_requests(model))


def diagnosed(
    case: Case, model: Model | None, measured: Measured, task: Task, prompt_file: str | None
) -> Task:
    """The task with its `diagnoses` and `remedies`."""
    stored, every = case.task.scores, measured.context.task.scores
    rerun = next((own.annotator for own in every if all(own is not old for old in stored)), None)
    # Remedies are for the model that was rerun, or else the one that the verdict is about.
    everyone = sorted(
        (scores for scores in every if len(scores.rows)),
        key=lambda scores: (scores.annotator != rerun, scores.annotator != task.train_on),
    )
    if not everyone or case.n_labels < 2:
        reason = "The task has only one label." if everyone else _NO_SCORES
        skipped = partial(outcome, verdict="skipped", message=reason, annotator=task.train_on or "")
        return task.with_(diagnoses=tuple(skipped(name=name) for name in case.experiments))
    found: list[Diagnosis] = []
    for scores in everyone:
        own, name = model if scores.annotator == rerun else None, scores.annotator
        audited = Audited(
            **vars(scores),
            fallback=measured.fallback_label,
            prior=prior_for(case.task, case.study),
            recovery=next(each for each in task.recoveries if each.annotator == name),
        )
        found += [each for each in task.diagnoses if each.annotator == name]
        for experiment in (each for each in case.experiments if each != "separation"):
            result = _run(experiment, case, audited, own)
            if scores is everyone[0] or result.verdict != "skipped":
                found.append(result.model_copy(update={"name": experiment, "annotator": name}))
        if scores is everyone[0]:
            contest = None
            if own and "wording" in case.experiments:
                with suppress(Skip):
                    contest = wording.contest(case, own)
            verdict = next(each.verdict for each in task.annotators if each.name == name)
            best = remedies(case, audited, contest, found, verdict=verdict, prompt_file=prompt_file)
    return task.with_(diagnoses=tuple(found), remedies=tuple(best))


def _run(name: str, case: Case, audited: Audited, model: Model | None) -> Diagnosis:
    try:
        if name in ("readout", "pairs"):  # stored scores are enough
            return (readout if name == "readout" else pairs).diagnose(case, audited, model)
        if model is None:
            raise Skip(_NO_MODEL)
        return _WITH_MODEL[name].diagnose(case, model)
    except Skip as reason:
        return outcome(verdict="skipped", message=str(reason))


def announce(models: Sequence[Model], scorer: Scorer) -> int:
    """Log the cost. Returns the number of prompts to score beyond the audit's own."""
    n_new: Counter[str] = Counter()
    asked: set[str] = set()
    new: set[str] = set()
    work, n_labels = Work(), 0
    for model in models:
        for name, requests in planned(model, tell=model is models[0]).items():
            for request in requests:
                prompts = {k: p for k, p in model.unscored(request).items() if k not in new}
                asked.update(model.keys(request))
                new.update(prompts)
                n_new[name] += len(prompts)
                work.add(list(prompts.values()), model.scorers(request.setup.system))
                n_labels = max(n_labels, len(request.setup.words))
    if not new:
        _log.info(f"Cost: nothing to score. All {len(asked):,} prompts are already scored.")
        return 0
    cost = scorer.cost(work.n_requests, work.n_tokens, n_labels)
    lines = [f"Cost with {scorer.identity.model}: about {cost}."]
    width = max(map(len, n_new))
    lines += [f"  {name:<{width}}  {n:>7,}" for name, n in n_new.items() if n]
    if len(asked) > len(new):
        lines.append(f"{len(asked) - len(new):,} more are already scored.")
    _log.info("\n".join([*lines, "Spend less with --limit or --only."]))
    scorer.advise(work.n_unshared, 1 - len(new) / len(asked))
    return len(new) - n_new[OWN_PROMPT]
