"""What one set of answers says about any document of an atlas."""

from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Float, Int

from cotopic.clustered import Clusters, pool_answers
from cotopic.labelling._atlas import Atlas
from cotopic.labelling._spreading import ClassSpreader, Guess, NumberSpreader
from cotopic.runtime import saved


@saved("Labelling")
class Labelling(NamedTuple):
    spreader: ClassSpreader | NumberSpreader
    scores: Float[np.ndarray, " candidates"]  # The spreader is that of the highest.
    copies: tuple[Int[np.ndarray, " heard"], np.ndarray] | None = None  # some clusters, and their answers

    @classmethod
    def fit(cls, atlas: Atlas, rows: np.ndarray, answers: np.ndarray, *, numeric: bool) -> Self:
        kind, known = NumberSpreader if numeric else ClassSpreader, atlas.take(rows)
        spreaders = [
            kind.fit(known.documents(candidate), atlas.weighting.table_of, answers)
            for candidate in range(len(atlas.places))
        ]
        scores = -np.array([spreader.loss for spreader in spreaders])
        return cls(spreaders[scores.argmax()], scores)

    @property
    def candidate(self) -> int:
        return int(self.scores.argmax())

    def copying(self, clusters: Clusters, rows: np.ndarray, answers: np.ndarray, *, weighted: bool) -> Self:
        """The labelling in which a cluster that has answers takes its label from those alone."""
        vote = isinstance(self.spreader, ClassSpreader)
        return self._replace(copies=pool_answers(clusters, rows, answers, weighted=weighted, vote=vote))

    def guess(self, atlas: Atlas, clusters: Int[np.ndarray, " docs"]) -> Guess:
        documents = atlas.documents(self.candidate)
        guess = self.spreader.guess(documents)
        if self.copies is None:
            return guess
        heard, pooled = self.copies
        copied = np.isin(clusters, heard)
        guess.labels[copied] = pooled[np.searchsorted(heard, clusters[copied])]
        return self.spreader.guess(documents, guess.labels)
