"""The one thing to do next."""

import itertools
from dataclasses import replace

from annotaudit.findings import kind_of_finding
from annotaudit.phrases import capital, count, joined, percent
from annotaudit.report.commands import Step, shell_line, unused
from annotaudit.report.numbers import short_index
from annotaudit.report.sections.repair import review
from annotaudit.report.task_view import TaskView
from annotaudit.report.text import named
from annotaudit.schema.diagnosis import Remedy
from annotaudit.schema.recovery import Recovery
from annotaudit.schema.repair import REPAIRED

_FIRST_SAMPLE = 300
_NEARLY_ALL = 0.9


def next_step(view: TaskView) -> Step:
    step = _choose(view)
    if step.words[0] == "audit" and view.task.downstream:
        # The study cannot hold this flag.
        step.words = (*step.words, "--downstream")
    reruns = view.provenance.study.get("model") or "--model" in step.words
    if reruns and any(run.extra_body for run in view.provenance.runs):
        step.words = (*step.words, *["--extra-body", "JSON"] * (step.words[0] != "label"))
    return step


def _choose(view: TaskView) -> Step:
    task = view.task
    if view.subject is None:
        return Step("Say which columns hold the LLMs' labels.", ("audit", "--llm", "COLUMN"))
    if any(finding.id == "label-mismatch" for finding in view.deciding):
        return Step(
            "Map the labels that are spelled differently onto each other, then audit again.",
            ("audit", "--alias", "RAW=LABEL"),
        )
    if not view.has_reference:
        return _label(view, "Have people label a blind sample.")
    if task.verdict == "pass":
        return _cheaper(view) or _export(view, "Export the labels to train on.")
    if step := _way_out(view):
        return step
    step = _closer_rerun(view) or _best_remedy(view) or _best_ranked(view)
    if task.verdict == "unverified":
        return step or _more_evidence(view)
    return step or _better_labels(view) or _follow_finding(view)


def _way_out(view: TaskView) -> Step | None:
    """No other advice is worth much while the checked items themselves are in doubt."""
    task, found = view.task, {finding.id for finding in view.deciding}
    if task.second_look:
        sentence = "One person's slips could explain this. Have some items looked at again, blind."
        return _new_sheet(view, sentence, ["--second-look"])
    if task.verdict == "fail":
        return None
    if "uncovered-items" in found:
        size = ["-n", str(task.n_more_labels or _FIRST_SAMPLE)]
        return _new_sheet(view, "Have people label a sample of the uncovered rows.", size)
    if "skipped-items" in found:
        return _new_sheet(view, "Have people label the items that were skipped.", ["--skipped"])
    return None


def _label(view: TaskView, sentence: str) -> Step:
    if sheet := view.place.open_sheet:
        return Step(
            "Have people label the rest of the sheet, then audit again.", ("label", "-o", sheet)
        )
    n_more = view.task.n_more_labels
    return _new_sheet(view, sentence, ["-n", str(n_more)] * bool(n_more))


def _new_sheet(view: TaskView, sentence: str, flags: list[str]) -> Step:
    sheet = unused(view.place, "to-label" if "-n" in flags or not flags else flags[0][2:])
    words = ["label", *flags, "-o", sheet]
    afterwards = (
        f"Then audit again with {sheet} added. For a spreadsheet instead of a page, put "
        f"`sample{f' -n {_FIRST_SAMPLE}' * (not flags)}` in place of `label`."
    )
    if len(view.task.labels) < 2 and view.n_tasks > 1:
        # --labels would give every task this one's classes.
        afterwards = f"First list this task's labels in the study. {afterwards}"
    elif len(view.task.labels) < 2:
        words += ["--labels", "LABELS"]
    return Step(sentence, tuple(words), afterwards=afterwards)


def _more_evidence(view: TaskView) -> Step:
    n_more = view.task.n_more_labels
    if view.task.reference.sampling == "all-items":
        labels = [named(cell.label) for cell in view.worst_first if cell.verdict != "pass"]
        more = f"more items of {joined(labels, 4)}" if labels else "more items"
        more += f" (about {n_more:,} more like these should settle it)" if n_more else ""
        return Step(f"Every item is checked already. Add {more}, then audit again.", ("audit",))
    if n_more:
        return _label(view, f"About {count(n_more, 'more label')} should settle it.")
    return _label(view, "Have people label more items.")


def _export(view: TaskView, sentence: str, annotator: str | None = None) -> Step:
    other = () if annotator in (None, view.task.train_on) else ("--train-on", str(annotator))
    return Step(sentence, ("export", "-o", unused(view.place, "train"), *other))


def _model_flags(view: TaskView) -> list[str]:
    """Those that the study lacks, with the model's name where a score file recorded it."""
    if view.provenance.study.get("model"):
        return _prompt_flags(view)
    runs = (run for run in view.provenance.runs if run.annotator == view.task.train_on)
    return [
        "--model",
        next((run.model for run in runs if run.model), "MODEL"),
        *_prompt_flags(view),
    ]


def _prompt_flags(view: TaskView) -> list[str]:
    study = view.provenance.study
    own = (one for one in study.get("tasks", ()) if one["name"] == view.task.name)
    if study.get("requests") or any(options.get("prompt") for options in (study, *own)):
        return []
    was_sent = any(run.from_requests for run in view.provenance.runs)
    return ["--requests", "REQUESTS"] if was_sent else ["--prompt", "FILE"]


def _gave_no_label(view: TaskView) -> bool:
    is_low = any(finding.id == "low-mass" for finding in view.findings)
    return is_low and bool(view.provenance.study.get("model")) and not view.task.recoveries


def _closer_rerun(view: TaskView) -> Step | None:
    """Offsets and experiments say nothing of the stored labels until the rerun gives those."""
    own = (one for one in view.task.recoveries if one.annotator == view.task.train_on)
    recovery = next(own, None)
    if _gave_no_label(view) and not view.provenance.study.get("samples"):
        sentence = "The rerun's first token was never a label. Let the model write its whole reply."
        return Step(sentence, ("audit", "--samples", "1"))
    if recovery is None or recovery.closer is None:
        return None
    option, value = recovery.closer.flags
    usual = _model_flags(view)
    flags = dict(zip(usual[::2], usual[1::2], strict=True))
    flags[option] = "REQUESTS" if option == "--requests" else value
    if "--requests" in flags:
        flags.pop("--prompt", None)
    words = list(itertools.chain(*flags.items()))
    sentence = (
        f"The rerun gives only {percent(recovery.stored_match.value)} of the stored labels, so it "
        f"is not the same annotator. {recovery.closer.advice}"
    )
    if view.provenance.study.get("model"):
        return Step(sentence, ("audit", *words))
    file = unused(view.place, "rescored")
    then = f"Then audit with `{shell_line(['--scores', f'{recovery.annotator}={file}'])}`."
    return Step(sentence, ("score", *words, "-o", file), afterwards=then)


def _best_remedy(view: TaskView) -> Step | None:
    best = next(iter(view.task.remedies), None)
    if best is None or best.action == "keep":
        return None
    if best.action == "label-more":
        return _more_evidence(view)
    if best.action == "apply-offsets":
        return _export(view, best.message, best.annotator)
    return _relabel(view, best)


def _relabel(view: TaskView, remedy: Remedy) -> Step:
    """Label again, with another model or an edited prompt."""
    flags = ["--model", "MODEL", *_prompt_flags(view)] if remedy.action == "change-model" else []
    flags += [] if remedy.system is None else ["--system", remedy.system]
    for label, word in remedy.label_words.items():
        flags += ["--label-word", f"{label}={word}"]
    prompt, notes = remedy.prompt_file, []
    if prompt and view.n_tasks > 1:
        # --prompt would give every task this one's prompt.
        prompt, notes = None, [f"First make {prompt} this task's prompt in the study."]
    if _is_live(view, remedy.annotator or view.task.train_on):
        return Step(remedy.message, ("audit", *flags), prompt, " ".join(notes))
    # An audit would go on judging the labels that are stored.
    file = unused(view.place, "relabelled")
    name = file.removesuffix(".csv")
    notes.append(f"Then audit with `--scores {name}={file} --train-on {name}`.")
    return Step(remedy.message, ("score", *flags, "-o", file), prompt, " ".join(notes))


def _is_live(view: TaskView, name: str | None) -> bool:
    """Whether the labels under audit are the rerun model's own, so that a new run changes them."""
    own = [one for one in view.task.recoveries if one.annotator == name == view.task.train_on]
    return bool(view.provenance.study.get("model") and own) and own[0].stored_match.value is None


def _cheaper(view: TaskView) -> Step | None:
    name = view.task.ranking.cheapest if view.task.ranking else None
    if not any(one.name == name and one.verdict == "pass" for one in view.models[1:]):
        return None
    return _export(view, f"Export the labels of {view.who(name)}, which pass too.", name)


def _best_ranked(view: TaskView) -> Step | None:
    ranking, current = view.task.ranking, view.task.train_on
    if ranking is None or not ranking.candidates:
        return None
    best = ranking.candidates[0]
    # A plain audit ranks without testing, and a lead that was not tested may be chance.
    differing = [{test.first, test.second} for test in ranking.tests if test.differ]
    if {best.name, current} not in differing:
        return None
    return Step(
        f"{capital(view.who(best.name))} does better than {view.who(current)}. Audit its labels.",
        ("audit", "--train-on", best.name),
    )


def _better_labels(view: TaskView) -> Step | None:
    """Those that meet the accepted miss rate come before those that only get nearer."""
    task = view.task
    recovered = [one for one in task.recoveries if one.verdict == "recovered"]
    if task.train_on == REPAIRED and task.repair and task.repair.is_recommended:
        reached = task.repair.macro_f1_after.value or 0
        recovered = [one for one in recovered if (one.corrected.macro_f1.value or 0) > reached]
    recovered.sort(key=lambda one: (not one.meets_max_miss, one.annotator != task.train_on))
    offsets, repair = _apply_offsets(view, recovered[0]) if recovered else None, _repair(view)
    if recovered and recovered[0].meets_max_miss:
        return offsets
    if recovered and recovered[0].annotator == task.train_on:
        return _another_model(view) or offsets
    if task.repair and any(one.is_lost for one in task.repair.classes):
        return _another_model(view) or repair or offsets
    return repair or _another_model(view) or offsets


def _another_model(view: TaskView) -> Step | None:
    # Where the models shared the items out, none of them can stand in for the whole.
    others = [
        one
        for one in view.models[1:]
        if one.verdict in ("pass", "warn") and one.n_answered >= _NEARLY_ALL * view.task.n_items
        if one.verdict == "pass" or all(cell.miss_verdict == "clear" for cell in one.classes)
    ]
    if not others or view.task.verdict != "fail":
        return None
    better = max(others, key=lambda one: (one.verdict == "pass", one.macro_f1.value or 0))
    merit = "pass" if better.verdict == "pass" else "miss no class too often"
    return Step(
        f"The labels of {view.who(better.name)} {merit}. Audit those instead.",
        ("audit", "--train-on", better.name),
    )


def _repair(view: TaskView) -> Step | None:
    task, repair = view.task, view.task.repair
    audit = ("audit", "--train-on", REPAIRED)
    if repair is None:
        sentence = "Try to repair the labels from all the evidence. On this many items it is slow."
        return Step(sentence, audit) if task.can_repair else None
    if not repair.is_recommended:
        return None
    if task.train_on == REPAIRED:
        return _export(view, "Export the repaired labels, and review the rows that are marked.")
    return Step("Audit the repaired labels, which do better. Then export them.", audit)


def _apply_offsets(view: TaskView, recovery: Recovery) -> Step:
    still = {
        True: "",
        False: " Review them: they still miss too much.",
        None: " Review them: they may still miss too much.",
    }[recovery.meets_max_miss]
    sentence = f"Export the labels of {view.who(recovery.annotator)}, corrected by offsets.{still}"
    step, repair = _export(view, sentence, recovery.annotator), view.task.repair
    if repair is None and view.task.can_repair:
        step.afterwards = "Repair may do better: audit with `--train-on repaired`."
    elif repair and repair.is_recommended:
        after, corrected = repair.macro_f1_after, recovery.corrected.macro_f1
        if round(after.value or 0, 2) > round(corrected.value or 0, 2):
            step.afterwards = (
                f"Repair reaches a macro-F1 of {short_index(after)}, against "
                f"{short_index(corrected)}: for that, audit with `--train-on repaired`."
            )
    return step


def _follow_finding(view: TaskView) -> Step:
    is_missing = any(
        one.miss_verdict == "flag" and one.verdict == "fail" for one in view.worst_first
    )
    if is_missing:
        return _rerun(view, "get the missed items back")
    finding = next((one for one in view.deciding if one.next_step), None)
    if finding is None or finding.next_step is None:
        return _more_evidence(view)
    command = kind_of_finding(finding).command
    if finding.id == "circular-reference" and finding.annotator:
        sentence = "If people gave the reference labels without seeing the model's, say so."
        return Step(sentence, ("audit", "--trust-reference"), afterwards="If not, leave them out.")
    if command == "list-answers":
        return Step(finding.next_step, ("export", "--long", "-o", unused(view.place, "answers")))
    if command == "export":
        return _export(view, finding.next_step)
    return _rerun(view, "correct the labels") if command == "rerun" else _more_evidence(view)


def _rerun(view: TaskView, purpose: str) -> Step:
    """Where only the user knows the model and its prompt, what can be run now comes first."""
    flags, scored = _model_flags(view), bool(view.task.recoveries)
    if view.is_diagnosis or _gave_no_label(view):
        return _meanwhile(view)
    if scored:
        sentence = f"Offsets were not shown to {purpose}. Test other prompts and models."
        aside = "`annotaudit diagnose` tests other prompts and models, given --model and --prompt."
    else:
        which = "one of the models" if view.meaning else "the model"
        sentence = f"Rerun {which}, to see whether its scores can {purpose}."
        aside = f"To see whether scores can {purpose}, audit with --model and --prompt."
    if {"MODEL", "FILE", "REQUESTS"} & {*flags}:
        step = _meanwhile(view)
        return replace(step, afterwards=f"{step.afterwards} {aside}".strip())
    return Step(sentence, ("diagnose" if scored else "audit", *flags))


def _meanwhile(view: TaskView) -> Step:
    if view.task.reference.sampling == "all-items":
        n_ties = view.task.reference.n_ties
        ties = f" Review the {count(n_ties, 'item')} on which people tied." * bool(n_ties)
        return _export(view, f"Every item is checked, so export the reference's labels.{ties}")
    return review(view) or _more_evidence(view)
