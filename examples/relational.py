"""The relational topic model (Chang and Blei 2009): topics that predict which papers cite each other.

    python -m examples.relational

Each row of the data is a pair of documents, linked or drawn at random, so a batch is a batch of pairs.
"""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from cotopic import LDA, Corpus, inference
from cotopic.datasets import load_cora
from cotopic.models import Batch, Words


def relational_lda(batch: Batch, n_topics: int) -> None:
    """Two documents are likely to be linked if they share topics."""
    with numpyro.plate("topics", n_topics):
        topic_words = numpyro.sample("topic_words", dist.Dirichlet(jnp.full(batch.n_words, 0.01)))
        weights = numpyro.sample("weights", dist.Normal(10.0, 10.0))
    bias = numpyro.sample("bias", dist.Normal(0.0, 3.0))

    with numpyro.plate("documents", batch.size):
        overlap = jnp.ones(n_topics)
        for end in ("counts", "partner"):
            proportions = numpyro.sample(f"{end}/proportions", dist.Dirichlet(jnp.full(n_topics, 0.1)))
            numpyro.sample(
                f"{end}/words", Words(proportions, topic_words, batch[end].lengths), obs=batch[end]
            )
            overlap *= proportions
        numpyro.sample("link", dist.Bernoulli(logits=bias + overlap @ weights), obs=batch.get("link"))


def pairs(rng: np.random.Generator, links: sparse.coo_array, chosen: np.ndarray, others: np.ndarray) -> Any:
    """The `chosen` links, and for each a pair of its first paper with one of `others` that is no link."""
    first, second = links.row[chosen], links.col[chosen]
    strangers = rng.choice(others, len(first))
    unlinked = (links.tocsr()[first, strangers] == 0) & (first != strangers)
    link = np.repeat([1, 0], [len(first), unlinked.sum()])
    return np.append(first, first[unlinked]), np.append(second, strangers[unlinked]), link


def compare(papers: Corpus, n_topics: int = 20, seed: int = 0) -> dict[str, float]:
    """Link AUC between a held-out fifth of the papers, known by their words alone, and the others."""
    rng, counts, cites = np.random.default_rng(seed), papers.counts, papers.views["citations"].counts
    links = sparse.coo_array(cites + cites.T)
    new = rng.random(len(papers)) < 0.2
    old = np.flatnonzero(~new)
    a, b, link = pairs(rng, links, ~new[links.row] & ~new[links.col], old)
    new_a, new_b, new_link = pairs(rng, links, new[links.row] & ~new[links.col], old)

    posterior = inference.fit(
        jax.random.key(seed),
        partial(relational_lda, n_topics=n_topics),
        {"counts": counts[a], "partner": counts[b], "link": link},
        objective=inference.PredictionWeighted(("link",)),
    )
    relational = posterior.infer({"counts": counts[new_a], "partner": counts[new_b]})["link"]

    topics = LDA(n_topics, random_state=seed).fit(counts[old]).transform(counts)
    regression = LogisticRegression(C=100, max_iter=1000).fit(topics[a] * topics[b], link)
    two_stage = regression.decision_function(topics[new_a] * topics[new_b])
    return {
        "relational topic model": roc_auc_score(new_link, relational),
        "LDA, then logistic regression": roc_auc_score(new_link, two_stage),
    }


if __name__ == "__main__":
    for method, auc in compare(load_cora()).items():
        print(f"{auc:.3f}  {method}")
