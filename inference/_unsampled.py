"""What the documents outside the sampler's sample add to the topics' counts.

Under a sparse prior, a topic drops the words that a sample seldom shows it. The documents make up for that by
mixing more topics: on a tenth of 20 Newsgroups, their learned prior doubles. The whole corpus has those
words, and the variational topics have seen it. So those topics add a few tokens to the sample's. These decide
the entries about which the sample says little, and leave it to correct the others.
"""

import jax.numpy as jnp
from jaxtyping import Array, Float

from cotopic.inference._conjugate import Conjugate
from cotopic.inference._program import Site

# More tokens keep more of the variational bias. With none, a planted prior of 0.1 among 100 topics comes out
# at 0.146, and with twice as many at 0.084.
_TOKENS_PER_WORD = 0.25

Topics = Float[Array, "words *groups topics"]


def variational_topics(site: Site) -> Topics:
    """Return a site's value as shares of the words, without the words that its prior forbids."""
    prior = Conjugate.of(site)
    topics = prior.form.internal(site["value"])
    return prior.started(topics / topics.sum(0)).counts


def unsampled_counts(topics: Topics, sizes: Float[Array, "*groups topics"], share: float) -> Topics:
    """Return the counts to add to those of a sample, which is this `share` of the corpus.

    They are in proportion to the topics' `sizes` in the sample, so that a spare topic can still empty.
    """
    return topics * sizes * jnp.minimum(1 / share - 1, _TOKENS_PER_WORD * topics.size / (sizes.sum() + 1))
