"""A linear classifier for many labelled documents: a support vector machine for each class, then calibrated."""

import warnings
from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Bool, Float
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.svm import LinearSVC

from cotopic.labelling._calibration import Scores, Sigmoid, Softmax
from cotopic.labelling._models import FOLDS
from cotopic.runtime import saved

COST = 0.5  # of an error, for rows of unit length. `python -m experiments.predict_classes` compares others.
# The margins of a class's documents are near 1 and the others' near -1, so their scale is the same on any
# corpus. These are the centres of the calibrations' priors.
INVERSE_TEMPERATURE, SLOPE = 5.0, 5.0


@saved("LinearClassifier")
class LinearClassifier(NamedTuple):
    """Weights for some features and then an intercept, and the map from their margins to probabilities.

    Attributes:
        unseen: The Good-Turing estimate of the share of documents whose class has no label yet.
    """

    weights: Float[np.ndarray, "features classes"]
    calibration: Softmax | Sigmoid
    unseen: float

    @classmethod
    def fit(
        cls,
        rng: np.random.Generator,
        features: sparse.csr_array,
        truth: Bool[np.ndarray, "docs classes"],
        *,
        multilabel: bool,
    ) -> tuple[Self, Scores]:
        """Return the classifier, and each document's probabilities from a fit without its fold."""
        fold_of, margins = rng.permutation(len(truth)) % FOLDS, np.zeros(truth.shape)
        is_fair = np.zeros(len(truth), bool)  # Nothing could predict a class that was held out whole.
        for held in (fold_of == fold for fold in range(min(FOLDS, len(truth)))):
            margins[held] = _margins(features[held], _weights(rng, features[~held], truth[~held], multilabel))
            is_fair[held] = truth[held] @ truth[~held].any(axis=0)
        calibration: Softmax | Sigmoid
        if multilabel:
            calibration, unseen = Sigmoid.fit(margins, truth, Sigmoid(SLOPE, 0.0)), 0.0
        else:
            scores, no_class = (margins, 0 * margins), np.zeros(truth.shape[1], bool)
            calibration = Softmax.fit(scores, truth.argmax(axis=1), 1.0 * is_fair, no_class, INVERSE_TEMPERATURE)
            unseen = np.sum(truth.sum(axis=0) == 1) / (len(truth) + 1)
        fitted = cls(_weights(rng, features, truth, multilabel), calibration, float(unseen))
        return fitted, fitted._calibrated(margins)

    def probabilities(self, features: sparse.csr_array) -> Scores:
        return self._calibrated(_margins(features, self.weights))

    def _calibrated(self, margins: Scores) -> Scores:
        """Return the probabilities. Those of the unseen classes are shared evenly, so that a row sums to 1."""
        if isinstance(self.calibration, Sigmoid):
            return self.calibration(margins)
        return (1 - self.unseen) * self.calibration((margins, 0 * margins)) + self.unseen / margins.shape[1]


def _weights(rng: np.random.Generator, features: sparse.csr_array, truth: np.ndarray, multilabel: bool) -> np.ndarray:
    """Return the weights that tell each class from the rest.

    The penalty on the weights is the same for every class, while the loss grows with its documents. A rare
    class would get margins too small to win, so its documents count for more, in inverse proportion.
    """
    counts, (n_docs, n_features) = truth.sum(axis=0), features.shape
    weights, seed = np.zeros((n_features + 1, len(counts)), np.float32), int(rng.integers(2**31))
    weights[-1] = np.where(counts > 0, 1, -1)
    rows = sparse.csr_array(features, dtype=np.float64)
    rows.indices, rows.indptr = rows.indices.astype(np.int32), rows.indptr.astype(np.int32)
    typical = counts.sum() / max(np.count_nonzero(counts), 1)
    for column in np.flatnonzero((counts > 0) & (counts < n_docs)):
        # Labels that are decided one by one need no common scale, and have fewer documents to spare.
        balance = {True: typical / counts[column], False: 1.0}
        machine = LinearSVC(C=COST * (1 + multilabel), class_weight=balance, dual=True, tol=0.02, random_state=seed)
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            machine.fit(rows, truth[:, column])
        weights[:, column] = np.append(machine.coef_, machine.intercept_)
    return weights


def _margins(features: sparse.csr_array, weights: np.ndarray) -> Scores:
    return features @ weights[:-1] + weights[-1]
