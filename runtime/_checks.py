"""Checks of a user's arguments."""

from numbers import Integral
from typing import Any


def is_count(value: Any, minimum: int = 1) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool) and int(value) >= minimum


def check_count(value: Any, name: str, *, minimum: int = 1, optional: bool = False) -> Any:
    """Return `value` as an int, if it is whole and at least `minimum`. An `optional` one may be None."""
    if optional and value is None:
        return None
    if not is_count(value, minimum):
        raise ValueError(
            f"{name} must be {'None or ' * optional}an integer of at least {minimum}, got {value!r}."
        )
    return int(value)
