"""`effects`: how a fit's topics, clusters or labels differ between documents."""

from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.base import is_regressor

from cotopic._curated_clusters import CuratedClusters
from cotopic._curated_topics import CuratedTopics
from cotopic._inputs import Estimator, new_input
from cotopic._mdc import MDC
from cotopic._topic_model import TopicModel
from cotopic.analysis import Regression, Shares, Trend, effects_table

if TYPE_CHECKING:
    from pandas import DataFrame


def effects(
    model: Any,
    X: Any,
    formula: str,
    *,
    columns: Any,
    groups: Any = None,
    level: float = 0.95,
    trend: bool = False,
) -> "DataFrame":
    """Each topic's difference in share for each term of a formula.

    The columns are the number of the `topic` or `cluster`; the `name` of a curated one, or of a class; and
    `term`, `effect`, `low`, `high` and `standard_error`. A category's effect is its difference from the first
    category, and a number's is for one unit, which for a date is a year. The intervals carry the uncertainty
    of each document's proportions, and take the topics as given. Rows with no known word, or with an empty
    cell, are left out.

    Args:
        model: Any fitted estimator. For MDC or a labeller, the shares are those of the documents that it puts
            in each cluster or class; for a labeller of quantities, the effects are on its prediction.
        X: The documents.
        formula: Such as "party * war + bs(year, df=6)". It need not be the one that an STM was fitted with.
        columns: A data frame or a mapping, with a row for each document.
        groups: The column, or its name, that says which rows belong together, such as the paragraphs of one
            speech. Without it such rows count as independent evidence, and the intervals are too narrow.
        level: The share of such intervals that hold the truth.
        trend: Take `formula` as the name of a column of dates or numbers, and give a row for each `period`:
            its `count` and `share` as observed, and the smooth `trend` with its band, `low` to `high`.
    """
    from pandas import DataFrame

    if not isinstance(formula, str):
        raise TypeError(f'formula must be a text such as "party + year", got {formula!r:.60}.')
    if not 0 < level < 1:
        raise ValueError(f"level must be between 0 and 1, got {level!r}.")
    shares = shares_of(model, X, columns)
    usable = ~np.isnan(shares.table[:, 0])
    if trend:
        return DataFrame(Trend.of(formula, columns, groups, usable).table(shares, level))
    regression = Regression.of(formula, columns, groups, usable)
    return DataFrame(effects_table(shares, regression.design, regression.effects(shares.table, level)))


def shares_of(model: Any, X: Any, columns: Any = None) -> Shares:
    """NaN for a document with no known word, or in a dropped cluster."""
    if isinstance(model, CuratedTopics | CuratedClusters):
        shares = model._shares(new_input(model.fitted, X, vectors=isinstance(model, CuratedClusters)))
        return shares._replace(noun=model._noun, titles=list(model.names_.values()))
    if not isinstance(model, Estimator):
        raise TypeError(f"model must be one of cotopic's fitted estimators, got a {type(model).__name__}.")
    corpus = new_input(model, X, vectors=not isinstance(model, TopicModel))
    if isinstance(model, TopicModel):
        return Shares.of_topics(corpus.counts, model.components_, model.word_counts_)
    are_quantities = is_regressor(model) or getattr(model, "task", None) == "regression"
    shares = Shares.of_labels(model.predict(corpus), are_quantities=are_quantities)
    shares.table[np.diff(corpus.counts.indptr) == 0] = np.nan
    return shares._replace(noun="cluster") if isinstance(model, MDC) else shares
