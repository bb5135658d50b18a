"""The one thing to do next."""

import itertools
from dataclasses import replace

from annotaudit.findings import kind_of_finding
from annotaudit.phrases import capital, count, joined, percent
from annotaudit.report.commands import Step, shell_line, unused
from annotaudit.report.numbers import short_index
from annotaudit.report.offers import best_offer, is_partial, train_on_flags
from annotaudit.report.sections.final import until_pass
from annotaudit.report.sections.review import review
from annotaudit.report.task_view import TaskView
from annotaudit.report.text import named
from annotaudit.schema.diagnosis import Remedy
from annotaudit.schema.repair import Repair

_FIRST_SAMPLE = 300
_SMALL_SAMPLE = 100


def next_step(view: TaskView) -> Step:
    step = _choose(view)
    if step.words[0] == "audit" and view.task.downstream:
        # The study cannot hold this flag.
        step.words = (*step.words, "--downstream")
    if (
        (change := view.task.change)
        and change.verdict == "worse"
        and not view.provenance.study.get("baseline")
    ):
        step.afterwards = f"{step.afterwards} Or go back to {change.baseline}.".strip()
    reruns = view.provenance.study.get("model") or "--model" in step.words
    if reruns and any(run.extra_body for run in view.provenance.runs):
        step.words = (*step.words, *["--extra-body", "JSON"] * (step.words[0] != "label"))
    return step


def _choose(view: TaskView) -> Step:
    task = view.task
    if view.subject is None:
        return Step("Say which columns hold the LLMs' labels.", ("audit", "--llm", "COLUMN"))
    if task.final:
        words = ("export", "-o", unused(view.place, "train"))
        return (
            Step("Export the final dataset.", words) if task.verdict == "pass" else until_pass(view)
        )
    if any(finding.id == "label-mismatch" for finding in view.deciding):
        return Step(
            "Map the labels that are spelled differently onto each other, then audit again.",
            ("audit", "--alias", "RAW=LABEL"),
        )
    if not view.has_reference and view.provenance.study.get("baseline") and not task.change:
        sentence = "The baseline's labels clear no new row. Have people label a small sample."
        return _new_sheet(view, sentence, _at_most(view, _SMALL_SAMPLE))
    if not view.has_reference:
        return _label(view, "Have people label a blind sample.")
    if task.verdict == "pass" and is_partial(view, view.subject):
        who, n_given = view.who(task.train_on), view.subject.n_answered
        sentence = f"Have {who} label all the items, not only {n_given:,}, then audit again."
        return Step(sentence, ("audit",))
    if step := _after_a_change(view):
        return step
    if task.verdict == "pass":
        return _cheaper(view) or _export(view, "Export the labels to train on.")
    if step := _way_out(view):
        return step
    if (
        step := _for_accuracy(view)
        or _closer_rerun(view)
        or _best_remedy(view)
        or _better_labels(view)
    ):
        return step
    return _more_evidence(view) if task.verdict == "unverified" else _follow_finding(view)


def _after_a_change(view: TaskView) -> Step | None:
    task, change, found = view.task, view.task.change, {one.id for one in view.deciding}
    if "tuned-on-reference" in found and task.verdict != "fail":
        size = _at_most(view, task.n_more_labels or _FIRST_SAMPLE)
        return _new_sheet(
            view, "Have people label a fresh sample, and keep it out of the prompt.", size
        )
    if change is None or not view.provenance.study.get("baseline"):
        return None
    old = next((one for one in view.models if one.name == change.baseline), None)
    if "regression" in found and old and old.verdict == "pass":
        return _export(view, f"Keep {view.who(old.name)}, and export its labels.", old.name)
    if "regression" in found and not any(one.verdict == "fail" for one in view.worst_first):
        return Step(
            "Read the broken items, and mend the change or take it back. Then audit again.",
            ("audit",),
        )
    is_open = change.verdict == "undecided" and task.verdict == "pass" and task.n_unchecked
    sentence = "These labels pass. To learn whether they are better, label some that changed."
    return _new_sheet(view, sentence, _at_most(view, _SMALL_SAMPLE)) if is_open else None


def _way_out(view: TaskView) -> Step | None:
    """No other advice is worth much while the checked items themselves are in doubt."""
    task, found = view.task, {finding.id for finding in view.deciding}
    if task.second_look:
        sentence = "One person's slips could explain this. Have some items looked at again, blind."
        return _new_sheet(view, sentence, ["--second-look"])
    if task.verdict == "fail":
        return None
    if "uncovered-items" in found:
        size = _at_most(view, task.n_more_labels or _FIRST_SAMPLE)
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


def _for_accuracy(view: TaskView) -> Step | None:
    """Corrections are judged by their misses, so only a pass or a review is sure to reach it."""
    task, need = view.task, view.task.n_labels_to_pass
    if not any(one.id in ("low-accuracy", "unsure-accuracy") for one in view.deciding):
        return None
    if other := next(
        (m for m in view.models if m.verdict == "pass" and not is_partial(view, m)), None
    ):
        return _export(
            view, f"Export the labels of {view.who(other.name)}, which pass.", other.name
        )
    if need is None or not need.value or need.value > (task.n_more_labels or need.value):
        return None
    return until_pass(view)


def _at_most(view: TaskView, n_items: int) -> list[str]:
    """A sample's size, which cannot pass the items that are left."""
    return ["-n", str(min(n_items, view.task.n_unchecked or n_items))]


def _new_sheet(view: TaskView, sentence: str, flags: list[str]) -> Step:
    sheet = unused(view.place, "to-label" if "-n" in flags or not flags else flags[0][2:])
    words = ["label", *flags, "-o", sheet]
    by_hand = ["sample", *_at_most(view, _FIRST_SAMPLE) * (not flags)]
    afterwards = (
        f"Then audit again with {sheet} added. For a spreadsheet instead of a page, put "
        f"`{' '.join(by_hand)}` in place of `label`."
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
        return Step(f"Every item is checked already. Add {more}, then audit again.", ("audit",))
    if n_more:
        return _label(view, f"About {count(n_more, 'more label')} should settle it.")
    return _label(view, "Have people label more items.")


def _export(view: TaskView, sentence: str, annotator: str | None = None) -> Step:
    """Where every item is checked, no candidate's label is written."""
    words = ("export", "-o", unused(view.place, "train"))
    if view.task.reference.sampling == "all-items":
        n_ties = view.task.reference.n_ties
        sentence = "Every item is checked, so export the reference's labels."
        sentence += f" Review the {count(n_ties, 'item')} on which people tied." * bool(n_ties)
    return Step(sentence, (*words, *train_on_flags(view, annotator or view.task.train_on)))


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
    others = (one for one in view.models[1:] if not is_partial(view, one))
    if not any(one.name == name and one.verdict == "pass" for one in others):
        return None
    return _export(view, f"Export the labels of {view.who(name)}, which pass too.", name)


def _better_labels(view: TaskView) -> Step | None:
    task, best = view.task, best_offer(view)
    if best is None or (task.verdict == "unverified" and not best.is_usable):
        return None
    is_other, untried = best.name != task.train_on, task.can_repair and task.repair is None
    repair = ("--train-on", Repair.model_fields["name"].default)
    if untried and not (best.is_proven or (is_other and best.is_usable)):
        sentence = "Try to repair the labels from all the evidence. On this many items it is slow."
        return Step(sentence, ("audit", *repair)) if task.verdict != "unverified" else None
    if not (is_other or (best.is_proven and task.verdict != "unverified")):
        return None
    labels = f"the labels of {view.who(best.name)}{best.how}"
    if is_other and task.reference.sampling == "all-items":
        sentence = f"{capital(labels)} do better. Audit those instead."
        return Step(sentence, ("audit", *train_on_flags(view, best.name)))
    own = view.subject.macro_f1 if view.subject and is_other else None
    lead = (
        f": their macro-F1 is {short_index(best.macro_f1)}, against {short_index(own)}"
        if own
        else ""
    )
    still = {True: "", False: "still miss", None: "may still miss"}[best.is_usable]
    review = f" Review the rows that are marked: they {still} too much." * bool(still)
    step = _export(view, f"Export {labels}{lead}.{review}", best.name)
    hints = ["For their own card, audit with the same --train-on."] * is_other
    hints += [f"Repair may do better: audit with `{' '.join(repair)}`."] * untried
    step.afterwards = " ".join(hints)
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
        return _export(view, "")
    return review(view) or _more_evidence(view)
