"""The usual ways to spend a budget of labels. Each labels every document, at each of a job's budgets."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.cluster import KMeans
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.linear_model import Ridge, RidgeClassifier
from sklearn.preprocessing import normalize

from cotopic.labelling import VIEW_LENGTH
from experiments.few_labels_corpora import Job

FIRST_ROUND, GROWTH = 20, 1.2  # of uncertainty sampling


def tf_idf(job: Job) -> sparse.csr_matrix:
    """Of the words and any views, weighted as the labeller weights them."""
    tables = [job.documents.counts, *(view.counts for view in job.documents.views.values())]
    words, *others = (TfidfTransformer(sublinear_tf=True).fit_transform(table) for table in tables)
    return normalize(sparse.hstack([words, *(VIEW_LENGTH * other for other in others)], format="csr"))


def lsa(features: sparse.csr_matrix, seed: int) -> np.ndarray:
    return normalize(TruncatedSVD(100, random_state=seed).fit_transform(features))


def random_picks(job: Job, features: Any, seed: int) -> Iterator[np.ndarray]:
    order = np.random.default_rng([seed, 1]).permutation(len(job.truth))
    for asked in (order[:budget] for budget in job.budgets):
        yield _with_answers(job, asked, _ridge(job, features, asked).predict(features))


def uncertainty_sampling(job: Job, features: Any, seed: int) -> Iterator[np.ndarray]:
    """A random start, and then rounds that ask where the two best classes are closest."""
    asked = np.random.default_rng([seed, 1]).permutation(len(job.truth))[:FIRST_ROUND]
    model = _ridge(job, features, asked)
    for budget in job.budgets:
        while len(asked) < budget:
            scores = model.decision_function(features)
            margins = abs(scores) if scores.ndim == 1 else np.diff(np.sort(scores)[:, -2:])[:, 0]
            margins[asked] = np.inf
            n_more = min(budget, int(GROWTH * len(asked))) - len(asked)
            asked = np.append(asked, np.argsort(margins)[:n_more])
            model = _ridge(job, features, asked)
        yield _with_answers(job, asked, model.predict(features))


def medoids(job: Job, vectors: np.ndarray, features: Any, seed: int) -> Iterator[np.ndarray]:
    """k-means on `vectors`, and a question at each centre. The better, in hindsight, of copying and ridge."""
    for budget in job.budgets:
        means = KMeans(budget, random_state=seed).fit(vectors)
        distances = np.linalg.norm(vectors - means.cluster_centers_[means.labels_], axis=1)
        order = np.argsort(distances)
        used, first = np.unique(means.labels_[order], return_index=True)
        asked = order[first]
        copied = job.truth[asked][np.searchsorted(used, means.labels_)]
        fitted = _with_answers(job, asked, _ridge(job, features, asked).predict(features))
        yield max(copied, fitted, key=job.score)


def _ridge(job: Job, features: Any, asked: np.ndarray) -> Any:
    return (Ridge() if job.numeric else RidgeClassifier()).fit(features[asked], job.truth[asked])


def _with_answers(job: Job, asked: np.ndarray, labels: np.ndarray) -> np.ndarray:
    labels = labels.astype(job.truth.dtype)
    labels[asked] = job.truth[asked]
    return labels
