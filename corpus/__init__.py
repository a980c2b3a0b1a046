"""Documents as counts: `Corpus`, the readers that make one, and the one check of a count matrix."""

from cotopic.corpus._corpus import Corpus, as_counts
from cotopic.corpus._read import read_corpus
from cotopic.corpus._store import write_corpus
from cotopic.corpus._text import Tokeniser
from cotopic.corpus._view import View

__all__ = ["Corpus", "Tokeniser", "View", "as_counts", "read_corpus", "write_corpus"]
