"""The four functions. Their signatures, and the arguments in their docstrings, come from `Options`."""

import inspect
import textwrap
from collections.abc import Callable
from difflib import get_close_matches
from typing import TYPE_CHECKING, Any, TypeVar

import cotopic
from cotopic.workflows._options import Flag, Options, flags_of

if TYPE_CHECKING:
    from cotopic.workflows._groups import GroupsResult
    from cotopic.workflows._label import LabelResult
    from cotopic.workflows._predict import PredictResult

Function = TypeVar("Function", bound=Callable[..., Any])

_DATA = "A path, a pandas frame, texts, a `Corpus`, a matrix of counts or an AnnData."


def _with_options(function: Function) -> Function:
    """Spell out `**options`, so that a notebook can complete and explain each keyword."""
    signature, flags = inspect.signature(function), flags_of(function.__name__)
    *own, _ = signature.parameters.values()
    keywords = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=flag.default)
        for name, flag in flags.items()
        if name not in signature.parameters
    ]
    vars(function)["__signature__"] = signature.replace(parameters=[*own, *keywords])
    lines = [f"data: {_DATA}", *(f"{name}: {_described(flag)}" for name, flag in flags.items())]
    wrapped = (textwrap.fill(line, 106, initial_indent=" " * 4, subsequent_indent=" " * 8) for line in lines)
    function.__doc__ = "\n".join([inspect.getdoc(function) or "", "", "Args:", *wrapped])
    return function


def _described(flag: Flag) -> str:
    other = flag.in_python or {"many": "a list", "pairs": ""}.get(flag.form or "")
    return f"{flag.help}{f'; or {other}' if other else ''}{' (a mapping)' * (flag.form == 'pairs')}."


@_with_options
def topics(data: Any, k: int | str | None = None, **options: Any) -> "GroupsResult":
    """Return the topics that the documents mix, as `cotopic topics` finds them."""
    return _call("topics", data, k=k, **options)


@_with_options
def cluster(data: Any, k: int | str | tuple[int, int] | None = None, **options: Any) -> "GroupsResult":
    """Return each document's cluster, as `cotopic cluster` finds it. `k=(10, 150)` asks for two levels."""
    return _call("cluster", data, k=k, **options)


@_with_options
def predict(data: Any, label: Any = None, **options: Any) -> "PredictResult":
    """Return the documents with their empty labels filled in, as `cotopic predict` does."""
    return _call("predict", data, label=label, **options)


@_with_options
def label(data: Any, budget: int | None = None, **options: Any) -> "LabelResult":
    """Return a few `questions`, whose answers then label every document, as in `cotopic label`."""
    return _call("label", data, budget=budget, **options)


def _call(command: str, data: Any, **options: Any) -> Any:
    for unknown in options.keys() - flags_of(command):
        hint = "".join(
            f" Did you mean {near!r}?" for near in get_close_matches(unknown, flags_of(command), 1)
        )
        raise TypeError(f"{command}() has no keyword {unknown!r}.{hint}")
    return cotopic.workflows.perform(data, Options(command, **options))
