"""From scores to confidence: the probability that a fit on another seed and a resample would agree."""

from typing import NamedTuple, Self

import numpy as np
from scipy import optimize, special

from cotopic.mdc._features import ABSENT
from cotopic.mdc._objective import memberships
from cotopic.runtime import saved

_STABILITIES = 0.01, 1 - 1e-4  # The best cluster stays the likeliest, and is never certain.


@saved("Confidence")
class Confidence(NamedTuple):
    """A softmax of the scores, mixed with the uniform distribution as far as the best cluster is unstable.

    Attributes:
        inverse_temperature: What multiplies the scores.
        stability: For each cluster, from 0 to 1, how far other fits keep it together.
    """

    inverse_temperature: float
    stability: np.ndarray

    @classmethod
    def fit(cls, scores: np.ndarray, n_fits: np.ndarray, n_agreeing: np.ndarray) -> Self:
        """Return the confidence with the least Brier score for the sums of `agreement` over some fits.

        A cluster's stability is shrunk to the mean of all, which counts as one more fit.
        """
        n_clusters, best = scores.shape[1], scores.argmax(axis=1)
        gaps = (scores - scores.max(axis=1, keepdims=True)).astype(np.float32)
        spread, uniform = scores.std(axis=1).mean() + 1e-9, 1 / n_clusters
        # One imagined row, on which half of the fits agree, keeps the confidence below 1.
        n_fits, n_agreeing = n_fits + 1 / len(best), n_agreeing + 0.5 / len(best)
        observed = np.bincount(best, n_agreeing - n_fits * uniform, n_clusters)

        def excess(log_scale: float) -> np.ndarray:
            """Return by how much the softmax of each row's best cluster exceeds the uniform probability."""
            return 1 / np.exp(np.float32(np.exp(log_scale) / spread) * gaps).sum(axis=1) - uniform

        def stability(excesses: np.ndarray) -> np.ndarray:
            if_stable = np.bincount(best, n_fits * excesses, n_clusters)
            prior = np.bincount(best, excesses, n_clusters) + 1
            mean = observed.sum() / (if_stable.sum() + 1e-9)
            return np.clip((observed + prior * mean) / (if_stable + prior), *_STABILITIES)

        def brier_score(log_scale: float) -> float:
            excesses = excess(log_scale)
            predicted = uniform + stability(excesses)[best] * excesses
            return float(np.sum(n_fits * (predicted - n_agreeing / n_fits) ** 2))

        found = optimize.minimize_scalar(brier_score, bounds=(-2, 5), options={"xatol": 0.02}).x
        return cls(float(np.exp(found) / spread), stability(excess(found)))

    def probabilities(self, scores: np.ndarray) -> np.ndarray:
        stable = self.stability[scores.argmax(axis=1), None]
        soft = special.softmax(self.inverse_temperature * scores.astype(np.float64), axis=1)
        return stable * soft + (1 - stable) / scores.shape[1]


def agreement(labels: np.ndarray, other: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return for each element whether the other fit held it, and whether it put it in its cluster's match.

    Clusters are matched one to one, so that they share the most members.
    """
    shared = (memberships(labels).T @ memberships(other)).toarray()
    ours, theirs = optimize.linear_sum_assignment(shared, maximize=True)
    match = np.full(len(shared), -1)
    match[ours] = theirs
    return other != ABSENT, other == match[labels]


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

    def loss(inverse_temperature: float) -> float:
        return -np.sum(targets * special.log_softmax(prior + inverse_temperature * scores, axis=1))

    best = optimize.minimize_scalar(
        lambda x: loss(np.exp(x) / spread), bounds=(-7, 7), options={"xatol": 0.01}
    )
    return float(np.exp(best.x) / spread), float(loss(0) - best.fun)
