"""What the lines of a keywords file stand for."""

import pytest

from cotopic.corpus import Corpus
from cotopic.workflows._keywords import Keywords, with_phrases

TEXTS = ["Taxes on a gift card, and the tax on cards", "A memory card is a gift; syntax of form 1040"]


@pytest.fixture
def read(tmp_path):
    def read(content, corpus=None):
        (file := tmp_path / "keywords.txt").write_text(content)
        corpus = corpus or Corpus.from_texts(TEXTS, min_count=1)
        return Keywords.read(file, None, with_phrases(corpus, file, None))

    return read


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize(
    "content",
    [
        "Money: Tax*, Gift Card\nmemory",
        "Money\u202f:\u00a0tax*,\u3000gift\u00a0card\nmemory",
        '# my topics: tax\n#Old: card\nMoney: ["tax*", "gift card"]  # for now, form\n\nmemory',
        '{"Money": ["tax*", "gift card"],\n "": "memory"}',
    ],
)
def test_a_keyword_means_what_it_says(read, content):
    assert read(content) == ([["gift_card", "tax", "taxes"], ["memory"]], {0: "Money"})


def test_json_may_leave_out_the_names_and_counts_may_hold_phrases(read):
    counts = Corpus([[1, 1, 1]], ["Gift_Card", "gift", "card"])
    assert read('[["gift card"], ["card"]]', counts) == ([["Gift_Card"], ["card"]], {})


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("Vouchers: birthday card", "line 1 has no word that is counted in the documents: 'birthday card'"),
        ("form 1040", "line 1 has no word"),
        ("gift card*", "only stand for part of one word"),
        ("Money:\n- tax", "line 1 has no word.*give each topic a line"),
        ('{"Money": ["tax",]}', "line 1 is not JSON"),
        ('{"Money": {"tax": 1}}', "entry 1 is not a list"),
    ],
)
def test_a_keyword_is_never_cut_down(read, content, cause):
    with pytest.raises(ValueError, match=f"keywords.txt.*{cause}"):
        read(content)


def test_python_may_give_a_mapping():
    keywords = {"Money": ["tax*", "gift card"], "": "memory"}
    corpus = with_phrases(Corpus.from_texts(TEXTS, min_count=1), keywords, None)
    assert Keywords.read(keywords, None, corpus) == (
        [["gift_card", "tax", "taxes"], ["memory"]],
        {0: "Money"},
    )
