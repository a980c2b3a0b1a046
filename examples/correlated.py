"""Correlated topics (Blei and Lafferty 2007): a per-document site that is not conjugate.

python -m examples.correlated
"""

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist

from cotopic import LDA
from cotopic.datasets import load_cora
from cotopic.models import Batch, Words


def correlated_lda(batch: Batch, n_topics: int) -> None:
    """The proportions are the softmax of a normal vector, whose mean and covariance are learned."""
    with numpyro.plate("topics", n_topics):
        topic_words = numpyro.sample("topic_words", dist.Dirichlet(jnp.full(batch.n_words, 0.01)))
    mean = numpyro.param("mean", jnp.zeros(n_topics))
    factor = numpyro.param("factor", 2 * jnp.eye(n_topics), constraint=dist.constraints.lower_cholesky)

    with numpyro.plate("documents", batch.size):
        logits = numpyro.sample("logits", dist.MultivariateNormal(mean, scale_tril=factor))
        proportions = numpyro.deterministic("proportions", jax.nn.softmax(logits))
        numpyro.sample("words", Words(proportions, topic_words, batch.counts.lengths), obs=batch.counts)


def correlations(model: LDA) -> np.ndarray:
    """Between the topics' logits, less their mean, which the softmax ignores."""
    factor = model.posterior_.means["factor"] - model.posterior_.means["factor"].mean(axis=0)
    unit = factor / np.linalg.norm(factor, axis=1, keepdims=True)
    return unit @ unit.T


if __name__ == "__main__":
    model = LDA(15, model=correlated_lda, random_state=0).fit(load_cora())
    table, names = np.triu(correlations(model), 1), [" ".join(words) for words in model.top_words(4)]
    for a, b in zip(*np.unravel_index(np.argsort(-table, axis=None)[:5], table.shape), strict=True):
        print(f"{table[a, b]:.2f}  {names[a]}  |  {names[b]}")
