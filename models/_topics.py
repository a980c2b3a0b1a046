"""Latent Dirichlet allocation, plain and supervised."""

from collections.abc import Mapping
from types import MappingProxyType

import jax.numpy as jnp
import numpyro
import numpyro.distributions as dist
from jax.typing import ArrayLike
from jaxtyping import Array, Float

from cotopic.models._batches import Batch
from cotopic.models._responses import Family, gaussian, observe
from cotopic.models._words import Words
from cotopic.runtime import saved

# In tokens. Where documents say little, a learned prior would grow until it hid their topics.
_HEAVIEST_PRIOR = 20


@saved("lda")
def lda(
    batch: Batch,
    n_topics: int,
    doc_topic_prior: ArrayLike | None = None,
    topic_word_prior: ArrayLike = 0.01,
) -> Float[Array, "docs topics"]:
    """LDA (Blei, Ng and Jordan 2003), with each word's topic summed out. Returns the proportions.

    `doc_topic_prior` is the paper's alpha, and is learned, one value for each topic, when it is None.
    `topic_word_prior` is its eta, and `topic_words` its beta. Either prior may be an array.
    """
    if doc_topic_prior is None:
        most = _HEAVIEST_PRIOR / n_topics
        start = jnp.full(n_topics, min(0.1, most / 2))
        doc_topic_prior = numpyro.param(
            "doc_topic_prior", start, constraint=dist.constraints.interval(0, most)
        )

    with numpyro.plate("topics", n_topics):
        topic_words = numpyro.sample(
            "topic_words", dist.Dirichlet(jnp.ones(batch.n_words) * topic_word_prior)
        )

    with numpyro.plate("documents", batch.size):
        proportions = numpyro.sample("proportions", dist.Dirichlet(jnp.ones(n_topics) * doc_topic_prior))
        numpyro.sample("words", Words(proportions, topic_words, batch.counts.lengths), obs=batch.counts)
    return proportions


@saved("slda")
def slda(
    batch: Batch,
    n_topics: int,
    responses: Mapping[str, Family] = MappingProxyType({"response": gaussian}),
    doc_topic_prior: ArrayLike | None = None,
    topic_word_prior: ArrayLike = 0.01,
) -> None:
    """Supervised LDA (Blei and McAuliffe 2007): LDA, and a generalised linear model of each response.

    `responses` gives the family of each response column; the parameters of the column "rating" are the
    sites "rating/weights" and so on. A response regresses on the proportions, where the paper has the mean
    of the words' topics, which this program sums out.
    """
    proportions = lda(batch, n_topics, doc_topic_prior, topic_word_prior)
    for name, family in responses.items():
        with numpyro.handlers.scope(prefix=name):
            link = family(n_topics)
        with numpyro.plate("documents", batch.size):
            observe(name, link(proportions), batch.get(name))
