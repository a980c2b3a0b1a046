"""The starting point of a fit.

A *proposal* is a topics x words table of counts. The data suggest its topics, and the program decides which
topic goes in which row.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float
from scipy import sparse
from scipy.optimize import linear_sum_assignment
from threadpoolctl import threadpool_limits

from cotopic.corpus import column_sums
from cotopic.inference._expectation import Expectation, normalised
from cotopic.inference._placing import log_priors
from cotopic.inference._spectral import spectral_topics

# The start looks at a sample of at most this many documents, so that its time and memory are bounded.
MOST_DOCUMENTS = 50_000
# Adam fits a program's sites to the proposal in so many steps, at rates that fall from the first to the last.
# Together they can move a log probability by about 16, which spans a vocabulary's frequencies.
STEPS, RATES = 100, (0.3, 0.03)
# A topic with less than this part of an even share is spare: it has too few tokens to learn its words.
SPARE = 0.1


class InOrder(NamedTuple):
    """The usual start, with the topics that the program does not tell apart in the order of `topics`.

    `found` takes the place of the spectral topics.
    """

    topics: np.ndarray | None = None
    found: np.ndarray | None = None


def misfit(proposal: Float[Array, "topics words"], topics: Float[Array, "*groups topics words"]) -> Array:
    """Return the negative log likelihood of the proposed counts, averaged over the groups of topics."""
    sums = topics.sum(-1, keepdims=True)
    # log(sums) is not conjugate for a Gamma, so its tangent at `fixed` stands in for it.
    fixed = jax.lax.stop_gradient(sums)
    logs = jnp.log(topics + 1e-30) - jnp.log(fixed) - (sums / fixed - 1)
    return -(proposal * logs).sum() * proposal.size / topics.size


def proposal(
    rng: np.random.Generator,
    counts: sparse.csr_array,
    expected: Expectation,
    order: InOrder = InOrder(),  # noqa: B008
    on_host: bool = True,
) -> Float[np.ndarray, "topics words"]:
    """Return counts for each topic: half from a spectral topic, and half from what the program expects.

    That gives each topic the words of its labelled documents, its keywords and its share of the corpus.
    """
    start = _expected_counts(counts, expected.weights, expected.topics)
    # The noise tells apart the topics that the spectrum cannot supply.
    start *= rng.uniform(0.5, 1.5, start.shape).astype(np.float32)
    order_like, found = order
    with threadpool_limits(1):  # Thin products gain little from more, and crawl if the cores are busy.
        if found is None:
            found = spectral_topics(rng, counts, len(start), on_host=on_host)
        scores = log_priors(counts, found, expected)
    if order_like is not None:  # Less than a nat only breaks ties.
        scores += np.sqrt(found) @ np.sqrt(normalised(order_like)).T
    rows, places = linear_sum_assignment(scores, maximize=True)
    start[places] += (counts.sum(axis=1) @ expected.weights)[places, None] * found[rows]
    return start / 2


def given_proposal(topics: Any, shape: tuple[int, ...], counts: sparse.csr_array) -> np.ndarray:
    """Return counts for the user's topics, each with an even share of the corpus.

    A tenth of each topic is the words' overall frequencies, so that no word starts at zero.
    """
    topics = np.asarray(topics, np.float32)
    are_weights = np.all(topics >= 0) and np.all(np.isfinite(topics)) and np.all(topics.sum(-1) > 0)
    if topics.shape[-2:] != shape or not are_weights:
        raise ValueError(
            f"init['topic_words'] needs weights of the shape {shape}, "
            f"none negative and no row empty; got {topics.shape}."
        )
    topics, frequencies = topics.reshape(-1, *shape).mean(axis=0), column_sums(counts)
    given = 0.9 * frequencies.sum() * topics / topics.sum(axis=1, keepdims=True)
    return ((given + 0.1 * frequencies) / shape[0]).astype(np.float32)


def checked(init: Any, shapes: Mapping[str, Any]) -> dict[str, Any]:
    """Return the user's first values, having checked that each is finite and has its site's shape."""
    for name, value in init.items():
        if name not in shapes:
            raise ValueError(f"init names {name!r}, but what can be started is {sorted(shapes)}.")
        if hasattr(shapes[name], "shape") and (
            np.shape(value) != shapes[name].shape or not np.isfinite(value).all()
        ):
            raise ValueError(
                f"init[{name!r}] needs finite values of the shape {shapes[name].shape}, "
                f"got {np.shape(value)}."
            )
    return dict(init)


def _expected_counts(counts: sparse.csr_array, weights: np.ndarray, topics: np.ndarray) -> np.ndarray:
    """Return topics x words counts, with each token divided among the topics by `weights` and `topics`."""
    shares = (counts.T @ weights).T * topics
    return (shares * (counts.sum(axis=0) / (shares.sum(axis=0) + 1e-30))).astype(np.float32)
