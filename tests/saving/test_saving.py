import errno
import os
import pickle
from functools import partial
from pathlib import Path

import jax
import numpy as np
import optax
import pytest
import safetensors.numpy
from scipy import sparse
from sklearn.base import clone
from sklearn.cluster import KMeans
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator

import cotopic
from cotopic import _saving, models
from cotopic._saving import Flattener
from cotopic.corpus import Corpus
from tests.saving.shop import FITS, NEW, corpus, fitted, outputs


def as_bytes(model):
    return b"".join(_saving.model_file(model))


def reloaded(model, tmp_path, /, **parts):
    cotopic.save(model, tmp_path / "m.safetensors")
    return cotopic.load(tmp_path / "m.safetensors", **parts)


def assert_same_outputs(loaded, model):
    assert type(loaded) is type(model)
    expected = outputs(model)
    for method, found in outputs(loaded).items():
        np.testing.assert_array_equal(found, expected[method], strict=True)


def test_every_public_estimator_is_covered():
    estimators = {name for name in cotopic.__all__ if hasattr(getattr(cotopic, name), "fit")}
    assert estimators == FITS.keys()


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[pytest.mark.exhaustive] * name.startswith("SLDA")) for name in FITS]
)
def test_a_loaded_model_predicts_as_before_bit_for_bit(tmp_path, name):
    loaded = reloaded(fitted(name), tmp_path)
    assert_same_outputs(loaded, fitted(name))
    assert repr(clone(loaded)) == repr(fitted(name))
    assert_same_outputs(reloaded(loaded, tmp_path), fitted(name))


@pytest.mark.parametrize("name", FITS)
def test_a_file_holds_no_document_and_needs_a_fit(tmp_path, name):
    assert corpus().texts[0].encode() not in as_bytes(fitted(name))
    with pytest.raises(NotFittedError):
        cotopic.save(clone(fitted(name)), tmp_path / "m.safetensors")


def test_a_loaded_classifier_is_calibrated_to_other_labels(tmp_path):
    model, documents = reloaded(fitted("SLDAClassifier"), tmp_path), corpus()
    labels, n_docs = [*model.predict(documents)[:-5], *["unseen"] * 5], len(documents)
    confidence = model.calibrate(documents, labels).predict_proba(documents).max(axis=1)
    assert confidence.mean() == pytest.approx((n_docs - 5 + 1) / (n_docs + 2))


def test_a_loaded_model_goes_on_learning_as_the_first_would(tmp_path):
    loaded, first = reloaded(fitted("LDA"), tmp_path), pickle.loads(pickle.dumps(fitted("LDA")))
    np.testing.assert_array_equal(loaded.partial_fit(NEW).components_, first.partial_fit(NEW).components_)


def test_a_part_that_is_not_yet_fitted_and_a_bare_posterior(tmp_path):
    composed = cotopic.ClusteredPredictor(clone(fitted("LDA")), FrozenEstimator(fitted("SLDARegressor")))
    assert_same_outputs(reloaded(composed.fit(corpus()), tmp_path), composed)
    posterior, counts = fitted("LDA").posterior_, corpus().counts
    np.testing.assert_equal(reloaded(posterior, tmp_path).infer(counts), posterior.infer(counts))


def my_program(batch, n_topics, sharpness):
    models.lda(batch, n_topics, topic_word_prior=sharpness)


def test_a_researchers_own_parts_are_asked_for(tmp_path):
    own = {"model": my_program, "optimizer": optax.sgd(1e-3), "tokeniser": str.split}
    program = partial(my_program, sharpness=0.5)
    model = cotopic.LDA(2, model=program, optimizer=own["optimizer"], max_epochs=2, tol=None, random_state=0)
    model.fit(Corpus.from_texts(corpus().texts, tokeniser=str.split))
    with pytest.raises(
        ValueError, match=r"m\.safetensors.*own model \(.*my_program\) and .*tokeniser=\.\.\."
    ):
        reloaded(model, tmp_path)
    with pytest.raises(ValueError, match="no use for guide"):
        reloaded(model, tmp_path, guide=None, **own)
    assert_same_outputs(reloaded(model, tmp_path, **own), model)
    assert_same_outputs(reloaded(model, tmp_path, **own | {"model": program}), model)


def test_a_part_from_another_library_is_refused_by_name(tmp_path):
    model = cotopic.ClusteredPredictor(KMeans(2), FrozenEstimator(fitted("SLDARegressor"))).fit(corpus())
    with pytest.raises(TypeError, match=r"clusterer: it is a sklearn\..*KMeans"):
        cotopic.save(model, tmp_path / "m.safetensors")
    assert not list(tmp_path.iterdir())


def test_every_kind_of_attribute_survives(tmp_path):
    values = {
        ("a", 1): [None, True, -(2**70), float("inf"), "é\ud800", {1, 2}, np.float32(0.1), np.str_("x")],
        "arrays": (np.arange(6).reshape(2, 3).T, np.empty((0, 3)), np.array(True), np.arange(9.0)[::2]),
        "labels": (np.array(["no", "yes"]), np.array([None, np.nan, "NA", 7, ("a", 1)], dtype=object)),
        "others": (jax.numpy.ones(2), jax.random.key(3), sparse.csc_array(np.eye(2))),
    }
    assert repr(reloaded(values, tmp_path)) == repr(values)
    generator = np.random.RandomState(1)
    assert reloaded(generator, tmp_path).rand() == generator.rand()


def rewritten(edit):
    """A whole file with an edited header."""
    flat = Flattener()
    about = {"model": flat.tree(fitted("LDA")), "parts": {}}
    return b"".join(_saving.FILE.pack(flat.arrays, about | edit))


def flipped(raw):
    return raw[:-1] + bytes([raw[-1] ^ 1])


BAD = {
    "cut short": lambda: as_bytes(fitted("LDA"))[:-4],
    "not a model file": lambda: pickle.dumps([1]),
    "cotopic did not write it": lambda: safetensors.numpy.save({"weights": np.ones(2)}),
    "checksum": lambda: flipped(as_bytes(fitted("LDA"))),
    "match their checksum": lambda: flipped(
        (Path(__file__).parent / "format-1/LDA.safetensors").read_bytes()
    ),
    "format 99.*upgrade": lambda: rewritten({"format": 99}),
    "damaged": lambda: rewritten({"model": {"is": "array", "name": "gone", "by_columns": False}}),
    "unknown kind": lambda: rewritten({"model": {"is": "pickle"}}),
    "'os.getcwd', which is no part": lambda: rewritten({"model": {"is": "function", "name": "os.getcwd"}}),
    "save', which is no part": lambda: rewritten(
        {"model": {"is": "function", "name": "cotopic._saving.save"}}
    ),
    "Path', which is no part": lambda: rewritten(
        {"model": {"is": "object", "class": "cotopic._saving.Path", "state": {}}}
    ),
}


@pytest.mark.parametrize("cause", BAD)
def test_a_bad_file_is_named_with_its_cause(tmp_path, cause):
    (tmp_path / "bad.safetensors").write_bytes(BAD[cause]())
    with pytest.raises(ValueError, match=rf"bad\.safetensors.*{cause}"):
        cotopic.load(tmp_path / "bad.safetensors")


def test_a_full_disk_leaves_the_earlier_file_whole(tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    (path := tmp_path / "m.safetensors").write_bytes(b"earlier")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match=r"No space.*m\.safetensors'"):
        cotopic.save(fitted("LDA"), path)
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"earlier"]
