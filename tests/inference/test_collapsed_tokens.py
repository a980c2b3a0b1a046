"""Tokens that see each other's counts, against the sum over every assignment and the exact sampler."""

import itertools

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import pytest
from scipy import sparse, special

from cotopic import inference
from cotopic.inference._blocks import FEWEST_BLOCKS, Blocks
from cotopic.inference._tokens import Capacity, Collapsed, assign
from cotopic.models import Words, as_batch

KEY = jax.random.key(0)
COUNTS, GROUPS = np.array([[2, 1, 0], [0, 1, 1], [1, 0, 1]]), np.array([0, 1, 1])
RNG = np.random.default_rng(0)
WEIGHTS, TOPICS = RNG.dirichlet([2, 2, 2], 3), RNG.dirichlet([2, 2, 2], (2, 3))


def log_weight(counts, drawn, prior):
    """The log probability of each assignment's counts, given a draw or with a Dirichlet integrated out."""
    if prior is None:
        return (counts * np.log(drawn)).reshape(len(counts), -1).sum(1)
    terms = special.gammaln(counts + prior).sum(-1) - special.gammaln((counts + prior).sum(-1))
    return terms.reshape(len(counts), -1).sum(1)


@pytest.mark.parametrize(
    ("weights_prior", "topics_prior"),
    [
        (np.array([0.1, 0.3, 1]), np.array([0.05, 0.2, 0.5])),
        (RNG.gamma(1, 0.5, (3, 3)), None),
        (None, RNG.gamma(1, 0.5, (2, 3, 3))),
    ],
)
def test_the_chain_has_the_moments_of_the_sum_over_every_assignment(weights_prior, topics_prior):
    rows, words = np.repeat(np.nonzero(COUNTS), COUNTS[COUNTS > 0], axis=1)
    every = np.eye(3)[[*itertools.product(range(3), repeat=len(rows))]]
    by_document = np.einsum("atk,td->adk", every, np.eye(3)[rows])
    by_word = np.einsum("atk,tg,tw->agkw", every, np.eye(2)[GROUPS[rows]], np.eye(3)[words])
    logs = log_weight(by_document, WEIGHTS, weights_prior) + log_weight(by_word, TOPICS, topics_prior)

    cells = as_batch(sparse.csr_array(COUNTS)).counts
    mixture, room = (
        Words(WEIGHTS, TOPICS, cells.lengths, groups=GROUPS),
        Capacity.of(np.asarray(cells.values)),
    )

    def sweep(last, key):
        found = assign(key, mixture, cells, room, Collapsed(last, weights_prior, topics_prior))
        return found.topics, (found.by_document, found.by_word)

    def chain(keys):
        return jax.lax.scan(sweep, assign(KEY, mixture, cells, room, Collapsed()).topics, keys)[1]

    for drawn, exact in zip(jax.jit(chain)(jax.random.split(KEY, 8000)), (by_document, by_word), strict=True):
        for power in 1, 2:  # The second moment shows whether the tokens gather as they should.
            expected = np.tensordot(special.softmax(logs), exact**power, 1)
            np.testing.assert_allclose(np.mean(np.asarray(drawn) ** power, 0), expected, rtol=0.06, atol=0.06)


@pytest.mark.parametrize("n_tokens", [0, 5, 2048, 70_000, 2**20 - 1, 2**20])
def test_every_token_is_in_one_block_and_its_neighbours_are_in_others(n_tokens):
    capacity = Capacity.of(np.ones(n_tokens)).tokens
    numbers, present = np.arange(capacity), (np.arange(capacity) < n_tokens).astype(np.int32)
    blocks = jax.jit(Blocks.of, static_argnums=(4, 5))(
        numbers, numbers, 1.0 * present, present, capacity, True
    )
    rows, amounts = (np.asarray(part)[: blocks.n_used] for part in (blocks.rows, blocks.amounts))
    assert len(rows) == blocks.n_used >= min(n_tokens, FEWEST_BLOCKS)
    np.testing.assert_array_equal(np.sort(rows[amounts > 0]), np.arange(n_tokens))
    assert np.all(np.diff(rows)[amounts[:, 1:] > 0] >= FEWEST_BLOCKS)


def two_texts(batch):
    """A title and a body share each document's proportions."""
    prior = numpyro.sample("prior", dist.LogNormal(-1, 1))
    topics = {}
    for name in "counts", "titles":
        with numpyro.plate(f"topics of {name}", 3):
            topics[name] = numpyro.sample(
                f"{name} words", dist.Dirichlet(jnp.full(batch[name].shape[1], 0.1))
            )
    with numpyro.plate("documents", batch.size):
        proportions = numpyro.sample("proportions", dist.Dirichlet(jnp.ones(3) * prior))
        for name, words in topics.items():
            numpyro.sample(f"in {name}", Words(proportions, words, batch[name].lengths), obs=batch[name])


@pytest.mark.exhaustive
def test_two_mixtures_that_share_their_weights_give_the_exact_samplers_posterior():
    """One document repeats its words so often that they are drawn as multinomials."""
    rng = np.random.default_rng(0)
    weights, data = rng.dirichlet([0.3] * 3, 200), {}
    for name, length in ("counts", 15), ("titles", 4):
        lengths = np.append(3000, np.full(199, length))
        data[name] = sparse.csr_array(rng.multinomial(lengths, weights @ rng.dirichlet([0.1] * 30, 3)))
    fit = inference.fit(KEY, two_texts, data)
    exact = np.asarray(inference.mcmc(KEY, two_texts, data, start=fit)["prior"], float)
    assert fit.means["prior"].item() == pytest.approx(exact.mean(), abs=exact.std() / 3)
    assert fit.deviations["prior"].item() == pytest.approx(exact.std(), rel=0.2)
