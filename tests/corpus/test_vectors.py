import json
import sys
from functools import partial

import numpy as np
import pytest
import safetensors.numpy

import cotopic
from cotopic.corpus import Corpus, Encoder, _encoder, read_corpus, write_corpus

TEXTS = ["red apple", "green apple pie", "red wine", "green tea", "apple tea"]
WORDS = ["[UNK]", "[CLS]", "[SEP]", "red", "green", "apple", "pie", "wine", "tea"]
TABLE = np.random.default_rng(0).normal(size=(len(WORDS), 4)).astype(np.float32)


class Letters:
    def __init__(self, letters="aer"):
        self.letters, self.calls = letters, 0

    def encode(self, texts):
        self.calls += 1
        return [[text.count(letter) for letter in self.letters] for text in texts]

    def fit(self):
        """As a SentenceTransformer has."""


def corpus_of(texts=TEXTS, **settings):
    return Corpus.from_texts(texts, min_count=1, **settings)


def tiny_model(folder, pooling="mean_tokens", table=TABLE):
    """A BERT of no layers and a window of 5: a token's vector is its standardised row of the table."""
    tokenizers = pytest.importorskip("tokenizers")
    pytest.importorskip("onnxruntime")
    tokeniser = tokenizers.Tokenizer(
        tokenizers.models.WordLevel({w: i for i, w in enumerate(WORDS)}, "[UNK]")
    )
    tokeniser.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    tokeniser.post_processor = tokenizers.processors.BertProcessing(("[SEP]", 2), ("[CLS]", 1))
    (folder / "pool").mkdir(parents=True, exist_ok=True)
    tokeniser.save(str(folder / "tokenizer.json"))
    for name, content in {
        "modules.json": [{"type": "m.Transformer", "path": ""}, {"type": "m.Pooling", "path": "pool"}],
        "pool/config.json": {f"pooling_mode_{pooling}": True},
        "sentence_bert_config.json": {"max_seq_length": 5},
        "config.json": dict(model_type="bert", hidden_act="gelu", num_hidden_layers=0, layer_norm_eps=0),
    }.items():
        (folder / name).write_text(json.dumps(content))
    weights = {
        "word_embeddings.weight": table,
        "position_embeddings.weight": np.zeros((5, 4)),
        "token_type_embeddings.weight": np.zeros((1, 4)),
        "LayerNorm.weight": np.ones(4),
        "LayerNorm.bias": np.zeros(4),
    }
    safetensors.numpy.save_file(
        {f"embeddings.{k}": v for k, v in weights.items()}, folder / "model.safetensors"
    )
    return folder


def by_hand(tokens):
    rows = TABLE[[WORDS.index(token) for token in tokens.split()]]
    total = ((rows - rows.mean(1, keepdims=True)) / rows.std(1, keepdims=True)).sum(0)
    return total / np.linalg.norm(total)


def test_vectors_follow_selection_and_pruning(tmp_path):
    np.save(tmp_path / "v.npy", given := np.arange(10).reshape(5, 2))
    for settings in ({"vectors": given}, {"embed": given}, {"vectors": tmp_path / "v.npy"}):
        assert corpus_of(**settings)[[3, 0]].prune(max_words=1).vectors.tolist() == [[6, 7], [0, 1]]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"vectors": np.ones((4, 2))}, r"each of 5 documents, but has shape \(4, 2\)"),
        ({"vectors": np.ones(5)}, "has shape"),
        ({"vectors": [[1], [1], [np.nan], [1], [1]]}, "NaN or an infinite value in row 2"),
        ({"vectors": [["a"]] * 5}, "array of numbers"),
        ({"vectors": np.ones((5, 2)), "embed": True}, "not both"),
        ({"embed": Letters("")}, "encoder's result needs one row"),
    ],
)
def test_bad_vectors_are_refused(settings, message):
    with pytest.raises(ValueError, match=message):
        corpus_of(**settings)


def test_like_embeds_once_and_never_mixes_encoders():
    old = corpus_of(embed=(encoder := Letters()))
    assert old[:2].like(old).vectors.tolist() == [[1, 2, 1], [1, 4, 1]] and encoder.calls == 1
    for settings in ({}, {"embed": Letters("xyz")}, {"vectors": [[9, 9, 9]]}):
        assert corpus_of(["tea"], **settings).like(old).vectors.tolist() == [[1, 1, 0]]
    assert old.like(corpus_of()).vectors is None
    own = corpus_of(vectors=np.ones((5, 3)))
    for new, other, message in [
        (Corpus(old.counts, old.vocabulary), old, "no texts to embed"),
        (corpus_of(), own, "need vectors of 3 numbers"),
        (old, own, "given as an array"),
        (corpus_of(vectors=np.ones((5, 2))), own, "have 2 numbers"),
    ]:
        with pytest.raises(ValueError, match=message):
            new.like(other)


def test_a_folder_is_pooled_as_it_says_and_long_texts_are_read_to_their_end(tmp_path):
    texts = ["red wine", "", "red red red tea tea pie", "apple", "red " * 297 + "tea pie wine"]
    expected = ["[CLS] red wine [SEP]", "", "[CLS] [SEP] " * 2 + texts[2], "[CLS] apple [SEP]"]
    expected.append("[CLS] [SEP] " * 8 + "red " * 21 + "tea pie wine")
    found = corpus_of(texts, embed=tiny_model(tmp_path / "mean")).vectors
    np.testing.assert_allclose(
        found, [by_hand(each) if each else np.zeros(4) for each in expected], atol=1e-5
    )
    found = corpus_of(embed=tiny_model(tmp_path / "cls", "cls_token")).vectors
    np.testing.assert_allclose(found, [by_hand("[CLS]")] * 5, atol=1e-5)
    with pytest.raises(ValueError, match="Pass SentenceTransformer"):
        corpus_of(embed=tiny_model(tmp_path / "max", "max_tokens"))


def test_a_corpus_file_keeps_the_vectors_mapped_and_their_encoder(tmp_path, monkeypatch):
    corpus = corpus_of(embed=(folder := tiny_model(tmp_path / "model")))
    write_corpus(corpus, tmp_path / "a.corpus")
    monkeypatch.delattr(Encoder, "encode")
    for embed in (None, folder):
        opened = read_corpus(tmp_path / "a.corpus", embed=embed)
        assert np.array_equal(opened.vectors, corpus.vectors) and not opened.vectors.flags.writeable
        assert opened.encoder == corpus.encoder


def test_a_model_file_records_its_encoder(tmp_path):
    corpus, file = corpus_of(embed=(folder := tiny_model(tmp_path / "model"))), tmp_path / "model.safetensors"
    cotopic.save(corpus[:0], file)
    np.testing.assert_allclose(corpus_of().like(cotopic.load(file)).vectors, corpus.vectors)
    tiny_model(folder, table=-TABLE)
    _encoder._load.cache_clear()
    with pytest.raises(ValueError, match="have changed"):
        corpus_of().like(cotopic.load(file))

    cotopic.save(corpus_of(embed=Letters())[:0], file)
    with pytest.raises(ValueError, match=r"your own encoder \(.*Letters\)"):
        cotopic.load(file)
    assert corpus_of(["tea"]).like(cotopic.load(file, encoder=Letters())).vectors.tolist() == [[1, 1, 0]]


def test_no_network_and_a_missing_extra_are_named(monkeypatch):
    def offline(*args, **kwargs):
        raise ConnectionError

    monkeypatch.setattr(pytest.importorskip("huggingface_hub"), "hf_hub_download", offline)
    with pytest.raises(OSError, match=r"ConnectionError.*Check the name and the network"):
        corpus_of(embed="nobody/nothing")
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(ImportError, match=r"needs onnxruntime: .*\[embeddings\]"):
        corpus_of(embed=True)


def test_minilm_gives_its_published_similarities():
    texts = ["The weather is lovely today.", "It's so sunny outside!", "He drove to the stadium."]
    try:
        vectors = corpus_of(texts, embed=True).vectors
    except (ImportError, OSError) as error:
        pytest.skip(str(error))
    # From the quickstart of sentence-transformers.
    np.testing.assert_allclose(
        (vectors @ vectors.T)[[0, 0, 1], [1, 2, 2]], [0.666, 0.1046, 0.1411], atol=1e-3
    )


@pytest.mark.exhaustive
def test_a_model_without_onnx_gives_the_vectors_of_its_export(monkeypatch):
    exported = corpus_of(embed=True).vectors
    monkeypatch.setattr(_encoder, "MINILM", "another")
    monkeypatch.setattr(_encoder, "_ONNX_FILES", ())
    _encoder._load.cache_clear()
    original = corpus_of(embed="all-MiniLM-L6-v2")
    assert original.encoder.weights == "model.safetensors"
    np.testing.assert_allclose(original.vectors, exported, atol=1e-5)


@pytest.mark.exhaustive
def test_a_multilingual_model_follows_subjects_and_not_languages(monkeypatch):
    monkeypatch.setattr(_encoder, "_ONNX_FILES", ())  # Some mirrors of the hub have only its safetensors.
    german = ["Die Mannschaft gewann das Fußballspiel.", "Die Aktienkurse sind stark gefallen."]
    chinese = ["球队赢得了足球比赛。", "股票价格大幅下跌。"]
    vectors = corpus_of(german + chinese, embed="paraphrase-multilingual-MiniLM-L12-v2").vectors
    assert (vectors @ vectors.T - np.eye(4)).argmax(axis=1).tolist() == [2, 3, 0, 1]


@pytest.mark.exhaustive
def test_a_topic_model_of_words_asks_no_vectors_of_new_text():
    model = cotopic.LDA(2, random_state=0).fit(corpus_of(vectors=np.eye(5)))
    assert model.transform(["red tea"]).shape == (1, 2)


@pytest.mark.parametrize("bound", [{}, {"n_dimensions": 2}])
def test_a_program_gets_the_vectors_whether_or_not_their_width_is_bound(monkeypatch, bound):
    monkeypatch.setattr(cotopic.inference, "fit", lambda key, program, data, **how: (program, data))
    corpus = Corpus(np.eye(2), ["tea", "jam"], vectors=np.eye(2))
    model = partial(cotopic.models.vector_lda, use_vectors=True, **bound)
    program, data = cotopic.LDA(2, model=model).fit(corpus).posterior_
    assert program.keywords["n_dimensions"] == 2 and np.array_equal(data["vectors"], corpus.vectors)
