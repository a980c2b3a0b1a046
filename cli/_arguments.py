"""The command line, whose flags are made from the functions' options."""

import argparse
import sys
from collections.abc import Sequence
from importlib import metadata
from typing import Any, NoReturn

from cotopic.cli._console import flag, tell
from cotopic.workflows import Flag, Options, flags_of

_COMMANDS = {
    "topics": ("INPUT -k N", "find the topics that the documents mix"),
    "cluster": ("INPUT -k N", "put each document in one cluster"),
    "predict": ("INPUT --label COLUMN", "fill in the labels that are empty"),
    "label": ("INPUT --budget N", "ask about a few documents, and spread the answers"),
    "demo": ("", "run all three engines on SciPy's docstrings"),
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        tell(f"cotopic: error: {message.rstrip('.')}. See {self.prog} --help.", file=sys.stderr)
        self.exit(2)


class _Pair(argparse.Action):
    """Gathers each KEY=VALUE into a mapping."""

    def __call__(self, parser: Any, args: argparse.Namespace, value: Any, flag: str | None = None) -> None:
        key, _, stated = value.rpartition("=")
        if not key.strip() or not stated.strip():
            parser.error(f"{flag} takes {self.metavar}; got {value!r}")
        vars(args)[self.dest] = (vars(args)[self.dest] or {}) | {key: stated}


# For each form of a flag: the arguments of `add_argument`, and what its help goes on to say.
_FORMS: dict[str, tuple[dict[str, Any], str]] = {
    "one": ({}, ""),
    "optional": ({"nargs": "?", "const": True}, ". It goes after INPUT"),
    "many": ({"action": "append"}, "; repeatable"),
    "pairs": ({"action": _Pair}, "; repeatable"),
}


def parse(argv: Sequence[str] | None) -> tuple[str | None, Options]:
    """Return the input's path, which the demo lacks, and the options."""
    parser = _Parser(
        "cotopic",
        description="Find the structure of a collection of documents, and label it from few labels.",
        epilog="Each command writes documents.csv, model.safetensors and report.html into its --out folder.",
    )
    parser.add_argument("--version", action="version", version=f"cotopic {metadata.version('cotopic')}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND")
    for name, (usage, summary) in _COMMANDS.items():
        description = f"{summary[0].upper()}{summary[1:]}."
        command = commands.add_parser(name, help=summary, description=description, allow_abbrev=False)
        command.usage = " ".join(filter(None, ["cotopic", name, usage, "--out DIR [options]"]))
        if usage:
            summary = "a table, a file of lines, a folder, a mailbox or a matrix of counts"
            command.add_argument("input", metavar="INPUT", help=summary)
        _add_flags(command, flags_of(name))

    args = vars(parser.parse_args(argv))
    if (name := args.pop("command")) is None:
        parser.print_help()
        parser.exit(2)
    if (path := args.pop("input", None)) == "":
        commands.choices[name].error("the path of INPUT is empty")
    try:
        return path, Options(name, **args)
    except ValueError as error:
        commands.choices[name].error(str(error))


def _add_flags(parser: argparse.ArgumentParser, flags: dict[str, Flag]) -> None:
    sections: dict[str | None, Any] = {None: parser}
    for keyword, about in flags.items():
        if about.form is None:
            continue
        if about.section is not None and about.section not in sections:
            sections[about.section] = parser.add_argument_group(about.section)
        add, summary = sections[about.section].add_argument, about.help.replace("%", "%%")
        if about.form == "switch":
            add(flag(keyword), action="store_true", help=summary)
            continue
        how, more = _FORMS[about.form]
        more += "" if about.default is None else f" (default: {about.default})"
        add(flag(keyword), metavar=about.metavar, help=summary + more, required=keyword == "out", **how)
