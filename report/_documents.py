"""The documents that the page holds, and the index by which it finds them."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from cotopic.clustered import ranks
from cotopic.corpus import Corpus, View, column_sums, row_sums
from cotopic.report._groups import Grouping
from cotopic.report._scope import occurring
from cotopic.report._wording import excerpts, shortened

MOST_DOCUMENTS = 20_000
MOST_ENTRIES = 5_000_000  # pairs of a word and a document in the index, at about three bytes each
_CHARACTERS = 8_000_000  # of text in all
_LONGEST_EXCERPT = 3_000


def shown_rows(corpus: Corpus, groupings: Sequence[Grouping], needed: Iterable[int]) -> np.ndarray:
    """Every document; or, past the limits, the `needed` ones and each group's firmest members in turn."""
    turns = np.min([ranks(grouping.members, grouping.strengths) for grouping in groupings], axis=0)
    turns[np.fromiter(needed, int)] = -1
    order = np.lexsort((groupings[0].members, turns))
    entries = np.cumsum(np.diff(corpus.counts.indptr)[order])
    room = min(MOST_DOCUMENTS, np.count_nonzero(entries <= MOST_ENTRIES))
    return np.sort(order[: max(room, np.count_nonzero(turns < 0), 1)])


def documents(corpus: Corpus, rows: np.ndarray, headers: Mapping[str, Sequence[str]]) -> dict[str, Any]:
    """Without `headers`, a document is headed by its items in each view."""
    length = min(_LONGEST_EXCERPT, _CHARACTERS // len(rows))
    lines = {name: [values[row] for row in rows.tolist()] for name, values in headers.items()}
    lines = {name: values for name, values in lines.items() if any(values)}
    lines = lines or {name: _items(view, rows) for name, view in corpus.views.items()}
    texts = list(excerpts(corpus, rows, length))
    is_cut = corpus.texts is not None and any(len(corpus.texts[row].strip()) > length for row in rows)
    return {
        "total": len(corpus),
        "rows": (rows + 1).tolist(),
        "ids": corpus.ids[rows].tolist(),
        "texts": texts,
        "cutAt": length if is_cut else None,
        "lengths": row_sums(corpus.counts)[rows].round().astype(int).tolist(),
        "headers": [[name, [shortened(line, length) for line in values]] for name, values in lines.items()],
    }


def _items(view: View, rows: np.ndarray) -> list[str]:
    counts = view.counts[rows]
    return [", ".join(view.vocabulary[counts.indices[a:b]]) for a, b in pairwise(counts.indptr)]


def index(name: str, table: Corpus | View, rows: np.ndarray) -> dict[str, Any]:
    """Which of `rows` hold each word or item, by the corpus's own counts.

    `gaps` lead from one such place in `rows` to the next, which is shorter to write than the places.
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
