import jax
import numpy as np
import pytest
from scipy import sparse

from cotopic.models._batches import RUN, Batches, as_columns


def dense(runs):
    table = np.zeros(runs.shape)
    np.add.at(table, (runs.documents[:, None], runs.words), runs.values)
    return table


def unstacked(chunks):
    return [jax.tree.map(lambda a, i=i: a[i], chunk) for chunk in chunks for i in range(len(chunk.share))]


@pytest.mark.parametrize("seed", range(4))
def test_an_epoch_holds_each_document_once_in_batches_of_one_shape(seed):
    rng = np.random.default_rng(seed)
    counts = rng.poisson(rng.choice([0, 0.01, 0.3, 5], (900, 1)), (900, 200))
    other = sparse.csr_array(rng.poisson(0.2, (900, 50)))
    other.resize(900, 50 + 5000 * seed)  # A wider batch has more blocks.
    order = rng.permutation(900)
    batches = unstacked(Batches({"counts": counts, "other": other, "row": np.arange(900)}).chunks(order))

    assert len({str(jax.tree.map(np.shape, batch)) for batch in batches}) == 1
    assert np.array_equal(np.concatenate([b["row"][b.present] for b in batches]), order)
    assert np.array_equal(np.vstack([dense(b.counts)[b.present] for b in batches]), counts[order])
    assert np.array_equal(np.vstack([dense(b["other"])[b.present] for b in batches]), other.toarray()[order])
    assert not any(dense(b.counts)[~b.present].any() for b in batches)
    assert sum(b.share for b in batches) == pytest.approx(1)


def test_one_long_document_does_not_pad_the_short_ones():
    n_words = 30_000
    counts = sparse.vstack([sparse.csr_array(np.full((1, n_words), 4)), sparse.eye_array(5000, n_words)])
    used = [b for b in unstacked(Batches(counts).chunks(np.arange(5001))) if b.share > 0]
    assert sum(b.counts.values.size for b in used) < 2 * (counts.nnz + RUN * 5001)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ({"y": [1, 2]}, "needs 'counts'"),
        ({"counts": np.ones((2, 3)), "y": [1]}, "one row for each document"),
        ({"counts": np.ones((2, 3)), "y": ["a", "b"]}, "'y' needs numbers"),
        (np.ones((0, 3)), "no documents"),
    ],
)
def test_bad_data_is_named(data, message):
    with pytest.raises(ValueError, match=message):
        as_columns(data)
