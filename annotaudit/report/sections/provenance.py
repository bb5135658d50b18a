"""What was read, and how the scores were made."""

from annotaudit.phrases import joined
from annotaudit.report.blocks import Block, Bullets, Table, Verbatim
from annotaudit.report.text import named
from annotaudit.schema.provenance import ModelRun, Provenance
from annotaudit.study.judging import by_annotator

NOT_RECORDED = "not recorded"
_MOST_PROMPTS = 30


def blocks(provenance: Provenance) -> list[Block]:
    found: list[Block] = []
    if provenance.ledger:
        counts = ("matched", "unmatched", "duplicated", "merged", "empty")
        rows = [
            {"File": named(entry.file), "Format": entry.format, "Rows read": f"{entry.n_read:,}"}
            | {one.capitalize(): f"{getattr(entry, f'n_{one}'):,}" for one in counts}
            for entry in provenance.ledger
        ]
        found.append(Table.of("What became of every row", rows))
    if provenance.notes:
        found.append(Bullets("Guesses and notes", provenance.notes))
    if notes := by_annotator(provenance.study.get("model_note", ())):
        found.append(
            Bullets("The models", [f"{named(name)}: {one}" for name, one in notes.items()])
        )
    if provenance.runs:
        found.append(Table.of("How the scores were made", [*map(_run, provenance.runs)]))
    return [*found, *prompts(provenance)]


def _run(run: ModelRun) -> dict[str, str]:
    return {
        "Annotator": named(run.annotator),
        "Task": named(run.task),
        "Model": run.model or NOT_RECORDED,
        "Revision": named(run.revision) if run.revision else NOT_RECORDED,
        "Back end": ", ".join(filter(None, [run.backend, run.dtype])) or NOT_RECORDED,
        "Label words": joined([named(word) for word in run.label_words]) or NOT_RECORDED,
        "Texts cut": f"{run.n_shortened:,}",
    }


def prompts(provenance: Provenance) -> list[Verbatim]:
    """Each distinct prompt once."""
    users: dict[str, list[ModelRun]] = {}
    for run in provenance.runs:
        if run.prompt:
            users.setdefault(run.prompt, []).append(run)
    found = []
    for prompt, runs in list(users.items())[:_MOST_PROMPTS]:
        tasks = joined(list(dict.fromkeys(named(run.task) for run in runs)))
        models = joined(list(dict.fromkeys(named(run.annotator) for run in runs)))
        found.append(Verbatim(f"The prompt for {tasks}, as scored with {models}", prompt))
    return found
