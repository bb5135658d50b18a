"""Readout: is the answer in the scores and lost on the way out, and how cheaply is it got back?"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np
import polars as pl

from annotaudit.diagnostics.case import Audited, Case, Request, Skip
from annotaudit.diagnostics.figures import estimates, label_shares, outcome
from annotaudit.diagnostics.model import Model
from annotaudit.diagnostics.prompts.sentences import UNSPACED
from annotaudit.errors import AnnotauditError, listed
from annotaudit.interval import Interval
from annotaudit.schema.diagnosis import Diagnosis, DiagnosisRow
from annotaudit.stats.arrays import Bools, Floats, Ints
from annotaudit.stats.contrast import contrast, stratified_folds
from annotaudit.stats.crossfit import N_FOLDS, ScoredItems, cross_fit, draw_folds, fitting_problem
from annotaudit.stats.recovery import assess_offsets
from annotaudit.stats.unlabelled import subsampled
from annotaudit.store import load_scores
from annotaudit.store.layout import READOUTS, readout_prefixes
from annotaudit.study.toml import split_score_source
from annotaudit.table import ITEM

FIT_SIZES = (25, 50, 100, 250, 500, 1000)
_PRIOR_FACTORS = {"halved": 0.5, "doubled": 2.0}
_MOST_ITEMS = 5000
_FEWEST_HARD_ITEMS = 20
_NAMES = {"sum": "Sum of tokens", "mean": "Mean per token", "first": "First token"}
_AFTER = "macro_f1_with_offsets"
_MOST_CHARACTERS = 5000
_MOST_TERMS = 20_000
_ByReadout = dict[str, Floats]


def diagnose(case: Case, audited: Audited, model: Model | None) -> Diagnosis:
    case.need_reference()
    rows = case.in_order(audited.rows)
    is_checked = case.reference[rows] >= 0
    rows = np.concatenate([rows[is_checked][:_MOST_ITEMS], rows[~is_checked][:_MOST_ITEMS]])
    items = case.scored(rows, audited.scores(rows))
    if not len(items.checked):
        raise Skip("None of the scored items has a reference label.")
    judged = case.judged(rows)[0]
    known = _known_readouts(case, audited, model)
    readouts = _readouts(case, audited, known, rows)
    sizes, priors, cheap = _without_labels(case, audited, items, judged)
    hard, lexical = _hard_items(case, rows[items.checked], items, judged)
    return outcome(
        verdict=audited.recovery.verdict,
        message=" ".join(filter(None, [_compared(audited, known, readouts), cheap, lexical])),
        n_items=len(items.checked),
        charted=("macro_f1", _AFTER, "macro_f1_by_chance"),
        rows=(*readouts, *sizes, *priors, *hard),
    )


def _known_readouts(case: Case, audited: Audited, model: Model | None) -> _ByReadout:
    """All three, if the model was rerun or its scores came from a file of `annotaudit score`."""
    if model:
        values = model.readouts(Request(case.own_setup(), audited.rows)).values
        return dict(zip(READOUTS, values.swapaxes(0, 1), strict=True))
    ids = case.task.items[ITEM].gather(audited.rows).cast(pl.String).to_frame("item")
    for source in case.study.scores if audited.run else ():
        with suppress(AnnotauditError, pl.exceptions.ColumnNotFoundError):
            rows = load_scores(split_score_source(source)[1]).for_task(case.task.name)
            rows = ids.join(rows.unique("item"), on="item", how="left", maintain_order="left")
            chosen = next((name for name in READOUTS if f"{name}_{case.labels[0]}" not in rows), "")
            found = {
                name: rows[[prefix + label for label in case.labels]].to_numpy()
                for name, prefix in zip(READOUTS, readout_prefixes(chosen), strict=True)
            }
            is_whole = chosen and np.isfinite([*found.values()]).all()
            if is_whole and np.allclose(found[chosen], audited.values):
                return found
    return {}


def _readouts(case: Case, audited: Audited, known: _ByReadout, rows: Ints) -> list[DiagnosisRow]:
    found, recovery = [], audited.recovery
    for name, values in (known or {"": audited.values}).items():
        scores = values[np.searchsorted(audited.rows, rows)]
        row = DiagnosisRow(
            name=_NAMES.get(name, "Stored scores"),
            values={"macro_f1": recovery.native.macro_f1, _AFTER: recovery.corrected.macro_f1},
            shares=label_shares(case, rows, scores.argmax(axis=1)),
            verdict=recovery.verdict,
        )
        # The audit has judged its own scores, and a second split must not seem to disagree.
        if not _alike(values, audited.values):
            items, rng = case.scored(rows, scores), case.rng("readout")
            own = assess_offsets(items, rng, prior=audited.prior, fallback=audited.fallback)
            if both := own.comparison:
                measures = estimates(macro_f1=both.before, **{_AFTER: both.after})
                row = row.model_copy(update={"values": measures, "verdict": own.verdict})
        found.append(row)
    return found


def _alike(one: Floats, other: Floats) -> bool:
    return np.allclose(one - one[:, :1], other - other[:, :1], rtol=0, atol=1e-5)


def _compared(audited: Audited, known: _ByReadout, rows: list[DiagnosisRow]) -> str:
    def figures(row: DiagnosisRow) -> str:
        before, after = (row.values[name].value or 0 for name in ("macro_f1", _AFTER))
        return f"{before:.2f} to {after:.2f} ({(row.verdict or '').replace('-', ' ')})"

    if all(_alike(values, audited.values) for values in known.values()):
        why = "The three readouts are the same" if known else "Only one readout is stored"
        return f"{why}. Offsets take macro-F1 from {figures(rows[0])}."
    each = "; ".join(f"{row.name.lower()}, {figures(row)}" for row in rows)
    return f"Macro-F1 before and after offsets: {each}."


def _without_labels(
    case: Case, audited: Audited, items: ScoredItems, judged: Bools
) -> tuple[list[DiagnosisRow], list[DiagnosisRow], str]:
    prior = fitting_problem(items, items.checked)[1] if audited.prior is None else audited.prior

    def row(name: str, shares: Floats, size: int) -> Iterator[DiagnosisRow]:
        if found := subsampled(items, shares, size, judged, case.rng("subsamples", str(size))):
            yield DiagnosisRow(name=name, values=estimates(**{_AFTER: found.macro_f1}))

    by_size = {n: own for n in FIT_SIZES for own in row(f"Fitted on {n:,} unlabelled", prior, n)}
    if not by_size:
        return [], [], ""
    least, most, rare = min(by_size), max(by_size), int(prior.argmin())
    priors = list(row("Uniform prior", np.full(len(prior), 1 / len(prior)), most))
    for how, factor in _PRIOR_FACTORS.items():
        shares = np.where(np.arange(len(prior)) == rare, prior * factor, prior)
        name = f"Prior with the odds of {listed([case.labels[rare]])} {how}"
        priors += row(name, shares / shares.sum(), most)
    reached = " and ".join(
        f"{by_size[n].values[_AFTER].value:.2f} from {n:,}" for n in dict.fromkeys((least, most))
    )
    worst = min(each.values[_AFTER].value or 0 for each in priors[1:])
    source = "the reference's label shares" if audited.prior is None else "your prior"
    text = (
        f"Given {source}, offsets reach {reached} unlabelled items. With one label's odds off by "
        f"a factor of two they reach {worst:.2f} at worst, and with a uniform prior "
        f"{priors[0].values[_AFTER].value:.2f}."
    )
    return list(by_size.values()), priors, text


def _hard_items(
    case: Case, rows: Ints, items: ScoredItems, judged: Bools
) -> tuple[list[DiagnosisRow], str]:
    """Offsets on the items that surface words get wrong: is there more in the scores than those?"""
    is_hard = lexical_errors(case, rows)
    if is_hard is None:
        return [], "The TF-IDF control needs the items' text."
    hard = rows[is_hard]
    judged = judged & (np.bincount(case.reference[hard], minlength=case.n_labels) > 0)
    if len(hard) < _FEWEST_HARD_ITEMS or judged.sum() < 2:
        return [], "A TF-IDF classifier gets too few items wrong to test offsets on them."
    rng = case.rng("hard items")
    corrected = cross_fit(items, draw_folds(items, rng))[is_hard]
    own = replace(case.scored(hard, items.scores[items.checked][is_hard]), strata=None)
    found = contrast(own, own.native, corrected, judged, rng)
    chance = max(found.after.value - found.lift.value, 0)
    values = estimates(
        macro_f1=found.before,
        **{_AFTER: found.after},
        macro_f1_by_chance=Interval(chance, chance, chance),
    )
    meaning = "offsets add nothing clear there"
    if found.is_better():
        meaning = "surface words do not explain the gain"
    text = (
        f"On the {len(hard):,} items that a TF-IDF classifier gets wrong, offsets reach "
        f"{found.after.value:.2f} and shuffled labels {chance:.2f} (p = {found.p_value:.2g}): "
        f"{meaning}."
    )
    return [DiagnosisRow(name="Items that TF-IDF gets wrong", values=values)], text


def lexical_errors(case: Case, rows: Ints) -> Bools | None:
    """The rows that a classifier trained on the other folds gets wrong. None without text."""
    texts = case.texts.gather(rows).str.head(_MOST_CHARACTERS).to_list()
    if not any(text.strip() for text in texts):
        return None
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.linear_model import LogisticRegression

    is_unspaced = 2 * sum(bool(UNSPACED.search(text)) for text in texts) > len(texts)
    features = TfidfVectorizer(
        analyzer="char" if is_unspaced else "word",
        # The default pattern breaks words at vowel signs, and drops emoji.
        token_pattern=None if is_unspaced else r"[^\s.,;:!?\"()]+|\S",
        ngram_range=(1, 2),
        sublinear_tf=True,
        max_features=_MOST_TERMS,
    ).fit_transform(texts)
    truth = case.reference[rows]
    folds = stratified_folds(truth, case.related[rows], N_FOLDS, case.rng("lexical"))
    is_wrong = np.zeros(len(rows), dtype=bool)
    for held_out in (folds == fold for fold in np.unique(folds)):
        if len(np.unique(truth[~held_out])) > 1:
            classifier = LogisticRegression(class_weight="balanced", max_iter=1000)
            classifier.fit(features[~held_out], truth[~held_out])
            is_wrong[held_out] = classifier.predict(features[held_out]) != truth[held_out]
    return is_wrong
