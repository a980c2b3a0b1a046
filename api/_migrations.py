"""How the files of earlier releases become today's objects.

A migration takes one object's name and state, whose own members are already migrated, and returns those of
the next format. It states every constant that it needs: today's defaults may be tuned, and an old file must
go on predicting what it did. The name "dict" leaves the state as it is, for the enclosing object to take in.
"""

import json
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from cotopic._stored import Migration, State


def migration_from(number: int) -> Migration:
    """Every migration from that format on, as one."""

    def migrate(name: str, state: State) -> tuple[str, State]:
        for step in _STEPS[number - 1 :]:
            name, state = step(name, state)
        return name, state

    return migrate


def arrays_of_format_1(file: Path, header: dict[str, Any]) -> dict[str, np.ndarray]:
    """Its checksum was in its header."""
    arrays = safetensors.numpy.load_file(file)
    layout = {name: (arrays[name].dtype.name, arrays[name].shape) for name in sorted(arrays)}
    checksum = zlib.crc32(json.dumps([header["model"], layout]).encode())
    for name in layout:
        checksum = zlib.crc32(arrays[name].reshape(-1).view(np.uint8).data, checksum)
    if checksum != header["checksum"]:
        raise ValueError("it is damaged: its contents do not match their checksum")
    return arrays


def _from_format_1(path: str, state: State) -> tuple[str, State]:
    """It named a definition by its module. Those whose name or state has since changed are in `_CHANGED`."""
    name = path.rpartition(".")[2] if path.startswith("cotopic.") else path
    return _CHANGED[name](state) if name in _CHANGED else (name, state)


_CHANGED: dict[str, Callable[[State], tuple[str, State]]] = {}
_STEPS: list[Migration] = [_from_format_1]
