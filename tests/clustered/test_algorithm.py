import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st
from scipy import sparse

from cotopic.clustered import centrality, choose_representatives, predict_by_cluster


def algorithm_1(documents, proportions, predict):
    """The paper's pseudocode, line by line, on dense rows."""
    everyone = range(len(documents))
    topic_of = [max(range(len(row)), key=row.__getitem__) for row in proportions]

    def topic_doc_score(topic, d):
        if not documents[d].any():
            return 0.0
        centre = sum(documents[other] for other in everyone if topic_of[other] == topic)
        return (centre / centre.sum()) @ (documents[d] / documents[d].sum())

    doc_for_topic = {}
    for topic in set(topic_of):
        members = [d for d in everyone if topic_of[d] == topic]
        doc_for_topic[topic] = max(members, key=lambda d: topic_doc_score(topic_of[d], d))
    for topic in range(proportions.shape[1]):
        if topic not in doc_for_topic:
            doc_for_topic[topic] = max(everyone, key=lambda d: topic_doc_score(topic_of[d], d))
    y = {d: predict(d) for d in doc_for_topic.values()}
    scores = [topic_doc_score(topic_of[d], d) for d in everyone]
    return [y[doc_for_topic[topic_of[d]]] for d in everyone], doc_for_topic, scores


@settings(derandomize=True, deadline=None, database=None)
@given(seed=st.integers(0, 2**31), n_docs=st.integers(1, 25), n_topics=st.integers(1, 12))
def test_it_is_the_papers_algorithm(seed, n_docs, n_topics):
    rng = np.random.default_rng(seed)
    # Real weights on shared words, so that rounding has no exact tie to break; some rows are empty.
    documents = rng.gamma(0.5, size=(n_docs, 9)).astype(np.float32).astype(float)
    documents[:, 3:] *= rng.random((n_docs, 6)) < 0.4
    documents *= rng.random((n_docs, 1)) < 0.85
    proportions, responses = rng.dirichlet(np.ones(n_topics), n_docs), rng.normal(size=n_docs)
    expected, doc_for_topic, scores = algorithm_1(documents, proportions, responses.__getitem__)

    clusters = choose_representatives(documents, proportions)

    np.testing.assert_allclose(clusters.centrality, scores)
    assert dict(enumerate(clusters.representatives)) == doc_for_topic
    assert list(predict_by_cluster(clusters, responses.__getitem__)) == expected


def test_a_topic_that_no_document_chose_backs_off_at_no_cost():
    counts = [[1, 1, 0], [3, 1, 0], [0, 0, 2]]
    clusters = choose_representatives(counts, [[0.6, 0.3, 0.1], [0.5, 0.4, 0.1], [0.1, 0.2, 0.7]])
    np.testing.assert_allclose(clusters.centrality, [1 / 2, 7 / 12, 1])
    assert list(clusters.representatives) == [1, 2, 2]

    asked = []
    answers = predict_by_cluster(clusters, lambda rows: asked.append(list(rows)) or ["yes", "no"])
    assert asked == [[1, 2]]
    assert list(answers) == ["yes", "yes", "no"]


def test_ties_go_to_the_earlier_row():
    assert list(choose_representatives(np.ones((4, 2)), [1, 0, 1, 0]).representatives) == [1, 0]


def test_each_noise_document_speaks_for_itself():
    labels = np.array([0, -1, 0, -1])
    clusters = choose_representatives(np.ones((4, 2)), labels)
    assert list(predict_by_cluster(clusters, lambda rows: rows)) == [0, 1, 0, 3]
    assert list(labels) == [0, -1, 0, -1]


def test_memory_follows_the_non_zeros():
    rng = np.random.default_rng(0)
    counts = sparse.random_array((20_000, 50_000), density=1e-4, format="csr", rng=rng)
    for n_clusters in (2, 5000):
        labels = rng.integers(n_clusters, size=20_000)
        tracemalloc.start()
        centrality(counts, labels)
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        assert peak < 200 * counts.nnz


@pytest.mark.parametrize(
    ("assignments", "message"),
    [([0, 1], "each of 3 documents"), ([0.0, 1.0, 0.5], "cluster numbers"), ([[1], [np.nan], [1]], "row 1")],
)
def test_bad_assignments_are_named(assignments, message):
    with pytest.raises(ValueError, match=message):
        choose_representatives(np.ones((3, 2)), assignments)


def test_a_predictor_must_answer_every_question():
    with pytest.raises(ValueError, match="asked about 2 rows"):
        predict_by_cluster(choose_representatives(np.eye(2), [0, 1]), lambda rows: [1.0])
