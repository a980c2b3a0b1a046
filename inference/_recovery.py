"""Whether to trust a program: simulate corpora from it, fit them, and compare with what was planted."""

import warnings
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array
from numpyro import handlers
from scipy import sparse
from scipy.optimize import linear_sum_assignment
from scipy.special import bdtr

from cotopic.inference._compiling import compiled
from cotopic.inference._expectation import normalised
from cotopic.inference._fit import ConvergenceWarning, fit
from cotopic.inference._posterior import Posterior
from cotopic.inference._program import (
    Model,
    Program,
    Site,
    Trace,
    by_document,
    is_local,
    mixture,
    run,
    states,
    to_support,
    unwrapped,
)
from cotopic.inference._relabelling import relabelled
from cotopic.inference._start import InOrder
from cotopic.inference._survey import survey
from cotopic.models import Batch, Batches, Runs
from cotopic.runtime import check_count

# The probability of the intervals that are checked, which the table's heading names.
LEVEL = 0.9
# With 199 draws, the ends of a 90% interval are exactly the tenth draw from each side.
_DRAWS = 199
# Draws for the prior's variance. Few are needed, since it is averaged over a site's entries and the corpora.
_PRIOR_DRAWS = 16
# The significance level at which intervals are blamed for missing. It is low because many sites are tested.
_BY_CHANCE = 0.005
# A parameter has no prior, so it is planted with this deviation about its unconstrained first value. That
# changes a positive one by a factor of about 1.6.
_PARAMETER_SPREAD = 0.5


@dataclass(frozen=True)
class SiteRecovery:
    """One site, over all the simulated corpora.

    Attributes:
        explained: The share of the prior's variance that the posterior means account for; 1 is perfect.
        coverage: How often the 90% intervals held the planted values. NaN for a parameter, which has none.
        cases: How many values were compared.
        independent_cases: How many independent values they are worth. Entries that are uncertain together, as
            the steps of a random walk are, also miss together.
    """

    explained: float
    coverage: float
    cases: int
    independent_cases: int

    @property
    def verdict(self) -> str:
        """It is "recovered" if half is explained and the intervals miss no more often than chance allows."""
        found = "recovered" if self.explained >= 0.5 else "not recovered"
        n = self.independent_cases
        if self.coverage != 0 and not self.coverage < LEVEL - 0.05 - 2 * np.sqrt(LEVEL * (1 - LEVEL) / n):
            return found
        if bdtr(round(self.coverage * n), n, LEVEL) > _BY_CHANCE:
            return "unclear: its intervals missed, but the cases are too few to judge"
        return "overconfident" if self.explained >= 0.5 and self.coverage else "wrong"


@dataclass(frozen=True)
class Recovery:
    """What `check_recovery` found. Print it for a table.

    Attributes:
        sites: For each site, its `explained` share of variance, its `coverage`, `cases` and `verdict`.
        converged: Whether every fit did.
    """

    sites: dict[str, SiteRecovery]
    converged: bool

    def __str__(self) -> str:
        width = max(map(len, [*self.sites, "site"]))
        lines = [f"{'site':{width}}  explained  90% held      cases  verdict"]
        for name, site in self.sites.items():
            coverage = "" if np.isnan(site.coverage) else f"{site.coverage:.0%}"
            lines.append(
                f"{name:{width}}  {site.explained:9.2f}  {coverage:>8}  {site.cases:9,}  {site.verdict}"
            )
        return "\n".join(lines + ["Not every fit converged."] * (not self.converged))


def check_recovery(
    key: Array,
    model: Model,
    data: Any,
    *,
    n: int = 3,
    truth: Mapping[str, Any] | Posterior | None = None,
    **settings: Any,
) -> Recovery:
    """Return, site by site, how well fits recover the truth on corpora simulated from the program.

    Topics that the program does not tell apart are started in the planted order. Nothing else about the truth
    reaches a fit. Other parts that have no order, such as clusters of documents, are matched after it.

    Args:
        key: A JAX random key.
        model: The program.
        data: As for `fit`. The simulations keep its documents' lengths and covariates, and draw anew whatever
            the program observes.
        n: How many corpora to simulate.
        truth: Values to plant for some global sites. The other sites are drawn from their priors, and the
            parameters from around their first values. Or a real fit, from which the values are then drawn.
            That is better than its `means`, which are smoother than any topics that the prior expects.
        **settings: For `fit`.
    """
    with jax.set_mesh(None):
        batches = Batches(data)
        program = survey(model, batches.first(), is_guided=callable(settings.get("guide")))
        trace = run(model, batches.blank())
        _check_simulable(program, trace)
        if isinstance(truth, Posterior):
            drawn = jax.tree.map(lambda draws: draws[0], truth.sample(key, 1))
            truth = truth._values(program) | drawn
        if unknown := sorted(set(truth or ()) - trace.keys()):
            raise ValueError(f"truth names {unknown[0]!r}, which is no site of the program.")
        truth = {name: value for name, value in (truth or {}).items() if name in program.layouts}
        parts: dict[str, list[np.ndarray]] = defaultdict(list)
        converged = True
        for number in range(check_count(n, "n")):
            plant_key, prior_key, fit_key, draw_key = jax.random.split(jax.random.fold_in(key, number), 4)
            simulated, planted, topics = _simulated(plant_key, program, batches, truth)
            posterior = _fitted_in_order(fit_key, program, batches.first(), simulated, topics, settings)
            converged &= posterior.converged
            means = posterior.means | posterior.infer(simulated)
            planted = relabelled(program, batches.first(), planted, means)
            draws = posterior.sample(draw_key, _DRAWS, simulated, sites=[*planted])
            prior_keys = jax.random.split(prior_key, _PRIOR_DRAWS)
            priors = [_draw(program, each, {}, batches.first())[0] for each in prior_keys]
            for name, value in planted.items():
                has_intervals = name not in program.sites.params + program.sites.discrete
                coverage = _coverage(value, draws[name]) if has_intervals else (np.nan, 0)
                prior = np.stack([each[name] for each in priors])
                if means[name].shape != value.shape:  # a categorical site's probabilities
                    value, prior = (np.eye(means[name].shape[-1])[each] for each in (value, prior))
                error, variance = np.mean((means[name] - value) ** 2), prior.var(axis=0, ddof=1).mean()
                parts[name].append(np.array([error, variance, *coverage]))
    sites = {}
    for name, rows in parts.items():
        (error, variance, coverage, by_chance), size = np.mean(rows, axis=0), planted[name].size
        independent = round(n * np.clip(LEVEL * (1 - LEVEL) / (by_chance + 1e-30), 1, size))
        sites[name] = SiteRecovery(float(1 - error / variance), float(coverage), n * size, independent)
    return Recovery(sites, converged)


def _fitted_in_order(
    key: Array, program: Program, batch: Batch, data: Any, planted: Any, settings: dict[str, Any]
) -> Posterior:
    """Return a fit whose exchangeable topics are in the `planted` order.

    Topics can change places during a fit. It is then made again, from its own topics in the right order.
    """

    def fitted(init: Any) -> Posterior:
        return fit(key, program.model, data, **{"init": init} | settings)

    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        posterior = fitted(InOrder(planted))
        if planted is None or "init" in settings:
            return posterior
        found = _draw(program, key, posterior._values(program), batch)[2]
        found, planted = normalised(found), normalised(planted)
        rows, places = linear_sum_assignment(np.sqrt(found) @ np.sqrt(planted).T, maximize=True)
        if np.array_equal(rows, places):
            return posterior
        return fitted(InOrder(planted, found))


def _coverage(planted: np.ndarray, draws: np.ndarray) -> tuple[float, float]:
    """Return the share of the planted values that lie within their intervals, and its variance by chance.

    If the posterior is right, the planted values are like one more of its draws.
    """
    low, high = np.quantile(draws, [(1 - LEVEL) / 2, (1 + LEVEL) / 2], axis=0, method="weibull")

    def share(values: np.ndarray) -> float:
        return float(np.mean((low <= values + 1e-20) & (values <= high)))

    return share(planted), float(np.var([share(draw) for draw in draws]))


def _simulated(
    key: Array, program: Program, batches: Batches, truth: dict[str, Any]
) -> tuple[dict[str, Any], dict[str, np.ndarray], Any]:
    """Return the data with its observed columns drawn anew, the latent sites behind them, and the topics."""
    values, _, topics = _draw(program, key, truth, batches.first())
    sites = program.sites
    shared = {name: values[name] for name in sites.conjugate + sites.other + sites.params}
    local: dict[str, list[Any]] = defaultdict(list)
    for number, (rows, batch) in enumerate(batches.in_order()):
        latent, observed, _ = _draw(program, jax.random.fold_in(key, number + 1), shared, batch)
        for name, (drawn, is_as_given) in observed.items():
            if not is_as_given:
                raise ValueError(_cannot_simulate(name))
            latent[name] = drawn
        for name in latent.keys() - shared.keys():
            is_sparse = sparse.issparse(batches.columns.get(program.observes.get(name, "")))
            local[name].append(
                sparse.csr_array(latent[name][: len(rows)]) if is_sparse else latent[name][: len(rows)]
            )
    data = dict(batches.columns)
    for name, column in program.observes.items():
        if sparse.issparse(data[column]):
            data[column] = sparse.vstack(local.pop(name), format="csr")
        else:  # What was missing stays so.
            filled = np.where(np.isnan(data[column]), np.nan, np.concatenate(local.pop(name)))
            data[column] = filled.astype(data[column].dtype)
    planted = {name: value for name, value in shared.items() if hasattr(value, "shape")}
    return data, planted | {name: np.concatenate(parts) for name, parts in local.items()}, topics


def _draw(program: Program, key: Array, values: dict[str, Any], batch: Batch) -> Any:
    return jax.device_get(compiled(_forward, program)(key, values, batch))


def _forward(program: Program, key: Array, values: dict[str, Any], batch: Batch) -> Any:
    """Return a draw from the program: its latent sites, its observed sites, and its topics.

    Each observed site comes with whether the program observes its column unchanged.
    """
    given = run(program.model, batch, key=key)
    keys = dict(zip(given, jax.random.split(key, len(given)), strict=True))

    def fill(site: Site) -> Any:
        name = site["name"]
        if site["type"] == "sample":
            return site["fn"].sample(keys[name])
        if not hasattr(first := given[name]["value"], "shape") and not np.isscalar(first):
            return first
        free = to_support(given[name]).inv(jnp.asarray(first, float))
        return to_support(given[name])(free + _PARAMETER_SPREAD * jax.random.normal(keys[name], free.shape))

    trace = run(handlers.uncondition(program.model), batch, values, fill)
    rows = {
        name: by_document(site, site["value"]) if is_local(site) else site["value"]
        for name, site in trace.items()
        if site["type"] in ("sample", "param")
    }
    observed = {}
    for name, column in program.observes.items():
        seen, whole = (
            part.todense() if isinstance(part, Runs) else part
            for part in (given[name]["value"], batch[column])
        )
        observed[name] = rows[name], seen.shape == whole.shape and ((seen == whole) | jnp.isnan(whole)).all()
    found = mixture(program, trace, batch)
    return (
        {name: rows[name] for name in program.layouts},
        observed,
        found and found[1].reshape(-1, *found[1].shape[-2:]).mean(0),
    )


def _check_simulable(program: Program, trace: Trace) -> None:
    if unobserved := sorted(set(program.sites.observed) - program.observes.keys()):
        raise ValueError(_cannot_simulate(unobserved[0]))
    for name, site in trace.items():
        if site["type"] == "sample" and not states(unwrapped(site["fn"]), "sample"):
            raise ValueError(
                f"The site {name!r} cannot be simulated: its distribution has its own `log_prob`, "
                "and so needs its own `sample`."
            )


def _cannot_simulate(site: str) -> str:
    return (
        f"The site {site!r} cannot be simulated. It must be a distribution, not a factor, "
        "that observes one column as it is."
    )
