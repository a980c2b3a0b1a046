"""--by, --time and --group, which every command takes."""

from argparse import Namespace
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

import cotopic
from cotopic import report
from cotopic.analysis import Comparison, Shares
from cotopic.cli._console import tell
from cotopic.cli._results import EFFECTS, TRENDS
from cotopic.cli._tables import Columns
from cotopic.corpus import Column, Table, unlabelled
from cotopic.report import Report

Compare = Callable[[np.ndarray], Comparison]  # of the rows that have a result


def compared_columns(args: Namespace) -> list[str]:
    names = [] if args.command == "demo" else [*(args.by or ()), args.time, args.group or None]
    return [name for name in dict.fromkeys(names) if name is not None]


def comparing(args: Namespace, table: Table, has_words: np.ndarray) -> Compare:
    """A bad column is refused now, before any fit; and the user is told how the others are read."""
    columns = {name: Column.of_table(table, name) for name in compared_columns(args)}
    if args.time is not None:
        columns[args.time] = columns[args.time].as_quantities()
    if args.group and args.group not in (*(args.by or ()), args.time):
        columns[args.group] = columns[args.group].as_categories()
    of_rows = partial(Comparison.of, args.by or (), args.time, columns, args.group)
    of_all = of_rows(has_words)
    for column in columns.values():
        tell(column.description())
    return lambda has_shares: of_all if has_shares[has_words].all() else of_rows(has_words & has_shares)


def with_differences(
    compare: Compare, page: Report, model: Any, columns: Mapping[str, Any]
) -> tuple[dict[str, Columns], Report]:
    """The tables and the report: on the predictions in `columns`, or else on the clusters or the topics."""
    groupings = {grouping.noun: grouping for grouping in page.groupings}
    grouping = groupings.get("class", page.groupings[0])
    if (labels := columns.get("prediction")) is not None and not unlabelled(labels).all():
        shares = Shares.of_labels(labels, are_quantities="class" not in groupings)
    elif "cluster" in columns:
        shares = Shares.of_labels(columns["cluster"])._replace(noun="cluster")
    else:
        shares = cotopic.shares_of(model, grouping.corpus)
    if shares.noun:
        titles = dict(zip(grouping.names, grouping.labels, strict=True))
        shares = shares._replace(titles=[titles[str(number)] for number in shares.names])
    comparison = compare(~np.isnan(shares.table[:, 0])).given(shares)
    table = comparison.table(shares)
    found = report.differences(comparison, table, shares, grouping)
    findings = replace(page.findings + found, panels=[*found.panels, *page.findings.panels])
    tables = {EFFECTS: table} | ({TRENDS: comparison.trend.table(shares)} if comparison.trend else {})
    return {name: _rounded(table) for name, table in tables.items()}, replace(page, findings=findings)


def _rounded(table: Mapping[str, Any]) -> Columns:
    def cells(name: str, column: Any) -> Any:
        if not isinstance(column, np.ndarray):
            return column
        return column.round(1) if name == "count" else [float(f"{x:.5g}") for x in column]

    return {name: cells(name, column) for name, column in table.items()}
