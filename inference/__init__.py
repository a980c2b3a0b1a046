"""Fit any NumPyro topic model by jitted stochastic variational inference."""

from cotopic.inference._fit import TOL as TOL, ConvergenceWarning, fit, partial_fit
from cotopic.inference._laplace import Refit, refit
from cotopic.inference._objectives import PredictionWeighted
from cotopic.inference._posterior import Posterior

__all__ = ["ConvergenceWarning", "Posterior", "PredictionWeighted", "Refit", "fit", "partial_fit", "refit"]
