"""Parsing dates as people and programs write them, into fractional years."""

import calendar
import math
import re
import unicodedata
import warnings
from contextlib import suppress
from datetime import date, datetime, timedelta
from functools import lru_cache
from typing import NamedTuple

import numpy as np

# A date's notation is one of these, whose names saved formulas hold, or else a pattern for `strptime`.
DAY_FIRST, MONTH_FIRST, YEAR_FIRST = "date, day first", "date, month first", "date, year first"
ORDERS = (MONTH_FIRST, DAY_FIRST, YEAR_FIRST)
EXCEL, UNIX, UNIX_MS = "date, in Excel's days", "date, in Unix seconds", "date, in Unix milliseconds"


class Epoch(NamedTuple):
    """Dates that are written as a count of `unit`s since `start`. A count below `least` is not a date."""

    start: datetime
    unit: timedelta
    least: float

    def fits(self, counts: np.ndarray) -> bool:
        return bool(
            np.all((self.least <= counts) & (counts < (datetime(2100, 1, 1) - self.start) / self.unit))
        )


EPOCHS = {
    EXCEL: Epoch(datetime(1899, 12, 30), timedelta(days=1), 1e4),  # from 1927
    UNIX: Epoch(datetime(1970, 1, 1), timedelta(seconds=1), 3e8),  # from 1979
    UNIX_MS: Epoch(datetime(1970, 1, 1), timedelta(milliseconds=1), 3e11),
}

THREE_FIELDS = re.compile(r"(\d{4}|\d\d?)([-/. ]) ?(\d\d?)\2 ?(\d{4}|\d\d?)(?!\d)\.?(.*)", re.ASCII)
PACKED = re.compile(r"((?:1[5-9]|20)\d\d)(\d\d)(\d\d)", re.ASCII)

# With a point between month and year, a spreadsheet sees a number and drops a last zero: 10.202, 2023.1.
_MONTHS = (
    re.compile(r"(?P<month>\d\d?)[-/](?P<year>\d{4})"),
    re.compile(r"(?P<year>\d{4})[-/](?P<month>\d\d?)"),
    re.compile(r"(?P<month>\d\d?)\.(?P<year>(?:19|20)\d\d?)"),
    re.compile(r"(?P<year>(?:19|20)\d\d)\.(?P<month>\d\d|1)"),
)
_QUARTER = re.compile(r"(?=.*(\d{4}))(?=.*Q([1-4])(?!\d))(?:\d{4}\W*Q\d|Q\d\W+\d{4})", re.IGNORECASE)
_WEEK = re.compile(r"(\d{4})-?W(\d\d)", re.IGNORECASE)
_EAST_ASIAN = re.compile(r"(\d{4}) ?[年년] ?(\d\d?) ?[月월](?: ?(\d\d?) ?[日일])?")
_NAMED_MONTH = re.compile(r"(?=.*[A-Za-z]{3})(?=.*(?:\d{4}|\d+[-/. ]+\w+[-/., ]+\d\d|\d, \d\d))|\d{8}T?\d{4}")


def is_date_notation(notation: str | None) -> bool:
    return notation in (*ORDERS, *EPOCHS) or "%" in (notation or "")


def as_years(text: str, notation: str) -> float:
    """Return a date in years, so that 1 July 1990 is about 1990.5. Return NaN if it is not a date."""
    if len(text) > 60:
        return math.nan
    text = unicodedata.normalize("NFKC", text)
    if notation in ORDERS and (quarter := _QUARTER.fullmatch(text)):
        return int(quarter[1]) + (int(quarter[2]) - 1) / 4
    with suppress(ValueError, ArithmeticError, re.error):
        if epoch := EPOCHS.get(notation):
            moment = epoch.start + epoch.unit * float(text.replace(",", "."))
        else:
            moment = _moment(text, notation) if notation in ORDERS else datetime.strptime(text, notation)
        days = (moment.replace(tzinfo=None) - datetime(moment.year, 1, 1)) / timedelta(1)
        return moment.year + days / (365 + calendar.isleap(moment.year))
    return math.nan


def as_date(years: float) -> date:
    """Return the day of a time that is given in fractional years."""
    year = int(years)
    return date(year, 1, 1) + timedelta(int((years - year) * (365 + calendar.isleap(year)) + 1e-6))


def _moment(text: str, order: str) -> datetime:
    """Return the date and time in a text. `order` says whether its day, month or year comes first."""
    text = _EAST_ASIAN.sub(lambda found: f"{found[1]}-{found[2]}-{found[3] or 1}", text)
    if packed := PACKED.fullmatch(text):
        return datetime(int(packed[1]), int(packed[2]), int(packed[3]))
    if fields := THREE_FIELDS.fullmatch(text):
        first, mark, second, third, clock = fields.groups()
        if len(first) == 4 or order == YEAR_FIRST:
            year, month, day = first, second, third
        elif order == DAY_FIRST or mark == ".":  # Nobody writes month.day.year.
            day, month, year = first, second, third
        else:
            month, day, year = first, second, third
        return datetime(_year(year), int(month), int(day)) + _time_of_day(clock)
    if found := next(filter(None, (pattern.fullmatch(text) for pattern in _MONTHS)), None):
        month = found["month"].ljust(2, "0") if text[4:5] == "." else found["month"]
        return datetime(int(found["year"].ljust(4, "0")), int(month), 1)
    if week := _WEEK.fullmatch(text):
        return datetime.fromisocalendar(int(week[1]), int(week[2]), 1)
    if not _NAMED_MONTH.match(text):
        raise ValueError("no date")
    moment, other = (_parsed(text, default) for default in (datetime(2000, 1, 1), datetime(2004, 3, 3)))
    if moment.year != other.year or (moment.day == other.day and moment.month != other.month):
        raise ValueError("no year, or a day with no month")
    return moment if f"{moment.year:04}" in text else moment.replace(year=_year(f"{moment.year % 100:02}"))


def _year(digits: str) -> int:
    """Return the full year. Two digits mean the latest such year that is at most ten years ahead."""
    if len(digits) == 1:
        raise ValueError("no year")
    latest = date.today().year + 10
    return int(digits) if len(digits) == 4 else latest - (latest - int(digits)) % 100


@lru_cache(2**12)
def _time_of_day(clock: str) -> timedelta:
    if not clock:
        return timedelta()
    return _parsed(f"2000-01-01{clock}", midnight := datetime(2000, 1, 1)) - midnight


def _parsed(text: str, default: datetime) -> datetime:
    from dateutil import parser

    with warnings.catch_warnings(action="ignore"):  # about time zones, whose few hours do not matter
        return parser.parse(text, default=default, ignoretz=True)
