"""What a command found, before it becomes frames, files or a display."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from cotopic.analysis import Shares
from cotopic.report import Grouping, Report, excerpts
from cotopic.workflows._effects import Differences
from cotopic.workflows._tables import Columns

_WORDS = 10  # of a group
_TYPICAL = 300  # characters


class Outcome(NamedTuple):
    """The results of one state of a model.

    Attributes:
        columns: Each document's results.
        grouping: The topics, clusters or classes that the results are mainly about.
        groups: Their table.
        shares: Returns what the effects are measured on.
        mailboxes: Where each message is to be filed, or None if there is nothing to file by.
        warnings: Those that were given on the way, which the page repeats.
    """

    columns: Columns
    report: Report
    grouping: Grouping
    groups: Mapping[str, Any]
    shares: Callable[[], Shares]
    mailboxes: Iterable[Any] | None = None
    differences: Differences | None = None
    warnings: Sequence[str] = ()


def described(grouping: Grouping) -> dict[str, Any]:
    """Return the columns that describe any groups: their sizes, their words, and a text to name them from."""
    groups, members = range(len(grouping.names)), grouping.members
    ranked = np.argsort(-grouping.strengths, kind="stable")
    found, first = np.unique(members[ranked], return_index=True)
    texts = dict(zip(found.tolist(), excerpts(grouping.corpus, ranked[first], _TYPICAL), strict=True))
    return {
        "share": grouping.sizes.tolist(),
        "documents": grouping.n_members.tolist(),
        "words": [", ".join(grouping.words(group, _WORDS)) for group in groups],
        "typical_text": [" ".join(texts.get(group, "").split()) for group in groups],
    }


def numbered(grouping: Grouping) -> dict[str, Any]:
    """Return the table of topics or clusters under their suggested names, for a result with no sheet."""
    return {grouping.noun: list(map(int, grouping.names)), "name": grouping.labels, **described(grouping)}
