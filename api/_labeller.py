"""Labelling a collection from a few answers, as a scikit-learn estimator."""

from math import isqrt
from numbers import Real
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags, check_random_state
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from cotopic._consensus import consensus
from cotopic._inputs import fit_input, new_input
from cotopic._mdc import MDC
from cotopic._parts import Clustering, candidates, check_rule, topics_within
from cotopic.clustered import Clusters, Estimate, Representatives, choose_representatives, ranks
from cotopic.corpus import Corpus
from cotopic.labelling import SCALES, Answers, Atlas, Labelling, _audit, cover, nearest
from cotopic.runtime import check_count, saved

_CHOICES = {"task": ("classification", "regression"), "spreading": ("smooth", "copy")}
_ATLAS, _QUESTIONS, _AUDITS = range(3)  # Each has a random stream of its own.


@saved("ClusterLabeller")
class ClusterLabeller(BaseEstimator):
    """Pick the few documents that are worth asking about, and label all the others from the answers.

        labeller = ClusterLabeller(budget=80).fit(corpus)
        labels = labeller.spread(answers)  # answers[i] is about the row labeller.queries_[i]

    `ask` adds a round of questions where the labels are in doubt. `audit` adds random ones, from which
    `estimate` says how good the labels are. `X` is a matrix of counts, a `Corpus` or a list of texts.

    Args:
        budget: How many questions the first round has.
        task: "classification" or "regression".
        clusterer: What maps the collection, as for `ClusteredPredictor`; by default, several runs of `MDC`.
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
        weights_: How much of the answers' variation each kind of likeness explains.
        clusterer_, scores_: The chosen clusterer, and each one's held-out log probability for an answer.
        vocabulary_: The word of each column, or None after a bare matrix.
    """

    vocabulary_: np.ndarray | None

    def __init__(
        self,
        budget: int = 50,
        *,
        task: str = "classification",
        clusterer: Any = None,
        representatives: Representatives | None = None,
        spreading: str = "smooth",
        random_state: Any = None,
    ) -> None:
        self.budget = budget
        self.task = task
        self.clusterer = clusterer
        self.representatives = representatives
        self.spreading = spreading
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        """Map the collection and choose the first round. `y` is ignored, and earlier answers are lost."""
        for name, choices in _CHOICES.items():
            if (value := getattr(self, name)) not in choices:
                raise ValueError(f"{name} must be {choices[0]!r} or {choices[1]!r}, got {value!r}.")
        budget, rule = check_count(self.budget, "budget"), check_rule(self.representatives)
        for name in ("_answers", "_labelling", "labels_", "confidence_"):
            self.__dict__.pop(name, None)
        corpus = fit_input(self, X)
        if budget > len(corpus):
            raise ValueError(f"budget is {budget}, but X has only {len(corpus)} documents.")

        self._seed = int(check_random_state(self.random_state).randint(2**31 - 1))
        self._views = list(corpus.views)
        rng = self._rng(_ATLAS)
        self._atlas = Atlas.fit(rng, self._tables(corpus), lambda rows: self._ensembles(rng, corpus[rows]))
        self._doubt = np.ones(len(corpus))
        answers = Answers(len(corpus), numeric=self.task == "regression")

        self._centres = self._cover(answers, -(-budget // (rule.n or isqrt(budget))))
        self._clusters = self._represent(corpus, rule)
        first = self._centres if self.representatives is None else _by_turns(self._clusters)[:budget]
        answers.pose(first)
        answers.pose(self._cover(answers, budget - len(first)))
        self.clusters_, self._answers = self._clusters.labels, answers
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
                self._answers.record({row: answers(row)})
        else:
            self._answers.record(self._answers.by_row(answers))
        rows, given = self._answers.given()
        if len(rows) == 0:
            raise ValueError("No question has an answer yet. To replace the skipped ones, call ask.")

        self._labelling = self._learn(rows, given)
        self.labels_, self.confidence_, self._doubt = self._labelling.guess(self._atlas, self.clusters_)
        self.labels_[rows], self.confidence_[rows] = given, 1.0
        return self.labels_.copy()

    def ask(self, n: int) -> np.ndarray:
        """Add `n` questions, or all that are left, where many labels are in doubt. Returns their rows."""
        check_is_fitted(self)
        self._answers.pose(rows := self._cover(self._answers, check_count(n, "n")))
        return rows

    def audit(self, n: int) -> np.ndarray:
        """Add `n` random questions, or all that are left, for `estimate`. Returns their rows."""
        check_is_fitted(self)
        rows = self._rng(_AUDITS, len(self.queries_)).permutation(self._answers.unasked)[
            : check_count(n, "n")
        ]
        self._answers.pose(rows, audited=True)
        return rows

    def estimate(self, level: float = 0.95) -> Estimate:
        """The accuracy of `labels_`, or their mean absolute error, with an interval at `level`.

        The audits' answers are compared with labels that are spread without them. One audit therefore
        serves for later rounds too.
        """
        check_is_fitted(self)
        if not isinstance(level, Real) or not 0 < level < 1:
            raise ValueError(f"level must be between 0 and 1, got {level!r}.")
        record = self._answers
        (rows, truth), others = record.given(record.audited), record.given(~record.audited)
        if len(rows) == 0 or len(others[0]) == 0:
            raise NotFittedError("estimate needs answers to an audit, and to other questions. See audit(n).")
        guesses = self._learn(*others).guess(self._atlas.take(rows), self.clusters_[rows]).labels
        n_unanswered = record.n_docs - int(record.answered.sum())
        if record.numeric:
            return _audit.absolute_error(guesses - truth, n_unanswered, record.n_docs, level)
        return _audit.accuracy(guesses == truth, n_unanswered, record.n_docs, level)

    def predict(self, X: Any, *, return_confidence: bool = False) -> Any:
        """The labels of new documents; or their labels and confidences."""
        atlas = self._locate(X)
        guess = self._labelling.guess(atlas, self._nearest(atlas))
        return (guess.labels, guess.confidence) if return_confidence else guess.labels

    @available_if(lambda self: self.task == "classification" and self.spreading == "smooth")
    def predict_proba(self, X: Any) -> np.ndarray:
        """New documents x `classes_` probabilities, given that the class is one of those."""
        documents = self._locate(X).documents(self._labelling.candidate)
        chances = self._spreader.chances(documents)
        return chances / chances.sum(axis=1, keepdims=True)

    @property
    def queries_(self) -> np.ndarray:
        return self._answers.rows.copy()

    @property
    def answers_(self) -> np.ndarray:
        return self._answers.values.copy()

    @property
    def pending_(self) -> np.ndarray:
        return self._answers.rows[self._answers.pending]

    @property
    def classes_(self) -> np.ndarray:
        return self._spreader.classes

    @property
    def tolerance_(self) -> float:
        return self._spreader.tolerance

    @property
    def weights_(self) -> dict[str, float]:
        names = [*SCALES, "words", *(f"view {name}" for name in self._views), "noise"]
        return dict(zip(names, self._spreader.process.weights.tolist(), strict=True))

    @property
    def clusterer_(self) -> Any:
        return candidates(self.clusterer, "clusterer")[self._labelling.candidate]

    @property
    def scores_(self) -> np.ndarray:
        return self._labelling.scores

    @property
    def _spreader(self) -> Any:
        return self._labelling.spreader

    def _rng(self, *stream: int) -> np.random.Generator:
        return np.random.default_rng([self._seed, *stream])

    def _tables(self, corpus: Corpus) -> list[sparse.csr_array]:
        return [corpus.counts, *(corpus.views[name].counts for name in self._views)]

    def _ensembles(self, rng: np.random.Generator, corpus: Corpus) -> list[list[np.ndarray]]:
        named = self.vocabulary_ is not None
        return [
            consensus(rng, corpus) if part is None else [Clustering(part, corpus, named=named).memberships()]
            for part in candidates(self.clusterer, "clusterer")
        ]

    def _cover(self, answers: Answers, n: int) -> np.ndarray:
        covering = answers.rows[answers.answered | answers.pending]
        documents, rng = self._atlas.documents(), self._rng(_QUESTIONS)
        return cover(rng, documents, n, doubt=self._doubt, covering=covering, barred=answers.rows)

    def _represent(self, corpus: Corpus, rule: Representatives) -> Clusters:
        labels, documents = self._nearest(self._atlas), self._atlas.documents()
        labels[self._centres] = np.arange(len(self._centres))  # Two centres may be copies of one text.
        first = candidates(self.clusterer, "clusterer")[0]
        clusterer = MDC(random_state=self._seed) if first is None else first

        def refit(rows: np.ndarray) -> np.ndarray:
            return topics_within(clusterer, corpus[rows], named=self.vocabulary_ is not None)

        return choose_representatives(corpus, labels, rule, topics=documents.places, refit=refit)

    def _nearest(self, atlas: Atlas) -> np.ndarray:
        return nearest(atlas.documents(), self._atlas.take(self._centres).documents())

    def _learn(self, rows: np.ndarray, answers: np.ndarray) -> Labelling:
        labelling = Labelling.fit(self._atlas, rows, answers, numeric=self._answers.numeric)
        if self.spreading == "smooth":
            return labelling
        return labelling.copying(
            self._clusters, rows, answers, weighted=check_rule(self.representatives).weighted
        )

    def _locate(self, X: Any) -> Atlas:
        corpus = new_input(self, X)
        if not hasattr(self, "labels_"):
            raise NotFittedError("The labeller has no answers to predict from: call spread first.")
        return self._atlas.locate(self._tables(corpus))

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_answers")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.positive_only = True
        return tags


def _by_turns(clusters: Clusters) -> np.ndarray:
    """The rows that speak: every cluster's most central, then every cluster's second, and so on."""
    rows = clusters.voices.indices
    return rows[np.argsort(ranks(clusters.labels, clusters.centrality)[rows], kind="stable")]
