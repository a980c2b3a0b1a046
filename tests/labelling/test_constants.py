"""A saved labeller holds its constants, so that tuning a default leaves its predictions alone."""

from pathlib import Path

import numpy as np
import pytest

import cotopic
from cotopic.labelling import (
    _embedding,
    _evidence,
    _features,
    _learner,
    _process,
    _selection,
    _sentences,
    _spreading,
)
from tests.saving import released

OTHER_DEFAULTS = [
    (_features, "VIEW_LENGTH", 2.0),
    (_embedding, "SEARCH", _features.NeighbourSearch(2, 1)),
    (_embedding, "LINK_POWER", 7),
    (_learner, "SIMILARITY", _selection.Similarity(-1.0, -1.0)),
    (_process, "SHARPNESS", 9.0),
    (_spreading, "LEAST_SCORE", 0.3),
    (_spreading, "TOLERANCE", 0.1),
    (_spreading, "UNDERSTATEMENT", 5.0),
    (_spreading, "LEADING", 0.99),
    (_embedding, "LEADING", 0.99),
    (_embedding, "JOINT_STEPS", 1),
    (_evidence, "RELABELLINGS", 1),
    (_evidence, "FADING", 1),
    (_evidence, "SENTENCE_SHARPNESS", 1.0),
    (_evidence, "WORD_SHARPNESS", 1.0),
    (_sentences, "DIMENSIONS", 2),
    (_sentences, "MOST_SHARE", 0.1),
    (_sentences, "HEAD_START", 9.0),
    (_sentences, "DECISIVENESS", 1),
    (_sentences, "PULL", 0.1),
]
FILES = sorted(Path(released.__file__).parent.glob("format-*/*labeller*.safetensors"))


@pytest.mark.parametrize("old", FILES, ids=lambda file: f"{file.parent.name}/{file.stem}")
def test_other_defaults_do_not_change_what_a_file_predicts(monkeypatch, tmp_path, old):
    cotopic.save(model := cotopic.load(old), again := tmp_path / "again")
    expected = model.predict(new := released.new(old.stem), return_confidence=True)
    for change in OTHER_DEFAULTS:
        monkeypatch.setattr(*change)
    for file in (old, again):
        np.testing.assert_equal(cotopic.load(file).predict(new, return_confidence=True), expected)
