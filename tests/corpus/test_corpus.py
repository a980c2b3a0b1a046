import pickle
import subprocess
import sys
import unicodedata
from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st
from sklearn.model_selection import train_test_split

from cotopic.corpus import Corpus, Tokeniser, View

TEXTS = ["Tea, tea and the coffee", "", "coffee cake", "Cake; cake! Scone"]


def bags(table):
    rows = table.counts.toarray()
    return [{item: n for item, n in zip(table.vocabulary, row, strict=True) if n} for row in rows]


@pytest.fixture
def corpus():
    shops = View(np.eye(4)[:, :3], ["north", "south", "east"])
    return Corpus.from_texts(
        TEXTS, ids=list("abcd"), labels=[1, -1, 1, -1], views={"shop": shops}, min_count=2
    )


def test_rare_words_and_stop_words_go_and_every_row_stays(corpus):
    assert list(corpus.vocabulary) == ["cake", "coffee", "tea"]
    assert bags(corpus) == [{"coffee": 1, "tea": 2}, {}, {"cake": 1, "coffee": 1}, {"cake": 2}]


def test_what_a_token_is():
    text = f"Café CAFE\u0301 чай x 42 3d r2d2 _hidden {'a' * 40} {'b' * 41}"
    assert list(Tokeniser()(text)) == ["café", "café", "чай", "r2d2", "a" * 40]
    assert list(Tokeniser()("\x1b[1;31mwarning\x1b[0m")) == ["warning"]
    assert list(Tokeniser(stop_words=["Tea"])("the tea")) == ["the"]


@pytest.mark.parametrize(
    "words",
    ["हिन्दी भाषा", "தமிழ் மொழி", "বাংলা ভাষা", "שָׁלוֹם עוֹלָם", "مَرْحَبًا عالم", "می\u200cخواهم کتاب", "한국어 문장"],  # noqa: RUF001
)
def test_any_script_with_spaces_keeps_its_words_whole(words):
    assert list(Tokeniser()(f"({words})! ❤\ufe0f")) == unicodedata.normalize("NFC", words).split()


def test_a_capital_dotted_i_is_the_same_word():
    assert list(Tokeniser()("İzmir izmir")) == ["izmir", "izmir"]


@settings(derandomize=True, deadline=None, database=None)
@given(st.text("aZéЖ9_ -.", max_size=50))
def test_the_quick_path_for_text_without_marks_finds_the_same_words(text):
    assert list(Tokeniser()(text)) == list(Tokeniser()(f"{text} \u200d"))


def test_pruning_drops_words_and_keeps_rows():
    corpus = Corpus.from_texts(["tea tea tea jam", "tea cake cake", "tea fig", ""], min_count=1)
    assert list(corpus.prune(min_count=2).vocabulary) == ["cake", "tea"]
    assert list(corpus.prune(max_share=0.5).vocabulary) == ["cake", "fig", "jam"]
    assert bags(corpus.prune(max_share=0.5, max_words=1)) == [{}, {"cake": 2}, {}, {}]
    with pytest.raises(ValueError, match="max_share must be"):
        corpus.prune(max_share=50)


@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(st.text("abé ", max_size=12), max_size=6))
def test_counts_are_those_of_the_tokeniser(texts):
    corpus = Corpus.from_texts(texts, tokeniser=str.split, min_count=1)
    assert bags(corpus) == [Counter(text.split()) for text in texts]


@pytest.mark.parametrize(
    "rows", [[0, 2], slice(None, None, 2), np.array([True, False, True, False]), [-4, -2]]
)
def test_selecting_rows_keeps_everything_in_step(corpus, rows):
    part = corpus[rows]
    assert (list(part.ids), list(part.labels), list(part.texts)) == (["a", "c"], [1, 1], TEXTS[::2])
    assert bags(part) == bags(corpus)[::2]
    assert bags(part.views["shop"]) == [{"north": 1}, {"east": 1}]


def test_scikit_learn_can_split_it(corpus):
    train, test, y_train, _ = train_test_split(corpus, corpus.labels, test_size=1, random_state=0)
    assert sorted([*train.ids, *test.ids]) == list("abcd")
    assert list(train.labels) == list(y_train)


def test_like_recovers_words_that_a_small_corpus_cut(corpus):
    new = Corpus.from_texts(["tea with milk"], views={"shop": View([[2, 5]], ["west", "south"])})
    assert new.shape == (1, 0)
    mapped = new.like(corpus)
    assert list(mapped.vocabulary) == list(corpus.vocabulary)
    assert bags(mapped) == [{"tea": 1}]
    assert bags(mapped.views["shop"]) == [{"south": 5}]


def test_like_uses_the_other_corpus_tokeniser():
    cased = Corpus.from_texts(["The the"], tokeniser=str.split, min_count=1)
    assert bags(Corpus.from_texts(["The The end"]).like(cased)) == [{"The": 2}]


def test_like_matches_bare_counts_by_name_and_leaves_a_missing_view_empty(corpus):
    mapped = Corpus([[1, 2, 3]], ["tea", "milk", "cake"]).like(corpus)
    assert bags(mapped) == [{"cake": 3, "tea": 1}]
    assert mapped.views["shop"].counts.toarray().tolist() == [[0, 0, 0]]


def test_it_survives_pickling(corpus):
    copy = pickle.loads(pickle.dumps(corpus))
    assert bags(copy) == bags(corpus) and copy.tokeniser == corpus.tokeniser


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: Corpus(np.eye(2), ["a"]), "vocabulary needs one entry for each of 2 columns"),
        (lambda: Corpus(np.eye(2), ["a", "a"]), "'a' 2 times"),
        (lambda: Corpus(np.eye(2), ids=["a"]), "ids needs"),
        (lambda: Corpus(np.eye(2), labels=[1, 2, 3]), "labels needs"),
        (lambda: Corpus(np.eye(2), views={"v": View(np.eye(3))}), "3 rows for 2 documents"),
        (lambda: Corpus(np.eye(2), views={"v": np.eye(2)}), "must be a cotopic.corpus.View"),
        (lambda: Corpus(np.eye(2))[0], r"corpus\[\[0\]\]"),
        (lambda: np.asarray(Corpus(np.eye(2))), "pass corpus.counts"),
        (lambda: Corpus.from_texts("one text"), "wrap it in a list"),
        (lambda: Corpus.from_texts(["tea", np.nan]), "row 1 is nan"),
        (lambda: Tokeniser(r"(\w)+"), "capturing group"),
        (lambda: Tokeniser("[a-z"), "not a regular expression"),
        (lambda: Tokeniser(stop_words="french"), "stop_words must be"),
    ],
)
def test_mistakes_are_named(build, message):
    with pytest.raises((ValueError, TypeError), match=message):
        build()


def test_importing_it_loads_no_heavy_library():
    code = "import sys, cotopic.corpus, cotopic.datasets; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert {"jax", "pandas", "pooch", "rdata", "sklearn"}.isdisjoint(loaded.split())
