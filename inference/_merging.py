"""A merge move for two topics that are halves of one.

The variational steps often split a topic if a program has more topics than the corpus needs. The posterior
leaves the extra topics empty instead (Rousseau and Mengersen 2011), but a sampler gets there only by a random
walk of the halves' sizes, which takes thousands of sweeps.
"""

from collections.abc import Collection
from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import Array, Float
from scipy import sparse, special

from cotopic.inference._augmented import LEAST, Augmented, Position
from cotopic.inference._chains import Chains
from cotopic.inference._compiling import compiled
from cotopic.inference._conjugate import Conjugate
from cotopic.inference._sampler import Sampler
from cotopic.inference._start import SPARE
from cotopic.models import Batch

# Cells of counts on which a merge's loss is estimated. It need only be right to about a tenth.
_MOST_CELLS = 2**15


class Draw(NamedTuple):
    """One draw of a mixture's weights and topics, with their Dirichlet priors."""

    weights: Float[np.ndarray, "docs topics"]
    topics: Float[np.ndarray, "topics words"]
    weights_prior: Float[np.ndarray, "docs topics"]
    topics_prior: Float[np.ndarray, "topics words"]

    @property
    def can_merge(self) -> bool:
        """Whether each topic has a size of its own, and nothing else but its words sets it apart."""
        is_shared = all(np.all(prior == prior[0]) for prior in (self.weights_prior, self.topics_prior))
        return bool(self.topics.ndim == 2 and is_shared and np.ptp(self.weights_prior))


class Merger:
    """Finds split topics in a single chain, and merges them. A topic is absorbed at most once.

    Attributes:
        sites: The names of the weights and the topics, or none if the program cannot leave a topic empty.
    """

    def __init__(self, chains: Chains) -> None:
        self._chains, self._absorbed, self.sites = chains, set[int](), _mergeable(chains.sampler)
        self._rng = np.random.default_rng(0)
        self._draw_at = compiled(_draw_at, chains.sampler, static_argnames="sites")

    def compile_ahead(self) -> None:
        if self.sites:
            self._draw_at.ahead(self._chains.layout.position, self._chains.batch, sites=self.sites)

    def find(self) -> dict[int, int]:
        """Return each topic that should be merged now, with the topic that absorbs it."""
        if not self.sites or not (draw := self._draw()).can_merge:
            return {}
        # A sample stands for the whole corpus, which can support more topics than the sample does.
        return halves(self._rng, self._counts() / self._chains.sampler.share, draw, self._absorbed)

    def merge(self, merges: dict[int, int]) -> None:
        """Give each topic's weights to its partner, and draw new words for it from the prior."""
        draw, lengths, state = self._draw(), self._counts().sum(axis=1), self._chains.state
        weights, topics = draw.weights.copy(), draw.topics.copy()
        for topic, partner in merges.items():
            pair = [topic, partner]
            topics[partner] = np.average(topics[pair], 0, lengths @ weights[: len(lengths), pair])
            topics[topic] = self._rng.dirichlet(draw.topics_prior[topic])
            weights[:, partner], weights[:, topic] = weights[:, pair].sum(axis=1), 0
        logs = [jax.device_put(np.log(np.maximum(value[None], LEAST))) for value in (weights, topics.T)]
        owners = np.array([merges.get(topic, topic) for topic in range(len(topics))], np.int32)
        self._chains.state = state._replace(
            position=state.position | dict(zip(self.sites, logs, strict=True)),
            assignments={
                term: each._replace(topics=jax.device_put(owners[np.asarray(each.topics)]))
                for term, each in state.assignments.items()
            },
        )
        self._absorbed.update(merges)

    def _draw(self) -> Draw:
        position = self._chains.state.position
        return Draw(*jax.device_get(self._draw_at(position, self._chains.batch, sites=self.sites)))

    def _counts(self) -> sparse.csr_array:
        [mixture] = self._chains.sampler.kernels.mixtures.values()
        return sparse.csr_array(self._chains.batches.columns[mixture.column])


def halves(
    rng: np.random.Generator, counts: sparse.csr_array, draw: Draw, exempt: Collection[int] = ()
) -> dict[int, int]:
    """Return each topic that should be merged, with the topic that absorbs it. None is in two merges.

    A topic's partner is the most similar of the larger ones. The two must have less than half of the squared
    Hellinger distance that the prior expects. Otherwise the data has not drawn them together, and where it
    says that little, their Bayes factor is a coin toss.
    """
    weights, topics = draw.weights[: counts.shape[0]].astype(float), draw.topics.astype(float)
    sizes, prior = counts.sum(axis=1) @ weights, draw.topics_prior[0].astype(float)
    distances = np.where(sizes > sizes[:, None], 1 - np.sqrt(topics) @ np.sqrt(topics).T, np.inf)
    expected = 1 - np.sum((special.poch(prior, 0.5) / special.poch(prior.sum(), 0.5)) ** 2)
    # Spare topics come and go by themselves.
    is_candidate = (distances.min(axis=1) < expected / 2) & (sizes > SPARE * sizes.mean())

    scale = max(counts.nnz / _MOST_CELLS, 1)
    cells = counts[rows := np.flatnonzero(scale * rng.random(len(weights)) < 1)].tocoo()
    shares = weights[rows[cells.row]]
    probabilities = (joint := shares * topics[:, cells.col].T).sum(axis=1)

    def log_bayes_factor(pair: list[int]) -> float:
        """Return the Occam factor of one topic in place of two, less the log likelihood that is lost.

        The documents' simpler weights would favour the merge too, so leaving them out errs toward no merge.
        """
        both = (apart := sizes[pair, None] * topics[pair]).sum(axis=0)
        rest = np.maximum(probabilities - joint[:, pair].sum(axis=1), 0)
        merged = rest + shares[:, pair].sum(axis=1) * both[cells.col] / both.sum()
        lost = scale * cells.data @ np.log(probabilities / merged)
        return float(_log_occam(both, prior) - sum(_log_occam(one, prior) for one in apart) - lost)

    merges: dict[int, int] = {}
    for topic in sorted({*np.flatnonzero(is_candidate).tolist()} - {*exempt}, key=lambda k: -sizes[k]):
        pair = [topic, int(distances[topic].argmin())]
        if {*pair}.isdisjoint([*merges, *merges.values()]) and log_bayes_factor(pair) > 0:
            merges[topic] = pair[1]
    return merges


def _log_occam(tokens: Float[np.ndarray, " words"], prior: Float[np.ndarray, " words"]) -> float:
    """Return the log probability of a topic's tokens under the prior, less that at their own frequencies."""
    evidence = np.sum(special.gammaln(prior + tokens) - special.gammaln(prior))
    evidence -= special.gammaln(prior.sum() + tokens.sum()) - special.gammaln(prior.sum())
    return float(evidence - special.xlogy(tokens, tokens / tokens.sum()).sum())


def _mergeable(sampler: Sampler) -> tuple[str, ...]:
    """Return the weights and the topics of the only mixture, if the weights' prior is learned.

    Both must be collapsed, which means that nothing else in the program reads them.
    """
    program, kernels = sampler.program, sampler.kernels
    if len(kernels.mixtures) != 1:
        return ()
    [(_, weights, topics, has_local_topics, _)] = kernels.mixtures.values()
    if not (weights and topics) or has_local_topics or weights not in kernels.axes:
        return ()
    return (weights, topics) if any(weights in program.reaches[name] for name in program.sites.shared) else ()


def _draw_at(sampler: Sampler, positions: Position, batch: Batch, sites: tuple[str, ...]) -> list[Array]:
    density = Augmented(sampler.program, sampler.kernels, batch)
    trace = density.trace(jax.tree.map(lambda leaf: leaf[0], positions))
    shares = [trace[name]["value"] / trace[name]["value"].sum(-1, keepdims=True) for name in sites]
    return shares + [density.form(name).value(Conjugate.of(trace[name]).prior) for name in sites]
