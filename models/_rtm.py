"""The relational topic model."""

from typing import Any

import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
from scipy import sparse

from cotopic.models._batches import Batch
from cotopic.models._columns import Data
from cotopic.models._priors import at_mode
from cotopic.models._responses import observe
from cotopic.models._words import Words


def rtm(batch: Batch, n_topics: int, doc_topic_prior: Data = 0.1, topic_word_prior: Data = 0.5) -> None:
    """The relational topic model (Chang and Blei 2009), in which similar documents tend to be linked.

    A row is a pair, as `link_pairs` draws them: "counts" and "partners" hold its two documents, and "link" is
    1 or 0. Without "link" its probability is inferred. A document has its own proportions in each of its
    pairs and is counted as often, so the prior on the words is heavier than LDA's.
    """
    with numpyro.plate("topics", n_topics):
        topic_words = numpyro.sample(
            "topic_words", dist.Dirichlet(jnp.ones(batch.n_words) * topic_word_prior)
        )
    weights = at_mode("weights", dist.Normal(10.0, 10.0).expand([n_topics]))
    bias = numpyro.param("bias", 0.0)
    prior = dist.Dirichlet(jnp.ones(n_topics) * doc_topic_prior)

    with numpyro.plate("documents", batch.size):
        ours, theirs = numpyro.sample("proportions", prior), numpyro.sample("partner_proportions", prior)
        numpyro.sample("words", Words(ours, topic_words, batch.counts.lengths), obs=batch.counts)
        if (partners := batch.get("partners")) is not None:
            numpyro.sample("partner_words", Words(theirs, topic_words, partners.lengths), obs=partners)
        observe("link", dist.Bernoulli(logits=bias + (ours * theirs) @ weights), batch.get("link"))


def link_pairs(links: Any, random_state: int | None = None) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return rows for `rtm`: each pair's first document, its second, and whether they are linked.

    `links` is a documents x documents matrix, whose direction is ignored. Every link gives one pair, and
    about as many are drawn among the documents that are not linked.
    """
    links, rng = sparse.csr_array(links) != 0, np.random.default_rng(random_state)
    if links.shape[0] != links.shape[1] or not sparse.triu(links + links.T, 1).nnz:
        raise ValueError(
            f"links must be a square matrix that links two documents; got the shape {links.shape}."
        )
    linked = np.stack(sparse.triu(links := links + links.T, 1).nonzero())
    n_drawn = max(linked.shape[1], links.shape[0])
    drawn = np.stack(
        [np.resize(rng.permutation(links.shape[0]), n_drawn), rng.integers(links.shape[0], size=n_drawn)]
    )
    drawn = drawn[:, ~links[drawn[0], drawn[1]] & (drawn[0] != drawn[1])]
    first, second = np.hstack([rng.permuted(linked, axis=0), drawn])
    return first, second, np.repeat([1, 0], [linked.shape[1], drawn.shape[1]])
