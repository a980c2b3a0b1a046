"""The base class of LDA and the supervised estimators: a program behind scikit-learn's interface."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass, field
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from cotopic import analysis, inference
from cotopic._inputs import Estimator, as_key, draw_seed, fit_input, new_input, reusable
from cotopic._plots import TopicPlots
from cotopic._programs import check_numbers, check_sizes, needs, reads_vectors, supplied
from cotopic.corpus import Corpus, column_sums, row_sums, with_vectors
from cotopic.labelling import has_informative_vectors
from cotopic.models import as_columns
from cotopic.runtime import check_count, warn

Columns = Mapping[str, Any] | None

MOST_CELLS = 2**31  # of topics x words: 8 GB for each of the few copies that a step holds


@dataclass(eq=False, repr=False)
class TopicModel(TopicPlots, ClassNamePrefixFeaturesOutMixin, TransformerMixin, Estimator):
    """The methods that read a fitted topic model. Subclasses choose the program and the objective."""

    n_components: int = 10
    _: KW_ONLY
    doc_topic_prior: Any = None
    topic_word_prior: Any = None
    model: Callable[..., Any] | None = None
    method: Any = None
    guide: Any = "collapsed"
    optimizer: Any = None
    batch_size: int | None = None
    max_epochs: int | None = None
    max_sweeps: int | None = None
    tol: float | None = inference.TOL
    init: Any = None
    verbose: bool = False
    random_state: Any = None

    posterior_: inference.Posterior = field(init=False)
    word_counts_: np.ndarray = field(init=False)
    _result = "posterior_"
    # Under scikit-learn's metadata routing, a search hands each fold's `columns` to these methods.
    __metadata_request__fit = __metadata_request__score = {"columns": True}
    __metadata_request__transform = {"columns": True}

    def transform(self, X: Any, *, columns: Columns = None) -> np.ndarray:
        """Return each document's proportions of the topics. One with no known word gets the prior's."""
        return self._infer(X, columns)["proportions"]

    def fit_transform(self, X: Any, y: Any = None, *, columns: Columns = None, **more: Any) -> np.ndarray:
        """Fit, and return the documents' proportions. They are inferred without `y`."""
        return self.fit(X := reusable(X), y, columns=columns, **more).transform(X, columns=columns)

    @property
    def components_(self) -> np.ndarray:
        """Topics x words probabilities."""
        return self.posterior_.means["topic_words"]

    @property
    def doc_topic_prior_(self) -> np.ndarray:
        """The prior on the proportions, as it was learned or given."""
        prior = self.posterior_.means.get("doc_topic_prior", self.doc_topic_prior)
        if prior is None:
            raise AttributeError("The program has no parameter named 'doc_topic_prior'.")
        return np.broadcast_to(prior, len(self.components_))

    @property
    def history_(self) -> np.ndarray:
        """The objective per token after each epoch, or on a large corpus after each part of one."""
        return self.posterior_.history

    @property
    def converged_(self) -> bool:
        return self.posterior_.converged

    def top_words(self, n: int = 10, *, relevance: float = 1.0) -> np.ndarray:
        """Return each topic's `n` top words, or their column numbers if the model was fitted on a matrix.

        `relevance` is Sievert and Shirley's lambda. At 1 words are ranked by their probability in the topic,
        and at 0 by its ratio to their frequency in the corpus. 0.6 is usually the easiest to read.
        """
        return self._top_words(n, relevance)

    def top_documents(self, X: Any, n: int = 10, *, columns: Columns = None) -> np.ndarray:
        """Return the rows of the `n` documents that are most about each topic, as topics x `n`."""
        return np.argsort(-self._mixes(X, columns)[1].T, kind="stable")[:, : check_count(n, "n")]

    def topic_shares(self, X: Any, *, columns: Columns = None) -> np.ndarray:
        """Return the share of the tokens of `X` that each topic explains."""
        corpus, proportions = self._mixes(X, columns)
        return analysis.token_shares(corpus.counts, proportions)

    def unused_topics(self, X: Any, *, columns: Columns = None) -> np.ndarray:
        """Return the topics that are the largest in no document, and have under half an even share."""
        corpus, proportions = self._mixes(X, columns)
        return analysis.unused_topics(analysis.token_shares(corpus.counts, proportions), proportions)

    def coherence(self, X: Any, n: int = 10) -> np.ndarray:
        """Return each topic's NPMI, from -1 to 1: how often its top `n` words occur together in `X`."""
        counts, n = self._counts(X), check_count(n, "n", minimum=2)
        return analysis.coherence(counts, self._top_columns(n, 1.0))

    def perplexity(self, X: Any, *, columns: Columns = None, random_state: Any = 0) -> float:
        """Return the perplexity of a random half of each document's tokens, given the other half.

        The tokens are scored by the program's own likelihood. If it cannot score them, the mixture of the
        topics does, with a warning. Words that the fit never saw are left out. `random_state` chooses the
        halves.
        """
        counts = analysis.known_words(self._counts(X), self.word_counts_)
        seed = draw_seed(random_state)
        given = {} if columns is None else as_columns(self._data(counts, columns))
        given.pop("vectors", None)  # They were made from the held-out half too.

        def data(seen: Any, rows: slice) -> dict[str, Any]:
            return {name: column[rows] for name, column in given.items()} | {"counts": seen}

        def log_likelihood(seen: Any, unseen: Any, rows: slice) -> float:
            return self.posterior_.log_likelihood(data(seen, rows), unseen).sum()

        def proportions(seen: Any, rows: slice) -> np.ndarray:
            return self.posterior_.infer(data(seen, rows))["proportions"]

        try:
            return analysis.held_out_perplexity(np.random.default_rng(seed), counts, log_likelihood)
        except NotImplementedError as error:
            warn(f"This perplexity is only that of proportions @ topic_words. {error}")
        rng = np.random.default_rng(seed)
        return analysis.completion_perplexity(rng, counts, self.components_, proportions)

    def ldavis_data(self, X: Any, *, columns: Columns = None) -> dict[str, Any]:
        """Return the arguments of `pyLDAvis.prepare`."""
        corpus, proportions = self._mixes(X, columns)
        return {
            "topic_term_dists": _renormalised(self.components_),
            "doc_topic_dists": _renormalised(proportions),
            "doc_lengths": row_sums(corpus.counts),
            "vocab": corpus.vocabulary,
            "term_frequency": column_sums(corpus.counts),
        }

    def _fit(self, corpus: Corpus, program: Any, columns: Columns, objective: Any = None, **how: Any) -> None:
        names = "method", "guide", "optimizer", "batch_size", "max_epochs", "max_sweeps", "tol", "init"
        settings = {name: getattr(self, name) for name in names}
        settings |= {"verbose": bool(self.verbose), "objective": objective}
        data = self._data(corpus, columns)
        program = supplied(program, corpus, data)
        if "n_topics" in needs(self.guide):
            settings["guide"] = partial(self.guide, n_topics=self.n_components)
        self.posterior_ = inference.fit(as_key(self.random_state), program, data, **settings | how)
        self.word_counts_ = column_sums(corpus.counts)

    def _start(self, X: Any) -> Corpus:
        """Return the corpus for a new fit, and forget any earlier fit."""
        if self.__sklearn_is_fitted__():
            del self.posterior_
        return fit_input(self, X, vectors=reads_vectors(self.model))

    def _counts(self, X: Any) -> Any:
        return new_input(self, X, vectors=False).counts

    def _data(self, X: Any, columns: Columns) -> dict[str, Any]:
        """Return the columns that the program is called with."""
        check_numbers(given := {} if columns is None else {**columns})
        if self.__sklearn_is_fitted__():
            check_sizes(self.model, self.posterior_.model, given)
        return {**self._vectors(X), **given, "counts": X}

    def _vectors(self, X: Any) -> dict[str, Any]:
        has_vectors = self._columns is not None and getattr(X, "vectors", None) is not None
        return {"vectors": X.vectors} if has_vectors else {}

    def _program(self, corpus: Corpus, default: Callable[..., Any], **offered: Any) -> Callable[..., Any]:
        """Return the program, bound to the number of topics, the priors and what it takes of `offered`."""
        n_topics, n_words = check_count(self.n_components, "n_components"), corpus.shape[1]
        if n_topics * n_words > MOST_CELLS:
            raise ValueError(
                f"n_components x words is {n_topics:,} x {n_words:,}; the limit is {MOST_CELLS:,}."
            )
        model = default if self.model is None else self.model
        if not callable(model):
            raise TypeError(
                f"model must be a NumPyro program, a function of (batch, n_topics); got {model!r}."
            )

        required: dict[str, Any] = {"n_topics": n_topics}
        for name, shape in {"doc_topic_prior": (n_topics,), "topic_word_prior": (n_topics, n_words)}.items():
            if (prior := getattr(self, name)) is not None:
                required[name] = _prior(prior, name, shape)
        signature = inspect.signature(model)
        try:
            signature.bind_partial(None, **required)
        except TypeError as error:
            raise TypeError(f"model must take a batch and the arguments {list(required)}: {error}.") from None
        free = signature.parameters.keys() - getattr(model, "keywords", {})
        if "use_vectors" in free and corpus.vectors is not None:
            offered["use_vectors"] = self._keeps_vectors(corpus)
        return partial(model, **required, **{name: offered[name] for name in offered if name in free})

    def _keeps_vectors(self, corpus: Corpus) -> bool:
        """Return whether the vectors are worth fitting. If they are not, new documents need none either."""
        if has_informative_vectors(np.random.default_rng(draw_seed(self.random_state)), corpus):
            return True
        message = "The vectors say little about the documents, so the topics come from the words alone."
        warn(message)
        self._columns = with_vectors(corpus[:0], None)
        return False

    def _mixes(self, X: Any, columns: Columns) -> tuple[Corpus, np.ndarray]:
        """Return the corpus and its proportions. They are an array, whatever `set_output` says."""
        return new_input(self, X := reusable(X), vectors=False), self._infer(X, columns)["proportions"]

    def _infer(self, X: Any, columns: Columns) -> dict[str, np.ndarray]:
        """Return the posterior mean of each per-document site."""
        corpus = new_input(self, X, vectors=getattr(X, "ndim", 1) != 2)  # A matrix has words alone.
        sites = self.posterior_.infer(self._data(corpus, columns))
        if "proportions" not in sites or "topic_words" not in self.posterior_.means:
            raise ValueError(
                "An estimator needs a global site named 'topic_words' and a per-document one named "
                "'proportions'. Name them so, or record them with `numpyro.deterministic`."
            )
        return sites

    def _top_words(self, n: int, relevance: float, topics: np.ndarray | None = None) -> np.ndarray:
        columns = self._top_columns(n, relevance, topics)
        return columns if self.vocabulary_ is None else self.vocabulary_[columns]

    def _top_columns(self, n: int, relevance: float, topics: np.ndarray | None = None) -> np.ndarray:
        check_is_fitted(self)
        if not 0 <= relevance <= 1:
            raise ValueError(f"relevance must be between 0 and 1, got {relevance!r}.")
        counts, n = self.word_counts_, check_count(n, "n")
        top = partial(analysis.relevant_words, frequencies=counts, relevance=relevance, n=n, among=counts > 0)
        return np.stack(list(map(top, self.components_ if topics is None else topics)))

    @property
    def _n_features_out(self) -> int:
        return len(self.components_)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags


def _prior(value: Any, name: str, shape: tuple[int, ...]) -> float | np.ndarray:
    """Return a Dirichlet prior, once it is known to be positive and to fit `shape`."""
    prior = np.asarray(value)
    if prior.dtype.kind not in "iuf" or not np.all((prior > 0) & np.isfinite(prior)):
        raise ValueError(f"{name} must be positive and finite, got {value!r}.")
    if prior.shape != shape[len(shape) - prior.ndim :]:
        raise ValueError(f"{name} must be a number or broadcast to {shape}, but has shape {prior.shape}.")
    return prior.astype(np.float32) if prior.ndim else float(prior)


def _renormalised(rows: np.ndarray) -> np.ndarray:
    return rows / rows.sum(axis=1, keepdims=True, dtype=np.float64)
