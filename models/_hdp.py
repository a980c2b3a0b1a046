"""The hierarchical Dirichlet process."""

import jax.numpy as jnp
import numpyro
import numpyro.distributions as dist

from cotopic.models._batches import Batch
from cotopic.models._columns import Data
from cotopic.models._lda import lda
from cotopic.models._priors import at_mode


def hdp(batch: Batch, n_topics: int, novelty: Data = 2.0, topic_word_prior: Data = 0.01) -> None:
    """The HDP (Teh et al. 2006), cut off at `n_topics`. The topics that the data does not need stay unused.

    "topic_weights" are the corpus's shares, broken off a stick; a greater `novelty`, the paper's gamma,
    favours more topics. How closely documents follow them, the paper's alpha, is learned. "is_used" is 1
    for each topic that has at least a tenth of an even share, and 0 for a spare one, whose words are noise.
    """
    sticks = at_mode("sticks", dist.Beta(1.0, novelty).expand([n_topics - 1]))
    left = jnp.append(1, jnp.cumprod(1 - sticks))
    weights = numpyro.deterministic("topic_weights", jnp.append(sticks, 1) * left)
    numpyro.deterministic("is_used", (weights > 0.1 / n_topics).astype(float))
    concentration = at_mode("concentration", dist.Gamma(2.0, 1.0))
    lda(batch, n_topics, concentration * weights, topic_word_prior)
