"""`effects`: how a fit's topics, clusters or labels differ between documents."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.base import is_classifier, is_regressor

from cotopic._curated_clusters import CuratedClusters
from cotopic._curated_topics import CuratedTopics
from cotopic._inputs import Estimator, new_input, reusable
from cotopic._labeller import ClusterLabeller
from cotopic._mdc import MDC
from cotopic._topic_model import TopicModel
from cotopic.analysis import (
    NOWHERE,
    Regression,
    Shares,
    Trend,
    effects_table,
    with_types,
)
from cotopic.corpus import (
    Corpus,
    checked_labels,
    identities,
    is_blank,
    label_sets,
    locate,
    rows_in_step,
    unlabelled,
)

if TYPE_CHECKING:
    from pandas import DataFrame


@rows_in_step
def effects(
    model: Any,
    X: Any,
    formula: str,
    *,
    columns: Any,
    groups: Any = None,
    level: float = 0.95,
    trend: bool = False,
    types: Mapping[str, str] | None = None,
    y: Any = None,
) -> "DataFrame":
    """Return a frame with each topic's difference in share for each term of a formula.

    The columns are the number of the `topic` or `cluster`; the `name` of a curated one, or of a class; and
    `term`, `effect`, `low`, `high` and `standard_error`. A category's effect is its difference from the first
    category, and a number's is for one unit, which for a date is a year. The intervals carry the uncertainty
    of each document's proportions, and take the topics as given. Blank documents, and rows with an empty
    cell, are left out. For topics, a document is blank if it has no known word. For clusters and labels, it
    must have no vector and no item in a view either.

    Args:
        model: Any fitted estimator. For MDC or a labeller, the shares are those of the documents in each
            cluster or class; for a labeller of quantities, the effects are on its prediction. A document of
            the fit counts as it stands in `labels_`, with its answer, and only the others are predicted.
        X: The documents.
        formula: Such as "party * war + bs(year, df=6)". It need not be the one that an STM was fitted with.
        columns: A data frame or a mapping, with a row for each document.
        groups: The column, or its name, that says which rows belong together, such as the paragraphs of one
            speech. By default, rows that share a covariate and are alike count as a group, with a warning.
            False takes every row as independent.
        level: The share of such intervals that hold the truth.
        trend: Take `formula` as the name of a column of dates or numbers, and give a row for each `period`:
            its `count` and `share` as observed, and the smooth `trend` with its band, `low` to `high`.
        types: What some columns are, where their cells leave it open, as `{"store": "category"}`. The types
            are those of `read_corpus`.
        y: For a model that predicts labels, those that are known, with None or NaN for the others. The
            effects are then on the labels with the gaps filled in, as those of `cotopic predict` are.
    """
    from pandas import DataFrame

    if not isinstance(formula, str):
        raise TypeError(f'formula must be a text such as "party + year", got {formula!r:.60}.')
    if not 0 < level < 1:
        raise ValueError(f"level must be between 0 and 1, got {level!r}.")
    columns, shares = with_types(columns, types), shares_of(model, X, y)
    usable = ~np.isnan(shares.table[:, 0])
    if trend:
        return DataFrame(Trend.of(formula, columns, groups, usable).given(shares.table).table(shares, level))
    regression = Regression.of(formula, columns, groups, usable).given(shares.table)
    return DataFrame(effects_table(shares, regression.design, regression.effects(shares.table, level)))


def shares_of(model: Any, X: Any, y: Any = None) -> Shares:
    """Return each document's shares of the topics, clusters or labels, with NaN if it is blank or dropped."""
    is_curated = isinstance(model, CuratedTopics | CuratedClusters)
    if not isinstance(fitted := model.fitted if is_curated else model, Estimator):
        raise TypeError(f"model must be one of cotopic's fitted estimators, got a {type(model).__name__}.")
    predicts = is_regressor(fitted) or is_classifier(fitted) or isinstance(fitted, ClusterLabeller)
    if y is not None and (is_curated or not predicts):
        raise ValueError(f"y is for a model that predicts labels, and a {type(model).__name__} does not.")
    of_topics = isinstance(fitted, TopicModel) and y is None
    corpus = new_input(fitted, X := reusable(X), vectors=not of_topics)
    if of_topics and is_curated:
        shares = model._shares(corpus)._replace(noun="topic")
    elif of_topics:
        shares = Shares.of_topics(corpus.counts, model.components_, model.word_counts_)
    else:
        labels = labels_of(model, X, corpus).astype(object)
        if y is not None:
            known = checked_labels(label_sets(y) if getattr(fitted, "multilabel", False) else y, len(corpus))
            labels = np.where(unlabelled(known), labels, known)
        if isinstance(fitted, MDC):
            labels[labels == NOWHERE] = None
        are_quantities = is_regressor(fitted) or getattr(fitted, "task", None) == "regression"
        shares = Shares.of_labels(labels, are_quantities=are_quantities)
        shares.table[is_blank(corpus)] = np.nan
        shares = shares._replace(noun="cluster" if isinstance(fitted, MDC) else None)
    return shares._replace(titles=[model.names_[number] for number in shares.names]) if is_curated else shares


def labels_of(model: Any, X: Any, corpus: Corpus) -> np.ndarray:
    """Return each document's label in the fit, if it was there, and otherwise its prediction."""
    places = np.full(len(corpus), -1)  # among the documents of the fit
    if isinstance(model, ClusterLabeller) and hasattr(model, "labels_"):
        rows = model.locate(X)
        places[rows[rows >= 0]] = np.flatnonzero(rows >= 0)
    elif isinstance(fitted := getattr(model, "fitted", model), MDC) and fitted._documents is not None:
        places = locate(identities(corpus), fitted._documents)
    if (places < 0).all():
        return model.predict(corpus)
    if (places >= 0).all():
        return model.labels_[places]
    return np.where(places < 0, model.predict(corpus), model.labels_[places])
