"""Documents and counts as a reader sees them."""

from collections.abc import Iterable, Iterator

import numpy as np

from cotopic.corpus import Corpus


def excerpts(corpus: Corpus, rows: Iterable[int], length: int) -> Iterator[str]:
    """The start of each text; or, of a document that came as counts, its most frequent words."""
    counts = corpus.counts
    for row in rows:
        if corpus.texts is not None:
            text = corpus.texts[row].strip()
        else:
            cells = slice(*counts.indptr[row : row + 2])
            frequent = counts.indices[cells][np.argsort(-counts.data[cells], kind="stable")[: length // 4]]
            text = " ".join(corpus.vocabulary[frequent])
        yield shortened(text, length)


def shortened(text: str, length: int) -> str:
    return text if len(text) <= length else f"{text[: length - 3].rstrip()}..."


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun if number == 1 else plural(noun)}"


def plural(noun: str) -> str:
    return noun + ("es" if noun.endswith("s") else "s")
