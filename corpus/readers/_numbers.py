"""Numbers as people write them: with either decimal mark, in groups of digits, and with a unit."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Sequence
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np

POINT, COMMA = "number", "number with a decimal comma"  # Saved formulas hold these names.
MARKS = {POINT: ".", COMMA: ","}

_NUMBER = {
    point: re.compile(
        rf"[+-]?(?:(?:[1-9]\d{{0,2}}(?:[{group} ']\d{{3}})+|\d+)(?:[{point}]\d*)?|[{point}]\d+)"
        r"(?:[eE][+-]?\d+)?",
        re.ASCII,
    )
    for point, group in (".,", ",.")
}
_CURRENCY = r"[A-Z]{0,2}[$\xa2-\xa5\u0e3f\u20a0-\u20c0]|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|SEK|NOK|DKK|PLN"
_AMOUNT = re.compile(
    rf"(?P<sign>[+-]?)(?:(?P<before>{_CURRENCY}) ?)?(?P<digits>[+-]?[.,]?\d(?:[\d.,' ]*\d)?)"
    rf"(?(before)| ?(?P<after>{_CURRENCY}|[%\u2030]|\xb0?[^\W\d_]+(?:/[^\W\d_]+)?))"
)
_DEBIT = re.compile(r"\((.*\D.*)\)")  # Accountants write ($3.50) for -3.5, and a bare (3) is a list's number.


def is_number(cell: Any) -> bool:
    """Return whether a cell is a number already, as opposed to a text that spells one."""
    return isinstance(cell, Real | Decimal) and not isinstance(cell, bool)


def as_number(cell: Any, point: str) -> float:
    """Return the number in a cell whose decimal mark is `point`, or NaN if it is not a plain number."""
    if is_number(cell):
        cell, point = str(cell), "."
    if not isinstance(cell, str) or not _NUMBER[point].fullmatch(text := _plain(cell)):
        return math.nan
    number = float(re.sub(rf"[^\deE+{point}-]", "", text).replace(point, "."))
    return number if math.isfinite(number) else math.nan


def split_unit(text: str) -> tuple[str, str]:
    """Return the digits and the unit of an amount such as "-$12.00". Other texts have the unit ""."""
    text = _plain(text)
    if debit := _DEBIT.fullmatch(text[:60]):
        text = f"-{debit[1]}"
    if len(text) < 60 and (amount := _AMOUNT.fullmatch(text)):
        return amount["sign"] + amount["digits"], amount["before"] or amount["after"]
    return text, ""


def is_money(unit: str) -> bool:
    return re.fullmatch(_CURRENCY, unit) is not None


def read_numbers(texts: Sequence[str], exact: Collection[str], notation: str) -> tuple[np.ndarray, str]:
    """Return each text's number, and the commonest unit. Any other unit or text gives NaN.

    Those in `exact` were numbers before they were texts, so their decimal mark is a point.
    """
    amounts = [(text, "") if text in exact else split_unit(text) for text in texts]
    marks = ("." if text in exact else MARKS[notation] for text in texts)
    numbers = np.array([as_number(digits, mark) for (digits, _), mark in zip(amounts, marks, strict=True)])
    units = Counter(unit for (_, unit), x in zip(amounts, numbers, strict=True) if not math.isnan(x))
    if not (unit := max(filter(None, units), key=units.__getitem__, default="")):
        return numbers, unit
    if units[""] > 2 * units[unit] and not is_money(unit):  # The few with a unit are the odd ones.
        unit = ""
    same = {unit, unit.removesuffix("s"), f"{unit}s"} if unit else {""}
    same |= {""} if is_money(unit) else set()  # 12 beside $12 is money, but 0.5 beside 12% may be 50%.
    return np.where(np.array([own in same for _, own in amounts]) | (numbers == 0), numbers, np.nan), unit


def _plain(text: str) -> str:
    return unicodedata.normalize("NFKC", text).strip().replace("\N{MINUS SIGN}", "-").replace("\u2019", "'")
