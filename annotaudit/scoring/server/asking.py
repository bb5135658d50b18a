"""Ask for many items, so that no one of them stops the run, and a run of no use stops early."""

import logging
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from multiprocessing.pool import ThreadPool
from typing import TypeVar

from annotaudit.errors import AnnotauditError
from annotaudit.scoring.conversation import Conversation, conversation
from annotaudit.scoring.prompts import Prompt
from annotaudit.scoring.scorer import Ask
from annotaudit.scoring.server.api import TooLongError
from annotaudit.scoring.server.client import ItemError
from annotaudit.study.model import ModelOptions

_Found = TypeVar("_Found")
Way = Callable[[int | None, Conversation], _Found]
"""From a seed and what is asked, to the answer."""
Outcome = tuple[int, _Found | ItemError, bool]
"""The position among the asks, what came of it, and whether its item had to be shortened."""
_Refused = tuple[int, ItemError, bool]

_MOST_IN_VAIN = 10
_MOST_CAUSES_TOLD = 3
_SHORTEST_ITEM = 20
_GOLDEN = 0.382


class Asker:
    """After some requests in vain, a prompt that was once answered shows where the fault lies."""

    def __init__(self, options: ModelOptions, n_threads: int) -> None:
        self.answered: Prompt | None = None
        self._options, self._n_threads = options, n_threads
        self._lock, self._n_in_vain = threading.Lock(), 0
        self._told: set[str] = set()

    def outcomes(
        self, way: Way[_Found], asks: Sequence[Ask], is_ready: Callable[[], bool]
    ) -> Iterator[Outcome[_Found]]:
        # A refusal is final only from a server that answers others.
        held: list[_Refused] = []
        with closing(self._attempts(way, asks, is_ready)) as attempts:
            for number, (found, shortened) in attempts:
                if isinstance(found, ItemError):
                    held.append((number, found, shortened))
                else:
                    yield number, found, shortened
                    yield from self._released(held)
        if held and self.answered is None:
            raise _stop(held[-1][1])
        yield from self._released(held)

    def _released(self, held: list[_Refused]) -> list[_Refused]:
        released, held[:] = held[:], []
        for _, error, _ in released:
            if error.cause not in self._told and len(self._told) < _MOST_CAUSES_TOLD:
                self._told.add(error.cause)
                logging.getLogger("annotaudit").info(f"{error.cause} The run goes on without it.")
        return released

    def _attempts(
        self, way: Way[_Found], asks: Sequence[Ask], is_ready: Callable[[], bool]
    ) -> Generator[tuple[int, tuple[_Found | ItemError, bool]], None, None]:
        """One request at a time until the server is known, so that one of no use costs little."""

        def attempt(number: int) -> tuple[_Found | ItemError, bool]:
            prompt, seed = asks[number]
            found, shortened = self._fitted(way, prompt, seed)
            with self._lock:
                if isinstance(found, ItemError):
                    self._count_in_vain(found, way)
                else:
                    self.answered, self._n_in_vain = prompt, 0
            return found, shortened

        # Longest first, since a test for silent cutting then holds for all that follow.
        order = sorted(range(len(asks)), key=lambda number: -len(asks[number][0].text))
        left = deque(order)
        while left and not is_ready():
            yield left[0], attempt(left.popleft())
            left.rotate(int(len(left) * _GOLDEN))  # neighbours are refused alike
        rest = set(left)
        yield from _as_finished(attempt, [n for n in order if n in rest], self._n_threads)

    def _count_in_vain(self, error: ItemError, way: Way[_Found]) -> None:
        self._n_in_vain += error.n_requests
        if self._n_in_vain >= _MOST_IN_VAIN:
            known, self.answered = self.answered, None
            if known is None or isinstance(self._fitted(way, known, None)[0], ItemError):
                raise _stop(error)
            self.answered, self._n_in_vain = known, 0

    def _fitted(
        self, way: Way[_Found], prompt: Prompt, seed: int | None
    ) -> tuple[_Found | ItemError, bool]:
        shortened = False
        while True:
            try:
                return way(seed, conversation(prompt, self._options)), shortened
            except ItemError as error:
                return error, shortened
            except TooLongError as error:
                if prompt.longest_value >= _SHORTEST_ITEM:
                    prompt, shortened = prompt.shortened(prompt.longest_value * 2 // 3), True
                elif prompt.as_sent:  # it has turns of its own, which no other item need share
                    return ItemError(str(error), ""), shortened
                else:
                    raise


def _as_finished(
    work: Callable[[int], _Found], numbers: Sequence[int], n_threads: int
) -> Iterator[tuple[int, _Found]]:
    """After a failure nothing new starts, and what was under way is yielded before it is raised."""
    failures: list[Exception] = []

    def attempt(number: int) -> tuple[int, _Found] | None:
        try:
            return None if failures else (number, work(number))
        except Exception as error:
            failures.append(error)
            return None

    # Unlike an executor's threads, Ctrl-C does not have to wait for these.
    with ThreadPool(n_threads) as pool:
        yield from filter(None, pool.imap_unordered(attempt, numbers))
    if failures:
        raise failures[0]


def _stop(error: ItemError) -> AnnotauditError:
    return AnnotauditError(f"{error.cause} No item gets an answer. {error.advice}".rstrip())
