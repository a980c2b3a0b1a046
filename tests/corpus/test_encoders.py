"""Encoders in the forms that their makers publish, in folders and in a cache of the hub's."""

import json
import shutil
from dataclasses import replace

import ml_dtypes
import numpy as np
import pytest

from cotopic.corpus import MINILM, Encoder, _encoder
from tests.corpus.test_vectors import TABLE, WORDS, by_hand, tiny_model

hub = pytest.importorskip("huggingface_hub")
COMMIT = "c" * 40


@pytest.fixture(autouse=True)
def _load_afresh():
    _encoder._load.cache_clear()


@pytest.fixture
def folder(tmp_path):
    return tiny_model(tmp_path / "model")


def edit(file, **changes):
    file.write_text(json.dumps((json.loads(file.read_text()) if file.exists() else {}) | changes))


def message(*fields):
    """Protobuf's encoding of (number, value) pairs, where no number or length is above 16,383."""

    def varint(n):
        return bytes([n] if n < 128 else [n % 128 + 128, n // 128])

    def encoded(number, value):
        if isinstance(value, int):
            return varint(8 * number) + varint(value)
        return varint(8 * number + 2) + varint(len(value)) + value

    return b"".join(encoded(*field) for field in fields)


def add_onnx(folder, location=b"weights.bin"):
    """A network that looks each token up in a table, which lies in a file of its own."""

    def end(name, element):
        return message((1, name), (2, message((1, message((1, element))))))

    outside = (13, message((1, b"location"), (2, location))), (14, 1)
    table = message(*((1, size) for size in TABLE.shape), (2, 1), (8, b"table"), *outside)
    node = message((1, b"table"), (1, b"input_ids"), (2, b"last_hidden_state"), (4, b"Gather"))
    ends = (11, end(b"input_ids", 6)), (12, end(b"last_hidden_state", 1))  # int32 in, and float32 out
    graph = message((1, node), (2, b"lookup"), (5, table), *ends)
    (folder / "onnx").mkdir()
    (folder / "onnx/model.onnx").write_bytes(message((1, 8), (7, graph), (8, message((2, 13)))))
    standardised = (TABLE - TABLE.mean(1, keepdims=True)) / TABLE.std(1, keepdims=True)
    (folder / "onnx/weights.bin").write_bytes(standardised.tobytes())


def assert_reads(encoder, text="red wine", atol=1e-5):
    np.testing.assert_allclose(encoder.encode([text])[0], by_hand("[CLS] red wine [SEP]"), atol=atol)


@pytest.fixture
def served(folder, tmp_path, monkeypatch):
    """Stands in for the hub, with `folder` as its one model. It notes each download, or raises `failure`."""
    repository = tmp_path / "cache/models--maker--model"
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(repository.parent))

    def download(source, name, revision=None):
        if download.failure:
            raise download.failure
        download.asked.append((name, revision))
        exists = (folder / name).exists()
        file = repository / ("snapshots" if exists else ".no_exist") / COMMIT / name
        for each in (file.parent, repository / "refs", repository / "snapshots" / COMMIT):
            each.mkdir(parents=True, exist_ok=True)
        (repository / "refs/main").write_text(COMMIT)
        file.write_bytes((folder / name).read_bytes() if exists else b"")
        return str(file) if exists else None

    download.asked, download.failure = [], None
    monkeypatch.setattr(hub, "hf_hub_download", download)
    return download


@pytest.mark.parametrize(
    ("stated", "config", "window"),
    [
        (4, {"max_position_embeddings": 5}, 4),
        (10**30, {"max_position_embeddings": 5}, 5),
        (10**30, {"max_position_embeddings": 7, "model_type": "mpnet"}, 5),
    ],
)
def test_the_window_may_be_stated_by_the_tokeniser_or_the_network(folder, stated, config, window):
    add_onnx(folder)
    (folder / "sentence_bert_config.json").write_text("{}")
    (folder / "pool/config.json").write_text('{"pooling_mode": ["mean"]}')
    edit(folder / "tokenizer_config.json", model_max_length=stated)
    edit(folder / "config.json", **config)
    encoder = Encoder.named(str(folder))
    assert encoder.window == window
    assert_reads(encoder)


def test_a_transformer_in_a_subfolder_lowers_case_if_it_says_so(folder):
    edit(folder / "sentence_bert_config.json", do_lower_case=True)
    (folder / "0").mkdir()
    for name in ("config.json", "sentence_bert_config.json", "tokenizer.json", "model.safetensors"):
        shutil.move(folder / name, folder / "0")
    (folder / "modules.json").write_text((folder / "modules.json").read_text().replace('""', '"0"'))
    assert_reads(Encoder.named(str(folder)), "RED Wine")


def test_bfloat16_weights(tmp_path):
    assert_reads(Encoder.named(str(tiny_model(tmp_path, table=TABLE.astype(ml_dtypes.bfloat16)))), atol=0.01)


def test_external_weights_are_downloaded_from_the_same_commit_and_then_need_no_hub(folder, served):
    add_onnx(folder)
    served("maker/model", "model.safetensors")  # which sentence-transformers leaves in the cache
    encoder = Encoder.named("maker/model")
    assert encoder.weights == "onnx/model.onnx" and ("onnx/weights.bin", COMMIT) in served.asked
    assert_reads(encoder)
    served.failure = ConnectionError()
    assert Encoder.named("maker/model") == encoder and encoder.revision == COMMIT


def test_a_change_to_external_weights_is_noticed(folder):
    add_onnx(folder)
    encoder = Encoder.named(str(folder))
    (folder / "onnx/weights.bin").write_bytes(TABLE.tobytes())
    with pytest.raises(ValueError, match="have changed"):
        encoder.encode(["red"])


def test_weights_outside_the_models_folder_are_refused(folder):
    add_onnx(folder, b"../../weights.bin")
    with pytest.raises(ValueError, match="outside the model's folder"):
        Encoder.named(str(folder))


def test_with_no_hub_a_cached_bert_serves_and_another_model_gives_the_cause(folder, served, tmp_path):
    for file in filter(lambda path: path.is_file(), folder.rglob("*")):
        served("maker/model", file.relative_to(folder).as_posix())
    served.failure = hub.errors.LocalEntryNotFoundError("Check your connection.")
    served.failure.__cause__ = ConnectionError("offline mode is enabled")
    assert_reads(Encoder.named("maker/model"))
    edit(next(tmp_path.glob("cache/*/snapshots/*/config.json")), model_type="mpnet")
    with pytest.raises(OSError, match=r"onnx/model.onnx of maker/model.*offline mode is enabled"):
        Encoder.named("maker/model")


def test_the_default_is_asked_for_by_its_commit(served):
    with pytest.raises(FileNotFoundError):
        Encoder.named(MINILM)
    assert served.asked[0] == ("onnx/model.onnx", "751bff37182d3f1213fa05d7196b954e230abad9")


def test_a_text_in_an_unknown_script_gets_no_vector(folder):
    tokenizers = pytest.importorskip("tokenizers")
    tokeniser = tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokeniser.model = tokenizers.models.WordPiece(
        {word: i for i, word in enumerate(WORDS)}, unk_token="[UNK]"
    )
    tokeniser.save(str(folder / "tokenizer.json"))
    encoder, texts = Encoder.named(str(folder)), ["red wine", "ชาเขียว", "tea ชาเขียว", "green tea ชา"]
    with pytest.warns(UserWarning, match="cannot read the script of 2 of 4 texts"):
        assert encoder.encode(texts).any(axis=1).tolist() == [True, False, False, True]
    assert replace(encoder, max_unknown=1.0).encode(texts).any(axis=1).all()  # as earlier files have it
