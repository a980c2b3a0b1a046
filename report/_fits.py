"""The panels that are particular to one kind of fit: MDC's clustered tables, and sLDA's effects."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import softmax
from sklearn.base import is_classifier

from cotopic import analysis
from cotopic.corpus import as_text
from cotopic.report._groups import Grouping
from cotopic.report._panels import MOST_SIDES, Bars, HeatMap, Panel, diagonal_order, number

_MOST_COLUMNS = 40


def clustered_tables(model: Any, clusters: Grouping) -> Iterator[HeatMap]:
    """For the words and each view, the documents' clusters against the items' clusters."""
    corpus, rows = clusters.corpus, clusters.by_size[:MOST_SIDES]
    tables: dict[str, Any] = {"words": corpus, **corpus.views}
    for name, view in tables.items():
        if name not in model.clusters_ or not view.counts.nnz:
            continue
        of_item, frequencies = model.clusters_[name], view.counts.sum(axis=0)
        by_document = analysis.totals(clusters.members, len(clusters.names), view.counts)
        table = analysis.totals(of_item, of_item.max() + 1, by_document.T.tocsr()).T.toarray()
        masses = table.sum(axis=0)
        columns = np.argsort(-masses, kind="stable")[: min(_MOST_COLUMNS, np.count_nonzero(masses))]
        lifts = analysis.lifts(table)[rows][:, columns]
        lifts = lifts[:, order := diagonal_order(lifts)]
        frequent = (
            analysis.relevant_words(frequencies * (of_item == c), frequencies, 1, 3) for c in columns[order]
        )
        yield HeatMap(
            f"Clusters of documents and of {name}",
            f"The columns are the {len(columns)} largest clusters of {name}. "
            "A cell is how often a row uses one, where 1 is usual.",
            list(map(clusters.caption, rows)),
            [", ".join(view.vocabulary[items]) for items in frequent],
            np.log(lifts.clip(1)) / np.log(max(lifts.max(), 2)),
            [[f"{lift:.{int(lift < 10)}f}" if lift >= 1.5 else "" for lift in row] for row in lifts],
        )


def with_effects(topics: Grouping, model: Any) -> tuple[Grouping, Panel]:
    """What the model predicts for a document that is wholly about each topic."""
    rows = topics.by_size[:MOST_SIDES]
    if not is_classifier(model):
        average = model.coef_ @ topics.sizes
        effects = model.coef_ - average
        rows.sort(key=lambda topic: -effects[topic])
        reading = f"The prediction for a document wholly about it, less the average of {number(average)}."
        panel: Panel = Bars("Each topic's effect", reading, list(map(topics.caption, rows)), effects[rows])
        remarks = [f"Effect on the prediction: {number(effect, signed=True)}" for effect in effects]
        return replace(topics, remarks=remarks), panel
    classes, odds = list(map(as_text, model.classes_.tolist())), softmax(model.coef_, axis=0).T
    rows.sort(key=lambda topic: (odds[topic].argmax(), -odds[topic].max()))
    reading = "The probability of each class for a document wholly about the topic."
    cells = [[f"{share:.0%}" if share >= 0.05 else "" for share in row] for row in odds[rows]]
    panel = HeatMap(
        "Each topic's effect", reading, list(map(topics.caption, rows)), classes, odds[rows], cells
    )
    remarks = [f"Points to {classes[row.argmax()]} ({row.max():.0%})" for row in odds]
    return replace(topics, remarks=remarks), panel
