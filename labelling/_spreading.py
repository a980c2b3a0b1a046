"""The model that labels any embedded document: a fitted regression, or copies of the clusters' answers."""

from collections.abc import Iterator
from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Float, Int

from cotopic.clustered import Clusters, pool_answers
from cotopic.labelling._class_model import ClassModel
from cotopic.labelling._embedding import Embedding
from cotopic.labelling._evidence import Prediction, folds
from cotopic.labelling._list_model import LabelSetModel
from cotopic.labelling._number_model import NumberModel
from cotopic.runtime import blocks, saved

Copies = tuple[Int[np.ndarray, " answered"], np.ndarray]  # some clusters, and their pooled answers


@saved("LabelModel")
class LabelModel(NamedTuple):
    """The best of the models that were fitted on the candidate clusterers' embeddings.

    Attributes:
        scores: Each candidate's mean log probability for a held-out answer.
        copies: If given, these clusters take their labels from their own answers alone.
    """

    predictor: ClassModel | LabelSetModel | NumberModel
    scores: Float[np.ndarray, " candidates"]
    copies: Copies | None = None

    @classmethod
    def best_of(cls, candidates: list[ClassModel | LabelSetModel | NumberModel]) -> Self:
        scores = -np.array([candidate.loss for candidate in candidates])
        return cls(candidates[scores.argmax()], scores)

    @property
    def candidate(self) -> int:
        return int(self.scores.argmax())

    def copying(self, clusters: Clusters, rows: np.ndarray, answers: np.ndarray, *, weighted: bool) -> Self:
        """Return the model in which each cluster that has answers copies them to its documents."""
        if not len(rows):
            return self._replace(copies=None)
        vote = not isinstance(self.predictor, NumberModel)
        return self._replace(copies=pool_answers(clusters, rows, answers, weighted=weighted, vote=vote))

    def outputs(self, embedding: Embedding) -> np.ndarray:
        """Return the predictor's outputs, which for classes are their probabilities."""
        return np.vstack([outputs for _, outputs in self._in_blocks(embedding)])

    def predict(self, embedding: Embedding, clusters: Int[np.ndarray, " docs"]) -> Prediction:
        return _joined([self._decide(outputs, clusters[run]) for run, outputs in self._in_blocks(embedding)])

    def held_out(
        self, clusters: Clusters, rows: np.ndarray, answers: np.ndarray, *, weighted: bool
    ) -> Prediction:
        """Return the prediction for each answered row that was made without its answer."""
        parts, predictions = folds(len(rows)), []
        for fold in parts:
            model, others = self, np.delete(np.arange(len(rows)), fold)
            if self.copies:
                model = self.copying(clusters, rows[others], answers[others], weighted=weighted)
            predictions.append(model._decide(self.predictor.held_out[fold], clusters.labels[rows[fold]]))
        order = np.argsort(np.concatenate(parts))
        return Prediction(*(part[order] for part in _joined(predictions)))

    def _in_blocks(self, embedding: Embedding) -> Iterator[tuple[slice, np.ndarray]]:
        """Yield the outputs a block of rows at a time, since every document has one for each class."""
        documents = embedding.points(self.candidate)
        width = documents.vectors.shape[1] + self.predictor.held_out.shape[1]
        for run in blocks(max(len(documents.vectors), 1), width):
            yield run, self.predictor.outputs(documents.take(run))

    def _decide(self, outputs: np.ndarray, clusters: Int[np.ndarray, " docs"]) -> Prediction:
        prediction = self.predictor.decide(outputs)
        if self.copies is None or isinstance(self.predictor, LabelSetModel):
            return prediction
        answered, pooled = self.copies
        copied = np.isin(clusters, answered)
        prediction.labels[copied] = pooled[np.searchsorted(answered, clusters[copied])]
        return self.predictor.decide(outputs, prediction.labels)


def _joined(predictions: list[Prediction]) -> Prediction:
    return Prediction(*map(np.concatenate, zip(*predictions, strict=True)))
