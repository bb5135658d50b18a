"""The commands that the last screen offers."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from annotaudit.checks.context import Context
from annotaudit.labelling import sheet_columns as layout
from annotaudit.labelling.page.new_llm import new_llm
from annotaudit.labelling.page.worklist import Worklist
from annotaudit.labelling.until_pass.sheet import Planned
from annotaudit.phrases import count
from annotaudit.report.commands import no_flag, shell_line
from annotaudit.report.privacy import data_files
from annotaudit.schema.provenance import Provenance
from annotaudit.schema.result import StoredResult
from annotaudit.table import Dataset


class Audited(NamedTuple):
    result: StoredResult
    typed: Provenance
    """With the paths as they were given."""
    n_needed: int
    """About how many more labels the task that is furthest from a verdict needs."""
    save: Callable[[Path], Path]
    dataset: Dataset
    contexts: list[Context]
    planned: list[Planned]
    """With --until-pass, the next round of each task that does not pass."""

    def has(self, finding: str) -> bool:
        return any(one.id == finding for one in self.result.findings)


def next_commands(
    worklist: Worklist,
    audited: Audited,
    samples: Sequence[Worklist],
    beside: Sequence[Path],
    study: Path,
    flags: Sequence[str],
) -> Iterator[tuple[str, str]]:
    """Each with its purpose.

    Differences are settled on `samples`. `beside` are filled sheets that were no input, and
    `flags` those that the study cannot hold.
    """
    verdict, tasks, path = audited.result.verdict, audited.result.tasks, worklist.file.path
    sheet, own, more = str(path), path.resolve(), [str(one) for one in beside]
    given = [name for name in data_files(audited.typed) if Path(name).resolve() != own]
    data, everything = [*(given or ["DATA"]), *more], [*(given or ["DATA"]), sheet, *more]

    def command(name: str, files: Sequence[str], *flags: str) -> str:
        safe = map(no_flag, files)
        return shell_line(["annotaudit", name, *safe, "--study", str(study), *flags])

    def another_sheet(flag: str, name: str) -> str:
        text = worklist.dataset.tasks[0].text_column
        shown = (name for name in worklist.items.columns(worklist.file.grid) if name != text)
        output = str(layout.unused(path.with_name(name), Path.exists))
        show = (word for name in shown for word in ("--show", name))
        return command("label", everything, flag, "-o", output, *flags, *show)

    if new := new_llm(worklist.file.origin()[1], audited.dataset, audited.result):
        both = ["--llm", new.baseline, "--llm", new.name, "--baseline", new.baseline]
        both += ["--train-on", new.name] * bool(audited.dataset.study.train_on)
        folder = layout.unused(path.with_name("change-report"), Path.exists)
        yield (
            f"Judge '{new.name}' against '{new.baseline}', with the labels that you have given.",
            command("audit", everything, *both, "-o", str(folder)),
        )
    corrections = []
    for sample in samples:
        own_sheet, (n_open, n_settled) = str(sample.file.path), sample.n_to_settle()
        others = [name for name in everything if name != own_sheet]
        settle = command("label", others, "-o", own_sheet, "--disagreements", *flags)
        if n_open:
            yield f"Settle the {count(n_open, 'item')} on which people differ.", settle
        elif n_settled and worklist.person != layout.SETTLED:
            corrections.append((f"See or correct the {count(n_settled, 'settled label')}.", settle))
    if any(task.second_look for task in tasks):
        yield (
            "One person's slips could explain this. Have them, or another, look again, blind.",
            another_sheet("--second-look", layout.SHEETS["again"]),
        )
    if audited.has("skipped-items") and not worklist.file.has_rounds:
        yield (
            "Label the items that were skipped, on a sheet of their own.",
            another_sheet("--skipped", layout.SKIPPED_SHEET),
        )
    if audited.n_needed and worklist.purpose == "again":
        yield (
            f"A verdict needs about {count(audited.n_needed, 'more label')}. Draw another sample.",
            another_sheet(f"-n{audited.n_needed}", layout.SHEETS["sample"]),
        )
    twice = worklist.marked_twice().values()
    n_single = sum(
        all(len(given) < 2 for given in worklist.first_answers(item).values()) for item in twice
    )
    if n_single and worklist.people.keys() <= {worklist.first, *layout.PEOPLE}:
        yield (
            f"Have a second person label {count(n_single, 'item')} too, which tells the model's "
            "errors from one person's. Put their name after --as.",
            command("label", data, "-o", sheet, "--as", "second", *flags),
        )
    judged = (one for task in tasks for one in task.annotators if one.name == task.train_on)
    if verdict == "warn" and any(
        cell.evidence == "two-way" for one in judged for cell in one.classes
    ):
        yield (
            "If your own labels are final, count every difference against the model.",
            command("audit", everything, "--trust-reference"),
        )
    yield from corrections
    is_open = any(task.train_on and task.n_reference < task.n_items for task in tasks)
    if verdict != "pass" and is_open and not worklist.file.has_rounds:
        yield (
            "Review the riskiest labels, round by round, until the dataset passes.",
            another_sheet("--until-pass", layout.ROUNDS_SHEET),
        )
        further = "next " * (worklist.purpose == layout.REVIEW)
        yield (
            f"Correct the {further}labels that are likeliest to be wrong.",
            another_sheet("--likely-errors", layout.SHEETS[layout.REVIEW]),
        )
    inputs = {Path(name).resolve() for name in everything}
    output = layout.unused(Path("train.csv"), lambda path: path.resolve() in inputs)
    caution = " Read the report before you train on them." * (verdict != "pass")
    yield (
        f"Export the labels, with people's in place of the model's.{caution}",
        command("export", everything, "-o", str(output)),
    )
