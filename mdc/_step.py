"""One step of a schedule: tries of a move and its correction, of which the best is kept.

The kernels are deterministic. Each try's random choice is an array, drawn here, so tries are a `vmap`,
and devices share them by each holding some of the choices.
"""

from collections.abc import Callable
from functools import partial
from operator import itemgetter
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Array
from scipy import sparse

from cotopic.mdc._anneal import anneal
from cotopic.mdc._correct import correct
from cotopic.mdc._graph import Edge
from cotopic.mdc._layout import ABSENT, Layout, bucket, cluster_table, padded
from cotopic.mdc._link import link
from cotopic.mdc._merge import RULES, Merges, best_count, merge
from cotopic.mdc._objective import count_clusters, information, memberships
from cotopic.mdc._schedule import Step
from cotopic.mdc._scores import scores
from cotopic.mdc._split import split
from cotopic.runtime import Devices

LANES = 8  # annealing scores every cluster, so it pads only to a whole vector register
SHARED_CAPACITIES = 32, 64
CHEAP_PADDING = 2**25  # cells x clusters, whose passes take less time than another compilation


class Problem(NamedTuple):
    """What stays fixed while one variable moves."""

    edges: list[Edge]  # those that count, with the variable as their rows
    joints: list[sparse.csr_array]  # for each edge, elements x the neighbour's clusters, summing to 1
    weights: list[float]
    layout: Layout
    known: np.ndarray  # the class of each element, or ABSENT
    devices: Devices = Devices()  # which hold the layout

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
    if step.move == "link":
        return link(
            problem.joints, problem.weights, labels, problem.known, int(step.n_clusters or 0), step.passes
        )
    layout, devices = problem.layout, problem.devices
    count, draw, move = _PLANS[step.move](rng, problem, labels, step)
    usual = bucket(-(-count // LANES), 1, 1) * LANES if step.doubt else bucket(count, 16, 256)
    capacity = _capacity(layout, count, usual)
    pinned, passes, softness = devices.put((problem.pinned, np.int32(step.passes), np.float32(step.doubt)))

    def attempt(choice: Any) -> tuple[Array, Any]:
        labels = move(choice)
        table = cluster_table(layout, labels, capacity)
        if step.doubt:
            labels = anneal(layout, labels, table, pinned, passes, softness)
        elif step.passes:
            labels, _ = correct(layout, labels, table, pinned, passes)
        if step.tries == 1:  # It has no rival to be compared with.
            return labels, 0
        return labels, information(layout.weights, cluster_table(layout, labels, capacity))

    choices = np.stack([draw() for _ in range(step.tries)]).astype(np.int32)
    best, _ = max(_results(attempt, choices, devices, parallel_tries), key=lambda result: result[1])
    return compacted(best[: len(labels)])


def _capacity(layout: Layout, count: int, usual: int, shared: tuple[int, ...] = SHARED_CAPACITIES) -> int:
    """The clusters that a kernel's arrays have room for: a number that other steps share, if it is cheap."""
    cells = max(layout.blocks.values.size, len(layout.weights))
    suits = (n for n in shared if count <= n and (n - usual) * cells <= CHEAP_PADDING)
    return next(suits, usual)


def _results(attempt: Callable[[Any], Any], choices: np.ndarray, devices: Devices, each: int) -> list[Any]:
    """What `attempt` gives for every choice, with up to `each` at a time on a device.

    On a mesh even a lone try has one owner. GPUs round differently from run to run, and hosts that each kept
    their own result would drift apart.
    """
    if devices.count == 1 and min(each, len(choices)) == 1:
        return devices.get([attempt(choice) for choice in devices.put(list(choices))])
    n_groups = -(-len(choices) // (each * devices.count))
    size = devices.rounded(-(-len(choices) // n_groups))
    groups = np.resize(choices, (n_groups, size, choices.shape[1]))  # The last is filled up with repeats.
    placed = devices.put(list(groups[:, devices.own(size)]), devices.cut(0))
    results = devices.get(list(map(jax.vmap(attempt), placed)))
    return [jax.tree.map(itemgetter(at % size), results[at // size]) for at in range(len(choices))]


def compacted(labels: np.ndarray) -> np.ndarray:
    return np.where(labels == ABSENT, ABSENT, np.unique(labels, return_inverse=True)[1]).astype(np.int32)


def _plan_merge(rng: np.random.Generator, problem: Problem, labels: np.ndarray, step: Step) -> _Plan:
    put, layout = problem.devices.put, problem.layout
    n_before, fewest = count_clusters(labels), max(count_clusters(problem.known), 1)
    capacity = _capacity(layout, n_before, bucket(n_before, 16, 16), SHARED_CAPACITIES[-1:])
    start, pinned = put((padded(labels, ABSENT), problem.pinned))
    table = cluster_table(layout, start, capacity)

    def merged(order: Any, count: Any) -> tuple[Array, Merges]:
        return merge(order, layout.weights, start, table, pinned, count, step.move)

    if step.n_clusters == "auto":
        to_the_end = partial(merged, count=put(np.int32(fewest)))
        [(_, merges)] = _results(to_the_end, np.arange(capacity, dtype=np.int32)[None], problem.devices, 1)
        count = best_count(problem.edges, problem.joints, labels, merges, fewest)
    else:
        count = min(max(int(step.n_clusters or 0), fewest), n_before)
    goal = put(np.int32(count))
    return _Plan(count, lambda: rng.permutation(capacity), lambda order: merged(order, goal)[0])


def _plan_split(rng: np.random.Generator, problem: Problem, labels: np.ndarray, step: Step) -> _Plan:
    present, n_classes = labels != ABSENT, count_clusters(problem.known)
    n_free = int(np.sum(present & (problem.known == ABSENT)))
    count = min(int(step.n_clusters or 0), n_classes + n_free)

    def shuffled() -> np.ndarray:
        drawn = labels.copy()
        drawn[present] = rng.permutation(n_free) % count
        return padded(drawn, ABSENT)

    if step.move == "restart":
        if not n_classes:
            return _Plan(count, shuffled, lambda same: same)
        labels = np.where(present, _nearest_class(problem), ABSENT).astype(np.int32)
    count = max(count, count_clusters(labels))
    start, *rest = problem.devices.put((padded(labels, ABSENT), problem.pinned, np.int32(count)))
    return _Plan(count, lambda: rng.permutation(len(start)), lambda order: split(order, start, *rest))


def _plan_nothing(rng: np.random.Generator, problem: Problem, labels: np.ndarray, step: Step) -> _Plan:
    return _Plan(count_clusters(labels), lambda: padded(labels, ABSENT), lambda same: same)


_PLANS = {"restart": _plan_split, "split": _plan_split, "correct": _plan_nothing}
_PLANS |= dict.fromkeys(RULES, _plan_merge)


def _nearest_class(problem: Problem) -> np.ndarray:
    members = memberships(problem.known)
    fits = [scores(joint, (joint.T @ members).toarray()) for joint in problem.joints]
    nearest = np.average(fits, axis=0, weights=problem.weights).argmax(axis=1)
    return np.where(problem.known == ABSENT, nearest, problem.known)
