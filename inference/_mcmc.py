"""Draws from a program's exact posterior."""

import warnings
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import jax
import numpy as np
from jaxtyping import Array

from cotopic.inference._chains import SWEEPS, Chains
from cotopic.inference._diagnostics import effective_size, r_hat
from cotopic.inference._fit import ConvergenceWarning, fit
from cotopic.inference._method import Values
from cotopic.inference._posterior import Posterior, check_size
from cotopic.inference._program import Model, by_document, is_local, restored, run
from cotopic.inference._sampler import Chain, Sampler
from cotopic.inference._survey import survey
from cotopic.models import Batch, Batches
from cotopic.runtime import advising_on_memory, check_count, progress, warn

# The customary threshold (Gelman and Rubin). The stricter 1.01 is seldom within reach of a topic model.
_MOST_R_HAT = 1.1
# Evenly spaced entries of a site that the table and the warning look at. Ranking every entry of the topics
# would be slow, and a thousand are enough for a median and a decile.
_MOST_JUDGED = 1000


class Draws(dict[str, np.ndarray]):
    """Each site's draws, as chains x draws x its shape. ArviZ takes this as a posterior.

    A per-document site has its documents on the third axis. Print it for a table of diagnostics.
    """

    @cached_property
    def r_hat(self) -> dict[str, np.ndarray]:
        """Each entry's rank-normalised split R-hat, which is near 1 if the chains agree."""
        return {name: r_hat(draws) for name, draws in self.items()}

    @cached_property
    def effective_size(self) -> dict[str, np.ndarray]:
        """Each entry's bulk effective sample size, over all the chains."""
        return {name: effective_size(draws) for name, draws in self.items()}

    def __str__(self) -> str:
        width = max(map(len, [*self, "site"]))
        lines = [f"{'site':{width}}  median R-hat  highest  median effective size  lowest"]
        for name, draws in self._judged():
            hats, sizes = r_hat(draws), effective_size(draws)
            lines.append(
                f"{name:{width}}  {np.median(hats):12.2f}  {hats.max():7.2f}  "
                f"{np.median(sizes):21,.0f}  {sizes.min():6,.0f}"
            )
        return "\n".join(lines)

    def _judged(self) -> Iterator[tuple[str, np.ndarray]]:
        """Yield some entries of each site, without those that are constant."""
        for name, draws in self.items():
            some = draws.reshape(*draws.shape[:2], -1)
            some = some[..., :: -(-some.shape[2] // _MOST_JUDGED) or 1]
            if (varies := (some != some[:1, :1]).any(axis=(0, 1))).any():
                yield name, some[..., varies]


@advising_on_memory("Lower n_chains, keep fewer sites, or sample fewer documents.")
def mcmc(
    key: Array,
    model: Model,
    data: Any,
    *,
    n_draws: int = 500,
    n_warmup: int = 250,
    n_chains: int = 4,
    thinning: int = 1,
    sites: Collection[str] | None = None,
    start: Posterior | None = None,
    verbose: bool = False,
) -> Draws:
    """Return draws from the exact posterior of a NumPyro program, by a Gibbs sampler that is derived from it.

    Each chain starts at its own draw from a fit, so all have the topics in the fit's order. Whatever the
    program makes a point estimate, such as a `numpyro.param`, stays at the fit's value.

    Args:
        key: A JAX random key.
        model: The program, as for `fit`.
        data: As for `fit`, with whole counts. All of it is held on the device.
        n_draws: How many draws each chain keeps.
        n_warmup: The sweeps that come first, in which the chains tune themselves.
        n_chains: How many chains run side by side.
        thinning: The sweeps for each draw.
        sites: The only sites to keep, since topics are large. By default, every latent and deterministic one.
        start: A fit of this program to start from. By default, `mcmc` makes one.
        verbose: Whether to show a progress bar.
    """
    for name, count in {"n_chains": n_chains, "thinning": thinning}.items():
        check_count(count, name)
    check_count(n_draws, "n_draws", minimum=4)
    check_count(n_warmup, "n_warmup", minimum=0)
    if not (start is None or isinstance(start, Posterior)):
        raise TypeError(f"start must be a Posterior, such as an estimator's `posterior_`; got {start!r:.60}.")
    fit_key, draw_key, chain_key = jax.random.split(key, 3)
    with jax.set_mesh(None):
        batches = Batches(data)
        shapes = _shapes(model, batches, [sites] if isinstance(sites, str) else sites)
        check_size(n_chains * n_draws, sum(int(np.prod(shape)) for shape in shapes.values()))
        if start is None:
            with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                start = fit(fit_key, model, batches.columns, verbose=verbose)
        start = replace(start, model=model)
        program = survey(model, batches.first(), start._sites, is_guided=True)
        shared = start.sample(draw_key, n_chains, None if start._blank else data, sites=program.sites.shared)
        shared = {name: restored(program.layouts[name], value) for name, value in shared.items()}
        chains = Chains(chain_key, program, batches.columns, _Kept(tuple(shapes)), n_chains, exact=True)
        chains.start(start, shared)

        parts = []
        with progress("compiling", shown=verbose) as show:
            for is_warm, n_sweeps in (False, n_warmup), (True, n_draws * thinning):
                done = 0
                for part in chains.run(n_sweeps, is_warm=is_warm):
                    if is_warm:
                        kept = slice(-done % thinning, n_sweeps - done, thinning)
                        parts.append({name: rows[:, kept].copy() for name, rows in part.items()})
                    done += SWEEPS
                    show(completed=done, total=n_sweeps, description="sampling" if is_warm else "warming up")
    draws = Draws()
    for name, shape in shapes.items():
        padded = np.concatenate([part.pop(name) for part in parts], axis=1)
        draws[name] = padded[:, :, : shape[0]] if shape else padded
    if stuck := [name for name, some in draws._judged() if np.quantile(r_hat(some), 0.9) > _MOST_R_HAT]:
        message = (
            f"The chains disagree on the site {', '.join(map(repr, stuck))}, with an R-hat above "
            f"{_MOST_R_HAT}. Raise n_warmup, and n_draws or thinning."
        )
        warn(message, ConvergenceWarning)
    return draws


def _shapes(model: Model, batches: Batches, sites: Collection[str] | None) -> dict[str, tuple[int, ...]]:
    """Return the shape of one draw of each site to keep, having checked that the sampler can draw it."""
    program, shapes = survey(model, batch := batches.first(), is_guided=True), {}
    for column in program.words.values():
        if np.any(batches.columns[column].data % 1):
            raise ValueError(
                f"The column {column!r} has counts that are not whole, so it has no tokens to draw."
            )

    def note(batch: Batch) -> None:
        for name, site in run(model, batch).items():
            if site["type"] == "deterministic" or name in program.layouts.keys() - set(program.sites.params):
                shape = np.shape(_documents_first(site))
                shapes[name] = (batches.n_documents, *shape[1:]) if is_local(site) else shape

    jax.eval_shape(note, batch)
    if unknown := sorted(set(sites or ()) - shapes.keys()):
        raise ValueError(f"sites names {unknown[0]!r}, but what can be drawn is {sorted(shapes)}.")
    return {name: shape for name, shape in shapes.items() if sites is None or name in sites}


def _documents_first(site: dict[str, Any]) -> Array:
    return by_document(site, site["value"]) if is_local(site) else site["value"]


@dataclass(frozen=True)
class _Kept:
    """Reads some sites of a chain. Equal ones share compiled code, as closures would not."""

    names: tuple[str, ...]

    def __call__(self, sampler: Sampler, chain: Chain, batch: Batch) -> Values:
        trace = sampler.trace(chain, batch)
        return {name: _documents_first(trace[name]) for name in self.names}
