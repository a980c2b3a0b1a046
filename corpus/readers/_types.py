"""What a column is: a category, a number, a date or several values. Its cells and its name decide.

`possible_readings` returns every reading that the cells allow. `Column` refuses to choose among several.
"""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np

from cotopic.corpus.readers._categories import (
    COMMAS,
    LINES,
    are_combinations,
    change_places,
    items,
    separators,
)
from cotopic.corpus.readers._dates import (
    DAY_FIRST,
    EPOCHS,
    EXCEL,
    MONTH_FIRST,
    ORDERS,
    PACKED,
    THREE_FIELDS,
    YEAR_FIRST,
    as_years,
)
from cotopic.corpus.readers._headings import Meaning
from cotopic.corpus.readers._numbers import COMMA, MARKS, POINT, is_money, read_numbers, split_unit

FEW = 20  # whole numbers, which can be compared as groups whatever they stand for. A scale of 0 to 10 fits.
_BEYOND_CHANCE = 13.8  # Chi-squared with two degrees of freedom exceeds it once in a thousand.
_FIRST_SURE_YEAR = 1980  # As Excel's days, R's and Stata's would all fall before it.

Kind = Literal["category", "number", "date", "several"]
Use = Literal["comparison", "label", "view", "arithmetic", "time"]  # The last two need numbers or dates.


class Reading(NamedTuple):
    """One way to read a column.

    Attributes:
        notation: How its numbers or dates are written, or the marks between several values. Categories have
            one if they are coded as plain numbers.
    """

    kind: Kind
    notation: str | None = None


CATEGORY = Reading("category")

# What a user can state. A pattern for `strptime`, such as "%d%m%Y", is a type too.
TYPES = {
    "category": CATEGORY,
    "number": Reading("number"),
    "date": Reading("date"),
    "several": Reading("several"),
    "decimal-point": Reading("number", POINT),
    "decimal-comma": Reading("number", COMMA),
    "day-first": Reading("date", DAY_FIRST),
    "month-first": Reading("date", MONTH_FIRST),
    "year-first": Reading("date", YEAR_FIRST),
    "excel-date": Reading("date", EXCEL),
    "verbatim": CATEGORY,  # For the documents' column, it keeps what looks like HTML.
}

_CODE = re.compile(r"0\d+|\d{16,}")  # As a number, this would lose digits.
_TICKS = re.compile(r"(?:[1-9]\d?|0)(?:,[1-9]\d?)*")
_VERSION = re.compile(r"(?:0|[1-9]\d{0,2})(?:\.(?:0|[1-9]\d{0,2}))+")
_SEASON = re.compile(r"\d\d(\d\d)[-/](\d\d)")
# Patterns of dates that pass for numbers, by the shape of their cells.
_LIKE_NUMBERS = {
    "000000": ("%Y%m", "%y%m%d", "%d%m%y", "%m%d%y"),
    "00000000": ("%d%m%Y", "%m%d%Y"),
    "00.00": ("%m.%y", "%y.%m"),
}


def checked_types(types: Any) -> dict[str, str]:
    """Return the argument `types`, with each column's name as a text."""
    if not isinstance(types, Mapping | None):
        raise TypeError(f"types must be a mapping such as {{'store': 'category'}}, got {types!r:.60}.")
    for name, stated in (types or {}).items():
        if not isinstance(stated, str) or not (stated in TYPES or "%" in stated):
            raise ValueError(
                f"The type of {name!r} must be one of {', '.join(TYPES)}, or a date's pattern such as "
                f"%d%m%Y; got {stated!r:.60}."
            )
    return {str(name): stated for name, stated in (types or {}).items()}


@dataclass(frozen=True)
class Evidence:
    """A column's distinct cells, apart from its gaps, and what else is known of it.

    Attributes:
        counts: How many rows have each text.
        exact: The texts that were numbers in their source, such as a workbook.
        decimal: The decimal mark, if the user gave it.
        expects_commas: Whether the file's other habits (semicolons) are those of a decimal comma.
        meaning: What the column's name says that its numbers are.
    """

    texts: list[str]
    counts: np.ndarray
    exact: Collection[str]
    decimal: str | None
    expects_commas: bool
    meaning: Meaning | None = None

    def possible_readings(self, use: Use) -> list[Reading]:
        """Return the readings that fit every cell, or else the one that fits at least two thirds."""
        is_quantity = use in ("arithmetic", "time")
        if not self.texts:
            return [CATEGORY]
        if use == "view":
            return self._of_a_view()
        if self._reads_all(self.numbers[0]) and (is_quantity or self._has_plain_unit):
            return self._of_digits(use, is_quantity)
        are_versions = not is_quantity and all(map(_VERSION.fullmatch, self.texts))
        if self._reads_all(self.dates[0]) and not self._are_seasons:
            return [*self.dates, *[CATEGORY] * are_versions]
        if is_quantity:
            return max(self.numbers, self.dates, key=lambda readings: self._share_read(readings[0]))[:1]
        if self._lists_items:
            return [Reading("several", separators(self.texts))]
        if are_versions or self._are_seasons or any(map(_CODE.fullmatch, self.texts)):
            return [CATEGORY]
        are_codes = self._are_whole and (self._are_few or self.meaning == "code")
        if self._has_plain_unit and self._share_read(self.numbers[0]) >= 2 / 3 and not are_codes:
            return self.numbers[:1]
        if self._share_read(self.dates[0]) >= 2 / 3:
            return self.dates[:1]
        with_units = sum(bool(split_unit(text)[1]) for text in self.texts)
        are_measured = with_units > max(FEW, len(self.texts) / 2)  # 12 kg, or the flats 12a and 12b
        return [self.numbers[0], CATEGORY] if are_measured else [CATEGORY]

    @cached_property
    def numbers(self) -> list[Reading]:
        """The decimal marks that read the most cells; two only if the cells leave it open which is meant."""
        notations = [notation for notation, mark in MARKS.items() if self.decimal in (None, mark)]
        if len(notations) > 1 and not any("," in text for text in self.texts) and not self.expects_commas:
            has_groups = any(text.count(".") > 1 for text in self.texts)  # 1.250.000
            notations = notations if has_groups else [POINT]
        best = self._best([Reading("number", notation) for notation in notations])
        return best[:1] if self.unit.endswith(("$", "£", "¥")) else best

    @cached_property
    def dates(self) -> list[Reading]:
        """The notations of dates that read the most cells. Those that give the same dates count once."""
        patterns = self._date_patterns
        fields = [found for found in map(THREE_FIELDS.fullmatch, self.texts) if found and len(found[1]) < 4]
        best = self._best([Reading("date", each) for each in (*ORDERS[: 3 if fields else 1], *patterns)])
        if len(best) > 1 and fields:
            first, last = ({int(found[group]) for found in fields} for group in (1, 4))
            if _are_days(first, last):
                return [reading for reading in best if reading.notation != YEAR_FIRST]
            if _are_days(last, first):
                return [reading for reading in best if reading.notation == YEAR_FIRST] or best
        return best

    @cached_property
    def counted_dates(self) -> list[Reading]:
        """The readings as days or seconds since an epoch that make every cell a plausible date."""
        values = self.values(self.numbers[0])
        readings = (Reading("date", notation) for notation, epoch in EPOCHS.items() if epoch.fits(values))
        return list(filter(self._reads_all, readings))

    @cached_property
    def unit(self) -> str:
        has_unit = any(text not in self.exact and split_unit(text)[1] for text in self.texts)
        return max(read_numbers(self.texts, self.exact, each)[1] for each in MARKS) if has_unit else ""

    def values(self, reading: Reading) -> np.ndarray:
        """Return each text as a number, or as a date in years. One that does not fit is NaN."""
        assert reading.notation is not None
        if (notation := reading.notation) not in self._values:
            if notation in MARKS:
                self._values[notation] = read_numbers(self.texts, self.exact, notation)[0]
            else:
                self._values[notation] = np.array([as_years(text, notation) for text in self.texts])
        return self._values[notation]

    def _of_a_view(self) -> list[Reading]:
        """Return the readings of a column of items. A comma may separate two, or be part of one."""
        several = Reading("several", marks := separators(self.texts))
        if marks != COMMAS:
            return [several]
        if all(items(text, COMMAS) == items(text, LINES) for text in self.texts):
            return [CATEGORY]
        is_settled = change_places([items(text, COMMAS) for text in self.texts])
        return [several] if is_settled else [several, CATEGORY]

    def _of_digits(self, use: Use, is_quantity: bool) -> list[Reading]:
        """Return the readings of a column whose cells all parse as numbers.

        They may still be codes (001), dates (06.2023 or 45123), versions (3.10) or ticked boxes (1,3).
        """
        dates = self.dates if self._may_be_dates else []
        if dates and self._are_surely_dates(is_quantity):
            return dates[:1]
        if (use == "time" or self.meaning == "date") and self.counted_dates:
            years = self.values(self.counted_dates[0])
            are_recent = years.min() >= _FIRST_SURE_YEAR and years.max() < date.today().year + 2
            return [*self.numbers * (self.meaning != "date" or not are_recent), *self.counted_dates]
        if not is_quantity and any(map(_CODE.fullmatch, self.texts)):
            return [CATEGORY]
        if not is_quantity and self._are_whole and len(self.numbers) == 1:
            kinds = self._kinds_of_whole_numbers(use)
            readings = [Reading(kind, self.numbers[0].notation) for kind in kinds]
            if "category" in kinds:
                return readings + dates * (len(kinds) > 1)
        ticks = [Reading("several", COMMAS)] * (not is_quantity and self._may_be_ticks)
        return [*self.numbers, *dates, *ticks, *[CATEGORY] * self._may_be_versions]

    def _kinds_of_whole_numbers(self, use: Use) -> list[Kind]:
        """Return whether whole numbers are measurements, codes, or possibly either.

        A slope through codes is wrong, whereas a measurement with few values can safely be compared as
        groups. So the answer is left open only if there are many values.
        """
        values, counts = self._tally
        if np.ptp(values) == 1:  # For 0 and 1, the slope is the difference between the two groups.
            return ["number"]
        if self.meaning == "code" or (use == "label" and self._are_few):
            return ["category"]
        are_years = values[0] >= 1500 and values[-1] <= 2100
        if self.meaning or are_years or _follow_a_curve(counts):
            return ["number"]
        if self._are_few:
            return ["category"]
        return ["number", "category"] if 2 * len(values) <= counts.sum() else ["number"]

    @cached_property
    def _values(self) -> dict[str, np.ndarray]:
        return {}

    def _best(self, readings: list[Reading]) -> list[Reading]:
        """Return the readings that fit the most cells, without those that give the same values as another."""
        most = max(map(self._share_read, readings))
        best = (reading for reading in readings if self._share_read(reading) == most)
        distinct: dict[bytes, Reading] = {}
        for reading in best:
            distinct.setdefault(np.nan_to_num(self.values(reading)).tobytes(), reading)
        return list(distinct.values())

    def _reads_all(self, reading: Reading) -> bool:
        return not np.isnan(self.values(reading)).any()

    def _share_read(self, reading: Reading) -> float:
        """Return the share that a reading fits, of the rows or of the distinct cells if that is larger."""
        is_read = ~np.isnan(self.values(reading))
        return max(is_read.mean(), np.average(is_read, weights=self.counts))

    @property
    def _has_plain_unit(self) -> bool:
        """Whether the unit is none, money or a percentage. With another, "4G" may be a name."""
        return self.unit in ("", "%", "\u2030") or is_money(self.unit)

    @cached_property
    def _tally(self) -> tuple[np.ndarray, np.ndarray]:
        """The distinct numbers in order, and how many rows have each."""
        is_read = ~np.isnan(values := self.values(self.numbers[0]))
        distinct, places = np.unique(values[is_read], return_inverse=True)
        return distinct, np.bincount(places, self.counts[is_read])

    @property
    def _are_whole(self) -> bool:
        return not self.unit and not (self._tally[0] % 1).any()

    @property
    def _are_few(self) -> bool:
        """Whether there are at most `FEW` numbers, which recur unless there are only a handful."""
        values, counts = self._tally
        return len(values) <= min(FEW, max(5, counts.sum() / 2))

    @cached_property
    def _date_patterns(self) -> tuple[str, ...]:
        shapes = {re.sub(r"\d", "0", text[:9]) for text in self.texts}
        return _LIKE_NUMBERS.get(shapes.pop(), ()) if len(shapes) == 1 else ()

    @property
    def _may_be_dates(self) -> bool:
        """Whether these numbers are all dates too. One cell is tried first, since most columns fail there."""
        first = Evidence(self.texts[:1], self.counts[:1], (), None, False)
        has_year = self._date_patterns or any(len(text) > 5 + (text[2:3] == ".") for text in self.texts)
        return bool(has_year) and first._reads_all(first.dates[0]) and self._reads_all(self.dates[0])

    def _are_surely_dates(self, is_quantity: bool) -> bool:
        """Return whether the numbers can only be dates: 20230617, 06.2023, or 202306 as a time."""
        if all(map(PACKED.fullmatch, self.texts)) and self.dates[0].notation in ORDERS:
            return True
        has_zero = any(text[0] == "0" and len(text) > 6 for text in self.texts)
        return len(self.dates) == 1 and (has_zero or (is_quantity and self.dates[0].notation == "%Y%m"))

    @property
    def _may_be_ticks(self) -> bool:
        """Whether "1,3" may be two ticked boxes. Real decimals soon include 2,2 or 4,1, or are all halves."""
        if self.decimal or not all(map(_TICKS.fullmatch, self.texts)):
            return False
        cells = [text.split(",") for text in self.texts]
        pairs = [(int(cell[0]), int(cell[1])) for cell in cells if len(cell) == 2]
        if any(a == b for a, b in pairs) or {b for _, b in pairs} <= {5}:
            return False
        are_alone = {str(code) for pair in pairs for code in pair} <= set(self.texts)
        are_in_order = all(a < b for a, b in pairs)
        return are_alone or (are_in_order and (not self.expects_commas or are_combinations(cells)))

    @property
    def _may_be_versions(self) -> bool:
        """Whether 3.10 stands beside 3.9. As numbers they would be in the other order."""
        tenths = {text.removesuffix("10") for text in self.texts if text.endswith(".10")}
        has_earlier = any(text[:-1] in tenths for text in self.texts)
        return has_earlier and all(map(_VERSION.fullmatch, self.texts))

    @property
    def _are_seasons(self) -> bool:
        """Whether the cells are spans of two years, such as 2010-11 and 2011-12, and so not months."""
        seasons = map(_SEASON.fullmatch, self.texts)
        return len(self.texts) > 1 and all(s and (int(s[1]) + 1) % 100 == int(s[2]) for s in seasons)

    @property
    def _lists_items(self) -> bool:
        """Whether the cells list items. With commas some must also occur alone, unlike "Roe, Ann"."""
        cells = [items(text, marks) for marks in [separators(self.texts)] for text in self.texts]
        if separators(self.texts) != COMMAS or any(LINES in text for text in self.texts):
            return are_combinations(cells)
        alone = {cell[0] for cell in cells if len(cell) == 1}
        are_codes = all(map(_TICKS.fullmatch, self.texts))  # and some cell has three, or they were numbers
        is_shared = any(alone.intersection(cell) for cell in cells if len(cell) > 1)
        return are_codes or (is_shared and are_combinations(cells))


def _follow_a_curve(counts: np.ndarray) -> bool:
    """Return whether the values' frequencies rise or fall with the values, as those of ages or counts do.

    The frequencies of codes are in no order. The test's statistic is the share of the variance of the
    frequencies' ranks that a parabola explains.
    """
    ordered, places = np.sort(counts), np.linspace(-1, 1, len(counts))
    ranks = np.searchsorted(ordered, counts) + np.searchsorted(ordered, counts, "right")
    if len(counts) < 3 or not ranks.var():
        return False
    curve = np.polyval(np.polyfit(places, ranks, 2), places)
    return bool((len(counts) - 1) * curve.var() / ranks.var() > _BEYOND_CHANCE)


def _are_days(field: set[int], other: set[int]) -> bool:
    """Return whether one field of dates such as 17-06-23 runs through a month, and the other varies less."""
    return 28 <= max(field) <= 31 and min(field) <= 7 and len(field) > len(other)
