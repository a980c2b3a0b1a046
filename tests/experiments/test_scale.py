import numpy as np
import pandas as pd
import pytest

from cotopic.datasets import load_classic3
from experiments import scale


def test_synthetic_documents_have_their_length_and_their_topics_words():
    topic_words = scale.planted_topics(5, 50)
    counts = scale.synthetic(4000, topic_words, seed=0)
    assert np.all(counts.sum(axis=1) == scale.LENGTH)
    np.testing.assert_allclose(
        counts.sum(axis=0) / counts.sum(), topic_words.mean(axis=0), rtol=0.15, atol=1e-4
    )


@pytest.mark.exhaustive
def test_the_quick_run(dataset, tmp_path):
    dataset(load_classic3)
    scale.main(["--quick", "--out", str(tmp_path)])
    assert pd.read_csv(tmp_path / "topics.csv").matched.tolist() == [10]
