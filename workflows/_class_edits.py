"""Renaming and merging the classes of a result of `predict` or `label`."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import Any, Self

from cotopic.corpus import as_text
from cotopic.workflows._result import Result
from cotopic.workflows.folder._classes import ClassNames


class ClassesResult(Result):
    """A result whose groups are classes. An edit changes the result and its model, and returns the result."""

    def rename(self, names: Mapping[Any, str]) -> Self:
        """Give classes new names, by a mapping from the names that they have now."""
        if not hasattr(names, "items"):
            raise TypeError(f"names must be a mapping from a class to its new name, got {names!r:.60}.")
        pairs = {as_text(old): as_text(new) for old, new in names.items()}
        self._edit_classes(self._class_names().renamed(pairs))
        return self

    def merge(self, *some: Any, into: Any) -> Self:
        """Let some classes join another, or "none". The model is fitted again to the merged labels."""
        self._edit_classes(self._class_names().merged(list(map(as_text, some)), as_text(into)))
        return self

    @abstractmethod
    def _class_names(self) -> ClassNames:
        """Return the classes with their edits so far. Raise an error if they cannot be edited."""

    @abstractmethod
    def _edit_classes(self, classes: ClassNames) -> None:
        """Fit the model to the labels as these edits change them."""
