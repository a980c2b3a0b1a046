"""Labels as people type them, read as classes or as numbers."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, Self, cast

import numpy as np

from cotopic.corpus._label_sets import classes_in, label_set
from cotopic.corpus.readers._categories import WHOLE, commonest_spellings
from cotopic.corpus.readers._cells import Column, missing_marks
from cotopic.corpus.readers._columns import as_text
from cotopic.corpus.readers._numbers import MARKS
from cotopic.corpus.readers._types import CATEGORY, Reading
from cotopic.runtime import warn

Task = Literal["classification", "regression"]


@dataclass(frozen=True)
class Labels:
    """A column of labels, in which an empty cell is unlabelled. `Column` decides if they are numbers.

    Attributes:
        cells: Texts as typed, or values from a format that has types.
        places: Where each cell is, for messages. By default, its row.
        decimal: The decimal mark, or None to tell it from the column.
        expects_commas: Whether the file's other habits (semicolons) are those of a decimal comma.
        are_names: Whether they are names of folders, which are classes however they are spelled.
        name: The name of their column, if they have one.
        stated: The type that the user gave that column.
    """

    cells: Sequence[Any]
    places: Sequence[str] = ()
    decimal: str | None = None
    expects_commas: bool = False
    are_names: bool = False
    name: str = ""
    stated: str | None = None

    @classmethod
    def of_values(cls, labels: np.ndarray) -> Self:
        """Return labels that have been parsed before, so that any text among them is a class's name."""
        are_names = labels.dtype == object and any(isinstance(label, str) for label in labels)
        return cls(cast(Any, labels), are_names=are_names)

    def values(self, task: Task | None) -> np.ndarray:
        """Return the labels for `task`. Without one, they are numbers if all can be, or else classes."""
        if task == "classification" or (task is None and not self._are_numbers):
            return self.classes()
        numbers = self.numbers()
        are_whole = np.all((numbers == np.round(numbers)) & (np.abs(numbers) < 2**53))
        return numbers.astype(np.int64) if task is None and are_whole else numbers

    def likely_task(self) -> Task:
        """Return "regression" for numbers. Only two values are two classes, unless their type is stated."""
        if self._reading.kind != "number":
            return "classification"
        numbers = self.numbers()
        return (
            "regression"
            if self.stated or len(np.unique(numbers[~np.isnan(numbers)])) > 2
            else "classification"
        )

    def classes(self) -> np.ndarray:
        """Return each label in its class's commonest spelling, or None for an empty cell."""
        if self.are_names:
            return np.array(self.cells, dtype=object)
        typed = [as_text(cell).strip() for cell in self.cells]
        spelling = commonest_spellings(Counter(typed))
        wholes = {text: WHOLE.sub(r"\1", text) for text in spelling}
        if len(set(wholes.values())) < len(wholes):  # With 1 beside 1.0, no class keeps its zero.
            spelling = {text: wholes[name] for text, name in spelling.items()}
        if changed := [row for row, text in enumerate(typed) if spelling[text] != text]:
            message = f"Read {len(changed):,} label(s) as another spelling of the same class, first"
            row, first = changed[0], typed[changed[0]]
            warn(f"{message} {first!r} as {spelling[first]!r} in {self._place(row)}.")
        return np.array([spelling[text] or None for text in typed], dtype=object)

    def lists(self) -> np.ndarray:
        """Return each cell's list of labels in their commonest spellings, or None for an empty cell."""
        lists = [label_set(as_text(cell)) for cell in self.cells]
        places = [self._place(row) for row, each in enumerate(lists) for _ in each or ()]
        spelled = iter(Labels(classes_in(lists), places).classes())
        return np.fromiter((each and sorted({next(spelled) for _ in each}) for each in lists), object)

    def numbers(self) -> np.ndarray:
        """Return each label as a float, or NaN for an empty cell."""
        column = self._as_numbers
        return column.quantities() if column.reading.kind == "number" else np.full(len(self.cells), np.nan)

    def description(self, task: Task | None = None) -> str:
        """Return one line that says how the labels are read for `task`, or for the likely task."""
        if (task or self.likely_task()) == "regression":
            return self._as_numbers.description()
        is_judged = task is None and self._reading.kind == "category"
        return replace(self._column, stated=self._reading if is_judged else CATEGORY).description()

    def _place(self, row: int) -> str:
        return self.places[row] if self.places else f"row {row + 1}"

    @cached_property
    def _column(self) -> Column:
        known = {"places": self.places, "decimal": self.decimal, "expects_commas": self.expects_commas}
        return Column.from_cells(self.name, self.cells, self.stated, use="label", **known)

    @cached_property
    def _as_numbers(self) -> Column:
        is_stated = self._column.stated is not None and self._column.stated.kind == "number"
        return self._column if is_stated else replace(self._column, stated=Reading("number"))

    @property
    def _are_numbers(self) -> bool:
        """Whether every label is a number, be it a quantity or a code."""
        may_be_codes = not self.are_names and any(
            Reading("category", mark) in self._column.readings for mark in MARKS
        )
        return may_be_codes or self._reading.notation in MARKS

    @property
    def _reading(self) -> Reading:
        """How the labels are read. Anything that cannot be numbers is classes, even if it is ambiguous."""
        if self.are_names or all(reading.notation not in MARKS for reading in self._column.readings):
            return CATEGORY
        return self._column.reading


def without_na(cells: Sequence[Any], name: str) -> list[Any]:
    """Return the labels with None for each mark of a missing value. Warn of a class that may be one."""
    typed = [as_text(cell).strip() for cell in cells]
    marks = missing_marks(typed)
    for mark in sorted({"NA", "NaN", "nan", "NULL"}.intersection(typed) - marks):
        message = f"Read {mark!r} in {name!r} as a class. For a missing value, empty the cell."
        warn(message)
    return [None if text in marks else cell for text, cell in zip(typed, cells, strict=True)]
