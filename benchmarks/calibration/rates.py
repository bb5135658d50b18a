"""Run a scenario many times through `audit`, and count what comes out."""

import zlib
from collections import defaultdict
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest import mock

import numpy as np

from annotaudit import audit
from tests import simulation as sim


def generator(name, n, run):
    return np.random.default_rng([zlib.crc32(name.encode()), n, run])


def rates(name, scenario, n, n_runs, *, coverage=False):
    """The share of runs with each outcome, and in which each interval held the true figure."""
    seen = defaultdict(list)
    for run in range(n_runs):
        corpus = scenario(generator(name, n, run), n)
        result = corpus.audit(run)
        (task,) = result.tasks
        for verdict in ("fail", "warn", "pass"):
            seen[verdict].append(result.verdict == verdict)
        own = {finding.id for finding in result.findings if finding.annotator == task.train_on}
        seen["collapse"].append("fallback-collapse" in own)
        seen["recovered"].append(any(r.verdict == "recovered" for r in task.recoveries))
        if coverage:
            found = _estimates(task)
            for measure, truth in corpus.true_figures().items():
                if found[measure].value is not None:
                    seen[measure].append(_covers(found[measure], truth))
    return {outcome: float(np.mean(values)) for outcome, values in seen.items()}


def sample_rates(name, scenario, n_runs):
    """The same for the scenarios in `samples`, whose intervals are for the covered rows."""
    seen = defaultdict(list)
    for run in range(n_runs):
        with TemporaryDirectory() as folder, _no_repair():
            found = scenario(generator(name, 0, run), Path(folder))
        (task,) = found.result.tasks
        for verdict in ("fail", "pass"):
            seen[verdict].append(task.verdict == verdict)
        is_doubted = task.reference.sampling == "non-random" or task.reference.n_uncovered > 0
        seen["doubted"].append(is_doubted)
        if found.covered.height:
            miss_rate = _estimates(task)["miss rate"]
            seen["miss rate"].append(
                miss_rate.value is not None and _covers(miss_rate, found.miss_rate)
            )
    return {outcome: float(np.mean(values)) for outcome, values in seen.items()}


def version_outcomes(name, scenario, run):
    """Those that happened in one run of a scenario in `versions`."""
    no_pictures = mock.patch("annotaudit.report.png.has_fonts", return_value=False)
    with TemporaryDirectory() as folder, _no_repair(), no_pictures:
        seen = scenario(generator(name, 0, run), Path(folder))
    return {outcome for outcome, happened in seen.items() if happened}


def _no_repair():
    """Trying a repair would take most of the time, and changes no verdict."""
    return mock.patch("annotaudit.checks.repair.advice._QUICK_CELLS", 0)


def agreement_coverage(name, scenario, n_items, n_runs):
    """How often the intervals among LLMs hold the kappa of a million items."""
    truth = scenario(generator(name, 0, 0), 0, size=1_000_000).true_fleiss_kappa()
    seen = defaultdict(list)
    for run in range(n_runs):
        corpus = scenario(generator(name, n_items, run), 0, size=n_items)
        data = sim.frame(corpus.llms)
        found = audit(data, llm="llm_*", labels=corpus.names, seed=run).tasks[0].agreement.llm
        if found.fleiss_kappa.value is not None:
            seen["kappa"].append(_covers(found.fleiss_kappa, truth))
            seen["alpha"].append(_covers(found.krippendorff_alpha, truth))
    return {outcome: float(np.mean(values)) for outcome, values in seen.items()}


def _covers(estimate, truth):
    return estimate.low - 1e-9 <= truth <= estimate.high + 1e-9


def _estimates(task):
    model = next(annotator for annotator in task.annotators if annotator.name == task.train_on)
    return {
        "miss rate": model.classes[-1].miss_rate,
        "precision": model.classes[-1].precision,
        "prevalence": task.classes[-1].prevalence,
        "accuracy": model.accuracy,
        "macro-F1": model.macro_f1,
        "Cohen's kappa": model.cohen_kappa,
    }
