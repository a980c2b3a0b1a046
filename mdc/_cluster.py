"""The whole algorithm: rescale the tables, weigh the edges, write a schedule, run it, and keep centroids."""

from collections.abc import Callable, Iterable, Mapping
from copy import deepcopy
from math import isqrt
from typing import Any, NamedTuple

import numpy as np
from jax.sharding import Mesh
from jaxtyping import PRNGKeyArray
from scipy import sparse

from cotopic.corpus import checked_vectors, labelled
from cotopic.mdc import schedules
from cotopic.mdc._centroids import Centroids
from cotopic.mdc._extension import extended, fitted_rows, restricted, scaled_like
from cotopic.mdc._fit import as_generator, as_key, fit
from cotopic.mdc._graph import InteractionGraph, Pair
from cotopic.mdc._landmarks import VECTORS, Landmarks
from cotopic.mdc._layout import ABSENT
from cotopic.mdc._objective import count_clusters, objective
from cotopic.mdc._pilots import choose_count, choose_weights, most_clusters
from cotopic.mdc._resamples import Resamples
from cotopic.mdc._scaling import Scaling
from cotopic.mdc._schedule import Step, checked_schedule
from cotopic.runtime import Devices, PathLike, check_count, is_count, jax_defaults, saved

GUESSED_COUNT = 16  # for the pilot that weighs the edges, if the count is yet to be chosen
KNOWN_MASS = 4.0  # so that a few known members can hold their cluster against the many that are guessed
WEIGHED = ("adaptive", "annealed")  # the algorithms that choose the edges' weights, and so can take vectors
# Doubling a few clusters leaves a small group inside a large one, and a sparse table in a poor optimum.
FINE_ENOUGH = 32
_RESCALED = {"damp": True, "specific": True}


class _Algorithm(NamedTuple):
    schedule: Callable[..., list[Step]]
    first_scaling: dict[str, Any]  # for the first edge
    other_scaling: dict[str, Any]  # A long list of recipients is no better evidence than a short one.
    tries: int | None = None  # None is one for each device


_ANNEALED = _Algorithm(schedules.annealed, _RESCALED | {"row_power": 0.5}, _RESCALED | {"row_power": 0})
_ALGORITHMS = {
    **dict.fromkeys(WEIGHED, _ANNEALED),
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

    def probabilities(self, new: InteractionGraph, vectors: np.ndarray | None = None) -> np.ndarray:
        """New elements of the first variable x clusters. Their neighbours are matched by name."""
        return self.centroids.probabilities(self.centroids.matched(new, self.graph.elements), vectors)


@jax_defaults()
def cluster(
    key: PRNGKeyArray,
    graph: InteractionGraph,
    n_clusters: int | str | Mapping[str, int | str] = "auto",
    *,
    algorithm: str = "adaptive",
    vectors: np.ndarray | None = None,
    weights: Mapping[Pair, float] | None = None,
    schedule: Iterable[Step] | None = None,
    tries: int | None = None,
    known_labels: Any = None,
    verbose: bool = False,
    checkpoint: PathLike | None = None,
    mesh: Mesh | None = None,
) -> Solution:
    """Cluster a graph of raw counts. The arguments are those of `cotopic.MDC` and of its `fit`.

    `vectors` has a dense row for each element of the first variable.
    """
    if not isinstance(algorithm, str) or algorithm not in _ALGORITHMS:
        raise ValueError(f"algorithm must be one of {', '.join(_ALGORITHMS)}; got {algorithm!r}.")
    recipe = _ALGORITHMS[algorithm]
    first = graph.variables[0]
    vectors = _checked_vectors(vectors, graph, algorithm)
    classes, known = _classes(known_labels, graph.sizes[first])
    counts: dict[str, Any] = dict(n_clusters) if isinstance(n_clusters, Mapping) else {first: n_clusters}
    if schedule is not None:
        schedule = checked_schedule(schedule, graph)
        counts = {step.variable: step.n_clusters for step in schedule if step.n_clusters}
        if first not in counts:
            raise ValueError(f"schedule has no step for the first variable, {first!r}.")
    counts = {first: "auto"} | counts
    guessed = not is_count(counts[first])
    guess = counts[first]
    if guessed:
        guess = min(GUESSED_COUNT, isqrt(len(known))) if vectors is None else most_clusters(len(known))
    alone = all(first in edge.pair for edge in graph.edges) and (schedule is not None or len(counts) == 1)
    tries = check_count(tries, "tries", optional=True) or recipe.tries or Devices.of(mesh).count
    rng = as_generator(key)
    count_key, weights_key, fit_key = (as_key(rng) for _ in range(3))
    sample_rng, landmarks_rng, resamples_rng = rng.spawn(3)

    whole, all_vectors, rows = graph, vectors, np.arange(len(known))
    if vectors is not None and alone and len(rows := fitted_rows(sample_rng, known, guess)) < len(known):
        graph, vectors, known = restricted(graph, rows), vectors[rows], known[rows]

    def planned() -> list[Step]:
        # Where every cluster has its class, a round could only drift from it.
        rounds = {"most_rounds": 0} if algorithm in WEIGHED and counts[first] == len(classes) else {}
        return checked_schedule(recipe.schedule(graph, counts, tries=tries, **rounds), graph)

    def prepared(count: int) -> tuple[InteractionGraph, dict[str, Scaling], Landmarks | None]:
        """The graph as it is clustered into about `count`."""
        full, landmarks = graph, None
        if vectors is not None:
            landmarks = Landmarks.fit(deepcopy(landmarks_rng), vectors, count)
            full = graph.replace(tables={(first, VECTORS): landmarks.table(vectors)})
        full, scalings = _rescaled(full.replace(weights=weights), recipe)
        if not any(edge.weight for edge in full.edges_of(first)):
            raise ValueError(f"Every edge of {first!r} has the weight 0, which leaves nothing to cluster by.")
        if algorithm in WEIGHED:
            full = full.replace(weights=choose_weights(weights_key, full, count, vectors, mesh))
            masses = sparse.diags_array(np.where(np.isnan(known), 1.0, KNOWN_MASS))
            full = full.replace(tables={edge.pair: masses @ edge.table for edge in full.edges_of(first)})
        return full, scalings, landmarks

    undecided = [name for name, count in counts.items() if isinstance(count, str) and count == "auto"]
    if schedule is None and not undecided:
        planned()  # What is too large is refused before any work.
    scaled, scalings, landmarks = prepared(guess)
    others = None
    if schedule is None:
        for name in undecided:
            its_known, its_vectors = (known, vectors) if name == first else (None, None)
            counts[name] = choose_count(count_key, scaled, name, its_known, its_vectors, mesh)
        schedule = planned()
        if guessed and vectors is not None:
            scaled, scalings, landmarks = prepared(counts[first])
        has_choice = len(classes) <= counts[first] != 1 and not scaled.uninformed(first).all()
        if algorithm == "adaptive" and alone and has_choice:
            pinned = np.nan_to_num(known, nan=ABSENT).astype(int)
            others = Resamples(resamples_rng, scaled, pinned, counts[first], Devices.of(mesh))
            schedule = _adapted(schedule, others)
    options: dict[str, Any] = {"verbose": verbose, "checkpoint": checkpoint, "mesh": mesh}
    result = fit(fit_key, scaled, schedule, known_labels={first: known}, **options)

    smoothed = others is not None or any(step.move == "link" for step in schedule)
    centroids = Centroids.fit(rng, scaled, scalings, result.labels[first], smoothed=smoothed)
    if others is not None:
        centroids = centroids.compared(rng, scaled, result.labels[first], others)
    solution = Solution(*result, scaled, classes, centroids._replace(landmarks=landmarks))
    return solution if graph is whole else _for_all(solution, whole, all_vectors, rows)


def _adapted(schedule: list[Step], others: Resamples) -> list[Step]:
    """The annealed schedule with shorter rounds, or with one link if the `others` find the sizes uneven."""
    start, *rounds = own = [step for step in schedule if step.variable == schedule[0].variable]
    if not rounds:
        others.take(start._replace(tries=1))
        return schedule
    merging, count, later = rounds[0], int(rounds[0].n_clusters or 0), schedule[len(own) :]

    def finer(factor: float) -> int:
        return min(max(int(factor * count), min(4 * count, FINE_ENOUGH)), len(others.labels[0]))

    start, linking = start._replace(n_clusters=finer(2)), Step(start.variable, "link", count, passes=3)
    others.take(start._replace(tries=1))
    if others.take_either(merging, linking) is linking:
        return [start, linking, *later]
    down = merging._replace(passes=4, coarse=others.keep_neighbours())  # Only the last round has to settle.
    up = down._replace(move="split", n_clusters=finer(1.5), passes=6, tries=start.tries)
    steps = [start._replace(n_clusters=up.n_clusters, passes=14, coarse=down.coarse), down]
    if n_more := len(rounds) // 2:  # An annealed round can end lower than it began.
        steps += [*[up, down] * n_more, Step(start.variable, "revert")]
    return [*steps, merging._replace(move="correct", passes=8), *later]


def _for_all(sample: Solution, graph: InteractionGraph, vectors: Any, rows: np.ndarray) -> Solution:
    """The solution for the whole `graph`, from that for some `rows` of its first variable."""
    first, tables = graph.variables[0], scaled_like(graph, vectors, sample.centroids)
    weights = {name: neighbour.weight for name, neighbour in sample.centroids.neighbours.items()}
    levels = {n: extended(tables, weights, rows, found) for n, found in sample.levels[first].items()}
    labels = sample.labels | {first: levels[count_clusters(sample.labels[first])]}
    pairs = {(first, name): table for name, table in tables.items()}
    scaled = InteractionGraph(pairs, weights=sample.graph.weights, elements=graph.elements)
    levels_of_all = sample.levels | {first: levels}
    return sample._replace(
        labels=labels, objective=objective(scaled, labels), levels=levels_of_all, graph=scaled
    )


def _checked_vectors(vectors: Any, graph: InteractionGraph, algorithm: str) -> np.ndarray | None:
    if vectors is None:
        return None
    if algorithm not in WEIGHED:
        raise ValueError(f"algorithm={algorithm!r} clusters by tables alone, and takes no vectors.")
    if VECTORS in graph.sizes:
        raise ValueError(f"A view or a variable cannot be called {VECTORS!r} if there are vectors too.")
    values = checked_vectors(vectors, graph.sizes[graph.variables[0]], "vectors")
    return values if values.any() else None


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
