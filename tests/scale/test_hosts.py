"""Two real processes under `jax.distributed`. One dies, and both are started again."""

import os
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import cotopic
from tests.planted import planted
from tests.scale import host

pytestmark = pytest.mark.exhaustive

CORPUS = cotopic.Corpus(planted().counts)


def launch(folder, *second):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    command = [sys.executable, "-m", "tests.scale.host", str(folder), str(port)]
    environment = {name: value for name, value in os.environ.items() if "proxy" not in name.lower()}
    options = {
        "cwd": Path(__file__).parents[2],
        "env": environment | {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": "1"},
        "text": True,
    }
    hosts = [
        subprocess.Popen([*command, *words], stderr=subprocess.PIPE, **options)
        for words in (["0"], ["1", *second])
    ]
    try:
        return [(process.communicate(timeout=300)[1], process.returncode) for process in hosts]
    finally:
        for process in hosts:
            process.kill()


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("hosts")
    cotopic.write_corpus(CORPUS, folder / "planted.corpus")
    cut_short = launch(folder, "die")
    for errors, status in launch(folder):
        assert status == 0, errors
    assert not (folder / "checkpoint").exists()
    return cut_short, [np.load(folder / f"{rank}.npz") for rank in range(2)]


def test_when_one_host_dies_the_other_stops_with_an_error(runs):
    (errors, status), (_, of_the_dead) = runs[0]
    assert of_the_dead == 9 and status != 0
    assert "Gloo" in errors or "heartbeat" in errors


def test_they_resume_from_the_checkpoint_to_the_result_of_one_process(runs):
    alone = host.topics(CORPUS).components_
    for results in runs[1]:
        assert results["stages"].tolist() == list(range(host.LAST_BREATH, 8))
        np.testing.assert_allclose(results["topics"], alone, atol=1e-5)


def test_each_host_reads_its_own_share(runs):
    first, second = (results["tokens"] for results in runs[1])
    assert np.all(first + second == CORPUS.counts.sum())
    assert np.all(abs(first - second) < 0.25 * CORPUS.counts.sum())


def test_they_share_mdcs_tries_and_get_the_clusters_of_one_process(runs):
    alone = host.clusters(CORPUS).labels_
    assert all(np.array_equal(results["clusters"], alone) for results in runs[1])


def test_hosts_with_different_seeds_are_all_told_so(runs):
    assert all("hosts differ in their data, settings or seed" in str(r["complaint"]) for r in runs[1])
