"""Keeping a saved model's private words out of a report.

A saved model knows the words and people of the documents that it was fitted on, which may be private. So
nothing is shown straight from a model. A page, a table or the terminal names a word or a person only if
`occurring` finds it in the current documents.
"""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np

from cotopic.analysis import suggested_names
from cotopic.corpus import Corpus, View, column_sums


def occurring(table: Corpus | View) -> np.ndarray:
    """Return the columns of the words, or of a view's items, that some document holds."""
    return np.flatnonzero(column_sums(table.counts))


def own_rows(
    rows: Sequence[Mapping[str, Any]], noun: str, corpus: Corpus, named: Collection[int]
) -> list[dict[str, Any]]:
    """Return the `table()` of a curated model, without the words that `corpus` lacks.

    Names are suggested again from `corpus`. The groups in `named` keep the names that the user gave. A name
    from the user's naming function is kept too, unless it has a word that `corpus` lacks.
    """
    absent = set(np.delete(corpus.vocabulary, occurring(corpus)).tolist())
    words = {row[noun]: [word for word in row["words"] if word not in absent] for row in rows}
    suggested = suggested_names(words, noun, corpus)

    def name(row: Mapping[str, Any]) -> str:
        terms = set(row["name"].split(", "))
        is_written = not terms <= set(row["words"]) and terms.isdisjoint(absent)
        return row["name"] if row[noun] in named or is_written else suggested[row[noun]]

    return [{**row, "name": name(row), "words": words[row[noun]]} for row in rows]
