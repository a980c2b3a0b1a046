"""The options `by`, `time` and `group`, which every command takes."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np

from cotopic import report
from cotopic.analysis import Comparison, Shares
from cotopic.corpus import Column, Table, is_blank
from cotopic.report import Grouping, Report
from cotopic.workflows._interface import say
from cotopic.workflows._options import Options

Compare = Callable[[np.ndarray], Comparison]  # of the rows that have a result


class Differences(NamedTuple):
    """The tables of effects and of trends, with the regressions and the shares behind them."""

    comparison: Comparison
    shares: Shares
    effects: dict[str, Any]
    trends: dict[str, Any] | None

    @classmethod
    def of(cls, compare: Compare, shares: Shares, grouping: Grouping) -> Self:
        if shares.noun:
            titles = dict(zip(grouping.names, grouping.labels, strict=True))
            shares = shares._replace(titles=[titles[str(number)] for number in shares.names])
        comparison = compare(~np.isnan(shares.table[:, 0]) & ~is_blank(grouping.corpus)).given(shares)
        trends = comparison.trend.table(shares) if comparison.trend else None
        return cls(comparison, shares, comparison.table(shares), trends)

    def shown_in(self, page: Report, grouping: Grouping) -> Report:
        found = report.differences(self.comparison, self.effects, self.shares, grouping)
        findings = replace(page.findings + found, panels=[*found.panels, *page.findings.panels])
        return replace(page, findings=findings)


def comparing(options: Options, table: Table | None, has_words: np.ndarray) -> Compare | None:
    """Return a function that builds the regressions, or None if none was asked for.

    A bad column is refused here, before any model is fitted.
    """
    if table is None or not options.compared:
        return None
    columns = {name: Column.of_table(table, name) for name in options.compared}
    if options.time is not None:
        columns[options.time] = columns[options.time].as_quantities()
    if options.group and options.group not in (*(options.by or ()), options.time):
        columns[options.group] = columns[options.group].as_categories()
    of_rows = partial(Comparison.of, options.by or (), options.time, columns, options.group)
    of_all = of_rows(has_words)
    for column in columns.values():
        say(column.description())
    return lambda rows: of_all if np.array_equal(rows, has_words) else of_rows(rows)
