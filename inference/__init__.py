"""Fit any NumPyro topic model: variational steps approach its posterior, and a sampler refines it.

These terms are used throughout the package. A *program* is a NumPyro model that takes one `Batch`. A *site*
is one of its `sample` or `param` statements. A site is *local* if it lies inside the plate "documents", and
*global* otherwise. Identifiers say `shared` for global, because `global` is a keyword. A *guide* is a
variational distribution, and a *sweep* is one Gibbs update of every site.

Start reading at `_fit.fit`. docs/architecture.md lists the modules in the order in which a fit uses them.
"""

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
