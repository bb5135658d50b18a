"""Results of any shape with every section filled, built straight from the schema."""

from annotaudit.schema.base import VERDICTS
from annotaudit.schema.measures import CrossCheck
from annotaudit.schema.result import StoredResult

CROSS_CHECK = CrossCheck(
    among="llm", statistic="fleiss_kappa", library="statsmodels", n_items=9, ours=0.25, theirs=0.5
)


def e(value, spread=0.08, floor=0.0):
    return {"value": value, "low": max(value - spread, floor), "high": min(value + spread, 1)}


def undefined(reason):
    return {"value": None, "reason": reason}


def stored(
    tasks=("hate",),
    labels=("hateful", "offensive", "other"),
    models=("gpt", "claude", "llama"),
    people=("rater-one", "rater-two"),
    text="an item that was missed",
    file="labels.csv",
    healthy=(),
    compared=False,
    **provenance,
):
    """In each task that is not `healthy`, the first label collapses into the last."""
    built = [_task(name, labels, models, people, text, name in healthy) for name in tasks]
    for task in (task for task in built if "ranking" in task and not compared):
        task["ranking"]["tests"] = []
    findings = [
        {
            "id": "minority-miss",
            "severity": "fail",
            "task": task["name"],
            "annotator": one["name"],
            "label": labels[0],
            "message": f"'{one['name']}' missed 18 of 24 items of '{labels[0]}'. Rerun it.",
            "next_step": "Rerun it.",
        }
        for task in built
        for one in task["annotators"]
        if one["verdict"] == "fail"
    ]
    counts = {"n_read": 5012, "n_matched": 5000, "n_unmatched": 7, "n_duplicated": 3, "n_merged": 2}
    run = {
        "annotator": models[0],
        "task": tasks[0],
        "model": "org/small-model",
        "revision": "abc123",
    }
    return StoredResult.model_validate(
        {
            "verdict": min((task["verdict"] for task in built), key=VERDICTS.index),
            "max_miss": 0.3,
            "findings": findings,
            "tasks": built,
            "provenance": {
                "version": "0.1.0",
                "created": "2026-01-02T03:04:05Z",
                "inputs": [file],
                "study": {"llm": list(models), "human": list(people)},
                "notes": [f"Read {file} in the wide layout."],
                "ledger": [{"file": file, "format": "csv", **counts}],
                "runs": [run | {"prompt": f"Is it {labels[0]}?\n\n{{{{ text }}}}"}],
                **provenance,
            },
        }
    )


def _agreement(raw, kappa):
    indices = dict.fromkeys(["fleiss_kappa", "krippendorff_alpha"], e(kappa, floor=-1))
    return {"raw": e(raw, 0.01), "gwet_ac1": e(raw, 0.02), **indices}


def _task(name, labels, models, people, text, healthy):
    judged = [*(["vote"] if len(models) > 1 else []), *models]
    size = {"n_items": 400, "n_annotators": len(people)}
    human = size | _agreement(0.9, 0.81)
    miss = 0.04 if healthy else 0.75
    return {
        "name": name,
        "labels": labels,
        "fallback": labels[-1],
        "fallback_source": "name",
        "n_items": 5000,
        "n_reference": 400,
        "verdict": "pass" if healthy else "fail",
        "train_on": judged[0],
        "reference": {
            "kind": "several-humans",
            "n_humans": len(people),
            "n_ties": 3,
            "sampling": "random",
            "caveats": [f"'{people[0]}' started from a model's suggestion."],
        },
        "agreement": {
            "llm": size | _agreement(0.95, 0.84 if healthy else 0.03) if len(models) > 1 else None,
            "human": human,
        },
        "classes": [
            {
                "label": label,
                "n_reference": 24,
                "minority": at == 0,
                **_agreement(0.96, 0.02 if at == 0 and not healthy else 0.7),
                "agreement_verdict": "agreement-illusion" if at == 0 and not healthy else "healthy",
                "human_agreement": human,
                "human_share": e(1 / len(labels), 0.01),
                "prevalence": e(1 / len(labels), 0.01),
                "human_miss_rate": e(0.15),
                "n_hidden": {"value": 1234, "low": 911, "high": 1580},
            }
            for at, label in enumerate(labels)
        ],
        "annotators": [
            *(_annotator(one, labels, miss + at / 200, text) for at, one in enumerate(judged)),
            *(
                _annotator(one, (), 0, text) | {"role": "human", "verdict": None, "raw_answers": []}
                for one in people
            ),
        ],
        "examples": [
            {
                "item": f"id-{n}",
                "text": f"{text} {n}",
                "reference": labels[n % 2],
                "answers": {
                    one: labels[n % 2]
                    if (n + at) % 3 == 0 and at
                    else labels[-1 - (len(labels) == 2) * (n % 2)]
                    for at, one in enumerate(judged)
                },
            }
            for n in range(12)
        ],
        "cross_checks": [],
        "skipped": [{"check": "alt-test", "reason": "No rater shares 30 items with a model."}],
        **({} if healthy else _experiments(labels, models, judged)),
    }


def _annotator(name, labels, miss, text):
    flagged = miss > 0.5
    classes = []
    for at, label in enumerate(labels):
        lost = miss if at == 0 else 0.04
        share = (1 - miss * (at == 0) + miss * (at == len(labels) - 1)) / len(labels)
        classes.append(
            {
                "label": label,
                "n_labelled": round(5000 * share),
                "share": e(share, 0.01),
                "n_reference": 24,
                "n_missed": round(24 * lost),
                "miss_rate": {"value": 0.75, "low": 0.551, "high": 0.88}
                if lost == 0.75
                else e(lost),
                "precision": e(0.9) if at else undefined("it never gave this label"),
                "recall": e(1 - lost),
                "f1": e(0.9 - lost / 2),
                "false_flag_rate": e(0.02),
                "miss_verdict": "flag" if lost > 0.5 else "clear",
                "evidence": "confirmed" if lost > 0.5 else None,
                "verdict": "fail" if lost > 0.5 else "pass",
                "missed_as": [{"label": labels[at - 1], "n": round(24 * lost) - (lost > 0.5)}],
                "unanswered": {"refusal": 2} if at == 0 else {},
            }
        )
    use = {"odds_ratio": {"value": 3.1, "low": 2.2, "high": 4.5}, "error_flow": e(0.9)}
    return {
        "name": name,
        "role": "derived" if name == "vote" else "llm",
        "verdict": "fail" if flagged else "pass",
        "n_answered": 4990,
        "unanswered": {"refusal": 10},
        "fallback_rate": e(0.6),
        "accuracy": e(0.8),
        "baseline_accuracy": e(0.7),
        "macro_f1": e(1 - miss / 2),
        "cohen_kappa": e(0.4),
        "fallback_use": use | {"verdict": "collapse" if flagged else "clear", "flow_baseline": 0.5},
        "alt_test": {
            "winning_rate": 0.7,
            "advantage_probability": 0.91,
            "n_humans": 2,
            "epsilon": 0.1,
        },
        "classes": classes,
        "raw_answers": [
            {"raw": f"I cannot label: {text}", "n": 10, "label": None, "status": "refusal"}
        ],
    }


def _classes(labels, miss):
    return [
        {"label": label, "n_reference": 24, "n_missed": round(24 * rate), "miss_rate": e(rate)}
        for label, rate in zip(labels, [miss] + [0.125] * len(labels), strict=False)
    ]


def _quality(labels, miss, **more):
    classes = [one | {"precision": e(0.7), **more} for one in _classes(labels, miss)]
    return {"accuracy": e(0.8), "macro_f1": e(0.9 - miss / 2), "classes": classes}


def _experiments(labels, models, judged):
    shares = [{labels[0]: share, labels[-1]: 1 - share} for share in (0.02, 0.3)]
    return {
        "recoveries": [
            {
                "annotator": models[0],
                "verdict": "recovered",
                "message": "Offsets recovered 12 of the 18 missed items.",
                "offsets": {label: 2.5 * (label == labels[0]) for label in labels},
                "fitted_to": "human-shares",
                "n_scored": 5000,
                "n_reference": 400,
                "native": _quality(labels, 0.75, n_false_flags=1, share=0.1),
                "corrected": _quality(labels, 0.25, n_false_flags=6, share=0.2),
                "gain": e(0.25),
                "lift": e(0.2),
                "p_value": 0.0005,
                "label": labels[0],
                "n_recovered": 12,
                "n_false_flags_added": 5,
                "meets_max_miss": True,
                "stored_match": e(0.97, 0.01),
                "label_mass": 0.93,
                "censored_rate": 0,
                "margins": [
                    {
                        "label": labels[0],
                        "edges": list(range(-8, 3)),
                        "in_class": [0, 0, 1, 1, 2, 4, 7, 3, 4, 2],
                        "others": [9, 40, 120, 130, 60, 11, 4, 1, 1, 0],
                        "threshold": -2.5,
                    }
                ],
            }
        ],
        "diagnoses": [
            {
                "name": "wording",
                "annotator": models[0],
                "verdict": "prompt-sensitive",
                "message": "Leaving out one sentence ends the collapse.",
                "n_items": 200,
                "charted": ["macro_f1", "corrected_macro_f1"],
                "chance": 0.33,
                "rows": [
                    {
                        "name": name,
                        "values": {"macro_f1": e(f1), "corrected_macro_f1": e(0.7)},
                        "shares": share,
                    }
                    for name, f1, share in zip(
                        ["your prompt", f"without: If unsure, answer {labels[-1]}."],
                        (0.2, 0.6),
                        shares,
                        strict=True,
                    )
                ],
            },
            {
                "name": "probe",
                "annotator": models[0],
                "verdict": "skipped",
                "message": "No hidden states.",
            },
        ],
        "remedies": [
            {
                "action": "apply-offsets",
                "message": "Apply the offsets.",
                "macro_f1": e(0.77),
                "gain": e(0.25),
            }
        ],
        "ranking": {
            "message": "No model is clearly best.",
            "candidates": [
                {
                    "name": name,
                    "kind": "vote" if name == "vote" else "llm",
                    "rank": at + 1,
                    "macro_f1": e(0.62 - at / 400),
                    "worst_label": labels[0],
                    "worst_miss_rate": e(0.75),
                    "false_flag_rate": e(0.02),
                    "tied_with": [other for other in judged if other != name],
                }
                for at, name in enumerate(judged)
            ],
            "tests": [
                {
                    "first": judged[0],
                    "second": name,
                    "n_items": 400,
                    "difference": e(0.01, floor=-1),
                    "p_value": 0.62,
                    "differ": False,
                }
                for name in judged[1:]
            ],
            "shared_errors": [
                {"label": labels[0], "n_reference": 24, "n_missed_by_all": 15, "n_expected": 10.1}
            ],
            "notes": ["Shared errors undermine the consensus."],
        },
        "slices": [
            {
                "column": "source",
                "value": value,
                "annotator": judged[0],
                "n_items": 2500,
                "fallback_rate": e(miss),
                "fallback_differs": False,
                "classes": [
                    one | {"differs": miss > 0.8 and at == 0}
                    for at, one in enumerate(_classes(labels, miss))
                ],
            }
            for value, miss in (("forum", 0.875), ("news", 0.5))
        ],
        "downstream": [
            {
                "trained_on": source,
                "annotator": None if source == "human" else judged[0],
                "n_train": 4000,
                "n_test": 200,
            }
            | _quality(labels, miss)
            for source, miss in (("llm", 0.875), ("corrected", 0.375), ("human", 0.25))
        ],
    }


def changed(result, **fields):
    """The result with these fields of its first task replaced."""
    first, *others = result.tasks
    return result.model_copy(update={"tasks": (first.model_copy(update=fields), *others)})
