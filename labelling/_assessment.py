"""How good a learner's labels are, by the answers to its audits."""

from functools import cached_property

import numpy as np
from scipy import sparse

from cotopic.clustered import Estimate, Representatives
from cotopic.corpus import as_indicators, indicator
from cotopic.labelling import _audit
from cotopic.labelling._evidence import Prediction
from cotopic.labelling._learner import ActiveLearner
from cotopic.labelling._shares import class_shares, label_shares

Table = dict[str, np.ndarray]


class Assessment:
    """Each audited answer is compared with a label that was predicted without it.

    So an audit serves for later rounds too, and still improves the labels. People skip the questions that
    are hard or fit no class, so an interval's ends take the skipped ones as all wrong and as all right.
    `labels` and `confidence` are those of the last `spread`.
    """

    def __init__(
        self,
        learner: ActiveLearner,
        pooling: Representatives | None,
        labels: np.ndarray,
        confidence: np.ndarray,
    ) -> None:
        assert learner.model is not None
        answers, (rows, given) = learner.answers, learner.answers.given()
        self._learner, self._model, self._pooling = learner, learner.model, pooling
        self._labels, self._confidence = labels, confidence
        self._unanswered = ~np.isin(np.arange(answers.n_docs), rows)
        is_audited = answers.audited
        if answers.kind == "number":  # Only the classes' estimate can do without a sample of the latest wave.
            is_audited = is_audited & (answers.waves >= learner.waves.max())
        else:  # No audit draws a blank document, whose label is right by chance.
            chance = 1 / max(len(self._classes), 1)
            self._confidence = np.where(learner.embedding.blank & self._unanswered, chance, confidence)
        skipped = np.flatnonzero(is_audited & answers.skipped)
        self._is_audited, self.skipped = is_audited[answers.answered], answers.rows[skipped]
        self._questions = np.append(np.flatnonzero(is_audited & answers.answered), skipped)
        self._truth = given[self._is_audited]

    def estimate(self, level: float) -> Estimate | None:
        """Return the accuracy of all the labels, or their mean error. Only classes need no audit for that."""
        if not len(self._truth):
            return self._unaudited(level) if self._learner.answers.kind == "class" else None
        worst, best = (self._bound(level, are_right=are_right) for are_right in (False, True))
        low, high = min(worst.low, best.low), max(worst.high, best.high)
        return Estimate((worst.value + best.value) / 2, low, high, len(self._truth))

    def shares(self, level: float) -> Table:
        """Return a row for each class. Without an audit, all but its counts are NaN."""
        has = self._indicators(self._labels)
        counts = {
            "class": self._classes,
            "documents": has.sum(axis=0),
            "answers": ~self._unanswered * 1 @ has,
        }
        if not len(self._truth):
            names = "share", "low", "high", "accuracy", "accuracy_low", "accuracy_high"
            return counts | {name: np.full(len(self._classes), np.nan) for name in names}
        worst, best = (self._shares(has, level, are_right=are_right) for are_right in (False, True))
        middle = self._shares(has, level, are_right=None) if len(self.skipped) else worst
        ends = {name: worst[name] for name in ("low", "accuracy_low")}
        ends |= {name: best[name] for name in ("high", "accuracy_high")}
        own = has[self.skipped].sum(axis=0)  # The skipped rows themselves may be of any class.
        ends["low"] = np.maximum(ends["low"] - own / has.shape[0], 0)
        ends["high"] = np.minimum(ends["high"] + (len(self.skipped) - own) / has.shape[0], 1)
        return counts | middle | ends

    def _unaudited(self, level: float) -> Estimate:
        answers, n_docs = self._learner.answers, len(self._labels)
        n_answers, n_skipped = int(answers.answered.sum()), int(answers.skipped.sum())
        n_known, skipped = max(n_answers, len(self._classes)), n_skipped / max(n_answers + n_skipped, 1)
        confidence = self._confidence[self._unanswered]
        return _audit.unaudited_accuracy(confidence, n_known, self._unseen, skipped, n_docs, level)

    def _bound(self, level: float, *, are_right: bool) -> Estimate:
        """Return the estimate if the labels of the skipped questions are all right, or all wrong."""
        learner, n_docs, others = self._learner, len(self._labels), self._unanswered.copy()
        others[self.skipped] = False  # The sample speaks for these. The skipped rows speak for themselves.
        if learner.answers.kind == "number":
            given, guesses = learner.answers.given()[1], self._labels[self.skipped]
            worst = np.maximum(given.max() - guesses, guesses - given.min()) * (not are_right)
            errors = np.append(self._held_out.labels - self._truth, worst)
            found, own = _audit.absolute_error(errors, int(others.sum()), n_docs, level), worst.sum()
        else:
            is_later = learner.waves > learner.answers.waves[self._questions].max()
            drawable, later = (self._confidence[others & each] for each in (~is_later, is_later))
            found = self._curves[are_right].accuracy(drawable, later, n_docs, level)
            own = 0 if are_right else -len(self.skipped)
        value, low, high = (float(end + own / n_docs) for end in found[:3])
        return Estimate(value, low, high, found.n)

    def _shares(self, has: sparse.csr_array, level: float, *, are_right: bool | None) -> Table:
        """Return the shares if each skipped question is of every class, or of none. None leaves them out."""
        unanswered, (predicted, probabilities) = self._unanswered, self._sample
        answered, guessed = ~unanswered * 1 @ has, unanswered * 1 @ has
        guesses = self._indicators(np.append(self._held_out.labels, self._labels[self.skipped])).toarray()
        unknown = np.full((len(self.skipped), len(self._classes)), float(bool(are_right)))
        truth = np.vstack([self._indicators(self._truth).toarray(), unknown])
        worth = self._weights * self._weights.sum() / (self._weights @ self._weights)  # Kish's size in all
        worth[len(self._truth) :] *= are_right is not None
        if self._learner.answers.kind == "labels":
            model, audit = (predicted, probabilities), (guesses, truth, worth)
            return label_shares(
                answered, guessed, int(unanswered.sum()), len(unanswered), model, audit, level
            )
        curves = self._curves.values() if are_right is None else [self._curves[are_right]]
        right = np.mean([curve.probabilities(self._confidence) for curve in curves], axis=0) * unanswered
        expected = _confusions(predicted, probabilities, right @ has / np.maximum(guessed, 1))
        return class_shares(answered, guessed, expected, (guesses, truth, worth), level)

    @cached_property
    def _sample(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the predicted labels of the unanswered landmarks as indicators, and their probabilities."""
        landmarks = self._learner.embedding.landmarks
        outputs = self._model.outputs(self._learner.embedding.take(landmarks))[:, : len(self._classes)]
        kept = self._unanswered[landmarks]
        return self._indicators(self._labels[landmarks[kept]]).toarray().astype(np.float32), outputs[kept]

    @property
    def _classes(self) -> np.ndarray:
        return self._model.predictor.classes  # type: ignore[union-attr]

    @property
    def _unseen(self) -> float:
        return getattr(self._model.predictor, "unseen", 0.0)

    def _indicators(self, labels: np.ndarray) -> sparse.csr_array:
        if self._learner.answers.kind == "labels":
            return sparse.csr_array(as_indicators(labels, self._classes), dtype=int)
        return indicator(np.searchsorted(self._classes, labels), len(self._classes)).astype(int)

    @cached_property
    def _held_out(self) -> Prediction:
        learner, weighted = self._learner, bool(self._pooling and self._pooling.weighted)
        predictions = self._model.held_out(learner.clusters, *learner.answers.given(), weighted=weighted)
        return Prediction(*(part[self._is_audited] for part in predictions))

    @cached_property
    def _weights(self) -> np.ndarray:
        """Return how many documents each question stands for. A late wave had fewer draws to be found by."""
        answers, waves = self._learner.answers, self._learner.waves
        n_draws = np.sum(answers.waves[self._questions] >= waves[answers.rows[self._questions], None], axis=1)
        return answers.weights[self._questions] / n_draws

    @cached_property
    def _curves(self) -> dict[bool, _audit.Reliability]:
        """Return the reliability of the confidence, by whether the skipped questions are taken as right."""
        confidence = np.append(self._held_out.confidence, self._confidence[self.skipped])
        right, skipped = self._held_out.labels == self._truth, len(self.skipped) / len(self._questions)
        uncalibrated = self._unseen + skipped

        def fit(are_right: bool) -> _audit.Reliability:
            outcomes = np.append(right, np.full(len(self.skipped), are_right))
            return _audit.Reliability.fit(confidence, outcomes, self._weights, uncalibrated)

        return {False: (worst := fit(False)), True: fit(True) if len(self.skipped) else worst}


def _confusions(predicted: np.ndarray, probabilities: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Return labels x true classes. A label is `right` so often, and otherwise errs as the model expects."""
    table = predicted.T @ probabilities
    table *= ((1 - right) / np.maximum(predicted.sum(axis=0) - table.diagonal(), 1e-3))[:, None]
    np.fill_diagonal(table, right)
    return table
