"""A scorer that hands chunks of prompts to a pool of Ray Data actors."""

import logging
import pickle
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from annotaudit.errors import AnnotauditError
from annotaudit.scoring.cluster.actor import Actor, Opener, Outcome
from annotaudit.scoring.cluster.start import join
from annotaudit.scoring.prompts import Prompt
from annotaudit.scoring.scorer import Ask, Batch, Scorer, Written
from annotaudit.study.model import ModelOptions

_log = logging.getLogger("annotaudit")
# Prompts in a chunk, which is saved when it comes back: a few seconds of an actor's time.
_CPU_CHUNK, _GPU_CHUNK = 16, 512
_CPUS_PER_ACTOR = 4


class ClusterScorer(Scorer):
    # Each window starts the actors anew.
    window = 50_000

    def __init__(self, options: ModelOptions, opener: Opener) -> None:
        self._options, self._opener = options, opener
        self._tell = cache(_log.info)  # each note once
        self._answered: Prompt | None = None
        # It loads no weights: it names the model and counts tokens, and may have no GPU.
        changes: dict[str, Any] = {"ray": None, "concurrency": None}
        if not options.base_url and Path(str(options.model)).is_dir():
            changes["model"] = str(Path(str(options.model)).resolve())
        self._here = opener(options.model_copy(update=changes | {"device": None}))
        self.identity = self._here.identity
        self.has_hidden_states = self._here.has_hidden_states
        self.context_limit = self._here.context_limit
        self._for_actors = options.model_copy(update=changes | {"dtype": self.identity.dtype})

    def count_tokens(self, texts: Sequence[str]) -> list[int]:
        return self._here.count_tokens(texts)

    def first_tokens(self, words: Sequence[str]) -> list[int] | None:
        return self._here.first_tokens(words)

    def note_answered(self, prompt: Prompt) -> None:
        self._answered = prompt

    def cost(self, n_prompts: int, n_tokens: int, n_labels: int) -> str:
        cost = self._here.cost if self._options.base_url else super().cost
        return f"{cost(n_prompts, n_tokens, n_labels)}, on Ray"

    def stream(
        self, prompts: Sequence[Prompt], words: Sequence[str], *, hidden: bool = False
    ) -> Iterator[Batch]:
        return self._run(prompts, words, hidden)

    def write(self, asks: Sequence[Ask]) -> Iterator[Written]:
        return self._run(asks, None, False)

    def _run(self, work: Sequence[Any], words: Sequence[str] | None, hidden: bool) -> Iterator[Any]:
        """`work` is prompts to score or, with no words, asks to reply to."""
        join(str(self._options.ray), self._options.concurrency)
        import ray

        try:
            dataset = self._dataset(work, words, hidden)
            for block in dataset.iter_batches(batch_size=None, prefetch_batches=0):
                for packed in block["outcome"]:
                    outcome: Outcome = pickle.loads(bytes.fromhex(packed))
                    for note in outcome.notes:
                        self._tell(note)
                    yield from outcome.batches
                    if outcome.error:
                        raise AnnotauditError(outcome.error)
        except ray.exceptions.RayError as error:
            reason = str(error).strip().splitlines()[-1][:300]
            raise AnnotauditError(
                f"Ray failed: {reason}. Every machine needs this version of annotaudit, and memory "
                "for a model per actor (see --concurrency)."
            ) from None

    def close(self) -> None:
        self._here.close()

    def _dataset(self, work: Sequence[Any], words: Sequence[str] | None, hidden: bool) -> Any:
        import ray.data

        context = ray.data.DataContext.get_current()
        context.enable_progress_bars = False
        context.print_on_execution_start = False
        logging.getLogger("ray.data").setLevel(logging.ERROR)
        n_actors, resources = self._pool(ray.cluster_resources())
        size = _GPU_CHUNK if "num_gpus" in resources else _CPU_CHUNK
        prompts = [prompt for prompt, _ in work] if words is None else work
        size = max(1, min(size, len(prompts) // n_actors))
        order = sorted(range(len(prompts)), key=lambda i: len(prompts[i].text), reverse=True)
        chunks = [order[start : start + size] for start in range(0, len(order), size)]
        rows = [{"chunk": pickle.dumps((c, [work[i] for i in c])).hex()} for c in chunks]
        n_actors = min(n_actors, len(rows))
        self._tell(f"Scoring on {n_actors} Ray actor{'s' * (n_actors != 1)}.")
        return ray.data.from_items(rows, override_num_blocks=len(rows)).map_batches(
            Actor,
            fn_constructor_args=(self._opener, self._for_actors, self.identity, words, hidden),
            fn_constructor_kwargs={"answered": self._answered},
            batch_size=1,
            compute=ray.data.ActorPoolStrategy(size=n_actors, max_tasks_in_flight_per_actor=2),
            # Ray would restart an actor that keeps running out of memory for ever.
            max_restarts=0,
            max_task_retries=0,
            **resources,
        )

    def _pool(self, available: dict[str, float]) -> tuple[int, dict[str, float]]:
        """How many actors, and what each one holds."""
        wanted, n_cpus = self._options.concurrency, int(available.get("CPU", 1))
        n_gpus = int(available.get("GPU", 0))
        if n_gpus and self.has_hidden_states and self._options.device != "cpu":
            n_actors = wanted or n_gpus
            return n_actors, {"num_gpus": 1 / -(-n_actors // n_gpus)}
        n_actors = min(wanted or max(2, n_cpus // _CPUS_PER_ACTOR), n_cpus)
        return n_actors, {"num_cpus": min(n_cpus // n_actors, _CPUS_PER_ACTOR)}
