"""What the files and folders of 0.1 and 0.2 need from a corpus."""

from typing import Any

from cotopic.corpus._corpus import Corpus
from cotopic.corpus._view import View


def tokeniser_settings(saved: Any) -> Any:
    """Return a corpus file's tokeniser in today's form. Format 1 had a list of the pattern and stop words."""
    if not isinstance(saved, list):
        return saved
    arguments = dict(zip(("pattern", "stop_words"), saved, strict=True))
    return {"class": "Tokeniser" if arguments["pattern"] else "AlphanumericTokeniser", "arguments": arguments}


def as_formerly_read(corpus: Corpus) -> Corpus | None:
    """Return the documents with the texts that 0.1 and 0.2 read from their source, or None if none differs.

    Those versions kept the HTML in a table's cells, and read mail with no declared charset as Windows-1252.
    The folders that they wrote identify their documents by those texts.
    """
    if corpus._former_texts is None or corpus.texts is None:
        return None
    texts = (former or text for former, text in zip(corpus._former_texts, corpus.texts, strict=True))
    words = View.from_texts(texts, tokeniser=corpus.tokeniser)
    return Corpus._of(words, corpus._ids, corpus.labels, corpus.views)
