"""Gaussian-process regression from the answered documents to the others.

The covariance is a weighted sum of ways in which two documents can be alike: not at all (a constant), by
broad region, by neighbourhood, by their words, and by each view; and noise, which takes up wrong answers.
The answers choose the weights, so a label that ignores the clusters is spread by words alone.
"""

from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Float, Int
from scipy import linalg, optimize, sparse

from cotopic.labelling._features import blocks
from cotopic.labelling._places import Located
from cotopic.runtime import saved

SCALES = ("constant", "region", "neighbourhood")
MOST_WEIGHED = 500  # answers, which is plenty for half a dozen weights
LOG_WEIGHT_SPREAD = 1.5  # of the prior
TINY = 1e-12


@saved("Belief")
class Belief(NamedTuple):
    """What an answer would be. The variance includes the noise, and is the same for every output."""

    mean: Float[np.ndarray, "docs outputs"]
    variance: Float[np.ndarray, " docs"]


@saved("Process")
class Process(NamedTuple):
    known: Located  # with each feature scaled by its weight
    weights: Float[np.ndarray, " parts"]  # of `SCALES`, of each table, and of the noise; they sum to 1
    feature_weights: Float[np.ndarray, " features"]
    whitener: Float[np.ndarray, "answers answers"]  # the inverse of the covariance's Cholesky factor
    coefficients: Float[np.ndarray, "answers outputs"]
    scale: float
    held_out: Belief  # about each answer, from all the others

    @classmethod
    def fit(
        cls,
        known: Located,
        table_of: Int[np.ndarray, " features"],
        targets: Float[np.ndarray, "answers outputs"],
    ) -> Self:
        """`table_of` says which table each feature comes from."""
        some = np.linspace(0, len(targets) - 1, min(len(targets), MOST_WEIGHED)).astype(int)
        weights = _likeliest_weights(_parts(known.take(some), table_of), targets[some])
        by_feature = weights[len(SCALES) + table_of].astype(np.float32)
        scaled = known._replace(features=known.features @ sparse.diags_array(by_feature))

        identity = np.eye(len(targets))
        factor = linalg.cholesky(_covariance(known, scaled, weights) + weights[-1] * identity, lower=True)
        whitener = linalg.solve_triangular(factor, identity, lower=True)
        white = whitener @ targets
        coefficients, precision = whitener.T @ white, np.sum(whitener**2, axis=0)
        scale = float(np.mean(white**2)) or 1.0  # Targets that are all zero say nothing of it.
        # Rasmussen and Williams, "Gaussian Processes for Machine Learning", equation 5.12.
        held_out = Belief(targets - coefficients / precision[:, None], scale / precision)
        return cls(scaled, weights, by_feature, whitener.astype(np.float32), coefficients, scale, held_out)

    def mean(self, documents: Located) -> Float[np.ndarray, "docs outputs"]:
        runs = blocks(len(documents.places), len(self.coefficients))
        crosses = (_covariance(documents.take(run), self.known, self.weights) for run in runs)
        return np.vstack([cross @ self.coefficients for cross in crosses])

    def predict(self, documents: Located) -> Belief:
        means, variances = [], []
        for run in blocks(len(documents.places), len(self.coefficients)):
            some = documents.take(run)
            cross = _covariance(some, self.known, self.weights)
            prior = self.weights[: len(SCALES)].sum() + some.features.power(2) @ self.feature_weights
            explained = np.sum((cross @ self.whitener.T) ** 2, axis=1)
            means.append(cross @ self.coefficients)
            variances.append(self.scale * (np.maximum(prior - explained, 0) + self.weights[-1]))
        return Belief(np.vstack(means), np.concatenate(variances))


def _scales(some: Located, others: Located) -> list[np.ndarray]:
    overlap = some.places @ others.places.T
    return [np.ones_like(overlap), overlap, np.exp(3 * (overlap - 1))]


def _covariance(some: Located, scaled: Located, weights: np.ndarray) -> np.ndarray:
    total = (some.features @ scaled.features.T).toarray()
    for weight, part in zip(weights.tolist(), _scales(some, scaled), strict=False):
        total += weight * part
    return total


def _parts(known: Located, table_of: np.ndarray) -> Float[np.ndarray, "parts answers answers"]:
    tables = [known.features[:, table_of == table] for table in range(table_of.max() + 1)]
    products = [(table @ table.T).toarray() for table in tables]
    return np.array([*_scales(known, known), *products, np.eye(len(known.places))])


def _likeliest_weights(parts: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """The weights under which the targets are most probable, with a prior that they are about equal."""
    start, limits = np.zeros(len(parts)), [(-4, 4)] * len(parts)
    best = optimize.minimize(
        _surprise, start, (parts, targets), "L-BFGS-B", jac=True, bounds=limits, tol=1e-4
    )
    return np.exp(best.x) / np.exp(best.x).sum()


def _surprise(logs: np.ndarray, parts: np.ndarray, targets: np.ndarray) -> tuple[float, np.ndarray]:
    """The negative log posterior of the log weights, at the best overall scale; and its gradient.

    A class is one observation however many columns encode it, so the columns' likelihoods are averaged.
    """
    weights, n = np.exp(logs), len(targets)
    factor = linalg.cho_factor(np.tensordot(weights, parts, 1))
    precision = linalg.cho_solve(factor, np.eye(n))
    coefficients = precision @ targets
    misfit = np.sum(coefficients * targets) + TINY
    value = n * np.log(misfit) / 2 + np.log(np.diag(factor[0])).sum()
    slopes = weights * np.tensordot(parts, precision - n * coefficients @ coefficients.T / misfit, 2) / 2
    return value + logs @ logs / (2 * LOG_WEIGHT_SPREAD**2), slopes + logs / LOG_WEIGHT_SPREAD**2
