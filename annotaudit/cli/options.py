"""Flags made from the study's fields, so that flags, keys and keywords cannot drift apart."""

from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import click

from annotaudit.files import USUAL_REPORT
from annotaudit.study import Study
from annotaudit.study.data import DataOptions
from annotaudit.study.model import DiagnosisOptions, ModelOptions
from annotaudit.study.regression import RegressionOptions

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]

_REFERENCE = (
    *("human", "gold", "trust_reference", "random_sample"),
    *("group", "no_group", "allow_edited_text", "reference_note"),
)
_DATA = (*(name for name in DataOptions.model_fields if name not in _REFERENCE), "model_note")
HEADINGS = {
    "Data": _DATA,
    "Reference": _REFERENCE,
    "Target": ("train_on", "baseline", "tries", "max_miss", "min_precision", "min_accuracy"),
    "Regression": (*RegressionOptions.model_fields,),
    "Comparing": ("price", "epsilon"),
    "Experiments": (*DiagnosisOptions.model_fields,),
    "Rerunning a model": (*ModelOptions.model_fields, "prior"),
}
# Every command that judges labels takes these, so that a user can swap the verb.
SHARED = (*HEADINGS["Data"], *HEADINGS["Reference"], *HEADINGS["Target"], "seed", "examples")
RERUN = HEADINGS["Rerunning a model"]
# For choosing items. A study holds the rest of a rerun, but can never hold the last two.
PLAIN_RERUN = ("model", "prompt", "extra_body", "trust_remote_code")


class Command(click.Command):
    """Lists its options under headings, and says so when it refuses another command's."""

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        heading_of = {name: heading for heading, names in HEADINGS.items() for name in names}
        records: dict[str, list[tuple[str, str]]] = {one: [] for one in ("Options", *HEADINGS)}
        for option in self.get_params(ctx):
            if isinstance(option, click.Option) and (record := option.get_help_record(ctx)):
                records[heading_of.get(option.name or "", "Options")].append(record)
        for heading, own in records.items():
            if own:
                with formatter.section(heading):
                    formatter.write_dl(own)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        try:
            return super().parse_args(ctx, args)
        except click.NoSuchOption as error:
            key = error.option_name.removeprefix("--").removeprefix("no-").replace("-", "_")
            if key not in Study.model_fields:
                raise
            fix = "Put it in a study.toml, and pass --study" if key in RERUN else "Leave it out"
            raise click.UsageError(
                f"{self.name} takes no {error.option_name}. {fix}.", ctx
            ) from None


def study_command(name: str, *fields: str, needs_files: bool = True) -> Decorator:
    """A command on files, with --study and a flag for each of these fields after its own."""

    def make(function: Callable[..., Any]) -> click.Command:
        command = click.command(name, cls=Command)(function)
        metavar = "FILE..." if needs_files else "FILE"
        click.argument("files", metavar=metavar, nargs=-1, required=needs_files)(command)
        click.option("--study", metavar="FILE", help="A study.toml. Flags win over it.")(command)
        for field in fields:
            _flag(field)(command)
        return command

    return make


def report_options() -> Decorator:
    """The flags of every command that ends in a report."""
    return all_of(
        [
            output_option(USUAL_REPORT, "Where to write the report", "FOLDER"),
            click.option("--json", "as_json", is_flag=True, help="Print the result as JSON."),
            click.option(
                "--fail-on",
                type=click.Choice(["fail", "warn", "unverified"]),
                help="Exit with 1 when the verdict is this or worse.",
            ),
        ]
    )


def given(options: Mapping[str, Any]) -> dict[str, Any]:
    """The options that were typed, which alone may override a study file."""
    source = click.get_current_context().get_parameter_source
    default = click.core.ParameterSource.DEFAULT
    return {name: value for name, value in options.items() if source(name) != default}


def as_flags(options: Mapping[str, Any]) -> Iterator[str]:
    """Options of this command, as they were typed. --extra-body may hold a secret."""
    for option in click.get_current_context().command.params:
        if isinstance(option, click.Option) and option.name in options.keys() - {"extra_body"}:
            flag, value = option.opts[-1], options[option.name or ""]
            values = value if isinstance(value, tuple) else [value]
            yield from [flag] if option.is_flag else (w for one in values for w in (flag, str(one)))


def _flag(name: str) -> Decorator:
    field = Study.model_fields[name]
    extra: Any = field.json_schema_extra
    flag = name.replace("_", "-")
    if extra["metavar"]:
        return click.option(
            f"--{flag}",
            name,
            metavar=extra["metavar"],
            multiple=extra["many"],
            help=field.description,
        )
    if field.default:
        return click.option(
            f"--no-{flag}", name, flag_value=False, default=True, help=field.description
        )
    return click.option(f"--{flag}", name, is_flag=True, help=field.description)


def all_of(decorators: list[Decorator]) -> Decorator:
    def apply(command: Any) -> Any:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return apply


def output_option(default: str, meaning: str, metavar: str = "FILE") -> Decorator:
    help = f"{meaning}. Default: {default}."
    return click.option("-o", "--output", type=Path, metavar=metavar, default=default, help=help)
