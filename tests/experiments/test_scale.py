import numpy as np
import pandas as pd
import pytest

from cotopic.datasets import load_classic3
from experiments import _planted, scale


def test_synthetic_documents_have_their_length_and_their_topics_words():
    topic_words = _planted.planted_topics(5, 50)
    counts = _planted.synthetic(4000, topic_words, seed=0)
    assert np.all(counts.sum(axis=1) == _planted.LENGTH)
    np.testing.assert_allclose(
        counts.sum(axis=0) / counts.sum(), topic_words.mean(axis=0), rtol=0.15, atol=1e-4
    )


@pytest.mark.exhaustive
def test_the_quick_run(dataset, tmp_path):
    dataset(load_classic3)
    scale.main(["--quick", "--out", str(tmp_path)])
    assert pd.read_csv(tmp_path / "topics.csv").matched.tolist() == [10]
    assert pd.read_csv(tmp_path / "stm.csv").matched.tolist() == [10]
