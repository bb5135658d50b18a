"""Time whole commands, start-up included. Prints Markdown tables: python -m benchmarks.speed"""

import argparse
import compileall
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import NamedTuple

from benchmarks.speed.shapes import (
    AWKWARD,
    FORMATS,
    ROLES,
    one_word,
    prose,
    wide,
    with_texts,
    write_corpus,
    write_csv,
    write_shard,
)

HERE = Path(__file__).parents[2]
PEER = Path(__file__).with_name("peer.py")
N_PEER_DRAWS = 5


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float
    output: str

    def __str__(self):
        return f"{self.seconds:.2f} s | {self.cpu_seconds:.2f} s | {self.megabytes:,.0f} MB"


def cost(*arguments, repeats=3, checkout=None):
    """The fastest of a few runs, each in a process of its own."""
    runs = []
    for _ in range(repeats):
        with tempfile.TemporaryFile("w+") as output:
            start = time.perf_counter()
            command = [sys.executable, *map(str, arguments)]
            process = subprocess.Popen(command, stdout=output, stderr=output, cwd=checkout)
            _, status, usage = os.wait4(process.pid, 0)
            seconds = time.perf_counter() - start
            output.seek(0)
            if status:
                sys.exit(output.read())
            cpu_seconds = usage.ru_utime + usage.ru_stime
            runs.append(Cost(seconds, cpu_seconds, usage.ru_maxrss / 1024, output.read()))
    return min(runs)


def elsewhere(write, *arguments):
    """In another process, since a child's peak memory starts from its parent's."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(write, *arguments).result()


def audit_command(shape, n, path):
    return ["-m", "annotaudit", "audit", path, *elsewhere(write_csv, shape, n, path)]


def audit_cost(shape, n, folder, repeats=3):
    runs = [(audit_command(shape, n, folder / "data.csv"), HERE)]
    return in_turns(runs, folder / "out", repeats)[0][0]


def fresh(folder, *arguments):
    """With no earlier report, whose history would be read."""
    shutil.rmtree(folder / "out", ignore_errors=True)
    return cost(*arguments, repeats=1)


def in_turns(runs, out, n_rounds):
    """The least and the median of each cost, for each (command, checkout), under the same load."""
    costs = [[] for _ in runs]
    for _ in range(n_rounds):
        for own, (command, checkout) in zip(costs, runs, strict=True):
            shutil.rmtree(out, ignore_errors=True)
            own.append(cost(*command, "-o", out, repeats=1, checkout=checkout)[:3])
    return [
        [Cost(*map(pick, zip(*own, strict=True)), "") for own in costs]
        for pick in (min, statistics.median)
    ]


def ratios(ours, theirs):
    return ", ".join(f"{a / b:.2f}" for a, b in zip(ours[:3], theirs[:3], strict=True))


def against(checkout, folder, n_rounds):
    commands = {
        "The demo": ["-m", "annotaudit", "demo"],
        "1,000,000 by 5": audit_command(wide, 1_000_000, folder / "wide.csv"),
        "1,000,000 with texts": audit_command(with_texts, 1_000_000, folder / "data.csv"),
    }
    print("\n| Audit | Time | CPU time | Memory | The same for the other | Ratios | Of medians |")
    print("|---" * 7 + "|")
    for name, command in commands.items():
        runs = [(command, HERE), (command, checkout)]
        (ours, theirs), medians = in_turns(runs, folder / "out", n_rounds)
        other = str(theirs).replace(" |", ",")
        print(f"| {name} | {ours} | {other} | {ratios(ours, theirs)} | {ratios(*medians)} |")


def million(folder):
    ours, peer = audit_cost(wide, 1_000_000, folder, 5), cost(PEER, folder / "data.csv", repeats=5)
    agreement = json.loads((folder / "out/result.json").read_text())["tasks"][0]["agreement"]["llm"]
    for name, value in zip(
        ("fleiss_kappa", "krippendorff_alpha"), peer.output.split(), strict=True
    ):
        if abs(agreement[name]["value"] - float(value)) > 1e-9:
            sys.exit(f"the two disagree on {name}")
    draw = float(cost(PEER, folder / "data.csv", N_PEER_DRAWS, repeats=1).output.split()[-1])
    bootstrapped = peer.seconds + 1000 * draw
    print("\n| 1,000,000 by 5 | Time | CPU time | Memory | Times ours |\n|---|---|---|---|---|")
    print(f"| `annotaudit audit` | {ours} | 1 |")
    print(f"| The peer script | {peer} | {peer.seconds / ours.seconds:.1f} |")
    print(
        f"| With 1,000 bootstrap draws, extrapolated from {N_PEER_DRAWS} | {bootstrapped:.0f} s "
        f"| | | {bootstrapped / ours.seconds:.0f} |"
    )


def ten_million(folder):
    ours = audit_cost(wide, 10_000_000, folder)
    read = cost("-c", "import sys, polars; polars.read_csv(sys.argv[1])", folder / "data.csv")
    print("\n| 10,000,000 by 5 | Time | CPU time | Memory | Times polars |\n|---|---|---|---|---|")
    print(f"| `polars.read_csv` alone | {read} | 1 |")
    print(f"| `annotaudit audit` | {ours} | {ours.seconds / read.seconds:.1f} |")


def texts(folder):
    elsewhere(write_corpus, 4_000_000, folder)
    commands = {
        "audit": ["audit", "-o", folder / "out"],
        "export": ["export", "-o", folder / "out/labels.parquet"],
        "export --keep-columns": ["export", "--keep-columns", "-o", folder / "out/own.parquet"],
        "export --train-on repaired": [
            "export",
            "--train-on",
            "repaired",
            "-o",
            folder / "out/r.csv",
        ],
    }
    print("\n| 4,000,000 rows of Parquet | Time | CPU time | Memory | Without texts | Ratio |")
    print("|---" * 6 + "|")
    for name, writer in [("audit", "pyarrow"), *((name, "polars") for name in commands)]:
        ours, bare = (
            fresh(folder, "-m", "annotaudit", *commands[name], path, *ROLES)
            for path in (folder / f"{writer}-{kind}.parquet" for kind in ("texts", "bare"))
        )
        other, ratio = str(bare).replace(" |", ","), ours.megabytes / bare.megabytes
        print(f"| `{name}`, from {writer} | {ours} | {other} | {ratio:.2f} |", flush=True)


def shards(folder):
    (data := folder / "shards").mkdir()
    print("\n| Shards with texts | Time | CPU time | Memory | Lines of progress |")
    print("|---" * 5 + "|")
    for first, end in ((0, 10), (10, 100)):
        for number in range(first, end):
            elsewhere(write_shard, number, 1_000_000, data)
        own = fresh(folder, "-m", "annotaudit", "audit", data, *ROLES, "-o", folder / "out")
        print(f"| {end},000,000 by 5 | {own} | {own.output.count('...')} |", flush=True)


def reasons(folder):
    shapes = {"One word": one_word, "Distinct prose, then the final answer": prose}
    runs = [
        (audit_command(one, 200_000, folder / f"{one.__name__}.csv"), HERE)
        for one in shapes.values()
    ]
    costs = in_turns(runs, folder / "out", 3)[0]
    print("\n| 200,000 answers | Time | CPU time | Memory | Times the CPU time |")
    print("|---" * 5 + "|")
    for name, own in zip(shapes, costs, strict=True):
        print(f"| {name} | {own} | {own.cpu_seconds / costs[0].cpu_seconds:.1f} |")


def awkward(folder):
    print("\n| Shape | Items | Time | CPU time | Memory | Times a tenth of the items |")
    print("|---" * 6 + "|")
    for name, (shape, n) in AWKWARD.items():
        small, large = (audit_cost(shape, size, folder, 1) for size in (n // 10, n))
        print(f"| {name} | {n:,} | {large} | {large.seconds / small.seconds:.1f} |", flush=True)


def formats(folder):
    print("\n| File | Rows | Time | CPU time | Memory | The same for polars | Ratios |")
    print("|---" * 7 + "|")
    for name, (write, n, reader, n_rounds) in FORMATS.items():
        path = folder / ("data.xlsx" if reader == "read_excel" else "data.jsonl")
        options = elsewhere(write, n, path)
        commands = (
            ["-m", "annotaudit", "audit", path, *options, "-o", folder / "out"],
            ["-c", f"import sys, polars; polars.{reader}(sys.argv[1])", path],
        )
        # In turns, so that both meet the same load.
        rounds = [[fresh(folder, *command) for command in commands] for _ in range(n_rounds)]
        ours, read = map(min, zip(*rounds, strict=True))
        other = str(read).replace(" |", ",")
        print(f"| {name} | {n:,} | {ours} | {other} | {ratios(ours, read)} |", flush=True)


TABLES = {
    table.__name__: table
    for table in (million, ten_million, texts, shards, formats, reasons, awkward)
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--table", choices=TABLES, action="append")
    parser.add_argument("--against", type=Path, help="another checkout, to time in turns with this")
    parser.add_argument("--rounds", type=int, default=9, help="how many turns each one gets")
    given = parser.parse_args()
    for checkout in filter(None, (HERE, given.against)):
        if not (checkout / "annotaudit/__main__.py").is_file():
            parser.error(f"{checkout} is no checkout of annotaudit")
        # As pip does on installing, and has done for the peer's libraries.
        compileall.compile_dir(checkout / "annotaudit", quiet=1)
    with tempfile.TemporaryDirectory() as scratch:
        if given.against:
            against(given.against, Path(scratch), given.rounds)
        for table in given.table or (() if given.against else TABLES):
            TABLES[table](Path(scratch))
