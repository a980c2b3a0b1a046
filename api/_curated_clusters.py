"""A clustering whose clusters can be named, merged, dropped and split."""

from itertools import chain, zip_longest
from typing import Any

import numpy as np
from sklearn.base import clone

from cotopic import analysis
from cotopic._curated import N_WORDS, Curated
from cotopic._inputs import new_input, reusable
from cotopic._mdc import MDC
from cotopic._plots import Plots
from cotopic.runtime import saved


@saved("CuratedClusters")
class CuratedClusters(Plots, Curated):
    """An `MDC` as `curate` returns it. The documents of a dropped cluster are in none, which is -1.

    Any parents take the numbers after the clusters', and can be named, merged and dropped too.

    Attributes:
        fitted: The model beneath, with its clusters as they were fitted.
    """

    _noun = "cluster"

    @property
    def labels_(self) -> np.ndarray:
        """The number of each fitted document's cluster."""
        return self.edits_.assignments[self._labels()]

    @property
    def parents_(self) -> dict[int, int]:
        """For each of `numbers_`, the number of its parent. Empty if the fit has one level."""
        return self.edits_.kept_parents

    def table(self) -> list[dict[str, Any]]:
        """Return a row for each cluster, as for topics. Any parents follow, and `level` tells them apart."""
        if not (parents := self.edits_.parents | self.parents_):
            return super().table()
        return [
            row
            | {
                "level": "cluster" if row["cluster"] in parents else "parent",
                "parent": parents.get(row["cluster"]),
            }
            for row in super().table()
        ]

    def predict(self, X: Any) -> np.ndarray:
        """Return the number of each new document's cluster. An edit moves no document of another cluster."""
        return self.edits_.assignments[self._labels(reusable(X))]

    def predict_proba(self, X: Any, *, rows: Any = None) -> np.ndarray:
        """Return documents x `numbers_`. What a row lacks of 1 belongs to dropped clusters.

        `rows` is as for `MDC.predict_proba`.
        """
        table = self.fitted.predict_proba(X := reusable(X), rows=rows)
        table = np.pad(table, [(0, 0), (0, self._n_parents)])
        for split in self._splits:
            table = split.divided(table, split.model.predict_proba(self._input(X)))
        return self.edits_.summed(table)

    @property
    def _n_parents(self) -> int:
        return len(set(self._parents().values()))

    def _parents(self) -> dict[int, int]:
        parents = self.fitted.parents_
        return {} if parents is None else dict(enumerate((len(parents) + parents).tolist()))

    def _labels(self, X: Any = None) -> np.ndarray:
        """Return the clusters of `X`, or of the fitted documents, before any merge or drop."""
        labels = self.fitted.labels_.copy() if X is None else self.fitted.predict(X)
        first = self.fitted.labels_.max() + 1 + self._n_parents
        for sources, model in self._splits:
            if len(rows := np.flatnonzero(np.isin(labels, sources))):
                labels[rows] = first + (model.labels_ if X is None else model.predict(self._input(X)[rows]))
            first += model.labels_.max() + 1
        return labels

    def _input(self, X: Any) -> Any:
        corpus = new_input(self.fitted, X)
        return corpus.counts if self.vocabulary_ is None else corpus

    def _fit_split(self, sources: list[int], X: Any, n: int, **how: Any) -> MDC:
        documents, labels = self._input(X), self._labels()
        if documents.shape[0] != len(labels):
            raise ValueError(
                f"X must be the {len(labels):,} documents of the fit, but has {documents.shape[0]:,}."
            )
        if len(rows := np.flatnonzero(np.isin(labels, sources))) < n:
            raise ValueError(f"The cluster has {len(rows)} document(s): too few to split it in {n}.")
        model = clone(self.fitted).set_params(n_clusters=n, schedule=None).fit(documents[rows], **how)
        if model.labels_.max() + 1 < n:
            raise ValueError(f"The cluster's documents are too much alike to split it in {n}.")
        return model

    def _words(self) -> list[list[str]]:
        described = self.fitted.describe(N_WORDS)
        described += self.fitted.describe(N_WORDS, parents=True) if self._n_parents else []
        described += [each for split in self._splits for each in split.model.describe(N_WORDS)]
        return [list(map(str, [*each.values(), []][1])) for each in described]  # The first are its members.

    def _words_and_examples(self, X: Any, n: int, **how: Any) -> list[tuple[list[str], np.ndarray]]:
        counts, labels, words = new_input(self.fitted, X).counts, self.predict(X), self._words()
        places = np.unique(labels, return_inverse=True)[1]
        typicality = analysis.typicality(
            counts, places, analysis.totals(places, places.max() + 1, counts).toarray()
        )
        ranked = np.argsort(-typicality, kind="stable")

        def in_turn(number: int) -> list[str]:
            turns = chain.from_iterable(zip_longest(*(words[part] for part in self.edits_.members(number))))
            return list(dict.fromkeys(filter(None, turns)))[:N_WORDS]

        return [(in_turn(number), ranked[labels[ranked] == number][:n]) for number in self.edits_.kept]
