"""The documents that a report holds, and the index that its search uses."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import islice, pairwise
from typing import Any

import numpy as np

from cotopic.clustered import ranks
from cotopic.corpus import Corpus, View, as_text, column_sums, is_missing, row_sums
from cotopic.report._groups import Grouping
from cotopic.report._scope import occurring
from cotopic.report._wording import excerpts, shortened

# These limits keep the page to a few tens of megabytes, which a browser opens quickly.
MOST_DOCUMENTS = 20_000
MOST_ENTRIES = 5_000_000  # pairs of a word and a document in the index, at about three bytes each
_CHARACTERS = 8_000_000  # of text in all
_LONGEST_EXCERPT = 10_000
_MOST_LISTED = 3_000  # characters of the words of a document that has no text
_MOST_COLUMNS, _LONGEST_CELL = 20, 200

Columns = Iterable[tuple[str, Iterable[Any]]]  # each one's name and cells


def shown_rows(corpus: Corpus, groupings: Sequence[Grouping], needed: Iterable[int]) -> np.ndarray:
    """Return the rows to show: all, or past the limits the `needed` ones and each group's most typical."""
    priority = np.min([ranks(grouping.members, grouping.strengths) for grouping in groupings], axis=0)
    priority[np.fromiter(needed, int)] = -1
    order = np.lexsort((groupings[0].members, priority))
    entries = np.cumsum(np.diff(corpus.counts.indptr)[order])
    room = min(MOST_DOCUMENTS, np.count_nonzero(entries <= MOST_ENTRIES))
    return np.sort(order[: max(room, np.count_nonzero(priority < 0), 1)])


def documents(
    corpus: Corpus, rows: np.ndarray, headers: Mapping[str, Sequence[str]], columns: Columns
) -> dict[str, Any]:
    """Return the page's data on these rows. Each shows its `headers`, or its `columns`, or its views."""
    texts = corpus.texts
    sizes = np.array([0 if texts is None else len(texts[row].strip()) for row in rows.tolist()])
    length = min(_LONGEST_EXCERPT, _CHARACTERS // len(rows) if texts is None else _fair_length(sizes))
    lines = {name: [values[row] for row in rows.tolist()] for name, values in headers.items()}
    lines = {name: values for name, values in lines.items() if any(values)} or _cells(corpus, rows, columns)
    lines = lines or {name: _items(view, rows) for name, view in corpus.views.items()}
    return {
        "total": len(corpus),
        "rows": (rows + 1).tolist(),
        "ids": corpus.ids[rows].tolist(),
        "texts": list(excerpts(corpus, rows, length if texts is not None else min(length, _MOST_LISTED))),
        "cutAt": length if sizes.max() > length else None,
        "cutFrom": np.where(sizes > length, sizes, 0).tolist(),
        "lengths": row_sums(corpus.counts)[rows].round().astype(int).tolist(),
        "headers": [[name, [shortened(line, length) for line in values]] for name, values in lines.items()],
    }


def _fair_length(sizes: np.ndarray) -> int:
    """Return the longest length to cut texts at, such that all of them together fit the limit."""
    ranked = np.sort(sizes)
    shares = (_CHARACTERS - (np.cumsum(ranked) - ranked)) // np.arange(len(ranked), 0, -1)
    return int(next(iter(shares[shares < ranked]), _CHARACTERS))


def _cells(corpus: Corpus, rows: np.ndarray, columns: Columns) -> dict[str, list[str]]:
    """Return the first columns in these rows, without those that only repeat the text or the id."""
    named, wanted, texts = dict(columns), set(rows.tolist()), corpus.texts
    cells: dict[str, list[str]] = {name: [] for name in named}
    adding = set()
    for row, line in enumerate(zip(*named.values(), strict=True)):
        if row in wanted:
            text = "" if texts is None else texts[row]
            for name, cell in zip(named, line, strict=True):
                written = "" if is_missing(cell) else as_text(cell).strip()
                cells[name].append(shortened(written, _LONGEST_CELL))
                if written not in text and written != corpus.ids[row]:
                    adding.add(name)
    return {name: cells[name] for name in islice(filter(adding.__contains__, named), _MOST_COLUMNS)}


def _items(view: View, rows: np.ndarray) -> list[str]:
    counts = view.counts[rows]
    return [", ".join(view.vocabulary[counts.indices[a:b]]) for a, b in pairwise(counts.indptr)]


def index(name: str, table: Corpus | View, rows: np.ndarray) -> dict[str, Any]:
    """Return an inverted index: which of `rows` have each word or item.

    `gaps` holds the differences between successive positions in `rows`, which take fewer digits.
    `totals` are the numbers of documents in the whole corpus.
    """
    own = occurring(table)
    columns = table.counts[rows].tocsc()[:, own]
    places, starts = columns.indices, columns.indptr[:-1][np.diff(columns.indptr) > 0]
    gaps = np.diff(places, prepend=0)
    gaps[starts] = places[starts]
    return {
        "name": name,
        "entries": table.vocabulary[own].tolist(),
        "gaps": [gaps[start:stop].tolist() for start, stop in pairwise(columns.indptr.tolist())],
        "totals": column_sums(table.counts, binary=True)[own].astype(int).tolist(),
    }
