"""Which rows are copies, and which are equal only by chance."""

import numpy as np
import pytest
from scipy import sparse

from cotopic.corpus import find_originals
from tests.copies import COUNTS, ROWS, edited


def with_edits(share):
    return sparse.vstack([COUNTS, edited(COUNTS, share)], format="csr")


def test_exact_copies_have_the_first_as_their_original():
    assert np.array_equal(find_originals(COUNTS[ROWS]), ROWS)


def test_near_copies_are_found_and_texts_that_share_half_their_words_are_not():
    assert np.mean(find_originals(with_edits(0.02))[400:] == np.arange(400)) > 0.97
    assert np.array_equal(find_originals(with_edits(0.5)), np.arange(800))


@pytest.mark.parametrize(("size", "kept"), [(19, 1), (20, 2), (1000, 100)])
def test_a_tenth_of_a_large_group_are_originals(size, kept):
    found = find_originals(COUNTS[np.append(np.zeros(size, int), np.arange(1, 400))])
    assert len(set(found[:size])) == kept and np.array_equal(found[found], found)


def test_equal_rows_of_a_few_categories_are_no_copies():
    rng = np.random.default_rng(0)
    usual = rng.integers(3, size=(4, 6))[rng.integers(4, size=3000)]
    values = np.where(rng.random(usual.shape) < 0.2, rng.integers(3, size=usual.shape), usual)
    assert np.array_equal(
        find_originals(sparse.csr_array(np.eye(3)[values].reshape(3000, -1))), np.arange(3000)
    )


def test_a_few_texts_that_are_repeated_often_are_all_kept():
    assert np.array_equal(find_originals(COUNTS[ROWS[:400] % 8]), np.arange(400))
