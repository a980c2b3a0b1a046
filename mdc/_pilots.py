"""Settings that a short pilot run chooses: the edges' weights, and the count of clusters."""

from collections.abc import Iterable
from typing import Literal

import numpy as np
from jax.sharding import Mesh
from jaxtyping import PRNGKeyArray
from scipy import sparse

from cotopic.corpus import halves
from cotopic.mdc._fit import Clustering, as_generator, as_key, fit
from cotopic.mdc._graph import Edge, InteractionGraph, Pair
from cotopic.mdc._landmarks import VECTORS, like_noise, silhouette
from cotopic.mdc._objective import count_clusters, memberships
from cotopic.mdc._schedule import Step
from cotopic.mdc._scores import calibrate, sample, scores

MOST_PILOT_CLUSTERS = 64
MOST_AUTO_CLUSTERS = 128
LEAST_GAIN = 0.02  # nats a row, above what one fitted number can gain by chance
USUAL_SIZE, MOST_FOR_VECTORS = 100, 2.0
N_COUNTS_TRIED = 10
APART = 0.1  # Any cut of a continuum, such as news, has a silhouette of about half this.


def pilot_step(variable: str, n_clusters: int) -> Step:
    """A quick, rough clustering: one annealed step from a random start."""
    return Step(variable, "restart", n_clusters, passes=12, doubt=0.4)


def choose_weights(
    key: PRNGKeyArray, graph: InteractionGraph, n_clusters: int, vectors: np.ndarray | None, mesh: Mesh | None
) -> dict[Pair, float]:
    """A weight for each edge of the first variable that has no stated one, relative to its first edge.

    A sparse table can be fitted by chance, so its mutual information says little about its worth. The pilot
    clusters the variable by half of the non-zeros of its first edge. Every table that the pilot has not seen,
    the other half included, then predicts those clusters, each row from the other rows. The sharpness at
    which a table's scores are calibrated is how far it can be trusted. One that predicts no better than
    with its rows shuffled gets zero.

    What words say has to be learned from a cluster's members, with an error that falls as the root of their
    number, while vectors come with their meaning. So vectors count for more in clusters below `USUAL_SIZE`.
    """
    variable = graph.variables[0]
    edges = [edge for edge in graph.edges_of(variable) if edge.weight and edge.table.nnz]
    stated = [set(pair) for pair in graph.stated_weights]
    open_edges = [edge for edge in edges[1:] if set(edge.pair) not in stated]
    if not open_edges:
        return {}

    rng = as_generator(key)
    pilot_key, [control_rng] = as_key(rng), rng.spawn(1)
    seen, unseen = halves(rng, 2 * edges[0].table, whole_cells=True)  # each with the mass of the whole
    count = min(max(n_clusters, 2), MOST_PILOT_CLUSTERS, graph.sizes[variable])
    step = pilot_step(variable, count)
    labels = fit(pilot_key, InteractionGraph({edges[0].pair: seen}), [step], mesh=mesh).labels[variable]
    judged = np.diff(seen.indptr) > 0

    def predicts(table: sparse.csr_array, rows: np.ndarray) -> tuple[float, float]:
        clustered = (table[judged].T @ memberships(labels[judged])).toarray()
        return calibrate(scores(table[rows], clustered, labels[rows]), labels[rows])

    def trust(table: sparse.csr_array) -> float:
        rows = sample(rng, judged & (np.diff(table.indptr) > 0))
        if len(rows) == 0:
            return 0.0
        sharpness, gain = predicts(table, rows)
        # Leaving a row out makes its own cluster smaller, which alone gives a tiny cluster away.
        gain -= predicts(table[control_rng.permutation(len(labels))], rows)[1]
        return sharpness * float(table.sum()) if gain > np.log(len(rows)) + LEAST_GAIN * len(rows) else 0.0

    if not (reference := trust(unseen)):  # The first edge is too thin to judge the others by.
        useless = vectors is not None and like_noise(vectors, n_clusters)
        return {edge.pair: 0.0 for edge in open_edges if useless and edge.columns == VECTORS}

    def weight(edge: Edge) -> float:
        ratio = trust(edge.table) / reference
        if edge.columns != VECTORS:
            return min(ratio, 1.0)
        return min(ratio * (USUAL_SIZE * n_clusters / graph.sizes[variable]) ** 0.5, MOST_FOR_VECTORS)

    return {edge.pair: edges[0].weight * weight(edge) for edge in open_edges}


def most_clusters(size: int) -> int:
    """That "auto" can choose, for so many elements."""
    return min(size, MOST_AUTO_CLUSTERS, int(2 * np.sqrt(size)))


def choose_count(
    key: PRNGKeyArray,
    graph: InteractionGraph,
    variable: str,
    known: np.ndarray | None,
    vectors: np.ndarray | None,
    mesh: Mesh | None,
) -> int:
    """Find far too many clusters against unclustered neighbours, and merge for as long as it pays.

    A few short texts never pay for a cluster's words, however distinct their meaning. So if the `vectors` set
    finer clusters apart, the count is that of the best silhouette.
    """
    graph._check_variable(variable)
    most = most_clusters(graph.sizes[variable])
    known_labels = None if known is None else {variable: known}

    def merged(counts: Iterable[int | Literal["auto"]]) -> Clustering:
        # Annealing can leave strangers together in a spare cluster, so a plain correction follows it.
        steps = [pilot_step(variable, most), Step(variable, "correct", passes=3)]
        steps += [Step(variable, "agglomerate", count, passes=0) for count in counts]
        return fit(key, graph, steps, known_labels=known_labels, mesh=mesh)

    count = count_clusters(merged(["auto"]).labels[variable])
    if vectors is None or not graph.weights[variable, VECTORS]:
        return count
    ladder = np.geomspace(most, count, N_COUNTS_TRIED).round().astype(int)
    levels = merged(dict.fromkeys(ladder.tolist())).levels[variable]
    widths = {n: silhouette(vectors, labels) for n, labels in levels.items() if n > 1}
    return max(widths, key=widths.__getitem__) if max(widths.values(), default=0) > APART else count
