"""Supervised LDA as scikit-learn estimators."""

from copy import copy
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Self

import jax
import numpy as np
from numpyro import handlers
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils import Tags

from cotopic import inference, models
from cotopic._inputs import as_key, draw_seed, new_input, reusable
from cotopic._programs import supplied
from cotopic._targets import Classes, Numbers, labelled_score
from cotopic._topic_model import Columns, TopicModel
from cotopic.analysis import (
    Contributions,
    central_intervals,
    fit_temperature,
    prediction_sets,
    tempered,
    tf_idf,
    topic_sizes,
)
from cotopic.corpus import CONTENT, Corpus, identities, labelled, rows_in_step, unlabelled
from cotopic.runtime import saved

# The response's weight is multiplied by this when single words have weights too. At full weight the topics
# would overfit through single words, since only the words' own weights have a prior that restrains them.
_BESIDE_WORDS = 0.05
# A classifier's temperature is fitted on one label in so many, and on no more than measure an accuracy with a
# standard error of 0.016.
_ONE_IN, _MOST_HELD_OUT = 4, 1000


@saved("Intervals")
class Intervals:
    """What a supervised estimator's `intervals` returns. The last axis of each array is (lower, upper)."""

    def __init__(self, estimator: Any, refit: inference.Refit, level: float) -> None:
        self._estimator, self._refit, self.level = copy(estimator), refit, level

    @property
    def weights(self) -> np.ndarray:
        """An interval for each entry of `coef_`. A classifier's are relative to the topic's mean logit."""
        targets = self._estimator._targets
        draws = {site: self._refit.draws[f"{site}/weights"] for site in targets.sites}
        if isinstance(targets, Classes):
            weights = draws["response"] - draws["response"].mean(axis=-1, keepdims=True)
        else:
            weights = targets.decode(draws)
        return central_intervals(np.swapaxes(weights, 1, -1), self.level)

    @rows_in_step
    def predict(self, X: Any, *, columns: Columns = None) -> np.ndarray:
        """Return an interval for each document's response, or for a classifier a set of classes.

        The sets are documents x classes booleans. Each has the fewest classes that together hold `level` of
        the probability.
        """
        estimator, targets = self._estimator, self._estimator._targets
        corpus = new_input(estimator, X, vectors=getattr(X, "ndim", 1) != 2)  # A matrix has words alone.
        data = estimator._data(corpus, columns)
        draws = self._refit.predictive(as_key(estimator.random_state), data)
        if not isinstance(targets, Classes):
            return central_intervals(targets.decode(draws), self.level)
        return prediction_sets(draws["response"], len(targets.classes), self.level)


@dataclass(eq=False, repr=False, kw_only=True)
class _Supervised(TopicModel):
    algorithm: str = "predictive"
    response_weight: float = inference.PredictionWeighted.weight

    _targets: Any = field(init=False)
    _trained_on: np.ndarray | None = field(default=None, init=False)  # the labelled documents' digests

    def fit(
        self, X: Any, y: Any, *, columns: Columns = None, checkpoint: Any = None, mesh: Any = None
    ) -> Self:
        corpus = self._start(X)
        self._targets, offered = self._targets_of(y, len(corpus))
        columns = {**({} if columns is None else columns), **self._targets.encode(y, len(corpus))}
        data = self._data(corpus, columns)
        program: Any = self._program(corpus, models.slda, **offered)
        program = supplied(program, corpus, data)
        objective = self._objective(program, data)
        self._fit(corpus, program, columns, objective, checkpoint=checkpoint, mesh=mesh)
        self._trained_on = _labelled_digests(corpus, y)
        return self

    def intervals(self, X: Any, y: Any, *, level: float = 0.9, columns: Columns = None) -> Intervals:
        """Return intervals for the weights and for predictions, from an unweighted refit on `X` and `y`.

        Pass documents that were held out of the fit, or that were in it without their responses. The topics
        have adapted to the responses that they were fitted on. Those would make every interval too narrow, so
        they are refused.
        """
        if not 0 < level < 1:
            raise ValueError(f"level must be between 0 and 1, got {level!r}.")
        corpus = new_input(self, X)
        responses = self._targets.encode(y, len(corpus))
        self._check_held_out(_labelled_digests(corpus, y))
        data = self._data(corpus, columns) | responses
        refit = inference.refit(as_key(self.random_state), self.posterior_, data, responses)
        return Intervals(self, refit, level)

    def contributions(self, X: Any, *, columns: Columns = None) -> Contributions:
        """Return each prediction's parts: a `baseline`, and the contributions of `topics` and of `words`.

        `topics` is documents x topics, and `words` is sparse, with values only under `lexical_slda`. With the
        `baseline`, a row of both adds up to the linear predictor, in the units of `coef_`. For a classifier
        that is the logit of the predicted class, less the mean of the classes' logits, before `temperature_`.
        """
        if len(self._targets.sites) > 1:
            raise ValueError("The model has several responses, and contributions explains a single one.")
        counts, sites = self._counts(X := reusable(X)), self._infer(X, columns)
        [site], weights = self._targets.sites, np.atleast_2d(self.coef_).T
        word_weights = np.zeros(counts.shape[1])
        idf: Any = word_weights
        if f"{site}/word_weights" in self.posterior_.means:
            word_weights = self.posterior_.means[f"{site}/word_weights"]
            if (idf := getattr(self.posterior_.model, "keywords", {}).get("idf")) is None:
                raise ValueError("The program weighs single words: to explain them, it must take `idf`.")
        word_weights, outputs = word_weights.reshape(counts.shape[1], -1), np.zeros(counts.shape[0], int)
        if isinstance(self._targets, Classes):
            weights, word_weights = (w - w.mean(axis=1, keepdims=True) for w in (weights, word_weights))
            outputs = sites[site].argmax(axis=1)
        else:
            word_weights = word_weights * self._targets.spread
        sizes = topic_sizes(self.components_, self.word_counts_)
        words = tf_idf(counts, idf)
        return Contributions.of(
            sites["proportions"], sizes / sizes.sum(), weights, words, word_weights, outputs
        )

    def _check_held_out(self, digests: np.ndarray) -> None:
        """Refuse documents if the fit had half of them. A few may be copies of fitted ones by chance."""
        n_seen = 0 if self._trained_on is None else np.isin(digests, self._trained_on).sum()
        if n_seen and 2 * n_seen >= len(digests):
            raise ValueError(
                f"The fit had the responses of {n_seen:,} of these {len(digests):,} distinct documents, so "
                "the intervals would be too narrow. Pass documents that were held out of the fit."
            )

    def _targets_of(self, y: Any, n_documents: int) -> tuple[Any, dict[str, Any]]:
        """Return the encoding of `y`, and the arguments that describe it to a program."""
        raise NotImplementedError

    def _objective(self, program: Any, data: dict[str, Any]) -> inference.PredictionWeighted | None:
        if self.algorithm not in ("predictive", "textbook"):
            raise ValueError(f"algorithm must be 'predictive' or 'textbook', got {self.algorithm!r}.")
        if self.algorithm == "textbook":
            return None
        sites = _site_names(program, data)
        share = _BESIDE_WORDS if any(f"{site}/word_weights" in sites for site in self._targets.sites) else 1
        return inference.PredictionWeighted(self._targets.sites, share * self.response_weight)

    def _weights(self) -> list[np.ndarray]:
        try:
            return [self.posterior_.means[f"{site}/weights"] for site in self._targets.sites]
        except KeyError as error:
            raise AttributeError(f"The program has no site named {error}: see posterior_.means.") from None


@saved("SLDARegressor")
@dataclass(eq=False, repr=False, kw_only=True)
class SLDARegressor(RegressorMixin, _Supervised):
    """Topics that predict a number, or several.

    `y` has an entry, or a row, for each document. A document whose response is None or NaN informs the
    topics only. A constant response gives a constant prediction.

    Args:
        n_components: The number of topics.
        algorithm: "predictive" trains the topics for what they predict from the words alone. "textbook" is
            Blei and McAuliffe's, in which a response counts as much as one word.
        response_weight: For "predictive", what a response counts for, as a fraction of the mean document.
            With `lexical_slda` it counts for a twentieth of this.
        family: "gaussian", "bernoulli", "poisson" or a `cotopic.models.Family`; or a list with one for each
            column of `y`. Gaussian responses are standardised, so their scale changes nothing.
        model: A program `model(batch, n_topics)` that observes the column "response" at a site of that name
            ("response_0" and so on for several). If it takes `responses`, it is given the families.
            `cotopic.models.lexical_slda` predicts better than the default, by reading single words too.
        doc_topic_prior, topic_word_prior, method, guide, optimizer, batch_size, max_epochs, max_sweeps, tol,
            init, verbose, random_state: As for `LDA`, whose attributes and methods this estimator shares.

    Attributes:
        coef_: The linear predictor of a document that is wholly about each topic, in the units of `y` if it
            is Gaussian. Responses x topics if `y` has columns.
    """

    family: Any = "gaussian"

    def predict(self, X: Any, *, columns: Columns = None) -> np.ndarray:
        """Return the expected response of each document."""
        sites = self._infer(X, columns)
        return self._targets.decode(sites)

    def score(self, X: Any, y: Any, sample_weight: Any = None, *, columns: Columns = None) -> float:
        """Return R² over the rows that have their responses."""
        return labelled_score(
            r2_score, self._targets.in_order(y), self.predict(X, columns=columns), sample_weight
        )

    @property
    def coef_(self) -> np.ndarray:
        return self._targets.decode(dict(zip(self._targets.sites, self._weights(), strict=True))).T

    def _targets_of(self, y: Any, n_documents: int) -> tuple[Any, dict[str, Any]]:
        targets = Numbers.of(y, n_documents, self.family)
        return targets, {"responses": targets.responses}

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        tags.regressor_tags.poor_score = True  # on scikit-learn's test data, which are not counts
        return tags


@saved("SLDAClassifier")
@dataclass(eq=False, repr=False, kw_only=True)
class SLDAClassifier(ClassifierMixin, _Supervised):
    """Topics that predict a class.

    A document whose label is None or NaN informs the topics only. With one class, that class is always
    predicted. The arguments are those of `SLDARegressor`; a `model` that takes `n_classes` is given it.

    Args:
        classes: Every class, if `y` may lack some. Fits on different folds then have the same columns in
            `predict_proba`, and share their compiled code.

    Attributes:
        classes_: The classes, in sorted order.
        coef_: Classes x topics: the logits of a document that is wholly about each topic.
        temperature_: What `predict_proba` divides the logits by. The predictive algorithm finds it by a
            preliminary fit that lacks a quarter of the labels.
    """

    classes: Any = None

    def calibrate(self, X: Any, y: Any, *, columns: Columns = None) -> Self:
        """Set `temperature_` so that the mean confidence on `X` equals the accuracy. No prediction changes.

        `fit` has done so already, but more labels give a more exact temperature. Pass documents whose labels
        the fit has not seen. A label of a class that it lacks counts as an error.
        """
        probabilities = _probabilities(self._infer(X, columns))
        rows, labels = labelled(y, len(probabilities))
        is_right = self.classes_[probabilities[rows].argmax(axis=1)] == labels.ravel()
        self.temperature_ = fit_temperature(probabilities[rows], is_right)
        return self

    def predict_proba(self, X: Any, *, columns: Columns = None) -> np.ndarray:
        """Return documents x classes probabilities."""
        return tempered(_probabilities(self._infer(X, columns)), self.temperature_)

    def predict(self, X: Any, *, columns: Columns = None) -> np.ndarray:
        best = self.predict_proba(X, columns=columns).argmax(axis=1)
        return self.classes_[best]

    def score(self, X: Any, y: Any, sample_weight: Any = None, *, columns: Columns = None) -> float:
        """Return the accuracy over the rows that have a label."""
        return labelled_score(accuracy_score, y, self.predict(X, columns=columns), sample_weight)

    @property
    def classes_(self) -> np.ndarray:
        return self._targets.classes

    @property
    def coef_(self) -> np.ndarray:
        return self._weights()[0].T

    def _fit(self, corpus: Corpus, program: Any, columns: Any, objective: Any = None, **how: Any) -> None:
        """Fit the model and its temperature. Alone, a weighted likelihood is far too sure of few labels."""
        self.temperature_, labels = 1.0, columns["response"]
        known = np.flatnonzero(~np.isnan(labels))
        if objective is not None and len(known) >= _ONE_IN:
            size = min(len(known) // _ONE_IN, _MOST_HELD_OUT)
            held = np.sort(np.random.default_rng(draw_seed(self.random_state)).choice(known, size, False))
            others = {name: column for name, column in columns.items() if name != "response"}
            fewer = {"response": np.where(np.isin(np.arange(len(labels)), held), np.nan, labels)}
            file = how["checkpoint"] and f"{how['checkpoint']}.calibration"
            super()._fit(corpus, program, others | fewer, objective, **how | {"checkpoint": file})
            probabilities = _probabilities(self.posterior_.infer(self._data(corpus, others)))[held]
            self.temperature_ = fit_temperature(probabilities, probabilities.argmax(axis=1) == labels[held])
        super()._fit(corpus, program, columns, objective, **how)

    def _targets_of(self, y: Any, n_documents: int) -> tuple[Any, dict[str, Any]]:
        targets = Classes.of(y, n_documents) if self.classes is None else Classes.listed(self.classes)
        offered = {"n_classes": len(targets.classes)}
        return targets, {"responses": {"response": partial(models.categorical, **offered)}, **offered}

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = True  # on scikit-learn's test data, which are not counts
        return tags


def _probabilities(sites: dict[str, np.ndarray]) -> np.ndarray:
    """Return the documents x classes probabilities that the program gives, before any temperature."""
    probabilities = sites["response"].astype(np.float64)
    if probabilities.ndim == 1:  # the program's response is Bernoulli
        return np.column_stack([1 - probabilities, probabilities])
    return probabilities


def _labelled_digests(corpus: Corpus, y: Any) -> np.ndarray:
    """Return the distinct digests of the word counts of the documents that have a response."""
    has_response = ~unlabelled(y).reshape(len(corpus), -1).all(axis=1)
    return np.unique(identities(Corpus(corpus.counts))[has_response, CONTENT])


def _site_names(program: Any, data: dict[str, Any]) -> set[str]:
    """Return the names of a program's sites, from a trace that computes nothing."""
    names: set[str] = set()

    def trace(batch: models.Batch) -> None:
        names.update(handlers.trace(handlers.seed(program, 0)).get_trace(batch))

    jax.eval_shape(trace, models.Batches(data).blank())
    return names
