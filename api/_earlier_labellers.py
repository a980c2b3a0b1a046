"""How a labeller that 0.1 or 0.2 saved goes on predicting what it did.

Its model is replaced by today's with the next answer, and its embedding when its documents change.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy import special
from sklearn.preprocessing import normalize

from cotopic.corpus import neighbours, unit
from cotopic.labelling import Embedding, Prediction, Process
from cotopic.runtime import Points, saved


@saved("EmbeddingOf0.2")
class EarlierEmbedding(Embedding):
    """An embedding in which sentence vectors have a share. It kept `by_words` only if they led."""

    def place(self, documents: Points) -> list[np.ndarray]:
        projection, sentences, placed = self.projection, documents.sentences, []
        assert projection is not None and sentences is not None and self.sentences is not None
        for candidate, known in enumerate(self.vectors):
            if self.by_words:
                words = self.by_words[candidate]
                of_each_word = normalize(self.features.T, "l1") @ (words - words.mean(axis=0))
                own = projection.join(sentences, unit(documents.features @ of_each_word))
                around = neighbours(own, self.search.n, projection.join(self.sentences, words)) @ known
            else:
                links = self.search.links(documents, self.points(0), self.share)
                around = links.power(self.link_power) @ known
                own = projection.join(sentences, unit(around[:, sentences.shape[1] :]))
            placed.append(projection.move(own, around))
        return placed


@saved("ClassModelOf0.2")
class EarlierClassModel(NamedTuple):
    """A power of the regression's scores, revised by the classes' centroids and by the words' classes."""

    process: Process
    classes: np.ndarray
    calibration: np.ndarray
    least_score: float
    opinions: tuple[dict[str, Any], ...] = ()

    @property
    def held_out(self) -> np.ndarray:
        return self._calibrated(self.process.held_out.mean)

    def outputs(self, documents: Points) -> np.ndarray:
        table, features = self._calibrated(self.process.mean(documents)), documents.features
        for opinion in self.opinions:
            weight = opinion["weight"]
            if "shares" in opinion:
                n_words = np.diff(features.indptr)[:, None].astype(float)
                by_words = (normalize(features, "l1") @ opinion["shares"]).toarray()
                step = weight * (n_words > 0) / (1 + n_words ** opinion["fading"])
                table = table + step * (by_words - table)
            else:
                scores = (features @ opinion["features"].T).toarray()
                scores = scores + documents.sentences @ opinion["sentences"].T
                pooled = special.softmax((1 - weight) * np.log(table) + weight * scores, axis=1)
                table = pooled * table.sum(axis=1, keepdims=True)
        return table

    def decide(self, outputs: np.ndarray, labels: np.ndarray | None = None) -> Prediction:
        codes = outputs.argmax(axis=1) if labels is None else np.searchsorted(self.classes, labels)
        confidence = outputs[np.arange(len(codes)), codes]
        return Prediction(self.classes[codes], confidence, 1 - confidence)

    def _calibrated(self, scores: np.ndarray) -> np.ndarray:
        log_power, log_unseen = self.calibration
        logits = np.exp(log_power) * np.log(np.maximum(scores, 0) + self.least_score)
        return special.softmax(np.column_stack([logits, np.full(len(scores), log_unseen)]), axis=1)[:, :-1]
