"""Labelling a collection from a few answers, as a scikit-learn estimator."""

import warnings
from collections.abc import Iterable
from copy import copy
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from numbers import Real
from typing import Any, Self

import numpy as np
from sklearn.exceptions import NotFittedError
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils import ClassifierTags, RegressorTags, Tags, check_random_state
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, column_or_1d

from cotopic._inputs import Estimator, fit_input, fitted_columns, is_texts, new_input
from cotopic._mdc import MDC
from cotopic._migrations import is_identified_as_today, locate_earlier, warn_of_lost_answers
from cotopic._parts import FittedClusterer, candidates, check_rule, topics_within
from cotopic._targets import labelled_score
from cotopic.clustered import Estimate, Representatives
from cotopic.corpus import Corpus, checked_labels, identities, like_vectors, locate, unlabelled
from cotopic.labelling import (
    SCALES,
    ActiveLearner,
    Assessment,
    Themes,
    check_size,
    doubts,
    mdc_ensemble,
    unknown_words,
)
from cotopic.runtime import Checkpoint, Devices, PathLike, check_count, saved

_CHOICES = {"task": ("classification", "regression"), "spreading": ("smooth", "copy")}
_RESULTS = "labels_", "confidence_", "_assessment"


@saved("ClusterLabeller")
@dataclass(eq=False, repr=False)
class ClusterLabeller(Estimator):
    """Pick the few documents that are worth asking about, and label all the others from the answers.

        labeller = ClusterLabeller(budget=80).fit(corpus)
        labels = labeller.spread(answers)  # answers[i] is about the row labeller.queries_[i]

    `ask` adds a round of questions where the labels are uncertain. `audit` adds random ones, from which
    `estimate` says how good the labels are, and `shares` how large the classes. `update` goes on with a
    collection that has changed. `X` is a matrix of counts, a `Corpus` or a list of texts.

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
        confidence_: The chance that each label is right; 1 for an answer. It is 0 for a document with
            nothing to go by, such as a blank one, which is never asked about.
        classes_: The classes that the answers have named.
        themes_: The documents of an `update` that were unlike the earlier ones, as `themes` gives them.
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

    def fit(self, X: Any, y: Any = None, *, checkpoint: PathLike | None = None) -> Self:
        """Embed the collection and choose the first round. Earlier answers are lost.

        `y` stands in for the person, as in `cross_val_score`: it has a label for each document, of which only
        those of `queries_` are read and spread. A question whose label is None or NaN stays pending.

        With a `checkpoint` file, the same call after a kill goes on from the last long step.
        """
        self._check_settings()
        self._drop("_learner", *_RESULTS)
        corpus = fit_input(self, X)
        if self.budget > len(corpus):
            raise ValueError(f"budget is {self.budget}, but X has only {len(corpus)} documents.")
        if y is not None:
            y = column_or_1d(checked_labels(y, len(corpus)), warn=True)
        self._learner = self._learner_for(
            corpus, int(check_random_state(self.random_state).randint(2**31 - 1)), checkpoint
        )
        self.clusters_ = self._learner.clusters.labels
        if y is not None:
            record, rows = self._learner.answers, self.queries_[~unlabelled(y[self.queries_])]
            record.record(record.checked({row: y[row] for row in rows.tolist()}))
            self._relabel()
        return self

    def update(self, X: Any, *, checkpoint: PathLike | None = None) -> Self:
        """Go on with the whole collection as it is now: with rows added, removed, or in another order.

        Every question and answer follows its document, and all rows are then those of `X`. New documents
        that are unlike the earlier ones are in `themes_`, and `ask` turns to them first. Unless only the
        order has changed, this takes as long as `fit`. If `task` has changed, the answers are dropped.
        """
        self._check_settings()
        corpus = self._whole(X)
        moved, earlier = self.locate(corpus), self._learner
        arrivals = np.delete(np.arange(len(corpus)), moved[moved >= 0])
        if len(arrivals) == len(corpus):
            raise ValueError("X has none of the labeller's documents. Pass the earlier ones with the new.")
        warn_of_lost_answers(earlier, moved)
        if len(arrivals) == 0 and len(moved) == len(corpus):
            earlier.reorder(corpus, moved)
        else:
            if (columns := fitted_columns(self)) is not None:
                corpus = like_vectors(corpus, columns)
            themes = self.themes(self._rows_of(corpus, arrivals)) if len(arrivals) else Themes.none(0)
            later = copy(self)  # A fit that fails leaves this one whole.
            corpus = fit_input(later, self._rows_of(corpus, None))
            later._learner = later._learner_for(corpus, earlier.seed, checkpoint)
            later._learner.inherit(earlier, moved, themes)
            self.__dict__.update(later.__dict__)
        if self._learner.answers.numeric != (numeric := self.task == "regression"):
            self._learner.change_task(numeric=numeric)
        self.clusters_ = self._learner.clusters.labels
        self._relabel()
        return self

    def locate(self, X: Any) -> np.ndarray:
        """The row in `X` of each of the labeller's documents, or -1.

        A document is known by its text, or else by its counts and vector. Copies are told apart by their ids.
        """
        corpus = self._whole(X)
        if not is_identified_as_today(self._learner):
            return locate_earlier(self._learner, corpus, fitted_columns(self))
        return locate(self._learner.identities, identities(corpus))

    def spread(self, answers: Any, *, doubtful: str = "warn") -> np.ndarray:
        """Add some answers to the earlier ones, and label every document from them all.

        None or NaN skips a question, and never erases an earlier answer.

        Args:
            answers: A sequence with an entry for each row of `queries_`, or of `pending_`. Or a mapping
                from row to answer, or a pandas Series indexed by row, which may also correct an answer, or
                give one that was not asked for. Or a function of a row, which is called once for each of
                `pending_`: if it raises, the answers so far are kept, and the next call goes on from there.
            doubtful: What to do when a new class would be a likely typo, a "?", an "n/a" or an "a; b":
                "warn" before it is kept, warn and "skip" it, or "accept" it.
        """
        check_is_fitted(self)
        if doubtful not in ("warn", "skip", "accept"):
            raise ValueError(f"doubtful must be 'warn', 'skip' or 'accept', got {doubtful!r}.")
        record = self._learner.answers
        batches = ({row: answers(row)} for row in self.pending_.tolist())
        for batch in batches if callable(answers) else [record.by_row(answers)]:
            checked = record.checked(batch)
            found = {} if doubtful == "accept" else doubts(checked.values(), set(record.values))
            for answer, why in found.items():
                outcome = (
                    "It is skipped" if doubtful == "skip" else "It becomes a class, unless you withdraw it"
                )
                row = next(row for row, given in checked.items() if given == answer)
                warnings.warn(f"The answer {answer!r:.60} for row {row} {why}. {outcome}.", stacklevel=2)
            skipped = found if doubtful == "skip" else ()
            record.record({row: None if answer in skipped else answer for row, answer in checked.items()})
        if not record.answered.any():
            raise ValueError("No question has an answer yet. To replace the skipped ones, call ask.")
        self._relabel()
        return self.labels_.copy()

    def withdraw(self, rows: Iterable[int]) -> None:
        """Take back the answers to these rows, and label every document from the others."""
        check_is_fitted(self)
        self._learner.answers.withdraw(rows)
        self._relabel()

    def ask(self, n: int) -> np.ndarray:
        """Add `n` questions, or all that are left, where many labels are uncertain. Returns their rows."""
        check_is_fitted(self)
        return self._learner.ask(self._checked_count(n))

    def audit(self, n: int) -> np.ndarray:
        """Add `n` random questions, or all that are left, for `estimate` and `shares`. Returns their rows.

        After a `spread` of classes they are stratified by confidence, with more of the unsure ones.
        """
        check_is_fitted(self)
        return self._learner.audit(self._checked_count(n))

    def estimate(self, level: float = 0.95) -> Estimate:
        """The accuracy of `labels_`, or their mean absolute error, with an interval at `level`.

        Each audited answer is compared with a label that is spread without it. One audit therefore serves
        for later rounds too.
        """
        check_is_fitted(self)
        _check_level(level)
        if not hasattr(self, "labels_") or (found := self._assessment.estimate(level)) is None:
            raise NotFittedError("estimate needs answers to an audit, and to other questions. See audit(n).")
        return found

    @available_if(lambda self: self.task == "classification")
    def shares(self, level: float = 0.95) -> dict[str, np.ndarray]:
        """A table with a row for each class, as a mapping of columns that `pandas.DataFrame` takes.

        `class`; how many `documents` have that label, and how many of those are `answers`; its true `share`
        of the collection, with the interval `low` to `high`; and the `accuracy` of that label, from
        `accuracy_low` to `accuracy_high`. The last six are corrected by the audits, and NaN without one.
        """
        check_is_fitted(self)
        _check_level(level)
        self._check_spread()
        return self._assessment.shares(level)

    def predict(self, X: Any, *, return_confidence: bool = False) -> Any:
        """The labels of new documents; or their labels and confidences."""
        corpus = new_input(self, X)
        embedding = self._learner.embed(corpus)
        guess = self._model.guess(embedding, self._learner.clusters_of(embedding))
        return (guess.labels, guess.confidence * ~embedding.blank) if return_confidence else guess.labels

    @available_if(lambda self: self.task == "classification" and self.spreading == "smooth")
    def predict_proba(self, X: Any) -> np.ndarray:
        """New documents x `classes_` probabilities, given that the class is one of those."""
        corpus = new_input(self, X)
        documents = self._learner.embed(corpus).points(self._model.candidate)
        chances = self._model.spreader.chances(documents)
        return chances / chances.sum(axis=1, keepdims=True)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the accuracy of `predict`, or for regression its R², over the rows that have a label."""
        metric = r2_score if self.task == "regression" else accuracy_score
        return labelled_score(metric, y, self.predict(X), sample_weight)

    def novelty(self, X: Any) -> np.ndarray:
        """A score for each new document, higher if it is unlike those of the fit. It needs no answers.

        New documents that are alike share their evidence, so pass a whole batch at once.
        """
        corpus = new_input(self, X)
        return self._learner.novelty(corpus)

    def themes(self, X: Any) -> Themes:
        """Which new documents are unlike those of the fit, and their candidate themes. It needs no answers.

        Returns `novel`, a flag for each; `labels`, its theme from 0, or -1; and `strength`, the share of the
        documents around a novel one that no known theme explains. Pass a whole batch at once.
        """
        corpus = new_input(self, X)
        return self._learner.find_themes(corpus, unknown_words(X, corpus))

    @property
    def themes_(self) -> Themes:
        return self._learner.themes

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
        self._check_spread()
        return self._learner.model

    @property
    def _pooling(self) -> Representatives | None:
        return None if self.spreading == "smooth" else check_rule(self.representatives)

    @cached_property
    def _assessment(self) -> Assessment:
        return Assessment(self._learner, self._pooling, self.labels_, self.confidence_)

    def _check_settings(self) -> None:
        for name, choices in _CHOICES.items():
            if (value := getattr(self, name)) not in choices:
                raise ValueError(f"{name} must be {choices[0]!r} or {choices[1]!r}, got {value!r}.")
        check_size(check_count(self.budget, "budget"), "budget")
        check_rule(self.representatives)

    def _checked_count(self, n: Any) -> int:
        answers, n = self._learner.answers, check_count(n, "n")
        check_size(len(answers.opened) + min(n, answers.n_docs - len(answers.rows)), f"n={n}")
        return n

    def _check_spread(self) -> None:
        if self._learner.model is None:
            raise NotFittedError("The labeller has no answers to predict from: call spread first.")

    def _drop(self, *names: str) -> None:
        for name in names:
            self.__dict__.pop(name, None)

    def _relabel(self) -> None:
        self._drop(*_RESULTS)
        if self._learner.answers.answered.any():
            self.labels_, self.confidence_, _ = self._learner.spread(self._pooling)
        else:
            self._learner.forget()

    def _learner_for(self, corpus: Corpus, seed: int, path: PathLike | None) -> ActiveLearner:
        parts, named = candidates(self.clusterer, "clusterer"), self.vocabulary_ is not None
        first = MDC(random_state=seed) if parts[0] is None else parts[0]

        def clusterer(part: Any) -> Any:
            return lambda _, some: [FittedClusterer(part, some, named=named).memberships()]

        data = corpus.counts, [view.counts for view in corpus.views.values()], corpus.vectors
        checkpoint = Checkpoint(path, Devices(), seed, repr(self.clusterer).encode(), data)
        learner = ActiveLearner(
            seed,
            corpus,
            [mdc_ensemble if part is None else clusterer(part) for part in parts],
            min(int(self.budget), len(corpus)),
            numeric=self.task == "regression",
            rule=self.representatives,
            refit=lambda rows: topics_within(first, corpus[rows], named=named),
            checkpoint=checkpoint,
        )
        checkpoint.discard()
        return learner

    def _whole(self, X: Any) -> Corpus:
        """A collection in its own words, among which may be some that the fit has not seen."""
        if (columns := fitted_columns(self)) is None or not (isinstance(X, Corpus) or is_texts(X)):
            return new_input(self, X)
        return X if isinstance(X, Corpus) else Corpus.from_texts(X, tokeniser=columns.tokeniser)

    def _rows_of(self, corpus: Corpus, rows: np.ndarray | None) -> Any:
        """As the fit had them: a matrix stays one."""
        some = corpus if rows is None else corpus[rows]
        return some.counts if self.vocabulary_ is None else some

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        if self.task == "regression":
            tags.estimator_type, tags.regressor_tags = "regressor", RegressorTags()
        else:
            tags.estimator_type, tags.classifier_tags = "classifier", ClassifierTags()
        return tags


def _check_level(level: Any) -> None:
    if not isinstance(level, Real) or not 0 < float(level) < 1:
        raise ValueError(f"level must be between 0 and 1, got {level!r}.")
