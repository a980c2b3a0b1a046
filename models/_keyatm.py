"""The keyword-assisted topic model."""

from collections.abc import Iterable, Sequence

import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
from jaxtyping import Array, Float

from cotopic.models._batches import Batch
from cotopic.models._columns import Data
from cotopic.models._priors import learned_prior
from cotopic.models._words import Words

_NEVER = 1e-8  # a concentration that keeps a word out of a Dirichlet


def keyatm(
    batch: Batch,
    n_topics: int,
    keywords: Sequence[Sequence[str]],
    vocabulary: Iterable[str],
    topic_word_prior: Data = 0.05,
) -> Float[Array, "docs topics"]:
    """The keyword-assisted topic model (Eshima, Imai and Sasaki 2024), without the paper's token weights.

    Topic k takes a learned share of its tokens from `keywords[k]`, and the rest from the other words. In the
    paper the rest may be keywords too, and no data can then tell the share. Topics beyond the last list are
    free. An estimator supplies the `vocabulary`. Returns the proportions.
    """
    columns, is_keyword = _located(keywords, vocabulary, n_topics)
    is_regular = np.ones((n_topics, batch.n_words), bool)
    is_regular[: len(keywords), columns] = ~is_keyword
    with numpyro.plate("topics", n_topics):
        regular = numpyro.sample("regular", dist.Dirichlet(jnp.where(is_regular, topic_word_prior, _NEVER)))
    with numpyro.plate("keyword topics", len(keywords)):
        keyed = numpyro.sample("keyed", dist.Dirichlet(np.where(is_keyword, 0.1, _NEVER)))
        shares = numpyro.sample("keyword_shares", dist.Beta(1.0, 1.0))[:, None]
    rest = jnp.ones((n_topics, 1)).at[: len(keywords)].set(1 - shares)
    topic_words = numpyro.deterministic(
        "topic_words", (rest * regular).at[: len(keywords), columns].add(shares * keyed)
    )
    prior = learned_prior(n_topics)

    with numpyro.plate("documents", batch.size):
        proportions = numpyro.sample("proportions", dist.Dirichlet(prior))
        numpyro.sample("words", Words(proportions, topic_words, batch.counts.lengths), obs=batch.counts)
    return proportions


def _located(
    keywords: Sequence[Sequence[str]], vocabulary: Iterable[str], n_topics: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the vocabulary indices of all the keywords, and a lists x keywords table of membership."""
    are_lists = all(not isinstance(words, str) and len(words) for words in keywords)
    if not (0 < len(keywords) <= n_topics and are_lists):
        raise ValueError(
            f"keywords must be 1 to {n_topics} lists of words, none empty; got {keywords!r:.80}."
        )
    lists = [set(map(str, words)) for words in keywords]
    places = {word: at for at, word in enumerate(vocabulary)}
    every = sorted(set().union(*lists))
    if unknown := [word for word in every if word not in places]:
        raise ValueError(f"The keyword {unknown[0]!r} is not in the vocabulary.")
    is_keyword = [[word in own for word in every] for own in lists]
    return np.array([places[word] for word in every]), np.array(is_keyword)
