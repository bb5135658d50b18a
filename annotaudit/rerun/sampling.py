"""Scores from whole replies, for a model that reasons first or gives no log-probabilities."""

import json
import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from annotaudit.phrases import count
from annotaudit.rerun.replies import Distribution, ReplyReader
from annotaudit.scoring.plan import score_key
from annotaudit.scoring.prompts import Prompt
from annotaudit.scoring.scorer import Batch, Scorer
from annotaudit.store.readouts import FAILED, Readouts
from annotaudit.store.replies import ReplyCache
from annotaudit.study import Study

_log = logging.getLogger("annotaudit")
# Spread over the labels, so that one which no reply gave still has a finite score.
_EXTRA_REPLIES = 0.5
_N_UNREAD_TO_WARN = 20


class SampledScorer(Scorer):
    def __init__(
        self, scorer: Scorer, replies: ReplyCache, study: Study, reader: ReplyReader | None = None
    ) -> None:
        self._scorer, self._replies, self._study, self._reader = scorer, replies, study, reader
        self.identity = replace(scorer.identity, reading=reader.settings if reader else None)
        self.window, self.context_limit = scorer.window, scorer.context_limit
        self._n_samples = scorer.identity.samples or 1
        # A reply does not depend on how many others there are, nor on how it is read.
        self._writer = replace(scorer.identity, samples=min(self._n_samples, 2))
        self._seen: Counter[str] = Counter()

    def for_task(self, task: str, labels: Sequence[str]) -> Scorer:
        reader = ReplyReader(self._study, task, labels)
        return SampledScorer(self._scorer, self._replies, self._study, reader)

    def count_tokens(self, texts: Sequence[str]) -> list[int]:
        return self._scorer.count_tokens(texts)

    def cost(self, n_prompts: int, n_tokens: int, n_labels: int) -> str:
        return self._scorer.cost(n_prompts, n_tokens, n_labels)

    def advise(self, n_tokens: int, stored_rate: float) -> None:
        self._scorer.advise(n_tokens, stored_rate)

    def note_answered(self, prompt: Prompt) -> None:
        self._scorer.note_answered(prompt)

    def n_requests(self, prompt: Prompt) -> int:
        return sum(not self._replies.has(key) for key in self._keys(prompt))

    def stream(
        self, prompts: Sequence[Prompt], words: Sequence[str], *, hidden: bool = False
    ) -> Iterator[Batch]:
        keys = [self._keys(prompt) for prompt in prompts]
        missing = [
            (at, key) for at, own in enumerate(keys) for key in own if not self._replies.has(key)
        ]
        n_missing = Counter(at for at, _ in missing)
        for at in (at for at in range(len(prompts)) if not n_missing[at]):
            readouts = self._readouts(keys[at], words)
            if readouts.values.any():
                self.note_answered(prompts[at])
            yield [at], readouts
        # Seeds differ between items too, or all would share one run of random numbers.
        asks = [
            (prompts[at], int(key[:8], 16) >> 1 if self._n_samples > 1 else None)
            for at, key in missing
        ]
        for written in self._scorer.write(asks) if asks else ():
            self._replies.save([(missing[n][1], reply) for n, reply in written if reply])
            for at in (missing[number][0] for number, _ in written):
                n_missing[at] -= 1
                if not n_missing[at]:
                    yield [at], self._readouts(keys[at], words)
        for note in self._notes():
            _log.info(note)

    def _keys(self, prompt: Prompt) -> list[str]:
        return [score_key(self._writer, [str(k)], prompt) for k in range(self._n_samples)]

    def _readouts(self, keys: list[str], words: Sequence[str]) -> Readouts:
        assert self._reader
        replies = [reply for key in keys if (reply := self._replies.load(key))]
        n_failed = len(keys) - len(replies)
        readings = [self._reader.read(reply, words) for reply in replies]
        for reply, (label, scores) in zip(replies, readings, strict=True):
            outcome = "unread" if label < 0 else "tokens" if scores else "shares"
            self._seen["cut off" if reply.cut_off else outcome if reply.text else "blank"] += 1
            if (
                self._seen.total()
                == _N_UNREAD_TO_WARN
                == self._seen["unread"] + self._seen["cut off"]
            ):
                _log.info(
                    f"None of the first {_N_UNREAD_TO_WARN} replies gave a label. Stop with Ctrl-C "
                    "to set --max-tokens, --answer-field or --answer-pattern; replies are kept."
                )
        values, censored = combined(readings, len(words))
        texts = [self._reader.raw(reply) for reply in replies]
        if n_failed:
            texts = [*filter(None, texts), *[FAILED] * n_failed]
        raw = texts[0] if len(texts) == 1 else json.dumps(texts, ensure_ascii=False)
        return Readouts(
            np.tile(values, (1, 3, 1)),
            np.array([any(reply.shortened for reply in replies)]),
            censored[None],
            raw=None if texts[0] is None else np.array([raw], object),
        )

    def _notes(self) -> Iterator[str]:
        seen, of = self._seen, f"of {count(self._seen.total(), 'reply', 'replies')}"
        if seen["cut off"]:
            yield (
                f"{seen['cut off']:,} {of} were cut off, and give no label. Raise --max-tokens, "
                f"which is {self.identity.max_tokens:,}."
            )
        if seen["unread"]:
            yield (
                f"{seen['unread']:,} {of} could not be read as a label. --answer-field, "
                "--answer-pattern or --alias would read them again at no cost."
            )
        if seen["shares"] and self._n_samples == 1:
            yield (
                f"{seen['shares']:,} {of} have no log-probabilities for their label, and one reply "
                "cannot rank items. For recovery, use --samples 5."
            )
        seen.clear()


def combined(readings: Sequence[tuple[int, Distribution | None]], n_labels: int) -> Distribution:
    """The mean over an item's replies. One with no label adds no probability to any."""
    answered = [(label, scores) for label, scores in readings if label >= 0]
    if not answered:  # all that is known is that no probability is above 1
        return np.zeros(n_labels), np.ones(n_labels, bool)
    known, bounds = np.zeros(n_labels), np.zeros(n_labels)
    for label, scores in answered:
        if scores is None:
            known[label] += 1
        else:
            known += np.exp(scores[0]) * ~scores[1]
            bounds += np.exp(scores[0]) * scores[1]
    if all(scores is None for _, scores in answered):
        known = (known + _EXTRA_REPLIES / n_labels) / (1 + _EXTRA_REPLIES / len(answered))
    shares = np.maximum(np.where(known > 0, known, bounds), np.finfo(float).tiny) / len(readings)
    return np.minimum(np.log(shares), 0), known == 0
