"""Write the reference pages from the code. Run it with `make docs`."""

import inspect
import json
import re
import subprocess
import sys
from pathlib import Path

import click

import annotaudit
from annotaudit.cli.main import main
from annotaudit.cli.options import HEADINGS

GENERATED = "<!-- Written by docs/generate.py. Change the code, then run `make docs`. -->"
# Reading the fields' docstrings would add a tenth of a second to every audit, so only this does.
PRINT_SCHEMA = """
import json, pydantic
pydantic.BaseModel.model_config["use_attribute_docstrings"] = True
from annotaudit.schema.result import StoredResult
print(json.dumps(StoredResult.model_json_schema()))
"""


def option_lines(options: list[click.Parameter], context: click.Context) -> list[str]:
    flags = (option for option in options if isinstance(option, click.Option))
    records = filter(None, (option.get_help_record(context) for option in flags))
    return [f"- `{flag}`: {text}" for flag, text in records]


def taken(command: click.Command) -> str:
    flags = {option.name: f"`{option.opts[0]}`" for option in command.params}
    groups, single = [], []
    for heading, names in HEADINGS.items():
        own = [flags[name] for name in names if name in flags]
        if len(own) > len(names) / 2:
            groups.append(f"{'' if len(own) == len(names) else 'most of '}*{heading}*")
        else:
            single += own
    return ", ".join(groups + single)


def commands_page() -> str:
    context = click.Context(main)
    commands = {name: main.get_command(context, name) for name in main.list_commands(context)}
    shared = {"study", *annotaudit.Study.model_fields}
    parts = [
        "# Commands",
        GENERATED,
        "Exit status: 0 when done, 1 when the `--fail-on` gate trips, 2 for a problem that you can "
        "fix, 130 when interrupted. Notes and progress go to standard error.",
    ]
    study_options: dict[str | None, click.Parameter] = {}
    described: set[str] = set()
    for name, command in commands.items():
        assert command is not None
        own = [option for option in command.params if option.name not in shared]
        takes_study = any(option.name == "study" for option in command.params)
        for option in command.params if takes_study else ():
            if option.name in shared:
                study_options.setdefault(option.name, option)
        usage = " ".join(command.collect_usage_pieces(click.Context(command)))
        lines = option_lines(own if takes_study else command.params, context)
        again = [line.split()[1].strip("`,:") for line in lines if line in described]
        new = [line for line in lines if line not in described]
        described.update(new)
        if again:
            new.append(f"- As above: {', '.join(f'`{flag}`' for flag in again)}.")
        parts += [
            f"## {name}",
            f"`annotaudit {name} {usage}`",
            inspect.cleandoc(command.help or "").replace("\b\n", ""),
            "\n".join(new),
        ]
        if takes_study:
            parts.append(f"Its [study options](#study-options) are {taken(command)}.")
    parts += [
        "## Study options",
        "Each is also a key in [study.toml](study.md) and a keyword in Python, with `_` for `-`. "
        "`--no-examples` is `examples = false` there, and likewise for the other `--no-` flags.",
        "A study file and a Python call accept every key; a command refuses other flags.",
    ]
    grouped = {name for names in HEADINGS.values() for name in names}
    for heading, names in {"General": study_options.keys() - grouped, **HEADINGS}.items():
        own = [option for name, option in study_options.items() if name in names]
        parts += [f"### {heading}", "\n".join(option_lines(own, context))]
    return "\n\n".join(parts) + "\n"


def parameter_lines(section: str) -> list[str]:
    entries = re.findall(r"^(\S.*)\n((?: +.*\n?)+)", section, re.MULTILINE)
    return [
        f"- `{name}`: {' '.join(text.split())}"
        for name, text in entries
        if name not in ("data", "study", "**options")
    ]


def describe(name: str, member: object) -> str:
    """Its docstring, without the examples and the parameters that every function has."""
    call = ""
    if inspect.isfunction(member):
        signature = inspect.signature(member)
        bare = [p.replace(annotation=p.empty) for p in signature.parameters.values()]
        call = re.sub(r"self(, )?", "", str(inspect.Signature(bare)))
    text = (inspect.getdoc(member) or "").replace("``", "`")
    summary, *rest = re.split(r"\n\n(\w+)\n-{3,}\n", text)
    sections = dict(zip(rest[::2], rest[1::2], strict=True))
    parts = [
        f"`{name}{call}`: {summary}",
        "\n".join(parameter_lines(sections.get("Parameters", ""))),
        f"**Returns:** {sections['Returns']}" if "Returns" in sections else "",
    ]
    return "\n\n".join(filter(None, parts))


def python_page() -> str:
    parts = [
        "# Python",
        GENERATED,
        "These names of the `annotaudit` package are its whole public interface; its modules are "
        "not. Guesses and other notes go to the `annotaudit` logger, at level INFO. `help()` shows "
        "examples.",
        "`data` is a path, a pandas or polars DataFrame, or a list of them, which are joined by "
        "id; filled sheets may be among them. `study` is a `Study`, or the path of a `study.toml`. "
        "`**options` are any [study options](commands.md#study-options), and win over it.",
    ]
    for name in sorted(annotaudit.__all__, key=lambda name: (name[0].isupper(), name)):
        parts += [f"## {name}", describe(name, getattr(annotaudit, name))]
        if name == "Result":
            parts += [
                describe(f"Result.{key}", member)
                for key, member in vars(annotaudit.Result).items()
                if not key.startswith("_") and inspect.getdoc(member)
            ]
    return "\n\n".join(parts) + "\n"


def result_schema() -> str:
    heading = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    text = subprocess.check_output(
        [sys.executable, "-c", PRINT_SCHEMA], cwd=Path(__file__).parents[1]
    )
    schema = heading | json.loads(text) | {"title": "annotaudit result"}
    return json.dumps(schema, indent=2) + "\n"


def pages() -> dict[str, str]:
    return {
        "commands.md": commands_page(),
        "python.md": python_page(),
        "result.schema.json": result_schema(),
    }


if __name__ == "__main__":
    for file, page in pages().items():
        (Path(__file__).parent / file).write_text(page, encoding="utf-8")
