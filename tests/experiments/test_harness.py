import json
import os

import numpy as np
import pandas as pd
import pytest

from experiments._harness import Run, grid, measure, purity, shuffled


def test_a_killed_run_resumes_and_repeats_no_job(tmp_path):
    calls = []

    def square(x, seed):
        calls.append(x)
        if len(calls) == 3:
            raise KeyboardInterrupt
        return {"square": np.float32(x * x)}

    jobs = grid(x=range(4), seed=[7])
    with pytest.raises(KeyboardInterrupt):
        Run(tmp_path).jobs(square, jobs)
    rows = Run(tmp_path).jobs(square, jobs)

    assert calls == [0, 1, 2, 2, 3]
    assert rows.to_dict("list") == {"x": [0, 1, 2, 3], "seed": [7] * 4, "square": [0, 1, 4, 9]}


def test_quick_and_full_rows_never_mix(tmp_path):
    def job(seed):
        return [{"quick": run.quick}] * 2

    run = Run.from_arguments("x", None, ["--quick", "--out", str(tmp_path)])
    assert run.jobs(job, grid(seed=[0])).quick.tolist() == [True, True]
    with pytest.raises(SystemExit, match=r"quick.*--fresh"):
        Run(tmp_path)
    run = Run(tmp_path, fresh=True)
    assert run.jobs(job, grid(seed=[0])).quick.tolist() == [False, False]


def test_rows_from_other_versions_are_refused(tmp_path):
    Run(tmp_path)
    record = tmp_path / "environment.json"
    environment = json.loads(record.read_text())
    assert environment["numpy"] == np.__version__
    record.write_text(json.dumps(environment | {"numpy": "1.0"}))
    with pytest.raises(SystemExit, match="numpy"):
        Run(tmp_path)


def test_tables_and_figures_are_written_whole(tmp_path):
    run = Run(tmp_path)
    run.table("t", pd.DataFrame({"tool": ["a", "b"], "k": [2, 3], "score": [0.12345, np.nan]}))
    assert (tmp_path / "t.md").read_text().splitlines() == [
        "| tool | k   | score |",
        "| ---- | --- | ----- |",
        "| a    | 2   | 0.123 |",
        "| b    | 3   |       |",
    ]
    with run.figure("f") as axes:
        axes.plot([0, 1])
    whole = (tmp_path / "f.png").read_bytes()
    with pytest.raises(ValueError, match="frac"), run.figure("f") as axes:
        axes.set_title(r"$\frac$")  # Fails only when it is drawn.
    assert (tmp_path / "f.png").read_bytes() == whole
    assert not list(tmp_path.glob(".*"))


def test_measure_reports_the_memory_of_the_job_alone():
    ballast = np.ones(50_000_000)
    small, large = measure(os.getpid), measure(eval, "len(b'x' * 400_000_000)")
    assert small.result != os.getpid()
    assert small.peak_gb < ballast.nbytes / 1e9 <= large.peak_gb


def test_measure_turns_the_compilation_cache_off():
    assert measure(eval, "__import__('jax').config.jax_enable_compilation_cache").result is False


def test_purity_lets_each_cluster_take_its_largest_class():
    assert purity(list("aaabbc"), [0, 0, 1, 1, 1, 1]) == pytest.approx(4 / 6)


def test_shuffling_is_a_seeded_permutation():
    rows = np.arange(50)
    assert sorted(shuffled(rows, 0)) == list(rows) != list(shuffled(rows, 0))
    assert list(shuffled(rows, 0)) == list(shuffled(rows, 0)) != list(shuffled(rows, 1))
