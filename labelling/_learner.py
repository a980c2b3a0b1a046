"""The labelling procedure: choose questions, take answers, spread them, and go on with new documents."""

from collections.abc import Callable
from math import isqrt
from typing import Any, Self

import numpy as np
from scipy import sparse

from cotopic.clustered import Clusters, Representatives, choose_representatives, ranks
from cotopic.corpus import Corpus, identities
from cotopic.labelling._answers import Answers
from cotopic.labelling._audit import stratified_sample
from cotopic.labelling._embedding import Embedding
from cotopic.labelling._novelty import novelty
from cotopic.labelling._selection import SIMILARITY, centred, facility_location
from cotopic.labelling._spreading import Guess, LabelModel
from cotopic.labelling._stages import Stages
from cotopic.labelling._themes import Themes, by_size, find_themes
from cotopic.runtime import Checkpoint, Points, saved

Clusterer = Callable[[np.random.Generator, Corpus], list[np.ndarray]]  # gives some memberships

FOR_EACH_QUESTION = 15  # documents of a candidate theme, up to `MOST_ABOUT_A_THEME` questions
MOST_ABOUT_A_THEME = 5
_EMBEDDING, _QUESTIONS, _AUDITS, _THEMES = range(4)  # Each has a random stream of its own.


@saved("ActiveLearner")
class ActiveLearner:
    """An embedded collection, the questions about it, and what their answers have taught.

    The first `budget` questions are the clusters' centres, or the documents that `rule` picks from each
    cluster. `refit` is as for `choose_representatives`. Where a method takes `pooling`, None spreads the
    answers smoothly, and a rule pools those of each cluster.

    Attributes:
        identities: Of the documents.
        waves: When each document arrived: 0 for the first fit, and then by update.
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
        checkpoint: Checkpoint | None = None,
    ) -> None:
        self.seed, self.views, self.identities = seed, list(corpus.views), identities(corpus)
        self.answers, self.uncertainty = Answers(len(corpus), numeric=numeric), np.ones(len(corpus))
        self.themes, self.waves = Themes.none(len(corpus)), np.zeros(len(corpus), np.int32)
        self.model: LabelModel | None = None
        self.embedding = Embedding.fit(
            self._rng(_EMBEDDING),
            self._tables(corpus),
            corpus.vectors,
            lambda rng, rows: [cluster(rng, corpus[rows]) for cluster in clusterers],
            Stages(checkpoint),
        )
        self.similarity = (
            SIMILARITY._replace(word_weight=0.0) if self.embedding.sentences_lead else SIMILARITY
        )
        self.centres = self._select(-(-budget // (rule.n or isqrt(budget))) if rule else budget)
        labels, vectors = self.clusters_of(self.embedding), self.embedding.points().vectors
        labels[self.centres] = np.arange(len(self.centres))  # Two centres may be copies of one text.
        self.clusters = choose_representatives(corpus, labels, rule, topics=vectors, refit=refit)
        first = _by_turns(self.clusters) if rule else self.centres
        self.answers.pose(first := first[~self._passed_over()[first]][:budget])
        self.ask(budget - len(first))

    def ask(self, n: int) -> np.ndarray:
        """Each candidate theme that has too few questions comes first."""
        first, opened = len(self.answers.rows), self.themes.labels[self.answers.opened]
        sizes = np.bincount(self.themes.labels + 1)[1:]
        due = np.minimum(-(-sizes // FOR_EACH_QUESTION), MOST_ABOUT_A_THEME)
        had = np.bincount(opened + 1, minlength=len(sizes) + 1)[1:]
        turns = sorted((turn, theme) for theme in range(len(sizes)) for turn in range(had[theme], due[theme]))
        for theme, count in enumerate(np.bincount([theme for _, theme in turns[:n]])):
            self.answers.pose(self._select(count, among=self.themes.labels == theme))
        self.answers.pose(self._select(n - (len(self.answers.rows) - first)))
        return self.answers.rows[first:].copy()

    def audit(self, n: int) -> np.ndarray:
        unasked, rng = self.answers.unasked, self._rng(_AUDITS, len(self.answers.rows))
        unasked = unasked[~self._passed_over()[unasked]]
        if self.answers.numeric:
            weights = np.full(len(rows := rng.permutation(unasked)[:n]), float(len(unasked)))
        else:
            places, chances = stratified_sample(rng, 1 - self.uncertainty[unasked], n)
            rows, weights = unasked[places], len(places) / chances
        self.answers.pose(rows, weights, self.waves.max())
        return rows

    def spread(self, pooling: Representatives | None) -> Guess:
        """Learn from all the answers, and label the collection. An answered document keeps its answer."""
        rows, given = self.answers.given()
        self.model = self.learn(rows, given, pooling)
        guess = self.model.guess(self.embedding, self.clusters.labels)
        guess.confidence[:] *= 1 - self.themes.strength * self._unexplored()
        guess.confidence[self.embedding.blank] = 0
        guess.labels[rows], guess.confidence[rows], self.uncertainty = given, 1.0, guess.uncertainty
        return guess

    def forget(self) -> None:
        """As before the first answer."""
        self.model, self.uncertainty = None, np.ones(self.answers.n_docs)

    def change_task(self, *, numeric: bool) -> None:
        """The questions stay, and their answers go. So does an audit that followed the old labels."""
        answers = self.answers
        answers.numeric, answers.values = numeric, np.full(len(answers.rows), None)
        if self.model is not None:
            answers.weights = np.zeros(len(answers.rows))
        self.forget()

    def embed(self, corpus: Corpus) -> Embedding:
        return self.embedding.transform(self._tables(corpus), corpus.vectors)

    def novelty(self, corpus: Corpus) -> np.ndarray:
        known = self.embedding.take(self.embedding.landmarks)
        return novelty(self.embed(corpus).points(0), known.points(0), known.share)

    def find_themes(self, corpus: Corpus, unknown: sparse.csr_array) -> Themes:
        """`unknown` counts the documents' words that are not in the fit's vocabulary."""
        known = self.embedding.take(self.embedding.landmarks)
        features = known.weighting.apply(self._tables(corpus), unknown)
        known.features.resize(len(self.embedding.landmarks), features.shape[1])
        new = Points.of_features(features, known.sentences_of(corpus.vectors))
        return find_themes(self._rng(_THEMES), new, known.points(0), known.share)

    def reorder(self, corpus: Corpus, moved: np.ndarray) -> None:
        """Follow the same documents into other rows."""
        self.identities, order = identities(corpus), np.argsort(moved)
        if np.array_equal(order, np.arange(len(order))):
            return
        self.answers, self.embedding = self.answers.moved(moved, len(order)), self.embedding.reordered(order)
        self.uncertainty, self.waves = self.uncertainty[order], self.waves[order]
        self.themes, self.centres = self.themes.take(order), moved[self.centres]
        labels, representatives, centrality, weights = self.clusters
        self.clusters = Clusters(labels[order], moved[representatives], centrality[order], weights[:, order])

    def inherit(self, earlier: Self, moved: np.ndarray, themes: Themes) -> None:
        """Take over the questions of a learner of other rows. `themes` are those of the rows that are new."""
        self.answers, stayed = earlier.answers.moved(moved, self.answers.n_docs), np.flatnonzero(moved >= 0)
        self.waves[:] = max(earlier.waves.max(), earlier.answers.waves.max(initial=0)) + 1
        self.waves[moved[stayed]] = earlier.waves[stayed]
        waiting = stayed[earlier._unexplored()[stayed]]
        self.themes.put(moved[waiting], earlier.themes.take(waiting))
        numbers = np.where(themes.labels < 0, -1, themes.labels + earlier.themes.labels.max() + 1)
        self.themes.put(
            np.delete(np.arange(self.answers.n_docs), moved[stayed]), themes._replace(labels=numbers)
        )
        self.themes = self.themes._replace(labels=by_size(self.themes.labels))

    def clusters_of(self, embedding: Embedding) -> np.ndarray:
        return self.similarity.kernel.closest(embedding.points(), self.embedding.take(self.centres).points())

    def _unexplored(self) -> np.ndarray:
        """The novel documents that have no answer, in their theme or of their own."""
        answered, _ = self.answers.given()
        explored = np.isin(self.themes.labels, self.themes.labels[answered]) & (self.themes.labels >= 0)
        explored[answered] = True
        return self.themes.novel & ~explored

    def _passed_over(self) -> np.ndarray:
        """The blank documents, which are not worth a question; unless there are no others."""
        blank = self.embedding.blank
        return blank & ~blank.all()

    def _select(self, n: int, among: np.ndarray | None = None) -> np.ndarray:
        rng, points, blank = self._rng(_QUESTIONS), self.embedding.points(), self._passed_over()
        barred = np.union1d(self.answers.rows, np.flatnonzero(blank))
        state = {"uncertainty": self.uncertainty * ~blank, "opened": self.answers.opened, "barred": barred}
        if among is not None:
            points, places = points.take(np.flatnonzero(among)), among.cumsum() - 1
            state = {name: places[state[name][among[state[name]]]] for name in ("opened", "barred")}
            state["uncertainty"] = np.ones(among.sum())
        rows = facility_location(rng, points, n, similarity=self.similarity, **state)
        rows = centred(rng, points.vectors, rows, **state) if self.embedding.sentences_lead else rows
        return rows if among is None else np.flatnonzero(among)[rows]

    def learn(self, rows: np.ndarray, answers: np.ndarray, pooling: Representatives | None) -> LabelModel:
        model = LabelModel.fit(self.embedding, rows, answers, numeric=self.answers.numeric)
        model = model.informed_by(self.embedding)
        return model.copying(self.clusters, rows, answers, weighted=pooling.weighted) if pooling else model

    def _rng(self, *stream: int) -> np.random.Generator:
        return np.random.default_rng([self.seed, *stream])

    def _tables(self, corpus: Corpus) -> list[Any]:
        return [corpus.counts, *(corpus.views[name].counts for name in self.views)]


def _by_turns(clusters: Clusters) -> np.ndarray:
    """The representatives: every cluster's most central, then every cluster's second, and so on."""
    rows = clusters.weights.indices
    return rows[np.argsort(ranks(clusters.labels, clusters.centrality)[rows], kind="stable")]
