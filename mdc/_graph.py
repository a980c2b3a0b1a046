"""Variables, and the tables of counts that link them."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping
from itertools import product
from numbers import Real
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from cotopic.corpus import Corpus, as_counts, is_missing
from cotopic.runtime import saved

Pair = tuple[str, str]


@saved("Edge")
class Edge(NamedTuple):
    """How often each element of the variable `rows` occurs with each element of `columns`."""

    rows: str
    columns: str
    table: sparse.csr_array
    weight: float

    @property
    def pair(self) -> Pair:
        return self.rows, self.columns

    def seen_from(self, variable: str) -> "Edge":
        """Return the same edge with `variable` as its rows."""
        if variable == self.rows:
            return self
        return Edge(self.columns, self.rows, self.table.T.tocsr(), self.weight)


@saved("InteractionGraph")
class InteractionGraph:
    """Named variables, and weighted edges that each hold a table of counts.

        InteractionGraph({("users", "items"): purchases, ("items", "tags"): tagging})

    Args:
        tables: A sparse or dense table for each pair of variables that interact. The variable named first
            is the graph's first variable.
        weights: The weights of some edges in the objective. The others weigh 1, unless `MDC` chooses them.
        elements: The names of a variable's elements. By default, their numbers.

    Attributes:
        edges: Each `Edge`, in the order given.
        elements: The names of each variable's elements.
        sizes: How many elements each variable has.
        stated_weights: The weights that were given.
    """

    def __init__(
        self,
        tables: Mapping[Pair, Any],
        *,
        weights: Mapping[Pair, float] | None = None,
        elements: Mapping[str, ArrayLike] | None = None,
    ) -> None:
        pairs = _checked_pairs(tables)
        self.stated_weights = stated = _checked_weights(weights or {}, pairs)
        self.edges = tuple(
            Edge(*pair, as_counts(tables[pair], f"the table of edge {pair}"), stated.get(pair, 1.0))
            for pair in pairs
        )
        self.sizes = _checked_sizes(self.edges)
        self.elements = {variable: np.arange(size) for variable, size in self.sizes.items()}
        for variable, names in (elements or {}).items():
            if variable not in self.sizes:
                raise ValueError(f"Variable {variable!r} has no edge. The edges are {pairs}.")
            self.elements[variable] = np.asarray(names)
            if self.elements[variable].shape != (self.sizes[variable],):
                raise ValueError(
                    f"Variable {variable!r} has {self.sizes[variable]} elements in its tables, but "
                    f"elements[{variable!r}] has the shape {self.elements[variable].shape}."
                )

    @classmethod
    def from_corpus(cls, corpus: Corpus) -> Self:
        """Return a star: "documents" in the centre, linked to "words" and to each view that has a column."""
        if taken := {"documents", "words"} & corpus.views.keys():
            raise ValueError(f"A view cannot be called {taken.pop()!r}: the graph uses that name.")
        views: dict[str, Any] = {"words": corpus}
        views |= {name: view for name, view in corpus.views.items() if view.counts.shape[1]}
        return cls(
            {("documents", name): view.counts for name, view in views.items()},
            elements={"documents": corpus.ids} | {name: view.vocabulary for name, view in views.items()},
        )

    @classmethod
    def from_columns(cls, columns: Any, edges: Iterable[Pair], *, count: str | None = None) -> Self:
        """Count how often the values of two columns share a row, for each pair of columns in `edges`.

        `columns` is a pandas frame or a mapping of sequences. A cell may hold a list of values; a missing
        cell counts for nothing. `count` names a column that says how many times each row occurred.
        """
        pairs = _checked_pairs(edges)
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

        return cls.from_edge_lists({pair: entries(pair) for pair in pairs})

    @classmethod
    def from_edge_lists(cls, edge_lists: Mapping[Pair, Iterable[Any]]) -> Self:
        """Count the `(element, element)` or `(element, element, count)` entries listed for each edge."""
        _checked_pairs(edge_lists)
        numbers: dict[str, dict[Hashable, int]] = defaultdict(dict)
        entries = {}
        for pair, edge_list in edge_lists.items():
            rows, columns, counts = [], [], []
            for entry in edge_list:
                try:
                    first, second, count = entry if len(entry) == 3 else (*entry, 1)
                    counts.append(float(count))
                except (TypeError, ValueError):
                    expected = "(element, element) or (element, element, count)"
                    raise ValueError(f"Edge {pair} lists {entry!r}; expected {expected}.") from None
                if not counts[-1] >= 0:  # Summing first would hide it.
                    raise ValueError(f"Edge {pair} lists {entry!r}, whose count is negative or missing.")
                rows.append(numbers[pair[0]].setdefault(first, len(numbers[pair[0]])))
                columns.append(numbers[pair[1]].setdefault(second, len(numbers[pair[1]])))
            entries[pair] = counts, (rows, columns)
        tables = {
            pair: sparse.coo_array(cells, shape=(len(numbers[pair[0]]), len(numbers[pair[1]])))
            for pair, cells in entries.items()
        }
        return cls(tables, elements={name: np.fromiter(seen, object) for name, seen in numbers.items()})

    @property
    def variables(self) -> tuple[str, ...]:
        return tuple(self.sizes)

    @property
    def tables(self) -> dict[Pair, sparse.csr_array]:
        return {edge.pair: edge.table for edge in self.edges}

    @property
    def weights(self) -> dict[Pair, float]:
        return {edge.pair: edge.weight for edge in self.edges}

    def edges_of(self, variable: str) -> list[Edge]:
        """Return the edges that touch `variable`, each with `variable` as its rows."""
        self._check_variable(variable)
        return [edge.seen_from(variable) for edge in self.edges if variable in edge.pair]

    def replace(
        self, *, tables: Mapping[Pair, Any] | None = None, weights: Mapping[Pair, float] | None = None
    ) -> Self:
        """Return a copy with some tables replaced or added, or some weights replaced."""
        merged = self.tables
        for pair in _checked_pairs(tables) if tables else []:
            table = as_counts((tables or {})[pair], f"the table of edge {pair}")
            merged.update({pair[::-1]: table.T} if pair[::-1] in merged else {pair: table})
        weights = self.stated_weights | _checked_weights(weights or {}, list(merged))
        return type(self)(merged, weights=weights, elements=self.elements)

    def uninformed(self, variable: str) -> np.ndarray:
        """Return which elements of `variable` have no count on any edge that has weight."""
        counted = [np.diff(edge.table.indptr) * (edge.weight > 0) for edge in self.edges_of(variable)]
        return np.sum(counted, axis=0) == 0

    def _check_variable(self, variable: str) -> None:
        if variable not in self.sizes:
            raise ValueError(f"The graph has no variable {variable!r}. It has {list(self.sizes)}.")

    def __repr__(self) -> str:
        variables = ", ".join(f"{size:,} {variable}" for variable, size in self.sizes.items())
        return f"InteractionGraph({variables}; edges: {', '.join('-'.join(e.pair) for e in self.edges)})"


def _values(cell: Any) -> list[Hashable]:
    if isinstance(cell, set | frozenset):
        cell = sorted(cell, key=str)  # A set's own order differs between processes.
    values = cell if isinstance(cell, list | tuple | np.ndarray) else [cell]
    return [value for value in values if not is_missing(value)]


def _checked_pairs(given: Iterable[Any]) -> list[Pair]:
    pairs: list[Pair] = []
    for pair in given:
        if not (isinstance(pair, tuple) and len(pair) == 2 and all(isinstance(name, str) for name in pair)):
            raise ValueError(f"An edge is a pair of names, such as ('users', 'items'); got {pair!r}.")
        if pair[0] == pair[1]:
            raise ValueError(f"Edge {pair} links a variable to itself. Give its two roles two names.")
        if pair in pairs or pair[::-1] in pairs:
            raise ValueError(f"Edge {pair} is given twice.")
        pairs.append(pair)
    if not pairs:
        raise ValueError("A graph needs at least one edge.")
    return pairs


def _checked_weights(weights: Mapping[Pair, float], pairs: list[Pair]) -> dict[Pair, float]:
    """Return the weights, each under its edge's own order of names."""
    if not isinstance(weights, Mapping):
        raise ValueError(f"weights must map edges, such as {pairs[0]}, to numbers; got {weights!r}.")
    edge_of = {pair[::step]: pair for pair in pairs for step in (1, -1)}
    for pair, weight in weights.items():
        if pair not in edge_of:
            raise ValueError(f"There is a weight for {pair!r}, which is not an edge. The edges are {pairs}.")
        if not isinstance(weight, Real) or not 0 <= float(weight) < np.inf:
            raise ValueError(f"The weight of edge {pair} must be finite and not negative, got {weight!r}.")
    return {(edge_of[pair][0], edge_of[pair][1]): float(weight) for pair, weight in weights.items()}


def _checked_sizes(edges: Iterable[Edge]) -> dict[str, int]:
    first_seen: dict[str, tuple[int, Pair]] = {}
    for edge in edges:
        for variable, size in zip(edge.pair, edge.table.shape, strict=True):
            if size == 0:
                raise ValueError(f"Variable {variable!r} has no elements in the table of edge {edge.pair}.")
            expected, source = first_seen.setdefault(variable, (size, edge.pair))
            if size != expected:
                raise ValueError(
                    f"Variable {variable!r} has {expected} elements in the table of edge {source}, "
                    f"but {size} in the table of edge {edge.pair}."
                )
    return {variable: size for variable, (size, _) in first_seen.items()}
