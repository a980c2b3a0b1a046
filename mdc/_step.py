"""One step of a schedule: tries of a move and its correction, of which the best is kept.

The kernels are deterministic. Each try's random choice is an array, drawn here, so tries are a `vmap`.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Array
from scipy import sparse

from cotopic.mdc._anneal import anneal
from cotopic.mdc._correct import correct
from cotopic.mdc._count import best_count
from cotopic.mdc._graph import Edge
from cotopic.mdc._merge import RULES, Merges, merge
from cotopic.mdc._objective import count_clusters, indicator
from cotopic.mdc._profiles import ABSENT, Profiles, bucket, cluster_table, information, padded
from cotopic.mdc._schedule import Step
from cotopic.mdc._scores import scores
from cotopic.mdc._split import split

LANES = 8  # annealing scores every cluster, so it pads only to a whole vector register


class Problem(NamedTuple):
    """What stays fixed while one variable moves."""

    edges: list[Edge]  # those that count, with the variable as their rows
    joints: list[sparse.csr_array]  # for each edge, elements x the neighbour's clusters, summing to 1
    weights: list[float]
    profiles: Profiles
    known: np.ndarray  # the class of each element, or ABSENT

    @property
    def pinned(self) -> np.ndarray:
        return padded(self.known != ABSENT, False)


class _Plan(NamedTuple):
    n_clusters: int  # after the move
    draw: Callable[[], np.ndarray]  # one try's random choice
    move: Callable[[Any], Any]  # from that choice to labels


def run_step(
    rng: np.random.Generator, problem: Problem, labels: np.ndarray, step: Step, parallel_tries: int
) -> np.ndarray:
    """The labels after `step`. They run from zero with no gap."""
    profiles, pinned = problem.profiles, problem.pinned
    count, draw, move = _PLANS[step.move](rng, problem, labels, step)
    capacity = bucket(-(-count // LANES), 1, 1) * LANES if step.doubt else bucket(count, 16, 256)

    def attempt(choice: Any) -> tuple[Array, Array]:
        labels = move(choice)
        table = cluster_table(profiles, labels, capacity)
        if step.doubt:
            labels = anneal(profiles, labels, table, pinned, step.passes, float(step.doubt))
            table = cluster_table(profiles, labels, capacity)
        elif step.passes:
            labels, table = correct(profiles, labels, table, pinned, step.passes)
        return labels, information(profiles.weights, table)

    choices = np.stack([draw() for _ in range(step.tries)]).astype(np.int32)
    if min(parallel_tries, step.tries) == 1:
        results = [attempt(choice) for choice in choices]
    else:
        groups = np.array_split(choices, -(-step.tries // parallel_tries))
        results = [result for group in groups for result in zip(*jax.vmap(attempt)(group), strict=True)]
    best, _ = max(jax.device_get(results), key=lambda result: result[1])
    best = compacted(best[: len(labels)])
    if step.doubt and count_clusters(best) < count:
        return run_step(rng, problem, best, Step(step.variable, "split", count), parallel_tries)
    return best


def compacted(labels: np.ndarray) -> np.ndarray:
    return np.where(labels == ABSENT, ABSENT, np.unique(labels, return_inverse=True)[1]).astype(np.int32)


def _plan_merge(rng: np.random.Generator, problem: Problem, labels: np.ndarray, step: Step) -> _Plan:
    start, n_before = padded(labels, ABSENT), count_clusters(labels)
    fewest = max(count_clusters(problem.known), 1)
    capacity = bucket(n_before, 16, 16)
    table = cluster_table(problem.profiles, start, capacity)

    def merged(order: Any, count: int) -> tuple[Array, Merges]:
        return merge(order, problem.profiles.weights, start, table, problem.pinned, count, step.move)

    if step.n_clusters == "auto":
        _, merges = jax.device_get(merged(np.arange(capacity, dtype=np.int32), fewest))
        count = best_count(problem.edges, problem.joints, labels, merges, fewest)
    else:
        count = min(max(int(step.n_clusters or 0), fewest), n_before)
    return _Plan(count, lambda: rng.permutation(capacity), lambda order: merged(order, count)[0])


def _plan_split(rng: np.random.Generator, problem: Problem, labels: np.ndarray, step: Step) -> _Plan:
    present, n_classes = labels != ABSENT, count_clusters(problem.known)
    n_free = int(np.sum(present & (problem.known == ABSENT)))
    count = min(int(step.n_clusters or 0), n_classes + n_free)

    def deal() -> np.ndarray:
        dealt = labels.copy()
        dealt[present] = rng.permutation(n_free) % count
        return padded(dealt, ABSENT)

    if step.move == "deal":
        if not n_classes:
            return _Plan(count, deal, lambda dealt: dealt)
        labels = np.where(present, _nearest_class(problem), ABSENT).astype(np.int32)
    start, count = padded(labels, ABSENT), max(count, count_clusters(labels))
    return _Plan(count, lambda: rng.permutation(len(start)), lambda x: split(x, start, problem.pinned, count))


def _plan_nothing(rng: np.random.Generator, problem: Problem, labels: np.ndarray, step: Step) -> _Plan:
    return _Plan(count_clusters(labels), lambda: padded(labels, ABSENT), lambda same: same)


_PLANS = {"deal": _plan_split, "split": _plan_split, "correct": _plan_nothing} | dict.fromkeys(
    RULES, _plan_merge
)


def _nearest_class(problem: Problem) -> np.ndarray:
    members = indicator(problem.known)
    fits = [scores(joint, (joint.T @ members).toarray()) for joint in problem.joints]
    nearest = np.average(fits, axis=0, weights=problem.weights).argmax(axis=1)
    return np.where(problem.known == ABSENT, nearest, problem.known)
