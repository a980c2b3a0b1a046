"""Fit any NumPyro topic model: variational steps reach its posterior, and a sampler finishes it."""

from cotopic.inference._fit import TOL as TOL, ConvergenceWarning, fit, partial_fit
from cotopic.inference._guided import Guided
from cotopic.inference._mcmc import Draws, mcmc
from cotopic.inference._method import Method
from cotopic.inference._natural import NaturalGradient
from cotopic.inference._objectives import PredictionWeighted
from cotopic.inference._plan import Plan
from cotopic.inference._posterior import Posterior
from cotopic.inference._program import Program, named as named
from cotopic.inference._recovery import Recovery, check_recovery
from cotopic.inference._refit import Refit, refit
from cotopic.inference._sampler import Sampler
from cotopic.inference._survey import UnreadColumnWarning as UnreadColumnWarning

__all__ = [
    "ConvergenceWarning",
    "Draws",
    "Guided",
    "Method",
    "NaturalGradient",
    "Plan",
    "Posterior",
    "PredictionWeighted",
    "Program",
    "Recovery",
    "Refit",
    "Sampler",
    "check_recovery",
    "fit",
    "mcmc",
    "partial_fit",
    "refit",
]
