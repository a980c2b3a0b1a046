"""The whole algorithm: rescale the tables, weigh the edges, choose a count, run a schedule, and sum up."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from jax.sharding import Mesh
from jaxtyping import PRNGKeyArray
from scipy import sparse

from cotopic.corpus import checked_vectors, labelled
from cotopic.mdc import schedules
from cotopic.mdc._cooccurrence import have_groups
from cotopic.mdc._features import count_clusters
from cotopic.mdc._fit import MUTUAL_INFORMATION, Search, Settings, as_generator, run
from cotopic.mdc._graph import InteractionGraph, Pair
from cotopic.mdc._landmarks import VECTORS
from cotopic.mdc._levels import (
    Level,
    ScoredTree,
    averaged,
    best_count,
    beyond_chance,
    excess_error,
    is_plainly_grouped,
    level_scores,
    parent_count,
)
from cotopic.mdc._objective import Objective
from cotopic.mdc._prepared import Prepared
from cotopic.mdc._refits import Refits
from cotopic.mdc._scaling import Scaling
from cotopic.mdc._schedule import Step, checked_schedule
from cotopic.mdc._shuffling import shuffled
from cotopic.mdc._solution import Solution, extended, summed_up
from cotopic.runtime import Devices, PathLike, advising_on_memory, check_count, is_count, jax_defaults

FIRST_LEAVES = 64  # of the tree on which "auto" is chosen. They double until the count is well below them.
MANY_CLUSTERS = 16  # From here on a list is too long to take in, so "auto" also gives parents.
WEIGHED = ("adaptive", "annealed")  # the algorithms that choose the edges' weights, and so can take vectors


class _Algorithm(NamedTuple):
    schedule: Callable[..., list[Step]]
    scaling: Callable[[sparse.csr_array], Scaling]
    tries: int | None = None  # None is one for each device


_ALGORITHMS = {
    "adaptive": _Algorithm(partial(schedules.annealed, balance="auto"), Scaling.fit),
    "annealed": _Algorithm(schedules.annealed, Scaling.fit),
    "bekkerman": _Algorithm(schedules.bekkerman, Scaling.none, 10),
    "sib": _Algorithm(schedules.sib, Scaling.equal_rows, 10),
    "itcc": _Algorithm(schedules.itcc, Scaling.none),
}


@jax_defaults()
@advising_on_memory("Lower n_clusters or tries, or cluster fewer documents.")
def cluster(
    key: PRNGKeyArray,
    graph: InteractionGraph,
    n_clusters: int | str | Sequence[int] | Mapping[str, int | str] = "auto",
    *,
    algorithm: str = "adaptive",
    objective: Objective = MUTUAL_INFORMATION,
    vectors: np.ndarray | None = None,
    weights: Mapping[Pair, float] | None = None,
    schedule: Iterable[Step] | None = None,
    tries: int | None = None,
    known_labels: Any = None,
    resamples: int | None = None,
    verbose: bool = False,
    checkpoint: PathLike | None = None,
    mesh: Mesh | None = None,
) -> Solution:
    """Return the clusters of a graph of raw counts. The arguments are those of `cotopic.MDC` and its `fit`.

    `vectors` has a dense row for each element of the first variable.
    """
    if not isinstance(algorithm, str) or algorithm not in _ALGORITHMS:
        raise ValueError(f"algorithm must be one of {', '.join(_ALGORITHMS)}; got {algorithm!r}.")
    recipe, first, devices = _ALGORITHMS[algorithm], graph.variables[0], Devices.of(mesh)
    vectors = _checked_vectors(vectors, graph, algorithm)
    classes, known = _classes(known_labels, graph.sizes[first])
    steps = None if schedule is None else checked_schedule(schedule, graph)
    n_parents, counts = _counts(n_clusters, steps, first)
    tries = check_count(tries, "tries", optional=True) or recipe.tries or devices.count
    resamples = check_count(resamples, "resamples", minimum=0, optional=True)
    sample_rng, weights_rng, count_rng, fit_rng, summary_rng = as_generator(key).spawn(5)

    def planned() -> list[Step]:
        # Where every cluster has its class, a round could only drift from it.
        rounds = {"most_rounds": 0} if algorithm in WEIGHED and counts[first] == len(classes) else {}
        return checked_schedule(recipe.schedule(graph, counts, tries=tries, **rounds), graph)

    undecided = [name for name, count in counts.items() if isinstance(count, str) and count == "auto"]
    if steps is None and not undecided:
        steps = planned()  # What is wrong or too large is refused before any work.

    # 1. Copies are set aside, vectors become one more table, and every table is rescaled.
    given = Settings({first: known}, objective, devices, vectors=vectors)
    prepared = Prepared.of(
        sample_rng, graph, counts, recipe.scaling, weights, given, may_sample=algorithm in WEIGHED
    )

    def weighted(count: int) -> InteractionGraph:
        return prepared.weighted(weights_rng, count) if algorithm in WEIGHED else prepared.graph

    # 2. A count that is left open is the best level of the pilot fits' trees.
    scores: dict[str, dict[int, float]] = {}
    for name in undecided if steps is None else ():
        counts[name], scores[name] = _count_scores(count_rng, weighted, prepared, name)
    if first in scores and counts[first] >= MANY_CLUSTERS:
        n_parents = parent_count(scores[first], counts[first])
    steps = steps or planned()

    # 3. The schedule runs on all elements, and beside that on resamples, which calibrate the confidence.
    scaled, size = weighted(counts[first] if is_count(counts[first]) else FIRST_LEAVES), len(prepared.rows)
    search = Search(fit_rng, scaled, steps, prepared.settings)
    refits = Refits(fit_rng, search, resamples, verbose)
    file = run([search, *refits.first], verbose, checkpoint)

    # 4. The clusters get their confidence and their tree, and the elements that were not fitted join them.
    solution = summed_up(summary_rng, search, refits, prepared, classes, scores.get(first, {}), n_parents)
    file.discard()
    return solution if size == len(known) else extended(solution, graph, vectors, prepared)


def _count_scores(
    rng: np.random.Generator, weighted: Callable[[int], InteractionGraph], prepared: Prepared, variable: str
) -> tuple[int, dict[int, float]]:
    """Return the best count of clusters, and the score of each count, from the trees of pilot fits.

    Two pilots show which levels are stable. A third is fitted to shuffled tables, and shows what a level
    gains by chance. Where the trees leave it in doubt whether there are any groups, a permutation test
    decides.
    """
    prepared.graph._check_variable(variable)
    known = {name: classes for name, classes in prepared.settings.known.items() if name == variable}
    most_leaves = max(prepared.graph.sizes[variable] // 2, 1)
    n_leaves, settings = min(FIRST_LEAVES, most_leaves), prepared.settings._replace(known=known)
    [chance_rng] = rng.spawn(1)
    vectors = None if settings.vectors is None else chance_rng.permuted(settings.vectors, axis=0)
    by_chance = settings._replace(known={}, vectors=vectors)
    tables = {edge.pair: shuffled(chance_rng, edge.table) for edge in prepared.graph.edges_of(variable)}

    def passes_test(graph: InteractionGraph) -> bool:
        pairs = {edge.pair for edge in graph.edges_of(variable) if edge.weight}
        return have_groups(chance_rng, [e.table for e in prepared.raw.edges_of(variable) if e.pair in pairs])

    has_groups = False
    while True:
        steps = [*schedules.leaves(variable, n_leaves), Step(variable, "link", "auto", passes=0)]
        graph = weighted(n_leaves // 2)
        pilots = [Search(rng, graph, steps, settings) for _ in range(2)]
        pilots.append(Search(chance_rng, graph.replace(tables=tables), steps, by_chance))
        run(pilots)
        first, second, (chance, _) = (pilot.trees.get(variable, ScoredTree()) for pilot in pilots)
        levels = averaged(first, second)
        has_groups = has_groups or is_plainly_grouped(levels, chance) or passes_test(graph)
        error = excess_error(first.levels, second.levels, [*levels])
        levels = beyond_chance(levels, chance, error) if has_groups else {1: Level()}
        count = best_count(levels, count_clusters(pilots[0].known[variable]))
        if 1.5 * count < n_leaves or n_leaves == most_leaves:
            return count, level_scores(levels)
        n_leaves = min(2 * n_leaves, most_leaves)


def _counts(n_clusters: Any, steps: list[Step] | None, first: str) -> tuple[int | None, dict[str, Any]]:
    """Return the count of parents, if there are two levels, and that at which each variable is to end."""
    if steps is not None:
        counts = {step.variable: step.n_clusters for step in steps if step.n_clusters}
        if first not in counts:
            raise ValueError(f"schedule has no step for the first variable, {first!r}.")
        return None, counts
    if isinstance(n_clusters, Mapping):
        return None, {first: "auto", **n_clusters}
    if not isinstance(n_clusters, list | tuple):
        return None, {first: n_clusters}
    if len(n_clusters) != 2 or not all(map(is_count, n_clusters)) or n_clusters[0] == n_clusters[1]:
        raise ValueError(
            f"n_clusters needs two different counts for two levels, such as (10, 150); got {n_clusters!r}."
        )
    return min(n_clusters), {first: max(n_clusters)}


def _checked_vectors(vectors: Any, graph: InteractionGraph, algorithm: str) -> np.ndarray | None:
    if vectors is None:
        return None
    if algorithm not in WEIGHED:
        raise ValueError(f"algorithm={algorithm!r} clusters by tables alone, and takes no vectors.")
    if VECTORS in graph.sizes:
        raise ValueError(f"A view or a variable cannot be called {VECTORS!r} if there are vectors too.")
    values = checked_vectors(vectors, graph.sizes[graph.variables[0]], "vectors")
    return values if values.any() else None


def _classes(known_labels: Any, size: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the distinct labels, and each element's index among them, or NaN."""
    known = np.full(size, np.nan)
    given = known if known_labels is None else known_labels
    rows, labels = labelled(given, size, "known_labels", required=False)
    if labels.ndim > 1:
        raise ValueError(f"known_labels needs one label for each element, but has {labels.shape[1]} columns.")
    classes, known[rows] = np.unique(labels.tolist(), return_inverse=True)
    return classes, known
