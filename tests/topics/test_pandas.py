"""Frames, indexes and generators go in, and scikit-learn's `set_output` changes only `transform`."""

import numpy as np
import pandas as pd
import pytest
import sklearn

from cotopic import LDA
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
