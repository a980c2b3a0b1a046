"""A user's `y` as the columns that a supervised program observes, with NaN for a missing response."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import column_or_1d

from cotopic import models
from cotopic.corpus import checked_labels, label_sets, labelled, listing, unlabelled
from cotopic.runtime import saved

_FAMILIES = {"gaussian": models.gaussian, "bernoulli": models.bernoulli, "poisson": models.poisson}


@saved("Numbers")
class Numbers(NamedTuple):
    """Numeric responses. A program sees (y - centre) / spread."""

    responses: dict[str, models.Family]
    centre: np.ndarray
    spread: np.ndarray  # 0 for a constant response
    names: tuple[str, ...] = ()  # of the columns, if y was a frame

    @classmethod
    def of(cls, y: Any, n_documents: int, family: Any) -> Self:
        values = _numbers(y, n_documents)
        table = values.reshape(n_documents, -1)
        families = list(family) if isinstance(family, list | tuple) else [family] * table.shape[1]
        if len(families) != table.shape[1]:
            raise ValueError(f"family lists {len(families)} families, but y has {table.shape[1]} columns.")
        for name in families:
            if not callable(name) and name not in _FAMILIES:
                raise ValueError(f"family must be one of {list(_FAMILIES)} or a function, got {name!r}.")
        families = [_FAMILIES.get(name, name) for name in families]
        sites = ["response"] if values.ndim == 1 else [f"response_{j}" for j in range(len(families))]
        gaussian = np.array([family is models.gaussian for family in families])
        varies = np.nanmax(table, axis=0) > np.nanmin(table, axis=0)
        centre = np.where(gaussian, np.nanmean(table, axis=0), 0.0)
        spread = np.where(gaussian, varies * np.nanstd(table, axis=0), 1.0)
        return cls(dict(zip(sites, families, strict=True)), centre, spread, _names(y))

    @property
    def sites(self) -> tuple[str, ...]:
        return tuple(self.responses)

    def encode(self, y: Any, n_documents: int) -> dict[str, np.ndarray]:
        table = _numbers(self.in_order(y), n_documents).reshape(n_documents, -1)
        if table.shape[1] != len(self.sites):
            raise ValueError(
                f"y has {table.shape[1]} columns, but the model has {len(self.sites)} responses."
            )
        for family, column in zip(self.responses.values(), table.T, strict=True):
            _check_support(family, column)
        # A constant response says nothing about the topics, and would drive the noise to zero.
        scaled = (table - self.centre) / np.where(self.spread > 0, self.spread, np.nan)
        return dict(zip(self.sites, scaled.T, strict=True))

    def in_order(self, y: Any) -> Any:
        """Return a frame of responses with its columns in the fit's order, and any other `y` as it is."""
        if len(self.names) < 2 or (names := _names(y)) in ((), self.names):
            return y
        if sorted(names) != sorted(self.names):
            raise ValueError(f"y has the columns {listing(names)}, but the fit had {listing(self.names)}.")
        return y.iloc[:, list(map(names.index, self.names))]

    def decode(self, columns: Mapping[str, np.ndarray]) -> np.ndarray:
        """Return values in the units of `y`, with the responses on the last axis if it had columns."""
        table = self.centre + self.spread * np.stack([columns[site] for site in self.sites], axis=-1)
        return table[..., 0] if self.sites == ("response",) else table


@saved("Classes")
class Classes(NamedTuple):
    """Class labels. A program sees their places in `classes`."""

    classes: np.ndarray

    @classmethod
    def of(cls, y: Any, n_documents: int) -> Self:
        labels = column_or_1d(labelled(y, n_documents)[1], warn=True)
        check_classification_targets(labels)
        return cls(np.unique(labels))

    @classmethod
    def listed(cls, classes: Any) -> Self:
        return cls(np.unique(labelled(list(classes), len(classes), "classes")[1]))

    @property
    def sites(self) -> tuple[str, ...]:
        return ("response",)

    def encode(self, y: Any, n_documents: int) -> dict[str, np.ndarray]:
        known, labels = labelled(y, n_documents)
        if len(new := np.setdiff1d(labels, self.classes)):
            raise ValueError(f"y has the class {new[0].item()!r}, which is not among the model's classes.")
        column = np.full(n_documents, np.nan)
        column[known] = np.searchsorted(self.classes, labels.ravel())
        return {"response": column}


def labelled_score(metric: Callable[..., float], y: Any, predicted: np.ndarray, weights: Any = None) -> float:
    rows, known = labelled(y, len(predicted))
    weights = None if weights is None else np.asarray(weights)[rows]
    return float(metric(known, predicted[rows], sample_weight=weights))


def label_set_score(y: Any, predicted: np.ndarray, weights: Any = None) -> float:
    """Return the micro-averaged F1 of lists of labels, over the rows that have an answer in `y`."""
    truth = checked_labels(label_sets(y), len(predicted))
    if not len(rows := np.flatnonzero(~unlabelled(truth))):
        raise ValueError("y has no label: every entry is None or NaN.")
    pairs = [(set(truth[row]), set(predicted[row])) for row in rows]
    counts = np.array([(2 * len(given & found), len(given) + len(found)) for given, found in pairs])
    shared, total = np.average(counts, axis=0, weights=None if weights is None else np.asarray(weights)[rows])
    return float(shared / total) if total else 1.0


def _names(y: Any) -> tuple[str, ...]:
    return tuple(map(str, y.columns)) if hasattr(y, "iloc") and y.ndim == 2 else ()


def _numbers(y: Any, n_documents: int) -> np.ndarray:
    y = checked_labels(y, n_documents)
    if (missing := unlabelled(y)).all(axis=0).any():
        raise ValueError("y has no label: every entry is None or NaN.")
    if y.dtype.kind in "OS" and (texts := [v for v in y[~missing] if isinstance(v, str | bytes)]):
        raise ValueError(f"y holds text, such as {texts[0]!r}. For classes, use SLDAClassifier.")
    if y.dtype.kind not in "biufO":
        raise ValueError(f"y must hold real numbers, but its dtype is {y.dtype}.")
    values = np.where(missing, np.nan, y).astype(np.float64)
    if np.isinf(values).any():
        raise ValueError(f"y holds infinity at row {np.argwhere(np.isinf(values))[0, 0]}.")
    return values


def _check_support(family: models.Family, column: np.ndarray) -> None:
    if family is models.bernoulli:
        wrong, wanted = (column != 0) & (column != 1), "The Bernoulli family takes 0 or 1"
    elif family is models.poisson:
        wrong, wanted = (column < 0) | (column % 1 != 0), "The Poisson family takes whole numbers from 0"
    else:
        return
    if len(rows := np.flatnonzero(wrong & ~np.isnan(column))):
        raise ValueError(f"{wanted}, but y holds {column[rows[0]]:g} at row {rows[0]}.")
