"""A column as it comes, read as numbers, as dates or as categories."""

import calendar
import re
import unicodedata
import warnings
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date, datetime
from functools import cached_property
from typing import Any, Self

import numpy as np

from cotopic.corpus import as_number, as_text, is_missing, listing

# How a column of quantities is written. The first that reads the most cells is taken.
NUMBERS = {"number": ".", "number with a decimal comma": ","}
DATES = {"date, month first": False, "date, day first": True}

_GAPS = {"na", "n/a", "#n/a", "nan", "nat", "null", "none", "unknown", "missing", "-", "--", ".", "?"}
_PACKED_DATE = re.compile(r"(1[5-9]|20)\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])")
_QUARTER = re.compile(r"(?=.*(\d{4}))(?=.*Q([1-4])(?!\d))(?:\d{4}\W*Q\d|Q\d\W+\d{4})", re.IGNORECASE)
_HAS_YEAR = re.compile(r"\d{4}|\d+[-/. ]+\w+[-/., ]+\d\d")


@dataclass(frozen=True)
class Covariate:
    """A column's distinct values as texts, and which of them each row has: -1 for an empty cell."""

    name: str
    texts: list[str]
    rows: np.ndarray
    declared: list[str] | None = None  # the categories of a pandas Categorical, in its order
    places: Sequence[str] = ()  # of the rows in a file, for messages
    decimal: str = "."  # the mark to assume where the cells leave it open
    _readings: dict[str, np.ndarray] = field(default_factory=dict, init=False)  # by notation

    @classmethod
    def of(cls, columns: Any, name: str) -> Self:
        if not isinstance(columns, Mapping) and not hasattr(columns, "columns"):
            raise TypeError(f"columns must be a data frame or a mapping, not a {type(columns).__name__}.")
        keys = list(columns if isinstance(columns, Mapping) else columns.columns)
        if not (found := [key for key in keys if str(key) == name]):
            raise ValueError(f"There is no column {name!r}; the columns are {listing(keys)}.")
        return cls.from_cells(name, columns[found[0]])

    @classmethod
    def from_cells(cls, name: str, column: Any, places: Sequence[str] = (), decimal: str = ".") -> Self:
        if isinstance(column, cls):
            return column
        is_typed = isinstance(getattr(column, "dtype", None), np.dtype) and column.dtype != object
        cells = np.asarray(column, None if is_typed else object)
        if cells.ndim != 1:
            raise ValueError(f"The column {name!r} must have one value a row, but has shape {cells.shape}.")
        cells = cells.astype("datetime64[s]") if cells.dtype.kind == "M" else cells
        distinct, inverse = np.unique(cells, return_inverse=True) if is_typed else (cells, slice(None))
        seen = {"": -1}
        rows = np.array([seen.setdefault(_text(cell), len(seen) - 1) for cell in distinct.tolist()], int)[
            inverse
        ]
        declared = getattr(getattr(column, "dtype", None), "categories", None)
        declared = None if declared is None else list(map(_text, declared))
        return cls(name, list(seen)[1:], rows, declared, places, decimal)

    def __getitem__(self, rows: np.ndarray) -> Self:
        used, inverse = np.unique(np.append(-1, self.rows[rows]), return_inverse=True)
        return replace(self, texts=[self.texts[value] for value in used[1:]], rows=inverse[1:] - 1, places=())

    def notation(self) -> str | None:
        """How the column's quantities are written, or None if it holds categories."""
        if self.declared is not None or not self._filled.any():
            return None
        are_packed = all(_PACKED_DATE.fullmatch(text) for text in np.array(self.texts)[self._filled])
        readings: dict[str, np.ndarray] = {}
        numbers = sorted(NUMBERS, key=lambda notation: NUMBERS[notation] != self.decimal)
        for notation in DATES if are_packed else [*numbers, *DATES]:
            readings[notation] = self._read(notation)
            if notation in NUMBERS and not self._unread(readings[notation]).any():
                return notation
        best = min(readings, key=lambda notation: self._unread(readings[notation]).sum())
        is_scale = np.isin(readings[best], range(20)).sum() == np.isfinite(readings[best]).sum()  # 1, 2, "3+"
        if is_scale or self._unread(readings[best]).sum() > self._filled.sum() / 3:
            return None
        month_first, day_first = (readings[notation] for notation in DATES)
        if best in DATES and np.array_equal(np.isnan(month_first), np.isnan(day_first)):
            for value in np.flatnonzero(np.isfinite(day_first) & (month_first != day_first))[:1]:
                raise ValueError(
                    f"{self._cite(value)} may have its day or its month first, and no other date there "
                    "tells. Write the dates as 2024-03-31."
                )
        return best

    def quantities(self, notation: str) -> np.ndarray:
        """A float for each row, or NaN. A date is counted in years."""
        values = self._read(notation)
        if (unread := self._unread(values)).any():
            raise ValueError(
                f"{self._cite(unread.argmax())} is not written like the others, each a {notation}. "
                "Correct it or empty it."
            )
        return np.append(values, np.nan)[self.rows]

    def levels(self) -> list[str]:
        """The categories in order. Spellings that differ only in case or spacing take the commonest."""
        commonest: dict[str, str] = {}
        for value, _ in Counter(self.rows[self.rows >= 0].tolist()).most_common():
            commonest.setdefault(spelling(self.texts[value]), self.texts[value])
        order = list(dict.fromkeys(map(spelling, self.declared))) if self.declared else sorted(commonest)
        if not self.declared and all(np.isfinite(as_number(key, ".")) for key in order):
            order.sort(key=lambda key: as_number(key, "."))
        return [commonest[key] for key in order if key in commonest]

    def codes(self, levels: list[str]) -> np.ndarray:
        """Each row's place among `levels`, or -1."""
        places = {spelling(level): place for place, level in enumerate(levels)}
        for value, text in enumerate(self.texts):
            if spelling(text) not in places:
                raise ValueError(
                    f"{self._cite(value)} is a category that the fit did not see; it saw {listing(levels)}."
                )
        return np.array([*(places[spelling(text)] for text in self.texts), -1])[self.rows]

    def check_is_no_row_number(self) -> None:
        """Whole numbers that are all different name the rows, where a caller expects groups or a measure."""
        if len(self.texts) == len(self.rows) and all(text.isdecimal() for text in self.texts):
            raise ValueError(
                f"The column {self.name!r} has as many values as rows ({len(self.rows):,}), so there are no "
                "groups to compare."
            )

    @cached_property
    def _filled(self) -> np.ndarray:
        """Among quantities, "n/a" is a gap. Among categories it is one more."""
        return np.array([text.casefold() not in _GAPS for text in self.texts], bool)

    def _unread(self, values: np.ndarray) -> np.ndarray:
        return self._filled & np.isnan(values)

    def _read(self, notation: str) -> np.ndarray:
        if notation not in self._readings:
            mark, day_first = NUMBERS.get(notation), DATES.get(notation, False)
            values = [as_number(text, mark) if mark else _as_year(text, day_first) for text in self.texts]
            self._readings[notation] = np.array(values, float)
        return self._readings[notation]

    def _cite(self, value: Any) -> str:
        row = int(np.argmax(self.rows == value))
        place = self.places[row] if self.places else f"entry {row + 1}"
        return f"In the column {self.name!r}, {self.texts[value][:60]!r} ({place})"


def spelling(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def _text(cell: Any) -> str:
    return "" if is_missing(cell) else as_text(cell).strip()


def _as_year(text: str, day_first: bool) -> float:
    """1 July 1990 is about 1990.5. NaN for what is no date, or has its day and month the other way round."""
    from dateutil import parser

    if quarter := _QUARTER.fullmatch(text):
        return int(quarter[1]) + (int(quarter[2]) - 1) / 4
    if len(text) > 60 or not _HAS_YEAR.search(text):
        return np.nan
    numeric = re.match(r"(\d\d?)([-/. ])\d\d?\2\d\d", text)
    day_first = bool(numeric and (day_first or numeric[2] == "."))  # Nobody writes month.day.year.
    try:
        with warnings.catch_warnings(action="ignore"):  # of time zones, which are hours among years
            moment, other = (
                parser.parse(text, default=default, dayfirst=day_first, ignoretz=True)
                for default in (datetime(2000, 1, 1), datetime(2004, 3, 3))
            )
    except (ValueError, ArithmeticError):
        return np.nan
    lacks_part = moment.year != other.year or (moment.day == other.day and moment.month != other.month)
    if lacks_part or (numeric and int(numeric[1]) != (moment.day if day_first else moment.month)):
        return np.nan
    days = (moment - datetime(moment.year, 1, 1)).total_seconds() / 86_400
    is_past = f"{moment.year:04}" not in text and moment.year > date.today().year + 1  # 4/7/65
    return moment.year - 100 * is_past + days / (365 + calendar.isleap(moment.year))
