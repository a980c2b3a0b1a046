"""The terminal: results on standard output; progress, warnings and errors on standard error."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TextIO

from cotopic.cli._compiled import keeping_compiled_code
from cotopic.workflows import Interface, printable


class CommandLine(Interface):
    """The interface of a command. It spells options as flags, prints, and fails if there is nothing to do."""

    def option(self, name: str, value: Any = None) -> str:
        return flag(name) if value is None or value is True else f"{flag(name)} {value}"

    def say(self, line: str) -> None:
        tell(line)

    def announce(self, step: str) -> None:
        tell(f"{step}...", file=sys.stderr)

    def idle(self, reason: str) -> None:
        raise ValueError(reason)

    @contextmanager
    def computing(self) -> Iterator[None]:
        from cotopic.runtime import advising_on_memory

        with keeping_compiled_code(), advising_on_memory("Try a smaller -k."):
            yield


def flag(keyword: str) -> str:
    """Return the flag for a keyword, such as `--hold-out` for `hold_out`."""
    return f"-{keyword}" if len(keyword) == 1 else f"--{keyword.replace('_', '-')}"


def tell(line: str, *, file: TextIO | None = None) -> None:
    """Print one line, with any control characters in a user's text escaped."""
    file = file or sys.stdout
    encoding = file.encoding or "utf-8"
    print(printable(line).encode(encoding, "backslashreplace").decode(encoding), file=file, flush=True)
