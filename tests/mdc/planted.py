"""Tables with known blocks, and the objective computed the slow way."""

import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score, mutual_info_score

from cotopic import MDC
from cotopic.mdc import InteractionGraph, schedules

_BASELINES = ["annealed", "sib", "itcc"]
ALGORITHMS = [
    "adaptive",
    "bekkerman",
    *(pytest.param(name, marks=pytest.mark.exhaustive) for name in _BASELINES),
]


def blocks(n_blocks, sizes, edges, *, seed=0, inside=2.0, outside=0.2):
    """A graph whose elements meet ten times as often within a block, and each variable's true blocks."""
    rng = np.random.default_rng(seed)
    truth = {name: rng.permutation(size) % n_blocks for name, size in sizes.items()}
    rates = {(a, b): np.where(truth[a][:, None] == truth[b], inside, outside) for a, b in edges}
    return InteractionGraph({pair: rng.poisson(rate) for pair, rate in rates.items()}), truth


def matrix(n_blocks=3, n_rows=60, n_columns=40, **options):
    """Documents x words counts, and the documents' true blocks."""
    pair = "documents", "words"
    graph, truth = blocks(n_blocks, dict(zip(pair, (n_rows, n_columns), strict=True)), [pair], **options)
    return graph.tables[pair].toarray(), truth["documents"]


def document_labels(X, n_clusters):
    """The default's labels, without the later steps: those cluster other variables, at a compilation each."""
    steps = schedules.annealed(InteractionGraph({("documents", "words"): np.ones((len(X), 1))}), n_clusters)
    return MDC(schedule=[s for s in steps if s.variable == "documents"], random_state=0).fit(X).labels_


def same_partition(a, b):
    return adjusted_rand_score(a, b) == 1


def slow_objective(graph, labels):
    """scikit-learn's mutual information of a list with one entry for each count."""
    total = 0.0
    for edge in graph.edges:
        cells = edge.table.tocoo()
        rows, columns = (np.repeat(index, cells.data.astype(int)) for index in (cells.row, cells.col))
        total += edge.weight * mutual_info_score(labels[edge.rows][rows], labels[edge.columns][columns])
    return total
