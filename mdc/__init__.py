"""Multi-way Distributional Clustering of a graph of count tables: `cluster`, or `fit` with a schedule."""

from cotopic.mdc import schedules
from cotopic.mdc._cluster import WEIGHED as WEIGHED, Solution, cluster
from cotopic.mdc._fit import Clustering, fit
from cotopic.mdc._graph import Edge, InteractionGraph
from cotopic.mdc._objective import clustered_table as clustered_table, objective
from cotopic.mdc._pieces import Pieces as Pieces
from cotopic.mdc._pilots import pilot_step as pilot_step
from cotopic.mdc._plot import plot_tables as plot_tables
from cotopic.mdc._pure import arrays, step
from cotopic.mdc._scaling import Scaling as Scaling
from cotopic.mdc._schedule import Step

__all__ = [
    "Clustering",
    "Edge",
    "InteractionGraph",
    "Solution",
    "Step",
    "arrays",
    "cluster",
    "fit",
    "objective",
    "schedules",
    "step",
]
