"""Saving a fit's state, so that a killed fit can resume and reach the same result."""

import hashlib
import time
from pathlib import Path
from typing import Any

import jax
import numpy as np
from scipy import sparse

from cotopic.runtime._atomic import PathLike, write_atomically
from cotopic.runtime._container import Container
from cotopic.runtime._devices import Devices

_FILE = Container("checkpoint", "cotopic checkpoint", format=1)
_EVERY = 10.0  # seconds between saves, at the least, so that writing takes little of a fit's time


class Checkpoint:
    """The checkpoint file of the fit that `inputs` determine. With no `path`, nothing is saved.

    Every host reads the file, and the first one writes it.

    Attributes:
        leaves: The arrays of the state that an earlier run saved. It is empty if this run starts afresh.
    """

    def __init__(self, path: PathLike | None, devices: Devices, *inputs: Any) -> None:
        self._path = None if path is None else Path(path).expanduser()
        self._writes, self._due = devices.is_first_host, time.monotonic() + _EVERY
        self.leaves: list[np.ndarray] = []
        check_hosts_agree(devices, *inputs)
        if self._path is None:
            return
        self._fingerprint = _digest(inputs).tobytes().hex()
        self.leaves = self._read(self._path)
        if not devices.agree(_digest(self.leaves)):
            raise ValueError(f"The hosts do not see the same {self._path}. Put it where they all can.")

    def keep(self, state: Any) -> None:
        """Save the leaves of `state`, unless that was done a moment ago."""
        if self._path is None or not self._writes or time.monotonic() < self._due:
            return
        leaves = jax.tree.leaves(jax.device_get(state))
        arrays = {str(place): np.asarray(leaf) for place, leaf in enumerate(leaves)}
        write_atomically({self._path: _FILE.pack(arrays, {"fingerprint": self._fingerprint})})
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
            arrays, about = _FILE.open(path)
        except ValueError as error:
            raise ValueError(f"{path} is not a whole checkpoint: {error}. Delete it.") from None
        if about["fingerprint"] != self._fingerprint:
            raise ValueError(
                f"{path} is from a fit with other data, settings or seed. Delete it, or repeat those."
            )
        return [arrays[str(place)].copy() for place in range(len(arrays))]


def check_hosts_agree(devices: Devices, *inputs: Any) -> None:
    if devices.span_hosts and not devices.agree(_digest(inputs)):
        raise ValueError("The hosts differ in their data, settings or seed. Give them all the same.")


def _digest(tree: Any) -> np.ndarray:
    digest = hashlib.sha256()
    for leaf in jax.tree.leaves(tree):
        for part in (leaf.data, leaf.indices, leaf.indptr) if sparse.issparse(leaf) else (leaf,):
            raw = np.ascontiguousarray(part).reshape(-1).view(np.uint8)
            digest.update(f"{len(raw)} bytes".encode())
            digest.update(raw.data)
    return np.frombuffer(digest.digest(), np.uint8)
