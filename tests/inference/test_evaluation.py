import numpy as np
import pytest
from scipy import sparse

from cotopic.analysis import coherence, completion_perplexity
from cotopic.corpus import halves
from tests.planted import planted


def test_the_true_model_has_the_perplexity_of_its_entropy():
    truth = planted(2000)
    mixtures = truth.proportions @ truth.topic_words
    found = completion_perplexity(
        np.random.default_rng(0), truth.counts, truth.topic_words, lambda seen, rows: truth.proportions
    )
    assert found == pytest.approx(np.exp(-(mixtures * np.log(mixtures)).sum(1).mean()), rel=0.01)


def test_halves_add_up_and_are_even_for_counts_and_for_weights():
    for counts in (planted().counts.astype(np.float32), planted().counts.astype(np.float32) * 0.25):
        seen, unseen = halves(np.random.default_rng(0), counts)
        assert np.array_equal((seen + unseen).toarray(), counts.toarray())
        assert seen.sum() == pytest.approx(unseen.sum(), rel=0.03)


def test_npmi_by_hand():
    counts = sparse.csr_array([[1, 2, 0, 1, 1], [3, 1, 0, 0, 1], [0, 0, 1, 1, 1], [0, 0, 1, 0, 0]])
    scores = coherence(counts, np.array([[0, 1], [0, 2], [0, 3], [0, 4]]))
    assert scores == pytest.approx([1, -1, 0, np.log(0.5 / (0.5 * 0.75)) / np.log(2)])
