"""What the labelling experiments share: the corpora, the budgets and the score."""

from collections.abc import Callable
from functools import cache, partial
from typing import NamedTuple

import numpy as np
from sklearn.metrics import r2_score

from cotopic import Corpus, datasets

NEWS, POLIBLOG, FILMS = "20 Newsgroups", "poliblog", "film reviews"
MAILBOXES = ["sanders-r", "kitchen-l", "beck-s", "lokay-m"]
LOADERS: dict[str, Callable[[], Corpus]] = {
    NEWS: datasets.load_20newsgroups,
    **{user: partial(datasets.load_enron, user) for user in MAILBOXES},
    POLIBLOG: datasets.load_poliblog,
    FILMS: datasets.load_film_reviews,
}
BUDGETS = [40, 80, 160, 400, 1000]
SEEDS = [0, 1, 2]  # The defaults were chosen on other seeds.
QUICK_ROWS = 150


class Job(NamedTuple):
    """A shuffled corpus, with its labels set apart. `rows` says where each document was before."""

    documents: Corpus
    truth: np.ndarray
    rows: np.ndarray
    budgets: list[int]
    numeric: bool

    @property
    def task(self) -> str:
        return "regression" if self.numeric else "classification"

    def score(self, labels: np.ndarray) -> float:
        """Accuracy or R², over all documents."""
        return float(r2_score(self.truth, labels) if self.numeric else np.mean(labels == self.truth))


@cache
def whole(name: str) -> Corpus:
    return LOADERS[name]()


def three_for_each_class(name: str) -> int:
    return 3 * len(np.unique(np.asarray(whole(name).labels)))


def load(name: str, seed: int, quick: bool = False) -> Job:
    rows = np.random.default_rng(seed).permutation(len(whole(name)))[: QUICK_ROWS if quick else None]
    corpus = whole(name)[rows]
    truth, corpus.labels = np.asarray(corpus.labels), None
    budgets = {*BUDGETS, three_for_each_class(name)} if name in MAILBOXES else BUDGETS
    return Job(corpus, truth, rows, sorted(n for n in budgets if n < len(rows)), name == FILMS)
