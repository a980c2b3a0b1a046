"""Fitting a program: the two entry points."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import jax
import optax
from jax.sharding import Mesh
from jaxtyping import Array
from numpyro.infer import ELBO

from cotopic.corpus import option
from cotopic.inference._budget import FEWEST_SWEEPS
from cotopic.inference._conjugate import GUIDES
from cotopic.inference._document_errors import with_documents_judged
from cotopic.inference._documents_prior import documents_spread
from cotopic.inference._driver import Driver, Run, moving
from cotopic.inference._finish import chain_for, finished
from cotopic.inference._guided import Guided
from cotopic.inference._method import Method, leaves_documents
from cotopic.inference._natural import NaturalGradient
from cotopic.inference._objectives import Joint, PredictionWeighted
from cotopic.inference._posterior import Posterior
from cotopic.inference._program import Model, Program, data_of, named
from cotopic.inference._start import InOrder
from cotopic.inference._survey import survey
from cotopic.models import Batches
from cotopic.runtime import (
    Checkpoint,
    Devices,
    PathLike,
    advising_on_memory,
    check_count,
    check_hosts_agree,
    progress,
    warn,
)

# The objective is a log likelihood for each token, so a gain of 0.01 is 1% of perplexity.
TOL = 0.01


class ConvergenceWarning(UserWarning):
    """A fit ended while its objective was still rising, or before a site had converged."""


@advising_on_memory("Lower batch_size, the number of topics, or the size of the vocabulary.")
def fit(
    key: Array,
    model: Model,
    data: Any,
    *,
    method: Callable[[Program], Method] | None = None,
    guide: str | Callable[..., Any] = "collapsed",
    objective: PredictionWeighted | ELBO | None = None,
    optimizer: optax.GradientTransformation | None = None,
    batch_size: int | None = None,
    max_epochs: int | None = None,
    max_sweeps: int | None = None,
    tol: float | None = TOL,
    verbose: bool = False,
    checkpoint: PathLike | None = None,
    mesh: Mesh | None = None,
    init: Mapping[str, Any] | str | None = None,
) -> Posterior:
    """Return the posterior of a NumPyro program, found by variational steps and refined by a sampler.

    Args:
        key: A JAX random key.
        model: A function of one `Batch`, with its per-document sites in the plate "documents". It is traced
            anew for each fit, and compiled again only if it or one of its constants has changed.
        data: Counts, or a mapping of "counts" and other arrays or matrices with a row for each document.
        method: Makes a `Method` of the program, which then does the whole fit: `Sampler`, a class
            of your own, or `NaturalGradient` for the default's steps with no sampling.
        guide: "collapsed", which finds the best topics, or "mean-field", the textbook's, with a true bound.
            Or your own, for NumPyro's `SVI`: a function of a batch, or an autoguide or its class.
        objective: `PredictionWeighted(...)`, or None for the program's joint density. With your own guide,
            one of NumPyro's ELBOs; by default `Trace_ELBO()`.
        optimizer: For whatever has no conjugate update. By default, Adam.
        batch_size: About how many documents a step takes. By default, as many as suit the vocabulary and
            the hardware.
        max_epochs: The most passes that the steps make. By default, far more than fits usually need.
        max_sweeps: The most sweeps that the sampler makes, from 32 up. By default, a few minutes' work.
        tol: The steps end when the objective gains less than this for each token; 0.01 is 1% of perplexity.
            A fit ends when no site drifts by more than three times this share of its size. With None, it
            makes `max_epochs` passes, does not sample, and gives no warning.
        verbose: Whether to show a progress bar.
        checkpoint: A file that holds the fit's state while it runs. After a kill, the same call resumes.
        mesh: The devices that share each batch. If they span hosts, every host makes this same call.
        init: First values for some global sites and parameters, by name; "topic_words" is the topics, however
            the program makes them. Or "prior", for a random start in place of the spectral one.
    """
    check_count(max_epochs, "max_epochs", optional=True)
    check_count(max_sweeps, "max_sweeps", minimum=FEWEST_SWEEPS, optional=True)
    check_count(batch_size, "batch_size", optional=True)
    if tol is not None and not tol >= 0:
        raise ValueError(f"tol must be None or at least 0, got {tol!r}.")
    if not (
        init is None or isinstance(init, Mapping | InOrder) or (isinstance(init, str) and init == "prior")
    ):
        raise ValueError(f"init must be None, 'prior' or a mapping from sites to values, got {init!r:.60}.")
    is_sampled = method is None and isinstance(guide, str) and objective is None and tol is not None
    if method is NaturalGradient and isinstance(guide, str):
        method = None  # The default's steps take its settings, and their posterior can be resumed.
    make = _maker(method, guide, objective, optimizer)
    with jax.set_mesh(None):  # Only `mesh` says where a fit runs.
        batches = Batches(data, size=batch_size, devices=Devices.of(mesh))
        if (steps := _prepared(make, model, batches, callable(guide))).whole:
            batches = Batches(data, whole=True, devices=batches.devices)
            steps = _prepared(make, model, batches, callable(guide))
        if is_sampled and isinstance(steps, NaturalGradient):
            steps = replace(steps, deferred=documents_spread(steps.program, batches.first()))
        with progress("compiling", shown=verbose and batches.devices.is_first_host) as show:
            driver = Driver(key, steps, batches)
            start = driver.starter(max_epochs, init)
            has_chain = is_sampled and bool(steps.program.sites.shared)
            chain = chain_for(driver.key, steps, batches) if has_chain else None
            run = start()
            kind = type(steps).__name__, isinstance(guide, str) and guide, is_sampled
            settings = repr((*kind, _described(objective), tol, run.last_stage))
            file = Checkpoint(checkpoint, batches.devices, *_inputs(key, steps, batches, run), settings, init)
            run = _resumed(run, file)
            for run in driver.stages(run, tol, waits=not is_sampled):  # noqa: B020
                file.keep(run)
                show(**driver.progress(run))
            posterior = _posterior(model, driver, run, method, guide, objective)
            unconverged, unmixed = list[str](), list[str]()
            if chain and tol is not None and run.converged:
                posterior, unconverged = finished(posterior, chain, max_sweeps, tol, show)
            if tol is not None and (is_sampled or leaves_documents(steps)):
                posterior, unmixed = with_documents_judged(driver.key, posterior, steps.program, batches)
        file.discard()

    if tol is not None and not run.converged:
        names = moving(run, tol)
        what = f"The site {names[0]!r} was still moving" if names else "The fit was still improving"
        message = f"{what} after {posterior.n_epochs:g} epochs. Raise max_epochs, or tol."
        warn(message, ConvergenceWarning)
    elif unconverged:
        message = (
            f"The sampler had not converged on the site {', '.join(map(repr, unconverged))} after "
            f"{posterior.n_sweeps:,} sweeps, so do not trust its mean or deviation. "
            f"Raise {option('max_sweeps').rstrip('=')}. "
            "If you wrote the model, it can also help to standardise its columns or to tighten its priors."
        )
        warn(message, ConvergenceWarning)
    if unmixed:
        message = (
            f"A document's chain does not mix on the site {', '.join(map(repr, unmixed))}, so do not trust "
            "what `infer` or `sample` says of it. The words may not determine it: tighten its prior."
        )
        warn(message, ConvergenceWarning)
    return posterior


def partial_fit(
    key: Array,
    posterior: Posterior,
    data: Any,
    *,
    objective: PredictionWeighted | ELBO | None = None,
    optimizer: optax.GradientTransformation | None = None,
    batch_size: int | None = None,
    mesh: Mesh | None = None,
) -> Posterior:
    """Return the posterior after one pass of variational steps over new documents, with no sampling.

    Pass the same objective and optimiser as in the original fit.
    """
    check_count(batch_size, "batch_size", optional=True)
    if posterior._state is None:
        raise ValueError("This guide holds parameters for its own documents only, and cannot take more.")
    if posterior._method is not None:
        raise ValueError("A fit with `method=` cannot take more documents. Fit it again on all of them.")
    with jax.set_mesh(None):
        batches = Batches(data, size=batch_size, devices=Devices.of(mesh))
        make = _maker(None, posterior._guide, objective, optimizer)
        method: Any = _prepared(make, posterior.model, batches, callable(posterior._guide), posterior._sites)
        if (now := method.program.sites.observed) != (before := posterior._sites.observed):
            raise ValueError(f"The fit observed the sites {before}, but this data gives {now}.")
        n_documents = posterior.n_documents + batches.n_documents
        driver = Driver(key, method, batches, share=batches.n_documents / n_documents)
        state = driver.call(
            type(method).resume, posterior._state, posterior._values(method.program), batches.first()
        )
        run = driver.at(state, posterior.history)
        check_hosts_agree(batches.devices, *_inputs(key, method, batches, run))
        run = driver.one_pass(run)
        means, deviations = driver.moments(state := jax.device_get(run.state))
    news = {
        "history": run.history,
        "converged": False,
        "n_documents": n_documents,
        "n_epochs": posterior.n_epochs + 1,
        "n_sweeps": 0,
        "plan": method.plan()._with_documents_of(posterior.plan),
        "_summary": None,
    }
    return replace(posterior, means=means, deviations=deviations, _state=state, **news)


def _resumed(start: Run, file: Checkpoint) -> Run:
    """Return the run that the checkpoint holds, or `start` if it holds none."""
    if not file.leaves:
        return start
    run = jax.tree.unflatten(jax.tree.structure(start), file.leaves)
    return run._replace(last_stage=int(run.last_stage), converged=bool(run.converged))


def _posterior(model: Model, driver: Driver, run: Run, method: Any, guide: Any, objective: Any) -> Posterior:
    """Return the posterior at the end of a run. The last three arguments are those of `fit`."""
    steps, state = driver.method, jax.device_get(run.state)
    means, deviations = driver.moments(state)
    state = steps.kept(state)
    if method is not None:
        state = named(state)
    elif steps.whole:  # Its guide knows only these documents, so the default one answers for others.
        guide, state = "collapsed", None
    return Posterior(
        model,
        means,
        deviations,
        run.history,
        run.converged,
        driver.batches.n_documents,
        len(run.history) / driver.per_epoch,
        guide,
        steps.program.sites,
        state,
        isinstance(objective, PredictionWeighted) and guide == "collapsed",
        driver.batches.blank(),
        plan=steps.plan(),
        _method=method,
    )


def _inputs(key: Array, method: Method, batches: Batches, start: Run) -> tuple[Any, ...]:
    """Return everything that determines a run. A checkpoint, and every host, must agree on it."""
    programs = method.program.fingerprint, getattr(method, "fingerprint", ""), data_of(method.program.model)
    shapes = repr([leaf.shape for leaf in jax.tree.leaves(start.state)])
    return jax.random.key_data(key), batches.columns, batches.shape, shapes, len(start.history), programs


def _described(objective: Any) -> Any:
    """Return the objective in a form whose `repr` is the same in every process."""
    return (type(objective).__name__, objective.num_particles) if isinstance(objective, ELBO) else objective


def _prepared(
    make: Callable[[Program], Any], model: Model, batches: Batches, is_guided: bool, fitted: Any = None
) -> Method:
    """Return the method that `make` builds for the model, prepared for these batches."""
    return make(survey(model, batch := batches.first(), fitted, is_guided=is_guided)).prepared(batch)


def _maker(method: Any, guide: Any, objective: Any, optimizer: Any) -> Callable[..., Any]:
    """Return the function from a program to its method."""
    if method is not None:
        if not callable(method):
            raise TypeError(
                f"method must make a `Method` of a program, as its class does; got {method!r:.60}."
            )
        if guide != "collapsed" or objective is not None or optimizer is not None:
            raise ValueError(
                "A `method` has its own settings. Pass no guide, objective or optimizer with it."
            )
        return method
    if not (callable(guide) or guide in list(GUIDES)):
        raise ValueError(f"guide must be one of {list(GUIDES)}, a function or an autoguide, got {guide!r}.")
    if objective is not None and not isinstance(objective, ELBO if callable(guide) else PredictionWeighted):
        raise ValueError(
            "With your own guide, objective is one of NumPyro's ELBOs, and otherwise a PredictionWeighted; "
            f"got {objective!r}."
        )
    if callable(guide):
        return partial(Guided, guide=guide, loss=objective, optimizer=optimizer)
    return partial(NaturalGradient, guide=GUIDES[guide], objective=objective or Joint(), optimizer=optimizer)
