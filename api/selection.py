"""Choosing among topic models: how many topics, and which seed."""

from collections.abc import Iterable
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone
from sklearn.model_selection import train_test_split
from sklearn.utils import check_random_state

from cotopic._inputs import fit_input
from cotopic.analysis import Count, matched_cosines, weigh_counts
from cotopic.runtime import check_count

__all__ = ["Count", "Restarts", "agreement", "choose", "restarts", "sweep"]


class Restarts(NamedTuple):
    """Fits that differ only in their seeds, the one with the highest objective first."""

    models: list[Any]
    agreement: np.ndarray  # models x models: the mean of `agreement` over the topics
    stability: np.ndarray  # for each topic of the first model, its mean agreement with the other models


def sweep(
    estimator: Any, X: Any, y: Any = None, *, n_components: Iterable[int], hold_out: float = 0.2
) -> list[dict[str, Any]]:
    """Fit a clone for each number of topics, on one split, which the estimator's `random_state` chooses.

    Each row has "n_components", the held-out "perplexity" and "score", the mean "coherence", the number of
    "unused" topics, and the fitted "model". `pandas.DataFrame(rows)` makes a table of them.
    """
    corpus = fit_input(clone(estimator), X)
    arrays = (corpus,) if y is None else (corpus, y)
    parts = train_test_split(*arrays, test_size=hold_out, random_state=estimator.random_state)
    train, test = parts[0::2], parts[1::2]

    def row(n_topics: int) -> dict[str, Any]:
        model = clone(estimator).set_params(n_components=n_topics).fit(*train)
        return {
            "n_components": n_topics,
            "perplexity": model.perplexity(test[0]),
            "score": model.score(*test),
            "coherence": float(model.coherence(corpus).mean()),
            "unused": len(model.unused_topics(train[0])),
            "model": model,
        }

    return [row(n_topics) for n_topics in n_components]


def choose(estimator: Any, X: Any) -> list[Count]:
    """Search for a number of topics, and return what each count that was tried gave, the best first.

    Each is fitted twice, with different seeds, on different two thirds of at most 20,000 documents.
    """
    seeds = check_random_state(estimator.random_state)

    def fit(n_topics: int, counts: Any) -> Any:
        seed = seeds.randint(2**31 - 1)
        return clone(estimator).set_params(n_components=n_topics, random_state=seed).fit(counts)

    rng = np.random.default_rng(seeds.randint(2**31 - 1))
    return weigh_counts(rng, fit_input(clone(estimator), X).counts, fit)


def restarts(estimator: Any, X: Any, y: Any = None, *, n: int = 5) -> Restarts:
    """Fit `n` clones, with seeds that are drawn from the estimator's `random_state`."""
    seeds = check_random_state(estimator.random_state).randint(2**31 - 1, size=check_count(n, "n", minimum=2))
    models = [clone(estimator).set_params(random_state=int(seed)).fit(X, y) for seed in seeds]
    models.sort(key=lambda model: -model.history_[-1])
    pairs = {(i, j): agreement(models[i], models[j]) for i, j in combinations(range(n), 2)}
    table = np.eye(n)
    for (i, j), by_topic in pairs.items():
        table[i, j] = table[j, i] = by_topic.mean()
    return Restarts(models, table, np.mean([pairs[0, j] for j in range(1, n)], axis=0))


def agreement(first: Any, second: Any) -> np.ndarray:
    """For each topic of one fitted model, its cosine with its partner in another; 0 if it gets none.

    Topics are paired one to one so that the cosines have the largest sum.
    """
    a, b = first.components_, second.components_
    if a.shape[1] != b.shape[1] or not np.array_equal(first.vocabulary_, second.vocabulary_):
        raise ValueError("The two models were fitted on different words, so their topics cannot be compared.")
    return matched_cosines(a, b)
