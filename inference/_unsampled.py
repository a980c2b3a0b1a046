"""What the documents outside the sampler's sample add to the topics' counts.

Under a sparse prior, a topic drops the words that a sample seldom shows it. The documents make up for that by
mixing more topics: on a tenth of 20 Newsgroups, their learned prior doubles. The whole corpus has those
words, and the variational topics have seen it. So each sweep draws some tokens from those topics, and adds
them to the sample's. They decide the entries about which the sample says little, and leave it the others.

They are whole tokens, as the other documents' are. Their expected counts would give every topic a fraction of
each rare word, and so act as a heavier prior: on 30% of 20 Newsgroups, the learned one falls by a quarter.
"""

import jax.numpy as jnp
from jaxtyping import Array, Float

from cotopic.inference._conjugate import Conjugate
from cotopic.inference._program import Site
from cotopic.inference._random import whole_numbers

Topics = Float[Array, "words *groups topics"]


def variational_topics(site: Site) -> Topics:
    """Return a site's value as shares of the words, without the words that its prior forbids."""
    prior = Conjugate.of(site)
    topics = prior.form.internal(site["value"])
    return prior.started(topics / topics.sum(0)).counts


def unsampled_counts(
    key: Array, topics: Topics, sizes: Float[Array, "*groups topics"], share: float
) -> Topics:
    """Return a draw of the counts to add to those of a sample, which is this `share` of the corpus.

    On average there is one token for each entry, or fewer if the other documents have fewer. Many more would
    hold the chain to the variational bias. The topics get them in proportion to their `sizes` in the sample,
    so that a spare topic can still empty.
    """
    means = topics * sizes * jnp.minimum(1 / share - 1, topics.size / (sizes.sum() + 1))
    return whole_numbers(key, means, means)
