import pickle

import jax
import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError

from cotopic._inputs import as_key, fit_input, new_input
from cotopic.corpus import Corpus
from cotopic.corpus._given import unlabelled
from cotopic.runtime import check_count

TEXTS = ["tea cake"] * 4


class Model(BaseEstimator):
    def fit(self, X):
        fit_input(self, X)
        return self


@pytest.mark.parametrize(
    "X",
    [
        ["Tea, tea!", "unseen"],
        pd.Series(["Tea, tea!", "unseen"]),
        np.array(["Tea, tea!", "unseen"]),
        Corpus.from_texts(["Tea, tea!", "unseen"]),
        Corpus([[2, 0], [0, 1]], ["tea", "unseen"]),
        [[0, 2], [0, 0]],
        [["Tea", "tea"], []],
        (text for text in ["Tea, tea!", "unseen"]),
        {"b": "Tea, tea!", "a": "unseen"},
        pd.DataFrame({"body": ["Tea, tea!", "unseen"]}, index=[7, 7]),
        pd.DataFrame({"unseen": [0, 1], "tea": [2, 0]}),
        pd.Series([np.array(["tea", "tea"]), np.array(["unseen"])], index=[1, 0]),
    ],
    ids=lambda X: type(X).__name__,
)
def test_new_documents_land_in_the_fitted_columns(X):
    model = Model().fit(TEXTS)
    assert (list(model.vocabulary_), model.n_features_in_) == (["cake", "tea"], 2)
    assert new_input(model, X).counts.toarray().tolist() == [[0, 2], [0, 0]]


def test_a_frame_of_counts_names_the_words():
    frame = pd.DataFrame({"tea": [2, 0], "cake": [1, 1]})
    model = Model().fit(frame)
    assert list(model.vocabulary_) == list(model.feature_names_in_) == ["tea", "cake"]
    assert new_input(model, frame[["cake", "tea"]]).counts.toarray().tolist() == [[2, 1], [0, 1]]
    assert Model().fit(pd.DataFrame(np.eye(2))).vocabulary_ is None


def test_tokens_are_counted_as_they_are_and_a_dicts_keys_are_ids():
    model = Model().fit(iter([[], *[["the", "credit card", "c++"]] * 4]))
    assert list(model.vocabulary_) == ["c++", "credit card", "the"]
    assert new_input(model, [["credit card"]]).counts.toarray().tolist() == [[0, 1, 0]]
    assert new_input(model, ["the c++ book"]).counts.toarray().tolist() == [[1, 0, 1]]
    assert list(Corpus.from_texts({"b": "tea", "a": "cake"}).ids) == ["b", "a"]


def test_the_model_keeps_no_document():
    assert b"tea cake" not in pickle.dumps(Model().fit(TEXTS))


def test_a_refit_on_a_matrix_forgets_the_vocabulary():
    model = Model().fit(TEXTS).fit(np.eye(3))
    assert model.vocabulary_ is None
    assert new_input(model, Corpus(np.eye(3), list("abc"))).shape == (3, 3)
    with pytest.raises(ValueError, match="no tokeniser"):
        new_input(model, ["tea"])


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (np.eye(3), "X has 3 features"),
        ([[1, -3]], "X holds -3 at row 0, column 1"),
        ([[np.nan, 1]], "X holds NaN at row 0, column 0"),
        (Corpus([[1, 1]], ["iron", "zinc"]), "no word in common"),
        (Corpus.from_texts([]), "no documents"),
        ("tea", "wrap it in a list"),
        (["tea", None], "row 1 is None"),
        (pd.DataFrame({"text": ["tea"], "n": [1]}), "several columns.*read_corpus"),
        ({"text": ["tea", "cake"]}, "several columns.*read_corpus"),
        ([[(0, 1), (1, 2)], [(1, 1)]], "corpus2csc"),
        ([("The tea was cold when it came", "food")], "lists of tokens, but row 0"),
    ],
    ids=range(11),
)
def test_bad_new_input_is_named(X, message):
    with pytest.raises((ValueError, TypeError), match=message):
        new_input(Model().fit(TEXTS), X)


def test_a_corpus_with_no_word_left_points_to_the_cut():
    with pytest.raises(ValueError, match="min_count=1"):
        Model().fit(["too", "few words"])


def test_an_unfitted_model_says_so():
    with pytest.raises(NotFittedError):
        new_input(Model(), np.eye(2))


def test_keys_follow_the_random_state():
    def bits(random_state):
        return jax.random.key_data(as_key(random_state)).tolist()

    shared = np.random.RandomState(0)
    assert bits(0) == bits(0) == bits(shared) != bits(shared)
    assert bits(0) != bits(1)


@pytest.mark.parametrize(
    ("check", "value"),
    [(check_count, v) for v in (0, 2.0, True, "3", None)],
)
def test_bad_arguments_are_named(check, value):
    with pytest.raises(ValueError, match=f"size must be .*, got {value!r}"):
        check(value, "size")


@pytest.mark.parametrize(
    "y",
    [
        [-1, None, 0],
        [-1.0, np.nan, 0.0],
        ["nan", np.nan, ""],
        pd.Series(["NA", None, "b"], dtype="string"),
        pd.Series([-1, None, 0], dtype="Int64"),
        pd.Series(["a", None, "b"], dtype="category"),
    ],
)
def test_only_none_and_nan_are_unlabelled(y):
    assert unlabelled(y).tolist() == [False, True, False]
