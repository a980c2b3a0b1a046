"""Small programs that between them use every kernel of the sampler, and what to compare their draws by.

A program's topics have no order, so each statistic is the same under any.
"""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
from numpyro import deterministic, plate, sample
from numpyro.handlers import seed, trace, uncondition
from scipy import sparse

from cotopic.models import PoissonWords, Words, as_batch

DOCUMENTS, WORDS, TOPICS, AUTHORS, LENGTH = 24, 10, 2, 6, 12


def _topics():
    return sample("topic_words", dist.Dirichlet(jnp.full(WORDS, 0.6)).expand([TOPICS]).to_event(1))


def _words(batch, proportions, topics):
    sample("words", Words(proportions, topics, batch.counts.lengths), obs=batch.counts)
    deterministic("chance", proportions @ topics[:, 0])
    deterministic("peak", proportions.max(-1))


def concentration(batch):
    topics, scalar = _topics(), sample("scalar", dist.LogNormal(0.0, 0.5))
    with plate("documents", batch.size):
        _words(batch, sample("proportions", dist.Dirichlet(jnp.full(TOPICS, scalar))), topics)


def authors(batch):
    topics, scalar = _topics(), sample("scalar", dist.LogNormal(0.0, 0.5))
    effects = scalar * sample("effects", dist.Normal().expand([AUTHORS, TOPICS]).to_event())
    with plate("documents", batch.size):
        logits = sample("logits", dist.Normal(effects[batch["author"]], 1.0).to_event(1))
        _words(batch, jax.nn.softmax(logits), topics)


def supervised(batch):
    topics, scalar = _topics(), sample("scalar", dist.LogNormal(-0.5, 0.3))
    weights = sample("weights", dist.Normal().expand([TOPICS]).to_event())
    with plate("documents", batch.size):
        _words(batch, proportions := sample("proportions", dist.Dirichlet(jnp.full(TOPICS, 0.7))), topics)
        sample("y", dist.Normal(proportions @ weights, scalar), obs=batch["y"])


def poisson(batch):
    rates = sample("rates", dist.Gamma(0.8, 1.0).expand([TOPICS, WORDS]).to_event())
    deterministic("scalar", rates.sum())
    with plate("documents", batch.size):
        amounts = sample("amounts", dist.Gamma(1.0, 1.0).expand([TOPICS]).to_event())
        sample("words", PoissonWords(amounts, rates), obs=batch.counts)
        deterministic("chance", amounts @ rates[:, 0])
        deterministic("peak", amounts.max(-1))


def two_layers(batch):
    """Pachinko allocation: each document mixes two mixtures of its own."""
    topics, scalar = _topics(), sample("scalar", dist.LogNormal(0.0, 0.5))
    with plate("documents", batch.size):
        upper = sample("upper", dist.Dirichlet(jnp.ones(2)))
        lower = sample("lower", dist.Dirichlet(jnp.full(TOPICS, scalar)).expand([2]).to_event(1))
        _words(batch, jnp.einsum("ds,dst->dt", upper, lower), topics)


def background(batch):
    topics, common = _topics(), sample("common", dist.Dirichlet(jnp.full(WORDS, 2.0)))
    scalar = sample("scalar", dist.Beta(2.0, 4.0))
    with plate("documents", batch.size):
        proportions = sample("proportions", dist.Dirichlet(jnp.full(TOPICS, 0.7)))
        _words(batch, proportions, (1 - scalar) * topics + scalar * common)


def unigrams(batch):
    topics, sizes = _topics(), sample("sizes", dist.Dirichlet(jnp.full(TOPICS, 2.0)))
    deterministic("scalar", sizes.max())
    with plate("documents", batch.size):
        chosen = jax.nn.one_hot(sample("topic", dist.Categorical(sizes)), TOPICS)
        sample("words", Words(chosen, topics, batch.counts.lengths), obs=batch.counts)
        deterministic("chance", chosen @ topics[:, 0])
        deterministic("peak", chosen @ sizes)


CONTINUOUS = [concentration, authors, supervised, poisson, two_layers, background]
STATISTICS = ["scalar", "chance", "peak"]


def simulated(program, number):
    """Return data that the program generates, and the statistics behind them."""
    data = {"counts": sparse.csr_array(LENGTH * np.eye(WORDS)[np.arange(DOCUMENTS) % WORDS])}
    data |= {"author": np.arange(DOCUMENTS) % AUTHORS} if program is authors else {}
    data |= {"y": np.zeros(DOCUMENTS)} if program is supervised else {}
    sites = jax.device_get(_forward(program, jax.random.key(number), as_batch(data)))
    data |= {"y": sites["y"]} if program is supervised else {}
    data["counts"] = sparse.csr_array(sites["words"])
    return data, {name: sites[name] for name in STATISTICS}


@partial(jax.jit, static_argnums=0)
def _forward(program, key, batch):
    return {
        name: site["value"] for name, site in trace(seed(uncondition(program), key)).get_trace(batch).items()
    }
