"""The command line. This file imports nothing heavy, so that --help answers at once."""

import argparse
import sys
from collections.abc import Callable, Sequence
from functools import partial
from importlib import metadata
from pathlib import Path
from typing import Any, NoReturn

from cotopic.cli._console import tell

MOST_GROUPS = 2000  # topics, clusters or classes

_FORMATS = "csv, xlsx, jsonl, parquet, mallet, lines, mbox, eml, ldac, uci, mtx, npz or corpus"
_FOR_THE_TOKENISER = ("language", "stop_words", "extra_stop_words", "phrases", "leave_out", "token_pattern")
FOR_FITTING = ("k", "keywords", "hold_out", *_FOR_THE_TOKENISER, "min_count", "max_share", "max_words")


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        tell(f"cotopic: error: {message}. See {self.prog} --help.", file=sys.stderr)
        self.exit(2)


class _StateType(argparse.Action):
    """Gathers each --type COLUMN=TYPE into a mapping."""

    def __call__(self, parser: Any, args: argparse.Namespace, value: Any, flag: str | None = None) -> None:
        name, _, stated = value.rpartition("=")
        if not name.strip() or not stated.strip():
            parser.error(f"--type takes COLUMN=TYPE, such as store=category; got {value!r}")
        args.types = (args.types or {}) | {name: stated if "%" in stated else stated.strip().lower()}


def parse(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = _Parser(
        "cotopic",
        description="Find the structure of a collection of documents, and label it from few labels.",
        epilog="Each command writes documents.csv, model.safetensors and report.html into its --out folder.",
    )
    parser.add_argument("--version", action="version", version=f"cotopic {metadata.version('cotopic')}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND")

    def command(usage: str, summary: str, *add: Callable[[Any], None]) -> None:
        name, description = usage.split()[0], f"{summary[0].upper()}{summary[1:]}."
        subparser = commands.add_parser(name, help=summary, description=description, allow_abbrev=False)
        subparser.usage = f"cotopic {usage} --out DIR [options]"
        for arguments in add:
            arguments(subparser)

    shared = _output, _input, _comparing, _words
    summary = "find the topics that the documents mix"
    command("topics INPUT -k N", summary, _size_or_auto("topics"), _keywords, _hold_out, *shared)
    summary = "put each document in one cluster"
    command("cluster INPUT -k N", summary, _size_or_auto("clusters"), _hold_out, _folders, *shared)
    summary = "fill in the labels that are empty"
    size = _size("topics to predict from (default: from the data)")
    command("predict INPUT --label COLUMN", summary, size, _task, _hold_out, _folders, *shared)
    summary = "ask about a few documents, and spread the answers"
    command("label INPUT --budget N", summary, _budget, _task, _folders, *shared)
    command("demo", "run all three engines on SciPy's docstrings", _output)

    args = parser.parse_args(argv)
    if args.command is None:
        parser.print_help()
        parser.exit(2)
    _check_together(args, commands.choices[args.command])
    if "task" in args:
        args.task = _stated_task(args, commands.choices[args.command])
    return args


def _check_together(args: argparse.Namespace, parser: argparse.ArgumentParser) -> None:
    given = {name for name, value in vars(args).items() if value is not None}
    needed = {"topics": "k", "cluster": "k", "label": "budget"}.get(args.command)
    if "group" in given and not given & {"by", "time"}:
        parser.error("--group needs --by or --time: it widens their intervals")
    if "model" not in given:
        if needed and needed not in given:
            parser.error(f"{flag(needed)} is required, unless --model names a saved model")
    elif unused := [name for name in (*FOR_FITTING, "budget", "audit", "accept") if name in given]:
        parser.error(f"{flag(unused[0])} does not go with --model: a saved model is applied as it is")


def _stated_task(args: argparse.Namespace, parser: argparse.ArgumentParser) -> str | None:
    """--task, or the task that the --type of the labels' column implies."""
    from cotopic.corpus import name_key

    for name, stated in (args.types or {}).items():
        if name_key(name) == name_key(args.label or ""):
            task = "regression" if stated.startswith(("number", "decimal")) else "classification"
            if args.task not in (None, task):
                parser.error(f"--task is {args.task}, but --type says that {name!r} is {stated}")
            return task
    return args.task


def flag(name: str) -> str:
    """What the commands call a Python argument."""
    irregular = {
        "k": "-k",
        "views": "--view",
        "types": "--type",
        "tokeniser": "a flag for words, such as --stop-words,",
    }
    irregular["columns"] = "--by, --time or --group"
    return irregular.get(name, f"--{name.replace('_', '-')}")


def _size(what: str) -> Callable[[Any], None]:
    def add(parser: Any) -> None:
        parser.add_argument("-k", type=_whole(1, MOST_GROUPS), metavar="N", help=f"the number of {what}")

    return add


def _size_or_auto(what: str) -> Callable[[Any], None]:
    def count(text: str) -> int | str:
        return "auto" if text.lower() == "auto" else _whole(1, MOST_GROUPS)(text)

    return lambda parser: parser.add_argument(
        "-k", type=count, metavar="N", help=f"the number of {what}, or auto"
    )


def _keywords(parser: Any) -> None:
    summary = (
        "steer the first topics, each by a line such as 'Money: tax*, debt, gift card'; the name is optional"
    )
    parser.add_argument("--keywords", type=_path, metavar="FILE", help=summary)


def _budget(parser: Any) -> None:
    summary = "the number of questions in this round; 0 spreads the answers and asks no more"
    parser.add_argument("--budget", type=_whole(0, MOST_GROUPS), metavar="N", help=summary)
    summary = "add N random questions, whose answers measure how good the labels are"
    parser.add_argument("--audit", type=_whole(0, MOST_GROUPS), metavar="N", help=summary)
    summary = "let this answer become a class, though it looks like a slip or like no answer; repeatable"
    parser.add_argument("--accept", action="append", metavar="ANSWER", help=summary)


def _task(parser: Any) -> None:
    summary = "whether the labels are classes or quantities (default: told from the labels)"
    parser.add_argument("--task", type=str.lower, choices=["classification", "regression"], help=summary)


def _hold_out(parser: Any) -> None:
    summary = "the share of the documents on which a separate fit is checked; 0 skips it (default: 0.2)"
    parser.add_argument("--hold-out", type=_share(0, 0.5), metavar="SHARE", help=summary)


def _folders(parser: Any) -> None:
    summary = "file the mail too: write an mbox for each label or cluster into DIR/folders"
    parser.add_argument("--folders", action="store_true", help=summary)


def _output(parser: Any) -> None:
    parser.add_argument("--out", type=_path, required=True, metavar="DIR", help="the folder for the results")
    parser.add_argument("--force", action="store_true", help="replace earlier results in DIR")
    summary = "equal seeds give equal results (default: 0)"
    parser.add_argument("--seed", type=_whole(0, 2**32 - 1), default=0, metavar="N", help=summary)


def _input(parser: Any) -> None:
    summary = "a table, a file of lines, a folder, a mailbox or a matrix of counts"
    parser.add_argument("input", type=_path, metavar="INPUT", help=summary)
    parser.add_argument("--model", type=_path, metavar="FILE", help="apply this saved model, and fit nothing")
    summary = (
        "use sentence vectors too: of all-MiniLM-L6-v2 (downloaded once), of the model with this name or "
        "folder, or from this .npy file. It goes after INPUT"
    )
    parser.add_argument("--embed", nargs="?", const=True, type=_filled, metavar="MODEL", help=summary)

    add = parser.add_argument_group("columns, in any letter case").add_argument
    add("--text", action="append", metavar="COLUMN", help="the documents; repeat to join (default: text)")
    add("--id", metavar="COLUMN", help="their names (default: id, if there is one)")
    add("--label", metavar="COLUMN", help="their labels; without columns, a file of one label a line")
    summary = "authors, tags or the like to cluster by; repeatable"
    add("--view", action="append", metavar="COLUMN", help=summary)
    summary = (
        "what a column is, where its cells leave it open: category, number, date, several, decimal-point, "
        "decimal-comma, day-first, month-first, year-first, or a date's pattern such as %%d%%m%%Y; "
        "verbatim keeps the HTML in the texts; repeatable"
    )
    add("--type", action=_StateType, dest="types", metavar="COLUMN=TYPE", help=summary)

    add = parser.add_argument_group("reading").add_argument
    add("--format", type=str.lower, help=f"{_FORMATS} (default: from the name)")
    add(
        "--encoding",
        metavar="NAME",
        help="such as utf-16 (default: utf-8; in mail that names none, that or cp1252)",
    )
    add("--sheet", metavar="NAME", help="the sheet of a workbook, where several have the columns")
    add("--decimal", choices=[".", ","], metavar="MARK", help="the decimal mark, where it is left open")
    add("--vocabulary", type=_path, metavar="FILE", help="the words of a matrix of counts, one a line")
    add("--skip-unreadable", action="store_true", help="give a broken message or file an empty row")


def _comparing(parser: Any) -> None:
    add = parser.add_argument_group(
        "differences, with 95% intervals, in effects.csv and the report"
    ).add_argument
    add("--by", action="append", metavar="COLUMN", help="categories or numbers to compare by; repeatable")
    add("--time", metavar="COLUMN", help="dates or years to follow the results over, in trends.csv")
    add(
        "--group",
        type=lambda name: name != "none" and name,
        metavar="COLUMN",
        help="rows that belong together, such as a speech's paragraphs, or none (default: as the data show)",
    )


def _words(parser: Any) -> None:
    add = parser.add_argument_group("words").add_argument
    summary = "such as de, or de,fr: for stop words and letter case (default: told from the texts)"
    add("--language", type=_filled, metavar="CODE", help=summary)
    summary = "auto (the default: the language's function words), english (scikit-learn's), none, or a file"
    add("--stop-words", metavar="LIST", help=summary)
    summary = "drop these as well: a file of words, or words between commas"
    add("--extra-stop-words", type=_filled, metavar="LIST", help=summary)
    summary = (
        "count phrases such as 'credit card' as one word: find them, or read one a line. It goes after INPUT"
    )
    add("--phrases", nargs="?", const=True, type=_path, metavar="FILE", help=summary)
    summary = "of mail: nothing, boilerplate (the default: signatures, disclaimers), or quotes as well"
    add(
        "--leave-out",
        type=str.lower,
        choices=["nothing", "boilerplate", "quotes"],
        metavar="WHAT",
        help=summary,
    )
    add("--token-pattern", metavar="REGEX", help="what a word is (default: a word of any script)")
    summary = "drop words that occur less often (default: 4, or fewer in a small collection)"
    add("--min-count", type=_whole(0, 2**31), metavar="N", help=summary)
    summary = "drop words in a larger share of the documents"
    add("--max-share", type=_share(0, 1), metavar="SHARE", help=summary)
    add("--max-words", type=_whole(1, 2**31), metavar="N", help="keep only the N most frequent words")


def _path(text: str) -> Path:
    if not text:
        raise argparse.ArgumentTypeError("the path is empty")
    return Path(text).expanduser()


def _filled(text: str) -> str:
    if not text.strip():
        raise argparse.ArgumentTypeError("the name is empty")
    return text


def _between(convert: Callable[[str], float], kind: str, low: float, high: float) -> Callable[[str], Any]:
    def checked(text: str) -> float:
        try:
            if low <= (value := convert(text)) <= high:
                return value
        except ValueError:
            pass
        raise argparse.ArgumentTypeError(f"{text!r} is not {kind} from {low:,} to {high:,}")

    return checked


_whole, _share = partial(_between, int, "a whole number"), partial(_between, float, "a number")
