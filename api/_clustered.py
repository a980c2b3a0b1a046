"""Clustered prediction as a scikit-learn estimator."""

from dataclasses import KW_ONLY, dataclass, field
from itertools import product
from typing import Any, Self

import numpy as np
from sklearn.base import MetaEstimatorMixin, clone, is_classifier
from sklearn.frozen import FrozenEstimator
from sklearn.metrics import accuracy_score, r2_score
from sklearn.model_selection import check_cv
from sklearn.utils import Tags, get_tags
from sklearn.utils.metaestimators import available_if

from cotopic._inputs import Estimator, fit_input, new_input
from cotopic._parts import FittedClusterer, candidates, check_rule, input_for
from cotopic._targets import labelled_score
from cotopic.clustered import Clusters, Representatives, predict_by_cluster
from cotopic.corpus import Corpus, labelled
from cotopic.runtime import saved


@saved("ClusteredPredictor")
@dataclass(eq=False, repr=False)
class ClusteredPredictor(MetaEstimatorMixin, Estimator):
    """Cluster the documents, predict for the most central one of each cluster, and copy that to the rest.

    This is Lubell-Doughtie's Algorithm 1. `fit` fits the predictor. `predict` fits a clone of the
    clusterer on the documents that it is given, so a document's prediction depends on its companions.
    Wrap either part in scikit-learn's `FrozenEstimator` to use one that is already fitted.

    Each of the first three arguments may be a list. `fit` then tries every combination on held-out
    documents, fitting each estimator once in each fold, and keeps the best; of equals, the earliest.

    Args:
        clusterer: Any clusterer, such as `MDC` or `KMeans`; or a transformer, such as `LDA`, whose
            largest output is taken as the cluster.
        predictor: Any regressor or classifier. It is asked about the representatives only.
        representatives: A `cotopic.clustered.Representatives`. By default, one for each cluster.
        cv: The number of shuffled folds for a choice, or a scikit-learn splitter.
        random_state: The seed of those folds.

    Attributes:
        predictor_: The fitted predictor.
        clusterer_, representatives_: The ones that `predict` uses.
        scores_: After a choice, the mean held-out `score`, as clusterers x predictors x representatives.
        vocabulary_: The word of each column, or None after a bare matrix.
    """

    clusterer: Any
    predictor: Any
    _: KW_ONLY
    representatives: Any = None
    cv: Any = 3
    random_state: Any = None

    _result = "predictor_"
    _choice: tuple[int, ...] = field(default=(0, 0, 0), init=False)

    def fit(self, X: Any, y: Any = None) -> Self:
        """Fit the predictor on the rows whose `y` is neither None nor NaN. A frozen one needs no `y`."""
        for name in ("predictor_", "scores_", "_choice"):
            self.__dict__.pop(name, None)
        corpus = fit_input(self, X)
        if len({is_classifier(predictor) for predictor in self._predictors}) > 1:
            raise ValueError("predictor mixes classifiers and regressors, whose scores cannot be compared.")
        if len(self._clusterers) * len(self._predictors) * len(self._rules) > 1:
            self.scores_ = self._cross_validate(corpus, *labelled(y, len(corpus)))
            self._choice = tuple(map(int, np.unravel_index(self.scores_.argmax(), self.scores_.shape)))
        predictor = self._predictors[self._choice[1]]
        if not isinstance(predictor, FrozenEstimator):
            rows, labels = labelled(y, len(corpus))
            predictor = self._fitted(predictor, corpus[rows], labels)
        self.predictor_ = predictor
        return self

    def cluster(self, X: Any) -> Clusters:
        """Return the clusters of `X` and their representatives. The estimator is left as it is."""
        return self._clustered(X, None)[1]

    def predict(self, X: Any, *, clusters: Clusters | None = None) -> np.ndarray:
        """Return the prediction for each document's cluster. `clusters` may be those of `cluster(X)`."""
        corpus, clusters = self._clustered(X, clusters)
        return self._predict(self.predictor_, corpus, clusters)

    @available_if(lambda self: all(hasattr(predictor, "predict_proba") for predictor in self._predictors))
    def predict_proba(self, X: Any, *, clusters: Clusters | None = None) -> np.ndarray:
        """Return the class probabilities for each document's cluster."""
        corpus, clusters = self._clustered(X, clusters)
        return self._copy(self.predictor_, "predict_proba", corpus, clusters)

    def score(self, X: Any, y: Any) -> float:
        """Return the accuracy of a classifier or the R² of a regressor, over the rows that have a label."""
        return self._score(y, self.predict(X))

    @property
    def classes_(self) -> np.ndarray:
        return self.predictor_.classes_

    @property
    def clusterer_(self) -> Any:
        return self._clusterers[self._choice[0]]

    @property
    def representatives_(self) -> Representatives:
        return self._rules[self._choice[2]]

    @property
    def _clusterers(self) -> list[Any]:
        return candidates(self.clusterer, "clusterer")

    @property
    def _predictors(self) -> list[Any]:
        return candidates(self.predictor, "predictor")

    @property
    def _rules(self) -> list[Representatives]:
        return list(map(check_rule, candidates(self.representatives, "representatives")))

    @property
    def _named(self) -> bool:
        return self.vocabulary_ is not None

    def _cross_validate(self, corpus: Corpus, rows: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """Return each combination's mean score. Unlabelled rows are clustered with each fold, as in use."""
        splitter = check_cv(self.cv, labels, classifier=is_classifier(self))
        if splitter is not self.cv and hasattr(splitter, "shuffle"):
            splitter.shuffle, splitter.random_state = True, self.random_state
        others, scores = np.setdiff1d(np.arange(len(corpus)), rows), []
        for train, test in splitter.split(rows, labels):
            held = corpus[np.append(rows[test], others)]
            predictors = [self._fitted(part, corpus[rows[train]], labels[train]) for part in self._predictors]
            for clusterer in self._clusterers:
                clustering = FittedClusterer(clusterer, held, named=self._named)
                for predictor, clusters in product(predictors, map(clustering.represent, self._rules)):
                    predicted = self._predict(predictor, held, clusters)
                    scores.append(self._score(labels[test], predicted[: len(test)]))
        shape = len(self._clusterers), len(self._predictors), len(self._rules)
        return np.reshape(scores, (-1, *shape)).mean(axis=0)

    def _fitted(self, predictor: Any, corpus: Corpus, labels: np.ndarray) -> Any:
        predictor = clone(predictor)
        predictor.fit(input_for(predictor, corpus, named=self._named), labels)
        return predictor

    def _clustered(self, X: Any, clusters: Clusters | None) -> tuple[Corpus, Clusters]:
        corpus = new_input(self, X)
        if clusters is not None and len(clusters.labels) != len(corpus):
            raise ValueError(f"clusters covers {len(clusters.labels)} documents, but X has {len(corpus)}.")
        rule = self.representatives_
        return corpus, clusters or FittedClusterer(self.clusterer_, corpus, named=self._named).represent(rule)

    def _predict(self, predictor: Any, corpus: Corpus, clusters: Clusters) -> np.ndarray:
        """Return the predictions. Several representatives pool their probabilities, or else they vote."""
        several = clusters.weights.nnz > len(clusters.representatives)
        if several and hasattr(predictor, "predict_proba"):
            return predictor.classes_[self._copy(predictor, "predict_proba", corpus, clusters).argmax(axis=1)]
        return self._copy(predictor, "predict", corpus, clusters)

    def _copy(self, predictor: Any, method: str, corpus: Corpus, clusters: Clusters) -> np.ndarray:
        def ask(rows: np.ndarray) -> np.ndarray:
            return getattr(predictor, method)(input_for(predictor, corpus[rows], named=self._named))

        return predict_by_cluster(clusters, ask, vote=method == "predict" and is_classifier(predictor))

    def _score(self, labels: np.ndarray, predicted: np.ndarray) -> float:
        return labelled_score(accuracy_score if is_classifier(self) else r2_score, labels, predicted)

    def __sklearn_tags__(self) -> Tags:
        tags, predictor = super().__sklearn_tags__(), get_tags(self._predictors[0])
        tags.estimator_type, tags.target_tags = predictor.estimator_type, predictor.target_tags
        tags.classifier_tags, tags.regressor_tags = predictor.classifier_tags, predictor.regressor_tags
        return tags
