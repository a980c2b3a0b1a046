"""How often 90% intervals hold the planted values of slopes, scales, proportions and topics.

`check_recovery` draws each corpus from the program: 500 documents of 80 tokens, 600 words and 5 topics. For
"noise", the planted slopes are zero, so a miss is a covariate of pure noise that looks significant.
"""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
from jaxtyping import Array

from cotopic import models
from cotopic.inference import check_recovery
from cotopic.models import Batch, Words
from experiments._harness import Row, Run, grid

DOCUMENTS, TOKENS, WORDS, TOPICS, COLUMNS, AUTHORS = 500, 80, 600, 5, 4, 100


def program(batch: Batch, kind: str) -> None:
    with numpyro.plate("topics", TOPICS):
        topic_words = numpyro.sample("topic_words", dist.Dirichlet(jnp.full(WORDS, 0.05)))
    prior = dist.Normal(0.0, 1.0 if kind == "responses" else 0.3)
    slopes: Array = jnp.asarray(numpyro.sample("slopes", prior.expand([COLUMNS, TOPICS]).to_event()))
    with numpyro.plate("documents", batch.size):
        if kind == "logistic-normal":
            logits = numpyro.sample("logits", dist.Normal(batch["x"] @ slopes, 1.5).to_event(1))
            proportions = jax.nn.softmax(logits)
        else:
            tilts = jnp.zeros(TOPICS) if kind == "responses" else batch["x"] @ slopes
            proportions = jnp.asarray(numpyro.sample("proportions", dist.Dirichlet(0.3 * jnp.exp(tilts))))
        numpyro.sample("words", Words(proportions, topic_words, batch.counts.lengths), obs=batch.counts)
        if kind == "responses":
            numpyro.sample("x", dist.Normal(proportions @ slopes.T, 0.5).to_event(1), obs=batch["x"])


def authors(batch: Batch) -> None:
    """Each author has an effect on each topic, and each topic's effects have their own scale."""
    with numpyro.plate("topics", TOPICS):
        topic_words = numpyro.sample("topic_words", dist.Dirichlet(jnp.full(WORDS, 0.05)))
        scales = numpyro.sample("scales", dist.LogNormal(-0.5, 0.5))
    effects = scales * numpyro.sample("effects", dist.Normal().expand([AUTHORS, TOPICS]).to_event())
    with numpyro.plate("documents", batch.size):
        logits = numpyro.sample("logits", dist.Normal(jnp.asarray(effects)[batch["author"]], 1.0).to_event(1))
        words = Words(jax.nn.softmax(logits), topic_words, batch.counts.lengths)
        numpyro.sample("words", words, obs=batch.counts)


def hierarchy(corpora: int) -> list[Row]:
    counts = np.random.default_rng(0).multinomial(TOKENS, np.full(WORDS, 1 / WORDS), DOCUMENTS)
    data = {"counts": counts, "author": np.arange(DOCUMENTS) % AUTHORS}
    found = check_recovery(jax.random.key(1), authors, data, n=corpora)
    return [{"site": name, "cases": site.cases, "held": site.coverage} for name, site in found.sites.items()]


def coverage(kind: str, slopes: str, corpora: int) -> Row:
    rng = np.random.default_rng(0)
    counts = rng.multinomial(TOKENS, np.full(WORDS, 1 / WORDS), DOCUMENTS)
    data = {"counts": counts, "x": rng.normal(size=(DOCUMENTS, COLUMNS))}
    truth = {"slopes": np.zeros((COLUMNS, TOPICS))} if slopes == "noise" else None
    found = check_recovery(jax.random.key(1), partial(program, kind=kind), data, n=corpora, truth=truth)
    held = {name: site.coverage for name, site in found.sites.items()}
    local = held.get("proportions", held.get("logits"))
    cases = found.sites["slopes"].cases
    return {"cases": cases, "held": held["slopes"], "documents": local, "topics": held["topic_words"]}


def many_topics(n_topics: int, corpora: int) -> Row:
    """Return the coverage of LDA's topics where a document mixes many, so that the chain is slow."""
    counts = np.random.default_rng(0).multinomial(100, np.full(2000, 1 / 2000), 8000)
    model = partial(models.lda, n_topics=n_topics, doc_topic_prior=0.1, topic_word_prior=0.05)
    found = check_recovery(jax.random.key(1), model, counts, n=corpora)
    return {name: site.coverage for name, site in found.sites.items()}


def main(argv: list[str] | None = None) -> None:
    run = Run.from_arguments("calibration", __doc__, argv)
    kinds, corpora = ["responses", "Dirichlet", "logistic-normal"], [1 if run.quick else 10]
    jobs = grid(kind=kinds, slopes=["drawn"], corpora=corpora) + grid(
        kind=kinds[1:], slopes=["noise"], corpora=corpora
    )
    run.table("coverage", run.jobs(coverage, jobs))
    run.table("hierarchy", run.jobs(hierarchy, grid(corpora=[1 if run.quick else 30])))
    if not run.quick:
        run.table("many_topics", run.jobs(many_topics, grid(n_topics=[50, 100], corpora=[3])))


if __name__ == "__main__":
    main()
