"""The long steps of a fit, whose results a checkpoint keeps."""

from collections.abc import Callable

import numpy as np

from cotopic.runtime import Checkpoint


class Stages:
    """Steps that come in the same order in every run. One that an earlier run finished is not run again."""

    def __init__(self, checkpoint: Checkpoint | None = None) -> None:
        self._checkpoint, self._results = checkpoint, list[np.ndarray]()

    def run(self, step: Callable[[], list[np.ndarray]]) -> list[np.ndarray]:
        arrays = self._earlier() or step()
        self._keep(arrays)
        return arrays

    def fill(self, arrays: list[np.ndarray], step: Callable[[], None]) -> None:
        """For a step that writes into `arrays`, which are too large to hold twice."""
        if earlier := self._earlier():
            for array, values in zip(arrays, earlier, strict=True):
                array[:] = values
        else:
            step()
        self._keep(arrays)

    def _earlier(self) -> list[np.ndarray]:
        """In the file, each step's arrays follow their number."""
        if self._checkpoint is None or not (leaves := self._checkpoint.leaves):
            return []
        return [leaves.pop(0) for _ in range(leaves.pop(0).item())]

    def _keep(self, arrays: list[np.ndarray]) -> None:
        if self._checkpoint is not None:
            self._results += [np.array([len(arrays)]), *arrays]
            if not self._checkpoint.leaves:
                self._checkpoint.keep(self._results)
