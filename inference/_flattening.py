"""Where a chain's topics start: flatter than the variational ones.

Under a sparse prior, a word enters a new topic only rarely, but leaves a wrong one at once. So topics that
are too peaked, as variational ones often are, take hundreds of sweeps to flatten, and flat ones soon sharpen.
"""

from typing import Any

from jaxtyping import Array

from cotopic.inference._conjugate import Conjugate
from cotopic.inference._program import Site
from cotopic.models import Batch, Runs

# How far a topic moves toward the mean. On the State of the Union, a half gives a perplexity 0.5% worse.
# The whole way would erase the clusters of a model that gives each document one topic.
_FLATTENING = 0.75


def flattened(site: Site, axis: int) -> Array:
    """Return a conjugate site's internal value, with each topic moved toward the mean. `axis` has the words.

    A word is shared among the topics as its prior is, so it stays out of those that the prior forbids.
    """
    topics, conjugate = site["value"], Conjugate.of(site)
    across = tuple(other for other in range(topics.ndim) if other != axis)
    sizes, prior = topics.sum(axis, keepdims=True), conjugate.form.value(conjugate.prior)
    pooled = (topics / sizes).sum(across, keepdims=True) * (prior / prior.sum(across, keepdims=True))
    pooled *= sizes / pooled.sum(axis, keepdims=True)
    return conjugate.form.internal(topics + _FLATTENING * (pooled - topics))


def word_axes(site: Any, batch: Batch) -> list[int]:
    """Return the axes of a site that are as long as one of the batch's vocabularies."""
    widths = {column.shape[1] for column in batch.columns.values() if isinstance(column, Runs)}
    return [axis for axis, size in enumerate(site.shape) if size in widths]
