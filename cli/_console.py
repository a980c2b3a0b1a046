"""The terminal: results on standard output; progress, warnings and errors on standard error."""

import sys
import unicodedata
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import TextIO

# Embeddings, overrides and isolates turn the rest of a line round.
_DIRECTIONS = {"LRE", "RLE", "LRO", "RLO", "PDF", "LRI", "RLI", "FSI", "PDI"}


def tell(line: str, *, file: TextIO | None = None) -> None:
    """Print one line. A user's text in it cannot break the line or steer the terminal."""
    file = file or sys.stdout
    inert = "".join(ascii(c)[1:-1] if _steers(c) else c for c in line)
    encoding = file.encoding or "utf-8"
    print(inert.encode(encoding, "backslashreplace").decode(encoding), file=file, flush=True)


def _steers(character: str) -> bool:
    is_control = unicodedata.category(character) in ("Cc", "Zl", "Zp")
    return is_control or unicodedata.bidirectional(character) in _DIRECTIONS


def announce(step: str) -> None:
    tell(f"{step}...", file=sys.stderr)


@contextmanager
def working(step: str) -> Iterator[None]:
    """Name a step, and on a terminal show how long it has run."""
    announce(step)
    with pulsing():
        yield


def pulsing(caption: str = "") -> AbstractContextManager[object]:
    """A bar and a clock that leave no trace, and are absent from a log."""
    from cotopic.runtime import progress

    return progress(caption, shown=sys.stderr.isatty(), transient=True)
