"""Give each item its key, and find the prompts that have no score yet."""

import hashlib
import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, astuple, dataclass, field
from functools import lru_cache

import polars as pl

from annotaudit.errors import AnnotauditError, listed
from annotaudit.scoring.prompts import Prompt, PromptSource, common_length
from annotaudit.scoring.scorer import Identity, Scorer
from annotaudit.store.journal import Journal
from annotaudit.store.layout import Record
from annotaudit.table import ITEM
from annotaudit.version import __version__

_ROWS = 512
_N_FIRST_SETTINGS = 7


@dataclass(frozen=True)
class Job:
    """Some items of one task. A task's items may come in any number of jobs."""

    task: str
    """The task's name in the file, or '' for a file with no task column."""
    items: pl.DataFrame
    template: PromptSource
    labels: tuple[str, ...]
    words: tuple[str, ...]
    task_in_prompt: str = ""
    optional: bool = False
    """The items are not run, but scores that they already have are kept."""

    def columns(self) -> list[str]:
        return self.template.columns_used(name for name in self.items.columns if name != ITEM)

    def render(self, values: Mapping[str, str]) -> Prompt:
        return self.template.render(values, labels=self.words, task=self.task_in_prompt)


@dataclass
class Work:
    """What prompts with no score still take."""

    n_requests: int = 0
    n_tokens: int = 0
    n_unshared: int = 0
    """The tokens that follow the prompts' common start."""

    def add(self, prompts: Sequence[Prompt], scorer: Scorer) -> None:
        if not (texts := [prompt.text for prompt in prompts]):
            return
        n_shared, *lengths = scorer.count_tokens([texts[0][: common_length(texts)], *texts])
        for n, length in zip(map(scorer.n_requests, prompts), lengths, strict=True):
            self.n_requests += n
            self.n_tokens += n * length
            self.n_unshared += n * (length - n_shared)


@dataclass
class Plan:
    jobs: dict[str, Job] = field(default_factory=dict)
    scorers: dict[str, Scorer] = field(default_factory=dict)
    records: dict[str, Record] = field(default_factory=dict)
    n_rows: int = 0
    n_repeated: int = 0
    n_reused: int = 0
    n_prompts: int = 0
    work: Work = field(default_factory=Work)
    answered: Prompt | None = None
    """One that an earlier run got an answer to."""


def make_plan(jobs: Iterable[Job], scorer: Scorer, journal: Journal, readout: str) -> Plan:
    plan = Plan()
    has_earlier = journal.n_saved() > 0
    for job in jobs:
        if job.optional and not has_earlier:
            continue
        if job.task not in plan.jobs:
            own = plan.scorers[job.task] = scorer.for_task(job.task_in_prompt, job.labels)
            _check_words(job.words, own, readout)
            plan.jobs[job.task] = job
            plan.records[job.task] = _record(job, own.identity, readout)
        columns, own = job.columns(), plan.scorers[job.task]
        for items in job.items.iter_slices(_ROWS):
            prompts = _list_rows(job, items, columns, own.identity, journal, plan)
            plan.n_prompts += len(prompts)
            plan.work.add(prompts, own)
    if not plan.n_rows:
        raise AnnotauditError("The data has no items to score. Check the file.")
    if plan.answered:
        scorer.note_answered(plan.answered)
    return plan


def score_key(identity: Identity, words: Sequence[str], prompt: Prompt) -> str:
    """A digest of everything that a score depends on."""
    content = _settings(identity, tuple(words)) + prompt.content
    return hashlib.blake2b(content, digest_size=10).hexdigest()


@lru_cache(maxsize=16)
def _settings(identity: Identity, words: tuple[str, ...]) -> bytes:
    fields = astuple(identity)
    # A run that uses none of the later settings keeps the keys that the first release gave it.
    kept = fields if any(fields[_N_FIRST_SETTINGS:]) else fields[:_N_FIRST_SETTINGS]
    return json.dumps([kept, words]).encode()


def _check_words(words: Sequence[str], scorer: Scorer, readout: str) -> None:
    tokens = scorer.first_tokens(words) or []
    alike = [word for word, token in zip(words, tokens, strict=False) if tokens.count(token) > 1]
    if alike and readout == "first":
        raise AnnotauditError(
            f"The labels {listed(alike)} share their first token, so --readout first cannot tell "
            "them apart. Use --readout sum, or other words with --label-word."
        )


def _list_rows(
    job: Job,
    items: pl.DataFrame,
    columns: list[str],
    identity: Identity,
    journal: Journal,
    plan: Plan,
) -> list[Prompt]:
    """Returns the prompts that are new."""
    cells = zip(*(items[name].cast(pl.String) for name in (ITEM, *columns)), strict=True)
    prompts = []
    for item, *row in cells:
        values = dict(zip(columns, row, strict=True))
        prompt = job.render(values)
        key = score_key(identity, job.words, prompt)
        saved = journal.has(key)
        if saved and plan.answered is None and journal.has_answer(key):
            plan.answered = prompt
        if job.optional and not saved:
            continue
        earlier = journal.add_row(job.task, item, key)
        if earlier == key:
            plan.n_repeated += 1
            continue
        if earlier:
            raise AnnotauditError(
                f"The id {listed([item])} belongs to two rows with different text. "
                "Give each item its own id, or name the task column with --task."
            )
        plan.n_rows += 1
        plan.n_reused += saved
        if not saved and journal.add_pending(job.task, key, values):
            prompts.append(prompt)
    return prompts


def _record(job: Job, identity: Identity, readout: str) -> Record:
    return Record(
        **asdict(identity),  # a record has no field for what is not to be written down
        annotaudit=__version__,
        prompt=job.template.source,
        labels=job.labels,
        label_words=job.words,
        readout=readout,
        from_requests=not job.template.source or None,
    )
