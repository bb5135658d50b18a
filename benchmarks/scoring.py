"""Score capture against llama.cpp, lm-evaluation-harness and a bare forward pass, in one process.

    CMAKE_ARGS=-DGGML_NATIVE=ON pip install --no-binary llama-cpp-python llama-cpp-python
    pip install ".[models]" gguf lm-eval
    python -m benchmarks.scoring cebab_text/items.csv --case long-single --peer llama.cpp-8

The file needs a `text` column of reviews. Times are CPU seconds an item, with the same threads for
everyone, and leave out loading the model. annotaudit's are in fp32, and include rendering,
tokenising, the shared prefix, its self-check and writing the score file. Each peer gets its best
setting, found on a few items. The methods take turns, and each figure is the median of the rounds.
bfloat16 is timed once, beside float32. On a processor that must emulate it, it gets a few items.
"""

import argparse
import contextlib
import io
import logging
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
import torch

from annotaudit import Study
from annotaudit.scoring.backends import open_scorer
from annotaudit.scoring.local import device
from annotaudit.scoring.plan import Job
from annotaudit.scoring.prompts import Template, common_length
from annotaudit.scoring.run import run as run_jobs
from annotaudit.store import load_scores
from annotaudit.table import ITEM
from tests.scoring.at_once import at_once
from tests.scoring.llama_cpp import write_gguf

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
LONG = """You are helping to build a dataset of restaurant reviews. Read one review and decide how \
the writer felt about the visit as a whole.

Choose the first label when the writer enjoyed the visit, would return, or recommends the place, \
even if they mention a small fault. Choose the second label when the writer was let down, warns \
other people away, or describes a fault that spoiled the meal. Choose the third label when praise \
and complaint are roughly in balance, or when the writer calls the visit ordinary. Choose the last \
label when the review reports facts and expresses no feeling at all.

Judge the writer's opinion, not your own. Weigh food, service, noise and atmosphere as the writer \
weighs them. A remark about price counts only when the writer says whether the meal was worth it. \
Read sarcasm for what it means, not for what it literally says. Ignore spelling mistakes, star \
ratings, and anything said about other restaurants or about earlier visits. If the review changes \
its mind halfway through, trust its conclusion. Do not guess at things that the writer leaves \
out, and do not explain your choice. Reply with exactly one of these labels: {{ labels }}.

Review: {{ text }}
Sentiment:"""
SHORT = "Label the review as one of: {{ labels }}.\nReview: {{ text }}\nSentiment:"
MIXED = ("Positive", "Negative", "Mixed feelings", "No clear opinion")
SINGLE = ("Positive", "Negative", "Mixed", "None")
CASES = {"long-mixed": (LONG, MIXED), "long-single": (LONG, SINGLE), "short-mixed": (SHORT, MIXED)}
PEER_BATCH_SIZES = (1, 4, 16)
BARE_BATCH_SIZE = 16
PEERS = ("llama.cpp-8", "llama.cpp-32", "lm-eval", "bare", "bfloat16")
N_TRIAL_ITEMS = 48
# By the number of items: how many times as fast as llama.cpp at 8 bits.
TARGETS = {300: 1.25, 1000: 1.4}


def timed(work, n_items):
    start = time.process_time()
    with contextlib.redirect_stderr(io.StringIO()):
        result = work()
    return (time.process_time() - start) / n_items, result


def run_annotaudit(study, source, labels, texts):
    items = pl.DataFrame({ITEM: range(len(texts)), "text": texts})
    job = Job("", items, Template(source), tuple(labels), tuple(labels))
    with tempfile.TemporaryDirectory() as name, open_scorer(study) as scorer:
        run_jobs([job], scorer, output := Path(name) / "scores.csv", study)
        scores = load_scores(output)
    return scores.frame.select(f"score_{label}" for label in labels).to_numpy()


def run_harness(model, tokenizer, prompts, labels, batch_size):
    from lm_eval.api.instance import Instance
    from lm_eval.models.huggingface import HFLM

    peer = HFLM(model, tokenizer=tokenizer, batch_size=batch_size)
    requests = [Instance("loglikelihood", {}, (p, f" {x}"), 0) for p in prompts for x in labels]
    scores = [score for score, _ in peer.loglikelihood(requests, disable_tqdm=True)]
    return np.reshape(scores, (len(prompts), -1))


def llama_cpp_methods(tokens, labels, n_threads, wanted):
    from benchmarks.scoring_llama_cpp import SETTINGS, Peer, quantised

    with tempfile.TemporaryDirectory() as name:
        write_gguf(MODEL, full := Path(name) / "f32.gguf")
        for peer, path in (("llama.cpp-8", quantised(full)), ("llama.cpp-32", full)):
            if peer not in wanted:
                continue
            run = partial(Peer(path, n_threads).scores, labels=labels)
            few = tokens[:N_TRIAL_ITEMS]
            seconds = {s: timed(partial(run, few, setting=s), 1)[0] for s in SETTINGS}
            # A few items cannot tell whether batches gain more than shared starts, so both run.
            for alone in (True, False):
                best = min((s for s in SETTINGS if (s.n_together == 1) == alone), key=seconds.get)
                method = f"{peer}, batch {best.n_together}{', flash' * best.flash_attention}"
                yield method, partial(run, tokens, setting=best)


@torch.inference_mode()
def run_bare(model, own_tokens):
    """No prefix, labels, output head or padding: as many tokens, in rows of the mean length."""
    stream = torch.tensor([token for tokens in own_tokens for token in tokens])
    width = len(stream) // len(own_tokens)
    with device.fast_linear_layers(model):
        for batch in stream[: len(stream) // width * width].view(-1, width).split(BARE_BATCH_SIZE):
            model.model(batch, use_cache=False)


def measure(name, texts, arguments):
    source, labels = CASES[name]
    study = Study(model=MODEL, plain=True, device="cpu", dtype="float32")
    scorer = open_scorer(study)
    at_once(scorer, ["Warm up."], labels)
    model, tokenizer = scorer.model, scorer._tokenizer
    prompts = [Template(source).render({"text": text}, labels=labels).text for text in texts]
    tokens = [tuple(ids) for ids in tokenizer(prompts).input_ids]
    label_ids = tokenizer([f" {label}" for label in labels]).input_ids
    n_shared = common_length(tokens)
    own = [ids[n_shared:] for ids in tokens]
    print(
        f"\n{name}: {len(texts)} items, {n_shared} shared tokens, "
        f"{np.mean(list(map(len, own))):.0f} an item, labels of {list(map(len, label_ids))} tokens"
    )
    # The slow methods get a few items, spread evenly over the lengths.
    by_length = np.argsort([len(ids) for ids in own], kind="stable")
    few = [int(part[len(part) // 2]) for part in np.array_split(by_length, arguments.few_items)]
    every = list(range(len(texts)))

    peers, wanted = {}, arguments.peer or PEERS
    if any("llama.cpp" in peer for peer in wanted) and all(len(ids) == 1 for ids in label_ids):
        found = llama_cpp_methods(tokens, [id for [id] in label_ids], arguments.threads, wanted)
        peers |= {method: (work, every) for method, work in found}
    if "lm-eval" in wanted:
        run = partial(run_harness, model, tokenizer, [prompts[i] for i in few], labels)
        size = min(PEER_BATCH_SIZES, key=lambda size: timed(partial(run, size), 1)[0])
        peers[f"lm-evaluation-harness, batch {size}"] = (partial(run, size), few)
    methods = {
        "annotaudit": (partial(run_annotaudit, study, source, labels, texts), every),
        **peers,
    }
    if "bare" in wanted:
        methods["bare forward pass"] = (partial(run_bare, model, own), every)

    times, scores = {method: [] for method in methods}, {}
    for _ in range(arguments.rounds):
        for method, (work, rows) in methods.items():
            seconds, scores[method] = timed(work, len(rows))
            times[method].append(seconds)
    plain_study = study.model_copy(update={"fast": False})
    plain = run_annotaudit(plain_study, source, labels, [texts[i] for i in few])
    ratios = {method: np.divide(each, times["annotaudit"]) for method, each in times.items()}
    for method, (_, rows) in methods.items():
        ratio = ratios[method]
        line = f"  {method:34}{np.median(times[method]):7.3f} s{np.median(ratio):7.2f} times ours"
        if scores[method] is not None:
            gap = np.abs(scores[method][[rows.index(i) for i in few]] - plain).max()
            line += f" ({ratio.min():.2f} to {ratio.max():.2f}); {gap:.1e} from the plain path"
        print(line)
    if peers:
        fastest = min(peers, key=lambda method: np.median(times[method]))
        print(f"  {np.median(ratios[fastest]):.2f} times as fast as the fastest peer: {fastest}")
    eight_bits = [np.median(ratios[method]) for method in peers if "llama.cpp-8" in method]
    if eight_bits and (target := TARGETS.get(len(texts))):
        is_met = min(eight_bits) >= target
        print(f"  The target, {target} times llama.cpp-8, is {'met' if is_met else 'MISSED'}")


def measure_bfloat16(name, texts):
    source, labels = CASES[name]
    is_native = device.has_bfloat16_instructions()
    texts, found = texts if is_native else texts[:N_TRIAL_ITEMS], []
    for dtype in ("float32", "bfloat16"):
        study = Study(model=MODEL, plain=True, device="cpu", dtype=dtype)
        at_once(open_scorer(study), ["Warm up."], labels)
        found.append(timed(partial(run_annotaudit, study, source, labels, texts), len(texts)))
    (exact_seconds, exact), (seconds, scores) = found
    n_changed = (scores.argmax(axis=1) != exact.argmax(axis=1)).sum()
    print(
        f"\n{name}: {len(texts)} items, {'with' if is_native else 'no'} bfloat16 instructions\n"
        f"  {'annotaudit, bfloat16':34}{seconds:7.3f} s{seconds / exact_seconds:7.2f} times ours; "
        f"{np.abs(scores - exact).max():.2g} from float32, and {n_changed} labels change"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("reviews", type=Path)
    parser.add_argument("--case", choices=CASES, action="append")
    parser.add_argument("--items", type=int, action="append", help="default: 300 and 1000")
    parser.add_argument("--peer", choices=PEERS, action="append")
    parser.add_argument("--few-items", type=int, default=6)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--threads", type=int, default=1)
    arguments = parser.parse_args()
    logging.getLogger("lm_eval").setLevel(logging.ERROR)
    torch.set_num_threads(arguments.threads)
    texts = pl.read_csv(arguments.reviews)["text"].unique(maintain_order=True)
    for name in arguments.case or CASES:
        for n_items in (sizes := arguments.items or list(TARGETS)):
            measure(name, texts.head(n_items).to_list(), arguments)
        if "bfloat16" in (arguments.peer or PEERS):
            measure_bfloat16(name, texts.head(min(sizes)).to_list())


if __name__ == "__main__":
    main()
