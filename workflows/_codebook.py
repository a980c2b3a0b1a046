"""The option `classes`: a table with the column `name`, or a list of one name a line."""

import csv
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from cotopic.corpus import (
    Wanted,
    as_text,
    entries,
    is_filled,
    is_none,
    name_key,
    read_delimited,
    read_workbook,
    reading,
    spelling,
)
from cotopic.labelling import class_entries

Codebook = dict[str, list[str]]  # each class's descriptions and examples

_ABOUT = ("description", "descriptions", "example", "examples")
_TITLES = {"class", "classes", "label", "labels", "category", "categories"}  # of a list's only column
_MARKS = re.compile(r"[,;\t|]")


def read_codebook(given: Any, encoding: str | None) -> Codebook:
    """Return the classes of a file, or of a list, mapping or frame. A name may recur, with more examples."""
    codebook, spelled = defaultdict[str, list[str]](list), dict[str, str]()
    with reading(given if isinstance(given, Path) else "classes"):
        for cell, about in _rows(given, encoding) if isinstance(given, Path) else class_entries(given):
            name = " ".join(as_text(cell).split())
            if not name.startswith("```"):  # the fence around a list that was copied from Markdown
                codebook[spelled.setdefault(spelling(name), name)] += about
        if all(map(is_none, codebook)):
            raise ValueError("it names no class")
    return dict(codebook)


def _rows(file: Path, encoding: str | None) -> Iterator[tuple[Any, list[str]]]:
    wanted = Wanted(["name"], _ABOUT)
    if file.suffix.lower() == ".xlsx":
        table = read_workbook(file, wanted)
    elif _is_table(file, lines := entries(file, encoding)):
        table = read_delimited(file, wanted, encoding)
    else:
        names = [_unquoted(line) for line in lines if line.strip(",;\t ")]
        yield from ((name, []) for at, name in enumerate(names) if at or name_key(name) not in _TITLES)
        return
    columns = [table.values(name) for name in ("name", *_ABOUT) if name in table.columns]
    for place, name, *cells in zip(table.places, *columns, strict=True):
        about = [as_text(cell).strip() for cell in cells if is_filled(cell)]
        if is_filled(name):
            yield name, about
        elif about:
            raise ValueError(f"{place} has no name; repeat the class's name on each of its rows")


def _is_table(file: Path, lines: list[str]) -> bool:
    """Return whether the lines have a header, or columns that need one.

    A list may have a class called "name". That is a header only at the top, or below an empty line.
    """
    rows = [[name_key(cell.strip('" ')) for cell in _MARKS.split(line)] for line in lines]
    above = [[""], *rows]
    if any(
        "name" in row and (len(row) > 1 or not any(before)) for row, before in zip(rows, above, strict=False)
    ):
        return True
    widths = [len(list(filter(None, row))) for row in rows if any(row)]
    return min(widths, default=1) > 1 and file.suffix.lower() in (".csv", ".tsv")


def _unquoted(line: str) -> str:
    """Return a name without the quotes and the empty cells that a spreadsheet program adds."""
    line = line.strip(",;\t ")
    return next(csv.reader([line]))[0] if line.startswith('"') and line.endswith('"') else line
