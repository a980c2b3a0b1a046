"""A fit's state on the disk, so that one that was killed goes on to the result that it would have reached."""

import hashlib
import os
import time
from pathlib import Path
from typing import Any

import jax
import numpy as np
import safetensors.numpy
from scipy import sparse

from cotopic.corpus._atomic import write_atomically
from cotopic.corpus._devices import Devices

PathLike = str | os.PathLike[str]

_EVERY = 10.0  # seconds, at the least
_SAMPLES, _SAMPLE = 64, 2**20  # A larger array is known by this many pieces of this many bytes.


class Checkpoint:
    """The file at `path`, if there is to be one, for the fit that `inputs` determine.

    Every host reads the file, and the first one writes it.

    Attributes:
        leaves: Those of the state that an earlier run saved; none if this run starts from the beginning.
    """

    def __init__(self, path: PathLike | None, devices: Devices, *inputs: Any) -> None:
        self._path = None if path is None else Path(path).expanduser()
        self._writes, self._due = devices.is_first_host, time.monotonic() + _EVERY
        self.leaves: list[np.ndarray] = []
        if self._path is None and not devices.span_hosts:
            return
        self._fingerprint = _digest(inputs)
        if not devices.agree(self._fingerprint):
            raise ValueError("The hosts differ in their data, settings or seed. Give them all the same.")
        if self._path is not None:
            self.leaves = self._read(self._path)
        if not devices.agree(_digest(self.leaves)):
            raise ValueError(f"The hosts do not see the same {self._path}. Put it where they all can.")

    def keep(self, state: Any) -> None:
        """Save the leaves of `state`, unless that was done a moment ago."""
        if self._path is None or not self._writes or time.monotonic() < self._due:
            return
        leaves = [np.array(leaf, order="C") for leaf in jax.tree.leaves(jax.device_get(state))]
        arrays = {str(place): leaf for place, leaf in enumerate(leaves)}
        arrays |= {"fingerprint": self._fingerprint, "checksum": _digest(leaves)}
        write_atomically({self._path: safetensors.numpy.save(arrays)})
        self._due = time.monotonic() + _EVERY

    def discard(self) -> None:
        if self._path is not None and self._writes:
            self._path.unlink(missing_ok=True)

    def _read(self, path: Path) -> list[np.ndarray]:
        if not path.parent.is_dir():
            raise FileNotFoundError(f"There is no folder {str(path.parent)!r} for the checkpoint.")
        if not path.exists():
            return []
        try:
            saved = safetensors.numpy.load_file(path)
        except safetensors.SafetensorError as error:
            raise ValueError(f"{path} is not a whole checkpoint ({error}). Delete it.") from None
        if not np.array_equal(saved.pop("fingerprint", []), self._fingerprint):
            raise ValueError(
                f"{path} is from a fit with other data, settings or seed. Delete it, or repeat those."
            )
        checksum = saved.pop("checksum", np.empty(0))
        leaves = [saved[name] for name in sorted(saved, key=lambda name: (len(name), name))]
        if not np.array_equal(checksum, _digest(leaves)):
            raise ValueError(f"{path} is not a whole checkpoint (it is damaged). Delete it.")
        return leaves


def _digest(tree: Any) -> np.ndarray:
    digest = hashlib.sha256()
    for leaf in jax.tree.leaves(tree):
        for part in (leaf.data, leaf.indices, leaf.indptr) if sparse.issparse(leaf) else (leaf,):
            raw = np.ascontiguousarray(part).reshape(-1).view(np.uint8)
            digest.update(f"{len(raw)} bytes".encode())
            for start in range(0, len(raw), max(len(raw) // _SAMPLES, _SAMPLE)):
                digest.update(raw[start : start + _SAMPLE].data)
    return np.frombuffer(digest.digest(), np.uint8)
