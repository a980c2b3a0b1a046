"""A linear classifier for many labelled documents: a calibrated support vector machine for each class."""

import warnings
from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Bool, Float
from scipy import sparse, special
from sklearn.exceptions import ConvergenceWarning
from sklearn.svm import LinearSVC

from cotopic.labelling._calibration import LINEAR, Scores, Sigmoid, Softmax, count_preserving_threshold
from cotopic.runtime import saved

FOLDS = 10  # With five, fits lack so many labels that they understate the accuracy on banking77 by 0.04.
COST = 1.0  # of an error, which is the usual value for rows of unit length
TOPIC_LENGTH = 0.3  # of a document that is wholly about one topic, beside 1 for its words
LEAST_PROPORTION = 0.01  # Smaller ones are mostly the prior's, and would make every row dense.
# A class's own documents have margins near 1 and the others near -1, on any corpus. So the best inverse
# temperature varies little: from 4 to 10 on banking77 and R8. These are its log-normal prior's parameters.
INVERSE_TEMPERATURE, SPREAD = 7.0, 0.4
SLOPE = 5.0  # the centre of the same prior, for a label that a document either has or lacks

Topics = Float[np.ndarray, "docs topics"]


@saved("LinearClassifier")
class LinearClassifier(NamedTuple):
    """Weights for the topics, which hold the intercepts too, and for the words; and the map to probabilities.

    Attributes:
        threshold: Where a document may have several labels, the probability above which it gets one.
    """

    topics: Float[np.ndarray, "topics classes"]
    words: Float[np.ndarray, "words classes"]
    calibration: Softmax | Sigmoid
    threshold: float = 0.5

    @classmethod
    def fit(
        cls,
        rng: np.random.Generator,
        topics: Topics,
        words: sparse.csr_array,
        truth: Bool[np.ndarray, "docs classes"],
        *,
        multilabel: bool,
    ) -> tuple[Self, Scores]:
        """Return the classifier, and each document's probabilities from a fit without its fold."""
        fold_of, margins = rng.permutation(len(truth)) % FOLDS, np.zeros(truth.shape)
        is_fair = np.zeros(len(truth), bool)  # Nothing could predict a class that was held out whole.
        for held in (fold_of == fold for fold in range(min(FOLDS, len(truth)))):
            of_topics, of_words = _weights(rng, topics[~held], words[~held], truth[~held])
            margins[held] = topics[held] @ of_topics + words[held] @ of_words
            is_fair[held] = truth[held] @ truth[~held].any(axis=0)
        weights = _weights(rng, topics, words, truth)
        if multilabel:
            sigmoid = Sigmoid.fit(margins, truth, Sigmoid(SLOPE, 0.0))
            fitted = cls(*weights, sigmoid, threshold=count_preserving_threshold(sigmoid(margins)))
        else:
            inverse_temperature, explained = _posterior_means(margins[is_fair], truth[is_fair])
            # Good and Turing's estimate, with Laplace's rule so that a few labels never claim certainty.
            unseen = (np.sum(truth.sum(axis=0) == 1) + 1) / (len(truth) + 2)
            mass = float(explained * (1 - unseen))
            fitted = cls(*weights, Softmax(inverse_temperature, 0.0, np.zeros(truth.shape[1]), LINEAR, mass))
        return fitted, fitted._calibrated(margins)

    def margins(self, topics: Topics, words: sparse.csr_array) -> Scores:
        return topics @ self.topics + words @ self.words

    def margins_by_topic(
        self, topics: Topics, words: sparse.csr_array
    ) -> Float[np.ndarray, "topics classes"]:
        """Return the documents' mean margins, weighted by the squares of their proportions of each topic."""
        weights = topics**2 / np.sum(topics**2, axis=0)
        middle = self.calibration.threshold if isinstance(self.calibration, Sigmoid) else 0
        return weights.T @ self.margins(topics, words) - middle

    def probabilities(self, topics: Topics, words: sparse.csr_array) -> Scores:
        return self._calibrated(self.margins(topics, words).astype(float))

    def _calibrated(self, margins: Scores) -> Scores:
        """Return the probabilities. What the margins do not explain is shared evenly among the classes."""
        if isinstance(self.calibration, Sigmoid):
            return self.calibration(margins)
        return self.calibration((margins, 0 * margins)) + (1 - self.calibration.mass) / margins.shape[1]


def _posterior_means(margins: Scores, truth: Bool[np.ndarray, "docs classes"]) -> tuple[float, float]:
    """Return the inverse temperature, and the share of the labels that follow the margins.

    The other labels are drawn at random. It is as likely beforehand that all the labels follow the documents,
    that none do, and that some do. A temperature alone cannot say that a large margin is often wrong.
    """
    inverse_temperatures = INVERSE_TEMPERATURE * np.exp(SPREAD * (deviates := np.linspace(-3, 3, 13)))
    shares, prior = np.linspace(0, 1, 101), np.pad(np.full(99, 1 / 99), 1, constant_values=1)
    by_margins = np.array([special.softmax(each * margins, axis=1)[truth] for each in inverse_temperatures])
    fit = [np.log(share * by_margins + (1 - share) / truth.shape[1]).sum(axis=1) for share in shares]
    weighted = shares @ special.softmax(fit + np.log(prior)[:, None] - deviates**2 / 2)
    return float(np.average(inverse_temperatures, weights=weighted)), float(weighted.sum())


def _weights(
    rng: np.random.Generator, topics: Topics, words: sparse.csr_array, truth: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the topics' and the words' weights that tell each class from the rest.

    The penalty on the weights is the same for every class, while the loss grows with its documents. A rare
    class would get margins too small to win, so its documents count for more, in inverse proportion.
    """
    kept = sparse.csr_array(TOPIC_LENGTH * topics * (topics > LEAST_PROPORTION))
    rows = sparse.hstack([kept, words], format="csr", dtype=np.float64)
    rows.indices, rows.indptr = rows.indices.astype(np.int32), rows.indptr.astype(np.int32)  # for liblinear
    counts, seed = truth.sum(axis=0), int(rng.integers(2**31))
    weights, intercepts = np.zeros((rows.shape[1], len(counts)), np.float32), np.where(counts > 0, 1.0, -1.0)
    for column in np.flatnonzero((counts > 0) & (counts < len(truth))):
        balance = {True: counts[counts > 0].mean() / counts[column], False: 1.0}
        machine = LinearSVC(C=COST, class_weight=balance, dual=True, tol=0.02, random_state=seed)
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            machine.fit(rows, truth[:, column])
        weights[:, column], intercepts[column] = machine.coef_[0], machine.intercept_[0]
    return TOPIC_LENGTH * weights[: topics.shape[1]] + intercepts, weights[topics.shape[1] :]
