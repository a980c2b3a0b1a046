"""Frames, indexes and generators go in, and scikit-learn's `set_output` changes only `transform`."""

import numpy as np
import pandas as pd
import pytest
import sklearn

from cotopic import LDA
from cotopic.labelling._answers import Answers
from tests.planted import N_TOPICS, N_WORDS, planted

COUNTS, WORDS = planted().counts, [f"w{column}" for column in range(N_WORDS)]


def test_a_frame_of_counts_with_set_output():
    frame = pd.DataFrame(COUNTS.toarray(), columns=WORDS).rename(index="d{}".format)
    lda = LDA(N_TOPICS, random_state=0).fit(frame)
    assert set(lda.top_words(3).ravel()) <= set(WORDS)
    methods = lda.top_documents, lda.topic_shares, lda.unused_topics
    plain, proportions = [method(frame) for method in methods], lda.transform(frame)
    with sklearn.config_context(transform_output="pandas"):
        table = lda.transform(frame[WORDS[::-1]])
        assert table.index.equals(frame.index) and np.array_equal(table, proportions)
        for method, expected in zip(methods, plain, strict=True):
            assert type(found := method(frame)) is np.ndarray and np.array_equal(found, expected)
        assert type(lda.ldavis_data(frame)["doc_topic_dists"]) is np.ndarray


@pytest.mark.exhaustive
def test_a_generator_serves_a_method_that_reads_twice():
    texts = [" ".join(np.repeat(WORDS, row.astype(int))) for row in COUNTS.toarray()]
    lda = LDA(N_TOPICS, random_state=0)
    assert np.array_equal(lda.fit_transform(iter(texts)), lda.transform(texts))
    assert np.array_equal(lda.topic_shares(iter(texts)), lda.topic_shares(texts))


def test_a_series_of_answers_goes_by_its_index_only_if_that_names_the_rows_asked():
    (answers := Answers(100, numeric=False)).pose(np.array([30, 10, 20]))
    for index in (None, [30, 10, 20], [31, 10, 20], [5, 6, 7], list("xyz")):
        assert answers.by_row(pd.Series(list("cab"), index)) == {30: "c", 10: "a", 20: "b"}
    assert answers.by_row(pd.Series(list("abc"), [10, 20, 30])) == {30: "c", 10: "a", 20: "b"}
    assert answers.by_row(pd.Series(["b"], [20])) == {20: "b"}
    with pytest.raises(ValueError, match="only partly"):
        answers.by_row(pd.Series(list("acd"), [10, 30, 40]))
