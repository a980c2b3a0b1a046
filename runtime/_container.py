"""Saved files: a checksummed container of arrays, and the registry of the classes that it may hold."""

import json
import mmap
import zlib
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np
import safetensors

_KINDS = {"F": "f", "I": "i", "U": "u"}
_DTYPES = {f"{code}{8 * size}": f"<{kind}{size}" for code, kind in _KINDS.items() for size in (2, 4, 8)}
_DTYPES |= {"BOOL": "|b1", "I8": "|i1", "U8": "|u1"}
_PIECE = 2**24  # bytes written at once, so that an array on the disk is never loaded whole
Definition = TypeVar("Definition")

SAVED: dict[str, Any] = {}  # classes and functions, by the names that files know them by


class Container(NamedTuple):
    """A kind of safetensors file: named arrays, JSON under one key, and last a CRC-32 of all before it.

    The safetensors library checks only lengths, so without the checksum a flipped bit would become a wrong
    result. It also loads whole arrays, which a corpus is too large for, so here it only checks the layout.
    """

    noun: str
    key: str
    format: int  # Raise it when an older release would misread a new file.

    def pack(
        self, arrays: Mapping[str, np.ndarray], about: Mapping[str, Any]
    ) -> Iterator[bytes | memoryview]:
        """Yield the bytes of a file that holds these arrays, and `about` as JSON."""
        names = sorted(arrays, key=lambda name: -arrays[name].itemsize)  # so that every array is aligned
        codes, end = {np.dtype(dtype): code for code, dtype in _DTYPES.items()}, 0
        header: dict[str, Any] = {"__metadata__": {self.key: json.dumps({"format": self.format, **about})}}
        for name, array in [*((name, arrays[name]) for name in names), ("checksum", np.empty(4, np.uint8))]:
            offsets = [end, end := end + array.nbytes]
            header[name] = {"dtype": codes[array.dtype], "shape": array.shape, "data_offsets": offsets}
        text = json.dumps(header).encode()
        text += b" " * (-len(text) % 8)
        yield (start := len(text).to_bytes(8, "little") + text)
        checksum = zlib.crc32(start)
        for name in names:
            raw = np.ascontiguousarray(arrays[name]).reshape(-1).view(np.uint8)
            for first in range(0, len(raw), _PIECE):
                yield (piece := raw[first : first + _PIECE].data)
                checksum = zlib.crc32(piece, checksum)
        yield checksum.to_bytes(4, "little")

    def about(self, path: Path) -> dict[str, Any]:
        """Return the file's JSON. The message of a `ValueError` is a clause that starts with "it"."""
        try:
            with safetensors.safe_open(path, "numpy") as opened:
                if self.key not in (metadata := opened.metadata() or {}):
                    raise ValueError(f"it is not a {self.noun}: cotopic did not write it as one")
            number = (about := json.loads(metadata[self.key]))["format"]
        except safetensors.SafetensorError as error:
            raise ValueError(f"it is cut short, or not a {self.noun} ({error})") from None
        except (json.JSONDecodeError, KeyError) as error:
            raise ValueError(f"it is damaged ({error})") from None
        if number > self.format:
            raise ValueError(
                f"it is in format {number}, newer than this release's {self.format}; upgrade cotopic"
            )
        return about

    def open(self, path: Path) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
        """Return the file's arrays, memory-mapped and read-only, and its JSON."""
        about = self.about(path)
        with path.open("rb") as file:
            raw = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
        if zlib.crc32(raw[:-4]) != int.from_bytes(raw[-4:], "little"):
            raise ValueError("it is damaged: its contents do not match their checksum")
        start = 8 + int.from_bytes(raw[:8], "little")
        arrays = {}
        for name, entry in json.loads(bytes(raw[8:start])).items():
            if name not in ("__metadata__", "checksum"):
                piece = raw[start:][slice(*entry["data_offsets"])]
                arrays[name] = np.frombuffer(piece, _DTYPES[entry["dtype"]]).reshape(entry["shape"])
        return arrays, about


def saved(name: str) -> Callable[[Definition], Definition]:
    """Return a decorator that registers a class or a function under `name`, so that files can hold it.

    Changing the name or a field afterwards needs a migration.
    """

    def register(definition: Definition) -> Definition:
        SAVED[name] = definition
        return definition

    return register
