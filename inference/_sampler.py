"""A Gibbs sampler for any program, on the whole corpus at once.

A sweep draws the tokens' topics, moves every site that is not conjugate with the conjugate ones integrated
out (Liu 1994), and then draws those. `Kernels` says which site gets which move.
"""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax.flatten_util import ravel_pytree
from jaxtyping import Array

from cotopic.inference import _moves
from cotopic.inference._augmented import LEAST, Augmented, Position
from cotopic.inference._conjugacy import with_conjugates
from cotopic.inference._draws import MOST_DRAWN, Summary
from cotopic.inference._em import StochasticEM
from cotopic.inference._flattening import flattened, word_axes
from cotopic.inference._hamiltonian import Tuning
from cotopic.inference._kernels import Kernel, Kernels, choose_kernels
from cotopic.inference._method import Method, Values
from cotopic.inference._normal import MOST_FULL
from cotopic.inference._plan import Plan
from cotopic.inference._program import Arrays, Program, Trace, floats, run, shared_values
from cotopic.inference._random import quick
from cotopic.inference._tokens import Capacity
from cotopic.inference._unsampled import unsampled_counts, variational_topics
from cotopic.models import Batch

# Normal sites start at their modes, which vary less than draws do, and would shrink a learned covariance. So
# the parameters wait for this many moves, which is the shortest warm-up.
_SPREADING_MOVES = 8


class Chain(NamedTuple):
    """The state of one Markov chain."""

    position: Position
    tunings: dict[str, Tuning]
    optimizer: Any
    summary: Summary  # of the sweeps since warm-up ended
    assignments: _moves.Assigned  # of the mixtures whose tokens see each other's counts
    variational: Arrays  # the collapsed topics of the whole corpus, if the batch is a sample of it


@dataclass(frozen=True)
class Sampler(Method):
    """The sampler as a method. It warms up until the log likelihood levels off, and keeps the later sweeps.

    Args:
        program: The program.
        exact: Whether the parameters stay fixed and every kernel is exact, as in `mcmc`. Otherwise the
            parameters climb the marginal likelihood, a kernel may match some counts' moments, and blocks of
            tokens are drawn with their weights and topics integrated out.
        optimizer: For the parameters. By default, Adam.
    """

    program: Program
    exact: bool = False
    optimizer: optax.GradientTransformation | None = None
    kernels: Kernels = field(default=None, repr=False)  # type: ignore[assignment]
    capacities: tuple[Capacity, ...] = field(default=(), repr=False)  # of each mixture
    share: float = field(default=1.0, repr=False)  # of the corpus that the batch holds

    whole = True

    def prepared(self, batch: Batch) -> Self:
        kernels = with_conjugates(choose_kernels(self.program, batch, exact=self.exact), self.program, batch)
        capacities = tuple(
            Capacity.of(np.asarray(batch[each.column].values)) for each in kernels.mixtures.values()
        )
        return replace(self, kernels=kernels, capacities=capacities)

    def init(self, key: Array, batch: Batch, proposal: Array | None, values: Values) -> Chain:
        """Return a chain at `values`, which may hold local sites. Unless `exact`, it flattens the topics."""
        if proposal is not None:
            values = self.first_values(key, batch, proposal, values)
        trace, kernels = run(self.program.model, batch, values, key=key), self.kernels
        density = Augmented(self.program, kernels, batch)
        position = floats(density.position_of(trace))
        conjugate = kernels.having(Kernel.COLLAPSED, Kernel.GIBBS, Kernel.MATCHED)
        conjugate = [name for name in conjugate if name not in kernels.axes]
        for name in () if self.exact else conjugate:
            if axes := word_axes(trace[name]["value"], batch):
                position[name] = jnp.log(jnp.maximum(flattened(trace[name], axes[-1]), LEAST))
        assignments: _moves.Assigned = {}
        if any(mixture.counted for mixture in kernels.mixtures.values()):
            first = _moves.draw_tokens(quick(key), density, position, self.capacities, {}, {})
            assignments = self._carried(first)
        topics = {mixture.topics for mixture in kernels.mixtures.values() if self.share < 1}
        variational = {n: variational_topics(trace[n]) for n in self.program.sites.shared if n in topics}
        tunings = {}
        if self._in_documents:
            size = sum(position[name][0].size for name in self._normal)
            rows = _moves.in_rows(position, self._in_documents)[0]
            tunings["documents"] = Tuning.first(rows, size if size <= MOST_FULL else 0)
        if self._jointly:
            tunings["shared"] = Tuning.first(ravel_pytree([position[name] for name in self._jointly])[0])
        smallest = sorted(kernels.having(Kernel.NUTS), key=self.program.size)
        ends = np.cumsum([self.program.size(name) for name in smallest])
        drawn = [name for name, end in zip(smallest, ends, strict=True) if end <= MOST_DRAWN]
        summary = Summary.empty(trace, self.program, drawn, conjugate)
        return floats(Chain(position, tunings, self._em.init(position), summary, assignments, variational))

    def step(self, key: Array, state: Chain, batch: Batch, settling: Array) -> tuple[Chain, Array]:
        """Return the chain after one sweep, and the log likelihood of the observed sites."""
        kernels, (position, tunings, optimizer, summary, last, variational) = self.kernels, state
        keys, adapting = list(jax.random.split(quick(key), 8 + len(kernels.of))), settling == 0
        density = Augmented(self.program, kernels, batch)

        # The tokens' topics would pin a discrete site that the mixture reads, so that one is drawn first.
        discrete = kernels.having(Kernel.ENUMERATED)
        if reaches_words := not density.reached(discrete).isdisjoint(kernels.mixtures):
            position = _moves.enumerate_values(keys.pop(), density, position)
        unsampled = self._unsampled(keys.pop(0), variational, last)
        assignments = _moves.draw_tokens(keys.pop(), density, position, self.capacities, last, unsampled)
        score = density.total(density.of_sites(position, kernels.having(Kernel.OBSERVED)))
        score += sum(each.log_likelihood for each in assignments.values())
        density = replace(density, assignments=assignments)
        if discrete and not reaches_words:
            position = _moves.enumerate_values(keys.pop(), density, position)

        for name in kernels.having(Kernel.PROPOSED):
            position = _moves.propose_from_counts(keys.pop(), density, position, name)
        blocks = {
            "documents": (_moves.move_documents, self._in_documents),
            "shared": (_moves.move_shared, self._jointly),
        }
        tunings = dict(tunings)
        for block, (move, names) in blocks.items():
            if names:
                position, tunings[block] = move(
                    keys.pop(), density, position, names, tunings[block], adapting
                )
        if self._em.names:
            moved = self._em.step(density, position, optimizer)
            is_ready = tunings["documents"].updates >= _SPREADING_MOVES if self._normal else True
            position, optimizer = jax.tree.map(partial(jnp.where, is_ready), moved, (position, optimizer))

        posteriors: _moves.Posteriors = {}
        for name in kernels.having(Kernel.GIBBS, Kernel.MATCHED):
            position, found = _moves.draw_from_counts(keys.pop(), density, position, name)
            posteriors |= found
        position, found = _moves.draw_collapsed(keys.pop(), density, position, unsampled)
        posteriors = {name: site for name, site in (posteriors | found).items() if name not in kernels.axes}

        at_means = density.trace(position, {name: site.mean for name, site in posteriors.items()})
        summary = summary.added(keys.pop(), shared_values(at_means, self.program), posteriors, ~adapting)
        return Chain(position, tunings, optimizer, summary, self._carried(assignments), variational), score

    def trace(self, state: Chain, batch: Batch) -> Trace:
        """Return the program's trace at the chain's present position."""
        return Augmented(self.program, self.kernels, batch).trace(state.position)

    def plan(self) -> Plan:
        return Plan.of_method(self.program, "").sampled(self.kernels)

    def kept(self, state: Chain) -> Chain:
        return Chain({}, {}, (), state.summary, {}, {})

    def sample(self, key: Array, state: Chain, batch: Batch) -> Values:
        return state.summary.sample(key, self.program, batch)

    def moments(self, key: Array, state: Chain, batch: Batch) -> tuple[Values, Arrays]:
        return state.summary.means, jax.tree.map(jnp.sqrt, state.summary.variances)

    def estimates(self, state: Chain, batch: Batch) -> Values:
        return state.summary.means

    @property
    def _in_documents(self) -> list[str]:
        """The local sites that get a Hamiltonian move in each document."""
        names = self.kernels.having(Kernel.PROPOSED, Kernel.HAMILTONIAN)
        return self._normal + [name for name in names if name not in self._normal]

    @property
    def _normal(self) -> list[str]:
        """The continuous local sites that are no Dirichlet, Beta or Gamma."""
        return [name for name in self.kernels.having(Kernel.HAMILTONIAN) if name not in self.kernels.families]

    @property
    def _jointly(self) -> list[str]:
        """The sites that NUTS moves together: the global ones, and the local ones that are not conjugate.

        A scale could hardly move while the effects that it governs stood still, whether the program is
        centred or not.
        """
        shared = self.kernels.having(Kernel.NUTS)
        return shared and shared + self._normal

    @property
    def _em(self) -> StochasticEM:
        return StochasticEM([] if self.exact else self.kernels.having(Kernel.OPTIMISED), self.optimizer)

    def _unsampled(self, key: Array, variational: Arrays, assignments: _moves.Assigned) -> Arrays:
        """Return a draw of the counts that the documents outside the batch add to each site of topics."""
        sizes = {name: jnp.zeros(topics.shape[1:]) for name, topics in variational.items()}
        for term, each in assignments.items():
            if (name := self.kernels.mixtures[term].topics) in sizes:
                sizes[name] += each.by_word.sum(-1)
        return {
            name: unsampled_counts(jax.random.fold_in(key, place), topics, sizes[name], self.share)
            for place, (name, topics) in enumerate(variational.items())
        }

    def _carried(self, assignments: _moves.Assigned) -> _moves.Assigned:
        """Return the assignments that the next sweep starts from."""
        return {term: each for term, each in assignments.items() if self.kernels.mixtures[term].counted}
