"""Multi-way Distributional Clustering: a graph of count tables, a schedule of moves, and `fit`."""

from cotopic.mdc import schedules
from cotopic.mdc._centroids import Centroids as Centroids
from cotopic.mdc._fit import Clustering, as_generator as as_generator, fit
from cotopic.mdc._graph import InteractionGraph
from cotopic.mdc._objective import clustered_table as clustered_table, objective
from cotopic.mdc._pilots import choose_count as choose_count, choose_weights as choose_weights
from cotopic.mdc._plot import plot_tables as plot_tables
from cotopic.mdc._scaling import Scaling as Scaling
from cotopic.mdc._schedule import Step, checked_schedule as checked_schedule

__all__ = ["Clustering", "InteractionGraph", "Step", "fit", "objective", "schedules"]
