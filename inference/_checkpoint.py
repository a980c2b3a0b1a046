"""A run on disk, so that a fit that was killed goes on to the result that it would have reached."""

import hashlib
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import jax
import numpy as np
import safetensors.numpy
from scipy import sparse

from cotopic.corpus._atomic import write_atomically
from cotopic.inference._driver import Run

_EVERY = 10.0  # seconds, at the least


class Checkpoint:
    """The file at `path`, for the fit whose starting run and inputs are given."""

    def __init__(self, path: Path, start: Run, *inputs: Any) -> None:
        self._path, self._start = path, start
        digest = hashlib.sha256()
        for leaf in jax.tree.leaves((start, inputs)):
            for part in (leaf.data, leaf.indices, leaf.indptr) if sparse.issparse(leaf) else (leaf,):
                digest.update(np.ascontiguousarray(part).tobytes())
        self._fingerprint = np.frombuffer(digest.digest(), np.uint8)

    def resumed(self) -> Run:
        """The saved run, or the start if there is none."""
        if not self._path.exists():
            return self._start
        try:
            saved = safetensors.numpy.load_file(self._path)
        except safetensors.SafetensorError as error:
            raise ValueError(f"{self._path} is not a whole checkpoint ({error}). Delete it.") from None
        if not np.array_equal(saved.get("fingerprint", []), self._fingerprint):
            raise ValueError(
                f"{self._path} is from a fit with other data, settings or seed. Delete it, or repeat those."
            )
        leaves, layout = jax.tree.flatten(self._start)
        run = jax.tree.unflatten(layout, [saved[str(place)] for place in range(len(leaves))])
        return Run(jax.device_put(run.state), run.history, int(run.last_epoch), bool(run.converged))

    def kept(self, runs: Iterable[Run]) -> Iterator[Run]:
        """The runs, saved now and then as they pass. The file is deleted after the last."""
        due = time.monotonic() + _EVERY
        for run in runs:
            if time.monotonic() >= due:
                leaves = jax.tree.leaves(jax.device_get(run))
                arrays = {str(place): np.array(leaf, order="C") for place, leaf in enumerate(leaves)}
                write_atomically(
                    {self._path: safetensors.numpy.save(arrays | {"fingerprint": self._fingerprint})}
                )
                due = time.monotonic() + _EVERY
            yield run
        self._path.unlink(missing_ok=True)
