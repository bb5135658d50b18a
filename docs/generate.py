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


def option_table(options: list[click.Parameter], context: click.Context) -> str:
    flags = (option for option in options if isinstance(option, click.Option))
    records = filter(None, (option.get_help_record(context) for option in flags))
    rows = [f"| `{flag}` | {text} |" for flag, text in ((cell(a), cell(b)) for a, b in records)]
    return "\n".join(["| Option | Meaning |", "|---|---|", *rows])


def cell(text: str) -> str:
    return text.replace("|", "\\|")


def taken(command: click.Command) -> str:
    flags, parts = {option.name: f"`{option.opts[0]}`" for option in command.params}, []
    for heading, names in HEADINGS.items():
        own = [flags[name] for name in names if name in flags]
        if len(own) > len(names) / 2:
            parts.append(f"{'all' if len(own) == len(names) else 'most'} under *{heading}*")
        else:
            parts += own
    return ", ".join(parts)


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
    for name, command in commands.items():
        assert command is not None
        own = [option for option in command.params if option.name not in shared]
        takes_study = any(option.name == "study" for option in command.params)
        for option in command.params if takes_study else ():
            if option.name in shared:
                study_options.setdefault(option.name, option)
        usage = " ".join(command.collect_usage_pieces(click.Context(command)))
        parts += [
            f"## {name}",
            f"```text\nannotaudit {name} {usage}\n```",
            inspect.cleandoc(command.help or "").replace("\b\n", ""),
            option_table(own if takes_study else command.params, context),
        ]
        if takes_study:
            parts.append(f"Of the [study options](#study-options), it takes {taken(command)}.")
    parts += [
        "## Study options",
        "Each is also a key in [study.toml](study.md) and a keyword in Python, with `_` for `-`. "
        "`--no-examples` is `examples = false` there, and likewise for the other `--no-` flags.",
        "A study file and a Python call accept every key; a command refuses other flags.",
    ]
    grouped = {name for names in HEADINGS.values() for name in names}
    for heading, names in {"General": study_options.keys() - grouped, **HEADINGS}.items():
        own = [option for name, option in study_options.items() if name in names]
        parts += [f"### {heading}", option_table(own, context)]
    return "\n\n".join(parts) + "\n"


def describe(name: str, member: object, level: str) -> str:
    call = ""
    if inspect.isfunction(member):
        signature = inspect.signature(member)
        bare = [p.replace(annotation=p.empty) for p in signature.parameters.values()]
        call = re.sub(r"self(, )?", "", str(inspect.Signature(bare)))
    text = inspect.getdoc(member) or ""
    summary, *details = re.split(r"\n\n(?=\w+\n-{3,})", text, maxsplit=1)
    parts = [f"{level} {name}", f"`{name}{call}`" if call else "", summary.replace("``", "`")]
    return "\n\n".join(filter(None, [*parts, *(f"```text\n{d}\n```" for d in details)]))


def python_page() -> str:
    parts = [
        "# Python",
        GENERATED,
        "These names of the `annotaudit` package are its whole public interface; its modules are "
        "not. Guesses and other notes go to the `annotaudit` logger, at level INFO.",
    ]
    for name in sorted(annotaudit.__all__, key=lambda name: (name[0].isupper(), name)):
        parts.append(describe(name, getattr(annotaudit, name), "##"))
        if name == "Result":
            parts += [
                describe(f"Result.{key}", member, "###")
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
