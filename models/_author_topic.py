"""The author-topic model."""

import jax.numpy as jnp
import numpyro
import numpyro.distributions as dist

from cotopic.models._batches import Batch
from cotopic.models._columns import Data, table
from cotopic.models._words import Words


def author_topic(
    batch: Batch,
    n_topics: int,
    n_authors: int,
    doc_topic_prior: Data = 0.1,
    topic_word_prior: Data = 0.05,
) -> None:
    """The author-topic model (Rosen-Zvi et al. 2010).

    Each token is by one of its document's authors, and takes a topic from that author's proportions.

    "authors" is a documents x authors table of 0 and 1, and "author_topics" is authors x topics. A document
    also has the paper's fictitious author, who wrote nothing else, so its real authors may be unknown.
    """
    interests = dist.Dirichlet(jnp.ones(n_topics) * doc_topic_prior)
    with numpyro.plate("topics", n_topics):
        topic_words = numpyro.sample(
            "topic_words", dist.Dirichlet(jnp.ones(batch.n_words) * topic_word_prior)
        )
    with numpyro.plate("authors", n_authors):
        author_topics = numpyro.sample("author_topics", interests)

    authors = table(batch, "authors", n_authors)
    with numpyro.plate("documents", batch.size):
        pooled = authors @ author_topics + numpyro.sample("own_topics", interests)
        proportions = numpyro.deterministic("proportions", pooled / (1 + authors @ jnp.ones((n_authors, 1))))
        numpyro.sample("words", Words(proportions, topic_words, batch.counts.lengths), obs=batch.counts)
