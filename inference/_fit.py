"""Fitting a program: the two entry points."""

import warnings
from collections.abc import Callable
from typing import Any

import jax
import optax
from jax.sharding import Mesh
from jaxtyping import Array
from numpyro.infer.autoguide import AutoGuide

from cotopic.inference._automatic import Automatic
from cotopic.inference._density import GUIDES, Density
from cotopic.inference._driver import Driver, Method, Run
from cotopic.inference._natural import NaturalGradient
from cotopic.inference._objectives import Joint, Objective
from cotopic.inference._posterior import Posterior
from cotopic.inference._program import Model, Program, Sites, sort_sites
from cotopic.models import Batches
from cotopic.runtime import Checkpoint, Devices, PathLike, check_count, check_hosts_agree, progress

TOL = 0.01


class ConvergenceWarning(UserWarning):
    """A fit ran out of epochs while its objective was still rising."""


def fit(
    key: Array,
    model: Model,
    data: Any,
    *,
    guide: str | Callable[..., Any] = "collapsed",
    objective: Objective | None = None,
    optimizer: optax.GradientTransformation | None = None,
    batch_size: int | None = None,
    max_epochs: int | None = None,
    tol: float | None = TOL,
    verbose: bool = False,
    checkpoint: PathLike | None = None,
    mesh: Mesh | None = None,
) -> Posterior:
    """Fit a NumPyro program by stochastic variational inference.

    Args:
        key: A JAX random key.
        model: A function of one `Batch`, with its per-document sites in the plate "documents". Bind its
            other arguments with `functools.partial`: equal partials share their compiled code.
        data: Counts, or a mapping of "counts" and other arrays or matrices with a row for each document.
        guide: "collapsed", which finds the best topics; "mean-field", the textbook's, with a true bound; or
            a NumPyro autoguide's class, such as `AutoNormal`, which takes the whole corpus in each step.
        objective: `PredictionWeighted(...)`, or None for the program's joint density.
        optimizer: For whatever has no conjugate update. By default, Adam with a falling rate.
        batch_size: About how many documents a step takes. By default, as many as suit the vocabulary and
            the hardware.
        max_epochs: The most passes over the data. By default, far more than fits usually need.
        tol: Stop when the objective gains less than this for each token; 0.01 is 1% of perplexity.
            With None, run for `max_epochs` and give no warning.
        verbose: Whether to show a progress bar.
        checkpoint: A file that holds the fit's state while it runs. After a kill, the same call resumes.
        mesh: The devices that share each batch. If they span hosts, every host makes this same call.
    """
    check_count(max_epochs, "max_epochs", optional=True)
    check_count(batch_size, "batch_size", optional=True)
    if tol is not None and not tol >= 0:
        raise ValueError(f"tol must be None or at least 0, got {tol!r}.")
    batches = Batches(data, size=batch_size, whole=callable(guide), devices=Devices.of(mesh))
    sites = sort_sites(Program(model), batches.first())
    driver = Driver(key, _method(model, sites, guide, objective, optimizer), batches)

    run = driver.start(max_epochs)
    settings = Program((model, guide)).description, repr((objective, tol, run.last_stage))
    file = Checkpoint(checkpoint, batches.devices, *_inputs(key, batches, run), sites, settings)
    if file.leaves:
        state, history, last_stage, converged = jax.tree.unflatten(jax.tree.structure(run), file.leaves)
        run = Run(state, history, int(last_stage), bool(converged))
    with progress("compiling", shown=verbose and batches.devices.is_first_host) as show:
        for run in driver.stages(run, tol):  # noqa: B020
            file.keep(run)
            done = len(run.history)
            news = f"epoch {round(done / driver.per_epoch, 2):g}, objective {run.history[-1]:.3f} a token"
            is_known = run.converged or done == run.last_stage
            show(completed=done, total=run.last_stage if is_known else None, description=news)
    file.discard()

    n_epochs = len(run.history) / driver.per_epoch
    if tol is not None and not run.converged:
        message = f"The fit was still improving after {n_epochs:g} epochs. Raise max_epochs, or tol."
        warnings.warn(message, ConvergenceWarning, stacklevel=2)
    return _posterior(model, sites, guide, driver, run, batches.n_documents, n_epochs)


def partial_fit(
    key: Array,
    posterior: Posterior,
    data: Any,
    *,
    objective: Objective | None = None,
    optimizer: optax.GradientTransformation | None = None,
    batch_size: int | None = None,
    mesh: Mesh | None = None,
) -> Posterior:
    """The posterior after one more pass, over new documents. Give the objective and optimiser of its fit."""
    check_count(batch_size, "batch_size", optional=True)
    if posterior._state is None:
        raise ValueError("An autoguide holds parameters for its own documents only, and cannot take more.")
    model, sites, guide = posterior.model, posterior._sites, posterior._guide
    batches = Batches(data, size=batch_size, devices=Devices.of(mesh))
    if (now := sort_sites(Program(model), batches.first())) != sites:
        raise ValueError(f"The fit observed the sites {sites.observed}, but this data gives {now.observed}.")
    n_documents = posterior.n_documents + batches.n_documents
    method = _method(model, sites, guide, objective, optimizer)
    assert isinstance(method, NaturalGradient)
    driver = Driver(key, method, batches, share=batches.n_documents / n_documents)
    run = Run(method.resume(posterior._state), posterior.history, 0, False)
    check_hosts_agree(batches.devices, *_inputs(key, batches, run))
    return _posterior(model, sites, guide, driver, driver.one_pass(run), n_documents, posterior.n_epochs + 1)


def _inputs(key: Array, batches: Batches, start: Run) -> tuple[Any, ...]:
    shapes = repr([leaf.shape for leaf in jax.tree.leaves(start.state)])
    return jax.random.key_data(key), batches.columns, batches.shape, shapes, len(start.history)


def _method(model: Model, sites: Sites, guide: Any, objective: Objective | None, optimizer: Any) -> Method:
    if callable(guide):
        if objective is not None:
            raise ValueError("An autoguide climbs the evidence lower bound, and takes no other objective.")
        if isinstance(guide, AutoGuide):
            raise TypeError(
                f"guide takes an autoguide's class, not an instance: guide={type(guide).__name__}."
            )
        return Automatic(Program(model), Program(guide), optimizer)
    if guide not in GUIDES:
        raise ValueError(f"guide must be one of {list(GUIDES)} or an autoguide's class, got {guide!r}.")
    objective = objective or Joint()
    objective._check(sites)
    return NaturalGradient(Density(Program(model), sites, GUIDES[guide]), objective, optimizer)


def _posterior(
    model: Model, sites: Sites, guide: Any, driver: Driver, run: Run, n_documents: int, n_epochs: float
) -> Posterior:
    run = run._replace(state=jax.device_get(run.state))
    guide, state = ("collapsed", None) if callable(guide) else (guide, run.state)
    return Posterior(
        model, *driver.moments(run), run.history, run.converged, n_documents, n_epochs, guide, sites, state
    )
