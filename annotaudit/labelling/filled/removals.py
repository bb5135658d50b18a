"""Rows that left the data after a draw. If it is for what people found, the rest mislead."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from annotaudit.errors import AnnotauditError
from annotaudit.labelling.design import ADDED, DRAWN, states_in
from annotaudit.labelling.filled.annotators import is_unlabellable
from annotaudit.labelling.filled.cells import Cell
from annotaudit.labelling.filled.designs import Designs
from annotaudit.phrases import count
from annotaudit.schema.design import Pool
from annotaudit.stats.arrays import Ints
from annotaudit.stats.significance import binomial_tail
from annotaudit.table import Dataset

_LEVEL = 0.001
# People do drop an odd row that they met on the sheet.
_FEWEST = 5


def refuse_thinned_samples(dataset: Dataset, designs: Designs, lost: Sequence[Cell]) -> None:
    """`lost` are the sheets' answers for rows that the data lacks."""
    gone = {(cell.design_id, cell.task, cell.line): cell.file for cell in lost}
    kept = {(c.design_id, c.task, c.line) for c in lost if not is_unlabellable(c.raw)}
    n_labelled = Counter(key[:2] for key in kept)
    for task in dataset.tasks:
        for name, (_, design) in designs.items():
            pools = (pool for pool in design.pools if task.name in pool.tasks)
            if (n := n_labelled[name, task.name]) < _FEWEST or (pool := next(pools, None)) is None:
                continue
            states = states_in(pool, task)
            if states is not None and _is_no_chance(pool, states[states != ADDED], n):
                sheet = next(file for key, file in gone.items() if key[0] == name)
                raise AnnotauditError(
                    f"The data has lost {count(n, 'row')} that people labelled in {sheet}, far "
                    "more than of the other rows, so the rest of that sample cannot stand for "
                    "those. Put them back, since `export` corrects them, or leave the sheet out."
                )


def _is_no_chance(pool: Pool, states: Ints, n_labelled: int) -> bool:
    """Over all the strata, or in any one."""
    sizes, drawn = np.array([(one.n_items, one.n_drawn) for one in pool.strata]).T
    strata = states // 3
    strata = np.searchsorted(sizes.cumsum(), strata, side="right") if pool.fixed else strata
    n_gone = sizes - np.bincount(strata, minlength=len(sizes))
    n_drawn = drawn - np.bincount(strata[states % 3 == DRAWN], minlength=len(sizes))
    # The others had no label, or were unlabellable, and tell nothing of the errors.
    n_drawn = n_drawn * min(n_labelled / max(n_drawn.sum(), 1), 1)
    shares = drawn / sizes.clip(1)
    tests = [*zip(n_drawn, n_gone, shares, strict=True)]
    tests.append((n_drawn.sum(), n_gone.sum(), shares @ n_gone / max(n_gone.sum(), 1)))
    return any(
        0 < p < 1 and binomial_tail(hits, n, p) < _LEVEL / len(tests) for hits, n, p in tests
    )
