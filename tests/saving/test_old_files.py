"""Files that an earlier release wrote must keep loading.

`python -m tests.saving.test_old_files` writes the files of the current format. Run it when FORMAT is raised.
"""

import json
from pathlib import Path

import numpy as np
import pytest

import cotopic
from cotopic._saving import FORMAT
from tests.saving.shop import FITS, fitted, outputs

CURRENT = Path(__file__).with_name(f"format-{FORMAT}")
FILES = sorted(Path(__file__).parent.glob("format-*/*.safetensors"))


def test_the_current_format_has_its_files():
    assert CURRENT in {file.parent for file in FILES}


@pytest.mark.parametrize("file", FILES, ids=lambda file: f"{file.parent.name}/{file.stem}")
def test_an_old_file_predicts_what_it_did(file):
    found = outputs(cotopic.load(file))
    for method, expected in json.loads(file.with_name("outputs.json").read_text())[file.stem].items():
        if found[method].dtype.kind == "f":
            np.testing.assert_allclose(found[method], expected, atol=0.02)
        else:
            assert found[method].tolist() == expected


if __name__ == "__main__":
    CURRENT.mkdir(exist_ok=True)
    for name in FITS:
        cotopic.save(fitted(name), CURRENT / f"{name}.safetensors")
    results = json.dumps({name: outputs(fitted(name)) for name in FITS}, default=np.ndarray.tolist)
    (CURRENT / "outputs.json").write_text(f"{results}\n")
