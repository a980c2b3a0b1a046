"""How a workflow reports to its caller, which is a Python program or the command line."""

import inspect
import logging
import traceback
import unicodedata
import warnings
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from typing import Any

from cotopic.runtime import progress_if_slow

# Embeddings, overrides and isolates turn the rest of a line round.
_DIRECTIONS = {"LRE", "RLE", "LRO", "RLO", "PDF", "LRI", "RLI", "FSI", "PDI"}
# The arguments of `read_corpus` and `effects` that the workflows' options call something else.
_OPTION_NAMES = {
    "views": "view",
    "types": "type",
    "tokeniser": "stop_words",
    "columns": "by",
    "groups": "group",
}


class Interface:
    """The interface for Python. Options are spelled as keywords, and messages go to the logger "cotopic"."""

    def option(self, name: str, value: Any = None) -> str:
        """Return an option, with its `value` if there is one, as the user would type it."""
        return f"{name}=" if value is None else f"{name}={value!r}"

    def say(self, line: str) -> None:
        """Report something that was read, found or written."""
        logging.getLogger("cotopic").info("%s", printable(line))

    def announce(self, step: str) -> None:
        """Name a step that is about to start."""
        self.say(f"{step}...")

    def idle(self, reason: str) -> None:
        """Report that there is nothing new to do. The run then returns the folder's result."""
        self.say(reason)

    def computing(self) -> AbstractContextManager[None]:
        """Return the context in which the run computes, after it has read its input."""
        return nullcontext()


_current: ContextVar[Interface | None] = ContextVar("interface", default=None)


def interface() -> Interface:
    return _current.get() or Interface()


@contextmanager
def using(other: Interface) -> Iterator[None]:
    token = _current.set(other)
    try:
        yield
    finally:
        _current.reset(token)


def option(name: str, value: Any = None) -> str:
    """Return `--budget 3` or `budget=3`; without a value, `--budget` or `budget=`."""
    return interface().option(name, value)


def bare(name: str) -> str:
    """Return `--budget` or `budget`, for the subject of a sentence."""
    return option(name).removesuffix("=")


def say(line: str) -> None:
    interface().say(line)


@contextmanager
def working(step: str) -> Iterator[None]:
    """Name a step, and on a terminal show how long it has run."""
    interface().announce(step)
    with progress_if_slow(step):
        yield


@contextmanager
def recording(notes: list[str]) -> Iterator[None]:
    """Collect the block's warnings in `notes`, for the report, and make messages use our options' names."""
    from cotopic.corpus import naming_options

    show = warnings.showwarning

    def record(message: Warning | str, category: type[Warning], *where: Any, **more: Any) -> None:
        if str(message) not in notes:
            notes.append(str(message))
            show(message, category, *_caller())

    with warnings.catch_warnings(), naming_options(lambda name: option(_OPTION_NAMES.get(name, name))):
        warnings.showwarning = record
        yield


def printable(line: str) -> str:
    """Return the line with its control characters escaped, so that it cannot manipulate a terminal."""
    return "".join(ascii(character)[1:-1] if _is_control(character) else character for character in line)


def _caller() -> tuple[str, int]:
    """Return the file and the line from which the user's program called us."""
    place = "cotopic", 0
    for frame, line in reversed(list(traceback.walk_stack(inspect.currentframe()))):
        if (module := frame.f_globals.get("__name__", "")).startswith("cotopic."):
            break
        place = place if module == "functools" else (frame.f_code.co_filename, line)
    return place


def _is_control(character: str) -> bool:
    is_control = unicodedata.category(character) in ("Cc", "Zl", "Zp")
    return is_control or unicodedata.bidirectional(character) in _DIRECTIONS
