"""The labelling procedure: choose questions, take answers, spread them, and go on with new documents."""

from collections.abc import Callable
from math import isqrt
from typing import Any, Self

import numpy as np
from scipy import sparse

from cotopic.clustered import Clusters, Representatives, choose_representatives, ranks
from cotopic.corpus import Corpus, fit_no_class, identities
from cotopic.labelling._answers import Answers, Kind
from cotopic.labelling._audit import stratified_sample
from cotopic.labelling._class_model import ClassModel
from cotopic.labelling._codebook import Codebook
from cotopic.labelling._embedding import Embedding
from cotopic.labelling._evidence import Evidence, Prediction, Spreading
from cotopic.labelling._list_model import LabelSetModel
from cotopic.labelling._novelty import Themes, find_themes, grouped, novelty
from cotopic.labelling._number_model import NumberModel
from cotopic.labelling._selection import Pool, Query, cover, reduce_variance, similarity_for
from cotopic.labelling._spreading import LabelModel
from cotopic.labelling._stages import Stages
from cotopic.runtime import Checkpoint, Points, saved

Clusterer = Callable[[np.random.Generator, Corpus], list[np.ndarray]]  # gives some memberships

MOST_SELF_TRAINED = 10_000  # documents beside the answered ones: fifty for each of 200 classes
FOR_EACH_QUESTION = 15  # documents of a candidate theme, up to `MOST_ABOUT_A_THEME` questions
MOST_ABOUT_A_THEME = 5
_EMBEDDING, _QUESTIONS, _AUDITS, _THEMES = range(4)  # Each has a random stream of its own.
_MODELS: dict[Kind, Any] = {"class": ClassModel, "labels": LabelSetModel, "number": NumberModel}


@saved("ActiveLearner")
class ActiveLearner:
    """An embedded collection, the questions about it, and what their answers have taught.

    Where a method takes `query`, None stands for the way that suits the kind of answers.

    Attributes:
        identities: Of the documents.
        waves: When each document arrived: 0 for the first fit, and then by update.
        codebooks: One for each candidate clusterer, or none.
        themes: Those of the documents that arrived later.
        misfits: Those of the documents that fit no class of the codebook.
    """

    def __init__(
        self,
        seed: int,
        corpus: Corpus,
        clusterers: list[Clusterer],
        kind: Kind,
        checkpoint: Checkpoint | None,
    ) -> None:
        self.seed, self.views, self.identities = seed, list(corpus.views), identities(corpus)
        self.answers, self.codebooks = Answers(len(corpus), kind), list[Codebook]()
        self.themes, self.waves = Themes.none(len(corpus)), np.zeros(len(corpus), np.int32)
        self.embedding = Embedding.fit(
            self._rng(_EMBEDDING),
            self._tables(corpus),
            corpus.vectors,
            lambda rng, rows: [cluster(rng, corpus[rows]) for cluster in clusterers],
            Stages(checkpoint),
        )
        self.similarity = similarity_for(self.embedding.share)
        self.forget()

    def read_codebook(self, classes: np.ndarray, texts: Corpus | None) -> list[Any]:
        """Take in the classes, with a row of `texts` for each. Return those whose texts say nothing.

        Without `texts`, the codebook is dropped.
        """
        self.codebooks, self.misfits = [], Themes.none(self.answers.n_docs)
        if texts is None:
            return []
        names, contrasts = self.embedding.transform_names(self._tables(texts), texts.vectors)
        sample = self.embedding.take(self._sample())
        for candidate in range(len(sample.vectors)):
            collection, placed = sample.points(candidate), names.points(candidate)
            self.codebooks.append(Codebook.fit(collection, sample.share, classes, placed, contrasts))
        return classes[names.blank].tolist()

    def ask_first(
        self,
        corpus: Corpus,
        budget: int,
        query: Query | None,
        rule: Representatives | None,
        refit: Callable[[np.ndarray], np.ndarray],
    ) -> None:
        """Divide the collection into clusters, and ask about their centres or about those that `rule` picks.

        `refit` is as for `choose_representatives`. With no budget, there are as many clusters as classes.
        """
        n_clusters = budget or (len(self.codebooks[0].classes) if self.codebooks else 1)
        n_clusters = -(-n_clusters // (rule.n or isqrt(n_clusters))) if rule else n_clusters
        self.centres = self._select(n_clusters, query)
        labels, vectors = self.clusters_of(self.embedding), self.embedding.points().vectors
        labels[self.centres] = np.arange(len(self.centres))  # Two centres may be copies of one text.
        self.clusters = choose_representatives(corpus, labels, rule, topics=vectors, refit=refit)
        first = _by_turns(self.clusters) if rule else self.centres
        self.answers.pose(first := first[~self._passed_over()[first]][:budget])
        self.ask(budget - len(first), query)

    def ask(self, n: int, query: Query | None) -> np.ndarray:
        """Pose `n` questions and return their rows. Candidate themes that have too few come first."""
        first, opened = len(self.answers.rows), self.themes.labels[self.answers.opened]
        sizes = np.bincount(self.themes.labels + 1)[1:]
        due = np.minimum(-(-sizes // FOR_EACH_QUESTION), MOST_ABOUT_A_THEME)
        had = np.bincount(opened + 1, minlength=len(sizes) + 1)[1:]
        turns = sorted((turn, theme) for theme in range(len(sizes)) for turn in range(had[theme], due[theme]))
        for theme, count in enumerate(np.bincount([theme for _, theme in turns[:n]])):
            self.answers.pose(self._select(count, query, among=np.flatnonzero(self.themes.labels == theme)))
        self.answers.pose(self._select(n - (len(self.answers.rows) - first), query))
        return self.answers.rows[first:].copy()

    def audit(self, n: int) -> np.ndarray:
        """Pose `n` random questions and return their rows."""
        unasked, rng = self.answers.unasked, self._rng(_AUDITS, len(self.answers.rows))
        unasked = unasked[~self._passed_over()[unasked]]
        if self.answers.kind == "number":
            weights = np.full(len(rows := rng.permutation(unasked)[:n]), float(len(unasked)))
        else:
            places, probabilities = stratified_sample(rng, 1 - self.uncertainty[unasked], n)
            rows, weights = unasked[places], len(places) / probabilities
        self.answers.pose(rows, weights, self.waves.max())
        return rows

    def spread(self, spreading: Spreading | None, pooling: Representatives | None) -> Prediction:
        """Return a prediction for every document, from all the answers. An answered one keeps its answer.

        With `pooling`, each cluster that has answers copies them to its documents.
        """
        (rows, given), embedding = self.answers.given(), self.embedding
        sample = self._sample()
        collection = embedding.take(np.append(rows, sample[~np.isin(sample, rows)]))
        shared, candidates = (given, embedding.weighting.table_of, embedding.share), []
        for candidate in range(len(embedding.vectors)):
            codebook = self.codebooks[candidate] if self.codebooks else None
            evidence = Evidence(collection.points(candidate), *shared, codebook, spreading)
            candidates.append(_MODELS[self.answers.kind].fit(evidence))
        self.model: LabelModel | None = LabelModel.best_of(candidates)
        if pooling and len(rows):
            self.model = self.model.copying(self.clusters, rows, given, weighted=pooling.weighted)
        clusters = self.clusters.labels if self.model.copies else np.zeros(self.answers.n_docs, int)
        labels, confidence, self.uncertainty = self.model.predict(embedding, clusters)
        confidence *= (1 - self.themes.strength * self._unexplored()) * ~embedding.blank
        labels[rows], confidence[rows] = given, 1.0
        if self.codebooks:
            documents = embedding.points(0)
            misfit = self.codebooks[0].misfit(documents, documents.take(rows[~fit_no_class(given)]))
            strength = np.maximum(misfit, confidence * fit_no_class(labels))
            self.misfits = grouped(self._rng(_THEMES), documents, strength, embedding.share)
        return Prediction(labels, confidence, self.uncertainty)

    def forget(self) -> None:
        """Discard the fitted model."""
        n_docs = self.answers.n_docs
        self.model, self.uncertainty, self.misfits = None, np.ones(n_docs), Themes.none(n_docs)

    def change_kind(self, kind: Kind) -> None:
        """Drop the answers, and any audit that followed the old labels. The questions stay."""
        answers = self.answers
        answers.kind, answers.values = kind, np.full(len(answers.rows), None)
        if self.model is not None:
            answers.weights = np.zeros(len(answers.rows))
        self.forget()

    def embed(self, corpus: Corpus) -> Embedding:
        """Return the embedding of new documents."""
        return self.embedding.transform(self._tables(corpus), corpus.vectors)

    def novelty(self, corpus: Corpus, unknown: sparse.csr_array) -> np.ndarray:
        return novelty(*self._beside_known(corpus, unknown), self.embedding.share)

    def find_themes(self, corpus: Corpus, unknown: sparse.csr_array) -> Themes:
        return find_themes(self._rng(_THEMES), *self._beside_known(corpus, unknown), self.embedding.share)

    def reorder(self, corpus: Corpus, moved: np.ndarray) -> None:
        """Follow the same documents into other rows."""
        self.identities, order = identities(corpus), np.argsort(moved)
        if np.array_equal(order, np.arange(len(order))):
            return
        self.answers, self.embedding = self.answers.moved(moved, len(order)), self.embedding.reordered(order)
        self.uncertainty, self.waves = self.uncertainty[order], self.waves[order]
        self.themes, self.misfits = self.themes.take(order), self.misfits.take(order)
        self.centres = moved[self.centres]
        labels, representatives, centrality, weights = self.clusters
        self.clusters = Clusters(labels[order], moved[representatives], centrality[order], weights[:, order])

    def inherit(self, earlier: Self, moved: np.ndarray, themes: Themes) -> None:
        """Take over the questions of a learner of other rows. `themes` are those of the rows that are new."""
        self.answers, stayed = earlier.answers.moved(moved, self.answers.n_docs), np.flatnonzero(moved >= 0)
        self.waves[:] = max(earlier.waves.max(), earlier.answers.waves.max(initial=0)) + 1
        self.waves[moved[stayed]] = earlier.waves[stayed]
        waiting = stayed[earlier._unexplored()[stayed]]
        arrivals = np.delete(np.arange(len(self.waves)), moved[stayed])
        self.themes = self.themes.including(moved[waiting], earlier.themes.take(waiting))
        self.themes = self.themes.including(arrivals, themes)

    def clusters_of(self, embedding: Embedding) -> np.ndarray:
        """Return each document's nearest question of the first round."""
        return self.similarity.closest(embedding.points(), self.embedding.take(self.centres).points())

    def _beside_known(self, corpus: Corpus, unknown: sparse.csr_array) -> tuple[Points, Points]:
        """Return new documents and the landmarks, with further columns for the counts of `unknown` words."""
        known = self.embedding.take(self.embedding.landmarks)
        features = known.weighting.apply(self._tables(corpus), unknown)
        known.features.resize(len(self.embedding.landmarks), features.shape[1])
        return Points.of_features(features, known.sentences_of(corpus.vectors)), known.points(0)

    def _unexplored(self) -> np.ndarray:
        """Return which documents are novel and have no answer, in their theme or of their own."""
        answered, _ = self.answers.given()
        explored = np.isin(self.themes.labels, self.themes.labels[answered]) & (self.themes.labels >= 0)
        explored[answered] = True
        return self.themes.novel & ~explored

    def _passed_over(self) -> np.ndarray:
        """Return which documents are blank, and so not worth a question; unless there are no others."""
        blank = self.embedding.blank
        return blank & ~blank.all()

    def _sample(self) -> np.ndarray:
        """Return the rows to self-train on. They follow the documents through any change of their order."""
        landmarks = self.embedding.landmarks[~self._passed_over()[self.embedding.landmarks]]
        places = np.linspace(0, len(landmarks) - 1, min(len(landmarks), MOST_SELF_TRAINED))
        return landmarks[places.astype(int)]

    def _select(self, n: int, query: Query | None, among: np.ndarray | None = None) -> np.ndarray:
        blank, embedding = self._passed_over(), self.embedding
        barred = np.union1d(self.answers.rows, np.flatnonzero(blank))
        pool = Pool(
            embedding.points(), self.uncertainty * ~blank, self.answers.opened, barred, embedding.share
        )
        pool = pool if among is None else pool.among(among)
        free = np.delete(np.arange(len(pool.uncertainty)), pool.barred)
        if not (n := min(n, len(free))):
            return free[:0]
        query = query or (reduce_variance if self.answers.kind == "labels" else cover)
        rows = np.asarray(query(self._rng(_QUESTIONS), pool, n))
        if rows.shape != (n,) or rows.dtype.kind not in "iu" or len(np.intersect1d(rows, free)) < n:
            raise ValueError(f"query must return {n} different rows that are not barred, got {rows!r:.60}.")
        return rows if among is None else among[rows]

    def _rng(self, *stream: int) -> np.random.Generator:
        return np.random.default_rng([self.seed, *stream])

    def _tables(self, corpus: Corpus) -> list[Any]:
        return [corpus.counts, *(corpus.views[name].counts for name in self.views)]


def _by_turns(clusters: Clusters) -> np.ndarray:
    """Return the representatives: every cluster's most central, then every cluster's second, and so on."""
    rows = clusters.weights.indices
    return rows[np.argsort(ranks(clusters.labels, clusters.centrality)[rows], kind="stable")]
