"""The starting point of a fit.

A *proposal* is a topics x words table of counts. The data suggest its topics, and the program's priors,
labels and keywords decide which topic goes in which row.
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
from cotopic.inference._program import Program, Trace, is_local, unwrapped
from cotopic.inference._spectral import spectral_topics
from cotopic.models import Batch, WordLikelihood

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


def mixture(program: Program, trace: Trace, batch: Batch) -> Any:
    """Return the docs x topics weights and the [groups x] topics x words table of the words, or None.

    A `WordLikelihood` has them as attributes. Under any other likelihood they are recognised by their shapes.
    """
    if not program.words:
        return None
    name, column = next(iter(program.words.items()))
    if isinstance(words := unwrapped(trace[name]["fn"]), WordLikelihood):
        return jnp.broadcast_to(words.weights, (batch.size, words.topics.shape[-2])), words.topics
    sites = [
        site
        for name, site in trace.items()
        if name in program.families or (site["type"] == "deterministic" and hasattr(site["value"], "ndim"))
    ]
    tables = [site["value"] for site in sites if not is_local(site) and site["value"].ndim == 2]
    tables = [t for table in tables for t in (table.T, table) if t.shape[1] == batch[column].shape[1]]
    if not tables:
        return None
    shape = batch.size, len(tables[-1])
    rows = [site["value"] for site in sites if is_local(site) and site["value"].shape == shape]
    return rows[-1] if rows else jnp.ones(shape), tables[-1]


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
    weights: Float[np.ndarray, "docs topics"],
    topics: Float[np.ndarray, "topics words"],
    order: InOrder = InOrder(),  # noqa: B008
    on_host: bool = True,
) -> Float[np.ndarray, "topics words"]:
    """Return counts for each topic: half from a spectral topic, and half from what the program expects.

    `weights` and `topics` are the program's before any word is seen. They give each topic the words of its
    labelled documents, its keywords and its share of the corpus, and a spectral topic goes where those
    explain it best.
    """
    expected = _expected_counts(counts, weights, topics)
    # The noise tells apart the topics that the spectrum cannot supply.
    start = expected * rng.uniform(0.5, 1.5, expected.shape).astype(np.float32)
    order_like, found = order
    if found is None:
        with threadpool_limits(1):  # Thin products gain little from more, and crawl if the cores are busy.
            found = spectral_topics(rng, counts, len(topics), on_host=on_host)
    sizes = (counts @ found.T) ** 2
    sizes = counts.sum(axis=1) @ (sizes / (sizes.sum(axis=1, keepdims=True) + 1e-30)) / (counts.sum() or 1)
    # A prior that stresses a few words says little of its topic's size. The documents' weights say that.
    tokens = counts.sum(axis=1) @ (weights / (weights.sum(axis=1, keepdims=True) + 1e-30))
    sized = expected * (tokens / (expected.sum(axis=1) + 1e-30))[:, None]
    # Smoothing by a tenth of the mean topic keeps one unexpected word from ruling a match out.
    scores = sizes[:, None] * (found @ np.log(sized + sized.mean(axis=0) / 10 + 1e-6).T.astype(np.float64))
    if order_like is not None:  # So small a term only breaks ties.
        scores += 1e-4 * np.sqrt(found) @ np.sqrt(order_like / order_like.sum(axis=1, keepdims=True)).T
    rows, places = linear_sum_assignment(scores, maximize=True)
    start[places] += tokens[places, None] * found[rows]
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
    weights, topics = (array / (array.sum(axis=1, keepdims=True) + 1e-30) for array in (weights, topics))
    shares = (counts.T @ weights).T * topics
    return (shares * (counts.sum(axis=0) / (shares.sum(axis=0) + 1e-30))).astype(np.float32)
