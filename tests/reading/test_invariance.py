"""Row order, column order, file format and layout never change a result."""

import gzip

import numpy as np
import polars as pl
import pytest

import annotaudit

LLMS, HUMANS = ["gpt", "claude"], ["r1", "r2"]


def simulated(seed):
    draw = np.random.default_rng(seed)
    n, labels = 90, np.array(["None", "কটু", "01"])
    truth = draw.choice(3, n, p=[0.5, 0.3, 0.2])
    columns = {
        "id": [f"{i:03}" for i in range(n)],
        "text": [f'Said "{i}", twice' for i in range(n)],
    }
    columns |= {
        "task": draw.choice(["x", "y"], n).tolist(),
        "site": draw.choice(["p", "q"], n).tolist(),
    }
    for name in LLMS + HUMANS:
        cells = labels[np.where(draw.random(n) < (0.4 if name in LLMS else 0.1), 0, truth)].tolist()
        for at in np.flatnonzero(draw.random(n) < 0.15):
            cells[at] = draw.choice(["I cannot help.", None]) if name in LLMS else None
        columns[name] = cells
    frame = pl.DataFrame(columns)
    return frame.filter(pl.any_horizontal(pl.col(LLMS + HUMANS).is_not_null()))


def forms(wide, seed, folder):
    """The same data, each time with the options that its form needs."""
    shuffled = wide.sample(fraction=1, shuffle=True, seed=seed).select(reversed(wide.columns))
    yield shuffled, {}
    yield shuffled.to_pandas(), {}
    for writer in ("write_csv", "write_ndjson", "write_json", "write_parquet", "write_excel"):
        getattr(shuffled, writer)(folder / f"{writer}.xlsx")
        yield folder / f"{writer}.xlsx", {}
    (folder / "a.gz").write_bytes(gzip.compress(wide.write_csv(separator="\t").encode("utf-16")))
    yield folder / "a.gz", {}
    yield [shuffled.drop(LLMS), wide.select("id", "task", *LLMS)], {}
    yield [shuffled[:40], shuffled[30:]], {}
    long = shuffled.unpivot(LLMS + HUMANS, index=["id", "text", "task", "site"])
    options = {"annotator": "variable", "label": "value"}
    yield long.drop_nulls("value").sample(fraction=1, shuffle=True, seed=seed), options


@pytest.mark.parametrize("seed", [0, 1])
@pytest.mark.slow
def test_every_form_of_the_same_data_gives_the_same_result(seed, tmp_path):
    def result(data, options):
        audit = annotaudit.audit(data, llm=LLMS, human=HUMANS, task="task", by="site", **options)
        return audit.to_dict() | {"provenance": None}

    wide = simulated(seed)
    expected = result(wide, {})
    assert len(expected["tasks"]) == 2
    for data, options in forms(wide, seed, tmp_path):
        assert result(data, options) == expected
