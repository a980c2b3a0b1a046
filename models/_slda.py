"""Supervised LDA."""

from collections.abc import Mapping
from types import MappingProxyType

import numpyro

from cotopic.models._batches import Batch
from cotopic.models._columns import Data
from cotopic.models._lda import lda
from cotopic.models._responses import Family, gaussian, observe


def slda(
    batch: Batch,
    n_topics: int,
    responses: Mapping[str, Family] = MappingProxyType({"response": gaussian}),
    doc_topic_prior: Data | None = None,
    topic_word_prior: Data = 0.01,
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
