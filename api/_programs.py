"""The arguments that an estimator fills in for a program, which `LDA`'s docstring lists."""

import inspect
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from cotopic.analysis import idf
from cotopic.corpus import Corpus
from cotopic.models import as_columns

_CODES = "numpy.unique(column, return_inverse=True)[1] gives them."

_OF_THE_CORPUS: dict[str, Callable[[Corpus], Any]] = {
    "vocabulary": lambda corpus: corpus.vocabulary,
    "idf": lambda corpus: idf(corpus.counts).astype(np.float32),
}
_WIDTH_OF_VECTORS = "n_dimensions"


def reads_vectors(program: Any) -> bool:
    """Return whether the program has the argument `n_dimensions`, and so uses the corpus's vectors."""
    return callable(program) and _WIDTH_OF_VECTORS in inspect.signature(program).parameters


def needs(function: Any) -> list[str]:
    """Return the names of a program's arguments, after the batch, that have no value yet."""
    if not (inspect.isfunction(function) or isinstance(function, partial)):
        return []
    _, *others = inspect.signature(function).parameters.values()
    named = (p for p in others if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD))
    return [parameter.name for parameter in named if parameter.default is parameter.empty]


def supplied(program: partial[Any], corpus: Corpus, data: Mapping[str, Any]) -> partial[Any]:
    """Return `program` with a value bound to each argument that it `needs`."""

    def value(name: str) -> Any:
        if name in _OF_THE_CORPUS:
            return _OF_THE_CORPUS[name](corpus)
        if not name.startswith("n_"):
            raise TypeError(f"The program needs {name!r}: pass model=functools.partial(program, {name}=...).")
        column = "vectors" if name == _WIDTH_OF_VECTORS else name.removeprefix("n_")
        if column not in data:
            remedies = {"vectors": "a Corpus made with embed= or vectors="}
            remedy = remedies.get(column, f"columns={{{column!r}: ...}}")
            raise ValueError(f"The program needs the column {column!r}, for {name}: pass {remedy}.")
        return _size(column, as_columns({"counts": corpus, column: data[column]})[column])

    return partial(program, **{name: value(name) for name in needs(program)})


def check_numbers(columns: Mapping[str, Any]) -> None:
    for name, array in _arrays(columns).items():
        if array.dtype.kind in "OSTU":
            raise ValueError(f"The column {name!r} needs numbers. For categories, pass codes, as {_CODES}")


def check_sizes(model: Any, program: Any, columns: Mapping[str, Any]) -> None:
    """Refuse a code outside the range that the fit had, which JAX would silently clip."""
    sizes = set(needs(model)) - {"n_topics"}
    for name, codes in _arrays(columns).items():
        if (size := f"n_{name}") not in sizes or codes.ndim != 1:
            continue
        known = np.arange(program.keywords[size])
        if len(strays := np.flatnonzero(~np.isin(codes, known))):
            raise ValueError(
                f"The column {name!r} has {codes[strays[0]]} at row {strays[0]}, but the fit knows the codes "
                f"0 to {known[-1]}. To leave room, fit with model=functools.partial(program, {size}=...)."
            )


def _arrays(columns: Mapping[str, Any]) -> dict[str, np.ndarray]:
    """Return the columns that are not counts."""
    return {
        name: np.asarray(column)
        for name, column in columns.items()
        if not (isinstance(column, Corpus) or sparse.issparse(column))
    }


def _size(name: str, column: Any) -> int:
    """Return a table's width, or the largest value plus one of a column of codes."""
    if column.ndim > 1:
        return column.shape[1]
    if column.dtype.kind != "i" or column.min() < 0 or column.max() >= 2 * len(np.unique(column)):
        raise ValueError(
            f"The column {name!r} must be a table, or whole numbers 0, 1, 2 and so on, as {_CODES}"
        )
    return int(column.max()) + 1
