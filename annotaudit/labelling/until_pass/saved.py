"""What the rounds leave beside their sheets: the targets, and a check with all that it fixed."""

import base64
import zlib
from collections.abc import Sequence

import numpy as np

from annotaudit.candidates import FINAL
from annotaudit.labelling.design import DRAWN, fixed_labels, saved_items, states_in
from annotaudit.schema.design import Design, Fixed, Pool, Stratum
from annotaudit.stats.arrays import Ints
from annotaudit.study import Study
from annotaudit.table import Check, TaskTable, key_order


def check_pool(task: TaskTable, check: Check) -> Pool:
    rows, by_rank = key_order(task), np.argsort(check.ranks)
    sizes, n_drawn = (np.bincount(check.bands + 1, one) for one in (None, check.drawn))
    codes = np.concatenate([check.labels[by_rank], check.said[by_rank]]).astype("<i2")
    return Pool(
        tasks=(task.name,),
        strata=tuple(
            Stratum(
                name=f"band {at}" if at else "labelled",
                n_items=n,
                n_labelled=0 if at else n,
                n_drawn=round(n_drawn[at]),
            )
            for at, n in enumerate(sizes)
        ),
        **saved_items(task, (3 * check.ranks + DRAWN * check.drawn)[rows]),
        fixed=Fixed(
            level=check.level,
            names=task.labels,
            labels=base64.b64encode(zlib.compress(codes.tobytes())).decode(),
        ),
    )


def last_check(designs: Sequence[Design], task: TaskTable) -> Check | None:
    """`designs` are in the order of their rounds."""
    pools = (pool for one in reversed(designs) for pool in one.pools if task.name in pool.tasks)
    pool = next((pool for pool in pools if pool.fixed), None)
    if not (pool and pool.fixed) or (states := states_in(pool, task)) is None:
        return None
    ranks, sizes = np.maximum(states // 3, -1), [stratum.n_items for stratum in pool.strata]
    now = [task.labels.index(name) if name in task.labels else -1 for name in pool.fixed.names]

    def by_item(by_rank: Ints) -> Ints:
        return np.r_[by_rank, -1][ranks]

    labels, said = (
        by_item(np.r_[now, -1][codes]) for codes in fixed_labels(pool.fixed, sum(sizes))
    )
    bands = by_item(np.repeat(np.arange(len(sizes)) - 1, sizes))
    return Check(labels, said, ranks, bands, states % 3 == DRAWN, pool.fixed.level)


def with_goal(study: Study, design: Design) -> tuple[Study, list[str]]:
    """So that any command on these files is about the dataset that the rounds made."""
    assert design.goal is not None
    saved = design.goal.model_dump(include={"max_miss", "min_precision", "min_accuracy"})
    taken = {
        key: value
        for key, value in {"train_on": FINAL, **saved}.items()
        if key not in study.model_fields_set and value != getattr(study, key)
    }
    flags = (
        f"--{key.replace('_', '-')} {one}"
        for key, value in taken.items()
        for one in (value if isinstance(value, tuple) else [value])
    )
    note = f"The sheets are from --until-pass, so this run takes {' '.join(flags)} from them."
    return study.model_copy(update=taken), [note] * bool(taken)
