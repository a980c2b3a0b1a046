"""From the answers to a label and a confidence for any document: for classes, lists of labels, and numbers.

Each model regresses the answers on the documents, and is then calibrated on answers that it was not shown.
It keeps those `held_out` predictions, against which an audit is scored.
"""

from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Bool, Float, Int
from scipy import sparse, special

from cotopic.labelling import _calibration
from cotopic.labelling._calibration import Scores, Sigmoid, Softmax
from cotopic.labelling._codebook import Codebook
from cotopic.labelling._label_sets import as_indicators, as_label_sets, classes_in, is_none
from cotopic.labelling._process import Gaussian, Process, kernel_weights
from cotopic.labelling._prototypes import Prototypes, Similarity
from cotopic.runtime import Points, saved

FOLDS = 5
ITERATIONS = 3  # of self-training. The answers hold the prototypes in place, so more change nothing.
SIMILARITY = Similarity(weight=1.0, embedding_share=0.12)  # The regression has most of the embedding's part.
NAME_NOISE = 0.1  # the variance that a name has beyond an answer's, if the names are right half of the time
TOLERANCE = 0.5  # in standard deviations of the answers: a definition of "right" for numbers

Spreading = Callable[[Points, np.ndarray, np.ndarray], np.ndarray]


class Prediction(NamedTuple):
    """Labels; the probability that each is right; how much an answer nearby would help; and the probability
    that the document fits no class."""

    labels: np.ndarray
    confidence: Float[np.ndarray, " docs"]
    uncertainty: Float[np.ndarray, " docs"]
    misfit: Float[np.ndarray, " docs"]


class Evidence(NamedTuple):
    """All that a model learns from.

    Attributes:
        collection: The answered documents in the order of `answers`, and then a sample of the others.
        table_of: Which table each feature comes from: the words, or a view.
        is_random: Whether each answer is to an audit.
        spreading: The user's regression, or None for the Gaussian process.
    """

    collection: Points
    answers: np.ndarray
    table_of: Int[np.ndarray, " features"]
    vector_share: float
    is_random: Bool[np.ndarray, " answers"]
    codebook: Codebook | None
    spreading: Spreading | None

    @property
    def known(self) -> Points:
        return self.collection.take(slice(len(self.answers)))

    @property
    def classes(self) -> np.ndarray:
        named = [] if self.codebook is None else self.codebook.classes.tolist()
        return np.unique([*named, *classes_in(self.answers.tolist())])

    def regression(
        self,
        targets: np.ndarray,
        names: Points | None = None,
        trust: np.ndarray | None = None,
        n_labels: int = 1,
    ) -> "Process | OwnRegression":
        """Return the regression of the `targets`. There is a name for each of their columns, with its `trust`.

        A name counts as one more answered document, whose noise grows as the trust in it falls.
        """
        if self.spreading is not None:
            return OwnRegression.fit(self.spreading, self.collection, targets)
        known, noise = self.known, np.zeros(len(targets))
        weights = kernel_weights(known, self.table_of, targets, n_labels)
        if names is not None and trust is not None:
            named = np.flatnonzero(trust)
            known, targets = (
                known.followed_by(names.take(named)),
                np.vstack([targets, np.eye(len(trust))[named]]),
            )
            noise = np.append(noise, NAME_NOISE * (1 - trust[named]) / trust[named])
        return Process.fit(known, self.table_of, weights, targets, noise)


@saved("OwnRegression")
class OwnRegression(NamedTuple):
    """A user's function in the place of a `Process`. New documents are appended to the collection for it."""

    spreading: Spreading
    collection: Points
    targets: Float[np.ndarray, "answers outputs"]
    held_out: Gaussian

    @classmethod
    def fit(cls, spreading: Spreading, collection: Points, targets: np.ndarray) -> Self:
        rows, mean = np.arange(len(targets)), np.zeros(targets.shape)
        for fold in folds(len(targets)) if len(targets) > 1 else ():
            others = np.delete(rows, fold)
            mean[fold] = _checked_call(spreading, collection, others, targets[others])[fold]
        variance = np.full(len(targets), np.mean((targets - mean) ** 2) or 1.0)
        return cls(spreading, collection, targets, Gaussian(mean, variance))

    def mean(self, documents: Points) -> Float[np.ndarray, "docs outputs"]:
        both, rows = self.collection.followed_by(documents), np.arange(len(self.targets))
        return _checked_call(self.spreading, both, rows, self.targets)[len(self.collection.vectors) :]

    def predict(self, documents: Points) -> Gaussian:
        return Gaussian(mean := self.mean(documents), np.full(len(mean), self.held_out.variance[0]))


@saved("ClassModel")
class ClassModel(NamedTuple):
    """A softmax over the classes and the background, which is whatever lies far from every class.

    If "none" is a class, it is the background. Otherwise the background is a last, unnamed column.

    Attributes:
        prototypes: None under a user's regression, whose outputs are taken for probabilities.
        unseen: The Good-Turing estimate of how often an answer names a new class.
        coverage: The probability that the known classes are about all there are. Well-spread questions start
            to repeat classes only then, so it is a half while every answer has named another class.
        loss: The mean negative log probability of a held-out answer.
    """

    classes: np.ndarray
    process: Process | OwnRegression
    prototypes: Prototypes | None
    calibration: Softmax
    unseen: float
    coverage: float
    held_out: Scores
    loss: float

    @classmethod
    def fit(cls, evidence: Evidence) -> Self:
        classes, codebook = evidence.classes, evidence.codebook
        background, codes = _background(classes), np.searchsorted(classes, evidence.answers)
        columns = np.arange(max(len(classes), background + 1))
        trust, names, centroids = np.zeros(len(columns)), None, None
        if codebook is not None:
            places = columns[:, None] == np.searchsorted(classes, codebook.classes)
            trust = places @ codebook.trust(evidence.known, evidence.answers)
            names = codebook.names.combined(places * trust[:, None])
            centroids = codebook.prototypes.centroids.take(slice(-1)).combined(places)
        targets = (codes[:, None] == columns).astype(float)
        process = evidence.regression(targets, centroids if len(codes) else None, trust)
        prototypes: Prototypes | None
        if codebook is not None and centroids is not None and not len(codes):
            offsets = np.where(
                columns == background,
                codebook.prototypes.offsets[-1],
                places @ codebook.prototypes.offsets[:-1],
            )
            prototypes, scores = (
                Prototypes(centroids, codebook.prototypes.kernel, offsets),
                (targets, targets),
            )
        elif isinstance(process, Process):
            prototypes, scores = _cross_fitted(evidence, process, codes, names, trust, background)
        else:
            prototypes, scores = None, _as_scores(process.held_out.mean)

        counts, centre = (
            np.bincount(codes, minlength=len(columns)),
            _calibration.usual_inverse_temperature(len(columns)),
        )
        if prototypes is not None:
            some = evidence.collection.take(slice(len(codes) // 2, None, 4))
            typical = (process.mean(some) + prototypes.scores(some))[:, columns != background]
            centre = _prior_centre(
                typical, codebook, trust.sum() / (len(trust) + len(codes)) if len(codes) else 1
            )
        # Nothing could have predicted an answer whose class was held out with it.
        is_fair = (trust[codes] > 0) | (codes == background) | _has_classmate_in_another_fold(codes)
        weights = _calibration.answer_weights(evidence.is_random) * is_fair
        is_answered_none = (columns == background) & (counts > 0)
        calibration = Softmax.fit(scores, codes, weights, is_answered_none, centre)
        held_out = calibration(scores)
        loss = -np.log(held_out[np.arange(len(codes)), codes][is_fair] + 1e-12).sum() / max(is_fair.sum(), 1)
        unseen = np.sum((counts == 1) & (trust == 0) & (columns != background)) / max(len(codes), 1)
        n_repeats = len(codes) + np.count_nonzero(trust) - np.count_nonzero(counts * (trust == 0))
        coverage = 1 - 0.5 / (1 + n_repeats) ** 2
        return cls(classes, process, prototypes, calibration, float(unseen), coverage, held_out, float(loss))

    def outputs(self, documents: Points) -> Scores:
        """Return the probabilities of the classes, and then of the background if that is not among them."""
        mean = self.process.mean(documents)
        return self.calibration(
            _as_scores(mean) if self.prototypes is None else (mean, self.prototypes.scores(documents))
        )

    def decide(self, outputs: Scores, labels: np.ndarray | None = None) -> Prediction:
        """Return the likeliest classes; or, with `labels`, the confidence in those."""
        named = outputs[:, : len(self.classes)]
        codes = named.argmax(axis=1) if labels is None else np.searchsorted(self.classes, labels)
        confidence = self.coverage * named[np.arange(len(codes)), codes]
        return Prediction(
            self.classes[codes], confidence, 1 - confidence, outputs[:, _background(self.classes)]
        )


@saved("LabelSetModel")
class LabelSetModel(NamedTuple):
    """A probability for each label by itself.

    Attributes:
        word_value: A word may bring its label whatever else the document says. So beside its tf-idf weight,
            which other words dilute, it has this value in a further table.
        threshold: The probability above which a document gets a label.
    """

    classes: np.ndarray
    word_value: float
    process: Process | OwnRegression
    calibration: Sigmoid
    threshold: float
    held_out: Scores
    loss: float

    @classmethod
    def fit(cls, evidence: Evidence) -> Self:
        classes, codebook, n_answers = evidence.classes, evidence.codebook, len(evidence.answers)
        truth, names, trust = as_indicators(evidence.answers, classes), None, None
        value = (evidence.collection.features.shape[0] / max(evidence.collection.features.nnz, 1)) ** 0.5
        if codebook is not None:
            places = classes[:, None] == codebook.classes
            names = _with_presence(codebook.names.combined(places), value)
            trust = places @ codebook.trust(evidence.known, truth[:0])
        tables = np.append(evidence.table_of, np.full_like(evidence.table_of, evidence.table_of.max() + 1))
        evidence = evidence._replace(collection=_with_presence(evidence.collection, value), table_of=tables)
        process = evidence.regression(truth.astype(float), names, trust, n_labels=len(classes))
        scores, prior = process.mean(evidence.collection), Sigmoid(_calibration.SLOPE, _calibration.THRESHOLD)
        if not n_answers:  # The names do not say how many labels a document has. It gets one on average.
            middle = float(np.quantile(scores, 1 - 1 / max(len(classes), 2)))
            prior = Sigmoid(prior.slope * prior.threshold / max(middle, 0.1), middle)
        calibration = Sigmoid.fit(process.held_out.mean[:n_answers], truth, prior)
        probabilities, held_out = calibration(scores), calibration(process.held_out.mean[:n_answers])
        threshold = _calibration.count_preserving_threshold(probabilities)
        loss = -np.log(np.where(truth, held_out, 1 - held_out) + 1e-12).sum() / max(n_answers, 1)
        return cls(classes, value, process, calibration, threshold, held_out, float(loss))

    def outputs(self, documents: Points) -> Scores:
        return self.calibration(self.process.mean(_with_presence(documents, self.word_value)))

    def decide(self, outputs: Scores, labels: None = None) -> Prediction:
        """Return each document's list. The confidence is the probability that all of it is right."""
        chosen = outputs > self.threshold
        confidence, misfit = np.where(chosen, outputs, 1 - outputs).prod(axis=1), (1 - outputs).prod(axis=1)
        return Prediction(as_label_sets(chosen, self.classes), confidence, 1 - confidence, misfit)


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
        return Prediction(labels, high - low, variance, np.zeros(len(labels)))


def folds(n_answers: int) -> list[np.ndarray]:
    """Return the places of the answers that are held out together. Each fold has some from every round."""
    return [np.arange(start, n_answers, FOLDS) for start in range(min(FOLDS, n_answers))]


def _cross_fitted(
    evidence: Evidence,
    process: Process,
    codes: np.ndarray,
    names: Points | None,
    trust: np.ndarray,
    background: int,
) -> tuple[Prototypes, tuple[Scores, Scores]]:
    """Return the prototypes, and each answer's two scores from a model that was trained without its fold."""
    collection, (n_answers, n_columns) = evidence.collection, (len(codes), len(trust))
    left_out = [np.zeros(0, int), *folds(n_answers)]
    fits, held_out = [], np.zeros((2, n_answers, n_columns))
    for fold, mean in zip(left_out, process.means_without(collection, left_out), strict=True):
        answers = np.pad(codes, (0, len(mean) - n_answers), constant_values=-1)
        answers[fold] = -1
        start = mean * (np.arange(n_columns) != background)
        fits.append(
            Prototypes.fit(
                collection,
                evidence.vector_share,
                SIMILARITY,
                start,
                evidence=mean,
                prior=np.maximum(trust, np.isin(np.arange(n_columns), answers)),
                answers=answers,
                names=names,
                background=background,
                n_iterations=ITERATIONS,
            )
        )
        held_out[:, fold] = mean[fold], fits[-1].scores(collection.take(fold))
    return fits[0], (held_out[0], held_out[1])


def _prior_centre(scores: Scores, codebook: Codebook | None, say: float) -> float:
    """Return the inverse temperature that is expected of these scores before any answer is held out.

    With a codebook, it moves by `say` toward that at which the confidence is the names' accuracy.
    """
    usual = _calibration.usual_inverse_temperature(
        scores.shape[1] + 1, float(scores.max(axis=1, initial=0).mean())
    )
    if codebook is None:
        return usual
    return usual ** (1 - say) * _calibration.inverse_temperature_for(scores, codebook.accuracy) ** say


def _has_classmate_in_another_fold(codes: np.ndarray) -> Bool[np.ndarray, " answers"]:
    cells = codes * FOLDS + np.arange(len(codes)) % FOLDS
    return np.bincount(codes)[codes] > np.bincount(cells)[cells]


def _with_presence(documents: Points, value: float) -> Points:
    presence = (documents.features > 0) * np.float32(value)
    return documents._replace(features=sparse.hstack([documents.features, presence], format="csr"))


def _background(classes: np.ndarray) -> int:
    return next((place for place, name in enumerate(classes.tolist()) if is_none(name)), len(classes))


def _as_scores(probabilities: np.ndarray) -> tuple[Scores, Scores]:
    """Return the scores that the calibration's prior turns back into these probabilities."""
    scores = np.log(probabilities.clip(1e-3)) / _calibration.usual_inverse_temperature(probabilities.shape[1])
    return scores, np.zeros_like(scores)


def _checked_call(
    spreading: Spreading, documents: Points, rows: np.ndarray, targets: np.ndarray
) -> np.ndarray:
    outputs, shape = (
        np.asarray(spreading(documents, rows, targets), float),
        (len(documents.vectors), targets.shape[1]),
    )
    if outputs.shape != shape or not np.isfinite(outputs).all():
        raise ValueError(f"spreading must return finite numbers of shape {shape}, got shape {outputs.shape}.")
    return outputs
