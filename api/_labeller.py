"""Labelling a collection from a few answers, as a scikit-learn estimator."""

from typing import Any, Self

import numpy as np
from scipy import special
from sklearn.base import BaseEstimator
from sklearn.cluster import KMeans
from sklearn.decomposition import TruncatedSVD
from sklearn.exceptions import NotFittedError
from sklearn.preprocessing import normalize
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from cotopic._answers import Answers
from cotopic._inputs import check_count, fit_input, new_input
from cotopic.clustered import _audit, choose_representatives
from cotopic.clustered._audit import Estimate


class ClusterLabeller(BaseEstimator):
    """Pick the few documents that are worth asking about, and label all the others from the answers."""

    def __init__(self, budget: int = 50, *, task: str = "classification", random_state: Any = None) -> None:
        self.budget = budget
        self.task = task
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        if self.task not in ("classification", "regression"):
            raise ValueError(f"task must be 'classification' or 'regression', got {self.task!r}.")
        corpus, budget = fit_input(self, X), check_count(self.budget, "budget")
        if budget > len(corpus):
            raise ValueError(f"budget is {budget}, but X has only {len(corpus)} documents.")
        self._seed = int(check_random_state(self.random_state).randint(2**31 - 1))
        self._rarity = np.log((1 + len(corpus)) / (1 + (corpus.counts > 0).sum(axis=0))) + 1
        self._features = self._weighted(corpus)
        lsa = TruncatedSVD(min(100, *corpus.shape), random_state=self._seed).fit_transform(self._features)
        self.clusters_ = KMeans(budget, random_state=self._seed).fit_predict(normalize(lsa))
        self._answers = Answers(len(corpus), numeric=self.task == "regression")
        self._answers.pose(np.unique(choose_representatives(corpus, self.clusters_).representatives))
        self._answers.pose(self._answers.unasked[: budget - len(self.queries_)])
        return self

    @property
    def queries_(self) -> np.ndarray:
        return self._answers.rows

    @property
    def answers_(self) -> np.ndarray:
        return self._answers.values

    @property
    def pending_(self) -> np.ndarray:
        return self._answers.rows[self._answers.pending]

    def spread(self, answers: Any) -> np.ndarray:
        check_is_fitted(self)
        if callable(answers):
            for row in self.pending_.tolist():
                self._answers.record({row: answers(row)})
        else:
            self._answers.record(self._answers.by_row(answers))
        rows, values = self._answers.given()
        if len(rows) == 0:
            raise ValueError("answers has no answer: every question was skipped.")
        if self.task == "classification":
            self.classes_ = np.unique(values)
        self.labels_, self.confidence_ = self._predict(self._features, rows, values)
        self.labels_[rows], self.confidence_[rows] = values, 1
        return self.labels_

    def ask(self, n: int) -> np.ndarray:
        free = self._answers.unasked
        self._answers.pose(rows := free[np.argsort(self.confidence_[free])[: check_count(n, "n")]])
        return rows

    def audit(self, n: int) -> np.ndarray:
        rng = np.random.default_rng([self._seed, len(self.queries_)])
        rows = rng.permutation(self._answers.unasked)[: check_count(n, "n")]
        self._answers.pose(rows, audited=True)
        return rows

    def estimate(self, level: float = 0.95) -> Estimate:
        rows, values = self._answers.given(self._answers.audited)
        if len(rows) == 0:
            raise NotFittedError("No audit has been answered: call audit(n), and then spread its answers.")
        guesses = self._predict(self._features[rows], *self._answers.given(~self._answers.audited))[0]
        known = self._answers.answered[: self._answers.audited.argmax()].sum() / len(self.labels_)
        if self.task == "regression":
            return _audit.absolute_error(guesses - values, known, level)
        return _audit.accuracy(guesses == values, known, level)

    def predict(self, X: Any, *, return_confidence: bool = False) -> Any:
        result = self._predict(self._weighted(new_input(self, X)), *self._answers.given())
        return result if return_confidence else result[0]

    def _weighted(self, corpus: Any) -> Any:
        return normalize(corpus.counts.log1p().multiply(self._rarity).tocsr())

    def _predict(self, features: Any, rows: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        votes = special.softmax(30 * (features @ self._features[rows].T).toarray(), axis=1)
        if self.task == "regression":
            return votes @ values, votes.max(axis=1)
        classes = np.unique(values)
        shares = votes @ (values[:, None] == classes)
        return classes[shares.argmax(axis=1)], shares.max(axis=1)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_answers")
