"""The structural topic model, from formulas and a frame."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from cotopic._lda import LDA
from cotopic.analysis import Design, Factor, with_types
from cotopic.models import stm
from cotopic.runtime import saved


@saved("STM")
@dataclass(eq=False, repr=False, kw_only=True)
class STM(LDA):
    """Correlated topics whose prevalence and wording depend on what is known about each document.

    `columns` is a data frame or a mapping. Categories, numbers and dates are read as `cotopic.effects` reads
    them, and need no scaling. An empty cell counts as its column's average. If a method is given no
    `columns`, every cell counts as empty. For differences in share, with intervals, call `effects`.

    Args:
        n_components: The number of topics.
        prevalence: A formula for how much of each topic to expect, such as "party + bs(year, df=6)".
        content: The name of a column of categories, each of which words the topics in its own way.
        types: What some columns are, as for `cotopic.effects`. New rows are read as those of the fit were.
        model: In place of `cotopic.models.stm`, a program that reads its columns, such as `dmr`.
        topic_word_prior, method, guide, optimizer, batch_size, max_epochs, max_sweeps, tol, init, verbose,
            random_state: As for `LDA`, whose attributes and methods this estimator shares.

    Attributes:
        components_: Topics x words probabilities; with `content`, their mean over its categories.
        groups_: The categories of `content`.
        correlation_: Topics x topics, of the centred log proportions, beyond what `prevalence` explains.
    """

    prevalence: str | None = None
    content: str | None = None
    types: Mapping[str, str] | None = None

    _design: Design | None = field(init=False)
    _content: Factor | None = field(init=False)

    @property
    def groups_(self) -> list[str]:
        check_is_fitted(self)
        return [] if self._content is None else list(self._content.levels)

    @property
    def correlation_(self) -> np.ndarray:
        covariance = self.posterior_.means["covariance"]
        return covariance / np.sqrt(np.outer(covariance.diagonal(), covariance.diagonal()))

    def top_words(self, n: int = 10, *, relevance: float = 1.0, group: Any = None) -> np.ndarray:
        """Return each topic's top words, as `LDA` does. With one of `groups_`, return them in its wording."""
        return self._top_words(n, relevance, None if group is None else group_topics(self, group))

    def _first_fit(self, X: Any, columns: Any, **how: Any) -> Self:
        corpus = self._start(X)
        for name, value in {"prevalence": self.prevalence, "content": self.content}.items():
            if not isinstance(value, str | None):
                raise TypeError(f"{name} must be a text that names columns, got {value!r:.60}.")
            if value is not None and columns is None:
                raise ValueError(f"{name} is {value!r}, so fit needs columns=, a data frame or a mapping.")
        typed = None if columns is None else with_types(columns, self.types)
        self._design = None if self.prevalence is None else Design.fit(self.prevalence, typed, len(corpus))
        self._content = None if self.content is None else Factor(self.content, "C").fit(columns)
        sizes = {
            "n_covariates": 0 if self._design is None else len(self._design.names),
            "n_groups": 0 if self._content is None else len(self._content.levels),
        }
        self._fit(corpus, self._program(corpus, stm, **sizes), columns, **how)
        return self

    def _data(self, X: Any, columns: Any) -> dict[str, Any]:
        read = {}
        if columns is not None and self._design is not None:
            read["covariates"] = self._design.matrix(columns, X.shape[0])
        if columns is not None and self._content is not None:
            read["groups"] = np.nan_to_num(self._content.values(columns), nan=-1).astype(int)
            if (n_rows := len(read["groups"])) != X.shape[0]:
                raise ValueError(f"The column {self.content!r} has {n_rows:,} rows, not {X.shape[0]:,}.")
        return {**self._vectors(X), **read, "counts": X}


def group_topics(model: STM, group: Any) -> np.ndarray:
    """Return topics x words probabilities, as one category of `content` words them."""
    if str(group) not in model.groups_:
        raise ValueError(f"group must be one of the categories of content, {model.groups_}; got {group!r}.")
    return model.posterior_.means["group_topic_words"][model.groups_.index(str(group))]


def covariate_names(model: Any) -> list[str]:
    """Return the columns that a fitted model reads beside the words: none unless it is an `STM`."""
    if not isinstance(model, STM):
        return []
    factors = [*(model._design.factors if model._design else ()), *filter(None, [model._content])]
    return list(dict.fromkeys(name for factor in factors for name in factor.columns))
