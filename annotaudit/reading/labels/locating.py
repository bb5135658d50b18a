"""How each LLM's labels are found in its answers: as the options say, or in one guessed field."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from annotaudit.errors import AnnotauditError, listed
from annotaudit.reading.answers import AnswerParser
from annotaudit.reading.answers.by_column import spread
from annotaudit.reading.answers.extraction import Extraction, extraction_for
from annotaudit.reading.labels.no_label import status_of_pass
from annotaudit.reading.labels.replies import numbers_in, own_field
from annotaudit.reading.labels.vocabulary import reference_labels
from annotaudit.reading.limits import MAX_LABELS
from annotaudit.reading.rows.merging import Merger
from annotaudit.reading.rows.runs import Run
from annotaudit.spelling import as_number, fold, in_order, quoted
from annotaudit.stats.arrays import Floats
from annotaudit.study import Study
from annotaudit.study.study import for_task
from annotaudit.table import UNPARSED

_SAMPLE = 100
_FEWEST_ON_A_SCALE = 3
_FAR = 5
"""In widths of the scale."""
_IN_ORDER = (("0", "1"), ("-1", "1"), ("false", "true"), ("no", "yes"))


def extractions(
    task: str,
    runs: list[Run],
    merger: Merger,
    study: Study,
    aliases: Mapping[str, str],
    notes: list[str],
) -> tuple[dict[str, Extraction], AnswerParser]:
    """By LLM; and a parser of the declared labels, or of those in a sample of the reference."""
    declared = for_task(study, task).labels
    labels = declared or in_order(reference_labels(task, _reference_sample(runs), aliases))
    usual = extraction_for(study, task, labels)
    is_cut, is_ordered = usual.threshold is not None, tuple(map(fold, labels)) in _IN_ORDER
    if is_cut and (len(labels) != 2 or study.multi_label or not (declared or is_ordered)):
        example = quoted(",".join(labels)) if len(labels) == 2 else "no,yes"
        raise AnnotauditError(
            "--threshold needs two labels, with the one for high numbers last. "
            f"Declare them, as in --labels {example}."
        )
    parser, found = AnswerParser(labels, aliases, task, usual), {}
    for run in sorted((run for run in runs if run.role == "llm"), key=lambda run: -len(run.raw)):
        if run.annotator in found:
            continue
        own, sample, file = usual, spread(run.raw, _SAMPLE), merger.layouts[run.grid].grid.name
        if is_cut and all(parser.match(cell) is not None for cell in sample):
            own = replace(usual, threshold=None, labels=())  # this one gave labels already
        elif is_cut:
            _refuse_marks(run, runs, file, parser, usual)
        elif not study.multi_label and labels:
            if not (usual.field or usual.pattern) and (path := own_field(file, run, task, parser)):
                own = replace(usual, field=path, is_guessed=True)
                notes.append(f"Guessed for '{run.annotator}': --answer-field {quoted(path)}")
            if len(labels) == 2 and _are_scores(sample, parser, own, is_ordered):
                raise _needs_a_threshold(run, runs, merger, parser, own)
        found[run.annotator] = own
    return found, parser


def _refuse_marks(
    run: Run, runs: list[Run], file: str, parser: AnswerParser, extraction: Extraction
) -> None:
    own = [other for other in runs if other.annotator == run.annotator]
    numbers = np.concatenate([numbers_in(other, extraction) for other in own])
    cut = extraction.threshold or 0
    marks = [n for n in _off_the_scale(numbers, cut) if parser.match(str(n)) is None]
    if marks:
        rest = numbers[~np.isin(numbers, marks)]
        alias = quoted(f"{marks[0]}={parser.labels[int(marks[0] >= cut)]}")
        raise AnnotauditError(
            f"{file}: '{run.annotator}' gave {listed(map(str, marks))}, far off its other "
            f"numbers, which run from {np.nanmin(rest):g} to {np.nanmax(rest):g}. For a real "
            f"score, add --alias {alias}. For a failed call, add {_missing_flags(marks)}"
        )


def _off_the_scale(numbers: Floats, cut: float | None) -> list[int]:
    """Whole numbers such as -1 or 999, which a script saves where it got no score."""
    values = np.unique(numbers[np.isfinite(numbers)])
    low, rest = values[values < 0], values[values >= 0]
    is_lone = len(low) == 1 or (rest % 1).any()
    is_coded = is_lone and len(rest) and not (low % 1).any() and (cut is None or cut > 0)
    marks, scale = (list(map(int, low)), rest) if is_coded else ([], values)
    scale = np.union1d(scale, [] if cut is None else [cut])
    for n_low, n_high in ((0, 1), (1, 0), (1, 1), (0, 2), (2, 0)):
        inner = scale[n_low : len(scale) - n_high]
        if len(inner) < _FEWEST_ON_A_SCALE or (cut is not None and cut not in inner):
            continue
        outer = np.setdiff1d(scale, inner)
        gaps = np.maximum(outer - inner[-1], inner[0] - outer)
        if (gaps > _FAR * max(1.0, float(np.ptp(inner)))).all() and not (outer % 1).any():
            return [*marks, *map(int, outer)]
    return marks


def _missing_flags(marks: list[int]) -> str:
    return " ".join(f"--missing {mark}" for mark in marks)


def _reference_sample(runs: list[Run]) -> Counter[str]:
    sample: Counter[str] = Counter()
    for run in [run for run in runs if run.role != "llm"][:20]:
        cells = run.raw if run.status is None else run.raw.filter(run.status == 0)
        sample.update(spread(cells, 500))
    # Beside two labels, a skip is no third. In keep and skip, it is the second.
    labels = Counter({text: n for text, n in sample.items() if not status_of_pass(text)})
    return Counter(dict((labels if len(labels) > 1 else sample).most_common(MAX_LABELS // 2)))


def _are_scores(
    sample: Sequence[str], parser: AnswerParser, extraction: Extraction, is_ordered: bool
) -> bool:
    """Probabilities or ratings against two labels."""
    answers = [answer for cell in sample if isinstance(answer := extraction.answer_in(cell), str)]
    unread = [answer for answer in answers if parser.parse_extracted(answer) == UNPARSED]
    numbers = [n for answer in unread if (n := extraction.number_in(answer)) is not None]
    if any(number % 1 for number in numbers):
        return len(set(numbers)) > 1 and len(numbers) > len(answers) / 5
    # A small reference may have just two points of the LLM's own scale.
    is_a_scale = not is_ordered and all(as_number(label) is not None for label in parser.labels)
    return len(set(numbers)) > 2 and len(numbers) > len(answers) / 2 and not is_a_scale


def _needs_a_threshold(
    run: Run, runs: list[Run], merger: Merger, parser: AnswerParser, extraction: Extraction
) -> AnnotauditError:
    numbers = merger.by_item([run], [numbers_in(run, replace(extraction, threshold=0.5))])
    marks = _off_the_scale(numbers, None)
    numbers[np.isin(numbers, marks)] = np.nan
    low, high, labels = np.nanmin(numbers), np.nanmax(numbers), parser.labels
    for other in [other for other in runs if other.role != "llm"][:1]:
        cells = other.raw.cast(pl.String)
        codes = {cell: parser.match(cell) for cell in cells.drop_nulls().unique()}
        given = cells.replace_strict(codes, default=None, return_dtype=pl.Float64).to_numpy()
        reference = merger.by_item([other], [given])
        first, second = (numbers[(reference == code) & np.isfinite(numbers)] for code in (0, 1))
        if len(first) and len(second) and first.mean() > second.mean():
            labels = labels[::-1]
    middle = 0.5 if 0 <= low <= high <= 1 else float(f"{(low + high) / 2:.2g}")
    return AnnotauditError(
        f"{merger.layouts[run.grid].grid.name}: '{run.annotator}' gave numbers from {low:g} to "
        f"{high:g}, but the labels are {listed(parser.labels)}. Say where to cut them, with the "
        f"label for high numbers last, as in: --threshold {middle:g} --labels "
        f"{quoted(','.join(labels))} {_missing_flags(marks)}".rstrip()
    )
