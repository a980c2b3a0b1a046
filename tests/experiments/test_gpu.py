import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from experiments import gpu
from experiments._harness import measure
from experiments._planted import planted_topics
from experiments.scale import n_matched

# What a typical GPU node lacks.
ABSENT = [
    "icu4py",
    "selectolax",
    "stopwordsiso",
    "webencodings",
    "platformdirs",
    "pooch",
    "rdata",
    "openpyxl",
    "playwright",
]
ABSENT += ["tomotopy", "topica", "sib", "matplotlib", "charset_normalizer", "pip", "setuptools"]


@pytest.mark.exhaustive
def test_the_proof_runs_with_the_numerical_libraries_alone(tmp_path):
    (tmp_path / "sitecustomize.py").write_text(f"import sys; sys.modules.update(dict.fromkeys({ABSENT}))")
    command = ["make", "gpu", f"PYTHON={sys.executable}", f"ARGS=--quick --out {tmp_path}"]
    root, environment = Path(__file__).parents[2], os.environ | {"PYTHONPATH": str(tmp_path)}
    done = subprocess.run(command, cwd=root, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    answers, times = (pd.read_csv(tmp_path / f"{name}.csv") for name in ("answers", "times"))
    assert len(answers) == 5 and answers["from the truth"].max() < gpu.TOLERANCE
    assert times.outcome.tolist() == ["passed"] * 4


def test_a_wrong_answer_fails_its_row_and_an_error_stops_no_other(monkeypatch, tmp_path):
    def broken(data):
        raise RuntimeError("no such kernel")

    fits = dict.fromkeys(gpu.FITS, lambda data: data.classes)
    monkeypatch.setattr(gpu, "FITS", fits | {"lda": broken, "mdc": lambda data: np.minimum(data.classes, 2)})
    monkeypatch.setattr(gpu, "PEERS", {})
    with pytest.raises(SystemExit, match="did not pass"):
        gpu.main(["--quick", "--out", str(tmp_path)])
    outcomes = pd.read_csv(tmp_path / "answers.csv").set_index("engine").outcome
    assert "no such kernel" in outcomes["lda"] and outcomes["mdc"] == "failed: another answer"
    assert outcomes[["stm", "sampler", "labeller"]].tolist() == ["passed"] * 3


def test_a_fit_that_overruns_is_stopped():
    with pytest.raises(TimeoutError):
        measure(time.sleep, 600, limit=0.2)


def test_tomotopy_finds_planted_topics():
    pytest.importorskip("tomotopy")
    data = gpu.Data.planted(500, 5, 500)
    found = measure(gpu.tomotopy, data).result
    assert n_matched(planted_topics(5, 500), found) == 5
