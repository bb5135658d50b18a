"""Find a model, and the exact version of it, without importing torch."""

import hashlib
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from annotaudit.errors import AnnotauditError

_MODEL_FILES = (".json", ".safetensors", ".bin", ".model", ".txt", ".jinja", ".py", ".tiktoken")


@dataclass(frozen=True)
class Checkpoint:
    source: str
    """What transformers is asked to load."""
    name: str
    """The hub name, or the folder's own name."""
    version: str
    """The hub's commit, or a digest of the folder's files."""
    revision: str | None
    trusts_its_code: bool


def find_checkpoint(model: str, revision: str | None, trust: bool) -> Checkpoint:
    path = Path(model).expanduser()
    if path.is_dir():
        return Checkpoint(str(path), path.resolve().name, _version(path, revision), None, trust)
    if path.exists():
        raise AnnotauditError(
            f"The model {model} is a file. Give the folder that holds config.json, or serve a "
            "GGUF file with llama.cpp and use --base-url."
        )
    from huggingface_hub import hf_hub_download

    try:
        config = hf_hub_download(model, "config.json", revision=revision)
    except Exception as error:  # the hub's client has many kinds, which change between releases
        raise AnnotauditError(_not_found(model, revision, error)) from None
    return Checkpoint(model, model, Path(config).parent.name, revision, trust)


def _version(path: Path, revision: str | None) -> str:
    if not (path / "config.json").is_file():
        raise AnnotauditError(
            f"The model folder {path} has no config.json. Give a folder that save_pretrained wrote."
        )
    if revision:
        raise AnnotauditError(f"--revision is for hub models, and {path} is a folder. Remove it.")
    digest = hashlib.sha256()
    try:
        for file in sorted(path.iterdir()):
            if file.suffix in _MODEL_FILES and file.is_file():
                status = file.stat()
                stamp = (status.st_size, status.st_mtime_ns, status.st_ctime_ns)
                digest.update(file.name.encode() + _file_digest(file.resolve(), stamp))
    except OSError as error:
        raise AnnotauditError(f"Cannot read the model folder {path}: {error.strerror}.") from None
    return f"sha256:{digest.hexdigest()[:16]}"


@lru_cache(maxsize=256)
def _file_digest(path: Path, _stamp: tuple[int, ...]) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()


def _not_found(model: str, revision: str | None, error: Exception) -> str:
    kind = type(error).__name__
    if kind == "GatedRepoError":
        return f"The model '{model}' is gated. Accept its terms on the hub, then run: hf auth login"
    name = f"'{model}' at revision '{revision}'" if revision else f"'{model}'"
    where = "the Hugging Face hub does not offer it"
    if kind == "LocalEntryNotFoundError":
        where = "it is not in the download cache, and the Hugging Face hub did not supply it"
    return (
        f"Cannot find the model {name}: it is not a folder, and {where}. Check the name and the "
        "network; a private model needs 'hf auth login', and a server's model needs --base-url."
    )
