"""Supervised LDA as scikit-learn estimators."""

from collections.abc import Callable
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils import Tags

from cotopic import inference, models
from cotopic._inputs import as_key, new_input
from cotopic._intervals import Intervals
from cotopic._targets import Classes, Numbers
from cotopic._topic_model import Columns, TopicModel
from cotopic.corpus import Corpus, labelled
from cotopic.inference import TOL
from cotopic.runtime import saved

_WEIGHT = inference.PredictionWeighted.weight


class _Supervised(TopicModel):
    algorithm: str
    response_weight: float
    _targets: Any

    def intervals(self, X: Any, y: Any, *, level: float = 0.9, columns: Columns = None) -> Intervals:
        """Intervals for the weights and for predictions, from an unweighted refit on `X` and `y`.

        Pass documents that were held out of the fit, or that were in it without their responses. The topics
        have adapted to the responses that they were fitted on, which would make every interval too narrow.
        """
        if not 0 < level < 1:
            raise ValueError(f"level must be between 0 and 1, got {level!r}.")
        corpus = new_input(self, X)
        responses = self._targets.encode(y, len(corpus))
        data = {**(columns or {}), **responses, "counts": corpus}
        return Intervals(
            self, inference.refit(as_key(self.random_state), self.posterior_, data, responses), level
        )

    def _fit_responses(
        self, corpus: Corpus, y: Any, columns: Columns, where: dict[str, Any], **offered: Any
    ) -> None:
        responses = self._targets.encode(y, len(corpus))
        program = self._program(corpus, models.slda, **offered)
        self._fit(corpus, program, {**(columns or {}), **responses}, self._objective(), **where)

    def _objective(self) -> inference.PredictionWeighted | None:
        if self.algorithm not in ("predictive", "textbook"):
            raise ValueError(f"algorithm must be 'predictive' or 'textbook', got {self.algorithm!r}.")
        if self.algorithm == "textbook":
            return None
        return inference.PredictionWeighted(self._targets.sites, self.response_weight)

    def _weights(self) -> list[np.ndarray]:
        try:
            return [self.posterior_.means[f"{site}/weights"] for site in self._targets.sites]
        except KeyError as error:
            raise AttributeError(f"The program has no site named {error}: see posterior_.means.") from None


@saved("SLDARegressor")
class SLDARegressor(RegressorMixin, _Supervised):
    """Topics that predict a number, or several.

    `y` has an entry, or a row, for each document. A document whose response is None or NaN informs the
    topics only. A constant response gives a constant prediction.

    Args:
        n_components: The number of topics.
        algorithm: "predictive" trains the topics for what they predict from the words alone. "textbook" is
            Blei and McAuliffe's, in which a response counts as much as one word.
        response_weight: For "predictive", what a response counts for, as a fraction of the mean document.
        family: "gaussian", "bernoulli", "poisson" or a `cotopic.models.Family`; or a list with one for each
            column of `y`. Gaussian responses are standardised, so their scale changes nothing.
        model: A program `model(batch, n_topics)` that observes the column "response" at a site of that name
            ("response_0" and so on for several). If it takes `responses`, it is given the families.
        doc_topic_prior, topic_word_prior, guide, optimizer, batch_size, max_epochs, tol, verbose,
            random_state: As for `LDA`, whose attributes and methods this estimator shares.

    Attributes:
        coef_: The linear predictor of a document that is wholly about each topic, in the units of `y` if it
            is Gaussian. Responses x topics if `y` has columns.
    """

    def __init__(
        self,
        n_components: int = 10,
        *,
        algorithm: str = "predictive",
        response_weight: float = _WEIGHT,
        family: Any = "gaussian",
        doc_topic_prior: Any = None,
        topic_word_prior: Any = None,
        model: Callable[..., Any] | None = None,
        guide: Any = "collapsed",
        optimizer: Any = None,
        batch_size: int | None = None,
        max_epochs: int | None = None,
        tol: float | None = TOL,
        verbose: bool = False,
        random_state: Any = None,
    ) -> None:
        self.n_components = n_components
        self.algorithm = algorithm
        self.response_weight = response_weight
        self.family = family
        self.doc_topic_prior = doc_topic_prior
        self.topic_word_prior = topic_word_prior
        self.model = model
        self.guide = guide
        self.optimizer = optimizer
        self.batch_size = batch_size
        self.max_epochs = max_epochs
        self.tol = tol
        self.verbose = verbose
        self.random_state = random_state

    def fit(
        self, X: Any, y: Any, *, columns: Columns = None, checkpoint: Any = None, mesh: Any = None
    ) -> Self:
        corpus = self._start(X)
        self._targets = Numbers.of(y, len(corpus), self.family)
        self._fit_responses(
            corpus, y, columns, {"checkpoint": checkpoint, "mesh": mesh}, responses=self._targets.responses
        )
        return self

    def predict(self, X: Any, *, columns: Columns = None) -> np.ndarray:
        """The expected response of each document."""
        sites = self._infer(X, columns)
        return self._targets.decode(sites)

    def score(self, X: Any, y: Any, sample_weight: Any = None, *, columns: Columns = None) -> float:
        """R² over the rows that have their responses."""
        return _score(r2_score, y, self.predict(X, columns=columns), sample_weight)

    @property
    def coef_(self) -> np.ndarray:
        return self._targets.decode(dict(zip(self._targets.sites, self._weights(), strict=True))).T

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        tags.regressor_tags.poor_score = True  # on scikit-learn's test data, which are not counts
        return tags


@saved("SLDAClassifier")
class SLDAClassifier(ClassifierMixin, _Supervised):
    """Topics that predict a class.

    A document whose label is None or NaN informs the topics only. With one class, that class is always
    predicted. The arguments are those of `SLDARegressor`; a `model` that takes `n_classes` is given it.

    Attributes:
        classes_: The classes, in sorted order.
        coef_: Classes x topics: the logits of a document that is wholly about each topic.
    """

    def __init__(
        self,
        n_components: int = 10,
        *,
        algorithm: str = "predictive",
        response_weight: float = _WEIGHT,
        doc_topic_prior: Any = None,
        topic_word_prior: Any = None,
        model: Callable[..., Any] | None = None,
        guide: Any = "collapsed",
        optimizer: Any = None,
        batch_size: int | None = None,
        max_epochs: int | None = None,
        tol: float | None = TOL,
        verbose: bool = False,
        random_state: Any = None,
    ) -> None:
        self.n_components = n_components
        self.algorithm = algorithm
        self.response_weight = response_weight
        self.doc_topic_prior = doc_topic_prior
        self.topic_word_prior = topic_word_prior
        self.model = model
        self.guide = guide
        self.optimizer = optimizer
        self.batch_size = batch_size
        self.max_epochs = max_epochs
        self.tol = tol
        self.verbose = verbose
        self.random_state = random_state

    def fit(
        self, X: Any, y: Any, *, columns: Columns = None, checkpoint: Any = None, mesh: Any = None
    ) -> Self:
        corpus = self._start(X)
        self._targets = Classes.of(y, len(corpus))
        n_classes = len(self.classes_)
        family = partial(models.categorical, n_classes=n_classes)
        self._fit_responses(
            corpus,
            y,
            columns,
            {"checkpoint": checkpoint, "mesh": mesh},
            responses={"response": family},
            n_classes=n_classes,
        )
        return self

    def predict_proba(self, X: Any, *, columns: Columns = None) -> np.ndarray:
        """Documents x classes probabilities."""
        probabilities = self._infer(X, columns)["response"].astype(np.float64)
        if probabilities.ndim == 1:  # the program's response is Bernoulli
            probabilities = np.column_stack([1 - probabilities, probabilities])
        return probabilities / probabilities.sum(axis=1, keepdims=True)

    def predict(self, X: Any, *, columns: Columns = None) -> np.ndarray:
        best = self.predict_proba(X, columns=columns).argmax(axis=1)
        return self.classes_[best]

    def score(self, X: Any, y: Any, sample_weight: Any = None, *, columns: Columns = None) -> float:
        """Accuracy over the rows that have a label."""
        return _score(accuracy_score, y, self.predict(X, columns=columns), sample_weight)

    @property
    def classes_(self) -> np.ndarray:
        return self._targets.classes

    @property
    def coef_(self) -> np.ndarray:
        return self._weights()[0].T

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = True  # on scikit-learn's test data, which are not counts
        return tags


def _score(metric: Callable[..., float], y: Any, predicted: np.ndarray, weights: Any) -> float:
    rows, known = labelled(y, len(predicted))
    return float(
        metric(known, predicted[rows], sample_weight=None if weights is None else np.asarray(weights)[rows])
    )
