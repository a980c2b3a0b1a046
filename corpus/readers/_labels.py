"""Labels as people type them, read as classes or as numbers."""

import math
import re
import unicodedata
import warnings
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from numbers import Real
from typing import Any, Literal, Self, cast

import numpy as np

from cotopic.corpus.readers._columns import as_text, is_filled
from cotopic.corpus.readers._files import option

Task = Literal["classification", "regression"]

MOST_CODES = 20  # More different whole numbers than this are a quantity, not codes for classes.

_NUMBER = {
    point: re.compile(
        rf"[+-]?(?:(?:[1-9]\d{{0,2}}(?:[{group} ']\d{{3}})+|\d+)(?:[{point}]\d*)?|[{point}]\d+)"
        r"(?:[eE][+-]?\d+)?",
        re.ASCII,
    )
    for point, group in (".,", ",.")
}
_WHOLE = re.compile(r"^([+-]?\d+)[.,]00?$")  # as pandas writes a column of codes with gaps
_NA = {"NA", "N/A", "n/a", "<NA>", "NaN", "nan", "None", "NULL", "null", "\\N", "."}
_CODE = re.compile(r"0\d+|\d{16,}")  # As a number, this would lose digits.
_LIKE_A_NUMBER = re.compile(r"[\W_]*\d[\d\W]*(?:[^\W\d]{1,3}\W*)?")  # $12, (3.5), 40 %, 12 kg


@dataclass(frozen=True)
class Labels:
    """A column of labels, in which only an empty cell is unlabelled.

    Attributes:
        cells: Texts as typed, or values from a format that has types.
        places: Where each cell is, for messages. By default, its row.
        decimal: The decimal mark, or None to tell it from the column.
        expects_commas: Whether the file's other habits (semicolons) are those of a decimal comma.
        are_names: Whether they are names of folders, which are classes however they are spelled.
    """

    cells: Sequence[Any]
    places: Sequence[str] = ()
    decimal: str | None = None
    expects_commas: bool = False
    are_names: bool = False

    @classmethod
    def of_values(cls, labels: np.ndarray) -> Self:
        """Labels that were read once already, so that a text among them is the name of a class."""
        are_names = labels.dtype == object and any(isinstance(label, str) for label in labels)
        return cls(cast(Any, labels), are_names=are_names)

    def values(self, task: Task | None) -> np.ndarray:
        """The labels for `task`; without one, numbers if every label is one, and otherwise classes."""
        if task == "classification" or (task is None and not self._are_numbers()):
            return self.classes()
        numbers = self.numbers()
        return numbers.astype(np.int64) if task is None and _are_whole(numbers) else numbers

    def likely_task(self) -> Task:
        if self._are_numbers() and _are_quantities(self.numbers()):
            return "regression"
        return "classification"

    def classes(self) -> np.ndarray:
        """Texts, or None. Spellings that differ in case, spacing or a last . or .0 become the commonest."""
        if self.are_names:
            return np.array(self.cells, dtype=object)
        typed = [as_text(cell).strip() for cell in self.cells]
        commonest: dict[str, str] = {}
        by_use = Counter(typed).most_common()
        spelling = {text: commonest.setdefault(_class_key(text), text) for text, _ in by_use}
        wholes = {text: _WHOLE.sub(r"\1", text) for text in spelling}
        if len(set(wholes.values())) < len(wholes):  # With 1 beside 1.0, no class keeps its zero.
            spelling = {text: wholes[name] for text, name in spelling.items()}
        if changed := [row for row, text in enumerate(typed) if spelling[text] != text]:
            message = f"Read {len(changed):,} label(s) as another spelling of the same class, first"
            row, first = changed[0], typed[changed[0]]
            warnings.warn(f"{message} {first!r} as {spelling[first]!r} in {self._place(row)}.", stacklevel=2)
        return np.array([spelling[text] or None for text in typed], dtype=object)

    def numbers(self) -> np.ndarray:
        """Floats, or NaN."""
        point, comma = self._readings["."], self._readings[","]
        mark = self.decimal or ("," if np.isnan(comma).sum() < np.isnan(point).sum() else ".")
        numbers = self._readings[mark]
        if (wrong := self._filled & np.isnan(numbers)).any():
            raise ValueError(f"{self._cite(wrong.argmax())} is not a number, so it cannot be a response")
        if self.decimal is None and np.array_equal(np.isnan(point), np.isnan(comma)):
            for row in np.flatnonzero(self._filled & (point != comma)).tolist():
                if self.expects_commas or "," in self.cells[row]:
                    raise ValueError(
                        f"{self._cite(row)} may be {point[row]:g} or {comma[row]:g}; "
                        f"name the decimal mark with {option('decimal')}"
                    )
        return numbers

    def _are_numbers(self) -> bool:
        """Whether every label is a number. A column of quantities with a few other entries is an error."""
        texts = [as_text(cell).strip() for cell in self.cells]
        if self.are_names or not self._filled.any() or any(map(_CODE.fullmatch, texts)):
            return False
        numbers = min(self._readings.values(), key=lambda numbers: np.isnan(numbers).sum())
        wrong = self._filled & np.isnan(numbers)
        if not wrong.any():
            return True
        mostly = wrong.sum() <= self._filled.sum() / 3 and _are_quantities(numbers)
        with_units = sum(bool(_LIKE_A_NUMBER.fullmatch(text)) for text in set(texts) if len(text) < 40)
        if mostly or with_units > max(MOST_CODES, len(set(texts)) / 2):
            raise ValueError(
                f"the labels look like quantities, but {self._cite(wrong.argmax())} is not a plain number; "
                f"correct it, empty it, or set {option('task')} to classification"
            )
        return False

    @cached_property
    def _filled(self) -> np.ndarray:
        return np.fromiter(map(is_filled, self.cells), bool)

    @cached_property
    def _readings(self) -> dict[str, np.ndarray]:
        """The column under each decimal mark, with NaN for what is then no number."""
        return {mark: np.array([as_number(cell, mark) for cell in self.cells], float) for mark in ".,"}

    def _cite(self, row: Any) -> str:
        return f"the label {as_text(self.cells[row])[:60]!r} in {self._place(row)}"

    def _place(self, row: Any) -> str:
        return self.places[row] if self.places else f"row {row + 1}"


def without_na(cells: Sequence[Any], name: str) -> list[Any]:
    """Among numbers, what R, pandas, SQL and Stata write for a missing value is an empty cell."""
    typed = {as_text(cell).strip() for cell in cells} - {""}
    marks, others = typed & _NA, typed - _NA
    if marks and others and all(any(_NUMBER[point].fullmatch(text) for point in ".,") for text in others):
        return [None if as_text(cell).strip() in marks else cell for cell in cells]
    if "NA" in marks:
        warnings.warn(f"Read 'NA' in {name!r} as a class. For a missing value, empty the cell.", stacklevel=2)
    return list(cells)


def as_number(cell: Any, point: str) -> float:
    """With `point` as the decimal mark; NaN if the cell is then no number."""
    if isinstance(cell, Real | Decimal) and not isinstance(cell, bool):
        cell, point = str(cell), "."
    if not isinstance(cell, str):
        return math.nan
    text = unicodedata.normalize("NFKC", cell).strip().replace("\N{MINUS SIGN}", "-")
    if not _NUMBER[point].fullmatch(text):
        return math.nan
    number = float(re.sub(rf"[^\deE+{point}-]", "", text).replace(point, "."))
    return number if math.isfinite(number) else math.nan


def _class_key(text: str) -> str:
    key = " ".join(unicodedata.normalize("NFKC", text).casefold().split())
    return _WHOLE.sub(r"\1", key).removesuffix(".") or key


def _are_whole(numbers: np.ndarray) -> bool:
    return bool(np.all((numbers == np.round(numbers)) & (np.abs(numbers) < 2**53)))


def _are_quantities(numbers: np.ndarray) -> bool:
    known = numbers[~np.isnan(numbers)]
    distinct = np.unique(known)
    if len(distinct) <= 2:
        return False
    return not _are_whole(distinct) or len(distinct) > min(MOST_CODES, max(5, len(known) / 2))
