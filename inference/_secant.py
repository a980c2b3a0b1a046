"""The length of a document's next update, by the secant method (Barzilai and Borwein 1988).

How much of the last move the new one repeats shows how far away the fixed point is. A sharp term that is not
conjugate, such as a response with little noise, makes the updates oscillate, and they are shortened. Topics
that share words make them crawl, and they are lengthened. Otherwise a few updates would leave a document
spread over too many topics, and a learned prior would grow to match.
"""

from typing import NamedTuple, Self

import jax.numpy as jnp
from jax.typing import ArrayLike
from jaxtyping import Array

# The longest move, in updates. Eight moves then learn about the prior that 32 plain updates do.
_LONGEST = 16
# A longer move leaves an entry at least this share of its update. A count of zero would take long to recover.
_LEAST_KEPT = 1 / 4


def longest_moves(n_updates: int, extrapolates: bool) -> Array:
    """Return the limit on the length of each of a document's moves.

    The first only forgets the start, so the second has nothing to compare with. The last is a plain update.
    """
    return jnp.ones(n_updates).at[2:-1].set(_LONGEST if extrapolates else 1)


class Move(NamedTuple):
    """A local conjugate site's counts and rates, and how they were reached."""

    counts: Array
    rates: Array | None
    update: Array  # what the last update would have added to the counts
    length: Array  # the multiple of that which each document took

    @classmethod
    def at_rest(cls, counts: Array, rates: Array | None, documents_axis: int) -> Self:
        """Return the state before the first update, which is then taken as it is."""
        shape = [size if axis == documents_axis else 1 for axis, size in enumerate(counts.shape)]
        return cls(counts, rates, jnp.zeros_like(counts), jnp.ones(shape))

    def toward(self, counts: Array, rates: Array | None, shortest: float, longest: ArrayLike) -> Self:
        """Return the next move, given the counts and the rates that a plain update would reach."""
        axes = tuple(axis for axis, size in enumerate(self.length.shape) if size == 1)

        def total(terms: Array) -> Array:
            return terms.sum(axes, keepdims=True)

        update = counts - self.counts
        repeated = total(update * self.update) / (total(self.update**2) + 1e-12)
        length = jnp.clip(self.length / jnp.maximum(1 - repeated, 1e-6), shortest, longest)

        def moved(old: Array, new: Array) -> Array:
            """Return the point that far along, kept positive, and with the total that it had."""
            ahead = new + (length - 1) * (new - old)
            positive = jnp.maximum(ahead, jnp.minimum(old, _LEAST_KEPT * new))
            return positive * ((jnp.maximum(total(ahead), 0) + 1e-20) / (total(positive) + 1e-20))

        rates = None if rates is None or self.rates is None else moved(self.rates, rates)
        return type(self)(moved(self.counts, counts), rates, update, length)
