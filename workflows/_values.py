"""What an option's value may be. Each check takes a Python value or a typed text, and returns the value.

A check's `ValueError` says what the value is not.
"""

import os
import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from numbers import Integral, Real
from pathlib import Path
from typing import Any

Check = Callable[[Any], Any]


def whole(low: int, high: int) -> Check:
    return _between(int, Integral, "a whole number", low, high)


def share(low: float, high: float) -> Check:
    return _between(float, Real, "a number", low, high)


def or_auto(check: Check) -> Check:
    return lambda value: "auto" if isinstance(value, str) and value.lower() == "auto" else check(value)


def one_or_two(check: Check) -> Check:
    """Return the check for one value, or for two different ones, typed as `10,150`, the smaller first."""

    def checked(value: Any) -> Any:
        some = value.split(",") if isinstance(value, str) and "," in value else value
        if not isinstance(some, list | tuple):
            return check(value)
        if (
            len(some) != 2
            or len(pair := sorted(set(map(check, some)))) != 2
            or re.search(r",0\d", str(value))
        ):
            raise ValueError("one count, or two different ones such as 10,150")
        return tuple(pair)

    return checked


def one_of(*choices: str) -> Check:
    def checked(value: Any) -> str:
        if not isinstance(value, str) or value.lower() not in choices:
            raise ValueError(f"one of {', '.join(map(repr, choices))}")
        return value.lower()

    return checked


def switch(value: Any) -> bool:
    if not isinstance(value, bool):
        raise ValueError("True or False")
    return value


def name(value: Any) -> str:
    """Return a name as a text. A frame's column may be named by a number."""
    if not isinstance(value, str | os.PathLike | Integral) or not str(value).strip():
        raise ValueError("a name")
    return str(value)


def names(value: Any) -> list[str] | None:
    """Return one name, or those of a list, as a list."""
    try:
        return list(map(name, value if isinstance(value, list | tuple) else [value])) or None
    except ValueError:
        raise ValueError("a name or a list of names") from None


def answers(value: Any) -> list[Any]:
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]


def types(value: Any) -> dict[str, str]:
    if not isinstance(value, Mapping) or not all(isinstance(stated, str) for stated in value.values()):
        raise ValueError("a mapping such as {'store': 'category'}")
    return {str(key): stated if "%" in stated else stated.strip().lower() for key, stated in value.items()}


def path(value: Any) -> Path:
    if not isinstance(value, str | os.PathLike) or not str(value):
        raise ValueError("a path")
    return Path(value).expanduser()


def listed(value: Any) -> Any:
    """Return a mapping as a dict, and any other collection as a list."""
    if not isinstance(value, Iterable):
        raise ValueError("a text or a list")
    if isinstance(value, set | frozenset):
        return sorted(value)
    return dict(value) if isinstance(value, Mapping) else list(value)


def anything(value: Any) -> Any:
    return value


def text_or(of_text: Check, of_other: Check) -> Check:
    """Return the check for an option to which Python may give the thing itself, in place of its name."""
    return lambda value: (of_text if isinstance(value, str | os.PathLike) else of_other)(value)


def optional(check: Check) -> Check:
    """Return the check for an option that may also be just switched on or off."""
    return lambda value: (value or None) if isinstance(value, bool) else check(value)


def _between(convert: Callable[[Any], float], kind: type, noun: str, low: float, high: float) -> Check:
    def checked(value: Any) -> float:
        with suppress(ValueError):
            if (
                isinstance(value, str | kind)
                and not isinstance(value, bool)
                and low <= convert(value) <= high
            ):
                return convert(value)
        raise ValueError(f"{noun} from {low:,} to {high:,}")

    return checked
