"""Gaussian-process regression from the answered documents to the others.

The covariance is a weighted sum of ways in which two documents can be alike: not at all (a constant), by
broad region, by neighbourhood, by their words, by each view, and by their sentence vectors; and noise, which
takes up wrong answers. The answers choose the weights, so a label that ignores the clusters is spread by
words alone.
"""

from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Float, Int
from scipy import linalg, optimize, sparse

from cotopic.runtime import Kernel, Points, blocks, saved

SCALES = ("constant", "region", "neighbourhood")
MOST_WEIGHED = 500  # answers, which is plenty for half a dozen weights
LOG_WEIGHT_SPREAD = 1.5  # of the prior
SHARPNESS = 3.0  # of the kernel for neighbourhoods
TINY = 1e-12


@saved("Gaussian")
class Gaussian(NamedTuple):
    """What an answer would be. The variance includes the noise, and is the same for every output."""

    mean: Float[np.ndarray, "docs outputs"]
    variance: Float[np.ndarray, " docs"]


@saved("Process")
class Process(NamedTuple):
    known: Points  # with each feature scaled by its weight
    weights: Float[np.ndarray, " parts"]  # of `SCALES`, each table, any sentences, and the noise; sum 1
    feature_weights: Float[np.ndarray, " features"]
    whitener: Float[np.ndarray, "answers answers"]  # the inverse of the covariance's Cholesky factor
    coefficients: Float[np.ndarray, "answers outputs"]
    scale: float
    sharpness: float
    held_out: Gaussian  # about each answer, from all the others

    @classmethod
    def fit(
        cls,
        known: Points,
        table_of: Int[np.ndarray, " features"],
        targets: Float[np.ndarray, "answers outputs"],
    ) -> Self:
        """`table_of` says which table each feature comes from."""
        some = np.linspace(0, len(targets) - 1, min(len(targets), MOST_WEIGHED)).astype(int)
        weights = _likeliest_weights(_parts(known.take(some), table_of), targets[some])
        by_feature = weights[len(SCALES) + table_of].astype(np.float32)
        scaled = known._replace(features=known.features @ sparse.diags_array(by_feature))

        identity = np.eye(len(targets))
        covariance = _covariance(weights, SHARPNESS).table(known, scaled) + weights[-1] * identity
        factor = linalg.cholesky(covariance, lower=True)
        whitener = linalg.solve_triangular(factor, identity, lower=True)
        white = whitener @ targets
        coefficients, precision = whitener.T @ white, np.sum(whitener**2, axis=0)
        scale = float(np.mean(white**2)) or 1.0  # Targets that are all zero say nothing of it.
        # Rasmussen and Williams, "Gaussian Processes for Machine Learning", equation 5.12.
        held_out = Gaussian(targets - coefficients / precision[:, None], scale / precision)
        whitener = whitener.astype(np.float32)
        return cls(scaled, weights, by_feature, whitener, coefficients, scale, SHARPNESS, held_out)

    def mean(self, documents: Points) -> Float[np.ndarray, "docs outputs"]:
        return _covariance(self.weights, self.sharpness).times(documents, self.known, self.coefficients)

    def predict(self, documents: Points) -> Gaussian:
        means, variances, n_outputs = [], [], self.coefficients.shape[1]
        kernel = _covariance(self.weights, self.sharpness)
        both = np.hstack([self.coefficients, self.whitener.T])
        for run in blocks(len(documents.vectors), len(self.coefficients)):
            some = documents.take(run)
            mean, white = np.hsplit(kernel.times(some, self.known, both), [n_outputs])
            prior = self.weights[: len(SCALES)].sum() + some.features.power(2) @ self.feature_weights
            if some.sentences is not None:
                prior += self.weights[-2] * np.sum(some.sentences**2, axis=1)
            explained = np.sum(white**2, axis=1)
            means.append(mean.copy())  # A view would keep the whole block.
            variances.append(self.scale * (np.maximum(prior - explained, 0) + self.weights[-1]))
        return Gaussian(np.vstack(means), np.concatenate(variances))


def _covariance(weights: np.ndarray, sharpness: float) -> Kernel:
    """The tables' weights are in the known documents' features."""
    scales = dict(zip(SCALES, weights.tolist(), strict=False))
    return Kernel(words=1.0, sentences=float(weights[-2]), sharpness=sharpness, **scales)


def _parts(known: Points, table_of: np.ndarray) -> Float[np.ndarray, "parts answers answers"]:
    overlap = known.vectors @ known.vectors.T
    scales = [np.ones_like(overlap), overlap, np.exp(SHARPNESS * (overlap - 1))]
    tables = [known.features[:, table_of == table] for table in range(table_of.max() + 1)]
    products = [(table @ table.T).toarray() for table in tables]
    products += [] if known.sentences is None else [known.sentences @ known.sentences.T]
    return np.array([*scales, *products, np.eye(len(overlap))])


def _likeliest_weights(parts: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """The weights under which the targets are most probable, with a prior that they are about equal."""
    start, limits = np.zeros(len(parts)), [(-4, 4)] * len(parts)
    best = optimize.minimize(
        _objective, start, (parts, targets), "L-BFGS-B", jac=True, bounds=limits, tol=1e-4
    )
    return np.exp(best.x) / np.exp(best.x).sum()


def _objective(logs: np.ndarray, parts: np.ndarray, targets: np.ndarray) -> tuple[float, np.ndarray]:
    """The negative log posterior of the log weights, at the best overall scale; and its gradient.

    A class is one observation however many columns encode it, so the columns' likelihoods are averaged.
    The gradient is written out, since JAX would compile again for every number of answers.
    """
    weights, n = np.exp(logs), len(targets)
    factor = linalg.cho_factor(np.tensordot(weights, parts, 1))
    precision = linalg.cho_solve(factor, np.eye(n))
    coefficients = precision @ targets
    misfit = np.sum(coefficients * targets) + TINY
    value = n * np.log(misfit) / 2 + np.log(np.diag(factor[0])).sum()
    slopes = weights * np.tensordot(parts, precision - n * coefficients @ coefficients.T / misfit, 2) / 2
    return value + logs @ logs / (2 * LOG_WEIGHT_SPREAD**2), slopes + logs / LOG_WEIGHT_SPREAD**2
