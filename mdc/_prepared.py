"""From raw counts and vectors to the graph that is clustered: sampled, rescaled and weighted."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse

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
        rows: The elements of the first variable that the graph holds.
        landmarks: What turned the vectors into a table, if there were any.
        settings: Those of a search, with the known classes and the vectors of `rows`.
    """

    graph: InteractionGraph
    rows: np.ndarray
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
    ) -> Self:
        """Return the graph with the raw vectors of `settings` as one more table, and every table rescaled."""
        first = graph.variables[0]
        rows, landmarks = np.arange(graph.sizes[first]), None
        if settings.vectors is not None:
            known = np.asarray(settings.known[first])
            if counts.keys() == {first} and all(first in edge.pair for edge in graph.edges):
                graph, rows = _sampled(rng, graph, known, counts[first])
            landmarks = Landmarks.fit(rng, settings.vectors[rows])
            centred = landmarks.centred(settings.vectors[rows])
            settings = settings._replace(known={first: known[rows]}, vectors=centred)
            graph = graph.replace(tables={(first, VECTORS): landmarks.table(centred)})

        graph = graph.replace(weights=weights)
        if not any(edge.weight for edge in graph.edges_of(first)):
            raise ValueError(f"Every edge of {first!r} has the weight 0, which leaves nothing to cluster by.")
        edges = [edge.seen_from(first) if first in edge.pair else edge for edge in graph.edges]
        scalings = {edge.pair: scaling(edge.table) for edge in edges}
        tables = {edge.pair: scalings[edge.pair].apply(edge.table) for edge in edges}
        return cls(graph.replace(tables=tables), rows, scalings, landmarks, settings)

    def weighted(self, rng: np.random.Generator, n_clusters: int) -> InteractionGraph:
        """Return the graph with edge weights that suit `n_clusters`, and more mass for known members."""
        graph, first = self.graph, self.graph.variables[0]
        weights, tables = choose_weights(rng, graph, n_clusters, self.settings), {}
        if (is_known := ~np.isnan(self.settings.known[first])).any():
            masses = sparse.diags_array(np.where(is_known, KNOWN_MASS, 1))
            tables = {edge.pair: masses @ edge.table for edge in graph.edges_of(first)}
        return graph.replace(tables=tables, weights=weights) if tables or weights else graph


def _sampled(
    rng: np.random.Generator, star: InteractionGraph, known: np.ndarray, count: Any
) -> tuple[InteractionGraph, np.ndarray]:
    """Return a star with enough of its first variable's rows and all whose class is known, and those rows."""
    enough = max(ENOUGH, ENOUGH_FOR_EACH * count if is_count(count) else 0)
    rows = np.flatnonzero((rng.permutation(len(known)) < enough) | ~np.isnan(known))
    if len(rows) == len(known):
        return star, rows
    tables = {edge.pair: edge.table[rows] for edge in star.edges_of(star.variables[0])}
    return InteractionGraph(tables, weights=star.stated_weights), rows
