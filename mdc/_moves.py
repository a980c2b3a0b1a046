"""Moves, which change the number of a variable's clusters before its elements are reassigned."""

from functools import partial
from typing import NamedTuple, Protocol

import numpy as np

from cotopic.mdc._features import ABSENT, TINY, Features, compacted, count_clusters, regrouped
from cotopic.mdc._layout import Layout, bucket, padded
from cotopic.mdc._merge import RULES, merge
from cotopic.mdc._objective import Objective
from cotopic.mdc._profiles import Profiles
from cotopic.mdc._tree import groups, link
from cotopic.runtime import Devices


class Problem(NamedTuple):
    """What stays fixed while one variable moves.

    Attributes:
        features: The elements' rows, against the present clusters of the variable's neighbours.
        layout: The same rows on the devices.
        known: The class of each element, or `ABSENT`.
        balance: That of the present `Step`.
    """

    features: Features
    layout: Layout
    known: np.ndarray
    objective: Objective
    devices: Devices
    balance: float = 1.0

    @property
    def pinned(self) -> np.ndarray:
        return padded(self.known != ABSENT, False)

    def owners(self, labels: np.ndarray) -> np.ndarray:
        """Return the class of each cluster's known members, or -1."""
        owners, rows = np.full(count_clusters(labels), -1), self.known != ABSENT
        owners[labels[rows]] = self.known[rows]
        return owners


class Move(Protocol):
    """A function that takes the place of a move's name in a `Step`."""

    def __call__(
        self, rng: np.random.Generator, problem: Problem, labels: np.ndarray, n_clusters: int
    ) -> np.ndarray:
        """Return a label below `n_clusters` for each element. Those that were `ABSENT` stay so."""


def restart(rng: np.random.Generator, problem: Problem, labels: np.ndarray, n_clusters: int) -> np.ndarray:
    """Return random clusters or, if some classes are known, random parts of each element's nearest class."""
    present, is_known = labels != ABSENT, problem.known != ABSENT
    if not is_known.any():
        drawn = labels.copy()
        drawn[present] = rng.permutation(present.sum()) % n_clusters
        return drawn
    nearest = Profiles.of(problem.features, problem.known, problem.objective).scores(problem.features)
    labels = np.where(present & ~is_known, nearest.argmax(axis=1), problem.known)
    return split(rng, problem, labels, n_clusters)


def split(rng: np.random.Generator, problem: Problem, labels: np.ndarray, n_clusters: int) -> np.ndarray:
    """Return the labels with the largest clusters cut into random halves. Known members stay."""
    labels = labels.copy()
    free = rng.permutation(np.flatnonzero((labels != ABSENT) & (problem.known == ABSENT)))
    while (count := count_clusters(labels)) < n_clusters:
        n_free = np.bincount(labels[free], minlength=count)
        n_leaving = np.minimum(np.bincount(labels[labels != ABSENT]) // 2, n_free)
        largest = np.argsort(-n_leaving, kind="stable")[: n_clusters - count]
        members, starts = free[np.argsort(labels[free], kind="stable")], np.cumsum(n_free) - n_free
        for new, cluster in enumerate(largest[2 * n_leaving[largest] > n_leaving.max()], count):
            labels[members[starts[cluster] :][: n_leaving[cluster]]] = new
        if not n_leaving.any():
            break
    return labels


def cut_tree(rng: np.random.Generator, problem: Problem, labels: np.ndarray, n_clusters: int) -> np.ndarray:
    """Return the level of the clusters' tree that has `n_clusters`."""
    merges = link(problem.features, labels, problem.balance, [problem.owners(labels)])
    return regrouped(labels, groups(merges, n_clusters))


def follow(rng: np.random.Generator, problem: Problem, labels: np.ndarray, n_clusters: int) -> np.ndarray:
    """Return for each element the neighbours' cluster in which it has the largest share."""
    rows = problem.features.rows[:, problem.features.n_edges :].toarray()
    return compacted(np.where(labels == ABSENT, ABSENT, (rows / (rows.sum(axis=0) + TINY)).argmax(axis=1)))


def merge_by(
    rule: str, rng: np.random.Generator, problem: Problem, labels: np.ndarray, n_clusters: int
) -> np.ndarray:
    """Return the labels after the published merges."""
    order = rng.permutation(bucket(count_clusters(labels), 64, 16)).astype(np.int32)
    order, *rest = problem.devices.put((order, padded(labels, ABSENT), problem.pinned, np.int32(n_clusters)))
    return problem.devices.get(merge(order, problem.layout, *rest, rule))[: len(labels)]


MOVES: dict[str, Move] = {"restart": restart, "split": split, "link": cut_tree, "follow": follow}
MOVES |= {rule: partial(merge_by, rule) for rule in RULES}
