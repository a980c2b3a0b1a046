"""Inference of the local sites, which are solved inside each step and never stored for the corpus.

A document starts afresh at every visit. From its last solution it would need only two updates, but a sparse
prior then locks it into its first topics. On 20 Newsgroups that cost 1% of perplexity and 0.008 of NPMI.

Conjugate sites take their updates. The other continuous sites, called the *normal* sites here, together get
Laplace's approximation. Discrete sites are summed out: each of their joint values is a *branch*, which is
solved by itself and weighed by its evidence.
"""

from collections.abc import Callable, Collection
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
from jaxtyping import Array, Float

from cotopic.inference._conjugate import Conjugate, curvatures, updates
from cotopic.inference._density import Density, Point
from cotopic.inference._normal import Normal, laplace
from cotopic.inference._program import (
    Arrays,
    Site,
    by_document,
    documents_axis,
    joint_values,
    to_support,
    unwrapped,
)
from cotopic.inference._secant import Move, longest_moves
from cotopic.inference._tracing import scan
from cotopic.models import Batch

# Rounds of updates when the curvatures, or the normal sites, must alternate with the conjugate sites. The
# first round sees only the starting values, and each costs a whole solution, so there are just two more.
_ROUNDS = 3


class Branch(NamedTuple):
    """The documents' solution for one joint value of their discrete sites."""

    point: Point  # the local sites alone, at the centres of their guides
    normal: Normal | None
    curvatures: Arrays


class Documents:
    """A batch's documents, solved under the `shared` point with `n_updates` of each.

    With `extrapolates`, the updates may move further than they ask, and so converge in fewer.

    Attributes:
        weights: Branches x documents probabilities.
    """

    def __init__(
        self, density: Density, shared: Point, batch: Batch, n_updates: int, *, extrapolates: bool = False
    ) -> None:
        self._longest = longest_moves(n_updates, extrapolates)
        self.density, self.shared, self.batch, self._n_updates = density, shared, batch, n_updates
        self._sites = sites = density.sites
        self.trace = density.trace(shared, batch)
        if sites.discrete:
            self._branches = jax.vmap(self._solved)(joint_values(self.trace, sites.discrete))
            self.weights = jax.nn.softmax(self.each(self.evidence), axis=0)
        else:
            self._branches, self.weights = self._solved({}), jnp.ones((1, batch.size))

    def each(self, function: Callable[..., Any], *more: Any) -> Any:
        """Return `function(branch, *more)` for each branch.

        `more` and the results have a first axis for the branches.
        """
        if self._sites.discrete:
            return jax.vmap(function)(self._branches, *more)
        only = jax.tree.map(lambda leaf: leaf[0], more)
        return jax.tree.map(lambda leaf: leaf[None], function(self._branches, *only))

    def averaged(self, function: Callable[..., Any], *more: Any) -> Any:
        """Return the mean of `each` over the branches, for arrays that have a row for each document."""

        def mean(rows: Array) -> Array:
            weights = self.weights.reshape(*self.weights.shape, *[1] * (rows.ndim - 2))
            return jnp.where(weights > 0, weights * rows, 0).sum(0) if self._sites.discrete else rows[0]

        return jax.tree.map(mean, self.each(function, *more))

    def draws(
        self, key: Array, shared: Point, branch: Branch, n: int, names: Collection[str]
    ) -> tuple[Point, Array]:
        """Return `n` draws of the normal sites and of the conjugate `names`, and the normal's log density."""
        normal_key, conjugate_key = jax.random.split(key)
        free, logs = {}, jnp.zeros((n, self.batch.size))
        if branch.normal is not None:
            noise = jax.random.normal(normal_key, (-(-n // 2), *branch.normal.mode.shape))
            noise = jnp.concatenate([noise, -noise])[:n]
            free = jax.vmap(self.unpacked)(branch.normal.mode + branch.normal.offsets(noise))
            logs = branch.normal.log_density(noise)

        def draw(key: Array, free: Arrays) -> Point:
            def choose(name: str, conjugate: Conjugate) -> Array:
                return conjugate.draw(jax.random.fold_in(key, sorted(names).index(name)))

            point = shared.joined(branch.point).moved(free=free)
            return Point(self.density.plug_in_values(point, self.batch, names, choose), free=free)

        return jax.vmap(draw)(jax.random.split(conjugate_key, n), free), logs

    def importance(self, branch: Branch, draws: Point, logs: Array) -> Float[Array, "draws docs"]:
        """Return the draws' importance weights for the true posterior. They sum to 1 for each document."""
        centre = self.shared.joined(branch.point)
        ratios = jax.vmap(
            lambda draw: self.density.of_documents(centre.joined(draw), self.batch, as_ratio=True)
        )
        return jax.nn.softmax(jnp.nan_to_num(ratios(draws) - logs, nan=-1e30, neginf=-1e30), axis=0)

    def update(self, point: Point, curvature: Arrays) -> tuple[Arrays, Arrays]:
        """Return every document's counts, and its Gamma sites' rates, after one conjugate update."""
        density, names = self.density, self._sites.local_conjugate
        internal = density.plug_in_values(point, self.batch, names)
        gradient = jax.grad(
            lambda internal: density.of_documents(point.moved(values=internal), self.batch).sum()
        )
        return updates({name: density.form(name) for name in names}, internal, gradient(internal), curvature)

    def evidence(self, branch: Branch) -> Float[Array, " docs"]:
        """Return each document's approximate log marginal likelihood in this branch."""
        ratio = self.density.of_documents(self.shared.joined(branch.point), self.batch, as_ratio=True)
        return ratio if branch.normal is None else ratio - branch.normal.log_density(0 * branch.normal.mode)

    def unpacked(self, rows: Float[Array, "docs dims"]) -> Arrays:
        """Return each normal site, unconstrained, from their values side by side."""
        free, start = {}, 0
        for name in self._sites.local_other:
            site = self.trace[name]
            shape = list(to_support(site).inverse_shape(site["fn"].shape()))
            shape.pop(documents_axis(site))
            part = rows[:, start : (start := start + int(np.prod(shape)))]
            free[name] = jnp.moveaxis(part.reshape(len(rows), *shape), 0, documents_axis(site))
        return free

    def _solved(self, choices: Arrays) -> Branch:
        """Return the documents' solution with their discrete sites fixed at `choices`."""
        density, batch, sites = self.density, self.batch, self._sites
        fixed = Point({name: jnp.full(batch.size, choice) for name, choice in choices.items()})
        base = self.shared.joined(fixed)
        trace = density.trace(base, batch) if choices else self.trace
        starts = {name: Conjugate.of(trace[name]).started(1.0) for name in sites.local_conjugate}
        rates = {name: start.rates for name, start in starts.items() if start.rates is not None}
        local = fixed.moved(counts={name: start.counts for name, start in starts.items()}, rates=rates)
        guesses = [guess(trace[name]) for name in sites.local_other]
        mode = jnp.hstack([start for start, _ in guesses]) if guesses else None
        curved = density.curved(sites.local_conjugate)

        def one_round(carry: tuple[Point, Array | None], number: Array) -> tuple[Any, Branch]:
            (local, mode), normal = carry, None
            # These keys only choose the directions of probes. Fixed, they make results repeat.
            key = jax.random.fold_in(jax.random.key(0), number)
            here = base.joined(local).moved(free={} if mode is None else self.unpacked(mode))
            internal = density.plug_in_values(here, batch, sites.local_conjugate if curved else ())
            curvature = curvatures(
                key,
                lambda internal: density.of_documents(here.moved(values=internal), batch).sum(),
                internal,
                curved,
            )
            local = local.moved(**self._updated(here, curvature))
            here = here.joined(local)
            centre = local.moved(values=density.plug_in_values(here, batch, sites.local_conjugate))
            if mode is not None:
                here = here.joined(centre)
                normal = laplace(
                    key,
                    lambda rows: -density.of_documents(here.moved(free=self.unpacked(rows)), batch),
                    mode,
                    jnp.hstack([scale for _, scale in guesses]),
                    3 * self._n_updates // 2,
                )
                mode, centre = normal.mode, centre.moved(free=self.unpacked(normal.mode))
            return (local, mode), Branch(centre, normal, curvature)

        if not (curved or (starts and guesses)):
            return one_round((local, mode), jnp.int32(0))[1]
        return jax.tree.map(lambda leaf: leaf[-1], scan(one_round, (local, mode), jnp.arange(_ROUNDS))[1])

    def _updated(self, point: Point, curvature: Arrays) -> dict[str, Arrays]:
        """Return the counts and the rates after `n_updates` conjugate updates from `point`."""

        def parts(moves: dict[str, Move]) -> dict[str, Arrays]:
            rates = {name: move.rates for name, move in moves.items() if move.rates is not None}
            return {"counts": {name: move.counts for name, move in moves.items()}, "rates": rates}

        def step(moves: dict[str, Move], longest: Array) -> tuple[dict[str, Move], None]:
            counts, rates = self.update(point.moved(**parts(moves)), curvature)
            return {  # Words alone never overshoot.
                name: last.toward(counts[name], rates.get(name), 0 if name in curvature else 1, longest)
                for name, last in moves.items()
            }, None

        moves = {
            name: Move.at_rest(point.counts[name], point.rates.get(name), documents_axis(self.trace[name]))
            for name in self._sites.local_conjugate
        }
        return parts(scan(step, moves, self._longest)[0] if moves else {})


def guess(site: Site) -> tuple[Array, Array]:
    """Return a normal site's unconstrained first value and scale: a normal prior's scale, or else 1."""
    start, prior = to_support(site).inv(site["value"]), unwrapped(site["fn"])
    scale = jnp.sqrt(prior.variance) if isinstance(prior, dist.Normal | dist.MultivariateNormal) else 1.0
    start, scale = (by_document(site, array) for array in jnp.broadcast_arrays(start, scale))
    return start.reshape(len(start), -1), scale.reshape(len(start), -1)
