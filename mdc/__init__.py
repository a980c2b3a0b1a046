"""Multi-way Distributional Clustering."""

from cotopic.mdc._fit import Clustering, fit
from cotopic.mdc._graph import InteractionGraph
from cotopic.mdc._objective import objective
from cotopic.mdc._schedule import Step

__all__ = ["Clustering", "InteractionGraph", "Step", "fit", "objective"]
