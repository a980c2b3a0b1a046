"""Every document's label as `label` and `predict` show it, be it a class, a list of labels or a quantity."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np

from cotopic.analysis import Shares
from cotopic.corpus import Corpus, Task, as_indicators, as_text, classes_in, written
from cotopic.report import Grouping
from cotopic.workflows._tables import rounded


class Labelling(NamedTuple):
    """The labels in the forms that the results need.

    Attributes:
        cells: As documents.csv has them, where a list is written "a; b".
        columns: The columns that follow the confidence: a class's `name`, or each label's probability.
        mailboxes: The labels that each message is filed under.
    """

    cells: np.ndarray
    columns: dict[str, Any]
    grouping: Grouping
    shares: Callable[[], Shares]
    mailboxes: np.ndarray

    @classmethod
    def of(cls, corpus: Corpus, task: Task, labels: np.ndarray, confidence: np.ndarray | None) -> Self:
        cells = labels if task == "regression" else np.array(list(map(as_text, labels.tolist())), object)
        grouping = Grouping.of_labels(corpus, task, cells, confidence)
        shares = partial(Shares.of_labels, cells, are_quantities=task == "regression")
        return cls(cells, {} if task == "regression" else {"name": cells}, grouping, shares, cells)

    @classmethod
    def of_lists(
        cls, corpus: Corpus, classes: np.ndarray, labels: np.ndarray, probabilities: np.ndarray
    ) -> Self:
        """`classes` name the columns of the `probabilities`. A list may have a label beyond them."""
        names = list(map(as_text, classes.tolist()))
        lists = np.fromiter((list(map(as_text, each)) for each in labels), object)
        names += sorted(set(classes_in(lists)) - set(names))
        has = as_indicators(lists, np.array(names))
        columns = {
            f"probability_{name}": rounded(column)
            for name, column in zip(names, probabilities.T, strict=False)
        }
        sure = np.hstack([probabilities, has[:, len(classes) :]])
        grouping = Grouping.of_label_sets(corpus, names, has, sure)
        cells = np.array(list(map(written, lists)), object)
        return cls(cells, columns, grouping, partial(Shares, names, has.astype(float)), lists)
