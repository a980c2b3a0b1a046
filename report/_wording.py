"""Excerpts of documents, and counted nouns, for reports and messages."""

from collections.abc import Iterable, Iterator

import numpy as np

from cotopic.corpus import Corpus


def excerpts(corpus: Corpus, rows: Iterable[int], length: int) -> Iterator[str]:
    """Yield the start of each text, or the most frequent words of a document that has no text."""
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
    """Return a number with its noun, such as "1 topic" or "1,200 classes"."""
    return f"{number:,} {noun if number == 1 else plural(noun)}"


def plural(noun: str) -> str:
    return noun + ("es" if noun.endswith("s") else "s")
