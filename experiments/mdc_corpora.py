"""What the MDC experiments share: the corpora, the peers and the scores."""

from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.cluster import KMeans
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Normalizer

from cotopic import MDC, Corpus, datasets
from experiments._harness import purity, shuffled
from experiments.short_texts import _sample as sample, accuracy

NEWS = "20 Newsgroups"
MAILBOXES = ["sanders-r", "kitchen-l", "beck-s", "lokay-m"]
CORPORA = [NEWS, *MAILBOXES, "Classic3", "ACM", "Freebase", "r8", "tweets"]
SEEDS = [0, 1, 2]  # The defaults were chosen on other seeds.
QUICK_ROWS = 200


def load(name: str, seed: int, quick: bool = False) -> tuple[Corpus, np.ndarray, int]:
    """A shuffled corpus without its labels, then the labels, and how many classes they hold."""
    corpus = shuffled(_corpus(name), seed)[: QUICK_ROWS if quick else None]
    assert corpus.labels is not None
    classes, labels = np.unique(corpus.labels, return_inverse=True)
    views = {} if name == NEWS else corpus.views
    return Corpus(corpus.counts, corpus.vocabulary, views=views), labels, len(classes)


def agreement(classes: np.ndarray, clusters: np.ndarray) -> dict[str, float]:
    return {
        "purity": purity(classes, clusters),
        "ACC": accuracy(classes, clusters),
        "NMI": normalized_mutual_info_score(classes, clusters),
        "ARI": adjusted_rand_score(classes, clusters),
    }


def clusterer(method: str, n_clusters: int, seed: int) -> Any:
    if method == "sib-clustering":
        from sib import SIB

        return SIB(n_clusters, n_init=10, random_state=seed)
    if method == "LSA + k-means":
        lsa = TruncatedSVD(100, random_state=seed)
        return make_pipeline(
            TfidfTransformer(sublinear_tf=True),
            lsa,
            Normalizer(),
            KMeans(n_clusters, n_init=10, random_state=seed),
        )
    return MDC(n_clusters, random_state=seed)


def cluster(model: Any, corpus: Corpus) -> np.ndarray:
    """The peers cluster one table, so they get the words alone."""
    if isinstance(model, MDC):
        return model.fit(corpus).labels_
    return np.asarray(model.fit_predict(sparse.csr_matrix(corpus.counts, dtype=np.int64)))


def mean_and_spread(values: pd.Series) -> str:
    """The mean over seeds, with the standard deviation if there are several."""
    return f"{values.mean():.3f}" + (f" ± {values.std():.3f}" if len(values) > 1 else "")


def summary(rows: pd.DataFrame, index: str, columns: str, value: str = "purity") -> pd.DataFrame:
    """A table of `mean_and_spread`, in the order in which the rows were made."""
    cells = rows.groupby([index, columns])[value].agg(mean_and_spread).unstack()
    return cells.loc[rows[index].unique(), rows[columns].unique()].reset_index()


@cache
def _corpus(name: str) -> Corpus:
    if name in ("agnews", "banking77", "clinc150", "stackoverflow"):
        return sample(name)
    if name in ("gnad", "r8", "thucnews", "tweets"):
        return datasets.load_texts(name).prune(min_count=4)
    loaders = {NEWS: datasets.load_20newsgroups, "Classic3": datasets.load_classic3, "ACM": datasets.load_acm}
    loaders |= {"Freebase": datasets.load_freebase, "poliblog": datasets.load_poliblog}
    return loaders[name]() if name in loaders else datasets.load_enron(name)
