"""Labelling a collection from a few answers, as a scikit-learn estimator."""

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
from cotopic._plots import Plots
from cotopic._targets import label_set_score, labelled_score
from cotopic.clustered import Estimate, Representatives
from cotopic.corpus import (
    NONE,
    Corpus,
    as_indicators,
    checked_labels,
    classes_in,
    has_many_lists,
    identities,
    label_sets,
    like_vectors,
    listing,
    locate,
    unlabelled,
)
from cotopic.labelling import (
    SCALES,
    ActiveLearner,
    Assessment,
    Themes,
    check_size,
    class_corpus,
    class_texts,
    likely_mistakes,
    mdc_ensemble,
    unknown_words,
    warn_of_missing_classes,
)
from cotopic.runtime import Checkpoint, Devices, PathLike, check_count, saved, warn

_RESULTS = "labels_", "confidence_", "_assessment"


@saved("ClusterLabeller")
@dataclass(eq=False, repr=False)
class ClusterLabeller(Plots, Estimator):
    """Pick the few documents that are worth asking about, and label all the others from the answers.

        labeller = ClusterLabeller(budget=80).fit(corpus)
        labels = labeller.spread(answers)  # answers[i] is about the row labeller.queries_[i]

    `ask` adds a round of questions where the labels are uncertain. `audit` adds random ones, from which
    `estimate` says how good the labels are, and `shares` how large the classes. `update` goes on with a
    collection that has changed. `X` is a matrix of counts, a `Corpus` or a list of texts.

    Args:
        budget: How many questions the first round has. With `classes` it may be 0.
        task: "classification" or "regression".
        classes: A codebook: a list of names; a mapping from each name to a description, or to a list of
            descriptions and examples; or a frame with the columns "name", "description" and "example".
            Every document then has a label before any answer. Answers may still name other classes.
            A class that joins unlike subjects may map to a mapping of those parts, each with its own texts.
        multilabel: Whether a document may have several labels. Answers and labels are then lists, and an
            answer may also be written "a; b".
        clusterer: As for `ClusteredPredictor`; by default, several quick runs of `MDC`.
            From a list, each `spread` takes the one that best predicts each answer from the others.
        representatives: A `cotopic.clustered.Representatives`, to ask about the documents that it picks from
            each cluster. By default, the first round asks about the centres of `budget` clusters.
        query: Your own way to choose questions: a function `query(rng, pool, n)` that returns `n` rows. The
            `pool` has the `documents`, their `uncertainty`, and the rows that are `opened` and `barred`.
        spreading: "smooth" lets every answer count for every document, by how alike they are. "copy" is the
            paper's way: the answers within a cluster are pooled, and all its documents get the result.
            Or your own regression: a function `spreading(documents, rows, targets)` that returns the expected
            targets of all the documents. Its confidence is calibrated and audited like any other.
        random_state: The seed. On a CPU, equal seeds give equal results.

    Attributes:
        queries_: The row of every question so far, in the order of asking.
        answers_: The answer to each, or None.
        pending_: The rows that are neither answered nor skipped.
        clusters_: Each document's cluster.
        labels_: Each document's label, once there are answers or `classes`. An answered one keeps its answer.
        probabilities_: Documents x `classes_`: the probability of each class, or of each label.
        confidence_: The probability that each label is right; 1 for an answer. It is 0 for a document with
            nothing to go by, such as a blank one, which is never asked about.
        classes_: Those of the codebook, and those that the answers have named.
        themes_: The documents of an `update` that were unlike the earlier ones, and those that fit no class
            of the codebook, as `themes` gives them.
        skipped_audit_: The rows of the audits that were skipped. Each widens the intervals.
        tolerance_: For regression, how near a number must be to count as right.
        weights_: How much of the answers' variation each kind of similarity explains.
        vector_share_: How much the corpus's vectors count in where documents lie; words have the rest.
        clusterer_, scores_: The chosen clusterer, and each one's held-out log probability for an answer.
        vocabulary_: The word of each column, or None after a bare matrix.
    """

    budget: int = 50
    _: KW_ONLY
    task: str = "classification"
    classes: Any = None
    multilabel: bool = False
    clusterer: Any = None
    representatives: Representatives | None = None
    query: Any = None
    spreading: Any = "smooth"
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
            y = checked_labels(label_sets(y) if self.multilabel else y, len(corpus))
            y = y if self.multilabel else column_or_1d(y, warn=True)
        self._start(corpus, int(check_random_state(self.random_state).randint(2**31 - 1)), checkpoint)
        if y is not None:
            record, rows = self._learner.answers, self.queries_[~unlabelled(y[self.queries_])]
            record.record(record.checked({row: y[row] for row in rows.tolist()}), self._codebook)
            self._relabel()
        return self

    def update(self, X: Any, *, checkpoint: PathLike | None = None) -> Self:
        """Go on with the whole collection as it is now: with rows added, removed, or in another order.

        Every question and answer follows its document, and all rows are then those of `X`. New documents
        that are unlike the earlier ones are in `themes_`, and `ask` turns to them first. Unless only the
        order has changed, this takes as long as `fit`. It also takes up new `classes`. If `task` or
        `multilabel` has changed, the answers are dropped.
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
            later._start(corpus, earlier.seed, checkpoint)
            later._learner.inherit(earlier, moved, themes)
            self.__dict__.update(later.__dict__)
        if self._learner.answers.kind != self._kind:
            self._learner.change_kind(self._kind)
        self._read_codebook()
        self.clusters_ = self._learner.clusters.labels
        self._relabel()
        return self

    def locate(self, X: Any) -> np.ndarray:
        """Return the row in `X` of each of the labeller's documents, or -1.

        A document is known by its text, or else by its counts and vector. Copies are told apart by their ids.
        """
        corpus = self._whole(X)
        if not is_identified_as_today(self._learner):
            return locate_earlier(self._learner, corpus, fitted_columns(self))
        return locate(self._learner.identities, identities(corpus))

    def spread(self, answers: Any, *, doubtful: str = "warn") -> np.ndarray:
        """Return a label for every document, from these answers and the earlier ones.

        The answer "none" says that a document belongs to no class. None or NaN skips a question, and never
        erases an earlier answer.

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
        if callable(answers):
            try:
                for row in self.pending_.tolist():
                    self._record({row: answers(row)}, doubtful)
            finally:
                self._relabel()
        else:
            self._record(record.by_row(answers), doubtful)
            self._relabel()
        if not hasattr(self, "labels_"):
            raise ValueError("No question has an answer yet. To replace the skipped ones, call ask.")
        if record.kind == "class" and self.classes is None:
            warn_of_missing_classes(np.unique(record.given()[1], return_counts=True)[1])
        return self.labels_.copy()

    def withdraw(self, rows: Iterable[int]) -> None:
        """Take back the answers to these rows, and label every document from the others."""
        check_is_fitted(self)
        self._learner.answers.withdraw(rows)
        self._relabel()

    def ask(self, n: int) -> np.ndarray:
        """Add `n` questions, or all that are left, where many labels are uncertain. Return their rows."""
        check_is_fitted(self)
        return self._learner.ask(self._checked_count(n), self.query)

    def audit(self, n: int) -> np.ndarray:
        """Add `n` random questions, or all that are left, for `estimate` and `shares`. Return their rows.

        After a `spread` of classes they are stratified by confidence, with more of the unsure ones.
        """
        check_is_fitted(self)
        return self._learner.audit(self._checked_count(n))

    def estimate(self, level: float = 0.95) -> Estimate:
        """Return the accuracy of `labels_`, or their mean absolute error, with an interval at `level`.

        Each audited answer is compared with a label that is spread without it. One audit therefore serves
        for later rounds too. The interval allows for the skipped questions being all wrong or all right.
        A list of labels counts as right only if all of it is.

        Without an audit, the accuracy of single classes is guessed from the confidence. The result's `n` is
        then 0, and its interval is wide if there are few answers. Lists and quantities need an audit.
        """
        check_is_fitted(self)
        _check_level(level)
        if not hasattr(self, "labels_") or (found := self._assessment.estimate(level)) is None:
            raise NotFittedError("estimate needs answers to an audit. See audit(n).")
        if n_skipped := len(self.skipped_audit_):
            message = f"{n_skipped:,} of the audit's questions were skipped, which widens the interval."
            warn(f"{message} If a document fits no class, answer 'none'.")
        return found

    @available_if(lambda self: self.task == "classification")
    def shares(self, level: float = 0.95) -> dict[str, np.ndarray]:
        """Return a table with a row for each class, as a mapping of columns that `pandas.DataFrame` takes.

        `class`; how many `documents` have that label, and how many of those are `answers`; its true `share`
        of the collection, with the interval `low` to `high`; and the `accuracy` of that label, from
        `accuracy_low` to `accuracy_high`. The last six are corrected by the audits, and NaN without one.
        """
        check_is_fitted(self)
        _check_level(level)
        self._check_spread()
        return self._assessment.shares(level)

    def predict(self, X: Any, *, return_confidence: bool = False) -> Any:
        """Return the labels of new documents; or their labels and confidences."""
        corpus = new_input(self, X)
        embedding = self._learner.embed(corpus)
        labels, confidence, _ = self._model.predict(embedding, self._learner.clusters_of(embedding))
        return (labels, confidence * ~embedding.blank) if return_confidence else labels

    @available_if(lambda self: self.task == "classification" and self.spreading != "copy")
    def predict_proba(self, X: Any) -> np.ndarray:
        """Return new documents x `classes_` probabilities.

        Unless `multilabel` is set, they are given that the document has one of those classes, so a row sums
        to 1. The confidence of `predict` allows for other classes too, and is lower.
        """
        corpus = new_input(self, X)
        table = self._model.outputs(self._learner.embed(corpus))[:, : len(self.classes_)].astype(float)
        return table if self.multilabel else table / table.sum(axis=1, keepdims=True)

    @available_if(lambda self: self.task == "classification")
    def suggest(self, rows: Any, n: int = 3) -> list[dict[Any, float]]:
        """Return the `n` likeliest labels of each of these rows, with their probabilities.

        A row of an audit gets none, since a suggestion would bias the answer that tests it.
        """
        check_is_fitted(self)
        rows, answers, classes = np.asarray(rows, int), self._learner.answers, self.classes_.tolist()
        table, audited = (
            self._model.outputs(self._learner.embedding.take(rows)),
            answers.rows[answers.audited],
        )
        best = np.argsort(-table[:, : len(classes)], axis=1, kind="stable")[:, : check_count(n, "n")]
        return [
            {} if row in audited else {classes[column]: float(line[column]) for column in columns}
            for row, line, columns in zip(rows, table, best, strict=True)
        ]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the accuracy, micro-averaged F1 or R² of `predict`, over the rows that have a label."""
        if self.multilabel:
            return label_set_score(y, self.predict(X), sample_weight)
        metric = r2_score if self.task == "regression" else accuracy_score
        return labelled_score(metric, y, self.predict(X), sample_weight)

    def novelty(self, X: Any) -> np.ndarray:
        """Return a score for each new document, higher if it is unlike those of the fit. It needs no answers.

        New documents that are alike share their evidence, so pass a whole batch at once.
        """
        corpus = new_input(self, X)
        return self._learner.novelty(corpus, unknown_words(X, corpus))

    def themes(self, X: Any) -> Themes:
        """Return the new documents whose `novelty` is too high for chance, in candidate themes.

        It needs no answers. Pass a whole batch at once.
        """
        corpus = new_input(self, X)
        return self._learner.find_themes(corpus, unknown_words(X, corpus))

    @property
    def themes_(self) -> Themes:
        themes, misfits = self._learner.themes, self._learner.misfits
        rows = np.flatnonzero(misfits.novel & ~themes.novel)
        return themes.including(rows, misfits.take(rows))

    @property
    def probabilities_(self) -> np.ndarray:
        classes, (rows, given) = self.classes_, self._learner.answers.given()
        table = self._model.outputs(self._learner.embedding)[:, : len(classes)]
        table[rows] = as_indicators(given if self.multilabel else given[:, None].tolist(), classes)
        return table

    @property
    def skipped_audit_(self) -> np.ndarray:
        return self._learner.answers.rows[self._learner.answers.audited & self._learner.answers.skipped]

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
        return self._model.predictor.classes

    @property
    def tolerance_(self) -> float:
        return self._model.predictor.tolerance

    @property
    def weights_(self) -> dict[str, float]:
        names = [*SCALES, "words", *(f"view {name}" for name in self._learner.views)]
        names += ["presence of words"] if self.multilabel else []
        names += ["vectors"] if self._learner.embedding.projection else []
        return dict(zip([*names, "noise"], self._model.predictor.process.weights.tolist(), strict=True))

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
    def _codebook(self) -> list[Any]:
        return [name for name, _ in self._parts]

    @property
    def _pooling(self) -> Representatives | None:
        return check_rule(self.representatives) if self.spreading == "copy" else None

    @property
    def _kind(self) -> Any:
        return "number" if self.task == "regression" else "labels" if self.multilabel else "class"

    @cached_property
    def _assessment(self) -> Assessment:
        return Assessment(self._learner, self._pooling, self.labels_, self.confidence_)

    def _check_settings(self) -> None:
        if self.task not in ("classification", "regression"):
            raise ValueError(f"task must be 'classification' or 'regression', got {self.task!r}.")
        if self.spreading not in ("smooth", "copy") and not callable(self.spreading):
            raise ValueError(f"spreading must be 'smooth', 'copy' or a function, got {self.spreading!r}.")
        if self.query is not None and not callable(self.query):
            raise TypeError(f"query must be a function of (rng, pool, n), got {self.query!r}.")
        if self.task == "regression" and (self.multilabel or self.classes is not None):
            raise ValueError("classes and multilabel are for task='classification'.")
        if self.multilabel and self.spreading == "copy":
            raise ValueError("spreading='copy' pools single answers, and does not go with multilabel.")
        if self.classes is not None:
            class_texts(self.classes)
        check_size(check_count(self.budget, "budget", minimum=int(self.classes is None)), "budget")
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
        own = self.spreading if callable(self.spreading) else None
        if self._learner.answers.answered.any():
            self.labels_, self.confidence_, _ = self._learner.spread(own, self._pooling)
        elif self._learner.codebooks:
            self.labels_, self.confidence_, _ = self._learner.spread(None, None)
        else:
            self._learner.forget()

    def _record(self, answers: Any, doubtful: str) -> None:
        record = self._learner.answers
        checked, known = record.checked(answers), {*self._codebook, *classes_in(record.values)}
        found = {} if doubtful == "accept" else likely_mistakes(classes_in(checked.values()), known)
        if has_many_lists([answer for answer in checked.values() if answer is not None]) and found:
            raise ValueError(
                "Many answers look like 'a; b'. If a document may have several labels, pass multilabel=True."
            )
        for label, why in found.items():
            outcome = "It is skipped" if doubtful == "skip" else "It becomes a class, unless you withdraw it"
            row = next(row for row, answer in checked.items() if label in classes_in([answer]))
            warn(f"The answer {label!r:.60} for row {row} {why}. {outcome}.")
        if doubtful == "skip":
            checked |= {row: None for row, answer in checked.items() if found.keys() & classes_in([answer])}
        record.record(checked, self._codebook)

    def _read_codebook(self) -> None:
        """Give the learner the `classes`, unless it has them already."""
        parts = [] if self.classes is None else class_texts(self.classes)
        parts = [(name, about) for name, about in parts if not self.multilabel or name != NONE]
        if parts == self._parts:
            return
        names, texts = [name for name, _ in parts], [about for _, about in parts]
        self._learner.answers.record({}, names)
        corpus = class_corpus(texts, fitted_columns(self), self.n_features_in_) if parts else None
        silent = self._learner.read_codebook(np.array(names), corpus)
        self._parts: list[tuple[Any, list[str]]] = parts
        if silent := [name for name in silent if name != NONE]:
            warn(
                f"The documents have no word of the class(es) {listing(silent)}, which are not predicted "
                "until they have an answer. Describe them in the documents' words, or use an encoder."
            )

    def _start(self, corpus: Corpus, seed: int, path: PathLike | None) -> None:
        """Embed the collection, label it from any codebook, and pose the first round."""
        parts, named = candidates(self.clusterer, "clusterer"), self.vocabulary_ is not None
        first = MDC(random_state=seed) if parts[0] is None else parts[0]

        def clusterer(part: Any) -> Any:
            return lambda _, some: [FittedClusterer(part, some, named=named).memberships()]

        data = corpus.counts, [view.counts for view in corpus.views.values()], corpus.vectors
        checkpoint = Checkpoint(path, Devices(), seed, repr(self.clusterer).encode(), data)
        clusterers = [mdc_ensemble if part is None else clusterer(part) for part in parts]
        self._learner = ActiveLearner(seed, corpus, clusterers, self._kind, checkpoint)
        self._parts = []
        self._read_codebook()
        self._relabel()
        self._learner.ask_first(
            corpus,
            min(int(self.budget), len(corpus)),
            self.query,
            self.representatives,
            refit=lambda rows: topics_within(first, corpus[rows], named=named),
        )
        self.clusters_ = self._learner.clusters.labels
        checkpoint.discard()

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
