"""One host of a run on the loopback: `python -m tests.scale.host FOLDER PORT RANK [die]`."""

import os
import sys
from pathlib import Path

import jax
import numpy as np

import cotopic
from cotopic.inference._driver import Driver
from cotopic.models import _batches
from cotopic.runtime import _checkpoint
from tests.planted import N_TOPICS

LAST_BREATH = 4  # the stage in which a host dies


def topics(corpus, seed=0, **where):
    return cotopic.LDA(N_TOPICS, max_epochs=8, tol=None, random_state=seed).fit(corpus, **where)


def clusters(corpus, **where):
    steps = [cotopic.mdc.Step("documents", "restart", 6, tries=5), ("documents", "merge", N_TOPICS, 3)]
    return cotopic.MDC(schedule=steps, random_state=0).fit(corpus, **where)


def main(folder, port, rank, dies):
    address = f"127.0.0.1:{port}"
    jax.distributed.initialize(
        address, 2, rank, coordinator_bind_address=address, heartbeat_timeout_seconds=20
    )
    mesh = jax.make_mesh((jax.device_count(),), ("devices",))
    stage, gather, stages, tokens = Driver.stage, _batches._gather, [], []

    def counted_stage(driver, run, *more):
        if dies and len(run.history) == LAST_BREATH:
            os._exit(9)
        stages.append(len(run.history))
        tokens.append(0)
        _batches._gather = counted_gather
        try:
            return stage(driver, run, *more)
        finally:
            _batches._gather = gather

    def counted_gather(*args):
        runs = gather(*args)
        tokens[-1] += runs.values.sum()
        return runs

    Driver.stage, _checkpoint._EVERY = counted_stage, 0
    corpus = cotopic.read_corpus(folder / "planted.corpus")
    results = {"topics": topics(corpus, mesh=mesh, checkpoint=folder / "checkpoint").components_}
    results["clusters"] = clusters(corpus, mesh=mesh).labels_
    try:
        topics(corpus, seed=rank, mesh=mesh)
    except ValueError as error:
        results["complaint"] = str(error)
    np.savez(folder / f"{rank}.npz", stages=stages, tokens=tokens, **results)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2], int(sys.argv[3]), "die" in sys.argv)
