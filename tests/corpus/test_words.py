# ruff: noqa: RUF001
"""Words in any language: boundaries, stop words, phrases, and what a saved tokeniser keeps."""

import re
import sys
import unicodedata
import warnings
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

import cotopic
from cotopic.cli._arguments import parse
from cotopic.corpus import Corpus, Tokeniser, _languages, _words, read_corpus, write_corpus
from cotopic.corpus._text import AlphanumericTokeniser
from cotopic.workflows import _words as flags

FORMAT_1 = Path(__file__).parents[1] / "saving/format-1"
EVERY_WORD = Tokeniser(stop_words=())

# A sentence, and its words.
SENTENCES = {
    "en": ("Why can't I see my top up? The bill's amount is not there.", "can't see top up bill amount not"),
    "de": ("Das Recht der Menschen ist nicht mit dem Jahr verjährt.", "recht menschen jahr verjährt"),
    "fr": ("L'état de la carte n'est pas celui qu'il faut à l’hôtel.", "état carte hôtel"),
    "es": ("El trabajo no está en la cuenta de los clientes.", "trabajo cuenta clientes"),
    "pt": ("O cartão não chegou com as contas do meu banco.", "cartão chegou contas banco"),
    "it": ("Il prezzo dell'acqua non è nella mia bolletta.", "prezzo acqua bolletta"),
    "nl": ("Het pakket is niet bij mijn buren bezorgd.", "pakket buren bezorgd"),
    "sv": ("Paketet och fakturan är inte från oss.", "paketet fakturan"),
    "ru": ("Моя карта не работает, и это уже проблема.", "карта работает проблема"),
    "tr": ("İSTANBUL'DA ISPARTA ve ırmak için BİR KAPI yok.", "istanbul ısparta ırmak kapı"),
    "zh": ("我的信用卡丢了，iPhone手机也没有。", "信用卡 丢 iphone 手机"),
    "ja": ("クレジットカードを紛失しました。新しいｶｰﾄﾞはありません。", "クレジットカード 紛失 新しい カード"),
    "th": ("ฉันทำบัตรหายและน้ำท่วมครับ", "บัตร หาย น้ำ ท่วม"),
}


def settled(texts, **arguments):
    return Corpus.from_texts(texts, tokeniser=Tokeniser(**arguments), min_count=1).tokeniser


@pytest.mark.parametrize("language", SENTENCES)
def test_function_words_go_and_content_stays_whether_the_language_is_given_or_not(language):
    text, words = SENTENCES[language]
    found = settled([text])
    assert (found.language, list(found(text))) == (language, words.split())
    assert list(Tokeniser(language=language)(text)) == words.split()


def test_a_mixed_collection_gets_each_list_and_a_stray_document_brings_none():
    en, de, zh = (SENTENCES[code][0] for code in ("en", "de", "zh"))
    assert settled([en, de, en, de, zh, de] * 200).language == "de,en,zh"
    assert settled([en] * 99 + [de]).language == "en"
    assert settled(["war hat", "tea cup", "late parcel"] * 9).language == "en"


@pytest.mark.parametrize(
    ("given", "word"), [("DE", "und"), ("pt_BR", "não"), ("nb", "ikke"), ("en, fr", "les")]
)
def test_a_language_as_people_write_it(given, word):
    assert list(Tokeniser(language=given)(f"{word} kiln")) == ["kiln"]


def test_contractions_are_whole():
    text = "I don’t know, we'll see: it's 'Ann's' kiln at five o'clock"
    assert " ".join(EVERY_WORD(text)) == "don't know we'll see it's ann kiln at five o'clock"


@pytest.mark.parametrize(
    ("typeset", "plain"),
    [
        ("ﬁnancial oﬃce", "financial office"),
        ("finan\xadcial of\xad\r\nfice", "financial office"),
        ("inter-\nnational top\u2011up", "international top-up"),
        ("\ufeffcre\u200bd\u2060it\xa0ca\u200drd\u200e", "credit card"),
        ("ＣＲＥＤＩＴ 𝐂𝐚𝐫𝐝", "credit card"),
        ("Windows™ growth¹² CO₂ won´t", "Windows growth CO2 won't"),
        ("caf&eacute;&nbsp;bar &amp; grill", "café bar & grill"),
        ("cafe\u200b\u0301", "café"),
        ("⼿机 ⽤户", "手机 用户"),
        ("ﻛﺘﺎﺏ كتـــاب", "كتاب كتاب"),
    ],
)
def test_typeset_text_has_the_plain_texts_words(typeset, plain):
    assert list(EVERY_WORD(typeset)) == list(EVERY_WORD(plain)) != []


def test_no_combining_mark_takes_a_quick_path():
    marks = (chr(point) for point in range(0x1F000) if unicodedata.category(chr(point)) in ("Mn", "Mc"))
    for mark in (mark for mark in marks if not "\ufe00" <= mark <= "\ufe0f"):
        assert _words._MAY_HAVE_MARKS.match(mark) and _words._BEYOND_ALPHABETS.match(mark)


@settings(derandomize=True, deadline=None, database=None)
@given(st.text("ab'é 中文国カーのก้ำ\u0e4d\u1000\u1039\u17d2\u3099\u200d\n-.1\ud800", max_size=30))
def test_cutting_a_text_loses_no_character_and_moves_none(text):
    plain = _words.plain(text)
    assert _words.segmented(plain)[1].replace(" ", "") == plain.replace(" ", "")


def test_stop_words_can_be_added_to_or_replaced():
    text = "The kiln isn’t hot aujourd'hui, we've found"
    assert list(Tokeniser(extra_stop_words={"Kiln", "isn't"})(text)) == ["hot", "aujourd'hui", "found"]
    assert list(Tokeniser(stop_words=["isn't", "aujourd’hui", "we've"])(text)) == [
        "the",
        "kiln",
        "hot",
        "found",
    ]
    assert list(Tokeniser(stop_words="english")(text)) == ["kiln", "isn't", "hot", "aujourd'hui"]
    german = settled([SENTENCES["de"][0]], extra_stop_words=["Jahr"])
    assert list(german("das Jahr der Katze")) == ["katze"]


def test_a_stop_word_that_cannot_match_is_named():
    with pytest.warns(UserWarning, match=r"'kind regards' reads as \['kind', 'regards'\]"):
        settled(["tea"], language="en", stop_words=["a", "kind regards"])


def test_a_pattern_sees_the_text_as_it_is():
    assert list(Tokeniser(r"\S+", ())("Ann's m² &amp; 中文字典")) == ["ann's", "m²", "&amp;", "中文字典"]


def tickets():
    """Phrases among random words. Two pairs are as frequent, but have a comma or a stop word between."""
    rng, filler = np.random.default_rng(0), [f"w{number}" for number in range(30)]
    planted = ["credit card", "New York City", "salt, pepper", "bank of england", "card"]
    return [
        " ".join([*rng.choice(filler, 6), planted[row % 5], *rng.choice(filler, 6)]) for row in range(200)
    ]


def test_phrases_are_found_on_request():
    found = settled(tickets(), phrases=True)
    assert set(found.phrases) - {("new", "york"), ("york", "city")} == {
        ("credit", "card"),
        ("new", "york", "city"),
    }
    text = "My credit-card, a credit\ncard in New York. Credit. Card"
    assert list(found(text)) == ["credit_card", "credit_card", "new_york", "credit", "card"]
    assert "credit_card" not in Corpus.from_texts(tickets()).vocabulary


def test_phrases_can_be_given():
    given = Tokeniser(phrases=["Bank of England", "中国银行", "信用卡"])
    assert list(given("the bank of England of old 中国银行")) == ["bank_of_england", "old", "中国银行"]


def through_a_model_file(corpus, folder):
    cotopic.save(corpus, folder / "a.safetensors")
    return cotopic.load(folder / "a.safetensors")


def through_a_corpus_file(corpus, folder):
    write_corpus(corpus, folder / "a.corpus")
    return read_corpus(folder / "a.corpus")


@pytest.mark.parametrize("through", [through_a_model_file, through_a_corpus_file])
def test_a_file_holds_all_that_its_tokenising_depends_on(through, tmp_path, monkeypatch):
    texts = [f"{text} ve bu için" for text in tickets()]
    corpus = Corpus.from_texts(texts, tokeniser=Tokeniser(phrases=True, extra_stop_words=["w1"]))
    monkeypatch.setattr(_languages, "stop_list", lambda code: frozenset(["kapı"]))
    monkeypatch.setitem(sys.modules, "stopwordsiso", None)
    opened = through(corpus, tmp_path).tokeniser
    assert opened == corpus.tokeniser
    assert list(opened("KAPI ve w1 credit card")) == ["kapı", "credit_card"]


@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(st.sampled_from([*"ab'é中文ﬁ²\xad_9 -\n", " the ", " top ", "&amp;", "Z"]), max_size=30))
def test_the_benchmarks_preparation_is_as_stated(pieces):
    words = re.findall(r"\b[^\W\d_]\w{1,39}\b", (text := "".join(pieces)).lower())
    assert list(AlphanumericTokeniser()(text)) == [word for word in words if word not in ENGLISH_STOP_WORDS]


def test_files_of_format_1_keep_their_words():
    model, corpus = cotopic.load(FORMAT_1 / "LDA.safetensors"), read_corpus(FORMAT_1 / "tickets.corpus")
    for old in (cotopic.fitted_columns(model), corpus):
        assert list(old.tokeniser("I didn't top up the ﬁle 我的手机")) == ["didn", "ﬁle", "我的手机"]


@pytest.mark.parametrize(
    ("empty", "why"),
    [
        ([" "] * 10, r"100% are blank \(check text=\)"),
        (["12 345"] * 10, r"100% have nothing that counts as a word.*Tokeniser\(pattern=\)"),
        (["it is"] * 6 + list("abcd"), r"60% have only stop words \(see Tokeniser\(stop_words=\).*40%"),
        ([f"rare{number}" for number in range(10)], "100% have only words that were cut.*min_count="),
    ],
)
def test_many_empty_documents_are_explained_once(empty, why, tmp_path):
    texts = ["green tea"] * 10 + empty
    (tmp_path / "a.csv").write_text(
        "id,text\n" + "".join(f"{row},{text}\n" for row, text in enumerate(texts))
    )
    for read in (lambda: Corpus.from_texts(texts), lambda: read_corpus(tmp_path / "a.csv")):
        with pytest.warns(
            UserWarning, match=f"No word is left in 10 of 20 documents. Of these, {why}"
        ) as said:
            read()
        assert len(said) == 1


def test_a_few_empty_documents_are_no_news():
    with warnings.catch_warnings(action="error"):
        Corpus.from_texts(["green tea"] * 95 + [""] * 6)


def test_the_flags_make_the_same_tokeniser(tmp_path):
    def made(*words):
        return flags.tokeniser(parse(["topics", "a.csv", "-k", "2", "--out", "o", *map(str, words)])[1])

    (listed := tmp_path / "listed.txt").write_text("\ufeffkind regards\n\ncredit card\n", encoding="utf-8")
    assert made() is None
    assert made("--language", "de", "--phrases") == Tokeniser(language="de", phrases=True)
    assert made("--phrases", listed) == Tokeniser(phrases=["kind regards", "credit card"])
    assert made("--extra-stop-words", "hi, thanks") == Tokeniser(extra_stop_words=["hi", "thanks"])
    assert made("--extra-stop-words", listed).extra_stop_words == ("kind", "regards", "credit", "card")
    assert made("--stop-words", "English") == Tokeniser(stop_words="english")
    with pytest.raises((OSError, ValueError), match=r"lost\.txt"):
        made("--extra-stop-words", "lost.txt")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"language": "german"}, "ISO 639 code such as 'de'"),
        ({"language": "xx"}, "no stop list for the language 'xx'.*af, ar"),
        ({"extra_stop_words": "tea"}, "extra_stop_words must be a list"),
        ({"stop_words": None}, "stop_words must be"),
        ({"phrases": "credit card"}, "phrases must be"),
        ({"phrases": ["vitamin c"]}, "two or more words"),
    ],
)
def test_mistakes_are_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        Tokeniser(**arguments)


def test_a_name_that_the_dictionary_lacks_stays_whole():
    assert list(Tokeniser(language="ja")("髙橋、会議")) == ["髙橋", "会議"]
