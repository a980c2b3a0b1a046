"""From scores to probabilities: the chance that a fit on another seed and a resample would agree."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from scipy import optimize, special

from cotopic.mdc._features import ABSENT
from cotopic.mdc._objective import memberships
from cotopic.runtime import saved

_NEVER_SURE = 1 - 1e-4


@saved("Confidence")
class Confidence(NamedTuple):
    """A softmax of the scores, flattened as far as other fits cut up or merge the best cluster."""

    sharpness: float  # the inverse temperature
    stability: np.ndarray  # of each cluster, from 0 to 1

    @classmethod
    def fit(cls, scores: np.ndarray, held: np.ndarray, kept: np.ndarray) -> Self:
        """Each row of `scores` was in `held` other fits, of which `kept` put it in its cluster's match.

        A cluster's stability is shrunk to the mean of all, which counts as one more fit.
        """
        n_clusters, best = scores.shape[1], scores.argmax(axis=1)
        gaps, chance = scores - scores.max(axis=1, keepdims=True), 1 / n_clusters
        gaps, spread = gaps.astype(np.float32), scores.std(axis=1).mean() + 1e-9
        kept, held = (
            kept + 0.5 / len(kept),
            held + 1 / len(held),
        )  # One imagined row keeps the chance below 1.

        def excess(log_sharpness: float) -> np.ndarray:
            return 1 / np.exp(np.float32(np.exp(log_sharpness) / spread) * gaps).sum(axis=1) - chance

        def stability(possible: np.ndarray) -> np.ndarray:
            seen, most = (
                np.bincount(best, each, n_clusters) for each in (kept - held * chance, held * possible)
            )
            prior = np.bincount(best, possible, n_clusters) + 1
            return ((seen + prior * seen.sum() / (most.sum() + 1e-9)) / (most + prior)).clip(
                0.01, _NEVER_SURE
            )

        def loss(log_sharpness: float) -> float:
            p = chance + stability(possible := excess(log_sharpness))[best] * possible
            return float(np.sum(held * (p - kept / held) ** 2))

        found = optimize.minimize_scalar(loss, bounds=(-2, 5), options={"xatol": 0.02}).x
        return cls(float(np.exp(found) / spread), stability(excess(found)))

    def probabilities(self, scores: np.ndarray) -> np.ndarray:
        stable = self.stability[scores.argmax(axis=1), None]
        soft = special.softmax(self.sharpness * scores.astype(np.float64), axis=1)
        return stable * soft + (1 - stable) / scores.shape[1]


def agreement(labels: np.ndarray, others: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Return for each element how many other fits held it, and how many put it in its cluster's match.

    Clusters are matched one to one, so that they share the most members.
    """
    held, kept = np.zeros((2, len(labels)))
    for other in others:
        shared = (memberships(labels).T @ memberships(other)).toarray()
        ours, theirs = optimize.linear_sum_assignment(shared, maximize=True)
        match = np.full(len(shared), -1)
        match[ours] = theirs
        held += other != ABSENT
        kept += other == match[labels]
    return held, kept


def calibrate(scores: np.ndarray, labels: np.ndarray) -> tuple[float, float]:
    """Return the inverse temperature at which `scores` best predict `labels`, and the nats that they gain."""
    sizes = np.bincount(labels, minlength=scores.shape[1]) + 1
    prior = np.log(sizes / sizes.sum())
    scores = scores - scores.mean(axis=1, keepdims=True, dtype=np.float64)
    spread = scores.std()
    if not spread > 0:
        return 0.0, 0.0
    # One imagined row with no pattern keeps the result finite when the scores are always right.
    targets = (np.eye(len(prior))[labels] * len(labels) + np.exp(prior)) / (len(labels) + 1)

    def loss(sharpness: float) -> float:
        return -np.sum(targets * special.log_softmax(prior + sharpness * scores, axis=1))

    best = optimize.minimize_scalar(
        lambda x: loss(np.exp(x) / spread), bounds=(-7, 7), options={"xatol": 0.01}
    )
    return float(np.exp(best.x) / spread), float(loss(0) - best.fun)
