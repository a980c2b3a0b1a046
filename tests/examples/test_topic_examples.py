import numpy as np
import pytest

from cotopic import LDA
from cotopic.datasets import load_cora, load_poliblog
from examples import correlated, covariates, relational, seed_words

pytestmark = pytest.mark.slow


@pytest.mark.exhaustive
def test_each_seeded_topic_takes_up_its_theme(dataset):
    top = seed_words.fit(dataset(load_cora), seed_words.SEEDS).top_words(25, relevance=0.6)
    for words, unseeded in zip(top, ["fitness", "policy", "probabilistic", "inductive"], strict=False):
        assert unseeded in words


def test_covariates_have_effects_where_the_sides_differ_and_noise_has_none(dataset):
    posts = dataset(load_poliblog)
    columns = np.column_stack([posts.labels, np.random.default_rng(0).permutation(posts.labels)])
    model = covariates.fit(posts, columns)
    side, noise = model.posterior_.means["effects"]
    logs = np.log(model.transform(posts, columns={"covariates": 0 * columns}))
    assert np.corrcoef(side, logs[posts.labels > 0].mean(0) - logs[posts.labels < 0].mean(0))[0, 1] > 0.8
    assert np.abs(side).max() > 2 * np.abs(noise).max()


@pytest.mark.exhaustive
def test_the_relational_model_predicts_citations_better_than_lda(dataset):
    ours, two_stage = relational.compare(dataset(load_cora)).values()
    assert ours > two_stage > 0.75


@pytest.mark.exhaustive
def test_correlated_topics_fit_about_as_well_as_lda_and_find_the_correlations(dataset):
    papers = dataset(load_cora)
    held = np.arange(len(papers)) % 10 == 0
    model = LDA(15, model=correlated.correlated_lda, random_state=0).fit(papers[~held])
    plain = LDA(15, random_state=0).fit(papers[~held])
    assert model.perplexity(papers[held]) < 1.1 * plain.perplexity(papers[held])
    logs, pairs = np.log(model.transform(papers[held])), np.triu_indices(15, 1)
    observed = np.corrcoef((logs - logs.mean(axis=1, keepdims=True)).T)
    assert np.corrcoef(observed[pairs], correlated.correlations(model)[pairs])[0, 1] > 0.7
