"""A Markov chain for each document's sites, with the global sites fixed and the tokens' topics summed out.

A document's guide is too narrow, because it takes the tokens' topics as known. Where several sites can
explain the same words, its centre is wrong too. So the guide only starts the chain. A sweep proposes each
conjugate site from the counts that it expects, and then makes a Hamiltonian move of all the sites together.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax.scipy.linalg import solve_triangular
from jax.typing import ArrayLike
from jaxtyping import Array

from cotopic.inference import _moves
from cotopic.inference._augmented import Augmented, Position
from cotopic.inference._document_gibbs import GibbsChain, lone_dirichlet
from cotopic.inference._hamiltonian import Tuning
from cotopic.inference._kernels import Kernel, Kernels
from cotopic.inference._local import Branch, Documents
from cotopic.inference._program import Arrays, Program, Trace, documents_axis, floats
from cotopic.inference._random import quick
from cotopic.inference._tracing import chain_mean, scan

# The target stays still, so a trajectory can be long enough to follow a ridge between two sites. In pachinko
# allocation, 16 to 32 steps give twice the effective draws a second that 6 do.
_LEAPFROG_STEPS = 24
# Proposals of each conjugate site in a sweep. On 40 topics, 2 give three quarters of these effective draws.
_PROPOSALS = 4
# The draws in a mean. Each costs little beside its sweeps, and `thinning` makes them worth enough.
AVERAGED = 64
# The length of the warm-up, in draws. The first metric's weight has then fallen below a thousandth.
_WARM_UP = 24


class _State(NamedTuple):
    position: Position
    tuning: Tuning
    is_warm: Array


class DocumentChain:
    """The chains of a batch's documents at the global `values`, one for each of their branches.

    A draw is what a function `read` takes from the program's trace after `thinning` more sweeps.
    """

    def __init__(self, documents: Documents, values: dict[str, Any], thinning: ArrayLike) -> None:
        self._documents, self._thinning = documents, thinning
        self._density, self._sites = _density(documents, values), documents.density.sites
        self._names = [*self._sites.local_other, *self._sites.local_conjugate]
        self._first = documents.each(self._start)

    def draws(self, keys: Array, read: Callable[[Trace], Arrays]) -> Arrays:
        """Return a draw for each key, with each document's branch chosen by its weight."""
        weights, rows = self._documents.weights, jnp.arange(self._documents.batch.size)

        def draw(states: _State, key: Array) -> tuple[_State, Arrays]:
            drawn = self._drawn(states := self._moved(states, key), read)
            chosen = jax.random.categorical(jax.random.fold_in(key, 1), jnp.log(weights), axis=0)
            return states, {name: each[chosen, rows] for name, each in drawn.items()}

        return scan(draw, self._first, keys)[1]

    def means(self, key: Array, read: Callable[[Trace], Any], n_draws: int, is_linear: bool) -> Any:
        """Return the mean of `read` over the draws, with a first axis for the branches.

        If it `is_linear` in the `_mixing_site`, that site is read at its mean given the counts that a draw
        expects (Rao-Blackwellisation). A sparse prior's draws nearly all leave out an unused topic.
        """
        site = _mixing_site(self._density.program) if is_linear else None
        drawn = partial(self._drawn, read=read, at_mean=site)
        return chain_mean(self._moved, drawn, self._first, jax.random.split(key, n_draws))

    def _start(self, branch: Branch) -> _State:
        documents, density = self._documents, self._density
        centre = documents.density.trace(documents.shared.joined(branch.point), documents.batch)
        return floats(_State(density.position_of(centre), _first_tuning(density, branch), jnp.array(False)))

    def _moved(self, states: _State, key: Array) -> _State:
        def step(number: Array, states: _State) -> _State:
            return self._documents.each(partial(self._sweep, jax.random.fold_in(quick(key), number)), states)

        if self._names:  # A document may have only discrete sites.
            n_sweeps = self._thinning * jnp.where(states.is_warm[0], 1, _WARM_UP)
            states = jax.lax.fori_loop(0, n_sweeps, step, states)
        return states._replace(is_warm=jnp.ones_like(states.is_warm))

    def _drawn(self, states: _State, read: Callable[[Trace], Any], at_mean: str | None = None) -> Any:
        def of_branch(branch: Branch, state: _State) -> Any:
            density, position, means = self._density, state.position, {}
            if at_mean:
                curvature = branch.curvatures.get(at_mean)
                means[at_mean] = _moves.given_expected_counts(density, position, at_mean, curvature).mean
            return read(density.trace(position, means))

        return self._documents.each(of_branch, states)

    def _sweep(self, key: Array, branch: Branch, state: _State) -> _State:
        density, conjugate = self._density, self._sites.local_conjugate

        def propose(number: Array, position: Position) -> Position:
            keys = jax.random.split(jax.random.fold_in(key, number), len(conjugate))
            for own_key, name in zip(keys, conjugate, strict=True):
                curvature = branch.curvatures.get(name)
                position = _moves.propose_from_counts(own_key, density, position, name, curvature)
            return position

        position = jax.lax.fori_loop(0, _PROPOSALS, propose, state.position)
        position, tuning = _moves.move_documents(
            key, density, position, self._names, state.tuning, ~state.is_warm, _LEAPFROG_STEPS
        )
        return _State(position, tuning, state.is_warm)


def quickest_chain(
    documents: Documents, values: dict[str, Any], thinning: ArrayLike
) -> DocumentChain | GibbsChain:
    """Return the chain that finds these documents' `means` soonest."""
    if name := lone_dirichlet(documents):
        return GibbsChain(documents, name, thinning)
    return DocumentChain(documents, values, thinning)


def _mixing_site(program: Program) -> str | None:
    """Return the largest of a document's conjugate vectors that the words read, if there is one."""
    read = [name for name in program.sites.local_conjugate if program.reaches[name] & program.words.keys()]
    return max((name for name in read if program.layouts[name].ndim > 1), key=program.size, default=None)


def _first_tuning(density: Augmented, branch: Branch) -> Tuning:
    """Return the tuning that makes the guide a standard normal. A logarithm's curvature is its count."""
    size, normal, axes = density.batch.size, branch.normal, jnp.eye(0)
    curvatures = [
        1 + density.placed(name, branch.point.counts[name]).reshape(size, -1)
        for name in density.program.sites.local_conjugate
    ]
    if normal is not None and normal.root.ndim == 2:
        curvatures.insert(0, normal.root**2)
    elif normal is not None:
        curvatures.insert(0, jnp.ones_like(normal.mode))
        axes = jax.vmap(lambda root: solve_triangular(root, jnp.eye(len(root)), lower=True))(normal.root)
    curvature = jnp.hstack(curvatures) if curvatures else jnp.ones((size, 1))
    return Tuning.first(curvature)._replace(curvature=curvature, axes=axes)


def _density(documents: Documents, values: dict[str, Any]) -> Augmented:
    """Return the density of the documents' sites, with the global ones fixed at `values`.

    It has no term for a site that is only predicted, or that the documents were solved without.
    """
    program, sites = documents.density.program, documents.density.sites
    kernels = {name: Kernel.OBSERVED for name in sites.observed if name not in documents.density.without}
    kernels |= dict.fromkeys(sites.discrete, Kernel.ENUMERATED)
    kernels |= dict.fromkeys(sites.local_other + sites.local_conjugate, Kernel.HAMILTONIAN)
    program = replace(program, reaches={name: some & set(kernels) for name, some in program.reaches.items()})
    families = {name: program.families[name] for name in sites.local_conjugate}
    axes = {name: documents_axis(documents.trace[name]) for name in program.layouts if name not in values}
    return Augmented(program, Kernels(kernels, {}, families, axes, 0), documents.batch, fixed=values)
