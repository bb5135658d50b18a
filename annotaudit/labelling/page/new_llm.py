"""An LLM whose labels have joined the data since the sheet was drawn."""

from typing import NamedTuple

from annotaudit.errors import listed
from annotaudit.labelling.design import designs_near
from annotaudit.labelling.label_sources import label_sources
from annotaudit.schema.result import StoredResult
from annotaudit.table import Dataset


class NewLlm(NamedTuple):
    name: str
    baseline: str
    news: str


def new_llm(design_id: str, dataset: Dataset, result: StoredResult) -> NewLlm | None:
    """Of several, the last. None once it is judged against a baseline."""
    designs = (one for _, one in designs_near(dataset.paths, ()) if one.id == design_id)
    pools = {name: pool for one in designs for pool in one.pools for name in pool.tasks}
    for table, task in zip(dataset.tasks, result.tasks, strict=True):
        if (pool := pools.get(task.name)) is None or not pool.sources:
            continue
        now = list(label_sources(table, dataset.study))
        new = [name for name in now if name not in pool.sources]
        if not new or (dataset.study.baseline and task.train_on == new[-1]):
            continue
        # A vote cannot be a baseline, so its best member is.
        f1 = {one.name: one.macro_f1.value or 0 for one in task.annotators if one.macro_f1}
        old = [(name == pool.drawn_on, f1.get(name, 0), name) for name in now if name not in new]
        if not old:
            continue
        voters = {one.name for one in table.with_role("llm")} - {dataset.study.baseline or ""}
        use = "is not on its labels"
        if task.train_on == new[-1]:
            use = "is on its labels"
        elif new[-1] in voters and task.train_on not in now:
            use = f"pools its labels with those of {listed(sorted(voters - {new[-1]}))}"
        news = f"'{new[-1]}' is new since these items were drawn, and the verdict {use}."
        return NewLlm(new[-1], max(old)[-1], news)
    return None
