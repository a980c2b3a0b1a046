"""CSV that a spreadsheet program opens as it was meant."""

import codecs
import csv
import io
import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, islice
from typing import Any

import numpy as np

_ROWS_AT_ONCE = 1024
_FORMULA = re.compile(r"[\t\r]|\s*[=+\-@\uff1d\uff0b\uff0d\uff20]")
_SIGNED_NUMBER = re.compile(r"[+-](?:\d+[.,]?\d*|[.,]\d+)(?:[eE][+-]?\d+)?")


def as_csv(columns: Mapping[str, Iterable[Any]], separator: str = ",") -> Iterator[bytes]:
    """A few rows at a time. Excel needs the byte-order mark to read UTF-8. None and NaN are empty cells."""
    yield codecs.BOM_UTF8
    rows = chain([columns], zip(*columns.values(), strict=True))
    while some := list(islice(rows, _ROWS_AT_ONCE)):
        text = io.StringIO()
        csv.writer(text, delimiter=separator).writerows(map(_cell, row) for row in some)
        yield text.getvalue().encode("utf-8", "replace")


def rounded(shares: np.ndarray) -> Iterator[float]:
    for start in range(0, len(shares), _ROWS_AT_ONCE):
        yield from shares[start : start + _ROWS_AT_ONCE].astype(np.float64).round(4).tolist()


def unguarded(cell: str) -> str:
    """A cell of ours as it was before `as_csv` wrote it."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell[1:]) else cell


def _cell(value: Any) -> str:
    if isinstance(value, float | np.floating):
        return "" if value != value else f"{value:.15g}"
    text = "" if value is None else str(value).replace("\0", "")
    # The apostrophe is the spreadsheets' own mark for "this is text".
    return f"'{text}" if _FORMULA.match(text) and not _SIGNED_NUMBER.fullmatch(text) else text
