"""Each task's context: its evidence, its LLMs and their vote, and what --train-on names."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from importlib import import_module

import numpy as np

from annotaudit.candidates import FINAL, KINDS, VOTE, spoken
from annotaudit.checks.candidate import Candidate, Learnt
from annotaudit.checks.context import Context
from annotaudit.checks.reference.patterns import Patterns, find_patterns
from annotaudit.checks.versions.tuning import gather_untuned
from annotaudit.errors import AnnotauditError, did_you_mean, listed
from annotaudit.spelling import fold
from annotaudit.stats.arrays import Ints, generator
from annotaudit.stats.choices import effective_number
from annotaudit.study.judging import miss_rates
from annotaudit.study.study import train_on_by_task
from annotaudit.table import Dataset, TaskTable

_MOST_COMPARED = 5000


def make_contexts(dataset: Dataset) -> list[Context]:
    _check_limits(dataset)
    names, contexts = [task.name for task in dataset.tasks], []
    reasons = {FINAL: "There are no LLM labels: name them with --llm."}
    for task in dataset.tasks:
        context = make_context(task, dataset)
        if (name := context.wanted or "") in KINDS and name not in (FINAL, *context.candidates):
            made = with_candidate(context, name)
            context, reasons[name] = (context, made) if isinstance(made, str) else (made, "")
        judged = name if name in context.candidates else context.train_on
        contexts.append(replace(context, train_on=judged))
    for name in dict.fromkeys(one.wanted for one in contexts if one.wanted):
        asked = [one for one in contexts if one.wanted == name]
        if not any(one.train_on == name or one.judges_final for one in asked):
            raise _no_such_candidate(name, reasons.get(name), asked, names)
    return contexts


def make_context(task: TaskTable, dataset: Dataset) -> Context:
    """It judges the only LLM, or else the vote."""
    study, n_tasks = dataset.study, len(dataset.tasks)
    wanted = train_on_by_task(study, [one.name for one in dataset.tasks])[task.name]
    task, patterns, evidence = gather_untuned(task, study, n_tasks, wanted)
    llms = {name: Candidate(name, codes, is_llm=True) for name, codes in patterns.llm.items()}
    name, n_choices = next(iter(patterns.voters or llms), None), _n_choices(patterns, study.seed)
    context = Context(task, study, patterns, evidence, llms, name, n_tasks, name, n_choices, wanted)
    context = replace(context, n_tries=study.tries or _n_tries(context))
    voted = with_candidate(context, VOTE)
    return context if isinstance(voted, str) else replace(voted, train_on=VOTE, default=VOTE)


def with_candidate(context: Context, name: str) -> Context | str:
    """With one of `KINDS` among its candidates, or the reason why that cannot be made."""
    module = import_module(f"{__package__}.{name.replace('-', '_')}")
    make: Callable[[Context], Ints | Learnt | str] = module.make
    if isinstance(made := make(context), str):
        return made
    if not isinstance(made, Learnt):
        return replace(context, candidates=context.candidates | {name: Candidate(name, made)})
    # Items of one pattern can get different learnt labels, so the patterns are found again.
    trusts = context.study.trust_reference
    finer = find_patterns(context.task, trust_people=trusts, apart=made.labels)
    item = np.empty(len(finer.counts), np.intp)
    item[finer.of_item] = np.arange(len(finer.of_item))
    context = context.on(finer, context.patterns.of_item[item])
    candidate = Candidate(name, made.labels[item], learnt=made)
    return replace(context, candidates=context.candidates | {name: candidate})


def _check_limits(dataset: Dataset) -> None:
    labels = list(dict.fromkeys(label for task in dataset.tasks for label in task.labels))
    for name in miss_rates(dataset.study)[1]:
        if fold(name) not in map(fold, labels):
            raise AnnotauditError(
                f"--max-miss names '{name}', which is none of the labels {listed(labels, 8)}."
                f"{did_you_mean(name, labels)} If it is a class, list every class with --labels."
            )


def _n_choices(patterns: Patterns, seed: int) -> float:
    """How many independent LLMs the same checked items could have picked among."""
    rows = np.flatnonzero(patterns.reference >= 0)
    if len(patterns.llm) < 2 or not len(rows):
        return 1.0
    rows = rows[:: len(rows) // _MOST_COMPARED + 1]
    truth, counts = patterns.reference[rows], patterns.counts[rows]
    said = (codes[rows] for codes in patterns.llm.values())
    errors = [(one != truth) & (one >= 0) for one in said if counts @ (one >= 0) > counts.sum() / 2]
    return effective_number(errors, truth, counts, generator(seed, "choices"))


def _n_tries(context: Context) -> int:
    """Items that stand for themselves alone clear nothing, so they do not count."""
    past, weights, counts = context.task.past, context.evidence.weights, context.patterns.checked
    if past.since is None:
        return 1
    if weights is not None and (counts & (weights > 1)).any():
        counts = counts & (weights > 1)
    since = past.since[context.per_item(counts) & (past.since > 0)]
    return past.number + 1 - int(since.min(initial=past.number))


def _no_such_candidate(
    name: str, reason: str | None, contexts: Sequence[Context], tasks: Sequence[str]
) -> AnnotauditError:
    if reason:
        return AnnotauditError(f"--train-on {name} cannot be used here. {reason}")
    known = dict.fromkeys(one for context in contexts for one in context.candidates)
    choices = f"Choose one of {listed(known)}." if known else "Name the LLMs with --llm."
    choices += f" For TASK=NAME, the tasks are {listed(tasks)}." * ("=" in name)
    return AnnotauditError(
        f"--train-on names '{name}', which is no LLM in the data."
        f"{did_you_mean(name, [*known, *KINDS])} {choices}"
    )


def context_notes(contexts: Sequence[Context]) -> Iterator[str]:
    """What the evidence guessed, and who stands in for --train-on where it did not label."""
    yield from dict.fromkeys(note for context in contexts for note in context.evidence.notes)
    if (n_tries := max((context.n_tries for context in contexts), default=1)) > 1:
        yield f"The checked items have judged {n_tries} versions (--tries). A pass allows for that."
    tasks: dict[tuple[str, str], list[str]] = {}
    for context in contexts:
        wanted, name = context.wanted, context.train_on
        if wanted and name and wanted not in (name, VOTE, FINAL):
            stand_in = spoken(name) if context.is_derived(name) else f"'{name}'"
            tasks.setdefault((wanted, stand_in), []).append(context.task.name)
    for (wanted, stand_in), own in tasks.items():
        yield (
            f"--train-on names '{wanted}', which did not label {listed(own, 5)}. "
            f"There, {stand_in} takes its place."
        )
