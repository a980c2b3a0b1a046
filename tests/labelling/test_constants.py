"""A saved labeller holds its constants, so that tuning a default leaves its predictions alone."""

from pathlib import Path

import numpy as np
import pytest

import cotopic
from cotopic.labelling import (
    _calibration,
    _class_model,
    _embedding,
    _features,
    _number_model,
    _process,
    _prototypes,
    _sentences,
)
from tests.labelling.test_labeller import quick, spread
from tests.labelling.test_vectors import BRIEF, BRIEF_Y, LATER
from tests.saving import released

OTHER_DEFAULTS = [
    (_features, "VIEW_LENGTH", 2.0),
    (_embedding, "SEARCH", _features.NeighbourSearch(2, 1)),
    (_embedding, "LINK_POWER", 7),
    (_embedding, "JOINT_STEPS", 1),
    (_process, "SHARPNESS", 9.0),
    (_class_model, "SIMILARITY", _prototypes.Similarity(9.0, 0.9)),
    (_prototypes, "BACKGROUND", 3.0),
    (_number_model, "TOLERANCE", 0.1),
    (_prototypes, "INVERSE_TEMPERATURE", 0.1),
    (_calibration, "LOG_ODDS", 0.1),
    (_sentences, "DIMENSIONS", 2),
    (_sentences, "MOST_SHARE", 0.1),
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


def test_nor_what_a_file_of_this_version_predicts(monkeypatch, tmp_path):
    spread(labeller := quick(12, BRIEF[:300]), BRIEF_Y)
    cotopic.save(labeller.set_params(clusterer=None), tmp_path / "model")
    expected = labeller.predict_proba(LATER)
    for change in OTHER_DEFAULTS:
        monkeypatch.setattr(*change)
    np.testing.assert_equal(cotopic.load(tmp_path / "model").predict_proba(LATER), expected)
