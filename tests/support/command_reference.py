"""The text of docs/commands.md, from the commands' own help."""

import re

from typer.core import TyperOption
from typer.main import get_command

from trimtab.cli.main import app

_HEAD = """\
# Commands

<!-- `python -m tests.support.reference` writes this page from the code. Do not edit it. -->

This page lists every command and flag. `trimtab COMMAND --help` prints the same text.
[Strategies](strategies/README.md) lists the parameters that `-p` takes."""


def page():
    root = get_command(app)
    commands = dict(_commands(root, "trimtab"))
    parts = [_HEAD, "| Command | What it does |\n| --- | --- |"]
    for name, command in commands.items():
        parts[-1] += f"\n| [`{name}`](#{name.replace(' ', '-')}) | {_paragraphs(command)[0]} |"
    parts += ["## trimtab", *_paragraphs(root), *_flags(root, root.context_class(root))]
    for name, command in commands.items():
        context = command.context_class(command)
        usage = " ".join([name, *command.collect_usage_pieces(context)])
        parts += [f"## {name}", *_paragraphs(command), *_examples(command)]
        parts += [f"Usage: `{usage}`", *_flags(command, context)]
    return "\n\n".join(parts) + "\n"


def _commands(group, prefix):
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from _commands(command, f"{prefix} {name}")
        else:
            yield f"{prefix} {name}", command


def _paragraphs(command):
    return [_markdown(paragraph) for paragraph in command.help.split("\n\n")]


def _examples(command):
    lines = re.findall(r"^  (.+)", command.epilog or "", re.MULTILINE)
    return ["\n".join(["```console", *(f"$ {line}" for line in lines), "```"])] if lines else []


def _flags(command, context):
    rows = []
    for parameter in command.params:
        if record := parameter.get_help_record(context):
            name, text = record
            name = re.sub(r"<(.*)>", lambda found: "{" + found[1].replace("|", ",") + "}", name)
            meaning, _, notes = text.removesuffix("]").partition("  [")
            default = re.search(r"default: ([^;]*)", notes)
            meaning = _markdown(meaning if notes else text)
            if limits := re.search(r"([\d.]+)<=x<=([\d.]+)", notes):
                meaning += f" From {limits[1]} to {limits[2]}."
            if isinstance(parameter, TyperOption) and parameter.required:
                meaning += " Required."
            rows.append(f"| `{name}` | {f'`{default[1]}` ' if default else ''}| {meaning} |")
    head = ["| Argument or flag | Default | Meaning |", "| --- | --- | --- |"]
    return ["\n".join(head + rows)] if rows else []


def _markdown(text):
    """Plain text on one line. Flags become code, and nothing else becomes markup."""
    pieces = " ".join(text.split()).split("`")
    for at in range(0, len(pieces), 2):
        escaped = re.sub(r"([*|])", r"\\\1", pieces[at]).replace("<", "&lt;")
        pieces[at] = re.sub(r"(?<!\S)--[a-z][a-z-]*", r"`\g<0>`", escaped)
    return "`".join(pieces)
