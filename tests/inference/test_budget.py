"""How many documents and sweeps the sampler gets."""

from functools import partial

import numpy as np
import pytest
from scipy import sparse

from cotopic import models
from cotopic.inference._budget import sampled_rows
from cotopic.inference._kernels import choose_kernels
from cotopic.inference._survey import survey
from cotopic.models import Batches


def sampled_tokens(n_documents, n_words):
    """Return how many tokens the sampler takes, of documents with 200 each and a model with ten topics."""
    rows = np.arange(n_documents)
    counts = sparse.csr_array((np.full(n_documents, 200), (rows, rows % n_words)), (n_documents, n_words))
    batches = Batches(counts)
    program = survey(partial(models.lda, n_topics=10), batches.first())
    chosen = sampled_rows(
        np.random.default_rng(0), program, choose_kernels(program, batches.first()), batches
    )
    return 200 * (n_documents if chosen is None else len(set(chosen)))


def test_a_larger_table_of_topics_gets_more_tokens_up_to_the_limit_of_memory():
    small, middling, large = (sampled_tokens(60_000, n_words) for n_words in (100, 10_000, 500_000))
    assert small == pytest.approx(0.7e6, rel=0.05) and large == pytest.approx(8.4e6, rel=0.01)
    assert 2 * small < middling < large / 2


def test_a_small_corpus_is_taken_whole():
    assert sampled_tokens(3000, 100) == 600_000
