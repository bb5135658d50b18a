"""Work on the parts of a column at once. polars and numpy let other threads run."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import numpy as np

_Found = TypeVar("_Found")
# Each holds a part.
_N_THREADS = min(os.cpu_count() or 1, 4)


def on_every_core(work: Callable[[Any], _Found], parts: Sequence[Any]) -> list[_Found]:
    if len(parts) < 2:
        return [*map(work, parts)]
    pool = ThreadPoolExecutor(_N_THREADS)
    try:
        # Far apart, so that the threads read different files.
        order = np.argsort(np.arange(len(parts)) % -(-len(parts) // _N_THREADS), kind="stable")
        begun = {at: pool.submit(work, parts[at]) for at in order.tolist()}
        return [begun[at].result() for at in range(len(parts))]
    finally:
        pool.shutdown(cancel_futures=True)
