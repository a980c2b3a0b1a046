"""From a few answers to a label and a confidence for any document: one model for classes, one for numbers."""

from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Float, Int
from scipy import optimize, special

from cotopic.clustered import Clusters, pool_answers
from cotopic.corpus import closest
from cotopic.labelling._embedding import LEADING, Embedding
from cotopic.labelling._evidence import ClassCentroids, WordClasses
from cotopic.labelling._process import Process
from cotopic.runtime import Points, blocks, saved

LEAST_SCORE = 0.01
UNDERSTATEMENT = 0.7
TOLERANCE = 0.5  # in standard deviations of the answers
# The prior on the logarithms of the power and of the unseen class's score: its means, and its deviations.
PRIOR = np.array([0.0, -2.0]), np.array([0.25, 2.0])


class Guess(NamedTuple):
    """Labels, the chance that each is right, and how much an answer nearby would help."""

    labels: np.ndarray
    confidence: Float[np.ndarray, " docs"]
    uncertainty: Float[np.ndarray, " docs"]

    @classmethod
    def joined(cls, guesses: list["Guess"]) -> Self:
        return cls(*map(np.concatenate, zip(*guesses, strict=True)))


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
    least_score: float
    loss: float  # held out, in nats for each answer
    skill: float = 0.0  # held out, from 0 for always naming the largest class to 1 for no mistake
    opinions: tuple[ClassCentroids | WordClasses, ...] = ()  # Each revises the chances in turn.

    @classmethod
    def fit(cls, known: Points, table_of: np.ndarray, answers: np.ndarray, sizes: np.ndarray) -> Self:
        """`sizes` are how much each answer counts in the calibration."""
        classes, codes, counts = np.unique(answers, return_inverse=True, return_counts=True)
        indicators = codes[:, None] == np.arange(len(classes))
        process = Process.fit(known, table_of, indicators.astype(float))
        alone = counts[codes] == 1
        scores = np.where(indicators & alone[:, None], 0, process.held_out.mean)
        outcomes = np.arange(len(codes)), np.where(alone, len(classes), codes)

        def loss(calibration: np.ndarray) -> float:
            return -float(sizes @ np.log(_chances(scores, calibration, LEAST_SCORE)[outcomes]))

        centre, spread = PRIOR
        best = optimize.minimize(lambda x: loss(x) + np.sum(((x - centre) / spread) ** 2) / 2, centre).x
        wrong = sizes @ ((scores.argmax(axis=1) != codes) | alone)
        skill = 1 - wrong / max(sizes.sum() - np.bincount(codes, sizes).max(), wrong, 1)
        return cls(process, classes, best, LEAST_SCORE, loss(best) / len(codes), float(skill))

    def informed_by(self, collection: Points, share: float) -> Self:
        """With what the unanswered documents tell, once labelled. `share` is that of the sentence vectors."""
        if share > LEADING:
            centroids = ClassCentroids.fit(collection, chances := self.chances(collection), self.skill)
            words = WordClasses.fit(collection, centroids.revise(collection, chances), share)
            return self._replace(opinions=(centroids, words))
        # The questions are chosen to share few words, so held-out scores understate short texts'.
        sharper = 1 + UNDERSTATEMENT / max(collection.features.nnz / len(collection.vectors), 1)
        log_power, log_unseen = self.calibration
        spreader = self._replace(calibration=np.array([log_power + np.log(sharper), log_unseen * sharper]))
        return spreader._replace(opinions=(WordClasses.fit(collection, spreader.chances(collection), share),))

    def chances(self, documents: Points) -> Float[np.ndarray, "docs classes"]:
        """A row's sum falls short of 1 by the chance of a class that no answer has named."""
        chances = _chances(self.process.mean(documents), self.calibration, self.least_score)[:, :-1]
        for opinion in self.opinions:
            chances = opinion.revise(documents, chances)
        return chances

    def guess(self, documents: Points, labels: np.ndarray | None = None) -> Guess:
        """The likeliest classes; or, with `labels`, the confidence in those."""
        chances = self.chances(documents)
        codes = chances.argmax(axis=1) if labels is None else np.searchsorted(self.classes, labels)
        confidence = chances[np.arange(len(codes)), codes]
        return Guess(self.classes[codes], confidence, 1 - confidence)


@saved("NumberSpreader")
class NumberSpreader(NamedTuple):
    """A number counts as right within `tolerance`, which is `margin` standard deviations of the answers."""

    process: Process
    centre: float
    unit: float
    margin: float
    loss: float  # held out, in nats for each answer

    @classmethod
    def fit(cls, known: Points, table_of: np.ndarray, answers: np.ndarray) -> Self:
        centre, unit = map(float, (answers.mean(), answers.std()) if np.ptp(answers) else (answers[0], 0))
        targets = (answers - centre)[:, None] / (unit or 1)
        process = Process.fit(known, table_of, targets)
        mean, variance = process.held_out
        loss = np.mean(np.log(2 * np.pi * variance) + (targets - mean)[:, 0] ** 2 / variance) / 2
        return cls(process, centre, unit, TOLERANCE, float(loss))

    @property
    def tolerance(self) -> float:
        return self.unit * self.margin

    def guess(self, documents: Points, labels: np.ndarray | None = None) -> Guess:
        """The expected numbers; or, with `labels`, the confidence in those."""
        mean, variance = self.process.predict(documents)
        expected = self.centre + self.unit * mean[:, 0]
        labels = expected if labels is None else labels
        offset, spread = (labels - expected) / (self.unit or 1), np.sqrt(variance)
        low, high = (special.ndtr((offset + side * self.margin) / spread) for side in (-1, 1))
        return Guess(labels, high - low, variance)


@saved("LabelModel")
class LabelModel(NamedTuple):
    """What one set of answers says about any embedded document."""

    spreader: ClassSpreader | NumberSpreader
    scores: Float[np.ndarray, " candidates"]  # The spreader is that of the highest.
    copies: tuple[Int[np.ndarray, " answered"], np.ndarray] | None = None  # some clusters, and their answers

    @classmethod
    def fit(cls, embedding: Embedding, rows: np.ndarray, answers: np.ndarray, *, numeric: bool) -> Self:
        known, table_of = embedding.take(rows), embedding.weighting.table_of
        sizes = _sizes(embedding, known) if embedding.sentences_lead and not numeric else np.ones(len(rows))
        spreaders: list[ClassSpreader | NumberSpreader] = [
            NumberSpreader.fit(points, table_of, answers)
            if numeric
            else ClassSpreader.fit(points, table_of, answers, sizes)
            for points in map(known.points, range(len(embedding.vectors)))
        ]
        scores = -np.array([spreader.loss for spreader in spreaders])
        return cls(spreaders[scores.argmax()], scores)

    @property
    def candidate(self) -> int:
        return int(self.scores.argmax())

    def informed_by(self, embedding: Embedding) -> Self:
        if not isinstance(self.spreader, ClassSpreader):
            return self
        collection = embedding.take(embedding.landmarks).points(self.candidate)
        return self._replace(spreader=self.spreader.informed_by(collection, embedding.share))

    def copying(self, clusters: Clusters, rows: np.ndarray, answers: np.ndarray, *, weighted: bool) -> Self:
        """The labelling in which a cluster that has answers takes its label from those alone."""
        vote = isinstance(self.spreader, ClassSpreader)
        return self._replace(copies=pool_answers(clusters, rows, answers, weighted=weighted, vote=vote))

    def guess(self, embedding: Embedding, clusters: Int[np.ndarray, " docs"]) -> Guess:
        """A block at a time, since a block has a chance for each class."""
        documents = embedding.points(self.candidate)
        runs = blocks(len(clusters), documents.vectors.shape[1] + self.spreader.process.coefficients.shape[1])
        return Guess.joined([self._guess(documents.take(run), clusters[run]) for run in runs])

    def _guess(self, documents: Points, clusters: Int[np.ndarray, " docs"]) -> Guess:
        guess = self.spreader.guess(documents)
        if self.copies is None:
            return guess
        answered, pooled = self.copies
        copied = np.isin(clusters, answered)
        guess.labels[copied] = pooled[np.searchsorted(answered, clusters[copied])]
        return self.spreader.guess(documents, guess.labels)


def _sizes(embedding: Embedding, known: Embedding) -> Float[np.ndarray, " answers"]:
    """How many documents each answer is the nearest to, with a mean of 1. A rare class stands for few."""
    vectors, answered = embedding.take(embedding.landmarks).points().vectors, known.points().vectors
    sizes = np.bincount(closest(vectors, answered), minlength=len(answered))
    return sizes / sizes.mean()


def _chances(scores: np.ndarray, calibration: np.ndarray, least_score: float) -> np.ndarray:
    log_power, log_unseen = calibration
    logits = np.exp(log_power) * np.log(np.maximum(scores, 0) + least_score)
    return special.softmax(np.column_stack([logits, np.full(len(scores), log_unseen)]), axis=1)
