import pytest

from cotopic import Corpus
from cotopic.analysis import suggested_names


@pytest.mark.parametrize(
    ("words", "name"),
    [
        ("not government people no power", "government, people, power"),
        ("stock price stocks prices market", "stock, price, market"),
        ("declined declining tax taxes transfer transaction", "declined, tax, transfer"),
        ("credit_card card cards limit", "credit_card, limit"),
        ("CD79A CD79B RPL13", "CD79A, CD79B, RPL13"),
        ("not up", "topic 0"),
    ],
)
def test_a_name_has_no_function_word_and_no_word_twice(words, name):
    assert suggested_names({0: words.split()}, "topic") == {0: name}


def test_names_differ():
    names = suggested_names({0: "abcd", 1: "abce", 2: ""}, "topic")
    assert names == {0: "a, b, c", 1: "a, b, c, e", 2: "topic 2"}


def test_a_word_gives_way_to_the_phrase_that_the_texts_use():
    forms = ["The exchange rate was wrong, {}.", "Top up is not working. Card: {}", "A fee, abroad, {}"]
    texts = [form.format(ending) for form in forms for ending in ("today", "sadly", "twice", "yesterday")]
    words = {0: ["rate", "exchange", "fee", "abroad"], 1: ["not", "working", "up", "top", "card"]}
    names = suggested_names(words, "topic", Corpus.from_texts(texts))
    assert names == {0: "exchange rate, fee, abroad", 1: "not working, top up, card"}
