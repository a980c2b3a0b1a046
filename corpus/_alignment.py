"""Rows are matched by position. If pandas' indexes show that the positions disagree, the call is refused."""

import inspect
from collections.abc import Callable, Iterator, Mapping
from functools import wraps
from typing import Any, TypeVar, cast

Function = TypeVar("Function", bound=Callable[..., Any])


def rows_in_step(function: Function) -> Function:
    """Return the function wrapped so that it applies `check_indexes` to its arguments."""
    parameters = list(inspect.signature(function).parameters)

    @wraps(function)
    def checked(*args: Any, **kwargs: Any) -> Any:
        check_indexes(dict(zip(parameters, args, strict=False)) | kwargs)
        return function(*args, **kwargs)

    return cast(Function, checked)


def check_indexes(arguments: Mapping[str, Any]) -> None:
    """Refuse two Series or frames among the `arguments` that share an index in different orders.

    Aligning them would be a guess. A Series that was made from a plain array has the index 0, 1, 2, ...,
    whichever order the array is in.
    """
    indexes: list[tuple[str, Any]] = []
    for name, index in _indexes(arguments):
        for earlier, other in indexes:
            if _are_misaligned(other, index):
                raise ValueError(
                    f"{earlier} and {name} share an index, but have their rows in different orders. To match "
                    f"them by the index, pass {name}.loc[{earlier}.index]; to match them by place, drop "
                    "both indexes with .reset_index(drop=True)."
                )
        if not any(index.equals(other) for _, other in indexes):
            indexes.append((name, index))


def _indexes(arguments: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    for name, value in arguments.items():
        members = value.items() if isinstance(value, Mapping) else ()
        for place, each in ((name, value), *((f"{name}[{key!r}]", member) for key, member in members)):
            if hasattr(each, "iloc"):
                yield place, each.index


def _are_misaligned(one: Any, other: Any) -> bool:
    """Return whether two indexes of one length have a key at different positions.

    If one is just 0, 1, 2, ..., a few keys may coincide by chance, so all must be shared.
    """
    if len(one) != len(other) or one.equals(other) or one.nlevels != other.nlevels:
        return False
    is_shared = one.isin(other)
    if is_shared.all() and other.isin(one).all():
        return True
    return not (is_positional(one) or is_positional(other) or one[is_shared].equals(other[is_shared]))


def is_positional(index: Any) -> bool:
    """Return whether a pandas index is just 0, 1, 2, ..."""
    return index.tolist() == list(range(len(index)))
