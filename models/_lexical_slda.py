"""Supervised LDA with a lexical term."""

from collections.abc import Mapping
from dataclasses import replace
from types import MappingProxyType

import jax.numpy as jnp
import numpyro

from cotopic.models._batches import Batch
from cotopic.models._columns import Data
from cotopic.models._lda import lda
from cotopic.models._responses import Family, gaussian, observe


def lexical_slda(
    batch: Batch,
    n_topics: int,
    idf: Data,
    responses: Mapping[str, Family] = MappingProxyType({"response": gaussian}),
    doc_topic_prior: Data | None = None,
    topic_word_prior: Data = 0.01,
) -> None:
    """Supervised LDA whose responses read single words too, for what the topics miss (Nguyen et al. 2013).

    A word counts for log(1 + count) times its `idf`, which an estimator supplies, and each document is
    scaled to length 1. A family is given the number of words, and adds the site "word_weights".
    """
    proportions, counts = lda(batch, n_topics, doc_topic_prior, topic_word_prior), batch.counts
    values = jnp.log1p(counts.values) * jnp.asarray(idf)[counts.words]
    norms = jnp.sqrt(counts.sum_by_document(values**2) + 1e-12)
    tf_idf = replace(counts, values=values / norms[counts.documents, None])
    for name, family in responses.items():
        with numpyro.handlers.scope(prefix=name):
            link = family(n_topics, n_words=batch.n_words)
        with numpyro.plate("documents", batch.size):
            observe(name, link(proportions, tf_idf), batch.get(name))
