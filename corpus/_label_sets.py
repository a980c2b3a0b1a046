"""The answer "none", and answers that are lists of labels."""

from collections.abc import Collection, Iterable
from typing import Any

import numpy as np
from jaxtyping import Bool

from cotopic.corpus._given import is_missing
from cotopic.corpus.readers._columns import as_text

NONE = "none"


def is_none(label: Any) -> bool:
    """Return whether a label says that the document belongs to no class."""
    return isinstance(label, str) and label.strip().casefold() == NONE


def fit_no_class(labels: np.ndarray) -> Bool[np.ndarray, " docs"]:
    """Return which of these classes are "none", or which of these lists are empty."""
    return np.array([label == [] or is_none(label) for label in labels.tolist()], bool)


def label_set(answer: Any) -> list[Any] | None:
    """Return the sorted labels of a list or of a text such as "a; b". Return None if there is no answer."""
    if isinstance(answer, str):
        if not (labels := [label for label in map(str.strip, answer.split(";")) if label]):
            return None
    elif isinstance(answer, Iterable):
        labels = [label.item() if isinstance(label, np.generic) else label for label in answer]
        if len(labels) > 2 and set(labels) <= {0, 1}:
            raise ValueError(f"{labels!r:.60} is a row of indicators. Give the labels themselves.")
    elif is_missing(answer):
        return None
    else:
        labels = [answer]
    if len({isinstance(label, str) for label in labels}) > 1:
        raise ValueError(f"The labels {labels!r:.60} mix text and numbers.")
    return sorted({label for label in labels if not is_none(label)})


def label_sets(answers: Iterable[Any]) -> np.ndarray:
    """Return the `label_set` of each answer, in an array of objects."""
    if getattr(answers, "ndim", 1) != 1:
        raise ValueError("With multilabel=True, give a list of labels for each document, and not a table.")
    return np.fromiter(map(label_set, answers), object)


def written(label: Any) -> str:
    """Return a class, or a list of labels, as a sheet has it."""
    return "; ".join(map(as_text, label)) or NONE if isinstance(label, list) else as_text(label)


def as_cell(answer: Any) -> Any:
    """Return a collection of labels as it is `written`, and any other answer as it is."""
    return written(label_set(answer)) if isinstance(answer, list | tuple | set | np.ndarray) else answer


def classes_in(answers: Iterable[Any]) -> list[Any]:
    """Return every label in the answers, as often as it is given."""
    lists = (answer if isinstance(answer, list) else [answer] for answer in answers if answer is not None)
    return [label for labels in lists for label in labels]


def as_indicators(sets: Collection[list[Any]], classes: np.ndarray) -> Bool[np.ndarray, "docs classes"]:
    """Return which of the `classes` each document has."""
    columns = {name: column for column, name in enumerate(classes.tolist())}
    table = np.zeros((len(sets), len(classes)), bool)
    for row, labels in enumerate(sets):
        table[row, [columns[label] for label in labels]] = True
    return table


def as_label_sets(indicators: Bool[np.ndarray, "docs classes"], classes: np.ndarray) -> np.ndarray:
    """Return each document's list of labels, in an array of objects."""
    return np.fromiter((classes[row].tolist() for row in indicators), object, len(indicators))


def has_many_lists(answers: Collection[Any]) -> bool:
    """Return whether too many answers look like "a; b" for them to be slips: three, and one in ten."""
    n_lists = sum(isinstance(answer, str) and ";" in answer.strip("; ") for answer in answers)
    return n_lists >= max(3, len(answers) / 10)
