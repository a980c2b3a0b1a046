"""Fit any NumPyro topic model by jitted stochastic variational inference."""

from cotopic.inference._fit import TOL as TOL, ConvergenceWarning, fit, partial_fit
from cotopic.inference._objectives import PredictionWeighted
from cotopic.inference._posterior import Posterior
from cotopic.inference._program import named as named
from cotopic.inference._recovery import check_recovery
from cotopic.inference._refit import Refit, refit

__all__ = [
    "ConvergenceWarning",
    "Posterior",
    "PredictionWeighted",
    "Refit",
    "check_recovery",
    "fit",
    "partial_fit",
    "refit",
]
