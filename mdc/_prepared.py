"""From raw counts and vectors to the graph that is clustered: sampled, rescaled and weighted."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse

from cotopic.corpus import find_originals
from cotopic.mdc._fit import Settings
from cotopic.mdc._graph import InteractionGraph, Pair
from cotopic.mdc._landmarks import VECTORS, Landmarks
from cotopic.mdc._scaling import Scaling
from cotopic.mdc._weights import choose_weights
from cotopic.runtime import is_count

KNOWN_MASS = 4.0  # lets a few known members hold their cluster against many guesses: `experiments.constants`
# The search for neighbours dominates a fit with vectors, so only this many elements are fitted.
ENOUGH, ENOUGH_FOR_EACH = 30_000, 200  # in all, and for each cluster


class Prepared(NamedTuple):
    """A rescaled graph, and what is needed to treat new elements in the same way.

    Attributes:
        raw: The graph before it was rescaled.
        rows: The elements of the first variable that the graph holds.
        originals: For every element, the one that it is a copy of, or else itself.
        landmarks: What turned the vectors into a table, if there were any.
        settings: Those of a search, with the known classes and the vectors of `rows`.
    """

    graph: InteractionGraph
    raw: InteractionGraph
    rows: np.ndarray
    originals: np.ndarray
    scalings: dict[Pair, Scaling]
    landmarks: Landmarks | None
    settings: Settings

    @classmethod
    def of(
        cls,
        rng: np.random.Generator,
        graph: InteractionGraph,
        counts: Mapping[str, Any],
        scaling: Callable[[sparse.csr_array], Scaling],
        weights: Mapping[Pair, float] | None,
        settings: Settings,
        *,
        may_sample: bool,
    ) -> Self:
        """Return the graph with the raw vectors of `settings` as one more table, and every table rescaled.

        With `may_sample`, it can leave out some of the first variable's elements.
        """
        first = graph.variables[0]
        rows = originals = np.arange(graph.sizes[first])
        if may_sample and counts.keys() == {first} and all(first in edge.pair for edge in graph.edges):
            rows, originals = _fitted_rows(rng, graph, settings, counts[first])
            graph = graph if len(rows) == len(originals) else _with_rows(graph, rows)
        settings, landmarks = settings._replace(known={first: np.asarray(settings.known[first])[rows]}), None
        if settings.vectors is not None:
            landmarks = Landmarks.fit(rng, settings.vectors[rows])
            centred = landmarks.centred(settings.vectors[rows])
            settings = settings._replace(vectors=centred)
            graph = graph.replace(tables={(first, VECTORS): landmarks.table(centred)})

        graph = graph.replace(weights=weights)
        if not any(edge.weight for edge in graph.edges_of(first)):
            raise ValueError(f"Every edge of {first!r} has the weight 0, which leaves nothing to cluster by.")
        edges = [edge.seen_from(first) if first in edge.pair else edge for edge in graph.edges]
        scalings = {edge.pair: scaling(edge.table) for edge in edges}
        tables = {edge.pair: scalings[edge.pair].apply(edge.table) for edge in edges}
        return cls(graph.replace(tables=tables), graph, rows, originals, scalings, landmarks, settings)

    @property
    def copies(self) -> np.ndarray:
        """How many elements each of the `rows` stands for, itself included."""
        return np.bincount(self.originals, minlength=len(self.originals))[self.rows]

    def weighted(self, rng: np.random.Generator, n_clusters: int) -> InteractionGraph:
        """Return the graph with edge weights that suit `n_clusters`, and more mass for known members."""
        graph, first = self.graph, self.graph.variables[0]
        weights, tables = choose_weights(rng, graph, n_clusters, self.settings), {}
        if (is_known := ~np.isnan(self.settings.known[first])).any():
            masses = sparse.diags_array(np.where(is_known, KNOWN_MASS, 1))
            tables = {edge.pair: masses @ edge.table for edge in graph.edges_of(first)}
        return graph.replace(tables=tables, weights=weights) if tables or weights else graph


def _fitted_rows(
    rng: np.random.Generator, star: InteractionGraph, settings: Settings, count: Any
) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows of a star that are worth fitting, and each row's original if it is a copy.

    Every row whose class is known is fitted.
    """
    first, count = star.variables[0], count if is_count(count) else 0
    rows, is_known = np.arange(star.sizes[first]), ~np.isnan(settings.known[first])
    tables = [edge.table for edge in star.edges_of(first) if edge.weight]
    originals = find_originals(sparse.hstack(tables, format="csr"), fewest=2 * count) if tables else rows
    originals = np.where(is_known, rows, originals)
    rows = np.flatnonzero(originals == rows)
    if settings.vectors is not None:
        rows = rows[(rng.permutation(len(rows)) < max(ENOUGH, ENOUGH_FOR_EACH * count)) | is_known[rows]]
    return rows, originals


def _with_rows(star: InteractionGraph, rows: np.ndarray) -> InteractionGraph:
    """Return the star with only these elements of its first variable."""
    first = star.variables[0]
    tables = {
        edge.pair: edge.table[rows] if edge.rows == first else edge.table[:, rows] for edge in star.edges
    }
    elements = star.elements | {first: star.elements[first][rows]}
    return InteractionGraph(tables, weights=star.stated_weights, elements=elements)
