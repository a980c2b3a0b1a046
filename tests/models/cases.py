"""For each program, a corpus drawn from its own story, and the estimator that should find it again."""

from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import softmax

from cotopic import LDA, STM, Corpus, SLDARegressor, models
from tests.planted import N_TOPICS, N_WORDS, Planted, planted

SIZE, LENGTH = 600, 80
TOPICS = planted().topic_words
VOCABULARY = [f"w{word}" for word in range(N_WORDS)]
TELLING = np.argsort(TOPICS.sum(0) - 2 * TOPICS)[:, :3]  # each topic's most distinctive words
KEYWORDS = [[VOCABULARY[word] for word in TELLING[topic]] for topic in (2, 0)]


class Case(NamedTuple):
    estimator: Any
    truth: Planted
    columns: dict[str, Any] | None = None
    y: np.ndarray | None = None
    vectors: np.ndarray | None = None
    secret: Any = None  # what else the fit should find

    @property
    def corpus(self):
        return Corpus(self.truth.counts, VOCABULARY, vectors=self.vectors)


def drawn(rng, proportions, topics=TOPICS, length=LENGTH):
    """`topics` may have a first axis for the documents."""
    chances = (proportions[:, None] @ topics)[:, 0]
    return Planted(sparse.csr_array(rng.multinomial(length, chances)), proportions, TOPICS)


def dirichlet(rng, priors):
    gammas = rng.gamma(np.broadcast_to(priors, (SIZE, N_TOPICS))) + 1e-12
    return gammas / gammas.sum(1, keepdims=True)


def of(program, n_topics=N_TOPICS, **settings):
    return LDA(n_topics, model=program, random_state=0, **settings)


def ctm(rng):
    """The first two topics go together."""
    logits = rng.normal(size=(SIZE, N_TOPICS)) * [0.6, 0.6, 1.5, 1.5] + rng.normal(size=(SIZE, 1)) * [
        1.5,
        1.5,
        0,
        0,
    ]
    return Case(of(models.ctm), drawn(rng, softmax(logits, 1)), secret=logits)


def stm(rng):
    """Tories have more of the first topic, and say it with a word of their own. The second rises in time."""
    is_tory, year = rng.random(SIZE) < 0.5, rng.integers(1950, 2020, SIZE)
    logits = rng.normal(0, 1.5, (SIZE, N_TOPICS))
    logits[:, :2] += np.column_stack([1.5 * is_tory, (year - 1985) / 30])
    topics, word = np.tile(TOPICS, (SIZE, 1, 1)), TOPICS.sum(0).argmin()
    topics[is_tory, 0] = 0.94 * TOPICS[0] + 0.06 * np.eye(N_WORDS)[word]
    party = np.where(is_tory, "Tory", "Labour").astype(object)
    party[:20] = None
    columns = {"party": party, "year": np.where(np.arange(SIZE) % 50, year, np.nan)}
    estimator = STM(N_TOPICS, prevalence="party + year", content="party", random_state=0)
    return Case(estimator, drawn(rng, softmax(logits, 1), topics), columns, secret=VOCABULARY[word])


def dmr(rng):
    covariates, effects = rng.normal(size=(SIZE, 2)), np.array([[1, -1, 0, 0], [0, 0, 0.5, 0]])
    truth = drawn(rng, dirichlet(rng, 0.4 * np.exp(covariates @ effects)))
    return Case(of(models.dmr), truth, {"covariates": covariates}, secret=effects)


def dtm(rng):
    periods, steps = rng.integers(3, size=SIZE), rng.normal(0, 0.5, (N_TOPICS, N_WORDS))
    by_period = softmax(np.log(TOPICS + 1e-12) + np.arange(-1, 2)[:, None, None] * steps, -1)
    truth = drawn(rng, dirichlet(rng, 0.3), by_period[periods])._replace(topic_words=by_period.mean(0))
    return Case(of(models.dtm), truth, {"periods": periods}, secret=by_period)


def keyatm(rng):
    return Case(of(partial(models.keyatm, keywords=KEYWORDS)), planted())


def labeled_lda(rng):
    labels = rng.permuted(np.tile([1, 1, 0, 0], (SIZE, 1)), axis=1)
    return Case(of(models.labeled_lda), drawn(rng, dirichlet(rng, 0.5 * labels)), {"labels": labels})


def author_topic(rng):
    interests = rng.dirichlet(np.full(N_TOPICS, 0.3), 20)
    authors = rng.permuted(np.tile(np.arange(20) < 2, (SIZE, 1)), axis=1)
    truth = drawn(rng, (authors @ interests + dirichlet(rng, 0.1)) / 3)
    return Case(of(models.author_topic), truth, {"authors": sparse.csr_array(authors)}, secret=interests)


def hdp(rng):
    return Case(of(models.hdp, 10, tol=0.001), planted())


def poisson_factorisation(rng):
    amounts = rng.gamma(0.3, LENGTH, (SIZE, N_TOPICS)) + 3
    truth = Planted(
        sparse.csr_array(rng.poisson(amounts @ TOPICS)), amounts / amounts.sum(1)[:, None], TOPICS
    )
    return Case(of(models.poisson_factorisation, doc_topic_prior=0.3), truth)


def mixture_of_unigrams(rng):
    weights = [0.1, 0.2, 0.3, 0.4]
    truth = drawn(rng, rng.multinomial(1, weights, SIZE).astype(float), length=12)
    return Case(of(models.mixture_of_unigrams), truth, secret=weights)


def rtm(rng):
    ours, theirs = (drawn(rng, dirichlet(rng, 0.2)) for _ in range(2))
    chances = 1 / (1 + np.exp(2 - 8 * (ours.proportions * theirs.proportions).sum(1)))
    columns = {"partners": theirs.counts, "link": rng.binomial(1, chances)}
    return Case(of(models.rtm), ours, columns, secret=chances)


def prodlda(rng):
    proportions = softmax(rng.normal(0, 2, (SIZE, N_TOPICS)), 1)
    topics = 0.9 * TOPICS + 0.1 / N_WORDS
    counts = rng.multinomial(LENGTH, softmax(proportions @ np.log(topics), 1))
    truth = Planted(sparse.csr_array(counts), proportions, topics)
    return Case(of(models.prodlda, guide=models.prodlda_encoder), truth)


def lexical_slda(rng):
    """The response reads the topics, and one word that all of them use alike."""
    truth = planted()
    counts, says_it = truth.counts.toarray(), rng.random(SIZE) < 0.3
    counts[:, word := TOPICS.sum(0).argmin()] = 3 * says_it
    y = truth.proportions @ [-2, 0, 0, 2] + 1.5 * says_it + rng.normal(0, 0.2, SIZE)
    estimator = SLDARegressor(N_TOPICS, model=models.lexical_slda, random_state=0)
    return Case(estimator, truth._replace(counts=sparse.csr_array(counts)), y=y, secret=word)


def vector_lda(rng):
    """Four words say little of a document, and its vector much."""
    proportions = dirichlet(rng, 0.1)
    chosen = rng.multinomial(1, proportions[:, None], (SIZE, 16)).repeat(4, axis=1)
    vectors = rng.normal((chosen * rng.normal(size=(64, N_TOPICS))).sum(-1), 0.5)
    return Case(of(models.vector_lda), drawn(rng, proportions, length=4), vectors=vectors)


STORIES = {
    story.__name__: story
    for story in (
        *(ctm, stm, dmr, dtm, keyatm, labeled_lda, author_topic),
        *(hdp, poisson_factorisation, mixture_of_unigrams, rtm, prodlda, lexical_slda, vector_lda),
    )
}


@cache
def fitted(name):
    case = STORIES[name](np.random.default_rng(0))
    case.estimator.fit(case.corpus, case.y, columns=case.columns)
    return case
