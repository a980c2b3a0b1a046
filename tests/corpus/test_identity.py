"""A document is the same one whatever else is in its collection."""

import numpy as np
import pytest

from cotopic.corpus import Corpus, View, identities, locate, read_corpus
from cotopic.runtime import Checkpoint, Devices, _checkpoint
from tests.saving.released import mailbox


def rows(old, new):
    return locate(identities(old), identities(new)).tolist()


def texts(texts, ids=None, tags=None):
    views = tags and {"tags": View.from_texts(tags, min_count=2)}
    return Corpus.from_texts(texts, ids=ids and list(ids), views=views, min_count=1)


def test_copies_pair_off_by_their_ids_and_then_in_order():
    old = texts(["tea", "tea", "tea", "jam", "a  cup"], "abcde")
    assert rows(old, texts(["a cup", "tea", "bun", "tea"], "wxdb")) == [1, 3, -1, -1, 0]


def test_a_view_tells_copies_apart_but_an_edit_to_it_makes_no_new_document():
    old = texts(["tea", "tea", "jam"], tags=["north", "south", "east"])
    assert rows(old, texts(["tea", "tea", "jam"], tags=["south", "north", "west"])) == [1, 0, 2]


def test_counts_are_known_by_their_words_in_any_order():
    old = Corpus(np.array([[1, 0], [0, 2], [1, 0]]), ["a", "b"])
    new = Corpus(np.array([[2, 0, 0], [0, 0, 1], [1, 0, 0], [0, 0, 1], [0, 0, 1]]), ["b", "c", "a"])
    assert rows(new, old) == [1, 0, -1, 2, -1]


def test_a_word_that_becomes_frequent_changes_no_earlier_document(tmp_path):
    counts = Corpus(np.array([[3, 1], [2, 0], [1, 4]]))
    assert rows(counts[:2].prune(min_count=2), counts.prune(min_count=2)[::-1]) == [2, 1]

    def read(n):
        (file := tmp_path / f"{n}.mbox").write_text(mailbox(n))
        return read_corpus(file)

    old, new = read(60), read(72)
    assert len(new.views["people"].vocabulary) == len(old.views["people"].vocabulary) + 12
    np.testing.assert_array_equal(identities(old), identities(new)[:60])


def test_a_checkpoint_sees_a_change_anywhere_in_a_large_array(tmp_path, monkeypatch):
    monkeypatch.setattr(_checkpoint, "_EVERY", 0)
    data = np.zeros(70 * 2**20, np.uint8)
    Checkpoint(tmp_path / "fit", Devices(), data).keep([np.ones(2)])
    assert len(Checkpoint(tmp_path / "fit", Devices(), data).leaves) == 1
    data[2**20 + 1] = 1
    with pytest.raises(ValueError, match="other data"):
        Checkpoint(tmp_path / "fit", Devices(), data)
