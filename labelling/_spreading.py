"""From a few answers to a label and a confidence for any document: one model for classes, one for numbers."""

from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Float
from scipy import optimize, special

from cotopic.labelling._places import Located
from cotopic.labelling._process import Process
from cotopic.runtime import saved

LEAST_SCORE = 0.01
# The prior on the logarithms of the power and of the unseen class's score: its means, and its deviations.
PRIOR = np.array([0.0, -2.0]), np.array([0.25, 2.0])


class Guess(NamedTuple):
    """Labels, the chance that each is right, and how much an answer nearby would help."""

    labels: np.ndarray
    confidence: Float[np.ndarray, " docs"]
    doubt: Float[np.ndarray, " docs"]


@saved("ClassSpreader")
class ClassSpreader(NamedTuple):
    """Regression on the classes' indicators, whose scores are nearly probabilities as they are.

    They are raised to a power and normalised, beside a constant for any class that no answer has named.
    Both numbers are fitted to predict each answer from the others, to which the only answer of its class
    is such a class. A softmax in place of the power is overconfident: the answers lie far apart, so its
    slope is learned from weak scores and then applied to strong ones.
    """

    process: Process
    classes: np.ndarray
    calibration: Float[np.ndarray, "2"]
    loss: float  # held out, in nats for each answer

    @classmethod
    def fit(cls, known: Located, table_of: np.ndarray, answers: np.ndarray) -> Self:
        classes, codes, counts = np.unique(answers, return_inverse=True, return_counts=True)
        indicators = codes[:, None] == np.arange(len(classes))
        process = Process.fit(known, table_of, indicators.astype(float))
        alone = counts[codes] == 1
        scores = np.where(indicators & alone[:, None], 0, process.held_out.mean)
        outcomes = np.arange(len(codes)), np.where(alone, len(classes), codes)

        def loss(calibration: np.ndarray) -> float:
            return -float(np.log(_chances(scores, calibration)[outcomes]).sum())

        centre, spread = PRIOR
        best = optimize.minimize(lambda x: loss(x) + np.sum(((x - centre) / spread) ** 2) / 2, centre).x
        return cls(process, classes, best, loss(best) / len(codes))

    def chances(self, documents: Located) -> Float[np.ndarray, "docs classes"]:
        """A row's sum falls short of 1 by the chance of a class that no answer has named."""
        return _chances(self.process.mean(documents), self.calibration)[:, :-1]

    def guess(self, documents: Located, labels: np.ndarray | None = None) -> Guess:
        """The likeliest classes; or, with `labels`, the confidence in those."""
        chances = self.chances(documents)
        codes = chances.argmax(axis=1) if labels is None else np.searchsorted(self.classes, labels)
        confidence = chances[np.arange(len(codes)), codes]
        return Guess(self.classes[codes], confidence, 1 - confidence)


@saved("NumberSpreader")
class NumberSpreader(NamedTuple):
    """A number counts as right within `tolerance`, which is half the standard deviation of the answers."""

    process: Process
    centre: float
    unit: float
    loss: float  # held out, in nats for each answer

    @classmethod
    def fit(cls, known: Located, table_of: np.ndarray, answers: np.ndarray) -> Self:
        centre, unit = map(float, (answers.mean(), answers.std()) if np.ptp(answers) else (answers[0], 0))
        targets = (answers - centre)[:, None] / (unit or 1)
        process = Process.fit(known, table_of, targets)
        mean, variance = process.held_out
        loss = np.mean(np.log(2 * np.pi * variance) + (targets - mean)[:, 0] ** 2 / variance) / 2
        return cls(process, centre, unit, float(loss))

    @property
    def tolerance(self) -> float:
        return self.unit / 2

    def guess(self, documents: Located, labels: np.ndarray | None = None) -> Guess:
        """The expected numbers; or, with `labels`, the confidence in those."""
        mean, variance = self.process.predict(documents)
        expected = self.centre + self.unit * mean[:, 0]
        labels = expected if labels is None else labels
        offset, spread = (labels - expected) / (self.unit or 1), np.sqrt(variance)
        confidence = special.ndtr((offset + 0.5) / spread) - special.ndtr((offset - 0.5) / spread)
        return Guess(labels, confidence, variance)


def _chances(scores: np.ndarray, calibration: np.ndarray) -> np.ndarray:
    log_power, log_unseen = calibration
    logits = np.exp(log_power) * np.log(np.maximum(scores, 0) + LEAST_SCORE)
    return special.softmax(np.column_stack([logits, np.full(len(scores), log_unseen)]), axis=1)
