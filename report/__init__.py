"""The page that shows a command's results, and Matplotlib figures of them.

The figures load on first use, so that a command does not wait for Matplotlib.
"""

from typing import TYPE_CHECKING

from cotopic.report._checks import (
    audit as audit,
    clustered_tables as clustered_tables,
    coherence as coherence,
    convergence as convergence,
    label_agreement as label_agreement,
    perplexity as perplexity,
    prediction_quality as prediction_quality,
    stability as stability,
    uncertainty as uncertainty,
    with_effects as with_effects,
)
from cotopic.report._choices import count_choice as count_choice, level_choice as level_choice
from cotopic.report._differences import differences as differences
from cotopic.report._groups import Grouping as Grouping
from cotopic.report._panels import (
    Figure as Figure,
    Findings as Findings,
    Share as Share,
    Table as Table,
    number as number,
    shown as shown,
)
from cotopic.report._report import Report as Report
from cotopic.report._scope import own_rows as own_rows
from cotopic.report._wording import counted as counted, excerpts as excerpts
from cotopic.runtime import lazy_imports

if TYPE_CHECKING:
    from cotopic.report._plot_effects import plot_effects, plot_trends
    from cotopic.report._plot_fits import plot_counts, plot_tables, plot_trace
    from cotopic.report._plot_groups import plot_map, plot_shares, plot_structure, plot_words

__all__ = [
    "plot_counts",
    "plot_effects",
    "plot_map",
    "plot_shares",
    "plot_structure",
    "plot_tables",
    "plot_trace",
    "plot_trends",
    "plot_words",
]

__getattr__ = lazy_imports(__name__)
