"""Choose the back end that the options ask for, importing nothing else."""

import sys
from importlib.util import find_spec

from annotaudit.errors import AnnotauditError, missing_extra
from annotaudit.scoring.scorer import Scorer
from annotaudit.study.model import ModelOptions


def open_scorer(options: ModelOptions) -> Scorer:
    """A scorer, to use in a `with` block. Weights load at the first prompt, and stay loaded."""
    if not options.model:
        raise AnnotauditError(
            "Name the model with --model: a hub name such as google/flan-t5-small, a folder, "
            "or with --base-url the server's name for it."
        )
    if options.extra_body and not options.base_url:
        raise AnnotauditError("--extra-body is for a server. Add --base-url, or leave it out.")
    if options.ray:
        _require("ray", "Scoring on Ray", "ray", "pyarrow")
        from annotaudit.scoring.cluster.scorer import ClusterScorer

        return ClusterScorer(options, open_scorer)
    if options.base_url:
        from annotaudit.scoring.server.scorer import ServerScorer

        return ServerScorer(options)
    _require(
        "models", "Rerunning a model", "torch", "transformers", "huggingface_hub", "accelerate"
    )
    from annotaudit.scoring.local.checkpoint import find_checkpoint

    # Before torch is imported, so that a mistyped name is reported at once.
    checkpoint = find_checkpoint(options.model, options.revision, options.trust_remote_code)
    try:
        from annotaudit.scoring.local.scorer import LocalScorer
    except ImportError as error:
        if (error.name or "").startswith("annotaudit"):
            raise
        raise AnnotauditError(
            f"The model libraries are installed, but fail to load ({_first_cause(error)}). Their "
            "versions may not fit together: pip install --upgrade accelerate transformers torch"
        ) from None
    return LocalScorer(checkpoint, options)


def release_model() -> None:
    """Free the weights, or leave the Ray cluster, that were kept for the next scorer."""
    if loading := sys.modules.get("annotaudit.scoring.local.loading"):
        loading.unload()
    if start := sys.modules.get("annotaudit.scoring.cluster.start"):
        start.leave()


def _first_cause(error: BaseException) -> str:
    """transformers wraps it in an error that names only the class that was asked for."""
    while error.__cause__:
        error = error.__cause__
    return str(error).strip().partition("\n")[0].rstrip(".")


def _require(extra: str, purpose: str, *modules: str) -> None:
    try:
        found = all(find_spec(module) for module in modules)
    except ImportError:
        found = False
    if not found:
        raise missing_extra(extra, purpose)
