"""Draws of the documents' sites, with the global sites fixed.

A document's guide is too narrow, because it takes the tokens' topics as known. So a draw from the guide only
starts a Metropolis chain on the true posterior. A move proposes the normal sites from their guide, and
the conjugate sites from the counts that the present draw expects.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from cotopic.inference._density import Point
from cotopic.inference._local import Branch, Documents
from cotopic.inference._program import Arrays, Trace, documents_axis

# Moves between two draws. On 40 planted topics, 90% intervals hold 0.84, 0.86 and 0.88 of the proportions
# with 4, 8 and 16.
_THINNING = 16
# Several sites can explain the same words, and the chain crosses that ridge slowly. In pachinko allocation,
# the super-topics' intervals hold 0.82 with 16 and 0.88 with 64, where the exact ones hold 0.90.
_THINNING_OF_LAYERS = 64
# The warm-up is as long as this many draws.
_WARM_UP = 8


class _State(NamedTuple):
    """A draw of the local sites with the counts that it expects, and its density under the normal guide."""

    point: Point
    log_normal: Float[Array, " docs"]


def draws(keys: Array, documents: Documents, read: Callable[[Trace], Arrays]) -> Arrays:
    """Return `read` of the program's trace at a draw of each document's sites, for each key."""

    def after(n_moves: Array, key: Array, branch: Branch, state: _State) -> _State:
        def move(number: Array, state: _State) -> _State:
            return _moved(jax.random.fold_in(key, number), documents, branch, state)

        return jax.lax.fori_loop(0, n_moves, move, state)

    def draw(states: _State, turn: tuple[Array, Array]) -> tuple[_State, Arrays]:
        moves_key, branch_key = jax.random.split(turn[0])
        states = documents.each(partial(after, turn[1], moves_key), states)
        rows = documents.each(
            lambda branch, state: read(density.trace(_whole(documents, branch, state.point), batch)), states
        )
        chosen = jax.random.categorical(branch_key, jnp.log(documents.weights), axis=0)
        return states, {name: each[chosen, jnp.arange(batch.size)] for name, each in rows.items()}

    density, batch, first_key = documents.density, documents.batch, jax.random.fold_in(keys[0], 2)
    first = documents.each(lambda branch: _proposed(first_key, documents, branch, branch.point))
    has_layers = len(density.sites.local_conjugate) > 1
    moves = jnp.full(len(keys), _THINNING_OF_LAYERS if has_layers else _THINNING)
    return jax.lax.scan(draw, first, (keys, moves.at[0].mul(_WARM_UP)))[1]


def _moved(key: Array, documents: Documents, branch: Branch, old: _State) -> _State:
    """Return the state after one Metropolis-Hastings move of each document."""
    proposal_key, accept_key = jax.random.split(key)
    new = _proposed(proposal_key, documents, branch, old.point)

    def log_weight(state: _State, source: _State) -> Array:
        """Return the log posterior of `state`, less the log density of proposing it from `source`."""
        point = _whole(documents, branch, state.point).moved(**_counts(source.point))
        return documents.density.of_documents(point, documents.batch, as_ratio=True) - state.log_normal

    ratio = log_weight(new, old) - log_weight(old, new)
    is_accepted = jnp.log(jax.random.uniform(accept_key, ratio.shape)) < ratio

    def kept(name: str, new: Array, old: Array) -> Array:
        later_axes = new.ndim - documents_axis(documents.trace[name]) - 1
        return jnp.where(is_accepted.reshape(-1, *[1] * later_axes), new, old)

    parts = ({n: kept(n, a[n], b[n]) for n in a} for a, b in zip(new.point, old.point, strict=True))
    return _State(Point(*parts), jnp.where(is_accepted, new.log_normal, old.log_normal))


def _proposed(key: Array, documents: Documents, branch: Branch, source: Point) -> _State:
    """Return a draw of the normal sites, and of the conjugate sites given the counts of `source`."""
    guide = branch._replace(point=branch.point.moved(**_counts(source)))
    draws = documents.draws(key, documents.shared, guide, 1, documents.density.sites.local_conjugate)
    point, log_normal = jax.tree.map(lambda leaf: leaf[0], draws)
    counts, rates = documents.counts_at(_whole(documents, branch, point), branch.curvatures)
    return _State(point.moved(counts=counts, rates=rates), log_normal)


def _counts(point: Point) -> dict[str, Arrays]:
    return {"counts": point.counts, "rates": point.rates}


def _whole(documents: Documents, branch: Branch, local: Point) -> Point:
    """Return the point with the global and the discrete sites added."""
    return documents.shared.joined(branch.point).joined(local)
