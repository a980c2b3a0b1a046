"""Labels of which some are missing. Unlabelled is None or NaN everywhere, and -1 is an ordinary label."""

from typing import Any

import numpy as np


def as_labels(labels: Any) -> np.ndarray:
    """Labels as an array in which a NaN among strings stays NaN; NumPy would spell it "nan"."""
    array = np.asarray(labels)
    return np.asarray(labels, dtype=object) if array.dtype.kind == "U" else array


def unlabelled(labels: Any) -> np.ndarray:
    """Which entries are None or NaN."""
    labels = as_labels(labels)
    if labels.dtype != object:
        return labels != labels
    return np.fromiter(map(is_missing, labels.flat), bool, labels.size).reshape(labels.shape)


def checked_labels(labels: Any, n_documents: int, name: str = "y") -> np.ndarray:
    """An entry, or a row of them, for each document."""
    if labels is None:  # scikit-learn's checks look for these words.
        raise ValueError(f"This estimator requires {name} to be passed, but the target {name} is None.")
    labels = as_labels(labels)
    if labels.shape[:1] != (n_documents,) or labels.ndim > 2:
        raise ValueError(
            f"{name} needs one entry for each of {n_documents} documents, but has shape {labels.shape}."
        )
    return labels


def labelled(
    labels: Any, n_documents: int, name: str = "y", *, required: bool = True
) -> tuple[np.ndarray, np.ndarray]:
    """The rows that have their labels, and those labels in the dtype that they would have had alone."""
    labels = checked_labels(labels, n_documents, name)
    rows = np.flatnonzero(~unlabelled(labels).reshape(n_documents, -1).any(axis=1))
    if required and not len(rows):
        raise ValueError(f"{name} has no label: every entry is None or NaN.")
    if labels.dtype != object:
        return rows, labels[rows]
    if len({isinstance(label, str) for label in labels[rows].flat}) > 1:
        raise ValueError(f"{name} mixes text and numbers. Use None or NaN for a missing label.")
    return rows, np.array(labels[rows].tolist())


def is_missing(label: Any) -> bool:
    # NaN does not equal itself, and pandas' NA answers with neither True nor False.
    equal = label == label
    return label is None or not (isinstance(equal, bool | np.bool_) and equal)
