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
from scipy import sparse

from cotopic.inference._chains import SWEEPS, Chains, joined
from cotopic.inference._draws import MOST_DRAWN, Summary
from cotopic.inference._driver import drifts
from cotopic.inference._kernels import Kernel, Kernels, choose_kernels
from cotopic.inference._method import Values
from cotopic.inference._plan import Plan
from cotopic.inference._posterior import Posterior
from cotopic.inference._program import Program
from cotopic.inference._sampler import Chain, Sampler
from cotopic.inference._tokens import n_tokens
from cotopic.models import Batch, Batches, Runs

# These bound the sampler's memory, and a larger corpus is subsampled. The first two allow arrays of 32 MB, of
# which a sweep keeps many, and the last allows 256 MB.
MOST_TOKENS = 2**23
MOST_NUMBERS = 2**23  # entries of the local sites
MOST_DENSE = 2**26  # entries of any other array that the program makes from its documents

# About how many gradients of the density each kernel takes in a sweep. A Hamiltonian move takes one for each
# leapfrog step, and one at its start.
_GRADIENTS = {Kernel.PROPOSED: 10, Kernel.HAMILTONIAN: 7, Kernel.MATCHED: 4}
# The budgets of the first round and of the whole chain, in the units of `_work`: about 9 and 70 seconds.
_SHORT_WORK, _LONG_WORK = 2**33, 2**36
# The fewest and the most sweeps of the first round, and of the whole chain, whatever the budget says. A
# learned prior needs many sweeps to lose its variational bias, and a large corpus leaves it less to lose.
# With 256 at first, an HDP on a planted corpus leaves 4% of the tokens in spare topics; with 512, none.
_SHORT_SWEEPS, _LONG_SWEEPS = (2 * SWEEPS, 512), (64, 2**14)
# A chain's length in units of a lag over which it decorrelates (see `_has_mixed`). A cheap chain runs until
# it is `_AMPLE`, and any other until it is `_WANTED`. Below `_NEEDED`, the site has not converged.
_AMPLE, _WANTED, _NEEDED = 1000, 100, 20
# Entries of a site that are recorded in each sweep: enough for a decile, and 16 MB in the longest chain.
_MOST_MONITORED = 256
# Sweeps over which the variational topics' weight falls by a factor of e. A short chain's own topics are less
# coherent than theirs.
_FORGETTING = 64


def chain_for(key: Any, program: Program, batches: Batches, optimizer: Any) -> Chains:
    """Return the chain that will finish a fit, on as many of its documents as the sampler can hold."""
    kernels = choose_kernels(program, batches.first())
    rows = _sampled_rows(np.random.default_rng(jax.random.key_data(key).tolist()), program, kernels, batches)
    data = batches.columns if rows is None else {name: cells[rows] for name, cells in batches.columns.items()}
    return Chains(key, program, data, _monitored, optimizer=optimizer)


def finished(
    fit: Posterior, chains: Chains, tol: float, show: Callable[..., Any]
) -> tuple[Posterior, list[str]]:
    """Return the posterior that the sampler finds from `fit`, and the sites that did not converge."""
    program = chains.sampler.program
    chains.start(fit, jax.tree.map(lambda value: value[None], fit._values(program)))
    unconverged = _run_to_convergence(chains, tol, show)
    summary = jax.tree.map(lambda leaf: leaf[0], jax.device_get(chains.state.summary))
    summary = _blended(summary, fit, chains.batches.n_documents / fit.n_documents, chains.batch)
    deviations = {name: np.asarray(np.sqrt(variance)) for name, variance in summary.variances.items()}
    news: dict[str, Any] = {"means": summary.means, "deviations": deviations, "n_sweeps": chains.sweeps}
    plan = Plan.of_conjugate_steps(program).sampled(chains.sampler.kernels)
    return replace(fit, converged=not unconverged, plan=plan, _summary=summary, **news), unconverged


def _run_to_convergence(chains: Chains, tol: float, show: Callable[..., Any]) -> list[str]:
    """Run the chain in rounds that double its length, and return the sites that did not converge.

    A site that NUTS moves, or a conjugate one with no axis of words, must have mixed. Any other must have
    stopped drifting.
    """

    def run(n_sweeps: int, is_warm: bool) -> Iterator[dict[str, np.ndarray]]:
        for part in chains.run(n_sweeps, is_warm=is_warm):
            show(description=f"sampling, sweep {chains.sweeps}", total=None)
            yield part

    program, kernels, work = chains.sampler.program, chains.sampler.kernels, _work(chains)
    sampled = kernels.having(Kernel.NUTS) + [
        name
        for name in kernels.having(Kernel.GIBBS)
        if name in program.sites.shared and not _word_axes(program.layouts[name], chains.batch)
    ]
    most = int(np.clip(_LONG_WORK / work, *_LONG_SWEEPS))
    start = joined(run(int(np.clip(_SHORT_WORK / work, *_SHORT_SWEEPS)) // 2, is_warm=False))
    others, kept = [name for name in start if name not in sampled], list[dict[str, np.ndarray]]()
    while True:
        kept += run(min(chains.sweeps, most - chains.sweeps), is_warm=True)
        trace = joined(kept)
        moving = [name for name in others if _drifts(start[name][0, 0], trace[name][0], tol)]
        unconverged = moving + [name for name in sampled if not _has_mixed(trace[name][0], _NEEDED)]
        wanted = _AMPLE if 2 * chains.sweeps * work < _SHORT_WORK else _WANTED
        if chains.sweeps >= most or not (moving or any(not _has_mixed(trace[n][0], wanted) for n in sampled)):
            return unconverged
        if unconverged and 4 * chains.sweeps <= most:  # All so far was warm-up, and the tuning may be stale.
            joined(run(chains.sweeps // 8, is_warm=False))
            kept = []


def _sampled_rows(
    rng: np.random.Generator, program: Program, kernels: Kernels, batches: Batches
) -> np.ndarray | None:
    """Return a random choice of as many documents as the sampler can hold, or None if it holds them all."""
    n_documents, size = batches.n_documents, batches.shape[0]
    some = rng.permutation(n_documents)
    pilot = np.sort(some[:10_000])  # enough to estimate the mean length
    matrices = [cells[pilot] for cells in batches.columns.values() if sparse.issparse(cells)]
    tokens = sum(max(n_tokens(matrix.data), matrix.nnz) for matrix in matrices) / len(pilot)
    numbers = sum(map(program.size, program.layouts.keys() - set(program.sites.shared))) / size
    shares = tokens / MOST_TOKENS, numbers / MOST_NUMBERS, kernels.width / MOST_DENSE
    return None if n_documents * max(shares) <= 1 else np.sort(some[: int(1 / max(shares)) + 1])


def _work(chains: Chains) -> float:
    """Return the rough cost of one sweep, in units of about a nanosecond on one core.

    A random draw counts as 100, and an entry of a gradient as 5. The cost is counted and not timed, so that a
    seed gives the same fit on any machine.
    """
    program, kernels, batch = chains.sampler.program, chains.sampler.kernels, chains.batch
    tokens = sum(n_tokens(chains.batches.columns[each.column].data) for each in kernels.mixtures.values())
    gradients = sum(_GRADIENTS.get(kernel, 0) for kernel in set(kernels.of.values())) + program.branches
    # NUTS takes more steps in more dimensions, as their fourth root.
    gradients += min(10 * sum(map(program.size, kernels.having(Kernel.NUTS))) ** 0.25, 128)
    of_gradient = kernels.width * batch.size + sum(map(program.size, program.sites.shared))
    return 100 * (tokens + sum(map(program.size, program.layouts))) + 5 * gradients * of_gradient


def _word_axes(site: Any, batch: Batch) -> list[int]:
    """Return the axes of a site that are as long as one of the batch's vocabularies."""
    widths = {column.shape[1] for column in batch.columns.values() if isinstance(column, Runs)}
    return [axis for axis, size in enumerate(site.shape) if size in widths]


def _monitored(sampler: Sampler, chain: Chain, batch: Batch) -> Values:
    """Return what shows whether each global site has converged: some entries, or each topic's peakedness."""
    trace, monitored = sampler.trace(chain, batch), {}
    for name in sampler.program.sites.shared:
        if not hasattr(value := trace[name]["value"], "shape"):
            continue
        if sampler.kernels.of[name] == Kernel.NUTS or not _word_axes(value, batch):
            monitored[name] = value.ravel()[:: -(-value.size // _MOST_MONITORED) or 1]
        elif name in sampler.kernels.families:
            axis = _word_axes(value, batch)[-1]
            monitored[name] = (jnp.linalg.norm(value, axis=axis) / value.sum(axis)).ravel()
    return monitored


def _has_mixed(trace: np.ndarray, times: int) -> bool:
    """Return whether nine entries in ten have an autocorrelation below 2/3 at the lag `len(trace) // times`.

    An effective sample size would ask too much. On real text the topics never stop wandering among
    arrangements that are equally good, and every site that belongs to a topic wanders a little with them.
    """
    if not (lag := len(trace) // times):
        return False
    trace = trace[:, np.abs(trace).max(axis=0) > 1e-20].astype(float)  # A prior may forbid an entry.
    lost = np.square(trace[lag:] - trace[:-lag]).mean(axis=0) / (2 * trace.var(axis=0) + 1e-300)
    return bool(not lost.size or np.quantile(lost, 0.1) > 1 / 3)


def _drifts(first: np.ndarray, trace: np.ndarray, tol: float) -> bool:
    """Return whether a site drifts, and by more than a random walk with its own small steps would."""
    a, b, c = (third.mean(axis=0) for third in np.array_split(trace, 3))
    lag = max(len(trace) // 24, 1)
    walked = np.square(trace[lag:] - trace[:-lag]).sum(1).mean() * len(trace) / 3 / lag
    return drifts(first, a, b, c, tol=tol) and (c - b) @ (b - a) > walked / 2


def _blended(sampled: Summary, fit: Posterior, share: float, batch: Batch) -> Summary:
    """Return the summary, with the variational answer mixed in wherever the chain saw too little.

    A `share` of the documents is enough for a small site, but not for a large one, such as an effect for each
    author. And a short chain never sees most of a rare word's topics.
    """

    def of_share(site: np.ndarray) -> float:
        return np.clip(MOST_DRAWN / max(site.size, 1), share, 1).item()

    def mean(ours: np.ndarray, theirs: np.ndarray) -> np.ndarray:
        weight, sweeps = of_share(ours), sampled.sweeps.item()
        if _word_axes(ours, batch):
            weight *= -math.expm1(-sweeps / _FORGETTING)
        return np.asarray(weight * ours + (1 - weight) * theirs, ours.dtype)

    def variance(name: str, ours: Any) -> Any:
        weight = of_share(ours)
        return np.asarray((weight * np.sqrt(ours) + (1 - weight) * fit.deviations[name]) ** 2, ours.dtype)

    variances = {name: variance(name, ours) for name, ours in sampled.variances.items()}
    return sampled._replace(means=jax.tree.map(mean, sampled.means, fit.means), variances=variances)
