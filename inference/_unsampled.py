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
# at 0.14, and with twice as many at 0.084.
_TOKENS_PER_WORD = 0.25

Counts = Float[Array, "words *groups topics"]


def unsampled_counts(site: Site, sampled: Counts, share: float) -> Counts:
    """Return the counts to add to a site of topics, whose value was fitted to the whole corpus.

    The `sampled` counts come from this `share` of it. No topic gets more tokens than the rest of it has.
    """
    prior = Conjugate.of(site)
    topics = prior.form.internal(site["value"])
    tokens = jnp.minimum((1 / share - 1) * sampled.sum(0), _TOKENS_PER_WORD * len(topics))
    return prior.started(tokens * topics / topics.sum(0)).counts
