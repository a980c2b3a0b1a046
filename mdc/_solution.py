"""What is kept of a finished search: its clusters, their tree and centroids, and how each element fits."""

from collections.abc import Mapping
from math import isqrt
from typing import Any, NamedTuple

import numpy as np

from cotopic.mdc._centroids import Centroids, Neighbour, Tables
from cotopic.mdc._confidence import Confidence, calibrate
from cotopic.mdc._features import ABSENT, Features, compacted, count_clusters
from cotopic.mdc._fit import Search
from cotopic.mdc._graph import InteractionGraph
from cotopic.mdc._landmarks import with_vectors
from cotopic.mdc._objective import memberships
from cotopic.mdc._prepared import Prepared
from cotopic.mdc._profiles import Profiles, sample
from cotopic.mdc._refits import Refits
from cotopic.mdc._schedule import Step
from cotopic.mdc._step import size_weight
from cotopic.mdc._tree import Tree
from cotopic.runtime import blocks, saved

MOST_LEAVES = 512  # or twice the count. The published schedule passes through far more than the data support.


@saved("Solution")
class Solution(NamedTuple):
    """The result of `cluster`. It starts with the fields of a `Clustering`.

    Attributes:
        graph: What was clustered: the rescaled tables, with the chosen weights. It lacks the first
            variable's elements that were not fitted, such as copies.
        classes: The known labels: cluster `i` of the first variable is the class `classes[i]`.
        centroids: The first variable's clusters, as distributions over its neighbours.
        tree: The first variable's finer and coarser clusters.
        scores: The score of each count of clusters, if the count was "auto".
        n_parents: The count of the themes in which the clusters are nested, or None.
        typicality: How close each element of the first variable is to its cluster; NaN if it has no counts.
    """

    labels: dict[str, np.ndarray]
    objective: float
    schedule: list[Step]
    levels: dict[str, dict[int, np.ndarray]]
    graph: InteractionGraph
    classes: np.ndarray
    centroids: Centroids
    tree: Tree
    scores: dict[int, float]
    n_parents: int | None
    typicality: np.ndarray

    def probabilities(self, new: InteractionGraph, vectors: np.ndarray | None = None) -> np.ndarray:
        """Return new elements of the first variable x clusters. Their neighbours are matched by name."""
        return self.centroids.probabilities(self.centroids.matched(new, self.graph.elements), vectors)


def summed_up(
    rng: np.random.Generator,
    search: Search,
    refits: Refits,
    prepared: Prepared,
    classes: np.ndarray,
    scores: dict[int, float],
    n_parents: int | None,
) -> Solution:
    """Return the solution of a finished search. The refits calibrate its confidence."""
    result, graph, objective = search.clustering(prepared.copies), search.graph, search.settings.objective
    edges = graph.edges_of(first := graph.variables[0])
    labels, total_weight = result.labels[first], sum(edge.weight for edge in edges)
    neighbours = {
        edge.columns: Neighbour(
            prepared.scalings[edge.pair].times(search.relevance.get(edge.pair, 1)),
            float(edge.table.data.sum(dtype=np.float64)),
            edge.weight / total_weight,
        )
        for edge in edges
    }
    features = Features.of([edge.table for edge in edges], [each.weight for each in neighbours.values()])
    features = with_vectors(features, list(neighbours), search.settings.vectors)
    balance = next(step.balance for step in reversed(result.schedule) if step.variable == first)
    prior_weight = size_weight(features, 1 if balance == "auto" else balance)
    profiles = Profiles.of(features, labels, objective, prior_weight)

    informed = features.mass() > 0
    free = informed & (search.known[first] == ABSENT)
    confidence = _confidence(rng, features, profiles, labels, free, refits)
    sizes = np.bincount(labels, prepared.copies).astype(int)
    centroids = Centroids(neighbours, profiles, sizes, confidence, prepared.landmarks)
    typicality = np.where(informed, centroids.typicality(features, labels, are_members=True), np.nan)
    leaves = _leaves(features, labels, result.levels[first], profiles)
    tree = Tree.through(features, leaves, labels, n_parents or isqrt(len(profiles.sizes)))
    return Solution(*result, graph, classes, centroids, tree, scores, n_parents, typicality)


def extended(solution: Solution, graph: InteractionGraph, vectors: Any, prepared: Prepared) -> Solution:
    """Return the solution for a whole star, from that for the `prepared` rows of its first variable.

    An exact copy goes with its original. Any other element joins the cluster that fits it best, and the best
    of that cluster's leaves. Each then takes all its labels from a fitted element, its *proxy*.
    """
    first, rows, originals = graph.variables[0], prepared.rows, prepared.originals
    tables = {edge.columns: edge.table for edge in graph.edges_of(first)}
    others = np.setdiff1d(np.arange(len(originals)), rows)
    some = {name: table[others] for name, table in tables.items()}
    some_vectors = None if vectors is None else vectors[others]

    proxies, typicality = np.empty(len(originals), int), np.empty(len(originals))
    proxies[rows], typicality[rows] = np.arange(len(rows)), solution.typicality
    leaves, typicality[others] = _placed(solution, prepared.settings.vectors, some, some_vectors)
    proxies[others] = np.unique(solution.tree.leaves, return_index=True)[1][leaves]

    differences = sum((table != tables[name][originals[others]]).sum(axis=1) for name, table in some.items())
    if vectors is not None:
        differences += (some_vectors != vectors[originals[others]]).sum(axis=1)
    exact = others[differences == 0]
    proxies[exact] = proxies[originals[exact]]
    levels = {count: labels[proxies] for count, labels in solution.levels[first].items()}
    return solution._replace(
        labels=solution.labels | {first: solution.labels[first][proxies]},
        levels=solution.levels | {first: levels},
        tree=solution.tree._replace(leaves=solution.tree.leaves[proxies]),
        typicality=typicality[originals],  # A copy would seem typical, for its original is in the cluster.
    )


def _placed(
    solution: Solution, fitted_vectors: np.ndarray | None, tables: Tables, vectors: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    """Return the leaf and the typicality of each new row."""
    first, centroids, tree = solution.graph.variables[0], solution.centroids, solution.tree
    owners, parts = np.zeros(len(tree.merges) + 1, int), []
    owners[tree.leaves] = solution.labels[first]
    scaled = [edge.table for edge in solution.graph.edges_of(first)]
    fitted = Features.of(scaled, [each.weight for each in centroids.neighbours.values()])
    fitted = with_vectors(fitted, list(centroids.neighbours), fitted_vectors)
    of_leaves = Profiles.of(fitted, tree.leaves, centroids.profiles.objective)
    for some in centroids.features(tables, vectors):
        informed = some.mass() > 0
        found = np.where(informed, centroids.profiles.scores(some).argmax(axis=1), centroids.sizes.argmax())
        typicality = np.where(informed, centroids.typicality(some, found), np.nan)
        parts.append((_best_leaves(of_leaves.scores(some), owners, found), typicality))
    leaves, typicality = map(np.concatenate, zip(*parts, strict=True))
    return leaves, typicality


def _confidence(
    rng: np.random.Generator,
    features: Features,
    profiles: Profiles,
    labels: np.ndarray,
    free: np.ndarray,
    refits: Refits,
) -> Confidence:
    """Return the confidence that predicts how often the refits agree or, with none, half of a row does."""
    if len(profiles.sizes) > 1 and refits.first and len(rows := sample(rng, free)):
        return refits.confidence(profiles.scores(features.take(rows), labels[rows]), labels, rows)
    inverse_temperature = 0.0
    if len(rows := sample(rng, features.mass() > 0)):
        # Whole rows would seem infallible, because they chose the clusters.
        some = features.take(rows)
        inverse_temperature, _ = calibrate(profiles.scores(some, labels[rows], some.half(rng)), labels[rows])
    return Confidence(inverse_temperature, np.ones(len(profiles.sizes)))


def _leaves(
    features: Features, labels: np.ndarray, levels: Mapping[int, np.ndarray], profiles: Profiles
) -> np.ndarray:
    """Return each element's best leaf within its cluster, from the finest level that the search passed."""
    count = count_clusters(labels)
    found = levels[max(level for level in levels if level <= max(MOST_LEAVES, 2 * count))].copy()
    owners = (memberships(found).T @ memberships(labels)).toarray().argmax(axis=1)
    finer, parts = Profiles.of(features, found, profiles.objective), blocks(len(found), len(owners))
    for rows in parts if len(owners) > count else ():
        found[rows] = _best_leaves(finer.scores(features.take(rows), found[rows]), owners, labels[rows])
    return compacted(labels * np.int64(len(owners)) + found)  # A cluster that owns no leaf becomes one.


def _best_leaves(scores: np.ndarray, owners: np.ndarray, labels: np.ndarray) -> np.ndarray:
    return np.where(owners == labels[:, None], scores, -np.inf).argmax(axis=1)
