"""The kinds of value that options take. One field is a flag, a study key and a keyword."""

import os
import re
from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field


class Options(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)


def option(default: Any, metavar: str, help: str, *, many: bool = False, **limits: Any) -> Any:
    """A field that is also a flag. `metavar` is empty for a switch; `many` makes it repeatable."""
    extra: dict[str, Any] = {"metavar": metavar, "many": many}
    return Field(default, description=help, json_schema_extra=extra, **limits)


def as_text(value: Any) -> Any:
    """People write the labels 0 and 1 as numbers, and paths as Path objects."""
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if hasattr(value, "item") and not hasattr(value, "__len__"):
        value = value.item()
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return str(value) if isinstance(value, int | float) else value


def _one_or_many(value: Any) -> Any:
    if value is None:
        return ()
    value = as_text(value)
    return (value,) if isinstance(value, str) else value


def _comma_separated(value: Any) -> Any:
    if isinstance(value, str):
        return tuple(part.strip() for part in value.split(",") if part.strip())
    return _one_or_many(value)


def _assignments(value: Any) -> Any:
    if isinstance(value, Mapping):
        return tuple(f"{as_text(left)}={as_text(right)}" for left, right in value.items())
    return _one_or_many(value)


def _lone_or_several(value: Any) -> Any:
    value = _assignments(value) if isinstance(value, Mapping) else value
    names = tuple(map(as_text, value)) if isinstance(value, list | tuple) else (as_text(value),)
    return names if len(names) > 1 else next(iter(names), None)


def _with_a_group(pattern: str) -> str:
    try:
        n_groups = re.compile(pattern).groups
    except (re.error, OverflowError, RecursionError) as error:
        raise ValueError(f"it is no regular expression ({error})") from None
    if not n_groups:
        raise ValueError(r"put brackets around the label's part, as in 'Verdict: (\w+)'")
    return pattern


Text = Annotated[str, BeforeValidator(as_text)]
Names = Annotated[tuple[Text, ...], BeforeValidator(_one_or_many)]
# One name stays a plain text.
NameOrNames = Annotated[str | tuple[str, ...] | None, BeforeValidator(_lone_or_several)]
Pattern = Annotated[str, AfterValidator(_with_a_group)]
CommaList = Annotated[tuple[Text, ...], BeforeValidator(_comma_separated)]
# "LEFT=RIGHT" texts; Python callers may pass a dict.
Assignments = Annotated[tuple[Text, ...], BeforeValidator(_assignments)]
