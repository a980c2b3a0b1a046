"""Which of some new documents are unlike a collection, and what they have in common.

A new document of a known theme lies among known documents. One of a new theme lies among other new ones, far
more of them than their share of the two collections explains.
"""

from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Bool, Float, Int
from scipy import sparse
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import squareform

from cotopic.corpus import unit
from cotopic.labelling._features import say_something
from cotopic.runtime import Kernel, Points, saved

MOST_COMPARED = 10_000  # new documents. Any others follow the nearest of those.
NEIGHBOURS, STEPS = 10, 2
LEAST_EXCESS, DEVIATIONS = 0.15, 1.6
PROBES, STRAY = 2000, 0.002  # The share of known documents that lie as far from the others as a stray does.
WALK, LEAST_OVERLAP = 4, 0.1
SMALLEST = 4  # documents in a theme


@saved("Themes")
class Themes(NamedTuple):
    """The documents that are unlike anything seen before, in candidate themes.

    Attributes:
        novel: Whether each document is such a one.
        labels: Its theme, from 0 for the largest; -1 if it is not novel, or has too few like it.
        strength: The share of the documents around it that no known theme explains; 0 unless it is novel.
    """

    novel: Bool[np.ndarray, " docs"]
    labels: Int[np.ndarray, " docs"]
    strength: Float[np.ndarray, " docs"]

    @classmethod
    def none(cls, n_docs: int) -> Self:
        return cls(np.zeros(n_docs, bool), np.full(n_docs, -1, np.int32), np.zeros(n_docs, np.float32))

    def take(self, rows: np.ndarray) -> Self:
        """Return the entries of some documents."""
        return type(self)(*(part[rows] for part in self))

    def put(self, rows: np.ndarray, others: "Themes") -> None:
        for ours, theirs in zip(self, others, strict=True):
            ours[rows] = theirs


def find_themes(rng: np.random.Generator, new: Points, known: Points, share: float) -> Themes:
    """`share` is that of the sentence vectors in the similarity."""
    kernel, n_new = Kernel(words=1 - share, sentences=share), len(new.vectors)
    # No more than the known ones, so that new neighbours are never the rule.
    compared, others = np.split(rng.permutation(n_new), [min(MOST_COMPARED, len(known.vectors))])
    sample = new.take(compared)
    _, to_known = kernel.nearest(sample, known, NEIGHBOURS)
    links = kernel.links(sample, sample, NEIGHBOURS, but_self=True).tocoo()
    reach = _reach(links, to_known)
    links.data *= links.data > reach[links.row]  # A tie goes to the known document.
    links = sparse.csr_array(links > 0, dtype=np.float32)

    odds = len(compared) / len(known.vectors)
    excess = _new_share(links, np.sum(to_known > 0, axis=1)) * (1 + odds) - odds
    is_stray = (to_known[:, 0] < _loneliness(rng, kernel, known)) & say_something(sample)
    is_novel = is_stray | (excess > LEAST_EXCESS + DEVIATIONS * np.sqrt(odds / NEIGHBOURS))
    strength = np.where(is_stray, np.maximum(excess, 0.5), excess)

    themes, rows = Themes.none(n_new), np.flatnonzero(is_novel)
    found = Themes(is_novel[rows], _grouped(links[rows][:, rows]), strength[rows])
    themes.put(compared[rows], found)
    if len(rows) and len(others):
        nearest, alike = (part[:, 0] for part in kernel.nearest(new.take(others), sample.take(rows), 1))
        close = alike > reach[rows][nearest]
        _, rival = kernel.nearest(new.take(others[close]), known, 1)
        close[close] = alike[close] > rival[:, 0]
        themes.put(others[close], found.take(nearest[close]))
    return themes._replace(labels=by_size(themes.labels))


def by_size(labels: Int[np.ndarray, " docs"]) -> Int[np.ndarray, " docs"]:
    """Numbered from the largest, without those that are too small."""
    sizes = np.bincount(labels[labels >= 0])
    numbers = np.where(sizes >= SMALLEST, np.argsort(np.argsort(-sizes, kind="stable")), -1)
    return np.append(numbers, -1).astype(np.int32)[labels]


def _reach(links: sparse.coo_array, to_known: np.ndarray) -> Float[np.ndarray, " new"]:
    """The similarity of the first document, new or known, that is not among the nearest."""
    to_new = np.zeros((len(to_known), NEIGHBOURS + 1))
    to_new[links.row, np.arange(links.nnz) - np.searchsorted(links.row, links.row)] = links.data
    return np.sort(np.hstack([to_new, to_known.clip(0)]))[:, -NEIGHBOURS - 1]


def _new_share(links: sparse.csr_array, n_known: np.ndarray) -> Float[np.ndarray, " new"]:
    """Among each document's neighbours, averaged with that of its new ones."""
    n_new = links.sum(axis=1)
    around = own = n_new / np.clip(n_new + n_known, 1, NEIGHBOURS)
    for _ in range(STEPS):
        around = (own + links @ around) / (1 + n_new)
    return around


def _loneliness(rng: np.random.Generator, kernel: Kernel, known: Points) -> float:
    """A similarity to the nearest other that hardly any known document falls below."""
    probes = rng.permutation(np.flatnonzero(say_something(known)))[:PROBES]
    alike = kernel.nearest(known.take(probes), known, 2)[1][:, -1]
    if len(alike) * STRAY < 1:  # Too few to tell how lonely they get.
        return max(alike.min(initial=1) / 2, 1e-6)
    return max(float(np.quantile(alike, STRAY)), 1e-6)


def _grouped(links: sparse.csr_array) -> Int[np.ndarray, " novel"]:
    """Average linkage, by how much the short random walks from two documents overlap."""
    if (n_docs := links.shape[0]) < 2:
        return np.zeros(n_docs, int)
    links = links + links.T + sparse.eye_array(n_docs, dtype=np.float32)
    step, reached = sparse.diags_array(1 / links.sum(axis=1)) @ links, np.eye(n_docs, dtype=np.float32)
    for _ in range(WALK):
        reached = step @ reached
    reached = unit(reached)
    distances = squareform(1 - reached @ reached.T, checks=False).clip(0)
    return fcluster(linkage(distances, "average"), 1 - LEAST_OVERLAP, "distance") - 1
