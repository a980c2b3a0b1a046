"""A collapsed Gibbs chain for documents whose only unknown is a Dirichlet of weights, as in LDA.

Under a sparse prior, a chain that holds the weights seldom takes up a topic that they leave out. This one
integrates them out (Griffiths and Steyvers 2004), and is about ten times as quick.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike
from jaxtyping import Array, Float, Int

from cotopic.inference._conjugate import Conjugate
from cotopic.inference._density import Point
from cotopic.inference._local import Documents
from cotopic.inference._program import Trace, unwrapped
from cotopic.inference._random import quick
from cotopic.inference._tracing import chain_mean

# The length of the warm-up, in draws. The chain starts at the guide, and has nothing to tune.
_WARM_UP = 8

Counts = Float[Array, "docs topics"]


class _State(NamedTuple):
    ends: Float[Array, "run runs topics"]  # how many of each cell's tokens have this topic or an earlier one
    counts: Counts
    expected: Float[Array, "runs topics"]  # the tokens' conditional probabilities, summed over the last sweep
    key: Array  # for a draw of the weights


def lone_dirichlet(documents: Documents) -> str | None:
    """Return a document's only latent site, if that is a Dirichlet which only weighs one mixture's topics."""
    density, sites = documents.density, documents.density.sites
    if len(sites.local_conjugate) != 1 or sites.local_other or sites.discrete:
        return None
    [name], program = sites.local_conjugate, density.program
    terms = program.reaches[name].intersection(sites.observed).difference(density.without)
    if len(terms) != 1 or terms != program.mixes.get(name):
        return None
    [term] = terms
    is_weights = unwrapped(documents.trace[term]["fn"]).weights is documents.trace[name]["value"]
    return name if is_weights and term in program.mixtures else None


class GibbsChain:
    """The chains of a batch's documents, whose `lone_dirichlet` is the site `name`.

    A sweep redraws one token of each cell, chosen at random. It takes one cell of every run at a time. A
    count that is not whole is shared evenly by the next whole number of tokens.

    A cell's random numbers are its word's, so a document's result does not depend on the other documents.
    """

    def __init__(self, documents: Documents, name: str, thinning: ArrayLike) -> None:
        [term] = documents.density.program.mixes[name]
        self._documents, self._name, self._thinning = documents, name, thinning
        self._cells, self._prior = documents.trace[term]["value"], Conjugate.of(documents.trace[name])
        table, rows = unwrapped(documents.trace[term]["fn"]).rows(self._cells)
        self._likelihoods, self._values = table[rows.T] + 1e-20, self._cells.values.T
        self._sizes = jnp.ceil(self._values)
        self._amounts = self._values / jnp.maximum(self._sizes, 1)  # of each of a cell's tokens

    def means(self, key: Array, read: Callable[[Trace], Any], n_draws: int, is_linear: bool) -> Any:
        """Return the mean of `read` over the draws, with a first axis for the documents' one branch.

        If it `is_linear` in the weights, it is read once, at their mean given the tokens' probabilities.
        """
        documents, keys = self._documents, jax.random.split(quick(key), 1 + _WARM_UP + n_draws)

        def at(weights: Counts) -> Any:
            point = documents.shared.joined(Point({self._name: weights}))
            return read(documents.density.trace(point, documents.batch))

        def drawn(state: _State) -> Any:
            return state.expected if is_linear else at(self._given(state.counts).draw(state.key))

        means = chain_mean(self._moved, drawn, self._start(keys[0]), keys[1:], _WARM_UP)
        found = at(self._given(self._by_document(means)).mean) if is_linear else means
        return jax.tree.map(lambda rows: rows[None], found)

    def _start(self, key: Array) -> _State:
        """Return each cell's tokens shared out as under the guide, by systematic sampling."""
        [weights] = self._documents.each(lambda branch: branch.point.values[self._name])
        sums = _running_sums(self._likelihoods * weights[self._cells.documents])
        sizes, shares = self._sizes[..., None], sums / (sums[..., -1:] + 1e-37)
        ends = jnp.minimum(jnp.floor(sizes * shares + self._uniforms(key)[..., :1]), sizes)
        ends = ends.at[..., -1].set(self._sizes)
        counts = (self._amounts[..., None] * jnp.diff(ends, prepend=0)).sum(0)
        return _State(ends, self._by_document(counts), counts, key)

    def _moved(self, state: _State, key: Array) -> _State:
        def sweep(number: Array, state: _State) -> _State:
            return self._sweep(jax.random.fold_in(key, number + 1), state)

        return jax.lax.fori_loop(0, self._thinning, sweep, state._replace(key=jax.random.fold_in(key, 0)))

    def _sweep(self, key: Array, state: _State) -> _State:
        rows, uniforms = self._cells.documents, self._uniforms(key)
        topics, priors = jnp.arange(state.counts.shape[1]), self._prior.prior[rows]

        def redraw(place: Array, state: _State) -> _State:
            amounts, (of_token, of_topic) = self._amounts[place], uniforms[place].T
            old = _chosen(state.ends[place], of_token)
            others = jnp.maximum(state.counts[rows] - amounts[:, None] * (topics == old[:, None]), 0)
            odds = self._likelihoods[place] * (priors + others)
            new = _chosen(sums := _running_sums(odds), of_topic)
            change = (amounts[:, None] > 0) * (1.0 * (topics >= new[:, None]) - (topics >= old[:, None]))
            return state._replace(
                ends=state.ends.at[place].add(change),
                counts=state.counts.at[rows, jnp.stack([new, old])].add(jnp.stack([amounts, -amounts])),
                expected=state.expected + odds * (self._values[place] / (sums[:, -1] + 1e-37))[:, None],
            )

        return jax.lax.fori_loop(0, len(uniforms), redraw, state._replace(expected=0 * state.expected))

    def _given(self, counts: Counts) -> Conjugate:
        return self._prior._replace(counts=jnp.maximum(counts, 0))

    def _uniforms(self, key: Array) -> Float[Array, "run runs 2"]:
        return jax.random.uniform(key, (self._cells.shape[1], 2))[self._cells.words.T]

    def _by_document(self, of_runs: Float[Array, "runs topics"]) -> Counts:
        cells = self._cells
        return jax.ops.segment_sum(of_runs, cells.documents, cells.shape[0], indices_are_sorted=True)


def _running_sums(odds: Array) -> Array:
    """Return them as a matrix product, since XLA's `cumsum` is several times as slow."""
    return jnp.matmul(odds, np.triu(np.ones((odds.shape[-1],) * 2, odds.dtype)), precision="highest")


def _chosen(sums: Float[Array, "runs topics"], uniforms: Float[Array, " runs"]) -> Int[Array, " runs"]:
    """Return the topics that these uniform numbers pick, given the running sums of the topics' odds."""
    return (sums[:, :-1] <= (1 - 1e-6) * uniforms[:, None] * sums[:, -1:]).sum(1)
