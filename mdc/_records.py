"""Tables of counts from records: the rows of a data frame, or lists of pairs."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping
from itertools import product
from typing import Any

import numpy as np
from scipy import sparse

from cotopic.corpus import is_missing

Pair = tuple[str, str]
Counted = tuple[dict[Pair, sparse.coo_array], dict[str, np.ndarray]]


def tables_from_edge_lists(edge_lists: Mapping[Pair, Iterable[Any]]) -> Counted:
    """A table for each edge, and each variable's elements in order of first appearance."""
    numbers: dict[str, dict[Hashable, int]] = defaultdict(dict)
    entries = {}
    for pair, edge_list in edge_lists.items():
        rows, columns, counts = [], [], []
        for entry in edge_list:
            try:
                first, second, count = entry if len(entry) == 3 else (*entry, 1)
                counts.append(float(count))
            except (TypeError, ValueError):
                raise ValueError(
                    f"Edge {pair} lists {entry!r}; expected (element, element) or (element, element, count)."
                ) from None
            if not counts[-1] >= 0:  # Summing first would hide it.
                raise ValueError(f"Edge {pair} lists {entry!r}, whose count is negative or missing.")
            rows.append(numbers[pair[0]].setdefault(first, len(numbers[pair[0]])))
            columns.append(numbers[pair[1]].setdefault(second, len(numbers[pair[1]])))
        entries[pair] = counts, (rows, columns)
    tables = {
        pair: sparse.coo_array(cells, shape=(len(numbers[pair[0]]), len(numbers[pair[1]])))
        for pair, cells in entries.items()
    }
    return tables, {variable: np.fromiter(names, object) for variable, names in numbers.items()}


def tables_from_columns(columns: Any, pairs: list[Pair], count: str | None) -> Counted:
    wanted = [name for pair in pairs for name in pair] + ([count] if count is not None else [])
    for name in wanted:
        if name not in columns:
            raise ValueError(f"There is no column {name!r}. The columns are {list(columns)}.")
    lengths = {name: len(columns[name]) for name in wanted}
    if len(set(lengths.values())) > 1:
        raise ValueError(f"The columns must have one length, but have {lengths}.")
    counts = [1] * lengths[wanted[0]] if count is None else columns[count]

    def entries(pair: Pair) -> Iterable[tuple[Any, ...]]:
        for first, second, times in zip(columns[pair[0]], columns[pair[1]], counts, strict=True):
            yield from product(_values(first), _values(second), [times])

    return tables_from_edge_lists({pair: entries(pair) for pair in pairs})


def _values(cell: Any) -> list[Hashable]:
    if isinstance(cell, set | frozenset):
        cell = sorted(cell, key=str)  # A set's own order differs between processes.
    values = cell if isinstance(cell, list | tuple | np.ndarray) else [cell]
    return [value for value in values if not is_missing(value)]
