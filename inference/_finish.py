"""The end of a default fit: the sampler takes over from the variational steps, and runs until it converges.

Variational updates of a document are biased, and more documents do not remove that bias from the global
sites. They do reach the right region quickly, which a sampler does not.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from cotopic.inference._budget import Budget, sampled_rows
from cotopic.inference._chains import Chains, joined
from cotopic.inference._convergence import has_mixed, trace_drifts
from cotopic.inference._draws import MOST_DRAWN, Summary
from cotopic.inference._flattening import word_axes
from cotopic.inference._kernels import Kernel, choose_kernels
from cotopic.inference._merging import Merger
from cotopic.inference._method import Values
from cotopic.inference._plan import Plan
from cotopic.inference._posterior import Posterior, compile_infer_ahead
from cotopic.inference._program import shared_values
from cotopic.inference._sampler import Chain, Sampler
from cotopic.models import Batch, Batches

# A chain's length in units of a lag over which it decorrelates (see `has_mixed`). A cheap chain runs until
# it is `_AMPLE`, and any other until it is `_WANTED`. Below `_NEEDED`, the site has not converged.
_AMPLE, _WANTED, _NEEDED = 1000, 100, 20
# Entries of a site that are recorded in each sweep: enough for a decile, and 16 MB in the longest chain.
_MOST_MONITORED = 256
# The variational topics' weight falls by a factor of e when the chain has drawn this many tokens for each
# entry. A short chain's own topics are less coherent than theirs.
_FORGETTING = 64


def chain_for(key: Any, steps: Any, batches: Batches) -> Chains:
    """Return the chain that will finish these `steps`, on as many documents as its budget allows.

    All that the finish will call starts to compile.
    """
    kernels = choose_kernels(program := steps.program, batches.first())
    rows = sampled_rows(np.random.default_rng(jax.random.key_data(key).tolist()), program, kernels, batches)
    data = batches.columns if rows is None else {name: cells[rows] for name, cells in batches.columns.items()}
    share = 1.0 if rows is None else len(rows) / batches.n_documents
    chains = Chains(key, program, data, _monitored, optimizer=steps.optimizer, share=share)
    compile_infer_ahead(steps, Batches(data))
    Merger(chains).compile_ahead()
    return chains


def finished(
    fit: Posterior, chains: Chains, max_sweeps: int | None, tol: float, show: Callable[..., Any]
) -> tuple[Posterior, list[str]]:
    """Return the posterior that the sampler finds from `fit`, and the sites that did not converge."""
    program, budget = chains.sampler.program, Budget.of(chains, max_sweeps)
    chains.start(fit, jax.tree.map(lambda value: value[None], fit._values(program)))
    unconverged = _run_to_convergence(chains, budget, tol, show)
    summary = jax.tree.map(lambda leaf: leaf[0], jax.device_get(chains.state.summary))
    summary = _blended(summary.with_error_of_mean(chains.sampler.kernels.families), fit, chains, budget)
    deviations = {name: np.asarray(np.sqrt(variance)) for name, variance in summary.variances.items()}
    news: dict[str, Any] = {"means": summary.means, "deviations": deviations, "n_sweeps": chains.sweeps}
    plan = Plan.of_conjugate_steps(program).sampled(chains.sampler.kernels, chains.sampler.share)
    return replace(fit, converged=not unconverged, plan=plan, _summary=summary, **news), unconverged


def _run_to_convergence(chains: Chains, budget: Budget, tol: float, show: Callable[..., Any]) -> list[str]:
    """Run the chain in ever longer rounds, and return the sites that did not converge.

    A site that NUTS moves, or a conjugate one with no axis of words, must have mixed. Any other must have
    stopped drifting. The variational steps can leave a topic in two halves, which the chain would join only
    slowly. They are merged at once, and the chain warms up again.
    """

    def run(n_sweeps: int, is_warm: bool) -> Iterator[dict[str, np.ndarray]]:
        for part in chains.run(n_sweeps, is_warm=is_warm):
            show(description=f"sampling, sweep {chains.sweeps}", total=None)
            yield part

    def has_room() -> bool:
        return chains.sweeps + budget.first <= budget.most

    program, kernels = chains.sampler.program, chains.sampler.kernels
    sampled = kernels.having(Kernel.NUTS) + [
        name
        for name in kernels.having(Kernel.GIBBS)
        if name in program.sites.shared and not word_axes(program.layouts[name], chains.batch)
    ]
    start, merger = joined(run(budget.first // 2, is_warm=False)), Merger(chains)
    if has_room() and (merges := merger.find()):
        merger.merge(merges)
        joined(run(budget.first // 2, is_warm=False))
    others, kept = [name for name in start if name not in sampled], list[dict[str, np.ndarray]]()
    moving: list[str] = []
    while True:
        length = chains.sweeps // 2 if moving and not kept else chains.sweeps
        kept += run(min(length, budget.most - chains.sweeps), is_warm=True)
        trace = joined(kept)
        split = merger.sites if (merges := merger.find()) else ()
        moving = [n for n in others if n in split or trace_drifts(start[n][0, 0], trace[n][0], tol)]
        unconverged = moving + [name for name in sampled if not has_mixed(trace[name][0], _NEEDED)]
        wanted = _AMPLE if 2 * chains.sweeps < budget.cheap else _WANTED
        is_done = not moving and all(has_mixed(trace[name][0], wanted) for name in sampled)
        if is_done or chains.sweeps >= budget.most:
            return unconverged
        if merges and has_room():
            merger.merge(merges)
            joined(run(budget.first // 2, is_warm=False))
            kept = []
        elif unconverged and (2 if moving else 4) * chains.sweeps <= budget.most:
            # All so far was warm-up, and the tuning may be stale.
            joined(run(chains.sweeps // 8, is_warm=False))
            kept = []


def _monitored(sampler: Sampler, chain: Chain, batch: Batch) -> Values:
    """Return what shows whether each global site has converged: some entries, or each topic's peakedness.

    Deterministic sites count too. They are what a user reads, and can move much more than their inputs.
    """
    monitored = {}
    for name, value in shared_values(sampler.trace(chain, batch), sampler.program).items():
        if not hasattr(value, "shape"):
            continue
        if sampler.kernels.of.get(name) == Kernel.NUTS or not word_axes(value, batch):
            some = value.ravel()[:: -(-value.size // _MOST_MONITORED) or 1].astype(float)
            monitored[name] = jnp.where(jnp.isfinite(some), some, 0)  # A table of logits may forbid an entry.
        elif name in sampler.kernels.families:
            axis = word_axes(value, batch)[-1]
            monitored[name] = (jnp.linalg.norm(value, axis=axis) / value.sum(axis)).ravel()
    return monitored


def _blended(sampled: Summary, fit: Posterior, chains: Chains, budget: Budget) -> Summary:
    """Return the summary, with the variational answer mixed in wherever the chain saw too little.

    A short chain never sees most of a rare word's topics. And a sample of the documents is enough for a small
    site, but not for a large one, such as the topics or an effect for each author.
    """
    share, draws = chains.sampler.share, sampled.sweeps.item() * max(budget.tokens_per_entry, 1)

    def of_sample(site: np.ndarray) -> float:
        return share + (1 - share) * MOST_DRAWN / max(site.size, MOST_DRAWN)

    def mean(ours: np.ndarray, theirs: np.ndarray) -> np.ndarray:
        weight = of_sample(ours) * (-math.expm1(-draws / _FORGETTING) if word_axes(ours, chains.batch) else 1)
        return np.asarray(weight * ours + (1 - weight) * theirs, ours.dtype)

    def variance(name: str, ours: Any) -> Any:
        weight = of_sample(ours)
        if word_axes(ours, chains.batch):
            # The variational topics' deviations leave out their bias. They err about as much as the sample.
            return np.asarray((weight**2 + (1 - weight) ** 2) * ours, ours.dtype)
        return np.asarray((weight * np.sqrt(ours) + (1 - weight) * fit.deviations[name]) ** 2, ours.dtype)

    variances = {name: variance(name, ours) for name, ours in sampled.variances.items()}
    return sampled._replace(means=jax.tree.map(mean, sampled.means, fit.means), variances=variances)
