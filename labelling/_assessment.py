"""How good a learner's labels are, by the answers to its audits."""

from functools import cached_property

import numpy as np
from scipy import sparse

from cotopic.clustered import Estimate, Representatives
from cotopic.corpus import indicator
from cotopic.labelling import _audit
from cotopic.labelling._learner import ActiveLearner
from cotopic.labelling._shares import class_shares
from cotopic.labelling._spreading import ClassSpreader, Guess

FOLDS = 5


class Assessment:
    """Each audited answer is compared with a label that was spread from the answers outside its fold.

    So an audit serves for later rounds too, and still improves the labels. `labels` and `confidence` are
    those of the last `spread`.
    """

    def __init__(
        self,
        learner: ActiveLearner,
        pooling: Representatives | None,
        labels: np.ndarray,
        confidence: np.ndarray,
    ) -> None:
        self._learner, self._pooling, self._labels, self._confidence = learner, pooling, labels, confidence
        answers = learner.answers
        self._unanswered = ~np.isin(np.arange(answers.n_docs), answers.given()[0])
        if not answers.numeric:  # No audit draws a blank document, whose label is right by chance.
            chance = 1 / len(set(answers.given()[1].tolist()))
            self._confidence = np.where(learner.embedding.blank & self._unanswered, chance, confidence)
        is_audited = answers.audited & answers.answered
        if answers.numeric:  # Only the classes' estimate can do without a sample of the latest documents.
            is_audited &= answers.waves >= learner.waves.max()
        self._audited, (self._rows, self._truth) = np.flatnonzero(is_audited), answers.given(is_audited)
        self._is_possible = 0 < len(self._audited) < answers.answered.sum()

    def estimate(self, level: float) -> Estimate | None:
        """None unless there are answers to an audit, and others."""
        if not self._is_possible:
            return None
        if (learner := self._learner).answers.numeric:
            errors = self._held_out.labels - self._truth
            return _audit.absolute_error(errors, int(self._unanswered.sum()), len(self._labels), level)
        is_later = learner.waves > learner.answers.waves[self._audited].max()
        drawable, later = (self._confidence[self._unanswered & each] for each in (~is_later, is_later))
        return self._calibration.accuracy(drawable, later, len(self._labels), level)

    def shares(self, level: float) -> dict[str, np.ndarray]:
        """A row for each class. Without an audit, all but its counts are NaN."""
        model, embedding, unanswered = self._learner.model, self._learner.embedding, self._unanswered
        assert model is not None and isinstance(model.spreader, ClassSpreader)
        n_classes = len(classes := model.spreader.classes)
        codes = np.searchsorted(classes, self._labels)
        answered, guessed = (
            np.bincount(codes[rows], minlength=n_classes) for rows in (~unanswered, unanswered)
        )
        expected = audited = np.full((n_classes, n_classes), np.nan)
        if self._is_possible:
            some = embedding.landmarks[unanswered[embedding.landmarks]]
            chances = model.spreader.chances(embedding.take(some).points(model.candidate))
            right = np.bincount(codes, self._calibration.chances(self._confidence) * unanswered, n_classes)
            expected = _confusions(chances, codes[some], right / np.maximum(guessed, 1))
            pairs = tuple(np.searchsorted(classes, each) for each in (self._held_out.labels, self._truth))
            worth = (
                self._weights * self._weights.sum() / (self._weights @ self._weights)
            )  # Kish's size in all
            audited = sparse.coo_array((worth, pairs), expected.shape).toarray()
        counts = {"class": classes, "documents": answered + guessed, "answers": answered}
        return counts | class_shares(answered, guessed, expected, audited, level)

    @cached_property
    def _held_out(self) -> Guess:
        learner, guesses = self._learner, []
        questions = np.arange(len(learner.answers.rows))
        n_folds = min(1 if learner.answers.numeric else FOLDS, len(self._rows))
        for fold in np.array_split(self._audited, n_folds):
            model = learner.learn(*learner.answers.given(~np.isin(questions, fold)), self._pooling)
            rows = learner.answers.rows[fold]
            guesses.append(model.guess(learner.embedding.take(rows), learner.clusters.labels[rows]))
        return Guess.joined(guesses)

    @cached_property
    def _weights(self) -> np.ndarray:
        """How many documents each stands for. Those of a late wave had fewer draws to be found by."""
        answers = self._learner.answers
        n_draws = np.sum(answers.waves[self._audited] >= self._learner.waves[self._rows, None], axis=1)
        return answers.weights[self._audited] / n_draws

    @cached_property
    def _calibration(self) -> _audit.Calibration:
        _, uses = np.unique(self._learner.answers.given()[1], return_counts=True)
        labels, confidence, _ = self._held_out
        lone = np.sum(uses == 1) / uses.sum()
        return _audit.Calibration.fit(confidence, labels == self._truth, self._weights, lone)


def _confusions(chances: np.ndarray, codes: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Guesses x true classes: each guess is `right` so often, and otherwise errs as its `chances` say."""
    members = indicator(codes, len(right)).T
    table = members @ chances
    wrong = members.sum(axis=1) - table.diagonal()
    table *= ((1 - right) / np.maximum(wrong, 1e-9))[:, None]
    np.fill_diagonal(table, right)
    return table
