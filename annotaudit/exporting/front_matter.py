"""Keep a dataset card's front matter true to the exported files.

`load_dataset` casts the files to the features listed there, and checks each split's rows.
"""

import re
from collections.abc import Mapping
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath
from typing import Any

import yaml

from annotaudit.errors import AnnotauditError
from annotaudit.exporting.shards import Shard
from annotaudit.reading.columns.hub_splits import split_names

FRONT_MATTER = re.compile(r"\ufeff?\s*---[ \t]*\r?\n(.*?\n)??---[ \t]*(?:\r?\n|\Z)", re.S)
# The lines that belong to a key: indented ones and list items, with gaps and comments among them.
_INSIDE = r"(?:(?:\r?\n|#.*\n)*[ \t-].*\n)*"
_DEFAULT = "default"
Files = Mapping[Path, tuple[Shard, int]]
"""By their path in the dataset, each with its size on the disk."""


def described(card: str, files: Files, name: Path) -> tuple[str, list[str]]:
    """The card, and the splits that it lists no more. Only two of its keys are written again."""
    if not (found := FRONT_MATTER.match(card)) or not (text := found[1]):
        return card, []
    try:
        old = yaml.safe_load(text) or {}
        new, gone = _keys(old, files)
    except (yaml.YAMLError, AttributeError, KeyError, TypeError) as error:
        raise AnnotauditError(
            f"Cannot read the front matter of {name} ({' '.join(str(error).split())[:120]}). "
            "Correct its `configs` and `dataset_info`, or move the card away."
        ) from None
    newline = "\r\n" if "\r\n" in text else "\n"
    for key, value in new.items():
        if value != old.get(key):
            block = re.search(rf"""^["']?{key}["']? *:.*\n{_INSIDE}""", text, re.M)
            start, end = block.span() if block else (len(text), len(text))
            dumped = yaml.safe_dump({key: value}, sort_keys=False, allow_unicode=True)
            text = text[:start] + dumped.replace("\n", newline) * bool(value) + text[end:]
    return card[: found.start(1)] + text + card[found.end(1) :], gone


def _keys(old: Mapping[str, Any], files: Files) -> tuple[dict[str, Any], list[str]]:
    configs, subsets, gone = [], dict[str, dict[str, list[Path]]](), list[str]()
    for config in old.get("configs") or ():
        name, splits = config["config_name"], _splits(config, files)
        gone += [f"{name}/{split}" for split, paths in splits.items() if not paths]
        if any(splits.values()):
            subsets[name] = {split: paths for split, paths in splits.items() if paths}
            configs.append(config if all(splits.values()) else _only(config, subsets[name]))
    infos = old.get("dataset_info") or []
    kept = []
    for info in _as_list(infos):
        own = subsets.get(_subset(info, subsets)) if old.get("configs") else _by_name(files)
        kept += [_info(info, own, files)] if own else []
    is_list = isinstance(infos, list) or not kept
    return {
        "dataset_info": (kept if is_list else kept[0]) or None,
        "configs": configs or None,
    }, gone


def _subset(info: Mapping[str, Any], subsets: Mapping[str, Any]) -> str:
    return info.get("config_name") or (next(iter(subsets)) if len(subsets) == 1 else _DEFAULT)


def _splits(config: Mapping[str, Any], files: Files) -> dict[str, list[Path]]:
    """`data_files` is a pattern, a list of them, a list of splits, or absent."""
    folder, listed = config.get("data_dir") or "", config.get("data_files")

    def matching(patterns: str | list[str]) -> list[Path]:
        full = [str(PurePosixPath(folder, one)) for one in _as_list(patterns)]
        full += [one.replace("**/", "") for one in full]
        return [path for path in files if any(fnmatchcase(path.as_posix(), one) for one in full)]

    if not listed:
        return _by_name({path: files[path] for path in matching("*")}) or {"train": []}
    if isinstance(_as_list(listed)[0], str):
        return {"train": matching(listed)}
    return {one["split"]: matching(one["path"]) for one in listed}


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _by_name(files: Files) -> dict[str, list[Path]]:
    names = split_names([*files]) if files else []
    pairs = [*zip(files, names if any(names) else ["train"] * len(names), strict=True)]
    return {split: [path for path, own in pairs if own == split] for _, split in pairs if split}


def _only(config: Mapping[str, Any], splits: Mapping[str, Any]) -> dict[str, Any]:
    return {**config, "data_files": [one for one in config["data_files"] if one["split"] in splits]}


def _info(old: Mapping[str, Any], splits: Mapping[str, list[Path]], files: Files) -> dict[str, Any]:
    shard, _ = next(iter(files.values()))
    order = [one["name"] for one in old.get("splits") or ()]
    sizes = [
        {
            "name": split,
            "num_bytes": sum(files[path][0].n_bytes for path in splits[split]),
            "num_examples": sum(files[path][0].added.height for path in splits[split]),
        }
        for split in dict.fromkeys([*order, *splits])
        if split in splits
    ]
    kept = [one for one in old.get("features") or () if one["name"] not in shard.hidden]
    new = {
        "features": kept + [_feature(*pair) for pair in shard.features.items()],
        "splits": sizes,
        "download_size": sum(files[path][1] for paths in splits.values() for path in paths),
        "dataset_size": sum(one["num_bytes"] for one in sizes),  # type: ignore[misc]
    }
    return {key: new.get(key, value) if value else value for key, value in old.items()}


def _feature(name: str, feature: Mapping[str, Any]) -> dict[str, Any]:
    names = {str(at): label for at, label in enumerate(feature.get("names", ()))}
    return {"name": name, "dtype": feature.get("dtype") or {"class_label": {"names": names}}}
