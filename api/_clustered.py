"""Clustered prediction as a scikit-learn estimator."""

from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, MetaEstimatorMixin, clone, is_classifier, is_clusterer
from sklearn.frozen import FrozenEstimator
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils import Tags, get_tags
from sklearn.utils.metaestimators import available_if

from cotopic._inputs import fit_input, new_input, unlabelled
from cotopic.clustered import Clusters, choose_representatives, predict_by_cluster
from cotopic.corpus import Corpus
from cotopic.corpus._corpus import as_labels


class ClusteredPredictor(MetaEstimatorMixin, BaseEstimator):
    """Cluster the documents, predict for the most central one of each cluster, and copy that to the rest.

    This is Lubell-Doughtie's Algorithm 1. `fit` fits the predictor. `predict` fits a clone of the
    clusterer on the documents that it is given, so a document's prediction depends on its companions.
    Wrap either part in scikit-learn's `FrozenEstimator` to use one that is already fitted.

    Args:
        clusterer: Any clusterer, such as `MDC` or `KMeans`; or a transformer, such as `LDA`, whose
            largest output is taken as the cluster.
        predictor: Any regressor or classifier. It is asked about the representatives only.

    Attributes:
        predictor_: The fitted predictor.
        vocabulary_: The word of each column, or None after a bare matrix.
    """

    vocabulary_: np.ndarray | None

    def __init__(self, clusterer: Any, predictor: Any) -> None:
        self.clusterer = clusterer
        self.predictor = predictor

    def fit(self, X: Any, y: Any = None) -> Self:
        """Fit the predictor on the rows whose `y` is neither None nor NaN. A frozen one needs no `y`."""
        corpus = fit_input(self, X)
        predictor = clone(self.predictor)
        if not isinstance(predictor, FrozenEstimator):
            rows, labels = _labelled(y, len(corpus))
            predictor.fit(self._input(predictor, corpus[rows]), labels)
        self.predictor_ = predictor
        return self

    def cluster(self, X: Any) -> Clusters:
        """The clusters of `X` and their representatives. The estimator is left as it is."""
        return self._cluster(new_input(self, X))

    def predict(self, X: Any, *, clusters: Clusters | None = None) -> np.ndarray:
        """Each document's representative's prediction. Pass `clusters` to reuse those of `cluster(X)`."""
        return self._spread("predict", X, clusters)

    @available_if(lambda self: hasattr(self.predictor, "predict_proba"))
    def predict_proba(self, X: Any, *, clusters: Clusters | None = None) -> np.ndarray:
        """Each document's representative's class probabilities."""
        return self._spread("predict_proba", X, clusters)

    def score(self, X: Any, y: Any) -> float:
        """Accuracy for a classifier and R² for a regressor, over the rows that have a label."""
        predicted = self.predict(X)
        rows, labels = _labelled(y, len(predicted))
        return float((accuracy_score if is_classifier(self) else r2_score)(labels, predicted[rows]))

    @property
    def classes_(self) -> np.ndarray:
        return self.predictor_.classes_

    def _cluster(self, corpus: Corpus) -> Clusters:
        clusterer = clone(self.clusterer)
        return choose_representatives(corpus, _assignments(clusterer, self._input(clusterer, corpus)))

    def _spread(self, method: str, X: Any, clusters: Clusters | None) -> np.ndarray:
        corpus = new_input(self, X)
        if clusters is None:
            clusters = self._cluster(corpus)
        elif len(clusters.labels) != len(corpus):
            raise ValueError(f"clusters covers {len(clusters.labels)} documents, but X has {len(corpus)}.")
        predict = getattr(self.predictor_, method)
        return predict_by_cluster(clusters, lambda rows: predict(self._input(self.predictor_, corpus[rows])))

    def _input(self, part: Any, corpus: Corpus) -> Any:
        """Our own estimators get the corpus, with its vocabulary and views; all others get its counts."""
        part = part.estimator if isinstance(part, FrozenEstimator) else part
        ours = any(base.__module__.startswith("cotopic.") for base in type(part).__mro__)
        return corpus if ours and self.vocabulary_ is not None else corpus.counts

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "predictor_")

    def __sklearn_tags__(self) -> Tags:
        tags, predictor = super().__sklearn_tags__(), get_tags(self.predictor)
        tags.estimator_type, tags.target_tags = predictor.estimator_type, predictor.target_tags
        tags.classifier_tags, tags.regressor_tags = predictor.classifier_tags, predictor.regressor_tags
        tags.input_tags.sparse = tags.input_tags.positive_only = True
        return tags


def _labelled(y: Any, n_docs: int) -> tuple[np.ndarray, np.ndarray]:
    """The rows that have a label, and their labels in the dtype that they would have had by themselves."""
    if y is None:
        raise ValueError("ClusteredPredictor requires y to be passed, but the target y is None.")
    y = as_labels(y)
    if y.shape[:1] != (n_docs,):
        raise ValueError(f"y needs one entry for each of {n_docs} documents, but has shape {y.shape}.")
    rows = np.flatnonzero(~unlabelled(y).reshape(n_docs, -1).any(axis=1))
    if len(rows) == 0:
        raise ValueError("y has no label: every entry is None or NaN.")
    return rows, np.array(y[rows].tolist()) if y.dtype == object else y[rows]


def _assignments(clusterer: Any, X: Any) -> np.ndarray:
    """Each document's cluster, or its weight on each topic."""
    if hasattr(clusterer, "fit_predict"):
        return clusterer.fit_predict(X)
    # k-means is a transformer too, but its outputs are distances.
    if hasattr(clusterer, "transform") and not is_clusterer(clusterer):
        weights = clusterer.fit(X, None).transform(X)
        return weights.toarray() if sparse.issparse(weights) else weights
    if hasattr(clusterer, "predict"):
        return clusterer.fit(X, None).predict(X)
    if not isinstance(clusterer, FrozenEstimator) and hasattr(clusterer.fit(X, None), "labels_"):
        return clusterer.labels_
    raise TypeError(f"clusterer cannot assign new documents: {clusterer!r} has no predict and no transform.")
