"""Labelling a collection from a few answers, as a scikit-learn estimator."""

from dataclasses import KW_ONLY, dataclass
from numbers import Real
from typing import Any, Self

import numpy as np
from sklearn.exceptions import NotFittedError
from sklearn.utils import check_random_state
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from cotopic._inputs import Estimator, fit_input, new_input
from cotopic._mdc import MDC
from cotopic._parts import FittedClusterer, candidates, check_rule, topics_within
from cotopic.clustered import Estimate, Representatives
from cotopic.labelling import SCALES, ActiveLearner, mdc_ensemble
from cotopic.runtime import check_count, saved

_CHOICES = {"task": ("classification", "regression"), "spreading": ("smooth", "copy")}


@saved("ClusterLabeller")
@dataclass(eq=False, repr=False)
class ClusterLabeller(Estimator):
    """Pick the few documents that are worth asking about, and label all the others from the answers.

        labeller = ClusterLabeller(budget=80).fit(corpus)
        labels = labeller.spread(answers)  # answers[i] is about the row labeller.queries_[i]

    `ask` adds a round of questions where the labels are uncertain. `audit` adds random ones, from which
    `estimate` says how good the labels are. `X` is a matrix of counts, a `Corpus` or a list of texts.

    Args:
        budget: How many questions the first round has.
        task: "classification" or "regression".
        clusterer: As for `ClusteredPredictor`; by default, several quick runs of `MDC`.
            From a list, each `spread` takes the one that best predicts each answer from the others.
        representatives: A `cotopic.clustered.Representatives`, to ask about the documents that it picks from
            each cluster. By default, the first round asks about the centres of `budget` clusters.
        spreading: "smooth" lets every answer count for every document, by how alike they are. "copy" is the
            paper's way: the answers within a cluster are pooled, and all its documents get the result.
        random_state: The seed. On a CPU, equal seeds give equal results.

    Attributes:
        queries_: The row of every question so far, in the order of asking.
        answers_: The answer to each, or None.
        pending_: The rows that are neither answered nor skipped.
        clusters_: Each document's cluster.
        labels_: Each document's label, after `spread`. An answered document keeps its answer.
        confidence_: The chance that each label is right; 1 for an answer.
        classes_: The classes that the answers have named.
        tolerance_: For regression, how near a number must be to count as right.
        weights_: How much of the answers' variation each kind of similarity explains.
        vector_share_: How much the corpus's vectors count in where documents lie; words have the rest.
        clusterer_, scores_: The chosen clusterer, and each one's held-out log probability for an answer.
        vocabulary_: The word of each column, or None after a bare matrix.
    """

    budget: int = 50
    _: KW_ONLY
    task: str = "classification"
    clusterer: Any = None
    representatives: Representatives | None = None
    spreading: str = "smooth"
    random_state: Any = None

    _result = "_learner"

    def fit(self, X: Any, y: Any = None) -> Self:
        """Embed the collection and choose the first round. `y` is ignored, and earlier answers are lost."""
        for name, choices in _CHOICES.items():
            if (value := getattr(self, name)) not in choices:
                raise ValueError(f"{name} must be {choices[0]!r} or {choices[1]!r}, got {value!r}.")
        budget, rule = check_count(self.budget, "budget"), self.representatives
        check_rule(rule)
        for name in ("_learner", "labels_", "confidence_"):
            self.__dict__.pop(name, None)
        corpus = fit_input(self, X)
        if budget > len(corpus):
            raise ValueError(f"budget is {budget}, but X has only {len(corpus)} documents.")

        seed = int(check_random_state(self.random_state).randint(2**31 - 1))
        parts, named = candidates(self.clusterer, "clusterer"), self.vocabulary_ is not None
        first = MDC(random_state=seed) if parts[0] is None else parts[0]

        def clusterer(part: Any) -> Any:
            return lambda _, some: [FittedClusterer(part, some, named=named).memberships()]

        self._learner = ActiveLearner(
            seed,
            corpus,
            [mdc_ensemble if part is None else clusterer(part) for part in parts],
            budget,
            numeric=self.task == "regression",
            rule=rule,
            refit=lambda rows: topics_within(first, corpus[rows], named=named),
        )
        self.clusters_ = self._learner.clusters.labels
        return self

    def spread(self, answers: Any) -> np.ndarray:
        """Add some answers to the earlier ones, and label every document from them all.

        None or NaN skips a question, and never erases an earlier answer.

        Args:
            answers: A sequence with an entry for each row of `queries_`, or of `pending_`. Or a mapping
                from row to answer, which may also correct an answer, or give one that was not asked for. Or
                a function of a row, which is called once for each of `pending_`: if it raises, the answers
                so far are kept, and the next call goes on from there.
        """
        check_is_fitted(self)
        if callable(answers):
            for row in self.pending_.tolist():
                self._learner.answers.record({row: answers(row)})
        else:
            self._learner.answers.record(self._learner.answers.by_row(answers))
        self.labels_, self.confidence_, _ = self._learner.spread(self._pooling)
        return self.labels_.copy()

    def ask(self, n: int) -> np.ndarray:
        """Add `n` questions, or all that are left, where many labels are uncertain. Returns their rows."""
        check_is_fitted(self)
        return self._learner.ask(check_count(n, "n"))

    def audit(self, n: int) -> np.ndarray:
        """Add `n` random questions, or all that are left, for `estimate`. Returns their rows."""
        check_is_fitted(self)
        return self._learner.audit(check_count(n, "n"))

    def estimate(self, level: float = 0.95) -> Estimate:
        """The accuracy of `labels_`, or their mean absolute error, with an interval at `level`.

        The audits' answers are compared with labels that are spread without them. One audit therefore
        serves for later rounds too.
        """
        check_is_fitted(self)
        if not isinstance(level, Real) or not 0 < level < 1:
            raise ValueError(f"level must be between 0 and 1, got {level!r}.")
        if (found := self._learner.estimate(level, self._pooling)) is None:
            raise NotFittedError("estimate needs answers to an audit, and to other questions. See audit(n).")
        return found

    def predict(self, X: Any, *, return_confidence: bool = False) -> Any:
        """The labels of new documents; or their labels and confidences."""
        corpus = new_input(self, X)
        embedding = self._learner.embed(corpus)
        guess = self._model.guess(embedding, self._learner.clusters_of(embedding))
        return (guess.labels, guess.confidence) if return_confidence else guess.labels

    @available_if(lambda self: self.task == "classification" and self.spreading == "smooth")
    def predict_proba(self, X: Any) -> np.ndarray:
        """New documents x `classes_` probabilities, given that the class is one of those."""
        corpus = new_input(self, X)
        documents = self._learner.embed(corpus).points(self._model.candidate)
        chances = self._model.spreader.chances(documents)
        return chances / chances.sum(axis=1, keepdims=True)

    def novelty(self, X: Any) -> np.ndarray:
        """A score for each new document, higher if it is unlike those of the fit. It needs no answers.

        New documents that are alike share their evidence, so pass a whole batch at once.
        """
        corpus = new_input(self, X)
        return self._learner.novelty(corpus)

    @property
    def queries_(self) -> np.ndarray:
        return self._learner.answers.rows.copy()

    @property
    def answers_(self) -> np.ndarray:
        return self._learner.answers.values.copy()

    @property
    def pending_(self) -> np.ndarray:
        return self._learner.answers.rows[self._learner.answers.pending]

    @property
    def classes_(self) -> np.ndarray:
        return self._model.spreader.classes

    @property
    def tolerance_(self) -> float:
        return self._model.spreader.tolerance

    @property
    def weights_(self) -> dict[str, float]:
        names = [*SCALES, "words", *(f"view {name}" for name in self._learner.views)]
        names += ["vectors"] if self._learner.embedding.projection else []
        return dict(zip([*names, "noise"], self._model.spreader.process.weights.tolist(), strict=True))

    @property
    def vector_share_(self) -> float:
        return self._learner.embedding.share

    @property
    def clusterer_(self) -> Any:
        return candidates(self.clusterer, "clusterer")[self._model.candidate]

    @property
    def scores_(self) -> np.ndarray:
        return self._model.scores

    @property
    def _model(self) -> Any:
        if self._learner.model is None:
            raise NotFittedError("The labeller has no answers to predict from: call spread first.")
        return self._learner.model

    @property
    def _pooling(self) -> Representatives | None:
        return None if self.spreading == "smooth" else check_rule(self.representatives)
