"""The whole algorithm: rescale the tables, weigh the edges, write a schedule, run it, and keep centroids."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

import jax
import numpy as np
from jax.sharding import Mesh
from jaxtyping import PRNGKeyArray
from scipy import sparse

from cotopic.corpus import labelled
from cotopic.mdc import schedules
from cotopic.mdc._centroids import Centroids
from cotopic.mdc._fit import as_generator, fit
from cotopic.mdc._graph import InteractionGraph, Pair
from cotopic.mdc._pilots import choose_count, choose_weights
from cotopic.mdc._scaling import Scaling
from cotopic.mdc._schedule import Step, checked_schedule
from cotopic.runtime import Devices, PathLike, check_count, is_count, jax_defaults, saved

GUESSED_COUNT = 16  # for the pilot that weighs the edges, if the count is yet to be chosen
KNOWN_MASS = 4.0  # so that a few known members can hold their cluster against the many that are guessed
_RESCALED = {"damp": True, "specific": True}


class _Algorithm(NamedTuple):
    schedule: Callable[..., list[Step]]
    first_scaling: dict[str, Any]  # for the first edge
    other_scaling: dict[str, Any]  # A long list of recipients is no better evidence than a short one.
    tries: int | None = None  # None is one for each device


_ALGORITHMS = {
    "annealed": _Algorithm(schedules.annealed, _RESCALED | {"row_power": 0.5}, _RESCALED | {"row_power": 0}),
    "bekkerman": _Algorithm(schedules.bekkerman, {}, {}, 10),
    "sib": _Algorithm(schedules.sib, {"row_power": 0}, {"row_power": 0}, 10),
    "itcc": _Algorithm(schedules.itcc, {}, {}),
}


@saved("Solution")
class Solution(NamedTuple):
    """The result of `cluster`. It starts with the fields of a `Clustering`.

    Attributes:
        graph: What was clustered: the rescaled tables, with the chosen weights.
        classes: The known labels: cluster `i` of the first variable is the class `classes[i]`.
        centroids: The first variable's clusters, as distributions over its neighbours.
    """

    labels: dict[str, np.ndarray]
    objective: float
    schedule: list[Step]
    levels: dict[str, dict[int, np.ndarray]]
    graph: InteractionGraph
    classes: np.ndarray
    centroids: Centroids

    def probabilities(self, new: InteractionGraph) -> np.ndarray:
        """New elements of the first variable x clusters. Their neighbours are matched by name."""
        return self.centroids.probabilities(self.centroids.matched(new, self.graph.elements))


@jax_defaults()
def cluster(
    key: PRNGKeyArray,
    graph: InteractionGraph,
    n_clusters: int | str | Mapping[str, int | str] = "auto",
    *,
    algorithm: str = "annealed",
    weights: Mapping[Pair, float] | None = None,
    schedule: Iterable[Step] | None = None,
    tries: int | None = None,
    known_labels: Any = None,
    verbose: bool = False,
    checkpoint: PathLike | None = None,
    mesh: Mesh | None = None,
) -> Solution:
    """Cluster a graph of raw counts. The arguments are those of `cotopic.MDC` and of its `fit`."""
    if not isinstance(algorithm, str) or algorithm not in {*_ALGORITHMS, "slides"}:
        raise ValueError(f"algorithm must be one of {', '.join(_ALGORITHMS)}; got {algorithm!r}.")
    recipe = _ALGORITHMS["bekkerman" if algorithm == "slides" else algorithm]  # its earlier name
    graph, first = graph.replace(weights=weights), graph.variables[0]
    if not any(edge.weight for edge in graph.edges_of(first)):
        raise ValueError(f"Every edge of {first!r} has the weight 0, which leaves nothing to cluster by.")
    classes, known = _classes(known_labels, graph.sizes[first])
    counts: dict[str, Any] = dict(n_clusters) if isinstance(n_clusters, Mapping) else {first: n_clusters}
    if schedule is not None:
        schedule = checked_schedule(schedule, graph)
        counts = {step.variable: step.n_clusters for step in schedule if step.n_clusters}
        if first not in counts:
            raise ValueError(f"schedule has no step for the first variable, {first!r}.")
    count_key, weights_key, fit_key, centroids_key = jax.random.split(key, 4)

    graph, scalings = _rescaled(graph, recipe)
    if algorithm == "annealed":
        rough = counts[first] if is_count(counts.get(first)) else GUESSED_COUNT
        graph = graph.replace(weights=choose_weights(weights_key, graph, rough, mesh))
        masses = sparse.diags_array(np.where(np.isnan(known), 1.0, KNOWN_MASS))
        graph = graph.replace(tables={edge.pair: masses @ edge.table for edge in graph.edges_of(first)})
    if schedule is None:
        tries = check_count(tries, "tries", optional=True) or recipe.tries or Devices.of(mesh).count
        for name, count in ({first: "auto"} | counts).items():
            if isinstance(count, str) and count == "auto":
                counts[name] = choose_count(count_key, graph, name, known if name == first else None, mesh)
        # Where every cluster has its class, a round could only drift from it.
        rounds = {"most_rounds": 0} if algorithm == "annealed" and counts[first] == len(classes) else {}
        schedule = recipe.schedule(graph, counts, tries=tries, **rounds)
    options: dict[str, Any] = {"verbose": verbose, "checkpoint": checkpoint, "mesh": mesh}
    result = fit(fit_key, graph, schedule, known_labels={first: known}, **options)
    centroids = Centroids.fit(as_generator(centroids_key), graph, scalings, result.labels[first])
    return Solution(*result, graph, classes, centroids)


def _rescaled(graph: InteractionGraph, recipe: _Algorithm) -> tuple[InteractionGraph, dict[str, Scaling]]:
    """The graph rescaled, and the scaling of the edge to each neighbour of the first variable."""
    first = graph.variables[0]
    edges = [edge.seen_from(first) if first in edge.pair else edge for edge in graph.edges]
    scalings = {edges[0].pair: Scaling.fit(edges[0].table, **recipe.first_scaling)}
    scalings |= {edge.pair: Scaling.fit(edge.table, **recipe.other_scaling) for edge in edges[1:]}
    scaled = graph.replace(tables={edge.pair: scalings[edge.pair].apply(edge.table) for edge in edges})
    return scaled, {columns: scaling for (rows, columns), scaling in scalings.items() if rows == first}


def _classes(known_labels: Any, size: int) -> tuple[np.ndarray, np.ndarray]:
    """The distinct labels, and each element's index among them, or NaN."""
    known = np.full(size, np.nan)
    given = known if known_labels is None else known_labels
    rows, labels = labelled(given, size, "known_labels", required=False)
    if labels.ndim > 1:
        raise ValueError(f"known_labels needs one label for each element, but has {labels.shape[1]} columns.")
    classes, known[rows] = np.unique(labels.tolist(), return_inverse=True)
    return classes, known
