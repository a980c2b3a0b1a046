"""Multi-way Distributional Clustering: a graph of count tables, a schedule of moves, and `fit`."""

from cotopic.mdc import schedules
from cotopic.mdc._fit import Clustering, fit
from cotopic.mdc._graph import InteractionGraph
from cotopic.mdc._objective import objective
from cotopic.mdc._schedule import Step

__all__ = ["Clustering", "InteractionGraph", "Step", "fit", "objective", "schedules"]
