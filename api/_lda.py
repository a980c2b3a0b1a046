"""Latent Dirichlet allocation as a scikit-learn estimator."""

from typing import Any, Self

import numpy as np

from cotopic._inputs import as_key, new_input
from cotopic._topic_model import Columns, TopicModel
from cotopic.corpus import column_sums
from cotopic.inference import partial_fit
from cotopic.models import lda
from cotopic.runtime import saved


@saved("LDA")
class LDA(TopicModel):
    """Latent Dirichlet allocation, or any topic model that is written as a NumPyro program.

    `X` is a sparse or dense documents x words matrix, a `Corpus`, or a list of texts. `columns` holds
    whatever else a program reads, with a row for each document.

    Args:
        n_components: The number of topics.
        doc_topic_prior: The Dirichlet prior on a document's proportions, a number or one for each topic. By
            default it is learned, one value for each topic.
        topic_word_prior: The Dirichlet prior on a topic's words: a number, one for each word, or topics x
            words. By default 0.01.
        model: A program `model(batch, n_topics)` with the sites "topic_words" and "proportions", such as any
            in `cotopic.models`. It is passed each prior that is not None. Some other arguments are filled in
            if it has no default for them. `vocabulary` and `idf` come from the corpus, and `n_dimensions` is
            the width of its vectors. `n_NAME` is the width of the column NAME, or its largest code plus one.
        method, guide, optimizer, batch_size, max_epochs, max_sweeps, tol, init: As for
            `cotopic.inference.fit`.
        verbose: Whether to show a progress bar.
        random_state: The seed. On a CPU, equal seeds give equal results.

    Attributes:
        components_: Topics x words probabilities.
        posterior_: The `Posterior`, with every site of the program.
        history_, converged_: The objective in each epoch, and whether the steps and the sampler converged.
        vocabulary_: The word of each column, or None after a bare matrix.
        word_counts_: How often the fit saw each word.
    """

    def fit(
        self, X: Any, y: Any = None, *, columns: Columns = None, checkpoint: Any = None, mesh: Any = None
    ) -> Self:
        """Fit the topics. `y` is ignored. `checkpoint` and `mesh` are as for `cotopic.inference.fit`."""
        return self._first_fit(X, columns, checkpoint=checkpoint, mesh=mesh)

    def partial_fit(self, X: Any, y: Any = None, *, columns: Columns = None, mesh: Any = None) -> Self:
        """Make one pass over more documents. The first call fixes the vocabulary."""
        if not self.__sklearn_is_fitted__():
            return self._first_fit(X, columns, max_epochs=1, tol=None, mesh=mesh)
        corpus, how = new_input(self, X), {"optimizer": self.optimizer, "batch_size": self.batch_size}
        key, data = as_key(self.random_state), self._data(corpus, columns)
        self.posterior_ = partial_fit(key, self.posterior_, data, mesh=mesh, **how)
        self.word_counts_ = self.word_counts_ + column_sums(corpus.counts)
        return self

    def score(self, X: Any, y: Any = None, *, columns: Columns = None) -> float:
        """Return the mean log probability of a held-out token. Higher is better, as a search expects."""
        return -float(np.log(self.perplexity(X, columns=columns)))

    def _first_fit(self, X: Any, columns: Columns, **how: Any) -> Self:
        corpus = self._start(X)
        self._fit(corpus, self._program(corpus, lda), columns, **how)
        return self
