"""The terminal: results on standard output; progress, warnings and errors on standard error."""

import sys
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TextIO


def tell(line: str, *, file: TextIO | None = None) -> None:
    """Print one line. A user's text in it cannot break the line or steer the terminal."""
    file = file or sys.stdout
    inert = "".join(ascii(c)[1:-1] if unicodedata.category(c) in ("Cc", "Zl", "Zp") else c for c in line)
    encoding = file.encoding or "utf-8"
    print(inert.encode(encoding, "backslashreplace").decode(encoding), file=file, flush=True)


def announce(step: str) -> None:
    tell(f"{step}...", file=sys.stderr)


@contextmanager
def working(step: str) -> Iterator[None]:
    """Name a step, and on a terminal show how long it has run."""
    announce(step)
    with pulsing():
        yield


@contextmanager
def pulsing(caption: str = "") -> Iterator[None]:
    """A bar and a clock that leave no trace, and are absent from a log."""
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    console, columns = Console(stderr=True), (BarColumn(), TimeElapsedColumn(), TextColumn(caption))
    if not console.is_terminal:
        yield
        return
    with Progress(*columns, console=console, transient=True) as bar:
        bar.add_task(caption, total=None)
        yield


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun if number == 1 else plural(noun)}"


def plural(noun: str) -> str:
    return noun + ("es" if noun.endswith("s") else "s")
