"""The page that shows a command's results, and Matplotlib figures of them."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from cotopic.report._checks import (
    audit as audit,
    clustered_tables as clustered_tables,
    coherence as coherence,
    convergence as convergence,
    count_choice as count_choice,
    label_agreement as label_agreement,
    level_choice as level_choice,
    perplexity as perplexity,
    prediction_quality as prediction_quality,
    stability as stability,
    uncertainty as uncertainty,
    with_effects as with_effects,
)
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


def __getattr__(name: str) -> Any:
    """The figures load on first use, so that a command does not wait for Matplotlib."""
    if name not in __all__:
        raise AttributeError(f"module 'cotopic.report' has no attribute {name!r}")
    modules = (import_module(f"cotopic.report._plot_{kind}") for kind in ("groups", "effects", "fits"))
    return next(getattr(module, name) for module in modules if hasattr(module, name))
