"""The last step of a fit: the joint posterior of the small shared sites, with the documents integrated out.

A variational guide takes each document's sites as known, and so is too sure of whatever they depend on. The
curvature here lets every document respond to a change in the shared sites (Giordano, Broderick and Jordan
2015), and Newton's steps with it finish what the optimiser began. Large sites, such as the topics, stay
fixed.
"""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.flatten_util import ravel_pytree
from jaxtyping import Array

from cotopic.inference._conjugate import curvatures
from cotopic.inference._density import Point, over_the_batch
from cotopic.inference._local import Branch, Documents
from cotopic.inference._natural import NaturalGradient, State
from cotopic.inference._objectives import UPDATES, uncertain, under_posterior
from cotopic.inference._program import Program, documents_axis
from cotopic.inference._survey import SMALL
from cotopic.models import Batch

MOST_DOCUMENTS = 50_000  # give the curvature; the gradient is of them all
_DRAWS = 32  # of each document, for the gradient
_BURN_IN = 12  # of those, where a Gibbs sampler makes them
_MOST_STEPS = 16
_AT_ONCE = 16  # columns of the curvature
_DAMPING = 0.02  # keeps a document that hangs between two solutions from responding without limit
_VAGUE = 0.1  # the precision that stands in for the prior of a parameter


def small_sites(program: Program) -> list[str]:
    """The smallest that fit within `SMALL`, the sampled ones first. Parameters matter only beside those."""
    names: list[str] = []
    for group in program.sites.other, program.sites.params:
        for name in sorted(group, key=program.size):
            if sum(map(program.size, [*names, name])) <= SMALL and (names or group is program.sites.other):
                names.append(name)
    return sorted(names)


def refined(
    program: Program, state: State, sweep: Callable[[State], tuple[np.ndarray, np.ndarray]]
) -> tuple[State, str | None]:
    """The state with the small sites at their mode and their covariance known; and a site that has neither.

    `sweep` sums `derivatives` over the corpus.
    """
    small = {name: state.locations[name] for name in small_sites(program)}
    leaves, layout = jax.tree.flatten(small)
    owners = np.repeat([*small], [sum(map(np.size, jax.tree.leaves(site))) for site in small.values()])
    at = np.concatenate([leaf.ravel() for leaf in leaves]).astype(np.float64)
    ends = np.cumsum([leaf.size for leaf in leaves])

    def moved(at: np.ndarray) -> State:
        parts = (
            part.reshape(leaf.shape).astype(leaf.dtype)
            for part, leaf in zip(np.split(at, ends[:-1]), leaves, strict=True)
        )
        return state._replace(locations=state.locations | jax.tree.unflatten(layout, parts))

    step, slope = np.zeros_like(at), 0.0
    for _ in range(_MOST_STEPS):
        gradient, information = sweep(moved(at))
        if gradient @ step < -slope / 2:  # Far past the top, as where classes are separable: halve the step.
            at, step, slope = at - step / 2, step / 2, slope / 2
            continue
        vague = np.diag(_VAGUE * np.isin(owners, program.sites.params))
        information = (information + information.T) / 2 + vague
        if not (finite := np.isfinite(information).all(axis=1) & np.isfinite(gradient)).all():
            return state, str(owners[finite.argmin()])
        units = np.abs(np.diag(information)) ** -0.5
        values, vectors = np.linalg.eigh(units[:, None] * information * units)
        factor = units[:, None] * vectors / np.sqrt(np.maximum(np.abs(values), 1e-8))
        step, deviations = factor @ (factor.T @ gradient), np.linalg.norm(factor, axis=1)
        # A step is the last if the curvature can be trusted over its length, or if it matters little.
        left = np.abs(step) / np.maximum(np.clip(2 * deviations, 0.05, 0.25), deviations / 10)
        step /= max(1, np.max(np.abs(step) / (1 + np.abs(at))))
        at, slope = at + step, gradient @ step
        if left.max() < 1:
            break
    else:
        return state, str(owners[left.argmax()])
    if values[0] < -0.05:
        return state, str(owners[np.abs(vectors[:, 0]).argmax()])
    scales = {name: scale for name, scale in state.log_scales.items() if name in owners}
    factors = {name: factor[owners == name].astype(scale.dtype) for name, scale in scales.items()}
    scales = {
        name: np.log(np.linalg.norm(factors[name], axis=1)).reshape(scale.shape)
        for name, scale in scales.items()
    }
    return moved(at)._replace(log_scales=state.log_scales | scales, factors=factors), None


def derivatives(
    method: NaturalGradient, key: Array, state: State, batch: Batch, with_curvature: Array
) -> tuple[Array, Array, Array]:
    """The batch's gradient for the small sites; and on request, its information and its share."""
    density, sites, shared = method.density, method.program.sites, method.centre(state, batch)
    start, unravel = ravel_pytree({name: shared.free[name] for name in small_sites(method.program)})
    documents = Documents(density, shared, batch, 2 * UPDATES)

    def at(small: Array) -> Point:
        return shared.moved(free=unravel(small))

    def by_branch(small: Array) -> Array:
        return documents.each(
            lambda branch: (sampled if documents.can_be_sampled else weighted)(at(small), branch)
        )

    def weighted(shared: Point, branch: Branch) -> Array:
        return under_posterior(key, documents, shared, branch, _DRAWS)

    def sampled(shared: Point, branch: Branch) -> Array:
        """Expected counts lean toward the prior, and so exaggerate what it depends on.

        Sampled ones do not.
        """
        draws = jax.tree.map(lambda sweeps: sweeps[_BURN_IN:], documents.gibbs(key, branch, _DRAWS))
        terms = jax.vmap(
            lambda draw: density.of_documents(shared.joined(branch.point).joined(draw), batch, as_ratio=True)
        )
        return terms(draws).mean(0)

    def total(small: Array, terms: Array) -> Array:
        terms = jnp.where(documents.weights > 0, documents.weights * terms, 0).sum(0)
        return over_the_batch(terms, batch) + batch.share * density.of_corpus(at(small), batch)

    def responding(branch: Branch, small: Array, change: Array, inverse: Array) -> Array:
        """The documents' terms as a function of `small`, once they have followed a `change` of it."""
        local = _Local(documents, branch)
        _, push = jax.jvp(lambda small: local.residual(at(small), local.solution), (start,), (change,))
        moved = local.at(at(start + change), local.solution - (inverse * push[:, None, :]).sum(-1))
        centre = at(small).joined(moved.point)
        if not (uncertain(method.program) or sites.local_other):
            return density.of_documents(centre, batch)
        draws, _ = documents.draws(key, at(start + change), moved, 2, uncertain(method.program))
        return jax.vmap(lambda draw: density.of_documents(centre.joined(draw), batch))(draws).mean(0)

    def information() -> Array:
        inverses = documents.each(lambda branch: _Local(documents, branch).inverse_jacobian())

        def slope(change: Array) -> Array:
            def terms(small: Array) -> Array:
                return documents.each(
                    lambda branch, inverse: responding(branch, small, change, inverse), inverses
                )

            return jax.grad(lambda small: total(small, terms(small)))(start + change)

        _, bend = jax.linearize(slope, jnp.zeros_like(start))
        found = -jax.lax.map(bend, jnp.eye(len(start)), batch_size=min(_AT_ONCE, len(start)))
        if not sites.discrete:
            return found
        slopes = jax.jacfwd(by_branch)(start)  # Which branch holds is unknown too (Louis 1982).
        slopes -= (documents.weights[..., None] * slopes).sum(0)
        return found - jnp.einsum(
            "bd,bdi,bdj->ij", documents.weights * batch.present, slopes, slopes, precision="highest"
        )

    gradient = jax.grad(lambda small: total(small, by_branch(small)))(start)
    nothing = jnp.zeros((len(start), len(start)))
    return gradient, jax.lax.cond(with_curvature, information, lambda: nothing), batch.share * with_curvature


class _Local:
    """A branch's solution as one row of numbers for each document, and the equation that it solves."""

    def __init__(self, documents: Documents, branch: Branch) -> None:
        self._documents, self._branch = documents, branch
        parts = branch.point.counts, branch.point.rates, () if branch.normal is None else branch.normal.mode
        counted = ({name: documents_axis(documents.trace[name]) for name in part} for part in parts[:2])
        self._axes: Any = (*counted, () if branch.normal is None else 0)
        self._unravel = ravel_pytree(jax.tree.map(lambda x, axis: x.take(0, axis), parts, self._axes))[1]
        self.solution = self._rows(parts)

    def at(self, shared: Point, rows: Array) -> Branch:
        if not rows.size:
            return self._branch
        documents, (point, normal, _) = self._documents, self._branch
        counts, rates, mode = jax.vmap(self._unravel, out_axes=self._axes)(rows)
        point = point.moved(
            counts=counts, rates=rates, free={} if normal is None else documents.unpacked(mode)
        )
        point = point.moved(values=documents.density.plugged(shared.joined(point), documents.batch, counts))
        return self._branch._replace(point=point, normal=normal and normal._replace(mode=mode))

    def residual(self, shared: Point, rows: Array) -> Array:
        documents, branch = self._documents, self.at(shared, rows)
        density, point = documents.density, shared.joined(branch.point)

        def total(**parts: Any) -> Array:
            return density.of_documents(point.moved(**parts), documents.batch).sum()

        held = {name: point.values[name] for name in branch.point.counts}
        gammas = density.curved(branch.point.rates)
        found = curvatures(jax.random.key(0), lambda held: total(values=held), held, gammas)
        curvature = branch.curvatures | found
        old = branch.point.counts, branch.point.rates
        moves = jax.tree.map(
            lambda new, old: new - (1 + _DAMPING) * old, documents.update(point, curvature), old
        )
        if branch.normal is None:
            return self._rows((*moves, ()))
        slope = jax.grad(lambda mode: total(free=documents.unpacked(mode)))(branch.normal.mode)
        return self._rows((*moves, slope))

    def inverse_jacobian(self) -> Array:
        size, n = self.solution.shape
        if not n:
            return jnp.zeros((size, 0, 0))
        _, push = jax.linearize(lambda rows: self.residual(self._documents.shared, rows), self.solution)
        columns = jax.vmap(push)(jnp.broadcast_to(jnp.eye(n)[:, None], (n, size, n)))
        return jnp.linalg.inv(jnp.moveaxis(columns, 0, -1))

    def _rows(self, parts: Any) -> Array:
        if not jax.tree.leaves(parts):
            return jnp.zeros((self._documents.batch.size, 0))
        return jax.vmap(lambda part: ravel_pytree(part)[0], (self._axes,))(parts)
