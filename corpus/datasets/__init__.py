"""Public corpora, each as a `Corpus`; those with covariates come with their columns.

A loader takes its files from the folder that the environment variable `COTOPIC_DATA` names when they are
there, and otherwise downloads them once into the user's cache.
"""

from cotopic.datasets._archives import load_20newsgroups, load_enron, load_film_reviews
from cotopic.datasets._docstrings import load_scipy_docstrings
from cotopic.datasets._files import WORDS as WORDS, locate as locate
from cotopic.datasets._tables import load_acm, load_classic3, load_cora, load_freebase, load_poliblog
from cotopic.datasets._texts import load_gadarian, load_state_of_the_union, load_texts

__all__ = [
    "load_20newsgroups",
    "load_acm",
    "load_classic3",
    "load_cora",
    "load_enron",
    "load_film_reviews",
    "load_freebase",
    "load_gadarian",
    "load_poliblog",
    "load_scipy_docstrings",
    "load_state_of_the_union",
    "load_texts",
]
