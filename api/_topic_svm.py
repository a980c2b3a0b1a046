"""Topics and single words under a linear classifier, as a scikit-learn estimator."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import ClassifierMixin
from sklearn.metrics import accuracy_score

from cotopic import models
from cotopic._inputs import draw_seed, reusable
from cotopic._targets import Classes, label_set_score, labelled_score
from cotopic._topic_model import TopicModel
from cotopic.analysis import Contributions, idf, tf_idf, topic_sizes
from cotopic.corpus import (
    as_indicators,
    as_label_sets,
    checked_labels,
    classes_in,
    label_sets,
    labelled,
    unlabelled,
)
from cotopic.labelling import LinearClassifier
from cotopic.runtime import saved


@saved("TopicSVM")
@dataclass(eq=False, repr=False, kw_only=True)
class TopicSVM(ClassifierMixin, TopicModel):
    """LDA's topics and the words' tf-idf weights, under a linear support vector machine for each class.

    It is what `cotopic predict` fits to classes. A document whose label is None or NaN informs the topics
    only. The probabilities are calibrated by ten-fold cross-validation.

    Args:
        n_components: The number of topics.
        multilabel: Whether a document may have several labels. Labels are then lists, or written "a; b".
        doc_topic_prior, topic_word_prior, model, method, guide, optimizer, batch_size, max_epochs,
            max_sweeps, tol, init, verbose, random_state: As for `LDA`, whose attributes and methods this
            estimator shares.

    Attributes:
        classes_: The classes, in sorted order.
        held_out_: For each labelled document of the fit, the prediction that was made without its label.
        coef_: Classes x topics: the mean margins of the documents that are most about each topic.
        temperature_: What the margins are divided by, to give logits.
    """

    multilabel: bool = False

    def fit(self, X: Any, y: Any, *, checkpoint: Any = None) -> Self:
        """Fit the topics to all the documents, and the classifier to those that have a label."""
        corpus = self._start(X)
        if self.multilabel:
            y = checked_labels(label_sets(y), len(corpus))
            sets = y[rows := np.flatnonzero(~unlabelled(y))]
            if not len(classes := np.unique(classes_in(sets))):
                raise ValueError("y has no label: every entry is None, NaN or empty.")
        else:
            classes, (rows, given) = Classes.of(y, len(corpus)).classes, labelled(y, len(corpus))
            sets = given.reshape(-1, 1).tolist()
        self._fit(corpus, self._program(corpus, models.lda), None, checkpoint=checkpoint)
        rng = np.random.default_rng(draw_seed(self.random_state))
        self._idf = idf(corpus.counts)
        topics, words = self._features(corpus)
        self._linear, held_out = LinearClassifier.fit(
            rng, topics[rows], words[rows], as_indicators(sets, classes), multilabel=self.multilabel
        )
        self.classes_, self.temperature_ = classes, 1 / self._linear.calibration[0]
        self.held_out_, self.coef_ = self._decide(held_out), self._linear.margins_by_topic(topics, words).T
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return documents x classes probabilities. Unless `multilabel` is set, a row sums to 1."""
        features = self._features(X)
        return self._linear.probabilities(*features)

    def predict(self, X: Any) -> np.ndarray:
        """Return each document's class, or its list of labels."""
        return self._decide(self.predict_proba(X))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the accuracy, or with `multilabel` the micro-averaged F1, over the labelled rows."""
        if self.multilabel:
            return label_set_score(y, self.predict(X), sample_weight)
        return labelled_score(accuracy_score, y, self.predict(X), sample_weight)

    def contributions(self, X: Any) -> Contributions:
        """Return how far each document's topics and words moved the margin of its likeliest class."""
        topics, words = self._features(X)
        linear, sizes = self._linear, topic_sizes(self.components_, self.word_counts_)
        likeliest = linear.margins(topics, words).argmax(axis=1)
        return Contributions.of(topics, sizes / sizes.sum(), linear.topics, words, linear.words, likeliest)

    def _features(self, X: Any) -> tuple[np.ndarray, sparse.csr_array]:
        corpus, proportions = self._mixes(reusable(X), None)
        return proportions, tf_idf(corpus.counts, self._idf)

    def _decide(self, probabilities: np.ndarray) -> np.ndarray:
        if self.multilabel:
            return as_label_sets(probabilities > self._linear.threshold, self.classes_)
        return self.classes_[probabilities.argmax(axis=1)]
