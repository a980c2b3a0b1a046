import pickle
import subprocess
import sys
import warnings

import numpy as np
import pytest
from scipy import sparse
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, ShuffleSplit
from sklearn.pipeline import make_pipeline

from cotopic import LDA, Corpus, models, selection
from tests.planted import N_TOPICS, N_WORDS, planted

TRUTH, HELD = planted(), planted(seed=1)
WORDS = np.array([f"w{column}" for column in range(N_WORDS)])


@pytest.fixture(scope="module")
def lda():
    return LDA(N_TOPICS, random_state=0).fit(Corpus(TRUTH.counts, WORDS))


def test_top_words_and_documents_are_those_of_the_planted_topics(lda):
    order = TRUTH.order(lda.components_)
    for found, topic in zip(lda.top_words(5)[order], TRUTH.topic_words, strict=True):
        assert len(set(found) & set(WORDS[np.argsort(-topic)[:5]])) >= 4
    top = lda.top_documents(HELD.counts, 5)[order]
    assert np.take_along_axis(HELD.proportions.T, top, axis=1).min() > 0.85
    assert lda.topic_shares(HELD.counts)[order] == pytest.approx(HELD.proportions.mean(0), abs=0.02)


def test_the_plots_show_the_shares_and_the_effects_under_the_topics_words(lda):
    [axes] = lda.plot(HELD.counts).axes
    assert [bar.get_width() for bar in axes.patches] == pytest.approx(
        -np.sort(-lda.topic_shares(HELD.counts))
    )
    topic, columns = TRUTH.order(lda.components_)[0], {"x": HELD.proportions[:, 0]}
    [axes] = lda.plot_effects(HELD.counts, "x", columns=columns).axes
    assert (
        axes.get_yticklabels()[0].get_text().startswith(f"{topic}: {lda.top_words(relevance=0.6)[topic, 0]}")
    )
    assert np.array_equal(lda.plot_trace().axes[0].lines[0].get_ydata(), lda.history_)


def test_relevance_is_sievert_and_shirleys(lda):
    seen = lda.word_counts_ > 0
    logs = np.log(lda.components_[:, seen].astype(float))
    relevance = 0.6 * logs + 0.4 * (logs - np.log(lda.word_counts_[seen] / lda.word_counts_.sum()))
    assert np.array_equal(lda.top_words(5, relevance=0.6), WORDS[seen][np.argsort(-relevance)[:, :5]])


def test_pyldavis_draws_the_topics_with_their_sizes_and_words(lda):
    drawn = pytest.importorskip("pyLDAvis").prepare(
        **lda.ldavis_data(HELD.counts), sort_topics=False, n_jobs=1
    )
    assert drawn.topic_coordinates.Freq.to_numpy() / 100 == pytest.approx(
        lda.topic_shares(HELD.counts), abs=1e-5
    )
    assert drawn.sorted_terms(topic=1).Term.tolist()[:5] == lda.top_words(5)[0].tolist()


def test_the_arrays_for_pyldavis_agree_in_shape_and_their_rows_sum_to_one(lda):
    data = lda.ldavis_data(HELD.counts)
    assert (
        data["topic_term_dists"].shape
        == (N_TOPICS, len(data["vocab"]))
        == (N_TOPICS, len(data["term_frequency"]))
    )
    assert data["doc_topic_dists"].shape == (len(data["doc_lengths"]), N_TOPICS)
    assert data["topic_term_dists"].sum(1) == pytest.approx(1, abs=1e-9)
    assert data["doc_topic_dists"].sum(1) == pytest.approx(1, abs=1e-9)


def test_perplexity_is_near_the_truths_and_the_same_for_a_set_stacked_twice(lda):
    mixtures = HELD.proportions @ HELD.topic_words
    best = np.exp(-(mixtures * np.log(mixtures)).sum(1).mean())
    assert best < lda.perplexity(HELD.counts) < 1.08 * best
    assert lda.perplexity(sparse.vstack([HELD.counts] * 2)) == pytest.approx(
        lda.perplexity(HELD.counts), rel=0.02
    )


def test_documents_of_one_word_of_none_and_of_unseen_words_keep_their_rows(lda):
    common = lda.top_words(1, relevance=0.6)[2, 0]
    proportions = lda.transform(Corpus([[1, 0], [0, 0], [0, 7]], [common, "unseen"]))
    assert proportions.sum(1) == pytest.approx(1, abs=1e-6)
    assert proportions[0].argmax() == 2
    assert proportions[1:] == pytest.approx(
        np.tile(lda.doc_topic_prior_ / lda.doc_topic_prior_.sum(), (2, 1))
    )


@pytest.mark.exhaustive
def test_a_seed_gives_the_same_result_in_another_process_and_another_seed_does_not(lda):
    script = (
        "import sys, cotopic; from tests.planted import planted\n"
        "sys.stdout.buffer.write(cotopic.LDA(4, random_state=0).fit(planted().counts).components_.tobytes())"
    )
    assert subprocess.check_output([sys.executable, "-c", script]) == lda.components_.tobytes()
    assert not np.array_equal(LDA(N_TOPICS, random_state=1).fit(TRUTH.counts).components_, lda.components_)


def test_a_matrix_that_is_not_canonical_gives_the_same_fit_and_is_left_alone(lda):
    cells = TRUTH.counts.tocoo()
    order = np.argsort(np.tile(cells.row, 3), kind="stable")
    data = np.concatenate([cells.data - 1, np.ones(cells.nnz), np.zeros(cells.nnz)])[order]
    messy = sparse.csr_array(
        (data, np.tile(cells.col, 3)[order].astype(np.int64), 3 * TRUTH.counts.indptr.astype(np.int64)),
        shape=cells.shape,
    )
    before = pickle.dumps((messy.data, messy.indices))
    assert np.array_equal(LDA(N_TOPICS, random_state=0).fit(messy).components_, lda.components_)
    assert pickle.dumps((messy.data, messy.indices)) == before


@pytest.mark.parametrize("guide", ["collapsed", "mean-field"])
@pytest.mark.exhaustive
def test_tiny_priors_and_300_topics_stay_finite(guide):
    model = LDA(300, doc_topic_prior=1e-3, topic_word_prior=1e-3, guide=guide, max_epochs=6, tol=None)
    proportions = model.set_params(random_state=0).fit_transform(TRUTH.counts)
    assert model.components_.sum(1) == pytest.approx(1, abs=1e-4)
    assert proportions.sum(1) == pytest.approx(1, abs=1e-4)


@pytest.mark.exhaustive
def test_topics_that_the_data_does_not_need_are_reported(lda):
    model = LDA(40, random_state=0).fit(TRUTH.counts)
    unused = model.unused_topics(TRUTH.counts)
    assert len(unused) >= 20
    assert not set(unused) & set(np.argsort(-model.topic_shares(TRUTH.counts))[:N_TOPICS])
    assert not set(unused) & set(model.transform(TRUTH.counts).argmax(axis=1))
    assert len(lda.unused_topics(TRUTH.counts)) == 0


def test_partial_fit_takes_text_in_the_words_of_its_first_call():
    def texts(seed):
        return [" ".join(np.repeat(WORDS, row)) for row in planted(300, seed=seed).counts.toarray()]

    model = LDA(N_TOPICS, random_state=0).partial_fit(texts(2))
    first = model.perplexity(texts(1))
    for seed in range(3, 8):
        model.partial_fit(texts(seed))
    assert model.perplexity(texts(1)) < first
    assert model.posterior_.n_documents == 1800


@pytest.mark.exhaustive
def test_a_sweep_and_a_grid_search_prefer_the_planted_number_of_topics():
    rows = selection.sweep(LDA(random_state=0), TRUTH.counts, n_components=[2, N_TOPICS])
    assert rows[1]["perplexity"] < 0.9 * rows[0]["perplexity"]
    assert [len(row["model"].components_) for row in rows] == [2, N_TOPICS]
    pipeline = make_pipeline(LDA(random_state=0), Ridge())
    search = GridSearchCV(pipeline, {"lda__n_components": [2, N_TOPICS]}, cv=ShuffleSplit(1, random_state=0))
    search.fit(TRUTH.counts, TRUTH.proportions)
    assert search.best_params_ == {"lda__n_components": N_TOPICS}


@pytest.mark.exhaustive
def test_restarts_agree_on_real_topics_and_not_on_those_of_shuffled_words(lda):
    result = selection.restarts(LDA(N_TOPICS, random_state=0), TRUTH.counts, n=3)
    assert result.agreement.min() > 0.99 and result.stability.min() > 0.99
    assert len({model.random_state for model in result.models}) == 3
    assert result.models[0].history_[-1] == max(model.history_[-1] for model in result.models)
    other = LDA(N_TOPICS, random_state=0).fit(TRUTH.counts[:, ::-1])
    assert selection.agreement(result.models[0], other).max() < 0.6
    with pytest.raises(ValueError, match="different words"):
        selection.agreement(lda, other)


@pytest.mark.exhaustive
def test_a_corpus_of_empty_documents_fits():
    with warnings.catch_warnings(action="error"):
        assert LDA(N_TOPICS).fit_transform(np.zeros((5, N_WORDS))) == pytest.approx(1 / N_TOPICS, abs=0.1)


@pytest.mark.parametrize("method", ["transform", "perplexity", "coherence", "top_documents", "topic_shares"])
def test_an_unfitted_model_says_so(method):
    with pytest.raises(NotFittedError):
        getattr(LDA(), method)(TRUTH.counts)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"n_components": 0}, "n_components"),
        ({"n_components": 10**9}, "the limit is"),
        ({"doc_topic_prior": -1}, "doc_topic_prior must be positive"),
        ({"doc_topic_prior": [1, 2]}, "doc_topic_prior must be a number or"),
        ({"topic_word_prior": "auto"}, "topic_word_prior must be positive"),
        ({"model": "lda"}, "model must be a NumPyro program"),
        ({"model": lambda batch: models.lda(batch, 2)}, "n_topics"),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises((ValueError, TypeError), match=message):
        LDA(**settings).fit(TRUTH.counts)
