"""Topics, clusters or classes as the report shows them: words, sizes, and places on a map."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from sklearn.preprocessing import normalize

from cotopic import analysis, report
from cotopic.analysis import relevant_words, token_shares, totals, typicality
from cotopic.corpus import Corpus, column_sums
from cotopic.report._panels import number
from cotopic.runtime import check_count

RELEVANCE = 0.6  # Sievert and Shirley's lambda, at the value that their readers found best
_WORDS = 15  # shown for a group
_MOST_MAPPED = 20_000  # documents in a figure
_PULL = 0.5  # how much a document's group counts on the map, where its words count 1
_BADGE = 4  # characters of a name that fit in a badge; groups with longer ones are numbered by size


@dataclass(frozen=True)
class Grouping:
    """One way to sort the documents.

    Attributes:
        noun: Such as "topic", "cluster", "class" or "range".
        names: Each group's name in documents.csv.
        members: Each document's group, or -1 if it is in none.
        strengths: How strongly it belongs there, from 0 to 1.
        measure: What that strength is.
        sizes: Each group's share of the collection.
        word_counts: Groups x words, counted in these documents. A word that they lack is never shown.
        remarks: A few words on each group, such as its effect on the response.
        titles: What a person calls each group, or "".
        other_counts: Each word's count in the documents that are in no group.
        proportions: Documents x groups, for topics.
        memberships: Documents x groups, where a document may be in several. `members` then has its rarest.
        children: For each parent, the groups beneath it in the report's next grouping, the largest first.
    """

    corpus: Corpus
    noun: str
    names: Sequence[str]
    members: np.ndarray
    strengths: np.ndarray
    measure: str
    sizes: np.ndarray
    word_counts: np.ndarray
    remarks: Sequence[str] = ()
    titles: Sequence[str] = ()
    other_counts: np.ndarray | float = 0.0
    proportions: np.ndarray | None = None
    memberships: np.ndarray | None = None
    children: Sequence[Sequence[int]] = ()

    @classmethod
    def of_topics(cls, corpus: Corpus, model: Any, proportions: np.ndarray) -> Self:
        """Return the topics. Each word's uses in `corpus` are divided by how likely each is to use it."""
        shares = token_shares(corpus.counts, proportions)
        names = list(map(str, range(len(shares))))
        members = np.where(proportions.any(axis=1), proportions.argmax(axis=1), -1)
        strongest = members, proportions.max(axis=1), "of its words"
        rates, uses = model.components_ * shares[:, None], column_sums(corpus.counts)
        overall = rates.sum(axis=0)
        if hasattr(model, "edits_") and model.edits_.drops:  # A dropped topic takes its words with it.
            overall = np.maximum(overall, model.word_counts_ / model.word_counts_.sum())
        counts = rates * np.divide(uses, overall, out=np.zeros_like(overall), where=overall > 0)
        more = {"other_counts": uses - counts.sum(axis=0), "proportions": proportions}
        return cls(corpus, "topic", names, *strongest, shares, counts, **more)

    @classmethod
    def of_partition(
        cls, corpus: Corpus, noun: str, names: Any, members: np.ndarray, confidence: np.ndarray | None
    ) -> Self:
        names = list(map(str, names))
        places = np.where(members < 0, len(names), members)  # Those in no group make a last one.
        counts = totals(places, len(names) + 1, corpus.counts).toarray()
        strengths = typicality(corpus.counts, places, counts) if confidence is None else confidence
        measure = "typical" if confidence is None else "sure"
        sizes = np.bincount(members[members >= 0], minlength=len(names)) / len(members)
        return cls(
            corpus, noun, names, members, strengths, measure, sizes, counts[:-1], other_counts=counts[-1]
        )

    @classmethod
    def of_labels(cls, corpus: Corpus, task: str, labels: np.ndarray, confidence: np.ndarray | None) -> Self:
        """Return the documents grouped by class or, for quantities, by quintile."""
        if isinstance(labels[0], list):
            listed, has, *_ = analysis.Shares.of_labels(labels)
            return cls.of_label_sets(corpus, listed, has > 0, has)
        if task == "classification":
            classes, members = np.unique(labels, return_inverse=True)
            return cls.of_partition(corpus, "class", classes.tolist(), members, confidence)
        fifths = np.searchsorted(np.quantile(labels, [0.2, 0.4, 0.6, 0.8]), labels)
        used, members = np.unique(fifths, return_inverse=True)
        names = [f"{number(labels[fifths == f].min())} to {number(labels[fifths == f].max())}" for f in used]
        return cls.of_partition(corpus, "range", names, members, None)

    @classmethod
    def of_label_sets(cls, corpus: Corpus, names: Any, has: np.ndarray, probabilities: np.ndarray) -> Self:
        """Return a group for each label. `has` says which labels each document has."""
        sizes, counts = has.mean(axis=0), (corpus.counts.T @ has.astype(np.float32)).T
        members = np.column_stack([np.full(len(has), 2), np.where(has, sizes, 3)]).argmin(axis=1) - 1
        strengths = np.pad(probabilities, [(0, 0), (0, 1)])[np.arange(len(has)), members]
        more = {"other_counts": column_sums(corpus.counts) - counts.sum(axis=0), "memberships": has}
        return cls(corpus, "class", list(map(str, names)), members, strengths, "sure", sizes, counts, **more)

    @property
    def n_members(self) -> np.ndarray:
        if self.memberships is not None:
            return self.memberships.sum(axis=0)
        return np.bincount(self.members[self.members >= 0], minlength=len(self.names))

    @cached_property
    def by_size(self) -> list[int]:
        return np.argsort(-self.sizes, kind="stable").tolist()

    def words(self, group: int, n: int) -> list[str]:
        return self.corpus.vocabulary[self._ranked(group, RELEVANCE)[:n]].tolist()

    def title(self, group: int) -> str:
        return self.titles[group] if len(self.titles) else ""

    @cached_property
    def labels(self) -> list[str]:
        """Each group's title, or else a name that is suggested by its words."""
        groups = range(len(self.names))
        words = {group: self.words(group, _WORDS) for group in groups if not self.title(group)}
        suggested = analysis.suggested_names(words, self.noun, self.corpus) if words else {}
        return [self.title(group) or suggested[group] for group in groups]

    def caption(self, group: int) -> str:
        name = self.names[group]
        return name if self.noun == "class" else f"{name}: {self.labels[group]}"

    def places(self, rows: np.ndarray) -> np.ndarray:
        """Return a point on the map for each of these documents, or NaN for one with nothing to go by."""
        counts, vectors = self.corpus.counts[rows], self.corpus.vectors
        if self.proportions is not None:
            return analysis.layout(np.sqrt(self.proportions[rows]) * (np.diff(counts.indptr) > 0)[:, None])
        units = normalize(analysis.latent_vectors(counts) if vectors is None else vectors[rows])
        belongs = (self.members[rows, None] == np.arange(len(self.names))) & units.any(axis=1, keepdims=True)
        return analysis.layout(np.hstack([units, np.float32(_PULL) * belongs]))

    def plot_shares(self, *, ax: Any = None) -> Any:
        """Return a figure of each group's share and words."""
        words = [self.words(group, 7) for group in range(len(self.names))]
        return report.plot_shares(self._captions, self.sizes, words, ax=ax)

    def plot_words(self, n: int = 8, **how: Any) -> Any:
        """Return a figure of each group's `n` most relevant words, with bars for their counts in it."""
        words = []
        for group, counts in enumerate(self.word_counts):
            columns = self._ranked(group, RELEVANCE, check_count(n, "n"))
            columns = columns[np.argsort(-counts[columns], kind="stable")]
            words.append(dict(zip(self.corpus.vocabulary[columns], counts[columns], strict=True)))
        return report.plot_words(self._captions, self.sizes, words, **how)

    def plot_map(self, *, ax: Any = None) -> Any:
        """Return a map of the documents, or of a random sample of them if there are very many."""
        rows = np.sort(np.random.default_rng(0).permutation(len(self.members))[:_MOST_MAPPED])
        return report.plot_map(self.places(rows), self.members[rows], self._captions, ax=ax)

    def plot_structure(self, by: Any = None, *, ax: Any = None) -> Any:
        """Return a figure of the documents' proportions. A cluster or a class is the whole of a document."""
        table = self.proportions
        if table is None:
            table = (self.members[:, None] == np.arange(len(self.names))).astype(np.float32)
        return report.plot_structure(table, self._captions, by, ax=ax)

    def as_json(self, rows: np.ndarray, points: np.ndarray) -> list[dict[str, Any]]:
        """Return the groups for the page, the largest first, with the words for any setting of its slider.

        `points` are the places of the documents `rows` on the map.
        """
        mapped, n_groups = np.where(np.isnan(points[:, 0]), -1, self.members[rows]), len(self.names)
        n_members = self.n_members
        are_short = max(map(len, self.names), default=0) <= _BADGE
        views = {
            name: (view.vocabulary, totals(self.members, n_groups, view.counts), view.counts.sum(axis=0))
            for name, view in self.corpus.views.items()
        }

        def described(rank: int, group: int) -> dict[str, Any]:
            columns = np.unique(np.concatenate([self._ranked(group, step) for step in np.linspace(0, 1, 6)]))
            counts = self.word_counts[group, columns], self._word_totals[columns]
            words = zip(self.corpus.vocabulary[columns], *(c.round(2).tolist() for c in counts), strict=True)
            items = {
                name: vocabulary[relevant_words(table[[group]].toarray()[0], everywhere, RELEVANCE, 8)]
                for name, (vocabulary, table, everywhere) in views.items()
            }
            return {
                "number": group,
                "name": self.names[group],
                "badge": self.names[group] if are_short else str(rank),
                "title": self.title(group) or ("" if are_short else self.names[group]),
                "headline": self.words(group, 6),
                "size": float(self.sizes[group]),
                "documents": int(n_members[group]),
                "remark": self.remarks[group] if self.remarks else "",
                "children": list(self.children[group]) if self.children else [],
                "place": analysis.densest(points[mapped == group]).tolist() if group in mapped else None,
                "words": list(words),
                "views": [[name, found.tolist()] for name, found in items.items() if len(found)],
            }

        return [described(rank, group) for rank, group in enumerate(self.by_size, 1)]

    @cached_property
    def _word_totals(self) -> np.ndarray:
        return self.word_counts.sum(axis=0, dtype=np.float64) + self.other_counts

    @property
    def _captions(self) -> list[str]:
        return list(map(self.caption, range(len(self.names))))

    def _ranked(self, group: int, relevance: float, n: int = _WORDS) -> np.ndarray:
        return relevant_words(self.word_counts[group], self._word_totals, relevance, n)
