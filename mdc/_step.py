"""One step of a schedule: tries of a move and the reassignment after it, of which the best is kept.

A move is drawn on the host, and the kernels that follow are deterministic. So the tries are a `vmap`, and
devices share them.
"""

from collections.abc import Callable
from operator import itemgetter
from typing import Any

import jax
import numpy as np

from cotopic.mdc._anneal import Cooling, anneal, capacity_for
from cotopic.mdc._correct import correct
from cotopic.mdc._features import ABSENT, Features, compacted, count_clusters
from cotopic.mdc._layout import bucket, padded
from cotopic.mdc._moves import MOVES, Problem, split
from cotopic.mdc._objective import MutualInformation
from cotopic.mdc._profiles import Profiles
from cotopic.mdc._schedule import Step
from cotopic.runtime import Devices

CHEAP_PADDING = 2**26  # cells x clusters, whose passes take less time than another compilation
FEWEST_MEMBERS = 2  # One member alone is no evidence for a cluster, since it is scored without itself.


def run_step(
    rng: np.random.Generator,
    problem: Problem,
    labels: np.ndarray,
    step: Step,
    parallel_tries: int,
    most: int,
    next_merge: int | None,
) -> np.ndarray:
    """Return the labels after `step`, from zero with no gap.

    Args:
        most: The largest count of the variable's steps, so that they can share one compiled kernel.
        next_merge: The count that a later step merges down to. Deserted clusters are then replaced only
            as far as that step needs: it gets twice its count.
    """
    layout, devices = problem.layout, problem.devices
    starts = [_moved(rng, problem, labels, step) for _ in range(step.tries)]
    if not step.passes + step.quench and step.tries == 1:
        return starts[0]
    count, cells = max(map(count_clusters, starts)), max(layout.blocks.values.size, len(layout.weights))
    is_published = not step.doubt and problem.balance == 1 and problem.objective == MutualInformation()
    capacity = bucket(count, 16, 256) if is_published else capacity_for(count)
    if not is_published and (capacity_for(most) - capacity) * cells <= CHEAP_PADDING:
        capacity = capacity_for(max(most, count))
    # Reassignment wears down a large, broad cluster, so it is short and cold if the balance is low.
    passes = np.int32(np.ceil(step.passes * problem.balance**2))
    level = np.float32(step.doubt * problem.balance)
    weight = np.float32(size_weight(problem.features, problem.balance))
    cold_passes = np.int32(round(step.quench * problem.balance**2))
    stages = (passes, level, weight), (cold_passes, np.float32(0), weight)
    pinned, (cooling, quench) = devices.put((problem.pinned, list(map(Cooling._make, stages))))

    def attempt(start: Any) -> tuple[Any, Any]:
        if is_published:
            return correct(layout, start, pinned, cooling.passes + quench.passes, capacity)
        found = anneal(layout, start, pinned, cooling, capacity, problem.objective)
        return anneal(layout, found[0], pinned, quench, capacity, problem.objective) if cold_passes else found

    stacked = np.stack([padded(start, ABSENT) for start in starts])
    results = _results(attempt, stacked, devices, parallel_tries)
    best = int(np.argmax([np.sum(scores, dtype=np.float64) for _, scores in results]))
    found, scores = results[best]
    found = found[: len(labels)]
    if is_published:
        return compacted(found)
    needed = next_merge or count
    found = compacted(found if next_merge else _without_singletons(problem, compacted(found)))
    seeded = _with_pairs(found, scores, problem.known == ABSENT, min(count, 2 * needed))
    return split(rng, problem, seeded, min(count, needed))  # Tiny clusters have no pair to spare.


def size_weight(features: Features, balance: float) -> float:
    """Return the weight of the prior that draws an element to large clusters.

    A score is in nats for each cell, so by Bayes's rule the weight is one over the independent cells of an
    element. Words that occur together repeat each other: calibrated, n of them are worth about 2√n.
    """
    return (1 - balance) / (2 * features.mean_length() ** 0.5)


def _moved(rng: np.random.Generator, problem: Problem, labels: np.ndarray, step: Step) -> np.ndarray:
    """Return the labels after the step's move, which is checked because it may be a researcher's."""
    if step.move == "correct":
        return labels
    present, is_known = labels != ABSENT, problem.known != ABSENT
    n_classes = count_clusters(problem.known)
    n_free = int(np.sum(present & ~is_known))
    count = min(max(int(step.n_clusters or len(labels)), n_classes), n_classes + n_free)
    move = MOVES[step.move] if isinstance(step.move, str) else step.move
    moved = np.asarray(move(rng, problem, labels.copy(), count))
    if moved.shape != labels.shape or not np.isin(moved[present], np.arange(count)).all():
        raise ValueError(
            f"The move {move!r} must return a label below {count} for each of {len(labels)} elements."
        )
    pairs = set(zip(moved[is_known], problem.known[is_known], strict=True))
    if not len(pairs) == len(set(moved[is_known])) == n_classes:
        raise ValueError(f"The move {move!r} must leave each known class in one cluster of its own.")
    return compacted(np.where(present, moved, ABSENT))


def _without_singletons(problem: Problem, labels: np.ndarray) -> np.ndarray:
    """Return the labels with each element that was left alone, unless it is known, in its best cluster."""
    sizes = np.bincount(labels[labels != ABSENT])
    is_kept = (sizes >= FEWEST_MEMBERS) | (problem.owners(labels) >= 0)
    if is_kept.all() or not is_kept.any():
        return labels
    alone, labels = np.flatnonzero(np.isin(labels, np.flatnonzero(~is_kept))), labels.copy()
    scores = Profiles.of(problem.features, labels, problem.objective).scores(problem.features.take(alone))
    labels[alone] = np.where(is_kept, scores, -np.inf).argmax(axis=1)
    return labels


def _with_pairs(labels: np.ndarray, scores: np.ndarray, is_free: np.ndarray, n_clusters: int) -> np.ndarray:
    """Return the labels with new clusters, up to `n_clusters`, of the pairs of elements that fit worst.

    Those may be the seed of a small group. A pair comes from one cluster, so that its two members are
    related, and it leaves at least two behind.
    """
    labels, count, pairs = labels.copy(), count_clusters(labels), []
    if count >= n_clusters:
        return labels
    for cluster in range(count):
        members = np.flatnonzero((labels == cluster) & is_free)
        n_spare = max(len(members) - FEWEST_MEMBERS, 0) // 2 * 2
        pairs += list(members[np.argsort(scores[members], kind="stable")][:n_spare].reshape(-1, 2))
    pairs.sort(key=lambda pair: scores[pair].sum())
    for cluster, pair in zip(range(count, n_clusters), pairs, strict=False):
        labels[pair] = cluster
    return labels


def _results(attempt: Callable[[Any], Any], starts: np.ndarray, devices: Devices, each: int) -> list[Any]:
    """Return what `attempt` gives for every start, with up to `each` at a time on a device.

    On a mesh even a lone try has one owner. GPUs round differently from run to run, and hosts that each kept
    their own result would drift apart.
    """
    if devices.count == 1 and min(each, len(starts)) == 1:
        return devices.get([attempt(start) for start in devices.put(list(starts))])
    n_groups = -(-len(starts) // (each * devices.count))
    size = devices.rounded(-(-len(starts) // n_groups))
    groups = np.resize(starts, (n_groups, size, starts.shape[1]))  # The last is filled up with repeats.
    placed = devices.put(list(groups[:, devices.own(size)]), devices.cut(0))
    results = devices.get(list(map(jax.vmap(attempt), placed)))
    return [jax.tree.map(itemgetter(at % size), results[at // size]) for at in range(len(starts))]
