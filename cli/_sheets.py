"""CSV that a spreadsheet program opens as it was meant."""

import csv
import io
import re
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

_FORMULA = re.compile(r"[\t\r]|\s*[=+\-@\uff1d\uff0b\uff0d\uff20]")
_SIGNED_NUMBER = re.compile(r"[+-](?:\d+[.,]?\d*|[.,]\d+)(?:[eE][+-]?\d+)?")


def as_csv(columns: Mapping[str, Iterable[Any]], separator: str = ",") -> bytes:
    """Excel needs the byte-order mark to read UTF-8. None and NaN are empty cells."""
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator)
    writer.writerow(map(_cell, columns))
    writer.writerows(zip(*(map(_cell, cells) for cells in columns.values()), strict=True))
    return text.getvalue().encode("utf-8-sig", "replace")


def rounded(shares: np.ndarray) -> np.ndarray:
    return shares.astype(np.float64).round(4)


def unguarded(cell: str) -> str:
    """A cell of ours as it was before `as_csv` wrote it."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell[1:]) else cell


def _cell(value: Any) -> str:
    if isinstance(value, float | np.floating):
        return "" if value != value else f"{value:.15g}"
    text = "" if value is None else str(value).replace("\0", "")
    # The apostrophe is the spreadsheets' own mark for "this is text".
    return f"'{text}" if _FORMULA.match(text) and not _SIGNED_NUMBER.fullmatch(text) else text
