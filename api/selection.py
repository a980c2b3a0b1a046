"""Choosing among topic models: which program, which settings, how many topics, and which seed."""

import inspect
import warnings
from collections.abc import Iterable, Mapping
from functools import partial
from itertools import combinations, product
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.base import clone
from sklearn.model_selection import train_test_split
from sklearn.utils import check_random_state

from cotopic._inputs import draw_seed, fit_input
from cotopic.analysis import Count, known_words, matched_cosines, weigh_counts
from cotopic.corpus import Corpus, column_sums, find_originals, halves, row_sums, rows_in_step
from cotopic.inference import NaturalGradient, UnreadColumnWarning
from cotopic.runtime import check_count

__all__ = ["Count", "Restarts", "agreement", "choose", "compare", "restarts", "sweep"]


class Restarts(NamedTuple):
    """Fits that differ only in where they started, the one with the highest objective first."""

    models: list[Any]
    agreement: np.ndarray  # models x models: the mean of `agreement` over the topics
    stability: np.ndarray  # for each topic of the first model, its mean agreement with the other models


class _Part(NamedTuple):
    """Some rows of the data."""

    X: Corpus
    y: Any
    columns: Any

    def fitted(self, estimator: Any) -> Any:
        return estimator.fit(self.X, self.y, columns=self.columns)


@rows_in_step
def sweep(
    estimator: Any,
    X: Any,
    y: Any = None,
    *,
    columns: Any = None,
    hold_out: float = 0.2,
    **values: Iterable[Any],
) -> list[dict[str, Any]]:
    """Return a row of held-out scores for each combination of `values`. All use the same split.

    A keyword names an argument of the estimator or of its program, as in `n_components=[5, 10]`. Each row has
    those arguments, the held-out "perplexity" and "score", the mean "coherence", the number of "unused"
    topics, and the fitted "model". If `model=` varies, a row has it as "program".
    `pandas.DataFrame(rows)` makes a table of them.
    """
    if not values:
        raise TypeError("sweep needs an argument to vary, such as n_components=[5, 10].")
    for name, some in values.items():
        if isinstance(some, str) or not isinstance(some, Iterable):
            raise TypeError(f"{name} must be a list of the values to try, got {some!r:.60}.")
    settings = [dict(zip(values, each, strict=True)) for each in product(*values.values())]
    clones = [_with(estimator, setting) for setting in settings]
    corpus = fit_input(clone(estimator), X)
    train, test = _split(_Part(corpus, y, columns), hold_out, estimator.random_state)

    def measures(model: Any) -> dict[str, Any]:
        return {
            "perplexity": model.perplexity(test.X, columns=test.columns),
            "score": model.score(test.X, test.y, columns=test.columns),
            "coherence": float(model.coherence(corpus).mean()),
            "unused": len(model.unused_topics(train.X, columns=train.columns)),
            "model": model,
        }

    settings = [{"program" if name == "model" else name: v for name, v in each.items()} for each in settings]
    return [setting | measures(train.fitted(each)) for setting, each in zip(settings, clones, strict=True)]


@rows_in_step
def compare(
    estimators: Mapping[str, Any],
    X: Any,
    y: Any = None,
    *,
    columns: Any = None,
    hold_out: float = 0.2,
    random_state: Any = 0,
) -> list[dict[str, Any]]:
    """Return a row for each estimator, ranked by held-out likelihood on one split, the best first.

    Each predicts the same half of every held-out document from the other half, and reads the `columns` that
    it needs. A row has the estimator's "name", its "perplexity", its "log_likelihood" for each token, the
    "difference" between that and the best one's, the difference's "standard_error" over the held-out
    documents, and the fitted "model".
    """
    if not isinstance(estimators, Mapping) or len(estimators) < 2:
        raise TypeError(
            "estimators must map two or more names to estimators, such as LDA(10, model=program)."
        )
    seeds, corpus = check_random_state(random_state), fit_input(clone(next(iter(estimators.values()))), X)
    train, test = _split(_Part(corpus, y, columns), hold_out, seeds)
    known = known_words(test.X.counts, column_sums(train.X.counts))
    seen, unseen = halves(np.random.default_rng(draw_seed(seeds)), known)
    if np.count_nonzero(tokens := row_sums(unseen)) < 2:
        raise ValueError("The held-out documents have too few known words to compare the estimators.")
    with warnings.catch_warnings(action="ignore", category=UnreadColumnWarning):
        models = {name: train.fitted(clone(estimator)) for name, estimator in estimators.items()}
        logs = {
            name: model.posterior_.log_likelihood(model._data(seen, test.columns), unseen)
            for name, model in models.items()
        }
    ranked = sorted(models, key=lambda name: -logs[name].sum())

    def row(name: str) -> dict[str, Any]:
        differences = logs[name] - logs[ranked[0]]
        mean, difference = (float(each.sum() / tokens.sum()) for each in (logs[name], differences))
        return {
            "name": name,
            "perplexity": float(np.exp(-mean)),
            "log_likelihood": mean,
            "difference": difference,
            "standard_error": float(np.linalg.norm(differences - difference * tokens) / tokens.sum()),
            "model": models[name],
        }

    return list(map(row, ranked))


def choose(estimator: Any, X: Any) -> list[Count]:
    """Return the scores of several numbers of topics, the best first.

    Each number is fitted twice, with a different seed and a different third of the documents held out. At
    most 20,000 documents are used. The fits are only compared with each other, so they skip the sampler.
    """
    seeds = check_random_state(estimator.random_state)
    if estimator.method is None and isinstance(estimator.guide, str):
        estimator = clone(estimator).set_params(method=NaturalGradient)

    def fit(n_topics: int, counts: Any) -> Any:
        return clone(estimator).set_params(n_components=n_topics, random_state=draw_seed(seeds)).fit(counts)

    rng = np.random.default_rng(draw_seed(seeds))
    return weigh_counts(rng, fit_input(clone(estimator), X).counts, fit)


@rows_in_step
def restarts(estimator: Any, X: Any, y: Any = None, *, columns: Any = None, n: int = 5) -> Restarts:
    """Return `n` fits from different starting points, and how well their topics agree.

    The default start is nearly the same for every seed, so only the first clone takes it. The others start
    from random topics.
    """
    seeds = check_random_state(estimator.random_state).randint(2**31 - 1, size=check_count(n, "n", minimum=2))
    starts = [estimator.init] + ["prior" if estimator.init is None else estimator.init] * (n - 1)
    models = [
        clone(estimator).set_params(random_state=int(seed), init=start).fit(X, y, columns=columns)
        for seed, start in zip(seeds, starts, strict=True)
    ]
    models.sort(key=lambda model: -model.history_[-1])
    pairs = {(i, j): agreement(models[i], models[j]) for i, j in combinations(range(n), 2)}
    table = np.eye(n)
    for (i, j), by_topic in pairs.items():
        table[i, j] = table[j, i] = by_topic.mean()
    return Restarts(models, table, np.mean([pairs[0, j] for j in range(1, n)], axis=0))


def agreement(first: Any, second: Any) -> np.ndarray:
    """Return the cosine of each of the first model's topics with its match in the second, or else 0.

    Topics are paired one to one so that the cosines have the largest sum.
    """
    a, b = first.components_, second.components_
    if a.shape[1] != b.shape[1] or not np.array_equal(first.vocabulary_, second.vocabulary_):
        raise ValueError("The two models were fitted on different words, so their topics cannot be compared.")
    return matched_cosines(a, b)


def _with(estimator: Any, setting: dict[str, Any]) -> Any:
    """Return a clone with these arguments of its own, or of its program."""
    own = {name: value for name, value in setting.items() if name in estimator.get_params()}
    changed = clone(estimator).set_params(**own)
    if bound := {name: value for name, value in setting.items() if name not in own}:
        takes = inspect.signature(changed.model).parameters if callable(changed.model) else ()
        if unknown := [name for name in bound if name not in takes]:
            raise TypeError(f"Neither the estimator nor its program has the argument {unknown[0]!r}.")
        changed.set_params(model=partial(changed.model, **bound))
    return changed


def _split(whole: _Part, hold_out: float, random_state: Any) -> list[_Part]:
    """Return the rows to fit and the rows to hold out. Copies are in neither, lest they be in both."""

    def taken(name: str, cells: Any, rows: np.ndarray) -> Any:
        if cells is None:
            return None
        if isinstance(cells, Mapping):
            return {key: taken(f"The column {key!r}", column, rows) for key, column in cells.items()}
        if (size := cells.shape[0] if hasattr(cells, "shape") else len(cells)) != len(whole.X):
            raise ValueError(f"{name} has {size:,} rows, but X has {len(whole.X):,}.")
        if hasattr(cells, "iloc"):
            return cells.iloc[rows]
        if sparse.issparse(cells):
            return cells.tocsr()[rows]
        return cells[rows] if hasattr(cells, "shape") else [cells[row] for row in rows]

    originals = np.unique(find_originals(whole.X.counts))
    parts = train_test_split(originals, test_size=hold_out, random_state=random_state)
    return [
        _Part(whole.X[rows], taken("y", whole.y, rows), taken("columns", whole.columns, rows))
        for rows in parts
    ]
