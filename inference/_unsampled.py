"""What the documents outside the sampler's sample add to the topics' counts.

Under a sparse prior, the topics of a sample drop every word that it seldom shows them. Its documents make up
for that by mixing more topics: on a tenth of 20 Newsgroups, their learned prior doubles. The whole corpus has
those words, and the variational topics have seen it. So those topics add to the sample's counts.

They get the weight of a flat Dirichlet, which is one token for each word. That decides the entries about
which the sample says little, and leaves the sample to correct the others. At four times the weight, a tenth
of a planted prior's variational bias stays.
"""

import jax.numpy as jnp
from jaxtyping import Array, Float

from cotopic.inference._conjugate import Conjugate
from cotopic.inference._program import Site

Counts = Float[Array, "words *groups topics"]


def unsampled_counts(site: Site, sampled: Counts, share: float) -> Counts:
    """Return the counts to add to a site of topics, whose value was fitted to the whole corpus.

    The `sampled` counts come from this `share` of it. No topic gets more tokens than the rest of it has.
    """
    prior = Conjugate.of(site)
    topics = prior.form.internal(site["value"])
    tokens = jnp.minimum((1 / share - 1) * sampled.sum(0), len(topics))
    return prior.started(tokens * topics / topics.sum(0)).counts
