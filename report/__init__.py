"""The page that shows a command's results."""

from cotopic.report._excerpts import excerpts as excerpts
from cotopic.report._groups import Grouping as Grouping, telling as telling, totals as totals
from cotopic.report._panels import (
    MOST_SIDES as MOST_SIDES,
    Bars as Bars,
    Figure as Figure,
    Findings as Findings,
    HeatMap as HeatMap,
    Panel as Panel,
    diagonal_order as diagonal_order,
    number as number,
    shown as shown,
)
from cotopic.report._report import Report as Report
from cotopic.report._wording import counted as counted

__all__: list[str] = []
