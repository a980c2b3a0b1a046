"""The page that shows a command's results."""

from cotopic.report._checks import (
    audit as audit,
    clustered_tables as clustered_tables,
    coherence as coherence,
    convergence as convergence,
    count_choice as count_choice,
    label_agreement as label_agreement,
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

__all__: list[str] = []
