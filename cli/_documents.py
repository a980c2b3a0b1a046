"""documents.csv: the results, and then all that the input had."""

import re
from collections.abc import Collection
from itertools import chain, count
from typing import Any

from cotopic.cli._tables import Columns
from cotopic.corpus import Corpus, Table, row_sums
from cotopic.report import excerpts

_EXCERPT = 200  # characters

# Spreadsheets refer to columns by place, so no other may come before `words`.
_IN_FRONT = re.compile(r"topic(_\d+)?|share|cluster|confidence|source|label|(clustered_)?prediction")


def documents(corpus: Corpus, results: Columns, table: Table | None, headers: Columns) -> Columns:
    columns: dict[str, Any] = {"row": range(1, len(corpus) + 1), "id": corpus.ids}
    columns |= {name: cells for name, cells in results.items() if _IN_FRONT.fullmatch(name)}
    columns["words"] = row_sums(corpus.counts).round(2)
    columns["excerpt"] = (" ".join(text.split()) for text in excerpts(corpus, range(len(corpus)), _EXCERPT))
    columns |= results
    if table is None or table.verbatim is None:
        return {**columns, **headers, **({} if corpus.texts is None else {"text": corpus.texts})}
    for name, cells in table.verbatim.columns():
        if name != "id" or name not in table.columns:  # That one is here already.
            columns[_unused(name or "unnamed", columns)] = cells
    return columns


def _unused(name: str, taken: Collection[str]) -> str:
    names = chain([name, f"{name} (input)"], (f"{name} (input {number})" for number in count(2)))
    return next(name for name in names if name not in taken)
