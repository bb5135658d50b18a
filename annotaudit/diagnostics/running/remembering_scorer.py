"""A scorer that saves what it scores, and scores nothing twice."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from annotaudit.scoring.plan import score_key
from annotaudit.scoring.prompts import Prompt
from annotaudit.scoring.run import check_finite
from annotaudit.scoring.scorer import Batch, Scorer
from annotaudit.store.cache import ScoreCache
from annotaudit.store.journal import open_journal

FILE_NAME = "diagnosis_scores.sqlite"


class RememberingScorer(Scorer):
    def __init__(self, scorer: Scorer, saved: ScoreCache) -> None:
        self._scorer, self.saved = scorer, saved
        self.identity, self.window = scorer.identity, scorer.window
        self.has_hidden_states, self.context_limit = scorer.has_hidden_states, scorer.context_limit
        self.wants_hidden: set[str] = set()
        """Keys whose hidden states are kept whenever they are scored, to spare a second pass."""

    def keys(self, prompts: Sequence[Prompt], words: Sequence[str]) -> list[str]:
        return [score_key(self.identity, words, prompt) for prompt in prompts]

    def for_task(self, task: str, labels: Sequence[str]) -> "RememberingScorer":
        own = self._scorer.for_task(task, labels)
        return self if own is self._scorer else RememberingScorer(own, self.saved)

    def note_answered(self, prompt: Prompt) -> None:
        self._scorer.note_answered(prompt)

    def n_requests(self, prompt: Prompt) -> int:
        return self._scorer.n_requests(prompt)

    def count_tokens(self, texts: Sequence[str]) -> list[int]:
        return self._scorer.count_tokens(texts)

    def cost(self, n_prompts: int, n_tokens: int, n_labels: int) -> str:
        return self._scorer.cost(n_prompts, n_tokens, n_labels)

    def stream(
        self, prompts: Sequence[Prompt], words: Sequence[str], *, hidden: bool = False
    ) -> Iterator[Batch]:
        keys = self.keys(prompts, words)
        is_saved = [self.saved.has(key, hidden=hidden) for key in keys]
        if old := [at for at, saved in enumerate(is_saved) if saved]:
            yield old, self.saved.load([keys[at] for at in old], hidden=hidden)
        wanted = [hidden or key in self.wants_hidden for key in keys]
        for with_hidden in (True, False):
            new = [at for at, own in enumerate(wanted) if own == with_hidden and not is_saved[at]]
            asked = [prompts[at] for at in new]
            batches = self._scorer.stream(asked, words, hidden=with_hidden) if new else iter(())
            for positions, readouts in batches:
                check_finite(readouts, self)
                done = [new[position] for position in positions]
                self.saved.save([keys[at] for at in done], readouts)
                yield done, self.saved.load([keys[at] for at in done], hidden=hidden)


def take_score_file(path: Path, keys: Sequence[str], saved: ScoreCache) -> None:
    """Save those of a task's keys that a score file of ours, or its unfinished run, has."""
    with open_journal(path, dry_run=True) as journal:
        if found := list(filter(journal.has, keys)):
            saved.save(found, journal.load(found))


@contextmanager
def open_saved(folder: Path | None, *, read_only: bool = False) -> Iterator[ScoreCache]:
    """The scores in `folder`. Without one, or when `read_only`, new ones are not kept."""
    path = folder and folder / FILE_NAME
    with ScoreCache.opened(path, path, dry_run=read_only) as saved:
        yield saved
