"""A report holds only what it is about.

A saved model knows the words and people of the documents that it was fitted on, which may be private. So
nothing is shown straight from a model. A page, a table or the terminal names a word or a person only if
`occurring` finds it in the documents at hand.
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

    If a suggested name has such a word, names are suggested again. The `named` keep those that a person gave.
    """
    absent = set(np.delete(corpus.vocabulary, occurring(corpus)).tolist())
    words = {row[noun]: [word for word in row["words"] if word not in absent] for row in rows}
    names = {row[noun]: row["name"] for row in rows}
    if any(part not in named and absent.intersection(name.split(", ")) for part, name in names.items()):
        names |= {part: name for part, name in suggested_names(words, noun).items() if part not in named}
    return [{**row, "name": names[row[noun]], "words": words[row[noun]]} for row in rows]
