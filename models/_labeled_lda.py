"""Labeled LDA."""

import jax.numpy as jnp

from cotopic.models._batches import Batch
from cotopic.models._columns import Data, table
from cotopic.models._lda import lda


def labeled_lda(
    batch: Batch,
    n_topics: int,
    n_labels: int,
    doc_topic_prior: Data = 0.1,
    topic_word_prior: Data = 0.01,
) -> None:
    """Labeled LDA (Ramage et al. 2009). Each label has a topic, which only its documents may use.

    "labels" is a documents x labels table of 0 and 1. Topics beyond the last label are open to every
    document, and a document with no label may use every topic.
    """
    if n_topics < n_labels:
        raise ValueError(f"Each of the {n_labels} labels needs a topic, but there are {n_topics}.")
    has = table(batch, "labels", n_labels) @ jnp.eye(n_labels, n_topics) > 0
    is_open = has | (jnp.arange(n_topics) >= n_labels) | ~has.any(axis=1, keepdims=True)
    # A concentration of 1e-8 closes a topic, and keeps the Dirichlet valid.
    lda(batch, n_topics, jnp.where(is_open, doc_topic_prior, 1e-8), topic_word_prior)
