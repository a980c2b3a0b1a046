"""The names by which saved files know classes and functions, wherever those are defined."""

from collections.abc import Callable
from typing import Any, TypeVar

Definition = TypeVar("Definition")

SAVED: dict[str, Any] = {}


def saved(name: str) -> Callable[[Definition], Definition]:
    """Let a model file hold this definition. To change `name` or a field then takes a migration."""

    def register(definition: Definition) -> Definition:
        SAVED[name] = definition
        return definition

    return register
