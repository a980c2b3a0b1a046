"""Rows are matched by place. Where pandas' indexes say that this is wrong, the call is refused."""

import inspect
from collections.abc import Callable, Iterator, Mapping
from functools import wraps
from typing import Any, TypeVar, cast

Function = TypeVar("Function", bound=Callable[..., Any])

# The names under which the project's functions take something with a row for each document.
BY_ROW = frozenset(
    {"X", "y", "columns", "groups", "known_labels", "sample_weight", "source", "data"}
    | {"counts", "texts", "ids", "labels", "vectors", "embed"}
)


def rows_in_step(function: Function) -> Function:
    """Decorate a function so that it applies `check_indexes` to those of its arguments that are `BY_ROW`."""
    parameters = list(inspect.signature(function).parameters)

    @wraps(function)
    def checked(*args: Any, **kwargs: Any) -> Any:
        given = dict(zip(parameters, args, strict=False)) | kwargs
        check_indexes({name: value for name, value in given.items() if name in BY_ROW})
        return function(*args, **kwargs)

    return cast(Function, checked)


def check_indexes(arguments: Mapping[str, Any]) -> None:
    """Refuse two Series or frames, among the `arguments` or in their mappings, whose rows are out of step.

    To align them instead would be a guess: a Series that was made from a plain array has the index 0, 1,
    2, ..., whichever order the array is in.
    """
    indexes: list[tuple[str, Any]] = []
    for name, index in _indexes(arguments):
        for earlier, other in indexes:
            if _are_out_of_step(other, index):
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


def _are_out_of_step(one: Any, other: Any) -> bool:
    """Whether they have the same keys in another order; or, if neither just counts rows, any key moved."""
    if len(one) != len(other) or one.equals(other) or one.nlevels != other.nlevels:
        return False
    is_shared = one.isin(other)
    if is_shared.all() and other.isin(one).all():
        return True
    counts_rows = any(index.tolist() == list(range(len(index))) for index in (one, other))
    return not counts_rows and not one[is_shared].equals(other[is_shared])
