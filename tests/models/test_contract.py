"""What every program promises, and then what each is for, on corpora whose truth is known."""

import numpy as np
import pytest
from sklearn.metrics import r2_score

import cotopic
from cotopic import report
from tests.models.cases import STORIES, TELLING, VOCABULARY, fitted
from tests.planted import N_TOPICS, cosines

ALWAYS = ("lexical_slda",)  # Each program takes seconds to compile.
exhaustive = pytest.mark.exhaustive


@pytest.fixture(params=[pytest.param(name, marks=[] if name in ALWAYS else exhaustive) for name in STORIES])
def case(request):
    return fitted(request.param)


def found(name):
    """The case, its posterior means, and the place of each planted topic."""
    case = fitted(name)
    return case, case.estimator.posterior_.means, case.truth.order(case.estimator.components_)


def test_the_planted_topics_and_proportions_come_back(case):
    model, truth = case.estimator, case.truth
    assert model.converged_ and truth.worst_cosine(model.components_) > 0.93
    order, proportions = truth.order(model.components_), model.transform(case.corpus, columns=case.columns)
    np.testing.assert_allclose(proportions.sum(1), 1, atol=1e-4)
    np.testing.assert_allclose(model.components_.sum(1), 1, atol=1e-4)
    assert np.abs(proportions[:, order] - truth.proportions).mean() < 0.06
    for words, telling in zip(model.top_words(10, relevance=0.6)[order], TELLING, strict=True):
        assert VOCABULARY[telling[0]] in words


def test_a_file_needs_no_program_and_new_documents_need_no_columns(case, tmp_path):
    cotopic.save(case.estimator, tmp_path / "model")
    loaded, counts = cotopic.load(tmp_path / "model"), case.truth.counts
    proportions = loaded.transform(counts)
    assert np.array_equal(proportions, case.estimator.transform(counts))
    order = case.truth.order(loaded.components_)
    assert np.corrcoef(proportions[:, order].ravel(), case.truth.proportions.ravel())[0, 1] > 0.85


def test_the_report_shows_the_topics(case):
    model, corpus = case.estimator, case.corpus
    topics = report.Grouping.of_topics(corpus, model, model.transform(case.truth.counts))
    page = report.Report("Topics", report.convergence(model), [topics]).html(corpus)
    page = page if isinstance(page, bytes | str) else b"".join(page)
    assert all(VOCABULARY[word] in str(page) for word in TELLING[:, 0])


@exhaustive
@pytest.mark.filterwarnings("error:This perplexity is only")
def test_held_out_words_are_predicted_about_as_well_as_by_the_truth(case):
    counts, truth = case.truth.counts, case.truth
    best = np.exp(-(counts * np.log(truth.proportions @ truth.topic_words + 1e-4)).sum() / counts.sum())
    assert case.estimator.perplexity(counts, columns=case.columns) < 1.5 * best


@exhaustive
def test_ctm_finds_the_correlations():
    case, means, order = found("ctm")
    expected = np.corrcoef((case.secret - case.secret.mean(1, keepdims=True)).T)
    covariance = means["covariance"][np.ix_(order, order)]
    deviations = np.sqrt(covariance.diagonal())
    np.testing.assert_allclose(covariance / np.outer(deviations, deviations), expected, atol=0.15)


@exhaustive
def test_stm_finds_each_partys_wording_and_effects_find_their_shares():
    case, _, order = found("stm")
    model, party = case.estimator, case.columns["party"]
    assert model.groups_ == ["Labour", "Tory"]
    assert case.secret in model.top_words(10, group="Tory")[order[0]]
    assert case.secret not in model.top_words(10, group="Labour")[order[0]]

    with pytest.warns(UserWarning, match="leave out 20 row"):
        table = (
            cotopic.effects(model, case.corpus, "party", columns=case.columns).set_index("topic").loc[order]
        )
    shares = case.truth.proportions
    assert table.effect.values == pytest.approx(
        shares[party == "Tory"].mean(0) - shares[party == "Labour"].mean(0), abs=0.03
    )


@exhaustive
def test_stm_expects_a_document_with_no_words_to_follow_its_covariates():
    case, _, order = found("stm")
    columns = {"party": ["Labour", "Tory", "Labour", None] * 150, "year": [1950, 1950, 2019, None] * 150}
    counts = case.truth.counts.toarray()
    counts[:4] = 0
    early, tory, late, unknown = case.estimator.transform(counts, columns=columns)[:4, order]
    assert tory[0] > 1.8 * early[0] and late[1] > 3 * early[1] and early[1] < unknown[1] < late[1]


@pytest.mark.parametrize(
    ("settings", "columns", "message"),
    [
        ({"prevalence": "party"}, None, "needs columns="),
        ({"prevalence": "prty"}, {"party": ["a", "b"] * 300}, "prty"),
        ({"content": "party"}, {"party": ["a"] * 600}, "party"),
        ({"content": "party"}, {"party": ["a", "b"] * 3}, "rows"),
        ({"prevalence": "__import__('os').getcwd()"}, {"party": ["a", "b"] * 300}, "formula"),
    ],
)
def test_stm_names_a_bad_column(settings, columns, message):
    with pytest.raises(ValueError, match=message):
        cotopic.STM(N_TOPICS, **settings).fit(STORIES["hdp"](None).corpus, columns=columns)


@exhaustive
def test_dmr_finds_the_effects():
    case, means, order = found("dmr")
    np.testing.assert_allclose(means["effects"][:, order], case.secret, atol=0.3)


@exhaustive
def test_dtm_follows_the_drift():
    case, means, order = found("dtm")
    ours = means["period_topic_words"][:, order]
    assert cosines(ours[-1] - ours[0], case.secret[-1] - case.secret[0]).diagonal().min() > 0.9


@exhaustive
def test_keywords_say_which_topic_goes_where():
    _, _, order = found("keyatm")
    assert (order[2], order[0]) == (0, 1)


@exhaustive
def test_each_label_has_its_topic_and_no_other_documents_use_it():
    case, _, order = found("labeled_lda")
    assert order.tolist() == [0, 1, 2, 3]
    assert (
        case.estimator.transform(case.corpus, columns=case.columns)[case.columns["labels"] == 0].max() < 1e-4
    )


@exhaustive
def test_author_topic_finds_each_authors_interests():
    case, means, order = found("author_topic")
    assert np.abs(means["author_topics"][:, order] - case.secret).mean() < 0.06


@exhaustive
def test_hdp_leaves_the_spare_topics_unused():
    case, means, order = found("hdp")
    assert set(case.estimator.unused_topics(case.corpus)) == set(range(10)) - set(order)
    assert case.estimator.transform(case.corpus)[:, order].sum(axis=1).mean() > 0.95
    assert means["topic_weights"][order].min() > 3 * np.delete(means["topic_weights"], order).max()


@exhaustive
def test_the_mixture_finds_its_weights():
    case, means, order = found("mixture_of_unigrams")
    assert means["topic_weights"][order] == pytest.approx(case.secret, abs=0.04)


@exhaustive
def test_rtm_predicts_links_from_the_words():
    case, _, _ = found("rtm")
    pairs = {"counts": case.truth.counts, "partners": case.columns["partners"]}
    assert np.abs(case.estimator.posterior_.infer(pairs)["link"] - case.secret).mean() < 0.08


def test_the_lexical_term_finds_the_word_that_no_topic_holds():
    case, means, order = found("lexical_slda")
    assert means["response/word_weights"].argmax() == case.secret
    assert r2_score(case.y, case.estimator.predict(case.truth.counts)) > 0.9
    assert np.argsort(case.estimator.coef_[order])[[0, -1]].tolist() == [0, 3]


def test_contributions_add_up_to_the_prediction():
    case = fitted("lexical_slda")
    baseline, topics, words = case.estimator.contributions(case.truth.counts)
    predicted = case.estimator.predict(case.truth.counts)
    np.testing.assert_allclose(baseline + topics.sum(1) + words.sum(1), predicted, atol=1e-4)
    assert abs(topics.sum(1).mean()) < 0.05


@exhaustive
def test_vectors_tell_what_a_few_words_cannot():
    case, _, order = found("vector_lda")
    with_vectors, without = (
        np.abs(case.estimator.transform(X)[:, order] - case.truth.proportions).mean()
        for X in (case.corpus, case.truth.counts)
    )
    assert with_vectors < 0.7 * without
