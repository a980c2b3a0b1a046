"""The model of a number for each document: the regression itself, whose variance gives the confidence."""

from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Float
from scipy import special

from cotopic.labelling._evidence import Evidence, OwnRegression, Prediction
from cotopic.labelling._process import Process
from cotopic.runtime import Points, saved

TOLERANCE = 0.5  # in standard deviations of the answers: a definition of "right" for numbers


@saved("NumberModel")
class NumberModel(NamedTuple):
    """A number counts as right within `tolerance`, which is `margin` standard deviations of the answers."""

    process: Process | OwnRegression
    centre: float
    unit: float
    margin: float
    loss: float

    @classmethod
    def fit(cls, evidence: Evidence) -> Self:
        answers = evidence.answers
        centre, unit = map(float, (answers.mean(), answers.std()) if np.ptp(answers) else (answers[0], 0))
        process = evidence.regression(targets := (answers - centre)[:, None] / (unit or 1))
        mean, variance = process.held_out
        loss = np.mean(np.log(2 * np.pi * variance) + (targets - mean)[:, 0] ** 2 / variance) / 2
        return cls(process, centre, unit, TOLERANCE, float(loss))

    @property
    def tolerance(self) -> float:
        return self.unit * self.margin

    @property
    def held_out(self) -> Float[np.ndarray, "answers 2"]:
        return np.column_stack(self.process.held_out)

    def outputs(self, documents: Points) -> Float[np.ndarray, "docs 2"]:
        """Return the mean and the variance of each document's standardised answer."""
        return np.column_stack(self.process.predict(documents))

    def decide(self, outputs: np.ndarray, labels: np.ndarray | None = None) -> Prediction:
        """Return the expected numbers; or, with `labels`, the confidence in those."""
        expected, variance = self.centre + self.unit * outputs[:, 0], outputs[:, 1]
        labels = expected if labels is None else labels
        offset, deviation = (labels - expected) / (self.unit or 1), np.sqrt(variance)
        low, high = (special.ndtr((offset + side * self.margin) / deviation) for side in (-1, 1))
        return Prediction(labels, high - low, variance)
