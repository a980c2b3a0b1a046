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
from cotopic.mdc._merge import RULES, merge
from cotopic.mdc._objective import count_clusters, indicator
from cotopic.mdc._profiles import ABSENT, Profiles, bucket, cluster_table, information, padded
from cotopic.mdc._schedule import Step
from cotopic.mdc._scores import scores
from cotopic.mdc._split import split

LANES = 8  # annealing scores every cluster, so it pads only to a whole vector register


class Problem(NamedTuple):
    """What stays fixed while one variable moves."""

    joints: list[sparse.csr_array]  # for each edge, elements x the neighbour's clusters, summing to 1
    weights: list[float]
    n_observations: float  # the non-zeros behind one unit of weight
    profiles: Profiles
    known: np.ndarray  # the class of each element, or ABSENT

    @property
    def pinned(self) -> np.ndarray:
        return padded(self.known != ABSENT, False)


def run_step(
    rng: np.random.Generator, problem: Problem, labels: np.ndarray, step: Step, parallel_tries: int
) -> np.ndarray:
    """The labels after `step`. They run from zero with no gap."""
    profiles, pinned = problem.profiles, problem.pinned
    count, draw, move = _prepare(rng, problem, labels, step)
    capacity = bucket(-(-count // LANES), 1, 1) * LANES if step.doubt else bucket(count, 16, 256)

    def attempt(choice: Array) -> tuple[Array, Array]:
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


def _prepare(
    rng: np.random.Generator, problem: Problem, labels: np.ndarray, step: Step
) -> tuple[int, Callable[[], np.ndarray], Callable[[Any], Any]]:
    """The count after the move, a function that draws a try's random choice, and one that makes the move."""
    start, pinned = padded(labels, ABSENT), problem.pinned
    n_before, n_classes = count_clusters(labels), count_clusters(problem.known)
    present = labels != ABSENT

    if step.move == "correct":
        return n_before, lambda: start, lambda labels: labels
    if step.move in RULES:
        capacity = bucket(n_before, 16, 16)
        weights, table = problem.profiles.weights, cluster_table(problem.profiles, start, capacity)
        if isinstance(step.n_clusters, int | np.integer):
            count = int(step.n_clusters)
        else:
            order = np.arange(capacity, dtype=np.int32)
            merges = jax.device_get(merge(order, weights, start, table, pinned, 1, step.move)[1])
            n_columns = sum(np.count_nonzero(joint.sum(axis=0)) for joint in problem.joints)
            sizes = np.bincount(labels[present])
            count = best_count(merges, sizes, max(n_classes, 1), problem.n_observations, n_columns)
        count = min(max(count, n_classes), n_before)
        return (
            count,
            lambda: rng.permutation(capacity),
            lambda order: merge(order, weights, start, table, pinned, count, step.move)[0],
        )

    assert isinstance(step.n_clusters, int | np.integer)
    count = max(
        n_classes, min(int(step.n_clusters), n_classes + int(np.sum(present & (problem.known == ABSENT))))
    )
    if step.move == "deal" and not n_classes:

        def deal() -> np.ndarray:
            dealt = start.copy()
            dealt[start != ABSENT] = rng.permutation(int(present.sum())) % count
            return dealt

        return count, deal, lambda labels: labels
    if step.move == "deal":
        start = padded(np.where(present, _nearest_class(problem), ABSENT).astype(np.int32), ABSENT)
    else:
        count = max(count, n_before)
    return count, lambda: rng.permutation(len(start)), lambda order: split(order, start, pinned, count)


def _nearest_class(problem: Problem) -> np.ndarray:
    members = indicator(problem.known)
    fits = [scores(joint, (joint.T @ members).toarray()) for joint in problem.joints]
    nearest = np.average(fits, axis=0, weights=problem.weights).argmax(axis=1)
    return np.where(problem.known == ABSENT, nearest, problem.known)
