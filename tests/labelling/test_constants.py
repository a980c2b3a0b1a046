"""A saved labeller holds its constants, so that tuning a default leaves its predictions alone."""

from pathlib import Path

import numpy as np
import pytest

import cotopic
from cotopic.labelling import _embedding, _features, _learner, _process, _selection, _spreading
from tests.saving import released

OTHER_DEFAULTS = [
    (_features, "VIEW_LENGTH", 2.0),
    (_embedding, "SEARCH", _features.NeighbourSearch(2, 1)),
    (_embedding, "LINK_POWER", 7),
    (_learner, "SIMILARITY", _selection.Similarity(-1.0, -1.0)),
    (_process, "SHARPNESS", 9.0),
    (_spreading, "LEAST_SCORE", 0.3),
    (_spreading, "TOLERANCE", 0.1),
]


@pytest.mark.parametrize("name", ["labeller", "copying-labeller", "regression-labeller"])
def test_other_defaults_do_not_change_what_a_file_predicts(monkeypatch, tmp_path, name):
    old, again = Path(released.__file__).parent / f"format-1/{name}.safetensors", tmp_path / "again"
    cotopic.save(model := cotopic.load(old), again)
    expected = model.predict(new := released.documents(), return_confidence=True)
    for change in OTHER_DEFAULTS:
        monkeypatch.setattr(*change)
    for file in (old, again):
        np.testing.assert_equal(cotopic.load(file).predict(new, return_confidence=True), expected)
