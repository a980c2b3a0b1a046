"""The labelling procedure: choose questions, take answers, spread them, and audit the result."""

from collections.abc import Callable
from math import isqrt
from typing import Any

import numpy as np

from cotopic.clustered import Clusters, Estimate, Representatives, choose_representatives, ranks
from cotopic.corpus import Corpus
from cotopic.labelling import _audit
from cotopic.labelling._answers import Answers
from cotopic.labelling._embedding import Embedding
from cotopic.labelling._novelty import novelty
from cotopic.labelling._selection import SIMILARITY, centred, facility_location
from cotopic.labelling._spreading import Guess, LabelModel
from cotopic.runtime import saved

Clusterer = Callable[[np.random.Generator, Corpus], list[np.ndarray]]  # gives some memberships

_EMBEDDING, _QUESTIONS, _AUDITS = range(3)  # Each has a random stream of its own.


@saved("ActiveLearner")
class ActiveLearner:
    """An embedded collection, the questions about it, and what their answers have taught.

    The first `budget` questions are the clusters' centres, or the documents that `rule` picks from each
    cluster. `refit` is as for `choose_representatives`. Where a method takes `pooling`, None spreads the
    answers smoothly, and a rule pools those of each cluster.
    """

    def __init__(
        self,
        seed: int,
        corpus: Corpus,
        clusterers: list[Clusterer],
        budget: int,
        *,
        numeric: bool,
        rule: Representatives | None,
        refit: Callable[[np.ndarray], np.ndarray],
    ) -> None:
        self.seed, self.views, self.reads_collection = seed, list(corpus.views), True
        self.answers, self.uncertainty = Answers(len(corpus), numeric=numeric), np.ones(len(corpus))
        self.model: LabelModel | None = None
        rng = self._rng(_EMBEDDING)
        self.embedding = Embedding.fit(
            rng,
            self._tables(corpus),
            corpus.vectors,
            lambda rows: [cluster(rng, corpus[rows]) for cluster in clusterers],
        )
        self.similarity = (
            SIMILARITY._replace(word_weight=0.0) if self.embedding.sentences_lead else SIMILARITY
        )
        self.centres = self._select(-(-budget // (rule.n or isqrt(budget))) if rule else budget)
        labels, vectors = self.clusters_of(self.embedding), self.embedding.points().vectors
        labels[self.centres] = np.arange(len(self.centres))  # Two centres may be copies of one text.
        self.clusters = choose_representatives(corpus, labels, rule, topics=vectors, refit=refit)
        self.answers.pose(first := _by_turns(self.clusters)[:budget] if rule else self.centres)
        self.ask(budget - len(first))

    def ask(self, n: int) -> np.ndarray:
        self.answers.pose(rows := self._select(n))
        return rows

    def audit(self, n: int) -> np.ndarray:
        rows = self._rng(_AUDITS, len(self.answers.rows)).permutation(self.answers.unasked)[:n]
        self.answers.pose(rows, audited=True)
        return rows

    def spread(self, pooling: Representatives | None) -> Guess:
        """Learn from all the answers, and label the collection. An answered document keeps its answer."""
        rows, given = self.answers.given()
        if len(rows) == 0:
            raise ValueError("No question has an answer yet. To replace the skipped ones, call ask.")
        self.model = self._learn(rows, given, pooling)
        guess = self.model.guess(self.embedding, self.clusters.labels)
        guess.labels[rows], guess.confidence[rows], self.uncertainty = given, 1.0, guess.uncertainty
        return guess

    def estimate(self, level: float, pooling: Representatives | None) -> Estimate | None:
        """Compare the audits' answers with labels that are spread from the others, if there are both."""
        answers = self.answers
        (rows, truth), others = answers.given(answers.audited), answers.given(~answers.audited)
        if len(rows) == 0 or len(others[0]) == 0:
            return None
        guess = self._learn(*others, pooling).guess(self.embedding.take(rows), self.clusters.labels[rows])
        n_unanswered = answers.n_docs - int(answers.answered.sum())
        if answers.numeric:
            return _audit.absolute_error(guess.labels - truth, n_unanswered, answers.n_docs, level)
        return _audit.accuracy(guess.labels == truth, n_unanswered, answers.n_docs, level)

    def embed(self, corpus: Corpus) -> Embedding:
        return self.embedding.transform(self._tables(corpus), corpus.vectors)

    def novelty(self, corpus: Corpus) -> np.ndarray:
        known = self.embedding.take(self.embedding.landmarks)
        return novelty(self.embed(corpus).points(0), known.points(0), known.share)

    def clusters_of(self, embedding: Embedding) -> np.ndarray:
        return self.similarity.nearest(embedding.points(), self.embedding.take(self.centres).points())

    def _select(self, n: int) -> np.ndarray:
        asked, rng = self.answers.rows, self._rng(_QUESTIONS)
        opened = asked[self.answers.answered | self.answers.pending]
        points, similarity = self.embedding.points(), self.similarity
        state = {"uncertainty": self.uncertainty, "opened": opened, "barred": asked}
        rows = facility_location(rng, points, n, similarity=similarity, **state)
        return centred(points.vectors, rows, **state) if self.embedding.sentences_lead else rows

    def _learn(self, rows: np.ndarray, answers: np.ndarray, pooling: Representatives | None) -> LabelModel:
        model = LabelModel.fit(self.embedding, rows, answers, numeric=self.answers.numeric)
        model = model.informed_by(self.embedding) if self.reads_collection else model
        return model.copying(self.clusters, rows, answers, weighted=pooling.weighted) if pooling else model

    def _rng(self, *stream: int) -> np.random.Generator:
        return np.random.default_rng([self.seed, *stream])

    def _tables(self, corpus: Corpus) -> list[Any]:
        return [corpus.counts, *(corpus.views[name].counts for name in self.views)]


def _by_turns(clusters: Clusters) -> np.ndarray:
    """The representatives: every cluster's most central, then every cluster's second, and so on."""
    rows = clusters.weights.indices
    return rows[np.argsort(ranks(clusters.labels, clusters.centrality)[rows], kind="stable")]
