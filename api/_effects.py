"""`effects`: how a fit's topics, clusters or labels differ between documents."""

from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.base import is_regressor

from cotopic._curated_clusters import CuratedClusters
from cotopic._curated_topics import CuratedTopics
from cotopic._inputs import Estimator, new_input
from cotopic._topic_model import TopicModel
from cotopic.analysis import Regression, Shares, effects_table

if TYPE_CHECKING:
    from pandas import DataFrame


def effects(
    model: Any, X: Any, formula: str, *, columns: Any, groups: Any = None, level: float = 0.95
) -> "DataFrame":
    """Each topic's difference in share for each term of a formula: `topic`, `term`, `effect`, `low`, `high`.

    A category's effect is its difference from the first category, and a number's is for one unit, which for a
    date is a year. The intervals carry the uncertainty of each document's proportions, and take the topics
    as given. Rows with no known word, or with an empty cell, are left out.

    Args:
        model: Any fitted estimator. For MDC or a labeller, the shares are those of the documents that it puts
            in each cluster or class; for a labeller of quantities, the effects are on its prediction.
        X: The documents.
        formula: Such as "party * war + bs(year, df=6)". It need not be the one that an STM was fitted with.
        columns: A data frame or a mapping, with a row for each document.
        groups: The column, or its name, that says which rows belong together, such as the paragraphs of one
            speech. Without it such rows count as independent evidence, and the intervals are too narrow.
        level: The share of such intervals that hold the truth.
    """
    from pandas import DataFrame

    if not isinstance(formula, str):
        raise TypeError(f'formula must be a text such as "party + year", got {formula!r:.60}.')
    if not 0 < level < 1:
        raise ValueError(f"level must be between 0 and 1, got {level!r}.")
    shares = shares_of(model, X, columns)
    regression = Regression.of(formula, columns, groups, ~np.isnan(shares.table[:, 0]))
    return DataFrame(
        effects_table(shares.names, regression.design.names, regression.effects(shares.table, level))
    )


def shares_of(model: Any, X: Any, columns: Any = None) -> Shares:
    """NaN for a document with no known word, or in a dropped cluster."""
    if isinstance(model, CuratedTopics | CuratedClusters):
        return model._shares(new_input(model.fitted, X, vectors=isinstance(model, CuratedClusters)))
    if not isinstance(model, Estimator):
        raise TypeError(f"model must be one of cotopic's fitted estimators, got a {type(model).__name__}.")
    corpus = new_input(model, X, vectors=not isinstance(model, TopicModel))
    if isinstance(model, TopicModel):
        return Shares.of_topics(corpus.counts, model.components_, model.word_counts_)
    are_quantities = is_regressor(model) or getattr(model, "task", None) == "regression"
    shares = Shares.of_labels(model.predict(corpus), are_quantities=are_quantities)
    shares.table[np.diff(corpus.counts.indptr) == 0] = np.nan
    return shares
